"""What each Vulkan format holds, and how its texels look as a numpy array."""

from __future__ import annotations

from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from pumice._format_table import FACTS, VIDEO
from pumice._format_table import Format as Format
from pumice.errors import UnsupportedError, UsageError, shown, suggest

COLOR, DEPTH, STENCIL = 1, 2, 4  # VkImageAspectFlagBits


class FormatInfo:
    """The facts of one format. There is one object per format, so compare with `is`."""

    def __init__(self, format: Format) -> None:
        self.format = format
        facts = FACTS[format]
        self.value: int = facts[0]  # the VkFormat
        self.compatibility: str = facts[1]  # formats of one class can view each other
        self.block_bytes: int = facts[2]
        self.block: tuple[int, int] = facts[3]  # texels in a block, across and down
        self.packed: int = facts[4]  # bits in the word that holds all channels, or 0
        self.compression: str = facts[5]  # "BC", "ETC2", "EAC", "ASTC LDR", "ASTC HDR" or ""
        self.numeric: str = facts[6]  # the end of the name: "unorm", "sint", "sfloat", "srgb" and so on
        self.components: tuple[tuple[str, int], ...] = facts[7]  # (letter, bits), in the order of the name
        letters = "".join(letter for letter, _ in self.components)
        self.has_depth = "D" in letters
        self.has_stencil = "S" in letters
        self.has_alpha = "A" in letters
        self.is_color = not (self.has_depth or self.has_stencil)
        self.is_integer = self.numeric in ("uint", "sint")
        self.sample_kind = {"sint": "i", "uint": "u"}.get(self.numeric, "f")  # the numbers that a shader sees
        self.dtype, self.channels = self._array_form()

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

    @cached_property
    def twin(self) -> FormatInfo | None:
        """The UNORM format for an sRGB one, and the reverse."""
        swap = ("_srgb", "_unorm") if self.numeric == "srgb" else ("_unorm", "_srgb")
        name = self.format.replace(*swap)
        return info(name) if name != self.format and name in FACTS else None

    def blocks(self, width: int, height: int) -> tuple[int, int]:
        """How many blocks cover that many texels, across and down."""
        return -(-width // self.block[0]), -(-height // self.block[1])

    def __repr__(self) -> str:
        return str(self.format)


def info(format: str) -> FormatInfo:
    """The facts of a format, given as a `Format` or as its Vulkan name in any letter case."""
    if not isinstance(format, str):
        raise TypeError(f"A format is a name such as 'r8g8b8a8_unorm' or a pumice.Format, not {shown(format)}.")
    return _named(format.lower().removeprefix("vk_format_"))


@cache
def _named(name: str) -> FormatInfo:
    if name in FACTS:
        return FormatInfo(Format(name))
    if name in VIDEO.values():
        raise UnsupportedError(f"{name} is a video (YCbCr) format, which Pumice does not handle. Convert to RGB.")
    raise UsageError(f"{name!r} is not a Vulkan format.{suggest(name, FACTS)}")


@cache
def from_value(value: int) -> FormatInfo | None:
    """The format with that VkFormat number. Video formats raise."""
    name = VIDEO.get(value) or next((name for name, facts in FACTS.items() if facts[0] == value), None)
    return None if name is None else _named(name)


@lru_cache(256)
def for_array(dtype: np.dtype[Any], channels: int, numeric: str | None = None) -> FormatInfo:
    """The format whose texels are `channels` values of `dtype`. Small integers are normalised by default."""
    small = dtype.itemsize <= 2
    default = {"f": "sfloat", "u": "unorm" if small else "uint", "i": "snorm" if small else "sint"}.get(dtype.kind)
    name = "".join(f"{letter}{dtype.itemsize * 8}" for letter in "rgba"[:channels]) + f"_{numeric or default}"
    if not 1 <= channels <= 4 or name not in FACTS:
        raise UsageError(f"No format holds {channels} channels of {dtype}. Use 1 to 4 channels of integers or floats.")
    return _named(name)


def plane_format(format: FormatInfo, aspect: int) -> FormatInfo:
    """The format of one aspect, as buffers hold it."""
    if aspect == COLOR or not (format.has_depth and format.has_stencil):
        return format
    if aspect == STENCIL:
        return info("s8_uint")
    return info({"d16": "d16_unorm", "d24": "x8_d24_unorm_pack32", "d32": "d32_sfloat"}[format.format[:3]])


def mip_size(size: tuple[int, int, int], mip: int) -> tuple[int, int, int]:
    return max(1, size[0] >> mip), max(1, size[1] >> mip), max(1, size[2] >> mip)


def full_mips(size: tuple[int, ...]) -> int:
    """The length of the chain that ends at one texel."""
    return max(size).bit_length()
