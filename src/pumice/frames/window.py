"""The window that users hold."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from pumice.arguments import check_bool, check_int, check_sequence
from pumice.errors import UnsupportedError, UsageError, choose, shown
from pumice.formats import Format
from pumice.frames.glfw_pane import GlfwPane
from pumice.frames.panes import CURSORS, Pane
from pumice.frames.presenter import Presenter, orphans
from pumice.submission.submitter import Submitter
from pumice.vulkan.swapchain import ensure_presents, native_surface

if TYPE_CHECKING:
    from pumice.commands.transfer.builtins import Builtins
    from pumice.frames.canvas.presenter import CanvasPresenter

    AnyPresenter = Presenter | CanvasPresenter

HANDLES = {
    "xlib": ("Display*", "Window"),
    "xcb": ("xcb_connection_t*", "xcb_window_t"),
    "wayland": ("wl_display*", "wl_surface*"),
    "win32": ("HINSTANCE", "HWND"),
    "metal": ("CAMetalLayer*",),
}


class Gpu(Protocol):
    """A `Device`, which lies in the layer above."""

    _submitter: Submitter
    _builtins: Builtins


class Window:
    """A window on the desktop, for `Device.frames`. Its input changes only when a frame begins.

    `size` is in the desktop's units, so the window has more pixels on a HiDPI display. With `srgb`, the frame's image
    takes linear colour and encodes it; without, it shows the numbers as they are.
    """

    def __init__(
        self,
        gpu: Gpu,
        size: Sequence[int] = (1280, 720),
        title: str = "Pumice",
        *,
        vsync: bool = True,
        srgb: bool = True,
        resizable: bool = True,
    ) -> None:
        submitter, options = _submitter_of(gpu), (check_bool("vsync", vsync), check_bool("srgb", srgb))
        ensure_presents(submitter.context)
        pane = GlfwPane(_size(submitter, size, 1), _text("title", title), check_bool("resizable", resizable))
        self._start(Presenter(submitter, pane, partial(pane.surface, submitter.context), *options), title)

    @classmethod
    def headless(cls, gpu: Gpu, size: Sequence[int] = (1280, 720), *, vsync: bool = True, srgb: bool = True) -> Self:
        """A real swapchain that shows nothing, for tests. It needs VK_EXT_headless_surface."""
        submitter = _submitter_of(gpu)
        return cls._around(submitter, size, partial(native_surface, submitter.context, "headless"), vsync, srgb)

    @classmethod
    def from_handles(
        cls, gpu: Gpu, system: str, *handles: int, size: Sequence[int], vsync: bool = True, srgb: bool = True
    ) -> Self:
        """Draws in another toolkit's window, which must stay open until this is closed. Input stays with the toolkit.

        `system` is "xlib" (Display*, Window), "xcb" (connection, window), "wayland" (display, surface), "win32"
        (HINSTANCE, HWND) or "metal" (CAMetalLayer*), and the handles are ints. Call `resize` when its size changes.
        """
        submitter, names = _submitter_of(gpu), choose("system", system, HANDLES)
        if len(handles) != len(names):
            raise TypeError(f"{system!r} takes {' and '.join(names)} as ints, not {shown(handles)}.")
        values = [check_int(name, handle, 1, (1 << 63) - 1) for name, handle in zip(names, handles, strict=True)]
        return cls._around(submitter, size, partial(native_surface, submitter.context, system, *values), vsync, srgb)

    @classmethod
    def from_canvas(cls, gpu: Gpu, canvas: Any, *, srgb: bool = True) -> Self:
        """Draws in a rendercanvas widget, with its input: Qt, wx, a notebook's or offscreen. They close together.

        The canvas's draw function takes one frame each time, with `next(frames)`. A plain loop also works.
        """
        submitter = _submitter_of(gpu)
        try:
            import rendercanvas  # noqa: F401
        except ImportError:
            raise UnsupportedError("from_canvas needs rendercanvas: pip install rendercanvas.") from None
        from pumice.frames.canvas.presenter import CanvasPresenter

        window = cls.__new__(cls)
        window._start(CanvasPresenter(submitter, gpu._builtins, canvas, check_bool("srgb", srgb)), "")
        return window

    @classmethod
    def _around(cls, submitter: Submitter, size: Any, surface: Callable[[], int], vsync: Any, srgb: Any) -> Self:
        window = cls.__new__(cls)
        pane = Pane(_size(submitter, size, 0))
        window._start(Presenter(submitter, pane, surface, check_bool("vsync", vsync), check_bool("srgb", srgb)), "")
        return window

    def _start(self, presenter: AnyPresenter, title: str) -> None:
        self._presenter, self._input, self._title = presenter, presenter.pane.input, title
        weakref.finalize(self, _dropped, presenter).atexit = False
        if threading.current_thread() is threading.main_thread():
            for _ in range(len(orphans)):
                orphans.pop(0).close()

    @property
    def size(self) -> tuple[int, int]:
        """In pixels, as are all sizes and positions here."""
        return self._pane().size()

    @property
    def scale(self) -> float:
        """Pixels for each of the desktop's units: 2 on many HiDPI displays."""
        return self._pane().scale()

    @property
    def format(self) -> Format:
        """The format of its frames' images."""
        return self._presenter.format.format

    @property
    def title(self) -> str:
        return self._title

    @title.setter
    def title(self, title: str) -> None:
        self._pane().retitle(_text("title", title))
        self._title = title

    @property
    def vsync(self) -> bool:
        """Whether frames wait for the display."""
        return self._presenter.vsync

    @vsync.setter
    def vsync(self, vsync: bool) -> None:
        self._presenter.vsync = check_bool("vsync", vsync)

    @property
    def fullscreen(self) -> bool:
        """Whether it covers its monitor. It can be set."""
        return self._pane().fullscreen()

    @fullscreen.setter
    def fullscreen(self, fullscreen: bool) -> None:
        if check_bool("fullscreen", fullscreen) != self.fullscreen:
            self._pane().set_fullscreen(bool(fullscreen))

    @property
    def cursor(self) -> str:
        """Can be set to "normal", "hidden" or "captured". When captured, only `mouse_delta` changes."""
        return self._presenter.pane.cursor

    @cursor.setter
    def cursor(self, cursor: str) -> None:
        if choose("cursor", cursor, dict.fromkeys(CURSORS, True)) and cursor != self.cursor:
            self._pane().set_cursor(cursor, self._pane().cursor_shape)

    @property
    def clipboard(self) -> str:
        """The text on the desktop's clipboard. It can be set."""
        return self._pane().clipboard()

    @clipboard.setter
    def clipboard(self, text: str) -> None:
        self._pane().set_clipboard(_text("clipboard", text))

    @property
    def mouse(self) -> tuple[float, float]:
        """The pointer's (x, y) from the top left corner."""
        return self._input.mouse

    @property
    def pixel(self) -> tuple[int, int]:
        """The pixel of the frame's image that is under the pointer, or nearest to it."""
        return self._input.pixel

    @property
    def mouse_delta(self) -> tuple[float, float]:
        """How far the pointer has moved since the last frame."""
        return self._input.mouse_delta

    @property
    def scroll(self) -> float:
        """The wheel's steps since the last frame. Up is positive."""
        return self._input.scroll

    @property
    def buttons(self) -> frozenset[str]:
        """Those of "left", "right", "middle", "back" and "forward" that are down."""
        return self._input.buttons.held

    @property
    def clicked(self) -> frozenset[str]:
        """The buttons that went down since the last frame."""
        return self._input.buttons.pressed

    @property
    def keys(self) -> frozenset[str]:
        """The keys that are down, by their places on a US keyboard: "w", "1", "space", "escape", "left_shift"."""
        return self._input.keys.held

    @property
    def pressed(self) -> frozenset[str]:
        """The keys that went down since the last frame."""
        return self._input.keys.pressed

    @property
    def repeated(self) -> frozenset[str]:
        """The held keys that have repeated since the last frame."""
        return self._input.repeated

    @property
    def text(self) -> str:
        """The characters typed since the last frame."""
        return self._input.text

    @property
    def dropped(self) -> tuple[Path, ...]:
        """The files dropped on it since the last frame."""
        return self._input.dropped

    @property
    def closed(self) -> bool:
        return not self._presenter.wanted

    def resize(self, size: Sequence[int]) -> None:
        """Asks for that many pixels, from the next frame on. Frames pause while a side is 0."""
        self._pane().resize(_size(self._presenter.submitter, size, 0))

    def close(self) -> None:
        """Ends its frame loop. A frame that has begun can still be finished."""
        self._presenter.dismiss()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._presenter.close()

    def __repr__(self) -> str:
        title = f'"{self.title}" ' if self.title else ""
        state = "(closed)" if self.closed else "×".join(map(str, self.size))
        return f"<Window {title}{state}>"

    def _pane(self) -> Pane:
        self._presenter.submitter.context.ensure()
        if self._presenter.closed:
            raise UsageError("This window is closed.")
        return self._presenter.pane


def _dropped(presenter: AnyPresenter) -> None:
    """The collector can run on any thread, and in the middle of a submit. Then closing is left for later."""
    if threading.current_thread() is threading.main_thread() and not presenter.submitter.lock._is_owned():  # type: ignore[attr-defined]
        presenter.close()
    elif not presenter.closed:
        orphans.append(presenter)


def _submitter_of(gpu: Any) -> Submitter:
    if not hasattr(gpu, "frames") or not isinstance(submitter := getattr(gpu, "_submitter", None), Submitter):
        raise TypeError(f"A window takes a Device first, not {shown(gpu)}.")
    submitter.context.ensure()
    return submitter


def _size(submitter: Submitter, size: Any, least: int) -> tuple[int, int]:
    most = submitter.context.limits["maxImageDimension2D"]
    width, height = (check_int("A window's size", side, least, most) for side in check_sequence("size", size, 2, 2))
    return width, height


def _text(parameter: str, text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{parameter} takes text, not {shown(text)}.")
    return text.encode(errors="replace").decode().replace("\0", " ")  # a file's name may not be valid Unicode
