"""Gets each frame an image of a pane, and presents it afterwards.

Every frame has a `Backing` of its own, so its image stays expired when the same VkImage comes round again. The first
batch that touches it waits for the acquire, and a last one moves it to the present layout.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from typing import NamedTuple

from pumice import formats
from pumice.commands.host import Host
from pumice.errors import DeviceLostError, UnsupportedError, ValidationError
from pumice.frames.panes import Pane
from pumice.resources.support import RENDER, SAMPLED
from pumice.resources.views import Image
from pumice.sync import access
from pumice.vulkan.backing import borrowed_image
from pumice.vulkan.context import Handle
from pumice.vulkan.queue import ALL_COMMANDS
from pumice.vulkan.stream import Stream
from pumice.vulkan.swapchain import Surface, Swapchain

PAUSE = 0.05  # seconds between looks at a window that can't be drawn to
EXPIRED = "belongs to a frame that has ended. Use each frame's own image, or draw to one of yours and blit that."


class Turn(NamedTuple):
    """An image, from its acquire to its present."""

    image: Image
    slot: int
    gate: Handle
    ready: Handle
    closing: Stream


class Presenter:
    def __init__(self, home: Host, pane: Pane, surface: Callable[[], int], vsync: bool, srgb: bool) -> None:
        self.home, self.pane, self.vsync, self.queue = home, pane, vsync, home.submitter.roles["graphics"]
        self.turn: Turn | None = None
        self.wanted = True  # until it is asked to close
        self._acquiring = False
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

    @property
    def looping(self) -> bool:
        """Whether a frame loop is using it, and will see that it is no longer wanted."""
        return self._acquiring or self.turn is not None

    def acquire(self, resting: Callable[[], None]) -> Turn | None:
        """Waits until the pane can be drawn to, calling `resting` meanwhile. None means that it has closed."""
        self._acquiring = True
        try:
            self.present(self.turn)
            return self._acquire(resting)
        finally:
            self._acquiring = False

    def _acquire(self, resting: Callable[[], None]) -> Turn | None:
        misses = 0
        while self.wanted and self.pane.poll(PAUSE if misses > 2 else 0):
            self.home.context.ensure()
            if self._fit() and (acquired := self.swapchain.acquire()):
                self.turn = self._begin(*acquired)
                self.pane.input.latch()
                return self.turn
            misses += 1
            if misses > 2:
                resting()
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

    def _begin(self, slot: int, gate: Handle, ready: Handle) -> Turn:
        backing = borrowed_image(self.home.context, self.swapchain.images[slot], self.swapchain.shape, "frame.image")
        backing.arrive()
        closing = self.home.submitter.housekeeper.stream(self.queue)  # recorded now, in case the image gets closed
        closing.use(backing, 0, 1, access.PRESENT, access.PRESENT_SRC)
        closing.step("present")
        with self.home.submitter.lock:
            self.home.submitter.gates[backing] = gate
        return Turn(Image(self.home, backing, self.format, "2d"), slot, gate, ready, closing)

    def present(self, turn: Turn | None) -> None:
        """Does nothing if that turn is over. If its last batch can't be submitted, the next call tries again."""
        if turn is None or turn is not self.turn:
            return
        submitter = self.home.submitter
        with submitter.lock:
            try:
                submitter.submit([turn.closing], (), [(turn.ready, 0, ALL_COMMANDS)])
            except ValidationError:  # it comes after the submit
                self._show(turn)
                raise
            self._show(turn)

    def _show(self, turn: Turn) -> None:
        self._expire(turn)
        self.swapchain.present(turn.slot, turn.gate, self.queue.submitted)

    def _expire(self, turn: Turn) -> None:
        self.turn = None
        turn.image.backing.barred = EXPIRED
        turn.image.close()

    def close(self) -> None:
        if self._parts is None or self.home.context.instance.abandoned:
            return
        self.wanted = False
        with contextlib.suppress(DeviceLostError):
            try:
                self.present(self.turn)
            finally:
                self._release()

    def _release(self) -> None:
        if turn := self.turn:  # it could not be presented
            with self.home.submitter.lock:
                self.home.submitter.gates.pop(turn.image.backing, None)
                self._expire(turn)
            with contextlib.suppress(DeviceLostError):
                self.home.submitter.reclaim(True)
        parts, self._parts = self._parts, None
        if parts:
            parts.close()


def _choose_format(offered: list[int], srgb: bool) -> formats.FormatInfo:
    for channels in ("r8g8b8a8", "b8g8r8a8"):
        format = formats.info(f"{channels}_{'srgb' if srgb else 'unorm'}")
        if format.value in offered:
            return format
    raise UnsupportedError(f"This window has no 8-bit {'sRGB' if srgb else 'UNORM'} format. Try srgb={not srgb}.")
