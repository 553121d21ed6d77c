"""Takes texels in the forms that people have them in, and says how to mend the forms that it can't take."""

from __future__ import annotations

from contextvars import Context
from typing import Any

import cython
import numpy as np
from cython import cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint8_t

from pumice.arrays import BYTE, Array
from pumice.errors import UsageError
from pumice.formats import FormatInfo
from pumice.resources.resource import Resource, label_of

_GREY_MODES = ("1", "L", "I", "F")
_STRICT = Context()  # entering it costs far less than `np.errstate` does
_STRICT.run(np.seterr, over="raise", under="ignore", invalid="ignore")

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
    if cnp.PyArray_ISBOOL(array) and dtype == BYTE and not format.compression:
        return _as_bytes(cnp.PyArray_GETCONTIGUOUS(array))
    if cnp.PyArray_ISFLOAT(array) and dtype.kind == "f":
        try:
            return _STRICT.copy().run(array.astype, dtype)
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
def _as_bytes(mask: Array) -> Array:
    """True is 255."""
    made: Array = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(mask), cnp.PyArray_DIMS(mask), cnp.NPY_UINT8, False)
    source, target = cast(pointer[uint8_t], cnp.PyArray_DATA(mask)), cast(pointer[uint8_t], cnp.PyArray_DATA(made))
    for index in range(cnp.PyArray_SIZE(mask)):
        target[index] = 255 if source[index] else 0
    return made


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
