"""Takes texels in the forms that people have them in, and says how to mend the forms that it can't take."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.math import isinf
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.resources.jobs import Convert
from cython.cimports.pumice.vulkan import team

from pumice.arrays import Array
from pumice.errors import UsageError
from pumice.formats import FormatInfo
from pumice.resources.resource import Resource, label_of

_GREY_MODES = ("1", "L", "I", "F")
PART = cython.declare(cython.size_t, 1 << 15)  # numbers that a thread converts at a time

cnp.import_array()


def default_format(picture: Any) -> str | None:
    """Of a Pillow image. Colour is sRGB, as it is in files, and grey goes by its dtype."""
    return None if _is_grey(picture) else "r8g8b8a8_srgb"


def from_pillow(picture: Any, format: FormatInfo | None) -> Array:
    """Its colours, whatever its mode, in the format's order."""
    order = "" if format is None else "".join(letter for letter, _ in format.components)
    if _is_grey(picture) and (len(order) < 3 or picture.mode not in ("1", "L")):
        return np.asarray(picture)
    if picture.mode == "La":  # the only mode that Pillow makes of it
        picture = picture.convert("LA")
    mode = "RGBA" if picture.has_transparency_data and len(order) != 3 else "RGB"
    pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    return pixels[..., [2, 1, 0, 3][: len(mode)]] if order.startswith("BGR") else pixels


def _is_grey(picture: Any) -> bool:
    return picture.mode.partition(";")[0] in _GREY_MODES and not (picture.mode == "L" and picture.has_transparency_data)


def with_dtype(array: Array, dtype: np.dtype[Any], format: FormatInfo, texels: Resource) -> Array:
    """Only what can't be meant two ways is converted. Floats for bytes might run to 1 or to 255."""
    wanted: cython.int = cast(cnp.dtype, dtype).type_num
    if cnp.PyArray_ISBOOL(array) and wanted == cnp.NPY_UINT8 and not format.compression:
        return _converted(array, cnp.NPY_UINT8)
    if cnp.PyArray_ISFLOAT(array) and cnp.PyTypeNum_ISFLOAT(wanted):
        try:
            if cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE and wanted == cnp.NPY_FLOAT:
                return _converted(array, cnp.NPY_FLOAT)
            with np.errstate(over="raise", under="ignore", invalid="ignore"):
                return array.astype(dtype)
        except FloatingPointError:
            largest = np.abs(array[np.isfinite(array)]).max()
            raise UsageError(
                f"{label_of(texels)} is {format}, which holds up to {float(np.finfo(dtype).max):g}, but the array has "
                f"{largest:g}. Clip it, or use a wider format."
            ) from None
    raise UsageError(
        f"{label_of(texels)} is {format}, which takes {dtype}, but the array is {array.dtype}. Convert it."
    )


@cython.cfunc
def _converted(array: Array, kind: cython.int) -> Array:
    """Floats from doubles, or 0 and 255 from bools. These are so common that threads share the work."""
    if not cnp.PyArray_ISCARRAY_RO(array):
        array = array.copy()
    made: Array = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), kind, False)
    job = cython.declare(Convert)
    job.source, job.target = cnp.PyArray_BYTES(array), cnp.PyArray_BYTES(made)
    job.count, job.doubles, job.overflows = cnp.PyArray_SIZE(array), kind == cnp.NPY_FLOAT, False
    team.share(_convert_part, address(job), (job.count + PART - 1) // PART, 4)
    if job.overflows:
        raise FloatingPointError
    return made


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _convert_part(given: cython.p_void, part: cython.long) -> cython.void:
    job: Convert = cast(pointer[Convert], given)[0]
    first: cython.size_t = part * PART
    count: cython.size_t = min(PART, job.count - first)
    floats, doubles = cast(pointer[cython.float], job.target), cast(pointer[cython.double], job.source)
    if not job.doubles:
        _fill_bytes(job.target + first, job.source + first, count)
    elif _narrow(floats + first, doubles + first, count):
        cast(pointer[Convert], given).overflows = True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _narrow(floats: pointer[cython.float], doubles: pointer[cython.double], count: cython.size_t) -> cython.bint:
    """Tells whether any overflowed."""
    row = cython.declare(cython.float[64])  # a local array of fixed size lets the compiler use vectors
    special: uint32_t = 0  # its top bit tells of an infinity or a NaN
    whole: cython.size_t = count // 64 * 64
    for start in range(0, whole, 64):
        for index in range(64):
            row[index] = doubles[start + index]
        for index in range(64):
            special |= (cast(pointer[uint32_t], row)[index] & 0x7F800000) + 0x00800000
        memcpy(floats + start, row, 256)
    for place in range(0 if special >> 31 else whole, count):
        floats[place] = doubles[place]
        if isinf(floats[place]) and not isinf(doubles[place]):
            return True
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fill_bytes(target: cython.p_char, bools: cython.p_char, count: cython.size_t) -> cython.void:
    """Any byte but 0 is true, as in Pillow's arrays."""
    low = cython.declare(uint64_t, 0x7F7F7F7F7F7F7F7F)
    eight = cython.declare(uint64_t)
    for index in range(count // 8):
        memcpy(address(eight), bools + 8 * index, 8)
        eight = ((((eight & low) + low | eight) & ~low) >> 7) * 255
        memcpy(target + 8 * index, address(eight), 8)
    for index in range(count // 8 * 8, count):
        target[index] = -1 if bools[index] else 0


def layout_advice(shape: tuple[int, ...]) -> str:
    """For an array whose last axis is too long to be channels."""
    advice = [f"Its last axis has {shape[-1]} numbers, and a texel has 4 at most."]
    if len(shape) in (3, 4) and shape[-3] <= 4:
        order = "1, 2, 0" if len(shape) == 3 else "0, 2, 3, 1"
        advice.append(f"If its channels come first, give array.transpose({order}), or a tensor's permute({order}).")
    if len(shape) == 3:
        advice.append('For a volume of (D, H, W), give kind="3d", and for layers, kind="2d_array".')
    return " ".join(advice)


def transpose_advice(shape: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    if len(shape) == len(wanted) > 2 and (*shape[:-3], *shape[-2:]) == wanted[:-1] and shape[-3] <= 4:
        return f" If its channels come first, give array.transpose({'1, 2, 0' if len(shape) == 3 else '0, 2, 3, 1'})."
    if len(wanted) > 1 and shape[:2] == wanted[1::-1] != wanted[:2]:
        return " Arrays have rows first, so you may mean array.swapaxes(0, 1)."
    return ""
