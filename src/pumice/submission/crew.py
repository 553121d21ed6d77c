"""Threads that start when there is work, and end when there has been none for a while.

`ThreadPoolExecutor` won't do: at exit it runs every queued job, before `atexit` can close the device and cancel them.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

LINGER = 1.0  # seconds


class _Worker(threading.Thread):
    pass


class Crew:
    """Runs jobs in the order added. A job must not raise. An idle thread holds nothing but the crew."""

    def __init__(self, name: str, most: int) -> None:
        self.name, self.most = name, most
        self._jobs: deque[Callable[[], object]] = deque()
        self._threads: set[threading.Thread] = set()
        # Entered directly, since Ctrl-C can leave a Condition locked. Re-entrant, since a finaliser may add a job.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._idle = 0
        self._dismissed = False

    def add(self, job: Callable[[], object]) -> None:
        try:
            with self._lock:
                if len(self._jobs) >= self._idle and len(self._threads) < self.most:
                    thread = _Worker(target=self._work, name=self.name, daemon=True)
                    thread.start()
                    self._threads.add(thread)
                self._jobs.append(job)
                self._changed.notify()
                return
        except RuntimeError:  # no thread starts once the interpreter is ending
            pass
        job()

    def dismiss(self) -> None:
        """Waits until the jobs are done and the threads have ended. A job doesn't, or two could wait for each other."""
        with self._lock:
            self._dismissed = True
            self._changed.notify_all()
            threads = [] if isinstance(threading.current_thread(), _Worker) else list(self._threads)
        for thread in threads:
            thread.join()

    def _work(self) -> None:
        with self._lock:
            self._threads.add(threading.current_thread())  # in case Ctrl-C cut `add` short
        while job := self._next():
            job()
            del job

    def _next(self) -> Callable[[], object] | None:
        with self._lock:
            if not self._jobs:
                self._idle += 1
                self._changed.wait_for(lambda: self._jobs or self._dismissed, LINGER)
                self._idle -= 1
            if self._jobs:
                return self._jobs.popleft()
            self._threads.discard(threading.current_thread())
            return None
