"""Makes mips with compute shaders, where a chain of blits would be wrong or impossible.

The first mip is copied to a buffer and the others are copied back from one, so the same shaders serve every format,
kind and usage of image. Between them, the mips are held with 32 bits a channel. Each is rounded once, at the end, and
no error builds up down the chain.
"""

from __future__ import annotations

import functools

import cython
from cython import cast, pointer
from cython.cimports.libc.math import ceil, floor, rint
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.commands.compute import dispatch
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.formats import FormatInfo
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.vulkan import transfers
from cython.cimports.pumice.vulkan.box import Box, buffer_box

from pumice.arguments import Integer
from pumice.pipelines.pipeline import Pipeline

# These mirror shaders/texels.glsl and shaders/mip_coverage.comp.
UNSIGNED, SIGNED, SRGB, FLOAT, SMALL_FLOAT, SHARED_EXPONENT, UINT32, SINT32 = range(8)
MEASURE, COUNT_ALPHAS, CUT_ALPHAS, COUNT_RANKS, CUT_RANKS, REMAP = range(6)
TALLY_BYTES = 4 * (4 + 256)
THREADS = cython.declare(uint64_t, 64)

ALIGNMENT = cython.declare(uint64_t, 256)  # in texels, so that it suits every texel size and every device's offsets


@cython.final
@cython.cclass
class Coding:
    """How a buffer holds texels."""

    numeric: cython.int
    size: uint64_t
    widths: list[int]
    constants: tuple[int, ...]  # the first specialization constants of each shader

    def __init__(self, numeric: cython.int, size: uint64_t, channels: cython.int, widths: list[int]) -> None:
        self.numeric, self.size, self.widths = numeric, size, widths
        self.constants = (numeric, size, channels, int.from_bytes(widths, "little"))


@functools.cache
def _codings(format: FormatInfo) -> tuple[Coding, Coding]:
    """The format's own, and the one with 32 bits a channel."""
    widths = [bits for _, bits in low_to_high(format)]
    if format.is_integer and widths[0] == 32:
        numeric = UINT32 if format.numeric == "uint" else SINT32
    elif format.numeric == "ufloat":
        numeric = SHARED_EXPONENT if len(widths) == 4 else SMALL_FLOAT
    else:
        kinds = {"srgb": SRGB, "sfloat": FLOAT} | dict.fromkeys(("snorm", "sscaled", "sint"), SIGNED)
        numeric = kinds.get(format.numeric, UNSIGNED)
    channels = len(widths) - (numeric == SHARED_EXPONENT)
    wide = numeric if numeric in (UINT32, SINT32) else FLOAT
    return Coding(numeric, format.block_bytes, channels, widths), Coding(wide, 4 * channels, channels, [32] * channels)


@cython.final
@cython.no_gc
@cython.cclass
class Mip:
    """Texels in a scratch buffer: a mip with its layers one after another, or all the mips."""

    buffer: Buffer
    coding: Coding
    start: uint64_t  # in texels, as is `length`
    length: uint64_t
    box: Box

    @cython.cfunc
    def range(self, start: uint64_t, length: uint64_t) -> Box:
        return buffer_box(self.buffer.backing, start * self.coding.size, length * self.coding.size)


@cython.cfunc
def _mip(buffer: Buffer, coding: Coding, start: uint64_t, length: uint64_t, box: Box) -> Mip:
    mip: Mip = Mip.__new__(Mip)
    mip.buffer, mip.coding = buffer, coding
    mip.start, mip.length, mip.box = start, length, box
    return mip


def low_to_high(format: FormatInfo) -> tuple[tuple[str, int], ...]:
    """The letter and width of each field of a texel, in the order of its bits."""
    return format.components[::-1] if format.packed else format.components


def downsample(recorder: Recorder, boxes: list[Box], alpha: cython.int, cutoff: cython.double) -> None:
    """Fills each of these whole mips from the one before it.

    `alpha` is the field of `low_to_high` that weights the others, or -1. With a `cutoff` above 0, coverage is kept.
    """
    first: Box = boxes[0]
    coding: Coding
    widened: Coding
    coding, widened = _codings(first.format)
    total: uint64_t = 0
    for index in range(1, len(boxes)):
        total += _aligned(_count(boxes[index]))
    top: Mip = _mip(recorder.builtins.buffer(_in_words(first.nbytes())), coding, 0, _count(first), first)
    wide: Mip = _mip(recorder.builtins.buffer(total * widened.size), widened, 0, total, first)
    packed: Mip = _mip(recorder.builtins.buffer(total * coding.size), coding, 0, total, first)

    jobs: _Jobs = _Jobs(recorder)
    transfers.copy_texels(recorder.stream, first, top.range(0, top.length), False, "generate_mips")
    above: Mip = top
    start: uint64_t = 0
    for index in range(1, len(boxes)):
        below: Mip = _mip(wide.buffer, widened, start, _count(boxes[index]), boxes[index])
        if index <= 2:  # all that follow the top are held alike
            jobs.use("mip_reduce", (*above.coding.constants, alpha, first.format.has_stencil))
        jobs.reduce(above, below)
        above, start = below, start + _aligned(below.length)
    if cutoff:
        jobs.keep_coverage(top, wide, len(boxes), alpha, cutoff)
    jobs.pack(wide, packed)
    start = 0
    for index in range(1, len(boxes)):
        count: uint64_t = _count(boxes[index])
        transfers.copy_texels(recorder.stream, boxes[index], packed.range(start, count), True, "generate_mips")
        start += _aligned(count)


