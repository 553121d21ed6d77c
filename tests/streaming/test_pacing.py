"""Streams beside frames: who waits for whom."""

import concurrent.futures
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from proof.capture import Capture
from proof.checker import Checker
from pumice.streaming import pacer
from support import glsl
from support.waiting import until

AVERAGE = glsl.compute(
    "layout(binding = 0) uniform sampler2D picture; layout(binding = 1) writeonly buffer Seen { float ends[]; } seen;",
    "ivec2 last = textureSize(picture, 0) - 1; seen.ends[0] = texelFetch(picture, ivec2(0), 0).r;"
    "seen.ends[1] = texelFetch(picture, last, 0).r; seen.ends[2] = textureLod(picture, vec2(0.5), 99).r;",
)


def flat(value, side=32):
    return np.full((side, side, 4), value, np.uint8)


@pytest.fixture
def patient(monkeypatch):
    """However busy the machine is, the loop never counts as stalled."""
    monkeypatch.setattr(pacer, "STALL", 1000)


def test_frames_never_wait_for_a_copy_in_flight(simulated):
    gpu = simulated.device(staging=1 << 20)
    window, counter = pumice.Window.headless(gpu, (8, 8)), gpu.buffer(1 << 16)
    with simulated.paused("transfer"):
        futures = [gpu.stream(flat(index, 128), mips=True) for index in range(40)]  # more than staging holds
        until(lambda: simulated.counters()["transfer_submits"] >= 8)
        for frame in gpu.frames(window, count=20):
            counter.write(np.full(1 << 16, frame.index, np.uint8))
        assert (counter.read() == 19).all()
        assert not any(future.done() for future in futures)
        assert gpu.streaming.bytes_done == 0
    for index, future in enumerate(futures):
        assert (future.result().view(mip=-1).read() == index).all()


def test_each_frame_has_a_budget(make_gpu, patient):
    gpu = make_gpu()
    gpu.streaming.budget, fractions = 8192, []
    for frame in gpu.frames():
        if frame.index == 0:
            futures = [gpu.stream(flat(1, 64)), *(gpu.stream(flat(2)) for _ in range(4))]  # 16 KiB, then 4 KiB each
        time.sleep(0.01)
        assert gpu.streaming.bytes_done <= 8192 * (frame.index + 1)
        fractions.append(gpu.streaming.fraction)
        if gpu.streaming.done:
            break
    assert fractions == sorted(fractions)
    assert [future.result().read().mean() for future in futures] == [1, 2, 2, 2, 2]


def test_a_large_item_moves_the_bar_as_its_pieces_land(make_gpu, patient):
    gpu = make_gpu()
    gpu.streaming.budget = 4096
    for frame in gpu.frames(count=4):
        if frame.index == 0:
            gpu.stream(flat(1, 64))
        until(lambda: gpu.streaming.fraction == (frame.index + 1) / 4)  # noqa: B023


def test_waiting_for_a_result_inside_a_frame_lifts_the_budget(make_gpu, patient):
    gpu = make_gpu()
    gpu.streaming.budget = 4096
    for frame in gpu.frames(count=2):
        assert (gpu.stream(flat(frame.index, 128)).result(20).read() == frame.index).all()


def test_the_budget_lapses_when_frames_stop(make_gpu):
    gpu = make_gpu()
    gpu.streaming.budget = 4096
    for _ in gpu.frames(count=1):
        assert not concurrent.futures.wait([gpu.stream(flat(3, 128))], 20).not_done


def test_the_budget_ends_with_the_loop(make_gpu, patient):
    gpu = make_gpu()
    gpu.streaming.budget = 4096
    for _ in gpu.frames():
        future = gpu.stream(flat(3, 128))
        break
    assert not concurrent.futures.wait([future], 20).not_done


@pytest.mark.parametrize("way", ["stream", "image"])
def test_four_loader_threads_during_rendering(make_gpu, way):
    gpu, arrived = make_gpu(staging=1 << 16), []  # so that each texture goes in pieces

    def load(first):
        for value in range(first, 25, 4):
            array = flat(value, 64)
            image = gpu.stream(array, mips=True).result() if way == "stream" else gpu.image(array, mips=True)
            arrived.append((value, image))

    loaders = [threading.Thread(target=load, args=[first]) for first in range(1, 5)]
    average, seen, drawn = gpu.compute(AVERAGE), gpu.buffer((25, 64), dtype="float32"), 0
    for frame in gpu.frames():
        for loader in loaders * (frame.index == 0):
            loader.start()
        loading = any(loader.is_alive() for loader in loaders)
        with frame.commands() as cmd:
            for value, image in arrived[drawn:]:
                cmd.dispatch(average.bind(picture=image, seen=seen[256 * value : 256 * value + 12]), 1)
                drawn += 1
        if not loading:
            break
    assert_array_equal(np.rint(seen.read()[:, :3] * 255), np.arange(25).repeat(3).reshape(25, 3))


@pytest.mark.parametrize("lags", [(0, 0, 2), (2, 0, 0)])
def test_each_release_has_its_acquire(simulated, lags):
    """Judged by the specification's rules, with images that are used, never used, shared, and cut into pieces."""
    capture, checker = Capture(simulated), Checker()
    gpu = simulated.device(staging=1 << 16)
    simulated.lag(*lags)
    kinds = [{}, {"mips": True}, {"usage": "storage"}, {"shared": True}, {"shared": True, "mips": True}]
    futures = [gpu.stream(flat(9, side), **options) for side in (8, 64) for options in kinds]
    images = [future.result() for future in futures]
    assert simulated.counters()["ownership_barriers"] == 2 * 6
    for image in images[::2]:
        assert (image.view(mip=-1).read() == 9).all()
    gpu.wait()
    assert checker.feed(capture.take()) == []
    assert checker.unmatched_releases() == []
