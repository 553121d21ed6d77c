"""Tables: arrays of resources that shaders index, and that cost one use however many they hold.

What a member's descriptor is depends on how a shader declares the array. So a table has a *form* for each declaration
that it has been bound to, with a descriptor set. Forms in which images have one layout share their tracked state.
"""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, Any, SupportsIndex

import cython
from cython import address, cast
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pumice.arguments import check_int, check_name
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.image import View
from cython.cimports.pumice.resources.resource import Resource, check_resource
from cython.cimports.pumice.resources.sampler import Sampler
from cython.cimports.pumice.resources.texel_view import TexelView
from cython.cimports.pumice.sync import members
from cython.cimports.pumice.sync.records import Run, Use
from cython.cimports.pumice.sync.table_state import pin
from cython.cimports.pumice.vulkan.box import Box
from cython.cimports.pumice.vulkan.structs import DescriptorInfo

from pumice.errors import UnsupportedError, UsageError, shown
from pumice.resources.sampler import Samplers
from pumice.submission.submitter import Submitter
from pumice.sync import access
from pumice.sync.table_state import Pin, TableState
from pumice.vulkan.table_set import TableSet

if TYPE_CHECKING:
    from typing import Self

LARGEST_CAPACITY = 1 << 20
MOST_SLOTS = cython.declare(cython.Py_ssize_t, LARGEST_CAPACITY)
FIRST_CAPACITY = cython.declare(cython.Py_ssize_t, 1024)
LARGEST = cython.declare(int64_t, 1 << 62)
ANY_WRITE = cython.declare(uint64_t, access.ANY_WRITE)
WANTED = "an image, a view, (view, sampler), a buffer, a texel view or a sampler"

_serials = count(1)


class Form:
    """This one has no descriptors, and takes buffers. It serves `uses=`."""

    layout: int
    descriptors: TableSet | None
    state: TableState
    pins: list[Pin | None]  # for each slot
    info: DescriptorInfo  # with `pin`, what `put` will put
    pin: Pin | None

    def describe(self, item: Any) -> None:
        """Sets `info` and `pin`, or raises if the item doesn't suit."""
        if type(item) is not Buffer:
            raise TypeError(f"A table in uses= holds buffers, not {shown(item)}.")
        cast(Buffer, item).check_open()
        self.pin = pin(cast(Buffer, item).backing)
        self.pin.part = cast(Buffer, item).box()

    def put(self, index: cython.Py_ssize_t, submitter: Submitter) -> None:
        new: Pin | None = self.pin
        while len(self.pins) <= index:
            self.pins.append(None)
        old: Pin | None = self.pins[index]
        _count(self.state, new, True)
        self.pins[index], self.pin = new, None
        if self.descriptors is not None:
            self.descriptors.put(index, address(self.descriptors.empty) if new is None else address(self.info))
        if old is not None:
            _count(self.state, old, False)
            submitter.retirement.outlast(self.state, old)


@cython.cfunc
def _count(state: TableState, held: Pin | None, joining: cython.bint) -> None:
    if held is not None and held.part is not None:
        box = cast(Box, held.part)
        for index in range(box.count_runs()):
            run: Run = box.run(index)
            if joining:
                members.add_run(address(state.members), address(box.backing.ledger), run.begin, run.end)
            else:
                members.remove_run(address(state.members), address(box.backing.ledger), run.begin, run.end)


