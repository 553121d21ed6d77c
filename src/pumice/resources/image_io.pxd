from libc.stdint cimport uint64_t

from pumice.resources.resource cimport Resource
from pumice.vulkan.box cimport Box
from pumice.vulkan.structs cimport Pitch

cdef int check_single_sampled(Resource texels) except -1
cdef Box host_box(Resource texels)
cdef tuple shape_of(Box box)
cdef dtype_of(Box box)
cdef Pitch check_pitch(Resource texels, Box box, row_pitch, rows) except *
cdef check_texels(Resource texels, Box box, data, row_pitch, rows)
cdef tuple arrays_for_read(Resource texels, Box box, out, channels, str swizzle)
cdef read(Resource texels, out, channels, str swizzle)
cdef read_async(Resource texels, out, channels, str swizzle)
cdef to_texture(Resource texels, format, str kind, str swizzle, bint everything, bint later)
cdef save(Resource texels, format, str kind, str swizzle, writer)
cdef save_async(Resource texels, format, str kind, str swizzle, writer)
