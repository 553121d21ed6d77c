"""What is known of one resource between submits.

Buffers and images are both a line: of bytes, or of subresources numbered by plane, mip and layer. The line is cut
into cells, each a run with one state. A resource that is used uniformly has one cell.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.cpython.ref import PyObject
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync import cells
from cython.cimports.pumice.sync.records import (
    EXTERNAL,
    NOBODY,
    QUEUES,
    Cell,
    Cells,
    Ledger,
    Member,
    Place,
    Rectangle,
    Run,
)

from pumice.arguments import Integer, Text
from pumice.formats import COLOR, DEPTH, STENCIL

ASPECT_NAMES = {COLOR: "color", DEPTH: "depth", STENCIL: "stencil", DEPTH | STENCIL: "depth and stencil"}

_serials = cython.declare(uint64_t, 0)


class Handover(NamedTuple):
    """A range that one queue has released. The acquire repeats this record, so the two can't disagree."""

    begin: int
    end: int
    access: int
    old_layout: int
    new_layout: int
    src_queue: int
    dst_queue: int


@cython.no_gc
@cython.cclass
class ResourceState:
    """A resource's identity, state and lifetime. Subclasses add the Vulkan objects."""

    ledger: Ledger
    claimed_by: int  # the thread that is in the middle of writing or reading it, or 0

    def start(self, length: uint64_t, name: Text | None) -> None:
        global _serials
        _serials += 1
        self.serial: int = _serials
        self.name: str | None = name
        self.handovers: Sequence[Handover] = ()
        self.unavailable: str | None = None  # why the GPU can't use it now, as the end of a sentence
        self.ledger.track = cast(pointer[PyObject], self)
        self.ledger.length = length
        self.ledger.cells = Cells(at=address(self.ledger.only), count=1, capacity=1)
        self.ledger.only.writer = self.ledger.only.owner = NOBODY

    def __del__(self) -> None:
        """The table of addresses doesn't hold its members, so it must take hold of one that shaders may still reach."""
        if self.ledger.memberships:
            self.tell_tables()

    def __dealloc__(self) -> None:
        cells.free_pages(address(self.ledger))

    def close(self) -> None:
        """Lets go of the Vulkan objects now, or when the last list that uses them does."""
        if not self.ledger.closed:
            self.ledger.closed = True
            self.tell_tables()
        if not self.ledger.pins:
            self.dispose()

    def unpin(self) -> None:
        self.ledger.pins -= 1
        if self.ledger.closed and not self.ledger.pins:
            self.dispose()

    def dispose(self) -> None:
        pass

    def tell_tables(self) -> None:
        member: pointer[Member] = self.ledger.memberships
        while member:
            cast(ResourceState, member.table.ledger.track).lose(member)
            member = member.next_membership

    def lose(self, member: pointer[Member]) -> None:
        """Tells a table that one of its members has been closed or dropped."""

    def is_claimed_elsewhere(self) -> cython.bint:
        return bool(self.claimed_by and self.claimed_by != PyThread_get_thread_ident())

    @property
    def closed(self) -> bool:
        return bool(self.ledger.closed)

    @property
    def shared(self) -> bool:
        return bool(self.ledger.shared)

    @property
    def is_image(self) -> bool:
        return bool(self.ledger.mips)

    @property
    def is_table(self) -> bool:
        return bool(self.ledger.members != NULL)

    @property
    def length(self) -> int:
        return int(self.ledger.length)

    @property
    def label(self) -> str:
        """How messages name it."""
        kind = "image" if self.ledger.mips else "buffer"
        return f"{kind} #{self.serial}" if self.name is None else f'"{self.name}"'

    def blanks(self) -> list[tuple[int, int]]:
        """The runs that nothing has been written to."""
        if not self.ledger.mips:  # a buffer is zeroed whole
            return [] if self.ledger.cells.at.defined else [(0, self.ledger.length)]
        found = []
        place: Place = Place(page=0, index=0)
        cell: pointer[Cell]
        while cell := cells.take(address(self.ledger), address(place)):
            if not cell.defined:
                found.append((cell.begin, cells.begin_of(address(self.ledger), place)))
        return found

    def define(self) -> None:
        """Notes that the host has filled a blank buffer."""
        self.ledger.cells.at[0].defined = True

    def note_untracked_use(self) -> None:
        self.ledger.untracked = True

    def arrive(self) -> None:
        """Forgets all state: the presentation engine has handed this image over, with no contents."""
        self.ledger.cells.count = 1
        cell: pointer[Cell] = self.ledger.cells.at
        memset(cell, 0, sizeof(Cell))
        cell.writer, cell.owner = EXTERNAL, NOBODY

    def last_uses(self, begin: uint64_t, end: uint64_t, writing: cython.bint, values: pointer[uint64_t]) -> None:
        """Gives the timeline value of each queue after which the host may read, or write, that range."""
        memset(values, 0, QUEUES * sizeof(uint64_t))
        place: Place = cells.find(address(self.ledger), begin)
        cell: pointer[Cell]
        while (cell := cells.take(address(self.ledger), address(place))) and cell.begin < end:
            for queue in range(QUEUES):
                own_write: uint64_t = cell.written_at if cell.writer == queue else 0
                values[queue] = max(values[queue], cell.used_at[queue] if writing else own_write)

    def busy_until(self) -> list[int]:
        """The timeline value of each queue after which nothing uses any of it."""
        values = cython.declare(uint64_t[3])
        self.last_uses(0, self.ledger.length, True, values)
        return [values[queue] for queue in range(QUEUES)]

    def rectangles(self, begin: uint64_t, end: uint64_t) -> list[tuple[int, int, int, int, int]]:
        """(aspects, mip, mips, layer, layers) for each part of a run."""
        found = []
        part = cython.declare(Rectangle)
        while begin < end:
            begin = take_rectangle(address(self.ledger), begin, end, address(part))
            found.append((part.aspects, part.mip, part.mips, part.layer, part.layers))
        return found

    def describe(self, begin: uint64_t, end: uint64_t) -> str:
        """How messages name a run: '"bloom" mip 2', '"points" bytes 0:64'."""
        if not self.ledger.mips:
            return self.label if end - begin == self.ledger.length else f"{self.label} bytes {begin}:{end}"
        aspects, mip, mips, layer, layers = self.rectangles(begin, end)[0]
        apart: cython.bint = self.ledger.plane_aspects[1] != 0 and end - begin < self.ledger.length
        return self.describe_part(aspects if apart else 0, mip, mips, layer, layers)

    def describe_part(self, aspects: Integer, mip: Integer, mips: Integer, layer: Integer, layers: Integer) -> str:
        """The same for subresources. With `aspects` 0, it names none."""
        words = [self.label, ASPECT_NAMES[aspects]] if aspects else [self.label]
        for noun, first, count, total in (
            ("mip", mip, mips, self.ledger.mips),
            ("layer", layer, layers, self.ledger.layers),
        ):
            if count < total:
                words.append(f"{noun} {first}" if count == 1 else f"{noun}s {first}:{first + count}")
        return " ".join(words)


