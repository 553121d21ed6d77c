"""Takes texels in the forms that people have them in, and says how to mend the forms that it can't take."""

from __future__ import annotations

from typing import Any

import numpy as np

from pumice.arrays import BYTE, Array
from pumice.errors import UsageError
from pumice.formats import FormatInfo
from pumice.resources.resource import Resource, label_of

_GREY_MODES = ("1", "L", "I", "F")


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
    if array.dtype.kind == "b" and dtype == BYTE and not format.compression:
        ones = array.astype(BYTE)
        return np.negative(ones, ones)  # 255, in half the time of a product
    if array.dtype.kind == dtype.kind == "f":
        try:
            return _narrowed(array, dtype)
        except FloatingPointError:
            largest = np.abs(array[np.isfinite(array)]).max()
            raise UsageError(
                f"{label_of(texels)} is {format}, which holds up to {float(np.finfo(dtype).max):g}, but the array has "
                f"{largest:g}. Clip it, or use a wider format."
            ) from None
    raise UsageError(
        f"{label_of(texels)} is {format}, which takes {dtype}, but the array is {array.dtype}. Convert it."
    )


@np.errstate(over="raise", under="ignore", invalid="ignore")
def _narrowed(array: Array, dtype: np.dtype[Any]) -> Array:
    return array.astype(dtype)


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
