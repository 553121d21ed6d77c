import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pumice
from pumice import files, formats
from pumice.files.texels import linear_to_srgb
from support.mips import as_stored, each_mip


def noise(shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return np.random.default_rng(1).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def halved(values, axes):
    """The box filter by area, from its definition."""
    for axis in axes:
        length = values.shape[axis]
        edges = np.linspace(0, length, max(1, length // 2) + 1)[:, None]
        texels = np.arange(length)
        areas = np.clip(np.minimum(edges[1:], texels + 1) - np.maximum(edges[:-1], texels), 0, None)
        values = np.moveaxis(np.tensordot(areas / areas.sum(1, keepdims=True), values, (1, axis)), 0, axis)
    return values


def chain(values, axes, mips):
    levels = [values.astype(np.float64)]
    while len(levels) < mips:
        levels.append(halved(levels[-1], axes))
    return levels


def stored(image):
    return [as_stored(mip) for mip in each_mip(image)]


def generated(gpu, data, format=None, alpha=None, **options):
    image = gpu.image(data, format, mips=True, **options)
    with gpu.commands() as cmd:
        cmd.generate_mips(image, alpha=alpha)
    return image


@pytest.mark.parametrize(("format", "grey"), [("r8g8b8a8_srgb", 188), ("r8g8b8a8_unorm", 128)])
@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_stripes_average_in_linear_light(gpu, format, grey, queue):
    stripes = np.zeros((8, 8, 4), np.uint8)
    stripes[:, ::2] = 255
    image = gpu.image((8, 8), format, mips=True)
    with gpu.commands(queue) as cmd:
        cmd.write(image, stripes)
        cmd.generate_mips(image)
    assert_allclose(image.view(mip=1).read(), np.broadcast_to([grey, grey, grey, 128], (4, 4, 4)), atol=1)


def test_an_odd_size_loses_no_column(gpu):
    column = np.zeros((5, 5), np.uint8)
    column[:, 2] = 255
    assert gpu.image(column, mips=True).view(mip=2).read().tolist() == [[51]]


@pytest.mark.parametrize(
    ("shape", "kind", "axes"),
    [
        ((1, 7, 4), "2d", (2,)),
        ((7, 1, 4), "2d", (1,)),
        ((37, 23, 4), "2d", (1, 2)),
        ((2, 301, 4), "2d", (1, 2)),
        ((3, 11, 6, 4), "2d_array", (1, 2)),
        ((6, 9, 9, 4), "cube", (1, 2)),
        ((13, 4), "1d", (2,)),
        ((3, 13, 4), "1d_array", (2,)),
        ((7, 5, 11, 4), "3d", (0, 1, 2)),
        ((16, 4, 8, 4), "3d", (0, 1, 2)),
    ],
)
def test_every_mip_of_the_shader_is_rounded_only_once(gpu, shape, kind, axes):
    levels = stored(gpu.image(noise(shape), kind=kind, mips=True))
    for level, exact in zip(levels, chain(levels[0], axes, len(levels)), strict=True):
        assert_allclose(level, exact, atol=0.501)


@pytest.mark.parametrize("format", ["r8g8b8a8_unorm", "r8g8b8a8_srgb"])
@pytest.mark.parametrize(("shape", "kind"), [((64, 16, 4), "2d"), ((6, 24, 24, 4), "cube"), ((2, 40, 4), "1d_array")])
def test_each_layer_keeps_its_mean_within_a_code_from_mip_to_mip(gpu, format, shape, kind):
    facts, data = formats.info(format), noise(shape)
    data[0] //= 4
    means = np.array(
        [files.to_float(level, facts).mean((1, 2)) for level in stored(generated(gpu, data, format, kind=kind))]
    )
    if facts.numeric == "srgb":
        means[..., :3] = linear_to_srgb(means[..., :3])
    assert np.abs(np.diff(means * 255, axis=0)).max() <= 1.001


def check_format(gpu, format):
    facts = formats.info(format)
    low = -1 if facts.numeric in ("snorm", "sint", "sfloat") and facts.is_color else 0
    scale = 2.0 ** (facts.components[-1][1] + low) if facts.is_integer else 1
    texels = files.from_float(np.random.default_rng(2).uniform(low, 1, (1, 7, 13, 4)) * scale, facts)
    levels = stored(gpu.image(texels[0], format, mips=True, usage="transfer"))
    for level, exact in zip(levels, chain(files.to_float(texels, facts), (1, 2), 4), strict=True):
        nearest = files.to_float(files.from_float(exact, facts), facts)
        slack = 1.5 if scale > 1 << 24 else 1e-6 * scale  # 32-bit integers are rounded at each mip
        assert (abs(files.to_float(level, facts) - exact) <= abs(nearest - exact) + slack).all()


@pytest.mark.parametrize(
    "format",
    [
        "r8_snorm",
        "r8g8b8a8_srgb",
        "a1r5g5b5_unorm_pack16",
        "r16g16_sfloat",
        "r16_uint",
        "r32g32_sint",
        "b10g11r11_ufloat_pack32",
        "e5b9g9r9_ufloat_pack32",
        "d32_sfloat",
    ],
)
def test_each_kind_of_number_is_rounded_to_the_nearest(gpu, format):
    check_format(gpu, format)


def test_flat_areas_stay_exact(gpu):
    for value in (np.uint32(0xFFFFFFFF), np.float32(0.1), np.float32(np.inf)):
        assert all((level == value).all() for level in stored(gpu.image(np.full((7, 11), value), mips=True)))


def test_depth_is_averaged_and_stencil_is_picked(gpu):
    image = gpu.image((4, 1), "d32_sfloat_s8_uint", mips=2)
    image.view(aspect="depth").write(np.float32([0, 1, 0.5, 0]))
    image.view(aspect="stencil").write(np.uint8([1, 3, 4, 8]))
    with gpu.commands() as cmd:
        cmd.generate_mips(image)
    assert image.view(mip=1, aspect="depth").read().tolist() == [[0.5, 0.25]]
    assert image.view(mip=1, aspect="stencil").read().tolist() == [[1, 4]]


@pytest.mark.parametrize("side", [16, 18])
def test_a_view_touches_only_its_mips_and_layers(gpu, side):
    image = gpu.image((side, side), "r8g8b8a8_unorm", layers=3, mips=True)
    with gpu.commands() as cmd:
        cmd.clear(image.view(mip=1), 1)
        cmd.generate_mips(image.view(mip=slice(1, 4), layer=1))
    means = [level.mean((1, 2, 3)).tolist() for level in stored(image)]
    assert means == [[0, 0, 0], [255, 255, 255], [0, 255, 0], [0, 255, 0], [0, 0, 0]]


def test_a_view_averages_in_its_own_format(gpu):
    image = gpu.image(np.uint8([[[0] * 4, [255] * 4]]), mips=True)
    with gpu.commands() as cmd:
        cmd.generate_mips(image.view(format="r8g8b8a8_srgb"))
    assert_allclose(image.view(mip=1).read()[0, 0], [188, 188, 188, 128], atol=1)


def test_weighting_keeps_transparent_colour_out(gpu):
    data = np.zeros((8, 8, 4), np.uint8)
    data[:, :3] = 255, 0, 0, 255
    levels = stored(generated(gpu, data, "r8g8b8a8_srgb", "weighted"))
    for level, exact in zip(levels, chain(levels[0], (1, 2), 4), strict=True):
        assert (level[level[..., 3] > 0][:, :3] == (255, 0, 0)).all()
        assert_allclose(level[..., 3], exact[..., 3], atol=0.501)


def test_weighting_finds_alpha_through_a_files_swizzle(gpu, tmp_path):
    gpu.image(np.uint8([[[200, 255], [0, 0]]])).view(swizzle="rrrg").save(tmp_path / "grey.ktx2")
    image = gpu.load(tmp_path / "grey.ktx2", mips=True)
    with gpu.commands() as cmd:
        cmd.generate_mips(image, alpha="weighted")
    assert_allclose(image.view(mip=1).read()[0, 0], [200, 127.5], atol=0.5)


def test_alpha_options_change_nothing_in_an_opaque_format(gpu):
    assert generated(gpu, np.uint8([[10, 30]]), alpha=0.5).view(mip=1).read().tolist() == [[20]]


def cutouts():
    y, x = np.mgrid[:64, :64]
    sparse = np.random.default_rng(3).random((64, 64))
    layers = [x < 19, x % 4 == 0, (x + y) % 2, sparse < 0.2, sparse < 0.9, sparse, np.hypot(x - 30, y - 30) < 20]
    data = np.zeros((len(layers) + 2, 64, 64, 4), np.uint8)
    data[..., 3] = np.array([*layers, x < 0, x >= 0]) * 255
    data[..., 0] = 255 * (data[..., 3] > 0)
    return data


@pytest.mark.parametrize("cutoff", [0.2, 0.5, 1])
def test_coverage_is_kept_in_each_layer(gpu, cutoff):
    levels = stored(generated(gpu, cutouts(), "r8g8b8a8_srgb", cutoff))
    shares = [(level[..., 3] >= cutoff * 255).mean((1, 2)) for level in levels]
    for share in shares[1:4]:
        assert_allclose(share, shares[0], atol=0.01)
    for level in levels:
        assert (level[level[..., 3] > 0][:, 0] == 255).all()
        assert (level[-2, ..., 3] == 0).all()
        assert (level[-1, ..., 3] == 255).all()
    assert levels[2][0, 0, [0, -1], 3].tolist() == [255, 0]  # far from an edge, nothing changes


def test_a_list_with_mips_can_be_submitted_again(gpu):
    image, cmd = generated(gpu, cutouts(), "r8g8b8a8_srgb", 0.5), gpu.commands()
    first = image.view(mip=3).read()
    cmd.generate_mips(image, alpha=0.5)
    gpu.submit(cmd, cmd)
    assert_array_equal(image.view(mip=3).read(), first)


def test_an_image_too_large_to_bind_gets_its_mips(simulated):
    simulated.report(maxStorageBufferRange=1 << 17)
    levels = stored(simulated.device().image(noise((2, 131, 135, 4)), mips=True))
    for level, exact in zip(levels, chain(levels[0], (1, 2), len(levels)), strict=True):
        assert_allclose(level, exact, atol=0.501)


def test_a_pass_with_more_texels_than_a_dispatch_has_threads(gpu):
    stripes = np.zeros((130, 512, 512), np.uint8)
    stripes[:, ::2] = np.arange(130)[:, None, None] * 2 % 256
    image = gpu.image(stripes, kind="2d_array", mips=2)
    with gpu.commands("compute") as cmd:
        cmd.clear(image.view(mip=1), 1)
        cmd.generate_mips(image)
    assert (image.view(mip=1).read() == np.arange(130)[:, None, None] % 128).all()


@pytest.mark.parametrize("alpha", [None, 0.5])
def test_the_small_mips_share_one_dispatch(gpu, alpha):
    image = gpu.image(noise((15, 15, 4)), mips=True)
    gpu.wait()
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.generate_mips(image, alpha=alpha)
    assert len({command.level for command in trace.commands}) == 3


def test_the_large_images_of_a_list_share_their_scratch_memory(gpu):
    images = [gpu.image(np.full((769, 769, 4), value, np.uint8), mips=2) for value in range(6)]
    gpu.wait()
    before = sum(heap.used for heap in gpu.stats().heaps)
    with gpu.commands() as cmd:
        for image in images:
            cmd.clear(image.view(mip=1), 1)
            cmd.generate_mips(image)
        assert sum(heap.used for heap in gpu.stats().heaps) - before < 3 * 769 * 769 * 4
    assert [np.unique(image.view(mip=1).read()).tolist() for image in images] == [[value] for value in range(6)]


def test_many_chains_share_their_barriers(gpu):
    images = [gpu.image((1024, 2), "r16g16_sfloat", mips=True) for _ in range(200)]  # every driver blits those
    gpu.wait()
    before = gpu.stats().barriers
    with gpu.commands() as cmd:
        for image in images:
            cmd.write(image, bytes(8192))
            cmd.generate_mips(image)
    assert gpu.stats().barriers - before <= 13


@pytest.mark.parametrize(
    ("format", "queue", "alpha", "error", "words"),
    [
        ("bc1_rgba_unorm_block", "graphics", None, pumice.UnsupportedError, "compressed blocks"),
        ("r8g8b8a8_uint", "graphics", "weighted", pumice.UsageError, "integers are no opacity"),
        ("r8g8b8a8_unorm", "graphics", "weigthed", pumice.UsageError, "weighted"),
        ("r8g8b8a8_unorm", "graphics", 128, pumice.UsageError, "from 0 to 1"),
        ("r8g8b8a8_unorm", "graphics", True, pumice.UsageError, "or a cutoff"),
        ("r8g8b8a8_unorm", "transfer", None, pumice.UsageError, "transfer queue can't"),
        ("d32_sfloat", "compute", None, pumice.UsageError, "compute queue can't"),
    ],
)
def test_what_has_no_way_is_refused(gpu, format, queue, alpha, error, words):
    with pytest.raises(error, match=words):
        gpu.commands(queue).generate_mips(gpu.image((8, 8), format, mips=True), alpha=alpha)
