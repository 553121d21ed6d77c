cimport cython
from libc.stdint cimport uint32_t

from pumice.sync.records cimport Intervals, Trees, Use


@cython.final
cdef class Overlaps:
    cdef dict first_trees
    cdef Trees trees
    cdef Intervals nodes

    cdef clear(self)
    cdef bint add(self, Use *use, uint32_t index) except -1
    cdef Py_ssize_t find(self, Use *use, bint same_step) except -2
