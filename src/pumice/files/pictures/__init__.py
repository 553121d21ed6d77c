"""Reads PNG, JPEG, EXR and the other picture formats.

Each has a module, imported with its library at first use, whose `read` gives a `Picture`: the pixels as stored, and
what the file says of them. This turns that into a texture. All decode from memory, and start no threads.
"""

import importlib
import logging
import re
from functools import cache
from types import ModuleType

import numpy as np

from pumice.files import curves
from pumice.files.conversion import with_curve, with_transfer
from pumice.files.pictures.picture import BY_COUNT, Picture
from pumice.files.texels import pick
from pumice.files.texture import Array, Texture
from pumice.formats import for_array

# Each kind's first bytes, module and suffixes.
KINDS = {
    "PNG": (rb"\x89PNG", "png", ".png"),
    "JPEG": (rb"\xff\xd8\xff", "jpeg", ".jpg .jpeg"),
    "EXR": (rb"v/1\x01", "exr", ".exr"),
    "HDR": (rb"#\?", "radiance", ".hdr"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tiff", ".tif .tiff"),
    "WebP": (rb"RIFF....WEBP", "webp", ".webp"),
    "AVIF": (rb"....ftyp(?:....){0,16}avi[fs]", "avif", ".avif"),
    "GIF": (rb"GIF8[79]a", "bitmaps", ".gif"),
    "BMP": (rb"BM.{12}[\x0c-\x7c]\0\0\0", "bitmaps", ".bmp"),
    "PNM": (rb"P[1-7Ff][\s#]", "netpbm", ".pnm .ppm .pgm .pbm .pam .pfm"),
    "TGA": (
        rb".[\x00\x01][\x01-\x03\x09-\x0b].{13}[\x08\x0f\x10\x18\x20]",
        "tga",
        ".tga",
    ),  # no true signature, so last
}
SIGNATURES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (kind.encode(), entry[0]) for kind, entry in KINDS.items()), re.DOTALL
)

# For each EXIF orientation: whether to transpose, then the steps along rows and columns.
UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}

# The channels that have a format of their own, and the swizzle that samples them. The rest become RGBA.
SWIZZLES = {"y": "rrr1", "ya": "rrrg", "a": "000r", "r": "rgba", "rg": "rgba", "rgba": "rgba"}

# These remark on harmless flaws, which would go to stderr in a program that has not set up logging.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def kind_of(data: bytes) -> str | None:
    match = SIGNATURES.match(data)
    return match.lastgroup if match else None


@cache
def codec(kind: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{KINDS[kind][1]}")


def read(data: bytes, kind: str, srgb: bool | None, channels: str | None) -> Texture:
    """With `srgb` given, the stored numbers are left for the caller to interpret."""
    picture: Picture = codec(kind).read(data) if channels is None else codec(kind).read(data, channels)
    pixels = picture.pixels if picture.pixels.ndim == 3 else picture.pixels[..., None]
    names = picture.channels or BY_COUNT[pixels.shape[2]]
    origin = f"{kind}, {_type_name(pixels.dtype)}{picture.note}"
    if picture.orientation in UPRIGHT:
        transpose, down, across = UPRIGHT[picture.orientation]
        pixels = (pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across]
        origin += f", turned upright from orientation {picture.orientation}"
    pixels, swizzle = _arrange(pixels, names)
    height, width, count = pixels.shape
    format = for_array(pixels.dtype, count)
    texture = Texture(format, (width, height, 1), levels=[pixels[None]], swizzle=swizzle, origin=origin)
    if srgb is not None or format.numeric != "unorm":
        return texture
    if pixels.itemsize == 1:
        return with_curve(texture, picture.curve) if picture.curve else with_transfer(texture, srgb=True)
    # Deep grey is a height map far more often than a photograph, and tools tag it all the same.
    return with_curve(texture, picture.curve if picture.curve and count == 4 else curves.LINEAR)


_type_name = cache(str)


def _arrange(pixels: Array, names: str) -> tuple[Array, str]:
    """Texels of one, two or four channels, and the swizzle that samples them."""
    if pixels.dtype == np.float64:
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32)
    if names in SWIZZLES:
        return pixels, SWIZZLES[names]
    one = (1 << 8 * pixels.itemsize - (pixels.dtype.kind == "i")) - 1
    return pick(pixels, names, "rgba", one if pixels.dtype.kind != "f" and pixels.itemsize <= 2 else 1), "rgba"
