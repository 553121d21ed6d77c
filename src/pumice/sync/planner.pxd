cimport cython
from pumice.sync.records cimport Claim, Plan

@cython.final
cdef class Planner:
    cdef Plan plan
    cdef readonly list lists
    cdef readonly double seconds

    cdef _chores(self)
    cdef _survey(self, Claim *claim, chores)
    cdef int solve(self) except -1 nogil
