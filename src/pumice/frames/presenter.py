"""Gets each frame an image of a pane, and presents it afterwards.

Every frame has a `Backing` of its own, so its image stays expired when the same VkImage comes round again. The first
batch that touches it waits for the acquire, and a last one moves it to the present layout.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable
from typing import NamedTuple

from pumice import formats
from pumice.errors import DeviceLostError, UnsupportedError
from pumice.frames.panes import Pane
from pumice.resources.image import Image
from pumice.submission.host_access import Host
from pumice.sync import access
from pumice.vulkan.backing import borrowed_image
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Handle
from pumice.vulkan.format_support import RENDER, SAMPLED
from pumice.vulkan.queue import ALL_COMMANDS
from pumice.vulkan.swapchain import Surface, Swapchain

PAUSE = 0.05  # seconds between looks at a window that can't be drawn to
EXPIRED = "belongs to a frame that has ended. Use each frame's own image, or draw to one of yours and blit that."


class Acquired(NamedTuple):
    """An image, from its acquire to its present."""

    image: Image
    ready: Handle
    closing: CommandStream


class Presenter:
    def __init__(self, home: Host, pane: Pane, surface: Callable[[], int], vsync: bool, srgb: bool) -> None:
        self.home, self.pane, self.vsync, self.queue = home, pane, vsync, home.submitter.roles["graphics"]
        self.acquired: Acquired | None = None
        self.wanted = True  # until it is asked to close
        self._acquiring = self._drawing = False
        self._using = threading.RLock()  # another thread may close the window, or the device
        self._built_for: tuple[tuple[int, int], bool] | None = None
        with contextlib.ExitStack() as parts:
            parts.callback(pane.close)
            made = parts.enter_context(contextlib.closing(Surface(home.context, surface())))
            self.format = _choose_format(made.formats(self.queue), srgb)
            usage = home.support.usage_of(self.format) & (RENDER | SAMPLED)
            self.swapchain = Swapchain(made, self.queue, home.submitter.lock, self.format.value, usage)
            parts.callback(self.swapchain.close)
            self._parts: contextlib.ExitStack | None = parts.pop_all()
        home.on_close[:] = [method for method in home.on_close if method()] + [weakref.WeakMethod(self.close)]

    @property
    def closed(self) -> bool:
        return self._parts is None

    def acquire(self, resting: Callable[[], None]) -> Acquired | None:
        """Waits until the pane can be drawn to, calling `resting` meanwhile. None means that it has closed."""
        with self._using:
            self._acquiring = True
            try:
                return self._acquire(resting)
            finally:
                self._acquiring = False

    def _acquire(self, resting: Callable[[], None]) -> Acquired | None:
        self._give_back()
        for misses in itertools.count():
            if waiting := misses > 2:  # a resize takes a try or two
                resting()
            if not (self.wanted and self.pane.poll(PAUSE if waiting else 0)):
                break
            self.home.context.ensure()
            if self._fit() and self.swapchain.acquire():
                self.pane.input.latch()
                acquired, self._drawing = self._begin(), True
                return acquired
        self.close()
        return None

    def _fit(self) -> bool:
        wish = self.pane.size(), self.vsync
        if not all(wish[0]) or not self.pane.visible():
            return False
        if self.swapchain.stale or wish != self._built_for:
            self._built_for = wish
            return bool(self.swapchain.rebuild(*wish))
        return True

    def _begin(self) -> Acquired:
        index, gate, ready = self.swapchain.held
        backing = borrowed_image(self.home.context, self.swapchain.images[index], self.swapchain.shape, "frame.image")
        backing.arrive()
        closing = self.home.submitter.housekeeper.stream(self.queue)  # recorded now, in case the image gets closed
        closing.use(backing, 0, 1, access.PRESENT, access.PRESENT_SRC)
        closing.step("present")
        acquired = Acquired(Image(self.home, backing, self.format, "2d"), ready, closing)
        with self.home.submitter.lock:
            self.home.submitter.gates[backing], self.acquired = gate, acquired
        return acquired

    def present(self, acquired: Acquired | None) -> None:
        """Does nothing if that frame is over. If it fails or is interrupted, the next call goes on from there."""
        with self._using, self.home.submitter.lock:
            if acquired is None or acquired is not self.acquired:
                return
            try:
                if not acquired.closing.submitted:
                    self.home.submitter.submit([acquired.closing], (), [(acquired.ready, 0, ALL_COMMANDS)])
            finally:
                try:
                    if acquired.closing.submitted:
                        self._show(acquired)
                finally:
                    self._drawing = False

    def _show(self, acquired: Acquired) -> None:
        acquired.image.backing.expire(EXPIRED)
        if self.swapchain.held:
            self.swapchain.present()
        self.acquired = None

    def _give_back(self) -> None:
        """Presents what an earlier loop left. Ctrl-C mostly strikes just after an acquire, before its frame begins."""
        self.present(self._begin() if self.swapchain.held and not self.acquired else self.acquired)

    def dismiss(self) -> None:
        """Closes it, unless a loop is in the middle of a frame or only another thread can. Then the loop does."""
        self.wanted = False
        if self.pane.allows_this_thread() and self._using.acquire(blocking=False):
            try:
                if not (self._acquiring or self._drawing):
                    self.close()
            finally:
                self._using.release()

    def close(self) -> None:
        self.wanted = False
        if self.home.context.instance.abandoned:
            return
        with self._using, contextlib.suppress(DeviceLostError):
            parts, self._parts = self._parts, None
            if parts:
                with parts:
                    parts.callback(self._abandon)
                    self._give_back()

    def _abandon(self) -> None:
        """Lets go of an image that could not be presented, once the GPU has."""
        if acquired := self.acquired:
            submitter, self.acquired = self.home.submitter, None
            try:
                submitter.reclaim(True)
            finally:
                with submitter.lock:
                    submitter.gates.pop(acquired.image.backing, None)
                    acquired.image.backing.expire(EXPIRED)


def _choose_format(offered: list[int], srgb: bool) -> formats.FormatInfo:
    for channels in ("r8g8b8a8", "b8g8r8a8"):
        format = formats.info(f"{channels}_{'srgb' if srgb else 'unorm'}")
        if format.value in offered:
            return format
    raise UnsupportedError(f"This window has no 8-bit {'sRGB' if srgb else 'UNORM'} format. Try srgb={not srgb}.")
