"""Futures of GPU work.

A read's future is completed by whoever asks it. Only one that is large, or that a callback, `await` or
`concurrent.futures.wait` depends on, goes to a thread. That thread runs no user code. Callbacks have another, so one
may wait for any other future.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Future, wait
from concurrent.futures._base import CANCELLED, FINISHED, PENDING
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from pumice.arrays import Array
from pumice.errors import Error, UsageError
from pumice.submission.crew import Crew
from pumice.submission.downloads import RLock

if TYPE_CHECKING:
    from pumice.submission.downloads import Download
    from pumice.submission.retirement import Ticket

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


class _Lock(RLock):  # type: ignore[misc, valid-type]
    """In place of a future's Condition, which is slow to make. A read's future waits for the GPU, and never on this."""

    __slots__ = ()

    def notify_all(self) -> None:
        pass


class ReadFuture(DeviceFuture[Array]):
    """It never counts as running, so it can be cancelled until its array is filled."""

    _state, _result, _exception = PENDING, None, None
    _done_callbacks: list[Any]
    _installed: list[Any]
    _watched = False  # something depends on its being completed unasked
    _recorder: int | None = None  # the thread of its list, while that is open

    def __init__(self, waiter: Waiter, flush: Callable[[], None] | None, download: Download) -> None:
        if waiter.closed:  # or a callback that starts the next read would keep the device open for ever
            raise UsageError("The device is closed.")
        self._condition, self._done_callbacks, self._installed = _Lock(), [], []
        self._waiter, self._callbacks, self._download = waiter, waiter.callbacks, download
        self._flush = flush  # it holds the device, for as long as the read may be among the pending writes
        if flush is None:  # it is in a list
            self._recorder = threading.get_ident()

    @property
    def _waiters(self) -> list[Any]:  # type: ignore[override]
        """`concurrent.futures.wait` and `as_completed` call no method of a future, but add to this list."""
        if self._state == PENDING:
            self._check_not_in_block()
            self._watch()
        return self._installed

    def __await__(self) -> Generator[Any, None, Array]:
        self._check_not_in_block()
        return super().__await__()

    def done(self) -> bool:
        if self._state == PENDING and self._recorder is None and (self._download.finished or not self._watched):
            try:
                if self._download.finished or self._send().done:
                    self._complete(None)
            except Error as error:
                self._settle(error)
        return self._state != PENDING

    def result(self, timeout: float | None = None) -> Array:
        if self.exception(timeout) is None:
            return self._download.result
        try:
            return super().result(0)
        finally:
            del self  # or the traceback would hold the future that holds it

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._state == PENDING:
            self._complete(None if timeout is None else max(timeout, 0))
        if self._state != FINISHED:
            raise CancelledError
        return self._exception

    def add_done_callback(self, fn: Callable[[Future[Array]], object]) -> None:
        super().add_done_callback(fn)
        self._watch()

    def cancel(self) -> bool:
        with self._condition:
            if self._state != PENDING or not self._download.cancel():
                return self.cancelled()
            self._state, self._flush = CANCELLED, None
            self.set_running_or_notify_cancel()  # which wakes concurrent.futures.wait
        self._call_back()
        return True

    def _submitted(self) -> None:
        with self._condition:
            self._recorder = None
            if self._watched or self._download.large:
                self._watched = False
                self._watch()

    def _watch(self) -> None:
        with self._condition:
            if self._state == PENDING and not self._watched:
                if self._recorder is None:
                    self._waiter.waiting.add(partial(self._complete, None))
                self._watched = True

    def _check_not_in_block(self) -> None:
        if self._state == PENDING and self._recorder == threading.get_ident():
            raise UsageError("This read's list is still open, so it would wait for ever. Leave the `with` block first.")

    def _send(self) -> Ticket:
        if (flush := self._flush) is not None:
            if not self._download.is_sent() and not self._download.ticket.done:  # which raises after a fork
                flush()
            self._flush = None
        return self._download.ticket

    def _complete(self, timeout: float | None) -> None:
        if self._recorder is not None:
            timeout = self._wait_for_list(timeout)
        try:
            if not self._download.finished:
                self._send()
                self._download.finish(timeout)
        except Error as error:
            self._settle(error)
        self._settle(self._download.error)

    def _wait_for_list(self, timeout: float | None) -> float | None:
        """On another thread. Returns the time that is left."""
        self._check_not_in_block()
        start = time.monotonic()
        while self._recorder is not None and self._state == PENDING:
            if timeout is not None and time.monotonic() - start >= timeout:
                raise TimeoutError
            time.sleep(0.0005)
        return None if timeout is None else max(timeout - (time.monotonic() - start), 0)

    def _settle(self, error: Exception | None) -> None:
        with self._condition:
            if self._state != PENDING:
                return
            self._download.cancel()
            self._flush = None
            self.set_result(self._download.result) if error is None else self.set_exception(error)


class Waiter:
    def __init__(self) -> None:
        self.waiting, self.callbacks = Crew("pumice waiter", 1), Crew("pumice read callbacks", 1)
        self._savers = Crew("pumice saver", SAVERS)
        self._last_saves: WeakValueDictionary[object, Future[None]] = WeakValueDictionary()
        self.closed = False

    def future(self, flush: Callable[[], None] | None, download: Download) -> ReadFuture:
        return ReadFuture(self, flush, download)

    def save(self, target: object, write: Callable[[], None]) -> Future[None]:
        """Runs `write`, which may wait for reads, after the earlier saves to that target."""
        future: Future[None] = DeviceFuture(self.callbacks)
        self._savers.add(partial(_save, self._last_saves.get(target), write, future))
        self._last_saves[target] = future
        return future

    def wait_for_saves(self, target: object) -> None:
        if last := self._last_saves.get(target):
            wait([last])

    def join(self) -> None:
        """Waits for the futures that it has, for their callbacks and for the reads that those start. Then no more."""
        self.waiting.add(partial(self.callbacks.add, self._refuse))
        for crew in (self.waiting, self._savers, self.callbacks) * 2:
            crew.dismiss()

    def _refuse(self) -> None:
        self.closed = True


def _save(earlier: Future[None] | None, write: Callable[[], None], future: Future[None]) -> None:
    if earlier:  # even if this one is cancelled, since the next waits only for this
        wait([earlier])
    if future.set_running_or_notify_cancel():
        try:
            write()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)
