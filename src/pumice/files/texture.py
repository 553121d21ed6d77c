"""A texture on the host, and the limits on what a file may claim."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pumice.errors import FileFormatError, UsageError, shown
from pumice.formats import FormatInfo, full_mips, info, mip_size

Array = np.ndarray[Any, np.dtype[Any]]
Size = tuple[int, int, int]
Usable = Callable[[FormatInfo], bool]

MAX_SIDE = 1 << 16
MAX_LAYERS = 1 << 14
MAX_BYTES = 4 << 30
# A small file can honestly unpack to a great deal, so only past this many bytes is the ratio held against it.
BOMB_BYTES = 1 << 30
BOMB_RATIO = 256

SWIZZLE = re.compile("[rgba01]{4}")


@dataclass(eq=False)
class Texture:
    """Every mip of an image, as Vulkan's buffer copies lay texels out, with the top row first.

    A level is `[layers or z, block rows, block columns, format.channels]` of `format.dtype`. It may have any strides
    and may be read-only. Of a combined format, `levels` is the depth and `stencil` the stencil.
    """

    format: FormatInfo
    size: Size
    dimensions: int = 2
    layers: int = 1
    """Counts faces."""
    cube: bool = False
    array: bool = False
    """Declared as an array, even if of one."""
    levels: list[Array] = field(default_factory=list, repr=False)
    stencil: list[Array] | None = field(default=None, repr=False)
    swizzle: str = "rgba"
    wants_mips: bool = False
    """The file asks its reader to make the chain."""
    origin: str = ""
    """The container and how it held the texels, for people."""

    def __post_init__(self) -> None:
        self.format = format_of(self.format)

    def grid(self, mip: int) -> Size:
        """The first three axes of a level."""
        width, height, depth = mip_size(self.size, mip)
        columns, rows = self.format.blocks(width, height)
        return depth * self.layers, rows, columns

    def blocks(self, mip: int) -> int:
        """How many blocks or texels a level has."""
        return math.prod(self.grid(mip))

    def with_planes(self, change: Callable[[Array], Array]) -> Texture:
        """This texture with `change` applied to every level, of depth and stencil alike."""
        stencil = self.stencil and [change(plane) for plane in self.stencil]
        return replace(self, levels=[change(level) for level in self.levels], stencil=stencil)


def format_of(format: Any) -> FormatInfo:
    """The facts of a format that is given by them or by its name."""
    return format if isinstance(format, FormatInfo) else info(format)


def check_texture(texture: Any) -> None:
    """Refuses an argument that is not a texture, or whose levels contradict its shape."""
    if not isinstance(texture, Texture):
        raise TypeError(f"texture takes a files.Texture, such as files.read gives, not {shown(texture)}.")
    format, size = texture.format, texture.size
    if (
        len(size) != 3
        or min(size) < 1
        or texture.dimensions not in (1, 2, 3)
        or max((*size[texture.dimensions :], 1)) > 1
    ):
        raise UsageError(f"Can't make a {texture.dimensions}D texture of size {size}. Give width, height and depth.")
    if texture.layers < 1 or (texture.dimensions == 3 and texture.layers > 1):
        raise UsageError(f"Can't make a {texture.dimensions}D texture of {texture.layers} layers.")
    if texture.cube and (texture.layers % 6 or size[0] != size[1] or texture.dimensions != 2):
        raise UsageError(f"Can't make cubes from {texture.layers} layers of {size}. Each has six square faces.")
    if not SWIZZLE.fullmatch(texture.swizzle):
        raise UsageError(f"A swizzle is four of r, g, b, a, 0 and 1, not {shown(texture.swizzle)}.")
    planes = len(texture.levels) if format.has_depth and format.has_stencil else 0
    if not 1 <= len(texture.levels) <= full_mips(size) or len(texture.stencil or ()) != planes:
        raise UsageError(
            f"A texture of size {size} needs 1 to {full_mips(size)} levels, "
            "and stencil planes exactly if its format has depth and stencil."
        )
    for mip, level in enumerate(texture.levels):
        shape = (*texture.grid(mip), format.channels)
        if not isinstance(level, np.ndarray):
            raise TypeError(f"A level is a numpy array, and mip {mip} is {shown(level)}.")
        if level.shape != shape or level.dtype != format.dtype:
            raise UsageError(f"Mip {mip} is {level.shape} of {level.dtype}. {format} needs {shape} of {format.dtype}.")
        if (
            planes
            and texture.stencil
            and (texture.stencil[mip].shape != shape or texture.stencil[mip].dtype != np.uint8)
        ):
            raise UsageError(f"The stencil of mip {mip} must be {shape} of uint8.")


def check_size(size: tuple[int, ...]) -> None:
    """Refuses a header's size, before any texel is read."""
    if min(size) < 1:
        raise FileFormatError(f"its size is {'×'.join(map(str, size))}, which holds no texels")
    if max(size) > MAX_SIDE:
        raise FileFormatError(f"its size is {'×'.join(map(str, size))}, and the limit is {MAX_SIDE} a side")


def check_shape(texture: Texture) -> None:
    check_size(texture.size[: texture.dimensions])
    if texture.layers > MAX_LAYERS:
        raise FileFormatError(f"it has {texture.layers} layers, and the limit is {MAX_LAYERS}")
    if texture.cube and (texture.dimensions != 2 or texture.size[0] != texture.size[1]):
        size = "×".join(map(str, texture.size[: texture.dimensions]))
        raise FileFormatError(f"it is a cube of {size}, but a cube's faces are square")


def check_bytes(unpacked: int, stored: int) -> None:
    """Refuses to unpack `stored` bytes into `unpacked`, if that is past a limit."""
    if unpacked >= MAX_BYTES:
        raise FileFormatError(f"its texels take {unpacked >> 20} MiB, and they must stay under {MAX_BYTES >> 20} MiB")
    if unpacked > max(BOMB_BYTES, stored * BOMB_RATIO):
        raise FileFormatError(
            f"its {stored} bytes claim to unpack to {unpacked >> 20} MiB. Past {BOMB_BYTES >> 20} MiB, "
            f"the limit is {BOMB_RATIO} times the file's size"
        )


def section(data: bytes, start: int, length: int, what: str) -> memoryview:
    """A part of a file that its header promises."""
    if start + length > len(data):
        raise FileFormatError(f"it is cut off: {what} should end at byte {start + length}, but it has {len(data)}")
    return memoryview(data)[start : start + length]
