"""JPEG, through libjpeg-turbo. Only the primary picture is read, so a gain map or a preview after it is ignored."""

import re
import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from pumice.errors import UnsupportedError
from pumice.files.curves import SRGB
from pumice.files.pictures.metadata import exif_orientation, profile_curve
from pumice.files.pictures.picture import Picture, check_claim, damaged, from_inks, widened
from pumice.files.texture import Array

FRAME = struct.Struct(">B2HB")
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC} | {0xF7}
HUFFMAN, PROGRESSIVE, LOSSLESS = (0xC0, 0xC1, 0xC2, 0xC3), (0xC2, 0xCA), 0xC3
UNREAD = {**dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF), "hierarchical"), 0xCB: "lossless arithmetic-coded"}
APP1, APP2, SCAN = 0xE1, 0xE2, 0xDA
END = b"\xff\xd9"
FEW_BYTES = 48  # that a scan may lack, or a thousandth of the file if that is more


class Header(NamedTuple):
    process: int
    bits: int
    height: int
    width: int
    components: int
    scan: int
    exif: bytes
    profile: bytes


def read(data: bytes) -> Picture:
    header = _header(data)
    if header.process in UNREAD:
        raise UnsupportedError(f"it is a {UNREAD[header.process]} JPEG. Save it as a baseline one")
    if header.process == 0xF7:
        raise UnsupportedError("it is JPEG-LS. Convert it to PNG")
    if header.components not in (1, 3, 4):
        raise UnsupportedError(f"it is a JPEG of {header.components} components, which no colour model has")
    if not header.height and data.find(b"\xff\xdc\0\4", header.scan) > 0:
        raise UnsupportedError("it is a JPEG that gives its height in a DNL marker. Save it again without one")
    check_claim(header.width, header.height, 4 if header.bits <= 8 else 8, data)
    if header.process in HUFFMAN and header.width * header.height > 64 * 8 * len(data):  # a block takes a bit at least
        raise damaged("its scan ends early")
    pixels = _decode(data, header)
    _check_end(data, header, pixels)
    if header.bits != 8:
        pixels = widened(pixels, (1 << header.bits) - 1)
    if header.components == 4:  # Photoshop stores inks inverted, and so every reader expects that
        pixels = from_inks(pixels)
    curve = profile_curve(header.profile) if header.profile else SRGB
    return Picture(pixels, curve, exif_orientation(header.exif) if header.exif else 1)


def _header(data: bytes) -> Header:
    frame: tuple[int, int, int, int, int] | None = None
    exif = profile = b""
    start = 2
    while 0 <= (start := data.find(b"\xff", start)) < len(data) - 3:  # some cameras leave bytes between segments
        marker = data[start + 1]
        if marker in (0, 1, 0xFF) or 0xD0 <= marker <= 0xD8:  # these have no length
            start += 1
            continue
        if marker == SCAN and frame:
            return Header(*frame, start, exif, profile)
        body, start = start + 4, start + 2 + (data[start + 2] << 8 | data[start + 3])
        if marker in FRAMES and not frame and body + FRAME.size <= len(data):
            bits, height, width, components = FRAME.unpack_from(data, body)
            frame = marker, bits, height, width, components
        elif marker == APP1 and not exif and data.startswith(b"Exif\0\0", body):
            exif = data[body:start]
        elif marker == APP2 and data.startswith(b"ICC_PROFILE\0\1", body):
            profile = data[body + 14 : start]
    raise damaged("it has no scan")


def _decode(data: bytes, header: Header) -> Array:
    space = {3: None if header.process == LOSSLESS else "RGBA", 4: "CMYK"}.get(header.components)
    try:
        return np.asarray(imagecodecs.jpeg8_decode(data, outcolorspace=space))
    except (imagecodecs.Jpeg8Error, ValueError) as error:
        raise damaged(error) from None


def _check_end(data: bytes, header: Header, pixels: Array) -> None:
    """Refuses a scan that lacks more than a few bytes. libjpeg gives no sign of one, but fills the rest with grey."""
    end = data.find(END, header.scan)
    if end >= 0 and pixels[-1, -1].item(0) != 1 << (header.bits - 1):
        return
    stream = data[:end] if end >= 0 else data
    if end < 0 and header.process in PROGRESSIVE and _final_scans(stream) < header.components:
        raise damaged("its last scans are missing")
    # Lend it a few bytes like its own. If it needs no more, then more change nothing, even after restart markers.
    few = max(FEW_BYTES, len(stream) // 1000)
    like = stream[-few:].replace(b"\xff", b"\x55")
    padded = stream.rstrip(b"\xff") + like
    more = b"".join(like[::-1] + bytes([0xFF, restart]) for restart in range(0xD0, 0xD8))
    if not np.array_equal(_decode(padded + END, header), _decode(padded + more + END, header)):
        raise damaged("its scan ends early")


def _final_scans(stream: bytes) -> int:
    """How many scans have the last bit of a component's last coefficient."""
    return sum(not scan[1][0] & 15 for scan in re.finditer(rb"(?s)\xff\xda\0\x08\x01...\x3f(.)", stream))


def encode(pixels: Array, quality: int | None) -> bytes:
    """Of grey or RGBA pixels. The fourth channel is skipped."""
    spaces = ("RGBA", "YCbCr") if pixels.shape[2] == 4 else ("GRAY", "GRAY")
    options = {"colorspace": spaces[0], "outcolorspace": spaces[1], "subsampling": "444"}
    return bytes(imagecodecs.jpeg8_encode(pixels, quality or 95, **options))
