cimport cython

from pumice.sync.planner cimport Planner
from pumice.sync.records cimport Plan
from pumice.vulkan cimport ops
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.memory cimport Span
from pumice.vulkan.queue cimport Queue

@cython.final
cdef class BatchEncoder:
    cdef Context context
    cdef ops.Sources sources
    cdef list encoders
    cdef void *crew[8]

    cdef int encode(self, Planner planner, Queue queue, list buffers, Span uniforms, list staging, Handle times) except -1
    cdef Py_ssize_t _locate(self, list lists, Span uniforms, list staging) except -1
    cdef void _divide(self, Plan *plan, long parts, Py_ssize_t weight) noexcept nogil
