"""Plans one batch: the lists of one submit that run on one queue.

`load` lays the batch on the grid and names the chores that must come first. Once those are steps of the batch too,
`solve` schedules and tracks it, and after the queue has taken it, `commit` makes the new state real.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import cython
from cython import address, cast, pointer
from cython.cimports.cpython.time import perf_counter
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.pumice.sync import grid
from cython.cimports.pumice.sync import records as sync
from cython.cimports.pumice.sync.records import Barrier, Cell, Claim, Entry, Lane, Plan, Use
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.schedule import schedule
from cython.cimports.pumice.sync.steps import StepList
from cython.cimports.pumice.sync.support import extend, free_all
from cython.cimports.pumice.sync.tracker import track

from pumice.errors import UsageError
from pumice.sync.access import ANY_READ, UNDEFINED
from pumice.sync.resource_state import Handover
from pumice.sync.steps import Origin, UseRecord

EXTERNAL_QUEUE = sync.EXTERNAL
HAZARDS = ("read after write", "write after read", "write after write", "layout change", "ownership transfer")


class Chores:
    """What a batch needs done before it can run."""

    def __init__(self) -> None:
        self.blank: list[tuple[ResourceState, int, int]] = []  # ranges to zero
        self.foreign: dict[int, list[UseRecord]] = {}  # by the queue that owns them, ranges and their first use here
        self.handed: list[ResourceState] = []  # resources with a release that has no acquire yet


class PlannedStep(NamedTuple):
    level: int
    origin: Origin
    uses: list[UseRecord]
    list_name: str | None


class Reason(NamedTuple):
    """One barrier before merging. Masks are Vulkan's, and staging memory has no track."""

    level: int
    track: ResourceState | None
    begin: int
    end: int
    hazard: str
    masks: dict[str, int]
    old_layout: int
    new_layout: int
    src_queue: int
    dst_queue: int


