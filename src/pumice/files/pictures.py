"""Reads PNG, JPEG, EXR and the other picture formats.

OpenImageIO decodes with the GIL released. Pixels are asked for in the file's own type, because a conversion would
start its thread pool.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pumice.errors import FileFormatError, UnsupportedError
from pumice.files import bitmaps, oiio
from pumice.files.conversion import with_transfer
from pumice.files.texels import pick
from pumice.files.texture import Array, Texture, check_bytes, check_shape
from pumice.formats import for_array

# Each kind's first bytes and suffixes. OpenImageIO's other decoders are little used, so they are not offered.
KINDS = {
    "PNG": (rb"\x89PNG", [".png"]),
    "JPEG": (rb"\xff\xd8\xff", [".jpg", ".jpeg"]),
    "EXR": (rb"v/1\x01", [".exr"]),
    "HDR": (rb"#\?", [".hdr"]),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", [".tif", ".tiff"]),
    "WebP": (rb"(?s)RIFF....WEBP", [".webp"]),
    "GIF": (rb"GIF8[79]a", [".gif"]),
    "BMP": (rb"(?s)BM.{12}[\x0c-\x7c]\0\0\0", [".bmp"]),
    "PNM": (rb"P[1-6Ff]\s", [".pnm", ".ppm", ".pgm", ".pbm", ".pfm"]),
    "TGA": (rb"(?s).[\0\1][\1-\3\x09-\x0b].{13}[\x08\x0f\x10\x18\x20]", [".tga"]),  # no true signature, so last
}

BAND_BYTES = 32 << 20  # decoded at a time, so that a header which promises more than the file has is found out early

# What libjpeg says of the sloppy but whole files that some cameras and scanners write.
HARMLESS = re.compile("extraneous bytes|unknown JFIF revision|Invalid SOS parameters")

# For each EXIF orientation: whether to transpose, then the steps along rows and columns.
UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


def kind_of(head: bytes) -> str | None:
    return next((kind for kind, (signature, _) in KINDS.items() if re.match(signature, head)), None)


def read(source: Path | bytes, head: bytes, kind: str, srgb: bool | None) -> Texture:
    if kind in ("BMP", "GIF"):
        return with_transfer(bitmaps.read(source, kind), srgb is None or srgb)
    _, suffixes = KINDS[kind]
    if isinstance(source, Path) and (source.suffix.lower() not in suffixes or not str(source).isprintable()):
        source = source.read_bytes()  # the name would pick the wrong decoder, or is not Unicode
    with oiio.opened(source, suffixes[0]) as file:
        spec = file.spec()
        if spec.deep or spec.depth > 1:
            raise UnsupportedError(f"it is a deep or 3D {kind} picture. Flatten it, or use KTX2")
        if spec.get_string_attribute("tiff:ColorSpace") == "palette" and spec.alpha_channel >= 0:
            raise UnsupportedError("it is a TIFF with both a palette and alpha. Convert it to RGBA")
        check_shape(Texture(for_array(np.dtype("u1"), 4), (spec.width, spec.height, 1)))
        stored = len(source) if isinstance(source, bytes) else source.stat().st_size
        check_bytes(spec.width * spec.height * max(spec.nchannels, 4) * spec.format.size(), stored)
        pixels = _pixels(file, spec, source)
    pixels, swizzle = _arrange(pixels, spec, kind)
    orientation = spec.get_int_attribute("Orientation", 1)
    transpose, down, across = UPRIGHT.get(orientation, (0, 1, 1))
    pixels = (pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across]
    height, width, channels = pixels.shape
    texture = Texture(for_array(pixels.dtype, channels), (width, height, 1), levels=[pixels[None]], swizzle=swizzle)
    if srgb is None:
        srgb = pixels.dtype == np.uint8 or (channels == 4 and _declares_curve(spec, head))
    turned = f", turned upright from orientation {orientation}" if orientation in UPRIGHT else ""
    return replace(with_transfer(texture, srgb), origin=f"{kind}, {spec.nchannels} × {spec.format}{turned}")


def _pixels(file: Any, spec: Any, source: Path | bytes) -> Array:
    bands = []
    rows = spec.height if spec.tile_width else max(1, BAND_BYTES // spec.scanline_bytes())
    for top in range(spec.y, spec.y + spec.height, rows):
        if rows >= spec.height:
            band = file.read_image(spec.format)
        else:
            bottom = min(top + rows, spec.y + spec.height)
            band = file.read_scanlines(0, 0, top, bottom, 0, 0, spec.nchannels, spec.format)
        # libjpeg only warns of a cut, and fills the rest with grey.
        problem = oiio.last_error(file)
        if band is None or (problem and not (HARMLESS.search(problem) and _jpeg_ends(source))):
            cause = problem.partition(' ("')[0] or "it did not decode"
            raise FileFormatError(f"it is cut off or damaged ({cause})")
        bands.append(band.reshape(-1, spec.width, spec.nchannels))
    return bands[0] if len(bands) == 1 else np.concatenate(bands)


def _jpeg_ends(source: Path | bytes) -> bool:
    """Whether the last scan is closed. Only libjpeg's first warning is reported, so a harmless one can hide a cut."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    return data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda")


def _arrange(pixels: Array, spec: Any, kind: str) -> tuple[Array, str]:
    """Grey, grey and alpha, or RGBA texels, and the swizzle that samples them."""
    if pixels.dtype == np.float64:
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32)
    channels = pixels.shape[-1]
    if channels == 1:
        return pixels, "rrr1"
    if channels == 2:
        return pixels, "rgba" if kind == "EXR" and spec.alpha_channel < 0 else "rrrg"
    have = "".join("a" if index == spec.alpha_channel else "-" for index in range(3, channels))
    if have == "a":
        return pixels, "rgba"
    one = np.iinfo(pixels.dtype).max if pixels.dtype.kind != "f" and pixels.itemsize <= 2 else 1
    return pick(pixels, "rgb" + have, "rgba", one), "rgba"


def _declares_curve(spec: Any, head: bytes) -> bool:
    """Whether the file says that it is encoded for display. OpenImageIO assumes so of a PNG that says nothing."""
    if spec.get_bytes_attribute("ICCProfile"):
        return "linear" not in spec.get_string_attribute("ICCProfile:profile_description").lower()
    return b"\0\0\0\1sRGB" in head or spec.get_string_attribute("oiio:ColorSpace").startswith(("g22", "Gamma2"))
