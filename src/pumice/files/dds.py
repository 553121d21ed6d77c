"""Reads DirectDraw Surface files, with the legacy header or the DX10 one.

Writers disagree about the header's flags and pitch, so the layout is worked out from the size and the format, as
Microsoft advises. Each layer's whole mip chain comes before the next layer's. Levels are views of the file's bytes.
"""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pumice.errors import FileFormatError, UnsupportedError
from pumice.files import curves
from pumice.files.blocks import decode
from pumice.files.conversion import in_bands, with_curve
from pumice.files.texels import from_masks, masks_fit, masks_of
from pumice.files.texture import Array, Texture, check_bytes, check_shape, section
from pumice.formats import Format, FormatInfo, for_array, full_mips, info

SIGNATURE = b"DDS "
HEADER = struct.Struct("<4x7I8s4x4s20x4s8xI4s5I4xI12x")
DX10 = struct.Struct("<5I")

HAS_PITCH, HAS_DEPTH = 0x8, 0x800000  # flags
ALPHA_PIXELS, ALPHA, FOURCC, PALETTE, RGB = 0x1, 0x2, 0x4, 0x20, 0x40  # pixel flags
YUV, LUMINANCE, BUMP = 0x200, 0x20000, 0x80000
NVTT, NVTT_SRGB = (b"NVTT", b"NVT3", b"NVPS"), 0x40000000  # NVIDIA's tools, and a pixel flag of their own
GIMP, GIMP_MODELS = b"GIMP-DDS", (b"YCG1", b"YCG2", b"AEXP")
CUBE, FACES, VOLUME = 0x200, 0xFC00, 0x200000  # caps 2
DX10_CUBE, DX10_OPAQUE = 0x4, 0x3

# D3DX and texconv write the red and blue masks of 10:10:10:2 reversed, and Microsoft's readers expect that.
TEN_BITS = ((0x3FF, 0xFFC00, 0x3FF00000, 0xC0000000), (0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000))


def _run(first: int, pattern: str, numerics: str) -> dict[int, str]:
    return {first + index: pattern.format(numeric) for index, numeric in enumerate(numerics.split())}


# DXGI_FORMAT. A family's first member is typeless, and is read as its most usual type. After a colon comes a swizzle.
DXGI = {
    **_run(1, "r32g32b32a32_{}", "sfloat sfloat uint sint"),
    **_run(5, "r32g32b32_{}", "sfloat sfloat uint sint"),
    **_run(9, "r16g16b16a16_{}", "sfloat sfloat unorm uint snorm sint"),
    **_run(15, "r32g32_{}", "sfloat sfloat uint sint"),
    **dict.fromkeys(range(19, 23), "d32_sfloat_s8_uint"),
    **_run(23, "a2b10g10r10_{}_pack32", "unorm unorm uint"),
    26: "b10g11r11_ufloat_pack32",
    **_run(27, "r8g8b8a8_{}", "unorm unorm srgb uint snorm sint"),
    **_run(33, "r16g16_{}", "sfloat sfloat unorm uint snorm sint"),
    **_run(39, "{}", "r32_sfloat d32_sfloat r32_sfloat r32_uint r32_sint"),
    **dict.fromkeys(range(44, 48), "d24_unorm_s8_uint"),
    **_run(48, "r8g8_{}", "unorm unorm uint snorm sint"),
    **_run(53, "{}", "r16_unorm r16_sfloat d16_unorm r16_unorm r16_uint r16_snorm r16_sint"),
    **_run(60, "r8_{}", "unorm unorm uint snorm sint unorm:000r"),
    67: "e5b9g9r9_ufloat_pack32",
    **_run(70, "bc1_rgba_{}_block", "unorm unorm srgb"),
    **_run(73, "bc2_{}_block", "unorm unorm srgb"),
    **_run(76, "bc3_{}_block", "unorm unorm srgb"),
    **_run(79, "bc4_{}_block", "unorm unorm snorm"),
    **_run(82, "bc5_{}_block", "unorm unorm snorm"),
    **_run(85, "{}_unorm_pack16", "r5g6b5 a1r5g5b5"),
    **_run(87, "b8g8r8a8_{}", "unorm unorm:rgb1"),
    **_run(90, "b8g8r8a8_{}", "unorm srgb unorm:rgb1 srgb:rgb1"),
    **_run(94, "bc6h_{}_block", "ufloat ufloat sfloat"),
    **_run(97, "bc7_{}_block", "unorm unorm srgb"),
    115: "a4r4g4b4_unorm_pack16",
    **{
        133 + 4 * index + offset: name.replace("unorm", numeric)
        for index, name in enumerate(name for name in Format if name.startswith("astc") and "unorm" in name)
        for offset, numeric in enumerate(("unorm", "unorm", "srgb"))
    },
    191: "r4g4b4a4_unorm_pack16",
}

