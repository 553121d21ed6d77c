import io

import numpy as np
import pytest
from PIL import Image

from files.builders import noise, random_texture, sampled, texture_of, written
from pumice import files
from pumice.errors import UsageError
from pumice.formats import Format, info

PIXELS = np.frombuffer(noise(9 * 13 * 4), np.uint8).reshape(9, 13, 4)
TEXTURE = texture_of("r8g8b8a8_srgb", PIXELS)


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize("shape", [{}, {"layers": 2, "array": True}], ids=["legacy", "dx10"])
def test_every_format_that_dds_can_hold_samples_the_same(shape):
    for format in map(info, Format):
        texture = random_texture(format.format, **shape)
        if format.format.startswith(("etc2", "eac")) or format.compression == "ASTC HDR" or format.dtype.itemsize == 8:
            with pytest.raises(UsageError, match="DDS has no"):
                written(texture, "dds")
            continue
        back = files.read(written(texture, "dds"))
        assert (back.layers, len(back.levels)) == (texture.layers, 3), format
        np.testing.assert_allclose(sampled(back), sampled(texture), rtol=0, atol=0.005, err_msg=str(format))
        assert not texture.stencil or all(map(np.array_equal, back.stencil, texture.stencil))


@pytest.mark.parametrize("format", ["r8g8b8a8_unorm", "bc7_srgb_block", "bc3_srgb_block"])
@pytest.mark.parametrize(
    "shape",
    [
        {"size": (9, 1, 1), "dimensions": 1},
        {"size": (5, 3, 9), "dimensions": 3},
        {"size": (5, 6, 1), "layers": 3, "array": True},
        {"size": (5, 5, 1), "layers": 6, "cube": True},
        {"size": (5, 5, 1), "layers": 12, "cube": True, "array": True},
    ],
)
def test_every_shape_round_trips_in_dds(format, shape):
    texture = random_texture(format, **shape)
    back = files.read(written(texture, "dds"))
    assert {name: getattr(back, name) for name in [*shape, "format"]} == shape | {"format": info(format)}
    assert [level.tobytes() for level in back.levels] == [level.tobytes() for level in texture.levels]


@pytest.mark.parametrize(
    ("format", "swizzle"),
    [
        ("r8_srgb", "rrr1"),
        ("r8_unorm", "rrr1"),
        ("r8g8_unorm", "rrrg"),
        ("r16_sfloat", "rrr1"),
        ("r8g8b8a8_unorm", "ab0r"),
        ("bc7_srgb_block", "rgb1"),
    ],
)
def test_dds_keeps_what_a_swizzle_samples(format, swizzle):
    texture = random_texture(format, swizzle=swizzle)
    np.testing.assert_array_equal(sampled(written(texture, "dds")), sampled(texture))


FOR_PILLOW = [
    f"{name}_{numeric}_block" for name in ("bc1_rgb", "bc1_rgba", "bc2", "bc3", "bc7") for numeric in ("unorm", "srgb")
]
FOR_PILLOW += [
    "bc4_unorm_block",
    "bc5_unorm_block",
    "r8g8b8a8_srgb",
    "r8g8b8a8_unorm",
    "b8g8r8a8_unorm",
    "r8g8b8_unorm",
]


@pytest.mark.parametrize("format", FOR_PILLOW)
def test_pillow_reads_our_dds(format):
    data = written(files.convert(files.with_mips(TEXTURE), format), "dds")
    theirs = np.atleast_3d(opened(data))
    np.testing.assert_allclose(sampled(data, srgb=False)[..., : theirs.shape[2]] * 255, theirs, atol=1.01)
    assert files.read(data).format.numeric == info(format).numeric


@pytest.mark.parametrize("container", ["png", "tiff", "webp", "dds"])
def test_lossless_containers_lose_nothing(container, tmp_path):
    files.write(tmp_path / f"a.{container}", TEXTURE)
    assert np.array_equal(Image.open(tmp_path / f"a.{container}"), PIXELS)
    assert np.array_equal(files.read(tmp_path / f"a.{container}").levels[0][0], PIXELS)


