"""Packs Python values into uniform and push constant blocks.

A block is compiled once into fields. A field is a strided array of numbers or of structs, so std140, std430 and scalar
layouts need no rules here. A matrix has the shape (rows, columns), which makes numpy's `M @ v` equal the shader's
`M * v`.

Packing walks a value and its field together, with a stack of the axes that the value has yet to cover. A list takes the
first of those, and an array takes them all. A dict passes them on to its members, so rows can be given column by
column, and the rows of many blocks are just one more axis.

A pointer takes a buffer or a number. Whoever packs a block for a command passes a list, `found`, which gains the offset
of the block's member, or ANY_MEMBER, with each buffer, and with None for numbers, which may point anywhere.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython import NULL, address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.dict import PyDict_GetItem
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow, PyLong_AsUnsignedLongLongMask
from cython.cimports.libc.math import isinf
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pumice.shaders.axes import Axes, Source, pack_half, unpack_half

from pumice.arrays import Array
from pumice.errors import UsageError, shown, suggest
from pumice.shaders.blocks import Block, Member
from pumice.shaders.dtypes import unpadded

DEEPEST = cython.declare(cython.int, 64)
ANY_MEMBER = -1
FLOAT = cython.declare(cython.char, ord("f"))
SIGNED = cython.declare(cython.char, ord("i"))

# `Buffer` lies above this module, so `resources/buffer.py` puts it here.
buffer_type: list[type | None] = [None]

cnp.import_array()


class Field:
    """A member of a block, with `fields` of its own if it is made of structs."""

    kind: int  # numpy's letter for its numbers
    size: int  # of one number
    low: int
    high: int
    axes: Axes
    is_pointer: bool

    def __init__(self, member: Member, path: str, origin: cython.Py_ssize_t) -> None:
        """`origin` is the offset of the block's member that this is or lies in, or for the block itself -1."""
        self.name, self.path, self.offset, self.shape = sys.intern(member.name), path, member.offset, member.shape
        for length, stride in zip(member.shape, member.strides, strict=True):
            _push(address(self.axes), length, stride)
        self.fields: tuple[Field, ...] = tuple(
            [Field(inner, f"{path}.{inner.name}", inner.offset if origin < 0 else origin) for inner in member.members]
        )
        self.origin, self.is_pointer = origin, member.is_pointer
        self.has_pointers: bool = self.is_pointer or True in [cast(Field, inner).has_pointers for inner in self.fields]
        self.dtype = None if member.dtype is None else np.dtype(member.dtype)
        if self.dtype is not None:
            self.kind, self.size = ord(self.dtype.kind), self.dtype.itemsize
            if self.kind != FLOAT:
                self.low, self.high = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max

    def put(self, value: Any, at: cython.p_char, axes: pointer[Axes], first: cython.int) -> cython.int:
        """Writes this member of each of the structs that lie at `at`, along `axes` from `first` on."""
        outer: cython.int = axes.count
        for axis in range(self.axes.count):
            _push(axes, self.axes.lengths[axis], self.axes.strides[axis])
        if not self.kind:
            self._put_structs(value, at + self.offset, axes, first)
        elif not (
            self._put_pointers(value, at + self.offset, axes, first)
            if self.is_pointer
            else self._put_numbers(value, at + self.offset, axes, first)
        ):
            shape = (*[axes.lengths[axis] for axis in range(first, outer)], *self.shape)
            given = () if _is_buffer(value) else _array(value, self.path).shape
            raise UsageError(f"`{self.path}` takes shape {shape}, but was given shape {given}.")
        axes.count = outer
        return 0

    def _put_structs(self, value: Any, at: cython.p_char, axes: pointer[Axes], first: cython.int) -> cython.int:
        field: Field
        if type(value) is dict:
            if len(cast(dict, value)) != len(self.fields):
                self._refuse_names(value)
            for field in self.fields:
                if not (found := PyDict_GetItem(value, field.name)):
                    self._refuse_names(value)
                field.put(cast(object, found), at, axes, first)
        elif isinstance(value, (list, tuple)) and first < axes.count:
            if len(items := tuple(value)) != axes.lengths[first]:
                raise UsageError(f"`{self.path}` has {axes.lengths[first]} elements, but was given {len(items)}.")
            for index in range(len(items)):
                self._put_structs(items[index], at + index * axes.strides[first], axes, first + 1)
        elif isinstance(value, (list, tuple)) and len(value) == 1 and _names(value[0]) is not None:
            self._put_structs(value[0], at, axes, first)
        elif isinstance(value, tuple) and len(value) == len(self.fields) and not hasattr(value, "_fields"):
            for field, item in zip(self.fields, value, strict=True):
                field.put(item, at, axes, first)
        elif (names := _names(value)) is not None:
            named = dict(zip(names, value, strict=True)) if isinstance(value, tuple) else unpadded(value)
            self._put_structs({name: named[name] for name in names}, at, axes, first)
        else:
            members = _quoted([field.name for field in self.fields])
            raise UsageError(f"`{self.path}` takes a dict or a structured array with {members}, or a tuple of those.")
        return 0

    def _refuse_names(self, names: Any) -> None:
        members = [cast(Field, field).name for field in self.fields]
        if unknown := [name for name in names if name not in members]:
            raise UsageError(f"`{self.path}` has no member {shown(unknown[0])}.{suggest(unknown[0], members)}")
        missing = _quoted([name for name in members if name not in names])
        raise UsageError(f"`{self.path}` needs a value for {missing}. Its members are {_quoted(members)}.")

    def _put_pointers(self, value: Any, at: cython.p_char, axes: pointer[Axes], first: cython.int) -> cython.bint:
        if isinstance(value, (list, tuple)):
            items: tuple[Any, ...] = tuple(value)
            if first == axes.count and len(items) == 1 and _is_buffer(items[0]):
                return self._put_pointers(items[0], at, axes, first)
            if first == axes.count or len(items) != axes.lengths[first]:
                count = "one pointer" if first == axes.count else f"{axes.lengths[first]} pointers"
                raise UsageError(f"`{self.path}` takes {count}, but was given a list of {len(items)}.")
            for index in range(len(items)):
                if not self._put_pointers(items[index], at + index * axes.strides[first], axes, first + 1):
                    return False
            return True
        buffer = value if _is_buffer(value) else None
        if buffer is not None:
            value = buffer._device_address() if axes.found else buffer.address
        if axes.found and not (type(value) is int and value == 0):
            cast(list, axes.found).append((self.origin, buffer))
        return self._put_numbers(value, at, axes, first)

    def _put_numbers(self, value: Any, at: cython.p_char, axes: pointer[Axes], first: cython.int) -> cython.bint:
        """Returns False if the value has the wrong shape."""
        if isinstance(value, float) and self.kind == FLOAT:
            return bool(first == axes.count and not self._put_float(value, at))
        if isinstance(value, int):
            overflow: cython.int = 0
            number: int64_t = PyLong_AsLongLongAndOverflow(value, address(overflow))
            if first < axes.count:
                return False
            if self.kind == FLOAT and (not overflow or abs(value) < 1e308):
                self._put_float(value, at)
            elif overflow and not 0 <= value <= self.high:
                raise self._misfit(value)
            else:
                self._put_int(PyLong_AsUnsignedLongLongMask(value), number < 0 and not overflow, at)
            return True
        if isinstance(value, (list, tuple)) and first < axes.count and len(value) == axes.lengths[first]:
            items: tuple[Any, ...] = tuple(value)
            for index in range(min(len(items), axes.lengths[first])):
                if not self._put_numbers(items[index], at + index * axes.strides[first], axes, first + 1):
                    return False
            return True
        if type(value) is tuple and len(value) == 1 and isinstance(value[0], (int, float)):
            return self._put_numbers(value[0], at, axes, first)
        return self._put_array(value, at, axes, first)

    def _put_array(self, value: Any, at: cython.p_char, axes: pointer[Axes], first: cython.int) -> cython.bint:
        array: cnp.ndarray = value if cnp.PyArray_CheckExact(value) else _array(value, self.path)
        form = cython.declare(Source)
        form.kind, form.size = array.descr.kind, cnp.PyArray_ITEMSIZE(array)
        is_integer: cython.bint = cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISBOOL(array)
        if not is_integer and not (form.kind == FLOAT and (self.kind == FLOAT or not cnp.PyArray_SIZE(array))):
            given = array.dtype if array.ndim else shown(value)
            raise UsageError(f"`{self.path}` holds {self.dtype}, but was given {given}. Convert it first.")
        if form.size > 8 or cnp.PyArray_ISBYTESWAPPED(array):
            return self._put_array(array.astype(f"{array.dtype.kind}{min(form.size, 8)}"), at, axes, first)

        axis: cython.int = first
        for index in range(array.ndim):
            if array.shape[index] != 1:
                if axis == axes.count or array.shape[index] != axes.lengths[axis]:
                    return False
                form.strides[axis] = array.strides[index]
                axis += 1
        if axis < axes.count:
            return False
        if form.kind == self.kind and form.size == self.size and (size := _tight_size(address(form), axes, first)):
            memcpy(at, array.data, size)
        else:
            self._convert(array.data, address(form), at, axes, first)
        return True

    def _convert(
        self, source: cython.p_char, form: pointer[Source], at: cython.p_char, axes: pointer[Axes], axis: cython.int
    ) -> cython.int:
        """Copies an array's numbers, converting them as needed."""
        length: cython.Py_ssize_t = axes.lengths[axis] if axis < axes.count else 1
        stride: cython.Py_ssize_t = axes.strides[axis] if axis < axes.count else 0
        step: cython.Py_ssize_t = form.strides[axis] if axis < axes.count else 0
        bits = cython.declare(uint64_t)
        if axis + 1 < axes.count:
            for index in range(length):
                self._convert(source + index * step, form, at + index * stride, axes, axis + 1)
        elif form.kind == self.kind and form.size == self.size == 4:
            for index in range(length):
                memcpy(at + index * stride, source + index * step, 4)
        elif form.kind == FLOAT:
            for index in range(length):
                self._put_float(_load_float(source + index * step, form.size), at + index * stride)
        else:
            for index in range(length):
                bits = 0
                memcpy(address(bits), source + index * step, form.size)
                negative: cython.bint = form.kind == SIGNED and bits >> (8 * form.size - 1)
                if negative:
                    bits |= ~cast(uint64_t, 0) << (8 * form.size - 1)
                if self.kind != FLOAT:
                    self._put_int(bits, negative, at + index * stride)
                else:
                    number = cast(cython.double, cast(int64_t, bits)) if negative else cast(cython.double, bits)
                    self._put_float(number, at + index * stride)
        return 0

    def _put_float(self, number: cython.double, at: cython.p_char) -> cython.int:
        single: cython.float = number
        if self.size == 8:
            memcpy(at, address(number), 8)
        elif (isinf(single) or (self.size == 2 and abs(number) >= 65520)) and not isinf(number):
            raise self._misfit(number)
        elif self.size == 4:
            memcpy(at, address(single), 4)
        else:
            pack_half(number, at, True)
        return 0

    def _put_int(self, bits: uint64_t, negative: cython.bint, at: cython.p_char) -> cython.int:
        if cast(int64_t, bits) < self.low if negative else bits > self.high:
            raise self._misfit(cast(object, cast(int64_t, bits)) if negative else cast(object, bits))
        memcpy(at, address(bits), self.size)
        return 0

    def _misfit(self, number: object) -> UsageError:
        return UsageError(f"`{self.path}` holds {self.dtype}, which {shown(number)} does not fit.")


