"""One buffer as CUDA sees it, and the two timelines that pass it to and fro.

Lending submits a release to QUEUE_FAMILY_EXTERNAL that signals `lent`, and a CUDA stream waits for that. At the end
of the block the stream signals `returned`. The next batch that uses the buffer waits for that and acquires it, so
other Vulkan work never waits for CUDA, and the host waits for neither.
"""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

from pumice.errors import Error
from pumice.interop.driver import Cuda, SemaphoreValue
from pumice.submission.submitter import Submitter
from pumice.sync.access import ANY_WRITE, UNDEFINED
from pumice.sync.planner import EXTERNAL_QUEUE
from pumice.vulkan import external
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import buffer_box
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Handle
from pumice.vulkan.queue import ALL_COMMANDS

_LENT = "is with CUDA, so Vulkan can't use it. Leave the `with buffer.cuda()` block first."


class Timeline:
    def __init__(self, semaphore: Handle, imported: c_void_p) -> None:
        self.semaphore, self.imported, self.value = semaphore, imported, 0


class Share:
    """The buffer and every tensor over it hold this, and it holds the memory."""

    def __init__(self, cuda: Cuda, backing: Backing) -> None:
        self.cuda = cuda
        self.loan: Callable[[], Any] = lambda: None  # the block that is open
        self._released: list[int] | None = None  # the buffer's last uses, as they were when it was lent
        self._untouched: list[int] | None = None  # the same, once CUDA has returned it
        memory, size = external.ExportedMemory(backing.span), backing.span.block.size
        undo: list[tuple[Any, Any]] = []
        kept: list[object] = [memory]
        weakref.finalize(self, _free, cuda, undo, kept, os.getpid()).atexit = False
        with cuda as api:
            imported = cuda.import_memory(memory.descriptor(), size)
            undo.append((api.cuDestroyExternalMemory, imported))
            self.pointer = cuda.map(imported, size)
            undo.append((api.cuMemFree_v2, self.pointer))
            self._event = cuda.event()
            undo.append((api.cuEventDestroy_v2, self._event))
            timelines = []
            for _ in range(2):
                semaphore, descriptor = external.export_timeline(backing.context)
                timelines.append(Timeline(semaphore, cuda.import_timeline(descriptor)))
                undo.append((api.cuDestroyExternalSemaphore, timelines[-1].imported))
                kept.append(semaphore)
        self.lent, self.returned = timelines

    def wait(self) -> tuple[Handle, int, int]:
        """What the batch that acquires the buffer waits for."""
        return self.returned.semaphore, self.returned.value, ALL_COMMANDS

    def lend(self, submitter: Submitter, backing: Backing, stream: int, action: str) -> None:
        """Bars the buffer, and holds a stream back until Vulkan has finished with it."""
        with submitter.lock:
            submitter.open_lists.check_box(action, buffer_box(backing, 0, backing.length), ANY_WRITE)
            ready = self._release(submitter, backing)
            with self.cuda as api:
                api.cuWaitExternalSemaphoresAsync(ready.imported, SemaphoreValue(ready.value), 1, stream)
            backing.unavailable = _LENT

    def _release(self, submitter: Submitter, backing: Backing) -> Timeline:
        length = backing.length
        if (uses := backing.busy_until()) == self._untouched:
            submitter.flush()
            if (uses := backing.busy_until()) == self._untouched:
                return self.returned  # Vulkan never took it back
        queue = next((queue for queue in submitter.queues if uses[queue.index]), submitter.queues[0])
        release = CommandStream(backing.context, queue)
        release.release(backing, 0, length, ANY_WRITE, UNDEFINED, EXTERNAL_QUEUE)
        release.step("cuda")
        self.lent.value += 1
        submitter.submit([release], (), [(self.lent.semaphore, self.lent.value, ALL_COMMANDS)])
        self._released = backing.busy_until()
        return self.lent

    def order(self, first: int, then: int) -> None:
        """Holds one stream back until another has done all that it has been given."""
        with self.cuda as api:
            api.cuEventRecord(self._event, first)
            api.cuStreamWaitEvent(then, self._event, 0)

    def give_back(self, backing: Backing, stream: int) -> None:
        """Lets Vulkan have the buffer after all that the stream has been given."""
        try:
            if backing.context.refusal is None:
                with self.cuda as api:
                    value = SemaphoreValue(self.returned.value + 1)
                    api.cuSignalExternalSemaphoresAsync(self.returned.imported, value, 1, stream)
                self.returned.value, self._untouched = value.value, self._released
        finally:
            backing.unavailable = None

    def drain(self) -> None:
        """Before the device closes. If a kernel has faulted, CUDA will never signal, and the queues would hang."""
        with contextlib.suppress(Error), self.cuda as api:
            api.cuCtxSynchronize()
            return
        with contextlib.suppress(Error):
            external.advance(self.returned.semaphore, self.returned.value)


def _free(cuda: Cuda, undo: list[tuple[Any, Any]], kept: list[object], process: int) -> None:
    """Like cudaFree, this waits for the kernels that may still use the memory. Errors have nowhere to go.

    `kept` holds Vulkan's side until CUDA has let go of its own.
    """
    if os.getpid() == process:
        with contextlib.suppress(Error), cuda as api:
            api.cuCtxSynchronize()
            for function, handle in reversed(undo):
                function(handle)
