"""Resizes textures and makes their mips on the host, in linear light and one axis at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pumice.errors import UnsupportedError, UsageError
from pumice.files.blocks import decode
from pumice.files.conversion import in_bands
from pumice.files.texels import from_float, to_float
from pumice.files.texture import MAX_BYTES, MAX_SIDE, Array, Size, Texture
from pumice.formats import full_mips, mip_size

HUGE = 1e37  # sums of it still fit a float32

# The weight of a texel at a distance from the new texel's centre, where a new texel is `scale` old ones wide.
Kernel = Callable[[Array, float], Array]


def resize(texture: Texture, width: int, height: int) -> Texture:
    """Mip 0 at another size, uncompressed. The filter widens as it shrinks, so nothing aliases."""
    if (texture.cube and width != height) or (texture.dimensions == 1 and height != 1):
        raise UsageError(f"It can't be {width}×{height}: a cube's faces are square, and a 1D texture is 1 high.")
    float_bytes = 16 * width * height * texture.grid(0)[0]
    if not 1 <= min(width, height) <= max(width, height) <= MAX_SIDE or float_bytes > MAX_BYTES:
        raise UsageError(f"{width}×{height} is out of range: 1 to {MAX_SIDE} a side, and {MAX_BYTES // 16:,} texels.")
    texture, values = _first_level(texture)
    size = width, height, texture.size[2]
    # Transparent texels lend almost no colour to their neighbours, but keep their own.
    alpha = "rgba".find(texture.swizzle[3])
    if alpha >= 0 and not texture.format.is_integer and 0 <= values[..., alpha].min() < values[..., alpha].max() <= 1:
        weights = values[..., alpha, None] + 1e-4
        opacity = _resample(weights, texture, size, _cubic)
        values = _resample(values * weights, texture, size, _cubic) / opacity
        values[..., alpha] = opacity[..., 0] - 1e-4
    else:
        values = _resample(values, texture, size, _cubic)
    return replace(texture, size=size, levels=[in_bands(partial(from_float, format=texture.format), values)])


def with_mips(texture: Texture) -> Texture:
    """The texture with a full chain: its own if it has one, or else area averages of mip 0, uncompressed."""
    count = full_mips(texture.size)
    if len(texture.levels) == count:
        return texture
    texture, values = _first_level(texture)
    levels = list(texture.levels)
    for mip in range(1, count):
        values = _resample(values, texture, mip_size(texture.size, mip), _area)
        levels.append(in_bands(partial(from_float, format=texture.format), values))
    return replace(texture, levels=levels, wants_mips=False)


def _first_level(texture: Texture) -> tuple[Texture, Array]:
    if texture.format.has_stencil:
        raise UnsupportedError(f"Stencil values can't be averaged. Convert {texture.format} to a depth format first.")
    texture = decode(replace(texture, levels=texture.levels[:1]))
    values = in_bands(partial(to_float, format=texture.format), texture.levels[0])
    # One infinity, such as the sun in an EXR, would turn its neighbours to NaN.
    return texture, np.nan_to_num(values, copy=False).clip(-HUGE, HUGE, out=values)


def _area(distance: Array, scale: float) -> Array:
    return np.asarray(np.clip(0.5 + scale / 2 - abs(distance), 0, 1))


def _cubic(distance: Array, scale: float) -> Array:
    """Catmull-Rom."""
    x = np.minimum(abs(distance) / scale, 2)
    return np.asarray(np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2))


def _resample(values: Array, texture: Texture, size: Size, kernel: Kernel) -> Array:
    targets = {2: size[0], 1: size[1]} | ({0: size[2]} if texture.dimensions == 3 else {})
    for axis in sorted(targets, key=lambda axis: targets[axis] / values.shape[axis]):  # shrink before growing
        if targets[axis] != values.shape[axis]:
            values = _resample_axis(values, axis, targets[axis], kernel)
    return values


def _resample_axis(values: Array, axis: int, new: int, kernel: Kernel) -> Array:
    old = values.shape[axis]
    scale = max(old / new, 1)
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-int(2 * scale) - 1, int(2 * scale) + 2)[:, None]
    weights = kernel(taps - centres, scale) * ((taps >= 0) & (taps < old))
    weights = (weights / weights.sum(0)).astype(values.dtype)

    total, low, high = np.zeros((), values.dtype), np.array(np.inf, values.dtype), np.array(-np.inf, values.dtype)
    for tap, weight in zip(taps.clip(0, old - 1).astype(int), weights, strict=True):
        if weight.any():
            texels = values.take(tap, axis)
            total = total + texels * weight.reshape(-1, *[1] * (3 - axis))
            low, high = np.minimum(low, texels), np.maximum(high, texels)
    return np.asarray(np.clip(total, low, high))  # a cubic overshoots, which would ring a bright light with black
