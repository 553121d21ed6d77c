"""The synchronization chapter of the Vulkan specification, applied to a stream cell by cell.

Each cell remembers its last writes and the reads since. When a later operation conflicts with one of them, the checker
walks the events in between and follows what the specification lets follow the earlier one:

- An execution dependency takes whatever is in its first scope, or chained to it, to its second scope.
- A write becomes available in a barrier whose first access scope holds it, or at a semaphore signal.
- An available write becomes visible to the second access scope of a later barrier on its cell, and to everything after
  a semaphore wait or a queue submit. It reaches the host only through a barrier to HOST_READ.
- In a pass, an attachment's clear happens before every other access to it, and its store after them all. So only the
  clear must follow earlier work, and later work need only follow the store.

The barriers of one call don't chain with each other. A layout transition, a release and an acquire each count as a
write that happens inside its barrier and is available at once. Nothing is remembered from one question to the next,
which is slow but hard to get wrong.

Cells also hold their layout, their owner and whether they have contents, which a transition from UNDEFINED or a change
of family without a transfer takes away. Lavapipe keeps the data in both cases, so only this check sees a wrong discard.
"""

import itertools
from bisect import bisect_right
from functools import cache
from typing import NamedTuple

from proof.stream import (
    EVERY_STAGE,
    HOST,
    WRITES,
    Access,
    Barrier,
    BarrierCall,
    Command,
    Layout,
    Signal,
    Stage,
    Submit,
    accesses,
    first_scope,
    names,
    second_scope,
    stages,
)

TRANSFERS = ("copy", "blit", "resolve")  # the commands that have regions


class Fault(NamedTuple):
    kind: str  # "hazard", "layout", "ownership" or "contents"
    position: int
    text: str


class Operation(NamedTuple):
    position: int
    queue: object
    stage: int
    access: int
    barrier: Barrier | None = None  # the one that it happens inside
    box: tuple[range, range, range] | None = None

    def __str__(self):
        what = "the barrier" if self.barrier else f"{names(Stage, self.stage)} / {names(Access, self.access)}"
        return f"{what} at {self.position}"


class Cell:
    """The state of a run of cells that have been treated alike."""

    __slots__ = ("before", "contents", "layout", "owner", "reads", "release", "writes")

    def __init__(self, writes=(), reads=(), layout=Layout.UNDEFINED, owner=None, release=None, contents=0, before=None):
        self.writes, self.reads, self.layout = writes, reads, layout
        self.owner, self.release, self.contents = owner, release, contents
        self.before = before  # if the last writes are to boxes of texels: the writes and reads that they had to follow

    def state(self):
        return self.writes, self.reads, self.layout, self.owner, self.release, self.contents, self.before


class Reach:
    """All that is known to happen after some operation: stages of queues, semaphore values, and perhaps the host."""

    __slots__ = ("host", "later", "own", "signals")

    def __init__(self):
        self.own = {}  # per queue, where the operation itself ran
        self.later = {}  # per queue, the stages of later commands that wait for it
        self.signals = {}  # per semaphore, the lowest value signalled after it
        self.host = False

    def within(self, queue, source_stage):
        return (self.own.get(queue, 0) | self.later.get(queue, 0)) & first_scope(source_stage)

    def extend(self, queue, destination_stage):
        self.later[queue] = self.later.get(queue, 0) | second_scope(destination_stage)

    def through(self, barrier, queue):
        """Starts at an operation inside this barrier."""
        self.own[queue] = Stage.UNNAMED
        self.extend(queue, barrier.dst_stage)

    def follow(self, event):
        """Follows a submit, a signal or a wait. Returns the stages of its queue that this holds back."""
        kind = type(event)
        if kind is Signal:
            if self.within(event.queue, event.stage):
                self.signals.setdefault(event.semaphore, event.value)
        elif kind is Submit:
            if self.host:
                self.later[event.queue] = EVERY_STAGE
                return EVERY_STAGE
        elif event.value >= self.signals.get(event.semaphore, event.value + 1):
            self.host |= event.queue == HOST
            self.extend(event.queue, event.stage)
            return second_scope(event.stage)
        return 0

    def precedes(self, operation):
        if operation.queue == HOST:
            return self.host
        if operation.barrier and self.within(operation.queue, operation.barrier.src_stage):
            return True
        return self.later.get(operation.queue, 0) & operation.stage


def _covers(barrier, resource, cell):
    return barrier.resource is None or (
        barrier.resource is resource and any(start <= cell < stop for start, stop in barrier.spans)
    )


