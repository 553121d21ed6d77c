"""Writes from the host count as submitted when they are made. They wait here, and go in front of the next batch.

So do small reads that nothing waits for yet, the mips of new images, and the first builds of acceleration structures.
"""

from __future__ import annotations

import cython
from cython.cimports.libc.stdint import UINT64_MAX, uint64_t
from cython.cimports.pumice.submission.retirement import new_ticket
from cython.cimports.pumice.vulkan.transfers import copy_staged

from pumice.submission.retirement import Retirement, Ticket
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.memory import Span
from pumice.vulkan.queue import Queue

MOST_WRITES = cython.declare(uint64_t, 4096)


class PendingWrites:
    """Callers hold the submit lock."""

    stream: CommandStream | None
    ticket: Ticket | None  # of the reads among them
    size: int  # in bytes of staging
    count: int

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.mappable: set[Backing] = set()  # the buffers among their targets that the host could also touch directly

    def add(self, box: Box, staged: Span) -> None:
        stream: CommandStream = self.stream_for(box)
        stream.keep.append(staged)
        copy_staged(stream, box, staged.block.buffer.value, staged.offset + staged.padding(), True)
        stream.end_step("write")
        self.size += staged.size

    def stream_for(self, box: Box) -> CommandStream:
        """The one to record a write or a read of that box in."""
        if box.backing.ledger.host_visible:
            self.mappable.add(box.backing)
        self.count += 1
        return self._open()

    def _open(self) -> CommandStream:
        if self.stream is None:
            self.stream = CommandStream(self.queue.context, self.queue)
        return self.stream

    def ticket_for_read(self, retirement: Retirement) -> Ticket:
        """It gets its value when they are sent."""
        if self.ticket is None:
            self.ticket = new_ticket(retirement)
            self.ticket.values[self.queue.index] = UINT64_MAX
        return self.ticket

    def extend(self, streams: list[CommandStream]) -> None:
        """Absorbs graphics streams, as if they were writes."""
        for stream in streams:
            self._open().absorb(stream)

    def is_due(self, limit: uint64_t) -> cython.bint:
        return bool(self.size >= limit or self.count >= MOST_WRITES)

    def clear(self) -> None:
        if self.ticket is not None:
            self.ticket.values[self.queue.index] = self.queue.submitted
        self.stream = self.ticket = None
        self.mappable.clear()
        self.size = self.count = 0
