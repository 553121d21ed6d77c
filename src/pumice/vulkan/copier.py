"""Copies large runs of bytes on several threads and without the GIL, since one thread fills a sixth of the bus."""

from __future__ import annotations

import threading

import cython
from cython import address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.arrays import empty
from cython.cimports.pumice.vulkan import team
from cython.cimports.pumice.vulkan.jobs import Copy, stream_copy

from pumice.arrays import Array
from pumice.vulkan.context import Context

PART = cython.declare(cython.size_t, 3 << 15)  # whole texels of three channels
SHARE = cython.declare(cython.size_t, 1 << 18)  # the fewest bytes that are worth a thread
_thread = threading.local()

cnp.import_array()


def work_alone() -> None:
    """Makes this thread copy without the team, because others like it keep the cores busy."""
    _thread.alone = True


def copy(context: Context, job: pointer[Copy]) -> cython.int:
    if job.size <= PART:  # it takes less time than getting the GIL back
        context.ensure()
        _copy_part(job, 0)
        return 0
    threads: cython.long = 1 if hasattr(_thread, "alone") else team.hire(min(job.size // SHARE + 1, 64))
    parts: cython.long = (job.size + PART - 1) // PART
    with context, cython.nogil:
        if threads > 1:
            team.run(_copy_part, job, parts)
        else:
            job.cached = True
            for part in range(parts):
                _copy_part(job, part)
    return 0


def duplicate(context: Context, array: Array) -> Array:
    """A contiguous copy."""
    if cnp.PyArray_NBYTES(array) <= PART or not cnp.PyArray_IS_C_CONTIGUOUS(array):
        return array.copy()
    made: Array = empty(array.shape, array.dtype)
    job = cython.declare(Copy)
    job.target, job.source = cast(cython.p_char, cnp.PyArray_DATA(made)), cast(cython.p_char, cnp.PyArray_DATA(array))
    job.size, job.alpha, job.cached = cnp.PyArray_NBYTES(array), 0, True
    copy(context, address(job))
    return made


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_part(given: cython.p_void, part: cython.long) -> cython.void:
    job = cast(pointer[Copy], given)
    start: cython.size_t = part * PART
    size: cython.size_t = min(PART, job.size - start)
    if job.alpha:
        _add_alpha(job.target + start // 3 * 4, job.source + start, size, job.alpha, job.channel_size)
    elif job.cached or job.size <= PART:
        memcpy(job.target + start, job.source + start, size)
    else:
        stream_copy(job.target + start, job.source + start, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _add_alpha(
    rgba: cython.p_char, rgb: cython.p_const_char, size: cython.size_t, alpha: uint64_t, channel: cython.size_t
) -> cython.void:
    end = rgb + size
    two = cython.declare(uint64_t)
    while channel == 1 and rgb + 8 <= end:  # two texels at a time
        memcpy(address(two), rgb, 8)
        two = two & 0xFFFFFF | (two >> 24 & 0xFFFFFF) << 32 | alpha << 24 | alpha << 56
        memcpy(rgba, address(two), 8)
        rgb, rgba = rgb + 6, rgba + 8
    while channel <= 4 and rgb + 16 <= end:  # a move of fixed size is one instruction, and the excess is overwritten
        memcpy(rgba, rgb, 16)
        memcpy(rgba + 3 * channel, address(alpha), 4)
        rgb, rgba = rgb + 3 * channel, rgba + 4 * channel
    while rgb < end:
        memcpy(rgba, rgb, 3 * channel)
        memcpy(rgba + 3 * channel, address(alpha), channel)
        rgb, rgba = rgb + 3 * channel, rgba + 4 * channel
