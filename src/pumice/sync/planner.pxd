cimport cython
from pumice.sync.records cimport Claim, Plan

@cython.final
cdef class Planner:
    cdef Plan plan
    cdef readonly list lists

    cdef _survey(self, Claim *claim, chores)
    cdef int solve(self) except -1 nogil
