"""The sheet of a texture file's mips, layers, faces and slices."""

import numpy as np
import pytest

from pumice import files, viewer
from pumice.formats import info


def areas(gpu, path, texture):
    """How many pixels of the sheet have each red value."""
    files.write(path, texture)
    pixels = viewer.render(gpu, [path], (240, 160)).read()
    return np.bincount(pixels[..., 0].ravel(), minlength=256)


@pytest.mark.parametrize("format", ["r8g8b8a8_srgb", "r8g8b8a8_unorm"])
@pytest.mark.parametrize(
    ("size", "shape"),
    [((8, 8, 1), {"layers": 6, "cube": True}), ((8, 4, 1), {"layers": 3}), ((8, 8, 4), {"dimensions": 3})],
)
def test_every_layer_and_mip_shows_its_own_codes(gpu, tmp_path, format, size, shape):
    texture = files.Texture(info(format), size, **shape)
    codes = iter(range(60, 250, 10))
    for mip in range(3):
        texture.levels.append(level := np.full((*texture.grid(mip), 4), 255, np.uint8))
        for layer in level:
            layer[..., 0] = next(codes)
    seen = areas(gpu, tmp_path / "a.ktx2", texture)
    for mip, level in enumerate(texture.levels):
        for code in level[:, 0, 0, 0]:
            assert seen[code - 1 : code + 2].sum() == pytest.approx(seen[59:62].sum() / 4**mip, rel=0.35)
    assert seen[59:62].sum() > 1000


@pytest.mark.parametrize(
    ("format", "values", "codes"),
    [
        ("r16_uint", [1000, 4000], [64, 255]),
        ("r8_snorm", [0, 127], [128, 255]),
        ("d32_sfloat", [0.25, 1], [64, 255]),
        ("d32_sfloat", [-3e38, 3e38], [0, 255]),
        ("r32_sfloat", [np.nan, 0.503], [0, 188]),
    ],
)
def test_numbers_get_a_brightness(gpu, tmp_path, format, values, codes):
    level = np.array(values, info(format).dtype).reshape(1, 1, 2, 1)
    seen = areas(gpu, tmp_path / "a.ktx2", files.Texture(info(format), (2, 1, 1), levels=[level]))
    assert all(seen[max(code - 1, 0) : code + 2].sum() > 5000 for code in codes)
