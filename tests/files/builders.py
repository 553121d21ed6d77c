"""Makes files byte by byte, from their specifications and without Pumice's writers."""

import io
import struct
import zlib

import numpy as np
import zstandard
from PIL import Image

from pumice import files
from pumice.errors import FileFormatError, UnsupportedError
from pumice.formats import full_mips, info

RGBA_MASKS = (0xFF, 0xFF00, 0xFF0000, 0xFF000000)


def noise(count, seed=0):
    return np.random.default_rng(seed).bytes(count)


def dds(size, payload, *, fourcc=None, dxgi=None, bits=32, masks=RGBA_MASKS, pixel_flags=0x41, **more):
    more = {"mips": 0, "flags": 0x1007, "pitch": 0, "caps2": 0, "resource": 3, "misc": 0, "count": 1, "misc2": 0} | more
    width, height, depth = (*size, 0)[:3]
    fourcc = b"DX10" if dxgi else fourcc
    header = struct.pack("<4s7I44x", b"DDS ", 124, more["flags"], height, width, more["pitch"], depth, more["mips"])
    header += struct.pack("<2I4s5I", 32, 4 if fourcc else pixel_flags, fourcc or b"", bits, *masks)
    header += struct.pack("<2I12x", 0x1000, more["caps2"])
    if dxgi:
        header += struct.pack("<5I", dxgi, more["resource"], more["misc"], more["count"], more["misc2"])
    return header + payload


def ktx2(format, size, levels, *, layers=0, faces=1, mips=None, scheme=0, keys=None, model=1, channel=0, claim=None):
    """With `claim`, the levels are already compressed and the index gives that as their unpacked length."""
    squeeze = {2: zstandard.compress, 3: zlib.compress}.get(scheme * (claim is None), bytes)
    descriptor = struct.pack("<2I2H4B12xH2B12x", 44, 0, 2, 40, model, 1, 1, 0, 0, 127, channel)
    pairs = [f"{key}\0{value}\0".encode() for key, value in (keys or {}).items()]
    key_data = b"".join(struct.pack("<I", len(pair)) + pair + bytes(-len(pair) % 4) for pair in pairs)
    start = 80 + 24 * len(levels)
    index, body = b"", descriptor + key_data
    for level in levels:
        stream = squeeze(level)
        index += struct.pack("<3Q", start + len(body), len(stream), claim or len(level))
        body += stream
    value = info(format).value if isinstance(format, str) else format
    shape = (*(*size, 0, 0)[:3], layers, faces, len(levels) if mips is None else mips)
    places = (start, 44, start + 44 if keys else 0, len(key_data), 0, 0)
    return struct.pack("<12s13I2Q", b"\xabKTX 20\xbb\r\n\x1a\n", value, 1, *shape, scheme, *places) + index + body


def uastc_block(red, green, blue, alpha):
    """UASTC's mode 8, which is one colour, followed by that colour as ETC1 would hold it."""
    etc1 = 1 | 2 << 4 | red >> 3 << 6 | green >> 3 << 11 | blue >> 3 << 16
    return (0x17 | red << 5 | green << 13 | blue << 21 | alpha << 29 | etc1 << 37).to_bytes(16, "little")


