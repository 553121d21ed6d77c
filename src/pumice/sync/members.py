"""Which parts of which resources a table holds, and whose cells tell their state.

A table is tracked as one cell. A member *rests* once it has been made ready for the table's users, and from then on
that cell stands for it, so a use of the table touches no member. Any other use that conflicts *wakes* the member: its
own cells take on what the table's users did, and it waits in a list for the table's next use to *restore* it.

All that changes a member runs under the submit lock. `table_plan` does so for a batch, and this module between batches.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.pumice.sync.records import AWAKE, LENT, QUEUES, RESTING, Cell, Ledger, Member, Members, Run
from cython.cimports.pumice.sync.resource_state import cell_at
from cython.cimports.pumice.sync.support import extend

from pumice.sync import access

WRITES = cython.declare(uint64_t, access.WRITES)
SAME_LAYOUT = cython.declare(int32_t, access.SAME_LAYOUT)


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
        if ledger.memberships:
            ledger.memberships.previous_membership = member
        agrees: cython.bint = not ledger.memberships or ledger.table_layout == table.layout
        ledger.table_layout = table.layout if agrees else SAME_LAYOUT
        member.next_membership, ledger.memberships = ledger.memberships, member
        ledger.tables += 1
        table.count += 1
        _link(member, AWAKE)
        table.unshared += not ledger.shared
        table.ledger.host_visible |= ledger.host_visible
        ledger.unsure = True
    elif begin != member.begin or end != member.end or member.counts != NULL:
        wake(member)
        if ledger.mips and not member.counts:
            member.counts = cast(pointer[uint32_t], _zeros(ledger.length * sizeof(uint32_t)))
            _count(member, member.begin, member.end, member.slots)
        member.begin, member.end = min(member.begin, begin), max(member.end, end)
    _count(member, begin, end, 1)
    member.slots += 1
    return member


def remove_run(table: pointer[Members], ledger: pointer[Ledger], begin: uint64_t, end: uint64_t) -> cython.int:
    member: pointer[Member] = find(table, ledger)
    if member.counts != NULL or member.slots == 1:
        wake(member)
    _count(member, begin, end, -1)
    member.slots -= 1
    if not member.slots:
        table.closed -= ledger.closed
        discard(member)
    return 0


def discard(member: pointer[Member]) -> None:
    if member.next_membership:
        member.next_membership.previous_membership = member.previous_membership
    if member.previous_membership:
        member.previous_membership.next_membership = member.next_membership
    else:
        member.ledger.memberships = member.next_membership
    member.ledger.tables -= 1
    member.table.count -= 1
    _count_elsewhere(member, -1)
    _unlink(member)
    member.table.unshared -= not member.ledger.shared
    free(member.counts)
    free(member)


def set_state(member: pointer[Member], state: uint8_t) -> None:
    _unlink(member)
    _link(member, state)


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
    if member.state == AWAKE:
        return 0
    run: Run = run_from(member, 0)
    while run.begin < run.end:
        first: cython.Py_ssize_t = _split(member.ledger, run.begin)
        for index in range(first, _split(member.ledger, run.end)):
            inherit(member.ledger.cells.at + index, member.table.ledger.cells.at, is_written(member))
        run = run_from(member, run.end)
    set_state(member, AWAKE)
    return 0


def wake_all(ledger: pointer[Ledger]) -> cython.int:
    """Makes a resource's own cells tell all its state, and the next use of any of its tables look at it."""
    member: pointer[Member] = ledger.memberships
    while member:
        wake(member)
        member = member.next_membership
    return 0


@cython.cfunc
def _split(ledger: pointer[Ledger], position: uint64_t) -> cython.Py_ssize_t:
    """Makes a cell begin there, and returns its index."""
    if position == ledger.length:
        return ledger.cells.count
    index: cython.Py_ssize_t = cell_at(ledger, position)
    if ledger.cells.at[index].begin < position:
        count: cython.Py_ssize_t = extend(address(ledger.cells), 1)
        memmove(ledger.cells.at + index + 1, ledger.cells.at + index, (count - index) * sizeof(Cell))
        index += 1
        ledger.cells.at[index].begin = position
    return index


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
    member.state, member.previous, member.next = state, NULL, member.table.lists[state]
    if member.next:
        member.next.previous = member
    member.table.lists[state] = member
    member.ledger.resting += state == RESTING


@cython.cfunc
@cython.exceptval(check=False)
def _unlink(member: pointer[Member]) -> cython.void:
    member.ledger.resting -= member.state == RESTING
    if member.next:
        member.next.previous = member.previous
    if member.previous:
        member.previous.next = member.next
    else:
        member.table.lists[member.state] = member.next


@cython.cfunc
def _zeros(size: cython.size_t) -> cython.p_void:
    made: cython.p_void = calloc(1, size)
    if not made:
        raise MemoryError
    return made
