cimport cython
from libc.stdint cimport uint64_t

from pumice.sync.planner cimport Planner
from pumice.vulkan.context cimport Context
from pumice.vulkan.batch cimport BatchEncoder
from pumice.vulkan.memory cimport Span
from pumice.vulkan.queue cimport Queue
from pumice.vulkan.command_stream cimport CommandStream

@cython.final
cdef class Submission:
    cdef readonly uint64_t value
    cdef list buffers, keep

@cython.final
cdef class Ticket:
    cdef Submitter submitter
    cdef readonly dict values

@cython.final
cdef class Submitter:
    cdef readonly Context context
    cdef readonly object allocator, lock, staging, housekeeper, ring
    cdef readonly list queues, observers
    cdef readonly dict roles, gates, open_lists
    cdef readonly uint64_t submits, barriers
    cdef list flights, pending
    cdef set pending_buffers
    cdef CommandStream writes
    cdef uint64_t pending_bytes, pending_steps, piece
    cdef readonly Planner planner
    cdef BatchEncoder encoder
    cdef bint busy
    cdef object __weakref__

    cpdef Ticket submit(self, streams, waits=*, signals=*)
    cpdef check_order(self, action, track, uint64_t begin, uint64_t end, uint64_t access)
    cpdef CommandStream gathering(self, resource)
    cpdef gathered(self, uint64_t size)
    cpdef flush(self)
    cpdef retire(self)
    cdef _check_nesting(self, streams)
    cdef _send(self, list batch, waits, signals, Ticket ticket)
    cdef _enter(self)
    cdef _run(self, Queue queue, list streams, Span staged, waits, signals)
    cdef _execute(self, Queue queue, Span staged, waits, signals)
    cdef list _locate(self, list lists, Span staged)
    cdef Span _uniforms(self, list lists)
    cdef _forget_pending(self)