@pytest.mark.parametrize("format", ["r16g16b16a16_unorm", "r32g32b32a32_sfloat", "r16_sfloat", "r16_unorm"])
def test_tiff_keeps_depth_and_range(format):
    texture = random_texture(format, swizzle="rgba" if "a16" in format or "a32" in format else "rrr1")
    np.testing.assert_array_equal(files.read(written(texture, "tiff")).levels[0], texture.levels[0])


@pytest.mark.parametrize(
    "pixels",
    [np.tile(PIXELS, (60, 9, 1)), np.frombuffer(noise(520 * 36), np.uint8).reshape(520, 9, 4)],
    ids=["tiles", "noise"],
)
def test_a_tall_png(pixels):
    data = written(texture_of("r8g8b8a8_srgb", pixels), "png")
    assert np.array_equal(opened(data), pixels)
    assert len(data) < 25_000


@pytest.mark.parametrize("container", ["jpeg", "webp"])
def test_quality(container):
    low, high = (written(TEXTURE, container, quality=quality) for quality in (10, 100))
    assert len(low) < len(high) and opened(low).format == container.upper()


@pytest.mark.parametrize(
    ("format", "srgb", "code"),
    [
        ("r32g32b32a32_sfloat", None, 124),
        ("r32g32b32a32_sfloat", False, 51),
        ("r8g8b8a8_unorm", None, 51),
        ("r8g8b8a8_unorm", True, 124),
        ("r8g8b8a8_srgb", True, 124),
        ("r8g8b8a8_srgb", False, 51),
    ],
)
def test_srgb_says_whether_the_file_has_the_curve(format, srgb, code):
    texture = texture_of(format, files.from_float([[[0.2] * 4]], format))
    assert opened(written(texture, "png", srgb=srgb)).getpixel((0, 0)) == (code, code, code, 51)


@pytest.mark.parametrize("format", ["r8g8b8a8_srgb", "r16g16b16a16_sfloat", "b8g8r8a8_unorm"])
@pytest.mark.parametrize("container", ["png", "exr", "ktx2"])
def test_premultiplied_colour_is_divided_in_linear_light(format, container):
    texture = texture_of(format, files.from_float([[[0.2, 0.1, 0, 0.4], [0, 0, 0, 0]]], format))
    data = written(texture, container, premultiplied=True)
    back = sampled(data, srgb=False if format.endswith("unorm") else None)
    np.testing.assert_allclose(back[0], [[0.5, 0.25, 0, 0.4], [0, 0, 0, 0]], atol=0.01)


def test_an_open_file_gives_its_name_and_a_container_overrides_it(tmp_path):
    with (tmp_path / "a.webp").open("wb") as file:
        files.write(file, TEXTURE)
    files.write(tmp_path / "b.png", TEXTURE, container="JPG")
    assert (Image.open(tmp_path / "a.webp").format, Image.open(tmp_path / "b.png").format) == ("WEBP", "JPEG")


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, UsageError, "container="),
        ({"container": "pgn"}, UsageError, "Did you mean 'png'"),
        ({"container": "png", "quality": 90}, UsageError, "JPEG and WebP"),
        ({"container": "jpeg", "quality": 0.9}, TypeError, "quality"),
        ({"container": "jpeg", "quality": 101}, UsageError, "quality"),
        ({"container": "exr", "srgb": True}, UsageError, "linear"),
        ({"container": "ktx2", "srgb": False}, UsageError, "own format"),
        ({"container": "dds", "zstd": 3}, UsageError, "KTX2"),
        ({"container": "png", "premultiplied": "yes"}, TypeError, "premultiplied"),
    ],
)
def test_a_mistake_writes_nothing(options, error, cause):
    file = io.BytesIO()
    with pytest.raises(error, match=cause):
        files.write(file, TEXTURE, **options)
    assert not file.getvalue()


def test_a_text_file_and_too_wide_a_picture_are_refused():
    with pytest.raises(TypeError, match="'wb'"):
        files.write(io.StringIO(), TEXTURE, container="png")
    with pytest.raises(UsageError, match="16,383"):
        written(random_texture("r8_unorm", (16_384, 1, 1)), "webp")
