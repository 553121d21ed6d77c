"""How primitives become fragments."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from support import glsl

WHITE = glsl.fragment("", "vec4(1)")
# Takes pixel coordinates of an 8×8 target.
PLACED = glsl.stage("layout(location = 0) in vec2 at;", "gl_Position = vec4(at / 4 - 1, 0.5, 1); gl_PointSize = 1;")
TRIANGLE = np.float32([[0.5, 0.5], [7.5, 0.5], [0.5, 7.5]])


def drawn(gpu, pipeline, samples=1, count=3, **arrays):
    """The share of each pixel that the draw made white."""
    target = gpu.image((8, 8), "r8_unorm")
    many = gpu.image((8, 8), "r8_unorm", samples=samples) if samples > 1 else None
    with gpu.commands() as cmd, cmd.render(many or target, resolve=many and target) as p:
        p.draw(pipeline, count, **{key: gpu.buffer(array) for key, array in arrays.items()})
    return target.read() / 255


def test_polygons_as_lines_and_points(gpu):
    fill, line, point = (
        drawn(gpu, gpu.graphics(PLACED, WHITE, polygon=polygon), vertices=TRIANGLE)
        for polygon in ("fill", "line", "point")
    )
    assert fill[2, 2] == 1 and line[2, 2] == 0
    assert line[0, 1:7].all() and line[1:7, 0].all()
    assert np.argwhere(point).tolist() == [[0, 0], [0, 7], [7, 0]]


def test_wide_lines(gpu):
    pipeline = gpu.graphics(PLACED, WHITE, topology="line_list", line_width=3)
    line = drawn(gpu, pipeline, count=2, vertices=np.float32([[0, 4.5], [8, 4.5]]))
    assert line[:, 4].tolist() == [0, 0, 0, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("clamp", [False, True])
def test_depth_clamp_keeps_what_is_before_the_near_plane(gpu, clamp):
    depth = gpu.image((1, 1), "d32_sfloat")
    with gpu.commands() as cmd, cmd.render((), depth) as p:
        p.draw(gpu.graphics(glsl.FULL_SCREEN.replace("0.5", "-2"), depth_clamp=clamp), 3)
    assert depth.read().item() == (0 if clamp else 1)


def test_alpha_to_coverage(gpu):
    ramp = glsl.fragment("", "vec4(1, 1, 1, gl_FragCoord.x < 2 ? 0 : gl_FragCoord.x < 6 ? 0.5 : 1)")
    covered = drawn(gpu, gpu.graphics(glsl.FULL_SCREEN, ramp, alpha_to_coverage=True), 4)
    assert not covered[:, :2].any() and (covered[:, 6:] == 1).all()
    assert covered[:, 2:6].mean() == pytest.approx(0.5, abs=0.13)  # a driver may dither


def test_alpha_to_coverage_in_a_pass_of_depth_alone(gpu):
    depth = gpu.image((2, 1), "d32_sfloat")
    cut = glsl.fragment("", "vec4(gl_FragCoord.x < 1)")
    with gpu.commands() as cmd, cmd.render((), depth) as p:
        p.draw(gpu.graphics(glsl.FULL_SCREEN, cut, alpha_to_coverage=True), 3)
    assert depth.read().tolist() == [[0.5, 1]]


@pytest.mark.parametrize(("share", "expected"), [(0, 1), (True, 0)])
def test_sample_shading(gpu, share, expected):
    at_centre = glsl.fragment("", "vec4(abs(fract(gl_FragCoord.x) - 0.5) < 0.01)")
    pipeline = gpu.graphics(glsl.FULL_SCREEN, at_centre, sample_shading=share)
    assert_array_equal(drawn(gpu, pipeline, 4), expected)


@pytest.mark.parametrize(
    ("state", "error", "message"),
    [
        ({"polygon": "lines"}, pumice.UsageError, "'line'"),
        ({"polygon": "point"}, pumice.ShaderError, "gl_PointSize"),
        ({"line_width": 0}, pumice.UsageError, "above 0"),
        ({"line_width": 1e9}, pumice.UnsupportedError, "pixels wide|wideLines"),
        ({"depth_clamp": "yes"}, TypeError, "True or False"),
        ({"sample_shading": 2}, pumice.UsageError, "from 0 to 1"),
        ({"alpha_to_coverage": True}, pumice.UsageError, "vec4 output at location 0"),
    ],
)
def test_bad_state_is_refused(gpu, state, error, message):
    with pytest.raises(error, match=message):
        gpu.graphics(glsl.FULL_SCREEN, **state)


@pytest.mark.parametrize(
    ("feature", "state"),
    [
        ("fillModeNonSolid", {"polygon": "line"}),
        ("wideLines", {"line_width": 2}),
        ("depthClamp", {"depth_clamp": True}),
        ("sampleRateShading", {"sample_shading": True}),
    ],
)
def test_a_missing_feature_is_named(simulated, feature, state):
    simulated.hide(feature)
    with pytest.raises(pumice.UnsupportedError, match=feature):
        simulated.device().graphics(PLACED, WHITE, **state)
