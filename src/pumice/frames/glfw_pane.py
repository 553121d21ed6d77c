"""A window on the desktop, through GLFW."""

from __future__ import annotations

import ctypes
import os
import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from pumice.errors import UnsupportedError, UsageError
from pumice.frames.input import BUTTONS
from pumice.frames.panes import Pane
from pumice.vulkan import loader
from pumice.vulkan.context import Context
from pumice.vulkan.results import error_for

SHAPES = {
    "text": "IBEAM",
    "pointer": "HAND",
    "move": "RESIZE_ALL",
    "ew-resize": "HRESIZE",
    "ns-resize": "VRESIZE",
    "nesw-resize": "RESIZE_NESW",
    "nwse-resize": "RESIZE_NWSE",
    "not-allowed": "NOT_ALLOWED",
}


class GlfwPane(Pane):
    def __init__(self, size: tuple[int, int], title: str, resizable: bool) -> None:
        super().__init__(size)
        self._ensure_thread()
        self.glfw = glfw = _glfw()
        if hasattr(glfw, "init_vulkan_loader"):  # from GLFW 3.4. Its own search can find another loader, or none.
            glfw.init_vulkan_loader(loader.entry_point())
        _attempt("open a window, which needs a display", glfw.init)
        glfw.default_window_hints()
        glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
        glfw.window_hint(glfw.SCALE_TO_MONITOR, True)
        glfw.window_hint(glfw.RESIZABLE, resizable)
        self.window = _attempt("open a window", lambda: glfw.create_window(*size, title, None, None))
        self._windowed = (0, 0, *size)  # where it goes back to from full screen
        self._find_pointer()
        self.input.mouse = self._pointer
        glfw.set_cursor_pos_callback(self.window, self._on_move)
        glfw.set_cursor_enter_callback(self.window, lambda _, inside: None if inside else self.input.leave())
        glfw.set_scroll_callback(self.window, lambda _, left, up: self.input.turn_wheel(left, up))
        glfw.set_key_callback(self.window, self._on_key)
        glfw.set_char_callback(self.window, lambda _, code: self.input.type(chr(code)))
        glfw.set_mouse_button_callback(self.window, self._on_button)
        # The bindings' own wrapper raises on a file's name that isn't UTF-8.
        self._drop_callback = glfw._GLFWdropfun(self._on_drop)
        glfw._glfw.glfwSetDropCallback(self.window, self._drop_callback)

    def allows_this_thread(self) -> bool:
        return threading.current_thread() is threading.main_thread()

    def _ensure_thread(self) -> None:
        if not self.allows_this_thread():
            raise UsageError("GLFW allows windows on the main thread only. Move the other work to a thread instead.")

    def surface(self, context: Context) -> int:
        made = ctypes.c_uint64()
        instance = ctypes.c_void_p(context.instance.handle)
        place = ctypes.cast(ctypes.pointer(made), ctypes.POINTER(ctypes.c_void_p))
        with warnings.catch_warnings(record=True, action="always") as causes:
            if result := self.glfw.create_window_surface(instance, self.window, None, place):
                error = error_for(result, "make a surface for the window")
                raise type(error)(f"{error} {_reasons(causes)}")
        return made.value

    def size(self) -> tuple[int, int]:
        width, height = self.glfw.get_framebuffer_size(self.window)
        return width, height

    def scale(self) -> float:
        return float(self.glfw.get_window_content_scale(self.window)[0])

    def visible(self) -> bool:
        return not self.glfw.get_window_attrib(self.window, self.glfw.ICONIFIED)

    def resize(self, size: tuple[int, int]) -> None:
        self._ensure_thread()
        if not all(size):
            raise UsageError(f"A window on the desktop can't have the size {size}.")
        ratio = self._in_pixels(1, 1)[0]
        self.glfw.set_window_size(self.window, *(max(1, round(side / ratio)) for side in size))

    def retitle(self, title: str) -> None:
        self._ensure_thread()
        self.glfw.set_window_title(self.window, title)

    def clipboard(self) -> str:
        self._ensure_thread()
        with warnings.catch_warnings(action="ignore"):  # that it is empty, or holds no text
            text: bytes = self.glfw.get_clipboard_string(None) or b""
        return text.decode(errors="replace")

    def set_clipboard(self, text: str) -> None:
        self._ensure_thread()
        self.glfw.set_clipboard_string(None, text)

    def fullscreen(self) -> bool:
        return bool(self.glfw.get_window_monitor(self.window))

    def set_fullscreen(self, fullscreen: bool) -> None:
        """It keeps the monitor's video mode."""
        self._ensure_thread()
        glfw = self.glfw
        if not fullscreen:
            glfw.set_window_monitor(self.window, None, *self._windowed, glfw.DONT_CARE)
            return
        with warnings.catch_warnings(action="ignore"):  # that Wayland tells no window where it is
            self._windowed = (*glfw.get_window_pos(self.window), *glfw.get_window_size(self.window))
        if not (monitors := glfw.get_monitors()):
            raise UnsupportedError("Can't go full screen, since no monitor is connected.")
        monitor = max(monitors, key=self._overlap)
        mode = glfw.get_video_mode(monitor)
        glfw.set_window_attrib(self.window, glfw.AUTO_ICONIFY, False)  # when another monitor's window is clicked
        glfw.set_window_monitor(self.window, monitor, 0, 0, *mode.size, mode.refresh_rate)

    def _overlap(self, monitor: Any) -> int:
        x, y, width, height = self._windowed
        (left, top), (across, down) = self.glfw.get_monitor_pos(monitor), self.glfw.get_video_mode(monitor).size
        shared = min(x + width, left + across) - max(x, left), min(y + height, top + down) - max(y, top)
        return int(max(shared[0], 0) * max(shared[1], 0))

    def set_cursor(self, cursor: str, shape: str) -> None:
        self._ensure_thread()
        glfw = self.glfw
        if shape != self.cursor_shape:
            glfw.set_cursor(self.window, _standard_cursor(shape))
        hidden = cursor == "hidden" or shape == "none"
        mode = glfw.CURSOR_DISABLED if cursor == "captured" else glfw.CURSOR_HIDDEN if hidden else glfw.CURSOR_NORMAL
        glfw.set_input_mode(self.window, glfw.CURSOR, mode)
        if "captured" in (cursor, self.cursor) and cursor != self.cursor:
            self._find_pointer()
        super().set_cursor(cursor, shape)

    def poll(self, wait: float) -> bool:
        self._ensure_thread()
        if wait:
            self.glfw.wait_events_timeout(wait)
        else:
            self.glfw.poll_events()
        return not self.glfw.window_should_close(self.window)

    def close(self) -> None:
        self.glfw.destroy_window(self.window)

    def _in_pixels(self, x: float, y: float) -> tuple[float, float]:
        """On macOS and Wayland, GLFW measures windows in units that are larger than a pixel."""
        units = self.glfw.get_window_size(self.window)[0]
        pixels = self.size()[0]
        ratio = pixels / units if pixels and units else 1
        return x * ratio, y * ratio

    def _find_pointer(self) -> None:
        self._pointer = self._in_pixels(*self.glfw.get_cursor_pos(self.window))
        self.input.place(*self._pointer)

    def _on_move(self, window: Any, x: float, y: float) -> None:
        before, self._pointer = self._pointer, self._in_pixels(x, y)
        if self.cursor == "captured":
            self.input.move_by(self._pointer[0] - before[0], self._pointer[1] - before[1])
        else:
            self.input.move(*self._pointer)

    def _on_key(self, window: Any, key: int, scancode: int, action: int, modifiers: int) -> None:
        if name := _key_names().get(key):
            if action == self.glfw.REPEAT:
                self.input.repeat(name)
            else:
                self.input.key(name, action == self.glfw.PRESS)

    def _on_drop(self, window: Any, count: int, paths: Any) -> None:
        for path in paths[:count]:
            self.input.drop(os.fsdecode(path))

    def _on_button(self, window: Any, button: int, action: int, modifiers: int) -> None:
        if button < len(BUTTONS):
            self.input.button(BUTTONS[button], action == self.glfw.PRESS)


