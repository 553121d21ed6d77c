from pumice.sync.records cimport Plan
from pumice.sync.steps cimport StepList

cdef bint can_summarize(StepList steps) except -1
cdef int add_entry(Plan *plan, StepList summary) except -1
cdef int add_exit(Plan *plan, StepList summary) except -1
cdef int reset_cells(Plan *plan) except -1
