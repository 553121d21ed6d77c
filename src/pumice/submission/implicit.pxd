cimport cython
from libc.stdint cimport uint64_t

from pumice.sync.planner cimport Survey
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.format_support cimport FormatSupport
from pumice.vulkan.queue cimport Queue


@cython.final
cdef class ImplicitWork:
    cdef Allocator allocator
    cdef FormatSupport support
    cdef list queues
    cdef Backing zeros

    cdef list on_other_queues(self, Survey survey, Queue queue)
    cdef CommandStream prelude(self, Survey survey, Queue queue, set[object] acquired)
    cdef list waits(self, Survey survey)
    cdef zero(self, CommandStream stream, Backing resource, uint64_t begin, uint64_t end)
    cdef CommandStream _stream_on(self, dict[object, CommandStream] streams, int index)
    cdef _copy_zeros(self, CommandStream stream, Box box)

cpdef CommandStream implicit_stream(Queue queue)
