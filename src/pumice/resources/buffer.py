"""Buffers and their byte ranges. A range is a `Buffer` too, over the same backing."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

import cython
import numpy as np
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.pumice.arguments import check_bool, check_int, check_name, choose
from cython.cimports.pumice.arrays import as_array, count_bytes, empty, has_shape, is_contiguous, is_raw
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.vulkan.backing import own_buffer, plain_buffer
from cython.cimports.pumice.vulkan.box import buffer_box
from cython.cimports.pumice.vulkan.memory import Span

from pumice.arguments import Integer, Slice, Text, check_flags
from pumice.arrays import BYTE, Array, as_dtype, as_output, on_a_gpu
from pumice.errors import UsageError, shown
from pumice.resources.resource import Resource, copy_to_host, interop, notebook
from pumice.resources.texel_view import TexelView
from pumice.shaders.packing import buffer_type
from pumice.submission.submitter import Submitter
from pumice.vulkan.allocator import KINDS, amount
from pumice.vulkan.backing import BUFFER_USAGES, Backing
from pumice.vulkan.box import Box
from pumice.vulkan.memory import ALL_BUFFER_USAGE

if TYPE_CHECKING:
    from concurrent.futures import Future

    from numpy.typing import DTypeLike

LARGEST = cython.declare(int64_t, 1 << 62)
EVERY_USAGE = cython.declare(uint32_t, ALL_BUFFER_USAGE)
KIND_NAMES = cython.declare(dict, {kind: kind for kind in KINDS})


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


class Buffer(Resource):
    """Bytes on the GPU, or a range of them. Made by `Device.buffer`."""

    size: int
    """In bytes."""
    offset: int
    """Where this range starts in its buffer."""
    dtype: np.dtype[Any]
    """The dtype that `read` gives."""

    row: np.dtype[Any] | None  # one step along the first axis, which is one vertex; None if the bytes have no type
    item_size: int
    row_size: int
    given_shape: tuple[int, ...] | None  # a range is flat
    is_range: bool
    within_row: bool  # so its type says nothing of a layout
    as_vertices: int  # the last pass that used it so
    as_indices: int

    def __init__(self) -> None:
        raise TypeError("Buffers are made by gpu.buffer().")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that `read` gives."""
        return (self.size // self.item_size,) if self.given_shape is None else self.given_shape

    @property
    def name(self) -> str | None:
        return self.backing.name

    @property
    def handle(self) -> int:
        """The VkBuffer. A range lies at `offset` in it."""
        self.check_open()
        host_access.initialise(self.submitter, self.backing)
        return int(self.backing.whole_handle())

    @property
    def address(self) -> int:
        """A pointer to its first byte, to store in other buffers as a `uint64`. It doesn't keep the buffer alive.

        From now on, every shader that follows stored pointers is ordered against this buffer.
        """
        start = self._device_address()
        with self.submitter.lock:
            self.submitter.check_not_busy()
            self.check_open()
            self.submitter.retirement.addresses.add(self.backing)
        return start

    def _device_address(self) -> int:
        """For a command that records its own use of this range."""
        self.check_open()
        self.backing.ledger.unsure = True
        return int(self.backing.device_address() + self.offset)

    def __getitem__(self, where: Slice) -> Buffer:
        """A range in bytes. One that lies outside the buffer, or is empty, raises."""
        self.check_open()
        if type(where) is not slice or where.step is not None:
            raise TypeError(f"A buffer takes a range of bytes, as in buffer[16:64], not {shown(where)}.")
        size: int64_t = self.size
        start, stop = cython.cast(slice, where).start, cython.cast(slice, where).stop
        first: int64_t = 0 if start is None else check_int("A range's start", start, -LARGEST, LARGEST)
        last: int64_t = size if stop is None else check_int("A range's end", stop, -LARGEST, LARGEST)
        begin: int64_t = first + size if first < 0 else first
        end: int64_t = last + size if last < 0 else last
        if not 0 <= begin < end <= size:
            problem = "is empty" if 0 <= end <= begin <= size else "lies outside it"
            raise UsageError(f"{self.label()} has {size:,} bytes, and the range {first}:{last} {problem}.")

        part: Buffer = self.part(self.offset + begin, end - begin)
        if self.row is not None and not begin % self.row_size and not end % self.row_size:
            part.dtype, part.item_size, part.row, part.row_size = self.dtype, self.item_size, self.row, self.row_size
        elif self.row is not None and not begin % self.item_size and not end % self.item_size:
            part.set_type(self.dtype, (part.size // self.item_size,))
            part.within_row = part.size < self.row_size
        return part

    def reinterpret(self, dtype: DTypeLike) -> Buffer:
        """The same bytes as another dtype. Closing it leaves this buffer open."""
        self.check_open()
        other: Buffer = self.part(self.offset, self.size)
        item = as_dtype(dtype)
        other.set_type(item.base, _shape_of(self, item))
        return other

    def view(self, format: Text, *, name: Text | None = None) -> TexelView:
        """These bytes as texels of a format, for a `samplerBuffer` or an `imageBuffer`."""
        return TexelView(self, format, name)

    def write(self, data: Any) -> None:
        """Takes the data as it is now, after all that has been submitted. It doesn't wait for the GPU.

        A buffer made with `cuda=True` also takes a CUDA tensor, which is copied on its library's current stream.
        """
        if self.backing.share is not None and on_a_gpu(data):
            interop[0]().write(self, self.row is not None, data)
        else:
            host_access.write(self.submitter, self.box(), self.check_data(data), False)

    def read(self, *, out: Any = None, dtype: DTypeLike | None = None) -> Array:
        """Waits for the GPU and returns the contents, in `out` if that is given."""
        self.check_open()
        box: Box = self.box()
        begun = host_access.begin_read(self.submitter, box)
        result = self.array_for_read(out, dtype)
        tight = result if is_contiguous(result) else np.empty(result.shape, result.dtype)
        host_access.end_read(self.submitter, box, begun, tight)
        if tight is not result:
            np.copyto(result, tight)
        return result

    def read_async(self, *, out: Any = None, dtype: DTypeLike | None = None) -> Future[Array]:
        """The contents as they are now, without waiting."""
        return host_access.read_async(self.submitter, self.box(), self.array_for_read(out, dtype), None)

    def map(self) -> AbstractContextManager[Array]:
        """A `with` block that yields an array over upload or readback memory, and keeps the GPU from the buffer."""
        self.check_open()
        if not self.backing.ledger.host_visible:
            raise UsageError(
                f'{self.label()} is in device memory, which can\'t be mapped. Make it with memory="upload" or '
                '"readback", or use read and write.'
            )
        return _Mapping(self)

    def cuda(self, stream: Any = None) -> AbstractContextManager[CudaArray]:
        """A `with` block in which CUDA has the buffer. It yields the memory, for `torch.from_dlpack` or CuPy's.

        The block's work runs after all that has been submitted, and before all that is submitted later; the host
        waits for neither. `stream` is where that work goes, by default torch's or CuPy's current one.
        """
        self.check_open()
        if self.backing.share is None:
            raise UsageError(f"{self.label()} is not shared with CUDA. Make it with gpu.buffer(..., cuda=True).")
        block: AbstractContextManager[CudaArray] = interop[0]().Loan(self, stream)
        return block

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        """Inside a `cuda` block, the memory itself. Elsewhere, a copy on the host."""
        return interop[0]().capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = interop[0]().device_of(self)
        return device

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return copy_to_host(self, dtype, copy)

    def close(self) -> None:
        """Frees the memory once the GPU has finished with it. Closing a range leaves its buffer open."""
        if self.is_range:
            Resource.close(self)
        else:
            self.backing.close()

    def __repr__(self) -> str:
        details = [amount(self.size)]
        if self.row is not None:
            details.append(f"{self.shape} of {self.dtype}")
        if self.closed or self.backing.closed:
            details.append("closed")
        elif self.backing.host_visible:
            details.append("mappable")
        if self.backing.share is not None:
            details.append("shared with CUDA")
        return f"<Buffer {self.label().removeprefix('buffer ')}: {', '.join(details)}>"

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> object:
        return notebook[0]().buffer_bundle(self)

    def label(self) -> str:
        return self.backing.describe(self.offset, self.offset + self.size)

    def box(self) -> Box:
        return buffer_box(self.backing, self.offset, self.size)

    def part(self, offset: uint64_t, size: uint64_t) -> Buffer:
        """Plain bytes at an offset in the whole buffer, unchecked."""
        part: Buffer = wrap_buffer(self.submitter, self.backing)
        part.offset, part.size, part.is_range = offset, size, True
        return part

    def set_type(self, dtype: np.dtype[Any], shape: tuple[Integer, ...]) -> None:
        self.dtype, self.given_shape, self.row = dtype, shape, _row_dtype(dtype, shape[1:])
        self.item_size, self.row_size = dtype.itemsize, self.row.itemsize

    def check_data(self, data: Any) -> Array:
        """Host data that has this buffer's dtype, size and shape."""
        array = as_array(data)
        self.check_open()
        if self.row is not None and array.dtype is not self.dtype and array.dtype != self.dtype and not is_raw(data):
            raise UsageError(
                f"{self.label()} holds {self.dtype}, but the array is {array.dtype}. Convert it with astype."
            )
        if count_bytes(array) != self.size:
            raise UsageError(
                f"{self.label()} has {self.size:,} bytes, but the data has {array.nbytes:,}, of shape {array.shape}. "
                "To write a part, take a range: buffer[a:b]."
            )
        shape = self.given_shape
        if shape is not None and len(shape) > 1 and array.ndim > 1 and not has_shape(array, shape):
            raise UsageError(f"{self.label()} has shape {shape}, but the array has shape {array.shape}.")
        return array

    def array_for_read(self, out: Any, dtype: Any) -> Array:
        self.check_open()
        if dtype is None and out is not None and self.row is None and isinstance(out, np.ndarray):
            dtype = out.dtype
        item = self.dtype if dtype is None else as_dtype(dtype)
        shape = self.shape if item is self.dtype or item == self.dtype else _shape_of(self, item)
        if out is None:
            return empty(shape, item.base)
        if len(shape) == 1 and isinstance(out, np.ndarray) and out.size == shape[0]:
            shape = out.shape
        return as_output(out, shape, item.base, self)


buffer_type[0] = Buffer


@cython.final
@cython.cclass
class _Mapping:
    """The `with` block of `Buffer.map`. An array that is kept after it is read-only, and keeps its memory."""

    buffer: Buffer
    span: Span | None
    array: Array

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer

    def __enter__(self) -> Array:
        buffer: Buffer = self.buffer
        buffer.check_open()
        span: Span = buffer.backing.memory()
        array = np.ndarray(buffer.shape, buffer.dtype, span.array(), buffer.offset)
        host_access.begin_mapping(buffer.submitter, buffer.box())
        self.span, self.array = span, array
        return array

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        span, self.span = self.span, None
        if span is not None:
            self.array.flags.writeable = False
            self.buffer.backing.unavailable = None
            if self.buffer.backing.context.refusal is None:
                span.flush(self.buffer.offset, self.buffer.offset + self.buffer.size)


def wrap_buffer(submitter: Submitter, backing: Backing) -> Buffer:
    buffer: Buffer = Buffer.__new__(Buffer)
    buffer.submitter, buffer.backing, buffer.size = submitter, backing, backing.ledger.length
    buffer.dtype, buffer.item_size = BYTE, 1
    return buffer


def new_buffer(
    submitter: Submitter, source: Any, dtype: Any, memory: Any, usage: Any, shared: Any, cuda: Any, name: Any
) -> Buffer:
    submitter.context.ensure()
    kind: str = choose("memory", memory, KIND_NAMES)
    mappable: cython.bint = kind != "device"
    is_shared, exported, label = check_bool("shared", shared), check_bool("cuda", cuda), check_name(name)
    bits: uint32_t = (
        EVERY_USAGE if usage is None else check_flags("usage", usage, BUFFER_USAGES) | BUFFER_USAGES["transfer"]
    )
    driver = tensor = None
    if exported:
        if mappable:
            raise UsageError(f"CUDA shares device memory, not {memory} memory. Leave memory= out.")
        driver = interop[0]().find_cuda(submitter.context, bits)
        if on_a_gpu(source):
            tensor, source = source, interop[0]().placeholder(source, driver)
    data, size, dtype, shape = _contents(source, None if dtype is None else as_dtype(dtype))
    submitter.allocator.check_size(size, submitter.allocator.largest_buffer, label)

    if bits != EVERY_USAGE or is_shared or exported or label is not None:
        backing = own_buffer(submitter.allocator, size, bits, kind, is_shared, exported, label)
    else:
        backing = plain_buffer(submitter.allocator, size, kind)
    buffer: Buffer = wrap_buffer(submitter, backing)
    if dtype is not None:
        buffer.set_type(dtype, shape)
    if exported:
        interop[0]().share(buffer, driver)
    if tensor is not None:
        buffer.write(tensor)
    elif mappable:
        if data is None:
            backing.memory().zero()
        else:
            backing.memory().store(0, data, 0)
        backing.define()
    elif data is not None:
        host_access.write(submitter, buffer.box(), data, True)
    return buffer


@cython.cfunc
def _contents(source: Any, dtype: Any) -> tuple[Any, Any, Any, Any]:
    """The data, the size in bytes, the dtype and the shape of a new buffer. Plain bytes have no dtype."""
    data = shape = None
    size: Integer
    if isinstance(source, tuple):
        if len(source) > 30:
            raise UsageError(f"A buffer can have 30 axes, not {len(source)}.")
        shape = tuple([check_int("A buffer's shape", length, 0, LARGEST) for length in source])
        dtype = BYTE if dtype is None else dtype
        size = min(math.prod(shape) * dtype.itemsize, 1 << 64)
    elif type(source) is int or (isinstance(source, (int, np.integer)) and not isinstance(source, bool)):
        size = check_int("A buffer's size", source, 0, LARGEST)
    else:
        data = as_array(source)
        size = count_bytes(data)
        if not is_raw(source):
            if dtype is not None and dtype != data.dtype:
                raise UsageError(f"The array is {data.dtype}, but dtype= says {dtype}. Convert it with astype.")
            dtype, shape = data.dtype, data.shape
    if not size:
        raise UsageError("A buffer can't be empty. Give it at least one byte.")
    if dtype is None:
        return data, size, None, None
    if shape is None and size % dtype.itemsize:
        raise UsageError(f"{size:,} bytes are no whole number of {dtype}. For a count, give a shape: ({size},).")
    return data, size, dtype.base, (shape or (size // dtype.itemsize,)) + dtype.shape


@cython.cfunc
def _shape_of(buffer: Buffer, item: np.dtype[Any]) -> tuple[int, ...]:
    """The shape of a buffer's bytes as those items, which may be arrays themselves."""
    if buffer.size % item.itemsize:
        raise UsageError(f"{buffer.label()} has {buffer.size:,} bytes, which is no whole number of {item}.")
    return (buffer.size // item.itemsize, *item.shape)


@lru_cache(maxsize=1024)
def _row_dtype(dtype: np.dtype[Any], shape: tuple[int, ...]) -> np.dtype[Any]:
    """Equal rows give one object, so that a draw can compare them by identity."""
    return np.dtype((dtype, shape)) if shape and dtype.itemsize * math.prod(shape) <= 1 << 16 else dtype
