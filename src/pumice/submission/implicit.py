"""The work that a batch implies: zeroing what it finds blank, and fetching what another queue owns."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from pumice.formats import mip_size
from pumice.submission.pieces import format_of, pieces
from pumice.sync import access
from pumice.sync.planner import EXTERNAL_QUEUE, Chores
from pumice.sync.resource_state import COLOR, Handover
from pumice.vulkan import transfers
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.backing import Backing, own_buffer
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.memory import ALL_BUFFER_USAGE
from pumice.vulkan.queue import Queue
from pumice.vulkan.transfers import Box

ZEROS = 1 << 20  # bytes in the buffer that is copied where no clear is legal
_FAR = struct.pack("fI8x", 1, 0)  # a depth of 1 and a stencil of 0


class Housekeeper:
    """Turns the planner's `Chores` into ordinary steps."""

    def __init__(self, allocator: Allocator, queues: Sequence[Queue]) -> None:
        self.allocator, self.queues = allocator, queues
        self._zeros: Backing | None = None

    def stream(self, queue: Queue) -> CommandStream:
        stream = CommandStream(self.allocator.context, queue)
        stream.implied = True
        return stream

    def elsewhere(self, chores: Chores, queue: Queue) -> list[CommandStream]:
        """What other queues must do first. It changes the state, so the batch is surveyed again afterwards."""
        errands: dict[Queue, CommandStream] = {}

        def on(index: int) -> CommandStream:
            other = self.queues[index]
            if other not in errands:
                errands[other] = self.stream(other)
            return errands[other]

        for track in chores.handed:
            for handover in track.handovers:
                if handover.dst_queue != queue.index:
                    on(handover.dst_queue).acquire(track, handover)
                    on(handover.dst_queue).step("acquire")
        if not errands:
            for owner, wanted in chores.foreign.items():
                if owner != EXTERNAL_QUEUE:
                    for use in wanted:
                        on(owner).release(*use, queue.index)
                    on(owner).step("release")
        if not errands and queue.role != "graphics":
            blank: Any
            for blank, begin, end in chores.blank:
                if blank.is_image and (blank.shape.aspects != COLOR or blank.shape.samples > 1):
                    self.zero(on(0), blank, begin, end)
        return list(errands.values())

    def prelude(self, chores: Chores, queue: Queue, acquired: set[object]) -> CommandStream | None:
        """What goes at the front of the batch itself."""
        stream = self.stream(queue)
        for track in chores.handed:
            if track not in acquired:
                acquired.add(track)
                for handover in track.handovers:
                    stream.acquire(track, handover)
                stream.step("acquire")
        for lent in _from_cuda(chores):
            everything = access.ANY_READ | access.ANY_WRITE
            stream.acquire(lent, Handover(0, lent.length, everything, 0, 0, EXTERNAL_QUEUE, queue.index))
            stream.step("acquire")
        blank: Any
        for blank, begin, end in chores.blank:
            self.zero(stream, blank, begin, end)
        return stream if len(stream) else None

    def waits(self, chores: Chores) -> list[Any]:
        """The semaphores that the prelude needs."""
        return [lent.share.wait() for lent in _from_cuda(chores)]

    def zero(self, stream: CommandStream, resource: Backing, begin: int, end: int) -> None:
        if not resource.is_image:
            transfers.fill(stream, resource, begin, end - begin, 0, "zero")
            return
        for part in resource.rectangles(begin, end):
            aspects, mip, mips, layer, layers = part
            format = format_of(resource)
            if format.compression or format.block_bytes > 16 or stream.queue.role == "transfer":  # no clear is legal
                for level in range(mip, mip + mips):
                    size = mip_size(resource.shape.size, level)
                    self._copy_zeros(stream, Box(resource, aspects, level, layer, layers, (0, 0, 0), size, True))
            else:
                transfers.clear(stream, resource, part, bytes(16) if aspects == COLOR else _FAR, "zero")

    def _copy_zeros(self, stream: CommandStream, box: Box) -> None:
        self._zeros = self._zeros or own_buffer(self.allocator, ZEROS, ALL_BUFFER_USAGE, "device", True, False, "zeros")
        stream.use(self._zeros, 0, ZEROS, access.COPY_READ)
        for piece, _ in pieces(box, ZEROS):
            transfers.copy_texels(stream, piece, (self._zeros.handle, 0), True)
        stream.step("zero")


def _from_cuda(chores: Chores) -> list[Any]:
    """The buffers that CUDA had last. It takes and returns them whole."""
    return list(dict.fromkeys([use.track for use in chores.foreign.get(EXTERNAL_QUEUE, ())]))
