"""Builds act where they stand, in the order submitted."""

import numpy as np
import pytest

from pumice import OutOfMemoryError, UsageError
from support import glsl
from support.rays import MISSED, TRIANGLE, at, depths, probe_of, require, triangle


def only(x, depth):
    return [depth if place == x else MISSED for place in range(4)]


def names(trace):
    return [command.name for command in trace.commands]


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("how", ["query", "pipeline"])
def test_each_trace_sees_the_builds_before_it(gpu, how, refit):
    probe, vertices = probe_of(gpu, how), gpu.buffer(triangle(0, 1))
    blas = gpu.blas(vertices)
    scene, seen = gpu.tlas([blas]), []
    with gpu.commands() as cmd:
        cmd.write(vertices, triangle(2, 5))
        seen.append(probe.record(cmd, scene))
        cmd.build(blas, refit=refit)
        seen.append(probe.record(cmd, scene))
        cmd.build(scene, transforms=at((1, 0, 1)), refit=refit)
        seen.append(probe.record(cmd, scene))
        cmd.write(vertices, triangle(0, 0))
        cmd.build(blas, refit=refit)
        seen.append(probe.record(cmd, scene))
    assert list(map(depths, seen)) == [only(0, 1), only(2, 5), only(3, 6), only(1, 1)]


def test_a_kept_build_reaches_a_tlas_that_is_younger_than_it(gpu, probe):
    vertices = gpu.buffer(triangle(0, 1))
    blas, building, tracing = gpu.blas(vertices), gpu.commands("compute"), gpu.commands()
    building.build(blas)
    first, second = gpu.tlas([blas]), gpu.tlas([blas], at(1))
    hits = [probe.record(tracing, first), probe.record(tracing, second)]
    for x in (2, 0, 1):
        vertices.write(triangle(x, 3))
        gpu.submit(building, building, tracing) if x else (gpu.submit(building), gpu.submit(tracing))
        assert list(map(depths, hits)) == [only(x, 3), only(x + 1, 3)]


def test_a_tlas_is_updated_once_and_only_when_it_must_be(gpu, probe):
    blases = [gpu.blas(gpu.buffer(triangle(x, 1)), name=f"mesh {x}") for x in range(3)]
    scene, other = gpu.tlas(blases[:2], name="scene"), gpu.tlas(blases[2:], name="other")

    def updates(*builds):
        with gpu.trace() as trace, gpu.commands() as cmd:
            for structure in builds:
                cmd.build(structure)
            for tlas in (scene, other, scene):
                probe.record(cmd, tlas)
        return [name for name in names(trace) if name.startswith("update")]

    assert updates() == []
    assert updates(*blases[:2]) == ['update "scene"']
    assert updates() == []
    assert updates(blases[0], scene) == []
    assert updates(scene, blases[0]) == ['update "scene"']


def test_independent_builds_share_a_barrier_and_a_call(simulated):
    gpu = simulated.device()
    probe, meshes = probe_of(gpu), [gpu.buffer(triangle(x, 1)) for x in range(20)]
    gpu.wait()
    simulated.reset_counters()
    blases = list(map(gpu.blas, meshes))
    scene = gpu.tlas(blases)
    gpu.wait()
    assert (simulated.counters()["build_calls"], simulated.counters()["barrier_calls"]) == (2, 2)
    assert probe.depths(scene) == [1] * 4

    simulated.reset_counters()
    with gpu.commands() as cmd:
        for x, (mesh, blas) in enumerate(zip(meshes, blases, strict=True)):
            cmd.write(mesh, triangle(x, x))
            cmd.build(blas, refit=bool(x % 2))
        cmd.build(scene)
    gpu.wait()
    assert (simulated.counters()["build_calls"], simulated.counters()["barrier_calls"]) == (2, 3)
    assert probe.depths(scene) == [0, 1, 2, 3]


def test_a_shader_can_move_the_instances(gpu, probe):
    transforms = gpu.buffer(at(0))
    scene = gpu.tlas(gpu.blas(TRIANGLE), transforms)
    step = gpu.compute(glsl.compute("layout(binding = 0) buffer Rows { vec4 rows[]; };", "rows[0].w += 1;"))
    cmd = gpu.commands()
    cmd.dispatch(step.bind(Rows=transforms), 1)
    cmd.build(scene, refit=True)
    for x in (1, 2):
        gpu.submit(cmd)
        assert probe.depths(scene) == only(x, 0)


