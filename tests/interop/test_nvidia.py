"""The exchange with torch and CuPy on a real GPU. See conftest.py for when it runs."""

import ctypes
import gc
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import pumice
from support.memory import resident

STEP = """#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Numbers { int at[]; } numbers;
void main() { numbers.at[gl_GlobalInvocationID.x] = numbers.at[gl_GlobalInvocationID.x] * 3 % 1000003; }
"""
LAG = 20_000_000  # GPU cycles, about 10 ms


@pytest.fixture(params=["plain", "validated"])
def device(request, make_gpu):
    """Both ways, to tell a fault of ours from one of the layer, which can't see CUDA's signals."""
    return make_gpu(validate=request.param == "validated", name=request.param)


@pytest.fixture
def torch(real_torch):
    return real_torch


def stepped(numbers, turns):
    for _ in range(turns):
        numbers = numbers * 3 % 1000003 + 1
    return numbers


def allocated():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": [("counts", ctypes.c_size_t * 10)]})
    counts = mallinfo().counts
    return counts[4] + counts[7]  # the bytes in use that malloc has mapped, and those in its arenas


def test_a_rendered_frame_becomes_a_tensor(device, torch):
    target = device.image((1920, 1080), "r8g8b8a8_unorm")
    frame = device.buffer((1080, 1920, 4), dtype=np.uint8, cuda=True)
    for red in range(0, 256, 51):
        with device.commands() as cmd:
            with cmd.render(target, clear=(red / 255, 0, 1, 1)):
                pass
            cmd.copy(target, frame)
        with frame.cuda() as memory:
            tensor = torch.from_dlpack(memory)
            found = (tensor.device.type, tensor.dtype, tuple(tensor.shape), tensor.data_ptr())
            assert found == ("cuda", torch.uint8, (1080, 1920, 4), memory.pointer)
            colors = tensor.reshape(-1, 4).aminmax(dim=0)
        assert colors.min.tolist() == colors.max.tolist() == [red, 0, 255, 255]


@pytest.mark.parametrize("way", ["default stream", "current stream", "stream of from_dlpack", "compute queue, shared"])
def test_work_is_ordered_both_ways(device, torch, way):
    numbers = np.arange(1 << 22, dtype=np.int32) % 1000
    buffer, side = device.buffer(numbers, cuda=True, shared="shared" in way), torch.cuda.Stream()
    step = device.compute(STEP).bind(numbers=buffer)
    for _ in range(8):
        with device.commands("compute" if "compute" in way else "graphics") as cmd:
            cmd.dispatch(step, threads=numbers.size)
        outer, inner = (side if way == name else None for name in ("current stream", "stream of from_dlpack"))
        with torch.cuda.stream(outer), buffer.cuda() as memory, torch.cuda.stream(inner):
            tensor = torch.from_dlpack(memory)
            early = tensor + 1  # wrong if CUDA doesn't wait for Vulkan
            torch.cuda._sleep(LAG)
            tensor.copy_(early)  # lost if Vulkan doesn't wait for CUDA
    np.testing.assert_array_equal(buffer.read(), stepped(numbers, 8))


def test_the_host_does_not_wait(device, torch):
    buffer = device.buffer((256,), dtype=np.int32, cuda=True)
    for lag in (0, 100 * LAG):  # the first loads the kernels, which waits
        with buffer.cuda() as memory:
            torch.cuda._sleep(lag)
            torch.from_dlpack(memory).fill_(5)
        future = buffer.read_async()
    assert not torch.cuda.current_stream().query() and not future.done()
    assert future.result(30).tolist() == [5] * 256


def test_5000_exchanges_keep_memory_flat(device, torch):
    numbers = np.arange(256, dtype=np.int32)
    buffer = device.buffer(numbers, cuda=True)
    step = device.compute(STEP).bind(numbers=buffer)

    def after(turns):
        for turn in range(turns):
            with device.commands() as cmd:
                cmd.dispatch(step, 1)
            with buffer.cuda() as memory:
                torch.from_dlpack(memory).add_(1)
            if turn % 100 == 99:
                device.wait(30)
        torch.cuda.synchronize()
        gc.collect()
        stats, descriptors = device.stats(), len(list(Path("/proc/self/fd").iterdir()))
        memory = allocated(), sys.getallocatedblocks(), resident()
        return *memory, stats.allocations, stats.objects["semaphore"], descriptors

    # A command pool is kept for each submit that has been in flight at once. Holding CUDA up reaches that peak now.
    after(1)
    torch.cuda._sleep(200 * LAG)
    before, later = after(999), after(4000)
    np.testing.assert_array_equal(buffer.read(), stepped(numbers, 5000))
    assert later[3:] == before[3:], "allocations, semaphores, descriptors"
    if device.name == "plain":  # the layer keeps records of its own
        assert later[0] - before[0] < 1 << 20, "allocated bytes"
        assert later[1] - before[1] < 1000, "Python's blocks"
        assert later[2] - before[2] < 4 << 20, "resident bytes"


