"""What a window shows its frames in. This one is a surface that something else looks after."""

from __future__ import annotations

import time

from pumice.frames.input import Input

CURSORS = ("normal", "hidden", "captured")


class Pane:
    """Has no events, and is as it was last told to be."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.input = Input()
        self.cursor = "normal"
        self.cursor_shape = "default"  # by CSS's names, while the cursor is "normal"
        self._size, self._clipboard, self._fullscreen = size, "", False

    def allows_this_thread(self) -> bool:
        return True

    def size(self) -> tuple[int, int]:
        return self._size

    def scale(self) -> float:
        return 1.0

    def visible(self) -> bool:
        return True

    def resize(self, size: tuple[int, int]) -> None:
        self._size = size

    def retitle(self, title: str) -> None:
        pass

    def clipboard(self) -> str:
        return self._clipboard

    def set_clipboard(self, text: str) -> None:
        self._clipboard = text

    def fullscreen(self) -> bool:
        return self._fullscreen

    def set_fullscreen(self, fullscreen: bool) -> None:
        self._fullscreen = fullscreen

    def set_cursor(self, cursor: str, shape: str) -> None:
        self.cursor, self.cursor_shape = cursor, shape

    def request_frame(self) -> None:
        """Asks a toolkit that draws only on demand for another frame."""

    def poll(self, wait: float) -> bool:
        """Takes events, waiting up to `wait` seconds for one. Returns whether the user still wants the window."""
        if wait:
            time.sleep(wait)
        return True

    def close(self) -> None:
        pass