def count_runs(ledger: pointer[Ledger], part: pointer[Rectangle]) -> uint32_t:
    """How many runs these subresources make: one for each plane, and for each mip unless they have all layers."""
    both: cython.bint = part.aspects & ledger.plane_aspects[0] and part.aspects & ledger.plane_aspects[1]
    return (2 if both else 1) * (1 if part.layers == ledger.layers else part.mips)


def nth_run(ledger: pointer[Ledger], part: pointer[Rectangle], index: uint32_t) -> Run:
    per_plane: uint32_t = 1 if part.layers == ledger.layers else part.mips
    second: cython.bint = index >= per_plane or not part.aspects & ledger.plane_aspects[0]
    mip: uint64_t = part.mip + (index - per_plane if index >= per_plane else index)
    begin: uint64_t = ((ledger.mips if second else 0) + mip) * ledger.layers + part.layer
    return Run(begin=begin, end=begin + (part.mips if per_plane == 1 else 1) * part.layers)


def take_rectangle(ledger: pointer[Ledger], begin: uint64_t, end: uint64_t, out: pointer[Rectangle]) -> uint64_t:
    """Cuts the largest rectangle of mips and layers from the front of a run, and returns where the rest begins."""
    row: uint64_t = begin // ledger.layers
    out.aspects = ledger.plane_aspects[row // ledger.mips]
    out.mip = row % ledger.mips
    out.layer = begin % ledger.layers
    out.layers = min(end - begin, ledger.layers - out.layer)
    out.mips = min((end - begin) // ledger.layers, ledger.mips - out.mip) if out.layers == ledger.layers else 1
    return begin + out.mips * out.layers
