"""A two-level segregated-fit allocator: constant time, however many blocks and pieces there are.

Free chunks are listed by size class: a row for each power of two, cut into 32 columns. Two bitmaps find the smallest
list that must fit. No method runs Python code or gives up the GIL, so each is atomic, and safe in a finaliser.
"""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync.support import extend, highest_bit, lowest_bit
from cython.cimports.pumice.vulkan.chunks import Chunk, Chunks

# No offset alignment and no non-coherent atom is larger, so neighbours never share an atom.
GRANULE = cython.declare(uint64_t, 256)


@cython.no_gc
@cython.cclass
class Tlsf:
    chunks: Chunks
    unused: int32_t
    rows: uint64_t
    columns: uint32_t
    heads: int32_t

    def __cinit__(self) -> None:
        self._new()  # index 0, which stands for none and is never free

    def __dealloc__(self) -> None:
        free(self.chunks.at)

    def add(self, size: uint64_t, block: cython.size_t, taken: cython.bint) -> int32_t:
        """Takes on a block, as one chunk."""
        index = self._new()
        self.chunks.at[index].size, self.chunks.at[index].block = size, block
        if not taken:
            self._list(index)
        return index

    def take(self, size: uint64_t, alignment: uint64_t) -> int32_t:
        """A chunk of that size at a multiple of `alignment`, a power of two; or 0."""
        size = (size + GRANULE - 1) & ~(GRANULE - 1)
        alignment = max(alignment, GRANULE)
        enough: uint64_t = size + alignment - GRANULE
        enough += (cast(uint64_t, 1) << (highest_bit(enough) - 5)) - 1  # every chunk of its class must fit
        row: cython.int = highest_bit(enough)
        columns: uint32_t = self.columns[row] & (~cast(uint32_t, 0) << (enough >> (row - 5) & 31))
        if not columns:
            rows: uint64_t = self.rows & (~cast(uint64_t, 1) << row)
            if not rows:
                return 0
            row = lowest_bit(rows)
            columns = self.columns[row]
        index: int32_t = self.heads[row][lowest_bit(columns)]
        self._unlist(index)
        gap: uint64_t = -self.chunks.at[index].offset & (alignment - 1)
        if gap:
            front, index = index, self._cut(index, gap)
            self._list(front)
        if self.chunks.at[index].size > size:
            self._list(self._cut(index, size))
        return index

    def give_back(self, index: int32_t) -> cython.bint:
        """Frees a chunk, and tells whether its whole block is now free."""
        chunks: pointer[Chunk] = self.chunks.at
        chunks[index].span = cython.NULL
        if chunks[chunks[index].after].free:
            self._unlist(chunks[index].after)
            self._absorb(index, chunks[index].after)
        if chunks[chunks[index].before].free:
            index = chunks[index].before
            self._unlist(index)
            self._absorb(index, chunks[index].after)
        self._list(index)
        return not chunks[index].before and not chunks[index].after

    def remove(self, index: int32_t) -> None:
        """Forgets an empty block, by the index that `add` gave: a block's first chunk keeps its index."""
        self._unlist(index)
        self.chunks.at[index].next, self.unused = self.unused, index

    def place(self, index: int32_t) -> tuple[int, int, int]:
        """The block, offset and size of a chunk."""
        return self.chunks.at[index].block, self.chunks.at[index].offset, self.chunks.at[index].size

    def _new(self) -> int32_t:
        index: int32_t = self.unused
        if index:
            self.unused = self.chunks.at[index].next
        else:
            index = extend(address(self.chunks), 1)
        memset(self.chunks.at + index, 0, sizeof(Chunk))
        return index

    def _cut(self, index: int32_t, size: uint64_t) -> int32_t:
        """Shortens a chunk to `size`, and returns the rest."""
        rest = self._new()
        head: pointer[Chunk] = self.chunks.at + index
        tail: pointer[Chunk] = self.chunks.at + rest
        tail.offset, tail.size, tail.block = head.offset + size, head.size - size, head.block
        tail.before, tail.after = index, head.after
        self.chunks.at[head.after].before = rest
        head.size, head.after = size, rest
        return rest

    def _absorb(self, index: int32_t, following: int32_t) -> None:
        chunks: pointer[Chunk] = self.chunks.at
        chunks[index].size += chunks[following].size
        chunks[index].after = chunks[following].after
        chunks[chunks[index].after].before = index
        chunks[following].next, self.unused = self.unused, following

    def _list(self, index: int32_t) -> None:
        chunk: pointer[Chunk] = self.chunks.at + index
        row: cython.int = highest_bit(chunk.size)
        column: cython.int = chunk.size >> (row - 5) & 31
        chunk.free, chunk.previous, chunk.next = True, 0, self.heads[row][column]
        self.chunks.at[chunk.next].previous = self.heads[row][column] = index
        self.columns[row] |= cast(uint32_t, 1) << column
        self.rows |= cast(uint64_t, 1) << row

    def _unlist(self, index: int32_t) -> None:
        chunk: pointer[Chunk] = self.chunks.at + index
        row: cython.int = highest_bit(chunk.size)
        column: cython.int = chunk.size >> (row - 5) & 31
        chunk.free = False
        self.chunks.at[chunk.next].previous = chunk.previous
        if chunk.previous:
            self.chunks.at[chunk.previous].next = chunk.next
            return
        self.heads[row][column] = chunk.next
        if not chunk.next:
            self.columns[row] &= ~(cast(uint32_t, 1) << column)
            if not self.columns[row]:
                self.rows &= ~(cast(uint64_t, 1) << row)