class Table:
    """Resources that a shader picks by index, from an array without a length. Made by `Device.table`.

    It holds its members, and an empty slot reads as zero. A change counts as submitted now, and never waits.
    """

    name: str | None
    submitter: Submitter
    samplers: Samplers
    title: str  # how messages name it
    items: list[Any]  # for each slot up to the last that was ever filled, or None once it is closed
    free: list[int]  # a heap with the empty ones among those, and some that have been filled since
    forms: dict[object, Form]
    states: dict[int, TableState]  # by layout
    count: int
    slots: int
    grows: bool

    def __init__(self) -> None:
        raise TypeError("Tables are made by gpu.table().")

    @property
    def capacity(self) -> int:
        """How many slots a shader may index. Unless it was given, it grows as needed."""
        return self.slots

    def add(self, item: Any) -> int:
        """Puts a member in the first empty slot, and returns its index."""
        item = self._member(item)
        with self.submitter.lock:
            self._check_change()
            return int(self.fill_next(item))

    def __setitem__(self, index: SupportsIndex, item: Any) -> None:
        slot: cython.Py_ssize_t = self._index(index)
        item = self._member(item)
        with self.submitter.lock:
            self._check_change()
            self._put(slot, item)

    def __delitem__(self, index: SupportsIndex) -> None:
        slot: cython.Py_ssize_t = self._index(index)
        with self.submitter.lock:
            self._check_change()
            if slot < len(self.items) and self.items[slot] is not None:
                self._put(slot, None)

    def __getitem__(self, index: SupportsIndex) -> Any:
        """The member in a slot, or None."""
        slot: cython.Py_ssize_t = self._index(index)
        self.check_open()
        return self.items[slot] if slot < len(self.items) else None

    def __len__(self) -> int:
        """How many slots are filled."""
        return self.count

    def __iter__(self) -> Iterator[Any]:
        self.check_open()
        return iter([item for item in self.items if item is not None])

    def close(self) -> None:
        """Lets go of the members. Lists that already use it still run."""
        if self.items is not None:
            self.submitter.context.closes += 1
            states = self.states
            self.items, self.forms, self.states, self.count = cast(list, None), {}, {}, 0
            for state in states.values():
                state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        details = "closed" if self.items is None else f"{self.count:,} of {self.slots:,} slots"
        return f"<Table {self.title.removeprefix('table ')}: {details}>"

    def check_open(self) -> cython.int:
        self.submitter.context.ensure()
        if self.items is None:
            raise UsageError(f"{self.title} is closed. Close it after its last use.")
        return 0

    def add_form(self, key: object, form: Form) -> Form:
        """For a declaration that is new to it. From now on, every member must suit that."""
        with self.submitter.lock:
            self.submitter.check_not_busy()
            self.check_open()
            if (found := self.forms.get(key)) is not None:  # another thread was first
                return found
            if form.descriptors is not None:
                _check_room(self, form, len(self.items) if self.grows else self.slots)
                self.slots = min(self.slots, form.descriptors.layout.most)
                form.descriptors.grow(self.slots)
            if form.layout not in self.states:
                self.states[form.layout] = TableState(self.title, form.layout, self.submitter.retirement.dropped)
            form.state, form.pins = self.states[form.layout], []
            if form.descriptors is not None:
                form.descriptors.state = form.state
            try:
                for index, item in enumerate(self.items):
                    if item is not None:
                        form.describe(item)
                        form.put(index, self.submitter)
            except BaseException:
                for held in form.pins:
                    _count(form.state, held, False)
                raise
            form.state.keep.append(form.pins)
            self.forms[key] = form
        return form

    def buffers(self) -> TableState:
        """Its state, for a shader that reaches its members by pointers."""
        form: Form = self.forms.get(None) or self.add_form(None, Form())
        return form.state

    def _index(self, index: Any) -> cython.Py_ssize_t:
        slot: int64_t = check_int("A table's index", index, -LARGEST, LARGEST)
        most: int64_t = MOST_SLOTS if self.grows else self.slots
        if not 0 <= slot < most:
            raise UsageError(f"{self.title} has a capacity of {most:,}, so the index {slot:,} lies outside it.")
        return slot

    def _member(self, item: Any) -> Any:
        """Checks all that no shader has a say in."""
        first = item
        if isinstance(item, (tuple, list)) and len(item := tuple(item)) == 2 and isinstance(item[0], View):
            first = item[0]
            self.samplers.check("A table", item[1])
        elif type(item) is Sampler:
            return self.samplers.check("A table", item)
        if not isinstance(first, (View, Buffer, TexelView)):
            raise TypeError(f"A table takes {WANTED}, not {shown(item)}.")
        resource: Resource = check_resource(self.submitter, "a table's member", first, Resource, WANTED)
        if resource.backing.span is None:
            raise UsageError(f"{resource.label()} is a window's, and lasts one frame. Copy it to an image for a table.")
        return item

    def _check_change(self) -> cython.int:
        self.check_open()
        self.submitter.check_not_busy()
        use = cython.declare(Use)
        use.begin, use.end, use.access, use.layout = 0, 1, ANY_WRITE, 0
        if self.submitter.open_lists.lists:
            for state in self.states.values():
                use.ledger = address(cast(TableState, state).ledger)
                if self.submitter.open_lists.conflict(address(use), False) is not None:
                    raise UsageError(
                        f"{self.title} is used by a `with gpu.commands()` block that is still open, and this change "
                        "would come before it, against the order of the lines. Move this line out of the block."
                    )
        return 0

    def fill_next(self, item: Any) -> cython.Py_ssize_t:
        while self.free and self.items[self.free[0]] is not None:
            heappop(self.free)
        index: cython.Py_ssize_t = self.free[0] if self.free else len(self.items)
        if index == self.slots and not self.grows:
            raise UsageError(f"{self.title} is full, with {index:,} members. Make it with a larger capacity.")
        self._put(index, item)
        return index

    def _make_room(self, index: cython.Py_ssize_t) -> None:
        form: Form
        slots: cython.Py_ssize_t = 1 << cast(object, index).bit_length()
        if index >= MOST_SLOTS:
            raise UsageError(f"{self.title} is full, with the {index:,} members that a table can have.")
        for form in self.forms.values():
            if form.descriptors is not None:
                _check_room(self, form, index + 1)
                slots = min(slots, form.descriptors.layout.most)
        for form in self.forms.values():
            if form.descriptors is not None:
                form.descriptors.grow(max(slots, form.descriptors.slots.count))
        self.slots = slots

    def _put(self, index: cython.Py_ssize_t, item: Any) -> None:
        form: Form
        try:
            if item is not None:
                for form in self.forms.values():
                    form.describe(item)
            if index >= self.slots:
                self._make_room(index)
        except BaseException:
            for form in self.forms.values():
                form.pin = None
            raise
        for form in self.forms.values():
            form.put(index, self.submitter)
        while len(self.items) <= index:
            if len(self.items) < index:
                self.free.append(len(self.items))  # the greatest so far, so it is still a heap
            self.items.append(None)
        self.count += (item is not None) - (self.items[index] is not None)
        self.items[index] = item
        if item is None:
            heappush(self.free, index)
            if len(self.free) > 2 * len(self.items):
                self.free = sorted(set(self.free))


