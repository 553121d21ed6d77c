"""Reads BMP and GIF through Pillow. OpenImageIO loses a GIF's transparency, and takes a BMP's padding for alpha."""

import io
from pathlib import Path

import numpy as np

from pumice.errors import FileFormatError
from pumice.files.texture import Texture, check_shape
from pumice.formats import for_array


def read(source: Path | bytes, kind: str) -> Texture:
    """The first frame, as UNORM grey or RGBA."""
    from PIL import Image, UnidentifiedImageError

    data = source if isinstance(source, bytes) else source.read_bytes()
    try:
        with Image.open(io.BytesIO(data), formats=[kind]) as file:
            check_shape(Texture(for_array(np.dtype("u1"), 4), (*file.size, 1)))
            grey = file.mode in ("1", "L") and not file.has_transparency_data
            pixels = np.atleast_3d(np.array(file.convert("L" if grey else "RGBA")))
    except Image.DecompressionBombError:
        raise FileFormatError(f"it has more texels than the limit for {kind} pictures") from None
    except UnidentifiedImageError:
        raise FileFormatError(f"it is cut off or damaged (its {kind} header makes no sense)") from None
    except (OSError, ValueError) as error:
        raise FileFormatError(f"it is cut off or damaged ({error})") from None
    height, width, channels = pixels.shape
    texture = Texture(for_array(pixels.dtype, channels), (width, height, 1), levels=[pixels[None]])
    texture.swizzle, texture.origin = "rrr1" if grey else "rgba", f"{kind}, {channels} × uint8"
    return texture
