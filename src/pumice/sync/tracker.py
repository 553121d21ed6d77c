"""Derives the barriers and semaphore waits of a scheduled batch.

    new use                                  barrier
    read, the last write is visible to it    none
    read, not yet visible                    from the last write
    write after reads                        from the readers, stages only if one of them surely took place
    write after a write                      from that write
    layout change                            as a write, and it counts as one
    last used on another queue               a timeline wait, which makes everything visible
    in the first level, on an idle queue     none, unless the layout or the owner changes

The barriers of one call are unordered. So a level is tracked in two passes: the first merges what all its steps want
of each cell, and the second gives each cell at most one barrier. A barrier that changes neither layout nor owner
goes out as a global memory barrier, which is what drivers do with it anyway.

Claims that each visit many runs would take quadratic time. So in the first pass, wide claims with equal accesses visit
a run once between them. In the second, a read of many runs leaves one, whose state stands for them all.
"""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.pumice.sync import records as sync
from cython.cimports.pumice.sync import table_plan
from cython.cimports.pumice.sync.grid import isolate, list_claim, next_run, rejoin, run_of, sort_listed, unmark
from cython.cimports.pumice.sync.records import (
    Barrier,
    Barriers,
    Bound,
    Cell,
    Claim,
    Entry,
    Lane,
    Masks,
    Plan,
    Step,
    Use,
)
from cython.cimports.pumice.sync.support import extend, lowest_bit, prefetch

from pumice.sync import access

WRITES = cython.declare(uint64_t, access.WRITES)
HOST_READ = cython.declare(uint64_t, access.HOST_READ)
UNSURE = cython.declare(uint64_t, access.UNSURE)
SAME_LAYOUT = cython.declare(int32_t, access.SAME_LAYOUT)
UNDEFINED = cython.declare(int32_t, access.UNDEFINED)
TRACING = cython.declare(uint64_t, access.scope_of(access.BUILD_READ).accesses)
FEW_CELLS = cython.declare(cython.Py_ssize_t, 1024)
SCOPES = cython.declare(Masks[64])
for _bit, (_source, _destination) in enumerate(zip(access.SOURCES, access.DESTINATIONS, strict=True)):
    SCOPES[_bit].src_stages, SCOPES[_bit].src_accesses = _source
    SCOPES[_bit].dst_stages, SCOPES[_bit].dst_accesses = _destination


def track(plan: pointer[Plan]) -> cython.int:
    plan.memory.count = plan.barriers.count = plan.reasons.count = plan.bounds.count = 0
    memset(plan.waits, 0, sizeof(plan.waits))
    first: cython.Py_ssize_t = 0
    credited: cython.Py_ssize_t = 0
    entry: pointer[Entry]
    for level in range(plan.levels.count):
        last: cython.Py_ssize_t = plan.levels.at[level].order_end
        for place in range(first, last):
            _look_ahead(plan, place)
            entry = plan.entries.at + plan.order.at[place]
            if entry.kind >= sync.WAKE:
                table_plan.wake(plan, entry)
            for claim in range(entry.first_claim, entry.last_claim):
                _want(plan, plan.claims.at + claim, level)
        if plan.bounds.count:
            _want_wide(plan)
        for place in range(first, last if plan.has_tables else first):
            if plan.entries.at[plan.order.at[place]].kind == sync.RESTORE:
                table_plan.widen(plan, plan.entries.at + plan.order.at[place])
        for place in range(first, last):
            _look_ahead(plan, place)
            entry = plan.entries.at + plan.order.at[place]
            for claim in range(entry.first_claim, entry.last_claim):
                _grant(plan, plan.claims.at + claim, level, entry.step.fence)
            if entry.step.shows:
                _credit(plan, entry.step, credited, place)
                credited = place
        for place in range(first, last if plan.has_tables else first):
            if plan.entries.at[plan.order.at[place]].kind == sync.RESTORE:
                table_plan.join(plan, plan.entries.at + plan.order.at[place])
        if level == plan.levels.count - 1:
            _show_host(plan, level)
        plan.levels.at[level].memory_end = plan.memory.count
        plan.levels.at[level].barriers_end = plan.barriers.count
        first = last
    return 0


