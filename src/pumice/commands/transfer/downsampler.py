"""Makes mips with compute shaders, where a chain of blits would be wrong or impossible.

The first mip is copied to a buffer and the others are copied back from one, so the same shaders serve every format,
kind and usage of image. Between them, the mips are held with 32 bits a channel. Each is rounded once, at the end, and
no error builds up down the chain.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from pumice.arguments import UINT32_MAX
from pumice.commands.compute import dispatch
from pumice.commands.recorder import Recorder
from pumice.formats import FormatInfo
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer
from pumice.resources.resource import box_of
from pumice.vulkan import transfers
from pumice.vulkan.box import Box

# These mirror shaders/texels.glsl and shaders/mip_coverage.comp.
UNSIGNED, SIGNED, SRGB, FLOAT, SMALL_FLOAT, SHARED_EXPONENT, UINT32, SINT32 = range(8)
MEASURE, COUNT_ALPHAS, CUT_ALPHAS, COUNT_RANKS, CUT_RANKS, REMAP = range(6)
TALLY_BYTES = 4 * (4 + 256)
THREADS = 64

ALIGNMENT = 256  # in texels, so that it suits every texel size and every device's offsets


class Coding(NamedTuple):
    """How a buffer holds texels: the first specialization constants of each shader."""

    numeric: int
    size: int
    channels: int
    widths: int

    @classmethod
    def of(cls, format: FormatInfo) -> Coding:
        widths = [bits for _, bits in low_to_high(format)]
        if format.is_integer and widths[0] == 32:
            numeric = UINT32 if format.numeric == "uint" else SINT32
        elif format.numeric == "ufloat":
            numeric = SHARED_EXPONENT if len(widths) == 4 else SMALL_FLOAT
        else:
            kinds = {"srgb": SRGB, "sfloat": FLOAT} | dict.fromkeys(("snorm", "sscaled", "sint"), SIGNED)
            numeric = kinds.get(format.numeric, UNSIGNED)
        channels = len(widths) - (numeric == SHARED_EXPONENT)
        return cls(numeric, format.block_bytes, channels, int.from_bytes(widths, "little"))

    def widened(self) -> Coding:
        numeric = self.numeric if self.numeric in (UINT32, SINT32) else FLOAT
        return Coding(numeric, 4 * self.channels, self.channels, int.from_bytes([32] * self.channels, "little"))


class Alpha(NamedTuple):
    field: int  # of `low_to_high`
    cutoff: float | None


class Mip(NamedTuple):
    """A mip in a scratch buffer, with its layers one after another."""

    buffer: Buffer
    coding: Coding
    start: int  # in texels, as is `length`
    size: tuple[int, ...]
    length: int


def low_to_high(format: FormatInfo) -> tuple[tuple[str, int], ...]:
    """The letter and width of each field of a texel, in the order of its bits."""
    return format.components[::-1] if format.packed else format.components


def downsample(recorder: Recorder, boxes: list[Box], alpha: Alpha | None) -> None:
    """Fills each of these whole mips from the one before it."""
    format = boxes[0].format
    coding, counts = Coding.of(format), [math.prod(box.grid) for box in boxes]
    *starts, total = accumulate((-(-count // ALIGNMENT) * ALIGNMENT for count in counts[1:]), initial=0)
    top = Mip(recorder.builtins.buffer(_in_words(counts[0] * coding.size)), coding, 0, tuple(boxes[0].size), counts[0])
    wide = Mip(recorder.builtins.buffer(total * 4 * coding.channels), coding.widened(), 0, (total, 1, 1), total)
    packed = wide._replace(buffer=recorder.builtins.buffer(total * coding.size), coding=coding)
    mips = [
        wide._replace(start=start, size=tuple(box.size), length=count)
        for start, box, count in zip(starts, boxes[1:], counts[1:], strict=True)
    ]

    jobs = _Jobs(recorder)
    transfers.copy_texels(
        recorder.stream, boxes[0], box_of(top.buffer[: top.length * coding.size]), False, "generate_mips"
    )
    for above, below in zip([top, *mips], mips, strict=False):
        jobs.reduce(above, below, alpha.field if alpha else -1, nearest=format.has_stencil)
    if alpha and alpha.cutoff is not None:
        jobs.keep_coverage(top, mips, format, alpha.field, alpha.cutoff)
    jobs.pack(wide, packed)
    for box, mip in zip(boxes[1:], mips, strict=True):
        texels = packed.buffer[mip.start * coding.size : (mip.start + mip.length) * coding.size]
        transfers.copy_texels(recorder.stream, box, box_of(texels), True, "generate_mips")


class _Jobs:
    """Records dispatches. A large mip goes in bands, since a dispatch and a binding each have a limit."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.most_bytes: int = recorder.context.limits["maxStorageBufferRange"]
        self.band = min(self.most_bytes // 512, 1 << 21) // ALIGNMENT * ALIGNMENT  # 27 texels of 16 bytes make one

    def reduce(self, above: Mip, below: Mip, alpha: int, nearest: bool) -> None:
        pipeline = self.recorder.builtins.compute("mip_reduce", *above.coding, alpha, nearest)
        for first, count in self._bands(below.length):
            begin, end = _covered(above, below, first)[0], _covered(above, below, first + count - 1)[1]
            source, source_start = self._window(above, begin, end)
            target, target_start = self._window(below, first, first + count)
            push = struct.pack("7I", first, count, source_start, target_start, *above.size)
            self._run(pipeline, count, push, source=source, target=target)

    def pack(self, wide: Mip, packed: Mip) -> None:
        pipeline = self.recorder.builtins.compute("mip_pack", *packed.coding)
        group = 4 // math.gcd(packed.coding.size, 4)
        for first, count in self._bands(wide.length):
            source, source_start = self._window(wide, first, first + count)
            target, target_start = self._window(packed, first, first + count)
            push = struct.pack("4I", first, count, source_start, target_start)
            self._run(pipeline, count // group, push, source=source, target=target)

    def keep_coverage(self, top: Mip, mips: list[Mip], format: FormatInfo, field: int, cutoff: float) -> None:
        layers = top.length // math.prod(top.size)
        tallies = self.recorder.builtins.buffer(layers * TALLY_BYTES)
        transfers.fill(self.recorder.stream, box_of(tallies), 0, "generate_mips")
        if top.coding.numeric == FLOAT:
            opaque, steps = 1, 1024
        else:
            _, bits = low_to_high(format)[field]
            opaque = steps = (1 << (bits - 1 if top.coding.numeric == SIGNED else bits)) - 1
        code = round(cutoff * steps, 3)
        sides = max(math.ceil(code) - 1, 0) / steps, min(math.floor(code) + 1, steps) / steps
        for mip in [top, *mips]:
            pipeline = self.recorder.builtins.compute("mip_coverage", *mip.coding, field)
            for phase in [MEASURE] if mip is top else range(COUNT_ALPHAS, REMAP + 1):
                for first, count in self._bands(layers if phase in (CUT_ALPHAS, CUT_RANKS) else mip.length):
                    source, start = self._window(mip, first, first + count)
                    where = (first, count, start, phase, *mip.size)
                    push = struct.pack("7I5f", *where, mip.length / top.length, opaque, cutoff, *sides)
                    self._run(pipeline, count, push, source=source, Tallies=tallies)

    def _bands(self, count: int) -> Iterator[tuple[int, int]]:
        return ((first, min(self.band, count - first)) for first in range(0, count, self.band))

    def _window(self, mip: Mip, begin: int, end: int) -> tuple[Buffer, int]:
        """A range to bind that holds these texels, and where the mip's first texel would be in it."""
        if mip.buffer.size <= self.most_bytes:
            return mip.buffer, mip.start
        begin -= begin % ALIGNMENT
        size = mip.coding.size
        return mip.buffer[(mip.start + begin) * size : _in_words((mip.start + end) * size)], -begin & UINT32_MAX

    def _run(self, pipeline: Pipeline, threads: int, push: bytes, **buffers: Buffer) -> None:
        dispatch(self.recorder, pipeline.bind(**buffers), -(-threads // THREADS), None, push)


def _in_words(size: int) -> int:
    """Shaders address whole words, so a range is rounded up to them."""
    return (size + 3) // 4 * 4


def _covered(above: Mip, below: Mip, texel: int) -> tuple[int, int]:
    """The range of the mip above that holds all that a texel covers."""
    first = last = 0
    stride = 1
    for side, length in zip(below.size, above.size, strict=True):
        texel, at = divmod(texel, side)
        first += 2 * at * stride
        last += min(2 * at + 1 + length % 2, length - 1) * stride
        stride *= length
    return texel * stride + first, texel * stride + last + 1
