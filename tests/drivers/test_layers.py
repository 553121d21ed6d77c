"""`validate=True` with whichever layer and loader there are. CI also runs these with Debian's old ones."""

import logging
import threading

import numpy as np
import pytest
import vulkan

import pumice
from pumice.shaders import compiler
from pumice.shaders.grammar import Op
from pumice.vulkan import validation
from support import glsl


def misaligned_fill(buffer):
    handle = vulkan.ffi.cast("VkBuffer", buffer.handle)
    return lambda commands: vulkan.vkCmdFillBuffer(vulkan.ffi.cast("VkCommandBuffer", commands), handle, 1, 4, 0)


def invalid_call(gpu):
    """Harmless on any driver, but for the layer's error."""
    device = vulkan.ffi.cast("VkDevice", gpu.handle)
    vulkan.vkDestroyEvent(device, vulkan.vkCreateEvent(device, vulkan.VkEventCreateInfo(flags=1 << 20), None), None)


def test_an_error_raises_at_the_submit_that_caused_it(make_gpu):
    gpu = make_gpu()
    buffer = gpu.buffer(np.zeros(4, np.uint32))
    with pytest.raises(pumice.ValidationError, match="vkCmdFillBuffer-dstOffset"), gpu.commands() as cmd:
        cmd.raw(misaligned_fill(buffer), {buffer: pumice.State.COPY_DEST})
    gpu.wait()


def test_an_error_raises_at_the_call_that_made_the_object(make_gpu):
    gpu = make_gpu()
    words = np.frombuffer(compiler.load(glsl.ADD, "compute", None).code, np.uint32).copy()
    words[np.flatnonzero(words == 5 << 16 | Op.IADD)[0]] = 5 << 16 | Op.FADD  # of integers
    with pytest.raises(pumice.ValidationError, match="FAdd"):
        gpu.compute(words.tobytes())
    gpu.wait()


def test_an_error_goes_to_the_thread_that_caused_it(make_gpu):
    gpu, caught = make_gpu(), []
    made, looked = threading.Event(), threading.Event()

    def other():
        invalid_call(gpu)
        made.set()
        looked.wait(30)
        with pytest.raises(pumice.ValidationError, match="VkEventCreateInfo") as error:
            gpu.wait()
        caught.append(error)

    (thread := threading.Thread(target=other)).start()
    try:
        made.wait(30)
        gpu.wait()
    finally:
        looked.set()
        thread.join()
    assert caught


def test_the_error_of_a_thread_that_has_ended_is_not_lost(make_gpu):
    gpu = make_gpu()
    (thread := threading.Thread(target=invalid_call, args=[gpu])).start()
    thread.join()
    with pytest.raises(pumice.ValidationError, match="VkEventCreateInfo"):
        gpu.wait()


def test_a_warning_is_logged(make_gpu, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("pumice"), "filters", [])
    gpu = make_gpu()
    instance = vulkan.ffi.cast("VkInstance", gpu.handles.instance)
    vulkan.vkGetInstanceProcAddr(instance, "vkSubmitDebugUtilsMessageEXT")(
        instance,
        vulkan.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT,
        vulkan.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        vulkan.VkDebugUtilsMessengerCallbackDataEXT(pMessageIdName="ours", pMessage="mind the gap"),
    )
    gpu.wait()
    assert "The validation layer warns: ours\nmind the gap" in caplog.text


def test_a_use_that_the_layer_overlooks_is_no_hazard(make_gpu):
    gpu = make_gpu()
    declarations = "buffer Source { uint words[]; }; buffer Target { int length; };"
    source, target = gpu.buffer(np.arange(5, dtype=np.uint32)), gpu.buffer((1,), dtype=np.int32)
    measure = gpu.compute(glsl.compute(declarations, "length = words.length();")).bind(Source=source, Target=target)
    with gpu.commands() as cmd:
        for value in range(2):
            cmd.fill(source, value)
            cmd.dispatch(measure, 1)
    assert (target.read().tolist(), source.read().tolist()) == ([5], [1] * 5)


def test_an_old_layer_says_once_what_is_off(caplog):
    reports = [validation.Report((1, 2, 3)) for _ in range(2)]
    assert not reports[0].checks_synchronization
    assert len(caplog.records) == 1 and "1.2.3. Its synchronization checks are off" in caplog.text


def test_only_a_layer_that_is_older_than_the_driver_may_not_know_a_capability():
    capability = validation.Message(0x1000, 0, "VUID-VkShaderModuleCreateInfo-pCode-08739\n")
    report = validation.Report((9, 0, 0))
    report.add(capability)
    with pytest.raises(pumice.ValidationError, match="08739"):
        report.raise_errors(of_all_threads=True)
    report.add(validation.Message(0x1000, 0, "vkCreateDevice(): a structure with unknown VkStructureType (1)"))
    report.add(capability)
    assert report.errors == []
