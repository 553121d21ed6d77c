"""Blits, resolves and clears."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pumice.files.texels import linear_to_srgb, srgb_to_linear
from support import glsl
from support.mips import each_mip

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8)


def scaled(values, shape, filter):
    """The specification's "Image Copies with Scaling", along the leading axes."""
    for axis, count in enumerate(shape):
        last = values.shape[axis] - 1
        centres = (np.arange(count) + 0.5) * values.shape[axis] / count
        if filter == "nearest":
            values = values.take(centres.astype(int), axis)
        else:
            values = np.apply_along_axis(
                lambda row, at=centres, n=last: np.interp(at - 0.5, range(n + 1), row), axis, values
            )
    return values


def blit(gpu, src, dst, **options):
    with gpu.commands() as cmd:
        cmd.blit(src, dst, **options)
    return dst.read()


@pytest.mark.parametrize(
    ("filter", "size"), [("linear", (4, 3)), ("linear", (13, 5)), ("nearest", (16, 18)), ("nearest", (24, 2))]
)
@pytest.mark.parametrize("flip", ["", "x", "y", "xy"])
def test_a_blit_scales_and_flips(gpu, filter, size, flip):
    expected = scaled(np.flip(PIXELS, ["yx".index(axis) for axis in flip]), size[::-1], filter)
    result = blit(gpu, gpu.image(PIXELS), gpu.image(size), filter=filter, flip=flip)
    assert_allclose(result, expected, atol=2 * (filter == "linear"))


def test_a_blit_converts(gpu):
    srgb, light = gpu.image(PIXELS, "r8g8b8a8_srgb"), srgb_to_linear(PIXELS[..., :3] / 255)
    assert_allclose(blit(gpu, srgb, gpu.image((8, 6), "r32g32b32a32_sfloat"))[..., :3], light, atol=0.005)
    halved = blit(gpu, srgb, gpu.image((4, 3), "b8g8r8a8_srgb"))
    assert_allclose(halved[..., 2::-1], 255 * linear_to_srgb(scaled(light, (3, 4), "linear")), atol=1.5)
    integers = gpu.image(PIXELS, "r8g8b8a8_uint")
    assert_array_equal(blit(gpu, integers, gpu.image((8, 6), "r16g16_uint")), PIXELS[..., :2])


def test_a_blit_takes_the_formats_of_its_views(gpu):
    source, target = gpu.image(np.full((2, 2, 4), 188, np.uint8)), gpu.image((1, 1), "r8g8b8a8_srgb")
    result = blit(gpu, source.view(format="r8g8b8a8_srgb"), target.view(format="r8g8b8a8_unorm"))
    assert_allclose(result.ravel(), [128, 128, 128, 188], atol=1)


def test_a_blit_decodes_blocks(gpu):
    red = gpu.image(np.uint8([[[0, 0xF8, 0, 0, 0, 0, 0, 0]]]), "bc1_rgba_unorm_block")
    assert blit(gpu, red, gpu.image((1, 1))).ravel().tolist() == [255, 0, 0, 255]


def test_a_blit_that_changes_nothing_is_a_copy_even_of_blocks(gpu):
    source = gpu.image(PIXELS.reshape(6, 4, 8), "bc1_rgba_unorm_block")
    assert_array_equal(blit(gpu, source, gpu.image(source.size, source.format)), source.read())


@pytest.mark.parametrize(("format", "opaque"), [("r8g8b8a8_unorm", 255), ("r8g8b8a8_uint", 1)])
def test_a_grey_file_stays_grey(gpu, tmp_path, format, opaque):
    gpu.image(PIXELS[..., 0], "r8_" + format.split("_")[1]).view(swizzle="rrr1").save(tmp_path / "grey.ktx2")
    result = blit(gpu, gpu.load(tmp_path / "grey.ktx2"), gpu.image((16, 6), format), filter="nearest", flip="y")
    assert_array_equal(result[::-1, ::2], np.dstack([PIXELS[..., 0]] * 3 + [np.full((6, 8), opaque)]))


