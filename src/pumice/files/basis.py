"""Transcodes the Basis Universal payload of a KTX2 file whose header has been checked."""

import struct
from dataclasses import replace

import numpy as np

from pumice.errors import FileFormatError, UnsupportedError
from pumice.files import dfd
from pumice.files.texture import Texture, Usable, check_bytes
from pumice.formats import info

CODECS = {dfd.ETC1S: "Basis Universal ETC1S", dfd.UASTC: "Basis Universal UASTC"}

# The transcoder's targets and their formats, with the least loss first. UASTC is a subset of ASTC, and ETC1S of ETC.
ASTC, BC7, ETC2 = ("astc_4x4", "astc_4x4_{}_block"), ("bc7", "bc7_{}_block"), ("etc2", "etc2_r8g8b8a8_{}_block")
TARGETS = {dfd.UASTC: (ASTC, BC7, ETC2), dfd.ETC1S: (ETC2, BC7, ASTC)}

# The descriptor's channels when red is stored as the colour and green as the alpha.
RED_AND_GREEN = {dfd.ETC1S: (3, 4), dfd.UASTC: (5,)}

CODEBOOKS = struct.Struct("<2H4I")
SLICES = struct.Struct("<5I")


def check_slices(codebooks: memoryview, streams: list[memoryview], texture: Texture) -> None:
    """Checks BasisLZ's own offsets, which the transcoder adds up in 32 bits."""
    end = CODEBOOKS.size + SLICES.size * len(streams) * texture.layers
    if len(codebooks) < end or len(codebooks) < end + sum(CODEBOOKS.unpack_from(codebooks)[2:]):
        raise FileFormatError("its BasisLZ codebooks are cut off")
    for image, (_, *places) in enumerate(SLICES.iter_unpack(codebooks[CODEBOOKS.size : end])):
        mip = image // texture.layers
        if max(sum(places[:2]), sum(places[2:])) > len(streams[mip]):
            raise FileFormatError(f"a BasisLZ slice runs past the end of mip {mip}")


def transcode(data: bytes, texture: Texture, descriptor: dfd.Descriptor, srgb: bool, usable: Usable) -> Texture:
    """`texture` with its levels filled in, in the best usable block format or else as RGBA8."""
    try:
        import opengl_basisu
    except ImportError:
        raise UnsupportedError("it is Basis Universal, which needs an extra: pip install opengl-basisu") from None

    numeric = "srgb" if srgb else "unorm"
    targets = [(target, info(name.format(numeric))) for target, name in TARGETS[descriptor.model]]
    target, format = next((pair for pair in targets if usable(pair[1])), ("rgba8", info(f"r8g8b8a8_{numeric}")))
    texture = replace(texture, format=format, levels=[])
    if descriptor.channels == RED_AND_GREEN[descriptor.model]:
        texture.swizzle = "ra01" if texture.swizzle == "rgba" else texture.swizzle.replace("g", "a")
    faces = 6 if texture.cube else 1
    try:
        file = opengl_basisu.open(data)
        check_bytes(sum(map(texture.blocks, range(file.levels))) * format.block_bytes, len(data))
        for mip in range(file.levels):
            images = [file.transcode(target, mip, layer % faces, layer // faces) for layer in range(texture.layers)]
            texture.levels.append(np.stack([image.data for image in images]))
    except opengl_basisu.BasisuError as error:
        raise FileFormatError(f"its Basis Universal data is damaged ({error})") from None
    return texture
