import io
from concurrent.futures import ThreadPoolExecutor

import astc_encoder as astc
import numpy as np
import pytest
import texture2ddecoder
from PIL import Image

from files.builders import dds, noise, random_texture, texture_of
from pumice import files
from pumice.formats import Format, info


def decoded(format, block):
    return files.decode(texture_of(format, [[list(block)]])).levels[0][0]


@pytest.mark.parametrize("dxgi", [71, 74, 77, 80, 83, 98])
def test_random_bc_blocks_decode_as_in_pillow(dxgi):
    blocks = np.frombuffer(noise(16 * 70 * 66), np.uint8).copy()
    if dxgi == 98:  # spread over the eight modes, and leave out the reserved one
        mode = np.arange(70 * 66) % 8
        blocks[::16] = (blocks[::16] | 1) << mode
    data = dds((277, 262), blocks.tobytes(), dxgi=dxgi)
    ours = files.decode(files.read(data)).levels[0][0]
    theirs = np.atleast_3d(Image.open(io.BytesIO(data)))[..., : ours.shape[-1]]
    np.testing.assert_allclose(ours, theirs, atol=0 if dxgi == 98 else 1)


def test_bc1_is_transparent_only_with_alpha():
    block = bytes([0, 0, 255, 255]) + b"\xff" * 4
    assert decoded("bc1_rgba_unorm_block", block)[0, 0].tolist() == [0, 0, 0, 0]
    assert decoded("bc1_rgb_unorm_block", block)[0, 0].tolist() == [0, 0, 0, 255]


def test_signed_bc4_keeps_its_sign():
    indices = sum(index << 3 * place for place, index in enumerate([0, 1, 2, 7])).to_bytes(6, "little")
    assert decoded("bc4_snorm_block", bytes([70, 256 - 70]) + indices)[0, :, 0].tolist() == [70, -70, 50, -50]
    assert decoded("bc4_snorm_block", bytes([128, 123]) + indices)[0, :, 0].tolist() == [-127, 123, -77, 127]


@pytest.mark.parametrize(("numeric", "end", "value"), [("ufloat", 1023, 65504), ("sfloat", 513, -65504)])
def test_bc6h_keeps_range_and_sign(numeric, end, value):
    block = (3 | end << 5).to_bytes(16, "little")  # the mode of one region and plain 10-bit ends
    assert decoded(f"bc6h_{numeric}_block", block)[2, 1].tolist() == [value, 0, 0, 1]


def test_eac_has_eleven_bits_and_agrees_with_its_eight_bit_kin():
    texture = random_texture("eac_r11g11_unorm_block", (64, 64, 1))
    theirs = np.frombuffer(texture2ddecoder.decode_eacrg(texture.levels[0].tobytes(), 64, 64), np.uint8)
    ours = files.decode(texture).levels[0][0]
    np.testing.assert_allclose(ours / 257, theirs.reshape(64, 64, 4)[..., [2, 1]], atol=1)
    assert len(np.unique(ours)) > 256


def test_signed_eac_keeps_its_sign():
    texels = decoded("eac_r11_snorm_block", bytes([256 - 100, 0x20, 0b111_011_00, 0, 0, 0, 0, 0]))[..., 0]
    assert np.rint(texels[:3, 0] / 32767 * 1023).tolist() == [-800 + 14 * 16, -1023, -800 - 3 * 16]


def test_etc2_colour_and_alpha():
    colour = bytes([0xFF, 0x88, 0x00, 0x00, 0, 0, 0, 0])
    assert decoded("etc2_r8g8b8_unorm_block", colour)[1, 1].tolist() == [255, 138, 2, 255]
    assert decoded("etc2_r8g8b8a8_srgb_block", bytes([103, 0x10]) + bytes(6) + colour)[1, 1].tolist() == [
        255,
        138,
        2,
        100,
    ]
    punched = decoded("etc2_r8g8b8a1_unorm_block", bytes([0x80, 0x80, 0x80, 0x00, 0, 1, 0, 0]))
    assert (punched[0, 0].tolist(), punched[1, 0].tolist()) == ([0, 0, 0, 0], [132, 132, 132, 255])


@pytest.mark.parametrize(("format", "scale"), [("astc_6x5_srgb_block", 1), ("astc_4x4_sfloat_block", 40)])
def test_astc_gives_back_what_was_compressed(format, scale):
    y, x = np.mgrid[:17, :23]
    pixels = np.stack([(x + y + 20) / 64 * scale] * 2 + [np.full(x.shape, 0.5), np.ones(x.shape)], -1).astype("f4")
    profile = astc.ASTCProfile.HDR if scale > 1 else astc.ASTCProfile.LDR_SRGB
    context = astc.ASTCContext(astc.ASTCConfig(profile, *info(format).block))
    data = context.compress(astc.ASTCImage(astc.ASTCType.F32, 23, 17, data=pixels.tobytes()), astc.ASTCSwizzle())
    texture = files.Texture(info(format), (23, 17, 1))
    texture.levels = [np.frombuffer(data, np.uint8).reshape(*texture.grid(0), 16)]
    np.testing.assert_allclose(files.decode(texture).levels[0][0] / (1 if scale > 1 else 255), pixels, rtol=0.1)


def test_any_bits_decode_in_every_block_format():
    for format in map(info, Format):
        if format.compression:
            plain = files.decode(random_texture(format.format, (61, 35, 1), layers=2))
            assert plain.format.numeric == format.numeric.replace("ufloat", "sfloat")
            assert [level.shape[:3] for level in plain.levels] == [plain.grid(mip) for mip in range(6)]


def test_threads_decode_astc_at_once():
    textures = [random_texture("astc_6x6_unorm_block", (600 + 6 * index, 300, 1)) for index in range(8)]
    expected = [files.decode(texture).levels[0] for texture in textures]
    with ThreadPoolExecutor(4) as pool:
        for index, plain in enumerate(pool.map(files.decode, textures * 5)):
            np.testing.assert_array_equal(plain.levels[0], expected[index % 8])


KEEPS_TEXTURES = """
from files import builders
from pumice import files
from support.memory import resident

def load(times):
    samples = [*builders.dds_samples(), *builders.ktx2_samples()]
    return [files.read(data, usable=lambda format: not format.compression) for data in samples * times]

early = load(5)
before = resident()
late = load(50)
print(resident() - before)
"""


def test_decoders_leave_no_holes_in_the_heap(run_script):
    """In a new process, whose heap has no free room to hide growth in."""
    assert int(run_script(KEEPS_TEXTURES).stdout) < 16 << 20
