"""The frame loop. Frames in flight is only a throttle: resources exist once, and the tracker orders their uses."""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import TYPE_CHECKING, Any

from pumice.arguments import check_int
from pumice.commands.command_list import Commands
from pumice.errors import DeviceLostError, OutOfMemoryError, UsageError, shown
from pumice.frames.window import Window
from pumice.resources.image import Image
from pumice.streaming.streamer import Streamer
from pumice.submission.retirement import Ticket

if TYPE_CHECKING:
    from pumice.frames.window import AnyPresenter

MOST_IN_FLIGHT = 4


class Frame:
    """One turn of `Device.frames`."""

    index: int
    """From 0 in each loop."""
    time: float
    """Seconds since the loop's first frame began."""
    delta: float
    """Seconds since the frame before began."""
    size: tuple[int, int] | None
    """The size of `image`, or None without a window."""

    def __init__(self, loop: _Loop, image: Image | None, index: int, time: float, delta: float) -> None:
        self._loop, self._image, self.index, self.time, self.delta = loop, image, index, time, delta
        self.size = (image.size[0], image.size[1]) if image else None

    @property
    def image(self) -> Image:
        """What the window will show. It starts black, and can't be used once the frame has ended."""
        if self._image is None:
            raise UsageError("This frame has no window, so no image. Use gpu.frames(window), or an image of your own.")
        return self._image

    def commands(self, queue: str = "graphics", *, name: str | None = None) -> Commands:
        """The same as `Device.commands`."""
        return Commands(self._loop.streamer.builtins, queue, name)

    def present(self) -> None:
        """Shows the image now, not when the loop moves on. It is for toolkits that ask for one frame at a time."""
        if presenter := self._loop.presenter:
            presenter.present(self._image)
            if not presenter.wanted:
                presenter.dismiss()

    def __repr__(self) -> str:
        size = f" {self.size[0]}×{self.size[1]}" if self.size else ""
        return f"<Frame {self.index}{size} at {self.time:.3f} s>"


def frames(streamer: Streamer, window: Any, count: Any, in_flight: Any) -> Iterator[Frame]:
    streamer.context.ensure()
    if window is not None and not isinstance(window, Window):
        raise TypeError(f"frames takes a pumice.Window, not {shown(window)}. For a number of frames, use count=.")
    if window is not None and window._presenter.submitter is not streamer.submitter:
        raise UsageError(f"{window!r} belongs to another device.")
    indices = itertools.count() if count is None else range(check_int("count", count, 0, 1 << 62))
    loop = _Loop(streamer, window._presenter if window else None)
    return loop.run(indices, check_int("in_flight", in_flight, 1, MOST_IN_FLIGHT), window)


class _Loop:
    def __init__(self, streamer: Streamer, presenter: AnyPresenter | None) -> None:
        self.streamer, self.presenter = streamer, presenter

    def run(self, indices: Iterable[int], in_flight: int, window: Window | None) -> Iterator[Frame]:
        """It holds `window`, which would close if it were dropped."""
        pacer, tickets = self.streamer.pacer, deque[Ticket]()
        start = before = 0.0
        try:
            for index in indices:
                if len(tickets) == in_flight:
                    tickets.popleft().wait()
                image = self.presenter.acquire(pacer.rest) if self.presenter else None
                if self.presenter and not image:
                    return
                now = perf_counter()
                if not index:
                    start = before = now
                frame = Frame(self, image, index, now - start, now - before)
                before = now
                pacer.frame()
                try:
                    yield frame
                except GeneratorExit:
                    # Nothing can catch an error from here. These either stay, or leave the image for the next loop.
                    with contextlib.suppress(UsageError, DeviceLostError, OutOfMemoryError):
                        frame.present()
                    raise
                frame.present()
                tickets.append(self._ticket())
        finally:
            pacer.rest()

    def _ticket(self) -> Ticket:
        """All that has been submitted, but not the queue that streams keep busy, which a frame must not wait for."""
        submitter = self.streamer.submitter
        streaming = not self.streamer.progress.done and submitter.roles["transfer"] is not submitter.roles["graphics"]
        return submitter.everything(submitter.roles["transfer"] if streaming else None)