def _glfw() -> Any:
    try:
        import glfw
    except ImportError as error:
        raise UnsupportedError(f"A window needs GLFW: pip install glfw. Importing it said: {error}") from None
    return glfw


@cache
def _key_names() -> dict[int, str]:
    names = [name for name in vars(_glfw()) if name.startswith("KEY_") and name not in ("KEY_LAST", "KEY_UNKNOWN")]
    return {getattr(_glfw(), name): name.removeprefix("KEY_").lower() for name in names}


@cache
def _standard_cursor(shape: str) -> Any:
    """The arrow, where GLFW or the desktop's theme lacks that shape."""
    if (number := getattr(_glfw(), f"{SHAPES.get(shape)}_CURSOR", None)) is None:
        return None
    with warnings.catch_warnings(action="ignore"):
        return _glfw().create_standard_cursor(number)


def _attempt(action: str, call: Callable[[], Any]) -> Any:
    """GLFW's bindings give the cause of a failure as a warning."""
    with warnings.catch_warnings(record=True, action="always") as causes:
        if result := call():
            return result
    raise UnsupportedError(
        f"Can't {action}. {_reasons(causes)} Without one, draw to an image in gpu.frames() and save it."
    )


def _reasons(causes: list[warnings.WarningMessage]) -> str:
    return f"GLFW says: {'; '.join(str(cause.message) for cause in causes) or 'nothing'}."