# A legacy FourCC is four letters or the number of a D3DFORMAT.
LEGACY = {
    b"DXT1": "bc1_rgba_unorm_block",
    **dict.fromkeys((b"DXT2", b"DXT3"), "bc2_unorm_block"),
    **dict.fromkeys((b"DXT4", b"DXT5"), "bc3_unorm_block"),
    b"RXGB": "bc3_unorm_block:agb1",
    **dict.fromkeys((b"ATI1", b"BC4U"), "bc4_unorm_block"),
    **dict.fromkeys((b"ATI2", b"A2XY", b"BC5U"), "bc5_unorm_block"),
    b"BC4S": "bc4_snorm_block",
    b"BC5S": "bc5_snorm_block",
    b"BC6H": "bc6h_ufloat_block",
    **dict.fromkeys((b"BC7L", b"BC7\0", b"ZOLA"), "bc7_unorm_block"),
    **dict.fromkeys((b"ETC ", b"ETC1", b"ETC2"), "etc2_r8g8b8_unorm_block"),
    **{
        number.to_bytes(4, "little"): name
        for number, name in {
            20: "b8g8r8_unorm",
            **_run(21, "b8g8r8a8_{}", "unorm unorm:rgb1"),
            **_run(23, "{}", "r5g6b5_unorm_pack16 a1r5g5b5_unorm_pack16:rgb1 a1r5g5b5_unorm_pack16"),
            26: "a4r4g4b4_unorm_pack16",
            28: "r8_unorm:000r",
            **_run(30, "{}", "a4r4g4b4_unorm_pack16:rgb1 a2b10g10r10_unorm_pack32 r8g8b8a8_unorm r8g8b8a8_unorm:rgb1"),
            **_run(34, "{}", "r16g16_unorm a2r10g10b10_unorm_pack32 r16g16b16a16_unorm"),
            **_run(50, "{}", "r8_unorm:rrr1 r8g8_unorm:rrrg"),
            60: "r8g8_snorm",
            **_run(63, "{}_snorm", "r8g8b8a8 r16g16"),
            **_run(80, "{}", "d16_unorm r16_unorm:rrr1 d32_sfloat"),
            110: "r16g16b16a16_snorm",
            **_run(111, "{}_sfloat", "r16 r16g16 r16g16b16a16 r32 r32g32 r32g32b32a32"),
        }.items()
    },
}


class Header(NamedTuple):
    size: int
    flags: int
    height: int
    width: int
    pitch: int
    depth: int
    mips: int
    gimp: bytes
    gimp_model: bytes
    tool: bytes
    pixel_flags: int
    fourcc: bytes
    bits: int
    red: int
    green: int
    blue: int
    alpha: int
    caps2: int


class Encoding(NamedTuple):
    """How the file's bytes become texels."""

    format: FormatInfo
    swizzle: str
    block_bytes: int  # in the file
    expand: Callable[[Array], Array] | None = None  # for a layout that Vulkan lacks


