"""Real windows, on a private X server."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from frames.desktop_app import QUARTERS
from support.desktop import running, screenshot, xdotool
from support.lacking import needs_qt
from support.waiting import until

APP = Path(__file__).with_name("desktop_app.py")
OWN = pytest.param("own", marks=pytest.mark.gpu)
WX = ["wx"] * bool(importlib.util.find_spec("wx"))  # it has no wheels for Linux
QT = [pytest.param(kind, marks=needs_qt) for kind in ("pyside6", "pyside6-bitmap", "pyside6-bitmap for")]
DRAG = """
import sys
from PySide6 import QtCore, QtGui, QtWidgets

class Source(QtWidgets.QWidget):
    def mouseMoveEvent(self, event):
        drag, data = QtGui.QDrag(self), QtCore.QMimeData()
        data.setUrls([QtCore.QUrl.fromLocalFile(path) for path in sys.argv[1:]])
        drag.setMimeData(data)
        drag.exec()

app = QtWidgets.QApplication([])
app.clipboard().setText("from outside: \\u4e16")
source = Source(windowTitle="Source", geometry=QtCore.QRect(300, 200, 100, 100))
source.show()
app.exec()
"""


def wrong_pixels(width, height):
    """Those of the whole screen, but for the blend where the quarters meet."""
    expected = np.zeros((360, 480, 3), int)
    expected[:height, :width] = QUARTERS.repeat(height // 2, 0).repeat(width // 2, 1)
    wrong = abs(screenshot() - expected).max(axis=2) > 1
    wrong[height // 2 - 2 : height // 2 + 2] = wrong[:, width // 2 - 2 : width // 2 + 2] = False
    return wrong.sum()


@pytest.mark.parametrize("kind", [OWN, *QT, "glfw", *WX])
def test_a_window_shows_its_picture_takes_input_and_survives_resizing(kind, display):
    def seen(*names):
        return app.ask(f"[seen.get(name) for name in {names}]")

    with running(APP, "Quarters", *kind.split()) as app:
        until(lambda: wrong_pixels(200, 120), 0)
        assert app.ask("'swapchain' in gpu.stats().objects") == ("bitmap" not in kind and kind != "wx")
        for size in (440, 300), (130, 200):  # Windows makes none narrower than its buttons
            xdotool("windowsize", app.window, *size)
            until(lambda: (wrong_pixels(*size), *seen("size")), (0, list(size)))  # noqa: B023

        xdotool("mousemove", 10, 20)
        until(lambda: app.ask("window.mouse, window.pixel"), [[10, 20], [10, 20]])
        xdotool("mousedown", 1, "mousemove", 140, 70, "keydown", "w")
        until(lambda: seen("moved", "held"), [[130, 50], ["left", "w"]])
        assert app.ask("window.pixel") == [129, 70]
        until(lambda: seen("repeats")[0][:2], ["w", "w"])
        xdotool("mousemove", 40, 70, "mouseup", 1, "keyup", "w", "key", "--delay", 0, "space")
        xdotool("click", "--repeat", 2, "--delay", 1, 4)
        until(lambda: seen("scrolled", "held"), [2, []])
        assert sorted(*seen("presses")) == ["left", "space", "w"]

        app.ask("seen.update(text='', presses=[])")
        xdotool("key", "--delay", 0, "shift+1", "ctrl+c", "Return", "BackSpace", "shift+a", "b")
        until(lambda: seen("text", "held"), ["!Ab", []])
        assert set(*seen("presses")) == {"1", "a", "b", "c", "enter", "backspace", "left_shift", "left_control"}

        xdotool("key", "Escape")
        app.ends_cleanly()


@needs_qt
@pytest.mark.parametrize("kind", ["own", "pyside6", *WX])
def test_the_clipboard_dropped_files_a_captured_cursor_and_full_screen(kind, display, tmp_path):
    paths = [str(tmp_path / name) for name in ("a b.png", "é%世.txt")]
    with running(APP, "Quarters", kind) as app:
        assert app.ask("window.clipboard") == ""
        assert app.ask("setattr(window, 'clipboard', '\\xe9\\U0001f600') or window.clipboard") == "é😀"
        with subprocess.Popen([sys.executable, "-c", DRAG, *paths]) as source:
            try:
                xdotool("search", "--sync", "--onlyvisible", "--name", "Source")
                until(lambda: app.ask("window.clipboard"), "from outside: 世")

                def drag():
                    xdotool("mousemove", 350, 250, "mousedown", 1)
                    for x, y in (330, 230), (150, 100), (100, 60):
                        xdotool("mousemove", x, y, "sleep", 0.1)
                    xdotool("mouseup", 1, "sleep", 0.1)
                    return app.ask("seen['dropped'][:2]")

                until(drag, paths)
            finally:
                source.kill()

        xdotool("windowfocus", app.window, "mousemove", 90, 50)
        until(lambda: app.ask("window.mouse"), [90, 50])
        app.ask("setattr(window, 'cursor', 'captured')")

        def nudge():
            before = app.ask("seen['moved']")
            xdotool("mousemove_relative", "--", 20, -10, "sleep", 0.05)
            return np.subtract(app.ask("seen['moved']"), before).tolist()

        for _ in range(12):  # which is further than the window is wide
            until(nudge, [20, -10])
        assert app.ask("window.cursor, window.mouse") == ["captured", [90, 50]]
        app.ask("setattr(window, 'cursor', 'normal')")
        until(lambda: xdotool("getmouselocation").split()[:2], ["x:90", "y:50"])

        for fullscreen, size in (True, (480, 360)), (False, (200, 120)):
            assert app.ask(f"setattr(window, 'fullscreen', {fullscreen}) or window.fullscreen") == fullscreen
            if kind == "own":  # the toolkits leave it to a window manager
                until(lambda: wrong_pixels(*size), 0)  # noqa: B023
        app.ask("window.close()")
        app.ends_cleanly()


def test_another_toolkits_window_and_the_close_button(simulated, display, run_script):
    script = """
