from dataclasses import replace

import numpy as np
import pytest

from files.builders import random_texture, texture_of
from pumice import files
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import Format, info

PLAIN = [format for format in map(info, Format) if not format.compression]


@pytest.mark.parametrize(
    ("format", "texel", "rgba"),
    [
        ("r8_unorm", [51], (0.2, 0, 0, 1)),
        ("a8_unorm", [51], (0, 0, 0, 0.2)),
        ("b8g8r8a8_srgb", [0, 255, 188, 51], (0.50289, 1, 0, 0.2)),
        ("r8g8_snorm", [-127, 127], (-1, 1, 0, 1)),
        ("r16g16_sscaled", [-300, 7], (-300, 7, 0, 1)),
        ("r32_uint", [4_000_000_001], (4_000_000_001, 0, 0, 1)),
        ("r5g6b5_unorm_pack16", [0xF800], (1, 0, 0, 1)),
        ("a1r5g5b5_unorm_pack16", [0x001F], (0, 0, 1, 0)),
        ("r4g4_unorm_pack8", [0x3F], (0.2, 1, 0, 1)),
        ("a2b10g10r10_sint_pack32", [3 << 30 | 5 << 10 | 0x3FE], (-2, 5, 0, -1)),
        ("b10g11r11_ufloat_pack32", [0x1C0 << 22 | 0x400 << 11 | 0x3E0], (1.5, 2, 0.5, 1)),
        ("e5b9g9r9_ufloat_pack32", [17 << 27 | 64 << 18 | 128 << 9 | 256], (2, 1, 0.5, 1)),
        ("x8_d24_unorm_pack32", [0xFFFFFF], (1, 0, 0, 1)),
        ("d24_unorm_s8_uint", [0x333333], (0.2, 0, 0, 1)),
    ],
)
def test_known_texels(format, texel, rgba):
    texels = np.array([texel], info(format).dtype)
    np.testing.assert_allclose(files.to_float(texels, info(format))[0], rgba, rtol=0, atol=1e-5)
    assert files.from_float(np.array([rgba]), info(format)).tolist() == [texel]


def test_values_survive_a_round_trip_in_every_format():
    for format in PLAIN:
        texels = random_texture(format.format, (32, 32, 1)).levels[0]
        values = files.to_float(texels >> 12 if format.is_integer and texels.itemsize == 8 else texels, format)
        again = files.to_float(files.from_float(values, format), format)
        np.testing.assert_array_equal(again, values, err_msg=str(format))


@pytest.mark.filterwarnings("error")
def test_values_out_of_range_are_clamped():
    values = np.repeat([[np.nan], [-np.inf], [-1e30], [1e30], [np.inf]], 4, axis=1)
    for format in PLAIN:
        nan, lowest, low, high, highest = files.to_float(files.from_float(values, format), format).T[
            3 if format.format == "a8_unorm" else 0
        ]
        assert lowest <= low <= 0 and 1 <= high <= highest, format
        assert nan == 0 or (np.isnan(nan) and format.numeric.endswith("float")), format


def test_the_undefined_byte_of_24_bit_depth_is_ignored():
    assert files.to_float(np.array([[0xAB000000]], np.uint32), info("d24_unorm_s8_uint"))[0, 0] == 0


def sampled(texture):
    rgba = files.to_float(texture.levels[0], texture.format)
    constants = np.broadcast_to(np.float32([0, 1]), (*rgba.shape[:-1], 2))
    return np.concatenate([rgba, constants], axis=-1)[..., ["rgba01".index(letter) for letter in texture.swizzle]]


@pytest.mark.parametrize("swizzle", ["rgba", "rrrg", "a0b1"])
def test_every_format_widens_to_one_that_samples_the_same(swizzle):
    def usable(format):
        return format.format.startswith(("r8g8b8a8", "r16g16b16a16", "r32g32b32a32", "d32", "r8_uint")) and (
            not format.numeric.endswith("scaled")
        )

    for format in PLAIN:
        texture = random_texture(format.format, swizzle=swizzle if format.is_color else "rgba")
        if format.dtype.itemsize < 8:
            wide = files.make_usable(texture, usable)
            assert usable(wide.format) and wide.format.is_integer == format.is_integer
            assert len(wide.levels) == 3 and wide.stencil is texture.stencil
            np.testing.assert_allclose(sampled(wide), sampled(texture), rtol=0, atol=0.005, err_msg=str(format))


