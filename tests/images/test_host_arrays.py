"""Arrays as people have them."""

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

from pumice import UsageError

NOISE = np.random.default_rng(0).integers(0, 256, (6, 7, 4), np.uint8)


def test_floats_take_the_width_of_the_format(gpu):
    values = NOISE / 7
    image = gpu.image(values)
    assert image.format == "r32g32b32a32_sfloat" and np.array_equal(image.read(), values.astype("f4"))
    half = gpu.image(values[..., :3], "r16g16b16a16_sfloat")
    assert np.array_equal(half.read(), np.dstack([values[..., :3], np.ones((6, 7))]).astype("f2"))
    with gpu.commands() as cmd:
        cmd.write(image, values.astype("f2"))
    assert np.array_equal(image.read(), values.astype("f2"))
    assert gpu.image(np.array([[0.25, 1.0]]), "d32_sfloat").read().tolist() == [[0.25, 1]]
    assert gpu.image(np.array([[0, 1.0]]), "d16_unorm").read().tolist() == [[0, 1]]
    assert gpu.stream(values).result().format == image.format


def test_a_float_that_would_become_infinite_is_refused(gpu):
    image = gpu.image(np.array([[np.inf, np.nan]]), "r16_sfloat")
    with pytest.raises(UsageError, match="holds up to 65504"):
        image.write(np.array([[1, 70000.0]]))
    assert np.array_equal(image.read(), [[np.inf, np.nan]], equal_nan=True)


def test_bool_is_0_or_255(gpu):
    mask = NOISE[..., 0] > 128
    image = gpu.image(mask)
    assert image.format == "r8_unorm" and np.array_equal(image.read(), mask * 255)
    image.write(~mask[::-1])
    assert np.array_equal(image.read(), ~mask[::-1] * 255)


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "P", "PA", "LA", "CMYK", "YCbCr", "HSV", "RGBa", "RGBX"])
def test_pillow_colour(gpu, mode):
    picture = PIL.Image.fromarray(NOISE if mode in ("RGBA", "LA", "RGBa") else NOISE[..., :3]).convert(mode)
    expected = np.asarray((picture.convert("RGB") if mode in ("HSV", "RGBX") else picture).convert("RGBA"))
    for image in gpu.image(picture), gpu.stream(picture).result():
        assert image.format == "r8g8b8a8_srgb" and np.array_equal(image.read(), expected)
    other = gpu.image(picture.size, "b8g8r8a8_unorm")
    other.write(picture)
    assert np.array_equal(other.read(channels="rgba"), expected)


def test_pillow_grey_and_transparency(gpu):
    grey = NOISE[..., 0]
    for array in grey, grey > 9, grey * np.uint16(200), grey * np.int32(-9), grey / np.float32(3):
        assert np.array_equal(gpu.image(PIL.Image.fromarray(array)).read(), gpu.image(array).read())
    picture = PIL.Image.fromarray(grey)
    assert np.array_equal(gpu.image(picture, "r8g8b8a8_srgb").read(), picture.convert("RGBA"))
    picture.info["transparency"] = int(grey[0, 0])
    assert gpu.image(picture).read()[0, :2, 3].tolist() == [0, 255]


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
@pytest.mark.parametrize("channels", ["rgb", "bgr", "abgr", "ga", "b", "rrr"])
def test_channels_in_any_order_are_tight(gpu, dtype, channels):
    expected = NOISE.astype(dtype)[..., ["rgba".index(letter) for letter in channels]].squeeze()
    image = gpu.image(NOISE.astype(dtype))
    strided = np.zeros((6, 14, *expected.shape[2:]), dtype)[:, ::2]
    assert np.array_equal(image.read(channels=channels, out=strided), expected)
    for found in image.read(channels=channels), image.read_async(channels=channels).result():
        assert np.array_equal(found, expected) and found.flags.c_contiguous and found.dtype == dtype


def test_channels_of_a_picture_that_threads_share(gpu):
    picture = np.random.default_rng(1).integers(0, 1 << 16, (301, 299, 2), np.uint16)
    found = gpu.image(picture).read(channels="gar")
    assert np.array_equal(found[..., [2, 0]], picture)
    assert (found[..., 1] == 65535).all()


