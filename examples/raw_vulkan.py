"""Plain Vulkan in the middle of a list, through the `vulkan` package: an occlusion query counts a triangle's pixels.

Pumice has no queries. It still orders the plain commands with its own, since each says what it uses.
"""

import numpy as np
import vulkan as vk

import pumice
from pumice import State

VERTEX = """#version 450
void main() { gl_Position = vec4(vec2[](vec2(0, -0.8), vec2(0.8), vec2(-0.8, 0.8))[gl_VertexIndex], 0, 1); }
"""
FRAGMENT = """#version 450
layout(location = 0) out vec4 result;
void main() { result = vec4(1); }
"""
cast = vk.ffi.cast

with pumice.Device(validate=True) as gpu:
    target = gpu.image((256, 256), "r8g8b8a8_unorm", name="target")
    count = gpu.buffer((1,), dtype=np.uint32, name="count")
    triangle = gpu.graphics(VERTEX, FRAGMENT)

    device = cast("VkDevice", gpu.handle)
    info = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_OCCLUSION, queryCount=1)
    queries = vk.vkCreateQueryPool(device, info, None)

    def paint_and_begin(handle):
        commands, image = cast("VkCommandBuffer", handle), cast("VkImage", target.handle)
        blue = vk.VkClearColorValue(float32=[0, 0, 1, 1])
        everything = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1)
        vk.vkCmdClearColorImage(commands, image, vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, blue, 1, [everything])
        vk.vkCmdResetQueryPool(commands, queries, 0, 1)
        vk.vkCmdBeginQuery(commands, queries, 0, vk.VK_QUERY_CONTROL_PRECISE_BIT)

    def end_and_copy(handle):
        commands, buffer = cast("VkCommandBuffer", handle), cast("VkBuffer", count.handle)
        vk.vkCmdEndQuery(commands, queries, 0)
        vk.vkCmdCopyQueryPoolResults(commands, queries, 0, 1, buffer, 0, 4, vk.VK_QUERY_RESULT_WAIT_BIT)

    with gpu.commands() as cmd:
        cmd.raw(paint_and_begin, {target: State.COPY_DEST})
        with cmd.render(target) as p:
            p.draw(triangle, 3)
        cmd.raw(end_and_copy, {count: State.COPY_DEST})

    pixels = target.read()
    white, blue = ((pixels == color).all(-1).sum() for color in (255, (0, 0, 255, 255)))
    print(f"The query counted {count.read()[0]} pixels. The image has {white} white and {blue} blue.")
    vk.vkDestroyQueryPool(device, queries, None)  # the reads have waited for the list
