"""How texels become the colours of a display, in a notebook or in a panel."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from pumice.arrays import Array
from pumice.errors import UnsupportedError, UsageError, shown, suggest
from pumice.formats import FormatInfo

GREYS = np.arange(256, dtype=np.uint8)[:, None].repeat(3, axis=1)


def is_linear(format: FormatInfo) -> bool:
    """Whether a shader sees light in it. Other formats hold numbers that a display takes as they are."""
    return format.numeric in ("srgb", "sfloat", "ufloat")


def data_channels(format: FormatInfo, swizzle: str, has_range: bool) -> int:
    """How many of red, green and blue hold numbers with no brightness of their own. It is 0 for colour."""
    if not format.is_color:
        return 1
    count = sum(letter in "RGB" for letter, _ in format.components)
    single = len(format.components) == 1 and format.numeric != "srgb" and swizzle == "rgba"
    return count if has_range or single or format.is_integer or format.numeric.endswith("scaled") else 0


def unit_of(format: FormatInfo) -> int:
    """What `read` gives where a shader sees 1."""
    normalised = format.is_color and not format.packed and format.numeric in ("unorm", "snorm", "srgb")
    return int(np.iinfo(format.dtype).max) if normalised else 1


def check_range(range: Any) -> tuple[float, float] | None:
    if range is None:
        return None
    ends = tuple(range) if isinstance(range, (tuple, list, np.ndarray)) else ()
    if len(ends) != 2 or not all(isinstance(end, numbers.Real) for end in ends):
        raise TypeError(f"range takes two numbers, (black, white), not {shown(range)}.")
    low, high = map(float, ends)
    if low == high or not math.isfinite(high - low):
        raise UsageError(f"range takes two different finite numbers, not {shown(range)}.")
    return low, high


def color_table(cmap: Any) -> Array:
    """256 colours of 8 bits, from a name, a function of 0 to 1, or colours to blend between."""
    if isinstance(cmap, str):
        if cmap in ("gray", "grey"):
            return GREYS
        try:
            from matplotlib import colormaps
        except ImportError:
            raise UnsupportedError(
                f"cmap={shown(cmap)} needs Matplotlib: pip install matplotlib. Or give a list of colours."
            ) from None
        if cmap not in colormaps:
            raise UsageError(f"cmap={shown(cmap)} is unknown.{suggest(cmap, colormaps)}")
        cmap = colormaps[cmap]
    steps = np.linspace(0, 1, 256)
    try:
        colors = np.asarray(cmap(steps) if callable(cmap) else cmap, float)
    except (TypeError, ValueError):
        colors = np.zeros(0)
    if (
        colors.ndim != 2
        or len(colors) < 2
        or colors.shape[1] not in (3, 4)
        or not 0 <= colors.min() <= colors.max() <= 1
    ):
        raise UsageError(f"cmap takes a name, or two or more (r, g, b) colours from 0 to 1, not {shown(cmap)}.")
    table = [np.interp(steps, np.linspace(0, 1, len(colors)), channel) for channel in colors.T[:3]]
    return np.asarray(np.rint(np.stack(table, axis=1) * 255), np.uint8)
