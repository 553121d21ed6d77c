"""The working copy of resource state during one submit.

Every range that a batch touches is known before it is planned. So their bounds are sorted once and numbered, and a
use becomes a pair of slot numbers on one grid, in which each resource has a lane. No tree of ranges is needed.

Slots with equal state form a run, and only a run's first slot holds a cell. A bitset marks those slots: to split a
run is to copy a cell and set a bit, and to rejoin two is to clear one. `starts` is that bitset, and `busy_words` has a
bit for each word of it that is not 0, so a search crosses 4096 slots at a time.

The resources' own cells change only in `commit`, so a submit that fails leaves no trace.
"""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.pumice.sync import cells
from cython.cimports.pumice.sync.records import NOBODY, QUEUES, Bound, Cell, Claim, Lane, Ledger, Place, Plan
from cython.cimports.pumice.sync.support import extend, highest_bit, lowest_bit, prefetch, resize

ONE = cython.declare(uint64_t, 1)


def build(plan: pointer[Plan], in_parts: cython.bint) -> cython.int:
    """Gives each claim its lane and slots, and copies in the cells that they touch.

    With `in_parts`, claims that lie pages apart get different lanes, so the cells between them stay where they are.
    """
    _assign_lanes(plan, in_parts)
    _collect_bounds(plan)
    _number_slots(plan)
    _place_claims(plan)
    _load_cells(plan)
    return 0


def _assign_lanes(plan: pointer[Plan], in_parts: cython.bint) -> cython.int:
    plan.serial += 1
    plan.lanes.count = plan.bounds.count = 0
    claim: pointer[Claim]
    for index in range(plan.claims.count):
        claim = plan.claims.at + index
        if in_parts and claim.use.ledger.later_pages.count:
            list_claim(plan, claim, claim.use.begin)
        else:
            _assign(plan, claim, False)
    count: cython.Py_ssize_t = plan.bounds.count
    in_order: pointer[Bound] = sort_listed(plan)
    for index in range(count):
        _assign(plan, cast(pointer[Claim], in_order[index].slot), True)
    return 0


def _assign(plan: pointer[Plan], claim: pointer[Claim], in_order: cython.bint) -> cython.int:
    ledger: pointer[Ledger] = claim.use.ledger
    lane: pointer[Lane]
    if ledger.plan_serial != plan.serial or (in_order and _lies_beyond(plan.lanes.at + ledger.lane, claim.use.begin)):
        ledger.plan_serial = plan.serial
        ledger.lane = extend(address(plan.lanes), 1)
        lane = plan.lanes.at + ledger.lane
        memset(lane, 0, sizeof(Lane))
        lane.ledger, lane.low, lane.high = ledger, claim.use.begin, claim.use.end
    claim.lane = ledger.lane
    lane = plan.lanes.at + ledger.lane
    lane.varied |= claim.use.begin != lane.low or claim.use.end != lane.high
    lane.low = min(lane.low, claim.use.begin)
    lane.high = max(lane.high, claim.use.end)
    lane.cursor += 2
    return 0


def _lies_beyond(lane: pointer[Lane], position: uint64_t) -> cython.bint:
    """With two pages between them, the cells around two lanes share no page."""
    return bool(cells.find(lane.ledger, position).page > cells.find(lane.ledger, lane.high - 1).page + 2)


def list_claim(plan: pointer[Plan], claim: pointer[Claim], key: uint64_t) -> cython.int:
    """Adds it to `bounds`, for `sort_listed`."""
    last: cython.Py_ssize_t = extend(address(plan.bounds), 1)
    plan.bounds.at[last] = Bound(at=key, slot=cast(pointer[uint32_t], claim))
    return 0


def sort_listed(plan: pointer[Plan]) -> pointer[Bound]:
    """Sorts the listed claims by key, and starts a new list. The result is good until that gets a claim."""
    count: cython.Py_ssize_t = extend(address(plan.bounds), plan.bounds.count + 1)
    plan.bounds.count = 0
    return sort_bounds(plan.bounds.at, plan.bounds.at + count, count)


