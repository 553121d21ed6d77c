"""The `with buffer.cuda()` block."""

from __future__ import annotations

import weakref
from typing import Any, cast

import numpy as np

from pumice.errors import UsageError
from pumice.interop import dlpack, tensors
from pumice.interop.driver import LEGACY_STREAM
from pumice.interop.share import Share
from pumice.resources.buffer import Buffer
from pumice.resources.resource import backing_of, box_of, label_of, submitter_of


class Loan:
    """A buffer while CUDA has it. The first stream waits and signals; any other follows it, and joins it at the end."""

    def __init__(self, buffer: Buffer, stream: Any, action: str = "cuda() block") -> None:
        self._submitter, self._buffer, self._stream, self._action = submitter_of(buffer), buffer, stream, action
        self._share: Share | None = None
        self._streams: list[int] = []
        self._owners: list[Any] = []  # CuPy destroys a stream with its object
        self.dtype: np.dtype[Any]
        self.dtype, self.shape = dlpack.plain(buffer.dtype, buffer.shape)

    def __enter__(self) -> Loan:
        share = cast(Share, box_of(self._buffer).backing.share)
        owners = tensors.current_streams(share.cuda.ordinal) if self._stream is None else [self._stream]
        first, *others = [tensors.handle_of(owner) for owner in owners] or [LEGACY_STREAM]
        share.lend(self._submitter, backing_of(self._buffer), first, self._action)
        self._share, self._streams, self._owners, share.loan = share, [first], owners, weakref.ref(self)
        try:
            for other in others:
                self._follow(share, other)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        share, (first, *others) = self._open(), self._streams
        self._share, share.loan = None, lambda: None
        try:
            for other in others:
                share.order(other, first)
        finally:
            share.give_back(backing_of(self._buffer), first)
            self._owners = []

    def _open(self) -> Share:
        if self._share is None:
            raise UsageError(f"{label_of(self._buffer)} is CUDA's only inside `with buffer.cuda() as memory:`.")
        return self._share

    def _follow(self, share: Share, stream: int) -> None:
        if stream not in self._streams:
            share.order(self._streams[0], stream)
            self._streams.append(stream)

    @property
    def pointer(self) -> int:
        return int(self._open().pointer + self._buffer.offset)

    @property
    def stream(self) -> int:
        self._open()
        return self._streams[0]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _interface(self.pointer, self.dtype, self.shape) | {"stream": self.stream}

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._open().cuda.ordinal

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        return self.export(self._buffer, stream, max_version, dl_device, copy)

    def export(self, part: Buffer, stream: Any, max_version: Any, dl_device: Any, copy: Any) -> Any:
        """A capsule of any range of the buffer."""
        share = self._open()
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(
                f"{label_of(part)} is lent to cuda:{share.cuda.ordinal} as it is. Copy the tensor instead."
            )
        if stream != tensors.UNORDERED and (handle := tensors.handle_of(stream or 0)) not in self._streams:
            self._owners += tensors.current_streams(share.cuda.ordinal)
            self._follow(share, handle)
        interface = _interface(share.pointer + part.offset, *dlpack.plain(part.dtype, part.shape))
        return dlpack.from_cuda(interface, share, share.cuda.ordinal, max_version)

    def __repr__(self) -> str:
        state = f"on cuda:{self._share.cuda.ordinal}" if self._share else "outside its block"
        return f"<CudaArray of {label_of(self._buffer)}: {self.shape} of {self.dtype}, {state}>"


def _interface(pointer: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> dict[str, Any]:
    return {"data": (pointer, False), "typestr": dtype.str, "shape": shape, "strides": None, "version": 3}
