cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from pumice.sync.steps cimport StepList
from pumice.sync.support cimport Bytes
from pumice.vulkan.ops cimport Range
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.context cimport Context, Handle

@cython.final
cdef class CommandStream(StepList):
    cdef readonly Context context
    cdef readonly list keep, ring_sets, staged
    cdef Bytes uniforms
    cdef bytes label
    cdef readonly uint64_t uniform_size, staged_size, serial
    cdef public bint ends_batch
    cdef bint calls_back
    cdef public object queue

    cdef void *op(self, uint16_t code, uint16_t detail, size_t size) except NULL
    cdef Range *range(self, uint16_t code, uint16_t detail, Backing buffer, uint64_t offset, uint64_t size, size_t extra) except NULL
    cdef uint32_t add_uniform(self, const char *data, size_t size) except 1
    cdef void place_uniforms(self, char *ring) noexcept nogil
    cpdef copy_buffer(self, Backing src, uint64_t src_offset, Backing dst, uint64_t dst_offset, uint64_t size)

cdef uint64_t next_serial() noexcept
