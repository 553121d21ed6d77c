"""Completes futures when their GPU work is done, on a thread that lives only while there are any."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Waiter:
    def __init__(self) -> None:
        self._jobs: deque[tuple[Any, Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def after(self, ticket: Any, result: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            if self._thread is None:
                thread = threading.Thread(target=self._work, name="pumice waiter", daemon=True)
                thread.start()
                self._thread = thread
            self._jobs.append((ticket, result, future))
        return future

    def join(self) -> None:
        if (thread := self._thread) and thread is not threading.current_thread():
            thread.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._thread = None
                    return
                ticket, result, future = self._jobs.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    ticket.wait()
                    future.set_result(result())
                except Exception as error:
                    future.set_exception(error)
