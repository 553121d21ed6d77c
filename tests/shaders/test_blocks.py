import collections
import functools
import struct

import numpy as np
import pytest

from pumice.errors import ShaderError, UsageError
from pumice.shaders.blocks import merge
from pumice.shaders.compiler import load
from pumice.shaders.packing import Packer, snapshot


@functools.cache
def reflected(members, layout="std140"):
    source = f"""#version 450
        #extension GL_EXT_scalar_block_layout : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        struct Light {{ vec3 direction; int kind; }};
        layout({layout}) uniform Data {{ {members} }};
        void main() {{}}"""
    module = load(source, "compute")
    return module.push or module.resources[0].block


def block(members, layout="std140"):
    return Packer(reflected(members, layout), layout == "push_constant")


def floats(data):
    return np.frombuffer(data, "f4").tolist()


SCENE = "float time; vec3 eye; bool on; mat2 turn; float weights[2]; Light sun; Light lamps[2];"
VALUE = {
    "time": 0.5,
    "eye": (1, 2, 3),
    "on": True,
    "turn": np.array([[4.0, 5], [6, 7]]),
    "weights": [8, 9],
    "sun": {"direction": np.float32([10, 11, 12]), "kind": -1},
    "lamps": [{"direction": [i, i, i], "kind": np.int64(i)} for i in (13, 14)],
}
PACKED = struct.pack(
    "<f12x 3fI 2f8x2f8x f12xf12x 3fi 3fi3fi", 0.5, 1, 2, 3, 1, 4, 6, 5, 7, 8, 9, 10, 11, 12, -1, *[13] * 4, *[14] * 4
)
LIGHT = [("direction", "f8", 3), ("kind", "i2")]
RECORD = np.array(
    (0.5, (1, 2, 3), True, VALUE["turn"], (8, 9), ((10, 11, 12), -1), [((i, i, i), i) for i in (13, 14)]),
    [
        *[("time", "f2"), ("eye", ">i4", 3), ("on", "?"), ("turn", "f4", (2, 2)), ("weights", "u1", 2)],
        *[("sun", LIGHT), ("lamps", LIGHT, 2)],
    ],
)


@pytest.mark.parametrize(
    "value",
    [VALUE, RECORD, RECORD[()], RECORD[None], PACKED, bytearray(PACKED), np.frombuffer(PACKED, "u1")],
    ids=["dict", "0-d", "scalar", "one record", "bytes", "bytearray", "uint8"],
)
def test_every_form_packs_alike(value):
    assert block(SCENE).pack(value) == block(SCENE).pack(snapshot(value)) == PACKED


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("std140", [1, 3, 5, 0, 2, 4, 6]),
        ("scalar", [1, 3, 5, 2, 4, 6]),
        ("std140, row_major", [1, 2, 0, 0, 3, 4, 0, 0, 5, 6]),
        ("std430, row_major", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_a_matrix_is_rows_by_columns(layout, expected):
    matrix = np.float32([[1, 2], [3, 4], [5, 6]])
    data = block("mat2x3 m;", layout)
    for value in matrix, np.asfortranarray(matrix), matrix.astype("f8"), matrix.tolist(), {"m": matrix}:
        assert floats(data.pack(value)) == expected
    assert floats(data.pack_rows(np.stack([matrix, matrix]))) == expected * 2


@pytest.mark.parametrize("layout", ["std140", "std430, row_major", "scalar"])
def test_one_value_packs_as_a_row_does(layout):
    data = block("int8_t a; mat3 b[2]; f16vec3 c; dmat2x3 d; u16vec2 e[3]; int64_t f; mat4 g[5]; uint h[2][3];", layout)
    rng = np.random.default_rng(0)
    for members in data.block.members, data.block.members[:6]:
        part = Packer(type(data.block)("Part", members), False)
        for exact in True, False:
            value = {m.name: rng.integers(100, size=m.shape).astype(m.dtype if exact else "i2") for m in members}
            assert part.pack(value) == part.pack_rows({k: v[None] for k, v in value.items()}).tobytes()[: part.size]


def test_a_block_of_one_member_takes_its_value():
    assert floats(block("float x;").pack(2)) == [2]
    assert floats(block("vec4 x;").pack(np.uint8([1, 2, 3, 4]))) == [1, 2, 3, 4]
    assert floats(block("Light x;").pack({"direction": (1, 2, 3), "kind": 0})) == [1, 2, 3, 0]
    assert block("Light x[2];").pack(VALUE["lamps"]) == block("Light x[2];").pack(RECORD["lamps"]) == PACKED[-32:]
    late = block("layout(offset = 8) vec2 x;", "push_constant")
    assert (late.block.start, late.size, floats(late.pack((1, 2)))) == (8, 16, [0, 0, 1, 2])


def test_bytes_may_be_padded_to_16():
    assert block("vec3 x;").pack(bytes(range(16))) == bytes(range(12))
    for size in 11, 17:
        with pytest.raises(UsageError, match=f"takes 12 bytes, not {size}"):
            block("vec3 x;").pack(bytes(size))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tme": 1}, "no member 'tme'. Did you mean 'time'"),
        ({"sun": {"kind": 1}}, "`Data.sun` needs a value for 'direction'. Its members are 'direction', 'kind'"),
        ({"sun": 1}, "`Data.sun` takes a dict"),
        ({"eye": (1, 2)}, r"`Data.eye` takes shape \(3,\), but was given shape \(2,\)"),
        ({"eye": 1}, "takes shape"),
        ({"eye": [1, [2, 2], 3]}, "not an array"),
        ({"turn": np.zeros(4)}, r"takes shape \(2, 2\)"),
        ({"lamps": VALUE["lamps"][:1]}, "has 2 elements, but was given 1"),
        ({"time": "1"}, "holds float32, but was given '1'"),
        ({"time": None}, "given None"),
        ({"time": 1j}, "given 1j"),
        ({"time": 1e300}, "does not fit"),
        ({"on": 1.0}, "holds uint32, but was given 1.0"),
        ({"on": -1}, "which -1 does not fit"),
        ({"on": 1 << 32}, "does not fit"),
        ({"on": 1 << 80}, "holds uint32"),
    ],
)
def test_wrong_values_are_named(change, message):
    with pytest.raises(UsageError, match=message):
        block(SCENE).pack(VALUE | change)


