"""The options of `save` and `load`, and `save_async`. tests/files covers what the files hold."""

import asyncio
import io
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import pumice
from files.builders import exr, random_texture, written
from pumice import files

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)


def saved(image, later, **options):
    file = io.BytesIO()
    if later:
        assert image.save_async(file, **options).result() is None
    else:
        image.save(file, **options)
    return file.getvalue()


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("container", ["dds", "ktx2"])
def test_a_texture_file_gets_every_mip_and_face(gpu, container, later):
    format = "bc7_srgb_block" if gpu.supports("bc7_srgb_block") else "r8g8b8a8_srgb"
    texture = random_texture(format, (8, 8, 1), layers=6, cube=True)
    back = files.read(saved(gpu.load(written(texture, "ktx2")), later, container=container))
    assert back.cube and [level.tobytes() for level in back.levels] == [level.tobytes() for level in texture.levels]


@pytest.mark.parametrize("later", [False, True])
def test_depth_and_stencil_are_both_saved(gpu, later):
    texture = random_texture("d32_sfloat_s8_uint").with_planes(lambda plane: np.ones_like(plane))
    back = files.read(saved(gpu.load(written(texture, "ktx2")), later, container="ktx2"))
    far = {"d32_sfloat_s8_uint": 1, "d24_unorm_s8_uint": 2**24 - 1}[
        str(back.format)
    ]  # a device may have only one of them
    assert [plane.min() for plane in back.levels + back.stencil] == [far] * 3 + [1] * 3


@pytest.mark.parametrize("later", [False, True])
def test_the_options_reach_the_file(gpu, later):
    image = gpu.image(np.full((8, 8, 4), (0.1, 0.1, 0.1, 0.5), np.float32))
    data = saved(image, later, container="png", srgb=False, premultiplied=True)
    assert Image.open(io.BytesIO(data)).getpixel((0, 0)) == (51, 51, 51, 128)
    noisy = gpu.image(PIXELS)
    assert saved(noisy, later, container="jpeg", quality=5) != saved(noisy, later, container="jpeg")


def test_save_async_takes_the_texels_and_the_folder_as_they_are_now(gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = gpu.image(PIXELS)
    future = image.save_async("a.webp")
    monkeypatch.chdir(tmp_path.parent)
    image.write(PIXELS[::-1])
    image.close()

    async def wait():
        await future

    asyncio.run(wait())
    assert_array_equal(Image.open(tmp_path / "a.webp"), PIXELS)


def test_saves_to_one_file_keep_their_order(gpu):
    class Slow(io.BytesIO):
        go = threading.Event()

        def write(self, data):
            if not self.tell():
                self.go.wait(0.1)
            return super().write(data)

    file, images = Slow(), [gpu.image(PIXELS + index) for index in range(4)]
    futures = [image.save_async(file, container="dds") for image in images[:3]]
    images[3].save(file, container="dds")
    assert all(future.done() for future in futures)
    assert file.getvalue() == b"".join(saved(image, False, container="dds") for image in images)


def test_a_mistake_raises_at_the_call_and_a_failure_in_the_future(gpu, tmp_path):
    with pytest.raises(pumice.UsageError, match="2 layers"):
        gpu.image((4, 4), "r8_unorm", layers=2).save_async(tmp_path / "a.png")
    with pytest.raises(pumice.UsageError, match="quality"):
        gpu.image(PIXELS).save_async(tmp_path / "a.png", quality=50)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        gpu.image(PIXELS).save_async(tmp_path / "nowhere" / "a.png").result()


def test_a_program_that_ends_finishes_its_saves(run_script, tmp_path):
    script = """
import numpy as np, pumice
image = pumice.Device().image(np.random.default_rng(0).integers(0, 256, (512, 512, 4), np.uint8))
for index in range(6):
    image.save_async(f"{index}.png")
"""
    run_script(script)
    assert [files.read(tmp_path / f"{index}.png").size for index in range(6)] == [(512, 512, 1)] * 6


def test_channels_picks_a_layer(gpu):
    data = exr({"R": 1, "Z": 7})
    assert (
        gpu.load(data, channels="Z").read()[0, 0] == gpu.stream(lambda: data, channels="Z").result().read()[0, 0] == 7
    )
    with pytest.raises(pumice.UsageError, match="slice"):
        gpu.stream(PIXELS, channels="r")
