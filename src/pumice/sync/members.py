"""Which parts of which resources a table holds, and whose cells tell their state.

A table is tracked as one cell. A member *rests* once it has been made ready for the table's users, and from then on
that cell stands for it, so a use of the table touches no member. Any other use that conflicts *wakes* the member: its
own cells take on what the table's users did, and it waits in a list for the table's next use to *restore* it.

Where a table holds several parts of an image, their layers wake one by one, so a pool of textures costs what changes.
A member only counts its table's writes as a whole. So when the table is written, its layers all rest or are all awake,
and after that they wake together.

All that changes a member runs under the submit lock. `table_plan` does so for a batch, and this module between batches.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.sync import cells
from cython.cimports.pumice.sync.records import (
    AWAKE,
    LENT,
    MANY,
    QUEUES,
    RESTING,
    Cell,
    Ledger,
    Member,
    Members,
    Place,
    Run,
)
from cython.cimports.pumice.sync.support import lowest_bit

from pumice.sync import access

WRITES = cython.declare(uint64_t, access.WRITES)
SAME_LAYOUT = cython.declare(int32_t, access.SAME_LAYOUT)
ALL_BITS = cython.declare(uint64_t, 0xFFFFFFFFFFFFFFFF)


def find(table: pointer[Members], ledger: pointer[Ledger]) -> pointer[Member]:
    """Searches whichever is shorter: the resource's memberships, or the table's members."""
    member: pointer[Member] = ledger.memberships
    if ledger.tables <= table.count:
        while member and member.table != table:
            member = member.next_membership
        return member
    for state in range(AWAKE, LENT + 1):
        member = table.lists[state]
        while member and member.ledger != ledger:
            member = member.next
        if member:
            break
    return member


def add_run(table: pointer[Members], ledger: pointer[Ledger], begin: uint64_t, end: uint64_t) -> pointer[Member]:
    """Counts one more slot that holds this run. Of a buffer, the bytes between its ranges count too."""
    member: pointer[Member] = find(table, ledger)
    if not member:
        member = cast(pointer[Member], _zeros(sizeof(Member)))
        member.ledger, member.table, member.begin, member.end = ledger, table, begin, end
        _count_elsewhere(member, 1)
        agrees: cython.bint = not ledger.memberships or ledger.table_layout == table.layout
        ledger.table_layout = table.layout if agrees else SAME_LAYOUT
        _enlist(member)
        ledger.tables += 1
        table.count += 1
        _link(member, AWAKE)
        table.ledger.host_visible |= ledger.host_visible
        ledger.unsure = True
    elif begin != member.begin or end != member.end or member.counts != NULL:
        wake_run(member, begin, end)
        if ledger.mips and not member.counts:
            words: cython.size_t = count_words(member)
            member.resting_layers = cast(pointer[uint64_t], _zeros(8 * words + 4 * ledger.length))
            member.counts = cast(pointer[uint32_t], member.resting_layers + words)
            ledger.asleep += 1
            _count(member, member.begin, member.end, member.slots)
        member.begin, member.end = min(member.begin, begin), max(member.end, end)
    _count(member, begin, end, 1)
    member.slots += 1
    return member


def remove_run(table: pointer[Members], ledger: pointer[Ledger], begin: uint64_t, end: uint64_t) -> cython.int:
    member: pointer[Member] = find(table, ledger)
    if member.counts != NULL or member.slots == 1:
        wake_run(member, begin, end)  # the last slot's layers are all that it still holds
    _count(member, begin, end, -1)
    member.slots -= 1
    if not member.slots:
        table.closed -= ledger.closed
        discard(member)
    return 0


def discard(member: pointer[Member]) -> None:
    _delist(member)
    member.ledger.tables -= 1
    member.ledger.asleep -= may_sleep(member)
    member.table.count -= 1
    _count_elsewhere(member, -1)
    _unlink(member)
    free(member.resting_layers)
    free(member)


def set_state(member: pointer[Member], state: uint8_t) -> None:
    slept: cython.bint = may_sleep(member)
    _unlink(member)
    _link(member, state)
    member.ledger.asleep += may_sleep(member) - slept
    if may_sleep(member) and not slept:
        _delist(member)
        _enlist(member)


def may_sleep(member: pointer[Member]) -> cython.bint:
    """Whether any of it can be other than awake."""
    return bool(member.state != AWAKE or member.counts != NULL)


def run_from(member: pointer[Member], begin: uint64_t) -> Run:
    """Its first run at or after `begin`, or else an empty one."""
    begin = min(max(begin, member.begin), member.end)
    if not member.counts:
        return Run(begin=begin, end=member.end)
    while begin < member.end and not member.counts[begin]:
        begin += 1
    end: uint64_t = begin
    while end < member.end and member.counts[end]:
        end += 1
    return Run(begin=begin, end=end)


def layers_to_wake(member: pointer[Member], begin: uint64_t, end: uint64_t) -> Run:
    """For a use of that run. They all go together if the table has been written, which only the member counts."""
    layers: uint64_t = max(member.ledger.layers, 1)
    if member.counts and not is_written(member) and begin % layers + (end - begin) <= layers:
        return Run(begin=begin % layers, end=begin % layers + (end - begin))
    return Run(begin=0, end=layers)


def count_words(member: pointer[Member]) -> cython.size_t:
    """Of `resting_layers`."""
    return (member.ledger.layers + 63) // 64


def bits_of(layers: Run, word: uint64_t) -> uint64_t:
    """Those layers, in one word of `resting_layers`."""
    low: uint64_t = max(layers.begin, 64 * word)
    high: uint64_t = min(layers.end, 64 * word + 64)
    return ALL_BITS >> (64 - (high - low)) << (low & 63) if low < high else 0


def rests(member: pointer[Member], layers: Run) -> cython.bint:
    """Whether any of those layers is not awake."""
    if not member.counts:
        return bool(member.state != AWAKE)
    return bool(_next_layer(member, layers.begin, layers.end, False) < layers.end)


def part_from(member: pointer[Member], begin: uint64_t, layers: Run, awake: cython.bint) -> Run:
    """As `run_from`, among those layers that are awake, or else among those that are not."""
    if not member.counts:
        return run_from(member, begin if (member.state == AWAKE) == awake else member.end)
    total: uint64_t = member.ledger.layers
    begin = max(begin, member.begin)
    while begin < member.end and not _is_part(member, begin, layers, awake):
        layer: uint64_t = _next_layer(member, max(begin % total + 1, layers.begin), layers.end, awake)
        begin += (layer if layer < layers.end else total) - begin % total
    end: uint64_t = begin
    while end < member.end and _is_part(member, end, layers, awake):
        end += 1
    return Run(begin=begin, end=end)


def meets(member: pointer[Member], begin: uint64_t, end: uint64_t) -> cython.bint:
    begin, end = max(begin, member.begin), min(end, member.end)
    while member.counts and begin < end and not member.counts[begin]:
        begin += 1
    return bool(begin < end)


def overlap(a: pointer[Member], b: pointer[Member]) -> cython.bint:
    """Whether two tables hold some of the same part of a resource."""
    run: Run = run_from(a, 0)
    while run.begin < run.end and not meets(b, run.begin, run.end):
        run = run_from(a, run.end)
    return bool(run.begin < run.end)


def is_written(member: pointer[Member]) -> cython.bint:
    """Whether a shader has written its table since it came to rest."""
    return bool(member.rested_after != member.table.writes)


def inherit(cell: pointer[Cell], table: pointer[Cell], written: cython.bint) -> None:
    """Gives a member's cell what was done through its table."""
    if written:
        cell.written, cell.read, cell.visible = table.written, table.read, table.visible
        cell.writer, cell.written_at = table.writer, table.written_at
        memcpy(cell.used_at, table.used_at, sizeof(cell.used_at))
    else:
        cell.read |= table.read
        for queue in range(QUEUES):
            cell.used_at[queue] = max(cell.used_at[queue], table.used_at[queue])
    cell.visible &= ~WRITES  # no read through a table surely took place


