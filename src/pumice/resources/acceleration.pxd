cimport cython

from pumice.resources.buffer cimport Buffer
from pumice.resources.resource cimport Resource
from pumice.vulkan.box cimport Box


cdef class AccelerationStructure(Resource):
    cdef str kind, contents, fixed
    cdef bint compacts
    cdef Py_ssize_t place
    cdef Buffer instances, transforms
    cdef object tails

    cdef Box box(self)
