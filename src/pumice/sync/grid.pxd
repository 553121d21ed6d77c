from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.records cimport Bound, Cell, Claim, Lane, Plan

cdef int build(Plan *plan, bint in_parts) except -1 nogil
cdef int commit(Plan *plan, uint64_t *completed) except -1 nogil
cdef uint32_t run_of(Plan *plan, uint32_t slot) noexcept nogil
cdef uint32_t next_run(Plan *plan, uint32_t slot) noexcept nogil
cdef void isolate(Plan *plan, uint32_t first, uint32_t last) noexcept nogil
cdef void unmark(Plan *plan, uint32_t slot) noexcept nogil
cdef int list_claim(Plan *plan, Claim *claim, uint64_t key) except -1 nogil
cdef Bound *sort_listed(Plan *plan) except NULL nogil
cdef void rejoin(Plan *plan, Lane *lane, uint32_t first, uint32_t last) noexcept nogil

cdef int _assign_lanes(Plan *plan, bint in_parts) except -1 nogil
cdef int _assign(Plan *plan, Claim *claim, bint in_order) except -1 nogil
cdef bint _lies_beyond(Lane *lane, uint64_t position) noexcept nogil
cdef int _collect_bounds(Plan *plan) except -1 nogil
cdef void _add_bound(Plan *plan, Lane *lane, uint64_t at, uint32_t *slot) noexcept nogil
cdef void _number_slots(Plan *plan) noexcept nogil
cdef void _place_claims(Plan *plan) noexcept nogil
cdef Bound *sort_bounds(Bound *bounds, Bound *spare, Py_ssize_t count) noexcept nogil
cdef int _load_cells(Plan *plan) except -1 nogil
cdef void _mark(Plan *plan, uint32_t slot) noexcept nogil
cdef void _split(Plan *plan, uint32_t slot) noexcept nogil
cdef bint _alike(Cell *a, Cell *b) noexcept nogil
cdef void _age(Cell *cell, uint64_t *completed) noexcept nogil
