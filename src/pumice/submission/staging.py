"""Mapped memory for bytes on their way to the GPU or back, within a budget.

A span belongs to the submission that uses it, and returns to its pool when that has finished. The budget is allocated
in three steps, so that small programs stay small.
"""

from __future__ import annotations

import threading
from functools import partial

import cython
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.arrays import count_bytes
from cython.cimports.pumice.vulkan.structs import STAGED_ALIGNMENT

from pumice.arrays import Array
from pumice.errors import OutOfMemoryError
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.memory import ALIGNMENT, Pool, Span

SMALLEST_BUDGET, LARGEST_BUDGET = 1 << 16, 4 << 30
SMALLEST_RING, LARGEST_IDLE_RING = 1 << 20, 64 << 20
_STEPS = (1, 15, 48)  # sixty-fourths of the budget


class Staging:
    def __init__(self, allocator: Allocator, kind: str, budget: int) -> None:
        self.allocator = allocator
        self.pool: Pool = allocator.private_pool(kind)
        self.pool.keeps_blocks = True
        self.steps = [budget * step // 64 // ALIGNMENT * ALIGNMENT for step in _STEPS]
        self.growing = threading.RLock()

    def take(self, size: uint64_t) -> Span | None:
        """A span with `size` bytes after its padding, unless that takes waiting."""
        size += STAGED_ALIGNMENT
        if (span := self.pool.take(size, 1, "staging")) is not None:
            return span
        self.allocator.reclaim(False)
        with self.growing:
            while (span := self.pool.take(size, 1, "staging")) is None:
                if not (enough := [step for step in self.steps if step > size * 9 // 8]):
                    break
                self.allocator.insist(
                    self.pool, enough[0], "staging", partial(self.allocator.grow, self.pool, enough[0])
                )
                self.steps.remove(enough[0])
        return span


class UniformRing:
    """Uniforms of all the submissions in flight, in one VkBuffer, which is replaced by a larger one when it is full."""

    pool: Pool | None

    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator

    def take(self, size: uint64_t) -> Span:
        if self.pool is not None and (span := self.pool.take(size, 1, "uniforms")) is not None:
            return span
        self.allocator.reclaim(False)
        if self.pool is not None and (span := self.pool.take(size, 1, "uniforms")) is not None:
            return span
        pool: Pool = self.allocator.private_pool("upload")
        most = max(self.allocator.largest_buffer, size * 9 // 8 + ALIGNMENT)
        doubled = 0 if self.pool is None else 2 * self.pool.size
        try:
            self.allocator.grow(pool, min(1 << 31, most, max(SMALLEST_RING, doubled, _power_above(3 * size))))
        except OutOfMemoryError:
            least = _power_above(size * 9 // 8 + ALIGNMENT)
            self.allocator.insist(pool, least, "uniforms", partial(self.allocator.grow, pool, least))
        self.pool = pool
        return pool.take(size, 1, "uniforms")

    def trim(self) -> None:
        if self.pool is not None and not self.pool.used and self.pool.size > LARGEST_IDLE_RING:
            self.pool = None


def store(span: Span, offset: uint64_t, box: Box, array: Array) -> None:
    """Stages the new contents of a box. An array of RGB gains opaque alpha."""
    lacks_alpha: cython.bint = box.format is not None and count_bytes(array) < box.nbytes()
    span.store(span.padding() + offset, array, box.format.opaque if lacks_alpha else 0)


def store_all(span: Span, streams: list[CommandStream]) -> Span:
    start: uint64_t = 0
    for stream in streams:
        for offset, box, array in stream.staged:
            store(span, start + offset, box, array)
        start += stream.staged_size
    return span


def count_staged(streams: list[CommandStream]) -> uint64_t:
    size: uint64_t = 0
    for stream in streams:
        size += stream.staged_size
    return size


def count_uniforms(streams: list[CommandStream]) -> uint64_t:
    size: uint64_t = 0
    for stream in streams:
        size += stream.uniform_size
    return size


def _power_above(size: int) -> int:
    return 1 << size.bit_length()
