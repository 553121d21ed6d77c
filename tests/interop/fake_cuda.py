"""Enough of libcuda and torch, on the CPU, to run Pumice's side of the exchange.

Streams are threads that lag, so a missing wait gives wrong data. Memory is lavapipe's, mapped from the descriptor that
it exports. Lavapipe exports no timeline semaphores, so the host waits for and signals those.
"""

import contextlib
import ctypes
import itertools
import mmap
import os
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np

from pumice.errors import UsageError
from pumice.interop import dlpack, driver, exchange
from pumice.vulkan import external
from pumice.vulkan.queue import semaphore

NO_CONTEXT = 201
NEEDS_NO_CONTEXT = ("cuInit", "cuGetErrorName", "cuDevice", "cuCtxPush")
ERROR_NAME = b"CUDA_ERROR_INJECTED"


class Library:
    """The driver API. `failures` maps a function's name to what it returns instead of running."""

    def __init__(self, uuid):
        self.uuids = [bytes(16), uuid]  # so that the ordinal is not 0 by luck
        self.objects, self.timelines, self.failures, self.calls = {}, {}, {}, []
        self.streams, self.jobs, self.lag = {}, [], 0.002
        self.serials, self.local = itertools.count(100), threading.local()
        self.running = threading.Event()
        self.running.set()
        for name, arguments in driver.SIGNATURES.items():
            function = ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(self._entry(name, getattr(self, f"_{name[2:]}")))
            function.__name__ = name
            setattr(self, name, function)

    def _entry(self, name, function):
        def call(*arguments):
            self.calls.append(name)
            if not self.contexts and not name.startswith(NEEDS_NO_CONTEXT):
                return NO_CONTEXT
            if name not in self.failures:
                function(*arguments)
            return self.failures.get(name, 0)

        return call

    @property
    def contexts(self):
        return vars(self.local).setdefault("contexts", [])

    @contextlib.contextmanager
    def paused(self):
        self.running.clear()
        try:
            yield
        finally:
            self.running.set()

    def enqueue(self, stream, work):
        def run():
            self.running.wait()
            return work()

        stream = stream or driver.LEGACY_STREAM
        self.jobs.append(job := self.streams.setdefault(stream, ThreadPoolExecutor(1)).submit(run))
        return job

    def _make(self, out, value):
        out[0] = serial = next(self.serials)
        self.objects[serial] = value

    def _Init(self, flags):
        assert flags == 0

    def _GetErrorName(self, result, out):
        out[0] = ERROR_NAME

    def _DeviceGetCount(self, out):
        out[0] = len(self.uuids)

    def _DeviceGet(self, out, ordinal):
        out[0] = ordinal

    def _DeviceGetUuid_v2(self, out, device):
        ctypes.memmove(out, self.uuids[device], 16)

    _DevicePrimaryCtxRetain = _DeviceGet

    def _CtxPushCurrent_v2(self, context):
        self.contexts.append(context)

    def _CtxPopCurrent_v2(self, out):
        out[0] = self.contexts.pop()

    def _CtxSynchronize(self):
        while self.jobs:
            self.jobs.pop(0).result(20)

    def _ImportExternalMemory(self, out, handle):
        assert (handle[0].type, handle[0].flags) == (1, 1)
        self._make(out, mmap.mmap(handle[0].fd, 0))
        os.close(handle[0].fd)

    def _ExternalMemoryGetMappedBuffer(self, out, memory, area):
        pages = self.objects[memory]
        _, start = struct.unpack_from("NN", pages)  # Mesa's header
        array = np.frombuffer(pages, np.uint8, area[0].size, start + area[0].offset)
        out[0] = array.ctypes.data
        self.objects[out[0]] = array

    def _MemFree_v2(self, handle):
        del self.objects[handle]

    _DestroyExternalMemory = _DestroyExternalSemaphore = _EventDestroy_v2 = _MemFree_v2

    def _MemcpyDtoDAsync_v2(self, target, source, size, stream):
        self.enqueue(stream, lambda: ctypes.memmove(target, source, size))

    def export_timeline(self, context):
        descriptor = os.open(os.devnull, os.O_RDONLY)
        self.timelines[descriptor] = made = semaphore(context, True)
        return made, descriptor

    def _ImportExternalSemaphore(self, out, handle):
        assert handle[0].type == 9
        self._make(out, self.timelines.pop(handle[0].fd))
        os.close(handle[0].fd)

    def _WaitExternalSemaphoresAsync(self, handles, values, count, stream):
        timeline, value = self.objects[handles[0]], values[0].value

        def wait():
            with contextlib.suppress(UsageError):  # the device has closed
                while external.reached(timeline) < value:
                    time.sleep(0.0002)

        self.enqueue(stream, wait)

    def _SignalExternalSemaphoresAsync(self, handles, values, count, stream):
        timeline, value = self.objects[handles[0]], values[0].value

        def signal():
            with contextlib.suppress(UsageError):
                external.advance(timeline, value)

        self.enqueue(stream, signal)

    def _EventCreate(self, out, flags):
        self._make(out, None)

    def _EventRecord(self, event, stream):
        self.objects[event] = self.enqueue(stream, lambda: None)

    def _StreamWaitEvent(self, stream, event, flags):
        self.enqueue(stream, self.objects[event].result)

    def _StreamSynchronize(self, stream):
        self.enqueue(stream, lambda: None).result(20)


