"""Moves data between the host and resources. Each call counts as one command, submitted now.

Arrays have been checked against their boxes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
from cython import cast
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.submission.downloads import Download, new_download
from cython.cimports.pumice.submission.implicit import implicit_stream
from cython.cimports.pumice.submission.retirement import Ticket, new_ticket
from cython.cimports.pumice.submission.staging import store
from cython.cimports.pumice.vulkan.command_stream import CommandStream
from cython.cimports.pumice.vulkan.memory import Span
from cython.cimports.pumice.vulkan.structs import STAGED_ALIGNMENT
from cython.cimports.pumice.vulkan.transfers import copy_staged

from pumice.arrays import Array
from pumice.errors import UsageError
from pumice.submission.submitter import Submitter
from pumice.sync import access
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box
from pumice.vulkan.memory import ALIGNMENT

if TYPE_CHECKING:
    from pumice.submission.futures import ReadFuture

    Convert = Callable[[Array], Array]

ANY_READ = cython.declare(uint64_t, access.ANY_READ)
ANY_WRITE = cython.declare(uint64_t, access.ANY_WRITE)
ATOM = cython.declare(uint64_t, ALIGNMENT)  # no device's nonCoherentAtomSize is larger
READS_IN_FLIGHT = cython.declare(cython.Py_ssize_t, 3)  # the GPU fills some pieces while the host empties another
MAPPED = "is mapped, so nothing else can use it. Leave the `with buffer.map()` block first."


def write(submitter: Submitter, box: Box, array: Array, new: cython.bint) -> None:
    """`new` says that nobody else has the resource yet, or will if this fails."""
    submitter.open_lists.check_box("write", box, ANY_WRITE)
    if box.backing.ledger.host_visible and _write_mapped(submitter, box, array):
        return
    if box.nbytes() <= submitter.piece and _write_later(submitter, box, array):
        return
    claimed: cython.bint = submitter.claim(box.backing)
    try:
        for piece, part in box.split(array, submitter.piece, new):
            stream = CommandStream(submitter.context, submitter.queues[0])
            copy_staged(stream, piece, 0, stream.stage(piece, part), True)
            stream.end_step("write")
            submitter.submit([stream])
            stream.staged.clear()  # or the array would be held until the GPU has finished
    finally:
        if claimed:
            submitter.unclaim(box.backing)


@cython.cfunc
def _write_later(submitter: Submitter, box: Box, array: Array) -> cython.bint:
    """Adds it to the pending writes, unless another thread has the claim."""
    resource: Backing = box.backing
    span: Span = submitter.take_staging(submitter.staging, box.nbytes())
    store(span, 0, box, array)
    submitter.lock.acquire()
    try:
        submitter.check_not_busy()
        if resource.unavailable is not None:
            raise UsageError(f"{resource.label} {resource.unavailable}")
        if resource.is_claimed_elsewhere():
            return False
        submitter.pending.add(box, span)
    finally:
        submitter.lock.release()
    if submitter.pending.is_due(submitter.piece):
        submitter.flush()
    return True


@cython.cfunc
def _write_mapped(submitter: Submitter, box: Box, array: Array) -> cython.bint:
    """Writes directly, unless the GPU still uses the range."""
    if box.backing in submitter.pending.mappable:
        return False
    claimed: cython.bint = submitter.claim(box.backing)
    try:
        span: Span = box.backing.memory()
        if idle := _last_uses(submitter, box, True).is_done():
            span.store(box.offset[0], array, 0)
        return bool(idle)
    finally:
        if claimed:
            submitter.unclaim(box.backing)


def begin_read(submitter: Submitter, box: Box) -> Piece | None:
    """Submits the copy, if one is enough. The caller makes its array while the GPU works, and then calls `end_read`."""
    submitter.open_lists.check_box("read", box, ANY_READ)
    if box.backing.ledger.host_visible or box.nbytes() > submitter.piece:
        return None
    return Piece(submitter, box, submitter.take_staging(submitter.readback, box.nbytes()))


def end_read(submitter: Submitter, box: Box, begun: Piece | None, out: Array) -> None:
    if begun is not None:
        begun.load(out)
        return
    claimed: cython.bint = submitter.claim(box.backing)
    try:
        if box.backing.ledger.host_visible:
            span: Span = box.backing.memory()
            _last_uses(submitter, box, False).wait_to_read()
            span.load(box.offset[0], out)
        else:
            _download(submitter, box.split(out, submitter.piece, False))
    finally:
        if claimed:
            submitter.unclaim(box.backing)


@cython.cfunc
def _download(submitter: Submitter, pieces: list[tuple[Box, Array]]) -> None:
    waiting: list[tuple[Piece, Array]] = []
    box: Box
    for box, out in pieces:
        span: Span | None = None
        while waiting and (len(waiting) >= READS_IN_FLIGHT or (span := submitter.readback.take(box.nbytes())) is None):
            _load_first(waiting)
        span = submitter.take_staging(submitter.readback, box.nbytes()) if span is None else span
        waiting.append((Piece(submitter, box, span), out))
    span = None
    while waiting:
        _load_first(waiting)


@cython.cfunc
def _load_first(waiting: list[tuple[Piece, Array]]) -> None:
    piece, out = waiting.pop(0)
    cast(Piece, piece).load(out)


def read_async(submitter: Submitter, box: Box, stored: Array, convert: Convert | None) -> ReadFuture:
    """`convert` makes the result from `stored`, once that has been filled."""
    submitter.open_lists.check_box("read", box, ANY_READ)
    pieces = _pieces(submitter, box, stored)
    download: Download = _new_download(submitter, pieces, stored, convert)
    future: ReadFuture = _future(submitter, cast(object, submitter).flush, download)
    with submitter.lock:
        submitter.check_not_busy()
        submitter.wait_for_claim(box.backing)
        if box.backing.unavailable is not None:
            raise UsageError(f"{box.backing.label} {box.backing.unavailable}")
        ticket: Ticket = submitter.pending.ticket_for_read(submitter.retirement)
        _record_pieces(submitter.pending.stream_for(box), pieces, download)
    submitter.downloads.add(download, ticket)
    if download.large or submitter.pending.is_due(submitter.piece):
        submitter.flush()
        future._submitted()
    return future


def read_in_list(
    submitter: Submitter, stream: CommandStream, box: Box, stored: Array, convert: Convert | None
) -> ReadFuture:
    pieces = _pieces(submitter, box, stored)
    download: Download = _new_download(submitter, pieces, stored, convert)
    future: ReadFuture = _future(submitter, None, download)
    _record_pieces(stream, pieces, download)
    return future


def read_submitted(submitter: Submitter, future: ReadFuture, ticket: Ticket) -> None:
    submitter.downloads.add(future._download, ticket)
    future._submitted()


@cython.cfunc
def _future(submitter: Submitter, flush: Callable[[], None] | None, download: Download) -> ReadFuture:
    if submitter.waiter is None:
        from pumice.submission import futures

        with submitter.lock:
            submitter.waiter = submitter.waiter or futures.Waiter()
    return submitter.waiter.future(flush, download)


@cython.cfunc
def _pieces(submitter: Submitter, box: Box, stored: Array) -> list[tuple[Box, Array]]:
    most: uint64_t = submitter.allocator.largest_buffer - STAGED_ALIGNMENT
    return [(box, stored)] if box.nbytes() <= most else box.split(stored, most, False)


@cython.cfunc
def _new_download(
    submitter: Submitter, pieces: list[tuple[Box, Array]], stored: Array, convert: Convert | None
) -> Download:
    """All of it is copied at once, so it goes to memory of its own and not through the budget."""
    parts = []
    box: Box
    for box, part in pieces:
        parts.append((submitter.allocator.buffer_span(box.nbytes() + STAGED_ALIGNMENT, "readback", "read"), part))
    return new_download(parts, stored, convert)


@cython.cfunc
def _record_pieces(stream: CommandStream, pieces: list[tuple[Box, Array]], download: Download) -> None:
    for index in range(len(pieces)):
        _record_read(stream, pieces[index][0], download.parts[index][0])


@cython.cfunc
def _record_read(stream: CommandStream, box: Box, span: Span) -> None:
    stream.keep.append(span)
    copy_staged(stream, box, span.block.buffer.value, span.offset + span.padding(), False)
    stream.end_step("read")


@cython.no_gc
@cython.freelist(4)
@cython.cclass
class Piece:
    """A read that waits, or a part of one, which has been submitted."""

    def __init__(self, submitter: Submitter, box: Box, span: Span) -> None:
        stream = CommandStream(submitter.context, submitter.queues[0])
        _record_read(stream, box, span)
        self.ticket, self.span = submitter.submit([stream]), span

    def load(self, out: Array) -> None:
        self.ticket.wait_to_read()
        self.span.load(self.span.padding(), out)


def begin_mapping(submitter: Submitter, box: Box) -> None:
    """Makes a buffer unavailable to the GPU, and waits for that to finish with a range."""
    buffer: Backing = box.backing
    submitter.open_lists.check_box("map", box, ANY_WRITE)
    with submitter.lock:
        submitter.wait_for_claim(buffer)
        submitter.flush()
        if buffer.unavailable is not None:
            raise UsageError(f"{buffer.label} {buffer.unavailable}")
        submitter.take_from_tables(buffer)
        buffer.unavailable = MAPPED
    try:
        _last_uses(submitter, box, True).wait()
        buffer.memory().invalidate(box.offset[0], box.offset[0] + box.size[0])
    except BaseException:
        buffer.unavailable = None
        raise


def initialise(submitter: Submitter, resource: Backing) -> None:
    """Zeroes what is still uninitialised, before untracked code can see it."""
    with submitter.lock:
        if submitter.busy:  # in a raw callback, whose batch zeroes what it uses
            if resource.blanks() and resource.ledger.plan_serial != submitter.planner.plan.serial:
                raise UsageError(
                    f"{resource.label} has not been used yet, and a raw callback is too late to zero it. "
                    "Name it in uses, or take its handle before the list is submitted."
                )
            return
        submitter.wait_for_claim(resource)
        submitter.flush()
        if blanks := resource.blanks():
            stream = implicit_stream(submitter.queues[0])
            for begin, end in blanks:
                submitter.implicit.zero(stream, resource, begin, end)
            submitter.defer([stream])
            submitter.flush()


@cython.cfunc
def _last_uses(submitter: Submitter, box: Box, writing: cython.bint) -> Ticket:
    """The work after which the host may read, or write, a range of mappable memory."""
    begin: uint64_t = box.offset[0]
    end: uint64_t = begin + box.size[0]
    if not box.backing.memory().block.coherent:  # flushing and invalidating touch whole atoms
        begin, end = begin // ATOM * ATOM, min((end + ATOM - 1) // ATOM * ATOM, box.backing.ledger.length)
    ticket: Ticket = new_ticket(submitter.retirement)
    box.backing.last_uses(begin, end, writing, ticket.values)
    return ticket
