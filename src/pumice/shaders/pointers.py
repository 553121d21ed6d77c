"""Finds what an entry point does through buffer references, and where it gets them.

A pointer that comes straight from the push constants or a uniform block points where the host said. Any other is
*stored*: it was loaded from memory or made from a number, and may point into any buffer whose address has been taken.

Each id has flags for what is done through the pointers that it is or holds. An id that points to the shader's own
memory has those of what lies there. As in `usage`, flags flow back from each use to where the pointer came from.
"""

from collections import defaultdict
from typing import NamedTuple

from pumice.shaders.binary import Binary, Type, Words
from pumice.shaders.constants import Values
from pumice.shaders.grammar import OPERANDS, Decoration, Op, Storage, opcodes
from pumice.shaders.usage import DERIVATIONS, NUMBERS_ONLY, READ, USES, WRITE, Usage, flow

ESCAPES = 1 << 8  # the pointer is written to memory or becomes a number, so it may come back as a stored one
_CASTS = opcodes("ConvertPtrToU ConvertUToPtr Bitcast")
_CHAINS = opcodes("AccessChain InBoundsAccessChain")
_POINTERS = (Op.TYPE_POINTER, Op.TYPE_FORWARD_POINTER)
_LOCAL = (Storage.FUNCTION, Storage.PRIVATE)

Flags = dict[int, int]  # by the offset of a block's member that is or holds pointers


class Pointers(NamedTuple):
    stored: int
    push: Flags
    blocks: dict[tuple[int, int], Flags]  # of uniform blocks, by set and binding

    @property
    def writes(self) -> bool:
        given = [flags for block in (self.push, *self.blocks.values()) for flags in block.values()]
        return any(flags & WRITE for flags in (self.stored, *given))


def find_pointers(binary: Binary, usage: Usage, values: Values) -> Pointers:
    return _Search(binary, usage, values).pointers()


