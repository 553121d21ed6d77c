"""Writes DirectDraw Surface files: with the legacy header where that will do, since more tools read it."""

import struct
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pumice.errors import UsageError
from pumice.files import dds
from pumice.files.conversion import convert, make_usable
from pumice.files.texels import masks_of
from pumice.files.texture import Array, Texture
from pumice.formats import FormatInfo, info

REQUIRED, HAS_MIPS, HAS_LENGTH = 0x1007, 0x20000, 0x80000  # flags
COMPLEX, TEXTURE, MIPMAP = 0x8, 0x1000, 0x400000  # caps

# Of numbers that share a format, the typeless one comes first. These are views of one plane of depth and stencil.
PLANE_VIEWS = (21, 22, 46, 47)
DXGI = {name: number for number, name in sorted(dds.DXGI.items()) if number not in PLANE_VIEWS}

FOURCCS = {
    **dict.fromkeys(("bc1_rgba_unorm_block", "bc1_rgba_srgb_block"), b"DXT1"),
    **dict.fromkeys(("bc2_unorm_block", "bc2_srgb_block"), b"DXT3"),
    **dict.fromkeys(("bc3_unorm_block", "bc3_srgb_block"), b"DXT5"),
    "bc3_unorm_block:agb1": b"RXGB",
    "bc4_unorm_block": b"BC4U",
    "bc5_unorm_block": b"BC5U",
    "bc5_snorm_block": b"BC5S",
}
# The formats of Direct3D 9 that masks describe, and their flags.
MASKED = {
    **dict.fromkeys(("r8g8b8a8_unorm", "b8g8r8a8_unorm"), dds.RGB | dds.ALPHA_PIXELS),
    **dict.fromkeys(("a1r5g5b5_unorm_pack16", "a4r4g4b4_unorm_pack16"), dds.RGB | dds.ALPHA_PIXELS),
    **dict.fromkeys(("b8g8r8_unorm", "r5g6b5_unorm_pack16"), dds.RGB),
    **dict.fromkeys(("r8_unorm:rrr1", "r16_unorm:rrr1"), dds.LUMINANCE),
    "r8g8_unorm:rrrg": dds.LUMINANCE | dds.ALPHA_PIXELS,
}


def encode(texture: Texture) -> Iterator[bytes | memoryview]:
    """The parts of a file, in order."""
    if texture.dimensions == 3 and texture.layers > 1:
        raise UsageError("DDS has no arrays of volumes.")
    faces = 6 if texture.cube else 1
    legacy = texture.layers == faces and texture.dimensions > 1
    texture = _storable(texture, legacy)
    format, key = texture.format, _key(texture)
    pixel_flags, fourcc, bits, masks, extension = dds.FOURCC, b"DX10", 0, (0, 0, 0, 0), b""
    if legacy and key in FOURCCS:
        pixel_flags, fourcc = dds.FOURCC | (dds.NVTT_SRGB if format.numeric == "srgb" else 0), FOURCCS[key]
    elif legacy and key in MASKED:
        pixel_flags, fourcc, bits, masks = MASKED[key], b"", 8 * format.block_bytes, masks_of(format)
        if pixel_flags & dds.LUMINANCE:
            masks = masks[0], 0, 0, masks[1]
    else:
        alpha_mode = dds.DX10_OPAQUE if texture.swizzle == "rgb1" else 0
        cube = dds.DX10_CUBE if texture.cube else 0
        number = DXGI.get(key) or DXGI[format.format]
        extension = dds.DX10.pack(number, texture.dimensions + 1, cube, texture.layers // faces, alpha_mode)

    mips, volume = len(texture.levels), texture.dimensions == 3
    _, rows, columns = texture.grid(0)
    pitch = columns * dds.stored_bytes(format) * (rows if format.compression else 1)
    flags = REQUIRED | (HAS_LENGTH if format.compression else dds.HAS_PITCH) | HAS_MIPS | dds.HAS_DEPTH * volume
    caps = TEXTURE | (COMPLEX | MIPMAP) * (mips > 1) | COMPLEX * (texture.cube or volume)
    caps2 = (dds.CUBE | dds.FACES) * texture.cube | dds.VOLUME * volume
    width, height, depth = texture.size
    tool = dds.NVTT[0] if pixel_flags & dds.NVTT_SRGB else b""
    shape = (124, flags, height, width, pitch, depth, mips)
    yield struct.pack(
        "<4s7I36x4s4x2I4s7I12x", dds.SIGNATURE, *shape, tool, 32, pixel_flags, fourcc, bits, *masks, caps, caps2
    )
    yield extension
    for layer in range(texture.layers):
        for mip in range(mips):
            yield _stored(texture, mip, slice(None) if volume else slice(layer, layer + 1)).data


def _key(texture: Texture) -> str:
    """As the reader's tables name it."""
    return texture.format.format + ("" if texture.swizzle == "rgba" else f":{texture.swizzle}")


def _storable(texture: Texture, legacy: bool) -> Texture:
    """The same samples in a format that DDS has. It has no swizzles, beyond grey and opaque."""
    format, swizzle = texture.format, texture.swizzle
    if format.format.startswith("bc1_rgb_"):
        opaque = swizzle == "rgba" and any(map(_uses_black, texture.levels))
        format, swizzle = info(format.format.replace("rgb_", "rgba_", 1)), "rgb1" if opaque else swizzle
    elif (format.format.startswith("bc4") and swizzle == "rrr1") or not format.is_color:
        swizzle = "rgba"  # tools show one channel as grey
    texture = replace(texture, format=format, swizzle=swizzle)
    key = _key(texture)
    if key in DXGI or (legacy and (key in FOURCCS or key in MASKED)):
        return texture
    if swizzle == "rgb1" and format.format in DXGI and format.has_alpha:
        return texture
    if format.compression:
        lacks = f"no {format}" if format.format not in DXGI else f"no swizzle such as {swizzle} for {format}"
        raise UsageError(f"DDS has {lacks}. Save it as .ktx2, or convert it first.")

    def usable(wider: FormatInfo) -> bool:
        return wider.format in DXGI and (swizzle == "rgba" or len(wider.components) >= 3)

    if format.dtype.itemsize == 8:
        raise UsageError(f"DDS has no 64-bit channels, as {format} has. Save it as .ktx2, or convert it first.")
    texture = make_usable(texture, usable)
    return convert(texture, texture.format)  # which applies the swizzle


def _uses_black(blocks: Array) -> bool:
    """Whether BC1 blocks have the index that Direct3D takes as transparent."""
    words = np.ascontiguousarray(blocks).view("<u4")
    three_colours = words[..., 0] & 0xFFFF <= words[..., 0] >> 16
    return bool((words[..., 1] & words[..., 1] >> 1 & 0x55555555)[three_colours].any())


def _stored(texture: Texture, mip: int, layers: slice) -> Array:
    stored = np.ascontiguousarray(texture.levels[mip][layers]).view(np.uint8)
    if not texture.stencil:
        return stored
    both = np.zeros((*stored.shape[:3], dds.stored_bytes(texture.format)), np.uint8)
    width = texture.format.components[0][1] // 8
    both[..., :width], both[..., width, None] = stored[..., :width], texture.stencil[mip][layers]
    return both
