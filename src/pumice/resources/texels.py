"""What images, views and regions share: a box of texels that the host can read and write."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pumice.arguments import check_int
from pumice.arrays import Array, as_array, as_output, is_raw, same_shape
from pumice.errors import Error, UsageError, ValidationError
from pumice.formats import Format, FormatInfo, plane_format
from pumice.resources.home import Home
from pumice.sync.resource_state import DEPTH, STENCIL
from pumice.vulkan.backing import Backing
from pumice.vulkan.transfers import Box

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pumice.files import Texture

Size = tuple[int, int, int]
_DEPTH_CODES = {"d16": 0xFFFF, "d24": 0xFFFFFF, "x8_": 0xFFFFFF}  # the code for 1.0, by the start of the format's name
_FLOAT = np.dtype(np.float32)


def with_alpha(rgb: Array, format: FormatInfo) -> Array:
    rgba = np.empty((*rgb.shape[:-1], 4), rgb.dtype)
    for channel in range(3):  # several times faster than one copy in steps of three
        rgba[..., channel] = rgb[..., channel]
    rgba[..., 3] = np.iinfo(rgb.dtype).max if format.numeric in ("unorm", "snorm", "srgb") else 1
    return rgba


class Texels:
    """What images, views and regions have in common."""

    home: Home
    backing: Backing
    facts: FormatInfo  # of the view
    stored: FormatInfo  # of the image
    aspects: int
    kind: str
    """Such as "2d", "cube" or "2d_array"."""
    mip: int
    """The first of its mips, counted in the image."""
    mips: int
    """How many it has."""
    layer: int
    """The first of its layers, counted in the image."""
    layers: int
    """How many it has, counting a cube's faces."""
    origin: Size = (0, 0, 0)  # in the view's texels, as is `extent`
    extent: Size
    swizzle: str
    """The channels that sampling gives, such as "rgba" or "rrr1"."""
    file_swizzle: str  # the part of `swizzle` that the image was loaded with
    name: str | None = None
    whole = True  # it covers its subresources
    shut = False

    def __init__(self) -> None:
        raise TypeError("Views and regions are made by image.view() and image.region().")

    @property
    def size(self) -> tuple[int, ...]:
        """(width,), (width, height) or (width, height, depth). Of several mips, it is the first one's."""
        return self.extent[: self.backing.shape.dimensions]

    @property
    def format(self) -> Format:
        return self.facts.format

    @property
    def samples(self) -> int:
        return self.backing.shape.samples

    @property
    def label(self) -> str:
        raise NotImplementedError

    @property
    def aspect(self) -> int:
        """The aspect that buffers, the host and shaders see."""
        return DEPTH if self.aspects == DEPTH | STENCIL else self.aspects

    @property
    def plane(self) -> FormatInfo:
        return plane_format(self.facts, self.aspect)

    @property
    def grid(self) -> Size:
        """Layers or slices, rows and columns of blocks."""
        columns, rows = self.facts.blocks(*self.extent[:2])
        return self.layers * self.extent[2], rows, columns

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that `read` gives."""
        slices, rows, columns = self.grid
        dimensions, channels = self.backing.shape.dimensions, self.plane.channels
        shape: tuple[int, ...] = (rows, columns) if dimensions > 1 else (columns,)
        if self.layers > 1 or dimensions == 3:
            shape = (slices, *shape)
        return (*shape, channels) if channels > 1 else shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype that `read` gives."""
        return _FLOAT if self.aspect == DEPTH else self.plane.dtype

    def box(self, aspects: int = 0) -> Box:
        """Its first mip in the image's own texels, of which a view of blocks sees many as one."""
        origin, extent = self.origin, self.extent
        if self.facts.block != self.stored.block:
            scale = (*self.stored.block, 1)
            edge = [max(1, side >> self.mip) for side in self.backing.shape.size]
            x, y, z = (origin[axis] * scale[axis] for axis in range(3))
            origin = x, y, z
            width, height, depth = (min(extent[axis] * scale[axis], edge[axis] - origin[axis]) for axis in range(3))
            extent = width, height, depth
        return Box(self.backing, aspects or self.aspect, self.mip, self.layer, self.layers, origin, extent, self.whole)

    def ensure(self) -> None:
        self.backing.ensure()
        if self.shut:
            raise UsageError(f"{self.label} is closed. Close it after its last use.")

    def ensure_single_sampled(self) -> None:
        self.ensure()
        if self.samples > 1:
            raise UsageError(f"{self.label} has {self.samples} samples a texel. Resolve it to a plain image first.")

    def fitted(self, data: Any, row_pitch: Any = None, rows: Any = None) -> Array:
        """Host data, checked against this box, as stored texels of shape [z, y, x, channel]."""
        self.ensure_single_sampled()
        array, plane, grid = as_array(data), self.plane, self.grid
        if is_raw(data):
            array = self._unpitched(np.ascontiguousarray(array), row_pitch, rows)
        elif row_pitch is not None or rows is not None:
            raise UsageError("row_pitch and rows describe bytes. An array has its own strides, so slice it instead.")
        elif array.dtype not in (plane.dtype, self.dtype):
            raise UsageError(
                f"{self.label} is {self.facts}, which takes {self.dtype}, but the array is {array.dtype}. Convert it."
            )
        elif same_shape(array.shape, (*grid, plane.channels)):
            array = array.reshape(*grid, plane.channels)
        elif plane.channels == 4 and not plane.compression and same_shape(array.shape, (*grid, 3)):
            array = with_alpha(array.reshape(*grid, 3), plane)
        else:
            raise UsageError(f"{self.label} takes an array of shape {self.shape}, not {array.shape}.")
        if self.aspect == DEPTH and array.dtype == _FLOAT:
            if not 0 <= array.min() <= array.max() <= 1:
                raise UsageError(f"{self.label} holds depths from 0 to 1, not from {array.min()} to {array.max()}.")
            if codes := _DEPTH_CODES.get(plane.format[:3]):
                array = np.rint(array.astype(np.float64) * codes).astype(plane.dtype)
        return array

    def _unpitched(self, data: Array, row_pitch: Any, rows: Any) -> Array:
        plane = self.plane
        pitch, height, needed = self.pitched(row_pitch, rows)
        most = self.grid[0] * height * pitch
        if not needed <= data.size <= most:
            count = f"{needed:,}" if needed == most else f"{needed:,} to {most:,}"
            raise UsageError(f"{self.label} takes {count} bytes, not {data.size:,}.")
        strides = (height * pitch, pitch, plane.block_bytes, plane.dtype.itemsize)
        return np.ndarray((*self.grid, plane.channels), plane.dtype, data.data, 0, strides)

    def pitched(self, row_pitch: Any, rows: Any) -> Size:
        """How a buffer holds it: the bytes from row to row, the rows of blocks in a layer, and the bytes needed."""
        slices, height, columns = self.grid
        tight = columns * self.plane.block_bytes
        pitch = tight if row_pitch is None else check_int("row_pitch", row_pitch, 0, (1 << 31) - 1)
        texel_rows = self.extent[1] if rows is None else check_int("rows", rows, 0, (1 << 31) - 1)
        if pitch < tight:
            raise UsageError(f"A row of {self.label} has {tight:,} bytes, so row_pitch={pitch} is too small.")
        if texel_rows < self.extent[1]:
            raise UsageError(f"{self.label} has {self.extent[1]} rows of texels, so rows={rows} is too few.")
        layer = self.facts.blocks(1, texel_rows)[1]
        return pitch, layer, ((slices - 1) * layer + height - 1) * pitch + tight

    def write(self, data: Any, *, row_pitch: int | None = None, rows: int | None = None) -> None:
        """Takes the data as it is now, after all that has been submitted. It doesn't wait for the GPU.

        For plain bytes, `row_pitch` is the bytes from row to row, and `rows` the rows of texels from layer to layer.
        """
        array = self.fitted(data, row_pitch, rows)
        self.home.write_box(self.box(), array)

    def read(self, *, out: Any = None) -> Array:
        """Waits for the GPU and returns the first mip's stored texels, in `out` if that is given."""
        self.ensure_single_sampled()
        result = np.empty(self.shape, self.dtype) if out is None else as_output(out, self.shape, self.dtype, self.label)
        if self.aspect == DEPTH:
            np.copyto(result, _as_read(self.plane, result.shape, self.read_stored()))
        else:
            self.home.read_box(self.box(), result.reshape(*self.grid, -1))
        return result

    def read_stored(self, aspect: int = 0) -> Array:
        plane = plane_format(self.facts, aspect or self.aspect)
        texels = np.empty((*self.grid, plane.channels), plane.dtype)
        self.home.read_box(self.box(aspect), texels)
        return texels & np.uint32(0xFFFFFF) if plane.format.startswith("x8_") else texels

    def read_async(self) -> Future[Array]:
        """The texels as they are now, without waiting."""
        self.ensure_single_sampled()
        plane = self.plane
        texels = np.empty((*self.grid, plane.channels), plane.dtype)
        return self.home.read_later(self.box(), texels, partial(_as_read, plane, self.shape))

    def texture(self, everything: bool) -> Texture:
        """A copy on the host: of the first mip and one aspect, or of everything."""
        from pumice.files import Texture

        self.ensure_single_sampled()
        if everything and self.mips > 1 and self.facts.block != self.stored.block:
            raise UsageError(f"The blocks of {self.label} don't halve as mips do. Save the image, or one mip of them.")
        both = everything and self.aspects == DEPTH | STENCIL
        parts = self.levels() if everything else [self]
        return Texture(
            self.facts if both else self.plane,
            self.extent,
            self.backing.shape.dimensions,
            self.layers,
            cube=self.kind.startswith("cube"),
            array=self.kind.endswith("array"),
            levels=[part.read_stored() for part in parts],
            stencil=[part.read_stored(STENCIL) for part in parts] if both else None,
            swizzle=self.swizzle,
        )

    def levels(self) -> list[Self]:
        return [self]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes PNG, JPEG or EXR of the first mip, or KTX2 of everything. A failure leaves an old file whole."""
        from pumice import files

        files.write(path, self.texture(everything=os.fsdecode(path).lower().endswith(".ktx2")))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise UsageError(f"{self.label} is on the GPU, so it can't become an array without a copy.")
        return self.read() if dtype is None else self.read().astype(dtype, copy=False)

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows. Where the texels can't be read, it shows the text alone."""
        try:
            return self.home.exchange.picture(self)  # type: ignore[no-any-return]
        except ValidationError:
            raise
        except Error:
            return None

    def close(self) -> None:
        """Leaves the image open."""
        self.shut = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _as_read(plane: FormatInfo, shape: tuple[int, ...], texels: Array) -> Array:
    if codes := _DEPTH_CODES.get(plane.format[:3]):
        texels = ((texels & codes) / codes).astype(_FLOAT)
    return texels.reshape(shape)
