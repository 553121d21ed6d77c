"""Takes recorded streams to the queues.

A submit is cut into batches: runs of streams for one queue. Under the one lock, each is surveyed for implicit work,
scheduled, tracked, encoded and submitted. Waiting, and copying into staging, happen outside the lock.

A write or a read that takes several batches, or that touches mapped memory, *claims* its resource. Other threads'
work on that resource waits for the claim to end, so the transfer acts as one command.
"""

from __future__ import annotations

import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

import cython
from cython import address, cast
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.submission.batches import cut_into_batches
from cython.cimports.pumice.submission.replay import Replay, are_sound
from cython.cimports.pumice.submission.retirement import new_ticket
from cython.cimports.pumice.submission.staging import count_staged, count_uniforms, store_all
from cython.cimports.pumice.sync import members
from cython.cimports.pumice.sync.planner import Survey
from cython.cimports.pumice.sync.records import QUEUES
from cython.cimports.pumice.vulkan.command_stream import CommandStream
from cython.cimports.pumice.vulkan.descriptors import Allocation, DescriptorSet
from cython.cimports.pumice.vulkan.table_set import TableSet

from pumice.errors import Error, UsageError
from pumice.submission.batches import Batch
from pumice.submission.downloads import Downloads
from pumice.submission.implicit import ImplicitWork
from pumice.submission.open_lists import OpenLists
from pumice.submission.pending_writes import PendingWrites
from pumice.submission.replay import Replays
from pumice.submission.retirement import Retirement, Submission, Ticket
from pumice.submission.staging import Staging, UniformRing
from pumice.sync.planner import Planner
from pumice.sync.resource_state import ResourceState
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.backing import Backing
from pumice.vulkan.batch import BatchEncoder
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.memory import ALIGNMENT, Span
from pumice.vulkan.query_pools import TIMESTAMP, query_pool
from pumice.vulkan.queue import ALL_COMMANDS, WAIT_SLICE, Queue, Signal

if TYPE_CHECKING:
    from pumice.submission.futures import Waiter


class Builder(Protocol):
    """`builds.Builds`, which is made by a module above this one."""

    def expand(self, streams: list[CommandStream]) -> list[CommandStream]: ...

    def commit(self) -> None: ...

    def unload(self) -> None: ...