def png(pixels, *, chunks=(), size=None):
    def chunk(name, data):
        return struct.pack(">I4s", len(data), name) + data + struct.pack(">I", zlib.crc32(name + data))

    height, width, channels = pixels.shape
    header = struct.pack(">2I5B", *(size or (width, height)), pixels.itemsize * 8, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    parts = [(b"IHDR", header), *chunks, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def exr(channels, sampling=None, **attributes):
    """An uncompressed EXR. A channel is an array, or a number that fills 2×2 floats."""
    planes = {
        name: np.full((2, 2), plane, "f4") if np.isscalar(plane) else plane for name, plane in sorted(channels.items())
    }
    steps = {name: (sampling or {}).get(name, 1) for name in planes}
    height, width = next(iter(planes.values())).shape
    box = struct.pack("<4i", 0, 0, width - 1, height - 1)
    kinds = {name: ("uint32", "float16", "float32").index(plane.dtype.name) for name, plane in planes.items()}
    names = b"".join(f"{name}\0".encode() + struct.pack("<i4x2i", kinds[name], *[steps[name]] * 2) for name in planes)
    attributes = {
        "channels": ("chlist", names + b"\0"),
        "compression": ("compression", b"\0"),
        "dataWindow": ("box2i", box),
        "displayWindow": ("box2i", box),
        "lineOrder": ("lineOrder", b"\0"),
        "pixelAspectRatio": ("float", struct.pack("<f", 1)),
        "screenWindowCenter": ("v2f", bytes(8)),
        "screenWindowWidth": ("float", struct.pack("<f", 1)),
    } | attributes
    head = b"v/1\x01\2\0\0\0"
    for name, (kind, data) in attributes.items():
        head += f"{name}\0{kind}\0".encode() + struct.pack("<i", len(data)) + data
    table, body = b"", b""
    for y in range(height):
        row = b"".join(plane[y, :: steps[name]].tobytes() for name, plane in planes.items() if not y % steps[name])
        table += struct.pack("<Q", len(head) + 1 + 8 * height + len(body))
        body += struct.pack("<2i", y, len(row)) + row
    return head + b"\0" + table + body


def tiff(size, bits, photometric, strip, *, samples=1, **tags):
    """One strip. Other tags are given as `t259=5`, with one or two numbers."""
    numbers = {256: size[0], 257: size[1], 258: bits, 259: 1, 262: photometric, 273: 8, 277: samples, 279: len(strip)}
    numbers |= {int(name[1:]): value for name, value in tags.items()}
    entries = [(tag, np.atleast_1d(value).astype("<u2")) for tag, value in sorted(numbers.items())]
    table = b"".join(struct.pack("<2HI4s", tag, 3, len(value), value.tobytes()) for tag, value in entries)
    return struct.pack("<4sI", b"II*\0", 8 + len(strip)) + strip + struct.pack("<H", len(entries)) + table + bytes(4)


def tga(size, bits, body, *, kind=2, descriptor=0x20, palette=(0, 0, 0), alpha_kind=None):
    data = struct.pack("<3B2HB4x2H2B", 0, bool(palette[1]), kind, *palette, *size, bits, descriptor) + body
    if alpha_kind is not None:
        data += struct.pack("<H492xBI4x", 495, alpha_kind, len(data)) + b"TRUEVISION-XFILE.\0"
    return data


def bmp(size, bits, body, *, compression=0, masks=(), length=40):
    header = struct.pack(f"<IiiHHI20x{len(masks)}I", length, *size, 1, bits, compression, *masks).ljust(length, b"\0")
    return struct.pack("<2sI4xI", b"BM", 14 + len(header) + len(body), 14 + len(header)) + header + body


def by_pillow(picture, kind, **options):
    file = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(file, kind, **options)
    return file.getvalue()


def written(texture, container, **options):
    file = io.BytesIO()
    files.write(file, texture, container=container, **options)
    return file.getvalue()


def sampled(source, **options):
    """The RGBA that a shader sees in the first layer of a texture or of a file's bytes."""
    texture = source if isinstance(source, files.Texture) else files.read(source, **options)
    return files.convert(texture, "r32g32b32a32_sfloat").levels[0][0]


def texture_of(format, texels, **more):
    """One 2D level of `[height, width, channels]` texels, or of blocks."""
    format = info(format)
    level = np.asarray(texels, format.dtype)[None]
    size = (level.shape[2] * format.block[0], level.shape[1] * format.block[1], 1)
    return files.Texture(format, size, levels=[level], **more)


def random_texture(format, size=(7, 5, 1), **more):
    """Random bits in every mip."""
    format = info(format)
    texture = files.Texture(format, size, **more)
    for mip in range(full_mips(size)):
        data = noise(texture.blocks(mip) * format.channels * format.dtype.itemsize, mip)
        level = np.frombuffer(data, format.dtype).reshape(*texture.grid(mip), -1)
        texture.levels.append(level & 0xFFFFFF if format.components[0] == ("D", 24) else level)
    if format.has_depth and format.has_stencil:
        texture.stencil = [level.view(np.uint8)[..., :1] ^ 0x55 for level in texture.levels]
    return texture


def dds_samples():
    yield from (dds((5, 6), noise(700), dxgi=number, mips=3) for number in (2, 20, 26, 45, 67, 71, 77, 84, 95, 98, 150))
    yield dds((4, 4), noise(1100), dxgi=28, mips=3, misc=4, count=2)
    yield dds((4, 4, 3), noise(300), dxgi=28, mips=2, resource=4)
    yield dds((8, 8), noise(400), fourcc=b"DXT1", mips=4, caps2=0xFE00)
    yield dds((3, 3), noise(36), bits=24, masks=(0xFF0000, 0xFF00, 0xFF, 0), flags=0x100F, pitch=12)
    yield dds((3, 3), noise(18), bits=16, masks=(0xE0, 0x1C, 0x3, 0xFF00))
    yield dds((3, 3), noise(18), bits=16, masks=(0xFF, 0, 0, 0xFF00), pixel_flags=0x20001)
    yield dds((3, 3), noise(1033), bits=8, pixel_flags=0x20)


def ktx2_samples():
    keys = {"KTXorientation": "ru", "KTXswizzle": "bgr1"}
    for scheme in (0, 2, 3):
        yield ktx2("r8g8b8_srgb", (3, 2), [noise(18), noise(3)], scheme=scheme, keys=keys)
        yield ktx2("r16_sfloat", (2, 2), [noise(96)], scheme=scheme, layers=2, faces=6, mips=0)
    for format in ("bc6h_sfloat", "bc7_srgb", "etc2_r8g8b8a8_unorm", "eac_r11g11_snorm", "astc_5x5_srgb"):
        yield ktx2(format + "_block", (7, 7), [noise(64), noise(16)], keys=keys)
    yield ktx2("astc_12x12_sfloat_block", (24, 24), [noise(64)])
    yield ktx2("d24_unorm_s8_uint", (2, 2), [noise(16)])
    yield ktx2("e5b9g9r9_ufloat_pack32", (2, 2, 2), [noise(32), noise(4)])
    yield from (ktx2(0, (8, 4), [uastc_block(1, 2, 3, 4) * 2], model=166, scheme=scheme) for scheme in (0, 2))


def picture_samples():
    pixels = np.frombuffer(noise(9 * 8 * 4), np.uint8).reshape(9, 8, 4)
    exif = Image.Exif()
    exif[0x112] = 6
    yield png(pixels, chunks=[(b"gAMA", struct.pack(">I", 55555)), (b"eXIf", exif.tobytes()[6:])])
    yield png(pixels.view("u2")[..., :2], chunks=[(b"cICP", bytes([9, 16, 0, 1]))])
    yield from (by_pillow(pixels[..., :3], "jpeg", exif=exif, progressive=flag) for flag in (False, True))
    yield from (by_pillow(pixels, kind, exif=exif) for kind in ("webp", "avif", "tiff", "gif"))
    yield tiff((4, 2), 8, 8, noise(24), samples=3)
    yield tiff((2, 2), 8, 6, noise(6), samples=3, t530=(2, 2))
    yield tiff((4, 2), 16, 0, zlib.compress(noise(16)), t259=8, t317=2)
    yield exr({"Y": 0.4, "RY": 0.1, "BY": 0.2, "left.Z": 3}, {"RY": 2, "BY": 2})
    yield b"#?RADIANCE\nFORMAT=32-bit_rle_xyze\n\n+X 1 -Y 8\n\2\2\0\x08" + b"\x88\x80" * 4
    yield tga((3, 2), 8, noise(6) + b"\x83\1\1\0\2", kind=9, palette=(0, 3, 16), alpha_kind=3)
    yield by_pillow(pixels, "tga", compression="tga_rle")
    yield bmp((2, -2), 16, noise(8), compression=3, masks=(0xF00, 0xF0, 0xF, 0xF000), length=108)
    yield by_pillow(pixels[..., 0], "bmp")
    yield from (b"P2 2 1 # note\n300 1 200\n", b"P4 3 2\n\1\2", b"PF\n1 1\n-1.0\n" + bytes(12))
    yield b"P7\nWIDTH 1\nHEIGHT 2\nDEPTH 2\nMAXVAL 1000\nENDHDR\n" + bytes(8)


def exercise(data):
    """Reads as a full device and as a poor one would, so that every decoder sees the data. Returns whether it loads."""
    devices = [
        (None, lambda format: True),
        (False, lambda format: format.compression in ("", "BC")),
        (True, lambda format: not format.compression and (format.channels == 4 or not format.is_color)),
    ]
    for srgb, usable in devices:
        try:
            texture = files.read(data, srgb=srgb, usable=usable)
        except (FileFormatError, UnsupportedError):
            return False
        assert usable(texture.format)
        assert 1 <= len(texture.levels) <= full_mips(texture.size)
        for mip, level in enumerate(texture.levels):
            assert (level.shape, level.dtype) == ((*texture.grid(mip), texture.format.channels), texture.format.dtype)
    return True
