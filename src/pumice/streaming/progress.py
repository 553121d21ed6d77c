"""The items that are on their way, and how far they have come."""

from __future__ import annotations

import threading
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from pumice.arguments import whole
from pumice.resources.views import Image
from pumice.streaming.pacer import Pacer

SMALLEST_BUDGET = 4096


class Item(Future[Image]):
    """It never counts as running, so it can be cancelled until its image has arrived."""

    def __init__(self, progress: Streaming, label: str, size: int) -> None:
        super().__init__()
        self._progress, self.label, self.size, self.landed = progress, label, size, 0

    def cancel(self) -> bool:
        self._progress._settle(self, None)
        return self.cancelled()

    def result(self, timeout: float | None = None) -> Image:
        self._hurry(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._hurry(timeout)
        return super().exception(timeout)

    def _hurry(self, timeout: float | None) -> None:
        if timeout is None and not self.done():
            self._progress._pacer.rest()

    def __await__(self) -> Generator[Any, None, Image]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


class Streaming:
    """How far `Device.stream` has come. The counts start again with the first stream after all were done.

    An item that fails or is cancelled counts as done. A file adds to `bytes` once it is decoded.
    """

    items: int
    items_done: int
    bytes: int
    bytes_done: int

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._lock = threading.RLock()
        self._open: set[Item] = set()
        self._partly: set[Item] = set()
        self.items = self.items_done = self.bytes = self.bytes_done = 0

    @property
    def done(self) -> bool:
        """Whether every future is."""
        return self.items_done == self.items

    @property
    def fraction(self) -> float:
        """From 0 to 1, for a progress bar. Each item has an equal share, which its bytes fill."""
        with self._lock:
            partly = sum(item.landed / item.size for item in self._partly)
            return min((self.items_done + partly) / self.items, 1.0) if self.items else 1.0

    @property
    def budget(self) -> int:
        """The bytes that streams may upload during one frame of `Device.frames`."""
        return self._pacer.budget

    @budget.setter
    def budget(self, size: int) -> None:
        self._pacer.budget = whole("budget", size, SMALLEST_BUDGET, 1 << 62)

    def __repr__(self) -> str:
        return f"<Streaming {self.items_done} of {self.items} items, {self.bytes_done:,} of {self.bytes:,} bytes>"

    def _begin(self, label: str, size: int) -> Item:
        item = Item(self, label, size)
        with self._lock:
            if self.done:
                self.items = self.items_done = self.bytes = self.bytes_done = 0
            self._open.add(item)
            self.items += 1
            self.bytes += size
        return item

    def _measure(self, item: Item, size: int) -> None:
        with self._lock:
            if item in self._open:
                self.bytes += size - item.size
                item.size = size

    def _advance(self, item: Item, size: int) -> None:
        with self._lock:
            if item in self._open:
                self._partly.add(item)
                item.landed += size
                self.bytes_done += size

    def _settle(self, item: Item, outcome: Image | BaseException | None) -> None:
        """Completes a future, or with None cancels it, unless that has been done. Callbacks run outside the lock."""
        with self._lock:
            if item not in self._open:
                return
            self._open.remove(item)
            self._partly.discard(item)
            self.bytes -= item.size - item.landed
            self.items_done += 1
        if outcome is None:
            Future.cancel(item)
            item.set_running_or_notify_cancel()  # which wakes concurrent.futures.wait
        elif isinstance(outcome, BaseException):
            item.set_exception(outcome)
        else:
            item.set_result(outcome)
