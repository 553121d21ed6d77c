cimport cython
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from pumice.sync.steps cimport StepList
from pumice.sync.support cimport Bytes
from pumice.sync.table_state cimport Hold
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.context cimport Context
from pumice.vulkan.descriptors cimport DescriptorSet
from pumice.vulkan.ops cimport Range
from pumice.vulkan.queue cimport Queue
from pumice.vulkan.table_set cimport TableSet


@cython.final
cdef class CommandStream(StepList):
    cdef readonly Context context
    cdef readonly Queue queue
    cdef readonly list staged
    cdef list keep, sets, table_sets, leases
    cdef tuple table_versions
    cdef dict write_groups
    cdef Bytes uniforms
    cdef bytes label
    cdef readonly uint64_t uniform_size, staged_size, serial
    cdef Py_ssize_t set_count, image_transfers
    cdef public bint ends_batch
    cdef bint calls_back
    cdef unsigned long opened_by
    cdef Backing claims
    cdef Hold hold
    cdef public object build

    cdef bint is_full(self) noexcept
    cdef absorb(self, CommandStream other)
    cdef void *op(self, uint16_t code, uint16_t detail, size_t size) except NULL
    cdef Range *range(self, uint16_t code, uint16_t detail, Backing buffer, uint64_t offset, uint64_t size, size_t extra) except NULL
    cdef int use_box(self, Box box, uint64_t access, int32_t layout, uint8_t kind) except -1
    cdef int write_box(self, Box box, uint64_t access, int32_t layout) except -1
    cdef uint32_t _group_of(self, Box box) except 0
    cdef int bind(self, DescriptorSet descriptors, uint16_t number, uint32_t *offsets, uint32_t count) except -1
    cdef int bind_tables(self, list[TableSet] tables) except -1
    cpdef uint64_t stage(self, Box box, array) except 1
    cdef char *add_uniform(self, size_t size) except NULL
    cdef void place_uniforms(self, char *ring) noexcept nogil

cdef uint64_t next_serial() noexcept
