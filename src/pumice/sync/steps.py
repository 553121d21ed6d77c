"""Recorded work, as the planner sees it: steps, each with its uses and some opaque ops.

Recording reads no resource state, so lists can be recorded on any thread, in any order, and submitted many times.
A use pins its resource until the list is dropped.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import NamedTuple

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.cpython.ref import Py_DECREF, Py_INCREF
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.sync.overlaps import Overlaps
from cython.cimports.pumice.sync.records import ACQUIRE, ASSUME, PLAIN, RELEASE, Ledger, Step, Steps, Use, Uses
from cython.cimports.pumice.sync.support import Bytes, Words, extend
from cython.cimports.pumice.sync.table_state import TableState

from pumice.errors import UsageError
from pumice.sync import access as _access
from pumice.sync.resource_state import Handover, ResourceState

_open_traces = cython.declare(cython.int, 0)
_PLUMBING = sys.stdlib_module_names | {"pumice"}


class Origin(NamedTuple):
    command: str | Dependency
    file: str | None = None
    line: int | None = None


class Dependency(NamedTuple):
    """The command of a step that is a user's global barrier."""

    src: _access.Scope
    dst: _access.Scope


Command = str | Dependency | Origin  # an Origin if a trace was open


class UseRecord(NamedTuple):
    track: ResourceState
    begin: int
    end: int
    access: int
    layout: int


def watch(change: cython.int) -> None:
    """Counts the open traces. While there is one, each step notes the line that recorded it."""
    global _open_traces
    _open_traces += change


