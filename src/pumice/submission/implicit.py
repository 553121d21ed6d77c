"""The work that a batch implies: zeroing what is uninitialised, and taking over what another queue owns.

It is recorded as ordinary steps, from the planner's survey.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import address, cast
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.sync.records import EXTERNAL, Rectangle
from cython.cimports.pumice.sync.resource_state import take_rectangle
from cython.cimports.pumice.vulkan import transfers, vk
from cython.cimports.pumice.vulkan.backing import own_buffer
from cython.cimports.pumice.vulkan.box import buffer_box, image_box

from pumice.sync import access
from pumice.sync.planner import Survey
from pumice.sync.resource_state import Handover
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.memory import ALL_BUFFER_USAGE
from pumice.vulkan.queue import Queue, Signal

ZEROS = 1 << 20  # bytes in the buffer that is copied where a clear won't do


def implicit_stream(queue: Queue) -> CommandStream:
    stream = CommandStream(queue.context, queue)
    stream.implied = True
    return stream


class ImplicitWork:
    zeros: Backing | None

    def __init__(self, allocator: Allocator, support: FormatSupport, queues: list[Queue]) -> None:
        self.allocator, self.support, self.queues = allocator, support, queues

    def on_other_queues(self, survey: Survey, queue: Queue) -> list[CommandStream]:
        """What must be submitted elsewhere first. It changes the state, so the batch is surveyed again afterwards."""
        streams: dict[object, CommandStream] = {}
        for resource in survey.handed:
            for handover in resource.handovers:
                if handover.dst_queue != queue.index:
                    stream = self._stream_on(streams, handover.dst_queue)
                    stream.acquire(resource, handover)
                    stream.step("acquire")
        if not streams:
            for owner, wanted in survey.foreign.items():
                if owner != EXTERNAL:
                    stream = self._stream_on(streams, owner)
                    for use in wanted:
                        stream.release(*use, queue.index)
                    stream.step("release")
        if not streams and queue.role != "graphics":
            for resource, begin, end in survey.blank:
                blank: Backing = cast(Backing, resource)
                if blank.ledger.mips and (not blank.shape.format.is_color or blank.shape.samples > 1):
                    self.zero(self._stream_on(streams, 0), blank, begin, end)
        return list(streams.values())

    def prelude(self, survey: Survey, queue: Queue, acquired: set[object]) -> CommandStream | None:
        """The acquires and zero-fills that go at the front of the batch itself."""
        stream = implicit_stream(queue)
        for resource in survey.handed:
            if resource not in acquired:
                acquired.add(resource)
                for handover in resource.handovers:
                    stream.acquire(resource, handover)
                stream.step("acquire")
        for lent in _from_cuda(survey):
            everything = access.ANY_READ | access.ANY_WRITE
            stream.acquire(lent, Handover(0, lent.length, everything, 0, 0, EXTERNAL, queue.index))
            stream.step("acquire")
        for blank, begin, end in survey.blank:
            self.zero(stream, cast(Backing, blank), begin, end)
        return stream if stream.steps.count else None

    def waits(self, survey: Survey) -> list[Signal]:
        """The semaphores that the prelude needs."""
        return [lent.share.wait() for lent in _from_cuda(survey)]  # type: ignore[attr-defined]

    def zero(self, stream: CommandStream, resource: Backing, begin: uint64_t, end: uint64_t) -> None:
        """Clears colour and stencil to 0, and depth to 1."""
        if not resource.ledger.mips:
            transfers.fill(stream, buffer_box(resource, begin, end - begin), 0, "zero")
            return
        format = resource.shape.format
        value = vk.new_ClearValue()
        value.depthStencil.depth = not format.is_color
        part = cython.declare(Rectangle)
        while begin < end:
            begin = take_rectangle(address(resource.ledger), begin, end, address(part))
            box: Box = image_box(resource, format, part)
            if not self.support.clears(format) or stream.queue.role == "transfer":
                for mip in range(part.mips):
                    self._copy_zeros(stream, box.at_mip(mip))
            else:
                transfers.clear(stream, box, value, "zero")

    def _stream_on(self, streams: dict[object, CommandStream], index: cython.int) -> CommandStream:
        if index not in streams:
            streams[index] = implicit_stream(self.queues[index])
        return streams[index]

    def _copy_zeros(self, stream: CommandStream, box: Box) -> None:
        if self.zeros is None:
            self.zeros = own_buffer(self.allocator, ZEROS, ALL_BUFFER_USAGE, "device", True, False, "zeros")
        stream.use(self.zeros, 0, ZEROS, access.COPY_READ)
        for piece, _ in box.split(np.broadcast_to(0, box.grid), ZEROS, True):
            transfers.copy_staged(stream, piece, self.zeros.ledger.handle, 0, True)
        stream.end_step("zero")


@cython.cfunc
def _from_cuda(survey: Survey) -> list[Backing]:
    """The buffers that CUDA had last. It takes and returns them whole."""
    return (
        list(dict.fromkeys([cast(Backing, use.track) for use in survey.foreign.get(EXTERNAL, ())]))
        if survey.foreign
        else []
    )
