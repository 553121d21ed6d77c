"""Real windows, on a private X server."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

from frames.desktop_app import QUARTERS
from support.desktop import xdotool
from support.waiting import until

APP = Path(__file__).with_name("desktop_app.py")


def test_a_window_shows_its_picture_takes_input_and_survives_resizing(adapter, display, tmp_path):
    def state(*names):
        app.stdin.write("\n")
        app.stdin.flush()
        answer = json.loads(app.stdout.readline() or pytest.fail(app.stderr.read()))
        return [answer[name] for name in names]

    def wrong_pixels(width, height):
        """Those of the whole screen, but for the blend where the quarters meet."""
        screenshot = ImageGrab.grab(xdisplay=display)
        screenshot.save(tmp_path / f"{width}x{height}.png")
        expected = np.zeros((360, 480, 3), int)
        expected[:height, :width] = QUARTERS.repeat(height // 2, 0).repeat(width // 2, 1)
        wrong = abs(np.asarray(screenshot) - expected).max(axis=2) > 1
        wrong[height // 2 - 2 : height // 2 + 2] = wrong[:, width // 2 - 2 : width // 2 + 2] = False
        return wrong.sum()

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, APP], text=True, **pipes) as app:
        try:
            assert state("size") == [[200, 120]]
            window = xdotool("search", "--name", "Quarters")
            xdotool("windowmove", window, 0, 0, "windowfocus", window)
            until(lambda: wrong_pixels(200, 120), 0)
            for size in (440, 300), (90, 200):
                xdotool("windowsize", window, *size)
                until(lambda: wrong_pixels(*size), 0)  # noqa: B023
                assert state("size") == [list(size)]

            xdotool("mousemove", 10, 20)
            until(lambda: state("mouse"), [[10, 20]])
            xdotool("mousedown", 1, "mousemove", 40, 70, "keydown", "w")
            until(lambda: state("dragged", "held"), [[30, 50], ["left", "w"]])
            xdotool("mouseup", 1, "keyup", "w", "key", "--delay", 0, "space", "click", "--repeat", 2, "--delay", 1, 4)
            until(lambda: state("scrolled", "held"), [2, []])
            assert sorted(*state("presses")) == ["left", "space", "w"]

            xdotool("key", "Escape")
            assert (app.wait(20), app.stderr.read()) == (0, "")
        finally:
            app.kill()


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