def _makes_available(barrier, queue, write):
    return (
        queue == write.queue and stages(barrier.src_stage) & write.stage and accesses(barrier.src_access) & write.access
    )


def _makes_visible(barrier, queue, operation):
    return (
        operation.queue in (queue, HOST)
        and stages(barrier.dst_stage) & operation.stage
        and accesses(barrier.dst_access) & operation.access
    )


def _only_transitions(barrier):
    return barrier and barrier.old_layout != barrier.new_layout and barrier.src_family == barrier.dst_family


def _scopes_in_force(barrier, queue):
    """A release has no second scope, and an acquire no first."""
    if barrier.src_family == barrier.dst_family:
        return barrier
    if barrier.src_family == queue:
        return barrier._replace(dst_stage=Stage.NONE, dst_access=Access.NONE)
    return barrier._replace(src_stage=Stage.NONE, src_access=Access.NONE)


class Checker:
    """With `boxes`, transfers that follow one another may write separate texels of one subresource."""

    def __init__(self, boxes=True):
        self.boxes = boxes
        self.events = []
        self.last_sync = -1  # the position of the last event that is no command
        self.faults = []
        self.rows = {}  # per resource, the first cell of each run and the run's state

    def feed(self, events):
        """Checks events that follow those fed before, and returns their faults."""
        self.faults = []
        for event in events:
            if type(event) is BarrierCall:
                event = BarrierCall(event.queue, [_scopes_in_force(barrier, event.queue) for barrier in event.barriers])
                for barrier in event.barriers:
                    self._barrier(barrier, event.queue)
            elif type(event) is Command:
                (self._destroy if event.name == "destroy" else self._command)(event)
            if type(event) is not Command:
                self.last_sync = len(self.events)
            self.events.append(event)
        return self.faults

    def unmatched_releases(self):
        return [
            Fault("ownership", cell.release.position, f"{resource.name}[{start}] is released and never acquired")
            for resource, row in self.rows.items()
            for start, cell in zip(*row, strict=True)
            if cell.release
        ]

    def forget(self):
        """Drops the history, once the host has waited for every queue and will read nothing that they wrote."""
        self.events, self.last_sync = [], -1
        self.rows = {resource: row for resource, row in self.rows.items() if not resource.destroyed}
        for resource, (_, cells) in self.rows.items():
            for cell in cells:
                cell.writes, cell.reads, cell.before = (), (), None
            self._rejoin(resource, 0, resource.cells)

    # ---- Cells

    def _rejoin(self, resource, start, stop):
        starts, cells = self.rows[resource]
        for index in range(bisect_right(starts, stop - 1) - 1, bisect_right(starts, start) - 1, -1):
            if cells[index].state() == cells[index - 1].state():
                del starts[index], cells[index]

    def _cells(self, resource, start, stop):
        """The runs that make up this span, each with its first cell."""
        if resource not in self.rows:
            self.rows[resource] = [0], [Cell(contents=int(resource.host_visible))]
        starts, cells = self.rows[resource]
        ends = []
        for cut in (start, stop):
            index = bisect_right(starts, cut)
            if starts[index - 1] != cut:
                starts.insert(index, cut)
                cells.insert(index, Cell(*cells[index - 1].state()))
                index += 1
            ends.append(index - 1)
        return zip(starts[ends[0] : ends[1]], cells[ends[0] : ends[1]], strict=True)

    def _report(self, kind, resource, index, text):
        self.faults.append(Fault(kind, len(self.events), f"{resource.name}[{index}]: {text}"))

    def _command(self, command):
        position, queue = len(self.events), command.queue
        for use in command.uses:  # cut first, so that no run is split while it is being changed
            self._cells(use.resource, use.start, use.stop)
        touched = {}
        for use in command.uses:
            for index, cell in self._cells(use.resource, use.start, use.stop):
                touched.setdefault(cell, (use.resource, index, []))[2].append(use)

        for cell, (resource, index, uses) in touched.items():
            if type(queue) is int:
                self._claim(cell, resource, index, queue)
            writes, reads = {}, {}
            for use in uses:
                if use.layout is not None and use.layout != cell.layout:
                    expected, actual = Layout(use.layout).name, Layout(cell.layout).name
                    self._report("layout", resource, index, f"used as {expected} while it is {actual}")
                cell.contents = 0 if use.fills < 0 else min(1, cell.contents + use.fills)
                operation = Operation(position, queue, use.stage, use.access, None, use.box)
                (writes if use.access & WRITES else reads)[operation] = None
            if cell.contents < 0.999999 and any(read.access for read in reads):
                self._report("contents", resource, index, "read while its contents are undefined")
            if writes and len({_ordered_group(use.access) for use in uses}) > 1:
                self._report("hazard", resource, index, f"{command.name} both writes it and uses it in another way")
            regions = [use.box for use in uses if use.access & WRITES] if command.name in TRANSFERS else []
            if not all(itertools.starmap(_apart, itertools.combinations(regions, 2))):
                self._report("hazard", resource, index, f"two regions of one {command.name} write it")
            boxed = not reads and all(write.box for write in writes)
            if self.boxes and boxed and all(self._beside_last_writes(cell, write) for write in writes):
                for write in writes:
                    self._after_everything(cell.before, resource, index, write)
                cell.writes += tuple(writes)
                continue
            if writes:
                cell.before = Cell(cell.writes, cell.reads) if boxed else None
            edges = {use.edge: Operation(position, queue, use.stage, use.access) for use in uses if use.edge}
            if "first" in edges:
                self._after_everything(cell, resource, index, edges["first"])
            else:
                for read in reads:
                    self._after_writes(cell, resource, index, read)
                for write in writes:
                    self._after_everything(cell, resource, index, write)
            if "last" in edges:
                cell.writes, cell.reads = (edges["last"],), ()
            elif writes:
                cell.writes, cell.reads = tuple(writes), tuple(reads)
            elif queue != HOST:  # the host has finished reading before it submits anything more
                # A later read in the same stage of the same queue is waited for whenever the earlier one would be.
                newer = {read.stage for read in reads}
                cell.reads = (*(old for old in cell.reads if old.queue != queue or old.stage not in newer), *reads)
        for use in command.uses:
            if use.access & WRITES:
                self._rejoin(use.resource, use.start, use.stop)

    def _destroy(self, command):
        destruction = Operation(len(self.events), HOST, Stage.HOST, Access.NONE)
        for use in command.uses:
            for index, cell in self._cells(use.resource, use.start, use.stop):
                cell.contents = 0
                for earlier in (*cell.writes, *cell.reads):
                    if not self._waits(destruction, earlier):
                        self._report("hazard", use.resource, index, f"destroyed before the end of {earlier}")

    def _beside_last_writes(self, cell, operation):
        return (
            cell.before
            and not cell.reads
            and all(
                write.position > self.last_sync and write.queue == operation.queue and _apart(write.box, operation.box)
                for write in cell.writes
            )
        )

    def _claim(self, cell, resource, index, queue):
        if cell.release:
            self._report(
                "ownership", resource, index, f"used between its release at {cell.release.position} and an acquire"
            )
        if cell.owner not in (None, queue) and not resource.concurrent:
            cell.contents = 0
        cell.owner = queue

    def _barrier(self, barrier, queue):
        transfers = barrier.src_family != barrier.dst_family
        resource = barrier.resource
        operation = Operation(len(self.events), queue, Stage.UNNAMED, Access.MEMORY_WRITE, barrier)
        for span in barrier.spans:
            for index, cell in self._cells(resource, *span):  # this also cuts runs at the barrier's edges
                if transfers and barrier.src_family != queue:
                    self._acquire(cell, resource, index, operation)
                else:
                    self._transition(cell, resource, index, barrier)
                    if not transfers and barrier.old_layout == barrier.new_layout:
                        continue
                    self._claim(cell, resource, index, queue)
                    cell.release = operation if transfers else None
                    if transfers and resource.concurrent:
                        self._report("ownership", resource, index, "a concurrent resource is released")
                self._after_everything(cell, resource, index, operation)
                cell.writes, cell.reads = (operation,), ()

    def _transition(self, cell, resource, index, barrier):
        if barrier.old_layout == barrier.new_layout:  # then their values are ignored
            return
        if barrier.old_layout == Layout.UNDEFINED:
            cell.contents = 0
        elif barrier.old_layout != cell.layout:
            stated, actual = Layout(barrier.old_layout).name, Layout(cell.layout).name
            self._report("layout", resource, index, f"a barrier takes it as {stated} while it is {actual}")
        cell.layout = barrier.new_layout

    def _acquire(self, cell, resource, index, operation):
        barrier = operation.barrier
        if barrier.dst_family != operation.queue:
            self._report("ownership", resource, index, "a transfer runs on neither of its families")
        elif not cell.release:
            self._report("ownership", resource, index, "acquired without a release")
        elif cell.release.barrier[4:] != barrier[4:]:
            self._report(
                "ownership", resource, index, f"the acquire differs from the release at {cell.release.position}"
            )
        cell.release, cell.owner = None, operation.queue

    # ---- Hazards

    def _after_writes(self, cell, resource, index, operation):
        for write in cell.writes:
            if not self._sees(operation, write, resource, index):
                self._report("hazard", resource, index, f"{operation} does not see the write by {write}")

    def _after_everything(self, cell, resource, index, operation):
        # A later read saw the writes, so whatever waits for that read also follows their availability.
        if cell.writes and not (cell.reads and cell.reads[-1].position > cell.writes[0].position):
            self._after_writes(cell, resource, index, operation)
        for read in cell.reads:
            if not self._waits(operation, read):
                self._report("hazard", resource, index, f"{operation} does not wait for the read by {read}")

    def _between(self, earlier, later):
        events = self.events
        for position in range(earlier.position + 1, later.position):
            if type(events[position]) is not Command:
                yield events[position]

    def _waits(self, later, earlier):
        """Whether there is an execution dependency."""
        done = Reach()
        done.own[earlier.queue] = earlier.stage
        for event in self._between(earlier, later):
            if done.precedes(later):
                return True
            if type(event) is BarrierCall:
                for barrier in [b for b in event.barriers if done.within(event.queue, b.src_stage)]:
                    done.extend(event.queue, barrier.dst_stage)
            else:
                done.follow(event)
        return done.precedes(later)

    def _sees(self, later, write, resource, cell):
        """Whether there is a memory dependency."""
        done, available, on_host = Reach(), Reach(), Reach()

        def made_available(barrier, queue):
            mine = _makes_available(barrier, queue, write) and _covers(barrier, resource, cell)
            return mine or available.within(queue, barrier.src_stage)

        def made_visible(barrier, queue):
            if not (_makes_visible(barrier, queue, later) and _covers(barrier, resource, cell)):
                return False
            on_host.through(barrier, queue)
            return later.queue != HOST

        if write.position == later.position:
            return False
        if write.barrier:
            if later.queue == write.queue and _only_transitions(write.barrier) and _only_transitions(later.barrier):
                return True  # the transitions of one queue run in submission order
            available.through(write.barrier, write.queue)
            if not later.barrier and made_visible(write.barrier, write.queue):
                return True
        else:
            done.own[write.queue] = write.stage

        for event in self._between(write, later):
            queue = event.queue
            if type(event) is BarrierCall:
                chains = [
                    (barrier, done.within(queue, barrier.src_stage), made_available(barrier, queue))
                    for barrier in event.barriers
                ]
                for barrier, is_done, is_available in chains:
                    if is_done:
                        done.extend(queue, barrier.dst_stage)
                    if is_available:
                        available.through(barrier, queue)
                        if not later.barrier and made_visible(barrier, queue):
                            return True
                continue
            if type(event) is Signal and done.within(queue, event.stage):
                available.signals.setdefault(event.semaphore, event.value)
            on_host.follow(event)
            if available.follow(event) & later.stage and queue == later.queue != HOST:
                return True
        if later.barrier:  # what is available is visible to a transition
            return made_available(later.barrier, later.queue) or available.precedes(later)
        return later.queue == HOST and on_host.host


@cache
def _ordered_group(access):
    """Accesses of one group may meet in one command: rasterization order, a shader's own care, or separate regions."""
    groups = ("ATTACHMENT", "STORAGE", "TRANSFER", "ACCELERATION")
    return next((group for group in groups if group in names(Access, access)), access)


def _apart(first, second):
    return first and second and any(a.stop <= b.start or b.stop <= a.start for a, b in zip(first, second, strict=True))


def faults(events, boxes=True):
    checker = Checker(boxes)
    return checker.feed(events) + checker.unmatched_releases()


def longest_chain(commands):
    """The most commands in a row of which each conflicts with the one before."""

    def conflict(a, b):
        if a.resource is not b.resource or a.stop <= b.start or b.stop <= a.start:
            return False
        return (a.access | b.access) & WRITES or (a.layout != b.layout and None not in (a.layout, b.layout))

    depths = []
    for command in commands:
        earlier = zip(commands, depths, strict=False)
        behind = [depth for other, depth in earlier if any(conflict(a, b) for a in other.uses for b in command.uses)]
        depths.append(1 + max(behind, default=0))
    return max(depths, default=0)
