"""Picks channels out of texels that have been read, for `channels=`."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.resources.jobs import Pick
from cython.cimports.pumice.vulkan import team

from pumice.arrays import Array
from pumice.errors import UsageError, shown
from pumice.formats import FormatInfo
from pumice.resources.resource import Resource

ZERO = cython.declare(cython.size_t, 4)  # the place of the constant 0, after a texel's channels and before 1
PART = cython.declare(cython.size_t, 8192)  # texels that a thread picks from at a time
_found: dict[tuple[FormatInfo, str, str], bytes] = {}

cnp.import_array()


def find_channels(texels: Resource, format: FormatInfo, swizzle: str, channels: Any) -> bytes:
    """The place of each in a stored texel."""
    if not isinstance(channels, str):
        raise TypeError(f"channels is text such as 'rgb', not {shown(channels)}.")
    if (places := _found.get(key := (format, swizzle, channels))) is not None:
        return places
    if not 1 <= len(channels) <= 4 or channels.strip("rgba"):
        raise UsageError(f"channels={shown(channels)} must be one to four of r, g, b and a, such as 'bgr'.")
    if format.packed or format.compression or not format.is_color:
        fix = "Leave channels= out" + ", or blit it to a plain format" * format.is_color
        raise UsageError(f"{texels.label()} is {format}, which stores no separate colour channels. {fix}.")
    stored = {"0": ZERO, "1": ZERO + 1, "a": ZERO + 1} | {
        name.lower(): place for place, (name, _) in enumerate(format.components)
    }
    letters = channels.translate(str.maketrans("rgba", swizzle))
    for letter in letters:
        if letter not in stored:
            raise UsageError(f"{texels.label()} is {format}, which has no {letter!r}. For grey, use channels='rrr'.")
    return _found.setdefault(key, bytes([stored[letter] for letter in letters]))


def pick(format: FormatInfo, places: bytes, result: Array, stored: Array) -> Array:
    """Fills the result. numpy is several times slower at copying so few numbers at a time."""
    tight = result if cnp.PyArray_IS_C_CONTIGUOUS(result) else np.empty(result.shape, result.dtype)
    job = cython.declare(Pick)
    job.target, job.source = cast(cython.p_char, cnp.PyArray_DATA(tight)), cast(cython.p_char, cnp.PyArray_DATA(stored))
    job.item, job.step, job.count = (
        cnp.PyArray_ITEMSIZE(stored),
        format.block_bytes,
        cnp.PyArray_NBYTES(stored) // format.block_bytes,
    )
    job.places, job.channels, job.constants[0], job.constants[1] = places, len(places), 0, format.opaque
    team.share(_pick_part, address(job), (job.count + PART - 1) // PART, 4)
    if tight is not result:
        np.copyto(result, tight)
    return result


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pick_part(given: cython.p_void, part: cython.long) -> cython.void:
    job = cast(pointer[Pick], given)
    first: cython.size_t = part * PART
    stride: cython.size_t = job.item * job.channels
    for channel in range(job.channels):
        place: cython.size_t = job.places[channel]
        source: cython.p_char = job.source + first * job.step + job.item * place
        step: cython.size_t = job.step
        if place >= ZERO:
            source, step = cast(cython.p_char, job.constants + place - ZERO), 0
        _copy(
            job.target + first * stride + job.item * channel,
            stride,
            source,
            step,
            min(PART, job.count - first),
            job.item,
        )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy(
    target: cython.p_char,
    stride: cython.size_t,
    source: cython.p_char,
    step: cython.size_t,
    count: cython.size_t,
    item: cython.size_t,
) -> cython.void:
    """A `memcpy` of a constant size is one instruction."""
    index: cython.size_t
    if item == 1:
        for index in range(count):
            target[index * stride] = source[index * step]
    elif item == 2:
        for index in range(count):
            memcpy(target + index * stride, source + index * step, 2)
    elif item == 4:
        for index in range(count):
            memcpy(target + index * stride, source + index * step, 4)
    else:
        for index in range(count):
            memcpy(target + index * stride, source + index * step, 8)
