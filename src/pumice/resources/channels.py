"""Picks channels out of texels that have been read, for `channels=`."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import cast
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy

from pumice.arrays import Array
from pumice.errors import UsageError, shown
from pumice.formats import FormatInfo
from pumice.resources.resource import Resource

ZERO, ONE = 4, 5  # the places of constants, after those of a texel's channels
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
    stored = {"0": ZERO, "1": ONE, "a": ONE} | {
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
    item: cython.size_t = cnp.PyArray_ITEMSIZE(stored)
    step: cython.size_t = format.block_bytes
    count: cython.size_t = cnp.PyArray_NBYTES(stored) // step
    stride: cython.size_t = item * len(places)
    for channel in range(len(places)):
        place: cython.size_t = places[channel]
        constant: uint64_t = format.opaque if place == ONE else 0
        target: cython.p_char = cast(cython.p_char, cnp.PyArray_DATA(tight)) + item * channel
        source: cython.p_char = cast(cython.p_char, cnp.PyArray_DATA(stored)) + item * place
        advance: cython.size_t = step
        if place >= ZERO:
            source, advance = cast(cython.p_char, cython.address(constant)), 0
        if count < 4096:
            _copy(target, stride, source, advance, count, item)
        else:
            with cython.nogil:
                _copy(target, stride, source, advance, count, item)
    if tight is not result:
        np.copyto(result, tight)
    return result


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
