import tracemalloc

import numpy as np
import pytest
from PIL import Image

from files.builders import noise, random_texture, sampled, texture_of
from pumice import files
from pumice.errors import UsageError
from pumice.files import resampling
from pumice.formats import Format, info, mip_size


def values_of(texture):
    return [files.to_float(level, texture.format) for level in texture.levels]


def area_average(values, grid):
    """Repeats each texel until the new ones divide the axis evenly."""
    for axis, new in enumerate(grid):
        fine = values.astype(float).repeat(new, axis)
        values = fine.reshape(*fine.shape[:axis], new, -1, *fine.shape[axis + 1 :]).mean(axis + 1)
    return values


@pytest.mark.parametrize("shape", [{"size": (13, 6, 1), "layers": 2}, {"size": (5, 1, 7), "dimensions": 3}])
def test_mips_of_every_format_are_the_nearest_to_the_exact_average(shape):
    for format in map(info, Format):
        if format.compression or format.has_stencil:
            continue
        texture = files.Texture(format, **shape)
        start = np.random.default_rng(0).uniform(-0.2, 1, (*texture.grid(0), 4)) * (100 if format.is_integer else 1)
        texture.levels = [files.from_float(start, format)]
        exact, *mips = values_of(files.with_mips(texture))
        for mip, ours in enumerate(mips, 1):
            exact = area_average(exact, texture.grid(mip))
            nearest = files.to_float(files.from_float(exact, format), format)
            assert (abs(ours - exact) <= abs(nearest - exact) + 1e-4).all(), format


def test_large_integers_and_flat_colours_stay_exact():
    every_code = files.Texture(
        "r8_srgb", (5, 4, 1), layers=256, levels=[np.arange(256, dtype="u1").repeat(20).reshape(256, 4, 5, 1)]
    )
    for texture in every_code, texture_of("r32_uint", np.full((4, 5, 1), 4_000_000_001)):
        for level in files.with_mips(texture).levels + files.resize(texture, 3, 9).levels:
            assert (level == texture.levels[0][:, :1, :1]).all()


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (30, 3), (3, 90), (200, 2), (60, 40), (131, 97)])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_resizing_agrees_with_pillow(size, channels):
    y, x = np.mgrid[:40, :60]
    planes = [np.float32(2 + np.sin(x / 9 + index) * np.cos(y / 7)) for index in range(channels)]
    texture = texture_of("".join(f"{letter}32" for letter in "rgba"[:channels]) + "_sfloat", np.dstack(planes))
    theirs = np.dstack([Image.fromarray(plane).resize(size, Image.BICUBIC) for plane in planes])
    np.testing.assert_allclose(files.resize(texture, *size).levels[0][0], theirs, atol=0.015)  # Pillow overshoots


def test_a_bright_light_has_no_dark_ring():
    row = np.full((1, 20, 1), 0.1)
    row[0, 10] = 1000
    assert files.resize(texture_of("r32_sfloat", row), 50, 1).levels[0].min() == np.float32(0.1)


def test_grey_is_weighted_by_its_alpha():
    texture = texture_of("r8g8_unorm", [[[200, 255], [0, 0]]], swizzle="rrrg")
    np.testing.assert_allclose(files.resize(texture, 1, 1).levels[0].ravel(), (200, 128), atol=1)


def test_threads_change_nothing(monkeypatch):
    texture = random_texture("r8g8b8a8_srgb", (61, 45, 1), layers=3)
    del texture.levels[1:]
    alone = files.with_mips(texture).levels + files.resize(texture, 20, 17).levels
    monkeypatch.setattr(resampling, "LEAST_BAND", 100)
    monkeypatch.setattr(resampling, "CORES", 4)
    assert all(map(np.array_equal, files.with_mips(texture).levels + files.resize(texture, 20, 17).levels, alone))


def test_mips_take_little_more_memory_than_the_picture():
    texture = texture_of("r8g8b8a8_srgb", np.zeros((1024, 1024, 4), np.uint8))
    tracemalloc.start()
    try:
        files.with_mips(texture)
        assert tracemalloc.get_traced_memory()[1] < 2 * texture.levels[0].nbytes
    finally:
        tracemalloc.stop()


def foliage(share):
    """Green specks on transparent magenta."""
    leaves = np.frombuffer(noise(128 * 128), np.uint8).reshape(128, 128, 1) < share * 256
    return np.where(leaves, (0, 255, 0, 255), (255, 0, 255, 0))


@pytest.mark.parametrize("cutoff", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("format", ["r8g8b8a8_srgb", "r16g16b16a16_sfloat", "r4g4b4a4_unorm_pack16"])
def test_each_layer_keeps_its_coverage(format, cutoff):
    level = files.from_float(np.stack([foliage(0.2), foliage(0.7), foliage(0), foliage(1)]) / 255, format)
    first, *mips = values_of(
        files.with_mips(files.Texture(format, (128, 128, 1), layers=4, levels=[level]), alpha=cutoff)
    )
    wanted = (first[..., 3] >= cutoff).mean(axis=(1, 2))
    for values in mips:
        passes = values[..., 3] >= cutoff
        np.testing.assert_allclose(passes.mean(axis=(1, 2)), wanted, atol=0.51 / passes[0].size)
        assert values[passes][:, 0].max() < 0.01  # no magenta


@pytest.mark.parametrize(
    "format", ["r8g8b8a8_unorm", "b8g8r8a8_unorm", "r8g8b8a8_snorm", "r16g16b16a16_sfloat", "r8g8_unorm"]
)
def test_normals_keep_unit_length(format):
    vectors = np.random.default_rng(0).normal((0.5, 0, 1), 0.6, (32, 32, 3))
    vectors[..., 2] = abs(vectors[..., 2])
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    scale, shift = (0.5, 0.5) if format.endswith("unorm") else (1, 0)
    texture = texture_of(format, files.from_float(np.dstack([vectors * scale + shift, np.ones((32, 32))]), format))
    count = min(texture.format.channels, 3)
    for mip, values in enumerate(values_of(files.with_mips(texture, normals=True))[1:], 1):
        mean = area_average(vectors[None], (1, *mip_size((32, 32, 1), mip)[:2]))
        unit = mean / np.linalg.norm(mean, axis=3, keepdims=True)
        np.testing.assert_allclose((values[..., :count] - shift) / scale, unit[..., :count], atol=0.03)


def test_normals_that_cancel_point_up():
    texture = files.with_mips(texture_of("r8g8b8a8_snorm", [[[127, 0, 0, 127], [-127, 0, 0, 127]]]), normals=True)
    assert texture.levels[1].ravel().tolist() == [0, 0, 127, 127]
    assert sampled(texture)[0, 0, 0] == 1


def test_srgb_is_no_normal_map():
    with pytest.raises(UsageError, match="srgb=False"):
        files.with_mips(random_texture("r8g8b8a8_srgb"), normals=True)
