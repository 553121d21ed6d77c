"""Shows four coloured quarters, and adds up what the window sees. Its argument picks the kind of window."""

import sys

import numpy as np

import pumice

QUARTERS = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (200, 120, 40)]])
seen = {"moved": np.zeros(2), "scrolled": 0, "presses": [], "text": "", "repeats": [], "dropped": []}


def draw(frame):
    if "escape" in window.keys:
        window.close()
    with frame.commands() as cmd:
        cmd.blit(target, frame.image)
    seen["size"], seen["held"] = frame.size, sorted(window.keys | window.buttons)
    seen["moved"] += window.mouse_delta if "left" in window.buttons or window.cursor == "captured" else 0
    seen["scrolled"] += window.scroll
    seen["presses"] += [*window.pressed, *window.clicked]
    seen["text"] += window.text
    seen["repeats"] += window.repeated
    seen["dropped"] += map(str, window.dropped)


if __name__ == "__main__":
    toolkit, _, method = sys.argv[1].partition("-")
    with pumice.Device() as gpu:
        target = gpu.image(QUARTERS.repeat(80, 0).repeat(80, 1), "r8g8b8a8_srgb")
        if toolkit == "own":
            window = pumice.Window(gpu, (200, 120), "Quarters é")
        else:
            backend = __import__(f"rendercanvas.{toolkit}", fromlist=["loop"])
            options = {"size": (200, 120), "title": "Quarters é", "update_mode": "continuous", "max_fps": 100}
            canvas = backend.RenderCanvas(present_method=method or None, **options)
            window = pumice.Window.from_canvas(gpu, canvas)
        frames = gpu.frames(window)
        if toolkit == "own" or "for" in sys.argv:
            for frame in frames:
                draw(frame)
        else:
            canvas.request_draw(lambda: draw(next(frames)))
            backend.loop.run()
