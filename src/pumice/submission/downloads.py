"""Reads that are on their way: the GPU copies to mapped memory, and then the host copies from there to an array.

Waking a thread for that second copy costs more than a small one does. So it is made by whoever first needs it: the
future, a later read, `Device.wait` or `Device.close`. See `futures` for the reads that do get a thread.
"""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import SupportsFloat

import cython
from cython.cimports.libc.stdint import UINT64_MAX
from cython.cimports.pumice.arrays import count_bytes
from cython.cimports.pumice.vulkan.memory import Span
from cython.cimports.pumice.vulkan.queue import Queue

from pumice.arrays import Array
from pumice.submission.retirement import Ticket

RLock = type(threading.RLock())  # the class is twice as quick as the function
Part = tuple[Span, Array]
LARGE = cython.declare(cython.Py_ssize_t, 1 << 16)  # bytes


class Download:
    ticket: Ticket  # None until its list has been submitted
    result: Array
    error: Exception | None
    finished: bool
    large: bool
    parts: list[Part]  # one, unless it is too large for a VkBuffer
    stored: Array
    convert: Callable[[Array], Array] | None  # from the texels as they are stored to the result
    lock: threading.RLock
    registry: weakref.ref[Downloads] | None

    def is_sent(self) -> cython.bint:
        """Whether the driver has it. Until then it is in an open list, or among the pending writes."""
        return bool(self.ticket is not None and self.ticket.values[0] != UINT64_MAX)

    def has_arrived(self) -> cython.bint:
        """As far as is known without asking the driver."""
        queue: Queue
        for queue in self.ticket.retirement.queues:  # noqa: SIM110
            if self.ticket.values[queue.index] > queue.completed:
                return False
        return True

    def finish(self, timeout: SupportsFloat | None = None) -> None:
        """Waits for the GPU and fills the array. Any error but a timeout becomes its result."""
        try:
            if not self.finished:
                if timeout is not None or not self.has_arrived():
                    self.ticket.wait(timeout)
                self.ticket.retirement.context.ensure()
                self.ticket.retirement.context.instance.raise_messages()
            with self.lock:
                if not self.finished:
                    span: Span
                    for span, part in self.parts:
                        span.load(span.padding(), part)
                    self.result = self.stored if self.convert is None else self.convert(self.stored)
                    self._forget()
        except TimeoutError:
            raise
        except Exception as error:
            with self.lock:
                if not self.finished:
                    self.error = error
                    self._forget()

    def cancel(self) -> cython.bint:
        """Returns False if it is too late."""
        with self.lock:
            if self.finished:
                return False
            self._forget()
            return True

    def _forget(self) -> None:
        self.finished, self.convert = True, None
        self.parts, self.stored = [], cython.cast(object, None)
        if self.registry is not None and (downloads := self.registry()) is not None:
            cython.cast(Downloads, downloads).unfinished.pop(self, None)


class Downloads:
    """Those of one device that have been submitted and not finished, oldest first."""

    def __init__(self) -> None:
        self.unfinished: OrderedDict[Download, None] = OrderedDict()

    def add(self, download: Download, ticket: Ticket) -> None:
        while self.unfinished:
            oldest: Download = next(iter(self.unfinished))
            if oldest.large or not oldest.has_arrived():
                break
            oldest.finish()
            self.unfinished.pop(oldest, None)
        download.ticket, download.registry = ticket, weakref.ref(self)
        if not download.finished:
            self.unfinished[download] = None

    def finish(self, wait: cython.bint) -> None:
        """All that have been sent, or without `wait`, those that have arrived."""
        download: Download
        for download in list(self.unfinished) if self.unfinished else ():
            if download.is_sent() and (wait or download.has_arrived()):
                download.finish()


def new_download(parts: list[Part], stored: Array, convert: Callable[[Array], Array] | None) -> Download:
    download: Download = Download.__new__(Download)
    download.parts, download.stored, download.convert, download.lock = parts, stored, convert, RLock()
    download.large = count_bytes(stored) > LARGE
    return download
