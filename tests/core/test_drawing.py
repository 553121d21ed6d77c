import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from support import glsl

# Each vertex is a point on the pixel that its x names, in a target one row high and eight wide.
POINT = "gl_PointSize = 1; gl_Position = vec4((x + 0.5) / 4 - 1, 0, 0.5, 1);"
PASS_ON = glsl.fragment("layout(location = 0) flat in float value;", "vec4(value)")
OUT = "layout(location = 0) flat out float value;"


def points(gpu, declarations, body):
    return gpu.graphics(glsl.stage(OUT + declarations, body + POINT), PASS_ON, topology="point_list")


def drawn(gpu, record):
    target = gpu.image((8, 1), "r32_sfloat")
    with gpu.commands() as cmd, cmd.render(target) as p:
        record(p)
    return target.read()[0].tolist()


INPUTS = "layout(location = 0) in float x; layout(location = 1) in float given;"
ROWS = np.array([[1, 10], [4, 20]], np.float32)


@pytest.mark.parametrize(
    "arrays",
    [
        [ROWS],
        [ROWS.ravel()],
        [ROWS.tobytes()],
        [ROWS[:, 0], ROWS[:, 1]],
        [ROWS.view([("first", "f4"), ("second", "f4")]).ravel()],
        [np.array([(10, 0, 1), (20, 0, 4)], [("given", "f4"), ("spare", "f8"), ("x", "f4")])],
    ],
)
def test_the_vertex_layout_comes_from_the_dtypes(gpu, arrays):
    pipeline, buffers = points(gpu, INPUTS, "value = given;"), [gpu.buffer(array) for array in arrays]
    assert drawn(gpu, lambda p: p.draw(pipeline, 2, vertices=buffers)) == [0, 10, 0, 0, 20, 0, 0, 0]


def test_small_integers_are_normalised(gpu):
    pipeline = points(gpu, INPUTS, "value = given;")
    buffers = gpu.buffer(np.float32([0])), gpu.buffer(np.uint8([[255, 0, 0, 0]]))
    assert drawn(gpu, lambda p: p.draw(pipeline, 1, vertices=buffers))[0] == 1


@pytest.mark.parametrize("index_type", ["u2", "u4"])
def test_an_indexed_instanced_draw_from_ranges(gpu, index_type):
    declarations = "layout(location = 0) in float base; layout(location = 1) in vec2 instance;"
    pipeline = points(gpu, declarations, "float x = base + instance.x; value = instance.y;")
    bases = gpu.buffer(np.float32([9, 9, 0, 9, 1]))[4:]
    instances = gpu.buffer(np.float32([[9, 9], [2, 30], [5, 40]]))[8:]
    indices = gpu.buffer(np.array([9, 9, 9, 0, 2], index_type))
    options = {"vertices": bases, "per_instance": instances, "indices": indices[2 * indices.dtype.itemsize :]}
    result = drawn(gpu, lambda p: p.draw(pipeline, 2, first=1, base_vertex=1, instances=2, **options))
    assert result == [0, 0, 30, 30, 0, 40, 40, 0]


ITEM = "{ float x, shade; } item;"
FROM_ITEM = "float x = item.x; value = item.shade;"


def test_each_draw_has_its_own_push_constants(gpu):
    pipeline = points(gpu, f"layout(push_constant) uniform Item {ITEM}", FROM_ITEM)

    def record(p):
        p.draw(pipeline, 1, push={"x": 0, "shade": 5})
        p.draw(pipeline, 1, push=struct.pack("2f", 2, 6))
        p.draw_each(pipeline, 1, push=np.array([(4, 7), (7, 8)], [("x", "f4"), ("shade", "f4")]))

    assert drawn(gpu, record) == [5, 0, 6, 0, 7, 0, 0, 8]


def test_draws_that_follow_each_other_keep_their_own_counts(gpu):
    pipeline = points(gpu, f"layout(push_constant) uniform Item {ITEM}", FROM_ITEM + "x += gl_VertexIndex;")
    indices = gpu.buffer(np.uint16([1]))

    def record(p):
        p.draw(pipeline, 1, push=struct.pack("2f", 0, 1))
        p.draw(pipeline, 1, push=struct.pack("2f", 1, 2))
        p.draw(pipeline, 2, push=struct.pack("2f", 2, 3))
        with pytest.raises(pumice.UsageError):
            p.draw(pipeline, 2, indices=indices, push=struct.pack("2f", 0, 9))
        p.draw(pipeline, 1, indices=indices, push=struct.pack("2f", 3, 4))
        p.draw(pipeline, 1, push=struct.pack("2f", 5, 5))
        p.scissor(0, 0, 7, 1)
        p.draw(pipeline, 1, push=struct.pack("2f", 7, 6))

    assert drawn(gpu, record) == [1, 2, 3, 3, 4, 5, 0, 0]


def test_each_draw_has_the_uniforms_set_before_it(gpu):
    pipeline = points(gpu, f"layout(binding = 0) uniform Item {ITEM}", FROM_ITEM)
    bound = pipeline.bind(item=gpu.buffer(np.float32([6, 9])))

    def record(p):
        p.uniforms(item={"x": 0, "shade": 5})
        p.draw(pipeline, 1)
        p.draw(bound, 1)
        p.uniforms(item=struct.pack("2f", 2, 6))
        p.draw_each(pipeline, 1, uniforms={"item": {"x": [4, 7], "shade": [7, 8]}})
        p.draw(pipeline, 1)

    assert drawn(gpu, record) == [5, 0, 6, 0, 7, 0, 9, 8]


