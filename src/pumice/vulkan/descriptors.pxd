cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.structs cimport Descriptor, DescriptorWrites


@cython.final
cdef class Allocation:
    cdef uint64_t handle, ring, batch
    cdef Handle pool
    cdef list idle


@cython.final
cdef class SetLayout:
    cdef Context context
    cdef readonly Handle owned
    cdef readonly tuple bindings
    cdef readonly uint32_t count
    cdef DescriptorWrites writes
    cdef list idle
    cdef dict recent, older
    cdef uint64_t recent_since
    cdef uint32_t pool_sets

    cdef Allocation find(self, DescriptorSet wanted, Handle ring, uint64_t batch)
    cdef Allocation _write(self, bytes contents, Handle ring)
    cdef _add_pool(self)


@cython.final
cdef class PipelineLayout:
    cdef readonly Handle owned
    cdef readonly tuple sets
    cdef readonly uint32_t push_stages


@cython.final
cdef class DescriptorSet:
    cdef SetLayout layout
    cdef bytes contents
    cdef list resources, keep, tables
    cdef bint in_ring
    cdef uint64_t handle, kept_by

    cdef Descriptor *descriptors(self) noexcept

cdef DescriptorSet new_set(SetLayout layout)
