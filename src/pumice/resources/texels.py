"""What images, views and regions share: a box of texels that the host can read and write."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

import cython
import numpy as np
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.pumice.resources import image_io
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.sync.records import Rectangle
from cython.cimports.pumice.vulkan.box import image_box

from pumice._flag_table import VIEW_TYPES
from pumice.arguments import Flag, Integer, Text, lowered
from pumice.arrays import Array
from pumice.formats import Format, FormatInfo
from pumice.resources.resource import Resource, copy_to_host, notebook
from pumice.vulkan.box import Box

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pumice.files import Texture
    from pumice.files.writing import Writer

KINDS = lowered(VIEW_TYPES)
KIND_NAMES = {value: name for name, value in KINDS.items()}


class Display(Protocol):
    """An image in a notebook's output. Made by `show`."""

    def update(self) -> None:
        """Shows the image as it is now, at most 60 times a second."""


class Texels(Resource):
    """What images, views and regions have in common."""

    swizzle: str
    """The channels that sampling gives, such as "rgba" or "rrr1"."""

    format_info: FormatInfo  # of the view
    part: Rectangle
    origin: cython.pointer[uint32_t]  # in the view's texels, as is `extent`
    extent: cython.pointer[uint32_t]
    view_type: int  # a VkImageViewType
    whole: bool  # it covers its subresources
    flat: bool  # a slice of a volume
    file_swizzle: str  # the part of `swizzle` that the image was loaded with

    def __init__(self) -> None:
        raise TypeError("Images are made by gpu.image(), and their parts by image.view() and image.region().")

    @property
    def size(self) -> tuple[int, ...]:
        """(width,), (width, height) or (width, height, depth). Of several mips, it is the first one's."""
        return (self.extent[0], self.extent[1], self.extent[2])[: self.dimensions()]

    @property
    def format(self) -> Format:
        return self.format_info.format

    @property
    def kind(self) -> str:
        """Such as "2d", "cube" or "2d_array"."""
        return KIND_NAMES[self.view_type]

    @property
    def mip(self) -> int:
        """The first of its mips, counted in the image."""
        return int(self.part.mip)

    @property
    def mips(self) -> int:
        """How many it has."""
        return int(self.part.mips)

    @property
    def layer(self) -> int:
        """The first of its layers, counted in the image."""
        return int(self.part.layer)

    @property
    def layers(self) -> int:
        """How many it has, counting a cube's faces."""
        return int(self.part.layers)

    @property
    def samples(self) -> int:
        return int(self.backing.shape.samples)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that `read` gives."""
        return image_io.shape_of(self.box())

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype that `read` gives."""
        return image_io.dtype_of(self.box())

    def write(self, data: Any, *, row_pitch: Integer | None = None, rows: Integer | None = None) -> None:
        """Takes the data as it is now, after all that has been submitted. It doesn't wait for the GPU.

        For plain bytes, `row_pitch` is the bytes from row to row, and `rows` the rows of texels from layer to layer.
        """
        box: Box = image_io.host_box(self)
        host_access.write(self.submitter, box, image_io.check_texels(self, box, data, row_pitch, rows), False)

    def read(self, *, out: Any = None, channels: Text | None = None) -> Array:
        """Waits for the GPU and returns the first mip's stored texels, in `out` if that is given.

        `channels` picks some by name, in any order, such as "rgb" or "bgr".
        """
        return image_io.read(self, out, channels, self.swizzle)

    def read_async(self, *, out: Any = None, channels: Text | None = None) -> Future[Array]:
        """The texels as they are now, without waiting."""
        return image_io.read_async(self, out, channels, self.swizzle)

    def show(self, *, range: Any = None, cmap: Any = None) -> Display:
        """Shows it in a notebook, in an output that can be updated.

        `range` is the numbers for black and white. `cmap` is colours for one channel, or Matplotlib's name for them.
        """
        display: Display = notebook[0]().Display(self, range, cmap)
        return display

    def save(
        self,
        path: str | os.PathLike[str] | BinaryIO,
        *,
        container: Text | None = None,
        quality: Integer | None = None,
        srgb: Flag | None = None,
        premultiplied: Flag = False,
    ) -> None:
        """Writes KTX2 or DDS of everything, or a picture of the first mip. A failure leaves an old file whole.

        `path` may be an open file. `container` is "ktx2", "dds", "png", "jpeg", "webp", "tiff" or "exr", by default
        from the suffix. `quality` is from 1 to 100, for JPEG and WebP. `srgb=False` writes floats with no curve, and
        `premultiplied` divides colour by alpha.
        """
        writer = _writer(path, container, quality, srgb, premultiplied)
        image_io.save(self, self.format_info, self.kind, self.swizzle, writer)

    def save_async(
        self,
        path: str | os.PathLike[str] | BinaryIO,
        *,
        container: Text | None = None,
        quality: Integer | None = None,
        srgb: Flag | None = None,
        premultiplied: Flag = False,
    ) -> Future[None]:
        """Saves the texels as they are now, without waiting. Saves to one file keep their order, and closing the
        device waits for them.
        """
        writer = _writer(path, container, quality, srgb, premultiplied)
        return image_io.save_async(self, self.format_info, self.kind, self.swizzle, writer)

    def close(self) -> None:
        """Leaves the image open."""
        self.closed = True

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return copy_to_host(self, dtype, copy)

    def _repr_png_(self) -> bytes | None:
        picture: bytes | None = notebook[0]().png(self)
        return picture

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> object:
        return notebook[0]().image_bundle(self, include)

    def dimensions(self) -> uint32_t:
        return self.backing.shape.dimensions - self.flat

    def box(self) -> Box:
        """In the image's own texels, of which a view of blocks sees many as one."""
        box: Box = image_box(self.backing, self.format_info, self.part)
        box.flat = self.flat
        if not self.whole:
            stored: FormatInfo = self.backing.shape.format
            scale = cython.declare(uint32_t[3], [1, 1, 1])
            if stored.block_width != self.format_info.block_width:
                scale[0], scale[1] = stored.block_width, stored.block_height
            box.whole = False
            for axis in range(3):
                box.offset[axis] = self.origin[axis] * scale[axis]
                box.size[axis] = min(self.extent[axis] * scale[axis], box.size[axis] - box.offset[axis])
        return box

    def copy_from(self, other: Texels) -> None:
        self.submitter, self.backing, self.format_info = other.submitter, other.backing, other.format_info
        self.part, self.extent, self.view_type, self.whole = other.part, other.extent, other.view_type, other.whole
        self.swizzle, self.file_swizzle, self.origin, self.flat = (
            other.swizzle,
            other.file_swizzle,
            other.origin,
            other.flat,
        )

    def has_size_of(self, other: Texels) -> cython.bint:
        a, b = self.extent, other.extent
        return bool(a[0] == b[0] and a[1] == b[1] and a[2] == b[2] and self.part.layers == other.part.layers)

    def describe(self) -> str:
        """The image's name, with the aspects, mips and layers that this has, unless it has all."""
        aspects: uint32_t = 0 if self.part.aspects == self.backing.shape.aspects else self.part.aspects
        part = self.backing.describe_part(aspects, self.part.mip, self.part.mips, self.part.layer, self.part.layers)
        return f"{part} slice {self.origin[2]}" if self.flat else part


def texture_of(texels: Texels, everything: bool) -> Texture:
    """A copy on the host: of the first mip and one aspect, or of everything."""
    return image_io.to_texture(texels, texels.format_info, texels.kind, texels.swizzle, everything, False)


def _writer(*arguments: Any) -> Writer:
    from pumice.files.writing import Writer

    return Writer(*arguments)