def _collect_bounds(plan: pointer[Plan]) -> cython.int:
    """Lists the bounds of cells and claims, lane after lane. Each lane's cursor ends up at its end."""
    total: cython.Py_ssize_t = 0
    lane: pointer[Lane]
    for index in range(plan.lanes.count):
        lane = plan.lanes.at + index
        lane.stretch = cells.around(lane.ledger, lane.low, lane.high)
        claimed: cython.Py_ssize_t = lane.cursor if lane.varied else 2
        total, lane.cursor = total + claimed + lane.stretch.count + 1, total
    resize(address(plan.bounds), 2 * total)  # the second half is for sorting
    resize(address(plan.edges), total)

    for index in range(plan.lanes.count):
        lane = plan.lanes.at + index
        place: Place = lane.stretch.first
        for _ in range(lane.stretch.count):
            _add_bound(plan, lane, cells.take(lane.ledger, address(place)).begin, address(lane.last))
        _add_bound(plan, lane, lane.stretch.end, address(lane.last))
        if not lane.varied:
            _add_bound(plan, lane, lane.low, address(lane.low_slot))
            _add_bound(plan, lane, lane.high, address(lane.high_slot))
    for index in range(plan.claims.count):
        claim: pointer[Claim] = plan.claims.at + index
        lane = plan.lanes.at + claim.lane
        if lane.varied:
            _add_bound(plan, lane, claim.use.begin, address(claim.first))
            _add_bound(plan, lane, claim.use.end, address(claim.last))
    return 0


def _place_claims(plan: pointer[Plan]) -> None:
    for index in range(plan.claims.count):
        claim: pointer[Claim] = plan.claims.at + index
        lane: pointer[Lane] = plan.lanes.at + claim.lane
        if not lane.varied:
            claim.first, claim.last = lane.low_slot, lane.high_slot
        lane.widest = max(lane.widest, claim.last - claim.first)


def _add_bound(plan: pointer[Plan], lane: pointer[Lane], at: uint64_t, slot: pointer[uint32_t]) -> None:
    plan.bounds.at[lane.cursor].at = at
    plan.bounds.at[lane.cursor].slot = slot
    lane.cursor += 1


def _number_slots(plan: pointer[Plan]) -> None:
    spare: pointer[Bound] = plan.bounds.at + plan.edges.count
    start: cython.Py_ssize_t = 0
    slots: uint32_t = 0
    for index in range(plan.lanes.count):
        lane: pointer[Lane] = plan.lanes.at + index
        bounds: pointer[Bound] = sort_bounds(plan.bounds.at + start, spare, lane.cursor - start)
        lane.first = slots
        for rank in range(lane.cursor - start):
            prefetch(bounds[min(rank + 32, lane.cursor - start - 1)].slot)
            if rank == 0 or bounds[rank].at != bounds[rank - 1].at:
                plan.edges.at[slots] = bounds[rank].at
                slots += 1
            bounds[rank].slot[0] = slots - 1
        start = lane.cursor
    plan.edges.count = slots


def sort_bounds(bounds: pointer[Bound], spare: pointer[Bound], count: cython.Py_ssize_t) -> pointer[Bound]:
    """Sorts into either array: a few by insertion, and many by radix, skipping the bits that are 0 in all."""
    if count <= 48:
        for index in range(1, count):
            moving: Bound = bounds[index]
            place: cython.Py_ssize_t = index
            while place and bounds[place - 1].at > moving.at:
                bounds[place] = bounds[place - 1]
                place -= 1
            bounds[place] = moving
        return bounds

    places = cython.declare(uint32_t[2048])
    digits: uint32_t = 2048 if count > 1024 else 256
    unsorted_bits: uint64_t = 0
    for index in range(count):
        unsorted_bits |= bounds[index].at
    while unsorted_bits:
        shift: cython.int = lowest_bit(unsorted_bits)
        unsorted_bits &= ~(cast(uint64_t, digits - 1) << shift)
        memset(places, 0, digits * sizeof(uint32_t))
        for index in range(count):
            places[bounds[index].at >> shift & (digits - 1)] += 1
            prefetch(spare + index)  # in order, which is far quicker than as they are needed
        total: uint32_t = 0
        for digit in range(digits):
            total, places[digit] = total + places[digit], total
        for index in range(count):
            cursor: pointer[uint32_t] = places + (bounds[index].at >> shift & (digits - 1))
            spare[cursor[0]] = bounds[index]
            cursor[0] += 1
        bounds, spare = spare, bounds
    return bounds


