cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pumice.vulkan.chunks cimport Chunks

@cython.final
cdef class Tlsf:
    cdef Chunks chunks
    cdef int32_t unused
    cdef uint64_t rows
    cdef uint32_t columns[64]
    cdef int32_t heads[64][32]

    cpdef int32_t add(self, uint64_t size, size_t block, bint taken) except -1
    cpdef int32_t take(self, uint64_t size, uint64_t alignment) except -1
    cpdef bint give_back(self, int32_t index) noexcept
    cpdef void remove(self, int32_t index) noexcept
    cdef int32_t _new(self) except -1
    cdef int32_t _cut(self, int32_t index, uint64_t size) except -1
    cdef void _absorb(self, int32_t index, int32_t following) noexcept
    cdef void _list(self, int32_t index) noexcept
    cdef void _unlist(self, int32_t index) noexcept
