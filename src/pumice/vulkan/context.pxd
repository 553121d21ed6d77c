cimport cython
from libc.stdint cimport uint32_t, uint64_t, uintptr_t

from pumice.vulkan cimport vk
from pumice.vulkan.instance cimport Instance
from pumice.vulkan.structs cimport KINDS, Count, Object

@cython.final
cdef class Context:
    cdef vk.Api api
    cdef readonly Instance instance
    cdef readonly uintptr_t physical_device, handle
    cdef readonly object adapter, limits, features, faults, extensions, families, memory_types
    cdef uint32_t family_numbers[4]
    cdef int queue_count
    cdef uint32_t implied_usage
    cdef readonly object refusal
    cdef readonly bint closed
    cdef int calls
    cdef uint64_t serial
    cdef public uint64_t closes
    cdef bint emptied
    cdef uint64_t uniform_alignment
    cdef vk.PhysicalDeviceLimits core_limits
    cdef dict exported
    cdef Object *newest
    cdef Object *graveyard
    cdef Object *last_dead
    cdef Count counts[KINDS]
    cdef object __weakref__

    cpdef ensure(self)
    cdef enter(self)
    cdef void leave(self) noexcept
    cdef int check(self, int result, action) except? -1
    cdef Handle own(self, int kind, uint64_t value, name)
    cdef Count *_count(self, int kind) noexcept
    cdef void bury(self, Object *record) noexcept
    cdef int discard(self, Object *record) except -1
    cpdef collect(self)
    cdef export(self, uint64_t serial, int change)
    cdef _destroy_all(self)
    cdef int _destroy(self, int kind, uint64_t value) except -1 nogil

@cython.final
cdef class Handle:
    cdef readonly Context context
    cdef readonly uint64_t value
    cdef uint64_t serial
    cdef Object *record
    cdef public object needs
