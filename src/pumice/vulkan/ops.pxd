# Recorded commands. Each starts with an `Op`, and is a multiple of 8 bytes long, with any data after it.
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from pumice.vulkan cimport vk

cdef enum:
    PIPELINE, BIND, PUSH, VERTICES, INDICES, DRAW, DRAW_MESH, DRAW_INDIRECT
    DISPATCH, DISPATCH_INDIRECT, BEGIN_PASS, END_PASS, VIEWPORT, SCISSOR
    COPY_BUFFER, COPY_TO_IMAGE, COPY_FROM_IMAGE, COPY_IMAGE, BLIT, RESOLVE, FILL, UPDATE, CLEAR
    BARRIER, TIMESTAMP, BEGIN_QUERY, END_QUERY, BEGIN_LABEL, END_LABEL, CALLBACK, EXECUTE
    BUILD, MEASURE, COMPACT, TRACE_RAYS

ctypedef struct Op:
    uint16_t code
    uint16_t detail  # a set number, vertex binding, index type, filter or size
    uint32_t size

ctypedef struct Pipeline:  # the binds and pushes that follow are for its layout
    Op op
    uint64_t handle, layout
    uint32_t push_stages, bind_point

ctypedef struct Query:  # the detail says whether a timestamp lies outside a pass, or a query is precise
    Op op
    uint64_t pool
    uint32_t first, count

ctypedef struct Bind:  # then a uint32_t for each dynamic offset: its place in the list's uniforms, or UNMOVED
    Op op
    uint64_t *set  # read at submit, when it has been written
    uint64_t count

cdef enum:
    UNMOVED = 1

cdef enum:
    FLIP_X = 1
    FLIP_Y = 2

ctypedef struct Range:  # vertices, indices, indirect arguments, fills, and updates with their bytes
    Op op
    uint64_t buffer, offset, size
    uint64_t value

ctypedef struct Draw:  # then the push constants of each repeat; the detail says whether it is indexed
    Op op
    uint32_t count, instances, first, first_instance
    int32_t base_vertex
    uint16_t repeats, push_size

cdef enum:  # the sizes of the records of indirect draws, which also tell them apart
    MESH_RECORD = 12
    PLAIN_RECORD = 16
    INDEXED_RECORD = 20

ctypedef struct DrawIndirect:  # the detail is the size of a record
    Op op
    uint64_t buffer, offset
    uint64_t count_buffer, count_offset  # or 0, if it draws all the records
    uint32_t records

ctypedef struct Dispatch:  # also mesh draws
    Op op
    uint32_t x, y, z

ctypedef struct BeginPass:  # then the colour attachments, depth and stencil; the detail says if it has queries
    Op op
    uint32_t width, height, layers, colors, view_mask

ctypedef struct SetViewport:
    Op op
    vk.Viewport viewport

ctypedef struct SetScissor:
    Op op
    vk.Rect2D rectangle

# Also blits and resolves. Vulkan's struct for the region follows. A source of 0 is the list's own staged bytes.
# The detail is a blit's filter, or whether a copy between images is in the general layout.
ctypedef struct Copy:
    Op op
    uint64_t src, dst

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

ctypedef struct Build:  # it points into the structure that it builds
    Op op
    vk.AccelerationStructureBuildGeometryInfoKHR info
    vk.AccelerationStructureBuildRangeInfoKHR *ranges

ctypedef struct BuildInfos:
    vk.AccelerationStructureBuildGeometryInfoKHR *at
    Py_ssize_t count, capacity

ctypedef struct BuildRanges:
    vk.AccelerationStructureBuildRangeInfoKHR **at
    Py_ssize_t count, capacity

ctypedef struct Compact:  # also measures, whose `dst` is a query pool
    Op op
    uint64_t src, dst
    uint32_t query

ctypedef struct TraceRays:
    Op op
    vk.StridedDeviceAddressRegionKHR regions[4]  # of the binding table: raygen, miss, hit and callable
    uint32_t size[3]

ctypedef struct Execute:
    Op op
    PyObject *commands  # a reusable CommandBuffer
    uint32_t barrier_calls  # that it makes

# Where one submitted list's bytes are, this time.
ctypedef struct Source:
    char *ops
    char *label  # its name for debuggers, or NULL
    uint64_t staging_buffer, staging_offset
    uint32_t uniform_offset

ctypedef struct Sources:
    Source *at
    Py_ssize_t count, capacity
