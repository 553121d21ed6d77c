"""Gets each frame an image, and shows it in a rendercanvas widget.

The toolkit may resize, hide or destroy its window at any time, even from the middle of a frame. So a frame draws to an
image of its own, which nothing can take away. Presenting blits that to a swapchain, acquired for just that moment, or
reads it back and hands it to the toolkit once it has arrived.

A frame is taken either in the canvas's draw function, which must never wait, or by a loop of the user's. That loop
then takes the toolkit's events, as it does GLFW's.
"""

from __future__ import annotations

import contextlib
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from rendercanvas import BaseRenderCanvas
from rendercanvas.contexts import BaseContext, BitmapContext

from pumice import formats
from pumice.arrays import Array
from pumice.commands.command_list import Commands
from pumice.commands.transfer.builtins import Builtins
from pumice.errors import DeviceLostError, Error, OutOfMemoryError, UnsupportedError, UsageError, ValidationError, shown
from pumice.frames.canvas.pane import CanvasPane, Handles
from pumice.frames.panes import Pane
from pumice.frames.presenter import EXPIRED, PAUSE, Presenter
from pumice.resources.image import Image
from pumice.resources.image_creation import ImageOptions, new_image
from pumice.resources.resource import backing_of
from pumice.submission.submitter import Submitter
from pumice.vulkan.swapchain import native_surface

REFRESH = 1 / 60  # seconds between the frames of a loop that has no swapchain to pace it
OPAQUE = np.array([0, 0, 0, 255], np.uint8).view(np.uint32)[0]
Result = dict[str, Any]  # of a present, as rendercanvas takes it


class CanvasPresenter:
    def __init__(self, submitter: Submitter, builtins: Builtins, canvas: Any, srgb: bool) -> None:
        if not isinstance(canvas, BaseRenderCanvas):
            raise TypeError(f"from_canvas takes a canvas from rendercanvas, not {shown(canvas)}.")
        canvas = getattr(canvas, "_subwidget", canvas)
        if canvas.get_closed():
            raise UsageError("That canvas is closed.")
        if canvas._canvas_context is not None:
            raise UsageError("That canvas already has a window, or another library's context. Make a new canvas.")
        self.submitter, self.builtins, self.vsync = submitter, builtins, bool(canvas._vsync)
        self.format = formats.info("r8g8b8a8_srgb" if srgb else "r8g8b8a8_unorm")
        self.wanted, self.closed = True, False
        self.pane = _pane_for(canvas)
        self._image: Image | None = None
        self._in_draw = self._frame_of_draw = False  # in the canvas's draw function; whether the frame began there
        self._reads: deque[tuple[Future[Array], Result]] = deque()
        self._due = 0.0
        self._screen: Presenter | None = None
        self._handles: Handles | None = None
        self._to_screen = self._choose_method()
        self._context = canvas.get_context(_ScreenContext if self._to_screen else _BitmapContext)
        self._context.presenter = weakref.ref(self)
        self.pane.losing_handles = self._context.drop_screen
        canvas.add_event_handler(self._context.before_draw, "before_draw")
        submitter.call_on_close(self.close)

    def _choose_method(self) -> bool:
        canvas = self.pane.canvas
        wish = canvas._present_method
        bitmaps = wish != "screen" and canvas._rc_get_present_info(["bitmap"])
        try:
            if wish != "bitmap" and self._find_screen():
                return True
        except UnsupportedError:  # as on a GPU that drives no display
            if not bitmaps:
                raise
        if not bitmaps:
            raise UnsupportedError(f"Can't present to the screen of a {type(canvas).__name__} on this system.")
        return False

    def _find_screen(self) -> Presenter | None:
        """A toolkit may replace its native window, as Qt does when a dock is floated."""
        if (handles := self.pane.handles()) != self._handles:
            self.drop_screen()
        if handles and self._screen is None:
            surface = partial(native_surface, self.submitter.context, *handles)
            srgb = self.format.numeric == "srgb"
            self._screen, self._handles = Presenter(self.submitter, Pane((0, 0)), surface, self.vsync, srgb), handles
        return self._screen

    def drop_screen(self) -> None:
        screen, self._screen = self._screen, None
        if screen:
            screen.close()

    def acquire(self, resting: Callable[[], None]) -> Image | None:
        """None means that the canvas has closed."""
        self.pane.ensure_thread()
        self.present(self._image)
        if self.wanted and not self._in_draw:
            self._take_events(resting)
        if not self.wanted:
            self.close()
            return None
        self.submitter.context.ensure()
        size = max(self.pane.size()[0], 1), max(self.pane.size()[1], 1)
        self._image = new_image(self.submitter, size, self.format.format, ImageOptions(name="frame.image"))
        self._frame_of_draw = self._in_draw
        self.pane.begin_frame(size)
        return self._image

    def _take_events(self, resting: Callable[[], None]) -> None:
        if self.pane.in_event_loop():
            self.pane.flush()
            return
        paced = self.vsync and self.pane.loop and not self._to_screen
        wait = max(self._due - time.monotonic(), 0) if paced else 0
        self._due = time.monotonic() + wait + REFRESH
        self.deliver()
        while self.pane.poll(wait) and self.wanted and not (self.pane.visible() and all(self.pane.size())):
            resting()
            wait = PAUSE

    def present(self, image: Image | None) -> None:
        """Does nothing if that frame is over."""
        if image is None or image is not self._image:
            return
        self._image = None
        try:
            if self.wanted:
                self._blit(image) if self._to_screen else self._read(image)
            self.submitter.flush()  # pending writes and reads may still need it
        finally:
            backing_of(image).expire(EXPIRED)

    def _blit(self, image: Image) -> None:
        if not self.pane.visible() or not (screen := self._find_screen()):
            return
        screen.pane.resize((image.size[0], image.size[1]))
        screen.vsync = self.vsync
        try:
            if target := screen.try_to_acquire():
                with Commands(self.builtins, "graphics", "present") as cmd:
                    cmd.blit(image, target, filter="nearest")
                screen.present(target)
            else:
                self.pane.request_frame()
        except (DeviceLostError, OutOfMemoryError, UsageError, ValidationError):
            raise
        except Error:  # the surface is lost, with a window that the toolkit will soon report as gone
            self.drop_screen()

    def _read(self, image: Image) -> None:
        info = self._context._present_info
        future = image.read_async()
        self._reads.append((future, info | {"encoding": dict(info["encoding"])}))  # the canvas changes its codec
        if self.pane.loop:
            future.add_done_callback(self._context.on_read)
        elif len(self._reads) > 1:
            self._reads.popleft()[0].cancel()  # an offscreen canvas shows only the latest, and only when asked

    def deliver(self) -> None:
        """Gives the toolkit the latest frame that has arrived."""
        if self.pane.loop and (result := self._arrived()):
            self.pane.canvas._finish_present(result)

    def _arrived(self) -> Result | None:
        latest = None
        while self._reads and self._reads[0][0].done():
            latest = self._reads.popleft()
        if latest is None:
            return None
        future, info = latest
        if error := future.exception():
            return {"method": "fail", "message": str(error)}
        pixels = future.result()
        pixels.view(np.uint32)[...] |= OPAQUE  # a swapchain ignores alpha too
        encoder = BitmapContext(info)
        encoder.set_bitmap(pixels)
        result: Result = encoder._rc_present()
        return result

    def begin_draw(self) -> None:
        self._in_draw = True

    def end_draw(self, wait: bool) -> Result:
        self._in_draw = False
        try:
            if self._frame_of_draw:
                self.present(self._image)
            if not self.wanted:
                self.dismiss()
            if self._reads and (wait or not self.pane.loop):
                self._reads[-1][0].exception()
                return self._arrived() or {"method": "skip"}
        except Error as error:  # if this raised, the canvas would never draw again
            return {"method": "fail", "message": str(error)}
        if self._reads:
            return {"method": "async", "awaitable": self._context}
        return {"method": "screen" if self._to_screen else "skip"}

    def canvas_closed(self) -> None:
        self.wanted = False
        self._reads.clear()
        self.drop_screen()
        self.closed = self._image is None

    def dismiss(self) -> None:
        """Closes it, unless a frame has begun or only another thread can. Then the end of a frame does."""
        self.wanted = False
        if self._image is None and not self._in_draw:
            self.close()

    def close(self) -> None:
        self.wanted = False
        if self.submitter.context.instance.abandoned:
            return
        if not self.pane.allows_this_thread():
            self.drop_screen()
            self.pane.request_frame()
            return
        with contextlib.suppress(DeviceLostError):
            self.present(self._image)
        self.canvas_closed()
        with contextlib.suppress(RuntimeError):  # at exit, a toolkit may have destroyed the widget already
            self.pane.close()


