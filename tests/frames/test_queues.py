"""One program on three queues, each slow in turn. With one queue it must give the same."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from proof.capture import Capture
from proof.checker import Checker
from support import glsl

DOUBLE = glsl.compute(
    "layout(binding = 0) readonly buffer Words { uint at[]; } words;"
    "layout(binding = 1, r32ui) writeonly uniform uimage2D picture;",
    "uint x = gl_GlobalInvocationID.x; imageStore(picture, ivec2(x, 0), uvec4(2 * words.at[x]));",
)
ADD_ONE = glsl.stage(
    "layout(binding = 0) uniform usampler2D picture; layout(location = 0) out uint result;",
    "result = texelFetch(picture, ivec2(gl_FragCoord.xy), 0).r + 1;",
)


def relay(gpu, shared, frames=6):
    """Each frame uploads, computes, draws and downloads on a queue that suits it, through the same resources."""
    words, log = gpu.buffer(32, shared=shared), gpu.buffer((frames, 8), dtype="uint32", shared=shared)
    picture, target = (gpu.image((8, 1), "r32_uint", shared=shared) for _ in range(2))
    double = gpu.compute(DOUBLE).bind(words=words, picture=picture)
    add_one = gpu.graphics(glsl.FULL_SCREEN, ADD_ONE).bind(picture=(picture, gpu.sampler("nearest")))
    inputs = np.arange(frames * 8, dtype=np.uint32).reshape(frames, 8)
    for frame in gpu.frames(count=frames, in_flight=3):
        with frame.commands("transfer") as cmd:
            cmd.write(words, inputs[frame.index])
        with frame.commands("compute") as cmd:
            cmd.dispatch(double, 8)
        with frame.commands() as cmd, cmd.render(target) as p:
            p.draw(add_one, 3)
        with frame.commands("transfer") as cmd:
            cmd.copy(target, log[32 * frame.index : 32 * frame.index + 32])
    assert_array_equal(log.read(), 2 * inputs + 1)


@pytest.mark.parametrize("shared", [False, True])
def test_the_same_program_runs_on_any_device(gpu, shared):
    relay(gpu, shared)


@pytest.mark.parametrize("shared", [False, True])
def test_whichever_queue_is_slow(simulated, shared):
    capture, checker = Capture(simulated), Checker()
    gpu = simulated.device()
    for lags in itertools.permutations([0, 0.5, 2]):
        simulated.lag(*lags)
        relay(gpu, shared, 4)
    assert checker.feed(capture.take()) == []
    assert checker.unmatched_releases() == []
    counters = simulated.counters()
    assert (counters["ownership_barriers"] == 0) == shared
    assert counters["compute_submits"] >= 24 <= counters["transfer_submits"]
    assert counters["idle_waits"] == 0


def test_queues_with_nothing_in_common_do_not_wait_for_each_other(simulated):
    gpu = simulated.device()
    buffers = {queue: gpu.buffer(16) for queue in ("graphics", "compute", "transfer")}
    for slow in buffers:
        with simulated.paused(slow):
            for queue in sorted(buffers, key=lambda queue: queue != slow):
                with gpu.commands(queue) as cmd:
                    cmd.fill(buffers[queue], 1)
                if queue != slow:
                    cmd.ticket.wait(20)


def test_a_command_that_its_queue_cannot_run_raises_on_every_device(gpu):
    small, large = gpu.image((2, 2), mips=True), gpu.image((4, 4))
    add = gpu.compute(glsl.ADD).bind(source=gpu.buffer(4), target=gpu.buffer(4))
    graphics_only = [
        lambda cmd: cmd.blit(small, large),
        lambda cmd: cmd.render(large),
        lambda cmd: cmd.copy(gpu.image((2, 2), "d32_sfloat"), gpu.buffer(16)),
    ]
    refused = [*itertools.product(["compute", "transfer"], graphics_only), ("transfer", lambda c: c.dispatch(add, 1))]
    for queue, record in refused:
        with pytest.raises(pumice.UsageError, match=f"A {queue} queue can't"):
            record(gpu.commands(queue))
