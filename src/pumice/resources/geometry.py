"""Checks the triangles and boxes of a BLAS, and brings those that are arrays to the GPU."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.arguments import check_bool
from cython.cimports.pumice.arrays import as_array
from cython.cimports.pumice.resources.buffer import Buffer, new_buffer
from cython.cimports.pumice.resources.resource import Resource, check_resource
from cython.cimports.pumice.vulkan.box import buffer_box

from pumice.arrays import Array
from pumice.errors import UnsupportedError, UsageError, shown
from pumice.submission.submitter import Submitter
from pumice.vulkan.acceleration import BOXES, TRIANGLES, Geometry

FLOAT = np.dtype(np.float32)

cnp.import_array()


def check_geometries(submitter: Submitter, vertices: Any, indices: Any, boxes: Any, opaque: Any) -> tuple[Any, bool]:
    """The geometries, and whether any of them reads a buffer of the user's."""
    if (vertices is None) == (boxes is None) or (boxes is not None and indices is not None):
        raise TypeError("A BLAS takes either vertices, with or without indices, or boxes=.")
    given = vertices if boxes is None else boxes
    several = isinstance(given, (tuple, list)) and len(given) > 0 and _is_whole(given[0])
    parts = list(given) if several else [given]
    indexing = _one_each("indices", indices, len(parts)) if several and indices is not None else [indices] * len(parts)
    flags = _one_each("opaque", opaque, len(parts)) if isinstance(opaque, (tuple, list)) else [opaque] * len(parts)
    check_limit(submitter, len(parts), "geometries", "maxGeometryCount")

    geometries = []
    geometry: Geometry
    for number, part in enumerate(parts):
        place = f"[{number}]" if several else ""
        if boxes is None:
            geometry = _triangles(submitter, place, part, indexing[number])
        else:
            geometry = _boxes(submitter, f"boxes{place}", part)
        geometry.opaque = check_bool("opaque", flags[number])
        geometries.append(geometry)
    check_limit(submitter, count_primitives(geometries), "primitives", "maxPrimitiveCount")
    return geometries, Buffer in [type(part) for part in parts + indexing]


def count_primitives(geometries: list[Geometry]) -> uint64_t:
    total: uint64_t = 0
    for each in geometries:
        total += each.primitives
    return total


def check_limit(submitter: Submitter, count: uint64_t, what: str, limit: str) -> None:
    if count > (most := submitter.context.limits[limit]):
        raise UnsupportedError(f"That is {count:,} {what}, and this device's {limit} is {most:,}.")


def numbers(parameter: str, given: Any) -> Array:
    """Host data, which may also be nested lists."""
    if isinstance(given, Resource):
        raise TypeError(f"{parameter} can't be {shown(given)}.")
    if isinstance(given, cnp.ndarray) or not isinstance(given, (tuple, list, range, int, np.integer)):
        array = as_array(given)
    else:
        try:
            array = np.asarray(given)
        except ValueError:
            raise UsageError(f"The rows of {parameter} differ in length.") from None
    if not (cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISFLOAT(array) or array.dtype.names):
        raise TypeError(f"{parameter} takes real numbers, not {array.dtype}.")
    return array


def as_float32(parameter: str, array: Array) -> Array:
    if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT:
        tight: Array = cnp.PyArray_GETCONTIGUOUS(array)
        return tight
    if array.dtype.names:
        raise TypeError(f"{parameter} takes real numbers, not {array.dtype}.")
    with np.errstate(over="ignore"):  # what doesn't fit becomes infinite, which callers refuse
        return np.ascontiguousarray(array, np.float32)


@cython.cfunc
def _is_whole(item: Any) -> cython.bint:
    """Whether the first item of a list is a geometry, and not a vertex or a box."""
    return isinstance(item, Resource) or getattr(item, "ndim", 0) > 1 or bool(_fields(item))


@cython.cfunc
def _fields(item: Any) -> object:
    return item.dtype.names if isinstance(item, np.ndarray) else None


@cython.cfunc
def _one_each(parameter: str, given: Any, count: cython.Py_ssize_t) -> list[Any]:
    if not isinstance(given, (tuple, list)) or len(given) != count:
        raise UsageError(f"There are {count} geometries, so {parameter} takes a list of {count}, not {shown(given)}.")
    return list(given)


@cython.cfunc
def _upload(submitter: Submitter, array: Array) -> Buffer:
    return new_buffer(submitter, array, None, "device", None, False, False, None)


@cython.cfunc
def _check_buffer(submitter: Submitter, parameter: str, given: Any, alignment: cython.int) -> Buffer:
    buffer: Buffer = check_resource(submitter, parameter, given, Buffer, "an array or a buffer")
    if buffer.row is None:
        raise UsageError(f"{buffer.label()}, given as {parameter}, has no dtype. Give it one with reinterpret.")
    if buffer.offset % alignment:
        raise UsageError(f"{buffer.label()} can't be {parameter}, which start at a multiple of {alignment} bytes.")
    return buffer


