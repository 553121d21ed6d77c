from libc.stdint cimport uint64_t

from pumice.submission.submitter cimport Submitter
from pumice.vulkan.acceleration cimport Geometry

cdef tuple check_geometries(Submitter submitter, vertices, indices, boxes, opaque)
cdef uint64_t count_primitives(list[Geometry] geometries) except? 0
cdef check_limit(Submitter submitter, uint64_t count, str what, str limit)
cdef numbers(str parameter, given)
cdef as_float32(str parameter, array)
