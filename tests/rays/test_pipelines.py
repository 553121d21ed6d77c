"""Ray-tracing pipelines and their binding tables."""

import numpy as np
import pytest

import pumice
from pumice import Hit, UnsupportedError, UsageError
from support import glsl
from support.rays import CLOSEST, MISS, MISSED, PAYLOAD, RAYGEN, TRIANGLE, Probe, at, probe_of, require, stage, triangle

BOX = [[[0, 0, 0], [1, 1, 8]]]
CALLED = "layout(location = 1) callableDataInEXT float depth;"
SPHERE = stage("", "reportIntersectionEXT(7, 0);")


@pytest.fixture
def gpu(gpu):
    require(gpu, "rayTracingPipeline")
    return gpu


def says(depth):
    return stage(PAYLOAD, f"hit.depth = {depth};")


def tracing(offset=0, stride=0, miss=0):
    return RAYGEN.replace("mask, 0, 0, 0,", f"mask, {offset}, {stride}, {miss},")


def test_all_the_stages_run(gpu):
    calling = stage(f"{PAYLOAD} layout(location = 1) callableDataEXT float depth;", "executeCallableEXT(1, 1); @")
    pipeline = gpu.ray_tracing(
        RAYGEN,
        miss=[says(40)],
        hit=[
            calling.replace("@", "hit.depth = depth;"),
            Hit(CLOSEST, intersection=SPHERE),
            Hit(CLOSEST, any=stage(PAYLOAD, "if (gl_PrimitiveID == 0) ignoreIntersectionEXT;")),
        ],
        callable=[stage(CALLED, "depth = 10;"), stage(CALLED, "depth = 20;")],
    )
    layers = gpu.blas(np.concatenate([TRIANGLE, triangle(0, 3)]), opaque=False)
    scene = gpu.tlas([gpu.blas(TRIANGLE), gpu.blas(boxes=BOX), layers], at(0, 1, 2), hit_groups=[0, 1, 2])
    assert Probe(gpu, pipeline).depths(scene) == [20, 6, 3, 40]


def test_the_table_is_in_the_order_given(gpu):
    pair = gpu.blas([TRIANGLE, triangle(1, 0)])
    scene = gpu.tlas([pair, gpu.blas(TRIANGLE)], at(0, 2), hit_groups=[1, 0])
    pipeline = gpu.ray_tracing(tracing(1, 2, 2), miss=list(map(says, range(3))), hit=list(map(says, range(10, 15))))
    assert Probe(gpu, pipeline).depths(scene) == [12, 14, 11, 2]


def test_one_hit_group_serves_every_geometry_and_none_runs_nothing(gpu):
    scene = gpu.tlas([gpu.blas([triangle(x, x) for x in range(3)])])
    assert Probe(gpu, gpu.ray_tracing(tracing(0, 1), miss=MISS, hit=CLOSEST)).depths(scene) == [0, 1, 2, MISSED]
    assert Probe(gpu, gpu.ray_tracing(RAYGEN, miss=MISS)).depths(scene) == [-2, -2, -2, MISSED]
    assert Probe(gpu, gpu.ray_tracing(RAYGEN, hit=CLOSEST)).depths(scene) == [0, 1, 2, -2]


def test_boxes_can_move(gpu):
    boxes = gpu.buffer(np.array(BOX, "f4"))
    blas = gpu.blas(boxes=boxes)
    probe, scene = Probe(gpu, gpu.ray_tracing(RAYGEN, miss=MISS, hit=Hit(CLOSEST, None, SPHERE))), gpu.tlas([blas])
    with gpu.commands("compute") as cmd:
        cmd.write(boxes, np.array(BOX, "f4") + np.array([2, 0, 0], "f4"))
        cmd.build(blas, refit=True)
    assert probe.depths(scene) == [MISSED, MISSED, 6, MISSED]


def test_a_hit_can_trace_again(gpu):
    again = stage(
        f"{PAYLOAD} layout(binding = 0) uniform accelerationStructureEXT scene;",
        "traceRayEXT(scene, 0, 255, 0, 0, 1, vec3(-5), 0, vec3(-1), 1, 0);",
    )
    with pytest.raises(UsageError, match="needs depth=2"):
        gpu.ray_tracing(RAYGEN, miss=[MISS, says(9)], hit=again)
    pipeline = gpu.ray_tracing(RAYGEN, miss=[MISS, says(9)], hit=again, depth=2)
    assert Probe(gpu, pipeline).depths(gpu.tlas([gpu.blas(TRIANGLE)])) == [9, MISSED, MISSED, MISSED]


def test_shaders_of_one_stage_share_resources_and_keep_their_constants(gpu):
    counts = f"{PAYLOAD} layout(binding = 3) buffer Counts {{ uint counts[]; }};"
    writer = stage(f"{counts} layout(constant_id = 0) const uint a = 0;", "atomicAdd(counts[0], a);")
    reader = stage(f"{counts} layout(constant_id = 0) const uint b = 0;", "hit.depth = counts[1] + b;")
    pipeline = gpu.ray_tracing(RAYGEN, miss=MISS, hit=[writer, reader], constants={"a": 3, "b": 50})
    assert pipeline.resources["Counts"].writes
    probe, counted = probe_of(gpu, "pipeline"), gpu.buffer(np.array([0, 7], "u4"))
    hits, scene = gpu.buffer((4, 4), dtype="f4"), gpu.tlas(gpu.blas(TRIANGLE), at(0, 1, 2), hit_groups=[0, 1, 0])
    bindings = pipeline.bind(scene=scene, Points=probe.points, Hits=hits.reinterpret("u1"), Counts=counted)
    with gpu.trace() as trace, gpu.commands("compute") as cmd:
        cmd.trace_rays(bindings, 4, push=(255,))
        cmd.trace_rays(bindings, (4, 1, 1), push=(255,))
    assert len({command.level for command in trace.commands if command.name == "trace rays"}) == 2
    assert (counted.read().tolist(), hits.read()[1, 0]) == ([12, 7], 57)
    with pytest.raises(pumice.ShaderError, match="`Counts`"):
        gpu.ray_tracing(RAYGEN, hit=[writer, reader.replace("binding = 3", "binding = 4")])


