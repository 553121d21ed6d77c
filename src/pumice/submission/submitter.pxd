cimport cython
from libc.stdint cimport uint64_t

from pumice.submission.downloads cimport Downloads
from pumice.submission.implicit cimport ImplicitWork
from pumice.submission.open_lists cimport OpenLists
from pumice.submission.pending_writes cimport PendingWrites
from pumice.submission.replay cimport Replays
from pumice.submission.retirement cimport Retirement, Submission, Ticket
from pumice.submission.staging cimport Staging, UniformRing
from pumice.sync.planner cimport Planner
from pumice.sync.resource_state cimport ResourceState
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.batch cimport BatchEncoder
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.format_support cimport FormatSupport
from pumice.vulkan.memory cimport Span
from pumice.vulkan.queue cimport Queue


@cython.final
cdef class Submitter:
    cdef readonly Context context
    cdef readonly Allocator allocator
    cdef readonly FormatSupport support
    cdef readonly Retirement retirement
    cdef readonly Downloads downloads
    cdef readonly Planner planner
    cdef readonly Staging staging
    cdef readonly Replays replays
    cdef Staging readback
    cdef UniformRing ring
    cdef PendingWrites pending
    cdef ImplicitWork implicit
    cdef BatchEncoder encoder
    cdef public object builds
    cdef readonly object lock
    cdef object unclaimed, waiter
    cdef readonly list queues, observers, on_close
    cdef readonly dict roles, gates
    cdef readonly OpenLists open_lists
    cdef readonly uint64_t submits, barriers, piece
    cdef uint64_t batches
    cdef dict waiting
    cdef bint busy
    cdef object __weakref__

    cdef check_not_busy(self)
    cdef take_from_tables(self, Backing resource)
    cdef bint claim(self, Backing resource) except -1
    cdef unclaim(self, Backing resource)
    cdef wait_for_claim(self, ResourceState resource)
    cdef Span take_staging(self, Staging staging, uint64_t size)
    cpdef Ticket submit(self, list[CommandStream] streams, waits=*, signals=*)
    cpdef defer(self, list[CommandStream] streams)
    cpdef flush(self)
    cpdef Ticket everything(self, Queue but=*)
    cdef _send(self, list[CommandStream] batch, waits, signals, Ticket ticket)
    cdef list[CommandStream] _with_replays(self, list[CommandStream] batch)
    cdef Span _stage(self, list[CommandStream] batch)
    cdef ResourceState _run_with_pending(self, Queue queue, list[CommandStream] batch, Span staged, waits, signals)
    cdef ResourceState _run(self, Queue queue, list[CommandStream] streams, Span staged, waits, signals)
    cdef _execute(self, Queue queue, Span staged, waits, signals)
    cdef _use_tables(self, Queue queue, list[CommandStream] streams, list[object] keep)
    cdef Py_ssize_t _write_descriptors(self, list[CommandStream] streams, Span uniforms, list[object] keep) except -1
    cdef _wait_for_queues(self, Queue queue, waits)
    cdef _commit(self, list[CommandStream] streams)
