"""Reads and writes KTX 2.0 files.

The header fixes the size of every level. Each entry of the level index is checked against that before anything is
unpacked, and a decompressor is never asked for more, so a stream can't grow past what the header's limits allow.
"""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pumice.errors import FileFormatError, UnsupportedError, UsageError
from pumice.files import basis, curves, dfd
from pumice.files.blocks import decode
from pumice.files.conversion import with_curve
from pumice.files.texture import SWIZZLE, Array, Size, Texture, Usable, check_bytes, check_shape, section
from pumice.formats import FormatInfo, from_value, full_mips, info

SIGNATURE = b"\xabKTX 20\xbb\r\n\x1a\n"
HEADER = struct.Struct("<12s13I2Q")
LEVEL = struct.Struct("<3Q")

PLAIN, BASIS_LZ, ZSTD, ZLIB = range(4)
SCHEMES = {PLAIN: "", BASIS_LZ: "BasisLZ", ZSTD: "zstd", ZLIB: "zlib"}
MAX_KEYS = 1 << 12


class Header(NamedTuple):
    signature: bytes
    format: int
    type_size: int
    width: int
    height: int
    depth: int
    layers: int
    faces: int
    mips: int
    scheme: int
    dfd_start: int
    dfd_length: int
    keys_start: int
    keys_length: int
    global_start: int
    global_length: int


def read(data: bytes, srgb: bool | None, usable: Usable) -> Texture:
    """`srgb` and `usable` choose what Basis Universal becomes. With `srgb` given, the file's curve is ignored."""
    header = Header(*HEADER.unpack(section(data, 0, HEADER.size, "the header")))
    descriptor = dfd.parse(section(data, header.dfd_start, header.dfd_length, "the format descriptor"))
    keys = _keys(section(data, header.keys_start, header.keys_length, "the keys"))
    texture = _shape(header, _format(header, descriptor))
    streams = _streams(data, header, texture)
    if texture.format.is_color:
        texture.swizzle = _text(keys, "KTXswizzle", SWIZZLE.pattern) or "rgba"
    orientation = _text(keys, "KTXorientation", "[rl]([du][oi]?)?")[: texture.dimensions]
    flips = tuple(axis for axis, letter in enumerate("oul") if letter in orientation)
    texture.origin = _origin(header, descriptor) + (f", turned upright from {orientation}" if flips else "")

    curve = dfd.CURVES.get(descriptor.transfer, curves.LINEAR) if srgb is None else curves.LINEAR
    if not header.format:
        codebooks = section(data, header.global_start, header.global_length, "the codebooks")
        if header.scheme == BASIS_LZ:
            basis.check_slices(codebooks, streams, texture)
        elif header.scheme == ZLIB:
            data = _without_zlib(data, header, streams, texture)
        as_srgb = bool(srgb) or curve is curves.SRGB
        texture = basis.transcode(data, texture, descriptor, as_srgb, lambda format: not flips and usable(format))
    else:
        for mip, stream in enumerate(streams):
            stored = _unpack(stream, header.scheme, texture.blocks(mip) * dfd.block_bytes(texture.format), mip)
            _add_level(texture, np.frombuffer(stored, np.uint8).reshape(*texture.grid(mip), -1))
    texture = with_curve(texture, curve)
    # Blocks can't be mirrored in general: most formats have no mirror image of a block, and edges are padded.
    return decode(texture).with_planes(lambda plane: np.flip(plane, flips)) if flips else texture


def _origin(header: Header, descriptor: dfd.Descriptor) -> str:
    notes = [SCHEMES[header.scheme]]
    if not header.format:
        notes = [basis.CODECS[descriptor.model], *notes, "transcoded to suit the device"]
    if descriptor.premultiplied:
        notes.append("premultiplied alpha")
    return ", ".join(["KTX2", *filter(None, notes)])


