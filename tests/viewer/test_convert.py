"""`pumice convert` and `pumice info FILE`, which need no GPU."""

import numpy as np
import pytest
from PIL import Image

from pumice import files
from pumice.cli import main
from pumice.formats import info
from support.models import Model, png


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def convert(tmp_path):
    def run(pixels, output, *options):
        (tmp_path / "照 片.png").write_bytes(png(pixels))
        assert main(["convert", "照 片.png", output, *options]) == 0
        return files.read(output)

    return run


def stripes(width, height=8):
    return np.broadcast_to(np.arange(width)[:, None] % 2 * 255, (height, width, 3))


def test_a_plain_conversion_is_exact_and_says_where_it_wrote(convert, tmp_path, capsys):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 4))
    assert np.array_equal(convert(pixels, "纹 理.ktx2").levels[0][0], pixels)
    assert str(tmp_path / "纹 理.ktx2") in capsys.readouterr().out


@pytest.mark.parametrize(("options", "grey"), [([], 188), (["--linear"], 128)])
def test_mips_are_averaged_in_linear_light(convert, options, grey):
    texture = convert(stripes(16), "out.ktx2", "--mips", *options)
    assert [level.shape[1:3] for level in texture.levels] == [(8, 16), (4, 8), (2, 4), (1, 2), (1, 1)]
    assert all(np.allclose(level[..., :3], grey, atol=1) for level in texture.levels[1:])


def test_odd_mips_lose_no_column(convert):
    pixels = np.zeros((5, 5, 3))
    pixels[:, 2] = 255
    assert convert(pixels, "out.ktx2", "--mips", "--linear").levels[-1].ravel().tolist() == [51, 51, 51, 255]


@pytest.mark.parametrize("width", [7, 100, 257])
def test_shrinking_does_not_alias(convert, width):
    level = convert(stripes(1000), "out.png", "--size", f"{width}x3").levels[0]
    assert level.shape == (1, 3, width, 4)
    assert np.allclose(level[:, :, 1:-1, :3], 188, atol=2)


def test_resizing_agrees_with_another_library(convert):
    y, x = np.mgrid[:40, :60]
    pixels = (128 + 100 * np.sin(x / 5) * np.cos(y / 7)).astype(np.uint8)
    level = convert(pixels, "out.png", "--size", "23x90", "--linear").levels[0]
    assert np.allclose(level[0, ..., 0], Image.fromarray(pixels).resize((23, 90), Image.BICUBIC), atol=2)


def test_transparent_texels_lend_no_colour(convert):
    texel = convert([[(255, 0, 0, 255), (0, 255, 0, 0)]], "out.png", "--size", "1x1").levels[0].ravel()
    assert np.allclose(texel, (255, 0, 0, 128), atol=1)


def test_an_infinite_texel_spoils_no_other():
    level = np.ones((1, 1, 15, 1), "f4")
    level[..., 0, :] = np.inf
    texture = files.Texture(info("r32_sfloat"), (15, 1, 1), levels=[level])
    for row in files.resize(texture, 7, 1).levels[0].ravel(), files.with_mips(texture).levels[1].ravel():
        assert row[0] > 1e30 and np.isfinite(row).all() and (row[3:] == 1).all()


def test_a_format_keeps_what_a_shader_samples(convert):
    texture = convert([[(188, 0, 255)]], "out.ktx2", "--format", "R16G16B16A16_SFLOAT")
    assert np.allclose(texture.levels[0].ravel(), (0.503, 0, 1, 1), atol=1e-3)


@pytest.mark.parametrize(("shape", "last"), [({"layers": 6, "cube": True}, range(6)), ({"dimensions": 3}, [2.5])])
def test_faces_stay_apart_and_slices_merge(shape, last):
    level = np.broadcast_to(np.arange(6, dtype="f4")[:, None, None, None], (6, 8, 8, 1))
    size = (8, 8, 1 if "cube" in shape else 6)
    files.write("in.ktx2", files.with_mips(files.Texture(info("r32_sfloat"), size, levels=[level], **shape)))
    assert main(["convert", "in.ktx2", "out.ktx2", "--size", "5x5"]) == 0
    texture = files.read("out.ktx2")
    assert texture.size[:2] == (5, 5)
    assert np.allclose(texture.levels[-1].ravel(), last)


def test_info_describes_textures_and_models(convert, tmp_path, capsys):
    convert(stripes(16), "out.ktx2", "--mips")
    model = Model()
    model.mesh()
    capsys.readouterr()
    assert main(["info", "out.ktx2", str(model.save(tmp_path / "a.glb"))]) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert all(fact in words for fact in ("16 × 8", "r8g8b8a8_srgb", "mips 5", "vertices 4"))
