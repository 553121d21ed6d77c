"""Encodes block-compressed textures: BC through Intel's ISPC Texture Compressor, and ASTC through Arm's astcenc.

An encoder takes `[rows, columns, channels]` texels that fill whole blocks, and gives the blocks in order. Intel's has
no BC2, no signs and no alpha in BC1, so those are made from the blocks that it does have.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from pumice.errors import UnsupportedError
from pumice.files import astc
from pumice.files.blocks import bc1_palette
from pumice.files.parallel import in_parallel
from pumice.files.texels import HALF_MAX
from pumice.files.texture import Array, Texture
from pumice.formats import FormatInfo, info

Encoder = Callable[[Array], Array]

BAND_BLOCKS = 1 << 12
DEFAULT_QUALITY = 60  # astcenc's "medium"
BC7_PROFILES = {10: "ultrafast", 25: "veryfast", 45: "fast", 80: "basic", 100: "slow"}  # up to each quality
BC6H_PROFILES = {10: "veryfast", 45: "fast", 80: "basic", 90: "slow", 100: "veryslow"}

# In BC7's modes 6 and 7, the lowest bit of each end is shared by colour and alpha. These are those bits of a block.
BC7_P_BITS = {6: (63, 64), 7: (94, 95, 96, 97)}


def plain_format(format: FormatInfo) -> FormatInfo:
    """What the encoder of a block format takes."""
    family = format.format.partition("_")[0]
    if family in ("etc2", "eac") or format.format == "bc6h_sfloat_block":
        instead = "bc6h_ufloat_block" if family == "bc6h" else "a BC or ASTC format"
        raise UnsupportedError(f"Pumice has no encoder for {format}. Use {instead}.")
    if format.numeric.endswith("float"):
        return info("r16g16b16a16_sfloat")
    return info({"bc4": "r8_", "bc5": "r8g8_"}.get(family, "r8g8b8a8_") + format.numeric)


def compress(texture: Texture, format: FormatInfo, quality: int | None) -> Texture:
    """The blocks of a texture that is in `plain_format(format)`."""
    encoder = _encoder(format, quality or DEFAULT_QUALITY)
    levels = [_compress_level(level, format, encoder) for level in texture.levels]
    return replace(texture, format=format, levels=levels)


def _compress_level(level: Array, format: FormatInfo, encoder: Encoder) -> Array:
    layers, height, width, _ = level.shape
    (across, down), (columns, rows) = format.block, format.blocks(width, height)
    blocks = np.empty((layers * rows, columns, format.block_bytes), np.uint8)

    def band(start: int, stop: int) -> None:
        # Blocks at the edges are filled out with the last texel, which costs them the least.
        layer, row = np.divmod(np.arange(start * down, stop * down), rows * down)
        texels = level[layer, np.minimum(row, height - 1)]
        if width % across:
            texels = np.pad(texels, [(0, 0), (0, -width % across), (0, 0)], "edge")
        blocks[start:stop] = encoder(np.ascontiguousarray(texels)).reshape(stop - start, columns, -1)

    in_parallel(band, len(blocks), max(1, BAND_BLOCKS // columns))
    return blocks.reshape(layers, rows, columns, -1)


def _encoder(format: FormatInfo, quality: int) -> Encoder:
    match format.format.split("_"):
        case ["bc1", "rgba", *_]:
            return _bc1_with_alpha
        case ["bc2", *_]:
            return _bc2
        case ["bc4" | "bc5" as family, "snorm", *_]:
            return partial(_signed, family)
        case ["bc6h", *_]:
            return partial(_bc6h, _profile(BC6H_PROFILES, quality))
        case ["bc7", *_]:
            return partial(_bc7, _profile(BC7_PROFILES, quality))
        case ["astc", *_]:
            return lambda texels: astc.compress(format, quality, _finite(texels))
    return partial(_ispc, format.format.partition("_")[0])


def _profile(profiles: dict[int, str], quality: int) -> str:
    return next(name for most, name in profiles.items() if quality <= most)


def _ispc(family: str, texels: Array, *settings: Any) -> Array:
    import ispc_texcomp

    height, width, _ = texels.shape
    surface = ispc_texcomp.RGBASurface(texels.data, width, height, texels[0].nbytes)
    data = getattr(ispc_texcomp, f"compress_blocks_{family}")(surface, *settings)
    size = 8 if family in ("bc1", "bc4") else 16
    # For BC1 the library gives twice the bytes, and the rest are uninitialised.
    return np.frombuffer(data, np.uint8, width * height // 16 * size).reshape(-1, size).copy()


def _by_block(texels: Array) -> Array:
    """`[blocks, 16, channels]`."""
    return texels.reshape(len(texels) // 4, 4, -1, 4, texels.shape[2]).swapaxes(1, 2).reshape(-1, 16, texels.shape[2])


def _as_picture(tiles: Array) -> Array:
    """`[blocks, 16, channels]` as a row of blocks, which is how the encoder fills its vectors."""
    return np.ascontiguousarray(tiles.reshape(-1, 4, 4, tiles.shape[2]).swapaxes(0, 1)).reshape(4, -1, tiles.shape[2])


def _bc1_with_alpha(texels: Array) -> Array:
    """A block with a transparent texel has its ends in rising order, and then three colours and a hole."""
    blocks, tiles = _ispc("bc1", texels), _by_block(texels)
    holed = np.flatnonzero((tiles[..., 3] < 128).any(axis=1))
    if not len(holed):
        return blocks
    colours, solid = tiles[holed, :, :3].astype(np.float32), tiles[holed, :, 3:] >= 128
    # What is in the holes must not pull the ends, so they get the mean of the rest.
    mean = (colours * solid).sum(axis=1, keepdims=True) / np.maximum(solid.sum(axis=1, keepdims=True), 1)
    filled = tiles[holed]
    filled[..., :3] = np.where(solid, colours, np.rint(mean))
    ends = np.sort(_ispc("bc1", _as_picture(filled)).view("<u2")[:, :2], axis=1).view(np.uint8)
    palette = bc1_palette(ends, transparent=True)[:, None, :3, :3]
    indices = np.where(solid[..., 0], ((colours[:, :, None] - palette) ** 2).sum(axis=3).argmin(axis=2), 3)
    words = (indices << 2 * np.arange(16)).sum(axis=1, keepdims=True).astype("<u4")
    blocks[holed] = np.hstack([ends, words.view(np.uint8)])
    return blocks


def _bc2(texels: Array) -> Array:
    alpha = ((_by_block(texels[..., 3:])[..., 0].astype(np.uint16) + 8) // 17).astype(np.uint8)
    return np.hstack([alpha[:, ::2] | alpha[:, 1::2] << 4, _ispc("bc1", texels)])


def _signed(family: str, texels: Array) -> Array:
    """Adding 128 keeps the order of the ends, and all that lies between them."""
    halves = _ispc(family, np.maximum(texels, -127).view(np.uint8) ^ np.uint8(128)).reshape(-1, 8)
    halves[:, :2] ^= 128
    return halves


def _finite(texels: Array) -> Array:
    """Unsigned HDR blocks hold no negative number, infinity or NaN."""
    if texels.dtype != np.float16:
        return texels
    return np.where(texels > 0, np.minimum(texels, HALF_MAX), 0).astype(np.float16)


def _bc6h(profile: Any, texels: Array) -> Array:
    from ispc_texcomp import BC6HEncSettings

    return _ispc("bc6h", _finite(texels), BC6HEncSettings.from_profile(profile))


def _bc7(profile: Any, texels: Array) -> Array:
    """The encoder spends shared bits on colour, which would leave an opaque texel with an alpha of 254."""
    from ispc_texcomp import BC7EncSettings

    tiles = _by_block(texels)
    opaque = (tiles[..., 3] == 255).all(axis=1)
    with_alpha = BC7EncSettings.from_profile(cast(Any, f"alpha_{profile}"))
    if opaque.all():
        blocks = _ispc("bc7", texels, BC7EncSettings.from_profile(profile))
        if (leaky := (_sealed(blocks) != blocks).any(axis=1)).any():  # most of these have as good a choice without
            blocks[leaky] = _ispc("bc7", _as_picture(tiles[leaky]), with_alpha)
    else:
        blocks = _ispc("bc7", texels, with_alpha)
    return np.where(opaque[:, None], _sealed(blocks), blocks)


def _sealed(blocks: Array) -> Array:
    """BC7 blocks with every bit set that colour shares with alpha. A block's mode is its lowest set bit."""
    sealed = blocks.copy()
    for mode, bits in BC7_P_BITS.items():
        mask = np.frombuffer(sum(1 << bit for bit in bits).to_bytes(16, "little"), np.uint8)
        sealed[blocks[:, 0] & (2 << mode) - 1 == 1 << mode] |= mask
    return sealed
