"""What each picture reader gives, and the checks that they share."""

from typing import NamedTuple

import numpy as np

from pumice.errors import FileFormatError
from pumice.files.curves import Curve
from pumice.files.texture import Array, check_bytes, check_size

BY_COUNT = ("", "y", "ya", "rgb", "rgba")

# To linear sRGB from CIE XYZ with a D65 white.
XYZ_TO_RGB = np.array([(3.2405, -1.5371, -0.4985), (-0.9693, 1.8760, 0.0416), (0.0556, -0.2040, 1.0572)], np.float32)


class Picture(NamedTuple):
    pixels: Array
    """`[rows, columns]` or `[rows, columns, channels]`, in the file's scan order."""
    curve: Curve | None = None
    """None if the file doesn't say."""
    orientation: int = 1
    """The scan order, as EXIF numbers it."""
    channels: str = ""
    """A letter for each, with y for grey. By default their count tells."""
    note: str = ""
    """For `describe`."""


def check_claim(width: int, height: int, texel_bytes: int, data: bytes) -> None:
    """Refuses the size that a header gives, before anything is decoded."""
    check_size((width, height))
    check_bytes(width * height * texel_bytes, len(data))


def damaged(cause: object) -> FileFormatError:
    reason = str(cause).strip().partition("\n")[0]
    readable = reason.isascii() and reason.isprintable() and reason and not isinstance(cause, UnicodeError)
    # A library's message may quote the damaged bytes.
    return FileFormatError(f"it is cut off or damaged ({reason if readable else 'its bytes make no sense'})")


def widened(codes: Array, top: int) -> Array:
    """Codes from 0 to `top`, spread over all of 8 or 16 bits."""
    dtype = np.dtype("u1" if top < 256 else "u2")
    full = np.iinfo(dtype).max
    if top == full:
        return codes.astype(dtype, copy=False)
    return looked_up(np.asarray(np.rint(np.arange(top + 1) * (full / top)), dtype), codes)


def looked_up(table: Array, codes: Array) -> Array:
    """A code past the table's end gets its last entry. `take` would first widen every code to eight bytes."""
    return np.asarray(table[np.minimum(codes, min(len(table) - 1, np.iinfo(codes.dtype).max))])


def from_inks(paper: Array) -> Array:
    """RGB from how much light each of cyan, magenta, yellow and black lets through."""
    top = np.iinfo(paper.dtype).max
    return np.asarray((paper[..., :3].astype(np.uint32) * paper[..., 3:4] + top // 2) // top, paper.dtype)
