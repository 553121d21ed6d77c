"""A typed buffer either gives the shader its numbers, or is refused with a fix that works."""

import numpy as np
import pytest

import pumice
from support import glsl
from support.sampling import evaluated

STRUCTS = """#extension GL_EXT_scalar_block_layout : enable
struct Pair { vec2 p, q; }; struct Particle { float mass; vec3 at; }; struct Spare { vec3 at; uint pad0; };"""
PADDED = np.dtype({"names": ["mass", "at"], "formats": ["f4", "3f4"], "offsets": [0, 16], "itemsize": 32})
MATRICES = np.arange(18, dtype="f4").reshape(2, 3, 3)


def reader(gpu, block, expression):
    out = "layout(binding = 0) buffer Out { float seen; };"
    kind, _, members = block.partition("{")
    source = glsl.compute(
        f"{STRUCTS}\n{out} layout(binding = 1) {kind} B {{{members} b;", f"seen = float({expression});"
    )
    return gpu.compute(source.replace("layout(local_size_x = 1) in;\n", ""))


def seen(gpu, pipeline, buffer):
    out = gpu.buffer((1,), dtype="f4")
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(b=buffer, Out=out), 1)
    return out.read()[0]


@pytest.mark.parametrize(
    ("block", "expression", "array", "expected", "message"),
    [
        ("uniform { mat4 m; }", "b.m[1][1]", np.eye(4), 1, "holds float32, where the buffer holds float64"),
        ("buffer { float v[4]; }", "b.v[1]", np.arange(4.0), 1, "float64"),
        ("buffer { float v[]; }", "b.v[3]", np.arange(4, dtype="f2"), 3, "float16"),
        ("buffer { float v[]; }", "b.v[3]", np.arange(4, dtype="i4"), 3, "int32"),
        ("buffer { uint v[]; }", "b.v[3]", np.arange(4), 3, "int64"),
        ("buffer { ivec2 v[]; }", "b.v[1].y", np.arange(4).reshape(2, 2), 3, "int64"),
        ("buffer { bool v[]; }", "b.v[1]", np.array([False, True, False, False]), 1, "buffer holds bool"),
        ("buffer { Pair v[]; }", "b.v[1].q.x", np.arange(8.0).reshape(2, 4), 6, "`v.p` holds float32"),
        ("buffer { vec3 v[]; }", "b.v[1].z", np.arange(6, dtype="f4").reshape(2, 3), 5, "rows of 3"),
        ("buffer { mat3 v[]; }", "b.v[1][2][0]", MATRICES, 11, "rows of 3"),
        ("uniform { mat3 m; }", "b.m[2][0]", MATRICES[0], 2, "rows of 3"),
        ("layout(std140) buffer { float v[]; }", "b.v[1]", np.arange(16, dtype="f4"), 1, "16 bytes apart"),
        ("uniform { float v[4]; }", "b.v[3]", np.arange(4, dtype="f4"), 3, "16 bytes apart"),
        ("buffer { Particle v[]; }", "b.v[1].at.z", np.ones(2, [("mass", "f4"), ("at", "3f4")]), 1, "from 16.*from 4"),
        ("buffer { Pair v[]; }", "b.v[0].p.x", np.array([(1, 2)], [("q", "2f4"), ("p", "2f4")]), 2, "`p`"),
        ("buffer { uint n; float x; }", "b.x", np.array([(1, 2)], [("n", "u4"), ("x", "u4")]), 2, "`x` holds float32"),
    ],
)
def test_a_misfit_is_refused_and_its_fix_works(gpu, block, expression, array, expected, message):
    pipeline = reader(gpu, block, expression)
    with pytest.raises(pumice.UsageError, match=message) as caught:
        seen(gpu, pipeline, gpu.buffer(array))
    if (cast := str(caught.value).partition("array.astype(np.")[2].partition(")")[0]) != "":
        mended = array.astype(cast)
    else:
        assert "pipeline.pack('b', values)" in str(caught.value)
        mended = pipeline.pack("b", array)
    assert seen(gpu, pipeline, gpu.buffer(mended)) == expected