class Planner:
    plan: Plan
    seconds: float  # spent in load, solve and commit

    def __init__(self, reorder: cython.bint) -> None:
        self.plan.reorder = reorder
        self.lists: list[Any] = []

    def __dealloc__(self) -> None:
        plan: pointer[Plan] = address(self.plan)
        free_all(plan.entries.at, plan.claims.at, plan.lanes.at, plan.bounds.at, plan.edges.at, plan.starts.at)
        free_all(plan.busy_words.at, plan.cells.at, plan.nodes.at, plan.order.at, plan.levels.at, plan.memory.at)
        free_all(plan.barriers.at, plan.reasons.at)

    def load(
        self, lists: Sequence[Any], queue: uint8_t, allowed: uint64_t, value: uint64_t, explain: cython.bint
    ) -> Chores | None:
        start: cython.double = perf_counter()
        plan: pointer[Plan] = address(self.plan)
        plan.queue, plan.allowed, plan.value, plan.explain = queue, allowed, value, explain
        plan.settled = value
        plan.entries.count = plan.claims.count = plan.host_reads = 0
        self.lists = list(lists)
        for source, steps in enumerate(self.lists):
            _enter(plan, steps, source)
        grid.build(plan)
        chores = self._chores()
        self.seconds += perf_counter() - start
        return chores

    def _chores(self) -> Chores | None:
        plan: pointer[Plan] = address(self.plan)
        chores = None
        for index in range(plan.lanes.count):
            resource: ResourceState = cast(ResourceState, plan.lanes.at[index].ledger.track)
            if resource.barred is not None:
                raise UsageError(f"{resource.label} {resource.barred}")
            if plan.lanes.at[index].unsettled or resource.handovers:
                chores = chores or Chores()
                if resource.handovers:
                    chores.handed.append(resource)
        if chores is None:
            return None
        for index in range(plan.claims.count):
            if plan.lanes.at[plan.claims.at[index].lane].unsettled:
                self._survey(plan.claims.at + index, chores)
        return chores if chores.blank or chores.foreign or chores.handed else None

    def _survey(self, claim: pointer[Claim], chores: Any) -> None:
        """Notes what a claim finds blank or foreign, and settles those cells so that later claims don't."""
        plan: pointer[Plan] = address(self.plan)
        lane: pointer[Lane] = plan.lanes.at + claim.lane
        use: pointer[Use] = claim.use
        resource = cast(object, use.ledger.track)
        if not use.ledger.mips and not plan.cells.at[lane.first].defined:
            # A buffer is zeroed whole, which spares fills any unaligned edges.
            if use.kind != sync.OVERWRITE or use.end - use.begin < use.ledger.length:
                chores.blank.append((resource, 0, use.ledger.length))
            plan.cells.at[lane.first].defined = True
            lane.unsettled = False
            return

        grid.isolate(plan, claim.first, claim.last)
        slot: uint32_t = claim.first
        while slot < claim.last:
            cell: pointer[Cell] = plan.cells.at + slot
            begin: uint64_t = plan.edges.at[slot]
            slot = grid.next_run(plan, slot)
            if not cell.defined and use.kind != sync.OVERWRITE:
                chores.blank.append((resource, begin, plan.edges.at[slot]))
            if cell.owner != sync.NOBODY and cell.owner != plan.queue:
                if use.kind == sync.OVERWRITE and cell.owner != sync.EXTERNAL:
                    cell.layout = UNDEFINED  # contents that don't matter need no transfer
                elif use.kind != sync.ACQUIRE:
                    passing: cython.bint = use.kind > sync.OVERWRITE  # a release or a note, which itself reads nothing
                    layout = cell.layout if use.layout < 0 or passing else use.layout
                    access = ANY_READ if passing else use.access
                    wanted = UseRecord(resource, begin, plan.edges.at[slot], access, layout)
                    chores.foreign.setdefault(cell.owner, []).append(wanted)
                cell.owner = plan.queue
            cell.defined = True
        grid.rejoin(plan, lane, claim.first, claim.last)

    def solve(self) -> cython.int:
        start: cython.double = perf_counter()
        schedule(address(self.plan))
        track(address(self.plan))
        self.seconds += perf_counter() - start
        return 0

    def count_levels(self) -> int:
        schedule(address(self.plan))
        return int(self.plan.levels.count)

    def entry_stages(self, resource: ResourceState) -> int:
        """The stages at which the solved batch first touches a swapchain's image, or 0 if it doesn't."""
        touched: cython.bint = resource.ledger.plan_serial == self.plan.serial
        return int(self.plan.lanes.at[resource.ledger.lane].entry_stages) if touched else 0

    def commit(self, completed: Sequence[int]) -> None:
        """Makes the planned state real. `completed` is how far each queue is known to have got."""
        plan: pointer[Plan] = address(self.plan)
        values = cython.declare(uint64_t[3], [0, 0, 0])
        for queue, value in enumerate(completed):
            values[queue] = value
        start: cython.double = perf_counter()
        grid.commit(plan, values)
        self.seconds += perf_counter() - start
        for index in range(plan.barriers.count):
            barrier: pointer[Barrier] = plan.barriers.at + index
            if barrier.hazard == sync.OWNER_CHANGE and barrier.dst_queue != sync.EXTERNAL:
                _note_handover(barrier, barrier.src_queue == plan.queue)

    def unload(self) -> None:
        self.lists = []

    def explain(self) -> tuple[list[PlannedStep], list[Reason]]:
        """The solved batch for a trace: its steps in the order emitted, and each barrier before merging."""
        plan: pointer[Plan] = address(self.plan)
        steps, reasons = [], []
        for index in range(plan.order.count):
            entry: pointer[Entry] = plan.entries.at + plan.order.at[index]
            source: StepList = self.lists[entry.source]
            number: cython.Py_ssize_t = entry.step - source.steps.at
            uses = source.records(source.steps.at[number - 1].uses_end if number else 0, entry.step.uses_end)
            uses = [use for use in uses if use.begin < use.end]
            steps.append(PlannedStep(entry.level, source.origin(number), uses, source.name))
        for index in range(plan.reasons.count):
            b: pointer[Barrier] = plan.reasons.at + index
            resource = cast(object, b.ledger.track) if b.ledger else None
            change = (b.old_layout, b.new_layout, b.src_queue, b.dst_queue)
            reasons.append(Reason(b.level, resource, b.begin, b.end, HAZARDS[b.hazard], b.masks, *change))
        return steps, reasons


@cython.cfunc
def _enter(plan: pointer[Plan], steps: StepList, source: uint32_t) -> None:
    first: cython.Py_ssize_t = extend(address(plan.entries), steps.steps.count)
    claims: cython.Py_ssize_t = extend(address(plan.claims), steps.uses.count)
    use: cython.Py_ssize_t = 0
    for index in range(steps.steps.count):
        entry: pointer[Entry] = plan.entries.at + first + index
        entry.step, entry.source, entry.first_claim = steps.steps.at + index, source, claims
        entry.ops_begin = steps.steps.at[index - 1].ops_end if index else 0
        while use < entry.step.uses_end:
            plan.claims.at[claims].use = steps.uses.at + use
            claims += steps.uses.at[use].begin < steps.uses.at[use].end
            use += 1
        entry.last_claim = claims
    plan.claims.count = claims
    plan.host_reads |= steps.host_reads


@cython.cfunc
def _note_handover(barrier: pointer[Barrier], released: cython.bint) -> None:
    resource: ResourceState = cast(ResourceState, barrier.ledger.track)
    if released:
        fields = [barrier.begin, barrier.end, barrier.access, barrier.old_layout, barrier.new_layout]
        resource.handovers = resource.handovers or []
        # Handover's own constructor is Python code, in which Ctrl-C could cut the commit short.
        resource.handovers.append(tuple.__new__(Handover, [*fields, barrier.src_queue, barrier.dst_queue]))
    elif resource.handovers:  # a batch acquires all that was handed to its queue
        resource.handovers = [handover for handover in resource.handovers if handover.dst_queue != barrier.dst_queue]
