"""Which memory a resource gets, and when to ask the driver for more.

A request tries the blocks that its pool has, then a new block, then smaller ones, and last a block of its exact size.
If all that fails, it waits for the GPU, frees what it can, and tries once more.
"""

from __future__ import annotations

import gc
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from pumice._flag_table import MEMORY_PROPERTIES
from pumice.errors import OutOfMemoryError, UnsupportedError
from pumice.vulkan.context import Context
from pumice.vulkan.memory import Pool, Span, buffer_memory_types

T = TypeVar("T")
MIB = 1 << 20
SMALLEST_BLOCK, LARGEST_BLOCK, LARGEST_SPARE = MIB, 256 * MIB, 32 * MIB
_LOCAL, _VISIBLE = MEMORY_PROPERTIES["DEVICE_LOCAL"], MEMORY_PROPERTIES["HOST_VISIBLE"]
_COHERENT, _CACHED = MEMORY_PROPERTIES["HOST_COHERENT"], MEMORY_PROPERTIES["HOST_CACHED"]

# For each kind of memory: the properties that it needs, and then (property, wanted) in order of importance.
# Uploads stay out of device-local memory, whose mappable part is often small and slow to read.
KINDS = {
    "device": (0, [(_LOCAL, True), (_VISIBLE, False)]),
    "upload": (_VISIBLE, [(_COHERENT, True), (_LOCAL, False), (_CACHED, True)]),
    "readback": (_VISIBLE, [(_CACHED, True), (_COHERENT, True), (_LOCAL, False)]),
}


class Needs(NamedTuple):
    """What the driver asks for a VkBuffer or a VkImage."""

    size: int
    alignment: int
    types: int
    requires_own: bool = False
    prefers_own: bool = False
    buffer: int = 0
    image: int = 0
    export: bool = False


class HeapUse(NamedTuple):
    """How much of a heap one device holds."""

    size: int
    allocated: int
    """Bytes taken from the driver."""
    used: int
    """Bytes of those that resources and staging hold."""


def amount(size: float) -> str:
    return f"{size / MIB:,.1f} MiB" if size >= MIB / 8 else f"{size:,} bytes"


def choose_type(properties: Sequence[int], kind: str, allowed: int) -> int:
    """The best memory type for that kind of memory, among those whose bit is in `allowed`."""
    required, wishes = KINDS[kind]
    plain = _LOCAL | _VISIBLE | _COHERENT | _CACHED
    ranked = [
        ([bool(flags & flag) != wanted for flag, wanted in wishes], index)
        for index, flags in enumerate(properties)
        if allowed >> index & 1 and flags & required == required and not flags & ~plain
    ]
    if not ranked:
        raise UnsupportedError(f"This device has no {kind} memory that can hold the resource.")
    return min(ranked)[1]


