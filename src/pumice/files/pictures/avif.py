"""AVIF, through libavif, which gives the coded picture alone. The rest is in the primary item's properties."""

import struct
from collections.abc import Iterator

import imagecodecs

from pumice.errors import UnsupportedError
from pumice.files import curves
from pumice.files.pictures.metadata import profile_curve
from pumice.files.pictures.picture import Picture, check_claim, damaged, widened
from pumice.files.texture import Array

# The EXIF orientation for each quarter turn anticlockwise: alone, then mirrored top to bottom, then left to right.
ORIENTATIONS = ((1, 8, 3, 6), (4, 5, 2, 7), (2, 7, 4, 5))


def read(data: bytes) -> Picture:
    try:
        properties = _properties(data)
        if b"ispe" in properties:
            width, height = struct.unpack_from(">2I", properties[b"ispe"], 4)
            check_claim(width, height, 8, data)
        pixels = imagecodecs.avif_decode(data, 0, numthreads=1)
        if pixels.itemsize > 1:
            twelve_bits = (properties.get(b"av1C") or data[data.index(b"av1C") + 4 :])[2] & 0x20
            pixels = widened(pixels, 4095 if twelve_bits else 1023)
        if b"clap" in properties:
            pixels = _cropped(pixels, properties[b"clap"])
        mirror = 1 + (properties[b"imir"][0] & 1) if b"imir" in properties else 0
        orientation = ORIENTATIONS[mirror][properties.get(b"irot", b"\0")[0] & 3]
    except (imagecodecs.AvifError, struct.error, ValueError, IndexError, ZeroDivisionError) as error:
        if "Not implemented" in str(error):
            raise UnsupportedError("it uses a part of AVIF that libavif lacks. Convert it to PNG") from None
        raise damaged(error) from None
    if profile := properties.get(b"prof") or properties.get(b"rICC"):
        return Picture(pixels, profile_curve(profile), orientation)
    return Picture(pixels, curves.CICP.get(int.from_bytes(properties.get(b"nclx", b"")[2:4]), curves.SRGB), orientation)


def _boxes(data: bytes, start: int = 0) -> Iterator[tuple[bytes, bytes]]:
    while start + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        head = 16 if length == 1 else 8
        length = int.from_bytes(data[start + 8 : start + 16]) if length == 1 else length or len(data) - start
        yield name, data[start + head : start + length]
        start += max(length, head)


def _properties(data: bytes) -> dict[bytes, bytes]:
    """By the name of the box, or of a colour box by its kind. A bare sequence has none."""
    meta = dict(_boxes(next((body for name, body in _boxes(data) if name == b"meta"), b""), 4))
    tables = dict(_boxes(meta.get(b"iprp", b"")))
    if b"ipma" not in tables:
        return {}
    boxes = list(_boxes(tables.get(b"ipco", b"")))
    chosen = [boxes[index - 1] for index in _indices(tables[b"ipma"], int.from_bytes(meta.get(b"pitm", b"")[4:8]))]
    return dict((body[:4], body[4:]) if name == b"colr" else (name, body) for name, body in chosen)


def _indices(table: bytes, primary: int) -> list[int]:
    """The properties that an item has, counted from 1."""
    item_format = ">IB" if table[0] else ">HB"
    index_format, mask = ("H", 0x7FFF) if table[3] & 1 else ("B", 0x7F)  # the top bit marks an essential one
    start = 8
    while start < len(table):
        item, count = struct.unpack_from(item_format, table, start)
        start += struct.calcsize(item_format)
        if item == primary:
            return [
                index & mask for index in struct.unpack_from(f">{count}{index_format}", table, start) if index & mask
            ]
        start += count * struct.calcsize(index_format)
    return []


def _cropped(pixels: Array, aperture: bytes) -> Array:
    """The clean aperture is a size, and an offset from the centre, as fractions. One that doesn't fit is ignored."""
    numbers = struct.unpack_from(">4IiIiI", aperture)
    width, height, right, down = (above / below for above, below in zip(numbers[::2], numbers[1::2], strict=True))
    left, top = round((pixels.shape[1] - width) / 2 + right), round((len(pixels) - height) / 2 + down)
    inside = pixels[top : top + round(height), left : left + round(width)]
    return inside if min(left, top) >= 0 and inside.size and inside.shape[:2] == (height, width) else pixels
