"""What streams and staging allocate, and that it all comes back."""

import gc
import math
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from support import glsl
from support.memory import resident
from support.waiting import until

MIB = 1 << 20
SHOW = glsl.fragment("layout(binding = 0) uniform sampler2D picture;", "texture(picture, vec2(0.5))")


def flat(value, side=8):
    return np.full((side, side, 4), value, np.uint8)


def test_200_large_textures_take_few_allocations(simulated):
    gpu = simulated.device()
    pictures = [flat(value, 1024) for value in range(4)]
    futures = [gpu.stream(pictures[index % 4], mips=True) for index in range(200)]
    images = [future.result() for future in futures]
    counters = simulated.counters()
    assert counters["allocations"] <= 9
    assert counters["peak_host_bytes"] <= 64 * MIB
    assert counters["idle_waits"] == 0
    assert counters["transfer_submits"] == 200
    assert [image.view(mip=-1).read()[0, 0, 0] for image in images] == [0, 1, 2, 3] * 50


def test_a_small_program_starts_with_small_blocks(simulated):
    gpu = simulated.device()
    image = gpu.stream(flat(1, 64), mips=True).result()
    assert sum(heap.allocated for heap in gpu.stats().heaps) <= 2 * MIB
    assert image.mips == 7


def test_writes_with_no_submit_stay_within_staging(simulated):
    gpu = simulated.device(staging=32 * MIB)
    simulated.lag(graphics=1)
    buffer, block = gpu.buffer(100 * MIB), np.zeros(MIB, np.uint32)
    for index in range(512):  # 2 GiB
        block[0] = index
        buffer[index % 25 * 4 * MIB :][: 4 * MIB].write(block)
    data = np.arange(25 * MIB, dtype=np.uint32)
    assert simulated.counters()["peak_host_bytes"] <= 32 * MIB
    assert buffer[44 * MIB :][:4].read(dtype="uint32") == [511]
    buffer.write(data)
    assert gpu.stats().staging_bytes <= 32 * MIB
    assert np.array_equal(buffer.read(dtype="uint32"), data)


def test_many_small_objects_share_their_memory(gpu):
    buffers = [gpu.buffer(64) for _ in range(20_000)]
    samplers = [gpu.sampler("nearest", lod_bias=0.25) for _ in range(10_000)]
    assert gpu.stats().allocations < 64
    assert len(set(map(id, samplers))) == 1
    buffers[-1].write(bytes(range(64)))
    assert (buffers[-1].read().sum(), buffers[-2].read().sum()) == (2016, 0)


def test_a_replaced_texture_lives_until_its_last_frame_is_done(simulated):
    gpu = simulated.device()
    show, target = gpu.graphics(glsl.FULL_SCREEN, SHOW), gpu.image((1, 1))
    texture = gpu.stream(flat(7)).result()
    gpu.wait()
    with simulated.paused("graphics"):
        for frame in gpu.frames(count=1):
            with frame.commands() as cmd, cmd.render(target) as p:
                p.draw(show.bind(picture=texture), 3)
        del p
        texture = gpu.stream(flat(8)).result()
        assert gpu.stats().objects["image"] == 3
    assert (target.read() == 7).all()
    until(lambda: gpu.stats().objects["image"] == 2)


def test_10000_frames_that_each_replace_a_texture_stay_flat(simulated):
    gpu = simulated.device(validate=False)
    show, target = gpu.graphics(glsl.FULL_SCREEN, SHOW), gpu.image((1, 1))
    window, coming, marks = pumice.Window.headless(gpu, (4, 4), vsync=False), gpu.stream(flat(0, 2)), []
    gc.collect()
    gc.disable()  # nothing may depend on the collector
    try:
        for frame in gpu.frames(window, count=10_000):
            texture, coming = coming.result(), gpu.stream(flat((frame.index + 1) % 251, 2))
            with frame.commands() as cmd, cmd.render(target) as p:
                p.draw(show.bind(picture=texture), 3)
            if frame.index in (3000, 9999):  # by the first, Python has filled its free lists
                coming.result()
                assert (target.read() == frame.index % 251).all()
                marks.append((gpu.stats(), sys.getallocatedblocks(), resident()))
    finally:
        gc.enable()
    (early, early_blocks, early_bytes), (late, late_blocks, late_bytes) = marks
    assert [heap.allocated for heap in late.heaps] == [heap.allocated for heap in early.heaps]
    assert sum(late.objects.values()) <= sum(early.objects.values()) + 12  # pools follow the deepest backlog so far
    assert late.objects["image"] <= 4
    assert late_blocks - early_blocks < 1000
    assert late_bytes - early_bytes < 4 * MIB


