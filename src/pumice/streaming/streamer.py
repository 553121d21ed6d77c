"""Takes images from their sources to the graphics queue.

    loader threads                       transfer queue       the lander thread          graphics queue
    decode, make the image, stage  ──>   copy, release  ──>   sees that it is done  ──>  acquire, make mips

The host waits between the two queues, so no frame ever stands behind a semaphore for a copy that is still running.
A future completes once the last part is submitted, because every later use is ordered after that.
"""

from __future__ import annotations

import contextlib
import traceback
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from pumice.commands.transfer.builtins import Builtins
from pumice.commands.transfer.loading import Load
from pumice.errors import UsageError
from pumice.resources.image import Image
from pumice.resources.image_creation import ImageOptions
from pumice.resources.resource import backing_of, box_of
from pumice.streaming.loaders import Loaders
from pumice.streaming.pacer import Pacer
from pumice.streaming.progress import Item, Streaming
from pumice.submission.crew import Crew
from pumice.submission.retirement import Ticket
from pumice.sync import access
from pumice.vulkan import copier, transfers
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.format_support import SAMPLED
from pumice.vulkan.queue import WAIT_SLICE, Queue

if TYPE_CHECKING:
    from pumice.streaming.sources import Source


class Shipment(NamedTuple):
    """One submit of copies. An item's last one carries the image, and what the graphics queue must then do."""

    item: Item
    size: int
    ticket: Ticket
    image: Image | None
    arrival: list[CommandStream]


class Streamer:
    def __init__(self, builtins: Builtins, staging: int) -> None:
        self.builtins, self.submitter, self.context = builtins, builtins.submitter, builtins.submitter.context
        self.pacer = Pacer(staging // 2)
        self.progress = Streaming(self.pacer)
        self._loaders, self._lander = Loaders(self.pacer), Crew("pumice lander", 1)
        self._shipments: deque[Shipment] = deque()
        self._closed = False
        self.submitter.call_on_close(self.close)

    def stream(self, given: Any, srgb: Any, channels: Any, format: Any, options: ImageOptions) -> Item:
        from pumice.streaming.sources import source_of

        self.context.ensure()
        source = source_of(self.builtins, given, srgb, channels, format, options)
        item = Item(self.progress, self._loaders, f'"{source.name}"' if source.name else "an image", source.size)
        try:
            self.progress._begin(item)
            if self._closed:
                raise UsageError("The device is closed.")
            job = partial(self._load, item, source)
            if callable(given):
                self._loaders.add_function(item, job)
            else:
                (self._loaders.arrays if source.size else self._loaders.files).add(job)
        except BaseException:
            item.cancel()
            raise
        return item

    def close(self) -> None:
        self._closed = True
        for item in list(self.progress._open):
            self._settle(item, UsageError(f"The device was closed before {item.label} arrived."))
        self.pacer.stop()
        self._loaders.dismiss()
        self._lander.dismiss()
        self._shipments.clear()

    def _settle(self, item: Item, outcome: Image | BaseException) -> None:
        if isinstance(outcome, BaseException):
            traceback.clear_frames(outcome.__traceback__)  # or the future would keep the image and its texels
        if self.progress._settle(item, outcome):
            item._call_back()

    # On the loaders

    def _load(self, item: Item, source: Source) -> None:
        if not source.size:
            copier.work_alone()
        try:
            if not item.done():
                self._upload(item, source.load())
        except BaseException as error:
            del source
            self._settle(item, error)

    def _upload(self, item: Item, load: Load) -> None:
        left, mips = sum(box.nbytes() for box, _ in load.parts), load.record_mips()
        self.progress._measure(item, left)
        queue = self.submitter.roles["transfer" if load.parts[0][0].format.is_color else "graphics"]
        for copies, size in self._copies(load, queue):
            left -= size
            arrival = [] if left else [self._hand_over(load, copies, bool(mips)), *mips]
            self.pacer.admit(size)
            try:
                if item.done():
                    return
                ticket = self.submitter.submit([copies])
                copies.staged.clear()  # or the texels would be freed under the submit lock, maybe in a frame
                self._shipments.append(Shipment(item, size, ticket, None if left else load.image, arrival))
                size = 0
            finally:
                if size:
                    self.pacer.landed(size)
            self._lander.add(self._land)

    def _copies(self, load: Load, queue: Queue) -> Iterator[tuple[CommandStream, int]]:
        """Streams that each fit through staging and into one frame's budget, with the bytes of their texels."""
        limit = min(self.submitter.piece, self.pacer.budget)
        stream, size = CommandStream(self.context, queue), 0
        for box, texels in load.parts:
            for piece, part in box.split(texels, limit, True):
                if size and stream.staged_size + piece.nbytes() > limit:
                    yield stream, size
                    stream, size = CommandStream(self.context, queue), 0
                transfers.copy_staged(stream, piece, 0, stream.stage(piece, part), True)
                stream.step("stream")
                size += piece.nbytes()
        yield stream, size

    def _hand_over(self, load: Load, copies: CommandStream, makes_mips: bool) -> CommandStream:
        """Ends the copies with a release, and returns the first use on the graphics queue, which acquires."""
        image, graphics = backing_of(load.image), self.submitter.roles["graphics"]
        if makes_mips or not image.usage & SAMPLED:
            use = access.BLIT_READ, access.TRANSFER_SRC
        else:
            use = access.SAMPLED_READ["fragment"], access.READ_ONLY
        arrival = CommandStream(self.context, graphics)
        releasing = copies.queue is not graphics and not image.shared
        for begin, end in box_of(load.image.view(mip=slice(load.parts[-1][0].part["mip"] + 1))).runs():
            arrival.use(image, begin, end, *use)
            if releasing:
                copies.release(image, begin, end, *use, graphics.index)
        arrival.step("stream")
        if releasing:
            copies.step("stream")
        return arrival

    # On the lander

    def _wait_for(self, ticket: Ticket) -> None:
        """A blocked present can hold up a device's only queue. Then the order on that queue is enough."""
        graphics = self.submitter.roles["graphics"]
        while not (graphics.blocked and self.submitter.roles["transfer"] is graphics):
            with contextlib.suppress(TimeoutError):
                return ticket.wait(WAIT_SLICE)

    def _land(self) -> None:
        """Waits for the oldest shipment, and hands over all that have landed by then in one submit."""
        if not self._shipments:
            return
        landed = [self._shipments.popleft()]
        try:
            try:
                self._wait_for(landed[0].ticket)
                while self._shipments and self._shipments[0].ticket.done:
                    landed.append(self._shipments.popleft())
            finally:
                self.pacer.landed(sum(shipment.size for shipment in landed))
            if arrivals := [stream for shipment in landed for stream in shipment.arrival]:
                self.submitter.submit(arrivals)
        except Exception as error:
            while landed:
                self._settle(landed.pop().item, error)
        for item, size, _, image, _ in landed:
            self.progress._advance(item, size)
            if image is not None:
                self._settle(item, image)