@pytest.mark.parametrize(
    ("block", "expression", "data", "expected"),
    [
        ("buffer { float v[]; }", "b.v[1]", np.float32([1, 2]).tobytes(), 2),
        ("buffer { Particle v[]; }", "b.v[0].at.x", np.arange(8, dtype="f4").view("u1"), 4),
        ("buffer { uint v[]; }", "b.v[1]", np.int32([1, 2]), 2),
        ("buffer { uint v[]; }", "b.v[0] >> 24", np.uint8([[1, 2, 3], [4, 5, 6]] * 2), 4),
        ("buffer { uvec4 v[]; }", "b.v[0].y >> 16", np.arange(8, dtype="u2"), 3),
        ("buffer { uvec2 v[]; }", "b.v[0].y", np.uint64([5 << 32]), 5),
        ("buffer { vec2 v[]; }", "b.v[1].y", np.complex64([0, 2j]), 2),
        ("buffer { float v[]; }", "b.v[4]", np.arange(6, dtype="f4").reshape(2, 3), 4),
        ("buffer { vec4 v[]; }", "b.v[1].x", np.arange(16, dtype="f4").reshape(2, 8), 4),
        ("buffer { vec3 v[]; }", "b.v[1].x", np.arange(8, dtype="f4").reshape(2, 4), 4),
        ("layout(scalar) buffer { vec3 v[]; }", "b.v[1].x", np.arange(6, dtype="f4").reshape(2, 3), 3),
        ("buffer { mat3 v[]; }", "b.v[0][1][0]", np.arange(12, dtype="f4").reshape(1, 3, 4), 4),
        ("uniform { vec3 a; vec3 c; }", "b.c.x", np.arange(8, dtype="f4"), 4),
        ("buffer { Particle v[]; }", "b.v[1].at.z", np.ones(2, PADDED), 1),
        ("buffer { Spare v[]; }", "b.v[1].at.x", np.arange(8, dtype="f4").reshape(2, 4), 4),
        ("buffer { float v[]; }", "b.v[4]", np.ones(2, [("at", "3f4"), ("mass", "f4")]), 1),
    ],
)
def test_what_fits_binds(gpu, block, expression, data, expected):
    assert seen(gpu, reader(gpu, block, expression), gpu.buffer(data)) == expected


def test_reinterpret_binds_the_bits(gpu):
    pipeline, ones = reader(gpu, "buffer { uint v[]; }", "b.v[0] >> 23"), gpu.buffer(np.ones(2, "f4"))
    with pytest.raises(pumice.UsageError, match=r"reinterpret\(np.uint8\)"):
        seen(gpu, pipeline, ones)
    assert seen(gpu, pipeline, ones.reinterpret(np.uint8)) == seen(gpu, pipeline, ones.reinterpret("u4")) == 127


def test_the_dtypes_of_blocks(gpu):
    assert reader(gpu, "buffer { Particle v[]; }", "b.v[0].mass").dtype("b") == PADDED
    assert reader(gpu, "buffer { float v[]; }", "b.v[0]").dtype("b") == np.float32
    assert reader(gpu, "buffer { mat2x3 v[]; }", "b.v[0][0].x").dtype("b") == np.dtype(("f4", (2, 4)))
    whole = reader(gpu, "uniform { int n; float w[2]; }", "b.n").dtype("b")
    assert whole == np.dtype({"names": ["n", "w"], "formats": ["i4", "(2,4)f4"], "offsets": [0, 16]})
    pipeline = gpu.compute(glsl.compute("layout(push_constant) uniform Job { uint n; vec2 v; };", "n;"))
    assert pipeline.push_dtype == np.dtype({"names": ["n", "v"], "formats": ["u4", "2f4"], "offsets": [0, 8]})
    assert reader(gpu, "buffer { float v[]; }", "b.v[0]").push_dtype is None
    with pytest.raises(pumice.UsageError, match="no block 'c'"):
        pipeline.dtype("c")


def test_members_before_a_runtime_array(gpu):
    pipeline = reader(gpu, "buffer { uint n; Particle v[]; }", "b.v[b.n].at.y * b.v.length()")
    packed = pipeline.pack("b", {"n": 2, "v": {"mass": np.ones(3), "at": MATRICES[0]}})
    assert packed["v"].shape == (1, 3)
    assert seen(gpu, pipeline, gpu.buffer(packed)) == 7 * 3
    with pytest.raises(pumice.UsageError, match="`v` starts at byte 16"):
        seen(gpu, pipeline, gpu.buffer(np.ones(3, PADDED)))


def test_an_array_of_a_blocks_dtype_means_the_same_as_a_uniform_and_in_a_buffer(gpu):
    declaration = "layout(push_constant) uniform Job { mat4 m; float x; };"
    pipeline = gpu.compute(glsl.compute(declaration, "x;"))
    matrix = np.arange(16.0).reshape(4, 4)
    packed = pipeline.pack("Job", {"m": matrix, "x": 1})
    assert packed.dtype == pipeline.push_dtype
    own = np.array((matrix, 1), [("m", "f4", (4, 4)), ("x", "f4")])
    for push in (packed, packed[0], packed.tobytes(), own):
        assert evaluated(gpu, declaration, "m * vec4(0, x, 0, 0)", push=push)[0].tolist() == matrix[:, 1].tolist()


TYPES = {"float": (), "int": (), "uint": (), "vec2": (2,), "vec3": (3,), "uvec3": (3,), "ivec4": (4,)}
TYPES |= {"mat2": (2, 2), "mat3": (3, 3), "mat4x2": (2, 4), "mat2x3": (3, 2)}


