"""Plans one batch: the lists of one submit that run on one queue.

`load` lays the batch on the grid, and surveys it for implicit work that must come first. Once that is among its steps,
`solve` schedules and tracks it, and after the queue has taken it, `commit` makes the new state real.
"""

from __future__ import annotations

from typing import NamedTuple

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.cpython.time import perf_counter
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.pumice.sync import grid, table_plan, tracker
from cython.cimports.pumice.sync import records as sync
from cython.cimports.pumice.sync import schedule as scheduler
from cython.cimports.pumice.sync.records import Barrier, Cell, Claim, Entry, Lane, Plan, Run, Use
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.steps import StepList
from cython.cimports.pumice.sync.support import extend, free_all

from pumice.errors import UsageError
from pumice.sync import access as accesses
from pumice.sync.access import ANY_READ, UNDEFINED
from pumice.sync.resource_state import Handover
from pumice.sync.steps import Origin, UseRecord

EXTERNAL_QUEUE = sync.EXTERNAL
WRITES = cython.declare(uint64_t, accesses.WRITES)
HAZARDS = ("read after write", "write after read", "write after write", "layout change", "ownership transfer")


class Survey:
    """What a batch needs done before it can run."""

    def __init__(self) -> None:
        self.blank: list[tuple[ResourceState, int, int]] = []  # ranges to zero
        self.foreign: dict[int, list[UseRecord]] = {}  # by the queue that owns them, ranges and their first use here
        self.handed: list[ResourceState] = []  # resources with a release that has no acquire yet
        self.claimed: ResourceState | None = None  # one that another thread is in the middle of writing or reading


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
    seconds: float  # spent planning

    def __init__(self, reorder: cython.bint) -> None:
        self.plan.reorder, self.plan.many = reorder, sync.MANY
        self.lists: list[StepList] = []

    def set_many(self, many: uint32_t) -> None:
        """Lets small programs take the ways that large ones do."""
        self.plan.many = many

    def __dealloc__(self) -> None:
        plan: pointer[Plan] = address(self.plan)
        free_all(plan.entries.at, plan.claims.at, plan.lanes.at, plan.bounds.at, plan.edges.at, plan.starts.at)
        free_all(plan.busy_words.at, plan.cells.at, plan.nodes.at, plan.order.at, plan.levels.at, plan.memory.at)
        free_all(plan.barriers.at, plan.reasons.at, plan.recorded_entries.at, plan.recorded_claims.at)
        free_all(plan.added_uses.at, plan.tables.at, plan.changes.at)

    def load(
        self, lists: list[StepList], queue: uint8_t, allowed: uint64_t, value: uint64_t, explain: cython.bint
    ) -> Survey | None:
        start: cython.double = perf_counter()
        plan: pointer[Plan] = address(self.plan)
        self._enter(lists, queue, allowed, value)
        plan.explain = explain
        if plan.has_tables:
            table_plan.expand(plan)
        grid.build(plan, True)
        survey = self._survey_lanes()
        self.seconds += perf_counter() - start
        return survey

    def load_alone(self, lists: list[StepList], queue: uint8_t, allowed: uint64_t) -> None:
        """Lays a batch on the grid with no implicit work, and with its tables as plain resources: for a summary."""
        self._enter(lists, queue, allowed, 1)
        self.plan.has_tables = self.plan.explain = False
        grid.build(address(self.plan), False)

    def _enter(self, lists: list[StepList], queue: uint8_t, allowed: uint64_t, value: uint64_t) -> None:
        plan: pointer[Plan] = address(self.plan)
        plan.queue, plan.allowed, plan.value, plan.settled = queue, allowed, value, value
        plan.entries.count = plan.claims.count = plan.host_reads = plan.has_tables = plan.after_idle = 0
        table_plan.roll_back(plan)
        self.lists = lists
        groups: uint32_t = 0
        source: uint32_t
        steps: StepList
        for source, steps in enumerate(lists):
            _enter_steps(plan, steps, source, groups)
            groups += steps.groups

    def unload(self) -> None:
        """Forgets the batch, whether or not it was committed."""
        table_plan.roll_back(address(self.plan))
        self.lists = []

    def _survey_lanes(self) -> Survey | None:
        plan: pointer[Plan] = address(self.plan)
        survey: Survey | None = None
        for index in range(plan.lanes.count):
            resource: ResourceState = cast(ResourceState, plan.lanes.at[index].ledger.track)
            if resource.unavailable is not None:
                raise UsageError(f"{resource.label} {resource.unavailable}")
            claimed: cython.bint = resource.is_claimed_elsewhere()
            if plan.lanes.at[index].unsettled or resource.handovers or claimed:
                survey = Survey() if survey is None else survey
                if resource.handovers and resource.ledger.lane == index:
                    survey.handed.append(resource)
                if claimed:
                    survey.claimed = resource
        if survey is None or survey.claimed is not None:
            return survey
        for index in range(plan.claims.count):
            if plan.lanes.at[plan.claims.at[index].lane].unsettled and plan.claims.at[index].use.kind != sync.PASSIVE:
                self._survey(plan.claims.at + index, survey)
        return survey if survey.blank or survey.foreign or survey.handed else None

    def _survey(self, claim: pointer[Claim], survey: Survey) -> None:
        """Records ranges that are uninitialised or owned by another queue, and marks them so that each counts once."""
        plan: pointer[Plan] = address(self.plan)
        lane: pointer[Lane] = plan.lanes.at + claim.lane
        use: pointer[Use] = claim.use
        resource = cast(object, use.ledger.track)
        if not use.ledger.mips and not plan.cells.at[lane.first].defined:
            # A buffer is zeroed whole, which spares fills any unaligned edges.
            if use.kind != sync.OVERWRITE or use.end - use.begin < use.ledger.length:
                survey.blank.append((resource, 0, use.ledger.length))
            plan.cells.at[lane.first].defined = True
            lane.unsettled = False
            return

        grid.isolate(plan, claim.first, claim.last)
        slot: uint32_t = claim.first
        while slot < claim.last:
            if lane.surveyed.begin <= slot < lane.surveyed.end:
                slot = grid.next_run(plan, lane.surveyed.end - 1)
                continue
            cell: pointer[Cell] = plan.cells.at + slot
            begin: uint64_t = plan.edges.at[slot]
            following: uint32_t = grid.next_run(plan, slot)
            if not cell.defined and use.kind != sync.OVERWRITE:
                survey.blank.append((resource, begin, plan.edges.at[following]))
            if cell.owner != sync.NOBODY and cell.owner != plan.queue:
                if use.kind == sync.OVERWRITE and cell.owner != sync.EXTERNAL:
                    cell.layout = UNDEFINED  # contents that don't matter need no transfer
                elif use.kind != sync.ACQUIRE:
                    passing: cython.bint = use.kind > sync.OVERWRITE  # a release or a note, which itself reads nothing
                    layout = cell.layout if use.layout < 0 or passing else use.layout
                    access = ANY_READ if passing else use.access
                    wanted = UseRecord(resource, begin, plan.edges.at[following], access, layout)
                    survey.foreign.setdefault(cell.owner, []).append(wanted)
                cell.owner = plan.queue
            cell.defined = True
            grid.rejoin(plan, lane, slot, following)
            slot = grid.next_run(plan, slot)
        if claim.first <= lane.surveyed.end and lane.surveyed.begin <= claim.last:
            lane.surveyed = Run(begin=min(lane.surveyed.begin, claim.first), end=max(lane.surveyed.end, claim.last))
        elif claim.last - claim.first > lane.surveyed.end - lane.surveyed.begin:
            lane.surveyed = Run(begin=claim.first, end=claim.last)

    def solve(self) -> cython.int:
        start: cython.double = perf_counter()
        scheduler.schedule(address(self.plan))
        tracker.track(address(self.plan))
        self.seconds += perf_counter() - start
        return 0

    def count_levels(self) -> int:
        scheduler.schedule(address(self.plan))
        return int(self.plan.levels.count)

    def entry_stages(self, resource: ResourceState) -> int:
        """The stages at which the solved batch first touches a swapchain's image, or 0 if it doesn't."""
        touched: cython.bint = resource.ledger.plan_serial == self.plan.serial
        return int(self.plan.lanes.at[resource.ledger.lane].entry_stages) if touched else 0

    def commit(self, completed: pointer[uint64_t]) -> None:
        """Makes the planned state real. `completed` is how far each queue is known to have got."""
        plan: pointer[Plan] = address(self.plan)
        start: cython.double = perf_counter()
        grid.commit(plan, completed)
        plan.changes.count = 0
        self.seconds += perf_counter() - start
        for index in range(plan.barriers.count):
            barrier: pointer[Barrier] = plan.barriers.at + index
            if barrier.hazard == sync.OWNER_CHANGE and barrier.dst_queue != sync.EXTERNAL:
                _note_handover(barrier, barrier.src_queue == plan.queue)

    def explain(self) -> tuple[list[PlannedStep], list[Reason]]:
        """The solved batch for a trace: its steps in the order emitted, and each barrier before merging."""
        plan: pointer[Plan] = address(self.plan)
        steps, reasons = [], []
        for index in range(plan.order.count):
            entry: pointer[Entry] = plan.entries.at + plan.order.at[index]
            source: StepList = self.lists[entry.source]
            uses = []
            for claim in range(entry.first_claim, entry.last_claim):
                use: pointer[Use] = plan.claims.at[claim].use
                if use.kind != sync.PASSIVE:
                    uses.append(UseRecord(cast(object, use.ledger.track), use.begin, use.end, use.access, use.layout))
            if entry.kind == sync.RECORDED:
                steps.append(PlannedStep(entry.level, source.origin(entry.step - source.steps.at), uses, source.name))
            elif entry.kind == sync.RESTORE:
                table = cast(ResourceState, plan.claims.at[entry.first_claim].use.ledger.track)
                steps.append(PlannedStep(entry.level, Origin(f"restore {table.label}"), uses, None))
        for index in range(plan.reasons.count):
            b: pointer[Barrier] = plan.reasons.at + index
            resource = cast(object, b.ledger.track) if b.ledger else None
            change = (b.old_layout, b.new_layout, b.src_queue, b.dst_queue)
            reasons.append(Reason(b.level, resource, b.begin, b.end, HAZARDS[b.hazard], b.masks, *change))
        return steps, reasons


