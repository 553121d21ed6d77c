"""Copies in all four directions, fills and writes, with Vulkan's rules checked first."""

from __future__ import annotations

import math
import numbers
import struct
from typing import Any

import numpy as np

from pumice.arguments import UINT32_MAX, check_float, check_int
from pumice.arrays import Array, as_bytes
from pumice.commands.recorder import Recorder
from pumice.commands.transfer.regions import each_pair, share_a_subresource
from pumice.errors import UsageError
from pumice.formats import FormatInfo, plane_format
from pumice.resources.buffer import Buffer
from pumice.resources.home import own
from pumice.resources.texels import Texels
from pumice.submission.pieces import format_of, pieces
from pumice.sync import access
from pumice.sync.resource_state import COLOR, DEPTH, STENCIL
from pumice.vulkan import transfers
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.transfers import Box

LARGEST_UPDATE = 65536  # bytes that vkCmdUpdateBuffer takes


def copy(recorder: Recorder, src: Any, dst: Any, row_pitch: Any, rows: Any) -> None:
    def record(source: Buffer | Texels, target: Buffer | Texels) -> None:
        if isinstance(source, Buffer) and isinstance(target, Texels):
            _copy_texels(recorder, target, source, True, row_pitch, rows)
        elif isinstance(source, Texels) and isinstance(target, Buffer):
            _copy_texels(recorder, source, target, False, row_pitch, rows)
        elif row_pitch is not None or rows is not None:
            raise UsageError("row_pitch and rows describe a buffer that is copied to or from an image.")
        elif isinstance(source, Texels) and isinstance(target, Texels):
            copy_image(recorder, source, target)
        elif isinstance(source, Buffer) and isinstance(target, Buffer):
            if source.size != target.size:
                raise UsageError(
                    f"{source.label} has {source.size:,} bytes and {target.label} has {target.size:,}. "
                    "A copy takes equal sizes, so take a range: buffer[a:b]."
                )
            recorder.stream.copy_buffer(source.backing, source.begin, target.backing, target.begin, source.size)

    each_pair(recorder, src, dst, True, record)


def _copy_texels(recorder: Recorder, texels: Texels, buffer: Buffer, to_image: bool, row_pitch: Any, rows: Any) -> None:
    texels.ensure_single_sampled()
    plane = texels.plane
    if texels.aspect != COLOR:
        recorder.need("graphics", "copy depth or stencil")
    pitch, height, needed = texels.pitched(row_pitch, rows)
    if pitch % plane.block_bytes:
        raise UsageError(
            f"row_pitch={pitch} is no multiple of the {plane.block_bytes} bytes of a {plane} "
            f"{'block' if plane.compression else 'texel'}, which a GPU copy needs. "
            "A write from the host takes any pitch."
        )
    if rows is not None and rows % plane.block[1] and rows != texels.extent[1]:
        raise UsageError(f"rows={rows} is no multiple of the {plane.block[1]} rows of a {plane} block.")
    alignment = plane.block_bytes if texels.aspect == COLOR else 4
    alignment = math.lcm(alignment, 4) if recorder.role == "transfer" else alignment
    if buffer.begin % alignment:
        raise UsageError(f"{buffer.label} must start at a multiple of {alignment} bytes for this copy of {plane}.")
    if needed > buffer.size:
        raise UsageError(f"{texels.label} takes {needed:,} bytes, but {buffer.label} has {buffer.size:,}.")
    across, down = texels.stored.block
    spacing = pitch // plane.block_bytes * across, height * down  # in texels
    if max(spacing) >= 1 << 31:
        raise UsageError("row_pitch or rows is too large for a copy.")

    backing, stream = buffer.backing, recorder.stream
    tight = needed == math.prod(texels.grid) * plane.block_bytes
    pairs = access.COPY_READ if to_image else access.COPY_WRITE
    stream.use(backing, buffer.begin, buffer.begin + needed, pairs, 0, tight and not to_image)
    if tight:
        spacing = 0, 0
    transfers.copy_texels(stream, texels.box(), _memory(buffer, plane), to_image, *spacing)
    stream.step("copy")


