"""Finds the blocks that only `scalarBlockLayout` allows, by Vulkan's rules in "Offset and Stride Assignment"."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from pumice.shaders.binary import Binary, Type
from pumice.shaders.grammar import Decoration, Op, Storage

if TYPE_CHECKING:
    from pumice.shaders.constants import Values

_LAID_OUT = {
    Storage.UNIFORM, Storage.STORAGE_BUFFER, Storage.PUSH_CONSTANT, Storage.PHYSICAL_STORAGE_BUFFER, Storage.WORKGROUP,
}  # fmt: skip
_ARRAYS = (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)


def scalar_only(binary: Binary, values: Values) -> Iterator[tuple[int, str]]:
    """The storage class of each such block, and the name of a member that is too tightly packed."""
    decorations = binary.decorations

    @cache
    def measure(id: int, row_major: bool, matrix_stride: int) -> tuple[int, int]:
        """A type's base alignment, and its size without the padding at its end."""
        type = binary.types[id]
        if type.op == Op.TYPE_STRUCT:
            members = [(offset, *measure(part.id, *matrix)) for offset, part, matrix, _ in fields(type)] or [(0, 1, 0)]
            return max(member[1] for member in members), max(offset + size for offset, _, size in members)
        if type.op in _ARRAYS:
            alignment, size = measure(type.parts[0].id, row_major, matrix_stride)
            return alignment, size + (length(type) - 1) * decorations[id].get(Decoration.ARRAY_STRIDE, 0)
        if type.op in (Op.TYPE_VECTOR, Op.TYPE_MATRIX):
            vector, vectors = (type, 1) if type.op == Op.TYPE_VECTOR else (type.parts[0], type.operands[1])
            size, components = measure(vector.parts[0].id, False, 0)[1], vector.operands[1]
            if row_major and type.op == Op.TYPE_MATRIX:
                vectors, components = components, vectors
            return size * (2 if components == 2 else 4), size * components + (vectors - 1) * matrix_stride
        size = max(type.operands[0] // 8, 1) if type.op in (Op.TYPE_INT, Op.TYPE_FLOAT) else 8  # or a pointer
        return size, size

    def length(array: Type) -> int:
        return (values.get(array.operands[1]) or 1) if array.op == Op.TYPE_ARRAY else 16  # enough to see every phase

    def fields(struct: Type) -> list[tuple[int, Type, tuple[bool, int], int]]:
        found = []
        for index, part in enumerate(struct.parts):
            own = decorations[struct.id, index]
            if Decoration.OFFSET in own:
                matrix = Decoration.ROW_MAJOR in own, own.get(Decoration.MATRIX_STRIDE, 0)
                found.append((own[Decoration.OFFSET], part, matrix, index))
        return sorted(found, key=lambda field: field[0])

    @cache
    def breach(id: int, start: int) -> str | None:
        """The first member that breaks a rule, in a struct that starts so many bytes past a multiple of 16."""
        free = 0
        for offset, type, matrix, index in fields(binary.types[id]):
            name = binary.names.get((id, index)) or f"offset{offset}"
            (alignment, size), starts = measure(type.id, *matrix), {(start + offset) % 16}
            if type.op == Op.TYPE_VECTOR:
                sound = min(starts) + size <= 16 or not min(starts)  # it may not straddle
            else:
                sound = offset % alignment == 0
            if not sound or offset < free:
                return name
            free = offset + size if type.op == Op.TYPE_VECTOR else -(-(offset + size) // alignment) * alignment
            while type.op in _ARRAYS:
                if (stride := decorations[type.id].get(Decoration.ARRAY_STRIDE, 0)) % alignment:
                    return name
                starts = {(first + i * stride) % 16 for first in starts for i in range(min(length(type), 16))}
                type = type.parts[0]
            if type.op == Op.TYPE_MATRIX and matrix[1] % alignment:
                return name
            for first in starts if type.op == Op.TYPE_STRUCT else ():
                if inner := breach(type.id, first):
                    return inner
        return None

    for pointer in binary.types.values():
        if pointer.op == Op.TYPE_POINTER and pointer.operands[0] in _LAID_OUT:
            block = binary.type(pointer.operands[1])
            while block.op in _ARRAYS:
                block = block.parts[0]
            if block.op == Op.TYPE_STRUCT and (member := breach(block.id, 0)):
                yield pointer.operands[0], member
