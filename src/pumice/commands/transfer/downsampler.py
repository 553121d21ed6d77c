"""Makes mips with a compute shader, where a chain of blits would be wrong or impossible.

The first mip is copied to a buffer and the others are copied back from one, so the same shader serves every format,
kind and usage of image. Between them, the mips are held with 32 bits a channel. Each is rounded once, at the end, and
no error builds up down the chain.
"""

from __future__ import annotations

import functools

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.math import ceil, floor, rint
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pumice.commands.transfer.structs import (
    CLEAR,
    COUNT_ALPHAS,
    COUNT_RANKS,
    CUT_ALPHAS,
    CUT_RANKS,
    LARGE_SCRATCH,
    MEASURE,
    PACK,
    REMAP,
    Job,
)
from cython.cimports.pumice.pipelines.pipeline import Pipeline
from cython.cimports.pumice.pipelines.program import Program
from cython.cimports.pumice.sync.records import PLAIN
from cython.cimports.pumice.vulkan import ops, transfers
from cython.cimports.pumice.vulkan.backing import Backing
from cython.cimports.pumice.vulkan.box import buffer_box
from cython.cimports.pumice.vulkan.command_stream import CommandStream

from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError
from pumice.formats import FormatInfo
from pumice.sync.access import STORAGE_READ, STORAGE_WRITE
from pumice.vulkan.box import Box

# These mirror shaders/texels.glsl, shaders/mips.comp and shaders/mip_coverage.glsl.
UNSIGNED, SIGNED, SRGB, FLOAT, SMALL_FLOAT, SHARED_EXPONENT, UINT32, SINT32 = range(8)
THREADS = cython.declare(uint64_t, 128)
TALLY_WORDS = cython.declare(uint64_t, 260)

FEW = cython.declare(uint64_t, 256)  # items of a pass, which one workgroup does sooner than a dispatch starts
MOST_GROUPS = cython.declare(uint64_t, 65535)
MOST_ITEMS = cython.declare(uint64_t, 0xFF000000)  # texels or words, which the shader counts in 32 bits
UPDATE = cython.declare(uint64_t, STORAGE_READ["compute"] | STORAGE_WRITE["compute"])


@cython.final
@cython.cclass
class Coding:
    """How a buffer holds the texels of a format."""

    numeric: cython.int
    channels: uint64_t
    widths: list[int]
    constants: tuple[int, ...]  # the shader's first specialization constants

    def __init__(self, format: FormatInfo) -> None:
        self.widths = [bits for _, bits in low_to_high(format)]
        if format.is_integer and self.widths[0] == 32:
            self.numeric = UINT32 if format.numeric == "uint" else SINT32
        elif format.numeric == "ufloat":
            self.numeric = SHARED_EXPONENT if len(self.widths) == 4 else SMALL_FLOAT
        else:
            kinds = {"srgb": SRGB, "sfloat": FLOAT} | dict.fromkeys(("snorm", "sscaled", "sint"), SIGNED)
            self.numeric = kinds.get(format.numeric, UNSIGNED)
        self.channels = len(self.widths) - (self.numeric == SHARED_EXPONENT)
        self.constants = (self.numeric, format.block_bytes, self.channels, int.from_bytes(self.widths, "little"))


_coding = functools.cache(Coding)


def low_to_high(format: FormatInfo) -> tuple[tuple[str, int], ...]:
    """The letter and width of each field of a texel, in the order of its bits."""
    return format.components[::-1] if format.packed else format.components


