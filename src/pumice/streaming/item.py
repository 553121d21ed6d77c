"""The future of one streamed image."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from pumice.resources.image import Image
from pumice.submission.futures import DeviceFuture

if TYPE_CHECKING:
    from pumice.streaming.loaders import Loaders
    from pumice.streaming.progress import Streaming


class Item(DeviceFuture[Image]):
    """It never counts as running, so it can be cancelled until its image has arrived."""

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
