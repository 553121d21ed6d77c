"""cmd.raw and handles: plain Vulkan among Pumice's commands, under the validation layer."""

import re
from pathlib import Path

import numpy as np
import pytest
import vulkan as vk

from pumice import State, UsageError
from support import glsl, plain


def words(gpu, **options):
    return gpu.buffer((4,), dtype=np.uint32, **options)


def test_the_example_counts_its_triangle(adapter, run_script):
    output = run_script(Path(__file__).parents[2] / "examples/raw_vulkan.py").stdout
    counted, white, blue = map(int, re.findall(r"\d+", output))
    assert counted == white == 256 * 256 - blue
    assert white == pytest.approx(0.32 * 256 * 256, rel=0.01)


@pytest.mark.parametrize("queue", ["graphics", "compute", "transfer"])
@pytest.mark.parametrize("options", [{}, {"name": "own"}, {"memory": "readback"}])
def test_raw_and_tracked_commands_alternate(gpu, queue, options):
    a, b, c = (words(gpu, **options) for _ in range(3))
    with gpu.commands(queue) as cmd:
        cmd.fill(a, 1)
        cmd.raw(plain.fill(a[8:], 2), {a[8:]: State.COPY_DEST})
        cmd.raw(plain.copy(a, b), [(a, State.COPY_SOURCE), (b, State.COPY_DEST)])
        cmd.fill(a, 3)
        cmd.copy(b, c)
    assert (a.read().tolist(), c.read().tolist()) == ([3] * 4, [1, 1, 2, 2])


def test_a_transition_covers_the_untracked_access_after_it(gpu):
    image = gpu.image((4, 4), "r32_uint", mips=2)
    with gpu.commands() as cmd:
        cmd.transition(image.view(mip=1), State.COPY_DEST)
        cmd.raw(plain.clear(image, 8, mip=1))
    assert (image.view(mip=1).read() == 8).all() and not image.read().any()


def test_nothing_moves_across_a_callback(gpu):
    a, b = words(gpu), words(gpu)
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.fill(a, 1)
        cmd.fill(a, 2)
        cmd.raw(lambda commands: None)
        cmd.fill(b, 3)
    assert [(one.name, one.level) for one in trace.commands] == [("fill", 0), ("fill", 1), ("raw", 2), ("fill", 3)]


def test_a_callback_may_bind_a_pipeline(gpu):
    a, b, c, d = (words(gpu) for _ in range(4))
    add, twice = gpu.compute(glsl.ADD), gpu.compute(glsl.ADD.replace("+ 1", "* 2"))
    with gpu.commands("compute") as cmd:
        cmd.dispatch(add.bind(source=a, target=b), 4)
        uses = {b: State.SHADER_RESOURCE, c: State.UNORDERED_ACCESS}
        cmd.raw(plain.dispatch(twice, twice.bind(source=b, target=c), 4), uses)
        cmd.dispatch(add.bind(source=c, target=d), 4)
    assert d.read().tolist() == [3] * 4


def test_pipelines_without_one_handle_say_so(gpu):
    with pytest.raises(UsageError, match="for each kind of pass"):
        _ = gpu.graphics(glsl.FULL_SCREEN).handle
    fed = glsl.compute(
        "layout(binding = 0) uniform U { uint x; } u; layout(binding = 1) buffer B { uint x; } b;", "b.x = u.x;"
    )
    with pytest.raises(UsageError, match="Bind a buffer"):
        _ = gpu.compute(fed).bind(b=words(gpu)).handle


def test_a_callback_runs_at_each_submit_and_its_list_keeps_the_uses_alive(gpu):
    buffer, out, calls = gpu.buffer(np.arange(4, dtype=np.uint32)), words(gpu), []
    handles = plain.cast("VkBuffer", buffer.handle), plain.cast("VkBuffer", out.handle)

    def copy(commands):
        calls.append(commands)
        vk.vkCmdCopyBuffer(plain.cast("VkCommandBuffer", commands), *handles, 1, [vk.VkBufferCopy(0, 0, 16)])

    cmd = gpu.commands()
    cmd.raw(copy, {buffer: State.COPY_SOURCE, out: State.COPY_DEST})
    del buffer
    assert not calls
    gpu.submit(cmd, cmd)
    assert len(calls) == 2 and out.read().tolist() == [0, 1, 2, 3]


