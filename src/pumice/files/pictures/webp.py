"""WebP, through libwebp. Of an animation, the first frame is drawn on a clear canvas."""

import struct

import imagecodecs

from pumice.files.pictures.metadata import exif_orientation, profile_curve
from pumice.files.pictures.picture import Picture, check_claim, damaged
from pumice.files.texture import Array

CHUNK = struct.Struct("<4sI")


def read(data: bytes) -> Picture:
    check_claim(*_size(data), 4, data)
    try:
        pixels = imagecodecs.webp_decode(data, index=0, hasalpha=True)
    except (imagecodecs.WebpError, ValueError, IndexError, RuntimeError) as error:
        raise damaged(error) from None
    curve, orientation, start = None, 1, 12
    while start + CHUNK.size <= len(data):
        name, length = CHUNK.unpack_from(data, start)
        start += CHUNK.size
        if name == b"ICCP":
            curve = profile_curve(data[start : start + length])
        elif name == b"EXIF":
            orientation = exif_orientation(data[start : start + length])
        start += length + length % 2
    return Picture(pixels, curve, orientation)


def _size(data: bytes) -> tuple[int, int]:
    """The first chunk has it: of the extended, the lossless or the lossy format."""
    start, bits, stride, least = {b"VP8X": (24, 24, 24, 1), b"VP8L": (21, 14, 14, 1)}.get(data[12:16], (26, 14, 16, 0))
    if len(data) < start + 4:
        raise damaged("it has no size")
    word, mask = int.from_bytes(data[start : start + 6], "little"), (1 << bits) - 1
    return (word & mask) + least, (word >> stride & mask) + least


def encode(pixels: Array, quality: int | None) -> bytes:
    """Lossless unless a quality is given. A lossless level is an effort, and past this one it gains little."""
    return bytes(imagecodecs.webp_encode(pixels, quality or 25, lossless=quality is None, method=4 if quality else 1))
