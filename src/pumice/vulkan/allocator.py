"""Which memory a resource gets, and when to ask the driver for more.

A request tries the blocks that its pool has, then a new block, then smaller ones, and last a block of its exact size.
Where all memory is the system's, it goes on to the other heaps: an AMD laptop calls only 256 MiB device-local.
If all that fails, it waits for the GPU, frees what it can, and tries once more.
"""

from __future__ import annotations

import gc
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import cython
from cython.cimports.cpython.time import perf_counter
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.sync.support import highest_bit
from cython.cimports.pumice.vulkan.chunks import Needs

from pumice._flag_table import MEMORY_PROPERTIES
from pumice.arguments import Integer, Number, Text
from pumice.errors import OutOfMemoryError, UnsupportedError
from pumice.vulkan.context import Context
from pumice.vulkan.memory import LINGER, Pool, Span, buffer_memory_types

T = TypeVar("T")
MIB = 1 << 20
LARGEST_SPARE = 32 * MIB
SMALLEST_BLOCK = cython.declare(uint64_t, MIB)
LARGEST_BLOCK = cython.declare(uint64_t, 256 * MIB)
_LOCAL, _VISIBLE = MEMORY_PROPERTIES["DEVICE_LOCAL"], MEMORY_PROPERTIES["HOST_VISIBLE"]
_COHERENT, _CACHED = MEMORY_PROPERTIES["HOST_COHERENT"], MEMORY_PROPERTIES["HOST_CACHED"]

# For each kind of memory: the properties that it needs, and then (property, wanted) in order of importance.
# Uploads stay out of device-local memory, whose mappable part is often small and slow to read.
KINDS = {
    "device": (0, [(_LOCAL, True), (_VISIBLE, False)]),
    "upload": (_VISIBLE, [(_COHERENT, True), (_LOCAL, False), (_CACHED, True)]),
    "readback": (_VISIBLE, [(_CACHED, True), (_COHERENT, True), (_LOCAL, False)]),
}


class HeapUse(NamedTuple):
    """How much of a heap one device holds."""

    size: int
    allocated: int
    """Bytes taken from the driver."""
    used: int
    """Bytes of those that resources and staging hold."""


def amount(size: Number) -> str:
    return f"{size / MIB:,.1f} MiB" if size >= MIB / 8 else f"{size:,} bytes"


def rank_types(properties: Sequence[int], kind: str, allowed: int) -> list[int]:
    """The memory types for that kind of memory, best first, among those whose bit is in `allowed`."""
    required, wishes = KINDS[kind]
    plain = _LOCAL | _VISIBLE | _COHERENT | _CACHED
    ranked = [
        ([bool(flags & flag) != wanted for flag, wanted in wishes], index)
        for index, flags in enumerate(properties)
        if allowed >> index & 1 and flags & required == required and not flags & ~plain
    ]
    if not ranked:
        raise UnsupportedError(f"This device has no {kind} memory that can hold the resource.")
    return [index for _, index in sorted(ranked)]


