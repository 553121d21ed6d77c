"""The canaries, which prove that the validation layer is watching, and sound programs that once upset it."""

import numpy as np
import pytest
import vulkan

import pumice
from support import glsl


def untracked_fill(buffer):
    handle = vulkan.ffi.cast("VkBuffer", buffer.handle)
    return lambda commands: vulkan.vkCmdFillBuffer(vulkan.ffi.cast("VkCommandBuffer", commands), handle, 0, 4, 1)


def word(gpu, value=0):
    return gpu.buffer(np.array([value], np.uint32), name="canary")


def test_two_fills_with_no_barrier_raise(make_gpu):
    gpu = make_gpu()
    buffer = word(gpu)
    fill = untracked_fill(buffer)
    with pytest.raises(pumice.ValidationError, match=r"WRITE.AFTER.WRITE"), gpu.commands() as cmd:
        cmd.raw(lambda commands: [fill(commands), fill(commands)], {buffer: pumice.State.COPY_DEST})


def test_a_hazard_through_a_descriptor_raises(make_gpu):
    gpu = make_gpu()
    source = word(gpu)
    look = glsl.compute("layout(binding = 0) readonly buffer Source { uint word; }; shared uint sink;", "sink = word;")
    bindings, fill = gpu.compute(look).bind(Source=source), untracked_fill(source)
    with pytest.raises(pumice.ValidationError, match=r"(?s)WRITE.AFTER.READ.*vkCmdDispatch"), gpu.commands() as cmd:
        cmd.dispatch(bindings, 1)
        cmd.raw(fill)


def test_a_hazard_between_submits_raises_however_often_the_queue_was_polled(simulated):
    gpu = simulated.device()
    buffer = word(gpu)
    fill = untracked_fill(buffer)
    gpu.wait()
    with simulated.paused():
        with gpu.commands() as first:
            first.raw(fill)
        assert not any(first.ticket.done for _ in range(3))
        with pytest.raises(pumice.ValidationError, match=r"WRITE.AFTER.WRITE"), gpu.commands() as second:
            second.raw(fill)
    gpu.wait()


def test_a_read_and_a_write_may_follow_an_unfinished_submit(simulated):
    gpu = simulated.device()
    a, b = word(gpu, 1), word(gpu, 2)
    with simulated.paused():
        with gpu.commands() as cmd:
            cmd.fill(a, 3)
        with gpu.commands() as cmd:
            cmd.copy(a, b)
            cmd.write(a[:2], b"\5\0")
    assert (a.read().tolist(), b.read().tolist()) == ([5], [3])


def test_waiting_for_one_queue_leaves_no_stale_write_of_another(simulated):
    gpu = simulated.device()
    buffer = gpu.buffer(4, dtype=np.uint32, shared=True)
    with gpu.commands() as cmd:
        cmd.fill(buffer, 1)
    with gpu.commands("compute") as cmd:
        cmd.fill(buffer, 2)
    cmd.ticket.wait()
    assert buffer.read().tolist() == [2]


def test_vertices_that_no_draw_fetched_may_be_overwritten(gpu):
    vertices, target = gpu.buffer((6, 2), dtype=np.float32), gpu.image((1, 1), "r8_unorm")
    place = glsl.stage("layout(location = 0) in vec2 p;", "gl_Position = vec4(p, 0, 1);")
    with gpu.commands() as cmd:
        cmd.write(vertices, np.zeros((6, 2), np.float32))
        with cmd.render(target) as p:
            p.draw(gpu.graphics(place, glsl.fragment("", "vec4(1)")), 3, vertices=vertices)
        cmd.fill(vertices, 1.0)
    assert (vertices.read() == 1).all()
