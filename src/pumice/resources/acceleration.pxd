cimport cython
from libc.stdint cimport uint64_t

from pumice.resources.buffer cimport Buffer
from pumice.resources.resource cimport Resource
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.box cimport Box


cdef class AccelerationStructure(Resource):
    cdef str kind, noun, fixed
    cdef uint64_t count
    cdef bint compacts
    cdef Py_ssize_t place
    cdef Buffer instances, transforms
    cdef bytes tails

    cdef Box box(self)

cdef AccelerationStructure new_tlas(Submitter submitter, blases, transforms, ids, masks, hit_groups, name)
