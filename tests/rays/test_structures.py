"""What goes into a BLAS or a TLAS, and what is refused."""

import gc

import numpy as np
import pytest

import pumice
from pumice import UnsupportedError, UsageError
from support import glsl
from support.rays import MISSED, QUERY, TRIANGLE, at, probe_of, require, triangle

STRIP = np.concatenate([triangle(x, x + 1) for x in range(3)])
INDICES = np.arange(9).reshape(3, 3)[::-1]
VERTEX = np.dtype([("normal", "f4", 3), ("position", "f4", 3), ("uv", "f4", 2)])


def interleaved():
    vertices = np.zeros(9, VERTEX)
    vertices["position"] = STRIP
    return vertices


def padded(width):
    return np.pad(STRIP, [(0, 0), (0, width - 3)], constant_values=7)


@pytest.mark.parametrize("how", ["query", "pipeline"])
def test_rays_find_the_instance_geometry_and_primitive(gpu, how):
    probe = probe_of(gpu, how)
    pair = gpu.blas([triangle(0, 9), STRIP[3:]], [None, [[3, 4, 5], [0, 1, 2]]])
    scene = gpu.tlas([gpu.blas(TRIANGLE), pair], at((3, 0, 5), 0), ids=[70, 1 << 23])
    assert probe.hits(scene).tolist() == [(9, 1 << 23, 0, 0), (2, 1 << 23, 1, 1), (3, 1 << 23, 1, 0), (5, 70, 0, 0)]


def test_every_form_of_vertices_gives_the_same_triangles(gpu, probe):
    arrays = [STRIP, STRIP.reshape(3, 3, 3), padded(4), padded(8), interleaved()]
    forms = [*arrays, *map(gpu.buffer, arrays), gpu.buffer(STRIP.ravel()), gpu.buffer(STRIP, usage="vertex")]
    forms += [STRIP.astype(float), STRIP.astype(int), STRIP.astype(">f4"), np.asfortranarray(STRIP), STRIP.tolist()]
    forms += [list(STRIP), gpu.buffer(np.concatenate([TRIANGLE, STRIP]))[36:], gpu.buffer(STRIP, memory="upload")]
    for vertices in forms:
        assert probe.depths(gpu.tlas([gpu.blas(vertices)])) == [1, 2, 3, MISSED]


def test_every_form_of_indices_gives_the_same_triangles(gpu, probe):
    buffers = [gpu.buffer(INDICES.astype(dtype)) for dtype in ("u2", "u4", "i4")]
    shifted = gpu.buffer(np.append(0, INDICES).astype("u2"))[2:]
    for indices in [INDICES, INDICES.ravel().astype("u1"), INDICES.tolist(), *buffers, shifted]:
        assert probe.hits(gpu.tlas([gpu.blas(STRIP, indices)]))["primitive"].tolist() == [2, 1, 0, MISSED]


def test_transforms_act_as_numpy_does(gpu, probe):
    blas, transforms = gpu.blas(TRIANGLE), at((1, 0, 2), (4, 0, 7))
    transforms[1, 0, 0] = -2  # mirrored, so that it covers 2 to 4
    forms = [transforms, transforms[:, :3], transforms.astype(float), transforms.tolist(), list(transforms)]
    forms += [gpu.buffer(transforms), gpu.buffer(transforms[:, :3]), gpu.buffer(transforms[[0, 0, 1]])[64:]]
    for given in forms:
        assert probe.hits(gpu.tlas(blas, given))[["depth", "id"]].tolist() == [(-1, -1), (2, 0), (-1, -1), (7, 1)]
    assert probe.depths(gpu.tlas(blas)) == [0, MISSED, MISSED, MISSED]
    assert probe.depths(gpu.tlas(blas, transforms[0])) == [MISSED, 2, MISSED, MISSED]
    assert probe.depths(gpu.tlas([])) == [MISSED] * 4


def test_masks_hide_instances(gpu, probe):
    scene = gpu.tlas(gpu.blas(TRIANGLE), at(0, 1, 2, 3), masks=[1, 2, 128, 0], ids=5)
    assert probe.hits(scene)["id"].tolist() == [5, 5, 5, MISSED]
    assert probe.hits(scene, mask=130)["id"].tolist() == [MISSED, 5, 5, MISSED]


def test_many_instances(gpu, probe):
    count = 3000
    transforms = at(*[(x - count + 4, 0, x % 5) for x in range(count)])
    for given in (transforms, gpu.buffer(transforms)):
        hits = probe.hits(gpu.tlas([gpu.blas(TRIANGLE)] * count, given))
        assert hits[["depth", "id"]].tolist() == [(x % 5, x) for x in range(count - 4, count)]