def _look_ahead(plan: pointer[Plan], place: cython.Py_ssize_t) -> None:
    """Steps visit a large grid in no order, so without this each would wait for memory."""
    if plan.cells.count > FEW_CELLS and place + 16 < plan.order.count:
        entry: pointer[Entry] = plan.entries.at + plan.order.at[place + 16]
        for claim in range(entry.first_claim, min(entry.last_claim, entry.first_claim + 4)):
            near = cast(cython.p_char, plan.cells.at + plan.claims.at[claim].first)
            for half in range(3):
                prefetch(near + half * (sizeof(Cell) - 1) // 2)
            prefetch(plan.edges.at + plan.claims.at[claim].first)


def _want(plan: pointer[Plan], claim: pointer[Claim], level: uint32_t) -> cython.int:
    use: pointer[Use] = claim.use
    isolate(plan, claim.first, claim.last)
    if use.kind <= sync.OVERWRITE:
        if claim.last - claim.first > plan.many and use.layout != SAME_LAYOUT:
            return list_claim(plan, claim, claim.first)
        return _want_slots(plan, use, claim.first, claim.last)
    if use.kind == sync.ACQUIRE:
        barrier: Barrier = _barrier(plan, use, claim.first, claim.last, level)
        barrier.masks = _masks(0, 0, use.access, use.access)
        barrier.old_layout, barrier.src_queue, barrier.hazard = use.old_layout, use.peer, sync.OWNER_CHANGE
        _emit(plan, address(barrier))
    slot: uint32_t = claim.first
    while slot < claim.last:
        cell: pointer[Cell] = plan.cells.at + slot
        following: uint32_t = next_run(plan, slot)
        if use.kind == sync.RELEASE:
            _release(plan, use, slot, following, level)
        elif use.kind == sync.ACQUIRE:
            _wait_for_users(plan, cell)
            _note_write(plan, cell, use.access)
            cell.visible, cell.owner = use.access, sync.NOBODY if use.ledger.shared else plan.queue
        elif use.kind == sync.ASSUME:
            _assume(plan, cell, use.access)
            cell.layout = cell.layout if use.layout == SAME_LAYOUT else use.layout
        slot = following
    return 0


def _want_slots(plan: pointer[Plan], use: pointer[Use], slot: uint32_t, last: uint32_t) -> cython.int:
    while slot < last:
        cell: pointer[Cell] = plan.cells.at + slot
        cell.wanted |= use.access
        cell.wanted_layout = cell.layout if use.layout == SAME_LAYOUT else use.layout
        cell.wanted_kept |= use.kind == sync.PLAIN
        slot = next_run(plan, slot)
    return 0


def _want_wide(plan: pointer[Plan]) -> cython.int:
    """Takes the listed claims from left to right, and skips the slots that already want all their accesses."""
    reached = cython.declare(uint32_t[64])  # by the plain uses of each access so far
    memset(reached, 0, sizeof(reached))
    count: cython.Py_ssize_t = plan.bounds.count
    in_order: pointer[Bound] = sort_listed(plan)
    for index in range(count):
        claim = cast(pointer[Claim], in_order[index].slot)
        first: uint32_t = claim.last
        accesses: uint64_t = claim.use.access
        while accesses:
            bit: cython.int = lowest_bit(accesses)
            first = min(first, max(reached[bit], claim.first))
            reached[bit] = max(reached[bit], claim.last if claim.use.kind == sync.PLAIN else 0)
            accesses &= accesses - 1
        if first < claim.last:
            _want_slots(plan, claim.use, first, claim.last)
    return 0


def _grant(plan: pointer[Plan], claim: pointer[Claim], level: uint32_t, fence: cython.bint) -> cython.int:
    lane: pointer[Lane] = plan.lanes.at + claim.lane
    slot: uint32_t = run_of(plan, claim.first)
    runs: uint32_t = 0
    while slot < claim.last:
        runs += 1
        cell: pointer[Cell] = plan.cells.at + slot
        following: uint32_t = next_run(plan, slot)
        if cell.wanted:
            barrier: Barrier = _barrier(plan, claim.use, slot, following, level)
            if cell.wanted & WRITES or cell.wanted_layout != cell.layout:
                _write(plan, lane, cell, address(barrier))
            else:
                _read(plan, cell, address(barrier))
            sure: cython.bint = cell.wanted & ~UNSURE and not (fence or lane.ledger.unsure)
            if sure and not cell.wanted & WRITES and not _troubles_layer(plan, cell):
                cell.visible |= WRITES  # a read saw the last write, so the next one need only wait for the readers
            cell.used_at[plan.queue] = plan.value
            cell.owner = sync.NOBODY if lane.ledger.shared else plan.queue
            cell.defined = True
            cell.wanted = cell.wanted_layout = cell.wanted_kept = 0
        slot = following
    if runs > plan.many and claim.use.kind == sync.PLAIN and not claim.use.access & WRITES:
        _merge_read_runs(plan, claim)
    if lane.widest > 1:  # or no claim would gain from it
        rejoin(plan, lane, claim.first, claim.last)
    return 0


def _merge_read_runs(plan: pointer[Plan], claim: pointer[Claim]) -> None:
    """Gives the runs that a claim has read one state, which waits for all that any of theirs would."""
    first: uint32_t = run_of(plan, claim.first)
    merged: pointer[Cell] = plan.cells.at + first
    slot: uint32_t = next_run(plan, first)
    while slot < claim.last:
        cell: pointer[Cell] = plan.cells.at + slot
        if not (merged.read and cell.read) or cell.layout != merged.layout:  # its step may write it too
            merged = cell
        else:
            if cell.writer != merged.writer:
                _adopt(plan, merged)
                _adopt(plan, cell)
            merged.written |= cell.written
            merged.read |= cell.read
            merged.visible &= cell.visible
            merged.written_at = max(merged.written_at, cell.written_at)
            for queue in range(sync.QUEUES):
                merged.used_at[queue] = max(merged.used_at[queue], cell.used_at[queue])
            unmark(plan, slot)
        slot = next_run(plan, slot)


def _adopt(plan: pointer[Plan], cell: pointer[Cell]) -> None:
    """Makes this queue a cell's writer. The batch has waited for the real one, which made that write visible."""
    if cell.writer != plan.queue:
        cell.written_at = 0 if cell.writer == sync.NOBODY else plan.value
        cell.writer, cell.written, cell.visible = plan.queue, 0, ~WRITES


def _troubles_layer(plan: pointer[Plan], cell: pointer[Cell]) -> cython.bint:
    """The validation layer checks a write against that of an unfinished submit as if no read had come between."""
    return bool(plan.unseen_reads or (cell.writer == plan.queue and plan.settled < cell.written_at < plan.value))


def _read(plan: pointer[Plan], cell: pointer[Cell], barrier: pointer[Barrier]) -> cython.int:
    if cell.writer == plan.queue:
        if unseen := cell.wanted & ~cell.visible:
            barrier.masks = _masks(cell.written, cell.written, unseen, unseen)
            barrier.old_layout = barrier.new_layout = cell.layout
            barrier.hazard = sync.READ_AFTER_WRITE
            _emit(plan, barrier)
            cell.visible |= unseen
    elif cell.writer < sync.QUEUES:
        plan.waits[cell.writer] = max(plan.waits[cell.writer], cell.written_at)
    cell.read |= cell.wanted & ~HOST_READ  # the host reads between submits, so no barrier can wait for it
    return 0


def _write(plan: pointer[Plan], lane: pointer[Lane], cell: pointer[Cell], barrier: pointer[Barrier]) -> cython.int:
    wanted: uint64_t = cell.wanted
    relayout: cython.bint = cell.wanted_layout != cell.layout
    local: cython.bint = cell.writer == plan.queue
    elsewhere: cython.bint = _wait_for_users(plan, cell)
    if cell.read:
        # The barrier before those reads made the last write available, and this one chains to it.
        unseen: uint64_t = wanted & ~cell.visible if local else 0
        barrier.masks = _masks(cell.read & plan.allowed, 0, wanted, wanted if relayout else unseen)
        barrier.hazard = sync.WRITE_AFTER_READ
    elif local and (relayout or wanted & ~cell.visible):
        barrier.masks = _masks(cell.written, cell.written, wanted, wanted)
        barrier.hazard = sync.WRITE_AFTER_WRITE if wanted & WRITES else sync.READ_AFTER_WRITE
    else:
        barrier.masks = _masks(0, 0, wanted, wanted)
        barrier.hazard = sync.LAYOUT_CHANGE

    if relayout and not barrier.masks.src_stages and (elsewhere or cell.writer == sync.EXTERNAL):
        barrier.masks.src_stages = barrier.masks.dst_stages  # chains the transition to the semaphore wait
        lane.entry_stages |= barrier.masks.dst_stages
    if relayout or barrier.masks.src_stages:
        barrier.old_layout = UNDEFINED if relayout and not cell.wanted_kept else cell.layout
        barrier.new_layout = cell.wanted_layout
        _emit(plan, barrier)

    cell.layout = cell.wanted_layout
    _note_write(plan, cell, wanted)
    if not wanted & WRITES:
        cell.read = cell.visible = wanted
    return 0


def _note_write(plan: pointer[Plan], cell: pointer[Cell], written: uint64_t) -> None:
    cell.written, cell.read, cell.visible = written, 0, 0
    cell.writer, cell.written_at = plan.queue, plan.value
    memset(cell.used_at, 0, sizeof(cell.used_at))  # this write follows them all, and stands for them
    cell.used_at[plan.queue] = plan.value


def _wait_for_users(plan: pointer[Plan], cell: pointer[Cell]) -> cython.bint:
    found: cython.bint = False
    for queue in range(sync.QUEUES):
        if queue != plan.queue and cell.used_at[queue]:
            plan.waits[queue] = max(plan.waits[queue], cell.used_at[queue])
            found = True
    return found


def _release(plan: pointer[Plan], use: pointer[Use], first: uint32_t, last: uint32_t, level: uint32_t) -> cython.int:
    cell: pointer[Cell] = plan.cells.at + first
    barrier: Barrier = _barrier(plan, use, first, last, level)
    own_write: uint64_t = cell.written if cell.writer == plan.queue else 0
    barrier.masks = _masks(cell.read & plan.allowed or own_write, 0 if cell.read else own_write, 0, 0)
    barrier.old_layout, barrier.dst_queue, barrier.hazard = cell.layout, use.peer, sync.OWNER_CHANGE
    _emit(plan, address(barrier))
    if use.ledger.shared:  # any queue may have used it
        _wait_for_users(plan, cell)
    _note_write(plan, cell, 0)
    cell.layout, cell.owner = use.layout, use.peer
    return 0


def _assume(plan: pointer[Plan], cell: pointer[Cell], made: uint64_t) -> None:
    """Adds an untracked access to whatever the next barrier waits for."""
    _wait_for_users(plan, cell)
    _note_write(plan, cell, (made | cell.written | cell.read) & plan.allowed)


def _credit(plan: pointer[Plan], step: pointer[Step], first: cython.Py_ssize_t, last: cython.Py_ssize_t) -> None:
    """Notes what a user's global barrier made visible, so that it isn't done twice.

    On a large grid that would take too long, so only what those places of the order have touched is noted.
    """
    if plan.cells.count <= FEW_CELLS:
        for index in range(plan.lanes.count):
            _show(plan, step, plan.lanes.at[index].first, plan.lanes.at[index].last)
        return
    for place in range(first, last):
        entry: pointer[Entry] = plan.entries.at + plan.order.at[place]
        for claim in range(entry.first_claim, entry.last_claim):
            _show(plan, step, run_of(plan, plan.claims.at[claim].first), plan.claims.at[claim].last)


def _show(plan: pointer[Plan], step: pointer[Step], slot: uint32_t, last: uint32_t) -> None:
    while slot < last:
        cell: pointer[Cell] = plan.cells.at + slot
        if cell.writer == plan.queue and not cell.written & ~step.flushes:
            cell.visible |= step.shows
        slot = next_run(plan, slot)


def _show_host(plan: pointer[Plan], level: uint32_t) -> cython.int:
    """Ends the batch with one barrier for all that it wrote to mappable memory, so that reading needs only a wait."""
    barrier = cython.declare(Barrier)
    memset(address(barrier), 0, sizeof(Barrier))
    barrier.level, barrier.hazard = level, sync.READ_AFTER_WRITE
    if plan.host_reads:
        barrier.masks = _masks(plan.host_reads, plan.host_reads, HOST_READ, HOST_READ)
        _emit(plan, address(barrier))
    for index in range(plan.lanes.count):
        lane: pointer[Lane] = plan.lanes.at + index
        slot: uint32_t = lane.first
        while lane.ledger.host_visible and slot < lane.last:
            cell: pointer[Cell] = plan.cells.at + slot
            following: uint32_t = next_run(plan, slot)
            if cell.writer == plan.queue and cell.written & WRITES and not cell.visible & HOST_READ:
                barrier.ledger, barrier.begin, barrier.end = lane.ledger, plan.edges.at[slot], plan.edges.at[following]
                barrier.masks = _masks(cell.written, cell.written, HOST_READ, HOST_READ)
                _emit(plan, address(barrier))
                cell.visible |= HOST_READ
            slot = following
    return 0


def _barrier(plan: pointer[Plan], use: pointer[Use], first: uint32_t, last: uint32_t, level: uint32_t) -> Barrier:
    barrier = cython.declare(Barrier)
    memset(address(barrier), 0, sizeof(Barrier))
    barrier.ledger, barrier.begin, barrier.end = use.ledger, plan.edges.at[first], plan.edges.at[last]
    barrier.access, barrier.new_layout, barrier.level = use.access, use.layout, level
    barrier.src_queue = barrier.dst_queue = plan.queue
    return barrier


def _masks(after: uint64_t, flush: uint64_t, before: uint64_t, show: uint64_t) -> Masks:
    """A barrier between two sets of pairs, which makes the writes in `flush` visible to those in `show`."""
    masks = Masks(src_stages=0, src_accesses=0, dst_stages=0, dst_accesses=0)
    while after:
        bit: cython.int = lowest_bit(after)
        masks.src_stages |= SCOPES[bit].src_stages
        masks.src_accesses |= SCOPES[bit].src_accesses if (flush & WRITES) >> bit & 1 else 0
        after &= after - 1
    while before:
        bit = lowest_bit(before)
        masks.dst_stages |= SCOPES[bit].dst_stages
        masks.dst_accesses |= SCOPES[bit].dst_accesses if show >> bit & 1 else 0
        before &= before - 1
    return masks


def _emit(plan: pointer[Plan], barrier: pointer[Barrier]) -> cython.int:
    if plan.explain:
        _append(address(plan.reasons), barrier)
    if barrier.old_layout != barrier.new_layout or barrier.src_queue != barrier.dst_queue:
        return _append(address(plan.barriers), barrier)
    if plan.after_idle and not barrier.level and barrier.ledger and not barrier.ledger.untracked:
        return 0  # the signal made earlier writes available, and the submit makes them visible

    new: pointer[Masks] = address(barrier.masks)
    first: cython.Py_ssize_t = plan.levels.at[barrier.level - 1].memory_end if barrier.level else 0
    for index in range(first, plan.memory.count):
        old: pointer[Masks] = plan.memory.at + index
        # Without ray queries, a mask that reads structures can name few stages (VUID-VkMemoryBarrier2 06256).
        alike: cython.bint = (
            old.src_accesses == new.src_accesses and not (old.dst_accesses ^ new.dst_accesses) & TRACING
        )
        if old.src_stages == new.src_stages and (old.dst_stages == new.dst_stages or alike):
            old.src_accesses |= new.src_accesses
            old.dst_stages |= new.dst_stages
            old.dst_accesses |= new.dst_accesses
            return 0
    index = extend(address(plan.memory), 1)
    plan.memory.at[index] = new[0]
    return 0


def _append(barriers: pointer[Barriers], new: pointer[Barrier]) -> cython.int:
    if barriers.count and new.hazard != sync.OWNER_CHANGE:  # an acquire must keep the range of its release
        old: pointer[Barrier] = barriers.at + barriers.count - 1
        if (
            old.ledger == new.ledger
            and old.end == new.begin
            and old.level == new.level
            and old.hazard == new.hazard
            and old.old_layout == new.old_layout
            and old.new_layout == new.new_layout
            and not memcmp(address(old.masks), address(new.masks), sizeof(Masks))
        ):
            old.end = new.end
            return 0
    index: cython.Py_ssize_t = extend(barriers, 1)
    barriers.at[index] = new[0]
    return 0
