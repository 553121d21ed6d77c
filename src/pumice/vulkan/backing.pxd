from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.resource_state cimport ResourceState
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.memory cimport Span

cdef class Backing(ResourceState):
    cdef readonly Context context
    cdef readonly Span span
    cdef readonly Handle owned
    cdef readonly uint32_t usage
    cdef readonly object shape
    cdef dict views
    cdef public object share

    cpdef ensure(self)
    cpdef Span memory(self)
    cdef _bind(self, allocator, kind, bint export)

cpdef Backing pooled_buffer(Span span, uint64_t size)
