"""Texture and picture files, and format conversion on the host. Nothing here needs a GPU."""

from pumice.files.blocks import decode
from pumice.files.conversion import convert, make_usable
from pumice.files.picture_writer import encode_png
from pumice.files.reading import describe, read
from pumice.files.resampling import resize, with_mips
from pumice.files.texels import from_float, to_float
from pumice.files.texture import Texture
from pumice.files.writing import write

__all__ = [
    "Texture",
    "convert",
    "decode",
    "describe",
    "encode_png",
    "from_float",
    "make_usable",
    "read",
    "resize",
    "to_float",
    "with_mips",
    "write",
]
