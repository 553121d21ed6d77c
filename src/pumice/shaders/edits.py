"""Edits SPIR-V that has passed the reader, where Vulkan goes by what a shader declares and not by what it does."""

import struct
from collections.abc import Iterator, Set
from itertools import takewhile

from pumice.shaders.grammar import Decoration, Op, Storage, opcodes

_DERIVING = opcodes("AccessChain InBoundsAccessChain CopyObject")  # which make one pointer from another
_UP_TO_ENTRY_POINTS = opcodes("Capability Extension ExtInstImport MemoryModel SamplerImageAddressingModeNV EntryPoint")
_LISTS_PRIVATES = 0x10400  # from this version on, an entry point lists all its variables


def has_entry_point(code: bytes) -> bool:
    return any(op == Op.ENTRY_POINT for op, _ in _split(struct.unpack(f"<{len(code) // 4}I", code)))


def without_inputs(code: bytes, unused: Set[int]) -> bytes:
    """Takes variables off the entry point, since something must feed each input that it lists."""
    words = struct.unpack(f"<{len(code) // 4}I", code)
    start = list(takewhile(lambda instruction: instruction[0] in _UP_TO_ENTRY_POINTS, _split(words)))
    rest = code[20 + sum(4 + 4 * len(args) for _, args in start) :]
    return (
        _joined(words[:5], [(op, _unlisted(args, unused) if op == Op.ENTRY_POINT else args) for op, args in start])
        + rest
    )


def read_only(code: bytes, unwritten: Set[int]) -> bytes:
    """Declares that variables are never written, as a stage must if the device lets it write nothing."""
    words = struct.unpack(f"<{len(code) // 4}I", code)
    result = []
    for op, operands in _split(words):
        result.append((op, operands))
        if op == Op.DECORATE and operands[0] in unwritten and operands[1] == Decoration.BINDING:
            result.append((op, [operands[0], Decoration.NON_WRITABLE]))
    return _joined(words[:5], result)


def without_outputs(code: bytes, first: int) -> bytes:
    """Takes off a fragment shader's outputs from location `first` on, for a pass that has no attachments for them.

    Vulkan would drop the values, but the validation layer warns of each such draw. An output becomes a private
    variable, so the shader may still read it, and the driver removes the work that only fed it.
    """
    words = struct.unpack(f"<{len(code) // 4}I", code)
    instructions = list(_split(words))
    magic, version, generator, bound, schema = words[:5]
    beyond = {
        operands[0]
        for op, operands in instructions
        if op == Op.DECORATE and operands[1] == Decoration.LOCATION and operands[2] >= first
    }
    outputs = {
        args[1] for op, args in instructions if op == Op.VARIABLE and args[2] == Storage.OUTPUT and args[1] in beyond
    }
    pointers = set(outputs)
    twins: dict[int, int] = {}  # for each pointer type, the one to private storage
    result: list[tuple[int, list[int]]] = []
    for op, operands in instructions:
        if op == Op.DECORATE and operands[0] in outputs:
            continue
        result.append((op, operands))
        if op == Op.TYPE_POINTER and operands[1] == Storage.OUTPUT:
            twins[operands[0]] = bound + len(twins)
            result.append((op, [twins[operands[0]], Storage.PRIVATE, operands[2]]))
        elif op == Op.ENTRY_POINT and version < _LISTS_PRIVATES:
            operands[:] = _unlisted(operands, outputs)
        elif op == Op.VARIABLE and operands[1] in outputs:
            operands[0], operands[2] = twins.get(operands[0], operands[0]), Storage.PRIVATE
        elif op in _DERIVING and operands[2] in pointers:
            pointers.add(operands[1])
            operands[0] = twins.get(operands[0], operands[0])
    return _joined((magic, version, generator, bound + len(twins), schema), result)


def _unlisted(entry_point: list[int], variables: Set[int]) -> list[int]:
    start = next(at for at in range(2, len(entry_point)) if not entry_point[at] >> 24) + 1  # after its name
    return entry_point[:start] + [variable for variable in entry_point[start:] if variable not in variables]


def _joined(header: tuple[int, ...], instructions: list[tuple[int, list[int]]]) -> bytes:
    joined = list(header)
    for op, operands in instructions:
        joined += [(len(operands) + 1) << 16 | op, *operands]
    return struct.pack(f"<{len(joined)}I", *joined)


def _split(words: tuple[int, ...]) -> Iterator[tuple[int, list[int]]]:
    at = 5
    while at < len(words):
        end = at + (words[at] >> 16)
        yield words[at] & 0xFFFF, list(words[at + 1 : end])
        at = end
