"""How primitives become fragments."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from pumice import Blend
from support import glsl

WHITE = glsl.fragment("", "vec4(1)")
TWO_SOURCES = glsl.stage(
    "layout(location = 0, index = 0) out vec4 color; layout(location = 0, index = 1) out vec4 weight;",
    "color = vec4(0.25); weight = vec4(0.5, 0.25, 0, 1);",
)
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


def test_lines_stay_lines_whatever_polygon_says(gpu):
    pipeline = gpu.graphics(PLACED.replace("gl_PointSize = 1;", ""), WHITE, topology="line_list", polygon="point")
    assert drawn(gpu, pipeline, count=2, vertices=np.float32([[0, 4.5], [8, 4.5]]))[4].all()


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


def test_conservative_rasterization_draws_every_pixel_that_is_touched(gpu):
    speck = np.float32([[2.1, 2.1], [2.3, 2.1], [2.1, 2.3]])
    assert not drawn(gpu, gpu.graphics(PLACED, WHITE), vertices=speck).any()
    if "VK_EXT_conservative_rasterization" in gpu.handles.extensions:
        pipeline = gpu.graphics(PLACED, WHITE, conservative=True)
        assert np.argwhere(drawn(gpu, pipeline, vertices=speck)).tolist() == [[2, 2]]
    else:
        with pytest.raises(pumice.UnsupportedError, match="VK_EXT_conservative_rasterization"):
            gpu.graphics(PLACED, WHITE, conservative=True)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@pytest.mark.parametrize(("topology", "order"), [("triangle_strip", [0, 1, 2, 3]), ("triangle_fan", [0, 1, 3, 2])])
def test_the_largest_index_restarts(gpu, dtype, topology, order):
    corners = np.float32([[x, y] for x in (0, 2, 6, 8) for y in (0, 8)])
    indices = np.array([*order, np.iinfo(dtype).max, *np.add(order, 4)], dtype)
    picture = drawn(gpu, gpu.graphics(PLACED, WHITE, topology=topology), count=9, vertices=corners, indices=indices)
    assert_array_equal(picture, [[1, 1, 0, 0, 0, 0, 1, 1]] * 8)


def blended(gpu, fragment, blend):
    target = gpu.image(np.float16([[[0.5, 1, 0.5, 1]]]))
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(gpu.graphics(glsl.FULL_SCREEN, fragment, blend=blend), 3)
    return target.read().ravel().tolist()


def test_constant_blend_factors(gpu):
    blend = Blend("constant_color", "one_minus_constant_color", constant=(0.5, 0.25, 1, 0.75))
    assert blended(gpu, glsl.fragment("", "vec4(1, 0, 0.25, 0)"), blend) == [0.75, 0.75, 0.25, 0.25]


def test_dual_source_blending(gpu):
    assert blended(gpu, TWO_SOURCES, Blend("one", "src1_color")) == [0.5, 0.5, 0.25, 1.25]


@pytest.mark.parametrize(
    ("fragment", "blend", "message"),
    [
        (WHITE, Blend("constant_color"), "constant="),
        (WHITE, Blend("one", "one", constant=(1, 1, 1, 1)), "constant="),
        (WHITE, Blend("constant_color", constant=(1, 1)), "4 items"),
        (WHITE, [Blend("constant_color", constant=(n,) * 4) for n in (0, 1)], "share one constant"),
        (WHITE, Blend("one", "src1_color"), "index = 1"),
        (TWO_SOURCES, "alpha", "no factor takes it"),
    ],
    ids=range(6),
)
def test_a_blend_that_lacks_or_ignores_a_colour_is_refused(gpu, fragment, blend, message):
    with pytest.raises(pumice.UsageError, match=message):
        gpu.graphics(glsl.FULL_SCREEN, fragment, blend=blend)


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
        ("VK_EXT_conservative_rasterization", {"conservative": True}),
        ("dualSrcBlend", {"blend": Blend("one", "src1_color")}),
    ],
)
def test_a_missing_feature_is_named(simulated, feature, state):
    simulated.hide(feature)
    with pytest.raises(pumice.UnsupportedError, match=feature):
        simulated.device().graphics(PLACED, WHITE, **state)