def _origin(command: str | Dependency) -> Origin:
    """Finds the innermost line of the user's program. The viewer is such a program."""
    frame: FrameType | None = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _PLUMBING or module.startswith("pumice.viewer"):
            return Origin(command, frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return Origin(command)


class StepList:
    steps: Steps
    uses: Uses
    table_uses: Words  # the indices of those that are of tables
    table_access: uint64_t  # all that those do, or did before they were undone
    ops: Bytes
    host_reads: uint64_t
    implied: cython.bint  # work on behalf of other lists, which still run if a resource was closed after recording
    submits: cython.int  # how many are encoding it right now, without the GIL
    submitted_steps: cython.Py_ssize_t
    groups: int  # of writes, so far
    weight: int  # the sum of its steps'
    overlaps: Overlaps  # of the first `indexed` uses, made when something is first checked against them
    indexed: cython.Py_ssize_t

    def __cinit__(self) -> None:
        self.commands: list[Command] = []  # of each step
        self.name: str | None = None

    def __dealloc__(self) -> None:
        self.indexed = 0
        StepList.cut(self, 0, 0)
        free(self.steps.at)
        free(self.uses.at)
        free(self.table_uses.at)
        free(self.ops.at)

    def __len__(self) -> int:
        return int(self.steps.count)

    def writable(self) -> cython.int:
        if self.submits:
            raise UsageError("This list is being submitted. Finish recording it first.")
        return 0

    def add(
        self, ledger: pointer[Ledger], begin: uint64_t, end: uint64_t, access: uint64_t, layout: int32_t, kind: uint8_t
    ) -> pointer[Use]:
        StepList.writable(self)
        if ledger.closed and not (self.implied and ledger.pins):
            raise UsageError(f"{cast(ResourceState, ledger.track).label} is closed. Close it after its last use.")
        if ledger.members:
            self._note_table(ledger, access)
        index: cython.Py_ssize_t = extend(address(self.uses), 1)
        use: pointer[Use] = self.uses.at + index
        use.ledger, use.begin, use.end, use.access, use.layout, use.kind = ledger, begin, end, access, layout, kind
        use.group = 0
        ledger.pins += 1
        Py_INCREF(cast(object, ledger.track))
        return use

    def _note_table(self, ledger: pointer[Ledger], access: uint64_t) -> cython.int:
        if not self.implied:
            cast(TableState, ledger.track).check_members()
        index: cython.Py_ssize_t = extend(address(self.table_uses), 1)
        self.table_uses.at[index] = self.uses.count
        self.table_access |= access
        return 0

    def end_step(self, command: Command) -> pointer[Step]:
        """Makes a step of the uses and ops added since the last one."""
        if _open_traces and not isinstance(command, Origin):
            try:
                command = _origin(command)
            except BaseException:  # Ctrl-C, after which these uses and ops must not join the next step
                self.truncate(self.steps.count)
                raise
        StepList.writable(self)
        self.commands.append(command)
        index: cython.Py_ssize_t = extend(address(self.steps), 1)
        step: pointer[Step] = self.steps.at + index
        step.uses_end, step.ops_end = self.uses.count, self.ops.count
        step.flushes = step.shows = step.fence = step.weight = 0
        return step

    def add_weight(self, weight: uint32_t) -> None:
        """To the last step."""
        self.steps.at[self.steps.count - 1].weight += weight
        self.weight += weight

    def cut(self, uses: cython.Py_ssize_t, ops: cython.Py_ssize_t) -> None:
        self.ops.count = ops
        if uses < self.indexed:
            self.overlaps.clear()
            self.indexed = 0
        while self.table_uses.count and self.table_uses.at[self.table_uses.count - 1] >= uses:
            self.table_uses.count -= 1
        while self.uses.count > uses:
            self.uses.count -= 1
            track: ResourceState = cast(ResourceState, self.uses.at[self.uses.count].ledger.track)
            track.unpin()
            Py_DECREF(track)

    def truncate(self, steps: cython.Py_ssize_t) -> None:
        """Undoes everything after that many steps, so that a command that fails leaves nothing behind."""
        self.steps.count = steps = min(max(steps, self.submitted_steps), self.steps.count)
        del self.commands[steps:]
        self.cut(self.steps.at[steps - 1].uses_end if steps else 0, self.steps.at[steps - 1].ops_end if steps else 0)

    def merge(self, first: cython.Py_ssize_t) -> None:
        """Makes one step of all from `first` on. The caller knows that they don't conflict."""
        self.steps.at[first] = self.steps.at[self.steps.count - 1]
        self.steps.count = first + 1
        del self.commands[first + 1 :]

    def take_steps(self, other: StepList) -> None:
        """Moves the steps of another list, which uses no table, to the end of this one."""
        uses, ops, steps = self.uses.count, self.ops.count, self.steps.count
        try:
            extend(address(self.uses), other.uses.count)
            extend(address(self.ops), other.ops.count)
            extend(address(self.steps), other.steps.count)
            self.commands += other.commands
        except MemoryError:
            self.uses.count, self.ops.count, self.steps.count = uses, ops, steps
            raise
        memcpy(self.uses.at + uses, other.uses.at, other.uses.count * sizeof(Use))
        memcpy(self.ops.at + ops, other.ops.at, other.ops.count)
        for index in range(uses, self.uses.count):
            self.uses.at[index].group += self.groups if self.uses.at[index].group else 0
        for index in range(other.steps.count):
            step: pointer[Step] = self.steps.at + steps + index
            step[0] = other.steps.at[index]
            step.uses_end, step.ops_end = step.uses_end + uses, step.ops_end + ops
        self.groups += other.groups
        self.weight += other.weight
        self.host_reads |= other.host_reads
        other.uses.count = other.ops.count = other.steps.count = 0

    def use(self, track: ResourceState, begin: uint64_t, end: uint64_t, access: uint64_t, layout: int32_t = 0) -> None:
        self.add(address(track.ledger), begin, end, access, layout, PLAIN)

    def assume(self, track: ResourceState, begin: uint64_t, end: uint64_t, access: uint64_t) -> None:
        self.add(address(track.ledger), begin, end, access, _access.SAME_LAYOUT, ASSUME)

    def release(
        self, track: ResourceState, begin: uint64_t, end: uint64_t, access: uint64_t, layout: int32_t, queue: uint8_t
    ) -> None:
        """Hands a range to the queue that will make `access`. Nothing later in the batch may touch it."""
        if access & _access.HOST_READ:  # a barrier that changes the owner can't name the host
            access = _access.ANY_READ
        self.add(address(track.ledger), begin, end, access, layout, RELEASE).peer = queue

    def acquire(self, track: ResourceState, handover: Handover) -> None:
        use: pointer[Use] = self.add(
            address(track.ledger), handover.begin, handover.end, handover.access, handover.new_layout, ACQUIRE
        )
        use.old_layout, use.peer = handover.old_layout, handover.src_queue

    def step(
        self, command: str | Dependency, fence: cython.bint = False, flushes: uint64_t = 0, shows: uint64_t = 0
    ) -> None:
        """Ends a step. Nothing moves across a fence. A user's barrier makes `flushes` visible to `shows`."""
        step: pointer[Step] = self.end_step(command)
        step.fence, step.flushes, step.shows = fence, flushes, shows

    def conflict(self, use: pointer[Use]) -> UseRecord | None:
        """One of its uses whose result would change if this one changed places with it."""
        if self.overlaps is None:
            self.overlaps = Overlaps()
        while self.indexed < self.uses.count:
            self.overlaps.add(self.uses.at + self.indexed, self.indexed)
            self.indexed += 1
        index: cython.Py_ssize_t = self.overlaps.find(use, False)
        return None if index < 0 else self.records(index, index + 1)[0]

    def origin(self, step: cython.Py_ssize_t) -> Origin:
        command = self.commands[step]
        return command if isinstance(command, Origin) else Origin(command)

    def records(self, first: cython.Py_ssize_t = 0, last: cython.Py_ssize_t = -1) -> list[UseRecord]:
        """Uses by their index, for messages and traces."""
        found = []
        index: cython.Py_ssize_t
        for index in range(first, self.uses.count if last < 0 else last):
            use: pointer[Use] = self.uses.at + index
            found.append(UseRecord(cast(object, use.ledger.track), use.begin, use.end, use.access, use.layout))
        return found
