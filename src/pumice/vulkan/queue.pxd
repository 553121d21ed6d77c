cimport cython
from libc.stdint cimport uint32_t, uint64_t, uintptr_t

from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.query_pools cimport QueryPools
from pumice.vulkan.structs cimport CommandBufferInfos, SemaphoreInfos

@cython.final
cdef class CommandBuffer:
    cdef Handle pool
    cdef readonly uintptr_t handle
    cdef bint reusable

    cdef int begin(self) noexcept

@cython.final
cdef class Queue:
    cdef readonly Context context
    cdef double watching
    cdef list idle, spent, needs, backlog
    cdef readonly QueryPools query_pools
    cdef double lent_at
    cdef bint lent
    cdef CommandBufferInfos buffers
    cdef SemaphoreInfos waits, signals
    cdef bint asking
    cdef readonly object role
    cdef readonly int index, timestamp_bits
    cdef readonly uint32_t family
    cdef readonly uint64_t allowed, submitted, completed
    cdef readonly uintptr_t handle
    cdef readonly Handle timeline
    cdef object __weakref__

    cdef CommandBuffer command_buffer(self)
    cdef recycle(self, CommandBuffer commands)
    cdef _reset_spent(self)
    cdef uint64_t submit(self, list[CommandBuffer] buffers, waits, signals) except 0
    cdef _send(self, list[CommandBuffer] buffers, waits, signals, uint64_t value)
    cpdef bint wait(self, uint64_t value, deadline=*) except -1
    cdef follow(self, Queue other, uint64_t value)
    cpdef uint64_t poll(self) except? 0
    cdef bint _watch(self, uint64_t value, double seconds) noexcept nogil
    cdef bint _ask(self, uint64_t value, double seconds) except -1
    cdef bint _step(self, double seconds, deadline) except -1