def test_cancelled_and_failed_items_hold_no_memory(simulated):
    gpu = simulated.device(staging=1 << 16, validate=False)  # the layer counts a submit that failed as made
    with simulated.paused("transfer"):
        cancelled = [gpu.stream(flat(1, 256), mips=True) for _ in range(5)]
        until(lambda: simulated.counters()["transfer_submits"] > 0)
        assert all(future.cancel() for future in cancelled)
    until(lambda: not any(heap.used for heap in gpu.stats().heaps))
    assert simulated.counters()["transfer_submits"] <= 4

    simulated.inject("vkQueueSubmit2", "out_of_device_memory", 3)
    failed = gpu.stream(flat(1, 256), mips=True)
    assert isinstance(failed.exception(), pumice.OutOfMemoryError)
    until(lambda: not any(heap.used for heap in gpu.stats().heaps))
    assert_array_equal(gpu.stream(flat(2, 256)).result().read(), flat(2, 256))


@pytest.mark.parametrize(
    ("function", "call"),
    [("vkCreateImage", 1), ("vkBindImageMemory", 1), ("vkQueueSubmit2", 1), ("vkQueueSubmit2", 2)],
)
def test_a_failed_call_fails_one_future(simulated, function, call):
    gpu = simulated.device(validate=function != "vkQueueSubmit2")
    simulated.inject(function, "out_of_device_memory", call)
    assert isinstance(gpu.stream(flat(1), mips=True).exception(20), pumice.OutOfMemoryError)
    assert (gpu.stream(flat(2), mips=True).result(20).view(mip=-1).read() == 2).all()


def test_items_that_do_not_fit_fail_and_the_rest_arrive(simulated):
    simulated.vram(8 * MIB)
    gpu = simulated.device()
    futures = [gpu.stream(flat(index, 512)) for index in range(12)]
    errors = [future.exception(20) for future in futures]
    assert {type(error) for error in errors} == {type(None), pumice.OutOfMemoryError}
    for index, future in enumerate(futures):
        assert errors[index] or (future.result().read() == index).all()


def test_a_lost_device_fails_every_future(simulated):
    gpu = simulated.device(validate=False, staging=1 << 16)
    with simulated.paused("transfer"):
        futures = [gpu.stream(flat(1, 128)) for _ in range(10)]
        simulated.inject("vkWaitSemaphores", "device_lost", 1, math.inf)
        assert all(isinstance(future.exception(20), pumice.DeviceLostError) for future in futures)
    with pytest.raises(pumice.DeviceLostError):
        gpu.stream(flat(1))


def test_closing_the_device_ends_its_streams_and_threads(simulated):
    before = set(threading.enumerate())
    gpu = simulated.device(staging=1 << 16)
    simulated.lag(transfer=20)
    futures = [gpu.stream(flat(1, 256), name="big") for _ in range(10)]
    until(lambda: simulated.counters()["transfer_submits"] > 0)
    gpu.close()
    assert {str(future.exception(0)) for future in futures} == {'The device was closed before "big" arrived.'}
    assert set(threading.enumerate()) <= before
    assert simulated.objects() == {}


def test_a_dropped_device_finishes_its_streams_and_is_freed(simulated):
    gc.disable()
    try:
        future = pumice.Device(validate=True).stream(flat(5), mips=True)
        assert (future.result().read() == 5).all()
        del future
        until(lambda: simulated.objects() == {})
    finally:
        gc.enable()


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("del gpu, futures; raise KeyError", 1)])
def test_exit_with_streams_in_flight(adapter, run_script, ending, status):
    script = f"""
import numpy as np, pumice
pixels = np.random.default_rng(0).integers(0, 256, (256, 256, 4), np.uint8)
sources = [pixels, 'noise.png', lambda: print("loaded") or pixels]
gpu = pumice.Device(validate=True, staging=1 << 18)
gpu.image(pixels).save('noise.png')
futures = [gpu.stream(source, mips=True) for source in sources * 300]
futures[1].result()
futures[-1].add_done_callback(lambda _: print('called'))
{ending}
"""
    done = run_script(script, status=status)
    assert done.stderr.endswith("KeyError\n") if status else done.stderr == ""
    assert done.stdout.count("loaded") < 300
    assert done.stdout.count("called") == 1