class _Context(BaseContext):  # type: ignore[misc]
    """Passes the canvas's calls on. It doesn't hold the presenter, so a canvas keeps no device alive."""

    presenter: weakref.ref[CanvasPresenter]

    def before_draw(self, event: object) -> None:
        if presenter := self.presenter():
            presenter.begin_draw()

    def _rc_present(self, *, force_sync: bool = False) -> Result:
        presenter = self.presenter()
        return presenter.end_draw(force_sync) if presenter else {"method": "skip"}

    def then(self, finish_present: object) -> None:
        """`deliver` calls that anyway, since frames also come from outside the draw function."""

    def on_read(self, future: object) -> None:
        if (presenter := self.presenter()) and presenter.wanted:
            presenter.pane.loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        if presenter := self.presenter():
            presenter.deliver()

    def drop_screen(self) -> None:
        if presenter := self.presenter():
            presenter.drop_screen()

    def _rc_close(self) -> None:
        if presenter := self.presenter():
            presenter.canvas_closed()


class _ScreenContext(_Context):
    present_methods = ("screen",)


class _BitmapContext(_Context):
    present_methods = ("bitmap",)


def _pane_for(canvas: Any) -> CanvasPane:
    if (qt := sys.modules.get("rendercanvas.qt")) and isinstance(canvas, qt.QRenderWidget):
        from pumice.frames.canvas.qt import QtPane

        return QtPane(canvas)
    if (wx := sys.modules.get("rendercanvas.wx")) and isinstance(canvas, wx.WxRenderWidget):
        from pumice.frames.canvas.wx import WxPane

        return WxPane(canvas)
    return CanvasPane(canvas)
