"""The items that are on their way, and how far they have come."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from pumice.arguments import check_int
from pumice.resources.image import Image
from pumice.streaming.loaders import Loaders
from pumice.streaming.pacer import Pacer
from pumice.submission.futures import DeviceFuture

SMALLEST_BUDGET = 4096


class Streaming:
    """How far `Device.stream` has come. The counts start again with the first stream after all were done."""

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._lock = threading.RLock()  # futures change under it too, so they always agree with the counts
        self._open: set[Item] = set()
        self._partly: set[Item] = set()
        self._items = self._bytes = self._bytes_done = 0

    @property
    def items(self) -> int:
        return self._items

    @property
    def items_done(self) -> int:
        """Those that have arrived, failed or been cancelled."""
        with self._lock:
            return self._items - len(self._open)

    @property
    def bytes(self) -> int:
        """Of texels to upload. A file adds to them once it is decoded."""
        with self._lock:
            return self._bytes

    @property
    def bytes_done(self) -> int:
        return self._bytes_done

    @property
    def done(self) -> bool:
        """Whether every future is."""
        with self._lock:
            return not self._open

    @property
    def fraction(self) -> float:
        """From 0 to 1, for a progress bar. Each item has an equal share, which its bytes fill."""
        with self._lock:
            partly = sum(item.landed / item.size for item in self._partly)
            return min((self.items_done + partly) / self._items, 1.0) if self._items else 1.0

    @property
    def budget(self) -> int:
        """The bytes that streams may upload during one frame of `Device.frames`."""
        return self._pacer.budget

    @budget.setter
    def budget(self, size: int) -> None:
        self._pacer.budget = check_int("budget", size, SMALLEST_BUDGET, 1 << 62)

    def __repr__(self) -> str:
        return f"<Streaming {self.items_done} of {self.items} items, {self.bytes_done:,} of {self.bytes:,} bytes>"

    def _begin(self, item: Item) -> None:
        with self._lock:
            if not self._open:
                self._items = self._bytes = self._bytes_done = 0
            self._items += 1
            self._bytes += item.size
            self._open.add(item)

    def _measure(self, item: Item, size: int) -> None:
        with self._lock:
            if item in self._open:
                self._bytes += size - item.size
                item.size = size

    def _advance(self, item: Item, size: int) -> None:
        with self._lock:
            if item in self._open:
                self._partly.add(item)
                item.landed += size
                self._bytes_done += size

    def _settle(self, item: Item, outcome: Image | BaseException | None) -> bool:
        """Completes a future, or with None cancels it. Returns False if that has been done."""
        with self._lock:
            if item not in self._open:
                return False
            self._open.remove(item)
            self._partly.discard(item)
            self._bytes -= item.size - item.landed
            if outcome is None:
                item._cancel()
            elif isinstance(outcome, BaseException):
                item.set_exception(outcome)
            else:
                item.set_result(outcome)
            return True


class Item(DeviceFuture[Image]):
    """The future of one streamed image. It never counts as running, so it can be cancelled until that has arrived."""

    def __init__(self, progress: Streaming, loaders: Loaders, label: str, size: int) -> None:
        super().__init__(loaders.callbacks)
        self._progress, self._loaders, self._waiters = progress, loaders, _Waiters(self)
        self.label, self.size, self.landed = label, size, 0

    def cancel(self) -> bool:
        if self._progress._settle(self, None):
            self._call_back()
        return self.cancelled()

    def _cancel(self) -> None:
        super().cancel()
        self.set_running_or_notify_cancel()  # which wakes concurrent.futures.wait

    def result(self, timeout: float | None = None) -> Image:
        self.exception(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if timeout == 0 or self.done():
            return super().exception(0)
        with self._loaders.waiting_for(self):
            return super().exception(timeout)

    def _invoke_callbacks(self) -> None:
        """Left to whoever settles it, so that they run outside the lock."""


class _Waiters(list[Any]):
    """`concurrent.futures.wait` and `as_completed` call no method of a future, but add to this list."""

    def __init__(self, item: Item) -> None:
        self._item = weakref.ref(item)

    def append(self, waiter: Any) -> None:
        super().append(waiter)
        if item := self._item():
            item._loaders.hurry(item)
