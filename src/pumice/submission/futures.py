"""Completes futures when their GPU work is done, on a thread that lives only while there are any."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Waiter:
    def __init__(self) -> None:
        self._jobs: deque[tuple[Any, Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.RLock()  # a finaliser may read while its thread holds this
        self._thread: threading.Thread | None = None

    def after(self, ticket: Any, result: Callable[[], T]) -> Future[T]:
        future: Future[T] = _Awaited(self)
        with self._lock:
            self._jobs.append((ticket, result, future))
            if self._thread is None:
                thread = threading.Thread(target=self._work, name="pumice waiter", daemon=True)
                thread.start()
                self._thread = thread
        return future

    def join(self) -> None:
        if (thread := self._thread) and thread is not threading.current_thread():
            thread.join()

    def reach(self, future: Future[Any]) -> None:
        """A callback runs on the waiting thread. If it needs a later future, it must do the work up to that one."""
        while self._thread is threading.current_thread() and self._jobs and not future.done():
            _complete(*self._jobs.popleft())

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._thread = None
                    return
                job = self._jobs.popleft()
            _complete(*job)


class _Awaited(Future[T]):
    def __init__(self, waiter: Waiter) -> None:
        super().__init__()
        self._waiter = waiter

    def result(self, timeout: float | None = None) -> T:
        self._waiter.reach(self)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._waiter.reach(self)
        return super().exception(timeout)


def _complete(ticket: Any, result: Callable[[], T], future: Future[T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    with contextlib.suppress(SystemExit, KeyboardInterrupt):  # from a callback, these would strand the other futures
        try:
            ticket.wait()
            future.set_result(result())
        except Exception as error:
            future.set_exception(error)
