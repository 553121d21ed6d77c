"""Sums up a loaded batch as the uses of one step, so that it can be planned once and run from any state.

On entry, each range is used with every access that the batch makes of it, in the layout that it first needs. The
barrier for that covers all that came before, so the batch's own barriers are planned from untouched cells. On
exit, a second step notes the layouts that the batch leaves behind.

While they are summed, cells hold the accesses in `read`, the first and last layouts in `wanted_layout` and `layout`,
and the number of the first step in `written_at`.
"""

from __future__ import annotations

import cython
from cython import pointer, sizeof
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync.grid import isolate, next_run, rejoin
from cython.cimports.pumice.sync.records import ASSUME, NOBODY, OVERWRITE, PLAIN, Cell, Claim, Lane, Plan, Use
from cython.cimports.pumice.sync.steps import StepList

from pumice.sync import access

WRITES = cython.declare(uint64_t, access.WRITES)
ANY_WRITE = cython.declare(uint64_t, access.ANY_WRITE)
OUTSIDE = cython.declare(uint64_t, access.HOST_READ | access.PRESENT)
MOST_RANGES = cython.declare(cython.Py_ssize_t, 8)  # a buffer with more is used from its first to its last


def can_summarize(steps: StepList) -> cython.bint:
    """Not if it hands a resource to another queue, the host or untracked code."""
    for index in range(steps.uses.count):
        use: pointer[Use] = steps.uses.at + index
        if use.begin < use.end and (use.kind > OVERWRITE or use.access & OUTSIDE or use.layout < 0):
            return False
    return bool(not steps.host_reads)


def add_entry(plan: pointer[Plan], summary: StepList) -> cython.int:
    for index in range(plan.lanes.count):
        slot: uint32_t = plan.lanes.at[index].first
        while slot < plan.lanes.at[index].last:
            memset(plan.cells.at + slot, 0, sizeof(Cell))
            slot = next_run(plan, slot)
    for step in range(plan.entries.count):
        for claim in range(plan.entries.at[step].first_claim, plan.entries.at[step].last_claim):
            _sum(plan, plan.claims.at + claim, step)
    for index in range(plan.lanes.count):
        _enter_lane(plan, plan.lanes.at + index, summary)
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _is_summed_whole(plan: pointer[Plan], lane: pointer[Lane]) -> cython.bint:
    """Whether it is a buffer with claims so wide that visiting their runs could take quadratic time."""
    return bool(not lane.ledger.mips and lane.widest > plan.many)


@cython.cfunc
def _sum(plan: pointer[Plan], claim: pointer[Claim], step: uint64_t) -> cython.int:
    use: pointer[Use] = claim.use
    lane: pointer[Lane] = plan.lanes.at + claim.lane
    if _is_summed_whole(plan, lane):
        plan.cells.at[lane.first].read |= use.access
        return 0
    isolate(plan, claim.first, claim.last)
    slot: uint32_t = claim.first
    while slot < claim.last:
        cell: pointer[Cell] = plan.cells.at + slot
        if not cell.read:
            cell.wanted_layout, cell.written_at = use.layout, step
        elif use.layout != cell.layout and not (cell.read | use.access) & WRITES:
            cell.read |= ANY_WRITE  # a change of layout must follow earlier readers, as a write does
        cell.wanted_kept |= cell.written_at == step and use.kind == PLAIN
        cell.written_at = 0 if cell.wanted_kept else cell.written_at  # it no longer matters, and runs can rejoin
        cell.read |= use.access
        cell.layout = use.layout
        slot = next_run(plan, slot)
    rejoin(plan, lane, claim.first, claim.last)
    return 0


@cython.cfunc
def _enter_lane(plan: pointer[Plan], lane: pointer[Lane], summary: StepList) -> cython.int:
    first: cython.Py_ssize_t = summary.uses.count
    last: pointer[Use] = cython.NULL
    accesses: uint64_t = 0
    slot: uint32_t = lane.first
    while slot < lane.last:
        cell: pointer[Cell] = plan.cells.at + slot
        begin: uint64_t = plan.edges.at[slot]
        slot = next_run(plan, slot)
        kind: uint8_t = PLAIN if cell.wanted_kept else OVERWRITE
        accesses |= cell.read
        follows: cython.bint = last != cython.NULL and last.end == begin and last.kind == kind
        if follows and last.access == cell.read and last.layout == cell.wanted_layout:
            last.end = plan.edges.at[slot]
        elif cell.read:
            last = summary.add(lane.ledger, begin, plan.edges.at[slot], cell.read, cell.wanted_layout, kind)
    if _is_summed_whole(plan, lane) or (not lane.ledger.mips and summary.uses.count > first + MOST_RANGES):
        summary.cut(first, summary.ops.count)
        summary.add(lane.ledger, lane.low, lane.high, accesses, 0, PLAIN)
    return 0


def add_exit(plan: pointer[Plan], summary: StepList) -> cython.int:
    """Follows `add_entry`."""
    for index in range(plan.lanes.count):
        lane: pointer[Lane] = plan.lanes.at + index
        slot: uint32_t = lane.first
        while slot < lane.last:
            cell: pointer[Cell] = plan.cells.at + slot
            begin: uint64_t = plan.edges.at[slot]
            slot = next_run(plan, slot)
            if cell.layout != cell.wanted_layout:
                summary.add(lane.ledger, begin, plan.edges.at[slot], cell.read, cell.layout, ASSUME)
    return 0


def reset_cells(plan: pointer[Plan]) -> cython.int:
    """Leaves the grid as the entry's barrier would, for the batch to be tracked. That plan must not be committed."""
    for index in range(plan.lanes.count):
        slot: uint32_t = plan.lanes.at[index].first
        while slot < plan.lanes.at[index].last:
            cell: pointer[Cell] = plan.cells.at + slot
            layout: cython.int = cell.wanted_layout
            memset(cell, 0, sizeof(Cell))
            cell.layout, cell.writer, cell.owner, cell.defined = layout, NOBODY, NOBODY, True
            slot = next_run(plan, slot)
    return 0
