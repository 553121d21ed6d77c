"""Frames with no window."""

import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from support import glsl
from support.waiting import until

COPY_OUT = glsl.compute(
    "layout(binding = 0) uniform Turn { uint index; } turn; layout(binding = 1) buffer Log { uint words[]; } log;",
    "log.words[turn.index] = turn.index + 1;",
)


def test_frames_count_and_tell_the_time(gpu):
    frames = list(gpu.frames(count=5))
    assert [frame.index for frame in frames] == [0, 1, 2, 3, 4]
    assert frames[0].time == frames[0].delta == 0
    assert [frame.delta for frame in frames[1:]] == pytest.approx(np.diff([frame.time for frame in frames]))
    assert frames[-1].time > 0
    assert frames[0].size is None
    assert list(gpu.frames(count=0)) == []


@pytest.mark.parametrize("queue", ["graphics", "compute"])
@pytest.mark.parametrize("in_flight", [1, 2, 3, 4])
def test_on_a_slow_gpu_each_frame_keeps_its_own_uniforms(simulated, in_flight, queue):
    gpu = simulated.device()
    simulated.lag(**{queue: 3})
    log = gpu.buffer((16,), dtype="uint32")
    bindings, tickets = gpu.compute(COPY_OUT).bind(log=log), []
    for frame in gpu.frames(count=16, in_flight=in_flight):
        assert sum(not ticket.done for ticket in tickets) < in_flight
        with frame.commands(queue) as cmd:
            cmd.uniforms(turn={"index": frame.index})
            cmd.dispatch(bindings, 1)
        tickets.append(cmd.ticket)
    assert_array_equal(log.read(), np.arange(16) + 1)


@pytest.mark.parametrize("in_flight", [None, 1, 3, 4])
def test_the_host_runs_ahead_to_the_limit_and_no_further(simulated, in_flight):
    gpu = simulated.device()
    buffer, begun, limit = gpu.buffer(4), [], in_flight or 2

    def play():
        for frame in gpu.frames(count=8, **({"in_flight": in_flight} if in_flight else {})):
            buffer.write(np.uint32([frame.index]))  # a gathered write belongs to its frame too
            begun.append(frame.index)

    player = threading.Thread(target=play)
    with simulated.paused():
        player.start()
        until(lambda: len(begun), limit)
        time.sleep(0.05)
        assert len(begun) == limit
    player.join()
    assert buffer.read(dtype="uint32") == [7]


def test_a_frame_reads_the_one_before_it(gpu):
    pair = [gpu.buffer(np.uint32([0])) for _ in range(2)]
    add = gpu.compute(glsl.ADD)
    steps = [add.bind(source=pair[0], target=pair[1]), add.bind(source=pair[1], target=pair[0])]
    for frame in gpu.frames(count=20, in_flight=4):
        with frame.commands("compute" if frame.index % 3 else "graphics") as cmd:
            cmd.dispatch(steps[frame.index % 2], 1)
    assert pair[0].read() == [20]


def test_uniform_space_returns_with_its_frame(simulated):
    gpu = simulated.device()
    simulated.lag(graphics=0.5)
    bindings = gpu.compute(COPY_OUT).bind(log=gpu.buffer(4))
    for frame in gpu.frames(count=60):  # 3 MiB of uniforms in all
        with frame.commands() as cmd:
            for _ in range(200):
                cmd.uniforms(turn=bytes(4))
                cmd.dispatch(bindings, 0)
        if frame.index == 0:
            allocations = simulated.counters()["allocations"]
    assert simulated.counters()["allocations"] == allocations


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"in_flight": 0}, pumice.UsageError, "in_flight must be from 1 to 4"),
        ({"in_flight": 5}, pumice.UsageError, "in_flight must be from 1 to 4"),
        ({"count": -1}, pumice.UsageError, "count must be"),
        ({"count": 1.5}, TypeError, "whole number"),
        ({"window": 100}, TypeError, "use count="),
    ],
)
def test_bad_arguments_raise_at_the_call(gpu, options, error, words):
    with pytest.raises(error, match=words):
        gpu.frames(**options)


def test_a_frame_without_a_window_has_no_image(gpu):
    with pytest.raises(pumice.UsageError, match="no window"):
        _ = next(gpu.frames()).image


def test_importing_loads_nothing_that_only_some_programs_need(run_script):
    script = "import sys, pumice; print(sorted({'glfw', 'asyncio', 'pumice.files'} & set(sys.modules)))"
    assert run_script(script).stdout.strip() == "[]"
