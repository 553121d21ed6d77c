"""Gets each frame an image of a pane, and presents it afterwards.

Every frame has a `Backing` of its own, so its image stays expired when the same VkImage comes round again. The first
batch that touches it waits for the acquire, and a last one moves it to the present layout.

A driver may block a present for as long as the window is hidden, as Mesa's does on Wayland. So another thread makes
that call, and the loop stays free to take events and Ctrl-C. Nothing else may touch the swapchain until it returns.
"""

from __future__ import annotations

import contextlib
import itertools
import logging
import queue
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from pumice import formats
from pumice.errors import DeviceLostError, UnsupportedError
from pumice.frames.panes import Pane
from pumice.resources.image import Image, wrap_image
from pumice.resources.resource import backing_of
from pumice.resources.texels import KINDS
from pumice.submission.crew import Crew
from pumice.submission.implicit import implicit_stream
from pumice.submission.submitter import Submitter
from pumice.sync import access
from pumice.vulkan.backing import borrowed_image
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Handle
from pumice.vulkan.format_support import RENDER, SAMPLED
from pumice.vulkan.queue import ALL_COMMANDS
from pumice.vulkan.swapchain import Surface, Swapchain

PAUSE = 0.05  # seconds between looks at a window that can't be drawn to
RETRIES = 3  # a resize takes a try or two
PATIENCE = 1.0  # seconds after which a present counts as blocked
# Elsewhere a present may need the window's own thread, which would be waiting for it.
PRESENTS_ON_A_THREAD = sys.platform not in ("win32", "darwin")
EXPIRED = "belongs to a frame that has ended. Use each frame's own image, or draw to one of yours and blit that."


class Closable(Protocol):
    def close(self) -> None: ...


orphans: list[Closable] = []  # those that could not be closed when they were asked to


class Acquired(NamedTuple):
    """An image, from its acquire to its present."""

    image: Image
    ready: Handle
    closing: CommandStream


