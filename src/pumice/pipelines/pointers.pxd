cimport cython
from libc.stdint cimport uint64_t


@cython.final
cdef class Reach:
    cdef uint64_t access
    cdef bint escapes


@cython.final
cdef class PointerUses:
    cdef uint64_t stored
    cdef dict push
    cdef list feeds