def random_members(random, structs, depth=0):
    """Each is a name, a type, a length or 0, and a struct's own members."""
    members = []
    for name in "abcd"[: random.integers(1, 5 - depth)]:
        inner = random_members(random, structs, depth + 1) if not depth and random.random() < 0.2 else None
        kind = declare(inner, structs) if inner else random.choice(list(TYPES))
        members.append((name, kind, int(random.choice([0, 0, 0, 2, 5])), inner))
    return members


def declare(members, structs):
    text = " ".join(f"{kind} {name}{f'[{length}]' if length else ''};" for name, kind, length, _ in members)
    structs.append(f"struct S{len(structs)} {{ {text} }};")
    return f"S{len(structs) - 1}"


def naive_dtype(members, number, align, named=True, by_columns=False):
    fields = []
    for name, kind, length, inner in members:
        item = naive_dtype(inner, number, align, named, by_columns) if inner else number(kind)
        shape = () if inner else TYPES[kind][:: -1 if by_columns else 1]
        fields.append((name if named else f"field_{name}", item, (length,) * bool(length) + shape))
    return np.dtype(fields, align=align)


def numbers(members, values, path):
    """Each number's GLSL, and its value."""
    for name, _, length, inner in members:
        for index in range(length or 1):
            value, at = (values[name][index], f"{path}.{name}[{index}]") if length else (values[name], f"{path}.{name}")
            if inner:
                yield from numbers(inner, value, at)
            else:
                yield from (
                    (at + "".join(f"[{i}]" for i in cell[::-1]), value[cell]) for cell in np.ndindex(value.shape)
                )


def assign(target, values, members):
    for field, (name, kind, _, inner) in zip(target.dtype.names, members, strict=True):
        if inner:
            assign(target[field], values[name], inner)
        else:
            target[field] = np.swapaxes(values[name], -1, -2) if kind.startswith("mat") else values[name]


def own_number(kind):
    return {"i": "i4", "u": "u4"}.get(kind[0], "f4")


@pytest.mark.parametrize("seed", range(40))
def test_random_dtypes_give_the_right_numbers_or_an_error(gpu, seed):
    random, structs = np.random.default_rng(seed), []
    members = random_members(random, structs)
    struct, rows = declare(members, structs), 3
    kind = random.choice(["layout(std140) buffer", "layout(std430) buffer", "layout(scalar) buffer", "uniform"])
    if "scalar" in kind and "scalarBlockLayout" not in gpu._context.features:
        kind = "buffer"
    values = np.zeros(rows, naive_dtype(members, lambda _: "i8", False))
    values.view("i8")[:] = random.integers(1, 100, values.nbytes // 8)
    reads, expected = zip(
        *(n for row in range(rows) for n in numbers(members, values[row], f"b.v[{row}]")), strict=True
    )
    pipeline = gpu.compute(
        f"""#version 450
        #extension GL_EXT_scalar_block_layout : enable
        {" ".join(structs)} layout(binding = 0) buffer Out {{ float seen[]; }};
        layout(binding = 1) {kind} B {{ {struct} v[{rows if kind == "uniform" else ""}]; }} b;
        void main() {{ {" ".join(f"seen[{i}] = float({read});" for i, read in enumerate(reads))} }}"""
    )

    def run(array):
        out = gpu.buffer((len(reads),), dtype="f4")
        with gpu.commands() as cmd:
            cmd.dispatch(pipeline.bind(b=gpu.buffer(array), Out=out), 1)
        return tuple(out.read())

    packed = pipeline.pack("b", values)
    assert run(packed) == expected
    assert pipeline.pack("b", packed).tobytes() == packed.tobytes()

    def any_number(kind):
        return own_number(kind) if random.random() < 0.7 else random.choice(["f2", "f4", "f8", "i4", "u4", "i8"])

    for number in [own_number] * 2 + [any_number] * 10:
        array = np.zeros(rows, naive_dtype(members, number, random.random() < 0.5, random.random() < 0.5, True))
        assign(array, values, members)
        try:
            assert run(array) == expected
        except pumice.UsageError:
            assert number is not own_number or "scalar" not in kind


def test_a_range_that_is_shorter_than_a_row_is_bytes(gpu):
    arena, count = gpu.buffer(np.zeros((8, 2), "f4")), gpu.compute(glsl.compute("buffer B { uint n; };", "n += 7;"))
    with gpu.commands() as cmd:
        cmd.dispatch(count.bind(B=arena[:4]), 1)
    assert arena.read().view("u4")[0, 0] == 7
    for size in 8, 12:
        with pytest.raises(pumice.UsageError, match="holds float32"):
            count.bind(B=arena[:size])