class Presenter:
    def __init__(self, submitter: Submitter, pane: Pane, surface: Callable[[], int], vsync: bool, srgb: bool) -> None:
        self.submitter, self.pane, self.vsync, self.queue = submitter, pane, vsync, submitter.roles["graphics"]
        self.acquired: Acquired | None = None
        self.wanted = True  # until it is asked to close
        self._acquiring = self._drawing = False
        self._using = threading.RLock()  # another thread may close the window, or the device
        self._thread = _PresentThread()
        self._built_for: tuple[tuple[int, int], bool] | None = None
        with contextlib.ExitStack() as parts:
            parts.callback(pane.close)
            made = parts.enter_context(contextlib.closing(Surface(submitter.context, surface())))
            self.format = _choose_format(made.formats(self.queue), srgb)
            usage = submitter.support.usage_of(self.format) & (RENDER | SAMPLED)
            self.swapchain = Swapchain(made, self.queue, submitter.lock, self.format.value, usage)
            parts.callback(self.swapchain.close)
            self._parts: contextlib.ExitStack | None = parts.pop_all()
        submitter.call_on_close(self._end)

    @property
    def closed(self) -> bool:
        return self._parts is None

    def acquire(self, resting: Callable[[], None]) -> Image | None:
        """Waits until the pane can be drawn to, calling `resting` meanwhile. None means that it has closed."""
        with self._using:
            self._acquiring = True
            try:
                return self._acquire(resting)
            finally:
                self._acquiring = False

    def try_to_acquire(self) -> Image | None:
        """For a toolkit's thread, which can't be kept waiting."""
        with self._using:
            for _ in range(RETRIES if self._give_back(0) else 0):
                if image := self._next_image():
                    return image
                if not self.swapchain.stale:
                    break
            return None

    def _acquire(self, resting: Callable[[], None]) -> Image | None:
        while not self._give_back(PAUSE) and self.wanted and self.pane.poll(0):
            resting()
        for misses in itertools.count():
            if waiting := misses >= RETRIES:
                resting()
            if not (self.wanted and self._thread.wait(0) and self.pane.poll(PAUSE if waiting else 0)):
                break
            if image := self._next_image():
                self.pane.input.latch(image.size)
                return image
        self.close()
        return None

    def _next_image(self) -> Image | None:
        self.submitter.context.ensure()
        if not (self._fit() and self.swapchain.acquire()):
            return None
        acquired, self._drawing = self._begin(), True
        return acquired.image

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
        backing = borrowed_image(
            self.submitter.context, self.swapchain.images[index], self.swapchain.shape, "frame.image"
        )
        backing.arrive()
        closing = implicit_stream(self.queue)  # recorded now, in case the image gets closed
        closing.use(backing, 0, 1, access.PRESENT, access.PRESENT_SRC)
        closing.step("present")
        acquired = Acquired(wrap_image(self.submitter, backing, KINDS["2d"], "rgba"), ready, closing)
        with self.submitter.lock:
            self.submitter.gates[backing], self.acquired = gate, acquired
        return acquired

    def present(self, image: Image | None) -> None:
        """Does nothing if that frame is over. If it fails or is interrupted, the next call goes on from there."""
        with self._using:
            if self.acquired is not None and self.acquired.image is image:
                self._finish(self.acquired)
                self._thread.wait(PATIENCE)

    def _finish(self, acquired: Acquired) -> None:
        self._thread.wait(None)  # only after Ctrl-C is there a present left, and it is this image's
        with self.submitter.lock:
            try:
                if not acquired.closing.submitted:
                    self.submitter.submit([acquired.closing], (), [(acquired.ready, 0, ALL_COMMANDS)])
            finally:
                try:
                    if acquired.closing.submitted:
                        self._show(acquired)
                finally:
                    self._drawing = False

    def _show(self, acquired: Acquired) -> None:
        backing_of(acquired.image).expire(EXPIRED)
        if self.swapchain.held:
            self._thread.start(self.swapchain.present)
        self.acquired = None

    def _give_back(self, timeout: float) -> bool:
        """Presents what an earlier loop left, and tells whether the swapchain is free."""
        if not self._thread.wait(timeout):
            return False
        if self.swapchain.held and not self.acquired:  # Ctrl-C mostly strikes just after an acquire
            self._begin()
        if self.acquired:
            self._finish(self.acquired)
        return self._thread.wait(timeout)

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
        if self.submitter.context.instance.abandoned:
            return
        with self._using, contextlib.suppress(DeviceLostError):
            try:
                if self._parts and not self._give_back(PATIENCE):
                    self.queue.wait(self.swapchain.last)  # a CPU driver's present waits for the frame
                    self._thread.wait(PAUSE)
            finally:
                if self._thread.busy:
                    orphans.append(self)
                elif parts := self._parts:
                    self._parts = None
                    with parts:
                        self._abandon()

    def _end(self) -> None:
        """As the device closes."""
        self.close()
        if self._thread.busy and not self.submitter.context.closed:
            logging.getLogger("pumice").warning("A hidden window is blocking the driver, so the device is not freed.")
            self.swapchain.abandon_device()

    def _abandon(self) -> None:
        """Lets go of an image that could not be presented, once the GPU has."""
        if acquired := self.acquired:
            submitter, self.acquired = self.submitter, None
            try:
                submitter.reclaim(True)
            finally:
                with submitter.lock:
                    submitter.gates.pop(backing_of(acquired.image), None)
                    backing_of(acquired.image).expire(EXPIRED)


class _PresentThread:
    """Makes one call at a time. Its exception comes out of `wait`."""

    def __init__(self) -> None:
        self._crew = Crew("pumice presenter", 1)
        self._returned: queue.SimpleQueue[None] | None = None
        self._failures: list[Exception] = []
        self.busy = False

    def start(self, call: Callable[[], None]) -> None:
        if PRESENTS_ON_A_THREAD:
            self.busy, self._returned = True, None
            self._crew.add(partial(self._run, call))
        else:
            call()

    def wait(self, timeout: float | None) -> bool:
        """Whether the call has returned."""
        if self.busy:
            returned, self._returned = self._returned, None
            if returned is None:  # a job of its own, so that it comes wherever Ctrl-C has struck
                returned = queue.SimpleQueue()
                self._crew.add(partial(returned.put, None))
            try:
                returned.get(timeout=timeout)
            except queue.Empty:
                self._returned = returned
                return False
            self.busy = False
        if self._failures:
            raise self._failures.pop()
        return True

    def _run(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:
            self._failures.append(error)


def _choose_format(offered: list[int], srgb: bool) -> formats.FormatInfo:
    for channels in ("r8g8b8a8", "b8g8r8a8"):
        format = formats.info(f"{channels}_{'srgb' if srgb else 'unorm'}")
        if format.value in offered:
            return format
    raise UnsupportedError(f"This window has no 8-bit {'sRGB' if srgb else 'UNORM'} format. Try srgb={not srgb}.")
