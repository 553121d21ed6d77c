"""Recorded work, as the planner sees it: steps, each with its uses and some opaque ops.

Recording reads no resource state, so lists can be recorded on any thread, in any order, and submitted many times.
A use pins its resource until the list is dropped.
"""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import cython
from cython import address, cast, pointer
from cython.cimports.cpython.ref import Py_DECREF, Py_INCREF
from cython.cimports.libc.stdint import int32_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.pumice.sync.records import (
    ACQUIRE,
    ASSUME,
    OVERWRITE,
    PLAIN,
    RELEASE,
    Ledger,
    Link,
    Links,
    Step,
    Steps,
    Use,
    Uses,
)
from cython.cimports.pumice.sync.support import Bytes, extend

from pumice.errors import UsageError
from pumice.sync import access as _access
from pumice.sync.resource_state import Handover, ResourceState

WRITES = cython.declare(uint64_t, _access.WRITES)
STORAGE = cython.declare(uint64_t, _access.STORAGE)
# Kinds of use, for `Overlaps`. That of a read is its layout.
MIXED = cython.declare(int32_t, -2)
SHARED_WRITE = cython.declare(int32_t, -3)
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


def _origin(command: Any) -> Origin:
    """Finds the innermost line of the user's program. The viewer is such a program."""
    frame: Any = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _PLUMBING or module.startswith("pumice.viewer"):
            return Origin(command, frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return Origin(command)


class StepList:
    steps: Steps
    uses: Uses
    ops: Bytes
    host_reads: uint64_t
    implied: cython.bint  # work on behalf of other lists, which still run if a resource was closed after recording
    submits: cython.int  # how many are encoding it right now, without the GIL
    submitted_steps: cython.Py_ssize_t
    cuts: cython.Py_ssize_t  # how often it was shortened, which makes what an `Overlaps` knows stale

    def __cinit__(self) -> None:
        self.commands: list[Any] = []  # for each step, its command, or its Origin if a trace was open
        self.name: str | None = None

    def __dealloc__(self) -> None:
        StepList.cut(self, 0, 0)
        free(self.steps.at)
        free(self.uses.at)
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
        self.writable()
        if ledger.closed and not (self.implied and ledger.pins):
            raise UsageError(f"{cast(ResourceState, ledger.track).label} is closed. Close it after its last use.")
        index: cython.Py_ssize_t = extend(address(self.uses), 1)
        use: pointer[Use] = self.uses.at + index
        use.ledger, use.begin, use.end, use.access, use.layout, use.kind = ledger, begin, end, access, layout, kind
        ledger.pins += 1
        Py_INCREF(cast(object, ledger.track))
        return use

    def end_step(self, command: Any) -> pointer[Step]:
        """Makes a step of the uses and ops added since the last one."""
        if _open_traces:
            try:
                command = _origin(command)
            except BaseException:  # Ctrl-C, after which these uses and ops must not join the next step
                self.truncate(self.steps.count)
                raise
        self.writable()
        self.commands.append(command)
        index: cython.Py_ssize_t = extend(address(self.steps), 1)
        step: pointer[Step] = self.steps.at + index
        step.uses_end, step.ops_end = self.uses.count, self.ops.count
        step.flushes = step.shows = step.fence = 0
        return step

    def cut(self, uses: cython.Py_ssize_t, ops: cython.Py_ssize_t) -> None:
        self.ops.count = ops
        self.cuts += 1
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
        """Makes one step of all from `first` on. The caller knows that they touch different texels."""
        self.writable()
        if self.submitted_steps <= first < self.steps.count:
            self.steps.at[first] = self.steps.at[self.steps.count - 1]
            self.steps.count = first + 1
            del self.commands[first + 1 :]

    def use(
        self,
        track: ResourceState,
        begin: uint64_t,
        end: uint64_t,
        access: uint64_t,
        layout: int32_t = 0,
        overwrite: cython.bint = False,
    ) -> None:
        self.add(address(track.ledger), begin, end, access, layout, OVERWRITE if overwrite else PLAIN)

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

    def step(self, command: Any, fence: cython.bint = False, flushes: uint64_t = 0, shows: uint64_t = 0) -> None:
        """Ends a step. Nothing moves across a fence. A user's barrier makes `flushes` visible to `shows`."""
        step: pointer[Step] = self.end_step(command)
        step.fence, step.flushes, step.shows = fence, flushes, shows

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


class Overlaps:
    """Finds which use of a list, from `first` on, conflicts with a new one. It knows those it has caught up with.

    The uses of each resource form a chain. A chain of one kind of use, as nearly all are, is never walked.
    """

    links: Links
    cuts: cython.Py_ssize_t

    def __init__(self, steps: StepList, first: cython.Py_ssize_t = 0) -> None:
        self.steps = steps
        self.first, self.cuts = first, steps.cuts
        self.latest: dict[ResourceState, int] = {}

    def __dealloc__(self) -> None:
        free(self.links.at)

    def catch_up(self) -> None:
        if self.cuts != self.steps.cuts:
            self.restart()
        index: cython.Py_ssize_t
        for index in range(self.first + self.links.count, self.steps.uses.count):
            use: pointer[Use] = self.steps.uses.at + index
            track = cast(object, use.ledger.track)
            earlier: cython.Py_ssize_t = self.latest.get(track, -1)
            self.latest[track] = index
            extend(address(self.links), 1)
            link: pointer[Link] = self.links.at + (index - self.first)
            link.earlier, link.kind = earlier, _kind(use, STORAGE)
            if earlier >= 0 and self.links.at[earlier - self.first].kind != link.kind:
                link.kind = MIXED

    def restart(self) -> None:
        """Catches up afresh, after the list was cut or changed."""
        self.latest.clear()
        self.links.count, self.cuts = 0, self.steps.cuts
        self.catch_up()

    def find(self, use: pointer[Use], same_step: cython.bint) -> cython.Py_ssize_t:
        """The index of a conflicting use, or -1. In one step layouts must agree, and storage writes may overlap."""
        sharable: uint64_t = STORAGE if same_step else 0
        index: cython.Py_ssize_t = self.latest.get(cast(object, use.ledger.track), -1)
        if index >= 0 and self.links.at[index - self.first].kind == _kind(use, sharable) != MIXED:
            return -1
        while index >= 0:
            other: pointer[Use] = self.steps.uses.at + index
            if max(other.begin, use.begin) < min(other.end, use.end):
                if use.access & WRITES and other.access & WRITES:
                    if (use.access | other.access) & ~sharable:
                        return index
                elif (use.access | other.access) & WRITES or (same_step and use.layout != other.layout):
                    return index
            index = self.links.at[index - self.first].earlier
        return -1

    def conflict(self, track: ResourceState, begin: uint64_t, end: uint64_t, access: uint64_t) -> UseRecord | None:
        """A use whose result would change if this access changed places with it."""
        use = cython.declare(Use)
        use.ledger, use.begin, use.end, use.access, use.layout = address(track.ledger), begin, end, access, 0
        self.catch_up()
        index: cython.Py_ssize_t = self.find(address(use), False)
        return None if index < 0 else self.steps.records(index, index + 1)[0]

    def conflict_with(self, other: StepList) -> UseRecord | None:
        """The same, for any use of another list."""
        self.catch_up()
        for place in range(other.uses.count):
            index: cython.Py_ssize_t = self.find(other.uses.at + place, False)
            if index >= 0:
                return self.steps.records(index, index + 1)[0]
        return None


@cython.cfunc
@cython.inline
def _kind(use: pointer[Use], sharable: uint64_t) -> int32_t:
    """Uses of one kind never conflict."""
    if use.access & WRITES:
        return MIXED if use.access & ~sharable else SHARED_WRITE
    return use.layout
