"""Moves data between the host and resources. Each call counts as one command, submitted now.

Arrays have been checked against their boxes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import cython
from cython import cast
from cython.cimports.libc.stdint import uint64_t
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
    from concurrent.futures import Future

ANY_READ = cython.declare(uint64_t, access.ANY_READ)
ANY_WRITE = cython.declare(uint64_t, access.ANY_WRITE)
ATOM = cython.declare(uint64_t, ALIGNMENT)  # no device's nonCoherentAtomSize is larger
READS_IN_FLIGHT = cython.declare(cython.Py_ssize_t, 3)  # the GPU fills some pieces while the host empties another
MAPPED = "is mapped, so nothing else can use it. Leave the `with buffer.map()` block first."


def write(submitter: Submitter, box: Box, array: Array, new: cython.bint) -> None:
    """`new` says that nobody else has the resource yet, or will if this fails."""
    submitter.check_order("write", box, ANY_WRITE)
    if box.backing.ledger.host_visible and _write_mapped(submitter, box, array):
        return
    if box.nbytes() <= submitter.piece:
        _write_later(submitter, box, array)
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
def _write_later(submitter: Submitter, box: Box, array: Array) -> None:
    resource: Backing = box.backing
    while True:
        span: Span = submitter.take_staging(submitter.staging, box.nbytes())
        store(span, 0, box, array)
        with submitter.lock:
            submitter.check_not_busy()
            if resource.unavailable is not None:
                raise UsageError(f"{resource.label} {resource.unavailable}")
            if not resource.is_claimed_elsewhere():
                submitter.pending.add(box, span)
                break
            span = cast(Span, None)  # the thread with the claim may need that room
            submitter.wait_for_claim(resource)
    if submitter.pending.is_due(submitter.piece):
        submitter.flush()


@cython.cfunc
def _write_mapped(submitter: Submitter, box: Box, array: Array) -> cython.bint:
    """Writes directly, unless the GPU still uses the range."""
    if box.backing in submitter.pending.mappable:
        return False
    claimed: cython.bint = submitter.claim(box.backing)
    try:
        span: Span = box.backing.memory()
        if idle := _last_uses(submitter, box, True).done:
            span.store(box.offset[0], array, 0)
        return bool(idle)
    finally:
        if claimed:
            submitter.unclaim(box.backing)


def read(submitter: Submitter, box: Box, out: Array) -> None:
    submitter.check_order("read", box, ANY_READ)
    mappable: cython.bint = box.backing.ledger.host_visible
    claimed: cython.bint = (mappable or box.nbytes() > submitter.piece) and submitter.claim(box.backing)
    try:
        if mappable:
            span: Span = box.backing.memory()
            _last_uses(submitter, box, False).wait()
            span.load(box.offset[0], out)
        else:
            _download(submitter, box.split(out, submitter.piece, False))
    finally:
        if claimed:
            submitter.unclaim(box.backing)


@cython.cfunc
def _download(submitter: Submitter, pieces: list[tuple[Box, Array]]) -> None:
    waiting: list[_Download] = []
    box: Box
    for box, out in pieces:
        span: Span | None = None
        while waiting and (len(waiting) >= READS_IN_FLIGHT or (span := submitter.readback.take(box.nbytes())) is None):
            cast(_Download, waiting.pop(0)).wait()
        span = submitter.take_staging(submitter.readback, box.nbytes()) if span is None else span
        waiting.append(_Download(submitter, box, span, out, None))
    span = None
    while waiting:
        cast(_Download, waiting.pop(0)).wait()


def read_async(submitter: Submitter, box: Box, out: Array, finish: Callable[[Array], Array] | None) -> Future[Array]:
    """All of it is copied now, so it goes to memory of its own and not through the budget."""
    submitter.check_order("read", box, ANY_READ)
    with submitter.lock:
        if submitter.waiter is None:
            from pumice.submission.futures import Waiter

            submitter.waiter = Waiter()
    most: uint64_t = submitter.allocator.largest_buffer - STAGED_ALIGNMENT
    if box.nbytes() <= most:
        download = _download_apart(submitter, box, out, finish)
        return submitter.waiter.after(download.ticket, download)
    claimed: cython.bint = submitter.claim(box.backing)
    try:
        downloads = [_download_apart(submitter, piece, part, None) for piece, part in box.split(out, most, False)]
    finally:
        if claimed:
            submitter.unclaim(box.backing)
    return submitter.waiter.after(cast(_Download, downloads[-1]).ticket, partial(_gather, downloads, out, finish))


@cython.cfunc
def _download_apart(submitter: Submitter, box: Box, out: Array, finish: Callable[[Array], Array] | None) -> _Download:
    span: Span = submitter.allocator.buffer_span(box.nbytes() + STAGED_ALIGNMENT, "readback", "read_async")
    return _Download(submitter, box, span, out, finish)


def _gather(downloads: list[_Download], out: Array, finish: Callable[[Array], Array] | None) -> Array:
    while downloads:
        downloads.pop()()
    return out if finish is None else finish(out)


@cython.final
@cython.cclass
class _Download:
    """A copy to mapped memory that has been submitted. Called once that is done, it gives the result."""

    ticket: Ticket
    span: Span
    out: Array
    finish: Callable[[Array], Array] | None

    def __init__(
        self, submitter: Submitter, box: Box, span: Span, out: Array, finish: Callable[[Array], Array] | None
    ) -> None:
        stream = CommandStream(submitter.context, submitter.queues[0])
        stream.keep.append(span)
        copy_staged(stream, box, span.block.buffer.value, span.offset + span.padding(), False)
        stream.end_step("read")
        self.ticket, self.span, self.out, self.finish = submitter.submit([stream]), span, out, finish

    @cython.cfunc
    def wait(self) -> None:
        self.ticket.wait()
        self()

    def __call__(self) -> Array:
        self.span.load(self.span.padding(), self.out)
        return self.out if self.finish is None else self.finish(self.out)


def begin_mapping(submitter: Submitter, box: Box) -> None:
    """Makes a buffer unavailable to the GPU, and waits for that to finish with a range."""
    buffer: Backing = box.backing
    submitter.check_order("map", box, ANY_WRITE)
    with submitter.lock:
        submitter.wait_for_claim(buffer)
        submitter.flush()
        if buffer.unavailable is not None:
            raise UsageError(f"{buffer.label} {buffer.unavailable}")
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
