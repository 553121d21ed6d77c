cimport cython
from libc.stdint cimport uint8_t, uint64_t

from pumice.sync.records cimport Claim, Plan
from pumice.sync.steps cimport StepList


@cython.final
cdef class Survey:
    cdef list blank, handed
    cdef dict foreign
    cdef object claimed

@cython.final
cdef class Planner:
    cdef Plan plan
    cdef list lists
    cdef readonly double seconds

    cdef Survey load(self, list[StepList] lists, uint8_t queue, uint64_t allowed, uint64_t value, bint explain)
    cdef load_alone(self, list[StepList] lists, uint8_t queue, uint64_t allowed)
    cdef _enter(self, list[StepList] lists, uint8_t queue, uint64_t allowed, uint64_t value)
    cdef unload(self)
    cdef commit(self, uint64_t *completed)
    cdef Survey _survey_lanes(self)
    cdef _survey(self, Claim *claim, Survey survey)
    cdef int solve(self) except -1 nogil