def test_raygen_covers_three_axes_and_takes_uniforms(gpu):
    paint = stage(
        "layout(binding = 0, r32ui) uniform uimage3D volume; layout(binding = 1) uniform Look { uint bias; } look;",
        "imageStore(volume, ivec3(gl_LaunchIDEXT), uvec4(dot(gl_LaunchIDEXT, vec3(1, 4, 12)) + look.bias));",
    )
    volume = gpu.image((4, 3, 2), "r32_uint")
    with gpu.commands() as cmd:
        cmd.uniforms(look={"bias": 100})
        cmd.trace_rays(gpu.ray_tracing(paint).bind(volume=volume), volume.size)
    assert volume.read().ravel().tolist() == list(range(100, 124))


def test_an_entry_that_the_table_lacks_is_named(gpu):
    blas, boxes = gpu.blas([TRIANGLE, TRIANGLE + 5]), gpu.blas(boxes=BOX)
    one, two = probe_of(gpu, "pipeline"), Probe(gpu, gpu.ray_tracing(tracing(0, 1), hit=[CLOSEST, CLOSEST]))
    for probe, scene, message in [
        (one, gpu.tlas(blas, at(0, 1), hit_groups=[0, 1], name="park"), '"park", bound as `scene`, takes hit group 1'),
        (two, gpu.tlas(blas, hit_groups=1), "takes hit group 2, but .* has only 2"),
        (one, gpu.tlas(boxes), "has boxes, but hit group 0 has no intersection shader"),
    ]:
        with pytest.raises(UsageError, match=message):
            probe.hits(scene)
    with pytest.raises(UsageError, match="names miss shader 1, but miss= has only 1"):
        gpu.ray_tracing(tracing(miss=1), miss=MISS)
    with pytest.raises(UsageError, match="calls shader 0, but callable= has only 0"):
        gpu.ray_tracing(stage("layout(location = 0) callableDataEXT float x;", "executeCallableEXT(0, 0);"))


def test_mistakes_are_named(gpu):
    idle, cmd = gpu.ray_tracing(stage("", "")), gpu.commands()
    record = stage(f"{PAYLOAD} layout(shaderRecordEXT) buffer Record {{ int id; }};", "hit.id = id;")
    for call, kind, message in [
        (lambda: gpu.ray_tracing(None), TypeError, "A shader is text"),
        (lambda: gpu.ray_tracing(RAYGEN, hit=[7]), TypeError, "A shader is text"),
        (lambda: gpu.ray_tracing(RAYGEN, depth=0), UsageError, "depth must be from 1"),
        (lambda: gpu.ray_tracing(RAYGEN, depth=1000), UnsupportedError, "maxRayRecursionDepth"),
        (lambda: gpu.ray_tracing(RAYGEN, hit=record), UnsupportedError, "has a shaderRecordEXT block"),
        (lambda: cmd.trace_rays(idle, (1 << 16, 1 << 16)), UsageError, "This trace has"),
        (lambda: cmd.trace_rays(idle, (1, 1, 1, 1)), UsageError, "1 to 3 items"),
        (lambda: cmd.trace_rays(idle, 1.5), TypeError, "whole number"),
        (lambda: cmd.trace_rays(idle, 1, push=(1,)), UsageError, "no push constants"),
        (lambda: cmd.trace_rays(gpu.compute(glsl.compute("", "")), 1), UsageError, "is a compute pipeline"),
        (lambda: cmd.dispatch(idle, 1), UsageError, "is a ray tracing pipeline. Run it with cmd.trace_rays"),
        (lambda: gpu.commands("transfer").trace_rays(idle, 1), UsageError, "transfer queue can't trace rays"),
    ]:
        with pytest.raises(kind, match=message):
            call()
    with cmd.render(gpu.image((1, 1))) as p, pytest.raises(UsageError, match="trace_rays"):
        p.draw(idle, 3)


def test_other_alignments_and_no_ray_queries(simulated):
    simulated.report(
        shaderGroupBaseAlignment=64, shaderGroupHandleAlignment=32, minAccelerationStructureScratchOffsetAlignment=256
    )
    simulated.hide("VK_KHR_ray_query")
    gpu = simulated.device()
    test_the_table_is_in_the_order_given(gpu)

    # A refit and a dispatch both follow a trace here, and one barrier for the two would need ray queries.
    probe, scene = probe_of(gpu), gpu.tlas([gpu.blas(TRIANGLE)])
    clear = gpu.compute(glsl.compute("layout(binding = 0) buffer Points { vec2 points[]; };", "points[0] = vec2(9);"))
    with gpu.commands() as cmd:
        probe.record(cmd, scene)
        cmd.build(scene, refit=True)
        cmd.dispatch(clear.bind(Points=probe.points), 1)
    assert probe.depths(scene) == [MISSED] * 4


def test_a_device_without_them_says_so(simulated):
    simulated.hide("VK_KHR_ray_tracing_pipeline")
    with pytest.raises(UnsupportedError, match="rayTracingPipeline"):
        simulated.device().ray_tracing(RAYGEN)
