"""Threads that share a device get right results, and threads that fight over an object get errors."""

import contextlib
import itertools
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice
from hardening.workload import Workload
from support import glsl


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def together(*functions):
    with ThreadPoolExecutor(len(functions)) as pool:
        return [future.result() for future in [pool.submit(function) for function in functions]]


def test_eight_threads_create_record_submit_read_and_drop(make_gpu):
    gpu = make_gpu(staging=1 << 16)
    add, seeds = gpu.compute(glsl.ADD), itertools.count()

    def work():
        chance = random.Random(next(seeds))
        for _ in range(15):
            data = np.arange(chance.choice([1, 70, 5000]), dtype="u4") * chance.randrange(1000)
            source = gpu.buffer(data, memory=chance.choice(["device", "upload", "readback"]))
            target, image = gpu.buffer(data.shape, dtype="u4"), gpu.image(data.shape, "r32_uint")
            with gpu.commands(chance.choice(["graphics", "compute"])) as cmd:
                cmd.dispatch(add.bind(source=source, target=target), len(data))
            with gpu.commands(chance.choice(["graphics", "transfer"])) as cmd:
                cmd.copy(target, image)
            del source, target
            assert ((image.read() if chance.random() < 0.5 else image.read_async().result()) == data + 1).all()

    together(*[work] * 8)


def test_threads_may_submit_one_list_together(gpu):
    count, cmd = gpu.buffer((1,), dtype="u4"), gpu.commands()
    cmd.dispatch(gpu.compute(glsl.ADD).bind(source=count, target=count), 1)
    together(*[lambda: [gpu.submit(cmd) for _ in range(25)]] * 4)
    assert count.read()[0] == 100


def test_threads_on_one_list_record_whole_commands_or_are_refused(gpu):
    adding = glsl.fragment("layout(binding = 0) buffer Count { uint n; } count;", "vec4(atomicAdd(count.n, 1))")
    count, target, cmd = gpu.buffer((1,), dtype="u4"), gpu.image((1, 1)), gpu.commands()
    pipeline = gpu.graphics(glsl.FULL_SCREEN, adding)

    def draw():
        drawn = 0
        for _ in range(150):
            with contextlib.suppress(pumice.UsageError):
                p.draw(pipeline.bind(count=count), np.int32(3))
                drawn += 1
        return drawn

    with cmd.render(target) as p:
        drawn = sum(together(draw, draw, draw))
    gpu.submit(cmd)
    assert count.read()[0] == drawn > 0


def test_resources_may_be_closed_under_other_threads(gpu):
    add, stop = gpu.compute(glsl.ADD), threading.Event()
    current = [gpu.buffer(bytes(256), memory="readback")]

    def use(action):
        while not stop.is_set():
            try:
                action(current[0])
            except pumice.UsageError as error:
                assert "closed" in str(error)

    def dispatch(buffer):
        with gpu.commands() as cmd:
            cmd.dispatch(add.bind(source=buffer, target=gpu.buffer(4)), 1)

    def replace():
        for memory in ["upload", "device", "readback"] * 40:
            current[0].close()
            current[0] = gpu.buffer(256, memory=memory, name="contested")
            stop.wait(0.0005)
        stop.set()

    actions = [dispatch, pumice.Buffer.read, lambda b: b.write(bytes(256)), lambda b: b.view("r32_uint")]
    together(replace, *[lambda action=action: use(action) for action in actions])


@pytest.mark.parametrize("rounds", [1, 3])
def test_a_device_may_be_closed_under_other_threads(simulated, rounds):
    gpu, running = simulated.device(staging=1 << 20), threading.Barrier(5)

    def work():
        workload = Workload(gpu)
        with pytest.raises(pumice.UsageError, match="device is closed"):
            for grey in itertools.count():
                if grey == rounds:
                    running.wait(60)
                workload.check(grey % 256)
                gpu.buffer(np.zeros(1 << 19, "u1")).read_async().result()

    def close():
        running.wait(60)
        gpu.close()

    together(work, work, work, close, close)
    assert simulated.objects() == {}
