"""The few calls of CUDA's driver API that sharing needs. libcuda comes with NVIDIA's driver, not the toolkit."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import POINTER, Structure, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any

from pumice.errors import DeviceLostError, Error, OutOfMemoryError, UnsupportedError

LEGACY_STREAM = 1
_OPAQUE_FD = 1  # CUexternalMemoryHandleType
_TIMELINE_SEMAPHORE_FD = 9  # CUexternalSemaphoreHandleType
_DEDICATED = 1  # CUDA_EXTERNAL_MEMORY_DEDICATED
_DISABLE_TIMING = 2  # CUevent_flags
_OUT_OF_MEMORY = 2  # CUresult
_FATAL = {700, 702, 710, 714, 715, 716, 717, 718, 719}  # a kernel's faults, after which the context does nothing

_HANDLE: list[tuple[str, Any]] = [("type", c_int), ("_pad", c_int), ("fd", c_int), ("_union", c_int * 3)]
_FLAGS: list[tuple[str, Any]] = [("flags", c_uint), ("_reserved", c_uint * 16)]


class MemoryHandle(Structure):  # CUDA_EXTERNAL_MEMORY_HANDLE_DESC
    _fields_ = (*_HANDLE, ("size", c_uint64), *_FLAGS)


class MemoryRange(Structure):  # CUDA_EXTERNAL_MEMORY_BUFFER_DESC
    _fields_ = (("offset", c_uint64), ("size", c_uint64), *_FLAGS)


class SemaphoreHandle(Structure):  # CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC
    _fields_ = (*_HANDLE, *_FLAGS, ("_tail", c_int))


class SemaphoreValue(Structure):  # CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS and _SIGNAL_PARAMS
    _fields_ = (("value", c_uint64), ("_other_kinds", c_uint64 * 8), *_FLAGS)


_OUT = POINTER(c_void_p)
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "cuInit": (c_uint,),
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuDeviceGetCount": (POINTER(c_int),),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetUuid_v2": (c_void_p, c_int),
    "cuDevicePrimaryCtxRetain": (_OUT, c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (_OUT,),
    "cuCtxSynchronize": (),
    "cuImportExternalMemory": (_OUT, POINTER(MemoryHandle)),
    "cuExternalMemoryGetMappedBuffer": (POINTER(c_uint64), c_void_p, POINTER(MemoryRange)),
    "cuDestroyExternalMemory": (c_void_p,),
    "cuMemFree_v2": (c_uint64,),
    "cuMemcpyDtoDAsync_v2": (c_uint64, c_uint64, c_size_t, c_void_p),
    "cuImportExternalSemaphore": (_OUT, POINTER(SemaphoreHandle)),
    "cuWaitExternalSemaphoresAsync": (_OUT, POINTER(SemaphoreValue), c_uint, c_void_p),
    "cuSignalExternalSemaphoresAsync": (_OUT, POINTER(SemaphoreValue), c_uint, c_void_p),
    "cuDestroyExternalSemaphore": (c_void_p,),
    "cuEventCreate": (_OUT, c_uint),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventDestroy_v2": (c_void_p,),
    "cuStreamWaitEvent": (c_void_p, c_void_p, c_uint),
    "cuStreamSynchronize": (c_void_p,),
}


def library() -> Any:
    if sys.platform != "linux":
        raise UnsupportedError("Pumice shares memory with CUDA on Linux only")
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise UnsupportedError("libcuda.so.1, which comes with NVIDIA's driver, was not found") from None


def _load() -> SimpleNamespace:
    """The functions, each of which raises if it fails."""
    loaded, api = library(), SimpleNamespace()

    def check(result: int, function: Any, arguments: object) -> None:
        if result:
            name = c_char_p()
            loaded.cuGetErrorName(result, name)
            kind = DeviceLostError if result in _FATAL else OutOfMemoryError if result == _OUT_OF_MEMORY else Error
            raise kind(f"CUDA's {function.__name__} failed with {(name.value or b'error').decode()} ({result})")

    for name, arguments in SIGNATURES.items():
        if (function := getattr(loaded, name, None)) is None:
            raise UnsupportedError(f"NVIDIA's driver is too old to have {name}")
        function.argtypes = arguments
        if name != "cuGetErrorName":
            function.errcheck = check
        setattr(api, name, function)
    return api


class Cuda:
    """A device's primary context, which torch and CuPy use too. Calls need it current: make them in `with cuda:`."""

    def __init__(self, api: SimpleNamespace, ordinal: int, device: int) -> None:
        self.api, self.ordinal, self._context, self._popped = api, ordinal, c_void_p(), c_void_p()
        api.cuDevicePrimaryCtxRetain(self._context, device)

    def __enter__(self) -> SimpleNamespace:
        self.api.cuCtxPushCurrent_v2(self._context)
        return self.api

    def __exit__(self, *exception: object) -> None:
        self.api.cuCtxPopCurrent_v2(self._popped)

    def import_memory(self, descriptor: int, size: int) -> c_void_p:
        handle = MemoryHandle(type=_OPAQUE_FD, fd=descriptor, size=size, flags=_DEDICATED)
        return _imported(self.api.cuImportExternalMemory, handle)

    def import_timeline(self, descriptor: int) -> c_void_p:
        handle = SemaphoreHandle(type=_TIMELINE_SEMAPHORE_FD, fd=descriptor)
        return _imported(self.api.cuImportExternalSemaphore, handle)

    def map(self, memory: c_void_p, size: int) -> int:
        pointer = c_uint64()
        self.api.cuExternalMemoryGetMappedBuffer(pointer, memory, MemoryRange(size=size))
        return pointer.value

    def event(self) -> c_void_p:
        made = c_void_p()
        self.api.cuEventCreate(made, _DISABLE_TIMING)
        return made


def _imported(function: Any, handle: MemoryHandle | SemaphoreHandle) -> c_void_p:
    made = c_void_p()
    try:
        function(made, handle)
    except Error:
        os.close(handle.fd)  # only an import that succeeds takes it over
        raise
    return made


@cache
def find(uuid: bytes) -> Cuda:
    """The GPU with Vulkan's deviceUUID. An error's message is the end of a sentence."""
    api, count, device, found = _load(), c_int(), c_int(), ctypes.create_string_buffer(16)
    api.cuInit(0)
    api.cuDeviceGetCount(count)
    for ordinal in range(count.value):
        api.cuDeviceGet(device, ordinal)
        api.cuDeviceGetUuid_v2(found, device)
        if found.raw == uuid:
            return Cuda(api, ordinal, device.value)
    raise UnsupportedError(
        f"it is not among the {count.value} that CUDA sees (check CUDA_VISIBLE_DEVICES, or pick another with adapter=)"
    )
