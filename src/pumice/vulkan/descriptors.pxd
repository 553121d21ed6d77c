cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.memory cimport Block

@cython.final
cdef class Layout:
    cdef readonly Handle pipeline_layout
    cdef Handle set_layout
    cdef Context context
    cdef list pools, idle
    cdef readonly object slots
    cdef readonly uint32_t push_stages, push_size

    cdef uint64_t take_set(self) except 0

@cython.final
cdef class DescriptorSet:
    cdef readonly Layout layout
    cdef uint64_t handle
    cdef object contents, keep, resources
    cdef uint64_t ring_serial
    cdef object lease
