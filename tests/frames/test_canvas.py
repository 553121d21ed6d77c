"""Windows in rendercanvas's widgets. `test_desktop.py` gives them real input."""

import gc
import sys
import weakref

import numpy as np
import pytest
from rendercanvas.offscreen import RenderCanvas

import pumice
from pumice import UnsupportedError, UsageError


def clear(frame, color):
    with frame.commands() as cmd:
        cmd.clear(frame.image, color)


@pytest.mark.parametrize(("srgb", "grey"), [(True, 137), (False, 64)])
def test_the_draw_function_takes_a_frame_which_is_shown_opaque(gpu, srgb, grey):
    canvas, taken = RenderCanvas(size=(6, 4), pixel_ratio=2), []
    with pumice.Window.from_canvas(gpu, canvas, srgb=srgb) as window:
        frames = gpu.frames(window)
        canvas.request_draw(lambda: taken.append(next(frames)) or clear(taken[-1], (1, 0.25, 0, 0)))
        for size in (12, 8), (5, 9):
            window.resize(size)
            pixels = canvas.draw()
            assert (pixels.shape, taken[-1].size, window.scale) == ((*size[::-1], 4), size, 2)
            assert abs(pixels.astype(int) - (255, grey, 0, 255)).max() <= 1
        with pytest.raises(UsageError, match="frame that has ended"):
            taken[-1].image.read()
    assert canvas.get_closed() and next(frames, None) is None


def test_two_canvases_share_a_device_in_plain_loops(gpu):
    canvases = RenderCanvas(size=(2, 2)), RenderCanvas(size=(3, 1))
    left, right = (pumice.Window.from_canvas(gpu, canvas) for canvas in canvases)
    for first, second in zip(gpu.frames(left, count=4), gpu.frames(right), strict=False):
        clear(first, (first.index == 3, 0, 0, 1))
        second.image.write(np.full((1, 3, 3), second.index, np.uint8))
    assert (canvases[0].draw() == (255, 0, 0, 255)).all() and (canvases[1].draw() == (3, 3, 3, 255)).all()


@pytest.mark.parametrize("closed", ["canvas", "window"])
def test_a_frame_can_be_finished_after_closing(gpu, closed, caplog):
    canvas, finished = RenderCanvas(size=(4, 4)), []
    window = pumice.Window.from_canvas(gpu, canvas)
    frames = gpu.frames(window)

    def draw():
        frame = next(frames)
        (canvas if closed == "canvas" else window).close()
        clear(frame, (1, 1, 1, 1))
        finished.append(frame.image.read().min())
        frame.image.write(np.zeros((4, 4, 4), np.uint8))

    canvas.request_draw(draw)
    canvas.draw()
    assert (finished, window.closed, canvas.get_closed(), next(frames, None)) == ([255], True, True, None)
    assert not caplog.records


def test_a_browsers_events_become_input(gpu):
    canvas = RenderCanvas(size=(50, 40), pixel_ratio=2)
    window = pumice.Window.from_canvas(gpu, canvas)
    frames = gpu.frames(window)

    def after(*events):
        for kind, fields in events:
            canvas.submit_event({"event_type": kind, **fields})
        next(frames)

    keys = ["ArrowLeft", "Shift", "!", "PageUp", "F11", " ", "Dead"]
    after(
        ("pointer_down", {"x": 10.3, "y": 90, "button": 2}),
        ("wheel", {"x": 10.3, "y": 90, "dx": 0, "dy": -200}),
        *[("key_down", {"key": key}) for key in keys],
        ("char", {"data": "shi", "is_composing": True}),
        ("char", {"data": "世\r"}),
        ("char", {"data": None}),
    )
    assert (window.mouse, window.mouse_delta, window.pixel) == ((20.6, 180), (0, 0), (20, 79))
    assert (window.clicked, window.scroll, window.text) == ({"right"}, 2, "世")
    assert window.pressed == {"left", "left_shift", "1", "page_up", "f11", "space"}
    after(("key_up", {"key": "Shift"}), ("key_up", {"key": "1"}))
    assert (window.keys, window.text, window.scroll) == ({"left", "page_up", "f11", "space"}, "", 0)


