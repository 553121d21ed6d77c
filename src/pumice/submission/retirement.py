"""Holds what the GPU may still use, and lets go of it once a queue's timeline has passed."""

from __future__ import annotations

import threading
import time
from typing import SupportsFloat

import cython
from cython import cast
from cython.cimports.cpython.time import perf_counter
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.vulkan.structs import MOST_IN_FLIGHT, MOST_SETS

from pumice.arguments import check_timeout
from pumice.submission.staging import UniformRing
from pumice.sync.planner import Planner
from pumice.sync.table_state import Addresses, TableState
from pumice.vulkan.allocator import LARGEST_SPARE, Allocator
from pumice.vulkan.queue import CommandBuffer, Queue

MOST_BEHIND_PRESENT = cython.declare(cython.Py_ssize_t, 2048)  # while a hidden window blocks the queue


@cython.freelist(8)
@cython.cclass
class Submission:
    """A batch in flight, with all that must live until its queue's timeline reaches `value`."""

    value: int
    buffers: list[CommandBuffer]
    keep: list[object]
    sets: int  # how many VkDescriptorSets it holds


class Retirement:
    sets: int  # of all the submissions

    def __init__(
        self,
        allocator: Allocator,
        ring: UniformRing,
        planner: Planner,
        queues: list[Queue],
        lock: threading.RLock,
    ) -> None:
        self.context, self.allocator, self.ring, self.queues, self.lock = (
            allocator.context,
            allocator,
            ring,
            queues,
            lock,
        )
        self.in_flight: list[list[Submission]] = [[] for _ in queues]
        self.dropped: list[ResourceState] = []  # tables, and buffers with an address, that no list refers to
        self.planner, self.addresses = planner, Addresses(self.dropped)

    def add(self, queue: Queue, submission: Submission) -> None:
        cast(list, self.in_flight[queue.index]).append(submission)
        self.sets += submission.sets

    def retire(self) -> None:
        self.context.ensure()  # in a forked child, the lock may be held by a thread that isn't there
        self.lock.acquire()
        try:
            self._poll()
            self.release_finished()
        finally:
            self.lock.release()

    def prepare_to_plan(self) -> None:
        """As little of retiring as a batch needs before it. The caller has the lock."""
        self.context.ensure()
        self._poll()
        if self.dropped:
            self.release_finished()

    def _poll(self) -> None:
        queue: Queue
        for queue in self.queues:
            if queue.completed < queue.submitted:
                queue.poll()

    def release_finished(self) -> None:
        """It asks the driver nothing, so it can't fail a submit that has been made. The caller has the lock."""
        queue: Queue
        for queue in self.queues:
            flight: list[Submission] = self.in_flight[queue.index]
            while flight and flight[0].value <= queue.completed:
                self._release(queue, flight.pop(0))
        if self.dropped and not self.planner.lists:  # a raw callback may allocate in the middle of a batch
            self._let_go()
        if self.context.emptied or (self.allocator.trim_at and self.allocator.trim_at < perf_counter()):
            self.context.emptied = False
            self.ring.trim()
            self.allocator.trim(LARGEST_SPARE, True)
        self.context.collect()

    def _release(self, queue: Queue, submission: Submission) -> None:
        self.sets -= submission.sets
        for commands in submission.buffers:
            queue.recycle(commands)

    def _let_go(self) -> None:
        while self.dropped:
            dropped: ResourceState = self.dropped.pop()
            if dropped.ledger.members:
                cast(TableState, dropped).dissolve()
            else:
                self.outlast(self.addresses, self.addresses.remove(dropped))

    def outlast(self, table: TableState, held: object) -> None:
        """Holds what has left a table until the GPU has finished the table's uses so far. The caller has the lock."""
        queue: Queue
        for queue in self.queues:
            flight: list[Submission] = self.in_flight[queue.index]
            if flight and table.ledger.cells.at.used_at[queue.index] > queue.completed:
                flight[-1].keep.append(held)

    def throttle(self, queue: Queue) -> None:
        count: cython.Py_ssize_t = len(cast(list, self.in_flight[queue.index]))
        if count >= MOST_IN_FLIGHT and (count >= MOST_BEHIND_PRESENT or not queue.blocked):
            queue.wait(queue.submitted - MOST_IN_FLIGHT // 2)
        while self.sets > MOST_SETS and self.wait_for_oldest():
            pass

    def wait_for_oldest(self) -> cython.bint:
        """Waits for some work and retires it. Returns False if there is none."""
        with self.lock:
            oldest = [
                (queue, cast(Submission, flight[0]).value)
                for queue, flight in zip(self.queues, self.in_flight, strict=True)
                if flight
            ]
        for queue, value in oldest:
            try:  # with several queues, a slow one must not hide the progress of the others
                queue.wait(value, None if len(oldest) == 1 else time.monotonic() + 0.0005)
                break
            except TimeoutError:
                pass
        self.retire()
        return bool(oldest)

    def clear(self) -> None:
        for flight in self.in_flight:
            flight.clear()


@cython.freelist(8)
@cython.cclass
class Ticket:
    """Work that has been submitted."""

    retirement: Retirement
    values: cython.pointer[uint64_t]  # on each queue's timeline, or 0

    def __init__(self) -> None:
        raise TypeError("Tickets are made by gpu.submit().")

    @property
    def done(self) -> bool:
        """Whether the GPU has finished it."""
        return bool(self.is_done())

    def is_done(self) -> cython.bint:
        self.retirement.context.ensure()
        queue: Queue
        for queue in self.retirement.queues:
            if self.values[queue.index] > queue.completed and self.values[queue.index] > queue.poll():
                return False
        return True

    def wait(self, timeout: SupportsFloat | None = None) -> None:
        """Waits until it is done, or raises `TimeoutError` after `timeout` seconds."""
        limit = None if timeout is None else check_timeout(timeout)
        deadline = None if limit is None else time.monotonic() + limit
        queue: Queue
        for queue in self.retirement.queues:
            queue.wait(self.values[queue.index], deadline)
        self.retirement.retire()
        self.retirement.context.instance.raise_messages()

    def wait_to_read(self) -> None:
        """After a wait that is too short to sleep, retiring would show in the round trip. The next submit does it."""
        slept: cython.bint = False
        queue: Queue
        for queue in self.retirement.queues:
            slept |= self.values[queue.index] and queue.wait(self.values[queue.index], None)
        if slept:
            self.retirement.retire()
        self.retirement.context.instance.raise_messages()

    def __repr__(self) -> str:
        parts = [f"{q.role} #{self.values[q.index]}" for q in self.retirement.queues if self.values[q.index]]
        return f"<Ticket {', '.join(parts) or 'done'}>"


def new_ticket(retirement: Retirement) -> Ticket:
    ticket: Ticket = Ticket.__new__(Ticket)
    ticket.retirement = retirement
    return ticket
