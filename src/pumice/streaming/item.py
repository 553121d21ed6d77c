"""The future of one streamed image."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from pumice.resources.image import Image

if TYPE_CHECKING:
    from pumice.streaming.progress import Streaming


class Item(Future[Image]):
    """It never counts as running, so it can be cancelled until its image has arrived."""

    def __init__(self, progress: Streaming, label: str, size: int) -> None:
        super().__init__()
        self._progress, self.label, self.size, self.landed = progress, label, size, 0

    def cancel(self) -> bool:
        if self._progress._settle(self, None):
            self.call_back()
        return self.cancelled()

    def _cancel(self) -> None:
        super().cancel()
        self.set_running_or_notify_cancel()  # which wakes concurrent.futures.wait

    def result(self, timeout: float | None = None) -> Image:
        self._hurry(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._hurry(timeout)
        return super().exception(timeout)

    def _hurry(self, timeout: float | None) -> None:
        if timeout != 0 and not self.done():
            self._progress._pacer.rest()

    def _invoke_callbacks(self) -> None:
        """Left to `call_back`, so that they run outside the lock and hold up no other item."""

    @property
    def has_callbacks(self) -> bool:
        return bool(self._done_callbacks)  # type: ignore[attr-defined]

    def call_back(self) -> None:
        with contextlib.suppress(SystemExit):  # it would end a thread that other items need
            super()._invoke_callbacks()  # type: ignore[misc]

    def __await__(self) -> Generator[Any, None, Image]:
        import asyncio

        return asyncio.wrap_future(self).__await__()
