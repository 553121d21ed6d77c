"""Decodes block-compressed textures on the host.

A decoder takes `[n, bytes]` blocks and gives their texels in order, block after block. That is also what a library
gives for a picture one block wide, so sizes never reach native code from a file, only from the length of an array.

Each family goes to a decoder that is exact for it and safe on any bits. texture2ddecoder has BC7 and ETC2. It lacks
BC2, signs, BC1's alpha and more than 8 bits, so BC1 to BC5 and EAC are here and BC6H goes to bcdec. Its ASTC
decoder trusts the blocks and overruns its stack on illegal ones, so ASTC goes to Arm's reference decoder.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pumice.files import astc
from pumice.files.texels import pick
from pumice.files.texture import Array, Texture, check_bytes, check_texture
from pumice.formats import FormatInfo, for_array, info, mip_size

Decoder = Callable[[Array], Array]

BATCH = 4096  # blocks in a call, which bounds scratch memory and the time that a library holds the GIL

# The negative half of each row of EAC's modifier table. The positive half is -1 minus these.
EAC_STEPS = -np.array(
    [
        [(3, 6, 9, 15), (3, 7, 10, 13), (2, 5, 8, 13), (2, 4, 6, 13)],
        [(3, 6, 8, 12), (3, 7, 9, 11), (4, 7, 8, 11), (3, 5, 8, 11)],
        [(2, 6, 8, 10), (2, 5, 8, 10), (2, 4, 8, 10), (2, 5, 7, 10)],
        [(3, 4, 7, 10), (1, 2, 3, 10), (4, 6, 8, 9), (3, 5, 7, 9)],
    ]
).reshape(16, 4)
EAC_MODIFIERS = np.hstack([EAC_STEPS, -1 - EAC_STEPS])


def decode(texture: Texture) -> Texture:
    """The texture in the smallest plain format that keeps its range, sign and transfer curve."""
    check_texture(texture)
    if not texture.format.compression:
        return texture
    plain, decoder = _decoder(texture.format)
    across, down = texture.format.block
    count = sum(map(texture.blocks, range(len(texture.levels))))
    check_bytes(count * across * down * plain.block_bytes, count * texture.format.block_bytes)
    levels = []
    for mip, level in enumerate(texture.levels):
        blocks = np.ascontiguousarray(level).reshape(-1, level.shape[-1])
        tiles = np.empty((len(blocks), down, across, plain.channels), plain.dtype)
        for start in range(0, len(blocks), BATCH):
            tiles[start : start + BATCH] = decoder(blocks[start : start + BATCH]).reshape(-1, *tiles.shape[1:])
        slices, rows, columns = level.shape[:3]
        texels = tiles.reshape(slices, rows, columns, down, -1).swapaxes(2, 3)
        width, height, _ = mip_size(texture.size, mip)
        levels.append(texels.reshape(slices, rows * down, columns * across, -1)[:, :height, :width])
    return replace(texture, format=plain, levels=levels)


def _decoder(format: FormatInfo) -> tuple[FormatInfo, Decoder]:
    signed = format.numeric == "snorm"
    rgba8 = info("r8g8b8a8_srgb" if format.numeric == "srgb" else "r8g8b8a8_unorm")
    half = info("r16g16b16a16_sfloat")
    channels = len(format.components)
    match format.format.split("_"):
        case ["bc1", *_]:
            return rgba8, partial(_bc1, transparent=format.has_alpha)
        case ["bc2", *_]:
            return rgba8, lambda blocks: _with_alpha(blocks, _indices(blocks[:, :8], 4) * 17)
        case ["bc3", *_]:
            return rgba8, lambda blocks: _with_alpha(blocks, _bc4(blocks[:, :8], signed=False))
        case ["bc4" | "bc5", *_]:
            return for_array(np.dtype("i1" if signed else "u1"), channels), partial(_each_channel, _bc4, signed)
        case ["eac", *_]:
            return for_array(np.dtype("i2" if signed else "u2"), channels), partial(_each_channel, _eac, signed)
        case ["bc6h", *_]:
            return half, partial(_bc6h, format)
        case ["bc7", *_]:
            return rgba8, partial(_by_library, "decode_bc7")
        case ["etc2", "r8g8b8a1", *_]:
            return rgba8, _etc2_punch_through
        case ["etc2", layout, *_]:
            return rgba8, partial(_by_library, "decode_etc2" + layout.removeprefix("r8g8b8"))
    return half if format.numeric == "sfloat" else rgba8, partial(astc.decompress, format)


def _indices(data: Array, bits: int) -> Array:
    """Sixteen little-endian fields from each row of bytes."""
    words = np.zeros((len(data), 8), np.uint8)
    words[:, : 2 * bits] = data
    return (words.view("<i8") >> (bits * np.arange(16))) & ((1 << bits) - 1)


def bc1_palette(blocks: Array, transparent: bool, always_four: bool = False) -> Array:
    """The four RGBA colours of each block."""
    ends = np.ascontiguousarray(blocks[:, :4]).view("<u2")
    colours = ((ends[..., None] >> [11, 5, 0]) & [31, 63, 31]) * (255 / np.array([31, 63, 31]))
    four = (ends[:, 0] > ends[:, 1]) | always_four
    thirds, halves = [(3, 0), (0, 3), (2, 1), (1, 2)], [(2, 0), (0, 2), (1, 1), (0, 0)]
    palette = np.full((len(blocks), 4, 4), 255, np.uint8)
    palette[..., :3] = np.rint(np.where(four[:, None, None], np.divide(thirds, 3), np.divide(halves, 2)) @ colours)
    if transparent:
        palette[~four, 3, 3] = 0
    return palette


def _bc1(blocks: Array, transparent: bool = False, always_four: bool = False) -> Array:
    palette = bc1_palette(blocks, transparent, always_four)
    return np.take_along_axis(palette.view(np.uint32)[..., 0], _indices(blocks[:, 4:], 2), axis=1).view(np.uint8)


def _with_alpha(blocks: Array, alpha: Array) -> Array:
    texels = _bc1(blocks[:, 8:], always_four=True)
    texels[:, 3::4] = alpha
    return texels


def _each_channel(decoder: Callable[[Array, bool], Array], signed: bool, blocks: Array) -> Array:
    return decoder(blocks.reshape(-1, 8), signed).reshape(len(blocks), -1, 16).swapaxes(1, 2)


def _bc4(blocks: Array, signed: bool) -> Array:
    low, high = (-127, 127) if signed else (0, 255)
    ends = blocks[:, :2].view(np.int8 if signed else np.uint8).astype(np.float32)
    eight = ends[:, :1] > ends[:, 1:]
    first, last = np.maximum(ends[:, :1], low), np.maximum(ends[:, 1:], low)
    weights = np.where(eight, np.divide([0, 7, 1, 2, 3, 4, 5, 6], 7), np.divide([0, 5, 1, 2, 3, 4, 0, 0], 5))
    palette = np.rint(first + (last - first) * weights)
    palette[~eight[:, 0], 6:] = low, high
    return np.take_along_axis(palette, _indices(blocks[:, 2:], 3), axis=1)


def _eac(blocks: Array, signed: bool) -> Array:
    """Eleven-bit values, scaled to sixteen."""
    base = blocks[:, :1].view(np.int8 if signed else np.uint8).astype(np.int32)
    multiplier = np.maximum((blocks[:, 1:2] >> 4).astype(np.int32) * 8, 1)
    # The indices are big-endian, and go down each column.
    indices = _indices(blocks[:, :1:-1], 3)[:, ::-1].reshape(-1, 4, 4).swapaxes(1, 2).reshape(-1, 16)
    steps = EAC_MODIFIERS[blocks[:, 1:2] & 15, indices] * multiplier
    if signed:
        return np.asarray(np.rint(np.clip(np.maximum(base, -127) * 8 + steps, -1023, 1023) * (32767 / 1023)))
    return np.asarray(np.rint(np.clip(base * 8 + 4 + steps, 0, 2047) * (65535 / 2047)))


def _by_library(function: str, blocks: Array) -> Array:
    import texture2ddecoder

    bgra = getattr(texture2ddecoder, function)(blocks.tobytes(), 4, 4 * len(blocks))
    return pick(np.frombuffer(bgra, np.uint8).reshape(-1, 4), "bgra", "rgba", 255)


def _etc2_punch_through(blocks: Array) -> Array:
    texels = _by_library("decode_etc2a1", blocks)
    texels[texels[:, 3] == 0] = 0  # a GPU gives transparent black, where the library keeps the colour
    return texels


def _bc6h(format: FormatInfo, blocks: Array) -> Array:
    from imagecodecs import bcn_decode

    rgb = np.zeros((4 * len(blocks), 4, 3), np.float16)
    bcn_decode(blocks.tobytes(), -6 if format.numeric == "sfloat" else 6, out=rgb)
    return pick(rgb, "rgb", "rgba", 1)
