"""Checks that a buffer's type fits the block that it is bound to.

A buffer repeats its *row*, which is one step along the array's first axis. Each number that the shader reads must land
on a number of its own type, and each element of the shader's array on a whole row or part of one. Padding has to show
in the array's shape or dtype, since a flat array with padding looks just like one without.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, product
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from pumice.errors import UsageError
from pumice.shaders.blocks import Block, Member

DType = np.dtype[Any]
MOST_VECTORS = 4096  # to compare. Layouts repeat, so a misfit shows early.
_PADDING = re.compile(r"_*pad(ding)?[_\d]*", re.IGNORECASE)


class Vector(NamedTuple):
    """Up to four numbers side by side, somewhere in a block."""

    path: str
    offset: int
    dtype: DType
    length: int


def check_buffer_layout(role: str, block: Block, row: DType, label: str) -> None:
    if (misfit := _misfit(block, row)) is None:
        return
    name = role.strip("`").partition("[")[0]
    fix = f"gpu.buffer(pipeline.pack({name!r}, values)) lays values out for it"
    first = next(_vectors(_members(block)), None)
    if first and not row.base.names and _misfit(block, np.dtype((first.dtype, row.shape))) is None:
        fix = f"Make it from array.astype(np.{first.dtype})"
    raise UsageError(
        f"{label} can't be bound as {role}: {misfit}. {fix}. If you mean its bytes as they are, bind "
        "buffer.reinterpret(np.uint8)."
    )


def _misfit(block: Block, row: DType) -> str | None:
    """What is wrong, if anything."""
    item, members = row.base, _members(block)
    periods = _periods(row)
    if (item == np.uint8 and not periods) or (item.kind == "V" and not item.names):
        return None
    declared = [*block.members, *([block.runtime] if block.runtime else [])]
    if item.names and (misfit := _misplaced(declared, item)):
        return misfit
    # A struct that is no element of the block is the whole block, and doesn't repeat.
    is_whole = bool(item.names and block.members and not any(_is_element(member, item) for member in members))
    is_whole &= len(members) > 1
    if is_whole and row.itemsize < block.members[-1].end:
        return f"the block has {block.size} bytes, and the buffer's structs have {item.itemsize}"
    for vector in islice(_vectors(members), MOST_VECTORS):
        if is_whole and vector.offset >= max(row.itemsize, block.size):
            break
        if misfit := _mistyped(vector, row):
            return misfit
    array = block.runtime or (members[0] if len(members) == 1 and not _is_matrix(members[0]) else None)
    if array is None or not array.shape or is_whole or array.name in (item.names or ()):
        return None
    return _misstepped(array, item, periods)


def _mistyped(vector: Vector, row: DType) -> str | None:
    wanted = vector.dtype
    for offset in range(vector.offset, vector.offset + vector.length * wanted.itemsize, wanted.itemsize):
        holder, at = _locate(row, offset % row.itemsize)
        given, shape = holder.base, [length for length in holder.shape if length > 1]
        if given.names:
            return f"the shader has `{vector.path}` at byte {vector.offset}, where the buffer's structs have a gap"
        number = given.type().real.dtype if given.kind == "c" else given
        is_integer = number.kind in "iu" and wanted.kind in "iu"
        is_packed = is_integer and number.itemsize < wanted.itemsize
        is_equal = (is_integer or number.kind == wanted.kind) and number.itemsize == wanted.itemsize
        is_address = number == np.uint64 and wanted == np.uint32 and vector.length == 2 and shape[-1:] != [2]
        is_flag = number.kind == "b" and wanted.kind in "iu" and wanted.itemsize == 1
        if number.kind != "V" and not (given.isnative and (is_equal or is_packed or is_address or is_flag)):
            return f"`{vector.path}` holds {wanted}, where the buffer holds {given}"
        if is_equal and at % number.itemsize:
            return f"the shader has `{vector.path}` at byte {vector.offset}, in the middle of a number of the buffer"
        if offset == vector.offset and vector.length > 1 and len(shape) >= (1 if holder is row else 2):
            last = shape[-1] * given.itemsize
            if at % last + vector.length * wanted.itemsize > last and (not is_packed or shape[-1] == vector.length):
                return (
                    f"the shader has {vector.length} {wanted} of `{vector.path}` at byte {vector.offset}, and the "
                    f"buffer has rows of {shape[-1]} {given}"
                )
    return None


def _misstepped(array: Member, item: DType, periods: Sequence[int]) -> str | None:
    """Compares the stride of the shader's array with the buffer's rows."""
    stride = array.strides[0]
    is_tight = _size(array) == stride * array.shape[0]
    is_packed = item.kind in "iu" and all(v.dtype.itemsize > item.itemsize for v in islice(_vectors([array]), 64))
    if stride in periods or is_packed:
        return None
    divides = not periods or not periods[0] % stride or not stride % periods[-1]
    if is_tight and divides and not (item.names and array.members):
        return None
    given = " or ".join(map(str, periods)) or item.itemsize
    return f"the elements of `{array.name}` lie {stride} bytes apart, and the buffer's {given}"


def _misplaced(members: Sequence[Member], struct: DType) -> str | None:
    """A field with a member's name must hold that member."""
    fields: Any = struct.fields or {}
    for member in members:
        if member.name in fields:
            field, offset = fields[member.name][:2]
            size = member.end - member.offset
            if offset != member.offset or 0 < field.itemsize < size:
                return (
                    f"the shader has `{member.name}` in {size} bytes from {member.offset}, and the buffer in "
                    f"{field.itemsize} from {offset}"
                )
            inner = field.base
        elif _is_element(member, struct):
            if member.offset % struct.itemsize:
                return f"`{member.name}` starts at byte {member.offset}, after the block's other members"
            inner = struct
        else:
            continue
        if inner.names and member.members:
            if misfit := _misplaced(member.members, inner):
                return misfit
            if member.shape and (stride := member.strides[-1]) != inner.itemsize:
                return f"the structs of `{member.name}` lie {stride} bytes apart, and the buffer's {inner.itemsize}"
    return None


