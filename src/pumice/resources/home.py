"""What resources need from the command machinery, which lies above them."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pumice.arrays import Array
from pumice.errors import UsageError, shown
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.backing import Backing
from pumice.vulkan.context import Context
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.transfers import Box

if TYPE_CHECKING:
    from concurrent.futures import Future


class Home(Protocol):
    """A resource's device. Arrays have been checked: bytes for a buffer, and [z, y, x, channel] for a box."""

    context: Context
    allocator: Allocator
    support: FormatSupport

    @property
    def exchange(self) -> Any:
        """For CUDA, DLPack and notebooks."""

    def write_range(self, buffer: Backing, offset: int, data: Array) -> None: ...
    def read_range(self, buffer: Backing, offset: int, out: Array) -> None: ...
    def write_box(self, box: Box, data: Array) -> None: ...
    def read_box(self, box: Box, out: Array) -> None: ...
    def read_later(self, source: Box | tuple[Backing, int], out: Array, finish: Any) -> Future[Array]: ...
    def mapped(self, buffer: Backing, offset: int, size: int) -> AbstractContextManager[Array]: ...
    def settle(self, resource: Backing) -> None: ...


class CudaArray(Protocol):
    """A buffer's memory inside its `cuda` block, for `torch.from_dlpack`, `cupy.from_dlpack` and their like."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def pointer(self) -> int:
        """The CUdeviceptr, in the primary context."""

    @property
    def stream(self) -> int:
        """The CUstream on which the memory is ready."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


def own(home: Home, parameter: str, value: Any, kinds: type | tuple[type, ...], wanted: str) -> Any:
    """The argument, once it is known to be of the right kind, open, and of this device."""
    if not isinstance(value, kinds):
        raise TypeError(f"{parameter} takes {wanted}, not {shown(value)}.")
    found: Any = value
    if found.home is not home:
        raise UsageError(f"{found.label}, given as {parameter}, belongs to another device. Copy it through the host.")
    found.ensure()
    return found
