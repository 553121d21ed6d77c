"""Splits SPIR-V into tables, and refuses it if its structure is broken.

One pass checks each instruction against the operands that its opcode must have, so later code may index them freely.
Types are built in the order of the file and may name only earlier ones, which rules out cycles; their depth and their
expanded size are capped, so later code may recurse over them. This is no validator: a shader is trusted code.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders.grammar import MAGIC, OPERANDS, Decoration, Op, of_class, opcodes

MAX_BYTES = 64 << 20
MAX_IDS = 4_194_303  # the specification's universal limit
MAX_DEPTH = 24  # of nested types; numpy has 32 axes
MAX_PARTS = 1 << 14  # of one type, counting each struct wherever it appears

Words = tuple[int, ...]
Instruction = tuple[int, Words]

_HLSL_LANGUAGES = (5, 11)  # HLSL, Slang
_HLSL_GENERATORS = (14, 40)  # DXC, Slang
_CONSTANTS = opcodes("Constant* SpecConstant*")
_TYPES = opcodes("Type*")
_TERMINATORS = opcodes(
    "Branch* Switch Kill Return* Unreachable TerminateInvocation IgnoreIntersectionKHR TerminateRayKHR EmitMeshTasksEXT"
)
_DECORATIONS_WITH_A_VALUE = {
    Decoration.SPEC_ID, Decoration.ARRAY_STRIDE, Decoration.MATRIX_STRIDE, Decoration.BUILT_IN, Decoration.LOCATION,
    Decoration.COMPONENT, Decoration.INDEX, Decoration.BINDING, Decoration.DESCRIPTOR_SET, Decoration.OFFSET,
}  # fmt: skip
_ANYWHERE = opcodes("Nop Undef Line NoLine ExtInst ExtInstWithForwardRefsKHR Variable UntypedVariableKHR")
_OUTSIDE_FUNCTIONS = (of_class("Debug", "Annotation", "Extension", "Mode-Setting") | _TYPES | _CONSTANTS) - _ANYWHERE
# An extension may declare things with instructions of its own.
_INSIDE_FUNCTIONS = {op for op in OPERANDS if op <= Op.PTR_DIFF} - _OUTSIDE_FUNCTIONS - _ANYWHERE


class MalformedError(ShaderError):
    """Carries the reason alone. `spirv.reflect` adds which shader it is."""


class Type(NamedTuple):
    id: int
    op: int
    operands: Words = ()  # those after the result
    parts: tuple[Type, ...] = ()  # a struct's members, or the one type that it is made of
    depth: int = 0
    weight: int = 1

    def __repr__(self) -> str:
        return f"%{self.id}"


class Variable(NamedTuple):
    id: int
    storage: int
    type: Type  # of what it points to


class EntryPoint(NamedTuple):
    model: int
    function: int
    name: str
    interface: Words


@dataclass
class Function:
    parameters: list[int] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)


class Binary:
    def __init__(self, code: bytes) -> None:
        self.words = _words(code)
        self.is_hlsl_like = self.words[2] >> 16 in _HLSL_GENERATORS  # which outlasts stripping
        self.capabilities: list[int] = []
        self.extensions: list[str] = []
        self.imports: dict[int, str] = {}
        self.entry_points: list[EntryPoint] = []
        self.modes: dict[int, dict[int, Words]] = defaultdict(dict)  # by function and mode
        self.names: dict[int | tuple[int, int], str] = {}  # by id, or by struct and member
        self.decorations: dict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        self.sites: dict[tuple[int, int], int] = {}  # the word that holds the value of an id's decoration
        self.types: dict[int, Type] = {}
        self.constants: dict[int, Instruction] = {}
        self.starts: dict[int, int] = {}  # the first word of each constant
        self.variables: dict[int, Variable] = {}
        self.functions: dict[int, Function] = {}
        self._has_memory_model = False
        self._read()

    def type(self, id: int) -> Type:
        if id not in self.types:
            raise MalformedError(f"%{id} is used as a type before it is declared as one")
        return self.types[id]

    def copy_constant(self, source: int, target: int) -> None:
        """Gives a constant the value of another of its size, here and in the code."""
        (op, operands), at = self.constants[source], self.starts[target]
        operands = self.constants[target][1][:2] + operands[2:]
        self.constants[target] = op, operands
        size = 1 + len(operands)
        self.words = (*self.words[:at], size << 16 | op, *operands, *self.words[at + size :])

    def _read(self) -> None:
        words, at = self.words, 5
        function: Function | None = None
        results: list[int] = []
        mentioned: list[int] = []
        unsure: set[int] = set()  # ids that an instruction of some extension may define
        while at < len(words):
            op, end = words[at] & 0xFFFF, at + (words[at] >> 16)
            if not at < end <= len(words):
                raise MalformedError(f"the instruction at word {at} is cut off")
            operands = words[at + 1 : end]
            if shape := OPERANDS.get(op):
                least, result, runs = shape
                if len(operands) < least:
                    raise MalformedError(f"the instruction at word {at} has too few operands")
                if result is not None:
                    results.append(operands[result])
                for run in runs:
                    mentioned += operands[run]
            else:
                unsure.update(operands[:2])

            if function is None:
                function = self._declare(op, operands, at)
            elif op == Op.FUNCTION_END:
                _check_blocks(function, at)
                function = None
            elif op == Op.FUNCTION_PARAMETER:
                function.parameters.append(operands[1])
            elif op == Op.FUNCTION or op in _OUTSIDE_FUNCTIONS:
                raise MalformedError(f"the instruction at word {at} does not belong in a function")
            else:
                function.body.append((op, operands))
            at = end

        if function is not None:
            raise MalformedError("it is cut off inside a function")
        if not (self._has_memory_model and self.capabilities and self.entry_points):
            raise MalformedError("it lacks a capability, a memory model or an entry point")
        defined = set(results)
        if len(defined) != len(results):
            raise MalformedError("it defines an id twice")
        if 0 in defined or max(defined, default=0) >= words[3]:
            raise MalformedError(f"it defines an id outside its bound of {words[3]}")
        if undefined := set(mentioned) - defined - unsure:
            raise MalformedError(f"%{min(undefined)} is used but never defined")

    def _declare(self, op: int, operands: Words, at: int) -> Function | None:
        """Takes an instruction outside any function, and returns the function that it opens, if it does."""
        if op == Op.NAME:
            self.names[operands[0]] = _string(operands[1:])[0]
        elif op == Op.MEMBER_NAME:
            self.names[operands[0], operands[1]] = _string(operands[2:])[0]
        elif op == Op.DECORATE:
            self._decorate(operands[0], operands[1:])
            self.sites[operands[0], operands[1]] = at + 3
        elif op == Op.MEMBER_DECORATE:
            self._decorate((operands[0], operands[1]), operands[2:])
        elif op in _TYPES:
            self._add_type(op, operands)
        elif op in _CONSTANTS:
            self.type(operands[0])
            self.constants[operands[1]] = (op, operands)
            self.starts[operands[1]] = at
        elif op == Op.UNTYPED_VARIABLE_KHR:
            raise UnsupportedError("untyped pointers (UntypedPointersKHR)")
        elif op == Op.VARIABLE:
            pointer = self.type(operands[0])
            if pointer.op != Op.TYPE_POINTER or pointer.operands[0] != operands[2]:
                raise MalformedError(f"variable %{operands[1]} is not a pointer into its own storage class")
            self.variables[operands[1]] = Variable(operands[1], operands[2], self.type(pointer.operands[1]))
        elif op == Op.FUNCTION:
            return self.functions.setdefault(operands[1], Function())
        elif op == Op.CAPABILITY:
            self.capabilities.append(operands[0])
        elif op == Op.EXTENSION:
            self.extensions.append(_string(operands)[0])
        elif op == Op.EXT_INST_IMPORT:
            self.imports[operands[0]] = _string(operands[1:])[0]
        elif op == Op.MEMORY_MODEL:
            self._has_memory_model = True
        elif op == Op.ENTRY_POINT:
            self.entry_points.append(EntryPoint(operands[0], operands[1], *_string(operands[2:])))
        elif op in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID):
            self.modes[operands[0]][operands[1]] = operands[2:]
        elif op == Op.SOURCE:
            self.is_hlsl_like = operands[0] in _HLSL_LANGUAGES
        elif op == Op.DECORATION_GROUP:
            raise UnsupportedError("decoration groups, which `spirv-opt --flatten-decorations` removes")
        elif op not in OPERANDS:
            if operands:  # it may be an extension's type
                self.types.setdefault(operands[0], Type(operands[0], op))
        elif op in _INSIDE_FUNCTIONS:
            raise MalformedError(f"the instruction at word {at} belongs in a function")
        return None

    def _decorate(self, target: int | tuple[int, int], operands: Words) -> None:
        decoration, has_value = operands[0], len(operands) > 1
        if decoration in _DECORATIONS_WITH_A_VALUE and not has_value:
            raise MalformedError(f"decoration {decoration} lacks its value")
        if decoration in (Decoration.BINDING, Decoration.DESCRIPTOR_SET) and decoration in self.decorations[target]:
            raise MalformedError(f"%{target} has two sets or two bindings")
        self.decorations[target][decoration] = operands[1] if has_value else 1

    def _add_type(self, op: int, operands: Words) -> None:
        id, operands = operands[0], operands[1:]
        made_of = operands if op == Op.TYPE_STRUCT else ()
        if Op.TYPE_VECTOR <= op <= Op.TYPE_RUNTIME_ARRAY and op != Op.TYPE_SAMPLER:
            made_of = operands[:1]
        parts = tuple(map(self.type, made_of))
        depth = 1 + max((part.depth for part in parts), default=0)
        weight = 1 + sum(part.weight for part in parts)
        if depth > MAX_DEPTH or weight > MAX_PARTS:
            raise UnsupportedError(f"a type that is over {MAX_DEPTH} levels deep or has over {MAX_PARTS} parts")
        if op == Op.TYPE_INT:
            sound = operands[0] in (4, 8, 16, 32, 64)
        elif op == Op.TYPE_FLOAT:
            sound = operands[0] in (16, 32, 64) or len(operands) > 1
        elif op == Op.TYPE_VECTOR:
            sound = parts[0].op in (Op.TYPE_BOOL, Op.TYPE_INT, Op.TYPE_FLOAT) and 1 <= operands[1] < 1 << 16
        elif op == Op.TYPE_MATRIX:
            sound = parts[0].op == Op.TYPE_VECTOR and 2 <= operands[1] <= 4
        elif op == Op.TYPE_IMAGE:
            sound = parts[0].op in (Op.TYPE_INT, Op.TYPE_FLOAT)
        else:
            sound = op != Op.TYPE_SAMPLED_IMAGE or parts[0].op == Op.TYPE_IMAGE
        if not sound:
            raise MalformedError(f"type %{id} is impossible")
        self.types[id] = Type(id, op, operands, parts, depth, weight)


def is_spirv(data: bytes) -> bool:
    return data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))


def _words(code: bytes) -> Words:
    if not is_spirv(code):
        raise MalformedError("it does not begin with the magic number. If it is GLSL, pass it as a str")
    if len(code) > MAX_BYTES:
        raise UnsupportedError(f"more than {MAX_BYTES >> 20} MiB of code")
    if len(code) % 4 or len(code) < 20:
        raise MalformedError(f"it is cut off after {len(code)} bytes")
    words = struct.unpack(f"{'<' if code[0] == MAGIC & 0xFF else '>'}{len(code) // 4}I", code)
    if words[1] in range(0x10700, 0x20000, 0x100):
        raise UnsupportedError(f"SPIR-V 1.{words[1] >> 8 & 0xFF}, where Vulkan 1.3 takes up to 1.6")
    if words[1] not in range(0x10000, 0x10700, 0x100):
        raise MalformedError(f"its version word, {words[1]:#x}, is not one of 1.0 to 1.6")
    if words[3] > MAX_IDS or words[4]:
        raise MalformedError("its header is damaged")
    return words


def _string(words: Words) -> tuple[str, Words]:
    """A string, and the operands after it."""
    text, ended, _ = struct.pack(f"<{len(words)}I", *words).partition(b"\0")
    if not ended:
        raise MalformedError("a string has no end")
    return text.decode(errors="replace"), words[len(text) // 4 + 1 :]


def _check_blocks(function: Function, at: int) -> None:
    labels = sum(op == Op.LABEL for op, _ in function.body)
    ends = sum(op in _TERMINATORS for op, _ in function.body)
    # An extension may have other ways to end a block.
    if not labels or ends > labels or (ends < labels and all(op in OPERANDS for op, _ in function.body)):
        raise MalformedError(f"the function that ends at word {at} has a block without a start or an end")
