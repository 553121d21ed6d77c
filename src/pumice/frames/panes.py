"""What a window shows its frames in: one of GLFW's windows, or a surface that something else looks after."""

from __future__ import annotations

import ctypes
import threading
import time
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from pumice.errors import UnsupportedError, UsageError
from pumice.frames.input import Input
from pumice.vulkan import loader
from pumice.vulkan.context import Context
from pumice.vulkan.results import error_for

BUTTONS = ("left", "right", "middle", "back", "forward")


class Pane:
    """Has no events, and the size that it was last told."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.input = Input()
        self._size = size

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

    def poll(self, wait: float) -> bool:
        """Takes events, waiting up to `wait` seconds for one. Returns whether the user still wants the window."""
        if wait:
            time.sleep(wait)
        return True

    def close(self) -> None:
        pass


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
        self.input.mouse = self._in_pixels(*glfw.get_cursor_pos(self.window))
        glfw.set_cursor_pos_callback(self.window, lambda _, x, y: self.input.move(*self._in_pixels(x, y)))
        glfw.set_scroll_callback(self.window, lambda _, across, up: self.input.turn_wheel(up))
        glfw.set_key_callback(self.window, self._on_key)
        glfw.set_mouse_button_callback(self.window, self._on_button)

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

    def _on_key(self, window: Any, key: int, scancode: int, action: int, modifiers: int) -> None:
        if action != self.glfw.REPEAT and key in _key_names():
            self.input.keys.change(_key_names()[key], action == self.glfw.PRESS)

    def _on_button(self, window: Any, button: int, action: int, modifiers: int) -> None:
        if button < len(BUTTONS):
            self.input.buttons.change(BUTTONS[button], action == self.glfw.PRESS)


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
