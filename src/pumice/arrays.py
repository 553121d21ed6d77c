"""Host data as numpy sees it."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t

from pumice.arguments import Integer
from pumice.errors import UsageError, shown

Array = np.ndarray[Any, np.dtype[Any]]
BYTE = np.dtype(np.uint8)
_CPU, _PINNED = 1, 3  # DLPack's device types

cnp.import_array()


def is_raw(data: Any) -> cython.bint:
    """Whether it is plain bytes, which are always taken as they are."""
    if isinstance(data, cnp.ndarray):
        return False
    if isinstance(data, memoryview):
        return data.format == "B" and data.ndim == 1
    return isinstance(data, (bytes, bytearray)) or type(data).__name__ == "mmap"


def is_pillow(data: Any) -> cython.bint:
    """Without importing Pillow."""
    return not isinstance(data, (cnp.ndarray, bytes)) and hasattr(data, "getbands")


def on_a_gpu(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] not in (_CPU, _PINNED)


def as_array(data: Any) -> Array:
    """An array of numbers in the machine's byte order, which shares the data's memory where it can."""
    array = data if cnp.PyArray_CheckExact(data) else _converted(data)
    if cnp.PyArray_ISNUMBER(array) and cnp.PyArray_ISNOTSWAPPED(array):
        return array
    dtype = array.dtype
    if not _holds_numbers(dtype):
        raise UsageError(f"An array of {dtype} can't go to the GPU. Use numbers, or structs of numbers.")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def as_dtype(dtype: Any) -> np.dtype[Any]:
    try:
        found: np.dtype[Any] = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{shown(dtype)} is not a numpy dtype.") from None
    if not (found.itemsize and found.base.isnative and _holds_numbers(found)):
        raise UsageError(
            f"A buffer can't hold {found}. Use numbers, or structs of numbers, in the machine's byte order."
        )
    return found


def as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(BYTE)


def is_contiguous(array: Array) -> cython.bint:
    return bool(cnp.PyArray_IS_C_CONTIGUOUS(array))


def count_bytes(array: Array) -> cython.Py_ssize_t:
    return cnp.PyArray_NBYTES(array)


def has_lengths(array: Array, lengths: pointer[uint64_t], count: cython.Py_ssize_t) -> cython.bint:
    """Whether those are its shape. Axes of length one don't count."""
    own: pointer[cnp.npy_intp] = cnp.PyArray_DIMS(array)
    wanted: cython.Py_ssize_t = 0
    for axis in range(cnp.PyArray_NDIM(array)):
        if own[axis] != 1:
            while wanted < count and lengths[wanted] == 1:
                wanted += 1
            if wanted == count or lengths[wanted] != own[axis]:
                return False
            wanted += 1
    while wanted < count and lengths[wanted] == 1:
        wanted += 1
    return bool(wanted == count)


def has_shape(array: Array, shape: tuple[Integer, ...]) -> cython.bint:
    lengths = cython.declare(uint64_t[64])
    return has_lengths(array, lengths, _unpack(shape, lengths))


def empty(shape: tuple[Integer, ...], dtype: np.dtype[Any]) -> Array:
    """`np.empty`, without parsing its arguments. The dtype has the machine's byte order."""
    lengths = cython.declare(uint64_t[64])
    count: cython.int = _unpack(shape, lengths)
    if cnp.PyTypeNum_ISNUMBER(kind := cast(cnp.dtype, dtype).type_num):
        made: Array = cnp.PyArray_EMPTY(count, cast(pointer[cnp.npy_intp], lengths), kind, False)
        return made
    return np.empty(shape, dtype)


@cython.cfunc
def _unpack(shape: tuple[Integer, ...], lengths: pointer[uint64_t]) -> cython.int:
    if len(shape) > 64:
        raise UsageError(f"An array can have 64 axes, not {len(shape)}.")
    for axis in range(len(shape)):
        lengths[axis] = shape[axis]
    return len(shape)


def as_output(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], source: object) -> Array:
    """The array behind `out=`, checked against what `source` reads as."""
    if hasattr(out, "read_async"):  # one of ours, which would convert to a copy
        raise TypeError(f"out= takes memory on the host, not {shown(out)}. On the GPU, use cmd.copy.")
    array = out if cnp.PyArray_CheckExact(out) else _converted(out, copy=False)
    if not array.flags.writeable:
        raise UsageError("out= is read-only. Give an array that can be written.")
    if is_raw(out) and array.flags.c_contiguous and array.size == np.prod(shape) * dtype.itemsize:
        return array.view(dtype).reshape(shape)
    if array.dtype != dtype or not has_shape(array, shape):
        raise UsageError(f"{source!r} reads as {shape} of {dtype}, but out= is {array.shape} of {array.dtype}.")
    return array


def _holds_numbers(dtype: np.dtype[Any]) -> bool:
    dtype = dtype.base
    return all(_holds_numbers(dtype[name]) for name in dtype.names) if dtype.names else dtype.kind in "biufcV"


def _converted(data: Any, copy: bool = True) -> Array:
    if isinstance(data, bytes):
        return np.frombuffer(data, BYTE)
    if on_a_gpu(data):
        raise UsageError(
            "That tensor is on a GPU. Make a buffer with cuda=True, call its write(tensor), and cmd.copy from there. "
            "Or bring it to the host with .cpu()."
        )
    try:
        if hasattr(data, "__array__") and (copy or isinstance(data, np.ndarray) or hasattr(data, "data_ptr")):
            return np.asarray(data)
        return np.from_dlpack(data) if hasattr(data, "__dlpack__") else np.asarray(memoryview(data))
    except TypeError as error:
        if hasattr(data, "__array__") or hasattr(data, "__dlpack__"):
            raise TypeError(f"numpy can't use this {type(data).__name__}: {error}") from None
        raise TypeError(
            f"Host data is an array, a tensor or bytes, not {shown(data)}. Wrap numbers as np.array(..., dtype)."
        ) from None
    except (RuntimeError, BufferError, ValueError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(f"numpy can't use this {type(data).__name__}: {error}") from None
