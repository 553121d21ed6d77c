"""Shows four coloured quarters, and answers each line of its input with what the window has seen."""

import json
import select
import sys

import numpy as np

import pumice

QUARTERS = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (200, 120, 40)]])

if __name__ == "__main__":
    with pumice.Device(validate=True) as gpu, pumice.Window(gpu, (200, 120), "Quarters é") as window:
        target = gpu.image(QUARTERS.repeat(80, 0).repeat(80, 1), "r8g8b8a8_srgb")
        moved, scrolled, presses = np.zeros(2), 0, []
        for frame in gpu.frames(window):
            if "escape" in window.keys:
                window.close()
            with frame.commands() as cmd:
                cmd.blit(target, frame.image)
            moved += window.mouse_delta if "left" in window.buttons else 0
            scrolled += window.scroll
            presses += [*window.pressed, *window.clicked]
            if select.select([sys.stdin], [], [], 0.01)[0] and sys.stdin.readline():
                state = {"size": frame.size, "mouse": window.mouse, "dragged": moved.tolist(), "scrolled": scrolled}
                state |= {"held": sorted(window.keys | window.buttons), "presses": presses}
                print(json.dumps(state), flush=True)
