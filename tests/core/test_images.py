import numpy as np
import pytest
from numpy.testing import assert_array_equal

RANDOM = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("shape", "dtype", "format", "size", "layers"),
    [
        ((5, 7), "u1", "r8_unorm", (7, 5), 1),
        ((5, 7, 2), "f2", "r16g16_sfloat", (7, 5), 1),
        ((5, 7, 4), "u4", "r32g32b32a32_uint", (7, 5), 1),
        ((3, 5, 7, 4), "u1", "r8g8b8a8_unorm", (7, 5), 3),
    ],
)
def test_an_array_gives_the_format_and_comes_back(gpu, shape, dtype, format, size, layers):
    data = RANDOM.integers(0, 200, shape).astype(dtype)
    image = gpu.image(data)
    assert (image.format, image.size, image.layers, image.mips) == (format, size, layers, 1)
    assert_array_equal(image.read(), data, strict=True)
    assert_array_equal(image.read_async().result(), data, strict=True)


def test_rgb_gains_opaque_alpha(gpu):
    assert gpu.image(np.full((1, 1, 3), 9, np.uint8)).read().tolist() == [[[9, 9, 9, 255]]]
    assert gpu.image(np.full((1, 1, 3), 9, np.float32)).read().tolist() == [[[9, 9, 9, 1]]]


def test_new_colour_is_zero_and_new_depth_is_one(gpu):
    image = gpu.image((9, 5), "r8g8b8a8_unorm", mips=True, layers=2)
    image.view(mip=1, layer=1).region((1, 0), (1, 1)).write(b"abcd")
    assert image.mips == 4
    assert [np.count_nonzero(image.view(mip=mip).read()) for mip in range(4)] == [0, 4, 0, 0]
    assert_array_equal(gpu.image((3, 2), "d32_sfloat").read(), np.ones((2, 3), np.float32), strict=True)


def test_any_strides_go_in_and_come_out(gpu):
    data = RANDOM.integers(0, 256, (8, 12, 4), np.uint8)[::-1, ::2, ::-1]
    out = np.zeros((4, 6, 8), np.uint8).T
    gpu.image(data).read(out=out)
    assert_array_equal(out, data)


@pytest.mark.parametrize(("shape", "kind"), [((3, 40, 900, 4), None), ((9, 30, 20, 4), "3d"), ((70, 5, 5, 4), None)])
def test_an_image_larger_than_the_budget_goes_in_pieces(make_gpu, shape, kind):
    gpu = make_gpu(staging=1 << 16)
    data = RANDOM.random(shape, np.float32)
    image = gpu.image(data, kind=kind)
    assert_array_equal(image.read(), data)
    with gpu.commands() as cmd:
        cmd.write(image, data * 2)
    assert_array_equal(image.read(), data * 2)


def test_mips_are_generated_for_data(gpu):
    stripes = np.zeros((8, 8), np.uint8)
    stripes[::2] = 200
    assert gpu.image(stripes, mips=True).view(mip=3).read().tolist() == [[100]]


def test_a_picture_is_saved_and_loaded(gpu, tmp_path):
    data = RANDOM.integers(0, 256, (6, 9, 4), np.uint8)
    gpu.image(data, "r8g8b8a8_srgb").save(tmp_path / "a.png")
    loaded = gpu.load(tmp_path / "a.png")
    assert (loaded.name, loaded.format) == ("a.png", "r8g8b8a8_srgb")
    assert_array_equal(np.asarray(loaded), data)


def test_equal_samplers_are_one_object(gpu):
    assert gpu.sampler(address="repeat") is gpu.sampler(("linear", "linear"), address=("repeat", "repeat"))
    assert gpu.sampler(address="repeat") is not gpu.sampler()