class Packer:
    only: Field | None  # the member of a block that has one

    def __init__(self, block: Block, is_push: cython.bint) -> None:
        self.block, self.size, self.signature = block, block.size, sys.intern(block.signature)
        self.root = Field(Member(block.name, 0, None, members=block.members), block.name, -1)
        self.only = self.root.fields[0] if len(block.members) == 1 else None
        # Bytes may have a struct's padding at their end. In std140 that goes up to 16, but must then be zeros.
        self.aligned_size = block.size + -block.size % block.alignment
        self.padded_size = self.aligned_size if is_push else block.size + -block.size % 16

    def pack(self, value: Any) -> bytes:
        packed: bytearray = bytearray(self.size)
        self.pack_into(value, packed, None)
        return bytes(packed)

    def pack_into(self, value: Any, at: cython.p_char, found: list[object] | None) -> cython.int:
        """Writes `size` bytes."""
        if isinstance(value, (bytes, bytearray, memoryview)) or (type(value) is not dict and self._is_bytes(value, 1)):
            if found is not None and self.root.has_pointers:
                found.append((ANY_MEMBER, None))
            return self._put_bytes(cast(bytes, value) if type(value) is bytes else bytes(value), at)
        axes = cython.declare(Axes)
        axes.count, axes.found = 0, NULL if found is None else cast(cython.p_void, found)
        memset(at, 0, self.size)
        return self._put(value, at, address(axes))

    def pack_rows(self, rows: Any, found: list[object] | None = None) -> Array:
        """A contiguous array of bytes with a row for each block, padded to whole words."""
        if not isinstance(rows, (dict, list, tuple, cnp.ndarray, Mapping)):
            rows = _array(rows, self.root.path)
        column = rows
        for _ in range(DEEPEST):
            if cnp.PyArray_Check(column) or not isinstance(column, Mapping):
                break
            column = next(iter(column.values()), ())
        if not isinstance(column, (list, tuple)) and not (column := _array(column, self.root.path)).ndim:
            raise UsageError(f"Block `{self.root.path}` needs one row for each draw, but was given a single value.")

        packed = np.zeros((len(column), (self.size + 3) // 4 * 4), np.uint8)
        in_rows: list[Any] = []
        if self._is_bytes(rows, 2):
            in_rows = [(ANY_MEMBER, None)] * self.root.has_pointers
            packed[:, : self.size] = rows[:, : self.size]
        else:
            axes = cython.declare(Axes)
            axes.count, axes.found = 0, NULL if found is None else cast(cython.p_void, in_rows)
            _push(address(axes), len(packed), packed.shape[1])
            self._put(rows, cnp.PyArray_BYTES(packed), address(axes))
        if found is not None:  # rows of several blocks share a list
            found += [(ANY_MEMBER, buffer) for buffer in dict.fromkeys([item[1] for item in in_rows])]
        return packed

    def _put(self, value: Any, at: cython.p_char, axes: pointer[Axes]) -> cython.int:
        """A block of one member also takes that member's value."""
        if self.only is not None:
            names = _names(
                value[0] if isinstance(value, (list, tuple)) and value and not hasattr(value, "_fields") else value
            )
            if names is None or not (self.only.kind or self.only.name in names):
                return self.only.put(value, at, axes, 0)
        return self.root._put_structs(value, at, axes, 0)

    def _put_bytes(self, given: bytes, at: cython.p_char) -> cython.int:
        size: cython.Py_ssize_t = len(given)
        if not self.size <= size <= self.aligned_size and not (
            self.size <= size <= self.padded_size and not given[self.aligned_size :].strip(b"\0")
        ):
            members = ", ".join(map(str, self.block.members))
            raise UsageError(
                f"Block `{self.root.path}` takes {self.size} bytes, not {size}. Its members are {members}."
            )
        memcpy(at, cast(cython.p_char, given), self.size)
        return 0

    def _is_bytes(self, value: Any, ndim: cython.int) -> cython.bint:
        """Whether it is an array of the block's bytes, and not of small numbers for its only member."""
        if not isinstance(value, cnp.ndarray) or cnp.PyArray_TYPE(value) != cnp.NPY_UINT8 or value.ndim != ndim:
            return False
        size: cython.Py_ssize_t = cnp.PyArray_DIM(value, ndim - 1)
        return bool(self.size <= size <= self.padded_size and (self.only is None or self.only.shape != (size,)))


def snapshot(value: Any, spare: Any = None, depth: cython.int = 0) -> Any:
    """A copy of a block's value that later changes to the original don't reach.

    `spare` is an earlier snapshot that is no longer needed. Its arrays are reused, since making one takes long.
    """
    if _is_constant(value):
        return value
    if cnp.PyArray_CheckExact(value):
        if not (cnp.PyArray_CheckExact(spare) and cnp.PyArray_IS_C_CONTIGUOUS(value) and _are_alike(value, spare)):
            return cnp.PyArray_NewCopy(value, cnp.NPY_CORDER)
        memcpy(cnp.PyArray_DATA(spare), cnp.PyArray_DATA(value), cnp.PyArray_NBYTES(value))
        return spare
    if depth > DEEPEST:
        raise UsageError("A block's value contains itself, or is nested more deeply than any shader's struct.")
    is_plain: cython.bint = (
        type(value) is list or type(value) is tuple
    )  # asking for a Mapping takes longer than copying a row
    if type(value) is dict or (not is_plain and (isinstance(value, Mapping) or hasattr(value, "_asdict"))):
        copy: dict[Any, Any] = dict(value) if type(value) is dict or not hasattr(value, "_asdict") else value._asdict()
        for name, item in copy.items():
            if not _is_constant(item):
                copy[name] = snapshot(item, cast(dict, spare).get(name) if type(spare) is dict else None, depth + 1)
        return copy
    if isinstance(value, (list, tuple)):
        items = [snapshot(item, None, depth + 1) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    return value if _is_buffer(value) else _array(value, "a block's value").copy()


@cython.cfunc
def _is_buffer(value: object) -> cython.bint:
    return type(value) is buffer_type[0]


@cython.cfunc
@cython.inline
def _is_constant(value: object) -> cython.bint:
    if type(value) is not tuple:
        return isinstance(value, (float, int, bytes))
    for item in cast(tuple, value):  # noqa: SIM110, as a generator would cost more than the copy
        if not isinstance(item, (float, int)):
            return False
    return True


@cython.cfunc
def _are_alike(a: cnp.ndarray, b: cnp.ndarray) -> cython.bint:
    return bool(a.descr is b.descr and cnp.PyArray_ISNUMBER(a) and cnp.PyArray_SAMESHAPE(a, b))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _push(axes: pointer[Axes], length: cython.Py_ssize_t, stride: cython.Py_ssize_t) -> cython.void:
    """Axes of length one don't count, in a field or in its value."""
    if length != 1:
        axes.lengths[axes.count], axes.strides[axes.count] = length, stride
        axes.count += 1


@cython.cfunc
@cython.exceptval(check=False)
def _tight_size(form: pointer[Source], axes: pointer[Axes], first: cython.int) -> cython.Py_ssize_t:
    """The bytes of an array, if its numbers lie side by side both there and in the block, or else 0."""
    size: cython.Py_ssize_t = form.size
    for axis in range(axes.count - 1, first - 1, -1):
        if form.strides[axis] != size or axes.strides[axis] != size:
            return 0
        size *= axes.lengths[axis]
    return size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _load_float(at: cython.p_char, size: cython.int) -> cython.double:
    wide = cython.declare(cython.double)
    single = cython.declare(cython.float)
    if size == 8:
        memcpy(address(wide), at, 8)
        return wide
    if size == 4:
        memcpy(address(single), at, 4)
        return single
    return unpack_half(at, True)


@cython.cfunc
def _array(value: Any, path: str) -> Array:
    try:
        if not isinstance(value, np.generic) and hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        return np.asarray(value)
    except ValueError as error:
        raise UsageError(f"`{path}` was given something that is not an array: {error}") from None


@cython.cfunc
def _names(value: Any) -> Any:
    """The names in a mapping, a named tuple or a structured array, or else None."""
    if type(value) is dict:
        return value
    if isinstance(value, (float, int, list)) or type(value) is tuple or _is_buffer(value):
        return None
    if isinstance(value, cnp.ndarray):
        return None if cnp.PyArray_ISNUMBER(value) else value.dtype.names
    if isinstance(value, Mapping):
        return list(value)
    return (
        getattr(value, "_fields", None)
        if isinstance(value, tuple)
        else getattr(getattr(value, "dtype", None), "names", None)
    )


@cython.cfunc
def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))
