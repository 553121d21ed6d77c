"""Packs values into an array that can be a block's buffer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pumice.arrays import Array
from pumice.errors import UsageError
from pumice.shaders.blocks import Block
from pumice.shaders.dtypes import block_dtype, unpadded
from pumice.shaders.packing import Packer


class ArrayPacker:
    def __init__(self, block: Block) -> None:
        self.block, self.dtype = block, block_dtype(block)
        self.head = Packer(Block(block.name, block.members) if block.runtime else block, False)
        if array := block.runtime:
            element = array._replace(offset=0, shape=array.shape[1:], strides=array.strides[1:])
            members = [element] if element.dtype or element.shape else element.members
            self.elements = Packer(Block(array.name, members), False)

    def pack(self, values: Any) -> Array:
        """Its length is that of a runtime array that stands alone, and otherwise one."""
        block = self.block
        if (array := block.runtime) is None:
            return np.frombuffer(bytearray(self.head.pack(values).ljust(self.dtype.itemsize, b"\0")), self.dtype)

        head, elements = b"", values
        if has_head := bool(block.members or array.offset):
            named = unpadded(values)
            if not isinstance(named, Mapping) or array.name not in named:
                raise UsageError(
                    f"`{block.name}` takes a dict of its members, with a list or an array for `{array.name}`."
                )
            head = self.head.pack({name: value for name, value in named.items() if name != array.name})
            elements = named[array.name]
        elif isinstance(values, Mapping) and list(values) == [array.name]:
            elements = values[array.name]

        rows, size = self.elements.pack_rows(elements), self.elements.size
        packed = np.zeros(1, block_dtype(block, len(rows))) if has_head else np.zeros(len(rows), self.dtype)
        data = packed.reshape(-1).view(np.uint8)
        data[: len(head)] = np.frombuffer(head, np.uint8)
        data[array.offset :].reshape(len(rows), array.strides[0])[:, :size] = rows[:, :size]
        return packed
