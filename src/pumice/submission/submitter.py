"""Takes recorded streams to the queues, and lets go of them when the GPU has.

A submit is cut into batches: runs of streams for one queue. Each is planned, encoded and submitted under one lock.
Waiting, and copying into staging, happen outside it.

Writes from the host count as submitted when they are made. They are gathered, and go out in front of the next batch.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import cython
from cython import cast
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.sync.records import QUEUES

from pumice.arguments import check_timeout
from pumice.errors import UsageError
from pumice.submission.implicit import Housekeeper
from pumice.submission.staging import Staging, UniformRing, aligned
from pumice.sync import access as accesses
from pumice.sync.planner import PlannedStep, Planner, Reason
from pumice.vulkan.batch import BatchEncoder
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.memory import Span
from pumice.vulkan.queue import ALL_COMMANDS, CommandBuffer, Queue, timestamp_pool

MOST_IN_FLIGHT = cython.declare(cython.Py_ssize_t, 256)  # a loop that never waits is held back here
MOST_GATHERED = cython.declare(uint64_t, 4096)  # writes
MOST_UNIFORMS = cython.declare(uint64_t, 1 << 30)  # bytes in one batch


class Batch(NamedTuple):
    """What an observer learns of each queue submit."""

    queue: Queue
    value: int
    waits: dict[Queue, int]
    gates: list[Any]  # the swapchain images that it waits for
    waits_outside: bool  # for a semaphore of the caller's
    steps: list[PlannedStep]
    reasons: list[Reason]
    barrier_calls: int
    levels: int
    times: Handle | None  # a timestamp before each level; the last level holds only the barrier for the host


class Submission:
    """A batch in flight, with all that must live until its queue's timeline reaches `value`."""

    value: int
    buffers: list[CommandBuffer]
    keep: list[Any]


class Ticket:
    """Work that has been submitted."""

    submitter: Submitter
    values: dict[Queue, int]

    def __init__(self, submitter: Submitter, values: dict[Queue, int]) -> None:
        self.submitter, self.values = submitter, values

    @property
    def done(self) -> bool:
        """Whether the GPU has finished it."""
        self.submitter.context.ensure()
        return all([queue.poll() >= value for queue, value in self.values.items()])  # noqa: C419 (no closure)

    def wait(self, timeout: Any = None) -> None:
        """Waits until it is done, or raises `TimeoutError` after `timeout` seconds."""
        limit = None if timeout is None else check_timeout(timeout)
        deadline = None if limit is None else time.monotonic() + limit
        for queue, value in self.values.items():
            queue.wait(value, deadline)
        self.submitter.retire()
        self.submitter.context.instance.raise_messages()

    def __repr__(self) -> str:
        return f"<Ticket {', '.join([f'{queue.role} #{value}' for queue, value in self.values.items()]) or 'done'}>"


