"""GPU time between two points of a list."""

from __future__ import annotations

from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError, UsageError
from pumice.vulkan.queue import read_timestamp, timestamp_pool


class Timer:
    """A `with` block that measures its commands on the GPU. Nothing is reordered into it or out of it."""

    def __init__(self, recorder: Recorder, name: str) -> None:
        recorder.ready()
        recorder.need("compute", "run a timer")
        if not recorder.queue.timestamp_bits:
            raise UnsupportedError(f"This device's {recorder.queue.role} queue has no timestamps.")
        self.name = name
        self._recorder: Recorder | None = recorder
        self._receipt, self._bits = recorder.receipt, recorder.queue.timestamp_bits
        self._pool = timestamp_pool(recorder.context, 2, name)
        self._stamps = 0
        self._earlier: object = None  # the list's ticket when the timer ended, which tells of a run without it

    def __enter__(self) -> Timer:
        if self._stamps or self._recorder is None:
            raise UsageError("A timer is entered once. Call cmd.timer again for another.")
        with self._recorder.turn, self._recorder as recorder:
            recorder.stream.begin_label(self.name)
            self._stamp(recorder)
            recorder.timers += 1
        return self

    def __exit__(self, *exception: object) -> None:
        if self._stamps == 1 and self._recorder is not None:
            if self._recorder.streams:  # or the list is closed, and will never run
                with self._recorder.turn, self._recorder as recorder:
                    recorder.stream.end_label()
                    self._stamp(recorder)
                    recorder.timers -= 1
                    self._earlier = self._receipt[0]
            self._recorder = None

    def close(self) -> None:
        """Ends the timer, as leaving its block does."""
        self.__exit__()

    def _stamp(self, recorder: Recorder) -> None:
        recorder.stream.timestamp(self._pool, self._stamps)
        recorder.stream.step(f'timer "{self.name}"', True)
        self._stamps += 1

    @property
    def seconds(self) -> float:
        """The GPU time of the list's last submit. It waits for that to finish."""
        if self._stamps < 2 or self._receipt[0] is self._earlier:
            raise UsageError(f'The timer "{self.name}" has not run. Read it after its list is submitted.')
        self._receipt[0].wait()
        start, end = (read_timestamp(self._pool, query) for query in range(2))
        if start is None or end is None:
            raise UsageError(f'The list of the timer "{self.name}" is running again. Read it between submits.')
        return float((end - start) % (1 << self._bits) * self._pool.context.limits["timestampPeriod"] * 1e-9)

    def __repr__(self) -> str:
        return f'<Timer "{self.name}">'
