"""The layouts of buffer blocks and push constants.

A member is a strided array: an offset, a shape and a stride for each axis. That one form covers scalars, vectors,
matrices of either major and padded arrays. A matrix has the shape (rows, columns).
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pumice.errors import ShaderError

Axes = tuple[int, ...]


class Member(NamedTuple):
    """An array of numbers or, if `dtype` is None, of structs. The offset counts from the enclosing struct."""

    name: str
    offset: int
    dtype: str | None
    shape: Axes = ()
    strides: Axes = ()
    members: tuple[Member, ...] = ()
    is_pointer: bool = False

    @property
    def end(self) -> int:
        item = np.dtype(self.dtype).itemsize if self.dtype else max((member.end for member in self.members), default=0)
        return self.offset + item + sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))

    @property
    def alignment(self) -> int:
        """As in std430, with any tight run of up to four numbers taken for a vector."""
        if self.dtype is None:
            return max((member.alignment for member in self.members), default=1)
        size = np.dtype(self.dtype).itemsize
        run = max((n for n, stride in zip(self.shape, self.strides, strict=True) if stride == size), default=1)
        return size * {2: 2, 3: 4, 4: 4}.get(run, 1)

    def __str__(self) -> str:
        return f"`{self.name}` ({self.dtype or 'struct'}{list(self.shape) or ''} at byte {self.offset})"


def overlap(members: Sequence[Member]) -> tuple[Member, Member] | None:
    """Two members that share bytes, if there are any. They must be in order of offset."""
    return next(((a, b) for a, b in pairwise(members) if a.end > b.offset), None)


class Block:
    """The layout of a buffer or of push constants. `members` and `size` leave out a trailing runtime array."""

    def __init__(self, name: str, members: Sequence[Member], runtime: Member | None = None) -> None:
        self.name = name
        self.members = tuple(members)
        self.runtime = runtime  # that array, with a length of one
        self.size = runtime.offset if runtime else max((member.end for member in members), default=0)
        self.start = members[0].offset if members else self.size
        self.signature = repr((self.members, self.size))  # a string remembers its hash

    def __repr__(self) -> str:
        return f"<Block {self.name}: {', '.join(map(str, self.members))}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Block) and self.signature == other.signature

    def __hash__(self) -> int:
        return hash(self.signature)

    @property
    def alignment(self) -> int:
        return max((member.alignment for member in self.members), default=1)


def merge(a: Block, b: Block) -> Block:
    """The block that two stages share, of which each may declare a part."""
    if a == b:
        return a
    members = sorted(dict.fromkeys(a.members + b.members), key=lambda member: member.offset)
    named = {member.name: member for member in members}
    clash = overlap(members) or next(((m, named[m.name]) for m in members if named[m.name] != m), None)
    if clash:
        raise ShaderError(
            f"The stages disagree about block `{a.name}`: one has {clash[0]} and another has {clash[1]}. Declare it "
            "the same way in every stage, or keep different members apart with layout(offset=...)."
        )
    return Block(a.name, members)
