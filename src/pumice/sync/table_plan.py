"""Adds to a batch what its tables imply, at a cost that follows the changes and not the size. `members` has the model.

Before a step go an entry for each member that it wakes, and one for each of its tables that has members to restore.
These have no ops. Each claims its table, so it follows the table's earlier uses, and the scheduler lets what depends on
it share its level. So it adds no barrier call.

A member that one step reaches both through a table and in some other way is *contested*. It stays awake, and the step
claims it as if it were bound.
"""

from __future__ import annotations

import cython
from cython import NULL, address, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync import members, table_checks
from cython.cimports.pumice.sync import records as sync
from cython.cimports.pumice.sync.grid import isolate, next_run, run_of
from cython.cimports.pumice.sync.records import Cell, Change, Claim, Entry, Ledger, Member, Members, Plan, Run, Use
from cython.cimports.pumice.sync.support import extend

from pumice.sync import access as accesses

WRITES = cython.declare(uint64_t, accesses.WRITES)


# Before scheduling


def expand(plan: pointer[Plan]) -> cython.int:
    plan.entries, plan.recorded_entries = plan.recorded_entries, plan.entries
    plan.claims, plan.recorded_claims = plan.recorded_claims, plan.claims
    plan.entries.count = plan.claims.count = plan.added_uses.count = 0
    plan.steps_before = plan.step_serial
    for index in range(plan.recorded_entries.count):
        _expand_step(plan, plan.recorded_entries.at + index)
    added: pointer[Use] = plan.added_uses.at  # which has now stopped moving
    for index in range(plan.claims.count):
        if not plan.claims.at[index].use:
            plan.claims.at[index].use = added
            added += 1
    return 0


def roll_back(plan: pointer[Plan]) -> None:
    """Undoes `expand`, unless its batch was committed."""
    while plan.changes.count:
        plan.changes.count -= 1
        change: pointer[Change] = plan.changes.at + plan.changes.count
        if change.word:
            change.word[0] = change.count
        elif change.member:
            change.member.rested_after = change.count
            members.set_state(change.member, change.state)
        else:
            change.table.writes, change.table.queue = change.count, change.state


@cython.cfunc
def _expand_step(plan: pointer[Plan], recorded: pointer[Entry]) -> cython.int:
    claims: pointer[Claim] = plan.recorded_claims.at + recorded.first_claim
    count: uint32_t = recorded.last_claim - recorded.first_claim
    plan.step_serial += 1
    plan.tables.count = plan.table_access = 0
    for index in range(count):
        if claims[index].use.ledger.members:
            _note_table(plan, claims[index].use)
    for index in range(count):
        if claims[index].use.ledger.memberships:
            _disturb(plan, claims[index].use, NULL)
    for number in range(plan.tables.count):
        _wake_for(plan, plan.tables.at[number])
    for number in range(plan.tables.count):
        _disturb_other_tables(plan, plan.tables.at[number])
    for number in range(plan.tables.count):
        _restore(plan, plan.tables.at[number])

    first: cython.Py_ssize_t = extend(address(plan.claims), count)
    for index in range(count):
        plan.claims.at[first + index] = claims[index]
    for number in range(plan.tables.count):
        _claim_contested(plan, plan.tables.at[number])
    place: cython.Py_ssize_t = extend(address(plan.entries), 1)
    plan.entries.at[place] = recorded[0]
    plan.entries.at[place].first_claim, plan.entries.at[place].last_claim = first, plan.claims.count
    return 0


@cython.cfunc
def _note_table(plan: pointer[Plan], use: pointer[Use]) -> cython.int:
    table: pointer[Members] = use.ledger.members
    if table.step != plan.step_serial:
        table.step, table.access = plan.step_serial, 0
        place: cython.Py_ssize_t = extend(address(plan.tables), 1)
        plan.tables.at[place] = table
    table.access |= use.access
    plan.table_access |= use.access
    return 0


@cython.cfunc
def _disturb(plan: pointer[Plan], use: pointer[Use], through: pointer[Member]) -> cython.int:
    """Lends or wakes the members that a use reaches. It is direct, or else through a table."""
    use.ledger.reached_in = plan.step_serial
    only_reads: cython.bint = use.kind == sync.PLAIN and not (use.access | plan.table_access) & WRITES
    if only_reads and use.layout == use.ledger.table_layout >= 0 and not use.ledger.resting:
        return 0  # so a read costs the same however many tables hold the resource
    member: pointer[Member] = use.ledger.memberships
    asleep: cython.Py_ssize_t = use.ledger.asleep
    while member != NULL and (asleep or plan.tables.count):  # an awake member matters only to the step's own tables
        asleep -= members.may_sleep(member)
        if member != through and members.meets(member, use.begin, use.end):
            table: pointer[Members] = member.table
            conflicts: cython.bint = use.access & WRITES or use.layout != table.layout or use.kind != sync.PLAIN
            if table.step == plan.step_serial and (conflicts or table.access & WRITES):
                table_checks.check_beside(use, table, table.access, True)
                conflicts, member.contested_in = True, plan.step_serial
                if through:
                    through.contested_in = plan.step_serial
            if table.step == plan.step_serial and table.access & WRITES:
                _wake(plan, member, _all_layers(member))
            elif conflicts or members.is_written(member):
                _wake(plan, member, members.layers_to_wake(member, use.begin, use.end))
            elif member.state == sync.RESTING:
                _change(plan, member, sync.LENT)
        member = member.next_membership
    return 0


