"""Waits, Ctrl-C, the collector, exit and fork."""

import contextlib
import gc
import itertools
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import pumice
from hardening.workload import Workload

LIBRARY = (str(Path(pumice.__file__).parent), "<string>")  # the second is where named tuples are made
posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals and fork")


def test_a_wait_times_out_after_its_buffer_was_dropped(simulated):
    gpu = simulated.device()
    result = gpu.buffer(4)
    with simulated.paused():
        with gpu.commands() as cmd:
            cmd.copy(gpu.buffer(b"kept", name="dropped"), result)
        before = simulated.objects()
        for wait in (cmd.ticket.wait, gpu.wait):
            with pytest.raises(TimeoutError):
                wait(0.01)
        assert gpu.stats() and simulated.objects() == before and not cmd.ticket.done
    cmd.ticket.wait()
    assert simulated.objects()["Buffer"] == before["Buffer"] - 1
    assert result.read().tobytes() == b"kept"


@posix
@pytest.mark.parametrize("wait", ["wait", "read", "map", "future", "staging"])
def test_ctrl_c_ends_a_wait_that_would_never_end(simulated, wait):
    gpu = simulated.device(staging=1 << 16)
    buffer, large = gpu.buffer((1,), dtype="u4", memory="readback"), gpu.buffer(1 << 18)
    waits = {"wait": gpu.wait, "read": large.read, "map": lambda: buffer.map().__enter__()}
    waits |= {"future": lambda: buffer.read_async().result(), "staging": lambda: large.write(bytes(1 << 18))}
    ctrl_c = threading.Timer(0.03, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    with simulated.paused():
        with gpu.commands() as cmd:
            cmd.fill(buffer, 5)
        with pytest.raises(KeyboardInterrupt):
            ctrl_c.start()
            waits[wait]()
    signal.signal(signal.SIGINT, handler)
    with buffer.map() as array:
        assert array[0] == 5
    large.write(bytes([3]) * (1 << 18))
    assert (large.read() == 3).all()


@contextlib.contextmanager
def ctrl_c_at(moment):
    """Python handles a signal as a function starts or returns. This interrupts the library at one such moment."""
    moments = itertools.count()

    def watch(frame, event, argument):
        if frame.f_code.co_filename.startswith(LIBRARY) and event in ("call", "return", "c_return"):
            generator = frame.f_code.co_flags & 0x20  # also resumed by its finaliser, which drops exceptions
            if not generator and next(moments) == moment:
                raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)


def draw(workload, grey):
    workload.check(grey)


def trace(workload, grey):
    """A trace runs Python code in the middle of recording and of submitting."""
    gpu = workload.gpu
    if not hasattr(workload, "trace"):
        workload.trace = gpu.trace().__enter__()
        workload.cells = [gpu.buffer((1,), dtype="u4") for _ in range(3)]
    first, second, third = workload.cells
    first.write(np.array([grey], "u4"))
    with gpu.commands() as cmd:
        cmd.copy(first, second)
        cmd.dispatch(workload.add.bind(source=second, target=third), 1)
    assert third.read() == grey + 1


def transfer(workload, grey):
    data = np.full(20_000, grey, np.uint8)
    large, mappable = workload.gpu.buffer(data), workload.gpu.buffer(data, memory="readback")
    with mappable.map() as array:
        array[0] += 1
    large[:1].write(mappable[:1].read_async().result())
    assert (large.read() - data).tolist() == [1] + [0] * 19_999


def present(workload, grey):
    gpu = workload.gpu
    workload.window = getattr(workload, "window", None) or pumice.Window.headless(gpu, (4, 4), srgb=False)
    streamed = gpu.stream(np.full((4, 4, 4), grey, np.uint8))
    for frame in gpu.frames(workload.window, count=2):
        with frame.commands() as cmd:
            cmd.blit(streamed.result(), frame.image)
        assert (frame.image.read() == grey).all()


@pytest.mark.parametrize("program", [draw, trace, transfer, present])
def test_ctrl_c_at_any_moment_leaves_the_device_right(simulated, program):
    """PUMICE_EVERY_MOMENT=1 tries each moment, and not a sample of them."""
    workload, moment = Workload(simulated.device(staging=1 << 16)), 0
    program(workload, 0)
    while True:
        try:
            with ctrl_c_at(moment):
                program(workload, 100)
            break
        except KeyboardInterrupt:
            moment += 1 if os.environ.get("PUMICE_EVERY_MOMENT") or moment < 20 else 7 + moment // 25
        program(workload, moment % 200)
    print(f"{moment} moments")
    assert moment > (100 if program in (trace, present) else 0)  # compiled code is interrupted only where it waits