def test_the_uniform_ring_grows_under_lists_in_flight(make_gpu):
    gpu = make_gpu()
    declarations = (
        "layout(binding = 0) uniform Item { uint value; } item; layout(binding = 1) buffer Sum { uint sum; };"
    )
    total = gpu.buffer((1,), dtype="u4")
    bindings = gpu.compute(glsl.compute(declarations, "sum += item.value;")).bind(Sum=total)
    for count in (1, 1100, 1):
        with gpu.commands() as cmd:
            for value in range(1, count + 1):
                cmd.uniforms(item=value)
                cmd.dispatch(bindings, 1)
    assert total.read()[0] == 2 + 1100 * 1101 // 2


def test_a_matrix_multiplies_as_in_numpy(gpu):
    declarations = "layout(binding = 0) uniform M { mat4 m; } matrix; layout(binding = 1) buffer V { vec4 v; };"
    matrix, vector = np.arange(16, dtype=np.float32).reshape(4, 4), np.float32([1, 2, 3, 4])
    buffer = gpu.buffer(vector)
    with gpu.commands() as cmd:
        cmd.uniforms(matrix=matrix)
        cmd.dispatch(gpu.compute(glsl.compute(declarations, "v = matrix.m * v;")).bind(V=buffer), 1)
    assert_array_equal(buffer.read(), matrix @ vector)


def test_depth_is_tested_and_written_by_default(gpu):
    declarations = "layout(push_constant) uniform Item { float z; };" + OUT
    vertex = glsl.stage(declarations, f"float x = 0; value = z; {POINT} gl_Position.z = z;")
    pipeline = gpu.graphics(vertex, PASS_ON, topology="point_list")
    color, depth = gpu.image((8, 1), "r32_sfloat"), gpu.image((8, 1), "d32_sfloat")
    with gpu.commands() as cmd, cmd.render(color, depth) as p:
        for z in (0.5, 0.25, 0.75):
            p.draw(pipeline, 1, push=z)
    assert (color.read()[0, 0], depth.read()[0, :2].tolist()) == (0.25, [0.25, 1])


def test_viewport_and_scissor_limit_a_draw(gpu):
    pipeline = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(1)"))

    def record(p):
        p.viewport(1, 0, 5, 1)
        p.scissor(0, 0, 4, 1)
        p.draw(pipeline, 3)

    assert drawn(gpu, record) == [0, 1, 1, 1, 0, 0, 0, 0]


def test_a_draw_that_raises_leaves_the_pass_usable(gpu):
    pipeline, buffer = points(gpu, INPUTS, "value = given;"), gpu.buffer(ROWS)

    def record(p):
        with pytest.raises(pumice.UsageError, match="takes vertices 0 to 3, but there are only 2"):
            p.draw(pipeline, 3, vertices=buffer)
        p.draw(pipeline, 1, vertices=buffer)

    assert drawn(gpu, record) == [0, 10, 0, 0, 0, 0, 0, 0]


def test_threads_round_up_to_groups(gpu):
    counter = gpu.buffer((1,), dtype="u4")
    shader = glsl.compute("layout(binding = 0) buffer Counter { uint count; };", "atomicAdd(count, 1);", 8)
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(shader).bind(Counter=counter), threads=(17, 2))
    assert counter.read()[0] == 48


def test_outputs_that_the_pass_has_no_attachment_for_are_dropped(gpu):
    outputs = "layout(location = 0) out vec4 first; layout(location = 1) out vec4 second;"
    body = "second = vec4(0); second.y = 1; first = second.yxxy; gl_FragDepth = second.y / 4;"
    pipeline = gpu.graphics(glsl.FULL_SCREEN, glsl.stage(outputs, body))
    color, depth = gpu.image((1, 1)), gpu.image((1, 1), "d32_sfloat")
    with gpu.commands() as cmd:
        for attachments in ({"color": color}, {"depth": depth}):
            with cmd.render(**attachments) as p:
                p.draw(pipeline, 3)
    assert (color.read().tolist(), depth.read().tolist()) == ([[[255, 0, 0, 255]]], [[0.25]])


def test_draws_that_follow_each_other_keep_their_own_arguments(gpu):
    """Those that differ only in their push constants share an op."""
    body = "float x = item.x + gl_VertexIndex + 2 * gl_InstanceIndex; value = item.shade;"
    pipeline = points(gpu, "layout(push_constant) uniform Item { float x, shade, unused; } item;", body).bind()
    indices = gpu.buffer(np.uint16([3]))

    def record(p):
        p.draw(pipeline, 1, push=(0, 1, 0))
        with pytest.raises(pumice.UsageError):
            p.draw(pipeline, 1, push=(7, 9))
        p.draw(pipeline, 1, push=(1, 2, 0))
        p.draw(pipeline, 1, indices=indices, push=(-1, 3, 0))
        p.draw(pipeline, 1, push=(3, 4, 0))
        p.draw(pipeline, 1, first=4, push=(0, 5, 0))
        p.draw(pipeline, 1, first=4, first_instance=1, push=(-1, 6, 0))
        p.draw(pipeline, 2, first=4, first_instance=1, push=(0, 7, 0))

    assert drawn(gpu, record) == [1, 2, 3, 4, 5, 6, 7, 7]


def test_more_equal_draws_than_one_op_holds(make_gpu):
    gpu = make_gpu(validate=False)
    vertex = glsl.stage(f"{OUT} layout(push_constant) uniform Item {ITEM}", FROM_ITEM + POINT)
    pipeline = gpu.graphics(vertex, PASS_ON, topology="point_list", blend="add")

    def record(p):
        for index in range(70_000):
            p.draw(pipeline, 1, push=(index % 8, 1))

    assert drawn(gpu, record) == [8750] * 8
