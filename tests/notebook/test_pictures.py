"""What a notebook shows."""

import inspect
import io

import numpy as np
import PIL.Image
import pytest

import pumice
from pumice import formats
from pumice.files.texels import linear_to_srgb

NOISE = np.random.default_rng(0).integers(0, 256, (6, 128, 128, 4), np.uint8)


def shown(texels):
    return np.asarray(PIL.Image.open(io.BytesIO(texels._repr_png_())))


def test_images_views_and_regions_show_their_texels(gpu):
    image = gpu.image(NOISE[0], "r8g8b8a8_srgb", mips=True)
    assert np.array_equal(shown(image), NOISE[0])
    assert np.array_equal(np.asarray(image), NOISE[0])
    assert np.array_equal(shown(image.view(swizzle="bgr1")), NOISE[0][..., 2::-1])
    assert np.array_equal(shown(image.region((0, 8), (128, 4))), NOISE[0, 8:12])
    assert np.array_equal(shown(image.view(mip=3)), image.view(mip=3).read().repeat(8, 0).repeat(8, 1))


@pytest.mark.parametrize("options", [{"cube": True}, {}, {"kind": "3d"}])
def test_faces_layers_and_slices_lie_side_by_side(gpu, options):
    assert np.array_equal(shown(gpu.image(NOISE, **options)), np.vstack([np.hstack(NOISE[:3]), np.hstack(NOISE[3:])]))


def test_a_1d_image_is_a_strip(gpu):
    image = gpu.image((128,), "r8g8b8a8_unorm", layers=2)
    image.write(NOISE[0, :2])
    assert np.array_equal(shown(image), NOISE[0, :2].repeat(16, 0))


def test_a_large_image_is_shown_smaller(gpu):
    assert shown(gpu.image((4096, 8), "r8_unorm")).shape == (4, 2048)
    assert shown(gpu.image((3000, 8), "r8g8b8a8_unorm", mips=True)).shape == (4, 1500, 4)
    slices = np.arange(200, dtype=np.uint8).repeat(256).reshape(200, 16, 16, 1)
    sheet = shown(gpu.image(slices, kind="3d"))
    assert (sheet.shape, sheet[0, 0], sheet[-1, -1]) == ((128, 128), 0, 255)


@pytest.mark.parametrize(
    ("format", "row"), [("d32_sfloat", np.float32([0.9, 0.92, 1])), ("r32_sint", np.int32([-5, -3, 5]))]
)
def test_depths_and_integers_are_spread_over_the_greys(gpu, format, row):
    assert np.unique(shown(gpu.image(row[None], format))).tolist() == [0, 51, 255]


def test_light_is_encoded_as_srgb(gpu):
    light = (NOISE[0] / 250) ** 2
    expected = np.dstack([linear_to_srgb(light[..., :3]), light[..., 3].clip(0, 1)]) * 255
    image = gpu.image(light, "r16g16b16a16_sfloat")
    assert abs(shown(image) - expected).max() < 1.5
    assert abs(shown(image.view(swizzle="bgra")) - expected[..., [2, 1, 0, 3]]).max() < 1.5


def test_samples_are_resolved(gpu):
    image = gpu.image((8, 8), "r8g8b8a8_unorm", samples=4)
    with gpu.commands() as cmd:
        cmd.clear(image, (1, 0, 1, 1))
    assert (shown(image) == (255, 0, 255, 255)).all()
    assert (shown(image.region((2, 2), (4, 4))) == (255, 0, 255, 255)).all()


@pytest.mark.filterwarnings("error")
def test_every_format_shows_any_bits(gpu):
    for format in filter(gpu.supports, pumice.Format):
        image = gpu.image((6, 5), format)
        if formats.info(format).is_color:
            image.write(NOISE.tobytes()[: image.read().nbytes])
        assert shown(image).shape[:2] == (110, 132), format
        if formats.info(format).has_stencil:
            assert not shown(image.view(aspect="stencil")).any(), format


def test_what_cannot_be_read_is_shown_as_text(make_gpu):
    gpu = make_gpu()
    closed, busy, last = (gpu.image((4, 4)) for _ in range(3))
    closed.close()
    assert closed._repr_png_() is None
    with gpu.commands() as cmd:
        cmd.clear(busy, (1, 1, 1, 1))
        assert busy._repr_png_() is None
    assert gpu.image((4, 4), "d32_sfloat", samples=4)._repr_png_().startswith(b"\x89PNG")  # it is resolved
    gpu.close()
    assert last._repr_png_() is None


def test_every_object_describes_itself_even_when_closed(make_gpu):
    gpu = make_gpu(name="main")
    image, buffer = gpu.image((8, 4), "r8g8b8a8_srgb", mips=2, name="photo"), gpu.buffer(np.zeros(4, "f4"), name="sums")
    pipeline = gpu.compute("#version 450\nlayout(binding = 0) buffer B { float x; } total; void main() { total.x++; }")
    with gpu.commands(name="frame") as cmd, cmd.timer("shadows") as timer, cmd.render(image.view(mip=0)) as p:
        assert "photo" in repr(p)
    words = [
        (gpu, "main"),
        (gpu.adapter, gpu.adapter.name),
        (gpu.stats(), "submits=1"),
        (image, '"photo": 8×4 2d r8g8b8a8_srgb, 2 mips'),
        (image.view(mip=1), '"photo" mip 1: 4×2'),
        (image.region((1, 2), (3, 2)), "(1, 2), 3×2"),
        (buffer, '"sums": 16 bytes, (4,) of float32'),
        (buffer[4:12], "bytes 4:12"),
        (buffer.view("r32_sfloat"), "4 × r32_sfloat"),
        (gpu.sampler("nearest"), "nearest"),
        (pipeline, "total"),
        (pipeline.bind(total=buffer), 'total="sums"'),
        (cmd, "frame"),
        (cmd.ticket, "graphics #1"),
        (timer, "shadows"),
        (p, "ended"),
        (next(gpu.frames()), "Frame 0"),
    ]
    for thing, word in words:
        assert word in repr(thing)
    gpu.close()
    for thing, _ in words:
        assert " at 0x" not in repr(thing)
    for kind in [getattr(pumice, name) for name in pumice.__all__ if name != "CudaArray"]:
        assert not inspect.isclass(kind) or kind.__repr__ is not object.__repr__, kind
