"""Copies large runs of bytes on several threads and without the GIL, since one thread fills a sixth of the bus."""

from __future__ import annotations

import threading

import cython
from cython import address, cast, pointer
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.vulkan import team
from cython.cimports.pumice.vulkan.jobs import Copy, stream_copy

PART = cython.declare(cython.size_t, 1 << 17)
SHARE = cython.declare(cython.size_t, 1 << 18)  # the fewest bytes that are worth a thread
_thread = threading.local()


def work_alone() -> None:
    """Makes this thread copy without the team, because others like it keep the cores busy."""
    _thread.alone = True


def copy(target: cython.p_void, source: cython.p_const_void, size: cython.size_t, cached: cython.bint) -> cython.int:
    """`cached` keeps the target in the cache. That suits staging, which is reused, but slows the fill of an array."""
    job = cython.declare(Copy)
    job.cached = cached
    job.target, job.source, job.size = cast(cython.p_char, target), cast(cython.p_const_char, source), size
    together: cython.bint = not hasattr(_thread, "alone") and team.hire(min(size // SHARE, cast(cython.size_t, 64))) > 1
    with cython.nogil:
        if together:
            team.run(_copy_part, address(job), (size + PART - 1) // PART)
        else:
            memcpy(target, source, size)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_part(context: cython.p_void, part: cython.long) -> cython.void:
    job = cast(pointer[Copy], context)
    start: cython.size_t = part * PART
    size: cython.size_t = min(PART, job.size - start)
    if job.cached:
        memcpy(job.target + start, job.source + start, size)
    else:
        stream_copy(job.target + start, job.source + start, size)
