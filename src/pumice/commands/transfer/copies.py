"""Copies in all four directions, with Vulkan's rules checked first."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython import cast
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.commands.transfer.regions import (
    check_apart,
    check_pair,
    check_pairs,
    first_mip,
    has_mips_in_common,
    merge_pairs,
)
from cython.cimports.pumice.commands.transfer.scatter import scatter
from cython.cimports.pumice.formats import FormatInfo
from cython.cimports.pumice.resources import image_io
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.resource import Resource
from cython.cimports.pumice.vulkan import transfers
from cython.cimports.pumice.vulkan.box import Box, buffer_box
from cython.cimports.pumice.vulkan.structs import Pitch

from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import COLOR, DEPTH, STENCIL
from pumice.resources.texels import Texels


def copy(recorder: Recorder, src: Any, dst: Any, row_pitch: Any, rows: Any) -> None:
    if isinstance(src, (list, tuple)) or isinstance(dst, (list, tuple)) or has_mips_in_common(src, dst):
        parts: list[Resource] = check_pairs(recorder, src, dst, True)
        if row_pitch is not None or rows is not None or not scatter(recorder, parts):
            for index in range(0, len(parts), 2):
                _copy(recorder, parts[index], parts[index + 1], row_pitch, rows)
            merge_pairs(recorder, parts)
    else:
        check_pair(recorder, src, dst, True)
        check_apart(cast(Resource, src), cast(Resource, dst))
        _copy(recorder, cast(Resource, src), cast(Resource, dst), row_pitch, rows)


@cython.cfunc
def _copy(recorder: Recorder, source: Resource, target: Resource, row_pitch: Any, rows: Any) -> None:
    if type(source) is Buffer and type(target) is not Buffer:
        _copy_texels(recorder, cast(Texels, target), cast(Buffer, source), True, row_pitch, rows)
    elif type(target) is Buffer and type(source) is not Buffer:
        _copy_texels(recorder, cast(Texels, source), cast(Buffer, target), False, row_pitch, rows)
    elif row_pitch is not None or rows is not None:
        raise UsageError("row_pitch and rows describe a buffer that is copied to or from an image.")
    elif type(source) is Buffer:
        _copy_bytes(recorder, cast(Buffer, source), cast(Buffer, target))
    else:
        copy_image(recorder, cast(Texels, source), cast(Texels, target))


@cython.cfunc
def _copy_bytes(recorder: Recorder, source: Buffer, target: Buffer) -> None:
    if source.size != target.size:
        raise UsageError(
            f"{source.label()} has {source.size:,} bytes and {target.label()} has {target.size:,}. "
            "A copy takes equal sizes, so take a range: buffer[a:b]."
        )
    transfers.copy_buffer(recorder.stream, source.backing, source.offset, target.backing, target.offset, source.size)


@cython.cfunc
def _copy_texels(
    recorder: Recorder, texels: Texels, buffer: Buffer, to_image: cython.bint, row_pitch: Any, rows: Any
) -> None:
    image_io.check_single_sampled(texels)
    box: Box = image_io.host_box(texels)
    format: FormatInfo = box.format
    if not format.is_color:
        recorder.check_queue("graphics", "copy depth or stencil")
    pitch: Pitch = image_io.check_pitch(texels, box, row_pitch, rows)
    if pitch.row % format.block_bytes:
        raise UsageError(
            f"row_pitch={pitch.row} is no multiple of the {format.block_bytes} bytes of a {format} "
            f"{'block' if format.compression else 'texel'}, which a GPU copy needs. "
            "A write from the host takes any pitch."
        )
    if (
        rows is not None
        and format.block_height > 1
        and rows != pitch.layer * format.block_height
        and rows != box.size[1]
    ):
        raise UsageError(f"rows={rows} is no multiple of the {format.block_height} rows of a {format} block.")
    alignment: uint32_t = format.block_bytes if format.is_color else 4
    alignment = math.lcm(alignment, 4) if recorder.role == "transfer" else alignment
    if buffer.offset % alignment:
        raise UsageError(f"{buffer.label()} must start at a multiple of {alignment} bytes for this copy of {format}.")
    if pitch.size > buffer.size:
        raise UsageError(f"{texels.label()} takes {pitch.size:,} bytes, but {buffer.label()} has {buffer.size:,}.")

    stored: FormatInfo = box.backing.shape.format
    across: uint64_t = pitch.row // format.block_bytes * stored.block_width
    down: uint64_t = pitch.layer * stored.block_height
    if max(across, down) > 0x7FFFFFFF:
        raise UsageError("row_pitch or rows is too large for a copy.")
    if pitch.size == box.nbytes():
        across = down = 0
    linear: Box = buffer_box(buffer.backing, buffer.offset, pitch.size)
    transfers.copy_texels(recorder.stream, box, linear, to_image, "copy", across, down)


def copy_image(recorder: Recorder, source: Texels, target: Texels) -> None:
    aspects: uint32_t = source.part.aspects & target.part.aspects
    a, b = source.backing.shape, target.backing.shape
    if not aspects or not (a.format.block_bytes == b.format.block_bytes if a.format.is_color else a.format is b.format):
        raise UsageError(
            f"A copy moves stored bytes, so it can't go from {source!r} to {target!r}. "
            "The texels must have the same size and aspect. To convert, blit."
        )
    src, dst = first_mip(source, aspects), first_mip(target, aspects)
    if (
        src.columns() != dst.columns()
        or src.rows() != dst.rows()
        or src.slices() != dst.slices()
        or a.samples != b.samples
    ):
        raise UsageError(
            f"A copy takes equal sizes, layers and samples, but it goes from {source!r} to {target!r}. "
            "Take a region, or blit to scale."
        )
    if not a.format.is_color or a.samples > 1:
        recorder.check_queue("graphics", "copy depth, stencil or multisampled images")

    # Vulkan measures the copy in the source's texels, which fails where a block at an edge is not full.
    same_blocks = a.format.block == b.format.block and src.size[0] == dst.size[0] and src.size[1] == dst.size[1]
    unmeasurable = not same_blocks and (
        _is_ragged(src) or _is_ragged(dst) or (a.format.compression and b.format.compression)
    )
    # Some drivers copy both aspects when asked for one. A buffer holds one, but only of one sample.
    one_of_two: cython.bint = aspects != a.aspects and a.samples == 1
    if aspects != a.aspects and a.samples > 1 and recorder.context.faults.copies_both_aspects:
        raise UnsupportedError(
            f"Lavapipe can't copy one aspect of the multisampled {source.label()} without the other. Copy both."
        )
    if unmeasurable or one_of_two or (a.dimensions == 1) != (b.dimensions == 1):
        for aspect in (COLOR, DEPTH, STENCIL):
            if aspects & aspect:
                _through_buffer(recorder, src.of_aspect(aspect), dst.of_aspect(aspect))
    else:
        transfers.copy_image(recorder.stream, src, dst)


@cython.cfunc
def _is_ragged(box: Box) -> cython.bint:
    stored: FormatInfo = box.backing.shape.format
    return bool(box.size[0] % stored.block_width or box.size[1] % stored.block_height)


@cython.cfunc
def _through_buffer(recorder: Recorder, src: Box, dst: Box) -> None:
    scratch: Box = recorder.builtins.buffer(src.nbytes()).box()
    transfers.copy_texels(recorder.stream, src, scratch, False, "copy")
    transfers.copy_texels(recorder.stream, dst, scratch, True, "copy")
