"""Resizes textures and makes their mips on the host, in linear light."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pumice.arguments import check_bool, check_float, check_int
from pumice.errors import UnsupportedError, UsageError
from pumice.files import filtering
from pumice.files.blocks import decode
from pumice.files.conversion import in_bands
from pumice.files.parallel import CORES, in_parallel
from pumice.files.texels import HALF_MAX, SLOTS, every_code, fields, from_float, pick, to_float
from pumice.files.texture import MAX_BYTES, MAX_SIDE, Array, Size, Texture, check_texture
from pumice.formats import FormatInfo, full_mips, mip_size

LEAST_BAND = 1 << 20  # numbers that are worth a thread


class Coding(NamedTuple):
    """How a format's texels go into the filter and come out of it."""

    format: FormatInfo
    channels: str  # in the filter's order, which is the stored order unless the format is packed
    unpack: bool
    decoding: Array | None
    encoding: Array | None


def resize(texture: Texture, width: int, height: int) -> Texture:
    """Mip 0 at another size, uncompressed. The filter widens as it shrinks, so nothing aliases."""
    check_texture(texture)
    width, height = check_int("width", width, 1), check_int("height", height, 1)
    if (texture.cube and width != height) or (texture.dimensions == 1 and height != 1):
        raise UsageError(f"It can't be {width}×{height}: a cube's faces are square, and a 1D texture is 1 high.")
    if max(width, height) > MAX_SIDE or 16 * width * height * len(texture.levels[0]) > MAX_BYTES:
        raise UsageError(f"{width}×{height} is out of range: 1 to {MAX_SIDE} a side, and {MAX_BYTES // 16:,} texels.")
    texture, coding, source = _first_level(texture)
    resample = partial(_resample, coding=coding, cubic=True, alpha=_alpha_channel(texture, coding))
    if width > texture.size[0] and height < texture.size[1]:  # shrink before growing
        source, _ = resample(source, (len(source), height, texture.size[0]), values=True, texels=False)
    _, level = resample(source, (len(source), height, width), values=False, texels=True)
    return replace(texture, size=(width, height, texture.size[2]), levels=[level])


def with_mips(texture: Texture, *, alpha: float | None = None, normals: bool = False) -> Texture:
    """The texture with a full chain: its own if it has one, or else area averages of mip 0, uncompressed.

    With `alpha`, the cutoff of an alpha test, the same share of every mip passes that test. With `normals`, texels
    are vectors, and every mip's have unit length. Either makes a new chain even if there is one.
    """
    check_texture(texture)
    cutoff, normals = None if alpha is None else check_cutoff(alpha), check_bool("normals", normals)
    count = full_mips(texture.size)
    if len(texture.levels) == count and cutoff is None and not normals:
        return texture
    texture, coding, source = _first_level(texture)
    fixes: list[Callable[[Array], None]] = []
    if normals:
        signed = _has_signed_normals(texture)
        if "b" not in coding.channels:
            coding, source = _with_z(texture, signed)
        fixes.append(partial(_normalise, channels=coding.channels, signed=signed))
    weight = -1 if cutoff is None else _alpha_channel(texture, coding)
    if cutoff is not None and weight >= 0:
        fixes.append(_coverage_keeper(texture, coding, weight, cutoff))
    levels = [texture.levels[0]]
    for mip in range(1, count):
        width, height, depth = mip_size(texture.size, mip)
        grid = depth * texture.layers, height, width
        source, level = _resample(source, grid, coding, False, -1 if normals else weight, True, not fixes)
        if fixes:
            fixed = source.copy()  # the next mip comes from the plain average
            for fix in fixes:
                fix(fixed)
            level = _texels(fixed, coding)
        levels.append(level)
    return replace(texture, levels=levels, wants_mips=False)


def with_unit_normals(texture: Texture, format: FormatInfo | None) -> Texture:
    """A normal map's vectors at unit length, in that uncompressed format or its own. UNORM holds -1 to 1 as 0 to 1."""
    texture = decode(texture)
    was_signed, format = _has_signed_normals(texture), format or texture.format
    signed = format.numeric == "snorm" or (was_signed and format.numeric == "sfloat")

    def change(texels: Array) -> Array:
        rgba = _vectors(texels, texture.format, was_signed)
        _normalise(rgba, "rgba", was_signed, slack=0.01)  # what is off only by its rounding keeps its codes
        if signed != was_signed:
            rgba[..., :3] = rgba[..., :3] * 2 - 1 if signed else rgba[..., :3] / 2 + 0.5
        return from_float(rgba, format)

    return replace(texture.with_planes(partial(in_bands, change)), format=format)


