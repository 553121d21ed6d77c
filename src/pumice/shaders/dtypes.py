"""The numpy dtypes of blocks.

A field of a dtype is always in C order, with no gaps. So a member's axes come in the order of memory, which puts the
columns of most matrices first, and padding makes an axis longer: a `mat3` is (3, 4), and a std140 `float[8]` is (8, 4).
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pumice.errors import UnsupportedError
from pumice.shaders.blocks import Block, Member


def block_dtype(block: Block, length: int = 0) -> np.dtype[Any]:
    """Of a block that is one runtime array, the element's. After other members, that array has `length` elements."""
    if (array := block.runtime) is None:
        return _struct_dtype(block.members, block.size)
    if block.members or array.offset:
        return _struct_dtype([*block.members, array._replace(shape=(length, *array.shape[1:]))], block.size)
    one = _member_dtype(array)
    return np.dtype((one.base, one.shape[1:]))


def unpadded(value: Any) -> Any:
    """A value of a block's dtype as a dict of its members, in their own shapes. Other values are left as they are."""
    metadata = value.dtype.metadata if isinstance(value, (np.ndarray, np.void)) else None
    if not metadata or "members" not in metadata:
        return value
    views = {}
    for member in metadata["members"]:
        order, field = _memory_order(member), np.asarray(value)[member.name]
        padding = (0,) * (field.ndim - value.ndim - len(order))
        field = field[(..., *(slice(member.shape[axis]) for axis in order), *padding)]
        views[member.name] = np.moveaxis(field, range(value.ndim, field.ndim), [value.ndim + axis for axis in order])
    return views


def _struct_dtype(members: Sequence[Member], size: int) -> np.dtype[Any]:
    formats = [_member_dtype(member) for member in members]
    pairs = list(zip(members, formats, strict=True))
    fields: Any = {
        "names": [member.name for member in members],
        "formats": formats,
        "offsets": [member.offset for member in members],
        "itemsize": max([size, *(member.offset + format.itemsize for member, format in pairs)]),
    }
    if all(
        format.shape == member.shape and sorted(order := _memory_order(member)) == order for member, format in pairs
    ):
        dtype: np.dtype[Any] = np.dtype(fields)
    else:  # a user's own dtype may have the same fields, and its matrices are rows first
        dtype = np.dtype(fields, metadata={"members": tuple(members)})
    return dtype


def _member_dtype(member: Member) -> np.dtype[Any]:
    order = _memory_order(member)
    strides = [member.strides[axis] for axis in order]
    item = np.dtype(member.dtype) if member.dtype else _struct_dtype(member.members, strides[-1] if strides else 0)
    if strides and strides[-1] != item.itemsize:
        strides.append(item.itemsize)
    if any(outer % inner for outer, inner in pairwise(strides)):
        raise UnsupportedError(f"No numpy dtype has the strides of {member}, which are {member.strides}.")
    inner_lengths = [outer // inner for outer, inner in pairwise(strides)]
    return np.dtype((item, (member.shape[order[0]], *inner_lengths))) if order else item


def _memory_order(member: Member) -> list[int]:
    return sorted(range(len(member.shape)), key=lambda axis: -member.strides[axis])