class _Search:
    def __init__(self, binary: Binary, usage: Usage, values: Values) -> None:
        self._binary, self._values = binary, values
        self._flags: dict[int, int] = defaultdict(int)
        self._sources: dict[int, list[int]] = defaultdict(list)
        self._holders = _holders(binary)
        self._types: dict[int, int] = {}
        self._storage = {id: variable.storage for id, variable in binary.variables.items()}  # of each pointer
        # The ids that are a whole block or point to one, and for each block the ids of its members.
        self._blocks = {id: id for id, it in binary.variables.items() if _is_given(binary, it.storage, it.type)}
        self._members: dict[tuple[int, int | None], list[int]] = defaultdict(list)
        self._stored = [id for id, storage in self._storage.items() if storage not in _LOCAL and id not in self._blocks]
        for function in usage.functions:  # each comes after one that calls it
            for op, operands in binary.functions[function].body:
                if op in OPERANDS and OPERANDS[op][1] == 1:
                    self._declare(operands[1], operands[0])
            for op, operands in binary.functions[function].body:
                if op not in NUMBERS_ONLY:
                    self._scan(function, op, operands)
        flow(self._flags, self._sources)

    def pointers(self) -> Pointers:
        found = Pointers(self._of(self._stored) & (READ | WRITE), {}, {})
        for id in dict.fromkeys(self._blocks.values()):
            _, storage, type = self._binary.variables[id]
            place = self._binary.decorations[id]
            key = place.get(Decoration.DESCRIPTOR_SET, 0), place.get(Decoration.BINDING, 0)
            block = found.push if storage == Storage.PUSH_CONSTANT else found.blocks.setdefault(key, {})
            for index, part in enumerate(type.parts):
                if part.id in self._holders:
                    offset = self._binary.decorations[type.id, index].get(Decoration.OFFSET, 0)
                    block[offset] = block.get(offset, 0) | self._of([id, *self._members[id, index]])
        return found

    def _of(self, ids: list[int]) -> int:
        flags = 0
        for id in ids:
            flags |= self._flags[id]
        return flags & (READ | WRITE | ESCAPES)

    def _declare(self, id: int, type_id: int) -> None:
        self._types[id] = type_id
        if (type := self._binary.types.get(type_id)) and type.op in _POINTERS:
            self._storage[id] = type.operands[0]

    def _holds(self, id: int) -> bool:
        return self._types.get(id) in self._holders

    def _use(self, id: int, flags: int) -> None:
        if self._storage.get(id) == Storage.PHYSICAL_STORAGE_BUFFER:
            self._flags[id] |= flags

    def _derive(self, id: int, source: int) -> None:
        self._sources[id].append(source)
        if self._storage.get(source) in _LOCAL:  # what is stored through one is loaded through the other
            self._sources[source].append(id)

    def _scan(self, function: int, op: int, operands: Words) -> None:
        if op == Op.LOAD:
            self._load(*operands[1:3])
        elif op == Op.STORE:
            self._use(operands[0], WRITE)
            if self._holds(operands[1]) and self._storage.get(operands[0]) in _LOCAL:
                self._sources[operands[0]].append(operands[1])
            elif self._holds(operands[1]):
                self._flags[operands[1]] |= ESCAPES
        elif op in DERIVATIONS:
            if (member := self._member(op, operands)) is not None:
                self._members[self._blocks[operands[2]], member].append(operands[1])
            else:
                for source in operands[DERIVATIONS[op]]:
                    self._derive(operands[1], source)
        elif op == Op.FUNCTION_CALL:
            self._sources[operands[1]].append(operands[2])
            for parameter, argument in zip(self._binary.functions[operands[2]].parameters, operands[3:], strict=True):
                self._declare(parameter, self._types.get(argument, 0))
                if argument in self._storage:
                    self._storage[parameter] = self._storage[argument]
                self._derive(parameter, argument)
        elif op == Op.RETURN_VALUE:
            self._sources[function].append(operands[0])
        elif op == Op.VARIABLE:
            self._sources[operands[1]] += operands[3:]
        elif op in USES and op not in (Op.COPY_MEMORY, Op.COPY_MEMORY_SIZED):
            for index, flags in USES[op].items():
                self._use(operands[index], flags)
        else:
            self._lose_sight(op, operands)

    def _load(self, result: int, pointer: int) -> None:
        self._use(pointer, READ)
        if pointer in self._blocks:
            self._blocks[result] = self._blocks[pointer]
        if self._holds(result) and self._storage.get(pointer) == Storage.PHYSICAL_STORAGE_BUFFER:
            self._stored.append(result)
        elif self._holds(result):
            self._sources[result].append(pointer)

    def _member(self, op: int, operands: Words) -> int | None:
        """The index of the member that an instruction takes from a whole block, if it does."""
        if len(operands) < 4 or operands[2] not in self._blocks:
            return None
        return operands[3] if op == Op.COMPOSITE_EXTRACT else self._values.get(operands[3]) if op in _CHAINS else None

    def _lose_sight(self, op: int, operands: Words) -> None:
        """The pointers that go into an instruction escape, and those that come out of it count as stored."""
        if op == Op.EXT_INST and self._binary.imports.get(operands[2], "").startswith("NonSemantic."):
            return
        first = 2 if op in OPERANDS and OPERANDS[op][1] == 1 else 0
        self._stored += [id for id in operands[1:first] if self._holds(id)]
        for id in operands[4 if op == Op.EXT_INST else first :]:
            self._use(id, 0 if op in _CASTS else READ | WRITE)
            if self._holds(id) or id in self._storage:
                self._flags[id] |= ESCAPES
            if self._storage.get(id) in _LOCAL:
                self._stored.append(id)


def _holders(binary: Binary) -> set[int]:
    """The types that are buffer references or have some in them."""
    holders: set[int] = set()
    for type in sorted(binary.types.values(), key=lambda type: type.depth):
        is_reference = type.op in _POINTERS and type.operands[0] == Storage.PHYSICAL_STORAGE_BUFFER
        if is_reference or any(part.id in holders for part in type.parts):
            holders.add(type.id)
    return holders


def _is_given(binary: Binary, storage: int, type: Type) -> bool:
    """Whether a variable is a block that the host can pack."""
    return storage in (Storage.PUSH_CONSTANT, Storage.UNIFORM) and Decoration.BLOCK in binary.decorations[type.id]
