"""Buffers and their byte ranges. A range is a `Buffer` too, over the same backing."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from cython.cimports.libc.stdint import uint64_t

from pumice._flag_table import BUFFER_USAGE
from pumice.arguments import check_int, check_name
from pumice.arrays import BYTE, Array, as_array, as_bytes, as_dtype, as_output, is_raw, on_a_gpu, same_shape
from pumice.errors import UsageError, shown
from pumice.resources.texel_view import TexelView
from pumice.vulkan.allocator import amount
from pumice.vulkan.backing import Backing

if TYPE_CHECKING:
    from concurrent.futures import Future

    from numpy.typing import DTypeLike

    from pumice.resources.home import CudaArray, Home

TRANSFER = BUFFER_USAGE["TRANSFER_SRC"] | BUFFER_USAGE["TRANSFER_DST"]
USAGES = {"transfer": TRANSFER} | {
    name: BUFFER_USAGE[f"{name.upper()}_BUFFER"]
    for name in ("vertex", "index", "indirect", "uniform", "storage", "uniform_texel", "storage_texel")
}


class Buffer:
    """Bytes on the GPU, or a range of them. Made by `Device.buffer`."""

    size: int
    """In bytes."""
    dtype: np.dtype[Any]
    """The dtype that `read` gives."""
    home: Home
    backing: Backing
    begin: int
    element: Any  # the dtype of one row, which is one vertex; None if the bytes have no type
    is_range: bool
    shut: bool
    as_vertices: int  # the last pass that noted each use
    as_indices: int
    _shape: Any

    def __init__(self) -> None:
        raise TypeError("Buffers are made by gpu.buffer().")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that `read` gives."""
        return self._shape or (self.size // self.dtype.itemsize,)

    @property
    def name(self) -> str | None:
        return self.backing.name

    @property
    def label(self) -> str:
        return self.backing.describe(self.begin, self.begin + self.size)

    @property
    def handle(self) -> int:
        """The VkBuffer. A range lies at `offset` in it."""
        self.ensure()
        self.home.settle(self.backing)
        return self.backing.whole_handle()

    @property
    def offset(self) -> int:
        """Where this range starts in its buffer."""
        return self.begin

    def ensure(self) -> None:
        self.backing.ensure()
        if self.shut:
            raise UsageError(f"{self.label} is closed. Close it after its last use.")

    def need(self, usage: Any) -> None:
        if not self.backing.usage & USAGES[usage]:
            raise UsageError(f"{self.label} was made without {usage!r} usage. Add it to usage=, or leave that out.")

    def __getitem__(self, where: slice) -> Buffer:
        """A range in bytes. One that lies outside the buffer, or is empty, raises."""
        self.ensure()
        if not isinstance(where, slice) or where.step is not None:
            raise TypeError(f"A buffer takes a range of bytes, as in buffer[16:64], not {shown(where)}.")
        size: Any = self.size
        first = 0 if where.start is None else check_int("A range's start", where.start, -(1 << 62), 1 << 62)
        last = size if where.stop is None else check_int("A range's end", where.stop, -(1 << 62), 1 << 62)
        begin = first + size if first < 0 else first
        end = last + size if last < 0 else last
        if not 0 <= begin < end <= size:
            problem = "is empty" if 0 <= end <= begin <= size else "lies outside it"
            raise UsageError(f"{self.label} has {size:,} bytes, and the range {first}:{last} {problem}.")
        part: Buffer = self.of_whole(self.begin + begin, self.begin + end)
        if self.element is not None and not begin % self.dtype.itemsize and not end % self.dtype.itemsize:
            whole_rows = not begin % self.element.itemsize and not end % self.element.itemsize
            part.dtype, part.element = self.dtype, self.element if whole_rows else row_dtype(self.dtype, ())
        return part

    def of_whole(self, begin: uint64_t, end: uint64_t) -> Buffer:
        """Plain bytes of the whole buffer, unchecked."""
        part: Buffer = Buffer.__new__(Buffer)
        part.home, part.backing, part.begin, part.size = self.home, self.backing, begin, end - begin
        part.is_range, part.dtype = True, BYTE
        return part

    def view(self, format: str, *, name: str | None = None) -> TexelView:
        """These bytes as texels of a format, for a `samplerBuffer` or an `imageBuffer`."""
        return TexelView(self, format, check_name(name))

    def fitted(self, data: Any) -> Array:
        """Host data, checked against this buffer: contiguous, and exactly as long."""
        self.ensure()
        array = as_array(data)
        differs = self.element is not None and array.dtype is not self.dtype and array.dtype != self.dtype
        if differs and not is_raw(data):
            raise UsageError(
                f"{self.label} holds {self.dtype}, but the array is {array.dtype}. Convert it with astype."
            )
        if array.nbytes != self.size:
            raise UsageError(
                f"{self.label} has {self.size:,} bytes, but the data has {array.nbytes:,}, of shape {array.shape}. "
                "To write a part, take a range: buffer[a:b]."
            )
        if array.ndim > 1 and len(self.shape) > 1 and not same_shape(array.shape, self.shape):
            raise UsageError(f"{self.label} has shape {self.shape}, but the array has shape {array.shape}.")
        return array if array.flags.c_contiguous else as_bytes(array)

    def write(self, data: Any) -> None:
        """Takes the data as it is now, after all that has been submitted. It doesn't wait for the GPU.

        A buffer made with `cuda=True` also takes a CUDA tensor, which is copied on its library's current stream.
        """
        if self.backing.share is not None and on_a_gpu(data):
            self.ensure()
            self.home.exchange.write(self, data)
        else:
            self.home.write_range(self.backing, self.begin, self.fitted(data))

    def read(self, *, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        """Waits for the GPU and returns the contents, in `out` if that is given."""
        result, tight = self._result(out, dtype)
        self.home.read_range(self.backing, self.begin, tight)
        if tight is not result:
            np.copyto(result, tight)
        return result

    def read_async(self, *, dtype: DTypeLike | None = None) -> Future[Array]:
        """The contents as they are now, without waiting."""
        result = self._result(None, dtype)[0]
        return self.home.read_later((self.backing, self.begin), result, None)

    def _result(self, out: Any, dtype: Any) -> tuple[Array, Array]:
        """The array to return, and a contiguous one to read into."""
        self.ensure()
        if dtype is None and out is not None and self.element is None and isinstance(out, np.ndarray):
            dtype = out.dtype
        if dtype is None:
            dtype, shape = self.dtype, self.shape
        else:
            dtype = as_dtype(dtype)
            if self.size % dtype.itemsize:
                raise UsageError(f"{self.label} has {self.size:,} bytes, which is no whole number of {dtype}.")
            shape = self.shape if dtype == self.dtype else (self.size // dtype.itemsize, *dtype.shape)
            dtype = dtype.base
        if out is None:
            result = np.empty(shape, dtype)
            return result, result
        if len(shape) == 1 and isinstance(out, np.ndarray) and out.size == shape[0]:
            shape = out.shape
        result = as_output(out, shape, dtype, self.label)
        return result, result if result.flags.c_contiguous else np.empty(result.shape, dtype)

    def map(self) -> AbstractContextManager[Array]:
        """A `with` block that yields an array over upload or readback memory, and keeps the GPU from the buffer."""
        self.ensure()
        if not self.backing.ledger.host_visible:
            raise UsageError(
                f'{self.label} is in device memory, which can\'t be mapped. Make it with memory="upload" or '
                '"readback", or use read and write.'
            )
        return _MapBlock(self)

    def cuda(self, stream: Any = None) -> AbstractContextManager[CudaArray]:
        """A `with` block in which CUDA has the buffer. It yields the memory, for `torch.from_dlpack` or CuPy's.

        The block's work runs after all that has been submitted, and before all that is submitted later; the host
        waits for neither. `stream` is where that work goes, by default torch's or CuPy's current one.
        """
        self.ensure()
        if self.backing.share is None:
            raise UsageError(f"{self.label} is not shared with CUDA. Make it with gpu.buffer(..., cuda=True).")
        return self.home.exchange.lend(self, stream)  # type: ignore[no-any-return]

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        """Inside a `cuda` block, the memory itself. Elsewhere, a copy on the host."""
        return self.home.exchange.capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.home.exchange.device_of(self)  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if copy is False:
            raise UsageError(f"{self.label} is on the GPU, so it can't become an array without a copy.")
        return self.read() if dtype is None else self.read().astype(dtype, copy=False)

    def close(self) -> None:
        """Frees the memory once the GPU has finished with it. Closing a range leaves its buffer open."""
        if self.is_range:
            self.shut = True
            self.backing.context.closes += 1
        else:
            self.backing.close()

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        details = [amount(self.size)]
        if self.element is not None:
            details.append(f"{self.shape} of {self.dtype}")
        if self.shut or self.backing.closed:
            details.append("closed")
        elif self.backing.host_visible:
            details.append("mappable")
        if self.backing.share is not None:
            details.append("shared with CUDA")
        return f"<Buffer {self.label.removeprefix('buffer ')}: {', '.join(details)}>"


class _MapBlock:
    """The `with` block of `Buffer.map`. An array that is kept after it is read-only, and keeps its memory."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer
        self._open: list[tuple[AbstractContextManager[Array], Array]] = []

    def __enter__(self) -> Array:
        buffer = self._buffer
        buffer.ensure()
        block = buffer.home.mapped(buffer.backing, buffer.begin, buffer.size)
        array: Array = block.__enter__().view(buffer.dtype).reshape(buffer.shape)
        self._open.append((block, array))
        return array

    def __exit__(self, *exception: object) -> None:
        if self._open:
            block, array = self._open.pop()
            array.flags.writeable = False
            block.__exit__(None, None, None)


@lru_cache(maxsize=1024)
def row_dtype(dtype: Any, shape: Any) -> Any:
    """Equal rows give one object, so that a draw can compare them by identity."""
    return np.dtype((dtype, shape)) if shape and dtype.itemsize * math.prod(shape) <= 1 << 16 else dtype
