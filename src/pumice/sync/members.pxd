from libc.stdint cimport uint8_t, uint64_t

from pumice.sync.records cimport Cell, Ledger, Member, Members, Run

cdef Member *find(Members *table, Ledger *ledger) noexcept
cdef Member *add_run(Members *table, Ledger *ledger, uint64_t begin, uint64_t end) except NULL
cdef int remove_run(Members *table, Ledger *ledger, uint64_t begin, uint64_t end) except -1
cdef void discard(Member *member) noexcept
cdef void set_state(Member *member, uint8_t state) noexcept
cdef Run run_from(Member *member, uint64_t begin) noexcept
cdef Run part_from(Member *member, uint64_t begin, Run layers, bint awake) noexcept
cdef Run layers_to_wake(Member *member, uint64_t begin, uint64_t end) noexcept
cdef size_t count_words(Member *member) noexcept
cdef uint64_t bits_of(Run layers, uint64_t word) noexcept
cdef bint rests(Member *member, Run layers) noexcept
cdef bint may_sleep(Member *member) noexcept
cdef bint meets(Member *member, uint64_t begin, uint64_t end) noexcept
cdef bint overlap(Member *a, Member *b) noexcept
cdef bint is_written(Member *member) noexcept
cdef void inherit(Cell *cell, Cell *table, bint written) noexcept nogil
cdef int wake(Member *member) except -1
cdef int wake_run(Member *member, uint64_t begin, uint64_t end) except -1
cdef int wake_all(Ledger *ledger) except -1
