"""Clears of colour, depth and stencil, on any part of an image."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, pointer
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.arguments import as_tuple, check_float, check_int, check_sequence, is_number
from cython.cimports.pumice.commands.transfer.copies import copy_image
from cython.cimports.pumice.commands.transfer.structs import LARGE_SCRATCH
from cython.cimports.pumice.commands.transfer.writes import repeat
from cython.cimports.pumice.formats import FormatInfo
from cython.cimports.pumice.resources.image import View
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.vulkan import transfers, vk
from cython.cimports.pumice.vulkan.box import Box

from pumice.arguments import check_bits
from pumice.arrays import Array
from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError, UsageError
from pumice.resources.texels import Texels

PATTERN = 1 << 20  # bytes of texels that are copied at a time, where the device can't clear


def color_value(texels: Texels, color: Any) -> vk.ClearValue:
    """One number stands for every channel. Of fewer than four, the rest are 0, and alpha is 1."""
    given: tuple[Any, ...] = (color,) * 4 if is_number(color) else check_sequence("A colour", color, 1, 4)
    format: FormatInfo = texels.format_info
    wide: cython.bint = format.bits[0] == 64  # then the value has room for two channels
    if wide and format.bits[2]:
        raise UnsupportedError(f"Vulkan can't clear all the channels of {format}. Write to {texels.label()} instead.")
    value = vk.new_ClearValue()
    channel: cython.Py_ssize_t
    for channel in range(2 if wide else 4):
        number = given[channel] if channel < len(given) else cast(object, channel // 3)
        if format.is_integer and wide:
            cast(pointer[uint64_t], address(value))[channel] = _integer(format, format.bits[channel], number)
        elif format.is_integer:
            value.color.uint32[channel] = _integer(format, format.bits[channel], number)
        elif wide:
            cast(pointer[cython.double], address(value))[channel] = _float(format, number)
        else:
            value.color.float32[channel] = _float(format, number)
    return value


@cython.cfunc
def _float(format: FormatInfo, value: Any) -> cython.double:
    """Only signed floats can hold infinities and NaN."""
    is_float: cython.bint = isinstance(value, float) or (type(value) is not int and isinstance(value, np.floating))
    if is_float and not isfinite(value) and format.numeric == "sfloat":
        return value
    return check_float("A colour", value)


@cython.cfunc
def _integer(format: FormatInfo, bits: uint32_t, value: Any) -> uint64_t:
    if not bits:
        return 0
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return check_bits(f"A channel of {format}", value, bits, format.numeric == "sint") & 0xFFFFFFFFFFFFFFFF


def aspects_given(depth: object, stencil: object) -> uint32_t:
    """The aspects for which there is a value to clear to."""
    return (0 if depth is None else vk.IMAGE_ASPECT_DEPTH_BIT) | (0 if stencil is None else vk.IMAGE_ASPECT_STENCIL_BIT)


def depth_value(texels: Texels, depth: Any, stencil: Any) -> vk.ClearValue:
    if lacking := aspects_given(depth, stencil) & ~texels.part.aspects:
        raise UsageError(f"{texels!r} has no {'depth' if lacking & vk.IMAGE_ASPECT_DEPTH_BIT else 'stencil'} to clear.")
    value = vk.new_ClearValue()
    value.depthStencil.depth = 0 if depth is None else check_float("A depth", depth, 0, 1)
    value.depthStencil.stencil = 0 if stencil is None else check_int("A stencil value", stencil, 0, 255)
    return value


def clear(recorder: Recorder, images: Any, color: Any, depth: Any, stencil: Any) -> None:
    recorder.check_queue("compute", "clear an image")
    for image in (None,) if images is None else as_tuple(images):
        texels = check_resource(recorder.submitter, "image", image, Texels, "an image, a view or a region")
        _clear(recorder, cast(Texels, texels), color, depth, stencil)


@cython.cfunc
def _clear(recorder: Recorder, texels: Texels, color: Any, depth: Any, stencil: Any) -> None:
    aspects: uint32_t = aspects_given(depth, stencil)
    format: FormatInfo = texels.format_info
    if color is None and not aspects:
        aspects = texels.part.aspects
        color = 0 if format.is_color else None
        depth = 1 if aspects & vk.IMAGE_ASPECT_DEPTH_BIT else None
    value: vk.ClearValue = depth_value(texels, depth, stencil)
    if color is None:
        recorder.check_queue("graphics", "clear depth or stencil")
    elif not format.is_color:
        raise UsageError(f"{texels!r} has no colour. Clear it with depth= or stencil=.")
    elif format.compression:
        raise UsageError(f"{texels.label()} is {format}, which can't be cleared to a colour. Write blocks to it.")
    else:
        aspects, value = vk.IMAGE_ASPECT_COLOR_BIT, color_value(texels, color)

    if not recorder.submitter.support.clears(format):
        _copy_color(recorder, texels, _encoded(format, value))
        return
    if texels.whole and format is texels.backing.shape.format:
        transfers.clear(recorder.stream, texels.box().of_aspect(aspects), value, "clear")
        return
    # Vulkan clears whole subresources, in the image's own format.
    for mip in range(texels.part.mips):
        level: Texels = cast(View, texels).at_mip(mip) if texels.part.mips > 1 else texels
        scratch: View = _scratch(recorder, level, aspects)
        box: Box = scratch.box().of_aspect(scratch.backing.shape.aspects)
        if aspects == box.part.aspects or level.samples == 1:
            transfers.clear(recorder.stream, box, value, "clear")
            copy_image(recorder, scratch, level)
        else:  # lavapipe copies both aspects, so the other one goes there and back
            both: Box = level.box().of_aspect(box.part.aspects)
            transfers.copy_image(recorder.stream, both, box)
            transfers.clear(recorder.stream, box.of_aspect(aspects), value, "clear")
            transfers.copy_image(recorder.stream, box, both)


@cython.cfunc
def _scratch(recorder: Recorder, texels: Texels, aspects: uint32_t) -> View:
    if texels.box().nbytes() < LARGE_SCRATCH:
        return recorder.builtins.image_like(texels, aspects)
    shared = recorder.shared_scratch()
    key = texels.format_info, texels.size, texels.part.layers, texels.samples, aspects
    if key not in shared:
        shared[key] = recorder.builtins.image_like(texels, aspects)
    scratch: View = shared[key]
    return scratch


@cython.cfunc
def _encoded(format: FormatInfo, value: vk.ClearValue) -> bytes:
    """The bytes of one texel."""
    from pumice.files.texels import from_float

    raw: bytes = cast(cython.p_char, address(value))[:16]
    if format.bits[0] == 64:
        return raw[: format.block_bytes]
    channels: Array = np.frombuffer(raw, {"uint": np.uint32, "sint": np.int32}.get(format.numeric, np.float32))
    return from_float(channels, format).tobytes()


@cython.cfunc
def _copy_color(recorder: Recorder, texels: Texels, texel: bytes) -> None:
    box: Box = texels.box()
    size = min(box.at_mip(0).nbytes(), PATTERN) // len(texel) * len(texel)
    pattern = recorder.builtins.buffer(size)
    repeat(recorder, pattern, texel)
    for mip in range(box.part.mips):
        level: Box = box.at_mip(mip)
        for piece, _ in level.split(np.broadcast_to(0, level.grid), size, False):
            transfers.copy_texels(recorder.stream, piece, pattern.box(), True, "clear")