@pytest.mark.parametrize("memory", ["device", "upload"])
def test_the_first_build_takes_the_buffer_as_it_is_then(gpu, probe, memory):
    vertices = gpu.buffer(triangle(1, 2), memory=memory)
    blas = gpu.blas(vertices)
    vertices.write(triangle(3, 3))
    assert probe.depths(gpu.tlas([blas])) == only(1, 2)
    with gpu.commands() as cmd:
        cmd.write(vertices, triangle(0, 0))
        with pytest.raises(UsageError, match="still open, and this build would run before it"):
            gpu.blas(vertices)
    with gpu.commands() as cmd:
        cmd.build(blas)
        with pytest.raises(UsageError, match="still open"):
            vertices.write(TRIANGLE)


def test_scratch_memory_goes_back_to_its_pool(make_gpu):
    gpu = make_gpu()
    probe, blas = probe_of(gpu), gpu.blas(gpu.buffer(triangle(0, 1)))
    scene, cmd, used = gpu.tlas([blas]), gpu.commands(), []
    cmd.build(blas)
    probe.record(cmd, scene)
    for _ in range(4):
        gpu.submit(cmd).wait()
        used.append([(heap.used, heap.allocated) for heap in gpu.stats().heaps])
    assert used[1] == used[2] == used[3]


def test_a_bad_build_leaves_the_list_as_it_was(gpu, probe):
    vertices = gpu.buffer(TRIANGLE)
    blas, orphan = gpu.blas(gpu.buffer(TRIANGLE)), gpu.blas(vertices)
    scene = gpu.tlas([blas])
    vertices.close()
    with pytest.raises(UsageError, match="transfer queue can't build"):
        gpu.commands("transfer").build(blas)
    with gpu.commands() as cmd:
        for structure, options, kind, message in [
            (gpu.buffer(4), {}, TypeError, "a BLAS or a TLAS"),
            (gpu.blas(TRIANGLE), {}, UsageError, "was made from arrays"),
            (orphan, {}, UsageError, "is closed"),
            (blas, {"transforms": at(1)}, UsageError, "has no transforms"),
            (blas, {"refit": "yes"}, TypeError, "True or False"),
            (scene, {"transforms": at(1, 2)}, UsageError, "1 instances, but 2 transforms"),
            (scene, {"transforms": np.zeros((1, 4, 3))}, UsageError, r"not \(1, 4, 3\)"),
            (scene, {"transforms": at(np.inf)}, UsageError, "not finite"),
        ]:
            with pytest.raises(kind, match=message):
                cmd.build(structure, **options)
        assert "0 steps" in repr(cmd)
        hits = probe.record(cmd, scene)
    assert depths(hits) == only(0, 0)


def test_a_dispatch_after_a_build_sees_all_its_push_constants(gpu):
    require(gpu, "accelerationStructure")
    source = "buffer Total { uint total; }; layout(push_constant) uniform Push { uint words[32]; };"
    total, mesh = gpu.buffer(np.uint32([0])), gpu.blas(gpu.buffer(TRIANGLE))
    bindings = gpu.compute(glsl.compute(source, "total += words[31];")).bind(Total=total)
    gpu.wait()
    with gpu.commands() as cmd:
        cmd.dispatch(bindings, 1, push={"words": [5] * 32})
        cmd.build(mesh)
        cmd.dispatch(bindings, 1, push={"words": [50] * 32})
    assert total.read()[0] == 55


def test_refits_keep_no_dropped_tlas_alive_while_frames_overlap(simulated):
    gpu = simulated.device()
    probe, blas = probe_of(gpu), gpu.blas(gpu.buffer(TRIANGLE))
    gpu.wait()
    simulated.lag(graphics=0.002)
    for frame in gpu.frames(count=50, in_flight=2):
        with frame.commands() as cmd:
            cmd.build(blas, refit=True)
            probe.record(cmd, gpu.tlas(blas))
        assert gpu._context.objects()["acceleration_structure"] <= 5  # `stats` would free them


def test_a_block_with_many_builds_refuses_only_the_writes_that_would_overtake(gpu):
    require(gpu, "accelerationStructure")
    buffers = [gpu.buffer(TRIANGLE) for _ in range(5)]
    blases = [gpu.blas(buffer) for buffer in buffers]
    with gpu.commands() as cmd:
        for count, (buffer, blas) in enumerate(zip(buffers, blases, strict=True), 1):
            buffer.write(TRIANGLE)
            cmd.build(blas)
            for built in buffers[:count]:
                with pytest.raises(UsageError, match="still open"):
                    built.write(TRIANGLE)


def test_a_submit_that_fails_keeps_nothing_of_its_builds(simulated):
    gpu = simulated.device()
    require(gpu, "accelerationStructure")
    blas, cmd = gpu.blas(gpu.buffer(TRIANGLE)), gpu.commands()
    gpu.wait()
    cmd.build(blas)
    simulated.inject("vkEndCommandBuffer", "out_of_device_memory")
    with pytest.raises(OutOfMemoryError):
        gpu.submit(cmd)
    del blas, cmd
    assert "acceleration_structure" not in gpu.stats().objects