def copy_image(recorder: Recorder, source: Texels, target: Texels) -> None:
    aspects = source.aspects & target.aspects
    if aspects == COLOR:
        compatible = source.stored.block_bytes == target.stored.block_bytes
    else:
        compatible = bool(aspects) and source.stored is target.stored
    if not compatible:
        raise UsageError(
            f"A copy moves stored bytes, so it can't go from {source!r} to {target!r}. "
            "The texels must have the same size and aspect. To convert, blit."
        )
    if source.grid != target.grid or source.samples != target.samples:
        raise UsageError(
            f"A copy takes equal sizes, layers and samples, but it goes from {source!r} to {target!r}. "
            "Take a region, or blit to scale."
        )
    if aspects != COLOR or source.samples > 1:
        recorder.need("graphics", "copy depth, stencil or multisampled images")
    src, dst = source.box(aspects), target.box(aspects)
    blocks = [(box.size, texels.stored.block) for box, texels in ((src, source), (dst, target))]
    # Vulkan measures the copy in the source's texels, which fails where a block at an edge is not full.
    ragged = any(size[0] % block[0] or size[1] % block[1] for size, block in blocks)
    compressed = source.stored.compression and target.stored.compression
    same_blocks = blocks[0][1] == blocks[1][1] and src.size[:2] == dst.size[:2]
    # Lavapipe copies depth and stencil together, when it is asked for one.
    one_of_two = aspects != source.backing.shape.aspects and source.samples == 1
    only_one_is_1d = (len(source.size) == 1) != (len(target.size) == 1)
    if one_of_two or only_one_is_1d or (not same_blocks and (ragged or compressed)):
        for aspect in (bit for bit in (COLOR, DEPTH, STENCIL) if aspects & bit):
            _through_buffer(recorder, source, target, aspect)
        return
    within = source.backing is target.backing and share_a_subresource(source, target)
    transfers.copy_image(recorder.stream, src, dst, within)


def _through_buffer(recorder: Recorder, source: Texels, target: Texels, aspect: int) -> None:
    size = math.prod(source.grid) * plane_format(source.facts, aspect).block_bytes
    scratch = recorder.shop.buffer(size)
    copy_packed(recorder.stream, source.box(aspect), scratch, False)
    copy_packed(recorder.stream, target.box(aspect), scratch, True)


def copy_packed(stream: CommandStream, box: Box, buffer: Buffer, to_image: bool, command: str = "copy") -> None:
    """Copies between a box and an aligned range that its texels fill, unchecked."""
    pairs = access.COPY_READ if to_image else access.COPY_WRITE
    stream.use(buffer.backing, buffer.begin, buffer.begin + buffer.size, pairs, 0, not to_image)
    transfers.copy_texels(stream, box, _memory(buffer, plane_format(format_of(box.image), box.aspects)), to_image)
    stream.step(command)


def _memory(buffer: Buffer, plane: FormatInfo) -> tuple[int, int]:
    """A buffer that shares a VkBuffer starts at a multiple of 256, which doesn't suit texels of 3, 6 or 12 bytes."""
    backing = buffer.backing
    if backing.offset % plane.block_bytes:
        return backing.whole_handle(), buffer.begin
    return backing.handle, backing.offset + buffer.begin


def fill(recorder: Recorder, target: Any, value: Any) -> None:
    with recorder:
        buffer: Buffer = own(recorder.home, "buffer", target, Buffer, "a buffer")
        if isinstance(value, numbers.Integral):
            word = check_int("value", value, -(1 << 31)) & UINT32_MAX
        else:
            finite = not isinstance(value, float | np.floating) or np.isfinite(value)
            word = struct.unpack("I", struct.pack("f", check_float("value", value) if finite else value))[0]
        if buffer.begin % 4 or (buffer.size % 4 and buffer.begin + buffer.size != buffer.backing.length):
            raise UsageError(
                f"A fill writes 32-bit words, so {buffer.label} must start and end at a multiple of 4. Use write."
            )
        transfers.fill(recorder.stream, buffer.backing, buffer.begin, buffer.size, word)


def write(recorder: Recorder, dst: Any, data: Any, row_pitch: Any, rows: Any) -> None:
    with recorder:
        target = own(recorder.home, "dst", dst, (Buffer, Texels), "a buffer, an image, a view or a region")
        limit = recorder.home.submitter.staging.piece
        if isinstance(target, Texels):
            if target.aspect != COLOR:
                recorder.need("graphics", "write depth or stencil")
            texels = target.fitted(data, row_pitch, rows)
            for piece, index in pieces(target.box(), limit):
                staged = _stage(recorder, texels[index], limit)
                transfers.copy_texels(recorder.stream, piece, staged, True)
                recorder.stream.step("write")
            return
        if row_pitch is not None or rows is not None:
            raise UsageError("row_pitch and rows describe bytes that are written to an image.")
        flat = as_bytes(target.fitted(data))
        if flat.size <= LARGEST_UPDATE and not flat.size % 4 and not target.begin % 4:
            transfers.update(recorder.stream, target.backing, target.begin, flat.tobytes())
            return
        for start in range(0, flat.size, limit):
            part = flat[start : start + limit]
            staged = _stage(recorder, part, limit)
            claim = start == 0 and flat.size == target.backing.length
            transfers.upload(recorder.stream, staged, target.backing, target.begin + start, part.size, claim)


def _stage(recorder: Recorder, data: Array, limit: int) -> tuple[int, int]:
    """Keeps a copy on the host. No stream holds more than a piece, so a submit can stay within the budget."""
    if recorder.stream.staged_size and recorder.stream.staged_size + data.nbytes > limit:
        recorder.next_stream()
    return 0, recorder.stream.stage(data.copy())
