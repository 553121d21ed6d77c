"""Radiance HDR. The header is read here, since libraries know only one of its scan orders and colour models."""

import re

import imagecodecs
import numpy as np

from pumice.errors import UnsupportedError
from pumice.files.curves import LINEAR
from pumice.files.pictures.picture import XYZ_TO_RGB, Picture, check_claim, damaged

RESOLUTION = re.compile(rb"\n\r?\n *([-+][XY]) +(\d{1,9}) +([-+][XY]) +(\d{1,9}) *\r?\n")
ORIENTATIONS = {b"-Y+X": 1, b"-Y-X": 2, b"+Y-X": 3, b"+Y+X": 4, b"+X-Y": 5, b"-X-Y": 6, b"-X+Y": 7, b"+X+Y": 8}


def read(data: bytes) -> Picture:
    resolution = RESOLUTION.search(data)
    if not resolution or resolution[1] + resolution[3] not in ORIENTATIONS:
        raise damaged("it has no resolution line")
    format = re.search(rb"\nFORMAT= *(\S{1,40})", data[: resolution.start()])
    model = format[1].decode("latin-1") if format else "32-bit_rle_rgbe"
    if model not in ("32-bit_rle_rgbe", "32-bit_rle_xyze"):
        raise UnsupportedError(f"it is a Radiance file of format {model!r}, not a picture in RGBE or XYZE")
    rows, columns = int(resolution[2]), int(resolution[4])
    check_claim(columns, rows, 16, data)
    pixels = np.zeros((rows, columns, 3), np.float32)
    try:
        imagecodecs.rgbe_decode(data[resolution.end() :], header=False, rle=True, out=pixels)
    except (imagecodecs.RgbeError, IndexError) as error:
        raise damaged(error) from None
    except ValueError as error:
        if "not all input" not in str(error):  # bytes after the last row do no harm
            raise damaged(error) from None
    if model.endswith("xyze"):
        with np.errstate(all="ignore"):
            pixels = pixels @ XYZ_TO_RGB.T
    return Picture(pixels, LINEAR, ORIENTATIONS[resolution[1] + resolution[3]])
