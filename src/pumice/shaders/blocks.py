"""Packs Python values into uniform and push constant blocks.

A member is a strided array: an offset, a shape and a stride for each axis. That one form covers scalars, vectors,
matrices of either major and padded arrays, so std140, std430 and scalar layouts need no rules here. A matrix has the
shape (rows, columns), which makes numpy's `M @ v` equal the shader's `M * v`.

`_fill` takes anything and explains what is wrong; the rows of many blocks are just one more leading axis. `pack` runs
for every draw, so it first tries a `struct` format made for each small member, and leaves the rest to `_fill`.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pumice.arrays import same_shape
from pumice.errors import ShaderError, UsageError, shown, suggest

if TYPE_CHECKING:
    from numpy.typing import NDArray

Axes = tuple[int, ...]
Writer = Callable[[bytearray, Any], bool]

_SMALL = 64  # beyond this many numbers, numpy beats struct
_DEEPEST = 64
_CODES = {
    "float16": "e", "float32": "f", "float64": "d",
    "int8": "b", "int16": "h", "int32": "i", "int64": "q",
    "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
}  # fmt: skip


class Member(NamedTuple):
    """An array of numbers or, if `dtype` is None, of structs. The offset counts from the enclosing struct."""

    name: str
    offset: int
    dtype: str | None
    shape: Axes = ()
    strides: Axes = ()
    members: tuple[Member, ...] = ()

    @property
    def end(self) -> int:
        item = np.dtype(self.dtype).itemsize if self.dtype else max((member.end for member in self.members), default=0)
        return self.offset + item + sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))

    def __str__(self) -> str:
        return f"`{self.name}` ({self.dtype or 'struct'}{list(self.shape) or ''} at byte {self.offset})"


def overlap(members: Sequence[Member]) -> tuple[Member, Member] | None:
    """Two members that share bytes, if there are any. They must be in order of offset."""
    return next(((a, b) for a, b in pairwise(members) if a.end > b.offset), None)


class Block:
    """The layout of a buffer or of push constants. `members` and `size` leave out a trailing runtime array."""

    def __init__(self, name: str, members: Sequence[Member], runtime: Member | None = None) -> None:
        self.name = name
        self.members = tuple(members)
        self.runtime = runtime  # that array, with a length of one
        self.size = runtime.offset if runtime else max((member.end for member in members), default=0)
        self.start = members[0].offset if members else self.size
        self.signature = repr((self.members, self.size))  # a string remembers its hash

    def __repr__(self) -> str:
        return f"<Block {self.name}: {', '.join(map(str, self.members))}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Block) and self.signature == other.signature

    def __hash__(self) -> int:
        return hash(self.signature)

    def pack(self, value: Any) -> bytes:
        """Exactly `size` bytes."""
        if isinstance(value, (bytes, bytearray, memoryview)):
            data = bytes(value)
            if len(data) != self.size and not self._holds(len(data)):
                raise UsageError(f"Block `{self.name}` takes {self.size} bytes, not {len(data)}.{self._listing()}")
            return data[: self.size]
        out = bytearray(self.size)
        try:
            if self._write(out, value):
                return bytes(out)
        except (struct.error, OverflowError, TypeError, KeyError):
            pass  # the general way converts it, or says why it can't
        if not isinstance(value, (Mapping, list, tuple)):
            value = _array(value, self.name)
            if value.dtype == np.uint8 and value.ndim == 1 and self._is_raw(value.shape):
                return value[: self.size].tobytes()  # type: ignore[no-any-return]
            if value.dtype.names and value.shape == (1,) and self._names_members(value):
                value = value[0]
        return self._packed(value, ()).tobytes()

    def pack_rows(self, array: Any) -> NDArray[np.uint8]:
        """A contiguous `[N, size]` array. It shares memory with an input that already has this layout."""
        if isinstance(array, Mapping):
            return self._packed(array, (self._count(array),))
        if isinstance(array, (list, tuple)) and array and isinstance(array[0], Mapping):
            return self._packed(array, (len(array),))
        array = _array(array, self.name)
        count = self._count(array)
        if array.dtype == np.uint8 and array.ndim == 2 and self._is_raw(array.shape[1:]):
            return np.ascontiguousarray(array[:, : self.size])
        if (array.dtype, array.shape[1:]) in self._verbatim:
            return np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(count, self.size)
        return self._packed(array, (count,))

    def _holds(self, size: int) -> bool:
        return self.size <= size <= -(-self.size // 16) * 16

    def _is_raw(self, shape: Axes) -> bool:
        """Whether uint8 of this shape is the block's bytes, and not small numbers for its only member."""
        return self._holds(shape[0]) and [member.shape for member in self.members] != [shape]

    def _listing(self) -> str:
        return f" Its members are {', '.join(map(str, self.members))}."

    def _count(self, rows: Any) -> int:
        while isinstance(rows, Mapping):
            rows = next(iter(rows.values()), ())
        shape = (len(rows),) if isinstance(rows, (list, tuple)) else _array(rows, self.name).shape
        if not shape:
            raise UsageError(f"Block `{self.name}` needs one row for each draw, but was given a single value.")
        return int(shape[0])

    def _names_members(self, value: Any) -> bool:
        """Whether the value is the whole block, and not the value of its only member."""
        names = _names(value[0] if isinstance(value, (list, tuple)) and value else value)
        if names is None or len(self.members) != 1:
            return names is not None
        return self.members[0].dtype is not None or self.members[0].name in names

    def _packed(self, value: Any, rows: Axes) -> NDArray[np.uint8]:
        out = np.zeros((*rows, self.size), np.uint8)
        strides = (self.size,) * len(rows)
        if self._names_members(value):
            _fill(out, Member(self.name, 0, None, members=self.members), value, self.name, 0, rows, strides)
        elif len(self.members) == 1:
            _fill(out, self.members[0], value, f"{self.name}.{self.members[0].name}", 0, rows, strides)
        else:
            raise UsageError(
                f"Block `{self.name}` takes a dict of its members, a structured array or bytes.{self._listing()}"
            )
        return out

    @cached_property
    def _write(self) -> Writer:
        by_name = _struct_writer(self.members, 0)
        if len(self.members) != 1:
            return by_name
        only = _writer(self.members[0], 0)
        return lambda out, value: by_name(out, value) if type(value) is dict else only(out, value)

    @cached_property
    def _verbatim(self) -> list[tuple[np.dtype[Any], Axes]]:
        """The dtypes and shapes of a row whose bytes are already right."""
        dtype = _dtype(self.members, self.size)
        if dtype is None or not self.members:
            return []
        if len(self.members) == 1 and dtype[0].itemsize == self.size:
            return [(dtype, ()), (dtype[0].base, dtype[0].shape)]
        return [(dtype, ())]