import threading
import glfw, pumice
from PIL import ImageGrab

with pumice.Device(validate=True) as gpu:
    with pumice.Window(gpu, (40, 30)) as own:
        own.title = "bad \\udcff\\0name"
        for frame in gpu.frames(own):
            own.resize((60, 50))
            if frame.size == (60, 50):
                glfw.set_window_should_close(own._presenter.pane.window, True)
        print(own.closed, "surface" in gpu.stats().objects)

    def open_one():
        try:
            pumice.Window(gpu)
        except pumice.UsageError as error:
            print("main thread" in str(error))

    thread = threading.Thread(target=open_one)
    thread.start()
    thread.join()

    theirs = glfw.create_window(50, 40, "Theirs", None, None)
    glfw.set_window_pos(theirs, 0, 0)
    handles = glfw.get_x11_display(), glfw.get_x11_window(theirs)
    with pumice.Window.from_handles(gpu, "xlib", *handles, size=(50, 40)) as window:
        for frame in gpu.frames(window, count=500):
            with frame.commands() as cmd:
                cmd.clear(frame.image, (1, 0.5, 0, 1))
            if any(pixel := ImageGrab.grab().getpixel((49, 39))):
                break
        print(frame.size, pixel[0], pixel[1] in (187, 188, 189), pixel[2])
"""
    done = run_script(script)
    assert (done.stdout.splitlines(), done.stderr) == (["True False", "True", "(50, 40) 255 True 0"], "")


def test_with_no_display_the_error_says_so(simulated, run_script, monkeypatch, tmp_path):
    for name in "DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE":
        monkeypatch.delenv(name, raising=False)
    done = run_script("import pumice; pumice.Window(pumice.Device())", env={"XDG_RUNTIME_DIR": str(tmp_path)}, status=1)
    assert "UnsupportedError: Can't open a window, which needs a display" in done.stderr
    assert "Warning" not in done.stderr


def test_glfw_gets_our_loader_and_gives_its_reason(simulated, display, run_script):
    script = """
import ctypes, pumice
from pumice.vulkan import loader

gpu = pumice.Device()
finds_nothing = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(lambda instance, name: None)
loader.entry_point = lambda: ctypes.cast(finds_nothing, ctypes.c_void_p).value
pumice.Window(gpu, (8, 8))
"""
    last = run_script(script, status=1).stderr.splitlines()[-1]
    assert "make a surface for the window" in last and "GLFW says" in last and "vkEnumerateInstanceExt" in last
