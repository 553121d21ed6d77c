"""Compares the type of a buffer with the layout of the block that it is bound to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pumice.errors import UsageError

if TYPE_CHECKING:
    from pumice.shaders.blocks import Block


def check_buffer_layout(role: str, block: Block, row: np.dtype[Any], label: str) -> None:
    """Refuses numpy's layouts that look like the shader's and aren't. `row` is one step along the first axis."""
    if (array := block.runtime) is None or block.members:
        return
    dtype, stride = row.base, array.strides[0]
    halves = array.dtype != "float32" and array.shape[-1] == 2  # a uvec2 often stands for 64 bits
    if dtype in ("float64", "int64") and array.dtype in ("float32", "int32", "uint32") and not halves:
        raise UsageError(
            f"{role} holds {array.dtype}, but {label} holds {dtype}. Make the buffer from "
            f"array.astype(np.{array.dtype}), or from array.view(np.{array.dtype}) if you mean its bits."
        )
    if array.shape == (1, 3) and dtype == array.dtype and row.shape[-1:] == (3,) and stride != 3 * dtype.itemsize:
        raise UsageError(
            f"The vectors of {role} lie {stride} bytes apart, but {label} has rows of three numbers. "
            "Pad them to four, or declare the block with layout(scalar)."
        )
    offsets = {member.name: array.offset + member.offset for member in array.members}
    if array.shape == (1,) and dtype.fields and dtype.fields.keys() == offsets.keys():
        given = {field: place[1] for field, place in dtype.fields.items()}
        if (given, dtype.itemsize) != (offsets, stride):
            raise UsageError(
                f"The structs of {role} have {stride} bytes, with members at {offsets}, but those of {label} "
                f"have {dtype.itemsize}, with fields at {given}. Give the dtype those offsets and that itemsize."
            )