@cython.cfunc
def _wake_for(plan: pointer[Plan], table: pointer[Members]) -> cython.int:
    """Wakes the resting members that this use of their table can't take as they are."""
    moves: cython.bint = table.queue != plan.queue
    for state in range(sync.AWAKE, sync.LENT + 1):  # some layers of an awake one may rest
        wakes_all: cython.bint = table.access & WRITES and state != sync.RESTING
        member: pointer[Member] = table.lists[state]
        while member != NULL and (wakes_all or (moves and not member.ledger.shared)):
            following: pointer[Member] = member.next
            _wake(plan, member, _all_layers(member))
            member = following
    if moves:
        _change_table(plan, table)
        table.queue = plan.queue
    return 0


@cython.cfunc
def _disturb_other_tables(plan: pointer[Plan], table: pointer[Members]) -> cython.int:
    use = cython.declare(Use)
    member: pointer[Member] = table.lists[sync.AWAKE]
    while member:
        use.ledger, use.access, use.layout, use.kind = member.ledger, table.access, table.layout, sync.PLAIN
        run: Run = members.part_from(member, 0, _all_layers(member), True)
        while run.begin < run.end and member.ledger.tables > 1:
            use.begin, use.end = run.begin, run.end
            _disturb(plan, address(use), member)
            run = members.part_from(member, run.end, _all_layers(member), True)
        member = member.next
    return 0


@cython.cfunc
def _wake(plan: pointer[Plan], member: pointer[Member], layers: Run) -> cython.int:
    if not members.rests(member, layers):
        return 0
    first: cython.Py_ssize_t = plan.claims.count
    _claim(plan, member.table.ledger, Run(begin=0, end=1), 0, 0, sync.PASSIVE, sync.MEMBERSHIP)
    _claim_member(plan, member, layers, 0, sync.PASSIVE)
    _end_entry(plan, first, sync.WAKE_WRITTEN if members.is_written(member) else sync.WAKE)
    _change_layers(plan, member, layers, False)
    return _change(plan, member, sync.AWAKE)


@cython.cfunc
def _restore(plan: pointer[Plan], table: pointer[Members]) -> cython.int:
    first: cython.Py_ssize_t = plan.claims.count
    member: pointer[Member] = table.lists[sync.AWAKE]
    while member:
        following: pointer[Member] = member.next
        if member.contested_in != plan.step_serial:
            if plan.claims.count == first:
                # Before a read, the table is read here too, so that `join` finds it in the state of its members.
                kind: uint8_t = sync.PASSIVE if table.access & WRITES else sync.PLAIN
                _claim(plan, table.ledger, Run(begin=0, end=1), table.access, 0, kind, sync.MEMBERSHIP)
            layers: Run = _all_layers(member)
            _claim_member(plan, member, layers, table.access, sync.PLAIN)
            # Another table may read it too, and a read that was recorded earlier may yet be scheduled after this one.
            read_beside: cython.bint = member.ledger.reached_in > plan.steps_before and not table.access & WRITES
            read_beside |= members.rests(member, layers)  # nothing notes the reads of layers that stayed at rest
            _change_layers(plan, member, layers, True)
            _change(plan, member, sync.LENT if read_beside else sync.RESTING)
            member.rested_after = table.writes
        member = following
    return _end_entry(plan, first, sync.RESTORE) if plan.claims.count > first else 0


@cython.cfunc
def _claim_contested(plan: pointer[Plan], table: pointer[Members]) -> cython.int:
    member: pointer[Member] = table.lists[sync.AWAKE]
    while member:
        _claim_member(plan, member, _all_layers(member), table.access, sync.PLAIN)
        member = member.next
    if table.access & WRITES:
        _change_table(plan, table)
        table.writes += 1
    return 0


@cython.cfunc
def _claim_member(
    plan: pointer[Plan], member: pointer[Member], layers: Run, access: uint64_t, kind: uint8_t
) -> cython.int:
    """A plain use claims those of the layers that are awake, and waking claims the others."""
    key: int32_t = sync.EXCLUSIVE if access & WRITES or kind != sync.PLAIN else member.table.layout
    run: Run = members.part_from(member, 0, layers, kind == sync.PLAIN)
    while run.begin < run.end:
        _claim(plan, member.ledger, run, access, member.table.layout, kind, key)
        run = members.part_from(member, run.end, layers, kind == sync.PLAIN)
    return 0