def test_blits_between_boxes_and_mips_of_one_image(gpu):
    image, expected = gpu.image((8, 6), mips=2), PIXELS.copy()
    with gpu.commands() as cmd:
        cmd.write(image, PIXELS)
        sources = [image.region((0, 0), (2, 1)), image.region((0, 1), (4, 3))]
        cmd.blit(sources, [image.region((4, 2), (4, 3)), image.view(mip=1)], filter="nearest", flip="x")
    expected[2:5, 4:] = scaled(PIXELS[:1, 1::-1], (3, 4), "nearest")
    assert_array_equal(image.read(), expected)
    assert_array_equal(image.view(mip=1).read(), PIXELS[1:4, 3::-1])


def test_blits_of_layers_volumes_and_lines(gpu):
    stack = PIXELS.reshape(2, 3, 8, 4)
    layers, volume = gpu.image(stack), gpu.image(stack, kind="3d")
    assert_array_equal(blit(gpu, layers, gpu.image((8, 3), layers=2), flip="y"), stack[:, ::-1])
    assert_allclose(blit(gpu, volume, gpu.image((4, 3, 1))), scaled(stack, (1, 3, 4), "linear"), atol=2)
    assert_allclose(blit(gpu, volume, gpu.image((4, 3))), scaled(stack, (1, 3, 4), "linear")[0], atol=2)
    assert_allclose(blit(gpu, volume, gpu.image((4,))), scaled(stack, (1, 1, 4), "linear")[0, 0], atol=2)
    assert_array_equal(blit(gpu, gpu.image(PIXELS[0], kind="1d"), gpu.image((8,)), flip="xy"), PIXELS[0, ::-1])
    assert_array_equal(
        blit(gpu, volume.region((0, 0, 0), (8, 3, 1)), layers.view(layer=1), flip="x"), stack[0, :, ::-1]
    )
    assert_array_equal(blit(gpu, layers.view(layer=1), volume.region((0, 0, 1), (8, 3, 1)), flip="x"), stack[:1])


def test_depth_is_blitted_to_its_own_format(gpu):
    depth = gpu.image(np.float32([[0.25, 0.5]]), "d32_sfloat")
    assert blit(gpu, depth, gpu.image((4, 1), "d32_sfloat"), filter="nearest").tolist() == [[0.25, 0.25, 0.5, 0.5]]


def test_a_blit_of_one_aspect_keeps_the_other(gpu):
    source, target = gpu.image(np.float32([[0.25]]), "d32_sfloat_s8_uint"), gpu.image((2, 1), "d32_sfloat_s8_uint")
    target.view(aspect="stencil").write(b"\1\2")
    assert blit(gpu, source.view(aspect="depth"), target, filter="nearest").tolist() == [[0.25, 0.25]]
    assert target.view(aspect="stencil").read().tolist() == [[1, 2]]