def _format(header: Header, descriptor: dfd.Descriptor) -> FormatInfo:
    if header.scheme not in SCHEMES:
        raise UnsupportedError(f"its supercompression scheme {header.scheme} is none of BasisLZ, zstd and zlib")
    if (header.scheme == BASIS_LZ) != (not header.format and descriptor.model == dfd.ETC1S):
        raise FileFormatError("it has one of BasisLZ and ETC1S without the other")
    if not header.format and descriptor.model in basis.CODECS:
        if header.depth or not header.height:
            raise UnsupportedError("Basis Universal is read only as 2D images")
        return info("astc_4x4_unorm_block")  # UASTC has blocks of this size, and ETC1S unpacks to no more
    if format := from_value(header.format):
        return format
    raise UnsupportedError(f"its VkFormat {header.format} (colour model {descriptor.model}) is not one that Pumice has")


def _shape(header: Header, format: FormatInfo) -> Texture:
    if header.faces not in (1, 6):
        raise FileFormatError(f"it has {header.faces} faces, not 1 or 6")
    if header.depth and not header.height:
        raise FileFormatError("it has a depth but no height")
    if header.depth and header.layers:
        raise UnsupportedError("it is an array of 3D images, which Vulkan does not have")
    size = (header.width, max(header.height, 1), max(header.depth, 1))
    dimensions = 3 if header.depth else 2 if header.height else 1
    layers = max(header.layers, 1) * header.faces
    texture = Texture(
        format, size, dimensions, layers, header.faces == 6, header.layers > 0, wants_mips=not header.mips
    )
    check_shape(texture)
    if header.mips > full_mips(size):
        raise FileFormatError(f"it claims {header.mips} mips, and its size allows {full_mips(size)}")
    return texture


def _streams(data: bytes, header: Header, texture: Texture) -> list[memoryview]:
    """Each level's bytes as they are in the file."""
    sizes = [texture.blocks(mip) * dfd.block_bytes(texture.format) for mip in range(max(header.mips, 1))]
    index = LEVEL.iter_unpack(section(data, HEADER.size, LEVEL.size * len(sizes), "the level index"))
    streams = []
    for mip, (start, length, unpacked) in enumerate(index):
        streams.append(section(data, start, length, f"mip {mip}"))
        claimed = length if header.scheme == PLAIN else unpacked
        if header.scheme != BASIS_LZ and claimed != sizes[mip]:
            raise FileFormatError(f"mip {mip} has {claimed} bytes, and its size and format need {sizes[mip]}")
    check_bytes(sum(sizes), len(data))
    return streams


def _keys(data: memoryview) -> dict[bytes, bytes]:
    keys: dict[bytes, bytes] = {}
    start = 0
    for _ in range(MAX_KEYS):
        if start + 4 > len(data):
            return keys
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        if end > len(data):
            raise FileFormatError("a key runs past the end of the keys")
        key, _, value = bytes(data[start + 4 : end]).partition(b"\0")
        keys[key] = value
        start = end + -end % 4
    raise FileFormatError(f"it has more keys than the limit of {MAX_KEYS}")


def _text(keys: dict[bytes, bytes], key: str, pattern: str) -> str:
    value = keys.get(key.encode(), b"").rstrip(b"\0").decode("latin-1")
    if value and not re.fullmatch(pattern, value):
        raise FileFormatError(f"its {key} is {value[:20]!r}, which is not of the form {pattern}")
    return value


def _unpack(stream: memoryview, scheme: int, size: int, mip: int) -> bytes | memoryview:
    if scheme == PLAIN:
        return stream
    import zstandard

    try:  # asking for one byte more finds a stream that is too long, and makes it read its checksum
        if scheme == ZSTD:
            unpacked = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True).read(size + 1)
        else:
            unpacked = zlib.decompressobj().decompress(stream, size + 1)
    except (zstandard.ZstdError, zlib.error) as error:
        raise FileFormatError(f"mip {mip} is damaged ({error})") from None
    if len(unpacked) != size:
        raise FileFormatError(
            f"mip {mip} unpacks to {'more' if len(unpacked) > size else 'less'} than its {size} bytes"
        )
    return unpacked


def _without_zlib(data: bytes, header: Header, streams: list[memoryview], texture: Texture) -> bytes:
    """The file with its levels unpacked at its end, for the Basis transcoder, which knows only zstd."""
    head, levels, end = HEADER.pack(*header._replace(scheme=PLAIN)), [], len(data)
    for mip, stream in enumerate(streams):
        size = texture.blocks(mip) * texture.format.block_bytes
        levels.append(_unpack(stream, ZLIB, size, mip))
        head += LEVEL.pack(end, size, size)
        end += size
    return b"".join([head, data[len(head) :], *levels])


