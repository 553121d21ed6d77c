"""Finds the conflicts that go through a table, between uses that no barrier can part or that must not change places."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.sync import members
from cython.cimports.pumice.sync.overlaps import Overlaps
from cython.cimports.pumice.sync.records import AWAKE, LENT, Member, Members, Run, Use
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.steps import StepList

from pumice.errors import UsageError
from pumice.sync import access as accesses
from pumice.sync.steps import UseRecord

WRITES = cython.declare(uint64_t, accesses.WRITES)
STORAGE = cython.declare(uint64_t, accesses.STORAGE)


def check_beside(use: pointer[Use], table: pointer[Members], access: uint64_t, same_command: cython.bint) -> cython.int:
    """Raises unless a use of a member can share a step with that access to its table.

    Storage writes may overlap. One command may also write to a table that holds a buffer which it reads in some other
    way, or the reverse, since its shader need not touch that member.
    """
    both: uint64_t = use.access | access
    in_place: cython.bint = not both & ~STORAGE and (same_command or (use.access & WRITES and access & WRITES))
    if use.layout == table.layout and (not both & WRITES or in_place or (same_command and not use.ledger.mips)):
        return 0
    place = cast(ResourceState, use.ledger.track).describe(use.begin, use.end)
    fix = "Take it out of the table, or use another image" if use.ledger.mips else "Use two passes, or narrow uses="
    raise UsageError(
        f"{place} is {accesses.verb(use.access)} by the pass or dispatch in which it is {accesses.verb(access)} "
        f"through {cast(ResourceState, table.ledger.track).label}. {fix}."
    )


def check_command(steps: StepList, first: cython.Py_ssize_t, step: Overlaps | None) -> cython.int:
    """Checks a draw's or a dispatch's uses, from `first` on, against the tables of its step, and the reverse.

    `step` holds the uses of a pass.
    """
    begin: cython.Py_ssize_t = _step_begin(steps)
    for index in range(first, steps.uses.count):
        use: pointer[Use] = steps.uses.at + index
        check_use(steps, use, first)
        table: pointer[Members] = use.ledger.members
        if table and (step is None or table.count > first - begin or _meets_members(step, table, use.access)):
            for earlier in range(begin, first):
                if _holds(table, steps.uses.at + earlier):
                    check_beside(steps.uses.at + earlier, table, use.access, False)
    return 0


def check_use(steps: StepList, use: pointer[Use], first: cython.Py_ssize_t) -> cython.int:
    """Checks a use against the tables of the step that is being recorded. Its own command's begin at `first`."""
    number: cython.Py_ssize_t = steps.table_uses.count if _may_conflict(steps, use) else 0
    while number and (place := steps.table_uses.at[number - 1]) >= _step_begin(steps):
        table: pointer[Use] = steps.uses.at + place
        if _holds(table.ledger.members, use):
            check_beside(use, table.ledger.members, table.access, place >= first)
        number -= 1
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _may_conflict(steps: StepList, use: pointer[Use]) -> cython.bint:
    """With a use of a table that holds it. A plain read thus costs the same however many tables there are."""
    if not use.ledger.tables or not steps.table_uses.count:
        return False
    return bool((use.access | steps.table_access) & WRITES or use.layout != use.ledger.table_layout)


@cython.cfunc
def _meets_members(step: Overlaps, table: pointer[Members], access: uint64_t) -> cython.bint:
    """Whether that access to any member might conflict with a use of the step. It spares small tables a long search."""
    use = cython.declare(Use)
    use.access, use.layout = access, table.layout
    for state in range(AWAKE, LENT + 1):
        member: pointer[Member] = table.lists[state]
        while member:
            use.ledger, use.begin, use.end = member.ledger, member.begin, member.end
            if step.find(address(use), True) >= 0:
                return True
            member = member.next
    return False