class Submitter:
    """One for each device. Whatever users hold refers to it, and it refers to none of that."""

    submits: int
    barriers: int  # calls of vkCmdPipelineBarrier2
    batches: int  # counting those that failed
    busy: bool  # a batch is being planned or encoded
    waiter: Waiter | None
    builds: Builder | None  # from the first acceleration structure on

    def __init__(self, context: Context, reorder: cython.bint, budget: uint64_t) -> None:
        self.context, self.allocator, self.support = context, Allocator(context), FormatSupport(context)
        self.queues = [Queue(context, role) for role in context.families]
        own = {queue.role: queue for queue in self.queues}
        self.roles = {"graphics": self.queues[0], "compute": own.get("compute", self.queues[0])}
        self.roles["transfer"] = own.get("transfer", self.roles["compute"])
        self.lock = threading.RLock()
        self.unclaimed = threading.Condition(self.lock)
        self.waiting: dict[ResourceState, list[object]] = {}  # for a claim to end, in the order that they came

        self.staging, self.readback = (
            Staging(self.allocator, "upload", budget),
            Staging(self.allocator, "readback", budget),
        )
        # The most bytes that one copy carries, so that the host fills some staging while the GPU drains the rest.
        self.piece: int = budget // 8 // ALIGNMENT * ALIGNMENT
        self.ring = UniformRing(self.allocator)
        self.pending, self.downloads = PendingWrites(self.queues[0]), Downloads()
        self.planner, self.implicit = Planner(reorder), ImplicitWork(self.allocator, self.support, self.queues)
        self.encoder, self.replays = BatchEncoder(context), Replays(self.allocator, self.queues)
        self.retirement = Retirement(self.allocator, self.ring, self.planner, self.queues, self.lock)
        self.allocator.reclaim = _Reclaimer(self)

        self.open_lists = OpenLists()
        self.gates: dict[Backing, Handle] = {}  # swapchain images, and the semaphore that their first batch waits on
        self.observers: list[Callable[[Batch], None]] = []  # called under the lock
        self.on_close: list[weakref.WeakMethod[Callable[[], None]]] = []  # to stop threads and free windows

    # Claims

    def check_not_busy(self) -> None:
        if self.busy:
            raise UsageError("A raw callback runs in the middle of a submit, so it can't submit, write or read.")

    def take_from_tables(self, resource: Backing) -> None:
        """Before the host touches it, or keeps the GPU from it. The caller holds the lock."""
        if resource.ledger.memberships:
            self.check_not_busy()
            members.wake_all(address(resource.ledger))

    def claim(self, resource: Backing) -> cython.bint:
        """Returns False if this thread has the claim already."""
        self.lock.acquire()
        try:
            self.check_not_busy()
            # Pending writes never touch a claimed resource, so flushing them never waits for a claim.
            self.wait_for_claim(resource)
            if not resource.ledger.host_visible or resource in self.pending.mappable:
                self.flush()
            if resource.claimed_by:
                return False
            self.take_from_tables(resource)
            resource.claimed_by = PyThread_get_thread_ident()
            return True
        finally:
            self.lock.release()

    def unclaim(self, resource: Backing) -> None:
        resource.claimed_by = 0
        if self.waiting:
            with self.lock:
                self.unclaimed.notify_all()

    def wait_for_claim(self, resource: ResourceState) -> None:
        """The caller holds the lock, which is given up meanwhile. Threads take turns, so none is starved."""
        if not resource.is_claimed_elsewhere() and (
            resource.claimed_by or not self.waiting or resource not in self.waiting
        ):
            return
        turn, turns = object(), self.waiting.setdefault(resource, [])
        turns.append(turn)
        try:
            while resource.is_claimed_elsewhere() or turns[0] is not turn:
                self.unclaimed.wait(WAIT_SLICE)
        finally:
            turns.remove(turn)
            if not turns:
                del self.waiting[resource]
            self.unclaimed.notify_all()

    # Submitting

    def submit(
        self, streams: list[CommandStream], waits: Sequence[Signal] = (), signals: Sequence[Signal] = ()
    ) -> Ticket:
        """The first batch waits for `waits`, and the last signals `signals`."""
        self.context.ensure()
        self.open_lists.check_streams(streams)
        ticket: Ticket = new_ticket(self.retirement)
        claimed: Backing | None = None
        try:
            batch: list[CommandStream]
            batches: list[list[CommandStream]] = cut_into_batches(streams, 2 * self.piece)
            for batch in batches:
                wanted: Backing | None = batch[0].claims
                if wanted is not claimed:
                    if claimed is not None:
                        self.unclaim(claimed)
                        claimed = None
                    claimed = wanted if wanted is not None and self.claim(wanted) else None
                self._send(batch, waits if batch is batches[0] else (), signals if batch is batches[-1] else (), ticket)
        finally:
            if claimed is not None:
                self.unclaim(claimed)
        self.context.instance.raise_messages()
        return ticket

    def defer(self, streams: list[CommandStream]) -> None:
        """Counts the library's own streams as submitted, and sends them with the next graphics batch."""
        self.lock.acquire()
        try:
            self.check_not_busy()
            self.pending.extend(streams)
        finally:
            self.lock.release()

    def flush(self) -> None:
        if self.pending.stream is not None:
            self._send([], (), (), None)

    def everything(self, but: Queue | None = None) -> Ticket:
        """A ticket for all that has been submitted."""
        self.context.ensure()
        self.flush()
        ticket: Ticket = new_ticket(self.retirement)
        queue: Queue
        for queue in self.queues:
            ticket.values[queue.index] = 0 if queue is but else queue.submitted
        return ticket

    def _send(
        self, batch: list[CommandStream], waits: Sequence[Signal], signals: Sequence[Signal], ticket: Ticket | None
    ) -> None:
        queue: Queue = batch[0].queue if batch else self.queues[0]
        held: Backing | None = None
        stream: CommandStream
        for stream in batch:
            stream.submits += 1  # from here on, nothing can be added to it
        try:
            sent: list[CommandStream] = self._with_replays(batch)
            while True:
                staged = self._stage(sent)
                self.retirement.throttle(queue)
                self.lock.acquire()
                try:
                    if sent is not batch and not are_sound(sent):
                        sent, staged = batch, None
                        continue
                    if (claimed := self._run_with_pending(queue, sent, staged, waits, signals)) is None:
                        if ticket is not None:
                            ticket.values[queue.index] = queue.submitted
                        self.retirement.release_finished()  # only now, while the GPU works
                        return
                    staged = None  # the thread with the claim may need that room
                    if held is not None:
                        self.unclaim(held)
                        held = None
                    # Without a claim of its own, it would lose its turn while it stages again.
                    held = cast(Backing, claimed) if self.claim(cast(Backing, claimed)) else None
                finally:
                    self.lock.release()
        finally:
            if held is not None:
                self.unclaim(held)
            for stream in batch:
                stream.submits -= 1

    def _with_replays(self, batch: list[CommandStream]) -> list[CommandStream]:
        """A trace explains each command, so under one, all is planned anew."""
        if self.observers or not self.replays.is_worthwhile(batch):
            return batch
        for stream in batch:
            if stream.submitted_steps:
                self.lock.acquire()
                try:
                    return self.replays.substitute(batch, self)
                finally:
                    self.lock.release()
        return batch

    def encode_replay(self, replay: Replay, streams: list[CommandStream]) -> CommandStream:
        self.check_not_busy()
        keep: list[object] = []
        self._write_descriptors(streams, replay.uniforms, keep)
        self.busy = True
        try:
            with self.context:
                return replay.encode(streams, keep, self.planner, self.encoder)
        finally:
            self.busy = False
            self.planner.unload()

    def _stage(self, batch: list[CommandStream]) -> Span | None:
        size: uint64_t = count_staged(batch)
        return store_all(self.take_staging(self.staging, size), batch) if size else None

    def _run_with_pending(
        self,
        queue: Queue,
        batch: list[CommandStream],
        staged: Span | None,
        waits: Sequence[Signal],
        signals: Sequence[Signal],
    ) -> ResourceState | None:
        self.check_not_busy()
        self.retirement.prepare_to_plan()
        self.busy = True
        self.context.calls += 1
        try:
            # In this batch, a pending read would have to wait for all of it.
            if self.pending.stream is not None and (queue is not self.pending.queue or self.pending.ticket is not None):
                self._run(self.pending.queue, [self.pending.stream], None, (), ())
            streams: list[CommandStream] = batch if self.pending.stream is None else [self.pending.stream, *batch]
            if not streams or not (len(streams) > 1 or streams[0].steps.count or waits or signals):
                return None
            return self._run(queue, streams, staged, waits, signals)
        finally:
            self.busy = False
            self.context.calls -= 1
            self.planner.unload()
            if self.builds is not None:
                self.builds.unload()

    def _run(
        self,
        queue: Queue,
        streams: list[CommandStream],
        staged: Span | None,
        waits: Sequence[Signal],
        signals: Sequence[Signal],
    ) -> ResourceState | None:
        """Submits ownership releases, prepends acquires and zero-fills, and then submits the batch.

        If another thread has claimed a resource that it uses, it returns that instead.
        """
        explain: cython.bint = len(self.observers) > 0
        if self.builds is not None:
            streams = self.builds.expand(streams)
        lists = streams
        acquired: set[object] | None = None
        survey: Survey | None
        while (
            survey := self.planner.load(cast(list, lists), queue.index, queue.allowed, queue.submitted + 1, explain)
        ) is not None:
            if survey.claimed is not None:
                return survey.claimed
            if elsewhere := self.implicit.on_other_queues(survey, queue):
                stream: CommandStream
                for stream in elsewhere:
                    other: Queue = stream.queue
                    self.planner.load([stream], other.index, other.allowed, other.submitted + 1, explain)
                    self._execute(other, None, (), ())
                lists, acquired = streams, None
                continue
            acquired = set() if acquired is None else acquired
            if (prelude := self.implicit.prelude(survey, queue, acquired)) is None:
                break
            lists, waits = [prelude, *lists], [*waits, *self.implicit.waits(survey)]
        self._execute(queue, staged, waits, signals)
        if self.builds is not None:
            self.builds.commit()
        return None

    def _execute(self, queue: Queue, staged: Span | None, waits: Sequence[Signal], signals: Sequence[Signal]) -> None:
        """Submits what the planner has loaded. If that fails, no state has changed."""
        planner, encoder = self.planner, self.encoder
        if self.context.instance.messenger:
            planner.plan.settled = queue.completed
            planner.plan.unseen_reads = self.context.instance.report.overlooks_reads
        elif not self.observers:  # what a trace or the layer sees doesn't depend on timing
            planner.plan.after_idle = queue.completed == queue.submitted
        streams: list[CommandStream] = cast(list, planner.lists)
        levels = planner.count_levels() if self.observers else 0
        times = query_pool(self.context, TIMESTAMP, levels) if levels and queue.timestamp_bits else None
        submission: Submission = Submission.__new__(Submission)
        uniforms: Span | None = self.ring.take(size) if (size := count_uniforms(streams)) else None
        submission.keep, submission.buffers = [streams, staged, uniforms, times, waits, signals], []
        self._use_tables(queue, streams, submission.keep)
        submission.sets = self._write_descriptors(streams, uniforms, submission.keep)
        try:
            encoder.prepare(planner, queue, submission.buffers, uniforms, staged, times)
            encoder.encode(planner)
            calls = encoder.finish()
            all_waits, opened = self._wait_for_queues(queue, waits), []
            for image, semaphore in self.gates.items():
                if stages := planner.entry_stages(image):
                    all_waits = [*all_waits, (semaphore, 0, stages)]
                    opened.append(image)
            explained = planner.explain() if levels else None
            submission.value = queue.submit(submission.buffers, all_waits, signals)
        except BaseException:
            for commands in submission.buffers:
                queue.recycle(commands)
            raise

        self.retirement.add(queue, submission)
        self._commit(streams)  # before any Python code, which Ctrl-C could end
        for image in opened:
            submission.keep.append(self.gates.pop(image))
        self.submits += 1
        self.barriers += calls
        if explained:
            waited = {
                other: planner.plan.waits[other.index] for other in self.queues if planner.plan.waits[other.index]
            }
            for observer in self.observers:
                observer(Batch(queue, submission.value, waited, opened, bool(waits), *explained, calls, levels, times))

    def _use_tables(self, queue: Queue, streams: list[CommandStream], keep: list[object]) -> None:
        table: TableSet
        for stream in streams:
            for table in stream.table_sets or ():
                if table.state.ledger.plan_serial == self.planner.plan.serial:  # or its commands were undone
                    keep.append(table.use_on(queue, self.queues))

    def _write_descriptors(
        self, streams: list[CommandStream], uniforms: Span | None, keep: list[object]
    ) -> cython.Py_ssize_t:
        """Gives each set its VkDescriptorSet, and adds those to `keep`. Returns how many there are."""
        ring: Handle | None = None if uniforms is None else uniforms.block.buffer
        before: cython.Py_ssize_t = len(keep)
        self.batches += 1
        descriptors: DescriptorSet
        for stream in streams:
            for descriptors in stream.sets:
                found: Allocation | None = descriptors.layout.find(descriptors, ring, self.batches)
                if found is not None:
                    descriptors.handle = found.handle
                    if found.batch != self.batches:
                        found.batch = self.batches
                        keep.append(found)
        return len(keep) - before

    def _wait_for_queues(self, queue: Queue, waits: Sequence[Signal]) -> Sequence[Signal]:
        for index in range(QUEUES):
            if value := self.planner.plan.waits[index]:
                other: Queue = self.queues[index]
                waits = [*waits, (other.timeline, value, ALL_COMMANDS)]
                queue.follow(other, value)
        return waits

    def _commit(self, streams: list[CommandStream]) -> None:
        completed = cython.declare(uint64_t[3], [0, 0, 0])
        queue: Queue
        for queue in self.queues:
            completed[queue.index] = queue.completed
        self.planner.commit(completed)
        if self.pending.stream is not None and self.pending.stream in streams:
            self.pending.clear()
        stream: CommandStream
        for stream in streams:
            stream.submitted_steps = stream.steps.count

    # Making room

    def take_staging(self, staging: Staging, size: uint64_t) -> Span:
        while (span := staging.take(size)) is None:
            self.flush()
            with self.lock:
                self.check_not_busy()
            if not self.retirement.wait_for_oldest():
                time.sleep(0.0002)  # another thread is filling the rest
        return span

    def reclaim(self, wait: cython.bint) -> None:
        if wait:
            with self.lock:
                if not self.busy:
                    self.flush()
            for queue in self.queues:
                queue.wait(queue.submitted)
        self.retirement.retire()

    def close(self) -> None:
        """Stops the device's threads, waits for the GPU, and destroys everything."""
        if self.context.instance.abandoned:
            return
        with self.lock:
            self.check_not_busy()
        while self.on_close:
            if method := self.on_close.pop()():
                method()
        if self.waiter is not None:
            self.waiter.join()
            with contextlib.suppress(Error):  # each future then reports that the device has closed
                self.flush()
            self.downloads.finish(True)
        self.context.close()
        self.pending.clear()
        self.gates.clear()
        self.retirement.clear()

    def call_on_close(self, method: Callable[[], None]) -> None:
        """Holds the method's object weakly. The last that was given is called first."""
        if len(self.on_close).bit_count() == 1:  # now and then
            self.on_close[:] = [other for other in self.on_close if other()]
        self.on_close.append(weakref.WeakMethod(method))


class _Reclaimer:
    """Holds the submitter weakly, so that a device that is dropped is freed at once."""

    def __init__(self, submitter: Submitter) -> None:
        self.submitter = weakref.ref(submitter)

    def __call__(self, wait: bool) -> None:
        if (submitter := self.submitter()) is not None:
            submitter.reclaim(wait)
