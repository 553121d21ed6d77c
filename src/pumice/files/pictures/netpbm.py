"""PBM, PGM, PPM, PAM and PFM, which are a line of text and an array. Pillow would drop colour to 8 bits."""

import re

import numpy as np

from pumice.errors import UnsupportedError
from pumice.files.curves import LINEAR
from pumice.files.pictures.picture import Picture, check_claim, damaged, widened
from pumice.files.texture import Array, section

GAP = rb"(?:\s|#[^\r\n]*+)++"
NUMBER = GAP + rb"(\d{1,9})"
LAST = rb"(?:#[^\r\n]*+)?\s"
BITMAP = re.compile(rb"P[14]" + 2 * NUMBER + LAST)
INTEGERS = re.compile(rb"P[2356]" + 3 * NUMBER + LAST)
FLOATS = re.compile(rb"P[Ff]" + 2 * NUMBER + GAP + rb"([-+]?)((?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)[ \r]*+\n")


def read(data: bytes) -> Picture:
    kind = data[1:2]
    channels = 3 if kind in b"36F" else 1
    if header := FLOATS.match(data):
        shape = _shape(header[1], header[2], channels, 16, data)
        floats = _array(data, header.end(), shape, "<f4" if header[3] == b"-" else ">f4")
        with np.errstate(all="ignore"):
            return Picture(floats * np.float32(float(header[4]) or 1), LINEAR, orientation=4)
    if header := BITMAP.match(data):
        height, width, _ = shape = _shape(header[1], header[2], 1, 4, data)
        if kind == b"4":
            black: Array = np.unpackbits(
                _array(data, header.end(), (height, -(-width // 8), 1), "u1"), axis=1, count=width
            )
        else:
            digits = _without_comments(data[header.end() :]).translate(None, b" \t\r\n")
            black = _array(digits, 0, shape, "u1") & 1
        return Picture(widened(1 - black, 1))
    if header := INTEGERS.match(data):
        shape, top, start = _shape(header[1], header[2], channels, 8, data), int(header[3]), header.end()
    elif kind == b"7" and (start := data.find(b"\nENDHDR\n") + 8) > 8:
        shape, top = _pam_header(data[:start], data)
    else:
        raise damaged("its header makes no sense")
    if not 0 < top < 1 << 16:
        raise damaged(f"its greatest value is {top}")
    codes = _text(data[start:], shape) if kind in b"23" else _array(data, start, shape, "u1" if top < 256 else ">u2")
    return Picture(widened(codes, top))


def _shape(width: bytes, height: bytes, channels: int, texel_bytes: int, data: bytes) -> tuple[int, int, int]:
    check_claim(int(width), int(height), texel_bytes, data)
    return int(height), int(width), channels


def _pam_header(header: bytes, data: bytes) -> tuple[tuple[int, int, int], int]:
    fields = dict(re.findall(rb"(?m)^(WIDTH|HEIGHT|DEPTH|MAXVAL) +(\d{1,9})", header))
    if len(fields) < 4:
        raise damaged("its header lacks a field")
    if not 1 <= (channels := int(fields[b"DEPTH"])) <= 4 or b"\nTUPLTYPE CMYK" in header:
        raise UnsupportedError(f"it is a PAM picture of {channels} channels that are not grey or RGB")
    return _shape(fields[b"WIDTH"], fields[b"HEIGHT"], channels, 8, data), int(fields[b"MAXVAL"])


def _array(data: bytes, start: int, shape: tuple[int, int, int], dtype: str) -> Array:
    length = shape[0] * shape[1] * shape[2] * np.dtype(dtype).itemsize
    return np.frombuffer(section(data, start, length, "the pixels"), dtype).reshape(shape)


def _without_comments(text: bytes) -> bytes:
    return re.sub(rb"#[^\r\n]*", b"", text)


def _text(text: bytes, shape: tuple[int, int, int]) -> Array:
    count = shape[0] * shape[1] * shape[2]
    try:
        return np.fromiter(
            (int(word[0]) for word in re.finditer(rb"\S+", _without_comments(text))), "u2", count
        ).reshape(shape)
    except (ValueError, OverflowError) as error:
        raise damaged(error) from None
