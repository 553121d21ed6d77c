cimport cython
from libc.stdint cimport uint32_t, uint64_t, uintptr_t

from pumice.sync.records cimport Barrier, Masks, Plan
from pumice.vulkan cimport ops, structs, vk
from pumice.vulkan.context cimport Context
from pumice.vulkan.copy_encoder cimport CopyEncoder
from pumice.vulkan.queue cimport Queue


@cython.final
cdef class Encoder:
    cdef Context context
    cdef vk.Api *api
    cdef uintptr_t commands
    cdef Queue queue
    cdef list batch
    cdef ops.Pipeline pipeline
    cdef uint64_t bound_sets[8]
    cdef vk.Viewport viewport
    cdef vk.Rect2D scissor
    cdef CopyEncoder copies
    cdef ops.BuildInfos builds
    cdef ops.BuildRanges build_ranges
    cdef Plan *plan
    cdef ops.Source *sources
    cdef Py_ssize_t first, last, place
    cdef uint64_t queries
    cdef int result
    cdef bint counts_slices, leaves_draws
    cdef structs.MemoryBarriers memory
    cdef structs.BufferBarriers buffers
    cdef structs.ImageBarriers images
    cdef Py_ssize_t barrier_calls

    cdef int write(self) except -1 nogil
    cdef int _end(self) noexcept nogil
    cdef int _execute(self, ops.Execute *op) except -1 nogil
    cdef bint _have_no_ops(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef bint _is_last_op(self) noexcept nogil
    cdef int _levels(self, Plan *plan) except -1 nogil
    cdef void _relabel(self, char *old, char *new) noexcept nogil
    cdef int _gather_barriers(self, Plan *plan, Py_ssize_t level) except -1 nogil
    cdef int _add_memory(self, Masks *masks) except -1 nogil
    cdef int _add_buffer(self, Barrier *barrier) except -1 nogil
    cdef int _add_image(self, Barrier *barrier) except -1 nogil
    cdef void _call_barriers(self, uint32_t flags) noexcept nogil
    cdef int _step(self, ops.Source *source, Py_ssize_t begin, Py_ssize_t end) except -1 nogil
    cdef void _bind(self, ops.Bind *op, uint32_t base) noexcept nogil
    cdef void _draw(self, ops.Draw *op) noexcept nogil
    cdef void _draw_indirect(self, ops.DrawIndirect *op) noexcept nogil
    cdef void _forget_state(self) noexcept nogil
    cdef void _begin_pass(self, ops.BeginPass *op) noexcept nogil
    cdef void _reset_queries(self, ops.Op *op) noexcept nogil
    cdef int _set_bytes(self, ops.Op *op) except -1 nogil
    cdef int _rays(self, ops.Op *op) except -1 nogil
    cdef void _call_builds(self) noexcept nogil
    cdef int _special(self, ops.Op *op) except -1 nogil
