"""Native threads that share the parts of one job: a large copy, or the encoding of a large batch.

The caller works too, and takes whatever parts are left, so it never waits for a thread to wake. Workers never touch
Python. They serve one job at a time, and a caller that finds them busy works alone.
"""

from __future__ import annotations

import os

import cython
from cython import address, cast
from cython.cimports.cpython import pythread
from cython.cimports.pumice.vulkan import atomics
from cython.cimports.pumice.vulkan.jobs import Task

# Jobs come in bursts, and waking a thread takes as long as its part would. So it stays awake for about 0.2 ms.
SPINS = cython.declare(cython.long, 4000)
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_most = cython.declare(cython.long, min(_CORES, 12) - 1)  # twelve fill the bus
_hired = cython.declare(cython.long, 0)
_alarms = cython.declare(pythread.PyThread_type_lock[11])
_asleep = cython.declare(cython.long[11])  # type: ignore[type-arg, misc, valid-type]
_busy = cython.declare(cython.long, 0)
_task = cython.declare(Task)
_context = cython.declare(cython.p_void)
_untaken = cython.declare(cython.long, 0)
_unfinished = cython.declare(cython.long, 0)


def hire(parts: cython.long) -> cython.long:
    """Starts the workers that so many parts can use, and tells how many can then run at once."""
    global _hired
    while _hired < min(parts - 1, _most):
        alarm = _alarms[_hired] = pythread.PyThread_allocate_lock()
        _asleep[_hired] = 0
        if not alarm or not pythread.PyThread_acquire_lock(alarm, 1):
            break
        if cython.cast(cython.long, pythread.PyThread_start_new_thread(_work, address(_asleep[_hired]))) == -1:
            pythread.PyThread_free_lock(alarm)
            break
        _hired += 1
    return min(parts, _hired + 1)


def run(task: Task, context: cython.p_void, parts: cython.long) -> None:
    """Calls `task(context, part)` for every part, in any order and on any thread."""
    global _task, _context
    if parts == 1 or atomics.swap(address(_busy), 1):
        for part in range(parts):
            task(context, part)
        return
    _task, _context = task, context
    atomics.swap(address(_unfinished), parts)
    atomics.swap(address(_untaken), parts)
    for worker in range(min(parts - 1, _hired)):
        if atomics.swap(address(_asleep[worker]), 0):
            pythread.PyThread_release_lock(_alarms[worker])
    while _take():
        pass
    while atomics.load(address(_unfinished)):
        atomics.yield_core()
    atomics.swap(address(_busy), 0)


def share(task: Task, context: cython.p_void, parts: cython.long, parts_per_thread: cython.long) -> cython.int:
    """Hires and runs, for a caller that has the GIL. One part takes less time than getting that back."""
    if parts == 1:
        task(context, 0)
        return 0
    hire(parts // parts_per_thread)
    with cython.nogil:
        run(task, context, parts)
    return 0


def _take() -> cython.bint:
    """Does one part, if any is left. A job can't end while a part of it is taken, so its task stays valid."""
    left: cython.long = atomics.load(address(_untaken))
    if left and atomics.replace(address(_untaken), left, left - 1):
        _task(_context, left - 1)
        atomics.add(address(_unfinished), -1)
    return bool(left)


def _work(place: cython.p_void) -> None:
    asleep = cast(cython.pointer[cython.long], place)
    while True:
        idle: cython.long = 0
        while idle < SPINS:
            idle = 0 if _take() else idle + 1
            atomics.pause()
        atomics.swap(asleep, 1)
        pythread.PyThread_acquire_lock(_alarms[asleep - _asleep], 1)


def _forget_workers() -> None:
    global _hired, _busy, _untaken
    _hired = _busy = _untaken = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
