"""GPU time between two points of a list."""

from __future__ import annotations

import cython
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.vulkan.queue import Timestamps

from pumice.errors import UnsupportedError, UsageError
from pumice.submission.retirement import Ticket
from pumice.vulkan.queue import read_timestamp


@cython.final
@cython.cclass
class Timer:
    """A `with` block that measures its commands on the GPU. Nothing is reordered into it or out of it."""

    name = cython.declare(str, visibility="readonly")
    recorder: Recorder | None  # until it has ended
    receipt: list[Ticket | None]
    earlier: object  # the list's ticket when the timer ended, which tells of a run without it
    timestamps: Timestamps
    written: cython.int

    def __init__(self, recorder: Recorder, name: str) -> None:
        recorder.check_ready()
        recorder.check_queue("compute", "run a timer")
        if not recorder.queue.timestamp_bits:
            raise UnsupportedError(f"This device's {recorder.queue.role} queue has no timestamps.")
        self.name, self.recorder, self.receipt = name, recorder, recorder.receipt
        self.timestamps = recorder.queue.timestamps()

    def __enter__(self) -> Timer:
        if self.written or self.recorder is None:
            raise UsageError("A timer is entered once. Call cmd.timer again for another.")
        with self.recorder:
            self.recorder.stream.begin_label(self.name)
            self._write(self.recorder)
            self.recorder.timers += 1
        return self

    def __exit__(self, *exception: object) -> None:
        if self.written == 1 and self.recorder is not None:
            if self.recorder.streams:  # or the list is closed, and will never run
                with self.recorder:
                    self.recorder.stream.end_label()
                    self._write(self.recorder)
                    self.recorder.timers -= 1
                    self.earlier = self.receipt[0]
            self.recorder = None

    def close(self) -> None:
        """Ends the timer, as leaving its block does."""
        self.__exit__()

    @property
    def seconds(self) -> float:
        """The GPU time of the list's last submit. It waits for that to finish."""
        ticket = self.receipt[0]
        if self.written < 2 or ticket is None or ticket is self.earlier:
            raise UsageError(f'The timer "{self.name}" has not run. Read it after its list is submitted.')
        ticket.wait()
        pool = self.timestamps.pool
        start, end = read_timestamp(pool, 0), read_timestamp(pool, 1)
        if start is None or end is None:
            raise UsageError(f'The list of the timer "{self.name}" is running again. Read it between submits.')
        return float((end - start) % self.timestamps.wrap * pool.context.core_limits.timestampPeriod * 1e-9)

    def __repr__(self) -> str:
        return f'<Timer "{self.name}">'

    @cython.cfunc
    def _write(self, recorder: Recorder) -> None:
        recorder.stream.keep.append(self.timestamps)
        recorder.stream.timestamp(self.timestamps.pool, self.written)
        recorder.stream.end_step(f'timer "{self.name}"').fence = True
        self.written += 1
