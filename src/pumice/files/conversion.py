"""Changes a texture's format on the host, keeping the values that a shader samples."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pumice.errors import UnsupportedError
from pumice.files.blocks import decode
from pumice.files.texels import fields, from_float, pick, precision, srgb_to_linear, swizzled, to_float
from pumice.files.texture import Array, Texture, Usable, check_bytes
from pumice.formats import FormatInfo, info

BAND = 1 << 16  # texels converted at a time, so that their float form stays small

# What can stand in for a format of each kind, narrowest first.
WIDER = {
    "srgb": ("r8g8b8a8_srgb", "r32g32b32a32_sfloat"),
    "unorm": ("r8g8b8a8_unorm", "r16g16b16a16_unorm", "r32g32b32a32_sfloat"),
    "snorm": ("r8g8b8a8_snorm", "r16g16b16a16_snorm", "r32g32b32a32_sfloat"),
    "uscaled": ("r32g32b32a32_sfloat",),
    "sscaled": ("r32g32b32a32_sfloat",),
    "uint": ("r8g8b8a8_uint", "r16g16b16a16_uint", "r32g32b32a32_uint"),
    "sint": ("r8g8b8a8_sint", "r16g16b16a16_sint", "r32g32b32a32_sint"),
    "ufloat": ("r16g16b16a16_sfloat", "r32g32b32a32_sfloat"),
    "sfloat": ("r16g16b16a16_sfloat", "r32g32b32a32_sfloat"),
}


def convert(texture: Texture, format: FormatInfo) -> Texture:
    """The texture in an uncompressed format, sampling as nearly the same as that format allows.

    A format with red, green and blue has the swizzle applied to its texels. A narrower one keeps the swizzle.
    """
    applies = len(format.components) >= 3 and not format.compression
    if format is texture.format and (texture.swizzle == "rgba" or not applies):
        return texture
    if format.compression:
        raise UnsupportedError(f"Pumice does not compress, so it can't convert to {format}. Pick a plain format.")
    if texture.stencil and format.format == "s8_uint":
        return replace(texture, format=format, levels=texture.stencil, stencil=None)
    texture = decode(texture)
    applied, kept = (texture.swizzle, "rgba") if applies else ("rgba", texture.swizzle)
    change = _texel_converter(texture.format, format, applied)
    levels = [change(level) for level in texture.levels]
    stencil = None
    if format.has_depth and format.has_stencil:
        stencil = texture.stencil or [np.zeros(level.shape, np.uint8) for level in levels]
    return replace(texture, format=format, levels=levels, stencil=stencil, swizzle=kept)


def make_usable(texture: Texture, usable: Usable) -> Texture:
    """The texture itself if its format is usable, or else in the narrowest usable format that samples the same."""
    if usable(texture.format):
        return texture
    plain = decode(texture)
    for format in (plain.format, *_stand_ins(plain.format)):
        if usable(format):
            _check_growth(plain, format)
            return convert(plain, format)
    raise UnsupportedError(f"the device can't sample {texture.format}, nor any format that could stand in for it")


def with_transfer(texture: Texture, srgb: bool) -> Texture:
    """The same stored numbers, taken as sRGB or as linear. Floats, integers and signed values have no such choice."""
    format = texture.format
    if format.numeric != ("unorm" if srgb else "srgb") or not format.is_color:
        return texture
    # An sRGB format decodes by stored channel, so alpha that is kept in a colour channel has to move out first.
    if format.twin and not (srgb and _crosses_alpha(texture.swizzle)):
        return replace(texture, format=format.twin)
    texture = decode(texture)
    if precision(texture.format) <= 8:
        return replace(convert(texture, info("r8g8b8a8_unorm")), format=info("r8g8b8a8_srgb"))

    # Vulkan has no wider sRGB format, and only float32 keeps every dark code apart in linear light.
    def linearise(texels: Array) -> Array:
        rgba = swizzled(to_float(texels, texture.format), texture.swizzle)
        rgba[..., :3] = srgb_to_linear(rgba[..., :3])
        return rgba

    wide = info("r32g32b32a32_sfloat")
    _check_growth(texture, wide)
    return replace(texture.with_planes(partial(in_bands, linearise)), format=wide, swizzle="rgba")


def in_bands(change: Callable[[Array], Array], level: Array) -> Array:
    """`change` of a level's texels, done a few rows at a time."""
    rows = level.reshape(-1, *level.shape[2:])
    step = max(1, BAND // rows.shape[1])
    first = change(rows[:step])
    changed = np.empty((len(rows), *first.shape[1:]), first.dtype)
    changed[:step] = first
    for top in range(step, len(rows), step):
        changed[top : top + step] = change(rows[top : top + step])
    return changed.reshape(*level.shape[:3], -1)


def _check_growth(texture: Texture, format: FormatInfo) -> None:
    count = sum(map(texture.blocks, range(len(texture.levels))))
    check_bytes(count * format.block_bytes, count * texture.format.block_bytes)


def _stand_ins(format: FormatInfo) -> list[FormatInfo]:
    if format.has_depth and format.has_stencil:
        return [info("d32_sfloat_s8_uint"), info("d24_unorm_s8_uint")]
    if format.has_depth:
        return [info("d32_sfloat"), info("r32_sfloat")]
    if format.has_stencil:
        return [info("r8_uint")]
    # A shader samples 32-bit floats at most, so doubles lose nothing that it could see. 64-bit integers would.
    needed = precision(format) if format.is_integer else min(precision(format), 32)
    return [wider for wider in map(info, WIDER[format.numeric]) if precision(wider) >= needed]


def _crosses_alpha(swizzle: str) -> bool:
    return "a" in swizzle[:3] or swizzle[3] in "rgb"


def _texel_converter(source: FormatInfo, target: FormatInfo, swizzle: str) -> Callable[[Array], Array]:
    alike = (source.dtype, source.numeric) == (target.dtype, target.numeric)
    plain = all(format.is_color and not format.packed for format in (source, target))
    if alike and plain and not (source.numeric == "srgb" and _crosses_alpha(swizzle)):
        # Channels only move, which is exact and quick.
        have, want = ("".join(letter.lower() for letter, _, _ in fields(format)) for format in (source, target))
        one = from_float(np.ones((1, 4)), target)[0, 0]
        return partial(pick, have=have, want=want.translate(str.maketrans("rgba", swizzle)), one=one)
    return partial(in_bands, lambda texels: from_float(swizzled(to_float(texels, source), swizzle), target))
