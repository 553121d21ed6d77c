"""A driver may block a present for as long as the window is hidden."""

import threading

import numpy as np
import pytest

import pumice
from pumice.frames import presenter
from support.waiting import until

pytestmark = pytest.mark.skipif(not presenter.PRESENTS_ON_A_THREAD, reason="the window's own thread presents here")


@pytest.fixture
def hidden(simulated, monkeypatch):
    monkeypatch.setattr(presenter, "PATIENCE", 0.02)
    yield simulated
    simulated.hide_window(False)


def test_events_are_taken_and_frames_resume(hidden, monkeypatch):
    gpu, looks = hidden.device(), []
    window = pumice.Window.headless(gpu, (8, 8))

    def poll(wait):
        looks.append(hidden.calls()["vkAcquireNextImageKHR"])
        if looks.count(1) == 3:
            hidden.hide_window(False)
        return True

    monkeypatch.setattr(window._presenter.pane, "poll", poll)
    hidden.hide_window()
    assert [frame.index for frame in gpu.frames(window, count=3)] == [0, 1, 2]
    window.close()
    until(lambda: hidden.counters()["presents"], 3)


def test_closing_the_window_ends_the_loop_and_frees_it_later(hidden):
    gpu = hidden.device()
    window = pumice.Window.headless(gpu, (8, 8))
    hidden.hide_window()
    for _ in gpu.frames(window):
        threading.Timer(0.05, window.close).start()
    assert window.closed and hidden.objects()["SwapchainKHR"] == 1
    hidden.hide_window(False)
    until(lambda: window._presenter._thread.wait(0))
    gpu.close()
    assert hidden.objects() == {}


def test_ctrl_c_ends_the_program(simulated, run_script):
    script = """
import os, signal, threading, pumice
from support.discrete import Control

signal.signal(signal.SIGINT, signal.default_int_handler)
Control().hide_window()
try:
    with pumice.Device() as gpu, pumice.Window.headless(gpu, (8, 8)) as window:
        for frame in gpu.frames(window):
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
except KeyboardInterrupt:
    print("interrupted")
"""
    done = run_script(script, timeout=30)
    assert done.stdout == "interrupted\n" and "hidden window" in done.stderr


def test_other_threads_submit_and_stream_meanwhile(hidden):
    gpu = hidden.device()
    window, pixels = pumice.Window.headless(gpu, (8, 8)), np.arange(64, dtype=np.uint8).reshape(8, 8)
    counter, has_lock = gpu.buffer((1,), dtype=np.uint32), threading.Event()

    def take_lock():
        with gpu.handles.lock:
            has_lock.set()

    hidden.hide_window()
    next(frames := gpu.frames(window)).present()
    until(lambda: hidden.calls()["vkQueuePresentKHR"], 1)
    threading.Thread(target=take_lock).start()
    assert not has_lock.wait(0.05), "the queue is the present's"
    hidden.hide_window(False)
    assert has_lock.wait(30)

    hidden.hide_window()
    next(frames).present()
    until(lambda: hidden.calls()["vkQueuePresentKHR"], 2)
    image = gpu.stream(pixels, mips=True).result(30)
    for value in range(5):
        with gpu.commands() as cmd:
            cmd.fill(counter, value)
    assert not cmd.ticket.done
    hidden.hide_window(False)
    assert counter.read().tolist() == [4] and (image.view(mip=0).read() == pixels).all()


def test_streams_arrive_on_a_device_with_one_queue(hidden):
    hidden.report(families=1)
    gpu = hidden.device()
    window = pumice.Window.headless(gpu, (8, 8))
    hidden.hide_window()
    next(_frames := gpu.frames(window)).present()
    until(lambda: hidden.calls()["vkQueuePresentKHR"], 1)
    images = [gpu.stream(np.full((1, 1), value, np.uint8)).result(30) for value in range(150)]
    hidden.hide_window(False)
    assert [image.read().item() for image in images] == list(range(150))


def test_a_held_back_submit_that_fails_loses_the_device(hidden):
    gpu = hidden.device(validate=False)  # the layer counts a submit that failed as made
    window, buffer = pumice.Window.headless(gpu, (8, 8)), gpu.buffer(4)
    hidden.hide_window()
    next(frames := gpu.frames(window)).present()
    until(lambda: hidden.calls()["vkQueuePresentKHR"], 1)
    future = buffer.read_async()
    hidden.inject("vkQueueSubmit2", "out_of_host_memory")
    hidden.hide_window(False)
    assert isinstance(future.exception(30), pumice.DeviceLostError)
    with pytest.raises(pumice.Error):
        next(frames)
