"""Listens to one device's submits. It keeps numbers and names only, so a trace holds no resource alive."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import pairwise
from typing import Any

from pumice.errors import DeviceLostError
from pumice.submission.batches import Batch
from pumice.submission.submitter import Submitter
from pumice.sync.steps import watch
from pumice.vulkan.backing import Backing
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.query_pools import read_queries
from pumice.vulkan.queue import Queue


class Note:
    """One queue submit, with each resource replaced by its serial."""

    def __init__(self, batch: Any, device: int, queues: list[str], serial_of: Callable[[Backing], int]) -> None:
        self.device, self.queues, self.queue, self.value = device, queues, batch.queue.role, batch.value
        self.waits = {queue.role: value for queue, value in batch.waits.items()}
        self.gates, self.waits_outside = [serial_of(image) for image in batch.gates], batch.waits_outside
        self.steps = [
            step._replace(
                uses=[(serial_of(use.track), use.begin, use.end, use.access, use.layout) for use in step.uses]
            )
            for step in batch.steps
        ]
        self.reasons = [reason._replace(track=reason.track and serial_of(reason.track)) for reason in batch.reasons]
        self.barrier_calls, self.levels = batch.barrier_calls, batch.levels
        self.seconds: list[float] = []  # for each level, once the GPU has run it


class Tap:
    def __init__(
        self, submitter: Submitter, device: int, notes: list[Note], resources: dict[int, tuple[Any, ...]]
    ) -> None:
        self.device, self.notes, self.resources = device, notes, resources
        self.queues = [queue.role for queue in submitter.queues]
        self.untimed: deque[tuple[Note, Queue, Handle]] = deque()
        submitter.flush()  # writes from before the trace are no part of it
        with submitter.lock:
            submitter.observers.append(self.observe)
        watch(+1)
        # Timestamps go with the device, whether it is closed or dropped.
        self.closer: weakref.WeakMethod[Callable[[], None]] = weakref.WeakMethod(self.close)
        submitter.on_close.insert(0, self.closer)  # last, after the threads that may still submit
        self.submitter, self.finalizer = weakref.ref(submitter), weakref.finalize(submitter, self.close)
        self.finalizer.atexit = False
        self.context: Context | None = submitter.context
        self.lock = submitter.lock

    def observe(self, batch: Batch) -> None:
        self.notes.append(note := Note(batch, self.device, self.queues, self._serial_of))
        self._collect()
        if batch.times is not None:
            self.untimed.append((note, batch.queue, batch.times))

    def close(self, wait: bool = True) -> None:
        """Stops listening. With `wait`, gathered writes go out first, and the GPU finishes so that all is timed."""
        submitter, context, self.context = self.submitter(), self.context, None
        if context is None:
            return
        self.finalizer.detach()
        usable = context.refusal is None
        try:
            with suppress(DeviceLostError):  # the next call says so, and the trace may help to find out why
                if wait and usable:
                    if submitter is not None:
                        submitter.flush()
                    for note, queue, _ in list(self.untimed):
                        queue.wait(note.value)
                    with self.lock:
                        self._collect()
        finally:
            watch(-1)
            self.untimed.clear()
            if submitter is not None:
                with self.lock if usable else nullcontext():  # a forked child may never get the lock
                    submitter.observers.remove(self.observe)
                with suppress(ValueError):
                    submitter.on_close.remove(self.closer)

    def _serial_of(self, track: Backing) -> int:
        if track.serial not in self.resources:
            shape = track.shape if track.is_image else None
            self.resources[track.serial] = (
                track.label.strip('"') if track.is_table else track.name,
                track.length,
                shape,
            )
        return int(track.serial)

    def _collect(self) -> None:
        """Reads the timestamps that are ready, which lets their query pools go."""
        with suppress(DeviceLostError):
            while self.untimed and self.untimed[0][0].value <= self.untimed[0][1].completed:
                note, queue, pool = self.untimed.popleft()
                if ticks := read_queries(pool, 0, note.levels):
                    tick, wrap = pool.context.limits["timestampPeriod"] * 1e-9, 1 << queue.timestamp_bits
                    note.seconds = [(end - start) % wrap * tick for start, end in pairwise(ticks)]
