cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from pumice.commands.recorder cimport Recorder
from pumice.commands.render.rendering cimport Rendering
from pumice.resources.buffer cimport Buffer
from pumice.pipelines.bindings cimport Bindings, Variant
from pumice.vulkan cimport ops
from pumice.vulkan.context cimport Context
from pumice.vulkan.command_stream cimport CommandStream

@cython.final
cdef class Drawing:
    cdef Recorder recorder
    cdef Context context
    cdef CommandStream stream
    cdef Rendering rendering
    cdef dict variants
    cdef Py_ssize_t uses_before, ops_before, rows_begin, rows_end
    cdef uint64_t serial, closes, most_vertices, most_instances, most_indices
    cdef object given, program, vertices, per_instance, element, indices
    cdef Bindings bindings
    cdef Variant variant
    cdef bint fresh_uniforms
    cdef ops.Draw counts

    cdef int prepare(self, bindings, vertices, per_instance, indices) except -1
    cdef int count(self, count, instances, first, base_vertex, first_instance) except -1
    cdef int draw(self, push) except -1
    cdef draw_each(self, push, uniforms)
    cdef draw_indirect(self, arguments, count, push)
    cdef undo(self)

    cdef _forget(self)
    cdef _use_bindings(self, given)
    cdef _use_vertices(self, vertices, per_instance)
    cdef _use_variant(self, Variant variant)
    cdef uint64_t _use_source(self, uint16_t binding, Buffer buffer) except? 0
    cdef _use_indices(self, indices)
    cdef int _bind_uniforms(self) except -1
    cdef int _add_draw(self) except -1
    cdef int _note_depth(self) except -1
    cdef ops.DrawEach *_add_rows(self, uint32_t count, uint32_t size) except NULL
    cdef int _add_row(self, const char *push, Py_ssize_t size) except -1
    cdef _each_with_push(self, pushed)
    cdef _each_with_uniforms(self, pushed, dict fed)