class Submitter:
    context: Context
    submits: int
    barriers: int  # calls of vkCmdPipelineBarrier2
    writes: CommandStream  # the last of `pending`, while it can take more
    pending_bytes: int
    pending_steps: int
    busy: bool

    def __init__(self, allocator: Any, reorder: cython.bint, budget: uint64_t) -> None:
        self.allocator, self.context = allocator, allocator.context
        self.queues = [Queue(self.context, role) for role in self.context.families]
        own = {queue.role: queue for queue in self.queues}
        self.roles = {"graphics": self.queues[0], "compute": own.get("compute", self.queues[0])}
        self.roles["transfer"] = own.get("transfer", self.roles["compute"])
        self.flights: list[deque[Submission]] = [deque() for _ in self.queues]
        self.lock = threading.RLock()
        self.planner, self.encoder = Planner(reorder), BatchEncoder(self.context)
        self.staging, self.ring = Staging(allocator, "upload", budget), UniformRing(allocator)
        self.piece: int = self.staging.piece
        self.housekeeper = Housekeeper(allocator, self.queues)
        self.pending: list[CommandStream] = []
        self.pending_buffers: set[object] = set()
        self.open_lists: dict[int, list[Any]] = {}  # by thread, the recorders of `with` blocks
        self.gates: dict[Any, Handle] = {}  # swapchain images, and the binary semaphore that their first batch waits on
        self.observers: list[Any] = []  # each is called with a Batch, under the lock
        allocator.reclaim = _Reclaimer(self)

    # Order

    def check_order(self, action: Any, track: Any, begin: uint64_t, end: uint64_t, access: uint64_t) -> None:
        """Raises if an access made now would overtake a use in a `with` block that is open on this thread."""
        if track.barred is not None:
            raise UsageError(f"{track.label} {track.barred}")
        if self.open_lists:
            for recorder in self.open_lists.get(PyThread_get_thread_ident(), ()):
                for overlaps in recorder.overlaps():
                    if use := overlaps.conflict(track, begin, end, access):
                        raise _overtaking(action, use)

    def _check_nesting(self, streams: Any) -> None:
        for recorder in self.open_lists.get(PyThread_get_thread_ident(), ()):
            for overlaps in recorder.overlaps():
                for stream in streams:
                    if use := overlaps.conflict_with(stream):
                        raise _overtaking("submit", use)

    # Gathering

    def gathering(self, resource: Any) -> CommandStream:
        """The stream for a write from the host. Hold the lock while adding to it, and call `gathered` afterwards."""
        self._enter()
        if resource.barred is not None:
            raise UsageError(f"{resource.label} {resource.barred}")
        if self.writes is None:
            self.writes = CommandStream(self.context, self.queues[0])
            self.pending.append(self.writes)
        if resource.host_visible:
            self.pending_buffers.add(resource)
        return self.writes

    def gathered(self, size: uint64_t) -> None:
        self.pending_bytes += size
        self.pending_steps += 1
        if self.pending_bytes >= self.piece or self.pending_steps >= MOST_GATHERED:
            self.flush()

    def defer(self, streams: Sequence[Any]) -> None:
        """Gathers graphics streams that stage nothing, as if they were writes."""
        with self.lock:
            self._enter()
            self.pending += streams
            self.writes = cast(CommandStream, None)

    def flush(self) -> None:
        if self.pending:
            self._send([], (), (), None)

    def _forget_pending(self) -> None:
        self.pending, self.writes = [], cast(CommandStream, None)
        self.pending_buffers.clear()
        self.pending_bytes = self.pending_steps = 0

    # Submitting

    def submit(self, streams: Sequence[Any], waits: Sequence[Any] = (), signals: Sequence[Any] = ()) -> Ticket:
        """The first batch waits for `waits` and the last signals `signals`, which are (semaphore, value, stages)."""
        self.context.ensure()
        if self.open_lists:
            self._check_nesting(streams)
        ticket: Ticket = Ticket.__new__(Ticket)
        ticket.submitter, ticket.values = self, {}
        batch: list[Any] = []
        staged: uint64_t = 0
        uniforms: uint64_t = 0
        last: CommandStream = cast(CommandStream, None)
        stream: CommandStream
        for stream in streams:
            staged += stream.staged_size
            uniforms += stream.uniform_size
            full: cython.bint = staged > 2 * self.piece or uniforms >= MOST_UNIFORMS
            if batch and (full or stream.queue is not last.queue or last.ends_batch):
                self._send(batch, waits, (), ticket)
                batch, waits, staged, uniforms = [], (), stream.staged_size, stream.uniform_size
            batch.append(stream)
            last = stream
        self._send(batch, waits, signals, ticket)
        self.context.instance.raise_messages()
        return ticket

    def everything(self) -> Ticket:
        """A ticket for all that has been submitted or gathered."""
        self.context.ensure()
        self.flush()
        return Ticket(self, {queue: queue.submitted for queue in self.queues})

    def _enter(self) -> None:
        if self.busy:
            raise UsageError("A raw callback runs in the middle of a submit, so it can't submit, write or read.")

    def _send(self, batch: list[Any], waits: Any, signals: Any, ticket: Ticket | None) -> None:
        graphics: Queue = self.queues[0]
        queue: Queue = batch[0].queue if batch else graphics
        stream: CommandStream
        size: uint64_t = 0
        for stream in batch:
            stream.submits += 1  # from here on, nothing can be added to it
            size += stream.staged_size
        try:
            staged: Span = _stage(self, batch, size) if size else cast(Span, None)
            if len(self.flights[queue.index]) >= MOST_IN_FLIGHT:
                queue.wait(queue.submitted - MOST_IN_FLIGHT // 2)
            with self.lock:
                self._enter()
                self.retire()
                self.context.ensure()
                self.busy = True
                self.context.calls += 1
                try:
                    if self.pending and queue is not graphics:
                        self._run(graphics, self.pending, None, (), ())
                    if batch or self.pending:
                        self._run(queue, self.pending + batch if self.pending else batch, staged, waits, signals)
                    if ticket is not None:
                        ticket.values[queue] = queue.submitted
                finally:
                    self.busy = False
                    self.context.calls -= 1
                    self.planner.unload()
        finally:
            for stream in batch:
                stream.submits -= 1

    def _run(self, queue: Queue, streams: list[Any], staged: Span | None, waits: Any, signals: Any) -> None:
        """Does the batch's chores, on other queues and at its own front, and then the batch."""
        explain: cython.bint = len(self.observers) > 0
        lists = streams
        acquired: Any = None
        while chores := self.planner.load(lists, queue.index, queue.allowed, queue.submitted + 1, explain):
            if errands := self.housekeeper.elsewhere(chores, queue):
                for errand in errands:
                    other: Queue = errand.queue
                    self.planner.load([errand], other.index, other.allowed, other.submitted + 1, explain)
                    self._execute(other, None, (), ())
                lists, acquired = streams, None
                continue
            acquired = set() if acquired is None else acquired
            if (prelude := self.housekeeper.prelude(chores, queue, acquired)) is None:
                break
            lists, waits = [prelude, *lists], [*waits, *self.housekeeper.waits(chores)]
        self._execute(queue, staged, waits, signals)

    def _execute(self, queue: Queue, staged: Span | None, waits: Any, signals: Any) -> None:
        """Encodes and submits what the planner has loaded. If that fails, no state has changed."""
        planner: Planner = self.planner
        if self.context.instance.messenger:
            planner.plan.settled = queue.completed
        lists: list[Any] = planner.lists
        uniforms = self._uniforms(lists)
        levels = planner.count_levels() if self.observers else 0
        times = timestamp_pool(self.context, levels) if levels and queue.timestamp_bits else None
        submission: Submission = Submission.__new__(Submission)
        submission.keep = [lists, staged, uniforms, times, waits, signals]
        submission.buffers = []
        other: Queue
        try:
            places = self._locate(lists, staged)
            calls = self.encoder.encode(planner, queue, submission.buffers, uniforms, places, times)
            outside, waits, opened = bool(waits), list(waits), []
            for index in range(QUEUES):
                if planner.plan.waits[index]:
                    other = self.queues[index]
                    waits.append((other.timeline, planner.plan.waits[index], ALL_COMMANDS))
                    queue.follow(other, planner.plan.waits[index])
            for image, semaphore in self.gates.items():
                if stages := planner.entry_stages(image):
                    waits.append((semaphore, 0, stages))
                    opened.append(image)
            explained = planner.explain() if levels else None
            submission.value = queue.submit(submission.buffers, waits, signals)
        except BaseException:
            for commands in submission.buffers:
                queue.recycle(commands)
            raise
        self.flights[queue.index].append(submission)
        planner.commit([other.completed for other in self.queues])  # before any Python code, which Ctrl-C could end
        if self.pending and self.pending[0] in lists:
            self._forget_pending()
        stream: CommandStream
        for stream in lists:
            stream.submitted_steps = stream.steps.count
        for image in opened:
            submission.keep.append(self.gates.pop(image))
        self.submits += 1
        self.barriers += calls
        if explained:
            waited = {
                other: planner.plan.waits[other.index] for other in self.queues if planner.plan.waits[other.index]
            }
            for observer in self.observers:
                observer(Batch(queue, submission.value, waited, opened, outside, *explained, calls, levels, times))

    def _locate(self, lists: list[Any], staged: Span | None) -> list[Any]:
        """The (VkBuffer, offset) of each list's staged bytes, in the order that `_stage` laid them out."""
        places: list[Any] = []
        if staged is not None:
            offset = staged.offset + aligned(staged)
            stream: CommandStream
            for stream in lists:
                places.append((staged.block.buffer.value, offset))
                offset += stream.staged_size
        return places

    def _uniforms(self, lists: list[Any]) -> Span | None:
        size: uint64_t = 0
        stream: CommandStream
        for stream in lists:
            size += stream.uniform_size
        if not size:
            return None
        span: Span = self.ring.take(size)
        former: list[object] = []
        for flight in self.flights:  # a descriptor set that is replaced may be in use on any queue
            if flight:
                cast(Submission, flight[-1]).keep.append(former)
        for stream in lists:
            for descriptors in stream.ring_sets:
                descriptors.point_at(span.block, former)
        return span

    # Retiring

    def retire(self) -> None:
        """Lets go of all that the GPU has finished with."""
        queue: Queue
        self.context.ensure()  # in a forked child, the lock may be held by a thread that isn't there
        with self.lock:
            for queue in self.queues:
                flight = self.flights[queue.index]
                if flight and cast(Submission, flight[0]).value > queue.completed:
                    queue.poll()
                while flight and cast(Submission, flight[0]).value <= queue.completed:
                    for commands in cast(Submission, flight.popleft()).buffers:
                        queue.recycle(commands)
        if self.context.emptied:
            self.context.emptied = False
            self.allocator.trim()
        self.context.collect()

    def make_room(self) -> bool:
        """Waits for some work that may hold staging, and tells whether there was any."""
        self.flush()
        with self.lock:
            self._enter()
            oldest = [
                (queue, flight[0].value) for queue, flight in zip(self.queues, self.flights, strict=True) if flight
            ]
        for queue, value in oldest:
            try:  # with several queues, a slow one must not hide the progress of the others
                queue.wait(value, None if len(oldest) == 1 else time.monotonic() + 0.0005)
                break
            except TimeoutError:
                pass
        self.retire()
        return bool(oldest)

    def reclaim(self, wait: cython.bint) -> None:
        if wait:
            with self.lock:
                if not self.busy:
                    self.flush()
            for queue in self.queues:
                queue.wait(queue.submitted)
        self.retire()

    def forget(self) -> None:
        """Drops everything, once the device is closed."""
        self._forget_pending()
        self.gates.clear()
        for flight in self.flights:
            flight.clear()


class _Reclaimer:
    """Holds the submitter weakly, so that a device that is dropped is freed at once."""

    def __init__(self, submitter: Any) -> None:
        self.submitter = weakref.ref(submitter)

    def __call__(self, wait: Any) -> None:
        if submitter := self.submitter():
            submitter.reclaim(wait)


@cython.cfunc
def _stage(submitter: Submitter, batch: list[Any], size: uint64_t) -> Span:
    span: Span = submitter.staging.take(size, submitter.make_room)
    start: uint64_t = aligned(span)
    stream: CommandStream
    for stream in batch:
        for offset, array in stream.staged:
            span.store(start + offset, array)
        start += stream.staged_size
    return span


def _overtaking(action: str, use: Any) -> UsageError:
    return UsageError(
        f"{use.track.describe(use.begin, use.end)} is {accesses.verb(use.access)} by a `with gpu.commands()` block "
        f"that is still open, and this {action} would run before it, against the order of the lines. Use cmd.write "
        "or cmd.copy in the block, or move this line out of it."
    )
