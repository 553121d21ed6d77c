"""What any rendercanvas widget gives. The panes for Qt and wx ask their toolkit for the rest."""

from __future__ import annotations

import ctypes
import math
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from rendercanvas import CursorShape

from pumice.errors import UnsupportedError, UsageError
from pumice.frames.canvas import keys
from pumice.frames.input import BUTTONS
from pumice.frames.panes import Pane

Handles = tuple[str, int, int]  # a window system, and what `native_surface` takes for it
REPEAT_DELAY, REPEAT_INTERVAL = 0.5, 1 / 30  # seconds


class CanvasPane(Pane):
    WHEEL_STEP = 100
    EVENTS: tuple[str, ...] = (
        "key_down",
        "key_up",
        "char",
    )  # those that it takes from rendercanvas, beside the mouse's

    def __init__(self, canvas: Any) -> None:
        super().__init__((0, 0))
        self.canvas = canvas
        self.loop = canvas._rc_canvas_group and canvas._rc_canvas_group.get_loop()  # none, if it is offscreen
        self.losing_handles: Callable[[], None] = lambda: None  # called while the native window still exists
        self._thread = threading.current_thread()
        self._pointer: tuple[float, float] | None = None
        self._warping = False
        self._repeating: tuple[str, float] | None = None  # a key, and when it is next due
        self._held: dict[object, str] = {}  # by the toolkit's own code, since a modifier may change a held key's name
        canvas.add_event_handler(
            self._on_pointer, "pointer_down", "pointer_up", "pointer_move", "pointer_leave", "wheel"
        )
        if self.EVENTS:
            canvas.add_event_handler(self._on_event, *self.EVENTS)
        if hasattr(canvas, "on_msg"):  # a notebook's widget, whose loss of focus rendercanvas doesn't pass on
            canvas.on_msg(self._on_message)

    def handles(self) -> Handles | None:
        """Those of its native window, if it has one that Vulkan can present to."""
        return handles_in(self.canvas._rc_get_present_info(["screen"]))

    def in_event_loop(self) -> bool:
        """Whether the toolkit's own loop is running, which then must be neither entered again nor kept waiting."""
        return False

    def take_events(self) -> None:
        self.canvas._process_events()

    def warp(self, x: float, y: float) -> None:
        """Moves the pointer, in the canvas's logical units."""

    def capture(self, captured: bool) -> None:
        self._refuse("capture the cursor")

    def set_fullscreen(self, fullscreen: bool) -> None:
        self._refuse("go full screen")
        super().set_fullscreen(fullscreen)

    def _refuse(self, action: str) -> None:
        if self.loop:  # an offscreen canvas is for tests, which should run what a real one would
            raise UnsupportedError(f"Can't {action} in a {type(self.canvas).__name__}. That takes Qt, wx or a Window.")

    def allows_this_thread(self) -> bool:
        return not self.loop or threading.current_thread() is self._thread

    def ensure_thread(self) -> None:
        if not self.allows_this_thread():
            raise UsageError("A canvas belongs to its toolkit's thread. Move the other work to a thread instead.")

    def size(self) -> tuple[int, int]:
        width, height = self.canvas.get_physical_size()
        return width, height

    def scale(self) -> float:
        return float(self.canvas.get_pixel_ratio())

    def resize(self, size: tuple[int, int]) -> None:
        self.ensure_thread()
        if not all(size):
            raise UsageError(f"A canvas can't have the size {size}.")
        self.canvas.set_logical_size(size[0] / self.scale(), size[1] / self.scale())

    def retitle(self, title: str) -> None:
        self.ensure_thread()
        self.canvas.set_title(title)

    def set_cursor(self, cursor: str, shape: str) -> None:
        self.ensure_thread()
        if (cursor == "captured") != (self.cursor == "captured"):
            self.capture(cursor == "captured")
            if cursor != "captured":
                self.warp(*(at / self.scale() for at in self.input.mouse))
            self._pointer, self._warping = None, False
        self.canvas.set_cursor("none" if cursor != "normal" else shape if shape in CursorShape else "default")
        super().set_cursor(cursor, shape)

    def request_frame(self) -> None:
        self.canvas.request_draw()

    def poll(self, wait: float) -> bool:
        super().poll(wait)
        self.take_events()
        return not self.canvas.get_closed()

    def begin_frame(self, size: tuple[int, int]) -> None:
        if self._repeating and (now := time.monotonic()) >= self._repeating[1]:
            self.input.repeat(self._repeating[0])
            self._repeating = self._repeating[0], now + REPEAT_INTERVAL
        self.input.latch(size)
        if self.input.events or self.input.keys.held or self.input.buttons.held:
            self.request_frame()  # to act on what is held, and to show what this frame reads

    def close(self) -> None:
        self.canvas.close()

    def press(self, code: object, name: str | None, repeat: bool = False) -> None:
        if name := self._held.get(code, name):
            self._held[code] = name
            self.input.repeat(name) if repeat else self.input.key(name, True)
        self.request_frame()

    def release(self, code: object) -> None:
        if name := self._held.pop(code, None):
            self.input.key(name, False)
        self.request_frame()

    def type(self, text: str | None) -> None:
        if text := "".join(letter for letter in text or "" if letter >= " " and letter != "\x7f"):
            self.input.type(text)
            self.request_frame()

    def lose_focus(self) -> None:
        """No release will come for the keys that are down."""
        self.flush()
        self._repeating = None
        for code in list(self._held):
            self.release(code)

    def flush(self) -> None:
        """Takes the events that rendercanvas has queued, which came before one that is straight from the toolkit."""
        self.canvas._events.flush()

    def _on_message(self, widget: object, content: dict[str, Any], buffers: object) -> None:
        if content.get("type") == "focus_out":
            self.lose_focus()

    def _on_event(self, event: dict[str, Any]) -> None:
        if event["event_type"] == "char":
            if not event.get("is_composing"):
                self.type(event["data"])
            return
        name = keys.by_name(event["key"])
        if event["event_type"] == "key_up":
            # With another layout, Shift can rename a key while it is held. A key that sticks would be worse.
            unknown = [held for held in self._held.values() if held not in keys.MODIFIERS.values()]
            for code in [name] if name in self._held else unknown:
                self.release(code)
        elif name:
            self.press(name, name)
            self._repeating = name, time.monotonic() + REPEAT_DELAY  # rendercanvas drops the system's repeats
        if self._repeating and self._repeating[0] not in self._held:
            self._repeating = None

    def _on_pointer(self, event: dict[str, Any]) -> None:
        kind = event["event_type"]
        self.request_frame()
        if kind == "pointer_leave":
            self.input.leave()
            return
        self._move(event["x"] * self.scale(), event["y"] * self.scale())
        if kind == "wheel":
            self.input.turn_wheel(-event["dx"] / self.WHEEL_STEP, -event["dy"] / self.WHEEL_STEP)
        elif kind != "pointer_move" and 1 <= event["button"] <= len(BUTTONS):
            self.input.button(BUTTONS[event["button"] - 1], kind != "pointer_up")

    def _move(self, x: float, y: float) -> None:
        before, self._pointer = self._pointer, (x, y)
        if self.cursor != "captured":
            (self.input.place if before is None else self.input.move)(x, y)
            return
        # The toolkits have no relative motion, so the pointer is brought back to the middle whenever it strays.
        # Events from before that may still be on their way: those are the ones nearer to where it was.
        logical = [side // 2 for side in self.canvas.get_logical_size()]
        middle = logical[0] * self.scale(), logical[1] * self.scale()
        if before and self._warping and math.dist(self._pointer, middle) < math.dist(self._pointer, before):
            before, self._warping = middle, False
        if before:
            self.input.move_by(x - before[0], y - before[1])
        if math.dist(self._pointer, middle) > min(middle) / 2:
            self._warping = True
            self.warp(*logical)


def handles_in(info: dict[str, Any] | None) -> Handles | None:
    """From what rendercanvas tells a context. On macOS that is a view, where Vulkan needs a layer."""
    if not info or not info.get("window"):
        return None
    if sys.platform == "win32":
        return "win32", ctypes.pythonapi._handle, info["window"]  # any module of this process will do
    system = {"x11": "xlib", "wayland": "wayland"}.get(info.get("platform", ""))
    return (system, info["display"], info["window"]) if system else None
