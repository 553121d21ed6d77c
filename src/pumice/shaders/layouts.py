"""Turns SPIR-V types into the layouts of blocks, of a stage's inputs and outputs, and of workgroup memory."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pumice.errors import UnsupportedError
from pumice.shaders.binary import MAX_PARTS, Binary, MalformedError, Type
from pumice.shaders.blocks import Block, Member, overlap
from pumice.shaders.constants import Values, in_numpy, scalar_dtype
from pumice.shaders.grammar import Decoration, Op

MAX_LOCATIONS = 1024
_NUMBERS = (Op.TYPE_INT, Op.TYPE_FLOAT)


@dataclass(frozen=True)
class Varying:
    """An input or output of a stage."""

    name: str
    location: int
    component: int
    kind: str  # "f", "i" or "u"
    bits: int
    components: int
    slots: int  # consecutive locations, one for each matrix column or array element
    used: bool = True
    index: int = 0  # 1 for the second source of a blend


class Layouts:
    def __init__(self, binary: Binary, values: Values) -> None:
        self._binary = binary
        self._values = values
        self._packed = True
        self._budget = 8 * MAX_PARTS

    def length(self, array: Type) -> int:
        return self._values.size(array.operands[1], "the length of an array")

    def block(self, name: str, type: Type, *, packed: bool) -> Block:
        """If Pumice won't pack it, a type that numpy lacks is described as its bits."""
        self._spend(type.weight)
        self._packed = packed
        fixed = len(type.parts)
        if fixed and type.parts[-1].op == Op.TYPE_RUNTIME_ARRAY:
            fixed -= 1
        members = self._members(type, fixed)
        block = Block(name, members, self._member(type, fixed, runtime=True) if fixed < len(type.parts) else None)
        if block.size >= 1 << 32:
            raise UnsupportedError(f"a block of over 4 GiB, `{name}`")
        if members and members[-1].end > block.size:
            raise MalformedError(f"block `{name}` overlaps its runtime array")
        return block

    def varyings(self, name: str, type: Type, decorations: dict[int, int]) -> list[Varying]:
        """An input or output, with structs flattened and built-ins left out."""
        location = decorations.get(Decoration.LOCATION)

        def walk(name: str, type: Type, decorations: dict[int, int], count: int) -> Iterator[Varying]:
            nonlocal location
            self._spend(1)
            if Decoration.BUILT_IN in decorations:
                return
            if type.op == Op.TYPE_STRUCT:
                for element in range(count):
                    self._spend(1)
                    prefix = f"{name}[{element}]" if count > 1 else name
                    for i, part in enumerate(type.parts):
                        own = self._binary.decorations[type.id, i]
                        location = location if element else own.get(Decoration.LOCATION, location)
                        member = self._binary.names.get((type.id, i), "")
                        yield from walk(f"{prefix}.{member}" if prefix and member else member, part, own, 1)
                return
            if type.op in (Op.TYPE_ARRAY, Op.TYPE_MATRIX):
                length = self.length(type) if type.op == Op.TYPE_ARRAY else type.operands[1]
                yield from walk(name, type.parts[0], decorations, count * length)
                return
            scalar, components = (type.parts[0], type.operands[1]) if type.op == Op.TYPE_VECTOR else (type, 1)
            if scalar.op not in _NUMBERS or location is None:
                raise MalformedError(f"input or output `{name}` has no location, or is not made of numbers")
            dtype = scalar_dtype(scalar)
            slots = count * math.ceil(components * dtype.itemsize / 16)
            component = decorations.get(Decoration.COMPONENT, 0)
            if component > 3:
                raise MalformedError(f"input or output `{name}` lies past component 3")
            if location + slots > MAX_LOCATIONS:
                raise UnsupportedError(f"an input or output past location {MAX_LOCATIONS}, `{name}`")
            name = name or f"location{location}"
            yield Varying(name, location, component, dtype.kind, 8 * dtype.itemsize, components, slots)
            location += slots

        return list(walk(name, type, decorations, 1))

    def shared_bytes(self, types: list[Type]) -> int:
        """Vulkan bounds workgroup memory by laying its variables out one after another, as in std430."""
        self._spend(sum(type.weight for type in types))
        if any(Decoration.BLOCK in self._binary.decorations[type.id] for type in types):  # these overlay each other
            return max(self.block("shared", type, packed=False).size for type in types)
        return self._sequence(types)[0]

    def _sequence(self, types: list[Type]) -> tuple[int, int]:
        end, widest = 0, 1
        for size, alignment in map(self._std430, types):
            end, widest = _round_up(end, alignment) + size, max(widest, alignment)
        return end, widest

    def _std430(self, type: Type) -> tuple[int, int]:
        """Size and alignment."""
        if type.op == Op.TYPE_STRUCT:
            size, alignment = self._sequence(list(type.parts))
            return _round_up(size, alignment), alignment
        if type.op not in (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY):
            size = max(type.operands[0] // 8, 1) if type.op in _NUMBERS else 4
            return size, size
        size, alignment = self._std430(type.parts[0])
        count = self.length(type) if type.op == Op.TYPE_ARRAY else type.operands[1]
        if type.op == Op.TYPE_VECTOR:
            return size * count, size * (2 if count == 2 else 4)
        return _round_up(size, alignment) * count, alignment

    def _members(self, struct: Type, count: int) -> tuple[Member, ...]:
        members = sorted((self._member(struct, i) for i in range(count)), key=lambda member: member.offset)
        if clash := overlap(members):
            raise MalformedError(
                f"{clash[0]} overlaps {clash[1]}. An array that a specialization constant makes longer must come last"
            )
        names = Counter(member.name for member in members)  # names are only hints, and may repeat
        members = [m._replace(name=f"{m.name}_offset{m.offset}") if names[m.name] > 1 else m for m in members]
        return tuple(member for member in members if member.dtype or member.members)  # an empty struct takes no value

    def _member(self, struct: Type, index: int, *, runtime: bool = False) -> Member:
        key, type = (struct.id, index), struct.parts[index]
        offset = self._decoration(key, Decoration.OFFSET)
        name = self._binary.names.get(key) or f"offset{offset}"
        axes: list[tuple[int, int]] = []  # length and stride
        if runtime:
            axes.append((1, self._decoration(type.id, Decoration.ARRAY_STRIDE)))
            type = type.parts[0]
        while type.op == Op.TYPE_ARRAY:
            axes.append((self.length(type), self._decoration(type.id, Decoration.ARRAY_STRIDE)))
            type = type.parts[0]
        scalar = type
        while scalar.op in (Op.TYPE_MATRIX, Op.TYPE_VECTOR):
            scalar = scalar.parts[0]

        if type.op == Op.TYPE_STRUCT:
            item = self._struct(name, type)
        elif scalar.op in _NUMBERS:
            as_bits = scalar.operands[0] in (8, 16) and not (self._packed or in_numpy(scalar))
            item = Member(name, 0, f"uint{scalar.operands[0]}" if as_bits else scalar_dtype(scalar).name)
        elif type.op in (Op.TYPE_POINTER, Op.TYPE_FORWARD_POINTER):
            item = Member(name, 0, "uint64", is_pointer=True)
        else:
            raise MalformedError(f"block member `{name}` has a type that a block cannot hold")

        span = item.end
        if type.op == Op.TYPE_VECTOR:
            axes.append((type.operands[1], span))
        elif type.op == Op.TYPE_MATRIX:
            stride = self._decoration(key, Decoration.MATRIX_STRIDE)
            down, across = (stride, span) if Decoration.ROW_MAJOR in self._binary.decorations[key] else (span, stride)
            matrix = [(type.parts[0].operands[1], down), (type.operands[1], across)]
            axes += reversed(matrix) if self._binary.is_hlsl_like else matrix  # its rows are SPIR-V's columns
        for length, stride in sorted(axes, key=lambda axis: (axis[1], -axis[0])):
            if length > 1 and stride < max(span, 1):
                raise MalformedError(f"the elements of block member `{name}` overlap")
            span += (length - 1) * stride
        shape, strides = tuple(length for length, _ in axes), tuple(stride for _, stride in axes)
        return item._replace(offset=offset + item.offset, shape=shape + item.shape, strides=strides + item.strides)

    def _struct(self, name: str, type: Type) -> Member:
        """Slang wraps arrays and some matrices in structs that the user never wrote, so those are taken off."""
        members, own = self._members(type, len(type.parts)), self._binary.names.get(type.id, "")
        if not (self._binary.is_hlsl_like and len(members) == 1 and own.startswith(("_Array_", "_MatrixStorage_"))):
            return Member(name, 0, None, members=members)
        inner = members[0]._replace(name=name)
        if own.startswith("_MatrixStorage_") and "_ColMajor" in own:
            return inner._replace(shape=inner.shape[::-1], strides=inner.strides[::-1])
        return inner

    def _decoration(self, target: int | tuple[int, int], decoration: int) -> int:
        value = self._binary.decorations[target].get(decoration)
        if value is None:
            raise MalformedError("a block lacks an offset or a stride")
        return value

    def _spend(self, parts: int) -> None:
        """A small file can declare a large type many times over."""
        self._budget -= parts
        if self._budget < 0:
            raise UnsupportedError(f"variables with over {8 * MAX_PARTS} parts in all")


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
