"""PNG, through libpng."""

import struct
import zlib
from contextlib import suppress

import imagecodecs
import numpy as np

from pumice.errors import UnsupportedError
from pumice.files import curves
from pumice.files.pictures.metadata import exif_orientation, profile_curve
from pumice.files.pictures.picture import Picture, check_claim, damaged
from pumice.files.texture import Array

CHUNK = struct.Struct(">I4s")
HEADER = struct.Struct(">2IB")
WANTED = frozenset((b"IHDR", b"CgBI", b"cICP", b"iCCP", b"sRGB", b"gAMA", b"eXIf"))
TEXT_EXIF = (b"Raw profile type exif\0", b"Raw profile type APP1\0")  # where ImageMagick keeps it
MAX_PROFILE_BYTES = 1 << 20

SUB, AVERAGE, PAETH = 0x10, 0x40, 0x80  # libpng's filters
TRIAL_ROWS = 4


def read(data: bytes) -> Picture:
    chunks = _chunks(data)
    if b"CgBI" in chunks:
        raise UnsupportedError(
            "it is Apple's CgBI variant of PNG. Convert it with pngcrush -revert-iphone-optimizations"
        )
    if len(chunks.get(b"IHDR", b"")) < HEADER.size:
        raise damaged("it has no IHDR chunk")
    width, height, bits = HEADER.unpack_from(chunks[b"IHDR"])
    check_claim(width, height, 8 if bits == 16 else 4, data)
    try:
        pixels = imagecodecs.png_decode(data)
    except (imagecodecs.PngError, ValueError) as error:
        raise damaged(error) from None
    return Picture(pixels, _curve(chunks), exif_orientation(chunks[b"eXIf"]) if b"eXIf" in chunks else 1)


def _chunks(data: bytes) -> dict[bytes, bytes]:
    chunks: dict[bytes, bytes] = {}
    start = 8
    while start + CHUNK.size <= len(data):
        length, name = CHUNK.unpack_from(data, start)
        if name == b"IEND":
            break
        if name in WANTED:
            chunks.setdefault(name, data[start + 8 : start + 8 + length])
        elif name in (b"tEXt", b"zTXt") and b"eXIf" not in chunks and data.startswith(TEXT_EXIF, start + 8):
            chunks[b"eXIf"] = _from_hex(data[start + 8 + len(TEXT_EXIF[0]) : start + 8 + length], name == b"zTXt")
        start += length + 12
    return chunks


def _from_hex(text: bytes, compressed: bool) -> bytes:
    """The text is a name, a length and then the digits."""
    try:
        return bytes.fromhex(b"".join((_inflated(text) if compressed else text).split()[2:]).decode())
    except (zlib.error, ValueError):
        return b""


def _inflated(stream: bytes) -> bytes:
    """The first byte names the method."""
    return zlib.decompressobj().decompress(stream[1:], MAX_PROFILE_BYTES)


def _curve(chunks: dict[bytes, bytes]) -> curves.Curve | None:
    """From the chunk of the highest precedence."""
    if len(cicp := chunks.get(b"cICP", b"")) == 4 and (curve := curves.CICP.get(cicp[1])):
        full_range = cicp[3]
        return curve if full_range else lambda values: curve(np.maximum(values * 255 - 16, 0) / 219)
    if b"iCCP" in chunks:
        with suppress(zlib.error):
            return profile_curve(_inflated(chunks[b"iCCP"].partition(b"\0")[2]))
    if b"sRGB" in chunks:
        return curves.SRGB
    stored = int.from_bytes(chunks.get(b"gAMA", b"")[:4])
    return curves.gamma(100_000 / stored) if 10_000 <= stored <= 1_000_000 else None


def encode(pixels: Array, quality: int | None) -> bytes:
    """Run lengths after Paeth's filter are quick, and suit most pictures. A few rows of a large one show if not."""
    filter, strategy = PAETH, zlib.Z_RLE
    if len(pixels) >= 128 * TRIAL_ROWS:
        rows = np.concatenate([part[len(part) // 2 :][:TRIAL_ROWS] for part in np.array_split(pixels, 3)])
        size, filter = min((len(_encode(rows, filter, strategy)), filter) for filter in (PAETH, AVERAGE, SUB))
        if len(_encode(rows, SUB, zlib.Z_FILTERED)) < 0.7 * size:  # matching is slow unless it finds long matches
            filter, strategy = SUB, zlib.Z_FILTERED
    return _encode(pixels, filter, strategy)


def _encode(pixels: Array, filter: int, strategy: int) -> bytes:
    return bytes(imagecodecs.png_encode(pixels, 2, filter=filter, strategy=strategy))