def test_an_exception_in_a_callback_submits_nothing_and_loses_nothing(gpu):
    image, other = gpu.image(np.full((2, 2), 4, np.uint32)), words(gpu)

    def fail(commands):
        plain.clear(image, 9)(commands)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"), gpu.commands(name="list") as cmd, cmd.timer():
        cmd.clear(image, 7)
        cmd.raw(fail, {image: State.COPY_DEST})
        other.write(np.arange(4, dtype=np.uint32))  # gathered, so it rides in the batch that fails
    assert (image.read() == 4).all() and other.read().tolist() == [0, 1, 2, 3]


def test_a_callback_cannot_call_back_in(gpu):
    buffer = words(gpu)
    buffer.read()
    inner = gpu.commands()
    inner.fill(buffer, 1)
    for action in buffer.read, lambda: buffer.write(bytes(16)), lambda: gpu.submit(inner), gpu.close:
        with pytest.raises(UsageError, match="raw callback"), gpu.commands() as cmd:
            cmd.raw(lambda commands, action=action: action())
    cmd = gpu.commands()
    cmd.raw(lambda commands: cmd.fill(buffer, 2))
    with pytest.raises(UsageError, match="being submitted"):
        gpu.submit(cmd)
    assert not buffer.read().any()


def test_a_handle_comes_zeroed_or_not_at_all(gpu):
    """Zeroing it later would wipe what untracked code wrote."""
    buffer = words(gpu)
    with pytest.raises(UsageError, match="Name it in uses"), gpu.commands() as cmd:
        cmd.raw(plain.fill(buffer[:4], 6))
    assert buffer.handle
    with gpu.commands() as cmd:
        cmd.barrier(("CLEAR", "TRANSFER_WRITE"), ("CLEAR", "TRANSFER_WRITE"))
        cmd.raw(plain.fill(buffer[:4], 6))
        cmd.barrier(("CLEAR", "TRANSFER_WRITE"), ("COPY", "TRANSFER_READ"))
    assert buffer.read().tolist() == [6, 0, 0, 0]


def test_mistakes_in_uses_are_named(gpu):
    cmd, buffer = gpu.commands(), gpu.buffer(16, name="it")
    with pytest.raises(UsageError, match='"it" bytes 4:8 is in uses twice'):
        cmd.raw(print, {buffer[4:]: State.COPY_DEST, buffer[:8]: State.COPY_SOURCE})
    with pytest.raises(TypeError, match="function of the VkCommandBuffer"):
        cmd.raw(None)
    with pytest.raises(TypeError, match="Each of uses"):
        cmd.raw(print, [buffer])
    assert "0 steps" in repr(cmd)


def test_the_handles_are_enough_for_a_submit_of_ones_own(gpu):
    handles, cast, buffer = gpu.handles, plain.cast, words(gpu)
    device, queue = cast("VkDevice", handles.device), cast("VkQueue", handles.queues["compute"])
    listed = vk.vkEnumeratePhysicalDevices(cast("VkInstance", handles.instance))
    assert handles.physical_device in [int(cast("uintptr_t", one)) for one in listed]
    assert handles.device == gpu.handle and "timelineSemaphore" in handles.features

    info = vk.VkCommandPoolCreateInfo(queueFamilyIndex=handles.families["compute"])
    pool = vk.vkCreateCommandPool(device, info, None)
    [own] = vk.vkAllocateCommandBuffers(device, vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1))
    vk.vkBeginCommandBuffer(own, vk.VkCommandBufferBeginInfo())
    plain.fill(buffer, 5)(own)
    vk.vkEndCommandBuffer(own)
    with gpu.commands("compute") as cmd:
        cmd.transition(buffer, State.COPY_DEST)
    cmd.ticket.wait()  # the simulated GPU holds back vkQueueSubmit2 alone
    with handles.lock:
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[own])], vk.VK_NULL_HANDLE)
    assert buffer.read().tolist() == [5] * 4
    vk.vkDestroyCommandPool(device, pool, None)
