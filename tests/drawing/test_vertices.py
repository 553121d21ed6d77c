"""Which field feeds which input, and packed formats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pumice
from support import glsl

PASSED_ON = glsl.fragment("layout(location = 0) flat in vec4 value;", "value")


def seen(gpu, inputs, value, vertices, per_instance=(), **state):
    """What the expression `value` is for the first vertex."""
    declared = "".join(f"layout(location = {n}) in {input};" for n, input in enumerate(inputs.split(",")))
    body = f"value = vec4({value}); gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1;"
    vertex = glsl.stage(f"{declared} layout(location = 0) flat out vec4 value;", body)
    pipeline = gpu.graphics(vertex, PASSED_ON, topology="point_list", **state)
    target = gpu.image((1, 1), "r32g32b32a32_sfloat")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(pipeline, 1, vertices=[*map(gpu.buffer, vertices)], per_instance=[*map(gpu.buffer, per_instance)])
    return target.read().ravel().tolist()


def fields(**values):
    return np.array([tuple(values.values())], [(name, "f4") for name in values])


def abc(gpu, *buffers):
    return seen(gpu, "float a, float b, float c", "a, b, c, 0", *buffers)[:3]


@pytest.mark.parametrize(
    "buffers",
    [
        [[fields(c=3, spare=9, a=1, b=2)]],
        [[fields(x=1, y=2, z=3)]],
        [[fields(c=3, other=2, a=1)]],
        [[fields(x=1, b=2, z=3)]],
        [[fields(c=3, spare=9, a=1)], [np.float32([2])]],
        [[fields(b=2)], [np.float32([[1, 3]])]],
        [[np.float32([1]), np.float32([2])], [fields(spare=9, c=3)]],
        [[np.float32([n]) for n in (1, 2, 3, 9)]],
    ],
)
def test_names_are_used_and_order_settles_the_rest(gpu, buffers):
    assert abc(gpu, *buffers) == [1, 2, 3]


@pytest.mark.parametrize(
    ("vertices", "message"),
    [
        ([fields(a=1, b=2, x=3, y=4)], "`c`.*which of x, y"),
        ([fields(w=1, x=2, y=3, z=4)], "Give the fields the inputs' names"),
        ([fields(x=2, y=3, a=1)], "`b`, `c`.*which of x, y"),
        ([fields(a=1, b=2), fields(b=2, c=3)], "Several vertex buffers have a field for `b`"),
        ([fields(a=1, c=3)], "`b`.*give none"),
    ],
)
def test_what_could_mean_two_things_is_refused(gpu, vertices, message):
    with pytest.raises(pumice.UsageError, match=message):
        abc(gpu, vertices)


WORD = 1023 | 341 << 10 | 0 << 20 | 2 << 30
PACKED = {"normal": "a2b10g10r10_unorm_pack32"}
BESIDE = np.array([(WORD, 5)], [("normal", "u4"), ("size", "f4")])


@pytest.mark.parametrize("vertices", [[BESIDE], [BESIDE.tobytes()], [np.uint32([WORD]), np.float32([5])]])
def test_packed_formats(gpu, vertices):
    value = seen(gpu, "vec4 normal, float size", "normal * size", vertices, vertex_formats=PACKED)
    assert_allclose(value, [5, 5 / 3, 0, 10 / 3], 1e-5)


def test_a_format_by_location(gpu):
    colors = np.uint8([[255, 0, 51, 102]])
    assert_allclose(seen(gpu, "vec4 c", "c", [colors], vertex_formats={0: "b8g8r8a8_unorm"}), [0.2, 0, 1, 0.4], 1e-5)


@pytest.mark.parametrize(
    ("formats", "array", "error", "message"),
    [
        ({"norml": "r32_sfloat"}, np.uint32([0]), pumice.UsageError, "'normal'"),
        (["r32_sfloat"], np.uint32([0]), TypeError, "a dict"),
        ({"normal": "r8g8b8a8_uint"}, np.uint32([0]), pumice.UsageError, "doesn't suit"),
        ({"normal": "d32_sfloat"}, np.float32([0]), pumice.UnsupportedError, "no such vertices"),
        (PACKED, np.uint32([[0, 0]]), pumice.UsageError, "fed 2 of uint32"),
        (PACKED, np.float32([0]), pumice.UsageError, "fed 1 of float32"),
        (None, np.uint32([[0]]), pumice.UsageError, "vertex_formats="),
    ],
)
def test_a_format_that_does_not_fit_is_refused(gpu, formats, array, error, message):
    with pytest.raises(error, match=message):
        seen(gpu, "vec4 normal", "normal", [array], vertex_formats=formats)
