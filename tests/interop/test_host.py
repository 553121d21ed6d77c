"""DLPack on the host."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

import pumice

PADDED = np.dtype({"names": ["a"], "formats": ["f4"], "itemsize": 8})


def only_dlpack(array):
    return SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)


@pytest.mark.parametrize("dtype", ["bool", "u1", "i2", "f2", "f4", "i8", "c8"])
def test_a_strided_tensor_goes_in_and_comes_out(gpu, dtype):
    array = np.arange(48).astype(dtype).reshape(6, 8)[1:, ::2]
    buffer = gpu.buffer(only_dlpack(array))
    assert buffer.__dlpack_device__() == (1, 0)
    np.testing.assert_array_equal(np.from_dlpack(buffer), array, strict=True)


@pytest.mark.parametrize(
    ("struct", "number", "columns"),
    [([("a", "f4", 3), ("b", [("c", "f4")], 2)], "f4", 5), ([("a", "f4"), ("b", "u4")], "u1", 8), (PADDED, "u1", 8)],
)
def test_a_struct_becomes_a_row(gpu, struct, number, columns):
    raw = np.arange(3 * np.dtype(struct).itemsize, dtype=np.uint8)
    tensor = np.from_dlpack(gpu.buffer(raw.view(struct)))
    assert (tensor.dtype, tensor.shape, tensor.tobytes()) == (number, (3, columns), raw.tobytes())


def test_the_tensor_is_a_copy_that_outlives_the_buffer(gpu):
    with gpu.buffer(np.arange(8, dtype=np.int32)) as buffer:
        tensor = np.from_dlpack(buffer[8:16])
        for wish in ({"copy": False}, {"dl_device": (2, 0)}):
            with pytest.raises(BufferError, match="cuda=True"):
                buffer.__dlpack__(**wish)
    assert tensor.tolist() == [2, 3]
    with pytest.raises(pumice.UsageError, match="closed"):
        np.from_dlpack(buffer)


@pytest.mark.parametrize("copy", [None, True])
def test_a_capsule_says_that_it_is_a_copy(gpu, copy):
    def flags(exporter, copy):
        capsule = exporter.__dlpack__(max_version=(1, 0), copy=copy)
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
        return ctypes.c_uint64.from_address(address + 24).value

    assert flags(gpu.buffer(np.arange(4)), copy) == flags(np.arange(4), True) == 2
