"""The little that is needed of EXIF and of ICC profiles. Damage in either spoils no picture, so it is ignored."""

import struct
from contextlib import suppress

from pumice.files.curves import LINEAR, SRGB, Curve, gamma

ORIENTATION = 0x112
MAX_PROFILE_TAGS = 100


def exif_orientation(exif: bytes) -> int:
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    with suppress(struct.error):
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "2H", exif, entry)
            if tag == ORIENTATION:
                return int(struct.unpack_from(order + ("H" if kind == 3 else "I"), exif, entry + 8)[0])
    return 1


def profile_curve(profile: bytes) -> Curve:
    """Linear if the profile's tone curve is, and otherwise sRGB, since profiles are not applied."""
    with suppress(struct.error):
        for index in range(min(struct.unpack_from(">I", profile, 128)[0], MAX_PROFILE_TAGS)):
            tag, start = struct.unpack_from(">4sI", profile, 132 + 12 * index)
            if tag in (b"gTRC", b"kTRC") and _is_linear(profile, start):
                return LINEAR
    return SRGB


def _is_linear(profile: bytes, start: int) -> bool:
    kind, count = struct.unpack_from(">4s4xI", profile, start)
    if kind == b"para":
        return gamma(struct.unpack_from(">i", profile, start + 12)[0] / 65536) is LINEAR
    if count == 1:
        return gamma(struct.unpack_from(">H", profile, start + 12)[0] / 256) is LINEAR
    middle = count // 2
    return not count or bool(
        abs(struct.unpack_from(">H", profile, start + 12 + 2 * middle)[0] / 65535 - middle / (count - 1)) < 0.02
    )
