cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pumice.resources.buffer cimport Buffer
from pumice.sync.records cimport Use
from pumice.sync.steps cimport Overlaps
from pumice.vulkan cimport ops
from pumice.vulkan.command_stream cimport CommandStream

@cython.final
cdef class Rendering:
    cdef CommandStream stream
    cdef object attachments, name
    cdef Overlaps overlaps
    cdef Py_ssize_t begin_op, depth_uses, depth_uses_end
    cdef bint writes_depth

    cdef begin(self, viewport)
    cdef end(self)
    cdef set_viewport(self, viewport)
    cdef set_scissor(self, int32_t x, int32_t y, uint32_t width, uint32_t height)
    cdef note(self, Use *use, role)
    cdef note_buffer(self, Buffer buffer, uint64_t size, uint64_t pairs, role)
    cdef write_depth(self, pipeline)
    cdef _note_view(self, attachment, uint64_t pairs, int32_t layout, bint overwrite)
    cdef _describe(self, ops.BeginPass *op)