def check_cutoff(alpha: object) -> float:
    if not 0 < (cutoff := check_float("alpha", alpha, 0, 1)) < 1:
        raise UsageError(f"alpha is the cutoff of an alpha test, above 0 and below 1, not {cutoff:g}.")
    return float(cutoff)


def _first_level(texture: Texture) -> tuple[Texture, Coding, Array]:
    if texture.format.has_stencil:
        raise UnsupportedError(f"Stencil values can't be averaged. Convert {texture.format} to a depth format first.")
    if texture.format.compression:
        texture = decode(replace(texture, levels=texture.levels[:1]))
    coding, level = _coding(texture.format), texture.levels[0]
    if coding.unpack:
        return texture, coding, in_bands(partial(to_float, format=texture.format), level)
    level = np.ascontiguousarray(level)
    if coding.decoding is None and level.dtype.kind != "f":  # only a double holds every 32-bit integer
        return texture, coding, level.astype(np.float64)
    return texture, coding, level if level.flags.aligned else level.copy()


@cache
def _coding(format: FormatInfo) -> Coding:
    if format.packed:
        return Coding(format, "rgba", True, None, None)
    slots = [SLOTS[letter] for letter, _, _ in fields(format)]
    ends = [slots[0], slots[-1]]  # only the last channel can have a curve of its own
    decoding = encoding = None
    if format.dtype.itemsize <= 2:
        values = to_float(every_code(format), format)[:, ends].T
        decoding = np.ascontiguousarray(np.nan_to_num(values, posinf=HALF_MAX, neginf=-HALF_MAX), np.float32)
    if format.dtype.itemsize == 1 and format.numeric in ("unorm", "srgb"):
        steps = filtering.encoding_steps()
        middles = (np.arange(steps + 1) + 0.5) / steps
        encoding = np.ascontiguousarray(from_float(middles[:, None].repeat(4, axis=1), format)[:, [0, -1]].T)
    return Coding(format, "".join("rgba"[slot] for slot in slots), False, decoding, encoding)