def test_nothing_stands_in_for_64_bit_integers():
    with pytest.raises(UnsupportedError, match="r64_uint"):
        files.make_usable(random_texture("r64_uint"), lambda format: format.dtype.itemsize < 8)


def test_convert_keeps_light_not_codes():
    linear = files.convert(texture_of("r8g8b8a8_srgb", [[[188, 0, 255, 188]]]), info("b8g8r8a8_unorm"))
    assert linear.levels[0].ravel().tolist() == [255, 0, 128, 188]


def test_convert_applies_a_swizzle_only_where_there_is_room():
    grey = texture_of("r8_unorm", [[[51]]], swizzle="rrr1")
    wide, narrow = files.convert(grey, info("r8g8b8a8_unorm")), files.convert(grey, info("r16_unorm"))
    assert (wide.levels[0].ravel().tolist(), wide.swizzle) == ([51, 51, 51, 255], "rgba")
    assert (narrow.levels[0].ravel().tolist(), narrow.swizzle) == ([51 * 257], "rrr1")


def test_convert_covers_a_level_of_several_bands():
    texture = random_texture("r8_unorm", (301, 333, 1), layers=2)
    assert np.array_equal(files.convert(texture, info("r16_unorm")).levels[0], texture.levels[0] * np.uint16(257))


def test_a_narrow_format_takes_the_channels_that_are_sampled():
    narrow = files.convert(texture_of("r8g8b8a8_unorm", [[[1, 2, 3, 4]]], swizzle="ra01"), "r8g8_unorm")
    assert (narrow.levels[0].ravel().tolist(), narrow.swizzle) == ([1, 4], "rg01")
    assert files.convert(texture_of("r8g8_unorm", [[[1, 2]]], swizzle="rrrg"), "r8_unorm").swizzle == "rrr1"


@pytest.mark.parametrize("source", ["b8g8r8a8_srgb", "r8g8_snorm", "r16g16b16a16_sfloat"])
def test_a_large_level_converts_as_its_rows_do(source):
    texture = random_texture(source, (300, 300, 1), swizzle="a1gr")
    expected = files.from_float(sampled(texture), "r16g16b16a16_unorm")
    assert np.array_equal(files.convert(texture, "r16g16b16a16_unorm").levels[0], expected)


GREY = texture_of("r8_unorm", [[[51]]])


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: files.convert(GREY, "bc7_srgb"), UsageError, "bc7_srgb_block"),
        (lambda: files.convert(GREY, 37), TypeError, "format"),
        (lambda: files.convert(GREY, "bc7_srgb_block", quality=0), UsageError, "quality"),
        (lambda: files.convert(np.zeros((2, 2)), "r8_unorm"), TypeError, "files.Texture"),
        (lambda: files.resize(GREY, 2.5, 2), TypeError, "width"),
        (lambda: files.resize(GREY, 2, 0), UsageError, "height"),
        (lambda: files.with_mips("a.png"), TypeError, "files.Texture"),
        (lambda: files.with_mips(GREY, alpha=128), UsageError, "alpha"),
        (lambda: files.with_mips(GREY, normals="yes"), TypeError, "normals"),
        (lambda: files.with_mips(files.Texture("r8_unorm", (4, 4, 1))), UsageError, "levels"),
        (lambda: files.decode(files.Texture("r8_unorm", (4, 4), levels=GREY.levels)), UsageError, "depth"),
        (lambda: files.decode(replace(GREY, cube=True)), UsageError, "six"),
        (lambda: files.encode_png(replace(GREY, swizzle="xyz")), UsageError, "swizzle"),
        (lambda: files.make_usable(GREY, "r8_unorm"), TypeError, "function"),
        (lambda: files.to_float(np.zeros((2, 3), "u1"), "r8_unorm"), UsageError, "uint8"),
        (lambda: files.to_float(np.zeros((2, 8), "u1"), "bc4_unorm_block"), UsageError, "blocks"),
        (lambda: files.from_float(np.zeros((2, 3)), "r8_unorm"), UsageError, "4"),
        (lambda: files.read(3), TypeError, "path"),
        (lambda: files.read(b"", srgb="no"), TypeError, "srgb"),
        (lambda: files.read(b"", channels=3), TypeError, "channels"),
        (lambda: files.write(GREY, "a.png"), TypeError, "path"),
    ],
)
def test_arguments_are_checked(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
