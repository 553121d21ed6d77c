"""Fills each mip of an image from the one above it: by blits while they are exact, and then by a shader."""

from __future__ import annotations

from typing import Any

import cython
from cython import cast
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.pumice.arguments import check_float, choose
from cython.cimports.pumice.commands.transfer.downsampler import downsample, low_to_high
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.sync.support import lowest_bit
from cython.cimports.pumice.vulkan import transfers

from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import COLOR, DEPTH, STENCIL
from pumice.resources.image import View
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream


def generate_mips(recorder: Recorder, image: Any, alpha: Any) -> None:
    view = cast(View, check_resource(recorder.submitter, "image", image, View, "an image or a view"))
    recorder.check_queue("compute" if view.format_info.is_color else "graphics", "generate these mips")
    cutoff: cython.double = 0 if alpha is None else _check_cutoff(alpha)
    field: cython.int = -1 if alpha is None else _alpha_field(view)
    blits: uint32_t = count_exact_blits(view) if field < 0 and recorder.role == "graphics" else 0
    blit_mips(recorder.stream, view.box(), blits)
    if blits + 1 < view.part.mips:
        _by_shader(recorder, view, blits, field, 0 if field < 0 else cutoff)


def blit_mips(stream: CommandStream, box: Box, count: uint32_t) -> None:
    above: Box = box.at_mip(0)
    for mip in range(count):
        below: Box = box.at_mip(mip + 1)
        transfers.blit(stream, above, below, True, 0, "generate_mips")
        above = below


def count_exact_blits(view: View) -> uint32_t:
    """How many mips blits get right. At an odd size, they would skip texels."""
    shape = view.backing.shape
    if view.format_info is not shape.format or shape.dimensions == 3:
        return 0  # in 3D, a driver may round once for each axis, and so drift by more than a code
    if not view.submitter.support.averages_by_blit(shape.format):
        return 0
    # A side halves evenly once for each trailing zero bit, and a power of two does so all the way down.
    blits: uint32_t = view.part.mips - 1
    for axis in range(2):
        if view.extent[axis] & (view.extent[axis] - 1):
            blits = min(blits, lowest_bit(view.extent[axis]))
    return blits


@cython.cfunc
def _by_shader(recorder: Recorder, view: View, first: uint32_t, alpha: cython.int, cutoff: cython.double) -> None:
    if view.backing.shape.format.compression:
        raise UnsupportedError(
            f"{view.label()} is {view.backing.shape.format}, and mips can't be generated in compressed blocks. Write "
            "each mip, or use gpu.load(..., mips=True), which decodes them."
        )
    if view.format_info.bits[0] > 32:
        raise UnsupportedError(f"{view.label()} is {view.format_info}, and mips can't be generated in 64-bit channels.")
    for aspect in (COLOR, DEPTH, STENCIL):
        if view.part.aspects & aspect:
            box: Box = view.box().of_aspect(aspect).at_mip(first)
            box.part.mips = view.part.mips - first
            downsample(recorder, box, alpha, cutoff)


@cython.cfunc
def _check_cutoff(alpha: Any) -> cython.double:
    """0 stands for none."""
    if isinstance(alpha, str):
        return choose("alpha", alpha, {"weighted": 0.0})
    if isinstance(alpha, bool) or not (cutoff := check_float("alpha", alpha, 0, 1)):
        raise UsageError(f"alpha takes 'weighted', or a cutoff above 0 and up to 1, not {alpha}.")
    return cutoff


@cython.cfunc
def _alpha_field(view: View) -> cython.int:
    """Where the alpha that a shader samples is stored, or -1 if the view is opaque."""
    letter: str = view.swizzle[3:].upper()
    for field, (name, _) in enumerate(low_to_high(view.format_info)):
        if name == letter:
            if view.format_info.is_integer:
                raise UsageError(
                    f"{view.label()} is {view.format_info}, and integers are no opacity. Leave alpha= out."
                )
            return field
    return -1