@cython.cfunc
def _position_field(parameter: str, dtype: Any) -> str:
    fitting = [name for name in dtype.names if dtype[name].shape in ((3,), (4,)) and dtype[name].base.kind == "f"]
    named = [name for name in fitting if name.lower().removeprefix("in_").startswith("pos")]
    if len(named or fitting) != 1:
        raise UsageError(f"{parameter} has the fields {dtype.names}. Call the one with x, y and z `position`.")
    return str((named or fitting)[0])


@cython.cfunc
def _positions(submitter: Submitter, parameter: str, given: Any) -> Buffer:
    """Puts an array's x, y and z into a buffer."""
    array = numbers(parameter, given)
    if array.dtype.names:
        array = array[_position_field(parameter, array.dtype)]
    if array.ndim < 2 or array.shape[-1] < 3 or not array.size:
        raise UsageError(f"{parameter} takes an array of shape (N, 3), not {array.shape}.")
    array = as_float32(parameter, array[..., :3]).reshape(-1, 3)
    if not np.isfinite(array).all():
        raise UsageError(f"{parameter} has a number that is not finite, in row {np.isfinite(array).all(1).argmin()}.")
    return _upload(submitter, array)


@cython.cfunc
def _triangles(submitter: Submitter, place: str, vertices: Any, indices: Any) -> Geometry:
    parameter = f"vertices{place}"
    if not isinstance(vertices, Resource):
        vertices = _positions(submitter, parameter, vertices)
    buffer: Buffer = _check_buffer(submitter, parameter, vertices, 4)
    row: Any = buffer.row
    position, item, shape = row, row.base, row.shape
    start: uint64_t = 0
    stride: uint64_t = item.itemsize
    if item.names:
        position, start = item.fields[_position_field(parameter, item)][:2]
    else:
        stride *= shape[-1] if shape else 3
    if position.base != FLOAT or stride < 12 or stride % 4 or start % 4 or buffer.size % stride:
        raise UsageError(
            f"{buffer.label()} holds {buffer.shape} of {buffer.dtype}, but {parameter} takes x, y and z as float32, "
            "at a multiple of 4 bytes."
        )
    count = buffer.size // stride
    geometry = Geometry(
        TRIANGLES, count // 3, buffer_box(buffer.backing, buffer.offset + start, buffer.size - start), stride
    )
    geometry.vertices = count
    if indices is None:
        if count % 3:
            raise UsageError(f"Without indices, each three vertices are a triangle, but {parameter} has {count:,}.")
        return geometry
    indexed: Buffer = _indices(submitter, f"indices{place}", indices, count)
    geometry.indices, geometry.index_size = indexed.box(), indexed.item_size
    geometry.primitives = indexed.size // indexed.item_size // 3
    return geometry


@cython.cfunc
def _indices(submitter: Submitter, parameter: str, given: Any, vertices: cython.Py_ssize_t) -> Buffer:
    if not isinstance(given, Resource):
        array = numbers(parameter, given)
        _check_triples(parameter, array.shape)
        if array.dtype.kind not in "iu":
            raise TypeError(f"{parameter} takes whole numbers, not {array.dtype}.")
        if array.min() < 0 or array.max() >= vertices:
            wrong = array.min() if array.min() < 0 else array.max()
            raise UsageError(f"{parameter} has {wrong:,}, but there are only the vertices 0 to {vertices - 1:,}.")
        return _upload(submitter, array.astype(np.uint32, copy=False))
    buffer: Buffer = _check_buffer(submitter, parameter, given, 2)
    if buffer.dtype not in (np.uint16, np.uint32, np.int32) or buffer.offset % buffer.item_size:
        raise UsageError(f"{buffer.label()} holds {buffer.dtype}, but {parameter} takes aligned uint16 or uint32.")
    _check_triples(parameter, buffer.shape)
    return buffer


@cython.cfunc
def _check_triples(parameter: str, shape: Any) -> None:
    if not math.prod(shape) or math.prod(shape) % 3 or (len(shape) > 1 and shape[-1] != 3):
        raise UsageError(f"{parameter} takes three numbers for each triangle, not an array of shape {shape}.")


@cython.cfunc
def _boxes(submitter: Submitter, parameter: str, given: Any) -> Geometry:
    if not isinstance(given, Resource):
        array = numbers(parameter, given)
        if not array.size or (array.shape[-2:] != (2, 3) and array.shape[-1:] != (6,)):
            raise UsageError(f"{parameter} takes the least and greatest corners, as (N, 2, 3), not {array.shape}.")
        array = as_float32(parameter, array).reshape(-1, 2, 3)
        good = (np.isfinite(array).all(1) & (array[:, 0] <= array[:, 1])).all(1)
        if not good.all():
            raise UsageError(
                f"{parameter} has {array[good.argmin()].tolist()} in row {good.argmin()}. A box is two finite corners, "
                "the least and then the greatest."
            )
        given = _upload(submitter, array)
    buffer: Buffer = _check_buffer(submitter, parameter, given, 8)
    if buffer.dtype != FLOAT or buffer.size % 24 or buffer.row_size not in (4, 12, 24):
        raise UsageError(
            f"{buffer.label()} holds {buffer.shape} of {buffer.dtype}, but {parameter} takes (N, 2, 3) of float32."
        )
    return Geometry(BOXES, buffer.size // 24, buffer.box(), 24)
