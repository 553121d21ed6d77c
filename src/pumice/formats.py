"""What each Vulkan format holds, and how its texels look as a numpy array."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.stdint import uint32_t

from pumice._format_table import FACTS, VIDEO
from pumice._format_table import Format as Format
from pumice.arguments import Integer, Text
from pumice.errors import UnsupportedError, UsageError, shown, suggest

COLOR, DEPTH, STENCIL = 1, 2, 4  # VkImageAspectFlagBits
_DEPTH_PLANES = {"d16": "d16_unorm", "d24": "x8_d24_unorm_pack32", "d32": "d32_sfloat"}
_INDICES = {name: index for index, name in enumerate(FACTS)}
_by_name: dict[str, FormatInfo] = {}
_by_texel: dict[object, FormatInfo] = {}


class FormatInfo:
    """What one format holds. There is one object for each format, so compare with `is`."""

    value: int  # the VkFormat
    index: int  # its row in tables of all formats
    compatibility: str  # formats of one class can view each other
    block_bytes: int
    block: tuple[int, int]  # texels in a block, across and down
    block_width: int
    block_height: int
    packed: int  # bits in the word that holds all channels, or 0
    compression: str  # "BC", "ETC2", "EAC", "ASTC LDR", "ASTC HDR" or ""
    numeric: str  # the end of the name: "unorm", "sint", "sfloat", "srgb" and so on
    components: tuple[tuple[str, int], ...]  # (letter, bits), in the order of the name
    bits: cython.pointer[uint32_t]  # of red, green, blue and alpha
    opaque: int  # the bits of a channel that holds 1
    depth_plane: FormatInfo  # of a format with depth and stencil

    def __init__(self, format: Format) -> None:
        self.format, self.index = format, _INDICES[format]
        self.value, self.compatibility, self.block_bytes, self.block = FACTS[format][:4]
        self.packed, self.compression, self.numeric, self.components = FACTS[format][4:]
        self.block_width, self.block_height = self.block

        widths = dict(self.components)
        for channel, letter in enumerate("RGBA"):
            self.bits[channel] = widths.get(letter, 0)
        self.has_depth, self.has_stencil, self.has_alpha = "D" in widths, "S" in widths, "A" in widths
        self.aspects: int = DEPTH * self.has_depth | STENCIL * self.has_stencil or COLOR
        self.is_color = self.aspects == COLOR
        self.is_integer = self.numeric in ("uint", "sint")
        self.sample_kind = {"sint": "i", "uint": "u"}.get(self.numeric, "f")  # the numbers that a shader sees
        self.dtype, self.channels = self._array_form()
        one = np.iinfo(self.dtype).max if self.numeric in ("unorm", "snorm", "srgb") else 1
        self.opaque = int.from_bytes(np.array(one, self.dtype).tobytes(), "little")
        if self.has_depth and self.has_stencil:
            self.depth_plane = info(_DEPTH_PLANES[format[:3]])

    def _array_form(self) -> tuple[np.dtype[Any], int]:
        """The dtype and channel count of one texel or block, as it is stored. Of depth and stencil, it is depth."""
        if self.compression:
            return np.dtype(np.uint8), self.block_bytes
        if self.packed:
            return np.dtype(f"u{self.packed // 8}"), 1
        bits = self.components[0][1]
        kind = {"sfloat": "f", "snorm": "i", "sscaled": "i", "sint": "i"}.get(self.numeric, "u")
        size = 4 if bits == 24 else bits // 8
        return np.dtype(f"{kind}{size}"), len(self.components) if self.is_color else 1

    @property
    def twin(self) -> FormatInfo | None:
        """The UNORM format for an sRGB one, and the reverse."""
        old, new = ("_srgb", "_unorm") if self.numeric == "srgb" else ("_unorm", "_srgb")
        name = self.format.replace(old, new)
        return info(name) if name != self.format and name in FACTS else None

    def plane(self, aspect: uint32_t) -> FormatInfo:
        """The format of one aspect, as buffers hold it. Of both aspects, it is depth."""
        if self.depth_plane is None:
            return self
        return info("s8_uint") if aspect == STENCIL else self.depth_plane

    def blocks(self, width: Integer, height: Integer) -> tuple[int, int]:
        """How many blocks cover that many texels, across and down."""
        return -(-width // self.block[0]), -(-height // self.block[1])

    def __reduce__(self) -> tuple[object, ...]:
        return info, (self.format,)

    def __repr__(self) -> str:
        return str(self.format)


def info(format: Text) -> FormatInfo:
    """What a format holds. It takes a `Format`, or Vulkan's name in any letter case."""
    if not isinstance(format, str):
        raise TypeError(f"A format is a name such as 'r8g8b8a8_unorm' or a pumice.Format, not {shown(format)}.")
    if (found := _by_name.get(format)) is not None:
        return found
    name = format.lower().removeprefix("vk_format_")
    if name in VIDEO.values():
        raise UnsupportedError(f"{name} is a video (YCbCr) format, which Pumice does not handle. Convert to RGB.")
    if name not in FACTS:
        raise UsageError(f"{name!r} is not a Vulkan format.{suggest(name, FACTS)}")
    return _by_name.get(name) or _by_name.setdefault(name, FormatInfo(Format(name)))


@cache
def from_value(value: Integer) -> FormatInfo | None:
    """The format with that VkFormat number. Video formats raise."""
    name = VIDEO.get(value) or next((name for name, row in FACTS.items() if row[0] == value), None)
    return None if name is None else info(name)


def for_array(dtype: np.dtype[Any], channels: Integer, numeric: Text | None = None) -> FormatInfo:
    """The format whose texels are `channels` values of `dtype`. Small integers are normalised by default."""
    if (found := _by_texel.get(key := (dtype, channels, numeric))) is not None:
        return found
    small = dtype.itemsize <= 2
    default = {"f": "sfloat", "u": "unorm" if small else "uint", "i": "snorm" if small else "sint"}.get(dtype.kind)
    name = "".join([f"{letter}{dtype.itemsize * 8}" for letter in "rgba"[:channels]]) + f"_{numeric or default}"
    if not 1 <= channels <= 4 or name not in FACTS:
        raise UsageError(f"No format holds {channels} channels of {dtype}. Use 1 to 4 channels of integers or floats.")
    return _by_texel.setdefault(key, info(name))


def mip_size(size: Sequence[int], mip: Integer) -> tuple[int, int, int]:
    return max(1, size[0] >> mip), max(1, size[1] >> mip), max(1, size[2] >> mip)


def full_mips(size: Sequence[int]) -> int:
    """The length of the chain that ends at one texel."""
    return max(size).bit_length()
