"""The field of cubes."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pumice
from pumice import files, viewer
from pumice.shaders import glsl
from pumice.viewer import cubes
from pumice.viewer.loading import Loading
from pumice.viewer.renderer import Renderer
from support import discrete

SIZE = (256, 144)
REFERENCE = Path(__file__).with_name("reference.png")  # from `pumice view --size 256x144` on lavapipe


@cache
def demo(adapter):
    with pytest.MonkeyPatch.context() as patch, pumice.Device(adapter, validate=True) as gpu:
        patch.delattr(glsl, "compile")  # the viewer must not need a compiler
        return viewer.render(gpu, [], SIZE).read()[..., :3]


@pytest.fixture
def small_field(monkeypatch):
    monkeypatch.setattr(cubes, "REACH", 5)


def test_the_demo_is_the_same_on_any_adapter(adapter):
    """Drivers round filter weights and edges in their own ways, which shows in a few pixels."""
    difference = abs(demo(adapter).astype(int) - np.asarray(Image.open(REFERENCE).convert("RGB")))
    assert difference.mean() < 1 and (difference > 8).mean() < 0.01


def test_a_lagging_discrete_gpu_draws_the_same_demo(simulated):
    simulated.lag(0.2, 0.5, 0.8)
    assert abs(demo(discrete.ADAPTER).astype(int) - demo("llvmpipe")).max() <= 1


def test_each_picture_is_on_some_cube(gpu, tmp_path, small_field):
    paths = [tmp_path / "红 色.png", tmp_path / "绿 色.jpg"]
    Image.new("RGB", (7, 5), "red").save(paths[0])
    Image.new("RGB", (5, 9), "lime").save(paths[1])
    red, green, _, _ = np.moveaxis(viewer.render(gpu, paths, (96, 54)).read().astype(int), 2, 0)
    assert (red > green + 80).sum() > 30 and (green > red + 80).sum() > 30


def test_a_large_photo_keeps_only_its_small_mips_and_one_bad_file_fails_alone(gpu, tmp_path, small_field):
    paths = [tmp_path / name for name in ("wide.png", "empty.png", "numbers.ktx2")]
    Image.new("L", (4100, 8), 90).save(paths[0])
    paths[1].touch()
    files.write(paths[2], files.convert(files.read(paths[0]), pumice.formats.info("r8_uint")))
    renderer = Renderer(gpu, cubes.field(paths), 1)
    loading = Loading(gpu, renderer)
    for future in list(loading.pending):
        future.exception()
    failures = sorted(map(str, loading.collect()), key=lambda text: "numbers" in text)
    assert len(failures) == 2 and "empty.png: it is empty" in failures[0] and "numbers.ktx2: it is not" in failures[1]
    (image,) = renderer.images.values()
    assert image.size == (512, 1)
    assert (image.swizzle, set(image.read().ravel())) in [("rrr1", {90}), ("rgba", {90, 255})]