def conflict(steps: StepList, use: pointer[Use]) -> UseRecord | None:
    """As `StepList.conflict`, where at least one of the two uses is of a table that holds what the other touches."""
    table: pointer[Members] = use.ledger.members
    if not table:
        return _conflict_in_tables(steps, use)
    if table.count < steps.uses.count and not _meets_any_member(steps, table, use.access):
        return None
    for index in range(steps.uses.count):
        other: pointer[Use] = steps.uses.at + index
        if (use.access | other.access) & WRITES and (
            _holds(table, other) or (other.ledger.members and _share(table, other.ledger.members))
        ):
            return steps.records(index, index + 1)[0]
    return None


@cython.cfunc
def _conflict_in_tables(steps: StepList, use: pointer[Use]) -> UseRecord | None:
    """Searches whichever is shorter: the list's uses of tables, or the resource's memberships."""
    if steps.table_uses.count <= use.ledger.tables:
        for number in range(steps.table_uses.count):
            place: cython.Py_ssize_t = steps.table_uses.at[number]
            if (use.access | steps.uses.at[place].access) & WRITES and _holds(steps.uses.at[place].ledger.members, use):
                return steps.records(place, place + 1)[0]
        return None
    whole = cython.declare(Use)
    whole.begin, whole.end, whole.access, whole.layout = 0, 1, use.access, 0
    member: pointer[Member] = use.ledger.memberships
    while member:
        whole.ledger = member.table.ledger
        if members.meets(member, use.begin, use.end) and (found := steps.conflict(address(whole))) is not None:
            return found
        member = member.next_membership
    return None


@cython.cfunc
def _meets_any_member(steps: StepList, table: pointer[Members], access: uint64_t) -> cython.bint:
    """As `_meets_members`, for the uses of a whole list."""
    use = cython.declare(Use)
    use.access, use.layout = access, 0
    for state in range(AWAKE, LENT + 1):
        member: pointer[Member] = table.lists[state]
        while member:
            use.ledger = member.ledger
            run: Run = members.run_from(member, 0)
            while run.begin < run.end:
                use.begin, use.end = run.begin, run.end
                if steps.conflict(address(use)) or _conflict_in_tables(steps, address(use)):
                    return True
                run = members.run_from(member, run.end)
            member = member.next
    return False


def has_aliases(steps: StepList) -> cython.bint:
    """Whether it may reach a member both through its table and in another way, with a need for a barrier in between."""
    first: pointer[Members] = NULL  # of the tables that share members with others
    several: cython.bint = False
    differ: cython.bint = False
    use: pointer[Use]
    for number in range(steps.table_uses.count):
        use = steps.uses.at + steps.table_uses.at[number]
        table: pointer[Members] = use.ledger.members
        table.list_access |= use.access
        if table.elsewhere > 0:
            first = first if first else table
            several |= table != first
            differ |= use.access & WRITES != 0 or table.layout != first.layout
    found: cython.bint = several and differ
    for index in range(steps.uses.count if steps.table_uses.count else 0):
        use = steps.uses.at + index
        member: pointer[Member] = use.ledger.memberships if _may_conflict(steps, use) else NULL
        while member and not found:
            if access := member.table.list_access:
                needs_barrier: cython.bint = (use.access | access) & WRITES or member.table.layout != use.layout
                found = needs_barrier and members.meets(member, use.begin, use.end)
            member = member.next_membership
    for number in range(steps.table_uses.count):
        steps.uses.at[steps.table_uses.at[number]].ledger.members.list_access = 0
    return found


@cython.cfunc
@cython.exceptval(check=False)
def _holds(table: pointer[Members], use: pointer[Use]) -> cython.bint:
    member: pointer[Member] = members.find(table, use.ledger)
    return bool(member != NULL and members.meets(member, use.begin, use.end))


@cython.cfunc
@cython.exceptval(check=False)
def _share(a: pointer[Members], b: pointer[Members]) -> cython.bint:
    for state in range(AWAKE, LENT + 1):
        member: pointer[Member] = a.lists[state]
        while member:
            other: pointer[Member] = members.find(b, member.ledger)
            if other and members.overlap(member, other):
                return True
            member = member.next
    return False


@cython.cfunc
@cython.exceptval(check=False)
def _step_begin(steps: StepList) -> cython.Py_ssize_t:
    """The index of the first use of the step that is being recorded."""
    return steps.steps.at[steps.steps.count - 1].uses_end if steps.steps.count else 0
