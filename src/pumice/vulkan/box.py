"""The part of a resource that a command touches: a range of a buffer, or a box of texels in some subresources."""

from __future__ import annotations

from itertools import product

import cython
from cython import address, pointer
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.sync.records import Rectangle, Run
from cython.cimports.pumice.sync.resource_state import count_runs, nth_run

from pumice.arrays import Array, as_bytes
from pumice.formats import FormatInfo
from pumice.vulkan.backing import Backing


@cython.no_gc
@cython.freelist(32)
@cython.cclass
class Box:
    """A buffer's range is one row of bytes. Texels are counted as the image stores them, in the first of the mips."""

    backing: Backing
    format: FormatInfo  # of one aspect, as buffers and the host hold it; None for a buffer
    part: Rectangle
    offset: pointer[uint64_t]
    size: pointer[uint64_t]
    whole: bool  # it covers its subresources, or all of its buffer
    flat: bool  # a slice of a volume, which the host sees as 2D

    def copy(self) -> Box:
        box: Box = Box.__new__(Box)
        box.backing, box.format, box.part, box.whole = self.backing, self.format, self.part, self.whole
        box.offset, box.size, box.flat = self.offset, self.size, self.flat
        return box

    def at_mip(self, mip: uint32_t) -> Box:
        """One of its mips, counted from its first."""
        box: Box = self.copy()
        box.part.mip, box.part.mips = self.part.mip + mip, 1
        for axis in range(3):
            box.size[axis] = max(1, self.size[axis] >> mip)
        return box

    def of_aspect(self, aspect: uint32_t) -> Box:
        box: Box = self.copy()
        box.part.aspects = aspect
        if not self.format.is_color:
            box.format = self.backing.shape.format.plane(aspect)
        return box

    def dimensions(self) -> uint32_t:
        return self.backing.shape.dimensions - self.flat

    def columns(self) -> uint64_t:
        """Blocks across, or the bytes of a buffer's range."""
        width: uint32_t = 1 if self.format is None else self.backing.shape.format.block_width
        return self.size[0] if width == 1 else (self.size[0] + width - 1) // width

    def rows(self) -> uint64_t:
        height: uint32_t = 1 if self.format is None else self.backing.shape.format.block_height
        return self.size[1] if height == 1 else (self.size[1] + height - 1) // height

    def slices(self) -> uint64_t:
        """Layers, or the slices of a 3D image."""
        return self.part.layers * self.size[2]

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.slices(), self.rows(), self.columns()

    def nbytes(self) -> uint64_t:
        return (
            self.size[0]
            if self.format is None
            else self.slices() * self.rows() * self.columns() * self.format.block_bytes
        )

    def count_runs(self) -> uint32_t:
        return 1 if self.format is None else count_runs(address(self.backing.ledger), address(self.part))

    def run(self, index: uint32_t) -> Run:
        """One of the runs of bytes or subresources by which it is tracked."""
        if self.format is None:
            return Run(begin=self.offset[0], end=self.offset[0] + self.size[0])
        return nth_run(address(self.backing.ledger), address(self.part), index)

    def runs(self) -> list[tuple[int, int]]:
        return [(self.run(index).begin, self.run(index).end) for index in range(self.count_runs())]

    def shares_subresource(self, other: Box) -> cython.bint:
        """Whether the first mips of the two have a layer in common."""
        a, b = address(self.part), address(other.part)
        same_mip: cython.bint = self.backing is other.backing and a.mip == b.mip
        return bool(same_mip and max(a.layer, b.layer) < min(a.layer + a.layers, b.layer + b.layers))

    def overlaps(self, other: Box) -> cython.bint:
        if not (self.part.aspects & other.part.aspects and self.shares_subresource(other)):
            return False
        for axis in range(3):
            ends: uint64_t = min(self.offset[axis] + self.size[axis], other.offset[axis] + other.size[axis])
            if max(self.offset[axis], other.offset[axis]) >= ends:
                return False
        return True

    def split(self, array: Array, limit: uint64_t, discard: cython.bint) -> list[tuple[Box, Array]]:
        """Pieces of at most `limit` bytes, each with its part of an array that matches the box.

        With `discard`, the first piece of each subresource or buffer counts as overwriting it, which spares the rest
        its zeroing. That suits only a resource that nobody sees unless all pieces arrive.
        """
        if self.nbytes() <= limit:
            return [(self, array)]
        slices, rows, columns = self.slices(), self.rows(), self.columns()
        is_image: cython.bint = self.format is not None
        array = (array if is_image else as_bytes(array)).reshape(slices, rows, columns, -1)
        blocks: uint64_t = max(1, limit // (self.format.block_bytes if is_image else 1))
        across: uint64_t = min(columns, blocks)
        down: uint64_t = max(1, min(rows, blocks // columns))
        deep: uint64_t = max(1, blocks // (rows * columns))
        width: uint32_t = self.backing.shape.format.block_width if is_image else 1
        height: uint32_t = self.backing.shape.format.block_height if is_image else 1

        pieces = []
        x: uint64_t
        y: uint64_t
        z: uint64_t
        for z, y, x in product(range(0, slices, deep), range(0, rows, down), range(0, columns, across)):
            piece: Box = self.copy()
            piece.offset[0], piece.size[0] = self.offset[0] + x * width, min(across * width, self.size[0] - x * width)
            piece.offset[1], piece.size[1] = self.offset[1] + y * height, min(down * height, self.size[1] - y * height)
            if self.size[2] > 1:
                piece.offset[2], piece.size[2] = self.offset[2] + z, min(deep, slices - z)
            else:
                piece.part.layer, piece.part.layers = self.part.layer + z, min(deep, slices - z)
            covers: cython.bint = across == columns and down == rows and self.size[2] == 1
            piece.whole = self.whole and (covers or (discard and not (x or y or piece.offset[2])))
            pieces.append((piece, array[z : z + deep, y : y + down, x : x + across]))
        return pieces


def buffer_box(buffer: Backing, offset: uint64_t, size: uint64_t) -> Box:
    box: Box = Box.__new__(Box)
    box.backing, box.whole = buffer, size == buffer.ledger.length
    box.offset[0], box.size[0] = offset, size
    box.size[1] = box.size[2] = box.part.aspects = box.part.mips = box.part.layers = 1
    return box


def image_box(image: Backing, format: FormatInfo, part: Rectangle) -> Box:
    """All the texels of those subresources, seen in that format."""
    box: Box = Box.__new__(Box)
    box.backing, box.format, box.part, box.whole = image, format.plane(part.aspects), part, True
    for axis in range(3):
        box.size[axis] = max(1, image.shape.extent[axis] >> part.mip)
    return box
