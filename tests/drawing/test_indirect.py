"""Draws whose count or indices the GPU chooses."""

import numpy as np
import pytest

from pumice import UnsupportedError, UsageError
from support import glsl

# Vertex n is a point on pixel n of 8.
POINTS = glsl.stage("", "gl_Position = vec4((gl_VertexIndex + 0.5) / 4 - 1, 0, 0, 1); gl_PointSize = 1;")
SET_COUNT = glsl.compute(
    "buffer Counts { uint counts[]; }; layout(push_constant) uniform P { uint n; };", "counts[1] = n;"
)


def lit(gpu, cmd, arguments, **options):
    target = gpu.image((8, 1), "r8_unorm")
    with cmd, cmd.render(target) as p:
        pipeline = gpu.graphics(POINTS, glsl.fragment("", "vec4(1)"), topology="point_list")
        p.draw_indirect(pipeline, gpu.buffer(np.uint32(arguments)), **options)
    return np.flatnonzero(target.read()).tolist()


@pytest.mark.parametrize("count", [0, 2, 9])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_shader_sets_the_count(gpu, count, indexed):
    counts, cmd = gpu.buffer(np.uint32([3, 3])), gpu.commands()
    cmd.dispatch(gpu.compute(SET_COUNT).bind(Counts=counts), 1, push=(count,))
    records = [[1, 1, first, 0, 0][: 4 + indexed] for first in (1, 3, 4)]
    indices = gpu.buffer(np.arange(8, dtype="u2")) if indexed else None
    assert lit(gpu, cmd, records, count=counts[4:], indices=indices) == [1, 3, 4][:count]


def test_a_count_limits_no_later_draw(gpu):
    target, records = gpu.image((8, 1), "r8_unorm"), gpu.buffer(np.uint32([[1, 1, first, 0] for first in range(6)]))
    pipeline = gpu.graphics(POINTS, glsl.fragment("", "vec4(1)"), topology="point_list")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw_indirect(pipeline, records[:48], count=gpu.buffer(np.uint32([1])))
        p.draw_indirect(pipeline, records[48:])
    assert np.flatnonzero(target.read()).tolist() == [0, 3, 4, 5]


def test_a_range_of_indices_counts_from_its_start(gpu):
    indices = gpu.buffer(np.uint32([0, 1, 5, 6, 7]))[8:]
    if gpu.adapter.driver.startswith(("llvmpipe Mesa 22.", "llvmpipe Mesa 23.")):
        with pytest.raises(UnsupportedError, match="Pass the whole buffer"):
            lit(gpu, gpu.commands(), [2, 1, 1, 0, 0], indices=indices)
    else:
        assert lit(gpu, gpu.commands(), [2, 1, 1, 0, 0], indices=indices) == [6, 7]


def test_a_count_is_an_aligned_uint32(gpu):
    for count, message in [
        (gpu.buffer(np.float32([1])), "holds float32"),
        (gpu.buffer(np.int64([1])), "holds int64"),
        (gpu.buffer(8)[2:], "multiple of 4"),
        (gpu.buffer(2), "take 4 bytes"),
        (gpu.buffer(4, usage="storage"), "'indirect' usage"),
    ]:
        with pytest.raises(UsageError, match=message):
            lit(gpu, gpu.commands(), [1, 1, 0, 0], count=count)


def test_a_missing_feature_is_named(simulated):
    simulated.hide("drawIndirectCount")
    gpu = simulated.device()
    with pytest.raises(UnsupportedError, match="drawIndirectCount"):
        lit(gpu, gpu.commands(), [1, 1, 0, 0], count=gpu.buffer(4))