def _load_cells(plan: pointer[Plan]) -> cython.int:
    resize(address(plan.cells), plan.edges.count)
    resize(address(plan.starts), plan.edges.count // 64 + 1)
    resize(address(plan.busy_words), plan.starts.count // 64 + 1)
    memset(plan.starts.at, 0, plan.starts.count * 8)
    memset(plan.busy_words.at, 0, plan.busy_words.count * 8)
    for index in range(plan.lanes.count):
        lane: pointer[Lane] = plan.lanes.at + index
        slot: uint32_t = lane.first
        place: Place = lane.stretch.first
        for _ in range(lane.stretch.count):
            cell: pointer[Cell] = cells.take(lane.ledger, address(place))
            while plan.edges.at[slot] < cell.begin:
                slot += 1
            plan.cells.at[slot] = cell[0]
            _mark(plan, slot)
            lane.unsettled |= not cell.defined or (cell.owner != NOBODY and cell.owner != plan.queue)
        if lane.widest == 1:  # nearly every slot will be split off, which is far quicker in order
            for slot in range(lane.first + 1, lane.last):
                _split(plan, slot)
        _mark(plan, lane.last)  # holds no cell, and stops every search
    return 0


def _mark(plan: pointer[Plan], slot: uint32_t) -> None:
    plan.starts.at[slot >> 6] |= ONE << (slot & 63)
    plan.busy_words.at[slot >> 12] |= ONE << (slot >> 6 & 63)


def unmark(plan: pointer[Plan], slot: uint32_t) -> None:
    """Makes a run part of the one before it."""
    plan.starts.at[slot >> 6] &= ~(ONE << (slot & 63))
    if not plan.starts.at[slot >> 6]:
        plan.busy_words.at[slot >> 12] &= ~(ONE << (slot >> 6 & 63))


def run_of(plan: pointer[Plan], slot: uint32_t) -> uint32_t:
    """The first slot of the run that holds this one."""
    word: uint32_t = slot >> 6
    bits: uint64_t = plan.starts.at[word] << (63 - (slot & 63))
    if bits:
        return slot - (63 - highest_bit(bits))
    group: uint32_t = word >> 6
    bits = plan.busy_words.at[group] & ((ONE << (word & 63)) - 1)
    while not bits:
        group -= 1
        bits = plan.busy_words.at[group]
    word = group << 6 | highest_bit(bits)
    return word << 6 | highest_bit(plan.starts.at[word])


def next_run(plan: pointer[Plan], slot: uint32_t) -> uint32_t:
    word: uint32_t = slot >> 6
    bits: uint64_t = plan.starts.at[word] >> (slot & 63) >> 1
    if bits:
        return slot + 1 + lowest_bit(bits)
    group: uint32_t = word >> 6
    bits = plan.busy_words.at[group] & (~ONE << (word & 63))
    while not bits:
        group += 1
        bits = plan.busy_words.at[group]
    word = group << 6 | lowest_bit(bits)
    return word << 6 | lowest_bit(plan.starts.at[word])


def isolate(plan: pointer[Plan], first: uint32_t, last: uint32_t) -> None:
    """Splits runs so that one begins at each of these slots."""
    _split(plan, first)
    _split(plan, last)


def _split(plan: pointer[Plan], slot: uint32_t) -> None:
    if not plan.starts.at[slot >> 6] >> (slot & 63) & 1:
        plan.cells.at[slot] = plan.cells.at[run_of(plan, slot)]
        _mark(plan, slot)


def rejoin(plan: pointer[Plan], lane: pointer[Lane], first: uint32_t, last: uint32_t) -> None:
    """Merges equal neighbours among the runs that touch or border these slots."""
    kept: uint32_t = run_of(plan, first - 1) if first > lane.first else first
    slot: uint32_t = next_run(plan, kept)
    while slot <= last and slot < lane.last:
        if _alike(plan.cells.at + kept, plan.cells.at + slot):
            unmark(plan, slot)
        else:
            kept = slot
        slot = next_run(plan, slot)


def _alike(a: pointer[Cell], b: pointer[Cell]) -> cython.bint:
    """Whether they are equal in all but `begin`, their first 8 bytes."""
    return bool(a.wanted == b.wanted and not memcmp(address(a.written), address(b.written), sizeof(Cell) - 8))


def commit(plan: pointer[Plan], completed: pointer[uint64_t]) -> cython.int:
    """Writes the grid back to the resources. It goes from the last lane, which moves no earlier one's cells."""
    for index in range(plan.lanes.count - 1, -1, -1):
        lane: pointer[Lane] = plan.lanes.at + index
        packed: pointer[Cell] = plan.cells.at + lane.first
        count: cython.Py_ssize_t = 0
        slot: uint32_t = lane.first
        while slot < lane.last:
            packed[count] = plan.cells.at[slot]
            packed[count].begin = plan.edges.at[slot]
            _age(packed + count, completed)
            count += count == 0 or not _alike(packed + count - 1, packed + count)
            slot = next_run(plan, slot)
        cells.replace(lane.ledger, lane.stretch, packed, count, plan.many)
    return 0


def _age(cell: pointer[Cell], completed: pointer[uint64_t]) -> None:
    """Timeline values that have passed are as good as one another. Making them equal lets their cells rejoin."""
    for queue in range(QUEUES):
        if cell.used_at[queue]:
            cell.used_at[queue] = max(cell.used_at[queue], completed[queue])
    if cell.writer < QUEUES:
        cell.written_at = max(cell.written_at, completed[cell.writer])