class Torch:
    """The parts of torch that Pumice calls, and kernels that run on the current stream."""

    def __init__(self, library):
        torch, self.library, self.current = self, library, 0
        self.cuda = SimpleNamespace(
            is_initialized=lambda: True, current_stream=lambda device: SimpleNamespace(cuda_stream=self.current)
        )

        class Tensor:
            def __init__(self, array, device=1):
                self.array, self.device = array, device

            def apply(self, kernel):
                array = self.array
                library.enqueue(torch.current, lambda: (time.sleep(library.lag), kernel(array)))

            def cpu(self):
                return library.enqueue(torch.current, self.array.copy).result(20)

            def contiguous(self):
                if self.array.flags.c_contiguous:
                    return self
                torch.cached = packed = np.zeros(self.array.shape, self.array.dtype)
                self.apply(lambda array: np.copyto(packed, array))
                return Tensor(packed)

            detach = resolve_conj = resolve_neg = lambda self: self

            def __dlpack_device__(self):
                return dlpack.CUDA, self.device

            def __dlpack__(self, stream):
                return self.array.__dlpack__()

        self.Tensor = Tensor

    @contextlib.contextmanager
    def stream(self, handle):
        former, self.current = self.current, handle
        yield
        self.current = former

    def from_dlpack(self, source, **options):
        assert source.__dlpack_device__() == (dlpack.CUDA, 1)
        capsule = source.__dlpack__(stream=self.current or 1, **options)
        tensor = dlpack.header(capsule)
        assert (tensor.device_type, tensor.device_id) == (dlpack.CUDA, 1)
        tensor.device_type, tensor.device_id = dlpack.CPU, 0
        address = tensor.data + tensor.byte_offset
        held = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule))
        writable = held.__array_interface__ | {"data": (address, False)}
        return self.Tensor(np.asarray(SimpleNamespace(__array_interface__=writable, held=held)))


def install(monkeypatch, adapter):
    library = Library(adapter.uuid)
    driver.find.cache_clear()
    monkeypatch.setattr(driver, "library", lambda: library)
    monkeypatch.setattr(exchange, "is_nvidia", lambda adapter: True)
    monkeypatch.setattr(external, "exports_timelines", lambda context: True)
    monkeypatch.setattr(external, "export_timeline", library.export_timeline)
    monkeypatch.setitem(sys.modules, "torch", torch := Torch(library))
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    return torch