@cython.cfunc
def _enter_steps(plan: pointer[Plan], steps: StepList, source: uint32_t, groups: uint32_t) -> None:
    first: cython.Py_ssize_t = extend(address(plan.entries), steps.steps.count)
    claims: cython.Py_ssize_t = extend(address(plan.claims), steps.uses.count)
    use: cython.Py_ssize_t = 0
    for index in range(steps.steps.count):
        entry: pointer[Entry] = plan.entries.at + first + index
        entry.step, entry.source, entry.first_claim = steps.steps.at + index, source, claims
        entry.kind = sync.RECORDED
        entry.ops_begin = steps.steps.at[index - 1].ops_end if index else 0
        while use < entry.step.uses_end:
            plan.claims.at[claims].use = steps.uses.at + use
            plan.claims.at[claims].key = _key(steps.uses.at + use, groups)
            claims += steps.uses.at[use].begin < steps.uses.at[use].end
            plan.has_tables |= steps.uses.at[use].ledger.memberships != NULL
            use += 1
        entry.last_claim = claims
    plan.claims.count = claims
    plan.has_tables |= steps.table_uses.count > 0
    plan.host_reads |= steps.host_reads


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _key(use: pointer[Use], groups: uint32_t) -> int32_t:
    """Groups are numbered on from those of earlier lists, which know nothing of this one's texels."""
    if use.group:
        return sync.FIRST_GROUP - cast(int32_t, groups + use.group)
    return sync.EXCLUSIVE if use.access & WRITES or use.kind != sync.PLAIN else use.layout


@cython.cfunc
def _note_handover(barrier: pointer[Barrier], released: cython.bint) -> None:
    resource: ResourceState = cast(ResourceState, barrier.ledger.track)
    if released:
        fields = [barrier.begin, barrier.end, barrier.access, barrier.old_layout, barrier.new_layout]
        earlier = resource.handovers if isinstance(resource.handovers, list) else []
        # Handover's own constructor is Python code, in which Ctrl-C could cut the commit short.
        earlier.append(tuple.__new__(Handover, [*fields, barrier.src_queue, barrier.dst_queue]))
        resource.handovers = earlier
    elif resource.handovers:  # a batch acquires all that was handed to its queue
        resource.handovers = [handover for handover in resource.handovers if handover.dst_queue != barrier.dst_queue]
