"""Makes buffers: from a size, from a shape, or from data."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.vulkan.backing import pooled_buffer
from cython.cimports.pumice.vulkan.memory import Span

from pumice.arguments import check_bool, check_flags, check_int, check_name
from pumice.arrays import BYTE, as_array, as_bytes, as_dtype, is_raw, on_a_gpu
from pumice.errors import UsageError, choose
from pumice.resources.buffer import TRANSFER, USAGES, Buffer, row_dtype
from pumice.vulkan.allocator import KINDS, Needs
from pumice.vulkan.backing import Backing, own_buffer
from pumice.vulkan.context import Context
from pumice.vulkan.memory import ALL_BUFFER_USAGE


class Buffers:
    """Makes a device's buffers.

    Small plain ones share their block's VkBuffer, which costs no Vulkan call. That is safe only with
    robustBufferAccess2: under core robustness, a stray write may land anywhere in the VkBuffer.
    """

    context: Context

    def __init__(self, home: Any) -> None:
        self.home, self.context = home, home.context
        self.pool = home.allocator.pool("device", home.allocator.buffer_types, "buffers")
        self.largest: int = self.context.limits["maxBufferSize"]
        self.largest_pooled: int = 1 << 18 if _keeps_ranges_apart(self.context) else 0

    def plain(self, size: uint64_t) -> Buffer:
        """Device memory with every usage and no name."""
        self.context.ensure()
        if size > self.largest_pooled:
            return self._wrap(own_buffer(self.home.allocator, size, ALL_BUFFER_USAGE, "device", False, False, None))
        span: Span = self.pool.take(size, 256, None)
        if span is None:
            span = self.home.allocator.allocate(Needs(size, 256, self.home.allocator.buffer_types), "device", None)
        return self._wrap(pooled_buffer(span, size))

    def _wrap(self, backing: Backing) -> Buffer:
        buffer: Buffer = Buffer.__new__(Buffer)
        buffer.home, buffer.backing, buffer.size, buffer.dtype = self.home, backing, backing.ledger.length, BYTE
        return buffer

    def make(self, source: Any, dtype: Any, memory: Any, usage: Any, shared: Any, cuda: Any, name: Any) -> Buffer:
        defaults = dtype is usage is name is None and shared is cuda is False and type(memory) is str
        if defaults and memory == "device" and type(source) is int and 0 < source <= self.largest_pooled:
            return self.plain(source)

        self.context.ensure()
        choose("memory", memory, KINDS)
        shared, cuda, name = check_bool("shared", shared), check_bool("cuda", cuda), check_name(name)
        bits = ALL_BUFFER_USAGE if usage is None else check_flags("usage", usage, USAGES) | TRANSFER
        driver = tensor = None
        if cuda:
            if memory != "device":
                raise UsageError(f"CUDA shares device memory, not {memory} memory. Leave memory= out.")
            driver = self.home.exchange.cuda(bits)
            if on_a_gpu(source):
                tensor, source = source, self.home.exchange.contents(source, driver)
        data, size, dtype, shape = _contents(source, None if dtype is None else as_dtype(dtype))
        self.home.allocator.check_size(min(size, 1 << 64), self.largest, name)
        buffer: Buffer
        if memory == "device" and bits == ALL_BUFFER_USAGE and not (shared or cuda or name):
            buffer = self.plain(size)
        else:
            buffer = self._wrap(own_buffer(self.home.allocator, size, bits, memory, shared, cuda, name))
        if dtype is not None:
            buffer.dtype, buffer._shape, buffer.element = dtype, shape, row_dtype(dtype, shape[1:])
        if cuda:
            self.home.exchange.share(buffer.backing, driver)
        if tensor is not None:
            buffer.write(tensor)
        elif memory != "device":
            span: Span = buffer.backing.span
            span.store(0, np.broadcast_to(BYTE.type(0), size) if data is None else data)
            buffer.backing.define()
        elif data is not None:
            self.home.write_range(buffer.backing, 0, data if data.flags.c_contiguous else as_bytes(data))
        return buffer


def _keeps_ranges_apart(context: Any) -> bool:
    """lavapipe 22 claims to, yet fetches vertices past the end of a bound range. 26 is the first known to be right."""
    mesa = re.match(r"llvmpipe Mesa (\d+)", context.adapter.driver)
    return "robustBufferAccess2" in context.features and not (mesa and int(mesa[1]) < 26)


def _contents(source: Any, dtype: Any) -> tuple[Any, Any, Any, Any]:
    """The data, the size in bytes, the dtype and the shape of a new buffer. Plain bytes have no dtype."""
    data = shape = None
    if isinstance(source, tuple):
        shape = tuple([check_int("A buffer's shape", length, 0, 1 << 62) for length in source])
        dtype = BYTE if dtype is None else dtype
        size = math.prod(shape) * dtype.itemsize
        if len(shape) > 30:
            raise UsageError(f"A buffer can have 30 axes, not {len(shape)}.")
    elif isinstance(source, int | np.integer) and not isinstance(source, bool):
        size = check_int("A buffer's size", source, 0, 1 << 62)
    else:
        data = as_array(source)
        size = data.nbytes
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
