from libc.stdint cimport uint32_t

from pumice.commands.recorder cimport Recorder
from pumice.resources.texels cimport Texels
from pumice.vulkan cimport vk

cdef vk.ClearValue color_value(Texels texels, color) except *
cdef vk.ClearValue depth_value(Texels texels, depth, stencil) except *
cdef uint32_t aspects_given(depth, stencil) noexcept
cdef clear(Recorder recorder, images, color, depth, stencil)