def test_compaction_keeps_the_triangles(gpu, probe):
    blases = [gpu.blas(STRIP, compact=True), gpu.blas(gpu.buffer(TRIANGLE), compact=True)]
    before = [blas.size for blas in blases]
    with gpu.trace() as trace:
        first, second = gpu.tlas(blases, at(0, (3, 0, 6))), gpu.tlas(blases[::-1], at(0, 1))
        assert (probe.depths(first), probe.depths(second)) == ([1, 2, 3, 6], [0, 1, 2, 3])
    assert [command.name for command in trace.commands].count("compact") == 2
    assert all(0 < blas.size <= size for blas, size in zip(blases, before, strict=True))
    with pytest.raises(UsageError, match="is compacted"):
        gpu.commands().build(blases[1])


def test_a_fragment_and_a_vertex_shader_can_ask(gpu):
    require(gpu, "rayQuery")
    asks = """#version 460
        #extension GL_EXT_ray_query : require
        layout(binding = 0) uniform accelerationStructureEXT scene;
        float depth(float x) {
            rayQueryEXT q;
            rayQueryInitializeEXT(q, scene, 0, 255, vec3(x - 0.25, 0.25, 0), 0, vec3(0, 0, 1), 1000);
            while (rayQueryProceedEXT(q)) {}
            return round(rayQueryGetIntersectionTEXT(q, true));
        }"""
    vertex = """layout(location = 0) flat out float last;
        void main() { last = depth(2.5); gl_Position = vec4(4 * (gl_VertexIndex & ivec2(1, 2)) - 1, 0, 1); }"""
    fragment = """layout(location = 0) flat in float last; layout(location = 0) out float color;
        void main() { color = depth(gl_FragCoord.x) + 10 * last; }"""
    target, scene = gpu.image((3, 1), "r32_sfloat"), gpu.tlas([gpu.blas(STRIP)])
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(gpu.graphics(asks + vertex, asks + fragment).bind(scene=scene), 3)
    assert target.read().ravel().tolist() == [31, 32, 33]


def test_a_tlas_holds_its_blases_and_then_lets_go(make_gpu):
    gpu = make_gpu()
    probe = probe_of(gpu)
    assert probe.depths(gpu.tlas([])) == [MISSED] * 4
    gpu.wait()
    before = gpu.stats().objects.get("acceleration_structure", 0)
    vertices = gpu.buffer(STRIP)
    closed = gpu.blas(vertices)
    scene = gpu.tlas([closed, gpu.blas(TRIANGLE)], at(0, 3))
    closed.close(), vertices.close()
    gc.collect()
    with gpu.commands() as cmd:
        cmd.build(scene, transforms=at(1, 0))
        hits = probe.record(cmd, scene)
        scene.close()
    assert hits.read()["depth"].tolist() == [0, 1, 2, 3]
    gpu.wait()
    assert gpu.stats().objects.get("acceleration_structure", 0) == before == 0


def test_bad_geometry_is_named(gpu, probe, make_gpu):
    closed = gpu.buffer(STRIP)
    closed.close()
    box = [[0, 0, 0], [1, 1, 1]]
    for arguments, options, kind, message in [
        ((), {}, TypeError, "either vertices"),
        ((STRIP,), {"boxes": [box]}, TypeError, "either vertices"),
        ((STRIP[:, :2],), {}, UsageError, r"shape \(N, 3\), not \(9, 2\)"),
        ((STRIP[:0],), {}, UsageError, r"not \(0, 3\)"),
        ((STRIP[:4],), {}, UsageError, "vertices has 4"),
        ((STRIP * [1, 1e39, 1],), {}, UsageError, "not finite, in row 2"),
        ((STRIP.astype(complex),), {}, TypeError, "real numbers"),
        (([[0, 0, 0], [1, 0]],), {}, UsageError, "differ in length"),
        ((np.zeros(3, [("a", "f4", 3), ("b", "f4", 3)]),), {}, UsageError, "`position`"),
        ((STRIP, [0, 1, 9]), {}, UsageError, "indices has 9, but there are only the vertices 0 to 8"),
        ((STRIP, [0, 1, -1]), {}, UsageError, "indices has -1"),
        ((STRIP, [0, 1]), {}, UsageError, "three numbers for each triangle"),
        ((STRIP, [[0, 1, 2, 3]] * 3), {}, UsageError, "three numbers for each triangle"),
        ((STRIP, [0.0, 1.0, 2.0]), {}, TypeError, "whole numbers"),
        ((STRIP, gpu.buffer(np.arange(3, dtype="u8"))), {}, UsageError, "uint16 or uint32"),
        (([STRIP, STRIP], [INDICES]), {}, UsageError, "takes a list of 2"),
        (([STRIP, STRIP[:1]],), {}, UsageError, r"vertices\[1\] has 1"),
        ((STRIP,), {"opaque": "no"}, TypeError, "True or False"),
        ((gpu.buffer(STRIP.astype(float)),), {}, UsageError, "as float32"),
        ((gpu.buffer(STRIP[:, :2]),), {}, UsageError, "as float32"),
        ((gpu.buffer(36),), {}, UsageError, "has no dtype"),
        ((gpu.image((3, 3)),), {}, TypeError, "an array or a buffer"),
        ((closed,), {}, UsageError, "is closed"),
        ((make_gpu().buffer(STRIP),), {}, UsageError, "another device"),
        ((), {"boxes": STRIP}, UsageError, "corners"),
        ((), {"boxes": [box, box[::-1]]}, UsageError, "in row 1"),
        ((), {"boxes": gpu.buffer(np.zeros(7, "f4"))[4:]}, UsageError, "multiple of 8"),
    ]:
        with pytest.raises(kind, match=message):
            gpu.blas(*arguments, **options)