def _resample(
    source: Array, grid: Size, coding: Coding, cubic: bool, alpha: int, values: bool, texels: bool
) -> tuple[Array, Array]:
    """The level of that grid as floats and as texels. One that is not asked for may be given as the other."""
    layers, height, width = grid
    shape, dtype = (len(source), height, width, source.shape[3]), np.float64 if source.itemsize == 8 else np.float32
    deeper = len(source) != layers
    direct = texels and coding.encoding is not None and not deeper
    floats = np.empty(shape, dtype) if values or not direct else None
    codes = np.empty(shape, np.uint8) if direct else None
    arguments = source, coding.decoding, floats, codes, coding.encoding, cubic, alpha
    rows = len(source) * height
    if (numbers := max(source.size, rows * width * shape[3])) < LEAST_BAND:
        filtering.resample(*arguments, 0, rows)
    else:
        in_parallel(
            partial(filtering.resample, *arguments), rows, -(-rows // min(2 * CORES, 1 + numbers // LEAST_BAND))
        )
    if codes is not None:
        return codes if floats is None else floats, codes
    assert floats is not None
    if deeper:  # slices are rows of one wide picture
        slices = floats.reshape(1, len(floats), height * width, -1)
        floats = _resample(slices, (1, layers, height * width), coding, cubic, alpha, True, False)[0].reshape(*grid, -1)
    return floats, _texels(floats, coding) if texels else floats


def _texels(values: Array, coding: Coding) -> Array:
    if values.dtype == coding.format.dtype and values.shape[3] == coding.format.channels:
        return values
    return in_bands(lambda band: from_float(pick(band, coding.channels, "rgba", 1), coding.format), values)


def _alpha_channel(texture: Texture, coding: Coding) -> int:
    """The channel that colour is weighted by, so that transparent texels lend almost none. With none, -1."""
    format, letter = texture.format, texture.swizzle[3]
    index = coding.channels.find(letter) if len(coding.channels) in (2, 4) else -1
    if index < 0 or format.is_integer or letter.upper() not in dict(format.components):
        return -1
    if format.numeric in ("unorm", "srgb"):
        return index
    alphas = _alphas(texture)
    return index if 0 <= alphas.min() <= alphas.max() <= 1 else -1  # otherwise it is data


def _alphas(texture: Texture) -> Array:
    slot = "rgba".index(texture.swizzle[3])
    return in_bands(lambda texels: to_float(texels, texture.format)[..., slot, None], texture.levels[0])


def _coverage_keeper(texture: Texture, coding: Coding, channel: int, cutoff: float) -> Callable[[Array], None]:
    """Scales a mip's alpha until as much of each layer passes as of mip 0, as Ignacio Castaño describes."""
    shares = (_alphas(texture) >= cutoff).reshape(texture.layers, -1).mean(axis=1)
    # The alphas that are stored next to the cutoff, on either side. Rounding must not carry a texel across.
    slot, steps = "rgba".index(texture.swizzle[3]), np.linspace(0, 1, 256)[:, None].repeat(4, axis=1)
    stored = to_float(from_float(steps, coding.format), coding.format)[:, slot]
    below, above = stored[stored < cutoff].max(), stored[stored >= cutoff].min()

    def keep(values: Array) -> None:
        for alphas, share in zip(values.reshape(len(shares), -1, values.shape[3])[..., channel], shares, strict=True):
            passes = _greatest(alphas, round(share * len(alphas)))
            low, high = alphas[~passes].max(initial=0), alphas[passes].min(initial=1)
            if not low < cutoff <= high:
                alphas *= cutoff / max(high if high < cutoff else low, 1e-6)
            alphas[:] = np.where(passes, alphas.clip(above, 1), alphas.clip(0, below))

    return keep


def _greatest(values: Array, count: int) -> Array:
    """A mask of that many values. Averages of a hard edge are often equal, so ties are shared out evenly."""
    if not count:
        return np.zeros(len(values), bool)
    least = np.partition(values, -count)[-count]
    mask: Array = values > least
    ties = np.flatnonzero(values == least)
    wanted = count - np.count_nonzero(mask)
    mask[ties[np.arange(wanted) * len(ties) // wanted]] = True
    return mask


def _has_signed_normals(texture: Texture) -> bool:
    """Whether vectors are stored as they are, and not as 0 to 1. Floats come both ways."""
    format = texture.format
    if format.numeric not in ("unorm", "snorm", "sfloat") or len(format.components) < 2:
        fix = "Read it with srgb=False" if format.numeric == "srgb" else "They need two channels or more"
        raise UsageError(f"{format} can't hold normals. {fix}, of UNORM, SNORM or floats.")
    if texture.swizzle[:3] not in ("rgb", "rg0", "rg1"):
        raise UsageError(f"Normals must be in red, green and blue, and this texture's swizzle is {texture.swizzle}.")
    return format.numeric == "snorm" or (format.numeric == "sfloat" and bool((texture.levels[0][..., :3] < 0).any()))


def _vectors(texels: Array, format: FormatInfo, signed: bool) -> Array:
    """RGBA values, with z worked out if the format has only x and y."""
    rgba = to_float(texels, format)
    if len(format.components) == 2:
        xy = rgba[..., :2] if signed else rgba[..., :2] * 2 - 1
        z = np.sqrt(np.maximum(1 - (xy * xy).sum(axis=-1), 0))
        rgba[..., 2] = z if signed else z / 2 + 0.5
    return rgba


def _with_z(texture: Texture, signed: bool) -> tuple[Coding, Array]:
    source = in_bands(partial(_vectors, format=texture.format, signed=signed), texture.levels[0])
    return Coding(texture.format, "rgba", True, None, None), source


def _normalise(values: Array, channels: str, signed: bool, slack: float = 0) -> None:
    """Vectors that cancel out point along z."""
    planes = [values[..., channels.index(letter)] for letter in "rgb"]
    vector = planes if signed else [plane * 2 - 1 for plane in planes]
    length = np.hypot(np.hypot(vector[0], vector[1]), vector[2])
    length[abs(length - 1) < slack] = 1
    sound = np.isfinite(length) & (length > 0.01)
    for plane, part, default in zip(planes, vector, (0, 0, 1), strict=True):
        unit = np.divide(part, length, out=np.full_like(length, default), where=sound)
        plane[:] = unit if signed else unit / 2 + 0.5
