"""Functions and callbacks that wait for the device's futures, or keep making them, never hang it."""

import asyncio
import concurrent.futures
import threading

import numpy as np
import pytest

import pumice
from pumice.streaming.loaders import DECODERS

MANY = 2 * DECODERS + 1
PATIENCE = 30


def grey(value):
    return np.full((2, 2), value, np.uint8)


def values(futures):
    return [int(future.result(PATIENCE).read().flat[0]) for future in futures]


def by_wait(future):
    concurrent.futures.wait([future], PATIENCE)
    return future.result(0)


def by_callback(future):
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    done.wait(PATIENCE)
    return future.result(0)


def by_asyncio(future):
    return asyncio.run(asyncio.wait_for(future, PATIENCE))


def by_result(future):
    return future.result(PATIENCE)


def in_a_pool(future):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(by_result, future).result()


@pytest.mark.parametrize("wait", [by_result, by_wait, by_callback, by_asyncio])
def test_a_function_may_wait_for_streams_that_it_starts(simulated, tmp_path, wait):
    gpu = simulated.device()
    gpu.image(grey(0)).save(path := tmp_path / "black.png")

    def counting(depth):
        return (lambda: wait(gpu.stream(counting(depth - 1))).read() + 1) if depth else path

    assert values([gpu.stream(counting(3), srgb=False) for _ in range(MANY)]) == [3] * MANY


@pytest.mark.parametrize("wait", [by_result, by_wait, in_a_pool])
def test_a_function_may_wait_for_a_later_stream(simulated, wait):
    gpu, later = simulated.device(), concurrent.futures.Future()
    futures = [gpu.stream(lambda: wait(later.result()).read() + 1) for _ in range(MANY)]
    later.set_result(gpu.stream(lambda: grey(7)))
    assert values(futures) == [8] * MANY


@pytest.mark.parametrize("length", [1, 2, MANY])
def test_functions_that_wait_in_a_circle_raise(simulated, length):
    gpu, circle = simulated.device(), concurrent.futures.Future()
    futures = [gpu.stream(lambda i=i: circle.result()[i - 1].result()) for i in range(length)]
    circle.set_result(futures)
    for future in futures:
        with pytest.raises(pumice.UsageError, match="waits for a stream that waits for it"):
            future.result(PATIENCE)


@pytest.mark.parametrize("wait", [by_result, by_wait])
def test_a_reads_callback_may_wait_for_a_function_that_reads(simulated, wait):
    gpu, streamed = simulated.device(), concurrent.futures.Future()
    image = gpu.image(grey(5))
    with simulated.paused():
        image.read_async().add_done_callback(
            lambda _: streamed.set_result(wait(gpu.stream(lambda: wait(image.read_async()))))
        )
    assert values([streamed]) == [5]


def test_a_read_can_be_awaited(gpu):
    assert by_asyncio(gpu.buffer(np.arange(3)).read_async()).tolist() == [0, 1, 2]


def test_two_callbacks_may_close_the_device_at_once(simulated):
    gpu, both = simulated.device(), threading.Barrier(2, timeout=PATIENCE)
    closed = threading.Semaphore(0)

    def close(future):
        both.wait()
        gpu.close()
        closed.release()

    with simulated.paused():
        for future in gpu.buffer(4).read_async(), gpu.stream(grey(1)):
            future.add_done_callback(close)
    assert closed.acquire(timeout=PATIENCE) and closed.acquire(timeout=PATIENCE)


@pytest.mark.parametrize("end", ["gpu.close()", ""])
def test_endless_chains_of_callbacks_end_with_the_device(simulated, run_script, end):
    script = f"""
import threading, numpy as np, pumice
gpu = pumice.Device()
buffer, turns = gpu.buffer(16), threading.Semaphore(0)
starts = [buffer.read_async, lambda: gpu.stream(lambda: np.zeros((2, 2), "u1"))]

def chain(*order):
    turns.release()
    try:
        starts[order[0]]().add_done_callback(lambda _: chain(*order[1:], order[0]))
    except pumice.UsageError:
        pass

chain(0), chain(0), chain(1), chain(0, 1)
for _ in range(40):
    turns.acquire()
{end}
"""
    assert run_script(script, env={"DISCRETE_LAG_MS": "2,2,2"}, timeout=PATIENCE).stderr == ""
