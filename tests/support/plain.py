"""Callbacks for `cmd.raw`, through the `vulkan` package."""

import vulkan as vk

cast = vk.ffi.cast
_COLOR = vk.VK_IMAGE_ASPECT_COLOR_BIT


def _buffer(buffer):
    return cast("VkBuffer", buffer.handle)


def fill(buffer, word):
    return lambda cb: vk.vkCmdFillBuffer(cast("VkCommandBuffer", cb), _buffer(buffer), buffer.offset, buffer.size, word)


def copy(src, dst):
    region = vk.VkBufferCopy(src.offset, dst.offset, src.size)
    return lambda cb: vk.vkCmdCopyBuffer(cast("VkCommandBuffer", cb), _buffer(src), _buffer(dst), 1, [region])


def clear(image, word, layout=vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, mip=0):
    value, part = vk.VkClearColorValue(uint32=[word] * 4), vk.VkImageSubresourceRange(_COLOR, mip, 1, 0, 1)
    return lambda cb: vk.vkCmdClearColorImage(
        cast("VkCommandBuffer", cb), cast("VkImage", image.handle), layout, value, 1, [part]
    )


def download(image, buffer, layout=vk.VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL):
    layers, extent = vk.VkImageSubresourceLayers(_COLOR, 0, 0, 1), vk.VkExtent3D(*image.size, 1)
    region = vk.VkBufferImageCopy(buffer.offset, 0, 0, layers, vk.VkOffset3D(0, 0, 0), extent)
    return lambda cb: vk.vkCmdCopyImageToBuffer(
        cast("VkCommandBuffer", cb), cast("VkImage", image.handle), layout, _buffer(buffer), 1, [region]
    )


def dispatch(pipeline, bindings, groups):
    def record(handle):
        commands, point = cast("VkCommandBuffer", handle), vk.VK_PIPELINE_BIND_POINT_COMPUTE
        layout, sets = cast("VkPipelineLayout", pipeline.layout_handle), [cast("VkDescriptorSet", bindings.handle)]
        vk.vkCmdBindPipeline(commands, point, cast("VkPipeline", pipeline.handle))
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, sets, 0, None)
        vk.vkCmdDispatch(commands, groups, 1, 1)

    return record