def wake(member: pointer[Member]) -> cython.int:
    """Wakes it between batches."""
    return wake_run(member, 0, member.ledger.length)


def wake_run(member: pointer[Member], begin: uint64_t, end: uint64_t) -> cython.int:
    ledger: pointer[Ledger] = member.ledger
    layers: Run = layers_to_wake(member, begin, end)
    run: Run = part_from(member, 0, layers, False)
    cell: pointer[Cell]
    while run.begin < run.end:
        cells.split(ledger, run.begin, MANY)
        cells.split(ledger, run.end, MANY)
        place: Place = cells.find(ledger, run.begin)
        while (cell := cells.take(ledger, address(place))) and cell.begin < run.end:
            inherit(cell, member.table.ledger.cells.at, is_written(member))
        run = part_from(member, run.end, layers, False)
    for word in range(count_words(member) if member.counts else 0):
        member.resting_layers[word] &= ~bits_of(layers, word)
    set_state(member, AWAKE)
    return 0


def wake_all(ledger: pointer[Ledger]) -> cython.int:
    """Makes a resource's own cells tell all its state, and the next use of any of its tables look at it."""
    member: pointer[Member] = ledger.memberships
    asleep: cython.Py_ssize_t = ledger.asleep
    while asleep:
        asleep -= may_sleep(member)
        wake(member)
        member = member.next_membership
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _is_part(member: pointer[Member], index: uint64_t, layers: Run, awake: cython.bint) -> cython.bint:
    layer: uint32_t = cast(uint32_t, index) % member.ledger.layers
    is_awake: cython.bint = not member.resting_layers[layer >> 6] >> (layer & 63) & 1
    return bool(member.counts[index] and layers.begin <= layer < layers.end and is_awake == awake)


