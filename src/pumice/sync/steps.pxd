cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from pumice.sync.records cimport Ledger, Links, Step, Steps, Use, Uses
from pumice.sync.support cimport Bytes
from pumice.sync.resource_state cimport ResourceState

cdef class StepList:
    cdef Steps steps
    cdef Uses uses
    cdef Bytes ops
    cdef public uint64_t host_reads
    cdef public bint implied
    cdef int submits
    cdef Py_ssize_t submitted_steps, cuts
    cdef list commands
    cdef public object name

    cdef int writable(self) except -1
    cdef Use *add(self, Ledger *ledger, uint64_t begin, uint64_t end, uint64_t access, int32_t layout, uint8_t kind) except NULL
    cdef Step *end_step(self, command) except NULL
    cdef cut(self, Py_ssize_t uses, Py_ssize_t ops)

@cython.final
cdef class Overlaps:
    cdef StepList steps
    cdef Py_ssize_t first, cuts
    cdef dict latest
    cdef Links links

    cpdef catch_up(self)
    cpdef restart(self)
    cdef Py_ssize_t find(self, Use *use, bint same_step) except -2
