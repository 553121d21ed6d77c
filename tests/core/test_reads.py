"""Reads that don't wait: `cmd.read`, `read_async` and their futures."""

import asyncio
import threading
import weakref
from concurrent import futures

import numpy as np
import pytest

import pumice
from pumice import UsageError
from support.waiting import until

SIZES = pytest.mark.parametrize("count", [4, 100_000])


def numbers(gpu, count):
    return gpu.buffer(np.arange(count, dtype=np.uint32))


@SIZES
@pytest.mark.parametrize("queue", ["graphics", "compute", "transfer"])
def test_a_read_sees_its_own_point_of_the_list(gpu, queue, count):
    buffer, image = numbers(gpu, count), gpu.image(np.arange(12, dtype=np.uint32).reshape(3, 4))
    with gpu.commands(queue) as cmd:
        first, texel = cmd.read(buffer), cmd.read(image.region((2, 1), (1, 1)))
        cmd.fill(buffer, 7)
        cmd.write(image, np.zeros((3, 4), np.uint32))
        second = cmd.read(buffer[4:])
        cmd.fill(buffer, 9)
    assert np.array_equal(first.result(), np.arange(count)) and texel.result().item() == 6
    assert second.result().shape == (count - 1,) and (second.result() == 7).all()


@SIZES
@pytest.mark.parametrize("memory", ["device", "upload", "readback"])
def test_a_later_write_does_not_overtake_a_read(gpu, count, memory):
    buffer, reads = gpu.buffer(np.zeros(count, np.uint32), memory=memory), []
    for value in range(1, 4):
        reads.append(buffer.read_async())
        buffer.write(np.full(count, value, np.uint32))
    buffer.close()
    assert [np.unique(read.result()).tolist() for read in reads] == [[0], [1], [2]]


def test_out_takes_strides_depths_and_channels(gpu):
    texels, depths = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.float32([[0, 1]])
    image, depth, buffer = gpu.image(texels), gpu.image(depths, "d16_unorm"), numbers(gpu, 4)
    for in_list in False, True:
        outs = np.zeros((2, 6, 4), np.uint8)[:, ::2], np.zeros_like(depths), np.zeros(8, np.uint32)[::2]
        with gpu.commands() as cmd:
            read = cmd.read if in_list else lambda source, **options: source.read_async(**options)
            reads = [read(source, out=out) for source, out in zip((image, depth, buffer), outs, strict=True)]
            picked = read(image, channels="bgr", out=np.zeros((2, 3, 3), np.uint8))
        for future, out, expected in zip(reads, outs, (texels, depths, range(4)), strict=True):
            assert future.result() is out and np.array_equal(out, expected)
        assert np.array_equal(picked.result(), texels[..., 2::-1])


@SIZES
@pytest.mark.parametrize("ending", ["wait", "close"])
def test_out_is_filled_though_the_future_is_dropped(make_gpu, count, ending):
    gpu, outs = make_gpu(), np.zeros((2, count), np.uint32)
    with gpu.commands() as cmd:
        cmd.read(numbers(gpu, count), out=outs[0])
    numbers(gpu, count).read_async(out=outs[1])
    kept = numbers(gpu, count).read_async()
    getattr(gpu, ending)()
    assert (outs == np.arange(count)).all() and kept.done() and kept.result()[3] == 3


@SIZES
def test_every_way_to_wait(gpu, count):
    buffer = numbers(gpu, count)

    def in_list():
        with gpu.commands() as cmd:
            return cmd.read(buffer)

    async def awaiting(start):
        return await start(), *await asyncio.gather(start(), asyncio.wrap_future(start()))

    for start in buffer.read_async, in_list:
        until(start().done)
        assert [result[3] for result in asyncio.run(awaiting(start))] == [3, 3, 3]
        assert not futures.wait([start(), start()], 20).not_done
        assert next(futures.as_completed([start()], 20)).exception() is None
        called = threading.Event()
        start().add_done_callback(lambda future, called=called: future.result()[3] == 3 and called.set())
        assert called.wait(20)


def test_in_its_own_block_a_future_takes_callbacks_and_refuses_to_wait(gpu):
    async def awaiting(future):
        await future

    called = threading.Event()
    with futures.ThreadPoolExecutor() as pool, gpu.commands() as cmd:
        future = cmd.read(numbers(gpu, 4))
        future.add_done_callback(lambda future: called.set())
        elsewhere = pool.submit(future.result, 20)
        assert not future.done()
        for wait in future.result, lambda: futures.wait([future]), lambda: asyncio.run(awaiting(future)):
            with pytest.raises(UsageError, match="still open"):
                wait()
    assert called.wait(20) and elsewhere.result()[3] == 3


def test_a_dropped_list_cancels_its_reads_and_a_cancelled_read_leaves_out_alone(gpu):
    buffer, out = numbers(gpu, 4), np.zeros(4, np.uint32)
    with pytest.raises(ZeroDivisionError), gpu.commands() as cmd:
        dropped = cmd.read(buffer, out=out)
        _ = 1 / 0
    with gpu.commands() as cmd:
        closed = cmd.read(buffer, out=out)
        cmd.close()
    with gpu.commands() as cmd:
        assert cmd.read(buffer, out=out).cancel()
    assert buffer.read_async(out=out).cancel()
    gpu.wait()
    assert dropped.cancelled() and closed.cancelled() and not out.any()
    assert not futures.wait([dropped, closed], 20).not_done
    with pytest.raises(futures.CancelledError):
        dropped.result()


def test_nothing_waits_for_a_slow_gpu(simulated):
    gpu = simulated.device()
    buffer = numbers(gpu, 4)
    simulated.lag(1000, 1000, 1000)
    with gpu.commands() as cmd:
        reads = [cmd.read(buffer)]
    reads.append(buffer.read_async())
    assert not any(read.done() for read in reads)
    with pytest.raises(TimeoutError):
        reads[1].result(0.001)
    simulated.lag(0, 0, 0)
    assert [read.result()[3] for read in reads] == [3, 3]


def test_reads_that_nobody_looks_at_hold_nothing(adapter):
    gpu = pumice.Device()
    buffer, arrays = numbers(gpu, 4), []
    for frame in gpu.frames(count=50):
        out = np.zeros(4, np.uint32)
        with frame.commands() as cmd:
            cmd.read(buffer, out=out)
        arrays.append(weakref.ref(out))
    assert sum(array() is not None for array in arrays) < 5
    last, submitter = buffer.read_async(), weakref.ref(gpu._submitter)
    del gpu, buffer, frame, cmd
    assert last.result()[3] == 3 and submitter() is None


def test_refusals(gpu):
    buffer = numbers(gpu, 4)
    with pytest.raises(UsageError, match="`with` block"):
        gpu.commands().read(buffer)
    with gpu.commands("compute") as cmd:
        for source, options, error, words in [
            (7, {}, TypeError, "takes a buffer"),
            (buffer, {"out": np.zeros(5, np.uint32)}, UsageError, "reads as"),
            (buffer, {"channels": "r"}, UsageError, "channels= is for images"),
            (gpu.image((4, 4), "d32_sfloat"), {}, UsageError, "can't read depth"),
            (gpu.image((4, 4), samples=4), {}, UsageError, "Resolve it"),
        ]:
            with pytest.raises(error, match=words):
                cmd.read(source, **options)