def _add_level(texture: Texture, stored: Array) -> None:
    format = texture.format
    if format.format in dfd.DEPTH_STENCIL:
        _, depth_at, stencil_at = dfd.DEPTH_STENCIL[format.format]
        texture.stencil = [*(texture.stencil or []), stored[..., stencil_at, None]]
        width = format.components[0][1] // 8
        depth = np.zeros((*stored.shape[:3], format.dtype.itemsize), np.uint8)
        depth[..., :width] = stored[..., depth_at : depth_at + width]
        stored = depth
    texture.levels.append(stored.view(format.dtype))


def check_allowed(format: FormatInfo, size: Size) -> None:
    """Refuses to write what the specification prohibits."""
    if format.numeric.endswith("scaled"):
        instead = format.format.replace("scaled", "int")
        raise UsageError(f"KTX2 prohibits {format}. Use {instead}, which has the same bits, or a float format.")
    if size[2] > 1 and not format.is_color:
        raise UsageError(f"KTX2 prohibits 3D images of {format}. Use a colour format, or an array.")


def encode(texture: Texture, zstd: int = 0) -> Iterator[bytes | memoryview]:
    """The parts of a file, in order. `zstd` is a level of supercompression, or 0 for none."""
    format, mips = texture.format, len(texture.levels)
    # The specification has no blocks in 1D, and no depth or stencil in 3D, even of one slice.
    dimensions = min(max(texture.dimensions, 2 if format.compression else 1), 3 if format.is_color else 2)
    descriptor = dfd.build(format)
    entries = {"KTXorientation": "rdi"[:dimensions], "KTXswizzle": texture.swizzle, "KTXwriter": "Pumice"}
    pairs = [f"{key}\0{value}\0".encode() for key, value in entries.items() if value != "rgba"]
    keys = b"".join(struct.pack("<I", len(pair)) + pair + bytes(-len(pair) % 4) for pair in pairs)
    dfd_start = HEADER.size + LEVEL.size * mips
    keys_start = dfd_start + len(descriptor)

    # The smallest level comes first, so that a reader can show something while the rest arrives.
    packed = [_packed(_stored_level(texture, mip), zstd) for mip in range(mips)] if zstd else []
    end, index, gaps = keys_start + len(keys), b"", {}
    for mip in reversed(range(mips)):
        gaps[mip] = 0 if zstd else -end % math.lcm(dfd.block_bytes(format), 4)
        length = texture.blocks(mip) * dfd.block_bytes(format)
        stored = len(packed[mip]) if zstd else length
        index = LEVEL.pack(end + gaps[mip], stored, length) + index
        end += gaps[mip] + stored

    faces = 6 if texture.cube else 1
    size = [side if axis < dimensions else 0 for axis, side in enumerate(texture.size)]
    layers = texture.layers // faces if texture.array or texture.layers > faces else 0
    shape = (*size, layers, faces, 0 if texture.wants_mips and mips == 1 and not format.compression else mips)
    places = (dfd_start, len(descriptor), keys_start, len(keys), 0, 0)
    header = HEADER.pack(SIGNATURE, format.value, format.dtype.itemsize, *shape, ZSTD if zstd else PLAIN, *places)
    yield header + index + descriptor + keys
    for mip, gap in gaps.items():
        yield bytes(gap)
        yield packed[mip] if zstd else _stored_level(texture, mip).data


def _packed(stored: Array, level: int) -> bytes:
    import zstandard

    return zstandard.ZstdCompressor(level, write_checksum=True).compress(stored.data)


def _stored_level(texture: Texture, mip: int) -> Array:
    format = texture.format
    stored = np.ascontiguousarray(texture.levels[mip]).view(np.uint8)
    if texture.stencil:
        size, depth_at, stencil_at = dfd.DEPTH_STENCIL[format.format]
        width = format.components[0][1] // 8
        both = np.zeros((*stored.shape[:3], size), np.uint8)
        both[..., depth_at : depth_at + width] = stored[..., :width]
        both[..., stencil_at, None] = texture.stencil[mip]
        return both
    return stored
