"""A driver may block a present for as long as the window is hidden."""

import threading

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
