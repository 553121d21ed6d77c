"""Damaged and oversized SPIR-V gets Pumice's own error."""

import random
import struct

import pytest

from fuzz.spirv import exercise, mutate, seeds
from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders.compiler import load
from pumice.shaders.packing import Packer

MAIN = 0x6E69616D
VOID, SIGNATURE, FUNCTION, LABEL, UINT, ONE = range(1, 7)


def module(declarations=(), body=(), functions=(), bound=1 << 20):
    """A compute shader, from instructions given as (opcode, *operands)."""
    instructions = [
        *[(17, 1), (14, 0, 1), (15, 5, FUNCTION, MAIN, 0), (16, FUNCTION, 17, 1, 1, 1)],
        *[(19, VOID), (33, SIGNATURE, VOID), (21, UINT, 32, 0), (43, UINT, ONE, 1), *declarations],
        *[(54, VOID, FUNCTION, 0, SIGNATURE), (248, LABEL), *body, (253,), (56,), *functions],
    ]
    words = [0x07230203, 0x10300, 0, bound, 0]
    for opcode, *operands in instructions:
        words += [opcode | len(operands) + 1 << 16, *operands]
    return struct.pack(f"<{len(words)}I", *words)


def buffer(block):
    return [(71, block, 2), (32, 90, 12, block), (59, 90, 91, 12), (71, 91, 33, 0), (71, 91, 34, 0)]


def test_the_plain_module_is_accepted():
    assert load(module(), "compute").local_size == (1, 1, 1)


MALFORMED = {
    "magic number": b"#version 450\nvoid main() {}\n",
    "cut off after 0?7 bytes": module()[:7],
    "cut off inside a function": module()[:-4],
    "word \\d+ is cut off": module() + bytes(4),
    "too few operands": module([(23, 10)]),
    "outside its bound": module(bound=4),
    "header": module(bound=0xFFFFFFFF),
    "twice": module([(20, UINT)]),
    "%99 is used but never defined": module(body=[(128, UINT, 10, ONE, 99)]),
    "%10 is used as a type before": module([(30, 10, 10)]),
    "%11 is used as a type before": module([(29, 10, 11), (29, 11, 10)]),
    "impossible": module([(23, 10, UINT, 0xFFFFFFFF)]),
    "string has no end": module([(5, UINT, MAIN)]),
    "calls itself": module(body=[(57, VOID, 10, FUNCTION)]),
    "not a function": module(body=[(57, VOID, 10, ONE)]),
    "wrong number of arguments": module(body=[(57, VOID, 10, FUNCTION, ONE)]),
    "belongs in a function": module([(253,)]),
    "does not belong in a function": module(body=[(20, 10)]),
    "without a start or an end": module(body=[(248, 10)]),
    "lacks its value": module([(71, ONE, 33)]),
    "lacks an offset": module([(30, 10, UINT), *buffer(10)]),
    "overlaps": module([(30, 10, UINT, UINT), (72, 10, 0, 35, 0), (72, 10, 1, 35, 2), *buffer(10)]),
    "no set or no binding": module([(30, 10, UINT), (72, 10, 0, 35, 0), *buffer(10)[:-1]]),
}


@pytest.mark.parametrize("reason", MALFORMED)
def test_broken_structure_is_named(reason):
    with pytest.raises(ShaderError, match=f"compute shader is not valid SPIR-V: .*{reason}"):
        load(MALFORMED[reason], "compute")


@pytest.mark.parametrize("copies", [1, 2], ids=["deep", "doubling"])
def test_types_past_the_limits_are_refused(copies):
    nested = [(30, 100, UINT)] + [(30, i + 1, *[i] * copies) for i in range(100, 5000)]
    with pytest.raises(UnsupportedError, match="levels deep or has over"):
        load(module(nested), "compute")


def test_a_block_past_the_limit_is_refused():
    array = [(43, UINT, 10, 0xFFFFFFFF), (28, 11, UINT, 10), (71, 11, 6, 4)]
    with pytest.raises(UnsupportedError, match="over 4 GiB"):
        load(module([*array, (30, 12, 11), (72, 12, 0, 35, 0), *buffer(12)]), "compute")


def test_members_may_share_a_name():
    block = [(6, 10, 0, 97), (6, 10, 1, 97), (30, 10, UINT, UINT), (72, 10, 0, 35, 0), (72, 10, 1, 35, 4), *buffer(10)]
    [resource] = load(module(block), "compute").resources
    assert [member.name for member in resource.block.members] == ["a_offset0", "a_offset4"]


def test_long_chains_need_no_recursion():
    sums = [(43, UINT, 100, 1)] + [(52, UINT, i + 1, 128, i, ONE) for i in range(100, 5099)]
    shared = [(28, 10, UINT, 5099), (32, 11, 4, 10), (59, 11, 12, 4)]
    functions = []
    for id in range(10_000, 25_000, 3):
        work = (57, VOID, id + 2, id + 3) if id < 24_997 else (61, 10, id + 2, 12)
        functions += [(54, VOID, id, 0, SIGNATURE), (248, id + 1), work, (253,), (56,)]
    assert load(module(sums + shared, [(57, VOID, 13, 10_000)], functions), "compute").shared_bytes == 4 * 5000


def test_an_empty_struct_is_no_member():
    block = [(30, 10), (30, 11, 10, UINT), (72, 11, 0, 35, 0), (72, 11, 1, 35, 4), *buffer(11)]
    [resource] = load(module(block), "compute").resources
    assert Packer(resource.block, False).pack_rows({"offset4": [1, 2]}).view("u4").tolist() == [[0, 1], [0, 2]]
    assert exercise(module(block))


def test_every_truncation_is_refused():
    code = seeds()[1]
    for size in range(0, len(code), 2):
        with pytest.raises(ShaderError):
            load(code[:size], "vertex")


@pytest.mark.parametrize("seed", range(3))
def test_mutants_are_read_or_refused(seed):
    code, rng = seeds()[seed], random.Random(seed)
    assert exercise(code)
    assert {exercise(mutate(code, rng)) for _ in range(500)} == {True, False}
