"""examples/editor.py and examples/editor_qt.py, with real clicks, typing and resizing."""

from pathlib import Path

import numpy as np
import pytest

from support.desktop import running, screenshot, xdotool
from support.lacking import needs_qt
from support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"
SIZE = (480, 360)


@pytest.mark.parametrize(
    ("script", "editor"), [("editor", "editor"), pytest.param("editor_qt", "main.editor", marks=needs_qt)]
)
def test_picking_typing_the_wireframe_switch_and_resizing(script, editor, display):
    def click(x, y):
        xdotool("mousemove", round(x), round(y + top), "click", 1)

    def place_of(shape):
        size = np.array(app.ask(f"{editor}.scene.color.size"))
        point = app.ask(f"{editor}.scene.camera({size.tolist()}) @ [*{editor}.scene.shapes[{shape}]['position'], 1]")
        return (np.divide(point[:2], point[3]) + 1) / 2 * size

    def patch(shape):
        x, y = place_of(shape).astype(int)
        return screenshot()[top + y - 12 : top + y + 12, x - 12 : x + 12].reshape(-1, 3)

    def filled(shape, channel):
        """The share of the middle of a shape that has its colour."""
        pixels = patch(shape)
        return (pixels[:, channel] > np.delete(pixels, channel, axis=1).max(axis=1) + 25).mean()

    with running(EXAMPLES / f"{script}.py", "^Editor") as app:
        xdotool("windowsize", app.window, *SIZE)
        until(lambda: app.ask(f"{editor}.scene.color.size[0]"), SIZE[0])
        top = app.ask("main.centralWidget().y()") if script == "editor_qt" else 0
        until(lambda: (filled(2, 1), filled(3, 2)), (1, 1))
        before = patch(3).mean()

        click(*place_of(3))
        until(lambda: app.ask(f"{editor}.selected"), 4)
        until(lambda: patch(3).mean() > before + 15)
        until(lambda: screenshot()[top + 97, 26].tolist(), [64, 128, 242])  # its colour is in the panel
        click(110, 72)
        until(lambda: app.ask(f"{editor}.ui._imgui.get_io().want_text_input"))
        xdotool("keydown", "ctrl", "key", "a", "keyup", "ctrl", "type", "Big stone!")  # ctrl+a lets go of ctrl first
        xdotool("key", "BackSpace", "Return")
        until(lambda: app.ask(f"{editor}.scene.names[3], {editor}.selected"), ["Big stone", 4])

        click(25, 46)
        until(lambda: 0.05 < filled(2, 1) < 0.9)
        if script == "editor_qt":
            assert app.ask("main.wireframe.isChecked(), main.statusBar().currentMessage()") == [True, "Big stone"]
        click(*((30, -top / 2) if script == "editor_qt" else (25, 46)))
        until(lambda: filled(2, 1), 1)

        xdotool("windowsize", app.window, 440, 280)
        until(lambda: app.ask(f"{editor}.scene.color.size[0]"), 440)
        until(lambda: (filled(2, 1), screenshot()[280:].any()), (1, False))
        click(*place_of(2))
        until(lambda: app.ask(f"{editor}.selected"), 3)
        xdotool("mousedown", 3, "mousemove_relative", 75, 0)
        until(lambda: round(app.ask(f"{editor}.scene.yaw"), 3), -0.2)
        xdotool("mouseup", 3)
        app.ask("main.close()" if script == "editor_qt" else "window.close()")
        app.ends_cleanly()
