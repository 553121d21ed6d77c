from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.records cimport Cell, Ledger, Rectangle

cdef class ResourceState:
    cdef Ledger ledger
    cdef readonly object name, handovers
    cdef readonly uint64_t serial
    cdef public object barred

    cdef start(self, uint64_t length, name)
    cdef unpin(self)
    cdef dispose(self)

cdef Py_ssize_t cell_at(Ledger *ledger, uint64_t position) noexcept nogil
cdef uint64_t take_rectangle(Ledger *ledger, uint64_t begin, uint64_t end, Rectangle *out) noexcept nogil
