"""The trace that users open, read and save."""

from __future__ import annotations

import os
import threading
import weakref
from typing import TYPE_CHECKING, Any

from pumice.arguments import check_name
from pumice.errors import UsageError
from pumice.submission.submitter import Submitter
from pumice.trace.tap import Note, Tap

if TYPE_CHECKING:
    from pumice.trace.records import Barrier, Command, Level, Report, Submit, Wait

_devices: weakref.WeakKeyDictionary[Submitter, str] = weakref.WeakKeyDictionary()
_following: list[Trace] = []  # the open traces of every device


def announce(submitter: Submitter, name: str) -> None:
    """Every new device calls this."""
    _devices[submitter] = name
    for trace in list(_following):
        trace._listen(submitter)


class Trace:
    """What was submitted during a `with` block: its commands, levels and barriers, and the reason for each.

    `Device.trace` gives one of that device. `Trace()` follows every device, also those made inside the block. Leaving
    the block waits for the GPU, so that each level has its time.
    """

    def __init__(self, *, name: str | None = None, _submitter: Submitter | None = None) -> None:
        self.name, self._submitter = check_name(name), _submitter
        self._state = "new"
        self._taps: list[Tap] = []
        self._devices: list[str] = []
        self._notes: list[Note] = []
        self._resources: dict[int, tuple[Any, ...]] = {}
        self._cached: tuple[object, Report] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Trace:
        if self._state != "new":
            raise UsageError("A trace is entered once. Call gpu.trace() again for another.")
        if self._submitter is not None:
            self._submitter.context.ensure()
            submitters = [self._submitter]
        else:
            submitters = [submitter for submitter in list(_devices) if submitter.context.refusal is None]
            _following.append(self)
        self._state, self._submitter = "open", None
        try:
            for submitter in submitters:
                self._listen(submitter)
        except BaseException:
            self._stop(wait=False)
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._stop(wait=kind is not KeyboardInterrupt)

    def close(self) -> None:
        """Ends the trace, as leaving its block does. It can still be read."""
        self._stop(wait=True)

    def _listen(self, submitter: Submitter) -> None:
        with self._lock:
            self._devices.append(_devices[submitter])
            self._taps.append(Tap(submitter, len(self._devices) - 1, self._notes, self._resources))

    def _stop(self, wait: bool) -> None:
        if self in _following:
            _following.remove(self)
        taps, self._taps, self._submitter = self._taps, [], None
        try:
            for tap in taps:
                tap.close(wait)
        finally:
            self._state = "closed"
            for tap in taps:  # those after one that raised
                tap.close(False)

    @property
    def _report(self) -> Report:
        from pumice.trace.analysis import analyse

        if self._state == "new":
            raise UsageError("This trace has not begun. Use it as `with gpu.trace() as trace:`.")
        notes = list(self._notes)
        if self._cached is None or self._cached[0] != (self._state, len(notes)):
            report = analyse(self.name, list(self._devices), notes, dict(self._resources))
            self._cached = (self._state, len(notes)), report
        return self._cached[1]

    @property
    def barriers(self) -> list[Barrier]:
        """Every barrier, in the order emitted, before those of one call are merged."""
        return list(self._report.barriers)

    @property
    def commands(self) -> list[Command]:
        """Every command, in the order emitted, with those that Pumice added."""
        return list(self._report.commands)

    @property
    def levels(self) -> list[Level]:
        """Each barrier call with the commands that follow it."""
        return list(self._report.levels)

    @property
    def submits(self) -> list[Submit]:
        """Each call of vkQueueSubmit2."""
        return list(self._report.submits)

    @property
    def waits(self) -> list[Wait]:
        """Each wait for a semaphore."""
        return list(self._report.waits)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a self-contained page to a name that ends in .html, or the same data to one that ends in .json."""
        from pumice.trace import page

        page.save(self._report, path)

    def __str__(self) -> str:
        from pumice.trace.table import table

        return table(self._report) if self._state != "new" else repr(self)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        summary = "not begun" if self._state == "new" else self._report.summary
        return f"<Trace{name}: {summary}, open>" if self._state == "open" else f"<Trace{name}: {summary}>"

    def _repr_html_(self) -> str | None:
        from pumice.trace import page

        return None if self._state == "new" else page.framed(self._report)