@pytest.mark.parametrize(("format", "grey"), [("r8g8b8a8_unorm", 128), ("r8g8b8a8_srgb", 188)])
def test_a_resolve_averages_samples_in_the_format_of_its_views(gpu, format, grey):
    samples, target = gpu.image((4, 2), samples=4).view(format=format), gpu.image((3, 2)).view(format=format)
    with gpu.commands() as cmd:
        with cmd.render(samples) as p:
            p.draw(gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(gl_SampleID % 2)")), 3)
        cmd.resolve(samples.region((2, 1), (2, 1)), target.region((1, 0), (2, 1)))
    assert_allclose(target.read()[..., 0], [[0, grey, grey], [0, 0, 0]], atol=1)


@pytest.mark.parametrize(
    ("format", "color", "texel"),
    [
        ("r32g32b32a32_sfloat", (-1.5, np.inf), [-1.5, np.inf, 0, 1]),
        ("r8g8b8a8_srgb", (0.2158605, 0, 1, 0.2), [128, 0, 255, 51]),
        ("b8g8r8a8_unorm", np.float32([1, 0.2, 0]), [0, 51, 255, 255]),
        ("r8g8_snorm", (-1, 1), [-127, 127]),
        ("r32g32_sint", (-(1 << 31), (1 << 24) + 1), [-(1 << 31), (1 << 24) + 1]),
        ("r32g32_uint", 0xFFFFFFFF, [0xFFFFFFFF] * 2),
    ],
)
@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_a_clear_takes_the_formats_kind_of_number(gpu, format, color, texel, queue):
    image = gpu.image((2, 1), format)
    with gpu.commands(queue) as cmd:
        cmd.clear(image, color)
    assert image.read().tolist() == [[texel, texel]]


def test_a_clear_fills_the_widest_integers(gpu):
    for format in filter(gpu.supports, ["r32_uint", "r64_uint"]):
        image = gpu.image((1, 1), format)
        with gpu.commands() as cmd:
            cmd.clear(image, value := np.iinfo(image.dtype).max - 5)
        assert image.read().item() == value


def test_a_clear_touches_only_its_views_and_regions(gpu):
    image, volume = gpu.image((4, 4), "r8_uint", mips=True, layers=3), gpu.image((2, 2, 3), "r8_uint")
    with gpu.commands() as cmd:
        cmd.clear(image, 1)
        cmd.clear([image.view(mip=slice(1, 3), layer=2), image.view(layer=slice(0, 2)).region((1, 2), (3, 1))], 5)
        cmd.clear(image.view(mip=2, layer=0))
        cmd.clear(volume.region((1, 0, 1), (1, 2, 2)), 7)
    expected = np.ones((3, 4, 4))
    expected[:2, 2, 1:] = 5
    assert_array_equal(image.read(), expected)
    assert [image.view(mip=mip).read()[:, 0, 0].tolist() for mip in (1, 2)] == [[1, 1, 5], [0, 1, 5]]
    assert volume.read()[:, 1].tolist() == [[0, 0], [0, 7], [0, 7]]


def test_a_clear_takes_the_format_of_its_view(gpu):
    image = gpu.image((2, 2), mips=True, view_formats=["r32_uint"])
    with gpu.commands() as cmd:
        cmd.clear(image.view(format="r32_uint"), 0x04030201)
    assert [mip.read()[-1, -1].tolist() for mip in each_mip(image)] == [[1, 2, 3, 4]] * 2


def test_depth_and_stencil_are_cleared_apart_and_together(gpu):
    image = gpu.image((4, 1), "d32_sfloat_s8_uint")
    with gpu.commands() as cmd:
        cmd.clear(image, depth=0.5, stencil=1)
        cmd.clear(image.region((1, 0), (1, 1)), depth=0.25)
        cmd.clear(image.region((2, 0), (1, 1)), stencil=2)
        cmd.clear(image.region((3, 0), (1, 1)))
    assert image.read().tolist() == [[0.5, 0.25, 0.5, 1]]
    assert image.view(aspect="stencil").read().tolist() == [[1, 1, 2, 0]]


def test_a_region_of_a_multisampled_image_is_cleared(gpu):
    samples, target = gpu.image((2, 1), samples=4), gpu.image((2, 1))
    with gpu.commands() as cmd:
        cmd.clear(samples.region((1, 0), (1, 1)), 1)
        cmd.resolve(samples, target)
    assert target.read()[0, :, 0].tolist() == [0, 255]


def test_large_clears_of_regions_share_their_scratch_image(gpu):
    image = gpu.image((1030, 600), "r8g8b8a8_unorm", layers=3)
    gpu.wait()
    before = gpu.stats().objects["image"]
    with gpu.commands() as cmd:
        for layer in range(3):
            cmd.clear(image.view(layer=layer).region((layer, 0), (1024, 600)), (layer + 1) / 255)
        assert gpu.stats().objects["image"] - before <= 1
    assert image.read()[:, -1, [1, 1025], 0].tolist() == [[1, 0], [2, 0], [0, 3]]
