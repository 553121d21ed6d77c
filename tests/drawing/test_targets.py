"""Slices of volumes, multiview, and resolving depth."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from pumice import UnsupportedError, UsageError
from support import glsl

WHITE = glsl.fragment("", "vec4(1)")
VIEW_INDEX = glsl.fragment("#extension GL_EXT_multiview : require", "vec4(gl_ViewIndex + 1) / 255")
NOISE = np.random.default_rng(0).integers(0, 255, (4, 2, 6, 4), np.uint8)


@pytest.fixture
def volume(gpu):
    return gpu.image(NOISE, kind="3d", mips=2)


def test_a_slice_is_a_2d_view(volume):
    last = volume.view(z=-1)
    assert (last.size, last.kind, last.mips, last.shape) == ((6, 2), "2d", 1, (2, 6, 4))
    assert "slice 3" in repr(last)
    assert_array_equal(last.read(), NOISE[3])
    assert_array_equal(last.view(format="r8g8b8a8_srgb").region((1, 1), (2, 1)).read(), NOISE[3, 1:, 1:3])
    assert volume.view(mip=1, z=1).size == (3, 1)


def test_slices_take_every_transfer(gpu, volume):
    expected, samples = NOISE.copy(), gpu.image((6, 2), samples=4)
    volume.view(z=0).write(NOISE[2])
    with gpu.commands() as cmd:
        cmd.blit(volume.view(z=0), volume.view(z=1), flip="x")
        cmd.copy(volume.view(z=3), volume.view(z=0))
        cmd.clear(volume.view(z=2), 1)
        cmd.clear(samples, 0.2)
        cmd.resolve(samples, volume.view(z=3))
    expected[0], expected[1], expected[2], expected[3] = NOISE[3], NOISE[2, :, ::-1], 255, 51
    assert_array_equal(volume.read(), expected)


def test_drawing_to_a_slice_keeps_the_others(gpu, volume):
    expected, samples = NOISE.copy(), gpu.image((6, 2), samples=4)
    with gpu.commands() as cmd:
        with cmd.render(volume.view(z=2), clear=0, viewport=(0, 0, 3, 2)) as p:
            p.draw(gpu.graphics(glsl.FULL_SCREEN, WHITE), 3)
        with cmd.render(samples, clear=0.2, resolve=volume.view(z=1)):
            pass
        with cmd.render(volume.view(mip=1, z=1), clear=0.4):
            pass
    expected[1], expected[2, :, :3], expected[2, :, 3:] = 51, 255, 0
    assert_array_equal(volume.read(), expected)
    assert (volume.view(mip=1).read() == 102).all(axis=(1, 2, 3)).tolist() == [False, True]


def test_saving_a_volume_names_a_view_that_works(gpu, volume, tmp_path):
    with pytest.raises(UsageError, match=r"view\(z=0\)"):
        volume.save(tmp_path / "a.png")
    for name in ("a.png", "a.ktx2"):
        volume.view(z=1).save(tmp_path / name)
        assert_array_equal(gpu.load(tmp_path / name).read(), NOISE[1])


def test_what_a_slice_cannot_do(gpu, volume):
    sampled = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("uniform sampler2D a;", "texture(a, vec2(0))"))
    for call, message in [
        (lambda: volume.view(z=4), "depth of 4"),
        (lambda: volume.view(mip=1, z=2), "depth of 2"),
        (lambda: volume.view(z=0).view(z=0), "not 3D"),
        (lambda: volume.view(z=0, kind="3d"), "it is a slice"),
        (lambda: gpu.image((2, 2), layers=2).view(z=0), "layer="),
        (lambda: gpu.commands().render(volume), r"view\(z=\)"),
        (lambda: gpu.commands().render(gpu.image((2, 2, 2), usage="sampled").view(z=0)), "'render' usage"),
        (lambda: sampled.bind(a=volume.view(z=0)), "Bind its 3D image"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()


def test_multiview_draws_to_every_layer(gpu, multiview):
    layers, plain = gpu.image((2, 1), "r8_unorm", layers=4), gpu.image((2, 1), "r8_unorm", layers=3)
    white = gpu.graphics(glsl.FULL_SCREEN, WHITE)
    with gpu.commands() as cmd:
        with cmd.render(plain) as p:
            p.draw(white, 3)
        with cmd.render(layers.view(layer=slice(1, 4)), clear=0.2, multiview=True) as p:
            p.scissor(0, 0, 1, 1)
            p.draw(white, 3)
            p.draw(gpu.graphics(glsl.FULL_SCREEN, VIEW_INDEX), 3)
    assert layers.read()[:, 0].tolist() == [[0, 0], [1, 51], [2, 51], [3, 51]]
    assert plain.read()[:, 0, 0].tolist() == [255, 0, 0]


def test_multiview_refusals(gpu, multiview):
    layers = gpu.image((1, 1), layers=2)
    layered = glsl.FULL_SCREEN.replace("450", "450\n#extension GL_ARB_shader_viewport_layer_array : require")
    layered = layered.replace("gl_Position", "gl_Layer = 1; gl_Position")
    with gpu.commands() as cmd:
        with cmd.render(layers) as p, pytest.raises(UsageError, match="multiview=True"):
            p.draw(gpu.graphics(glsl.FULL_SCREEN, VIEW_INDEX), 3)
        with cmd.render(layers, multiview=True) as p, pytest.raises(UsageError, match="gl_Layer"):
            p.draw(gpu.graphics(layered, WHITE), 3)
        with pytest.raises(UnsupportedError, match="maxMultiviewViewCount"):
            cmd.render(gpu.image((1, 1), layers=33), multiview=True)


def test_multiview_names_a_missing_feature(simulated):
    simulated.hide("multiviewGeometryShader")
    gpu = simulated.device()
    geometry = glsl.stage("layout(triangles) in; layout(triangle_strip, max_vertices = 3) out;", "")
    pipeline = gpu.graphics(glsl.FULL_SCREEN, WHITE, geometry=geometry)
    with gpu.commands().render(gpu.image((1, 1), layers=2), multiview=True) as p:  # noqa: SIM117
        with pytest.raises(UnsupportedError, match="multiviewGeometryShader"):
            p.draw(pipeline, 3)


def draw_samples(gpu, samples, **options):
    """Sample 0 of each pixel gets a depth of (x + 1) / 8, the others more, and the stencil 5."""
    fragment = glsl.stage("", "gl_FragDepth = (floor(gl_FragCoord.x) + 1 + gl_SampleID) / 8;")
    stencil = pumice.Stencil(reference=5, passed="replace") if "s8" in samples.format else None
    with gpu.commands() as cmd, cmd.render((), samples, clear_depth=1, **options) as p:
        p.draw(gpu.graphics(glsl.FULL_SCREEN, fragment, stencil=stencil), 3)


@pytest.mark.parametrize("format", ["d32_sfloat", "d32_sfloat_s8_uint"])
@pytest.mark.parametrize("usage", [None, "sampled"])
def test_depth_resolves_to_its_first_sample(gpu, format, usage):
    samples = gpu.image((3, 1), format, samples=4)
    by_pass, by_command = gpu.image((3, 1), format), gpu.image((3, 1), format, usage=usage)
    draw_samples(gpu, samples, resolve_depth=by_pass)
    with pytest.raises(UsageError, match="Resolve it"):
        samples.read()
    with gpu.commands() as cmd:
        cmd.resolve(samples, by_command)
    for image in (by_pass, by_command):
        assert image.read().tolist() == [[0.125, 0.25, 0.375]]
        assert "s8" not in format or image.view(aspect="stencil").read().tolist() == [[5, 5, 5]]


def test_resolving_a_region_or_an_aspect_keeps_the_rest(gpu):
    samples, target = (gpu.image((3, 1), "d32_sfloat_s8_uint", samples=count) for count in (4, 1))
    draw_samples(gpu, samples)
    with gpu.commands() as cmd:
        cmd.resolve(samples.region((1, 0), (2, 1)), target.view(aspect="depth").region((0, 0), (2, 1)))
    assert (target.read().tolist(), target.view(aspect="stencil").read().tolist()) == ([[0.25, 0.375, 1]], [[0, 0, 0]])
    with gpu.commands() as cmd:
        cmd.resolve(samples.view(aspect="stencil"), target)
    assert (target.read().tolist(), target.view(aspect="stencil").read().tolist()) == ([[0.25, 0.375, 1]], [[5, 5, 5]])


@pytest.mark.parametrize("format", ["d32_sfloat", "r32_sfloat"])
def test_a_pass_resolves_from_and_to_any_layer_and_mip(gpu, format):
    samples, target = gpu.image((1, 1), format, samples=4, layers=3), gpu.image((2, 2), format, layers=2, mips=2)
    source, part = samples.view(layer=2), target.view(mip=1, layer=1)
    with gpu.commands() as cmd:
        if format == "d32_sfloat":
            cmd.clear(target, depth=0)
            cmd.render((), source, clear_depth=0.5, resolve_depth=part).__enter__().close()
        else:
            cmd.render(source, clear=0.5, resolve=part).__enter__().close()
    assert not target.read().any() and target.view(mip=1).read().ravel().tolist() == [0, 0.5]


def test_depth_resolve_refusals(gpu):
    samples, target = (gpu.image((2, 2), "d32_sfloat_s8_uint", samples=count) for count in (4, 1))
    cmd, color = gpu.commands(), gpu.image((2, 2), samples=4)
    for call, message in [
        (lambda: cmd.render(color, resolve_depth=target), "needs a depth="),
        (lambda: cmd.render(color, samples, resolve=target), "goes in resolve_depth="),
        (lambda: cmd.render((), target, resolve_depth=target), "many samples to one"),
        (lambda: cmd.render((), samples, resolve_depth=gpu.image((2, 2), "d32_sfloat")), "keeps the format"),
        (lambda: cmd.render((), samples, resolve_depth=target.view(aspect="depth")), "use cmd.resolve"),
        (lambda: cmd.resolve(samples.view(aspect="depth"), target.view(aspect="stencil")), "keeps the aspect"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