def _is_element(member: Member, struct: DType) -> bool:
    names = struct.names or ()
    return member.name not in names and bool(member.members) and all(inner.name in names for inner in member.members)


def _locate(dtype: DType, offset: int) -> tuple[DType, int]:
    """The innermost field at an offset, and the offset within it. In a gap, that is a struct."""
    while (fields := dtype.base.fields) is not None:
        offset %= dtype.base.itemsize
        inside = [field[:2] for field in fields.values() if 0 <= offset - field[1] < field[0].itemsize]
        if not inside:
            break
        dtype, start = max(inside, key=lambda field: field[1])  # a member may lie in the padding of the one before
        offset -= start
    return dtype, offset


def _vectors(members: Sequence[Member], start: int = 0, path: str = "") -> Iterator[Vector]:
    """The vectors of the first elements of each array, and of its last."""
    for member in members:
        if _PADDING.fullmatch(member.name):
            continue
        axes = sorted(zip(member.strides, member.shape, strict=True), reverse=True)
        length = 1
        if member.dtype and axes and axes[-1][0] == np.dtype(member.dtype).itemsize and axes[-1][1] <= 4:
            length = axes.pop()[1]
        for steps in product(*([stride * i for i in sorted({*range(min(n, 4)), n - 1})] for stride, n in axes)):
            offset = start + member.offset + sum(steps)
            if member.dtype:
                yield Vector(path + member.name, offset, np.dtype(member.dtype), length)
            else:
                yield from _vectors(member.members, offset, f"{path}{member.name}.")


def _members(block: Block) -> list[Member]:
    """With a runtime array that is longer than any vector."""
    array = block.runtime
    return [*block.members, *([array._replace(shape=(8, *array.shape[1:]))] if array else [])]


def _periods(row: DType) -> list[int]:
    """The sizes of the groups that the buffer's shape and dtype show, from the smallest."""
    lengths = [length for length in reversed(row.shape) if length > 1]
    sizes = list(accumulate(lengths, mul, initial=row.base.itemsize))
    return sizes if row.base.names or row.base.kind == "c" else sizes[1:]


def _size(member: Member) -> int:
    """Without padding."""
    item = np.dtype(member.dtype).itemsize if member.dtype else sum(map(_size, member.members))
    return item * math.prod(member.shape)


def _is_matrix(member: Member) -> bool:
    return member.dtype is not None and len(member.shape) == 2 and max(member.shape) <= 4
