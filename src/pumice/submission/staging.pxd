cimport cython
from libc.stdint cimport uint64_t

from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.box cimport Box
from pumice.vulkan.memory cimport Pool, Span


@cython.final
cdef class Staging:
    cdef Allocator allocator
    cdef readonly Pool pool
    cdef list steps
    cdef object growing

    cdef Span take(self, uint64_t size)


@cython.final
cdef class UniformRing:
    cdef Allocator allocator
    cdef Pool pool

    cdef Span take(self, uint64_t size)
    cdef trim(self)

cdef store(Span span, uint64_t offset, Box box, array)
