cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pumice.sync.resource_state cimport ResourceState
from pumice.sync.support cimport Words
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.queue cimport Queue
from pumice.vulkan.structs cimport DescriptorInfo, DescriptorInfos, DescriptorWrites


@cython.final
cdef class TableLayout:
    cdef readonly Handle owned
    cdef readonly int32_t descriptor_type
    cdef readonly uint32_t most
    cdef bint always_full
    cdef dict idle


@cython.final
cdef class Version:
    cdef Handle pool
    cdef uint64_t handle
    cdef Py_ssize_t count, applied, most_idle
    cdef list idle
    cdef uint64_t used_at[3]

    cdef bint is_idle(self, list[Queue] queues) except -1


@cython.final
cdef class TableSet:
    cdef TableLayout layout
    cdef ResourceState state
    cdef DescriptorInfo empty
    cdef DescriptorInfos slots
    cdef DescriptorWrites writes
    cdef Words changes
    cdef list versions
    cdef object needs
    cdef uint64_t handle, kept_by

    cdef grow(self, Py_ssize_t count)
    cdef put(self, Py_ssize_t index, DescriptorInfo *info)
    cdef bint is_newest(self, Version version) except -1
    cdef Version newest(self, list[Queue] queues)
    cdef Version use_on(self, Queue queue, list[Queue] queues)
    cdef Version _spare(self, list[Queue] queues)
    cdef Version _allocate(self)
    cdef _update(self, Version version)
    cdef _write(self, Version version, Py_ssize_t first, Py_ssize_t count)
