from libc.stdint cimport uint8_t, uint64_t

from pumice.sync.records cimport Cell, Ledger, Member, Members, Run

cdef Member *find(Members *table, Ledger *ledger) noexcept
cdef Member *add_run(Members *table, Ledger *ledger, uint64_t begin, uint64_t end) except NULL
cdef int remove_run(Members *table, Ledger *ledger, uint64_t begin, uint64_t end) except -1
cdef void discard(Member *member) noexcept
cdef void set_state(Member *member, uint8_t state) noexcept
cdef Run run_from(Member *member, uint64_t begin) noexcept
cdef bint meets(Member *member, uint64_t begin, uint64_t end) noexcept
cdef bint overlap(Member *a, Member *b) noexcept
cdef bint is_written(Member *member) noexcept
cdef void inherit(Cell *cell, Cell *table, bint written) noexcept nogil
cdef int wake(Member *member) except -1
cdef int wake_all(Ledger *ledger) except -1
