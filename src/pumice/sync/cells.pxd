from libc.stdint cimport uint64_t

from pumice.sync.records cimport Cell, Ledger, Place, Stretch

cdef Place find(Ledger *ledger, uint64_t position) noexcept nogil
cdef Cell *take(Ledger *ledger, Place *place) noexcept nogil
cdef uint64_t begin_of(Ledger *ledger, Place place) noexcept nogil
cdef Stretch around(Ledger *ledger, uint64_t begin, uint64_t end) noexcept nogil
cdef int replace(Ledger *ledger, Stretch old, Cell *new, Py_ssize_t count, Py_ssize_t page_size) except -1 nogil
cdef int split(Ledger *ledger, uint64_t position, Py_ssize_t page_size) except -1 nogil
cdef void free_pages(Ledger *ledger) noexcept