def test_buffers_give_their_memory_back(device, torch):
    def free_after(count):
        for _ in range(count):
            with device.buffer(64 << 20, cuda=True) as buffer, buffer.cuda() as memory:
                torch.from_dlpack(memory).fill_(1)
        del buffer, memory
        device.wait()
        return torch.cuda.mem_get_info()[0], len(list(Path("/proc/self/fd").iterdir()))

    before, later = free_after(2), free_after(30)
    assert before[0] - later[0] < 256 << 20 and later[1] == before[1], (before, later)


def test_write_takes_strided_and_offset_tensors(device, torch):
    source = torch.arange(64 * 64, dtype=torch.float32, device="cuda").reshape(64, 64)
    tensors = {
        "offset": source[3:11],
        "strided and offset": source[1::8, :],
        "transposed": source.T[5:13],
        "broadcast": source[7].expand(8, 64),
        "with a gradient": source[:8].clone().requires_grad_(),
    }
    buffer = device.buffer((8, 64), dtype=np.float32, cuda=True)
    for name, tensor in tensors.items():
        buffer.write(tensor)
        np.testing.assert_array_equal(buffer.read(), tensor.detach().cpu().numpy(), name)
        np.testing.assert_array_equal(device.buffer(tensor, cuda=True).read(), buffer.read(), name)
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros(64, device="cuda")
        torch.cuda._sleep(LAG)
        buffer[256:512].write(late.add_(2))
        late.add_(1)
    assert buffer.read()[1].tolist() == [2] * 64
    with pytest.raises(pumice.UsageError, match="float32, but the tensor is bfloat16"):
        buffer.write(source[:8].bfloat16())
    with pytest.raises(pumice.UsageError, match="cuda=True"):
        device.buffer(4).write(source[0, :1])


def test_cpu_tensors_go_both_ways(device, torch):
    tensor = torch.arange(24).reshape(4, 6)[1:, ::2]
    assert torch.equal(torch.from_dlpack(device.buffer(tensor)), tensor)


def test_a_tensor_outlives_its_buffer_and_its_device(device, torch):
    with device.buffer(np.arange(1 << 20), cuda=True) as buffer, buffer.cuda() as memory:
        tensor = torch.from_dlpack(memory)
    del buffer, memory
    device.wait()
    device.buffer(np.zeros(1 << 20, np.int64), cuda=True).read()
    assert torch.equal(tensor.cpu(), torch.arange(1 << 20)), "after the buffer closed"
    device.close()
    assert torch.equal(tensor.add_(1).cpu(), torch.arange(1 << 20) + 1), "after the device closed"
    del tensor
    assert torch.ones(1, device="cuda").item() == 1


def test_a_tensor_may_live_until_the_interpreter_ends(adapter, torch, run_script):
    done = run_script("""
import numpy as np, pumice
gpu = pumice.Device()
buffer = gpu.buffer(np.arange(4), cuda=True)
import torch
with buffer.cuda() as memory:
    tensor = torch.from_dlpack(memory).add_(1)
print(tensor.tolist())
with buffer.cuda():
    torch.cuda._sleep(200_000_000)
buffer.write(np.arange(4))
gpu.submit(gpu.commands())
""")
    assert done.stdout == "[1, 2, 3, 4]\n" and "Exception" not in done.stderr, done.stderr


def test_a_thread_keeps_its_context(device, torch):
    def exchange():
        buffer, current = device.buffer(np.arange(4), cuda=True), ctypes.c_void_p(1)
        with buffer.cuda(stream=0):
            pass
        ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(current))
        found.extend([current.value, buffer.read().tolist()])

    found = []
    (thread := threading.Thread(target=exchange)).start()
    thread.join()
    assert found == [None, [0, 1, 2, 3]]


def test_cupy(device, real_cupy):
    cupy, numbers = real_cupy, np.arange(1 << 20, dtype=np.int32) % 1000
    buffer = device.buffer(cupy.asarray(numbers[::-1].copy())[::-1], cuda=True)
    step = device.compute(STEP).bind(numbers=buffer)
    for wrap in (cupy.from_dlpack, cupy.asarray) * 2:
        with device.commands() as cmd:
            cmd.dispatch(step, threads=numbers.size)
        with cupy.cuda.Stream(non_blocking=True), buffer.cuda() as memory:
            array = wrap(memory)
            assert array.data.ptr == memory.pointer
            array += 1
    np.testing.assert_array_equal(buffer.read(), stepped(numbers, 4))
