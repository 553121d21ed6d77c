cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.records cimport Intervals, Ledger, Trees, Use
from pumice.sync.support cimport Words


@cython.final
cdef class Overlaps:
    cdef Words buckets
    cdef Trees trees
    cdef Intervals nodes

    cdef clear(self)
    cdef _rehash(self, Py_ssize_t count)
    cdef uint64_t *_bucket(self, Ledger *ledger) noexcept
    cdef bint add(self, Use *use, uint32_t index) except -1
    cdef Py_ssize_t find(self, Use *use, bint same_step) except -2
