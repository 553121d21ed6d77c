"""Truevision TGA. Pillow undoes the run lengths. What the bits mean is read here, since it ignores the alpha bits."""

import struct
from typing import NamedTuple

import numpy as np

from pumice.errors import UnsupportedError
from pumice.files import curves
from pumice.files.pictures.picture import Picture, check_claim, damaged, looked_up
from pumice.files.texels import from_masks, pick
from pumice.files.texture import Array, section

HEADER = struct.Struct("<3B2HB4x2H2B")
EXTENSION = struct.Struct("<H476x2H12xB")  # its length, gamma as a fraction, and the kind of alpha
FOOTER = b"TRUEVISION-XFILE.\0"
MAPPED, GREY, RUN_LENGTHS = 1, 3, 8
ORIENTATIONS = (4, 3, 1, 2)
PILLOW_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


class Header(NamedTuple):
    id_length: int
    has_map: int
    kind: int
    map_first: int
    map_length: int
    map_bits: int
    width: int
    height: int
    bits: int
    descriptor: int


def read(data: bytes) -> Picture:
    header = Header(*HEADER.unpack(section(data, 0, HEADER.size, "the header")))
    check_claim(header.width, header.height, 4, data)
    if header.descriptor >> 6:
        raise UnsupportedError("it is an interleaved TGA. Save it again without interleaving")
    kind, start = header.kind & ~RUN_LENGTHS, HEADER.size + header.id_length
    entry_bytes = -(-header.map_bits // 8)
    palette = section(data, start, header.has_map * header.map_length * entry_bytes, "the colour map")
    stored = _stored(data, start + len(palette), header)
    if kind == MAPPED:
        if not len(palette) or header.map_bits not in (15, 16, 24, 32) or header.bits not in (8, 16):
            raise damaged("its colour map makes no sense")
        entries = _colours(np.frombuffer(palette, np.uint8).reshape(-1, entry_bytes))
        indices = stored.view(f"<u{stored.shape[2]}")[..., 0] - np.uint16(header.map_first)
        pixels = looked_up(entries, indices)
    else:
        pixels = stored if header.bits == 8 or (kind == GREY and header.bits == 16) else _colours(stored)
    curve, alpha_kind = _extension(data)
    if pixels.shape[2] in (2, 4) and not _has_alpha(header, alpha_kind, pixels[..., -1]):
        pixels = pixels[..., :-1]
    return Picture(pixels, curve, ORIENTATIONS[header.descriptor >> 4])


def _stored(data: bytes, start: int, header: Header) -> Array:
    size, count = -(-header.bits // 8), header.width * header.height
    if header.kind & RUN_LENGTHS:
        from PIL import Image

        if count > 128 * len(data):
            raise damaged("its runs end early")
        mode = PILLOW_MODES[size]
        try:  # as one row, since old writers let a run go on into the next
            row = Image.frombytes(mode, (count, 1), data[start:], "tga_rle", mode, 1, 8 * size)
        except (ValueError, OSError, MemoryError) as error:
            raise damaged(error) from None
        data, start = row.tobytes(), 0
    return np.frombuffer(section(data, start, count * size, "the pixels"), np.uint8).reshape(header.height, -1, size)


def _colours(stored: Array) -> Array:
    if stored.shape[-1] == 2:
        return from_masks(stored, (0x7C00, 0x3E0, 0x1F, 0x8000))
    return pick(stored, "bgra"[: stored.shape[-1]], "rgba", 255)


def _extension(data: bytes) -> tuple[curves.Curve | None, int | None]:
    start = int.from_bytes(data[-26:-22], "little") if data.endswith(FOOTER) else 0
    if not 0 < start <= len(data) - EXTENSION.size:
        return None, None
    length, above, below, alpha_kind = EXTENSION.unpack_from(data, start)
    if length < EXTENSION.size:
        return None, None
    # Writers disagree on which way up the fraction goes, and some give 1.0 when they mean that they don't know.
    exponent = max(above / below, below / above) if above and below else 1
    return curves.gamma(exponent) if 1.05 < exponent <= 10 else None, alpha_kind


def _has_alpha(header: Header, alpha_kind: int | None, alpha: Array) -> bool:
    if alpha_kind is not None:
        return alpha_kind in (3, 4)  # straight or premultiplied. The others are undefined data.
    bits = header.map_bits if header.kind & ~RUN_LENGTHS == MAPPED else header.bits
    if header.descriptor & 15:
        return bits != 15
    # Many exporters store a whole byte of alpha and declare none. Padding is all zero.
    return (bits == 32 or header.kind & ~RUN_LENGTHS == GREY) and bool(alpha.any())
