cimport cython
from libc.stdint cimport uint64_t

from pumice.submission.retirement cimport Retirement, Ticket
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.memory cimport Span
from pumice.vulkan.queue cimport Queue


@cython.final
cdef class PendingWrites:
    cdef Queue queue
    cdef CommandStream stream
    cdef set mappable
    cdef Ticket ticket
    cdef uint64_t size, count

    cdef add(self, Box box, Span staged)
    cdef CommandStream stream_for(self, Box box)
    cdef CommandStream _open(self)
    cdef Ticket ticket_for_read(self, Retirement retirement)
    cdef extend(self, list[CommandStream] streams)
    cdef bint is_due(self, uint64_t limit) noexcept
    cdef clear(self)
