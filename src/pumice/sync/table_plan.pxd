from pumice.sync.records cimport Entry, Plan

cdef int expand(Plan *plan) except -1
cdef void roll_back(Plan *plan) noexcept
cdef void wake(Plan *plan, Entry *entry) noexcept nogil
cdef void widen(Plan *plan, Entry *entry) noexcept nogil
cdef void join(Plan *plan, Entry *entry) noexcept nogil
