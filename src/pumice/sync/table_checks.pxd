from libc.stdint cimport uint64_t

from pumice.sync.overlaps cimport Overlaps
from pumice.sync.records cimport Members, Use
from pumice.sync.steps cimport StepList

cdef int check_beside(Use *use, Members *table, uint64_t access, bint same_command) except -1
cdef int check_command(StepList steps, Py_ssize_t first, Overlaps step) except -1
cdef int check_use(StepList steps, Use *use, Py_ssize_t first) except -1
cdef conflict(StepList steps, Use *use)
cdef bint has_aliases(StepList steps) noexcept
