"""Copies large runs of bytes on several threads, since one thread's memcpy is a fraction of the bus.

The workers are native threads that never touch Python. They serve one copy at a time, and a caller that finds them
busy copies alone.
"""

from __future__ import annotations

import os

import cython
from cython import address, cast, pointer
from cython.cimports.cpython import pythread
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.vulkan.workers import Worker

SHARE = cython.declare(cython.size_t, 1 << 19)  # the fewest bytes that are worth waking a thread for
_workers = cython.declare(Worker[7])
_started = cython.declare(cython.size_t, 0)
_busy = cython.declare(cython.bint, False)
_most = cython.declare(cython.size_t, min(os.cpu_count() or 1, 8) - 1)


def copy(target: cython.p_void, source: cython.p_const_void, size: cython.size_t) -> cython.int:
    global _busy
    helpers: cython.size_t = 0 if _busy or size < 2 * SHARE else _hire(min(size // SHARE - 1, _most))
    share: cython.size_t = size // (helpers + 1) // 4096 * 4096
    _busy |= helpers > 0
    with cython.nogil:
        for index in range(helpers):
            _workers[index].target = cast(cython.p_char, target) + index * share
            _workers[index].source = cast(cython.p_const_char, source) + index * share
            _workers[index].size = share
            pythread.PyThread_release_lock(_workers[index].start)
        rest: cython.size_t = helpers * share
        memcpy(cast(cython.p_char, target) + rest, cast(cython.p_const_char, source) + rest, size - rest)
        for index in range(helpers):
            pythread.PyThread_acquire_lock(_workers[index].done, 1)
    _busy &= helpers == 0
    return 0


@cython.cfunc
def _hire(wanted: cython.size_t) -> cython.size_t:
    """Starts workers up to that number, and tells how many can help."""
    global _started
    while _started < wanted:
        worker = address(_workers[_started])
        worker.start, worker.done = pythread.PyThread_allocate_lock(), pythread.PyThread_allocate_lock()
        pythread.PyThread_acquire_lock(worker.start, 1)
        pythread.PyThread_acquire_lock(worker.done, 1)
        if pythread.PyThread_start_new_thread(_work, worker) == -1:
            break
        _started += 1
    return min(wanted, _started)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _work(place: cython.p_void) -> cython.void:
    worker = cast(pointer[Worker], place)
    while pythread.PyThread_acquire_lock(worker.start, 1):
        memcpy(worker.target, worker.source, worker.size)
        pythread.PyThread_release_lock(worker.done)


def _forget_workers() -> None:
    global _started, _busy
    _started, _busy = 0, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