def test_bad_instances_are_named(gpu, probe, make_gpu):
    blas, closed = gpu.blas(TRIANGLE, name="leaf"), gpu.blas(TRIANGLE)
    closed.close()
    scene = gpu.tlas([blas])
    for arguments, options, kind, message in [
        ((TRIANGLE,), {}, TypeError, "a BLAS or a list"),
        (([blas, None],), {}, TypeError, r"blases\[1\] takes a BLAS"),
        (([scene],), {}, UsageError, "takes a BLAS, not <TLAS"),
        (([blas, closed],), {}, UsageError, r"acceleration structure #\d+ is closed"),
        (([make_gpu().blas(TRIANGLE)],), {}, UsageError, "another device"),
        (([blas], np.eye(3)[None]), {}, UsageError, r"not \(1, 3, 3\)"),
        (([blas], at(0, 1)), {}, UsageError, "1 instances, but 2 transforms"),
        ((blas, at(0, 1).transpose(0, 2, 1)), {}, UsageError, r"last row of transforms\[1\]"),
        ((blas, at(0, np.nan)), {}, UsageError, r"transforms\[1\] has a number that is not finite"),
        ((blas, np.zeros((1, 3, 4))), {}, UsageError, "has no inverse"),
        ((blas, gpu.buffer(np.zeros((1, 4, 3), "f4"))), {}, UsageError, "transforms takes"),
        ((blas,), {"ids": [1 << 24]}, UsageError, "ids must be from 0 to 16,777,215"),
        ((blas,), {"masks": 256}, UsageError, "masks must be from 0 to 255"),
        ((blas,), {"hit_groups": -1}, UsageError, "hit_groups must be"),
        ((blas,), {"ids": [0, 1]}, UsageError, "has the shape"),
        ((blas,), {"ids": [0.5]}, TypeError, "whole numbers"),
    ]:
        with pytest.raises(kind, match=message):
            gpu.tlas(*arguments, **options)
    with pytest.raises(UsageError, match='takes a TLAS, not <BLAS "leaf": 1 triangles'):
        probe.hits(blas)
    with pytest.raises(TypeError, match="takes a TLAS"):
        probe.hits(gpu.buffer(16))
    with pytest.raises(TypeError):
        gpu.commands().copy(blas, gpu.buffer(blas.size))
    with pytest.raises(TypeError, match=r"made by gpu\.blas"):
        pumice.AccelerationStructure()


def test_a_device_without_rays_says_so_and_runs_the_rest(simulated):
    simulated.hide("VK_KHR_acceleration_structure")
    gpu = simulated.device()
    for make in (lambda: gpu.blas(TRIANGLE), lambda: gpu.tlas([])):
        with pytest.raises(UnsupportedError, match="accelerationStructure"):
            make()
    with pytest.raises(UnsupportedError, match="rayQuery"):
        gpu.compute(QUERY)
    target = gpu.buffer((1,), dtype="u4")
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(glsl.ADD).bind(source=gpu.buffer(np.array([1], "u4")), target=target), 1)
        cmd.transition(target, pumice.State.SHADER_RESOURCE)
    assert target.read().tolist() == [2]


def test_rays_can_be_left_off(make_gpu):
    gpu = make_gpu(rays=False)
    assert not {"accelerationStructure", "rayQuery", "rayTracingPipeline"} & set(gpu.handles.features)
    with pytest.raises(UnsupportedError, match="rays=False"):
        gpu.blas(TRIANGLE)
