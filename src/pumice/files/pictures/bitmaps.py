"""BMP and GIF, through Pillow. It knows only the usual masks of a BMP, so those are read here."""

import io
import struct

import numpy as np

from pumice.errors import FileFormatError, UnsupportedError
from pumice.files.pictures.picture import Picture, check_claim, damaged
from pumice.files.texels import from_masks, masks_fit
from pumice.files.texture import check_size, section

BMP = struct.Struct("<10x2I2i2xHI")
BAND_ROWS = 256
MASKS_AT = 54
BITFIELDS, ALPHA_BITFIELDS = 3, 6
UNREAD = {3: "Huffman coding", 4: "a JPEG or 24-bit runs", 5: "a PNG", **dict.fromkeys((11, 12, 13), "CMYK")}


def read(data: bytes) -> Picture:
    if data.startswith(b"GIF"):
        return _decode(data, "GIF")
    if data[14] == 12:  # the oldest header ends before the compression
        return _decode(data, "BMP")
    if data[14] not in (40, 52, 56, 64, 108, 124):
        raise UnsupportedError(f"it is a BMP with a header of {data[14]} bytes, as OS/2 wrote. Convert it to PNG")
    start, length, width, height, bits, compression = BMP.unpack(section(data, 0, BMP.size, "the header"))
    if compression in (BITFIELDS, ALPHA_BITFIELDS) and bits in (16, 24, 32):
        count = 4 if length >= 56 or compression == ALPHA_BITFIELDS else 3
        masks = (*struct.unpack(f"<{count}I", section(data, MASKS_AT, 4 * count, "the masks")), 0)[:4]
        if not masks_fit(masks, bits):
            raise damaged(f"its masks don't describe a {bits}-bit pixel")
        check_claim(width, abs(height), 8, data)
        row = width * bits // 8
        rows = np.frombuffer(section(data, start, (row + -row % 4) * abs(height), "the pixels"), np.uint8)
        stored = rows.reshape(abs(height), -1)[:, :row].reshape(abs(height), width, -1)
        return Picture(from_masks(stored, masks), orientation=4 if height > 0 else 1)
    if compression in UNREAD:
        raise UnsupportedError(f"it is a BMP that holds {UNREAD[compression]}. Convert it to PNG")
    if bits in (2, 64):
        raise UnsupportedError(f"it is a BMP of {bits} bits. Convert it to PNG")
    return _decode(data, "BMP")


def _decode(data: bytes, kind: str) -> Picture:
    """The first frame, as grey or RGBA."""
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(data), formats=[kind]) as file:
            check_size(file.size)
            grey = file.mode in ("1", "L") and not file.has_transparency_data
            width, height = file.size
            pixels = np.empty((height, width) if grey else (height, width, 4), np.uint8)
            for top in range(0, height, BAND_ROWS):  # Pillow makes three copies of what it hands over
                band = file.crop((0, top, width, min(top + BAND_ROWS, height)))
                pixels[top : top + BAND_ROWS] = np.asarray(band.convert("L" if grey else "RGBA"))
            return Picture(pixels)
    except Image.DecompressionBombError:
        raise FileFormatError(f"it has more texels than the limit for {kind} pictures") from None
    except UnidentifiedImageError:
        raise damaged(f"its {kind} header makes no sense") from None
    except (OSError, ValueError, EOFError) as error:
        raise damaged(error) from None