def downsample(recorder: Recorder, box: Box, alpha: cython.int, cutoff: cython.double) -> None:
    """Fills each of the box's whole mips from the one before it.

    `alpha` is the field of `low_to_high` that weights the others, or -1. With a `cutoff` above 0, coverage is kept.
    """
    coding: Coding = _coding(box.format)
    mips: uint32_t = box.part.mips
    texel: uint64_t = box.format.block_bytes
    items = cython.declare(uint64_t[40])  # of each pass, and first the texels of mip 0
    offsets = cython.declare(uint64_t[32])  # of each mip, once it is packed
    total: uint64_t = 0
    mip: uint32_t
    for mip in range(mips):
        items[mip] = box.part.layers
        for axis in range(3):
            items[mip] *= max(1, box.size[axis] >> mip)
        offsets[mip] = total * texel
        total += _aligned(items[mip]) if mip else 0
    tallies: uint64_t = mips * box.part.layers if cutoff else 0
    passes: uint32_t = mips + (PACK if cutoff else 0)
    later: pointer[uint64_t] = items + mips
    later[CLEAR] = later[CUT_ALPHAS] = later[CUT_RANKS] = tallies
    later[MEASURE] = items[0]
    later[COUNT_ALPHAS] = later[COUNT_RANKS] = later[REMAP] = items[passes] = total
    stored_words: uint64_t = _aligned(max(items[0], total) * texel) // 4
    wide_words: uint64_t = total * coding.channels + tallies * TALLY_WORDS
    if max(items[0], stored_words, wide_words) > MOST_ITEMS:
        raise UnsupportedError(f"{box.backing.label} has too many texels for one generate_mips. Do it by layers.")

    constants = (*coding.constants, alpha, box.format.has_stencil, cutoff > 0)
    program: Program = cast(Pipeline, recorder.builtins.compute("mips", constants)).program
    stored, wide = _scratch(recorder, stored_words, "stored mips"), _scratch(recorder, wide_words, "wide mips")
    job = cython.declare(Job)
    memset(address(job), 0, sizeof(Job))
    job.stored, job.wide, job.mips, job.layers = stored.device_address(), wide.device_address(), mips, box.part.layers
    for axis in range(3):
        job.top[axis] = box.size[axis]
    if cutoff:
        _set_cutoff(address(job), coding, alpha, cutoff)

    stream: CommandStream = recorder.stream
    transfers.copy_texels(stream, box.at_mip(0), buffer_box(stored, 0, items[0] * texel), False, "generate_mips")
    while job.last_pass < passes:
        job.first_pass = job.last_pass = job.last_pass + 1
        while job.last_pass < passes and max(items[job.last_pass], items[job.last_pass + 1]) <= FEW:
            job.last_pass += 1
        _dispatch(stream, program, address(job), items[job.first_pass], stored, wide)
    made: Box = box.at_mip(1)
    made.part.mips = mips - 1
    transfers.copy_to_mips(stream, stored, offsets + 1, made, "generate_mips")


@cython.cfunc
def _scratch(recorder: Recorder, words: uint64_t, purpose: str) -> Backing:
    scratch: Backing | None = recorder.shared_scratch().get(purpose) if 4 * words >= LARGE_SCRATCH else None
    if scratch is not None and scratch.ledger.length >= 4 * words:
        return scratch
    scratch = recorder.builtins.scratch(4 * words, "device")
    if 4 * words >= LARGE_SCRATCH:
        recorder.shared_scratch()[purpose] = scratch
    scratch.define()  # what the shader has not written goes nowhere, so it needs no zeros
    scratch.ledger.unsure = True
    return scratch


@cython.cfunc
def _set_cutoff(job: pointer[Job], coding: Coding, alpha: cython.int, cutoff: cython.double) -> None:
    opaque: cython.double = 1
    steps: cython.double = 1024
    if coding.numeric != FLOAT:
        opaque = steps = (1 << (coding.widths[alpha] - (coding.numeric == SIGNED))) - 1
    code: cython.double = rint(cutoff * steps * 1000) / 1000
    job.opaque, job.cutoff = opaque, cutoff
    job.failing, job.passing = max(ceil(code) - 1, 0) / steps, min(floor(code) + 1, steps) / steps


@cython.cfunc
def _dispatch(
    stream: CommandStream, program: Program, job: pointer[Job], items: uint64_t, stored: Backing, wide: Backing
) -> None:
    stream.add(address(stored.ledger), 0, stored.ledger.length, UPDATE, 0, PLAIN)
    stream.add(address(wide.ledger), 0, wide.ledger.length, UPDATE, 0, PLAIN)
    program.compute.bind(stream)
    push = cast(pointer[ops.Op], stream.op(ops.PUSH, program.push_size, sizeof(ops.Op) + program.push_size))
    memcpy(push + 1, job, program.push_size)
    op = cast(pointer[ops.Dispatch], stream.op(ops.DISPATCH, 0, sizeof(ops.Dispatch)))
    op.x, op.y, op.z = 1 if items <= FEW else min((items + THREADS - 1) // THREADS, MOST_GROUPS), 1, 1
    stream.end_step("generate_mips")


@cython.cfunc
@cython.exceptval(check=False)
def _aligned(count: uint64_t) -> uint64_t:
    """Up to a multiple of 4. So many texels of any format fill whole words."""
    return (count + 3) // 4 * 4
