"""A range of a buffer seen as texels."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.arguments import check_name
from cython.cimports.pumice.formats import info
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.vulkan import vk

from pumice.errors import UnsupportedError, UsageError
from pumice.formats import Format
from pumice.resources.resource import Resource
from pumice.vulkan.box import Box
from pumice.vulkan.context import Handle


class TexelView(Resource):
    """A buffer's bytes as texels, for a `samplerBuffer` or an `imageBuffer`. Made by `Buffer.view`."""

    name: str | None
    usage: int  # the kinds of texel buffer that its format allows
    owned: Handle

    def __init__(self, buffer: Resource, format: Any, name: Any) -> None:
        self.format_info, self.name = info(format), check_name(name)
        buffer.check_open()
        self.buffer, self.submitter, self.backing = buffer, buffer.submitter, buffer.backing
        box: Box = buffer.box()
        features: uint64_t = self.submitter.support.of(self.format_info).buffer
        if features & vk.FORMAT_FEATURE_2_UNIFORM_TEXEL_BUFFER_BIT:
            self.usage |= vk.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
        if features & vk.FORMAT_FEATURE_2_STORAGE_TEXEL_BUFFER_BIT:
            self.usage |= vk.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
        if not self.usage:
            raise UnsupportedError(f"This device has no texel buffers of {self.format_info}.")
        self.backing.check_buffer_usage(self.usage)

        size: uint64_t = box.size[0]
        texel: uint32_t = self.format_info.block_bytes
        limits = self.backing.context.limits
        if size % texel:
            raise UsageError(
                f"{buffer.label()} has {size:,} bytes, which is no whole number of {self.format_info} texels."
            )
        if size // texel > limits["maxTexelBufferElements"]:
            raise UsageError(
                f"{buffer.label()} holds {size // texel:,} texels of {self.format_info}, and this device's "
                f"maxTexelBufferElements is {limits['maxTexelBufferElements']:,}. View a range of it."
            )
        if box.offset[0] % limits["minTexelBufferOffsetAlignment"]:
            raise UsageError(
                f"{buffer.label()} can't be a texel view: on this device, one starts at a multiple of "
                f"{limits['minTexelBufferOffsetAlignment']} bytes. 256 works everywhere."
            )
        usage: uint32_t = self.usage & self.backing.usage
        self.owned = self.backing.texel_view(self.format_info.value, usage, box.offset[0], size, self.name)

    @property
    def format(self) -> Format:
        return self.format_info.format

    @property
    def handle(self) -> int:
        """The VkBufferView."""
        self.check_open()
        host_access.initialise(self.submitter, self.backing)
        self.check_open()
        return self.owned.value

    def close(self) -> None:
        """Leaves the buffer open."""
        self.closed, self.owned = True, cython.cast(Handle, None)

    def __repr__(self) -> str:
        count = self.box().size[0] // self.format_info.block_bytes
        return f"<TexelView {count:,} × {self.format_info} of {self.buffer.label()}>"

    def label(self) -> str:
        return f'"{self.name}"' if self.name else f"the {self.format_info} view of {self.buffer.label()}"

    def box(self) -> Box:
        return self.buffer.box()

    def check_open(self) -> cython.int:
        self.buffer.check_open()
        return Resource.check_open(self)