@cython.final
@cython.cclass
class _Jobs:
    """Records dispatches. A large mip goes in bands, since a dispatch and a binding each have a limit."""

    recorder: Recorder
    most_bytes: uint64_t
    band: uint64_t
    pipeline: Pipeline
    bindings: object  # of that pipeline, once it has run
    source: Buffer
    target: Buffer
    push = cython.declare(uint32_t[12])  # the shader's Job

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.most_bytes = recorder, recorder.context.core_limits.maxStorageBufferRange
        self.band = min(self.most_bytes // 512, 1 << 21) // ALIGNMENT * ALIGNMENT  # 27 texels of 16 bytes make one

    @cython.cfunc
    def use(self, shader: str, constants: tuple[Integer, ...]) -> None:
        self.pipeline, self.bindings = self.recorder.builtins.compute(shader, constants), None

    @cython.cfunc
    def reduce(self, above: Mip, below: Mip) -> None:
        self._set_size(above)
        first: uint64_t = 0
        while count := self._band(first, below.length):
            begin, end = _covered(above, below, first, False), _covered(above, below, first + count - 1, True) + 1
            self._run(self._window(above, begin, end, 2), self._window(below, first, first + count, 3), count, 7)
            first += count

    @cython.cfunc
    def pack(self, wide: Mip, packed: Mip) -> None:
        self.use("mip_pack", packed.coding.constants)
        group: uint64_t = 4 if packed.coding.size % 2 else 2 if packed.coding.size % 4 else 1  # as in the shader
        first: uint64_t = 0
        while count := self._band(first, wide.length):
            end: uint64_t = first + count
            self._run(self._window(wide, first, end, 2), self._window(packed, first, end, 3), count // group, 4)
            first = end

    @cython.cfunc
    def keep_coverage(self, top: Mip, wide: Mip, mips: uint64_t, field: Integer, cutoff: cython.double) -> None:
        layers: uint64_t = top.box.part.layers
        tallies: Buffer = self.recorder.builtins.buffer(mips * layers * TALLY_BYTES)
        transfers.fill(self.recorder.stream, tallies.box(), 0, "generate_mips")
        opaque: cython.double = 1
        steps: cython.double = 1024
        if top.coding.numeric != FLOAT:
            opaque = steps = (1 << (top.coding.widths[field] - (top.coding.numeric == SIGNED))) - 1
        code: cython.double = rint(cutoff * steps * 1000) / 1000
        floats = cast(pointer[cython.float], self.push)
        floats[8], floats[9] = opaque, cutoff
        floats[10], floats[11] = max(ceil(code) - 1, 0) / steps, min(floor(code) + 1, steps) / steps
        self._set_size(top)
        self.push[7] = layers
        phase: cython.int
        for phase in range(MEASURE, REMAP + 1):
            texels: Mip = top if phase == MEASURE else wide
            if phase <= COUNT_ALPHAS:
                self.use("mip_coverage", (*texels.coding.constants, field))
            self.push[3] = phase
            cuts: cython.bint = phase in (CUT_ALPHAS, CUT_RANKS)
            first: uint64_t = 0
            while count := self._band(first, (mips - 1) * layers if cuts else texels.length):
                self._run(self._window(texels, first, first + count, 2), tallies, count, 12)
                first += count

    @cython.cfunc
    def _set_size(self, mip: Mip) -> None:
        for axis in range(3):
            self.push[4 + axis] = mip.box.size[axis]

    @cython.cfunc
    def _band(self, first: uint64_t, total: uint64_t) -> uint64_t:
        """Begins the job for the band that starts there, and returns its length."""
        self.push[0], self.push[1] = first, min(self.band, total - first)
        return self.push[1]

    @cython.cfunc
    def _window(self, mip: Mip, begin: uint64_t, end: uint64_t, word: cython.int) -> Buffer:
        """A range to bind that holds these texels. That word of the job says where the mip's first would be in it."""
        if mip.buffer.size <= self.most_bytes:
            self.push[word] = mip.start
            return mip.buffer
        begin -= begin % ALIGNMENT
        self.push[word] = 0 - begin
        offset: uint64_t = (mip.start + begin) * mip.coding.size
        return mip.buffer.part(offset, _in_words((mip.start + end) * mip.coding.size) - offset)

    @cython.cfunc
    def _run(self, source: Buffer, target: Buffer, threads: uint64_t, words: cython.int) -> None:
        if self.bindings is None or source is not self.source or target is not self.target:
            self.bindings, self.source, self.target = self.pipeline.bind(source=source, target=target), source, target
        push: bytes = cast(cython.p_char, self.push)[: 4 * words]
        dispatch(self.recorder, self.bindings, (threads + THREADS - 1) // THREADS, None, push)


@cython.cfunc
def _count(box: Box) -> uint64_t:
    return box.slices() * box.rows() * box.columns()


@cython.cfunc
def _aligned(texels: uint64_t) -> uint64_t:
    return (texels + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


@cython.cfunc
def _in_words(size: uint64_t) -> uint64_t:
    """Shaders address whole words, so a range is rounded up to them."""
    return (size + 3) // 4 * 4


@cython.cfunc
def _covered(above: Mip, below: Mip, texel: uint64_t, last: cython.bint) -> uint64_t:
    """The first or the last texel of the mip above that a texel covers."""
    place: uint64_t = 0
    stride: uint64_t = 1
    for axis in range(3):
        length: uint64_t = above.box.size[axis]
        at: uint64_t = 2 * (texel % below.box.size[axis])
        place += (min(at + 1 + length % 2, length - 1) if last else at) * stride
        texel, stride = texel // below.box.size[axis], stride * length
    return texel * stride + place
