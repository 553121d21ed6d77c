from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.records cimport Barrier, Barriers, Cell, Claim, Lane, Masks, Plan, Step, Use

cdef int track(Plan *plan) except -1 nogil

cdef void _look_ahead(Plan *plan, Py_ssize_t place) noexcept nogil
cdef int _want(Plan *plan, Claim *claim, uint32_t level) except -1 nogil
cdef int _want_slots(Plan *plan, Use *use, uint32_t slot, uint32_t last) except -1 nogil
cdef int _want_wide(Plan *plan) except -1 nogil
cdef void _merge_read_runs(Plan *plan, Claim *claim) noexcept nogil
cdef void _adopt(Plan *plan, Cell *cell) noexcept nogil
cdef int _grant(Plan *plan, Claim *claim, uint32_t level, bint fence) except -1 nogil
cdef bint _troubles_layer(Plan *plan, Cell *cell) noexcept nogil
cdef int _read(Plan *plan, Cell *cell, Barrier *barrier) except -1 nogil
cdef int _write(Plan *plan, Lane *lane, Cell *cell, Barrier *barrier) except -1 nogil
cdef void _note_write(Plan *plan, Cell *cell, uint64_t written) noexcept nogil
cdef bint _wait_for_users(Plan *plan, Cell *cell) noexcept nogil
cdef int _release(Plan *plan, Use *use, uint32_t first, uint32_t last, uint32_t level) except -1 nogil
cdef void _assume(Plan *plan, Cell *cell, uint64_t made) noexcept nogil
cdef void _credit(Plan *plan, Step *step, Py_ssize_t first, Py_ssize_t last) noexcept nogil
cdef void _show(Plan *plan, Step *step, uint32_t slot, uint32_t last) noexcept nogil
cdef int _show_host(Plan *plan, uint32_t level) except -1 nogil
cdef Barrier _barrier(Plan *plan, Use *use, uint32_t first, uint32_t last, uint32_t level) noexcept nogil
cdef Masks _masks(uint64_t after, uint64_t flush, uint64_t before, uint64_t show) noexcept nogil
cdef int _emit(Plan *plan, Barrier *barrier) except -1 nogil
cdef int _append(Barriers *barriers, Barrier *new) except -1 nogil
