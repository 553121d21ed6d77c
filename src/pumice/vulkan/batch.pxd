cimport cython

from pumice.sync.planner cimport Planner
from pumice.sync.records cimport Plan
from pumice.vulkan cimport ops
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.memory cimport Span
from pumice.vulkan.queue cimport CommandBuffer, Queue

@cython.final
cdef class BatchEncoder:
    cdef Context context
    cdef ops.Sources sources
    cdef list encoders
    cdef void *workers[8]
    cdef Plan *plan
    cdef Py_ssize_t weight, contention
    cdef long parts
    cdef bint calls_back

    cdef prepare(self, Planner planner, Queue queue, list[CommandBuffer] buffers, Span uniforms, Span staged, Handle times)
    cdef encode(self, Planner planner)
    cdef int _encode(self, Planner planner) except -1 nogil
    cdef int finish(self) except -1
    cdef Py_ssize_t _locate(self, list[CommandStream] lists, Span uniforms, Span staged) except -1
    cdef void _divide(self, Plan *plan, long parts, Py_ssize_t weight) noexcept nogil

cdef Py_ssize_t weigh(CommandStream stream) noexcept
