"""Encodes one 2D image as PNG, JPEG or EXR.

PNG and JPEG hold display values: normalised texels go in as stored, and floats are encoded as sRGB. EXR holds what
a shader samples.
"""

from dataclasses import replace

import numpy as np

from pumice.errors import UsageError
from pumice.files import oiio
from pumice.files.blocks import decode
from pumice.files.conversion import convert, in_bands, with_transfer
from pumice.files.texels import linear_to_srgb, pick, precision, swizzled, to_float
from pumice.files.texture import Array, Texture
from pumice.formats import info

ATTRIBUTES: dict[str, dict[str, str | int]] = {
    ".png": {"png:compressionLevel": 4, "oiio:ColorSpace": "data"},  # else it is tagged as sRGB, which it may not be
    ".jpg": {"Compression": "jpeg:95", "jpeg:subsampling": "4:4:4"},
    ".exr": {"Compression": "zip"},
}


def encode_png(texture: Texture) -> bytes:
    """The PNG file of mip 0 of a single 2D layer."""
    return encode(texture, ".png")


def encode(texture: Texture, suffix: str) -> bytes:
    if (count := texture.grid(0)[0]) > 1:
        parts = "slices" if texture.size[2] > 1 else "layers"
        raise UsageError(
            f"A {suffix} file holds one 2D image, and this has {count} {parts}. "
            "Pick one with a view, such as image.view(layer=0), or save everything as .ktx2."
        )
    channels = _channels(texture, alpha=suffix != ".jpg")
    texture = decode(replace(texture, levels=texture.levels[:1], stencil=None))
    pixels = _sampled(texture) if suffix == ".exr" else _displayed(texture, 8 if suffix == ".jpg" else 16)
    pixels = np.ascontiguousarray(pixels) if channels == "rgba" else pick(pixels, "rgba", channels, 1)
    return oiio.encode(pixels[0], suffix, ATTRIBUTES[suffix])


def _channels(texture: Texture, alpha: bool) -> str:
    """The channels worth writing. A format of one channel makes a grey picture rather than a red one."""
    format, swizzle = texture.format, texture.swizzle
    single = not format.is_color or (len(format.components) == 1 and not format.has_alpha)
    grey = len(set(swizzle[:3])) == 1 or (single and swizzle == "rgba")
    opaque = swizzle[3] == "1" or (swizzle[3] == "a" and not format.has_alpha)
    return ("r" if grey else "rgb") + ("a" if alpha and not opaque else "")


def _sampled(texture: Texture) -> Array:
    format = texture.format
    if format.is_integer:
        _check_integers(texture, -(1 << 24), 1 << 24)
    small = format.numeric in ("sfloat", "ufloat", "srgb") and precision(format) <= 16
    return convert(texture, info("r16g16b16a16_sfloat" if small else "r32g32b32a32_sfloat")).levels[0]


def _displayed(texture: Texture, most_bits: int) -> Array:
    """RGBA pixels of 8 or 16 bits."""
    texture = with_transfer(texture, srgb=False)
    format = texture.format
    is_light = format.is_color and format.numeric in ("sfloat", "ufloat")
    bits = 8 if is_light or precision(format) <= 8 else most_bits
    top = (1 << bits) - 1
    if format.numeric == "unorm":
        return convert(texture, info(f"r{bits}g{bits}b{bits}a{bits}_unorm")).levels[0]
    counts = format.is_integer or format.numeric.endswith("scaled")
    if counts:
        _check_integers(texture, 0, top)

    def display(texels: Array) -> Array:
        rgba = to_float(texels, format)
        present = len(format.components)
        if counts:
            rgba[..., :present] /= top
        elif format.numeric == "snorm":
            rgba[..., :present] = rgba[..., :present] / 2 + 0.5
        rgba = np.clip(np.nan_to_num(swizzled(rgba, texture.swizzle)), 0, 1)
        if is_light:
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