@cython.cfunc
@cython.exceptval(check=False)
def _next_layer(member: pointer[Member], layer: uint64_t, end: uint64_t, awake: cython.bint) -> uint64_t:
    """The first from that one on that is awake, or else that is not. With none before `end`, it is at least that."""
    while layer < end:
        if bits := (member.resting_layers[layer >> 6] ^ (ALL_BITS if awake else 0)) >> (layer & 63):
            return layer + lowest_bit(bits)
        layer = (layer | 63) + 1
    return layer


@cython.cfunc
@cython.exceptval(check=False)
def _enlist(member: pointer[Member]) -> cython.void:
    """Puts it first among its resource's memberships."""
    member.previous_membership, member.next_membership = NULL, member.ledger.memberships
    if member.next_membership:
        member.next_membership.previous_membership = member
    member.ledger.memberships = member


@cython.cfunc
@cython.exceptval(check=False)
def _delist(member: pointer[Member]) -> cython.void:
    if member.next_membership:
        member.next_membership.previous_membership = member.previous_membership
    if member.previous_membership:
        member.previous_membership.next_membership = member.next_membership
    else:
        member.ledger.memberships = member.next_membership


@cython.cfunc
@cython.exceptval(check=False)
def _count(member: pointer[Member], begin: uint64_t, end: uint64_t, change: cython.Py_ssize_t) -> cython.void:
    if member.counts:
        for index in range(begin, end):
            member.counts[index] += change


@cython.cfunc
@cython.exceptval(check=False)
def _count_elsewhere(member: pointer[Member], change: cython.Py_ssize_t) -> cython.void:
    """For a member that is not among its resource's memberships at the moment."""
    if member.ledger.tables:
        member.table.elsewhere += change
    if member.ledger.tables == 1:
        member.ledger.memberships.table.elsewhere += change


@cython.cfunc
@cython.exceptval(check=False)
def _link(member: pointer[Member], state: uint8_t) -> cython.void:
    """Shared members go last, so that a change of queue finds the others at once."""
    table: pointer[Members] = member.table
    member.state, member.previous, member.next = state, NULL, table.lists[state]
    if member.ledger.shared:
        member.previous, member.next = table.lasts[state], NULL
    _next_of(table, state, member.previous)[0] = _previous_of(table, state, member.next)[0] = member
    member.ledger.resting += state == RESTING


@cython.cfunc
@cython.exceptval(check=False)
def _unlink(member: pointer[Member]) -> cython.void:
    member.ledger.resting -= member.state == RESTING
    _next_of(member.table, member.state, member.previous)[0] = member.next
    _previous_of(member.table, member.state, member.next)[0] = member.previous


@cython.cfunc
@cython.exceptval(check=False)
def _next_of(table: pointer[Members], state: uint8_t, member: pointer[Member]) -> pointer[pointer[Member]]:
    link: pointer[pointer[Member]] = address(member.next) if member else address(table.lists[state])
    return link


@cython.cfunc
@cython.exceptval(check=False)
def _previous_of(table: pointer[Members], state: uint8_t, member: pointer[Member]) -> pointer[pointer[Member]]:
    link: pointer[pointer[Member]] = address(member.previous) if member else address(table.lasts[state])
    return link


@cython.cfunc
def _zeros(size: cython.size_t) -> cython.p_void:
    made: cython.p_void = calloc(1, size)
    if not made:
        raise MemoryError
    return made
