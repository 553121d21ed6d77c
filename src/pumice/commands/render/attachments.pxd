cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from pumice.resources.image cimport View
from pumice.submission.submitter cimport Submitter
from pumice.sync.overlaps cimport Overlaps
from pumice.sync.records cimport Use
from pumice.vulkan cimport vk
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.context cimport Context
from pumice.vulkan.structs cimport AttachmentFormats


@cython.final
cdef class Attachments:
    cdef Submitter submitter
    cdef tuple colors, resolves
    cdef View depth, depth_resolve, first
    cdef str name, command
    cdef object queries
    cdef list late_resolves
    cdef vk.RenderingAttachmentInfo infos[10]
    cdef AttachmentFormats formats
    cdef vk.Viewport viewport
    cdef vk.Rect2D scissor
    cdef uint32_t cleared
    cdef CommandStream stream
    cdef Overlaps overlaps
    cdef Py_ssize_t first_use, depth_uses, depth_uses_end, begin_op
    cdef bint writes_depth

    cdef attach(self, color, depth, clear, clear_depth, clear_stencil, resolve)
    cdef _attach_color(self, uint32_t index, clear, resolve)
    cdef resolve_depth(self, resolve)
    cdef use_multiview(self)
    cdef View _check_resolve(self, str parameter, View view, resolve)
    cdef bint _resolves_late(self, View view, View target) except -1
    cdef View _check_view(self, str parameter, value, bint is_color)
    cdef _check_size(self, View view)
    cdef begin(self, CommandStream stream)
    cdef end(self)
    cdef keep_contents(self)
    cdef set_viewport(self, vk.Viewport viewport)
    cdef set_scissor(self, vk.Rect2D scissor)
    cdef int use(self, Use *use, str role) except -1
    cdef _use_view(self, View view, uint64_t pairs, int32_t layout, uint8_t kind)
    cdef write_depth(self, str pipeline)
    cdef reindex(self)

cdef vk.Viewport check_viewport(Context context, tuple numbers) except *