def merge(a: Block, b: Block) -> Block:
    """The block that two stages share, of which each may declare a part."""
    if a == b:
        return a
    members = sorted(dict.fromkeys(a.members + b.members), key=lambda member: member.offset)
    named = {member.name: member for member in members}
    clash = overlap(members) or next(((m, named[m.name]) for m in members if named[m.name] != m), None)
    if clash:
        raise ShaderError(
            f"The stages disagree about block `{a.name}`: one has {clash[0]} and another has {clash[1]}. Declare it "
            "the same way in every stage, or keep different members apart with layout(offset=...)."
        )
    return Block(a.name, members)


def snapshot(value: Any, depth: int = 0) -> Any:
    """A copy of an input to `pack` that later changes to the original don't reach."""
    if isinstance(value, (bytes, float, int)):
        return value
    if isinstance(value, (np.ndarray, np.generic)):
        return value.copy()
    if depth > _DEEPEST:
        raise UsageError("A block's value contains itself, or is nested more deeply than any shader's struct.")
    if isinstance(value, (list, tuple)):
        return [snapshot(item, depth + 1) for item in value]
    if isinstance(value, (dict, Mapping)):
        return {name: snapshot(item, depth + 1) for name, item in value.items()}
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    return _array(value, "a block's value").copy()


def _array(value: Any, path: str) -> NDArray[Any]:
    try:
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        return np.asarray(value)
    except ValueError as error:
        raise UsageError(f"`{path}` was given something that is not an array: {error}") from None


def _names(value: Any) -> list[str] | None:
    names = value if isinstance(value, Mapping) else getattr(getattr(value, "dtype", None), "names", None)
    return None if names is None else list(names)


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _fill(out: NDArray[np.uint8], member: Member, value: Any, path: str, base: int, shape: Axes, strides: Axes) -> None:
    """Writes one member of each of the structs that lie at `base`, `shape` and `strides`."""
    shape, strides, base = shape + member.shape, strides + member.strides, base + member.offset
    if member.dtype is None:
        _fill_structs(out, member.members, value, path, base, shape, strides)
        return
    array, dtype = _array(value, path), np.dtype(member.dtype)
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and dtype.kind != "f" and array.size):
        given = shown(value) if array.ndim == 0 else array.dtype
        raise UsageError(f"`{path}` holds {dtype}, but was given {given}. Convert it first.")
    if not same_shape(array.shape, shape):
        raise UsageError(f"`{path}` takes shape {shape}, but was given shape {array.shape}.")
    array = array.reshape(shape)
    if not array.size:
        return
    if dtype.kind != "f" and not np.can_cast(array.dtype, dtype):
        for extreme in int(array.min()), int(array.max()):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise UsageError(f"`{path}` holds {dtype}, which {extreme} does not fit.")
    try:
        with np.errstate(over="raise", under="ignore"):
            np.ndarray(shape, dtype, out.data, base, strides)[...] = array
    except FloatingPointError:
        raise UsageError(f"`{path}` holds {dtype}, which {np.nanmax(np.abs(array))} does not fit.") from None


