cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from pumice.sync.overlaps cimport Overlaps
from pumice.sync.records cimport Ledger, Step, Steps, Use, Uses
from pumice.sync.resource_state cimport ResourceState
from pumice.sync.support cimport Bytes, Words


cdef class StepList:
    cdef Steps steps
    cdef Uses uses
    cdef Words table_uses
    cdef Bytes ops
    cdef uint64_t host_reads, table_access
    cdef public bint implied
    cdef int submits
    cdef uint32_t groups
    cdef Py_ssize_t submitted_steps, indexed, weight
    cdef Overlaps overlaps
    cdef list commands
    cdef public object name

    cdef int writable(self) except -1
    cdef void add_weight(self, uint32_t weight) noexcept
    cdef Use *add(self, Ledger *ledger, uint64_t begin, uint64_t end, uint64_t access, int32_t layout, uint8_t kind) except NULL
    cdef int _note_table(self, Ledger *ledger, uint64_t access) except -1
    cdef Step *end_step(self, command) except NULL
    cdef cut(self, Py_ssize_t uses, Py_ssize_t ops)
    cdef truncate(self, Py_ssize_t steps)
    cdef take_steps(self, StepList other)
    cdef conflict(self, Use *use)
