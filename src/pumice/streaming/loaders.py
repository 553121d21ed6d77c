"""The threads that load streams.

A user's function may wait for another stream, so nothing that it waits for may stand in line behind it. Arrays and
files have crews that run no user code. Functions have a crew for each depth: those that a function starts, or waits
for, go to the next one.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from pumice.errors import UsageError
from pumice.streaming.pacer import Pacer
from pumice.submission.crew import Crew


class Item(Protocol):
    """A stream's future."""

    label: str


DECODERS = max(2, min((os.cpu_count() or 1) - 1, 8))
DECODERS_BESIDE_FRAMES = 4  # each takes some of the GIL, and more make frames late
# Arrays need no decoding, and a large copy has threads of its own. More would only queue up for the GIL.
STAGERS = 1


class _Running(threading.local):
    """The function that this thread runs."""

    item: Item | None = None
    depth = 0  # from 1


_running = _Running()


class _Decoders(Crew):
    def __init__(self, name: str, pacer: Pacer) -> None:
        super().__init__(name, DECODERS)
        self._pacer, self._beside_frames = pacer, threading.Semaphore(DECODERS_BESIDE_FRAMES)

    def add(self, job: Callable[[], object]) -> None:
        super().add(partial(self._paced, job))

    def _paced(self, job: Callable[[], object]) -> None:
        with self._beside_frames if self._pacer.drawing else contextlib.nullcontext():
            job()


class Loaders:
    def __init__(self, pacer: Pacer) -> None:
        self.arrays, self.files = Crew("pumice stager", STAGERS), _Decoders("pumice decoder", pacer)
        self.callbacks = Crew("pumice callbacks", 1)
        self._pacer = pacer
        self._waits: dict[Item, Item] = {}  # what each running function waits for
        self._functions: dict[int, Crew] = {}  # by depth
        self._unstarted: dict[Item, Callable[[], None]] = {}

    def add_function(self, item: Item, job: Callable[[], None]) -> None:
        self._unstarted[item] = job
        self._queue(item, _running.depth + 1)

    def hurry(self, item: Item) -> None:
        """The calling thread is about to wait for that item, so it must not stand in line behind that thread."""
        # Any other thread may be working for a function, as those of a pool that it has made do.
        depth = _running.depth or int(threading.current_thread() is not threading.main_thread())
        if depth and item in self._unstarted:
            self._queue(item, depth + 1)

    @contextlib.contextmanager
    def waiting_for(self, item: Item) -> Iterator[None]:
        """Goes around a wait for that item alone, and raises if that would close a circle of functions."""
        waiter = _running.item
        try:
            if waiter:
                self._waits[waiter] = item
                self._refuse_circle(waiter)
            self._pacer.rest()
            self.hurry(item)
            yield
        finally:
            if waiter:
                self._waits.pop(waiter, None)

    def _refuse_circle(self, waiter: Item) -> None:
        awaited: Item | None = waiter
        for _ in range(len(self._waits)):
            if (awaited := awaited and self._waits.get(awaited)) is waiter:
                raise UsageError(f"The function that loads {waiter.label} waits for a stream that waits for it.")

    def dismiss(self) -> None:
        for crew in self.arrays, self.files, *self._functions.values(), self.callbacks:
            crew.dismiss()

    def _queue(self, item: Item, depth: int) -> None:
        crew = self._functions.get(depth) or self._functions.setdefault(depth, _Decoders("pumice loader", self._pacer))
        crew.add(partial(self._start, item, depth))

    def _start(self, item: Item, depth: int) -> None:
        if job := self._unstarted.pop(item, None):  # it may be in two lines
            _running.item, _running.depth = item, depth
            try:
                job()
            finally:
                _running.item, _running.depth = None, 0
