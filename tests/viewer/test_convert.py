"""`pumice convert` and `pumice info FILE`, which need no GPU."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pumice import files
from pumice.cli import main
from pumice.formats import info
from support.lacking import symlink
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


def put(name, colour=(10, 20, 30), size=(8, 8)):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new({1: "L", 3: "RGB", 4: "RGBA"}[len(colour)], size, colour).save(path)
    return name


def tree():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize("kind", ["ktx2", "dds"])
def test_folders_keep_their_shape(kind):
    inputs = [put("art/a.png"), put("art/deep/b.v2.JPG"), put("art/.hidden.png"), put("c.tga")]
    Path("art/notes.txt").touch()
    for _ in range(2):  # the second time, the results are there and must not be taken for inputs
        assert (
            main(
                [
                    "convert",
                    "art",
                    "c.tga",
                    "./c.tga",
                    "-o",
                    "art/out",
                    "--to",
                    kind,
                    "--format",
                    "bc7_srgb_block",
                    "--mips",
                ]
            )
            == 0
        )
    outputs = [f"art/out/{name}.{kind}" for name in ("a", "c", "deep/b.v2")]
    assert tree() == sorted([*inputs, *outputs, "art/notes.txt"])
    for texture in map(files.read, outputs):
        assert (texture.format, len(texture.levels), "zstd" in texture.origin) == (
            info("bc7_srgb_block"),
            4,
            kind == "ktx2",
        )
        assert np.allclose(files.decode(texture).levels[-1].ravel(), (10, 20, 30, 255), atol=2)


def test_options_may_come_between_the_files():
    assert main(["convert", put("a.png"), "--mips", "a.ktx2"]) == 0
    assert len(files.read("a.ktx2").levels) == 4


def test_bad_files_are_reported_and_the_rest_are_done(capsys):
    Path("cut.png").write_bytes(png(stripes(16))[:40])
    assert main(["convert", put("a.png"), "cut.png", "gone.png", put("z.png"), "-o", "out"]) == 1
    assert [name for name in tree() if name.startswith("out")] == ["out/a.ktx2", "out/z.ktx2"]
    *lines, summary = capsys.readouterr().err.splitlines()
    assert "cut.png" in min(lines) and "gone.png" in max(lines) and "2 of 4 files failed" in summary


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.png a.png", "also an input"),
        ("a.png link.png", "also an input"),
        ("sub -o sub --to png", "also an input"),
        ("a.png a.jpg -o out", "a.png and a.jpg would both become"),
        ("a.png sub/a.png -o out", "would both become"),
        ("a.png a.jpg -o one.ktx2", "--array"),
        ("a.png -o a.jpg --to dds", "not a folder"),
        ("empty -o out", "no pictures"),
        ("a.png -o out --to png --mips", ".ktx2 or .dds"),
        ("a.png -o out --alpha 0.5", "needs --mips"),
        ("a.png -o out --mips --alpha 128", "alpha"),
        ("a.png -o out --normals --format bc7_srgb_block", "can't hold normals"),
        ("a.png -o out --format r8_uscaled", "prohibits"),
        ("a.png -o out --format eac_r11_unorm_block", "no encoder"),
        ("a.png -o out --to dds --zstd 3", "KTX2"),
        ("a.png a.jpg -o sky.dds --cube", "six square faces"),
        ("a.png sub/a.png -o all.dds --array", "--size"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(arguments, cause, capsys):
    put("a.png"), put("a.jpg"), put("sub/a.png", size=(4, 4))
    if "link" in arguments:
        symlink(Path("link.png"), "a.png")
    Path("empty").mkdir()
    before = {name: Path(name).read_bytes() for name in tree()}
    assert main(["convert", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {name: Path(name).read_bytes() for name in tree()} == before


@pytest.mark.parametrize("arguments", ["a.png", "a.png b.png c.png", "a.png b.png --to dds", "a.png b.png --array"])
def test_without_an_output_no_input_is_taken_for_one(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(["convert", *arguments.split()])


@pytest.mark.parametrize("output", ["all.ktx2", "all.dds"])
@pytest.mark.parametrize(("options", "count"), [(["--cube"], 6), (["--array"], 2), (["--cube", "--array"], 12)])
def test_pictures_become_layers_in_order(output, options, count):
    names = [put(f"{99 - index}.png", (index * 20,) * (3 if index else 1)) for index in range(count)]
    assert main(["convert", *names, "-o", output, "--mips", *options]) == 0
    texture = files.read(output)
    assert (texture.cube, texture.array) == ("--cube" in options, "--array" in options)
    assert texture.levels[3][:, 0, 0, 1].tolist() == list(range(0, 20 * count, 20))


@pytest.mark.parametrize("format", ["bc5_unorm_block", "bc5_snorm_block", "r8g8b8a8_unorm"])
def test_normals_are_data_of_unit_length(convert, format):
    tilted = np.resize([(237, 128, 191), (128, 128, 255)], (8, 8, 3))  # by 60° and by none
    texture = files.decode(convert(tilted, "out.ktx2", "--normals", "--mips", "--format", format))
    x = files.to_float(texture.levels[-1], texture.format).item(0)
    assert (x if "snorm" in format else x * 2 - 1) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("format", ["bc1_rgba_srgb_block", "bc3_srgb_block", "bc7_srgb_block"])
def test_coverage_survives_compression(convert, format):
    pixels = np.full((64, 64, 4), 200)
    pixels[..., 3] = (np.random.default_rng(0).random((64, 64)) < 0.15) * 255
    texture = files.decode(convert(pixels, "out.dds", "--mips", "--alpha", "0.3", "--format", format))
    assert np.allclose([(level[..., 3] >= 0.3 * 255).mean() for level in texture.levels[:4]], 0.15, atol=0.04)


def test_a_terminal_gets_a_bar_that_is_wiped(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(["convert", put("a.png"), put("b.png"), "-o", "out"]) == 0
    *bars, last, _ = capsys.readouterr().err.split("\r")
    assert any("#" * 15 + "." * 15 + "] 1/2" in bar for bar in bars) and last.isspace()
