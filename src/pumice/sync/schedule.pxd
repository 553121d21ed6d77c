from libc.stdint cimport int32_t, uint32_t

from pumice.sync.records cimport Claim, Mark, Node, Plan

cdef int schedule(Plan *plan) except -1 nogil

cdef void _look_ahead(Plan *plan, Py_ssize_t index) noexcept nogil
cdef int _plant_trees(Plan *plan) except -1 nogil
cdef uint32_t _visit(Plan *plan, Claim *claim, uint32_t level) noexcept nogil
cdef uint32_t _meet_node(Node *node, int32_t key, uint32_t level, bint covered) noexcept nogil
cdef uint32_t _meet(Mark *mark, int32_t key, uint32_t level) noexcept nogil
cdef int _sort(Plan *plan, uint32_t levels) except -1 nogil
