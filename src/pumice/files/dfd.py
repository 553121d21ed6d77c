"""The Khronos Data Format Descriptor that a KTX2 file carries for its format."""

import struct
from typing import NamedTuple

from pumice.errors import FileFormatError
from pumice.files import curves
from pumice.files.texels import SHARED_EXPONENT, SIGNED, fields
from pumice.formats import FormatInfo

HEAD = struct.Struct("<2I2H6B2xB7x")
SAMPLE = struct.Struct("<H2B4x2I")

RGBSDA, ETC1S, UASTC = 1, 163, 166  # colour models
UNSPECIFIED, BT709 = 0, 1  # primaries
LINEAR, SRGB = 1, 2  # transfer functions
CURVES = {
    **dict.fromkeys((SRGB, 3, 4, 7, 13, 15, 18), curves.SRGB),  # viewers show video's curves and Adobe RGB as sRGB
    **dict.fromkeys((8, 9), curves.hlg),
    **dict.fromkeys((10, 11), curves.pq),
    12: curves.gamma(2.6),
    14: curves.gamma(2.8),
}
IS_LINEAR, IS_EXPONENT, IS_SIGNED, IS_FLOAT = 0x10, 0x20, 0x40, 0x80  # qualifiers of a sample
CHANNELS = {"R": 0, "G": 1, "B": 2, "S": 13, "D": 14, "A": 15}
ONE, MINUS_ONE = 0x3F800000, 0xBF800000

# For the start of a block format's name: its colour model, and the channel of each equal part of a block.
BLOCKS = {
    "bc1_rgb_": (128, [0]),
    "bc1_rgba_": (128, [1]),
    "bc2_": (129, [15, 0]),
    "bc3_": (130, [15, 0]),
    "bc4_": (131, [0]),
    "bc5_": (132, [0, 1]),
    "bc6h_": (133, [0]),
    "bc7_": (134, [0]),
    "etc2_r8g8b8_": (161, [2]),
    "etc2_r8g8b8a1_": (161, [2, 15]),
    "etc2_r8g8b8a8_": (161, [15, 2]),
    "eac_r11_": (161, [0]),
    "eac_r11g11_": (161, [0, 1]),
    "astc_": (162, [0]),
}

# KTX2 interleaves depth and stencil: the bytes of a texel, and the first byte of depth and of stencil in it.
DEPTH_STENCIL = {"d16_unorm_s8_uint": (4, 0, 2), "d24_unorm_s8_uint": (4, 1, 0), "d32_sfloat_s8_uint": (8, 0, 4)}


class Descriptor(NamedTuple):
    model: int
    transfer: int
    premultiplied: bool
    channels: tuple[int, ...]


def parse(data: memoryview) -> Descriptor:
    if len(data) < HEAD.size:
        raise FileFormatError(f"its format descriptor has {len(data)} bytes, and needs at least {HEAD.size}")
    _, _, _, length, model, _, transfer, flags, *_ = HEAD.unpack_from(data)
    channels = tuple(byte & 15 for byte in data[HEAD.size + 3 : 4 + length : SAMPLE.size])
    return Descriptor(model, transfer, bool(flags & 1), channels)


def block_bytes(format: FormatInfo) -> int:
    """The size of a texel or block in a KTX2 file."""
    return DEPTH_STENCIL[format.format][0] if format.format in DEPTH_STENCIL else format.block_bytes


def build(format: FormatInfo) -> bytes:
    model, samples = _block_samples(format) if format.compression else (RGBSDA, _texel_samples(format))
    is_light = format.is_color and not format.is_integer
    curve = SRGB if format.numeric == "srgb" else LINEAR
    primaries, transfer = (BT709, curve) if is_light else (UNSPECIFIED, UNSPECIFIED)
    length = HEAD.size + SAMPLE.size * len(samples)
    across, down = format.block
    head = HEAD.pack(length, 0, 2, length - 4, model, primaries, transfer, 0, across - 1, down - 1, block_bytes(format))
    return head + b"".join(samples)


def _texel_samples(format: FormatInfo) -> list[bytes]:
    if format.format == SHARED_EXPONENT:
        samples = []
        for channel in range(3):  # each has a mantissa of its own, and the one exponent
            samples.append(SAMPLE.pack(9 * channel, 8, channel, 0, 8448))
            samples.append(SAMPLE.pack(27, 4, channel | IS_EXPONENT, 15, 31))
        return samples
    if format.format in DEPTH_STENCIL:
        _, depth, stencil = DEPTH_STENCIL[format.format]
        parts = [(depth * 8, format.components[0][1], "D", format.numeric), (stencil * 8, 8, "S", "uint")]
    else:
        parts = [(first, bits, letter, format.numeric) for letter, first, bits in fields(format)]
    return [_sample(first, bits, CHANNELS[letter], numeric) for first, bits, letter, numeric in sorted(parts)]


def _block_samples(format: FormatInfo) -> tuple[int, list[bytes]]:
    model, channels = next(entry for start, entry in BLOCKS.items() if format.format.startswith(start))
    bits = 128 if len(channels) == 1 and format.block_bytes == 16 else 64
    step = format.block_bytes * 8 - bits  # none for punch-through alpha, which shares the colour's bits
    return model, [_sample(index * step, bits, channel, format.numeric) for index, channel in enumerate(channels)]


def _sample(first: int, bits: int, channel: int, numeric: str) -> bytes:
    """One channel, with the stored values that stand for -1 or 0 and for 1."""
    top = (1 << min(bits, 32)) - 1
    lower, upper = {
        "unorm": (0, top),
        "srgb": (0, top),
        "snorm": (-(top >> 1) - (bits > 32), top >> 1),
        "ufloat": (0, ONE),
        "sfloat": (MINUS_ONE, ONE),
    }.get(numeric, (-1 if numeric in SIGNED else 0, 1))
    qualifiers = IS_SIGNED if numeric in (*SIGNED, "sfloat") else 0
    if numeric.endswith("float"):
        qualifiers |= IS_FLOAT
    if numeric == "srgb" and channel == CHANNELS["A"]:
        qualifiers |= IS_LINEAR
    return SAMPLE.pack(first, bits - 1, channel | qualifiers, lower & 0xFFFFFFFF, upper)