def test_channels_go_by_name_as_a_shader_sees_them(gpu):
    assert np.array_equal(gpu.image(NOISE, "b8g8r8a8_unorm").read(channels="rgb"), NOISE[..., 2::-1])
    grey = gpu.image(NOISE[..., 0])
    assert (
        grey.view(swizzle="rr01").read(channels="gba")
        == np.dstack([NOISE[..., 0], 0 * NOISE[..., 0], 255 | NOISE[..., 0]])
    ).all()
    for image, channels, words in [
        (grey, "rgb", "has no 'g'"),
        (grey, "xyz", "one to four of r, g, b and a"),
        (gpu.image((4, 4), "d32_sfloat"), "r", "no separate colour channels"),
        (gpu.image((4, 4), "a2b10g10r10_unorm_pack32"), "r", "no separate colour channels"),
    ]:
        with pytest.raises(UsageError, match=words):
            image.read(channels=channels)


@pytest.mark.parametrize("format", [None, "r32g32b32a32_sfloat"])
@pytest.mark.parametrize(
    ("shape", "words"),
    [((3, 8, 9), r"transpose\(1, 2, 0\)"), ((2, 3, 8, 9), r"transpose\(0, 2, 3, 1\)"), ((8, 8, 9), 'kind="3d"')],
)
def test_other_layouts_are_named(gpu, shape, words, format):
    with pytest.raises(UsageError, match=words):
        gpu.image(np.zeros(shape, np.float32), format)


def test_write_names_the_transpose(gpu):
    for shape, words in ((3, 8, 9), r"transpose\(1, 2, 0\)"), ((9, 8, 4), r"swapaxes\(0, 1\)"):
        with pytest.raises(UsageError, match=words):
            gpu.image((9, 8)).write(np.zeros(shape, np.uint8))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("rgba16float", "r16g16b16a16_sfloat"),
        ("rgba8unorm", "r8g8b8a8_unorm"),
        ("bgra8unorm-srgb", "b8g8r8a8_srgb"),
        ("rg32uint", "r32g32_uint"),
        ("GL_RGBA32F", "r32g32b32a32_sfloat"),
        ("rgba8", "r8g8b8a8_unorm"),
        ("r16g16_float", "r16g16_sfloat"),
        ("depth32float", "d32_sfloat"),
        ("depth24plus-stencil8", "d24_unorm_s8_uint"),
        ("bc7-rgba-unorm-srgb", "bc7_srgb_block"),
        ("bc1-rgba-unorm", "bc1_rgba_unorm_block"),
    ],
)
def test_other_apis_formats_get_the_right_suggestion(gpu, theirs, ours):
    with pytest.raises(UsageError, match=f"Did you mean '{ours}'"):
        gpu.image((4, 4), theirs)


def test_other_apis_sampler_options_get_the_right_suggestion(gpu):
    for theirs, ours in ("reflect", "mirrored_repeat"), ("wrap", "repeat"), ("nearest", "clamp_to_edge"):
        with pytest.raises(UsageError, match=f"Did you mean '{ours}'"):
            gpu.sampler(address=theirs)
    with pytest.raises(UsageError, match="Did you mean 'nearest'"):
        gpu.sampler("point")


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (301, 523)])
def test_doubles_and_bools_are_converted_as_numpy_would(gpu, shape):
    random = np.random.default_rng(1)
    doubles = random.choice([np.nan, np.inf, -np.inf, 1e-50, -3e38, *random.normal(size=200)], shape)
    assert_array_equal(gpu.image(doubles[::-1]).read(), doubles[::-1].astype(np.float32))
    for corner in (0, 0), (-1, -1):
        large = doubles.copy()
        large[corner] = -4e38
        with pytest.raises(UsageError, match=r"the array has 4e\+38"):
            gpu.image(large)
    codes = random.choice(np.uint8([0, 1, 128, 255]), shape)
    assert_array_equal(gpu.image(codes.view(bool)).read(), np.where(codes, 255, 0))
