"""The driver fails, at each call in turn. The error is typed, nothing is lost or leaked, and a second try works."""

import collections
import functools
import math
from concurrent.futures import Future

import numpy as np
import pytest

import pumice
from hardening.workload import Workload
from pumice import viewer
from support import discrete, glsl


class Saboteur:
    """Calls a function again and again. Each time, the driver fails at one call later than the time before."""

    def __init__(self, control, validating):
        self.control, self.failed = control, collections.Counter()
        # The layer notes a submit before the driver sees it, and goes on believing in one that failed.
        self.functions = [name for name in control.functions if not (validating and name == "vkQueueSubmit2")]

    def persist(self, function):
        spared = collections.Counter()
        while True:
            self.control.reset_counters()
            for name in self.functions:
                self.control.inject(name, "out_of_device_memory", spared[name] + 1, math.inf)
            try:
                result = function()
                return result.result() if isinstance(result, Future) else result
            except pumice.OutOfMemoryError:
                calls = self.control.calls()
                failed = [name for name in self.functions if calls[name] > spared[name]]
                assert failed
                spared.update(failed)
                self.failed.update(failed)
            finally:
                self.control.heal()


class Persistent:
    """Stands for a device, a pipeline, a list or a pass, and makes each of its calls under sabotage."""

    def __init__(self, real, saboteur, gpu):
        self.real, self.saboteur, self.gpu = real, saboteur, gpu

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            arguments = [given.real if isinstance(given, Persistent) else given for given in arguments]
            result = self.saboteur.persist(lambda: found(*arguments, **keywords))
            if isinstance(result, pumice.Pipeline | pumice.Commands | pumice.Pass):
                return Persistent(result, self.saboteur, self.gpu)
            if name == "stream":
                (future := Future()).set_result(result)
                return future
            return result

        return call if callable(found := getattr(self.real, name)) else found

    def __enter__(self):
        if isinstance(self.real, pumice.Pass):
            self.real.__enter__()
        return self

    def __exit__(self, kind, *rest):
        if isinstance(self.real, pumice.Pass):
            self.real.__exit__(kind, *rest)
        elif kind is None:  # a `with` block would drop the list at its first failure
            self.saboteur.persist(lambda: self.gpu.submit(self.real))


def lasting(gpu):
    """What a device holds once it is idle. How many command buffers and empty blocks it keeps depends on timing."""
    gpu.wait()
    stats = gpu.stats()
    return stats.objects.keys(), [heap.used for heap in stats.heaps]


def test_the_demo_gives_the_same_picture_when_each_call_fails_in_turn(simulated, monkeypatch):
    monkeypatch.setattr(viewer.cubes, "TILES", 3)
    monkeypatch.setattr(viewer.cubes, "REACH", 2)
    clean = simulated.device(validate=False)
    expected = viewer.render(clean, [], (64, 36)).read()
    called = {name for name, count in simulated.calls().items() if count}

    for validate in (True, False):
        saboteur = Saboteur(simulated, validate)
        with saboteur.persist(functools.partial(simulated.device, validate=validate)) as gpu:
            picture = saboteur.persist(viewer.render(Persistent(gpu, saboteur, gpu), [], (64, 36)).read)
            assert (picture == expected).all() and expected.std() > 10
            assert lasting(gpu) == lasting(clean)
        assert simulated.objects()["Device"] == 1
    assert called - saboteur.failed.keys() <= {"vkResetCommandPool"}  # which costs only a new pool


@pytest.mark.parametrize("memory", ["device", "readback"])
def test_transfers_in_pieces_and_between_queues_survive_each_failure(simulated, memory):
    gpu, persist = simulated.device(staging=1 << 16, validate=False), Saboteur(simulated, False).persist
    data = np.arange(6000, dtype="u4")
    first, second = (persist(lambda: gpu.buffer(data.shape, dtype="u4", memory=memory)) for _ in range(2))
    persist(lambda: first.write(data))
    for queue in ("transfer", "compute"):
        cmd = gpu.commands(queue)
        cmd.copy(first[4:], second[:-4])
        persist(lambda cmd=cmd: gpu.submit(cmd))
        assert persist(second.read).tolist() == [*data[1:], 0]
    assert (persist(first.read_async) == data).all()


@pytest.mark.parametrize("function", ["vkQueueSubmit2", "vkWaitSemaphores", "vkAllocateMemory"])
def test_once_the_device_is_lost_every_call_says_so_and_close_returns(simulated, function):
    simulated.lag(5, 5, 5)
    gpu = simulated.device()
    workload, mappable, cmd, ticket = Workload(gpu), gpu.buffer(4, memory="upload"), gpu.commands(), gpu.submit()
    simulated.inject(function, "device_lost", 1, math.inf)
    with pytest.raises(pumice.DeviceLostError, match="VK_ERROR_DEVICE_LOST"):
        workload.check()
    simulated.heal()
    image = workload.target
    calls = [gpu.wait, gpu.stats, gpu.commands, gpu.sampler, gpu.submit, image.read, image.read_async, image.view]
    calls += [ticket.wait, mappable.map, mappable.read, workload.shade.bind, lambda: ticket.done]
    calls += [lambda: gpu.buffer(4), lambda: gpu.image((1, 1)), lambda: cmd.clear(image), lambda: Workload(gpu)]
    for call in calls:
        with pytest.raises(pumice.DeviceLostError):
            call()
    image.close()
    gpu.close()
    assert simulated.objects() == {}
    with pumice.Device(discrete.ADAPTER, validate=True) as another:
        Workload(another).check()


def test_a_submit_that_raises_has_not_run(simulated):
    gpu, persist = simulated.device(validate=False), Saboteur(simulated, False).persist
    count, cmd = gpu.buffer((1,), dtype="u4"), gpu.commands()
    cmd.dispatch(gpu.compute(glsl.compute("layout(binding = 0) buffer A { uint n; };", "n++;")).bind(A=count), 1)
    with simulated.paused("graphics"):
        for _ in range(5):
            persist(lambda: gpu.submit(cmd))
    assert count.read()[0] == 5
