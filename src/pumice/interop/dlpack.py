"""DLPack capsules of CUDA memory: making one, and reading another library's."""

from __future__ import annotations

import ctypes
import math
from ctypes import POINTER, Structure, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from types import SimpleNamespace
from typing import Any

import numpy as np

CPU, CUDA, CUDA_MANAGED = 1, 2, 13  # DLDeviceType
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}  # DLDataTypeCode
_BOOL = 6
_VERSIONED_HEADER = 32  # bytes of a DLManagedTensorVersioned before its DLTensor
_FLAGS_AT, _IS_COPIED = 24, 2  # the offset of its flags, and DLPACK_FLAG_BITMASK_IS_COPIED
_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"

_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class DLTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def header(capsule: Any) -> DLTensor:
    """The DLTensor in a capsule, which is good for as long as the capsule lives."""
    name = _name(capsule)
    offset = _VERSIONED_HEADER if name == b"dltensor_versioned" else 0
    return DLTensor.from_address(_pointer(capsule, name) + offset)


def _from_array(array: Any, max_version: tuple[int, int] | None) -> Any:
    return array.__dlpack__(max_version=max_version) if _HAS_VERSIONS else array.__dlpack__()


def from_copy(array: Any, max_version: tuple[int, int] | None) -> Any:
    """A capsule of an array that was made for the consumer alone. numpy would copy it again to say so."""
    capsule = _from_array(array, max_version)
    if (name := _name(capsule)) == b"dltensor_versioned":
        c_uint64.from_address(_pointer(capsule, name) + _FLAGS_AT).value |= _IS_COPIED
    return capsule


def from_cuda(interface: dict[str, Any], owner: object, ordinal: int, max_version: tuple[int, int] | None) -> Any:
    """A capsule that keeps `owner` alive.

    numpy makes it from an array that is never read. Its deleter is safe on any thread and after the interpreter has
    ended, which one written in Python is not.
    """
    memory = SimpleNamespace(__array_interface__=interface, owner=owner)
    capsule = _from_array(np.asarray(memory), max_version)
    tensor = header(capsule)
    tensor.device_type, tensor.device_id = CUDA, ordinal
    return capsule


def plain(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """DLPack has no structs. One becomes a row of its numbers if they are of one type and packed, or else of bytes."""
    if dtype.kind != "V":
        return dtype, shape
    numbers = _numbers(dtype)
    uniform = len(set(numbers)) == 1 and numbers[0].kind != "V" and numbers[0].itemsize * len(numbers) == dtype.itemsize
    number = numbers[0] if uniform else np.dtype(np.uint8)
    return number, (*shape, dtype.itemsize // number.itemsize)


def _numbers(dtype: np.dtype[Any]) -> list[np.dtype[Any]]:
    base = dtype.base
    once = [number for name in base.names for number in _numbers(base[name])] if base.names else [base]
    return once * math.prod(dtype.shape)


class Imported:
    """Another library's tensor. The capsule is not consumed, so dropping it calls that library's deleter."""

    def __init__(self, capsule: Any) -> None:
        self._capsule, tensor = capsule, header(capsule)
        self.pointer: int = (tensor.data or 0) + tensor.byte_offset
        self.shape: tuple[int, ...] = tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else ()
        self.size: int = math.prod(self.shape) * tensor.bits * tensor.lanes // 8
        self.dtype = "bool" if tensor.code == _BOOL else f"{_KINDS.get(tensor.code, 'minifloat')}{tensor.bits}"
        if tensor.lanes != 1:
            self.dtype += f"x{tensor.lanes}"
        self.tight: bool = not tensor.strides or all(
            length == 1 or tensor.strides[axis] == math.prod(self.shape[axis + 1 :])
            for axis, length in enumerate(self.shape)
        )
