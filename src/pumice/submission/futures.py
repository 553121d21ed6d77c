"""Completes futures when their GPU work is done.

The thread that completes them runs no user code. Callbacks have another, so one may wait for any other future.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pumice.errors import UsageError
from pumice.submission.crew import Crew

T = TypeVar("T")

SAVERS = 4  # threads that encode and write files


class DeviceFuture(Future[T]):
    """A future that can be awaited, and whose callbacks hold up no other."""

    def __init__(self, callbacks: Crew) -> None:
        super().__init__()
        self._callbacks = callbacks

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _invoke_callbacks(self) -> None:
        self._call_back()

    def _call_back(self) -> None:
        if self.cancelled():  # on the thread that cancels, as with any future
            super()._invoke_callbacks()  # type: ignore[misc]
        elif self._done_callbacks:  # type: ignore[attr-defined]
            self._callbacks.add(self._run_callbacks)

    def _run_callbacks(self) -> None:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # these would end a thread that other futures need
            super()._invoke_callbacks()  # type: ignore[misc]


class Waiter:
    def __init__(self) -> None:
        self._waiting, self._callbacks = Crew("pumice waiter", 1), Crew("pumice read callbacks", 1)
        self._savers = Crew("pumice saver", SAVERS)
        self._last_saves: WeakValueDictionary[object, Future[None]] = WeakValueDictionary()
        self._closed = False

    def after(self, ticket: Any, result: Callable[[], T]) -> Future[T]:
        if self._closed:  # or a callback that starts the next read would keep the device open for ever
            raise UsageError("The device is closed.")
        future: Future[T] = DeviceFuture(self._callbacks)
        self._waiting.add(partial(_complete, ticket.wait, result, future))
        return future

    def save(self, target: object, write: Callable[[], None]) -> Future[None]:
        """Runs `write`, which may wait for reads, after the earlier saves to that target."""
        future: Future[None] = DeviceFuture(self._callbacks)
        self._savers.add(partial(_save, self._last_saves.get(target), write, future))
        self._last_saves[target] = future
        return future

    def wait_for_saves(self, target: object) -> None:
        if last := self._last_saves.get(target):
            wait([last])

    def join(self) -> None:
        """Waits for the futures that it has, for their callbacks and for the reads that those start. Then no more."""
        self._waiting.add(partial(self._callbacks.add, self._refuse))
        for crew in (self._waiting, self._savers, self._callbacks) * 2:
            crew.dismiss()

    def _refuse(self) -> None:
        self._closed = True


def _save(earlier: Future[None] | None, write: Callable[[], None], future: Future[None]) -> None:
    if earlier:  # even if this one is cancelled, since the next waits only for this
        wait([earlier])
    _complete(lambda: None, write, future)


def _complete(until: Callable[[], object], result: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            until()
            future.set_result(result())
        except Exception as error:
            future.set_exception(error)