@cython.cfunc
def _check_room(table: Table, form: Form, slots: cython.Py_ssize_t) -> None:
    if slots > (most := cast(TableSet, form.descriptors).layout.most):
        raise UnsupportedError(
            f"{table.title} needs {slots:,} slots, and this device has room for {most:,} in each table of that "
            "pipeline."
        )


def new_table(samplers: Samplers, items: Any, capacity: Any, name: Any) -> Table:
    samplers.submitter.context.ensure()
    if isinstance(items, (Resource, str, bytes, dict)) or not hasattr(items, "__iter__"):
        raise TypeError(f"A table is made from a list of members, not {shown(items)}.")
    table: Table = Table.__new__(Table)
    table.submitter, table.samplers, table.name = samplers.submitter, samplers, check_name(name)
    table.title = f"table #{next(_serials)}" if table.name is None else f'"{table.name}"'
    table.items, table.free, table.forms, table.states, table.grows = [], [], {}, {}, capacity is None
    table.slots = FIRST_CAPACITY if capacity is None else check_int("capacity", capacity, 1, LARGEST_CAPACITY)
    for item in items:  # nobody else has it yet, so this needs no lock
        table.fill_next(table._member(item))
    return table


def check_table(submitter: Submitter, parameter: str, table: Table) -> Table:
    if table.submitter is not submitter:
        raise UsageError(f"{table.title}, given as {parameter}, belongs to another device. Make it on this one.")
    table.check_open()
    return table
