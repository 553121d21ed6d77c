cimport cython
from libc.stdint cimport uint64_t

from pumice.vulkan.backing cimport Backing

@cython.final
cdef class Buffer:
    cdef readonly object home, dtype, element
    cdef readonly Backing backing
    cdef readonly uint64_t begin, size
    cdef object _shape
    cdef bint is_range, shut
    cdef uint64_t as_vertices, as_indices
    cdef object __weakref__

    cpdef ensure(self)
    cdef Buffer of_whole(self, uint64_t begin, uint64_t end)
    cdef tuple _result(self, out, dtype)
