"""Clears of colour, depth and stencil, on any part of an image."""

from __future__ import annotations

import math
import numbers
import struct
from typing import Any

import numpy as np

from pumice.arguments import as_list, check_float, check_int, check_sequence
from pumice.commands.recorder import Recorder
from pumice.commands.transfer.copies import copy_image
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import FormatInfo
from pumice.resources.home import own
from pumice.resources.texels import Texels
from pumice.sync.resource_state import ASPECT_NAMES, COLOR, DEPTH, STENCIL
from pumice.vulkan import transfers


def color_value(texels: Texels, color: Any) -> bytes:
    """A VkClearValue. One number stands for every channel; of fewer than four, the rest are 0, and alpha is 1."""
    given = [color] * 4 if isinstance(color, numbers.Real) else check_sequence("A colour", color, 1, 4)
    rgba = given + [0, 0, 0, 1][len(given) :]
    format = texels.facts
    bits = dict(format.components)
    wide = bits.get("R") == 64  # then the value has room for two channels
    if wide and len(bits) > 2:
        raise UnsupportedError(f"Vulkan can't clear all the channels of {format}. Write to {texels.label} instead.")
    if not format.is_integer:
        return struct.pack("4d" if wide else "4f", *[_float_channel(format, value) for value in rgba])[:16]
    words = [
        _integer_channel(format, bits[letter], value) if letter in bits else 0
        for letter, value in zip("RGBA", rgba, strict=True)
    ]
    layout = "4q" if wide else "4i"
    return struct.pack(layout if format.numeric == "sint" else layout.upper(), *words)[:16]


def _float_channel(format: FormatInfo, value: Any) -> float:
    """Only signed floats can hold infinities and NaN."""
    if format.numeric == "sfloat" and isinstance(value, float | np.floating) and not math.isfinite(value):
        return float(value)
    return check_float("A colour", value)


def _integer_channel(format: FormatInfo, bits: int, value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    low = -(1 << (bits - 1)) if format.numeric == "sint" else 0
    return check_int(f"A channel of {format}", value, low, low + (1 << bits) - 1)


def aspects_given(depth: object, stencil: object) -> int:
    """The aspects for which there is a value to clear to."""
    return (0 if depth is None else DEPTH) | (0 if stencil is None else STENCIL)


def depth_value(texels: Texels, depth: Any, stencil: Any) -> bytes:
    for aspect, value in ((DEPTH, depth), (STENCIL, stencil)):
        if value is not None and not texels.aspects & aspect:
            raise UsageError(f"{texels!r} has no {ASPECT_NAMES[aspect]} to clear.")
    near = 0 if depth is None else check_float("A depth", depth, 0, 1)
    return struct.pack("fI8x", near, 0 if stencil is None else check_int("A stencil value", stencil, 0, 255))


def clear(recorder: Recorder, images: Any, color: Any, depth: Any, stencil: Any) -> None:
    with recorder:
        recorder.need("compute", "clear an image")
        for image in as_list(images) if images is not None else [None]:
            texels = own(recorder.home, "image", image, Texels, "an image, a view or a region")
            _clear(recorder, texels, color, depth, stencil)


def _clear(recorder: Recorder, texels: Texels, color: Any, depth: Any, stencil: Any) -> None:
    aspects = aspects_given(depth, stencil)
    if color is None and not aspects:  # back to how a new image reads
        aspects = texels.aspects
        color = 0 if aspects == COLOR else None
        depth = 1 if aspects & DEPTH else None
    value = depth_value(texels, depth, stencil)
    if color is None:
        recorder.need("graphics", "clear depth or stencil")
    elif texels.aspects != COLOR:
        raise UsageError(f"{texels!r} has no colour. Clear it with depth= or stencil=.")
    elif texels.facts.compression:
        raise UsageError(f"{texels.label} is {texels.facts}, which can't be cleared to a colour. Write blocks to it.")
    else:
        aspects, value = COLOR, color_value(texels, color)

    if texels.whole and texels.facts is texels.stored:
        part = aspects, texels.mip, texels.mips, texels.layer, texels.layers
        transfers.clear(recorder.stream, texels.backing, part, value)
        return
    # Vulkan clears whole subresources, in the image's own format.
    for level in texels.levels():
        scratch = recorder.shop.image_like(level, aspects)
        transfers.clear(recorder.stream, scratch.backing, (scratch.backing.shape.aspects, 0, 1, 0, level.layers), value)
        copy_image(recorder, scratch, level)