def _fill_structs(
    out: NDArray[np.uint8], members: Sequence[Member], value: Any, path: str, base: int, shape: Axes, strides: Axes
) -> None:
    if shape and isinstance(value, (list, tuple)):
        if len(value) != shape[0]:
            raise UsageError(f"`{path}` has {shape[0]} elements, but was given {len(value)}.")
        for i, item in enumerate(value):
            _fill_structs(out, members, item, f"{path}[{i}]", base + i * strides[0], shape[1:], strides[1:])
        return
    given, names = _names(value), [member.name for member in members]
    if given is None:
        raise UsageError(f"`{path}` takes a dict or a structured array with {_quoted(names)}.")
    if unknown := [name for name in given if name not in names]:
        raise UsageError(f"`{path}` has no member {shown(unknown[0])}.{suggest(unknown[0], names)}")
    if missing := [name for name in names if name not in given]:
        raise UsageError(f"`{path}` needs a value for {_quoted(missing)}. Its members are {_quoted(names)}.")
    for member in members:
        _fill(out, member, value[member.name], f"{path}.{member.name}", base, shape, strides)


def _dtype(members: Sequence[Member], size: int) -> np.dtype[Any] | None:
    """The structured dtype with this layout. Padded arrays and column-major matrices have none."""
    formats = []
    for member in members:
        step = member.strides[-1] if member.strides else member.end - member.offset
        item = np.dtype(member.dtype) if member.dtype else _dtype(member.members, step)
        if item is None or not _is_dense(member, item.itemsize):
            return None
        if member.offset + item.itemsize * math.prod(member.shape) > size:
            return None
        formats.append((item, member.shape))
    names, offsets = [member.name for member in members], [member.offset for member in members]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _is_dense(member: Member, itemsize: int) -> bool:
    return member.strides == tuple(itemsize * math.prod(member.shape[i + 1 :]) for i in range(len(member.shape)))


def _struct_writer(members: Sequence[Member], base: int) -> Writer:
    writers = [(member.name, _writer(member, base)) for member in members]

    def write(out: bytearray, value: Any) -> bool:
        if type(value) is not dict or len(value) != len(writers):
            return False
        for name, writer in writers:  # noqa: SIM110, as a generator would cost more than the packing
            if not writer(out, value[name]):
                return False
        return True

    return write


def _writer(member: Member, base: int) -> Writer:
    """Writes the commonest forms of a member, and returns False for any other."""
    offset, shape = base + member.offset, member.shape
    if member.dtype is None and not shape:
        return _struct_writer(member.members, offset)
    if member.dtype is None or math.prod(shape) > _SMALL:
        return lambda out, value: False
    dtype = np.dtype(member.dtype)
    axes = sorted(range(len(shape)), key=lambda axis: -member.strides[axis])  # in the order of memory
    places = [0]
    for axis in axes:
        places = [place + i * member.strides[axis] for place in places for i in range(shape[axis])]
    code = _CODES[member.dtype]
    layout = struct.Struct("<" + code + "".join(f"{b - a - dtype.itemsize}x{code}" for a, b in pairwise(places)))
    pack_into, end, tight = layout.pack_into, offset + layout.size, layout.size == len(places) * dtype.itemsize
    length = shape[0] if len(shape) == 1 else None

    def write(out: bytearray, value: Any) -> bool:
        if type(value) is np.ndarray:
            if value.shape != shape:
                return False
            if tight and value.dtype is dtype:
                out[offset:end] = value.transpose(axes).tobytes()
            else:
                pack_into(out, offset, *value.transpose(axes).ravel().tolist())
        elif not shape and isinstance(value, (float, int, np.floating, np.integer)):
            pack_into(out, offset, value)
        elif isinstance(value, (tuple, list)) and len(value) == length:
            pack_into(out, offset, *value)
        else:
            return False
        return True

    return write
