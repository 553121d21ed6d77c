"""Finds the conflicts that go through a table, between uses that no barrier can part or that must not change places."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.sync import members
from cython.cimports.pumice.sync.overlaps import Overlaps
from cython.cimports.pumice.sync.records import AWAKE, LENT, Member, Members, Use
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
    number: cython.Py_ssize_t = steps.table_uses.count if use.ledger.memberships else 0
    while number and (place := steps.table_uses.at[number - 1]) >= _step_begin(steps):
        table: pointer[Use] = steps.uses.at + place
        if _holds(table.ledger.members, use):
            check_beside(use, table.ledger.members, table.access, place >= first)
        number -= 1
    return 0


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
    whole = cython.declare(Use)
    whole.begin, whole.end, whole.access, whole.layout = 0, 1, use.access, 0
    member: pointer[Member] = use.ledger.memberships
    while member:
        whole.ledger = member.table.ledger
        if members.meets(member, use.begin, use.end) and (found := steps.conflict(address(whole))) is not None:
            return found
        member = member.next_membership
    for index in range(steps.uses.count if use.ledger.members else 0):
        other: pointer[Use] = steps.uses.at + index
        if (use.access | other.access) & WRITES and (
            _holds(use.ledger.members, other)
            or (other.ledger.members and _share(use.ledger.members, other.ledger.members))
        ):
            return steps.records(index, index + 1)[0]
    return None


def has_aliases(steps: StepList) -> cython.bint:
    """Whether it may reach a member both through its table and in another way, with a need for a barrier in between."""
    first: pointer[Members] = NULL  # of the tables that share members with others
    several: cython.bint = False
    differ: cython.bint = False
    for index in range(steps.uses.count if steps.table_uses.count else 0):
        other: pointer[Use] = steps.uses.at + index
        table: pointer[Members] = other.ledger.members
        if table and table.elsewhere > 0:
            first = first if first else table
            several |= table != first
            differ |= other.access & WRITES != 0 or table.layout != first.layout
        for number in range(steps.table_uses.count if other.ledger.memberships else 0):
            use: pointer[Use] = steps.uses.at + steps.table_uses.at[number]
            table = use.ledger.members
            if ((use.access | other.access) & WRITES or table.layout != other.layout) and _holds(table, other):
                return True
    return bool(several and differ)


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
