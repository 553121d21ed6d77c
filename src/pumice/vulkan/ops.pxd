# Recorded commands. Each starts with an `Op`, and is a multiple of 8 bytes long, with any data after it.
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from pumice.vulkan cimport vk

cdef enum:
    PIPELINE, BIND, PUSH, VERTICES, INDICES, DRAW, DRAW_INDEXED, DRAW_EACH, DRAW_INDIRECT, DRAW_INDEXED_INDIRECT
    DISPATCH, DISPATCH_INDIRECT, BEGIN_PASS, END_PASS, VIEWPORT, SCISSOR
    COPY_BUFFER, COPY_TO_IMAGE, COPY_FROM_IMAGE, COPY_IMAGE, BLIT, RESOLVE, FILL, UPDATE, CLEAR
    BARRIER, TIMESTAMP, BEGIN_LABEL, END_LABEL, CALLBACK

ctypedef struct Op:
    uint16_t code
    uint16_t detail  # a bind point, vertex binding, index type, filter or query
    uint32_t size

ctypedef struct Pipeline:
    Op op
    uint64_t handle

ctypedef struct Bind:  # then a uint32_t for each dynamic offset: its place in the list's uniforms, or UNMOVED
    Op op
    uint64_t layout
    uint64_t *set  # read at submit, since a set is replaced when the uniform ring is
    uint64_t count

cdef enum:
    UNMOVED = 1

ctypedef struct Push:  # then the bytes
    Op op
    uint64_t layout
    uint32_t stages, count

ctypedef struct Range:  # vertices, indices, indirect arguments, fills, and updates with their bytes
    Op op
    uint64_t buffer, offset, size
    uint64_t value

ctypedef struct Draw:
    Op op
    uint32_t count, instances, first, first_instance
    int32_t base_vertex

ctypedef struct DrawEach:  # then a row of push constants for each draw; the detail says whether it is indexed
    Draw draw
    uint32_t rows
    uint64_t layout
    uint32_t stages, row_size

ctypedef struct Dispatch:
    Op op
    uint32_t x, y, z

ctypedef struct BeginPass:  # then the colour attachments, depth and stencil
    Op op
    uint32_t width, height, layers, colors

ctypedef struct SetViewport:
    Op op
    vk.Viewport viewport

ctypedef struct SetScissor:
    Op op
    vk.Rect2D rectangle

ctypedef struct CopyBuffer:  # a source of 0 is the list's own staged bytes
    Op op
    uint64_t src, dst
    vk.BufferCopy region

ctypedef struct CopyTexels:
    Op op
    uint64_t buffer, image
    vk.BufferImageCopy region

ctypedef struct CopyImage:  # also resolves, whose regions have the same form
    Op op
    uint64_t src, dst
    int32_t src_layout, dst_layout
    vk.ImageCopy region

ctypedef struct Blit:
    Op op
    uint64_t src, dst
    vk.ImageBlit region

ctypedef struct Clear:
    Op op
    uint64_t image
    vk.ImageSubresourceRange range
    vk.ClearValue value

ctypedef struct Barrier:
    Op op
    vk.MemoryBarrier2 barrier

ctypedef struct Callback:
    Op op
    PyObject *function

# Where one submitted list's bytes are, this time.
ctypedef struct Source:
    char *ops
    char *label  # its name for debuggers, or NULL
    uint64_t staging_buffer, staging_offset
    uint32_t uniform_offset

ctypedef struct Sources:
    Source *at
    Py_ssize_t count, capacity

ctypedef struct MemoryBarriers:
    vk.MemoryBarrier2 *at
    Py_ssize_t count, capacity

ctypedef struct BufferBarriers:
    vk.BufferMemoryBarrier2 *at
    Py_ssize_t count, capacity

ctypedef struct ImageBarriers:
    vk.ImageMemoryBarrier2 *at
    Py_ssize_t count, capacity
