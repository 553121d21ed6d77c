cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from pumice.commands.recorder cimport Recorder
from pumice.commands.render.attachments cimport Attachments
from pumice.pipelines.bindings cimport Bindings
from pumice.pipelines.program cimport Program, Variant, VariantKey
from pumice.resources.buffer cimport Buffer
from pumice.vulkan cimport ops
from pumice.vulkan.command_stream cimport CommandStream


@cython.final
cdef class DrawState:
    cdef Recorder recorder
    cdef CommandStream stream
    cdef Attachments attachments
    cdef Py_ssize_t uses_before, ops_before, draw_op, draw_end
    cdef uint64_t serial, closes, most_vertices, most_instances, most_indices, instance_limit
    cdef object given, given_count, vertices, per_instance, indices, uses
    cdef Bindings bindings
    cdef Program program
    cdef VariantKey key
    cdef Variant variant
    cdef list[Buffer] buffers
    cdef bint needs_bind, unfinished
    cdef ops.Draw counts

    cdef int prepare(self, bindings, vertices, per_instance, indices, uses) except -1
    cdef int count(self, count, instances, first, base_vertex, first_instance) except -1
    cdef int draw(self, push) except -1
    cdef inline ops.Draw *_last_draw(self) noexcept
    cdef inline bint _can_repeat(self) noexcept
    cdef draw_each(self, push, uniforms, vertices, per_instance)
    cdef draw_indirect(self, arguments, count, push, bint meshes)
    cdef draw_mesh(self, groups, count, push)
    cdef undo(self)
    cdef int _finish(self) except -1
    cdef _forget(self)
    cdef _begin_again(self)
    cdef _use_bindings(self, given)
    cdef _use_vertices(self, vertices, per_instance)
    cdef Py_ssize_t _gather(self, given, Py_ssize_t place) except -1
    cdef Py_ssize_t _put(self, buffer, Py_ssize_t place) except -1
    cdef uint64_t _use_vertex_buffer(self, uint16_t binding, Buffer buffer) except? 0
    cdef _use_indices(self, indices)
    cdef _add_indirect(self, Buffer buffer, uint16_t size, uint32_t records, Buffer counter)
    cdef _bind_indices_alone(self)
    cdef int _use_buffer(self, Buffer buffer, uint64_t size, uint64_t pairs, str role) except -1
    cdef char *_add_draws(self, uint16_t repeats) except NULL
    cdef _each_with_uniforms(self, pushed, dict fed, Py_ssize_t rows, vertices, per_instance)
