"""Task and mesh shaders."""

import numpy as np
import pytest

from pumice import ShaderError, UnsupportedError, UsageError
from support import glsl

EXTENSION = "#extension GL_EXT_mesh_shader : require\n"
PAYLOAD = "taskPayloadSharedEXT uint start;"
SHADED = glsl.fragment(f"{EXTENSION} layout(location = 0) perprimitiveEXT flat in uint shade;", "vec4(shade / 255.0)")


def mesh(declarations="", pixel="gl_WorkGroupID.x", shade="pixel + 1", layout="max_vertices = 3", local_size=1):
    """Each group covers one pixel of 4×1 with a triangle."""
    return glsl.stage(
        f"""{EXTENSION} layout(local_size_x = {local_size}) in; layout(triangles, max_primitives = 1, {layout}) out;
        layout(location = 0) perprimitiveEXT flat out uint shade[]; {declarations}""",
        f"""uint pixel = {pixel};
        SetMeshOutputsEXT(3, 1);
        for (int i = 0; i < 3; i++)
            gl_MeshVerticesEXT[i].gl_Position = vec4((pixel + i / 2.0) / 2 - 1, i == 1 ? 1 : -1, 0, 1);
        gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);
        shade[0] = {shade};""",
    )


@pytest.fixture
def gpu(gpu):
    if "taskShader" not in gpu.handles.features:
        pytest.skip("this device has no mesh shaders")
    return gpu


def drawn(gpu, bindings, *arguments, cmd=None, **options):
    target = gpu.image((4, 1), "r8_unorm")
    with cmd or gpu.commands() as cmd, cmd.render(target) as p:
        p.draw_mesh(bindings, *arguments, **options)
    return target.read().ravel().tolist()


def test_a_mesh_shader_draws_a_primitive_for_each_group(gpu):
    pipeline = gpu.graphics(mesh=mesh(), fragment=SHADED)
    assert drawn(gpu, pipeline, 3) == [1, 2, 3, 0]
    assert drawn(gpu, pipeline, (2, 1, 1)) == [1, 2, 0, 0]
    assert drawn(gpu, pipeline, 0) == [0, 0, 0, 0]


def test_both_stages_see_what_was_just_written_and_write_back(gpu):
    task = glsl.stage(
        f"{EXTENSION} {PAYLOAD} buffer Span {{ uint first, count; }}; layout(push_constant) uniform P {{ uint n; }};",
        "start = first; EmitMeshTasksEXT(count + n, 1, 1);",
    )
    declared = f"{PAYLOAD} buffer Drawn {{ uint total; }}; uniform Paint {{ uint base; }};"
    shader = mesh(declared, "start + gl_WorkGroupID.x", "base + pixel; atomicAdd(total, 1)")
    span, total, cmd = gpu.buffer(8), gpu.buffer(np.uint32([0])), gpu.commands()
    cmd.write(span, np.uint32([1, 1]))
    cmd.uniforms(Paint={"base": 10})
    bindings = gpu.graphics(task=task, mesh=shader, fragment=SHADED).bind(Span=span, Drawn=total)
    assert drawn(gpu, bindings, 1, cmd=cmd, push=(1,)) == [0, 11, 12, 0]
    assert total.read() == 2


def test_indirect_groups(gpu):
    pipeline, records = gpu.graphics(mesh=mesh(), fragment=SHADED), gpu.buffer(np.uint32([[1, 1, 1], [3, 1, 1]]))
    assert drawn(gpu, pipeline, records) == [1, 2, 3, 0]
    assert drawn(gpu, pipeline, records, 1) == [1, 0, 0, 0]
    assert drawn(gpu, pipeline, records, gpu.buffer(np.uint32([1]))) == [1, 0, 0, 0]


@pytest.mark.parametrize("indirect", [False, True])
def test_a_count_limits_no_later_draw(gpu, indirect):
    pipeline, records = gpu.graphics(mesh=mesh(), fragment=SHADED), gpu.buffer(np.uint32([[3, 1, 1]]))
    target = gpu.image((4, 1), "r8_unorm")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw_mesh(pipeline, records, gpu.buffer(np.uint32([0])))
        p.draw_mesh(pipeline, records if indirect else 3)
    assert target.read().ravel().tolist() == [1, 2, 3, 0]


def test_each_kind_of_pipeline_has_its_own_draws(gpu):
    meshes, plain = gpu.graphics(mesh=mesh(), fragment=SHADED), gpu.graphics(glsl.FULL_SCREEN)
    target, records = gpu.image((4, 1), "r8_unorm"), gpu.buffer(48)
    with gpu.commands() as cmd, cmd.render(target) as p:
        for call, message in [
            (lambda: p.draw(meshes, 3), "with draw_mesh"),
            (lambda: p.draw(meshes, 3, vertices=records), "with draw_mesh"),
            (lambda: p.draw_indirect(meshes, records), "with draw_mesh"),
            (lambda: p.draw_mesh(plain, 1), "no mesh shader"),
            (lambda: p.draw_mesh(meshes, 1, 1), "count goes with a buffer"),
            (lambda: p.draw_mesh(meshes, (60000,) * 3), "in all"),
            (lambda: p.draw_mesh(meshes, records[:8]), "take 12 bytes"),
        ]:
            with pytest.raises(UsageError, match=message):
                call()
        with p.query("statistics"), pytest.raises(UsageError, match="statistics"):
            p.draw_mesh(meshes, 1)
        p.draw(plain, 3)
        p.draw_mesh(meshes, 1)
    assert target.read().ravel().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "a vertex shader, or mesh="),
        ({"vertex": glsl.FULL_SCREEN, "mesh": mesh()}, UsageError, "no vertex shader"),
        ({"task": mesh()}, UsageError, "needs mesh="),
        ({"mesh": mesh(), "topology": "line_list"}, UsageError, "topology="),
        ({"mesh": mesh(), "polygon": "point"}, ShaderError, "gl_PointSize"),
        ({"mesh": mesh(PAYLOAD, "start")}, ShaderError, "payload of 4 bytes"),
        ({"mesh": mesh(), "fragment": SHADED.replace("in uint", "in float")}, ShaderError, "no output of that type"),
    ],
    ids=range(7),
)
def test_stages_that_do_not_fit_are_refused(gpu, options, error, message):
    with pytest.raises(error, match=message):
        gpu.graphics(**options)


@pytest.mark.parametrize(
    ("limit", "options", "message"),
    [
        ({"maxMeshOutputVertices": 16}, {"layout": "max_vertices = 17"}, "maxMeshOutputVertices"),
        ({"maxMeshWorkGroupInvocations": 16}, {"local_size": 17}, "16 in all"),
        ({"VK_EXT_mesh_shader": 0}, {}, "meshShader"),
    ],
)
def test_what_the_device_lacks_is_named(simulated, limit, options, message):
    simulated.report(**limit)
    with pytest.raises(UnsupportedError, match=message):
        simulated.device().graphics(mesh=mesh(**options))
