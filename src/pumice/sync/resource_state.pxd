cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.records cimport Cell, Ledger, Member, Rectangle, Run

@cython.no_gc
cdef class ResourceState:
    cdef Ledger ledger
    cdef readonly object name, handovers
    cdef readonly uint64_t serial
    cdef public object unavailable
    cdef unsigned long claimed_by

    cdef start(self, uint64_t length, name)
    cpdef define(self)
    cdef unpin(self)
    cdef dispose(self)
    cdef tell_tables(self)
    cdef lose(self, Member *member)
    cdef bint is_claimed_elsewhere(self) noexcept
    cdef void last_uses(self, uint64_t begin, uint64_t end, bint writing, uint64_t *values) noexcept

cdef uint32_t count_runs(Ledger *ledger, Rectangle *part) noexcept nogil
cdef Run nth_run(Ledger *ledger, Rectangle *part, uint32_t index) noexcept nogil
cdef uint64_t take_rectangle(Ledger *ledger, uint64_t begin, uint64_t end, Rectangle *out) noexcept nogil
