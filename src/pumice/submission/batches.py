"""Batches: the runs of streams that each become one queue submit."""

from __future__ import annotations

from typing import NamedTuple

import cython
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.vulkan.structs import MOST_SETS, MOST_UNIFORMS

from pumice.sync.planner import PlannedStep, Reason
from pumice.vulkan.backing import Backing
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Handle
from pumice.vulkan.queue import Queue


class Batch(NamedTuple):
    """What an observer learns of each queue submit."""

    queue: Queue
    value: int
    waits: dict[Queue, int]
    gates: list[Backing]  # the swapchain images that it waits for
    waits_outside: bool  # for a semaphore of the caller's
    steps: list[PlannedStep]
    reasons: list[Reason]
    barrier_calls: int
    levels: int
    times: Handle | None  # a timestamp before each level; the last level holds only the barrier for the host


def cut_into_batches(streams: list[CommandStream], most_staged: uint64_t) -> list[list[CommandStream]]:
    if len(streams) == 1:
        return [streams]
    batches: list[list[CommandStream]] = []
    staged: uint64_t = 0
    uniforms: uint64_t = 0
    sets: cython.Py_ssize_t = 0
    last: CommandStream | None = None
    for stream in streams:
        if not stream.steps.count and (batches or stream is not streams[-1]):
            continue
        staged, uniforms, sets = staged + stream.staged_size, uniforms + stream.uniform_size, sets + stream.set_count
        full: cython.bint = staged > most_staged or uniforms > MOST_UNIFORMS or sets > MOST_SETS
        if (
            last is None
            or full
            or stream.queue is not last.queue
            or stream.claims is not last.claims
            or last.ends_batch
        ):
            batches.append([])
            staged, uniforms, sets = stream.staged_size, stream.uniform_size, stream.set_count
        batches[-1].append(stream)
        last = stream
    return batches