@cython.cfunc
def _claim(
    plan: pointer[Plan],
    ledger: pointer[Ledger],
    run: Run,
    access: uint64_t,
    layout: int32_t,
    kind: uint8_t,
    key: int32_t,
) -> cython.int:
    place: cython.Py_ssize_t = extend(address(plan.added_uses), 1)
    use: pointer[Use] = plan.added_uses.at + place
    memset(use, 0, sizeof(Use))
    use.ledger, use.begin, use.end, use.access, use.layout, use.kind = ledger, run.begin, run.end, access, layout, kind
    place = extend(address(plan.claims), 1)
    plan.claims.at[place].use, plan.claims.at[place].key = NULL, key
    return 0


@cython.cfunc
def _end_entry(plan: pointer[Plan], first_claim: uint32_t, kind: uint8_t) -> cython.int:
    place: cython.Py_ssize_t = extend(address(plan.entries), 1)
    entry: pointer[Entry] = plan.entries.at + place
    memset(entry, 0, sizeof(Entry))
    entry.step, entry.kind = address(plan.empty_step), kind
    entry.first_claim, entry.last_claim = first_claim, plan.claims.count
    return 0


@cython.cfunc
def _change(plan: pointer[Plan], member: pointer[Member], state: uint8_t) -> cython.int:
    place: cython.Py_ssize_t = extend(address(plan.changes), 1)
    plan.changes.at[place] = Change(word=NULL, member=member, table=NULL, count=member.rested_after, state=member.state)
    members.set_state(member, state)
    return 0


@cython.cfunc
def _change_layers(plan: pointer[Plan], member: pointer[Member], layers: Run, resting: cython.bint) -> cython.int:
    for index in range(members.count_words(member) if member.counts else 0):
        word: pointer[uint64_t] = member.resting_layers + index
        if changed := members.bits_of(layers, index) & (~word[0] if resting else word[0]):
            place: cython.Py_ssize_t = extend(address(plan.changes), 1)
            plan.changes.at[place] = Change(word=word, member=NULL, table=NULL, count=word[0], state=0)
            word[0] ^= changed
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _all_layers(member: pointer[Member]) -> Run:
    return Run(begin=0, end=member.ledger.layers)


@cython.cfunc
def _change_table(plan: pointer[Plan], table: pointer[Members]) -> cython.int:
    place: cython.Py_ssize_t = extend(address(plan.changes), 1)
    plan.changes.at[place] = Change(word=NULL, member=NULL, table=table, count=table.writes, state=table.queue)
    return 0


# While tracking a level


def wake(plan: pointer[Plan], entry: pointer[Entry]) -> None:
    """Comes before the level's steps say what they want."""
    for index in range(entry.first_claim + 1, entry.last_claim):
        claim: pointer[Claim] = plan.claims.at + index
        isolate(plan, claim.first, claim.last)
        slot: uint32_t = claim.first
        while slot < claim.last:
            members.inherit(plan.cells.at + slot, _table_cell(plan, entry), entry.kind == sync.WAKE_WRITTEN)
            slot = next_run(plan, slot)


def widen(plan: pointer[Plan], entry: pointer[Entry]) -> None:
    """Comes before the barriers. Restored members must be ready for all the level's uses of their table."""
    for index in range(entry.first_claim + 1, entry.last_claim):
        slot: uint32_t = plan.claims.at[index].first
        while slot < plan.claims.at[index].last:
            plan.cells.at[slot].wanted |= _table_cell(plan, entry).wanted
            slot = next_run(plan, slot)


def join(plan: pointer[Plan], entry: pointer[Entry]) -> None:
    """Comes after the barriers, and makes the table's cell stand for the restored members too.

    As with a layout change, later barriers chain to the stages for which they were restored.
    """
    restored_for: uint64_t = plan.claims.at[entry.first_claim].use.access
    if restored_for & WRITES:  # that write will stand for all that came before it
        return
    table: pointer[Cell] = _table_cell(plan, entry)
    if table.writer != plan.queue:  # this batch waits for the writer, which makes everything visible
        table.written, table.visible = 0, ~WRITES
    for index in range(entry.first_claim + 1, entry.last_claim):
        slot: uint32_t = run_of(plan, plan.claims.at[index].first)
        while slot < plan.claims.at[index].last:
            cell: pointer[Cell] = plan.cells.at + slot
            table.read |= cell.read
            if cell.writer == plan.queue:
                table.visible &= cell.visible
            for queue in range(sync.QUEUES):
                table.used_at[queue] = max(table.used_at[queue], cell.used_at[queue])
            slot = next_run(plan, slot)
    table.written = restored_for | table.written & WRITES
    table.writer, table.written_at = plan.queue, plan.value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _table_cell(plan: pointer[Plan], entry: pointer[Entry]) -> pointer[Cell]:
    cell: pointer[Cell] = plan.cells.at + plan.claims.at[entry.first_claim].first
    return cell
