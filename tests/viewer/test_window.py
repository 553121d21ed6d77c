"""`pumice view` in a real window."""

import subprocess
import sys
import time

import numpy as np
from PIL import ImageGrab

from support.desktop import xdotool
from support.waiting import until

# The command with a small field, half of whose tiles wait until stdin is closed.
APP = """
import sys, threading
from pumice.cli import main
from pumice.viewer import cubes, tiles

go, paint = threading.Event(), tiles.paint
threading.Thread(target=lambda: (sys.stdin.read(), go.set()), daemon=True).start()
tiles.paint = lambda n, *glaze, framed: (n < 10 or go.wait()) and paint(n, *glaze, framed)
cubes.REACH, cubes.TILES = 5, 20
sys.exit(main(["view", "--size", "200x120", "--validate"]))
"""
BAR = (255, 170, 60)


def test_it_streams_behind_a_bar_then_orbits_and_resizes(adapter, display, tmp_path):
    def screen():
        time.sleep(0.05)
        return ImageGrab.grab()

    def bar_length():
        return (np.asarray(screen())[109] == BAR).all(1).sum()

    def glows(x, y):
        return np.asarray(screen())[y - 6 : y + 6, x - 6 : x + 6, 0].mean() > 150

    with subprocess.Popen([sys.executable, "-c", APP], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as app:
        try:
            window = xdotool("search", "--sync", "--onlyvisible", "--name", "Pumice")
            xdotool("windowmove", window, 0, 0, "windowfocus", window, "mousemove", 100, 60)
            until(bar_length, 120 * 10 // 29)  # ten of the 20 tiles and 9 lanterns
            assert not glows(100, 33)  # the large lantern
            screen().save(tmp_path / "loading.png")
            app.stdin.close()
            until(bar_length, 0)
            until(lambda: glows(100, 33))

            xdotool("windowsize", window, 400, 300)
            until(lambda: screen().getbbox(), (0, 0, 400, 300))
            until(lambda: glows(200, 84))
            screen().save(tmp_path / "resized.png")
            xdotool("mousedown", 1, "mousemove", 100, 260)
            until(lambda: glows(200, 84), False)
            screen().save(tmp_path / "from above.png")

            xdotool("mouseup", 1, "key", "Escape")
            assert app.wait(20) == 0, app.stderr.read()
        finally:
            app.kill()