def test_ctrl_c_in_a_traced_submit_runs_no_write_twice(simulated):
    gpu = simulated.device()
    buffer, cmd = gpu.buffer(4), gpu.commands()
    cmd.fill(buffer, 0x02020202)
    with gpu.trace():
        for moment in itertools.count():
            buffer.write(bytes([1] * 4))
            submits = simulated.counters()["graphics_submits"]
            try:
                with ctrl_c_at(moment):
                    gpu.submit(cmd)
                break
            except KeyboardInterrupt:
                ran = simulated.counters()["graphics_submits"] - submits
                assert (buffer.read() == 1 + ran).all()
    assert moment > 10


def test_cycles_and_an_eager_collector_destroy_each_object_once(simulated):
    gpu, stop = simulated.device(), threading.Event()
    workload = Workload(gpu)
    workload.check()
    before = gpu.stats().objects

    class Owner:
        def __init__(self):
            self.me, self.buffer, self.image = self, gpu.buffer(b"data", name="cyclic"), gpu.image((1, 1))

        def __del__(self):
            self.buffer.close()

    def allocate():
        while not stop.wait(0.0002):
            Owner()

    thresholds, other = gc.get_threshold(), threading.Thread(target=allocate)
    gc.freeze()  # or each collection would walk all of pytest
    gc.set_threshold(1, 1, 1)
    other.start()
    try:
        for grey in range(20):
            Owner()
            workload.check(grey)
    finally:
        stop.set()
        other.join()
        gc.set_threshold(*thresholds)
        gc.unfreeze()
    gc.collect()
    gpu.wait()
    assert gpu.stats().objects["image"] == simulated.objects()["Image"] == before["image"]
    gpu.close()
    assert simulated.objects() == {}


def test_a_callback_may_wait_for_another_read(simulated):
    gpu, results = simulated.device(), []
    buffer = gpu.buffer(b"a")
    with simulated.paused():
        first, second = buffer.read_async(), buffer.read_async()
        first.add_done_callback(lambda _: results.extend([second.result(), buffer.read_async().result()]))
        first.add_done_callback(lambda _: sys.exit())
        last = buffer.read_async()
    assert last.result(30).tobytes() == b"a"
    gpu.close()
    assert np.concatenate(results).tobytes() == b"aa"


BUSY = """
import gc, os, sys, threading, pumice
from hardening.workload import Workload
gpu = pumice.Device(validate=True)
workload = Workload(gpu)
future = workload.run().read_async()
"""
ENDINGS = {
    "work in flight": ("", 0),
    "an exception in open blocks": ("with gpu.commands() as cmd, cmd.render(workload.target): 1 / 0", 1),
    "a double close": ("gpu.close(); gpu.close(); workload.target.close(); sys.exit(3)", 3),
    "a kept array": ("block = gpu.buffer(4, memory='upload').map(); array = block.__enter__()", 0),
    "only a future left": ("del gpu, workload; gc.collect()", 0),
    "the window closed first": (
        """
window = pumice.Window.headless(gpu, (4, 4)); loop = gpu.frames(window); frame = next(loop)
with window, frame.commands() as cmd: cmd.blit(workload.target, frame.image)""",
        0,
    ),
    "a daemon thread": (
        """
def work():
    try:
        while True: workload.run()
    except pumice.UsageError: pass
threading.Thread(target=work, daemon=True).start(); future.result()""",
        0,
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit(simulated, run_script, ending):
    code, status = ENDINGS[ending]
    errors = run_script(BUSY + code, status=status, env={"DISCRETE_LAG_MS": "30,30,30"}).stderr
    assert errors.endswith("division by zero\n") if status == 1 else not errors


@posix
def test_a_forked_child_is_sent_to_spawn_and_the_parent_works_on(simulated, run_script):
    script = """
if os.fork() == 0:
    for use in (workload.check, workload.target.read, gpu.stats, gpu.wait):
        try: use()
        except pumice.UsageError as error: print("spawn" in str(error))
    workload.target.close(); del workload; gc.collect(); gpu.close()
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
workload.check()
"""
    done = run_script(BUSY + script, env={"PYTHONWARNINGS": "ignore::DeprecationWarning"})
    assert (done.stdout.split(), done.stderr) == (["True"] * 4 + ["7"], "")