class Allocator:
    buffer_types: int
    largest_allocation: int
    largest_buffer: int
    largest_pooled: int  # a buffer up to this size can be a range of its block's VkBuffer
    trim_at: float  # when a block that lingers can go, or 0

    def __init__(self, context: Context) -> None:
        self.context = context
        self.buffer_types = buffer_memory_types(context, "buffers")
        self.largest_allocation = context.limits["maxMemoryAllocationSize"]
        self.largest_buffer = min(context.limits["maxBufferSize"], self.largest_allocation)
        self.largest_pooled = 1 << 18 if _keeps_ranges_apart(context) else 0
        self.reclaim: Callable[[bool], None] = lambda wait: None  # frees what the GPU has, or will have, finished with
        self.pools: dict[tuple[int, str], Pool] = {}
        self.choices: dict[tuple[str, int, bool], tuple[Pool, ...]] = {}
        self.buffer_pools: dict[str, tuple[Pool, ...]] = {}  # the choices for buffers, by kind alone
        self.private: list[weakref.ref[Pool]] = []
        self.growing = threading.RLock()

    def pools_for(self, kind: str, types: uint32_t, images: cython.bint) -> tuple[Pool, ...]:
        """Those to try, in order: one for each heap. A discrete GPU would crawl in host memory, so it has one."""
        if (pools := self.choices.get(choice := (kind, types, images))) is None:
            contents = "images" if images else "buffers" if kind == "device" else "host buffers"
            if kind == "structures":  # device memory, in blocks of its own
                kind, contents, types = "device", kind, buffer_memory_types(self.context, kind)
            by_heap: dict[int, Pool] = {}
            for type in self._rank_types(kind, types)[: 1 if self.context.adapter.kind == "discrete" else None]:
                if (heap := self.context.memory_types[type][1]) not in by_heap:
                    by_heap[heap] = self.pools.setdefault((type, contents), Pool(self.context, type, contents))
            pools = self.choices[choice] = tuple(by_heap.values())
        return pools

    def private_pool(self, kind: str) -> Pool:
        """A pool of mapped memory that only the caller grows. It lives until the caller and its spans let go."""
        pool = Pool(self.context, self._rank_types(kind, self.buffer_types)[0], "host buffers")
        self.private = [other for other in self.private if other()] + [weakref.ref(pool)]
        return pool

    def _all_pools(self) -> list[Pool]:
        return list(self.pools.values()) + [pool for reference in self.private if (pool := reference())]

    def _rank_types(self, kind: str, types: int) -> list[int]:
        return rank_types([flags for flags, _ in self.context.memory_types], kind, types)

    def allocate(self, needs: Needs, kind: str, label: Text | None) -> Span:
        pools: tuple[Pool, ...] | None
        if needs.image or needs.types != self.buffer_types:
            pools = self.pools_for(kind, needs.types, needs.image != 0)
        elif (pools := self.buffer_pools.get(kind)) is None:
            pools = self.buffer_pools[kind] = self.pools_for(kind, needs.types, False)
        if self.context.graveyard:
            self.context.collect()
        pool: Pool
        for pool in pools:
            if self._block_limit(pool, needs) and (span := pool.take(needs.size, needs.alignment, label)) is not None:
                return span
        most: uint64_t = self.largest_allocation if needs.image or needs.buffer else self.largest_buffer
        roomy = [pool for pool in pools if needs.size <= min(pool.heap_size, most)]
        if not roomy:
            raise self._exhausted(max(pools, key=_heap_size), needs.size, label)
        self.reclaim(False)
        return self.insist(roomy[-1], needs.size, label, partial(self._place_in_any, roomy, needs, label))

    def _block_limit(self, pool: Pool, needs: Needs) -> uint64_t:
        """The largest block to grow the pool by, or 0 if the resource gets a block of its own."""
        eighth: uint64_t = cython.cast(uint64_t, 1) << highest_bit(pool.heap_size // 8 | 1)
        largest: uint64_t = min(LARGEST_BLOCK, max(SMALLEST_BLOCK, eighth), self.largest_buffer)
        # Drivers prefer their own block for any image that could be an attachment, which here is nearly all of them.
        own = needs.requires_own or needs.size > largest // 2 or (needs.prefers_own and needs.size >= 32 << 20)
        return 0 if own else largest

    def buffer_span(self, size: uint64_t, kind: str, label: Text | None) -> Span:
        """A range of a block's own VkBuffer."""
        return self.allocate(Needs(size, 256, 0, 0, self.buffer_types, False, False, False), kind, label)

    def check_size(self, size: cython.double, limit: uint64_t, label: Text | None) -> None:
        """Refuses a device resource that can never fit, before the driver sees it."""
        if size > min(limit, self.largest_allocation):
            raise self._exhausted(self.pools_for("device", self.buffer_types, False)[0], int(min(size, 2.0**64)), label)

    def _place_in_any(self, pools: list[Pool], needs: Needs, label: Text | None) -> Span:
        for pool in pools[:-1]:
            try:
                return self._place(pool, needs, self._block_limit(pool, needs), label)
            except OutOfMemoryError:
                continue
        return self._place(pools[-1], needs, self._block_limit(pools[-1], needs), label)

    def _place(self, pool: Pool, needs: Needs, largest: Integer, label: Text | None) -> Span:
        """Grows the pool by a block of up to `largest` bytes. With 0, the resource gets a block of its own."""
        with self.growing:
            if largest:
                # Blocks grow with the pool, so small programs stay small and large ones make few allocations.
                growth = 2 if pool.contents == "host buffers" else 4  # mapped pages are slow to make
                enough = (needs.size + needs.alignment) * 9 // 8
                wanted: Integer = max(SMALLEST_BLOCK, growth * needs.size, (growth - 1) * pool.size, enough)
                size = min(largest, 1 << int(wanted - 1).bit_length())
                while not (span := pool.take(needs.size, needs.alignment, label)) and size >= enough:
                    try:
                        self.grow(pool, size)
                    except OutOfMemoryError:
                        size = size // 2 if size > SMALLEST_BLOCK else 0
                if span:
                    return span
            self._check_count()
            return pool.dedicate(needs, label)

    def grow(self, pool: Pool, size: int) -> None:
        self._check_count()
        if size > self.largest_buffer:  # staging and small buffers use one VkBuffer over the whole block
            raise OutOfMemoryError(f"One buffer can be {amount(self.largest_buffer)} at most.")
        pool.grow(size)

    def _check_count(self) -> None:
        limit = self.context.limits["maxMemoryAllocationCount"]
        if self.context.allocations >= limit:
            raise OutOfMemoryError(f"The device allows {limit} allocations, and all are in use.")

    def insist(self, pool: Pool, size: Integer, label: Text | None, attempt: Callable[[], T]) -> T:
        """Tries to allocate, and again after freeing all that can be freed."""
        try:
            return attempt()
        except OutOfMemoryError:
            gc.collect()
            self.reclaim(True)
            self.trim(0, False)
        try:
            return attempt()
        except OutOfMemoryError as error:
            raise self._exhausted(pool, size, label) from error

    def trim(self, spare: uint64_t, patient: cython.bint) -> None:
        """Gives empty blocks back to the driver. One small one stays in each pool, so that a loop doesn't thrash."""
        pool: Pool
        self.trim_at = 0
        for pool in list(self.pools.values()):
            if (pool.emptied or not spare) and self.growing.acquire(blocking=False):
                try:
                    pool.trim(spare, patient)
                finally:
                    self.growing.release()
            if pool.emptied:
                self.trim_at = perf_counter() + LINGER
        self.context.collect()

    def heaps(self) -> tuple[HeapUse, ...]:
        uses, pools = [], self._all_pools()
        pool: Pool
        for index, heap in enumerate(self.context.adapter.heaps):
            allocated: uint64_t = 0
            used: uint64_t = 0
            for pool in pools:
                if pool.heap == index:
                    allocated, used = allocated + pool.size, used + pool.used
            uses.append(HeapUse(heap.size, allocated, used))
        return tuple(uses)

    def _exhausted(self, pool: Pool, size: Integer, label: Text | None) -> OutOfMemoryError:
        heap = self.heaps()[pool.heap]
        spans = [span for other in self._all_pools() if other.heap == pool.heap for span in other.spans()]
        users = sorted([(span.size, span.label or "") for span in spans], reverse=True)[:5]
        del spans  # the traceback must not keep them alive
        largest = ", ".join(f"{repr(name) if name else 'unnamed'} ({amount(size)})" for size, name in users)
        kind = "device" if self.context.adapter.heaps[pool.heap].device_local else "host"
        limit = self.context.limits["maxMemoryAllocationSize"]
        return OutOfMemoryError(
            f"No room for {amount(size)} for {repr(label) if label else 'a new resource'} in heap {pool.heap} "
            f"({kind} memory, {amount(heap.size)}, of which this device holds {amount(heap.allocated)}). "
            + (f"One allocation can be {amount(limit)} at most. " if size > limit else "")
            + (f"The largest users are {largest}. " if users else "")
            + "Close what is no longer needed, or ask for less."
        )


def _heap_size(pool: Pool) -> int:
    return int(pool.heap_size)


def _keeps_ranges_apart(context: Context) -> bool:
    """Under core robustness, a stray write may land anywhere in a VkBuffer, so buffers can't share one."""
    return "robustBufferAccess2" in context.features and not context.faults.fetches_past_ranges
