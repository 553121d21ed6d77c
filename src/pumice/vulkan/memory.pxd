cimport cython
from libc.stdint cimport int32_t, uint64_t

from pumice.vulkan.chunks cimport Needs
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.tlsf cimport Tlsf

@cython.final
cdef class Block:
    cdef readonly Handle memory, buffer
    cdef readonly uint64_t size
    cdef char *mapped
    cdef int32_t chunk
    cdef bint dedicated, coherent
    cdef double empty_since

@cython.final
cdef class Pool:
    cdef readonly Context context
    cdef readonly int memory_type, heap
    cdef readonly object contents
    cdef readonly uint64_t size, used, heap_size
    cdef readonly bint emptied
    cdef readonly list blocks
    cdef bint keeps_blocks
    cdef double shrank_at
    cdef uint64_t regrown
    cdef Tlsf free
    cdef object atoms
    cdef object __weakref__

    cpdef Span take(self, uint64_t size, uint64_t alignment, label)
    cdef Span dedicate(self, Needs needs, label)
    cdef Span _span(self, int32_t chunk, uint64_t size, label)
    cdef Block _allocate(self, uint64_t size, void *extras, bint with_buffer)

@cython.final
cdef class Span:
    cdef Pool pool
    cdef readonly Block block
    cdef readonly uint64_t offset, size
    cdef readonly object label
    cdef int32_t chunk

    cdef uint64_t padding(self) noexcept
    cdef store(self, uint64_t offset, array, uint64_t alpha)
    cdef zero(self)
    cdef load(self, uint64_t offset, array)
    cdef _copy(self, uint64_t offset, array, bint storing, uint64_t alpha)
    cpdef flush(self, uint64_t begin, uint64_t end)
    cpdef invalidate(self, uint64_t begin, uint64_t end)
    cdef _sync(self, uint64_t begin, uint64_t end, bint flush)

cdef uint64_t buffer_address(Context context, uint64_t handle) except? 0
cdef Handle make_buffer(Context context, uint64_t size, unsigned usage, bint shared, void *extras, name)
