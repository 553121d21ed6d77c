"""Attachments, fixed state and the optional stages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pumice
from pumice import Blend, Stencil
from support import glsl

COLOR = glsl.fragment("layout(push_constant) uniform Paint { vec4 color; };", "color")
WHITE = glsl.fragment("", "vec4(1)")
TWO_OUTPUTS = glsl.stage(
    "layout(location = 0) out vec4 color; layout(location = 1) out uint id;", "color = vec4(0.25); id = 7;"
)


def draw(gpu, pipeline, *attachments, count=3, push=None, **options):
    with gpu.commands() as cmd, cmd.render(*attachments, **options) as p:
        p.draw(pipeline, count, push=push)


@pytest.mark.parametrize(
    ("blend", "expected"),
    [
        (None, [1, 0, 0.5, 0.25]),
        ("alpha", [0.25, 0.75, 0.5, 0.625]),
        ("premultiplied", [1, 0.75, 0.875, 0.625]),
        ("add", [1, 1, 1, 0.75]),
        (Blend("one", "one", "min", op_alpha="max"), [0, 0, 0.5, 0.5]),
        (Blend("dst_color", "zero", write="gb"), [0, 0, 0.25, 0.5]),
    ],
)
def test_blending(gpu, blend, expected):
    target = gpu.image(np.float16([[[0, 1, 0.5, 0.5]]]))
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, COLOR, blend=blend), target, push=np.float32([1, 0, 0.5, 0.25]))
    assert target.read().ravel().tolist() == expected


def test_several_targets_have_their_own_clears_and_blends(gpu):
    targets = [gpu.image((2, 1), format) for format in ("r16_sfloat", "r32_uint", "r8_unorm")]
    targets[2].write(b"ab")
    pipeline = gpu.graphics(glsl.FULL_SCREEN, TWO_OUTPUTS, blend=["add", None, None])
    draw(gpu, pipeline, targets, clear=[(1,), 3, None], viewport=(0, 0, 1, 1))
    assert [target.read()[0].tolist() for target in targets] == [[1.25, 1], [7, 3], [97, 98]]


def test_channels_that_a_shader_leaves_out_keep_their_contents(gpu):
    target = gpu.image(np.uint8([[[1, 2, 3, 4]]]))
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, glsl.stage("layout(location = 0) out vec2 c;", "c = vec2(1);")), target)
    assert target.read().ravel().tolist() == [255, 255, 3, 4]


@pytest.mark.parametrize("fragment", [None, glsl.stage("", "if (gl_FragCoord.x > 1) discard;")], ids=["none", "cut"])
def test_a_pass_of_depth_alone(gpu, fragment):
    depth = gpu.image((2, 1), "d32_sfloat")
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, fragment), (), depth)
    assert depth.read().tolist() == [[0.5, 1 if fragment else 0.5]]


def test_depth_state(gpu):
    depth = gpu.image((1, 1), "d16_unorm")
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, depth_test="greater"), (), depth, clear_depth=0.75)
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, depth_write=False), (), depth)
    assert_allclose(depth.read(), 0.75, atol=1e-4)
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, depth_bias=100), (), depth)
    assert 0.501 < depth.read().item() < 0.504


@pytest.mark.parametrize("aspect", [None, "stencil"])
def test_stencil_masks_a_later_draw(gpu, aspect):
    color, both = gpu.image((3, 1), "r8_unorm"), gpu.image((3, 1), "d32_sfloat_s8_uint")
    mark = gpu.graphics(glsl.FULL_SCREEN, depth_test=False, stencil=Stencil(reference=5, passed="replace"))
    inside = Stencil("equal", 5, failed="increment_and_clamp")
    with gpu.commands() as cmd:
        with cmd.render(depth=both.view(aspect=aspect), clear_stencil=1, viewport=(1, 0, 1, 1)) as p:
            p.draw(mark, 3)
        with cmd.render(color, both.view(aspect=aspect)) as p:
            p.draw(gpu.graphics(glsl.FULL_SCREEN, WHITE, depth_test=False, stencil=inside), 3)
    assert color.read().tolist() == [[0, 255, 0]]
    assert (both.read().tolist(), both.view(aspect="stencil").read().tolist()) == ([[1, 1, 1]], [[2, 5, 2]])


@pytest.mark.parametrize(
    ("options", "marked"),
    [({}, 2), ({"front_face": "clockwise"}, 1), ({"cull": "back"}, 0), ({"cull": "front"}, 2)],
)
def test_faces_are_told_apart(gpu, options, marked):
    target = gpu.image((1, 1), "d32_sfloat_s8_uint")
    faces = Stencil(reference=1, passed="replace"), Stencil(reference=2, passed="replace")
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, stencil=faces, **options), (), target)  # clockwise on the screen
    assert target.view(aspect="stencil").read().item() == marked


def test_a_pass_resolves_colour_by_mean_and_integers_to_one_sample(gpu):
    formats = "r16_sfloat", "r32_uint"
    samples, resolved = ([gpu.image((1, 1), format, samples=count) for format in formats] for count in (4, 1))
    fragment = TWO_OUTPUTS.replace("0.25", "gl_SampleID").replace("7", "7 + gl_SampleID")
    depth = gpu.image((1, 1), "d32_sfloat", samples=4)
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, fragment), samples, depth, resolve=resolved)
    mean, sample = (image.read().item() for image in resolved)
    assert mean == 1.5
    assert sample == (10 if gpu.adapter.driver.startswith("NVIDIA") else 7)  # asked for the first, it gives the last


def test_a_pass_draws_to_one_mip_of_one_face_in_the_views_format(gpu):
    cube = gpu.image((2, 2), "r8g8b8a8_unorm", cube=True, mips=True)
    face = cube.view(mip=1, layer=4, format="r8g8b8a8_srgb")
    draw(gpu, gpu.graphics(glsl.FULL_SCREEN, COLOR), face, push=np.float32([0.503] * 4))
    assert_allclose(cube.view(mip=1).read()[:, 0, 0, 0], [0, 0, 0, 0, 188, 0], atol=1)
    assert not cube.read().any()


def test_a_geometry_shader_draws_to_each_layer(gpu):
    geometry = glsl.stage(
        "layout(triangles, invocations = 6) in; layout(triangle_strip, max_vertices = 3) out;"
        "layout(location = 0) in float given[]; layout(location = 0) out float face;",
        "for (int i = 0; i < 3; i++) { gl_Position = gl_in[i].gl_Position; gl_Layer = gl_InvocationID;"
        "face = given[i] + gl_InvocationID; EmitVertex(); }",
    )
    vertex = glsl.FULL_SCREEN.replace(
        "void main() {", "layout(location = 0) out float given; void main() { given = 10;"
    )
    pipeline = gpu.graphics(
        vertex, glsl.fragment("layout(location = 0) in float face;", "vec4(face)"), geometry=geometry
    )
    cube, depth = gpu.image((1, 1), "r16_sfloat", cube=True), gpu.image((1, 1), "d32_sfloat", layers=6)
    draw(gpu, pipeline, cube, depth)
    assert cube.read().ravel().tolist() == [10, 11, 12, 13, 14, 15]
    assert (depth.read() == 0.5).all()


def test_tessellation_makes_a_quad_of_one_point(gpu):
    control = glsl.stage(
        "layout(vertices = 1) out; layout(location = 0) in float given[];"
        "layout(location = 0) out float width[]; layout(location = 1) patch out float shade;",
        "width[gl_InvocationID] = given[0]; shade = 3;"
        "gl_TessLevelOuter = float[](2, 2, 2, 2); gl_TessLevelInner = float[](2, 2);",
    )
    evaluation = glsl.stage(
        "layout(quads) in; layout(location = 0) in float width[]; layout(location = 1) patch in float shade;"
        "layout(location = 0) out float value;",
        "value = shade; gl_Position = vec4(gl_TessCoord.xy * vec2(width[0], 2) - 1, 0, 1);",
    )
    pipeline = gpu.graphics(
        glsl.stage("layout(location = 0) out float given;", "given = 1;"),
        glsl.fragment("layout(location = 0) in float value;", "vec4(value)"),
        tess_control=control,
        tess_evaluation=evaluation,
        patch_points=1,
    )
    draw(gpu, pipeline, target := gpu.image((4, 1), "r16_sfloat"), count=1)
    assert target.read().tolist() == [[3, 3, 0, 0]]


@pytest.mark.parametrize("indexed", [False, True])
def test_indirect_draws_take_records_that_a_shader_wrote(gpu, indexed):
    words = [1, 1, 0, 2, 0, 2, 3, 1, 0, 0] if indexed else [1, 1, 2, 0, 2, 3, 1, 0]
    arguments, target = gpu.buffer(4 + 4 * len(words)), gpu.image((4, 1), "r16_sfloat")
    writer = glsl.compute(
        f"layout(binding = 0) buffer Records {{ uint unused, words[{len(words)}]; }};",
        f"words = uint[]({str(words)[1:-1]});",
    )
    points = glsl.stage("", "gl_PointSize = 1; gl_Position = vec4(gl_VertexIndex / 2.0 - 0.75, 0, 0, 1);")
    pipeline = gpu.graphics(points, WHITE, topology="point_list", blend="add")
    indices = gpu.buffer(np.uint16([0, 1, 2])) if indexed else None
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(writer).bind(Records=arguments), 1)
        with cmd.render(target) as p:
            p.draw_indirect(pipeline, arguments[4:], indices=indices)
            p.draw_indirect(pipeline, arguments[4:], 1, indices=indices)
    assert target.read().tolist() == [[0, 3, 5, 0]]


def test_an_indirect_dispatch_takes_its_size_from_a_buffer(gpu):
    size, counter = gpu.buffer(np.uint32([9, 0, 0, 0])), gpu.buffer((1,), dtype="u4")
    shader = glsl.compute("layout(binding = 0) buffer Counter { uint count; };", "atomicAdd(count, 1);")
    with gpu.commands("compute") as cmd:
        cmd.write(size[4:], np.uint32([2, 3, 4]))
        cmd.dispatch(gpu.compute(shader).bind(Counter=counter), size[4:])
    assert counter.read().item() == 24


def test_each_row_of_a_matrix_attribute_is_a_column(gpu):
    declarations = "layout(location = 0) in mat2 m; layout(location = 0) flat out vec2 v;"
    vertex = glsl.FULL_SCREEN.replace("void main() {", declarations + "void main() { v = m[1];")
    pipeline = gpu.graphics(vertex, glsl.fragment("layout(location = 0) flat in vec2 v;", "v.xyxy"))
    target = gpu.image((1, 1), "r32g32_sfloat")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(pipeline, 3, per_instance=gpu.buffer(np.float32([[[1, 2], [3, 4]]])))
    assert_array_equal(target.read().ravel(), [3, 4])


RGB = glsl.stage("layout(location = 0) out vec3 c;", "c = vec3(1);")
LINES = glsl.stage(
    "layout(lines) in; layout(line_strip, max_vertices = 1) out;", "gl_Position = vec4(0); EmitVertex();"
)
POINTS = LINES.replace("lines", "triangles").replace("line_strip", "points")
CONTROL = glsl.stage("layout(vertices = 3) out;", "gl_TessLevelOuter[0] = 1;")


def tessellation(mode):
    return {"tess_control": CONTROL, "tess_evaluation": glsl.stage(f"layout({mode}) in;", "gl_Position = vec4(0);")}


@pytest.mark.parametrize(
    ("options", "format", "words"),
    [
        ({"fragment": WHITE}, "r32_uint", "doesn't suit an attachment"),
        ({"fragment": RGB, "blend": "alpha"}, "r8_unorm", "Make it a vec4"),
        ({"fragment": WHITE.replace("vec4", "uvec4"), "blend": "add"}, "r32_uint", "blend=None"),
        ({"fragment": WHITE, "blend": ["add", "add"]}, "r8_unorm", "blends for 2 attachments"),
        ({"stencil": Stencil()}, "r8_unorm", "no stencil attachment"),
        ({"topology": "point_list"}, "r8_unorm", "gl_PointSize"),
        ({"topology": "patch_list"}, "r8_unorm", "goes with tessellation"),
        ({"geometry": LINES}, "r8_unorm", "takes lines"),
        ({"geometry": POINTS}, "r8_unorm", "geometry shader draws points"),
        ({"geometry": POINTS} | tessellation("isolines"), "r8_unorm", "tessellation gives lines"),
        (tessellation("quads, point_mode"), "r8_unorm", "tess_evaluation shader draws points"),
        ({"fragment": glsl.fragment("layout(location = 2) in vec4 c;", "c")}, "r8_unorm", "`c` at location 2"),
    ],
)
def test_a_pipeline_that_does_not_fit_is_refused(gpu, options, format, words):
    with pytest.raises(pumice.Error, match=words):
        draw(gpu, gpu.graphics(glsl.FULL_SCREEN, **options), gpu.image((1, 1), format))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda image: {"color": [image((1, 1)), image((2, 1))]}, "equal sizes"),
        (lambda image: {"color": image((1, 1)), "depth": image((1, 1), "d32_sfloat", samples=4)}, "and samples"),
        (lambda image: {"color": image((1, 1), "d32_sfloat")}, "goes in depth="),
        (lambda image: {"color": image((1, 1, 2))}, "is 3D"),
        (lambda image: {"color": [image((1, 1))] * 2}, "while this pass draws to it"),
        (lambda image: {"color": image((1, 1)), "resolve": image((1, 1))}, "many samples to one"),
        (lambda image: {"color": image((1, 1), samples=4), "resolve": image((1, 1), "r8_unorm")}, "keeps the format"),
        (lambda image: {"depth": image((1, 1), "d32_sfloat"), "clear_stencil": 0}, "no stencil"),
    ],
)
def test_attachments_that_do_not_fit_are_refused(gpu, arguments, words):
    with pytest.raises(pumice.UsageError, match=words), gpu.commands().render(**arguments(gpu.image)):
        pass


COVER = np.float32([[-1, -1], [3, -1], [-1, 3]])


def with_fields(*names):
    columns = {"at": COVER, "normal": np.full((3, 3), 9), "shade": np.full((3, 1), 0.25)}
    rows = np.zeros(3, [(name, "f4", columns[name.lower()].shape[1:]) for name in names])
    for name in names:
        rows[name] = columns[name.lower()]
    return rows


@pytest.mark.parametrize(
    "vertices",
    [
        with_fields("shade", "at"),
        with_fields("AT", "NORMAL", "SHADE"),
        np.hstack([COVER, np.float32([[9, 9, 9, 0.25]] * 3)]),
        np.hstack([COVER, np.float32([[9, 9, 9, 0.25, 9, 9]] * 3)]),
    ],
    ids=["by name", "in order", "side by side", "all given"],
)
def test_inputs_that_are_never_read_need_no_source(gpu, vertices):
    names = ["vec2 at", "vec3 normal", "float shade", "vec2 uv"]
    inputs = "".join(f"layout(location = {location}) in {name};" for location, name in enumerate(names))
    pipeline = gpu.graphics(
        glsl.stage(f"{inputs} layout(location = 0) out float v;", "v = shade; gl_Position = vec4(at, 0, 1);"),
        glsl.fragment("layout(location = 0) in float v; layout(location = 1) in vec3 unfed;", "vec4(v)"),
    )
    target = gpu.image((1, 1), "r32_sfloat")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(pipeline, 3, vertices=gpu.buffer(vertices))
    assert target.read() == pytest.approx(0.25)
