"""Files go to the GPU and come back. tests/files covers the readers and writers themselves."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import pumice
from files.builders import dds, ktx2, noise, png
from pumice import files
from support.mips import as_stored, each_mip
from support.sampling import fetched

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)


def test_an_odd_bc1_chain_keeps_its_size_and_its_blocks(gpu):
    levels = [noise(8 * -(-max(129 >> mip, 1) // 4) * -(-max(66 >> mip, 1) // 4), mip) for mip in range(8)]
    image = gpu.load(dds((129, 66), b"".join(levels), fourcc=b"DXT1", mips=8))
    assert (image.size, image.format) == ((129, 66), "bc1_rgba_unorm_block")
    assert [mip.read().tobytes() for mip in each_mip(image)] == levels


def test_careless_dds_files_load(gpu):
    short = gpu.load(dds((8, 8), noise(64 + 16) + b"trailing", fourcc=b"BC5U", mips=2))
    assert (short.format, short.mips, short.read().tobytes()) == ("bc5_unorm_block", 2, noise(80)[:64])
    cube = gpu.load(dds((1, 1), noise(24), dxgi=28, misc=4))
    assert (cube.kind, cube.read().tobytes()) == ("cube", noise(24))


def test_a_file_cut_short_is_named(gpu, tmp_path):
    (tmp_path / "wall.dds").write_bytes(dds((8, 8), noise(31), fourcc=b"DXT1"))
    with pytest.raises(pumice.FileFormatError, match=r"wall\.dds.*cut off"):
        gpu.load(tmp_path / "wall.dds")


def test_grey_pictures_sample_as_grey_with_every_bit(gpu):
    deep = gpu.load(png(np.uint16([[[1], [40_001]]])))
    assert_allclose(fetched(gpu, deep)[0, 0] * 65535, [[1, 1, 1, 65535], [40_001] * 3 + [65535]], atol=0.1)
    assert_allclose(fetched(gpu, gpu.load(png(np.uint8([[[188]]])))).ravel(), [0.503] * 3 + [1], atol=0.003)
    with_alpha = png(np.uint8([[[188, 51]]]))
    assert_allclose(fetched(gpu, gpu.load(with_alpha)).ravel(), [0.503] * 3 + [0.2], atol=0.003)
    assert_allclose(fetched(gpu, gpu.load(with_alpha, srgb=False)).ravel() * 255, [188, 188, 188, 51], atol=0.01)


def test_a_rotated_jpeg_is_upright(gpu):
    stored, exif, file = np.zeros((8, 16, 3), np.uint8), Image.Exif(), io.BytesIO()
    stored[:, :8], exif[0x0112] = 255, 6  # its left side is the top
    Image.fromarray(stored).save(file, "JPEG", exif=exif)
    assert_allclose(gpu.load(file.getvalue()).read()[:, 0, 0], [255] * 8 + [0] * 8, atol=2)


def test_a_ktx2_is_upright_and_swizzled(gpu):
    keys = {"KTXorientation": "ru", "KTXswizzle": "bgr1"}
    image = gpu.load(ktx2("r8g8b8a8_uint", (5, 3), [PIXELS.tobytes()], keys=keys))
    assert_array_equal(fetched(gpu, image, prefix="u")[0], np.dstack([PIXELS[::-1, :, 2::-1], np.ones((3, 5))]))


def test_mips_are_kept_completed_or_dropped(gpu):
    file = ktx2("r8_unorm", (4, 4), [bytes([1] * 16), bytes([2] * 4)])
    for mips, values in ((None, [1, 2]), (True, [1, 2, 2]), (False, [1]), (1, [1])):
        assert [mip.read().max() for mip in each_mip(gpu.load(file, mips=mips))] == values
    assert gpu.load(ktx2("r8_unorm", (3, 1), [bytes([3, 6, 9])], mips=0)).view(mip=1).read().item() == 6


def test_blocks_are_decoded_to_make_mips(gpu):
    red, blue = b"\0\xf8" + bytes(6), b"\x1f" + bytes(7)
    image = gpu.load(dds((12, 4), red + red + blue, fourcc=b"DXT1"), mips=True)
    assert_allclose(fetched(gpu, image, 3).ravel(), [2 / 3, 0, 1 / 3, 1], atol=0.004)


@pytest.mark.parametrize("size", [(8,), (4, 4, 2)])
def test_blocks_load_in_any_dimension(gpu, size):
    image = gpu.load(ktx2("bc1_rgba_unorm_block", size, [(b"\0\xf8" + bytes(6)) * 2]))
    assert image.size == size
    assert (fetched(gpu, image) == [1, 0, 0, 1]).all()


def test_a_device_without_bc_samples_the_same(simulated):
    file, native = dds((12, 8), noise(96), dxgi=98), simulated.device()
    expected = fetched(native, native.load(file))
    simulated.hide("textureCompressionBC")
    gpu = simulated.device()
    assert gpu.load(file).format == "r8g8b8a8_unorm"
    assert_allclose(fetched(gpu, gpu.load(file)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("size", "format", "options"),
    [
        ((5,), "r16_sfloat", {"layers": 2}),
        ((5, 3), "r8g8b8a8_srgb", {"kind": "2d_array"}),
        ((6, 6), "bc7_srgb_block", {"cube": True, "layers": 12}),
        ((5, 3, 4), "r8g8_snorm", {}),
        ((5, 3), "d16_unorm", {}),
    ],
)
def test_ktx2_keeps_every_mip_and_layer(gpu, tmp_path, size, format, options):
    image = gpu.image(size, format, mips=True, **options)
    for seed, mip in enumerate(each_mip(image)):
        mip.write(noise(as_stored(mip).nbytes, seed))
    image.save(tmp_path / "a.ktx2")
    loaded = gpu.load(tmp_path / "a.ktx2")
    assert (loaded.size, loaded.format, loaded.kind, loaded.layers) == (size, format, image.kind, image.layers)
    assert [mip.read().tobytes() for mip in each_mip(loaded)] == [mip.read().tobytes() for mip in each_mip(image)]


def test_ktx2_keeps_depth_and_stencil(gpu, tmp_path):
    image = gpu.image(np.float32([[0.25, 0.5]]), "d32_sfloat_s8_uint")
    image.view(aspect="stencil").write(b"\7\10")
    image.save(tmp_path / "a.ktx2")
    loaded = gpu.load(tmp_path / "a.ktx2")
    assert (loaded.read().tolist(), loaded.view(aspect="stencil").read().tolist()) == ([[0.25, 0.5]], [[7, 8]])


def test_a_picture_holds_one_view_or_region(gpu, tmp_path):
    image = gpu.image(np.stack([0 * PIXELS, PIXELS]), "b8g8r8a8_srgb", mips=True)
    image.view(layer=1).region((1, 1), (3, 2)).save(tmp_path / "a.png")
    assert_array_equal(Image.open(tmp_path / "a.png"), PIXELS[1:, 1:4][..., [2, 1, 0, 3]])
    with pytest.raises(pumice.UsageError, match="layer"):
        image.save(tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").size == (3, 2)


def test_float_colour_is_saved_as_srgb_or_as_it_is(gpu, tmp_path):
    image = gpu.image(np.full((8, 8, 3), [0.2158605, 0, 7], np.float32))
    for name in ("a.png", "a.jpg", "a.exr"):
        image.save(tmp_path / name)
    assert np.asarray(Image.open(tmp_path / "a.png"))[0, 0].tolist() == [128, 0, 255, 255]
    assert_allclose(np.asarray(Image.open(tmp_path / "a.jpg"))[0, 0], [128, 0, 255], atol=2)
    assert_array_equal(files.read(tmp_path / "a.exr").levels[0][0], image.read())
