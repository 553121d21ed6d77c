"""Encodes one 2D image as a picture.

PNG, JPEG and WebP hold display values: normalised texels go in as stored, and floats are encoded as sRGB. EXR holds
what a shader samples. TIFF is like EXR for float colour, and otherwise like PNG.
"""

from dataclasses import replace

import numpy as np

from pumice.errors import UsageError
from pumice.files import pictures
from pumice.files.blocks import decode
from pumice.files.conversion import convert, in_bands, with_transfer
from pumice.files.texels import linear_to_srgb, pick, precision, swizzled, to_float
from pumice.files.texture import Array, Texture, check_texture
from pumice.formats import FormatInfo, info

# Each container's kind of picture, its most bits of a display value, and its longest side.
CONTAINERS = {
    "png": ("PNG", 16, 1 << 16),
    "jpeg": ("JPEG", 8, 65_500),
    "webp": ("WebP", 8, 16_383),
    "tiff": ("TIFF", 16, 1 << 16),
    "exr": ("EXR", 0, 1 << 16),
}


def encode_png(texture: Texture) -> bytes:
    """The PNG file of mip 0 of a single 2D layer."""
    check_texture(texture)
    check_fits("png", texture.size, texture.layers)
    return encode(texture, "png")


def check_fits(container: str, size: tuple[int, int, int], layers: int) -> None:
    kind, _, longest = CONTAINERS[container]
    if (count := layers * size[2]) > 1:
        raise UsageError(
            f"A {kind} file holds one 2D image, and this has {count} {'slices' if size[2] > 1 else 'layers'}. "
            f"Pick one with image.view({'z' if size[2] > 1 else 'layer'}=0), or save everything as .ktx2."
        )
    if max(size) > longest:
        raise UsageError(f"A {kind} file has up to {longest:,} pixels a side, and this is {size[0]}×{size[1]}.")


def encode(texture: Texture, container: str, quality: int | None = None, srgb: bool | None = None) -> bytes:
    kind, most_bits, _ = CONTAINERS[container]
    channels = _channels(texture, container)
    if len(texture.levels) > 1 or texture.format.compression:
        texture = decode(replace(texture, levels=texture.levels[:1], stencil=texture.stencil and texture.stencil[:1]))
    sampled = container == "exr" or (container == "tiff" and _is_float_colour(texture.format) and not srgb)
    pixels = _sampled(texture) if sampled else _displayed(texture, most_bits, srgb)
    pixels = np.ascontiguousarray(pixels) if channels == "rgba" else pick(pixels, "rgba", channels, 1)
    data: bytes = pictures.codec(kind).encode(pixels[0], quality)
    return data


def _channels(texture: Texture, container: str) -> str:
    """The channels worth writing. A format of one channel makes a grey picture rather than a red one."""
    format, swizzle = texture.format, texture.swizzle
    single = not format.is_color or (len(format.components) == 1 and not format.has_alpha)
    grey = len(set(swizzle[:3])) == 1 or (single and swizzle == "rgba")
    opaque = swizzle[3] == "1" or (swizzle[3] == "a" and not format.has_alpha)
    colour = "rgb" if not grey else "rrr" if container == "webp" else "r"
    if container == "jpeg":
        return "r" if grey else "rgba"  # the encoder skips the fourth, which is quicker than a copy without it
    return colour + ("" if opaque else "a")


def _is_float_colour(format: FormatInfo) -> bool:
    return format.is_color and format.numeric in ("sfloat", "ufloat")


def _sampled(texture: Texture) -> Array:
    format = texture.format
    if format.is_integer:
        _check_integers(texture, -(1 << 24), 1 << 24)
    small = format.numeric in ("sfloat", "ufloat", "srgb") and precision(format) <= 16
    return convert(texture, info("r16g16b16a16_sfloat" if small else "r32g32b32a32_sfloat")).levels[0]


def _displayed(texture: Texture, most_bits: int, srgb: bool | None) -> Array:
    """RGBA pixels of 8 or 16 bits."""
    format = texture.format
    bits = 8 if _is_float_colour(format) or precision(format) <= 8 else most_bits
    top = (1 << bits) - 1
    if format.numeric == "srgb" and srgb is not False:
        if format.format == "r8g8b8a8_srgb" and texture.swizzle == "rgba":
            return texture.levels[0]
        texture, srgb = with_transfer(texture, srgb=False), False
    if format.numeric in ("unorm", "srgb") and not srgb:
        return convert(texture, info(f"r{bits}g{bits}b{bits}a{bits}_unorm")).levels[0]
    counts = format.is_integer or format.numeric.endswith("scaled")
    if counts:
        _check_integers(texture, 0, top)
    curved = _is_float_colour(format) if srgb is None else srgb

    def display(texels: Array) -> Array:
        rgba = to_float(texels, format)
        present = len(format.components)
        if counts:
            rgba[..., :present] /= top
        elif format.numeric == "snorm":
            rgba[..., :present] = rgba[..., :present] / 2 + 0.5
        rgba = np.clip(np.nan_to_num(swizzled(rgba, texture.swizzle)), 0, 1)
        if curved:
            rgba[..., :3] = linear_to_srgb(rgba[..., :3])
        return np.asarray(np.rint(rgba * top), f"u{bits // 8}")

    return in_bands(display, texture.levels[0])


def _check_integers(texture: Texture, low: int, high: int) -> None:
    values = to_float(texture.levels[0], texture.format) if texture.format.packed else texture.levels[0]
    if int(values.min()) < low or int(values.max()) > high:
        raise UsageError(
            f"This {texture.format} image holds {int(values.min())} to {int(values.max())}, and that kind of file "
            f"keeps {low} to {high}. Save it as .ktx2."
        )
