"""cmd.timer, and what debuggers are told."""

import time

import pytest

from pumice import State, UsageError
from pumice._flag_table import OBJECT_TYPES
from support import glsl

SPIN = glsl.compute(
    "layout(binding = 0) buffer Sum { uint x; } sum;",
    "uint x = sum.x; for (int i = 0; i < 20000; i++) x = x * 1664525 + (x >> 7) + 1; sum.x = x;",
)


@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_a_timer_measures_its_own_commands_in_seconds(gpu, queue):
    spin = gpu.compute(SPIN).bind(sum=gpu.buffer(4))
    start = time.perf_counter()
    with gpu.commands(queue) as cmd, cmd.timer("all") as outer:
        with cmd.timer("first") as first:
            cmd.dispatch(spin, 1)
        with cmd.timer("second") as second:
            cmd.dispatch(spin, 1)
    assert min(first.seconds, second.seconds) > 20000 / 1e10  # no processor takes a dependent step in 0.1 ns
    assert first.seconds + second.seconds <= outer.seconds + 1e-9 <= time.perf_counter() - start


def test_nothing_moves_into_a_timer_or_out_of_it(gpu):
    a, b, c = (gpu.buffer(4, name=name) for name in "abc")
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.fill(a, 1)
        cmd.fill(a, 2)
        with cmd.timer("t"):
            cmd.fill(b, 1)
        cmd.fill(c, 1)
    order = [one.uses[0].resource if one.uses else one.name for one in trace.commands]
    assert order == ["a", "a", 'timer "t"', "b", 'timer "t"', "c"]


def test_a_timer_gives_the_last_submit_of_its_list(gpu):
    buffer, cmd = gpu.buffer(4), gpu.commands()
    with cmd.timer() as timer:
        cmd.fill(buffer, 1)
        cmd.transition(buffer, State.COPY_SOURCE, queue="transfer")  # which may end the batch
    with pytest.raises(UsageError, match="has not run"):
        _ = timer.seconds
    for _ in range(3):
        gpu.submit(cmd, cmd)
        assert 0 < timer.seconds == timer.seconds < 60
    with cmd.timer() as later:
        pass
    with pytest.raises(UsageError, match="has not run"):
        _ = later.seconds


def test_mistakes_with_timers_are_named(gpu):
    with pytest.raises(UsageError, match="transfer queue can't run a timer"):
        gpu.commands("transfer").timer()
    cmd = gpu.commands()
    with cmd.timer() as timer, pytest.raises(UsageError, match="still open"):
        gpu.submit(cmd)
    with pytest.raises(UsageError, match="entered once"):
        timer.__enter__()
    with pytest.raises(KeyError), gpu.commands() as cmd, cmd.timer() as dropped:
        raise KeyError
    with pytest.raises(UsageError, match="has not run"):
        _ = dropped.seconds


def test_timers_leave_nothing_behind(make_gpu):
    gpu = make_gpu()
    for _ in range(5):
        with gpu.commands() as cmd, cmd.timer() as timer:
            pass
    assert timer.seconds >= 0
    del timer, cmd
    assert "query_pool" not in gpu.stats().objects


@pytest.mark.parametrize("validate", [False, True])
def test_names_and_passes_reach_vulkan(simulated, validate):
    gpu = simulated.device(validate=validate)
    simulated.take_labels()
    buffer, image = gpu.buffer(16, name="points"), gpu.image((4, 4), "r8g8b8a8_unorm", name="tär get")
    gpu.sampler("nearest", name="near")
    gpu.compute(SPIN, name="spin")
    assert buffer.view("r32_uint", name="texels").handle
    flat = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(1)"), name="flat")
    first, second = gpu.commands(name="first"), gpu.commands(name="second")
    with first.timer("timed"), first.render(image, clear=0, name="scene") as p:
        p.draw(flat, 3)
    first.fill(buffer[:8], 1)
    first.fill(buffer[:8], 2)
    second.fill(buffer[8:], 3)
    gpu.submit(first, second).wait()

    seen = simulated.take_labels()
    names = {
        "BUFFER": "points",
        "IMAGE": "tär get",
        "IMAGE_VIEW": "tär get",
        "SAMPLER": "near",
        "BUFFER_VIEW": "texels",
    }
    wanted = [*names.items(), ("PIPELINE", "spin"), ("PIPELINE", "flat")]
    assert {("name", OBJECT_TYPES[kind], name) for kind, name in wanted} <= set(seen)
    labels = " ".join(f"[{text}" if what == "begin" else "]" for what, _, text in seen if what != "name")
    assert labels == "[timed [first [scene ] ] ] [first ] [second ] [first ]"
