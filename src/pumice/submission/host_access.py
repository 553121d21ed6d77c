"""Moves data between the host and resources. This is the `Home` that resources are given."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import cython
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.submission.submitter import Submitter
from cython.cimports.pumice.vulkan.backing import Backing
from cython.cimports.pumice.vulkan.command_stream import CommandStream
from cython.cimports.pumice.vulkan.memory import Span
from cython.cimports.pumice.vulkan.queue import Queue

from pumice.arrays import Array, as_bytes
from pumice.errors import UsageError
from pumice.submission.pieces import pieces
from pumice.submission.staging import Staging, aligned
from pumice.sync.access import ANY_READ, ANY_WRITE, COPY_WRITE
from pumice.vulkan import transfers
from pumice.vulkan.backing import own_buffer
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.memory import ALIGNMENT, ALL_BUFFER_USAGE
from pumice.vulkan.transfers import Box

if TYPE_CHECKING:
    from concurrent.futures import Future

READS_IN_FLIGHT = 3  # the GPU fills some pieces while the host empties another
ATOM = cython.declare(uint64_t, ALIGNMENT)  # no device's nonCoherentAtomSize is larger


@cython.final
@cython.cclass
class Host:
    context = cython.declare(object, visibility="readonly")
    allocator = cython.declare(object, visibility="readonly")
    support = cython.declare(object, visibility="readonly")
    submitter = cython.declare(Submitter, visibility="readonly")
    readback = cython.declare(object, visibility="readonly")
    waiter = cython.declare(object, visibility="readonly")
    on_close = cython.declare(list, visibility="readonly")
    make_exchange = cython.declare(object, visibility="public")  # set by the device, from the layer above
    _exchange: Any
    __weakref__ = cython.declare(object)

    def __init__(self, allocator: Any, reorder: cython.bint, budget: uint64_t) -> None:
        self.allocator, self.context = allocator, allocator.context
        self.support = FormatSupport(self.context)
        self.submitter = Submitter(allocator, reorder, budget)
        self.readback = Staging(allocator, "readback", budget)
        self.on_close = []  # weak references to methods that stop threads and free windows

    @property
    def exchange(self) -> Any:
        if self._exchange is None:
            made = self.make_exchange(self)
            self._exchange = self._exchange or made  # another thread may have been quicker
        return self._exchange

    def close(self) -> None:
        if self.context.instance.abandoned:
            return
        with self.submitter.lock:
            self.submitter._enter()
        while self.on_close:
            if method := self.on_close.pop()():
                method()
        if self.waiter is not None:
            self.waiter.join()
        self.context.close()
        self.submitter.forget()

    # Writing

    def write_range(self, buffer: Backing, offset: uint64_t, data: Any) -> None:
        submitter: Submitter = self.submitter
        size: uint64_t = data.nbytes
        submitter.check_order("write", buffer, offset, offset + size, ANY_WRITE)
        if buffer.ledger.host_visible and self._is_idle(buffer, offset, offset + size):
            span: Span = buffer.memory()
            span.store(offset, data)
        elif size <= submitter.piece:
            self._upload(buffer, offset, data, False)
        else:
            flat = as_bytes(data)
            for start in range(0, size, submitter.piece):
                claim = start == 0 and size == buffer.ledger.length
                self._upload(buffer, offset + start, flat[start : start + submitter.piece], claim)

    def write_box(self, box: Any, data: Any) -> None:
        for begin, end in _runs(box):
            self.submitter.check_order("write", box.image, begin, end, ANY_WRITE)
        for piece, index in pieces(box, self.submitter.piece):
            self._upload(piece.image, piece, data[index], False)

    @cython.cfunc
    def _upload(self, resource: Backing, place: Any, data: Any, claim: cython.bint) -> None:
        """Stages one piece for a box, or for an offset in a buffer."""
        submitter: Submitter = self.submitter
        size: uint64_t = data.nbytes
        span: Span = submitter.staging.take(size, submitter.make_room)
        start: uint64_t = aligned(span)
        span.store(start, data)
        staged = (span.block.buffer.value, span.offset + start)
        with submitter.lock:
            stream: CommandStream = submitter.gathering(resource)
            stream.keep.append(span)
            if resource.ledger.mips:
                transfers.copy_texels(stream, place, staged, True)
                stream.end_step("write")
            else:
                transfers.upload(stream, staged, resource, place, size, claim)
        submitter.gathered(size)

    @cython.cfunc
    def _is_idle(self, buffer: Backing, begin: uint64_t, end: uint64_t) -> cython.bint:
        if buffer in self.submitter.pending_buffers:
            return False
        values = buffer.busy_until(*_atoms(buffer, begin, end), True)
        queue: Queue
        for queue in self.submitter.queues:
            if values[queue.index] > queue.completed and values[queue.index] > queue.poll():
                return False
        return True

    # Reading

    def read_range(self, buffer: Backing, offset: uint64_t, out: Any) -> None:
        size: uint64_t = out.nbytes
        self.submitter.check_order("read", buffer, offset, offset + size, ANY_READ)
        if buffer.ledger.host_visible:
            span: Span = buffer.memory()
            self._await(buffer, offset, offset + size, False)
            span.load(offset, out)
        elif size <= self.submitter.piece:
            self._download(buffer, [(offset, out)])
        else:
            flat, piece = as_bytes(out), self.submitter.piece
            self._download(buffer, [(offset + start, flat[start : start + piece]) for start in range(0, size, piece)])

    def read_box(self, box: Any, out: Any) -> None:
        for begin, end in _runs(box):
            self.submitter.check_order("read", box.image, begin, end, ANY_READ)
        self._download(box.image, [(piece, out[index]) for piece, index in pieces(box, self.submitter.piece)])

    @cython.cfunc
    def _download(self, resource: Backing, parts: Any) -> None:
        """Reads each (box or offset, array)."""
        waiting: deque[Any] = deque()
        span: Span
        for place, out in parts:
            while len(waiting) >= READS_IN_FLIGHT or (span := self.readback.try_take(out.nbytes)) is None:
                if not waiting:
                    span = self.readback.take(out.nbytes, self.submitter.make_room)
                    break
                _collect(waiting.popleft())
            staged = (span.block.buffer.value, span.offset + aligned(span))
            stream: CommandStream = self._copy_out(resource, place, out, staged)
            stream.keep.append(span)
            waiting.append((self.submitter.submit([stream]), span, out))
            stream = span = None
        while waiting:
            _collect(waiting.popleft())

    @cython.cfunc
    def _copy_out(self, resource: Backing, place: Any, out: Any, staged: Any) -> CommandStream:
        stream: CommandStream = CommandStream(self.context, self.submitter.queues[0])
        if resource.ledger.mips:
            transfers.copy_texels(stream, place, staged, False)
            stream.host_reads |= COPY_WRITE
            stream.end_step("read")
        else:
            transfers.download(stream, resource, place, out.nbytes, staged)
        return stream

    def read_later(self, source: Any, out: Any, finish: Any) -> Future[Array]:
        """All of it is copied now, so it goes to memory of its own rather than through the budget."""
        from pumice.submission.futures import Waiter

        resource, place = (source.image, source) if isinstance(source, Box) else source
        for begin, end in _runs(source) if place is source else [(place, place + out.nbytes)]:
            self.submitter.check_order("read", resource, begin, end, ANY_READ)
        landing = own_buffer(self.allocator, out.nbytes, ALL_BUFFER_USAGE, "readback", True, False, "read_async")
        stream: CommandStream = self._copy_out(resource, place, out, (landing.handle, 0))
        stream.keep.append(landing)
        with self.submitter.lock:
            self.waiter = self.waiter or Waiter()
        future: Future[Array] = self.waiter.after(self.submitter.submit([stream]), _Landing(landing, out, finish))
        return future

    @cython.cfunc
    def _await(self, buffer: Backing, begin: uint64_t, end: uint64_t, writing: cython.bint) -> None:
        """Waits until the host may read, or write, a range of mappable memory."""
        submitter: Submitter = self.submitter
        if buffer in submitter.pending_buffers:
            submitter.flush()
        values = buffer.busy_until(*_atoms(buffer, begin, end), writing)
        queue: Queue
        for queue in submitter.queues:
            if values[queue.index] > queue.completed:
                queue.wait(values[queue.index])
        submitter.context.instance.raise_messages()

    # Mapping

    def mapped(self, buffer: Backing, offset: uint64_t, size: uint64_t) -> Any:
        return _mapped(self, buffer, offset, size)

    def bar(self, buffer: Backing, begin: uint64_t, end: uint64_t) -> None:
        """Keeps the GPU from a buffer, and waits for it to finish with a range."""
        self.submitter.check_order("map", buffer, begin, end, ANY_WRITE)
        with self.submitter.lock:
            self.submitter.flush()
            if buffer.barred is not None:
                raise UsageError(f"{buffer.label} {buffer.barred}")
            buffer.barred = "is mapped, so nothing else can use it. Leave the `with buffer.map()` block first."
        try:
            self._await(buffer, begin, end, True)
        except BaseException:
            buffer.barred = None
            raise

    def settle(self, resource: Backing) -> None:
        """Zeroes what is still blank, before untracked code can see it."""
        with self.submitter.lock:
            if self.submitter.busy:  # in a raw callback, whose batch zeroes what it uses
                if resource.blanks() and resource.ledger.plan_serial != self.submitter.planner.plan.serial:
                    raise UsageError(
                        f"{resource.label} has not been used yet, and a raw callback is too late to zero it. "
                        "Name it in uses, or take its handle before the list is submitted."
                    )
                return
            self.submitter.flush()
            if blanks := resource.blanks():
                stream = self.submitter.housekeeper.stream(self.submitter.queues[0])
                for begin, end in blanks:
                    self.submitter.housekeeper.zero(stream, resource, begin, end)
                self.submitter.defer([stream])
                self.submitter.flush()


@contextlib.contextmanager
def _mapped(host: Any, buffer: Any, offset: Any, size: Any) -> Iterator[Array]:
    span = buffer.memory()
    host.bar(buffer, offset, offset + size)
    try:
        span.invalidate(offset, offset + size)
        yield span.array()[offset : offset + size]
    finally:
        buffer.barred = None
        if host.context.refusal is None:
            span.flush(offset, offset + size)


class _Landing:
    def __init__(self, buffer: Any, out: Any, finish: Any) -> None:
        self.span, self.out, self.finish = buffer.span, out, finish

    def __call__(self) -> Any:
        self.span.load(0, self.out)
        return self.finish(self.out) if self.finish else self.out


@cython.cfunc
def _collect(entry: Any) -> None:
    ticket, span, out = entry
    ticket.wait()
    span.load(aligned(span), out)


@cython.cfunc
def _runs(box: Any) -> Any:
    return box.image.ranges(box.aspects, box.mip, 1, box.layer, box.layers)


@cython.cfunc
def _atoms(buffer: Backing, begin: uint64_t, end: uint64_t) -> Any:
    """The range that flushing or invalidating this one touches."""
    if buffer.memory().block.coherent:
        return begin, end
    return begin // ATOM * ATOM, min((end + ATOM - 1) // ATOM * ATOM, buffer.ledger.length)
