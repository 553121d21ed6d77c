"""A range of a buffer seen as texels."""

from __future__ import annotations

from typing import Any

from pumice import formats
from pumice._flag_table import BUFFER_USAGE
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import Format
from pumice.vulkan.context import Handle

_USAGE = {"uniform_texel": BUFFER_USAGE["UNIFORM_TEXEL_BUFFER"], "storage_texel": BUFFER_USAGE["STORAGE_TEXEL_BUFFER"]}


class TexelView:
    """A buffer's bytes as texels, for a `samplerBuffer` or an `imageBuffer`. Made by `Buffer.view`."""

    def __init__(self, buffer: Any, format: str, name: str | None) -> None:
        buffer.ensure()
        self.buffer, self.home, self.name = buffer, buffer.home, name
        self.facts = facts = formats.info(format)
        limits = self.home.context.limits
        self.kinds = [kind for kind in _USAGE if self.home.support.allows(facts, kind)]
        if not self.kinds:
            raise UnsupportedError(f"This device has no texel buffers of {facts}.")
        if not any(buffer.backing.usage & _USAGE[kind] for kind in self.kinds):
            buffer.need(self.kinds[0])
        if buffer.size % facts.block_bytes:
            raise UsageError(f"{buffer.label} has {buffer.size:,} bytes, which is no whole number of {facts} texels.")
        if buffer.size // facts.block_bytes > limits["maxTexelBufferElements"]:
            raise UsageError(
                f"{buffer.label} holds {buffer.size // facts.block_bytes:,} texels of {facts}, and this device's "
                f"maxTexelBufferElements is {limits['maxTexelBufferElements']:,}. View a range of it."
            )
        if buffer.begin % limits["minTexelBufferOffsetAlignment"]:
            raise UsageError(
                f"{buffer.label} can't be a texel view: on this device, one starts at a multiple of "
                f"{limits['minTexelBufferOffsetAlignment']} bytes. 256 works everywhere."
            )
        usage = buffer.backing.usage & sum(_USAGE[kind] for kind in self.kinds)
        self.owned: Handle | None = buffer.backing.texel_view(facts.value, usage, buffer.begin, buffer.size, name)

    @property
    def format(self) -> Format:
        return self.facts.format

    @property
    def label(self) -> str:
        return f'"{self.name}"' if self.name else f"the {self.facts} view of {self.buffer.label}"

    @property
    def handle(self) -> int:
        """The VkBufferView."""
        self.home.settle(self.buffer.backing)
        return self.ensure().value

    def ensure(self) -> Handle:
        self.buffer.ensure()
        if self.owned is None:
            raise UsageError(f"{self.label} is closed. Close it after its last use.")
        return self.owned

    def close(self) -> None:
        """Leaves the buffer open."""
        self.owned = None

    def __enter__(self) -> TexelView:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<TexelView {self.buffer.size // self.facts.block_bytes:,} × {self.facts} of {self.buffer.label}>"
