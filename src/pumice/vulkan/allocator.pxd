cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.vulkan.chunks cimport Needs
from pumice.vulkan.context cimport Context
from pumice.vulkan.memory cimport Pool, Span


@cython.final
cdef class Allocator:
    cdef readonly Context context
    cdef readonly uint32_t buffer_types
    cdef public object reclaim
    cdef readonly uint64_t largest_allocation, largest_buffer, largest_pooled
    cdef dict pools, choices, buffer_pools
    cdef list private
    cdef object growing
    cdef double trim_at

    cdef tuple pools_for(self, str kind, uint32_t types, bint images)
    cdef uint64_t _block_limit(self, Pool pool, Needs needs)
    cdef Span allocate(self, Needs needs, str kind, label)
    cdef Span buffer_span(self, uint64_t size, str kind, label)
    cdef check_size(self, double size, uint64_t limit, label)
    cpdef trim(self, uint64_t spare, bint patient)
