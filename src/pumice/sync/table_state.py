"""A table as the tracker sees it, and the one table of the buffers whose address has been taken.

Members change only under the submit lock, which a finaliser can't take. So what dies joins the list `dropped`, and
`submission/retirement.py` takes it from there.
"""

from __future__ import annotations

import weakref
from functools import partial

import cython
from cython import address, cast, pointer
from cython.cimports.libc.stdint import int32_t
from cython.cimports.pumice.sync import members
from cython.cimports.pumice.sync.records import AWAKE, LENT, Member, Members

from pumice.errors import UsageError
from pumice.sync.resource_state import ResourceState


@cython.no_gc
@cython.freelist(16)
@cython.cclass
class Pin:
    """Keeps a resource's Vulkan objects, even if it is closed."""

    resource: ResourceState | None
    part: object  # which of it a slot holds
    needs: object  # what else the slot's descriptor points to

    def __dealloc__(self) -> None:
        if self.resource is not None:
            self.resource.unpin()


def pin(resource: ResourceState | None) -> Pin:
    made: Pin = Pin.__new__(Pin)
    made.resource = resource
    if resource is not None:
        resource.ledger.pins += 1
    return made


@cython.no_gc
@cython.cclass
class TableState(ResourceState):
    members: Members
    dropped: list[ResourceState] | None  # until it has joined that

    def __init__(self, title: str, layout: int32_t, dropped: list[ResourceState]) -> None:
        self.start(1, None)
        self.define()
        self.title, self.dropped = title, dropped
        self.keep: list[object] = []  # the pins of its members
        self.ledger.shared = self.ledger.unsure = True
        self.ledger.members = address(self.members)
        self.members.ledger, self.members.layout = address(self.ledger), layout

    def __del__(self) -> None:
        self.dispose()

    def __dealloc__(self) -> None:
        for state in range(AWAKE, LENT + 1):
            while self.members.lists[state]:
                members.discard(self.members.lists[state])

    @property
    def label(self) -> str:
        return self.title

    def dispose(self) -> None:
        dropped, self.dropped = self.dropped, None
        if dropped is not None:
            dropped.append(self)

    def lose(self, member: pointer[Member]) -> None:
        self.members.closed += 1

    def check_members(self) -> cython.int:
        for state in range(AWAKE, LENT + 1 if self.members.closed else AWAKE):
            member: pointer[Member] = self.members.lists[state]
            while member:
                if member.ledger.closed:
                    raise UsageError(
                        f"{cast(ResourceState, member.ledger.track).label} is closed, but {self.title} still holds it. "
                        "Delete or replace it there first."
                    )
                member = member.next
        return 0

    def dissolve(self) -> None:
        """Lets go of the members, once nothing uses the table."""
        for state in range(AWAKE, LENT + 1):
            while member := self.members.lists[state]:
                members.wake(member)
                members.discard(member)
        self.keep = []


@cython.no_gc
@cython.cclass
class Hold:
    """A list that follows stored pointers has one. It keeps the buffers that had an address when it was recorded."""

    since: int
    streams: int  # how many have taken it
    leases: list[object]


@cython.final
@cython.no_gc
@cython.cclass
class _Lease:
    """A buffer that its user has closed or dropped. It stays among the addresses for as long as this lives."""

    buffer: ResourceState
    dropped: list[ResourceState]

    def __dealloc__(self) -> None:
        self.dropped.append(self.buffer)


@cython.no_gc
@cython.cclass
class Addresses(TableState):
    """It pins its members but doesn't hold them, so taking an address keeps no buffer alive."""

    clock: int  # counts the buffers that have come and gone
    newest: weakref.ref[Hold] | None

    def __init__(self, dropped: list[ResourceState]) -> None:
        TableState.__init__(self, "stored pointers", 0, dropped)
        self.holds: dict[int, weakref.ref[Hold]] = {}

    def add(self, buffer: ResourceState) -> None:
        if not members.find(address(self.members), address(buffer.ledger)):
            self.clock += 1
            member = members.add_run(address(self.members), address(buffer.ledger), 0, buffer.ledger.length)
            member.joined_at = self.clock
            buffer.ledger.pins += 1

    def hold(self, earlier: Hold | None) -> Hold:
        """`earlier` is the stream's last. If no other stream has it, it is brought up to date."""
        hold: Hold | None = None if self.newest is None else self.newest()
        if hold is None or hold.since != self.clock:
            if earlier is not None and earlier.streams == 1:
                hold = earlier
                del self.holds[hold.since]
            else:
                hold = Hold.__new__(Hold)
                hold.leases = []
            self.clock += 1
            hold.since = self.clock
            self.newest = self.holds[hold.since] = weakref.ref(hold, partial(self.holds.pop, hold.since))
        return hold

    def lose(self, member: pointer[Member]) -> None:
        if self.dropped is not None:
            self.clock += 1
            lease: _Lease = _Lease.__new__(_Lease)
            lease.buffer, lease.dropped = cast(ResourceState, member.ledger.track), self.dropped
            hold: Hold | None
            for reference in self._holds_since(member.joined_at):
                if (hold := reference()) is not None:
                    hold.leases.append(lease)

    def _holds_since(self, clock: int) -> list[weakref.ref[Hold]]:
        """They are in the order of the clock. Nothing here may start the collector, which could end one."""
        found: list[weakref.ref[Hold]] = []
        for since in reversed(self.holds):
            if since <= clock:
                break
            found.append(self.holds[since])
        return found

    def remove(self, buffer: ResourceState) -> Pin:
        """Returns what must last until the GPU has finished with this table."""
        kept: Pin = pin(buffer)
        member: pointer[Member] = members.find(address(self.members), address(buffer.ledger))
        members.wake(member)
        members.discard(member)
        buffer.unpin()
        return kept
