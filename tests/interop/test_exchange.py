"""The exchange with CUDA, against a fake libcuda on the simulated GPU."""

import ctypes
import gc
from pathlib import Path

import numpy as np
import pytest

import pumice
from interop import fake_cuda
from pumice.interop import dlpack, driver

DOUBLE = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Numbers { uint at[]; } numbers;
void main() { numbers.at[gl_GlobalInvocationID.x] *= 2; }
"""
NUMBERS = np.arange(64, dtype=np.uint32)


@pytest.fixture
def device(simulated):
    simulated.lag(2, 3, 4)
    return simulated.device()


@pytest.fixture
def torch(device, monkeypatch):
    torch = fake_cuda.install(monkeypatch, device.adapter)
    yield torch
    device.wait()
    device.close()
    driver.find.cache_clear()
    assert not torch.library.contexts, "the thread's current context changed"


def increment(array):
    array += 1


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_work_is_ordered_both_ways(device, torch, queue, shared):
    buffer, expected = device.buffer(NUMBERS, cuda=True, shared=shared), NUMBERS
    double = device.compute(DOUBLE).bind(numbers=buffer)
    for turn in range(6):
        with device.commands(queue) as cmd:
            cmd.dispatch(double, 1)
        if turn % 2:
            with device.commands("transfer") as cmd:
                cmd.copy(buffer[:128], before := device.buffer(128))
            copied = expected[:32] * 2
        with torch.stream(turn % 3 * 50), buffer.cuda() as memory:
            torch.from_dlpack(memory).apply(increment)
        expected = expected * 2 + 1
    assert np.array_equal(buffer.read(), expected)
    assert np.array_equal(before.read(dtype=np.uint32), copied)


def test_the_host_waits_for_neither_side(device, torch, simulated):
    buffer, other = device.buffer(NUMBERS, cuda=True), device.buffer(NUMBERS)
    with torch.library.paused():
        with simulated.paused("graphics"), buffer.cuda() as memory:
            torch.from_dlpack(memory).apply(increment)
        assert np.array_equal(other.read(), NUMBERS)  # nor does unrelated work wait for CUDA
        future = buffer.read_async()
        with pytest.raises(TimeoutError):
            future.result(0.05)
    assert np.array_equal(future.result(), NUMBERS + 1)


def test_a_block_costs_one_submit_and_none_if_vulkan_never_took_it_back(device, torch):
    buffer = device.buffer((64,), dtype=np.uint32, cuda=True)
    for turn in range(4):
        with torch.stream(50 + turn), buffer.cuda() as memory:
            torch.from_dlpack(memory).apply(increment)
    assert device.stats().submits == 1
    buffer[:8].write(np.zeros(2, np.uint32))
    with buffer.cuda() as memory:
        assert torch.from_dlpack(memory).cpu().tolist() == [0] * 2 + [4] * 62


def test_a_stream_named_through_dlpack_follows_and_joins(device, torch):
    buffer = device.buffer(NUMBERS, cuda=True)
    torch.library.lag = 0.02
    with buffer.cuda(stream=70) as memory:
        assert memory.stream == 70
        torch.from_dlpack(memory).apply(increment)
        with torch.stream(80):
            torch.from_dlpack(buffer[128:], max_version=(1, 0)).apply(lambda array: None)
    assert np.array_equal(buffer.read(), NUMBERS + 1)


def test_a_trace_shows_the_release_and_the_acquire(device, torch):
    buffer = device.buffer(NUMBERS, cuda=True)
    with device.trace() as trace:
        with buffer.cuda():
            pass
        buffer.read()
    handovers = [(b.src_queue, b.dst_queue) for b in trace.barriers if b.hazard == "ownership transfer"]
    assert handovers == [("graphics", "external"), ("external", "graphics")]
    assert "external" in str(trace)


def test_one_batch_can_take_back_many_buffers(device, torch):
    torch.library.lag = 0
    buffers, joined = [device.buffer(4, cuda=True) for _ in range(40)], device.buffer(160)
    for index, buffer in enumerate(buffers):
        buffer.write(torch.Tensor(NUMBERS[index : index + 1]))
    with device.commands() as cmd:
        for index, buffer in enumerate(buffers):
            cmd.copy(buffer, joined[4 * index : 4 * index + 4])
    assert np.array_equal(joined.read(dtype=np.uint32), NUMBERS[:40])


def test_ranges_and_structs_become_plain_tensors(device, torch):
    points = np.arange(20, dtype=np.float32).view([("position", "f4", 3), ("uv", "f4", 2)])
    buffer = device.buffer(points, cuda=True)
    with buffer[20:60].cuda() as memory:
        assert np.array_equal(torch.from_dlpack(memory).cpu(), np.arange(5, 15).reshape(2, 5))
        assert memory.__cuda_array_interface__["data"] == (memory.pointer, False)
        assert "(2, 5) of float32, on cuda:1" in repr(memory)
    buffer.write(torch.Tensor(ones := np.ones((4, 5), np.float32)))
    assert buffer.read().tobytes() == ones.tobytes()


@pytest.mark.parametrize("pick", [lambda a: a[2:6], lambda a: a[1::2, :], lambda a: a.T[3:7], lambda a: a[:3:-1]])
def test_write_takes_strided_and_offset_tensors(device, torch, pick):
    source = pick(NUMBERS.reshape(8, 8).copy())
    expected, tensor = source + 1, torch.Tensor(source)
    with torch.stream(60):
        tensor.apply(increment)
        buffer = device.buffer((4, 8), dtype=np.uint32, cuda=True)
        buffer.write(tensor)
        tensor.apply(increment)
    assert np.array_equal(buffer.read(), expected)


def test_a_buffer_can_be_made_from_a_tensor(device, torch):
    buffer = device.buffer(torch.Tensor(NUMBERS.reshape(4, 16)), cuda=True)
    assert (buffer.dtype, buffer.shape) == (np.uint32, (4, 16))
    assert np.array_equal(buffer.read().ravel(), NUMBERS)


def test_a_tensor_of_an_unknown_library_is_copied_before_write_returns(device, torch):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = lambda stream: array.__dlpack__(), lambda: (2, 1)

    buffer, source = device.buffer(NUMBERS * 0, cuda=True), NUMBERS.copy()
    buffer.write(Foreign(source))
    source[:] = 0
    assert np.array_equal(buffer.read(), NUMBERS)
    with pytest.raises(pumice.UsageError, match="C-contiguous copy"):
        buffer.write(Foreign(NUMBERS[::-1]))


def test_tensors_that_do_not_fit_are_refused(device, torch):
    buffer = device.buffer(NUMBERS.reshape(4, 16), cuda=True)
    for tensor, message in [
        (torch.Tensor(NUMBERS.astype(np.float32)), "takes uint32, but the tensor is float32"),
        (torch.Tensor(NUMBERS[:8].copy()), "256 bytes, but the tensor has 32"),
        (torch.Tensor(NUMBERS.reshape(16, 4)), r"shape \(4, 16\)"),
        (torch.Tensor(NUMBERS, device=0), "on cuda:0, and the buffer on cuda:1"),
    ]:
        with pytest.raises(pumice.UsageError, match=message):
            buffer.write(tensor)
    with buffer[4:].cuda() as memory:
        tail = torch.from_dlpack(memory)
    with pytest.raises(pumice.UsageError, match="overlaps"):
        buffer[:-4].write(tail)
    for target in (device.buffer(256), device.image((8, 8), "r32_uint")):
        with pytest.raises(pumice.UsageError, match=r"cuda=True.*\.cpu\(\)"):
            target.write(torch.Tensor(NUMBERS))
    assert np.array_equal(buffer.read().ravel(), NUMBERS)


def test_vulkan_is_kept_out_during_the_block(device, torch):
    buffer, recorded = device.buffer(NUMBERS, cuda=True), device.commands()
    recorded.fill(buffer, 1)
    with pytest.raises(KeyError), buffer.cuda() as memory:
        for use in (
            buffer.read,
            lambda: buffer.write(NUMBERS),
            lambda: device.submit(recorded),
            buffer.cuda().__enter__,
        ):
            with pytest.raises(pumice.UsageError, match="is with CUDA"):
                use()
        with pytest.raises(BufferError):
            memory.__dlpack__(copy=True)
        raise KeyError
    with pytest.raises(pumice.UsageError, match="only inside"):
        torch.from_dlpack(memory)
    with device.commands() as cmd:
        cmd.fill(buffer, 7)
        with pytest.raises(pumice.UsageError, match="still open"):
            buffer.cuda().__enter__()
    assert np.from_dlpack(buffer).tolist() == [7] * 64


def test_a_tensor_outlives_its_buffer_and_its_device(simulated, device, torch):
    buffer = device.buffer(NUMBERS, cuda=True)
    with buffer.cuda() as memory:
        tensor = torch.from_dlpack(memory)
    buffer.close()
    device.wait()
    assert np.array_equal(tensor.cpu(), NUMBERS)
    with simulated.device() as second, second.buffer(NUMBERS + 1, cuda=True).cuda() as memory:
        later = torch.from_dlpack(memory)
    assert simulated.objects()["Device"] == 2
    assert np.array_equal(later.cpu(), NUMBERS + 1)
    del tensor, later, memory
    gc.collect()
    assert not torch.library.objects
    assert simulated.objects()["Device"] == 1


def test_exchanges_leak_nothing(simulated, device, torch):
    def census():
        device.wait()
        torch.library._CtxSynchronize()
        objects = device.stats().objects
        return len(torch.library.objects), len(list(Path("/proc/self/fd").iterdir())), objects | {"command_pool": 0}

    def exchange():
        with device.buffer(NUMBERS, cuda=True) as buffer:
            with buffer.cuda() as memory:
                torch.from_dlpack(memory).apply(increment)
                memory.__dlpack__()  # one that nobody consumes
            assert np.array_equal(buffer.read(), NUMBERS + 1)

    simulated.lag(0, 0, 0)
    exchange()
    before = census()
    for _ in range(20):
        exchange()
    for function in ("cuImportExternalMemory", "cuExternalMemoryGetMappedBuffer", "cuImportExternalSemaphore"):
        torch.library.failures = {function: 2}
        with pytest.raises(pumice.OutOfMemoryError, match=function):
            device.buffer(64, cuda=True)
    torch.library.timelines.clear()
    gc.collect()
    assert census() == before


def test_the_device_closes_after_a_kernel_has_faulted(device, torch, simulated):
    other = simulated.device()
    buffer = other.buffer(NUMBERS, cuda=True)
    torch.library.failures = {"cuSignalExternalSemaphoresAsync": 0}  # accepted, and never run
    with buffer.cuda():
        pass
    with other.commands() as cmd:
        cmd.fill(buffer, 0)
    torch.library.failures = dict.fromkeys(["cuCtxSynchronize", "cuWaitExternalSemaphoresAsync"], 700)
    with pytest.raises(pumice.DeviceLostError, match=r"cuWaitExternalSemaphoresAsync.*700"), buffer.cuda():
        pass
    other.close()
    assert "closed" in repr(other)


def test_cuda_says_why_it_cannot(device, torch, simulated):
    with pytest.raises(pumice.UsageError, match="not readback memory"):
        device.buffer(4, cuda=True, memory="readback")
    with pytest.raises(pumice.UsageError, match="cuda=True"):
        device.buffer(4).cuda()
    simulated.hide("VK_KHR_external_memory_fd")
    with pytest.raises(pumice.UnsupportedError, match="can't export memory"):
        simulated.device().buffer(4, cuda=True)
    driver.find.cache_clear()
    torch.library.uuids.pop()
    with pytest.raises(pumice.UnsupportedError, match="CUDA_VISIBLE_DEVICES"):
        device.buffer(4, cuda=True)
    torch.library.failures = {"cuInit": 100}
    with pytest.raises(pumice.UnsupportedError, match=r"cuInit failed.*tensor\.cpu\(\)"):
        device.buffer(4, cuda=True)


def test_an_ordinary_gpu_says_so(device):
    with pytest.raises(pumice.UnsupportedError, match="takes an NVIDIA GPU"):
        device.buffer(4, cuda=True)


def test_a_tensor_may_live_until_the_interpreter_ends(simulated, run_script):
    done = run_script("""
import numpy as np, pumice, pytest
from interop import fake_cuda
gpu = pumice.Device()
torch = fake_cuda.install(pytest.MonkeyPatch(), gpu.adapter)
with gpu.buffer(np.arange(4), cuda=True).cuda() as memory:
    tensor = torch.from_dlpack(memory)
print(tensor.cpu())
""")
    assert (done.stdout, done.stderr) == ("[0 1 2 3]\n", "")


def test_structs_have_the_layout_of_the_headers():
    """The figures are those of cuda.h 13.0 and dlpack.h 1.1 on x86-64."""
    for struct, size, offsets in [
        (driver.MemoryHandle, 104, {"fd": 8, "size": 24, "flags": 32}),
        (driver.MemoryRange, 88, {"size": 8, "flags": 16}),
        (driver.SemaphoreHandle, 96, {"fd": 8, "flags": 24}),
        (driver.SemaphoreValue, 144, {"value": 0, "flags": 72}),
        (dlpack.DLTensor, 48, {"device_id": 12, "code": 20, "shape": 24, "byte_offset": 40}),
    ]:
        assert (ctypes.sizeof(struct), {name: getattr(struct, name).offset for name in offsets}) == (size, offsets)