def test_a_canvas_keeps_no_device_alive(adapter):
    gpu, canvas = pumice.Device(), RenderCanvas(size=(4, 4))
    for frame in gpu.frames(pumice.Window.from_canvas(gpu, canvas), count=2):
        clear(frame, 0)
    submitter = weakref.ref(gpu._submitter)
    del gpu, frame
    gc.collect()
    assert submitter() is None and canvas.get_closed()


def test_refusals(gpu, monkeypatch):
    with pytest.raises(TypeError, match="canvas from rendercanvas, not 7"):
        pumice.Window.from_canvas(gpu, 7)
    with pytest.raises(UnsupportedError, match="present to the screen of"):
        pumice.Window.from_canvas(gpu, RenderCanvas(present_method="screen"))
    with pumice.Window.from_canvas(gpu, canvas := RenderCanvas()) as window:
        with pytest.raises(UsageError, match="already has a window"):
            pumice.Window.from_canvas(gpu, canvas)
        with pytest.raises(UsageError, match="Did you mean 'captured'"):
            window.cursor = "capture"
        with pytest.raises(TypeError, match="clipboard takes text"):
            window.clipboard = b"bytes"
    with pytest.raises(UsageError, match="canvas is closed"):
        pumice.Window.from_canvas(gpu, canvas)
    monkeypatch.setitem(sys.modules, "rendercanvas", None)
    with pytest.raises(UnsupportedError, match="pip install rendercanvas"):
        pumice.Window.from_canvas(gpu, canvas)


ROUGH_QT = """
import sys, time
from PIL import ImageGrab
from PySide6 import QtCore, QtWidgets
from rendercanvas.qt import QRenderWidget
import pumice

class View:
    def __init__(self, color):
        self.canvas, self.color, self.action, self.drawn = QRenderWidget(update_mode="fastest"), color, None, 0
        layout.addWidget(self.canvas)
        self.window = pumice.Window.from_canvas(gpu, self.canvas)
        self.frames = gpu.frames(self.window)
        self.canvas.request_draw(self.draw)

    def draw(self):
        frame, action, self.action = next(self.frames), self.action, None
        if action:
            action()
        with frame.commands() as cmd:
            cmd.clear(frame.image, self.color)
        self.drawn += 1

def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        app.processEvents()

def in_a_frame(view, action):
    view.action = action
    until(lambda: view.action is None)

def shows(*colors, at=(20, 100)):
    until(lambda: all(ImageGrab.grab().getpixel((x, 30)) == color for x, color in zip(at, colors)))

app, gpu, red, blue = QtWidgets.QApplication([]), pumice.Device(validate=True), (255, 0, 0), (0, 0, 255)
top = QtWidgets.QWidget(geometry=QtCore.QRect(0, 0, 120, 60))
layout = QtWidgets.QHBoxLayout(top)
left, right = View((1, 0, 0, 1)), View((0, 0, 1, 0))
top.show()
shows(red, blue)
print(gpu.stats().objects.get("swapchain", 0))
in_a_frame(left, lambda: top.resize(400, 60))
shows(red, red, blue, at=(20, 100, 300))
in_a_frame(left, top.hide)
shows((0, 0, 0), (0, 0, 0))
top.show()
shows(red, red)

other = QtWidgets.QWidget(geometry=QtCore.QRect(410, 0, 60, 60))
other.show()
in_a_frame(right, lambda: QtWidgets.QHBoxLayout(other).addWidget(right.canvas))
shows(red, blue, at=(300, 440))
in_a_frame(right, right.canvas.close)
until(lambda: right.window.closed)
in_a_frame(left, top.close)
top.deleteLater()
app.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)
print(left.window.closed, "surface" in gpu.stats().objects)
"""


@pytest.mark.parametrize(("hidden", "swapchains"), [("", 2), (" VK_KHR_swapchain=0", 0)])
def test_qt_resizes_hides_moves_and_closes_canvases_in_mid_frame(simulated, display, run_script, hidden, swapchains):
    done = run_script(ROUGH_QT, env={"DISCRETE_REPORT": hidden})
    assert (done.stdout.splitlines(), done.stderr) == ([str(swapchains), "True False"], "")
