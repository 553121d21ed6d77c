# Plain structs and growable arrays that the modules here share.

from libc.stdint cimport uint32_t, uint64_t

from pumice.vulkan cimport vk

cdef enum:
    STAGED_ALIGNMENT = 96  # a multiple of 4 and of every texel size
    # Lavapipe maps memory for each set and for each bind with an offset, and a process can have 65,530 mappings.
    MOST_SETS = 16384  # in one batch
    MOST_UNIFORMS = 1 << 28  # bytes in one batch
    MOST_IN_FLIGHT = 256  # batches on one queue: a loop that never waits is held back here
    KINDS = 32  # more than the VkObjectTypes that are made

ctypedef struct Object:
    int kind
    uint64_t value, serial
    Object *older
    Object *newer
    Object *next_dead

ctypedef struct Count:
    int kind
    Py_ssize_t alive

ctypedef union DescriptorInfo:
    vk.DescriptorBufferInfo buffer
    vk.DescriptorImageInfo image
    uint64_t texels, structure

ctypedef struct Descriptor:
    DescriptorInfo info
    uint64_t serial, sampler_serial

ctypedef struct DescriptorInfos:
    DescriptorInfo *at
    Py_ssize_t count, capacity

ctypedef struct DescriptorWrites:
    vk.WriteDescriptorSet *at
    Py_ssize_t count, capacity

ctypedef struct ViewShape:  # it has no padding, since it is compared as bytes
    vk.ImageSubresourceRange range
    uint32_t view_type, format, usage
    unsigned char swizzle[4]

ctypedef struct FormatFeatures:
    uint64_t image, buffer  # VkFormatFeatureFlags2
    uint32_t usage  # what a view of it can be used for
    bint known

ctypedef struct Bounds:  # along x, y, layers or z, and mips
    uint32_t low[4]
    uint32_t high[4]

ctypedef struct BoundsList:
    Bounds *at
    Py_ssize_t count, capacity

ctypedef struct CommandBufferInfos:
    vk.CommandBufferSubmitInfo *at
    Py_ssize_t count, capacity

ctypedef struct SemaphoreInfos:
    vk.SemaphoreSubmitInfo *at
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

ctypedef struct Pitch:  # how a buffer holds a box of texels
    uint64_t row  # bytes from row to row
    uint64_t layer  # rows of blocks from layer to layer
    uint64_t size  # bytes from the first texel to the end of the last

ctypedef struct AttachmentFormats:  # what a pipeline must know of a pass: VkFormats, with 0 for none
    uint32_t colors[8]
    uint32_t count, depth, stencil, samples, view_mask
