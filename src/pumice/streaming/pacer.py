"""Decides when the next piece of a stream may go.

Streams hold half of staging at most, so that a frame's own writes find room. While a frame loop runs, they also get a
budget of bytes for each frame, which bounds the GPU's time, and their pieces are spaced out, so that loaders don't
queue up for the GIL ahead of a frame. Both lapse when frames stop, so waiting for a stream in a frame can't deadlock.
"""

from __future__ import annotations

import threading
from time import monotonic

BUDGET = 16 << 20
SPREAD = 0.015  # seconds over which a budget's pieces are spaced: most of a frame at 60 Hz
LEAST_GAP = 0.0005  # a small piece takes as much of the GIL as a large one
STALL = 0.25  # seconds without a new frame, after which the loop counts as stopped


class Pacer:
    def __init__(self, room: int) -> None:
        self.budget = BUDGET
        self._room, self._staged, self._spent = room, 0, 0
        self._lapses_at = self._next_at = 0.0
        self._drawing_thread: int | None = None
        self._stopped = False
        self._lock = threading.RLock()  # re-entrant, since the collector can end a frame loop anywhere
        self._changed = threading.Condition(self._lock)
        self._line = threading.Lock()  # only the first in line wakes for each change, and a large piece gets its turn

    @property
    def drawing(self) -> bool:
        """Whether a frame loop runs."""
        return monotonic() < self._lapses_at

    def admit(self, size: int) -> None:
        with self._line, self._lock:
            while not self._stopped:
                spent = self._spent and self._spent + size > self.budget
                left = (self._lapses_at if spent else min(self._next_at, self._lapses_at)) - monotonic()
                if self._staged and self._staged + size > self._room:
                    self._changed.wait()
                elif left > 0:
                    self._changed.wait(left)
                else:
                    break
            self._next_at = monotonic() + max(LEAST_GAP, SPREAD * size / self.budget)
            self._staged += size
            self._spent += size

    def landed(self, size: int) -> None:
        with self._lock:
            self._staged -= size
            self._changed.notify()

    def frame(self) -> None:
        """A frame begins."""
        with self._lock:
            self._spent, self._lapses_at, self._drawing_thread = 0, monotonic() + STALL, threading.get_ident()
            self._changed.notify()

    def rest(self) -> None:
        """The calling thread won't begin a frame for now. If it is the one that draws, there is nothing to protect."""
        if self._lapses_at and self._drawing_thread == threading.get_ident():
            with self._lock:
                self._lapses_at = 0
                self._changed.notify()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._changed.notify()
