"""Texels as the host sees them: arrays of [layer or z, y, x, channel], of one mip and one aspect."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import cast
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.arguments import check_int
from cython.cimports.pumice.arrays import as_array, empty, has_lengths, is_pillow, is_raw
from cython.cimports.pumice.formats import FormatInfo
from cython.cimports.pumice.resources.channels import find_channels
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.vulkan.structs import Pitch

from pumice.arrays import Array, as_output
from pumice.errors import UsageError
from pumice.formats import DEPTH, STENCIL
from pumice.resources import channels as picking
from pumice.resources import conversions
from pumice.resources.resource import Resource
from pumice.vulkan.box import Box

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pumice.files import Texture
    from pumice.files.writing import Writer

_DEPTH_CODES = {"d16_unorm": 0xFFFF, "x8_d24_unorm_pack32": 0xFFFFFF}  # the code for 1.0
_FLOAT = np.dtype(np.float32)

cnp.import_array()


def check_single_sampled(texels: Resource) -> cython.int:
    texels.check_open()
    shape = texels.backing.shape
    if shape.samples > 1:
        raise UsageError(f"{texels.label()} has {shape.samples} samples a texel. Resolve it to a plain image first.")
    return 0


def host_box(texels: Resource) -> Box:
    """The first mip, and of depth and stencil, the depth."""
    box: Box = texels.box()
    box.part.mips = 1
    if box.format.has_depth:
        box.part.aspects = DEPTH
    return box


def shape_of(box: Box) -> tuple[int, ...]:
    dimensions: uint32_t = box.dimensions()
    slices: cython.bint = box.part.layers > 1 or dimensions == 3
    if dimensions == 1:
        shape: tuple[int, ...] = (box.slices(), box.columns(), box.format.channels)
    else:
        shape = (box.slices(), box.rows(), box.columns(), box.format.channels)
    return shape[0 if slices else 1 : len(shape) - (box.format.channels == 1)]


def dtype_of(box: Box) -> np.dtype[Any]:
    return _FLOAT if box.format.has_depth else box.format.dtype


def check_pitch(texels: Resource, box: Box, row_pitch: Any, rows: Any) -> Pitch:
    tight: uint64_t = box.columns() * box.format.block_bytes
    block: uint32_t = box.format.block_height
    height: uint64_t = box.size[1] if block > 1 else box.rows()  # a view of blocks has one texel for each
    row: uint64_t = tight if row_pitch is None else check_int("row_pitch", row_pitch, 0, 0x7FFFFFFF)
    layer: uint64_t = height if rows is None else check_int("rows", rows, 0, 0x7FFFFFFF)
    if row < tight:
        raise UsageError(f"A row of {texels.label()} has {tight:,} bytes, so row_pitch={row} is too small.")
    if layer < height:
        raise UsageError(f"{texels.label()} has {height} rows of texels, so rows={layer} is too few.")
    layer = (layer + block - 1) // block
    if cast(cython.double, box.slices() - 1) * layer * row > 1e18:
        raise UsageError("row_pitch and rows are too large for any buffer.")
    return Pitch(row=row, layer=layer, size=((box.slices() - 1) * layer + box.rows() - 1) * row + tight)


def check_texels(texels: Resource, box: Box, data: Any, row_pitch: Any, rows: Any) -> Array:
    """Host data as the box stores it, except that alpha may be missing."""
    format: FormatInfo = box.format
    array = as_array(conversions.from_pillow(data, format) if is_pillow(data) else data)
    check_single_sampled(texels)
    if is_raw(data):
        array = _unpitched(texels, box, np.ascontiguousarray(array), check_pitch(texels, box, row_pitch, rows))
    elif row_pitch is not None or rows is not None:
        raise UsageError("row_pitch and rows describe bytes. An array has its own strides, so slice it instead.")
    elif not _has_shape(array, box, format.channels) and not (format.channels == 4 and _has_shape(array, box, 3)):
        advice = conversions.transpose_advice(array.shape, shape_of(box))
        raise UsageError(f"{texels.label()} takes an array of shape {shape_of(box)}, not {array.shape}.{advice}")
    elif not (_has_dtype(array, format.dtype) or _has_dtype(array, dtype_of(box))):
        array = conversions.with_dtype(array, dtype_of(box), format, texels)
    if format.has_depth and array.dtype == _FLOAT:
        if not 0 <= array.min() <= array.max() <= 1:
            raise UsageError(f"{texels.label()} holds depths from 0 to 1, not from {array.min()} to {array.max()}.")
        if codes := _DEPTH_CODES.get(format.format):
            array = np.asarray(np.rint(array.astype(np.float64) * codes), format.dtype)
    return array


@cython.cfunc
def _has_dtype(array: Array, dtype: Any) -> cython.bint:
    own: cnp.dtype = cast(cnp.ndarray, array).descr
    return own is dtype or (own.kind == cast(cnp.dtype, dtype).kind and own.itemsize == cast(cnp.dtype, dtype).itemsize)


@cython.cfunc
def _has_shape(array: Array, box: Box, channels: uint32_t) -> cython.bint:
    lengths = cython.declare(uint64_t[4], [box.slices(), box.rows(), box.columns(), channels])
    return has_lengths(array, lengths, 4)


@cython.cfunc
def _unpitched(texels: Resource, box: Box, data: Array, pitch: Pitch) -> Array:
    most = box.grid[0] * cast(object, pitch.layer) * pitch.row
    if not pitch.size <= data.size <= most:
        count = f"{pitch.size:,}" if pitch.size == most else f"{pitch.size:,} to {most:,}"
        raise UsageError(f"{texels.label()} takes {count} bytes, not {data.size:,}.")
    strides = (pitch.layer * pitch.row, pitch.row, box.format.block_bytes, box.format.dtype.itemsize)
    return np.ndarray((*box.grid, box.format.channels), box.format.dtype, data.data, 0, strides)


def arrays_for_read(
    texels: Resource, box: Box, out: Any, channels: Any, swizzle: str
) -> tuple[Array, Callable[[Array], Array] | None]:
    """The array for the stored texels, and unless that is the result, what makes the result of it."""
    check_single_sampled(texels)
    format: FormatInfo = box.format
    shape: tuple[int, ...] = shape_of(box)
    wanted, convert = shape, None
    if channels is not None:
        places: bytes = find_channels(texels, format, swizzle, channels)
        wanted = (shape[:-1] if format.channels > 1 else shape) + ((len(places),) if len(places) > 1 else ())
    result = empty(wanted, dtype_of(box)) if out is None else as_output(out, wanted, dtype_of(box), texels)
    if channels is not None:
        convert = partial(picking.pick, format, places, result)
    elif format.has_depth and format.format in _DEPTH_CODES:
        convert = partial(_as_depths, format, result)
    return (result if convert is None else empty(shape, format.dtype)), convert


def read(texels: Resource, out: Any, channels: Any, swizzle: str) -> Array:
    box: Box = host_box(texels)
    check_single_sampled(texels)
    begun = host_access.begin_read(texels.submitter, box)
    stored, convert = arrays_for_read(texels, box, out, channels, swizzle)
    host_access.end_read(texels.submitter, box, begun, stored)
    return stored if convert is None else convert(stored)


def read_async(texels: Resource, out: Any, channels: Any, swizzle: str) -> Future[Array]:
    box: Box = host_box(texels)
    stored, convert = arrays_for_read(texels, box, out, channels, swizzle)
    return host_access.read_async(texels.submitter, box, stored, convert)


def to_texture(
    texels: Resource, format: Any, kind: str, swizzle: str, everything: cython.bint, later: cython.bint
) -> Texture:
    """A copy on the host: of the first mip and one aspect, or of everything. With `later`, its planes are futures."""
    from pumice.files import Texture

    check_single_sampled(texels)
    box: Box = texels.box() if everything else host_box(texels)
    as_blocks: cython.bint = format.block != box.backing.shape.format.block
    if as_blocks and box.part.mips > 1:
        raise UsageError(f"The blocks of {texels.label()} don't halve as mips do. Save the image, or one mip of them.")
    read_plane: Any = _read_stored_async if later else _read_stored
    both: cython.bint = box.part.aspects == DEPTH | STENCIL
    mips: list[Box] = [box.at_mip(mip) for mip in range(box.part.mips)]
    return Texture(
        format if both else box.format,
        (box.columns(), box.rows(), box.size[2]) if as_blocks else (box.size[0], box.size[1], box.size[2]),
        box.dimensions(),
        box.part.layers,
        cube=kind.startswith("cube"),
        array=kind.endswith("array"),
        levels=[read_plane(texels, mip.of_aspect(DEPTH) if both else mip) for mip in mips],
        stencil=[read_plane(texels, mip.of_aspect(STENCIL)) for mip in mips] if both else None,
        swizzle=swizzle,
    )


def save(texels: Resource, format: Any, kind: str, swizzle: str, writer: Writer) -> None:
    texture = to_texture(texels, format, kind, swizzle, writer.holds_everything, False)
    if texels.submitter.waiter is not None:
        texels.submitter.waiter.wait_for_saves(writer.target())
    writer.write(texture)


def save_async(texels: Resource, format: Any, kind: str, swizzle: str, writer: Writer) -> Future[None]:
    pending: Any = to_texture(texels, format, kind, swizzle, writer.holds_everything, True)
    writer.check(pending.format, pending.size, pending.layers)
    writer.anchor()
    waiter = texels.submitter.waiter
    assert waiter is not None  # the reads have started it
    return waiter.save(writer.target(), partial(_write_when_read, writer, pending))


def _write_when_read(writer: Writer, pending: Any) -> None:
    writer.write(pending.with_planes(methodcaller("result")))


def _read_stored(texels: Resource, box: Box) -> Array:
    stored = np.empty((*box.grid, box.format.channels), box.format.dtype)
    host_access.end_read(texels.submitter, box, host_access.begin_read(texels.submitter, box), stored)
    return _defined_bits(box.format, stored)


def _read_stored_async(texels: Resource, box: Box) -> Future[Array]:
    stored = np.empty((*box.grid, box.format.channels), box.format.dtype)
    return host_access.read_async(texels.submitter, box, stored, partial(_defined_bits, box.format))


def _defined_bits(format: FormatInfo, stored: Array) -> Array:
    return stored & np.uint32(0xFFFFFF) if format.format == "x8_d24_unorm_pack32" else stored


def _as_depths(format: FormatInfo, result: Array, stored: Array) -> Array:
    codes = _DEPTH_CODES[format.format]
    np.copyto(result, ((stored & codes) / codes).reshape(result.shape))
    return result
