"""Changes a texture's format on the host, keeping the values that a shader samples."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from pumice.arguments import check_int
from pumice.errors import UnsupportedError, shown
from pumice.files import compression, curves
from pumice.files.blocks import decode
from pumice.files.texels import every_code, fields, from_float, pick, precision, swizzled, to_float
from pumice.files.texture import Array, Texture, Usable, check_bytes, check_texture, format_of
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


def convert(texture: Texture, format: FormatInfo | str, *, quality: int | None = None) -> Texture:
    """The texture in another format, sampling as nearly the same as that format allows.

    A format with red, green and blue has the swizzle applied to its texels. A narrower one keeps what it can of the
    swizzle. `quality`, from 1 to 100, is how hard the encoders of BC6H, BC7 and ASTC try. The default is 60.
    """
    check_texture(texture)
    format, quality = format_of(format), None if quality is None else check_int("quality", quality, 1, 100)
    applies = len(format.components) >= 3 or format.has_alpha
    if format is texture.format and (texture.swizzle == "rgba" or format.compression or not applies):
        return texture
    if format.compression:
        return compression.compress(convert(texture, compression.plain_format(format)), format, quality)
    if texture.stencil and format.format == "s8_uint":
        return replace(texture, format=format, levels=texture.stencil, stencil=None)
    texture = decode(texture)
    applied, kept = (texture.swizzle, "rgba") if applies else _narrowed(texture.swizzle, len(format.components))
    change = _texel_converter(texture.format, format, applied)
    levels = [change(level) for level in texture.levels]
    stencil = None
    if format.has_depth and format.has_stencil:
        stencil = texture.stencil or [np.zeros(level.shape, np.uint8) for level in levels]
    return replace(texture, format=format, levels=levels, stencil=stencil, swizzle=kept)


def make_usable(texture: Texture, usable: Usable) -> Texture:
    """The texture itself if its format is usable, or else in the narrowest usable format that samples the same."""
    if not isinstance(texture, Texture) or not callable(usable):
        raise TypeError(f"make_usable takes a files.Texture and a function, not {shown(texture)} and {shown(usable)}.")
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
    return _linearised(texture, curves.SRGB, info("r32g32b32a32_sfloat"))


def with_curve(texture: Texture, curve: curves.Curve) -> Texture:
    """A UNORM or float texture whose file says that its numbers have this curve, so that it samples as linear light."""
    format = texture.format
    if curve is curves.LINEAR or format.numeric not in ("unorm", "ufloat", "sfloat") or not format.is_color:
        return texture
    if curve is curves.SRGB and format.numeric == "unorm":
        return with_transfer(texture, srgb=True)
    texture = decode(texture)
    shallow = precision(texture.format) <= 8 and curve not in (curves.pq, curves.hlg)
    # Vulkan has no wider sRGB format, and only float32 keeps every dark code apart in linear light.
    return _linearised(texture, curve, info("r8g8b8a8_srgb" if shallow else "r32g32b32a32_sfloat"))


def _linearised(texture: Texture, curve: curves.Curve, format: FormatInfo) -> Texture:
    _check_growth(texture, format)
    change = _texel_converter(texture.format, format, texture.swizzle, curve)
    return replace(texture.with_planes(change), format=format, swizzle="rgba")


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


def _narrowed(swizzle: str, count: int) -> tuple[str, str]:
    """The swizzle that stores the first `count` channels in use, and the one that then samples them."""
    if swizzle == "rgba":
        return swizzle, swizzle
    stored = "".join(dict.fromkeys(letter for letter in swizzle if letter in "rgba"))[:count]
    moved = dict(zip(stored, "rg", strict=False)) | {"0": "0", "1": "1"}
    return stored.ljust(4, "0"), "".join(moved.get(letter, lost) for letter, lost in zip(swizzle, "0001", strict=True))


def _crosses_alpha(swizzle: str) -> bool:
    return "a" in swizzle[:3] or swizzle[3] in "rgb"


def _texel_converter(
    source: FormatInfo, target: FormatInfo, swizzle: str, curve: curves.Curve | None = None
) -> Callable[[Array], Array]:
    def change(texels: Array) -> Array:
        rgba = swizzled(to_float(texels, source), swizzle)
        if curve:
            with np.errstate(all="ignore"):
                rgba[..., :3] = curve(rgba[..., :3])
        return from_float(rgba, target)

    if not all(format.is_color and not format.packed for format in (source, target)):
        return partial(in_bands, change)
    have, want = ("".join(letter.lower() for letter, _, _ in fields(format)) for format in (source, target))
    want = want.translate(str.maketrans("rgba", swizzle))
    alike = (source.dtype, source.numeric) == (target.dtype, target.numeric)
    if alike and not curve and not (source.numeric == "srgb" and _crosses_alpha(swizzle)):
        return partial(pick, have=have, want=want, one=_one(target))  # channels only move, which is exact
    size = source.dtype.itemsize

    def by_table(level: Array) -> Array:
        """Each new channel follows from one old one, so each code is converted only once."""
        if size > 2 or level[..., 0].size < 1 << 8 * size:
            return in_bands(change, level)
        columns = list(zip(np.ascontiguousarray(change(every_code(source)).T), map(have.find, want), strict=True))
        codes = level.view(f"u{size}")
        return in_bands(lambda band: np.stack([table.take(band[..., at]) for table, at in columns], axis=-1), codes)

    return by_table


@cache
def _one(format: FormatInfo) -> float:
    one: float = from_float(np.ones((1, 4)), format).item(0)
    return one