def read(data: bytes, srgb: bool | None) -> Texture:
    """With `srgb` given, the flag that some tools set for it is ignored. False also leaves GIMP's codings alone."""
    header = Header(*HEADER.unpack(section(data, 0, HEADER.size, "the header")))
    if header.size not in (124, 24):  # one old exporter wrote 24
        raise FileFormatError(f"its header gives its own length as {header.size}, not 124")
    texture, encoding, start = _dx10(header, data) if header.fourcc == b"DX10" else _legacy(header, data)
    check_shape(texture)
    if header.mips > 32:
        raise FileFormatError(f"it claims {header.mips} mips, and its size allows {full_mips(texture.size)}")
    # Some writers go on past one texel. Those levels take room in the file, but no image can have them.
    levels = _levels(data, start, texture, encoding.block_bytes, header)[: full_mips(texture.size)]
    if encoding.expand:
        check_bytes(sum(map(texture.blocks, range(len(levels)))) * texture.format.block_bytes, len(data))
        levels = [encoding.expand(level) for level in levels]
    if texture.format.has_stencil:  # depth fills the first bytes of a texel, and stencil the next
        depth_bits = texture.format.components[0][1]
        texture.stencil = [level[..., depth_bits // 8, None] for level in levels]
        levels = [(level[..., :4].view("<u4") & np.uint32((1 << depth_bits) - 1)) for level in levels]
    texture = replace(texture, levels=[level.view(texture.format.dtype) for level in levels])
    if header.gimp == GIMP and header.gimp_model in GIMP_MODELS and header.fourcc == b"DXT5" and srgb is not False:
        texture = decode(texture).with_planes(partial(in_bands, partial(_from_gimp, header.gimp_model)))
    flagged = header.tool in NVTT and header.pixel_flags & NVTT_SRGB and header.fourcc != b"DX10"
    return (
        with_curve(texture, curves.SRGB) if flagged and srgb is None and texture.format.numeric == "unorm" else texture
    )


def stored_bytes(format: FormatInfo) -> int:
    """The size of a texel or block in a DDS file."""
    return 8 if format.format == "d32_sfloat_s8_uint" else format.block_bytes


def _dx10(header: Header, data: bytes) -> tuple[Texture, Encoding, int]:
    number, resource, misc, count, alpha_mode = DX10.unpack(section(data, HEADER.size, DX10.size, "the DX10 header"))
    if number not in DXGI:
        raise UnsupportedError(f"its DXGI format {number} is a video format or unknown. Convert it to RGBA")
    encoding = _named(DXGI[number])
    resource = resource or (4 if header.depth > 1 else 3)  # some writers leave it out
    if resource not in (2, 3, 4):
        raise FileFormatError(f"its resource dimension is {resource}, which is not a 1D, 2D or 3D texture")
    dimensions, count = resource - 1, max(count, 1)
    if dimensions == 3 and count > 1:
        raise FileFormatError(f"it is an array of {count} volumes, which DDS does not allow")
    if dimensions == 1 and header.height > 1:
        raise FileFormatError(f"it is a 1D texture of height {header.height}")
    cube = bool(misc & DX10_CUBE)
    if cube and header.tool == b"NVT3" and not count % 6 and not int.from_bytes(data[72:76]):
        count //= 6  # NVIDIA's exporter counted faces, until it began to give its version
    size = (header.width, header.height if dimensions > 1 else 1, max(header.depth, 1) if dimensions == 3 else 1)
    texture = Texture(encoding.format, size, dimensions, count * (6 if cube else 1), cube, count > 1)
    opaque = alpha_mode & 7 == DX10_OPAQUE and encoding.format.has_alpha
    texture.swizzle, texture.origin = "rgb1" if opaque else encoding.swizzle, f"DDS, DXGI format {number}"
    return texture, encoding, HEADER.size + DX10.size


def _legacy(header: Header, data: bytes) -> tuple[Texture, Encoding, int]:
    start = HEADER.size
    if header.pixel_flags & FOURCC or (not header.pixel_flags and header.fourcc in LEGACY):
        name = header.fourcc.decode() if header.fourcc.isalnum() else int.from_bytes(header.fourcc, "little")
        if header.fourcc not in LEGACY:
            raise UnsupportedError(f"its FourCC {name} is a video format or unknown. Convert it to RGBA")
        encoding, origin = _named(LEGACY[header.fourcc]), f"FourCC {name}"
    elif header.pixel_flags & YUV:
        raise UnsupportedError("it holds YUV, a video format. Convert it to RGBA")
    elif header.pixel_flags & PALETTE and header.bits == 16:
        raise UnsupportedError("it has a palette with alpha beside it (A8P8). Convert it to RGBA")
    elif header.pixel_flags & PALETTE and header.bits == 8:
        palette = np.frombuffer(section(data, start, 1024, "the palette"), np.uint8).reshape(256, 4)
        swizzle = "rgba" if header.pixel_flags & ALPHA_PIXELS else "rgb1"
        encoding, origin = Encoding(info("r8g8b8a8_unorm"), swizzle, 1, lambda level: palette[level[..., 0]]), "palette"
        start += palette.nbytes
    else:
        encoding, origin = _masked(header), f"{header.bits}-bit masks"
    volume = bool(header.caps2 & VOLUME or (header.flags & HAS_DEPTH and header.depth > 1))
    # Direct3D 9 let a cube lack faces. Vulkan does not, so such a file is an array of the faces that it has.
    faces = ((header.caps2 & FACES).bit_count() or 6) if header.caps2 & CUBE else 1
    if volume and faces > 1:
        raise FileFormatError("it claims to be both a cube and a volume")
    size = (header.width, header.height, max(header.depth, 1) if volume else 1)
    texture = Texture(encoding.format, size, 3 if volume else 2, faces, faces == 6, 1 < faces < 6)
    texture.swizzle, texture.origin = encoding.swizzle, f"DDS, {origin}"
    return texture, encoding, start


def _named(entry: str) -> Encoding:
    name, _, swizzle = entry.partition(":")
    return Encoding(info(name), swizzle or "rgba", stored_bytes(info(name)))


def _masked(header: Header) -> Encoding:
    bits, flags = header.bits, header.pixel_flags
    if bits in (1, 2, 4, 48, 64, 96, 128):
        raise UnsupportedError(f"its texels are {bits} bits with no FourCC. Save it with a DX10 header")
    if bits not in (8, 16, 24, 32):
        raise FileFormatError(f"its texels are {bits} bits, not 8, 16, 24 or 32")
    red, green, blue = header.red, header.green, header.blue
    alpha = header.alpha if flags & (ALPHA_PIXELS | ALPHA | BUMP) else 0
    if flags & LUMINANCE or (red and red == green == blue):
        if max(red, alpha) >> bits:  # some writers give luminance the masks of a 32-bit texel
            red, alpha = (0xFF, 0xFF00) if alpha and bits == 16 else ((1 << bits) - 1, 0)
        masks, swizzle = (red, alpha, 0, 0), "rrrg" if alpha else "rrr1"
    elif flags & ALPHA:
        masks, swizzle = (alpha, 0, 0, 0), "000r"
    else:
        masks, swizzle = (red, green, blue, alpha), "rgba"
    if masks in TEN_BITS and not flags & BUMP and header.tool not in NVTT and header.gimp != GIMP:
        masks = (blue, green, red, alpha)
    if masks == (0xFFFFFFFF, 0, 0, 0) and bits == 32 and flags & RGB:  # the only such format in Direct3D 9
        return _named("r32_sfloat")
    if not masks_fit(masks, bits):
        raise FileFormatError(f"its channel masks {', '.join(map(hex, masks))} don't describe a {bits}-bit texel")
    known = _formats_by_masks("snorm" if flags & BUMP else "unorm")
    if format := known.get((bits, masks)):
        return Encoding(format, swizzle, bits // 8)
    if flags & BUMP:
        raise UnsupportedError("it is a bump map that mixes signed and unsigned channels. Convert it to RGBA")
    format = for_array(np.dtype("u1" if max(map(int.bit_count, masks)) <= 8 else "u2"), 4)
    return Encoding(format, swizzle, bits // 8, partial(from_masks, masks=masks))


@cache
def _formats_by_masks(numeric: str) -> dict[tuple[int, tuple[int, ...]], FormatInfo]:
    known: dict[tuple[int, tuple[int, ...]], FormatInfo] = {}
    for format in map(info, Format):
        if format.numeric == numeric and format.is_color and not format.compression:
            known.setdefault((format.block_bytes * 8, masks_of(format)), format)
    return known


def _from_gimp(model: bytes, texels: Array) -> Array:
    """RGBA from YCoCg, from YCoCg with a scale in blue, or from colour with a multiplier in alpha."""
    red, green, blue, alpha = np.moveaxis(texels.astype(np.float32), -1, 0)
    opacity = blue if model == b"YCG1" else np.full_like(blue, 255)
    if model == b"AEXP":
        colour = [channel * alpha / 255 for channel in (red, green, blue)]
    else:
        co, cg = ((channel - 128) / (blue // 8 + 1 if model == b"YCG2" else 1) for channel in (red, green))
        colour = [alpha + co - cg, alpha + cg, alpha - co - cg]
    return np.asarray(np.rint(np.stack([*colour, opacity], axis=-1).clip(0, 255)), np.uint8)


def _levels(data: bytes, start: int, texture: Texture, block_bytes: int, header: Header) -> list[Array]:
    """The bytes of each mip, as `[layers or z, rows, columns, block_bytes]`."""
    grids = [replace(texture, layers=1).grid(mip) for mip in range(max(header.mips, 1))]

    def lengths(pitches: list[int]) -> list[int]:
        return [depth * rows * pitch for (depth, rows, _), pitch in zip(grids, pitches, strict=True)]

    pitches = [columns * block_bytes for _, _, columns in grids]
    # Old writers pad rows to four bytes. Others only say that they do, so the file must have room for the padding.
    padded = [pitch + -pitch % 4 for pitch in pitches]
    if header.flags & HAS_PITCH and header.pitch == padded[0]:
        spare = len(data) - start - sum(lengths(padded)) * texture.layers
        if spare == 0 or (spare > 0 and padded[0] > pitches[0]):
            pitches = padded
    sizes = lengths(pitches)
    chains = np.frombuffer(section(data, start, sum(sizes) * texture.layers, "the texels"), np.uint8)
    parts = np.split(chains.reshape(texture.layers, -1), np.cumsum(sizes[:-1], dtype=np.int64), axis=1)
    return [
        part.reshape(-1, rows, pitch)[..., : columns * block_bytes].reshape(-1, rows, columns, block_bytes)
        for part, (_, rows, columns), pitch in zip(parts, grids, pitches, strict=True)
    ]