class Allocator:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.buffer_types = buffer_memory_types(context)
        self.reclaim: Callable[[bool], None] = lambda wait: None  # frees what the GPU has, or will have, finished with
        self._pools: dict[tuple[int, str], Pool] = {}
        self._private: list[weakref.ref[Pool]] = []
        self._types: dict[tuple[str, int], int] = {}
        self._growing = threading.RLock()

    def pool(self, kind: str, types: int, contents: str) -> Pool:
        if (memory_type := self._types.get((kind, types))) is None:
            memory_type = self._types[kind, types] = self._choose_type(kind, types)
        key = (memory_type, contents)
        return self._pools.get(key) or self._pools.setdefault(key, Pool(self.context, memory_type, contents))

    def private_pool(self, kind: str) -> Pool:
        """A pool of mapped memory that only the caller grows. It lives until the caller and its spans let go."""
        pool = Pool(self.context, self._choose_type(kind, self.buffer_types), "host buffers")
        self._private = [other for other in self._private if other()] + [weakref.ref(pool)]
        return pool

    def _all_pools(self) -> list[Pool]:
        return list(self._pools.values()) + [pool for reference in self._private if (pool := reference())]

    def _choose_type(self, kind: str, types: int) -> int:
        return choose_type([flags for flags, _ in self.context.memory_types], kind, types)

    def allocate(self, needs: Needs, kind: str, label: str | None) -> Span:
        contents = "images" if needs.image else "buffers" if kind == "device" else "host buffers"
        pool = self.pool(kind, needs.types, contents)
        heap = self.context.adapter.heaps[pool.heap].size
        if needs.size > min(heap, self.context.limits["maxMemoryAllocationSize"]):
            raise self._exhausted(pool, needs.size, label)
        largest = min(LARGEST_BLOCK, max(SMALLEST_BLOCK, 1 << ((heap // 8).bit_length() - 1)))
        # Drivers prefer their own block for any image that could be an attachment, which here is nearly all of them.
        own = needs.requires_own or needs.size > largest // 2 or (needs.prefers_own and needs.size >= 32 * MIB)
        self.context.collect()
        if not own and (span := pool.take(needs.size, needs.alignment, label)):
            return span
        self.reclaim(False)
        return self.insist(pool, needs.size, label, lambda: self._place(pool, needs, 0 if own else largest, label))

    def check_size(self, size: int, limit: int, label: str | None) -> None:
        """Refuses a device resource that can never fit, before the driver sees it."""
        if size > min(limit, self.context.limits["maxMemoryAllocationSize"]):
            raise self._exhausted(self.pool("device", self.buffer_types, "buffers"), size, label)

    def _place(self, pool: Pool, needs: Needs, largest: int, label: str | None) -> Span:
        """Grows the pool by a block of up to `largest` bytes. With 0, the resource gets a block of its own."""
        with self._growing:
            if largest:
                # Blocks grow with the pool, so small programs stay small and large ones make few allocations.
                growth = 2 if pool.contents == "host buffers" else 4  # mapped pages are slow to make
                enough = (needs.size + needs.alignment) * 9 // 8
                wanted = max(SMALLEST_BLOCK, growth * needs.size, (growth - 1) * pool.size, enough)
                size = min(largest, 1 << (wanted - 1).bit_length())
                while not (span := pool.take(needs.size, needs.alignment, label)) and size >= enough:
                    try:
                        self.grow(pool, size)
                    except OutOfMemoryError:
                        if size // 2 < max(enough, SMALLEST_BLOCK) and not (needs.buffer or needs.image):
                            raise
                        size = size // 2 if size > SMALLEST_BLOCK else 0
                if span:
                    return span
            self._check_count()
            owner = needs.buffer if needs.requires_own else 0  # a buffer may get aliases, which dedication forbids
            return pool.dedicate(needs.size, owner, needs.image, needs.export, label)

    def grow(self, pool: Pool, size: int) -> None:
        self._check_count()
        pool.grow(size)

    def _check_count(self) -> None:
        limit = self.context.limits["maxMemoryAllocationCount"]
        if self.context.allocations >= limit:
            raise OutOfMemoryError(f"The device allows {limit} allocations, and all are in use.")

    def insist(self, pool: Pool, size: int, label: str | None, attempt: Callable[[], T]) -> T:
        """Tries to allocate, and again after freeing all that can be freed."""
        try:
            return attempt()
        except OutOfMemoryError:
            gc.collect()
            self.reclaim(True)
            self.trim(0)
        try:
            return attempt()
        except OutOfMemoryError as error:
            raise self._exhausted(pool, size, label) from error

    def trim(self, spare: int = LARGEST_SPARE) -> None:
        """Gives empty blocks back to the driver. One small one stays in each pool, so that a loop doesn't thrash."""
        for pool in list(self._pools.values()):
            if (pool.emptied or not spare) and self._growing.acquire(blocking=False):
                try:
                    pool.trim(spare)
                finally:
                    self._growing.release()
        self.context.collect()

    def heaps(self) -> tuple[HeapUse, ...]:
        uses = []
        for index, heap in enumerate(self.context.adapter.heaps):
            pools = [pool for pool in self._all_pools() if pool.heap == index]
            uses.append(HeapUse(heap.size, sum(pool.size for pool in pools), sum(pool.used for pool in pools)))
        return tuple(uses)

    def _exhausted(self, pool: Pool, size: int, label: str | None) -> OutOfMemoryError:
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
