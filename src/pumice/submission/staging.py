"""Mapped memory for bytes on their way to the GPU or back, within a budget.

A span belongs to the submission that uses it, and returns to its pool when that has finished. The budget is allocated
in three steps, so that small programs stay small.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial

from pumice.errors import OutOfMemoryError
from pumice.vulkan.allocator import SMALLEST_BLOCK, Allocator
from pumice.vulkan.command_stream import STAGED_ALIGNMENT
from pumice.vulkan.memory import ALIGNMENT, Pool, Span

SMALLEST_BUDGET, LARGEST_BUDGET = 1 << 16, 4 << 30
_STEPS = (1, 15, 48)  # sixty-fourths of the budget


class Staging:
    def __init__(self, allocator: Allocator, kind: str, budget: int) -> None:
        self.allocator = allocator
        self.pool = allocator.private_pool(kind)
        self.piece = budget // 8 // ALIGNMENT * ALIGNMENT
        """The most bytes that one copy should carry, so that the host fills some while the GPU drains others."""
        self._steps = [budget * step // 64 // ALIGNMENT * ALIGNMENT for step in _STEPS]
        self._growing = threading.RLock()

    def try_take(self, size: int) -> Span | None:
        """A span with `size` bytes after `aligned(span)`, unless that takes waiting."""
        size += STAGED_ALIGNMENT
        if span := self.pool.take(size, ALIGNMENT, "staging"):
            return span
        self.allocator.reclaim(False)
        with self._growing:
            while not (span := self.pool.take(size, ALIGNMENT, "staging")):
                step = next((step for step in self._steps if step > size * 9 // 8), None)
                if step is None:
                    break
                self.allocator.insist(self.pool, step, "staging", partial(self.allocator.grow, self.pool, step))
                self._steps.remove(step)
        return span

    def take(self, size: int, make_room: Callable[[], bool]) -> Span:
        """`make_room` waits for some work to finish, or says that there is none."""
        while not (span := self.try_take(size)):
            if not make_room():
                time.sleep(0.0002)  # another thread is filling the rest
        return span


def aligned(span: Span) -> int:
    """The first offset in a span that suits every texel size."""
    return -span.offset % STAGED_ALIGNMENT


class UniformRing:
    """Uniforms of all the submissions in flight, in one VkBuffer, which is replaced by a larger one when it is full."""

    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator
        self.pool: Pool | None = None

    def take(self, size: int) -> Span:
        if self.pool and (span := self.pool.take(size, ALIGNMENT, "uniforms")):
            return span
        pool = self.allocator.private_pool("upload")
        doubled = 2 * self.pool.size if self.pool else 0
        wanted = min(1 << 31, max(SMALLEST_BLOCK, doubled, 1 << (3 * size).bit_length()))
        try:
            self.allocator.grow(pool, wanted)
        except OutOfMemoryError:
            least = 1 << (size * 9 // 8 + ALIGNMENT).bit_length()
            self.allocator.insist(pool, least, "uniforms", partial(self.allocator.grow, pool, least))
        self.pool = pool
        return pool.take(size, ALIGNMENT, "uniforms")
