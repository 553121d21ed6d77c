"""The promise with large transfers and long lists."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice
from support import glsl

STAGING = 1 << 20  # a transfer of 512×512 words takes eight pieces


def make(gpu, kind):
    if kind == "image":
        return gpu.image((512, 512), "r32_uint")
    return gpu.buffer((512, 512), dtype="u4", memory=kind)


@pytest.mark.parametrize("kind", ["device", "upload", "image"])
def test_large_writes_and_reads_act_as_one_command(make_gpu, kind):
    gpu = make_gpu(staging=STAGING)
    target, stop = make(gpu, kind), threading.Event()

    def write(value):
        data = np.full((512, 512), value, "u4")
        while not stop.is_set():
            target.write(data)

    def record(value):
        data = np.full((512, 512), value, "u4")
        while not stop.is_set():
            with gpu.commands() as cmd:
                cmd.write(target, data)
            gpu.wait()

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, 1), pool.submit(write, 2), pool.submit(record, 3)]
        try:
            spreads = [np.ptp(target.read()) for _ in range(8)]
        finally:
            stop.set()
        for writer in writers:
            writer.result()
    assert spreads == [0] * 8
    assert np.ptp(target.read()) == 0


@pytest.mark.parametrize("kind", ["device", "image"])
@pytest.mark.parametrize("old", [0, 7])
def test_after_a_failed_write_each_byte_is_old_or_new(simulated, kind, old):
    gpu = simulated.device(staging=STAGING, validate=False)  # the layer goes on believing in a failed submit
    junk = make(gpu, kind)
    junk.write(np.full((512, 512), 99, "u4"))
    junk.close()
    gpu.wait()
    target = make(gpu, kind)
    if old:
        target.write(np.full((512, 512), old, "u4"))
    gpu.wait()
    simulated.inject("vkQueueSubmit2", "out_of_device_memory", 3, 1000)
    with pytest.raises(pumice.OutOfMemoryError):
        target.write(np.ones((512, 512), "u4"))
    simulated.heal()
    assert set(np.unique(target.read())) == {old, 1}


def test_70000_draws_with_their_own_uniforms(make_gpu):
    gpu = make_gpu(validate=False)  # the layer takes minutes
    count, side = 70_000, 265
    at = f"(vec2(u.n % {side}, u.n / {side}) + 0.5) / {side} * 2 - 1"
    vertex = glsl.stage(
        "layout(binding = 0) uniform U { int n; } u;", f"gl_PointSize = 1; gl_Position = vec4({at}, 0, 1);"
    )
    pipeline = gpu.graphics(vertex, glsl.fragment("", "vec4(1)"), topology="point_list")
    picture = gpu.image((side, side), "r8_unorm")
    with gpu.commands() as cmd, cmd.render(picture, clear=0) as p:
        p.draw_each(pipeline, 1, uniforms={"u": np.arange(count)})
    assert np.array_equal(picture.read().ravel(), 255 * (np.arange(side * side) < count))


def test_70000_live_bindings(make_gpu):
    gpu = make_gpu(validate=False)
    pipeline = gpu.compute(glsl.compute("layout(binding = 0) buffer B { uint n; };", "n++;"))
    counters = gpu.buffer((70_000, 64), dtype="u4")
    kept = [pipeline.bind(B=counters[at : at + 4]) for at in range(0, counters.size, 256)]
    with gpu.commands() as cmd:
        for bindings in kept[::7]:
            cmd.dispatch(bindings, 1)
    assert np.array_equal(counters.read()[:, 0], np.arange(70_000) % 7 == 0)


def test_memory_for_uniforms_returns(make_gpu):
    gpu = make_gpu(validate=False)
    blocks = "layout(binding = 0) uniform U { vec4 m[1024]; } u; layout(binding = 1) buffer Out { vec4 r; };"
    bindings = gpu.compute(glsl.compute(blocks, "r = u.m[3];")).bind(Out=gpu.buffer(16))

    def allocated():
        return sum(heap.allocated for heap in gpu.stats().heaps) >> 20

    with gpu.commands() as cmd:
        for _ in range(4500):
            cmd.uniforms(u=bytes(16384))
            cmd.dispatch(bindings, 1)
        before = allocated()
    assert allocated() >= before + 64
    del cmd
    gpu.wait()
    assert allocated() <= before + 32
