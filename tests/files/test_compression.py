import io

import ispc_texcomp
import numpy as np
import pytest
from PIL import Image

from files.builders import noise, random_texture, sampled, texture_of, written
from pumice import files
from pumice.errors import UnsupportedError
from pumice.files import compression
from pumice.formats import Format, info

ENCODED = [name for name in Format if name.startswith(("bc", "astc_4x4", "astc_10x6")) and name != "bc6h_sfloat_block"]


def photo(width, height):
    """Opaque RGBA whose channels go together, with some grain."""
    seeds = np.frombuffer(noise(5 * 5 * 3), np.uint8).reshape(5, 5, 3) // 4
    colour = np.asarray(Image.fromarray(seeds + seeds[..., :1] * 2).resize((width, height), Image.BICUBIC))
    grain = np.frombuffer(noise(width * height), np.uint8).reshape(height, width, 1) // 64
    return np.dstack([colour + grain, np.full((height, width), 255, np.uint8)])


def decibels(got, wanted, top=255):
    return 10 * np.log10(top**2 / np.mean((np.asarray(got, float) - wanted) ** 2))


@pytest.mark.parametrize("format", ENCODED)
def test_every_mip_and_layer_of_an_odd_size(format, monkeypatch):
    monkeypatch.setattr(compression, "BAND_BLOCKS", 50)
    plain = compression.plain_format(info(format))
    values = np.stack([photo(45, 38), photo(45, 38)[::-1]]) / 255
    values = values * 2 - 1 if plain.numeric == "snorm" else values
    texture = files.with_mips(files.Texture(plain, (45, 38, 1), layers=2, levels=[files.from_float(values, plain)]))
    packed = files.convert(texture, format)
    assert packed.format is info(format)
    pairs = zip(files.decode(packed).levels, texture.levels, strict=True)
    errors = [abs(files.to_float(ours, plain) - files.to_float(exact, plain)).mean() for ours, exact in pairs]
    assert errors[0] < 0.02 and errors[-1] < 0.01 and max(errors) < 0.07


def test_bc7_is_as_good_as_its_encoder_and_stays_opaque():
    pixels = photo(128, 128)
    settings = ispc_texcomp.BC7EncSettings.from_profile("slow")
    alone = ispc_texcomp.compress_blocks_bc7(ispc_texcomp.RGBASurface(pixels.tobytes(), 128, 128), settings)
    theirs = Image.frombytes("RGBA", (128, 128), alone, "bcn", 7)
    ours = np.asarray(
        Image.open(io.BytesIO(written(files.convert(texture_of("r8g8b8a8_srgb", pixels), "bc7_srgb_block"), "dds")))
    )
    assert decibels(ours[..., :3], pixels[..., :3]) > decibels(theirs.convert("RGB"), pixels[..., :3]) - 0.5
    assert (ours[..., 3] == 255).all()


@pytest.mark.parametrize("format", ["bc7_unorm_block", "astc_6x6_unorm_block"])
def test_quality_buys_precision(format):
    texture = texture_of("r8g8b8a8_unorm", photo(48, 48))
    quick, careful = (
        decibels(sampled(files.convert(texture, format, quality=q)), sampled(texture), 1) for q in (1, 100)
    )
    assert careful > quick


@pytest.mark.parametrize(
    ("format", "error"),
    [("bc2_unorm_block", 8), ("bc3_unorm_block", 4), ("bc7_unorm_block", 12), ("astc_4x4_unorm_block", 12)],
)
def test_alpha_is_kept(format, error):
    pixels = photo(64, 64)
    pixels[..., 3] = np.arange(64) * 4
    assert (
        abs(sampled(files.convert(texture_of("r8g8b8a8_unorm", pixels), format))[..., 3] * 255 - pixels[..., 3]).max()
        <= error + 0.01
    )


def test_bc1_has_holes_exactly_where_alpha_is_low():
    pixels = photo(64, 64)
    pixels[:16] = (90, 90, 90, 255)  # equal ends, which also mean three colours
    holes = np.frombuffer(noise(64 * 64), np.uint8).reshape(64, 64) < np.arange(64) * 5 - 40
    pixels[holes] = (255, 0, 255, 127)
    ours = sampled(files.convert(texture_of("r8g8b8a8_unorm", pixels), "bc1_rgba_unorm_block")) * 255
    assert np.array_equal(ours[..., 3] == 0, holes)
    assert decibels(ours[~holes][:, :3], pixels[~holes][:, :3]) > 34


def test_signed_blocks_reach_both_ends():
    texels = np.resize(np.int8([-128, -127, 0, 127]), (4, 4, 1))
    assert sampled(files.convert(texture_of("r8_snorm", texels), "bc4_snorm_block"))[0, [0, 1, 3], 0].tolist() == [
        -1,
        -1,
        1,
    ]


@pytest.mark.parametrize("format", ["bc6h_ufloat_block", "astc_4x4_sfloat_block"])
@pytest.mark.parametrize(("value", "stored"), [(1000, 1000), (-5, 0), (np.nan, 0), (np.inf, 65504), (1e9, 65504)])
def test_hdr_blocks_keep_what_they_can(format, value, stored):
    texture = texture_of("r32g32b32a32_sfloat", np.full((4, 4, 4), (value, value, value, 1)))
    np.testing.assert_allclose(sampled(files.convert(texture, format))[1, 1], [stored] * 3 + [1], rtol=0.02, atol=1e-3)


def test_grey_stays_grey():
    grey = texture_of("r8_unorm", np.full((4, 4, 1), 51), swizzle="rrr1")
    for format in ("bc4_unorm_block", "bc7_unorm_block"):
        np.testing.assert_allclose(sampled(files.convert(grey, format))[0, 0], (0.2, 0.2, 0.2, 1), atol=0.005)


@pytest.mark.parametrize("format", ["etc2_r8g8b8_unorm_block", "bc6h_sfloat_block"])
def test_a_format_with_no_encoder_is_named(format):
    with pytest.raises(UnsupportedError, match=f"no encoder for {format}"):
        files.convert(random_texture("r8_unorm"), format)
