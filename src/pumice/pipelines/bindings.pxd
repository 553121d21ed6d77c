cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.pipelines.program cimport Program
from pumice.sync.records cimport Uses
from pumice.vulkan.descriptors cimport Allocation, DescriptorSet


@cython.final
cdef class Bindings:
    cdef readonly str name
    cdef Program program
    cdef DescriptorSet descriptors
    cdef Allocation allocation
    cdef Uses uses
    cdef list roles
    cdef object follower
    cdef uint32_t fed
    cdef uint64_t used_by
    cdef object __weakref__

    cdef str label(self)
    cdef int check_open(self) except -1