def test_several_members_take_names_or_a_tuple_in_order():
    pair = block("float a; ivec2 b;")
    packed = struct.pack("f4x2i", 1, 2, 3)
    assert pair.pack((1, (2, 3))) == pair.pack(collections.namedtuple("Pair", "b a")((2, 3), 1)) == packed
    assert pair.pack_rows([(1, (2, 3))] * 2).tobytes() == packed * 2
    for value in [1, (2, 3)], (1, 2, 3), 1:
        with pytest.raises(UsageError, match="takes a dict or a structured array with 'a', 'b', or a tuple"):
            pair.pack(value)


@pytest.mark.parametrize("layout", ["push_constant", "std140"])
def test_bytes_of_float64_are_not_taken_for_padding(layout):
    with pytest.raises(UsageError, match="takes 8 bytes, not 16"):
        block("vec2 v;", layout).pack(np.array([1.0, 2.0]).tobytes())


def test_only_a_uniform_block_may_be_padded_past_its_alignment():
    assert block("vec2 v;").pack(bytes(16)) == bytes(8)
    with pytest.raises(UsageError, match="takes 8 bytes, not 16"):
        block("vec2 v;", "push_constant").pack(bytes(16))


def test_a_snapshot_reuses_only_arrays_that_are_alike():
    first = snapshot({"a": np.ones(2), "b": np.ones(2), "c": np.ones(2)})
    second = snapshot({"a": np.zeros(2), "b": np.zeros(3), "c": np.zeros(2, "i8")}, first)
    assert [second[name] is first[name] for name in "abc"] == [True, False, False]
    assert [(value.tolist(), value.dtype) for value in second.values()] == [
        ([0] * 2, "f8"),
        ([0] * 3, "f8"),
        ([0] * 2, "i8"),
    ]


def test_rows():
    data = block(SCENE)
    records = np.repeat(RECORD, 6)[::2]
    columns = {name: records[name] for name in records.dtype.names}
    for rows in records, columns, [VALUE] * 3, np.frombuffer(PACKED * 3, "u1").reshape(3, -1):
        packed = data.pack_rows(rows)
        assert (packed.shape, packed.dtype, packed.tobytes()) == ((3, data.size), np.uint8, PACKED * 3)
    assert data.pack_rows(records[:0]).shape == (0, data.size)
    with pytest.raises(UsageError, match=r"`Data.eye` takes shape \(3, 3\)"):
        data.pack_rows(columns | {"eye": (1, 2, 3)})
    with pytest.raises(UsageError, match="one row for each draw"):
        data.pack_rows(RECORD)


@pytest.mark.parametrize(
    ("members", "rows", "last"),
    [
        ("vec4 x;", np.arange(20, dtype="f4").reshape(5, 4), struct.pack("4f", 16, 17, 18, 19)),
        ("uint x;", np.arange(5, dtype="u4"), struct.pack("I", 4)),
        ("vec4 x;", np.arange(80, dtype="u1").reshape(5, 16), bytes(range(64, 80))),
        ("vec3 a; int b;", np.ones(5, [("a", "f4", 3), ("b", "i4")]), struct.pack("3fi", 1, 1, 1, 1)),
        ("vec3 a; int b;", np.ones(5, [("b", "i4"), ("a", "f4", 3)]), struct.pack("3fi", 1, 1, 1, 1)),
        ("vec2 x;", np.arange(20, dtype="f2").reshape(5, 4)[:, ::2], struct.pack("2f", 16, 18)),
        ("ivec2 x;", -np.arange(10, dtype="i1").reshape(5, 2), struct.pack("2i", -8, -9)),
    ],
)
def test_rows_of_any_layout(members, rows, last):
    assert block(members).pack_rows(rows)[4].tobytes() == block(members).pack(rows[4]) == last


def test_a_snapshot_is_deep():
    value = {"a": np.ones(2), "b": [[1, 2]], "c": np.ones(1, [("x", "f4")])[0], "d": bytearray(b"1")}
    copy = snapshot(value)
    value["a"][0] = value["b"][0][0] = value["c"]["x"] = value["d"][0] = 0
    assert (copy["a"][0], copy["b"], copy["c"]["x"], copy["d"]) == (1, [[1, 2]], 1, b"1")


def test_stages_share_a_block():
    push = functools.partial(reflected, layout="push_constant")
    both = merge(push("layout(offset = 8) float b; float c;"), push("vec2 a; float b;"))
    assert both.signature == push("vec2 a; float b; float c;").signature != push("vec2 a; float b; int c;").signature
    assert floats(Packer(both, True).pack({"a": (1, 2), "b": 3, "c": 4})) == [1, 2, 3, 4]
    for other in "ivec2 a;", "float b;", "layout(offset = 16) vec2 a;":
        with pytest.raises(ShaderError, match="disagree about block `Data`"):
            merge(push("vec2 a;"), push(other))


def test_axes_of_length_one_do_not_count():
    job = block("float factor;")
    assert job.pack(np.float32([2])) == job.pack([2]) == job.pack(2)
    assert job.pack_rows(np.float64([[2], [3]])).tobytes() == np.float32([2, 3]).tobytes()
