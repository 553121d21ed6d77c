"""What could be misread or passed over either does what was meant, or raises with a fix that works."""

import numpy as np
import pytest

import pumice
from support import glsl
from support.sampling import evaluated


def refused(message):
    return pytest.raises(pumice.UsageError, match=message)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "f2", "u4", "i4", "f4", "i8", "f8", "c8", "?", "f4,u2"])
@pytest.mark.parametrize("value", [1, 1.0])
def test_fill_gives_the_value_in_the_buffers_dtype(gpu, dtype, value):
    buffer = gpu.buffer((11,), dtype=dtype)
    size = buffer.dtype.itemsize
    with gpu.commands() as cmd:
        cmd.fill(buffer[size : 10 * size], value)
    expected = np.zeros(11, dtype)
    expected[1:10] = value
    assert buffer.read().tobytes() == expected.tobytes()


@pytest.mark.parametrize(("dtype", "value"), [("u1", 256), ("i4", 0.5), ("f2", 1e6), ("?", 2)])
def test_fill_refuses_what_the_dtype_cannot_hold(gpu, dtype, value):
    with refused(str(value)[:3]):
        gpu.commands().fill(gpu.buffer((8,), dtype=dtype), value)


def test_bytes_longer_than_the_block(gpu):
    pair = np.array([1.0, 2.0])
    declaration = "layout(push_constant) uniform Job { vec2 v; };"
    with refused("takes 8 bytes, not 16"):
        evaluated(gpu, declaration, "v.xyxy", push=pair.tobytes())
    assert evaluated(gpu, declaration, "v.xyxy", push=pair.astype("f4").tobytes()).tolist() == [[1, 2, 1, 2]]


def test_bytes_may_have_the_padding_of_the_blocks_alignment(gpu):
    declaration = "layout(push_constant) uniform Job { vec3 v; };"
    assert evaluated(gpu, declaration, "v.xyzz", push=np.float32([1, 2, 3, 9]).tobytes()).tolist() == [[1, 2, 3, 3]]


def test_a_uniform_that_no_pipeline_declares(gpu):
    out = gpu.buffer((1,), dtype="f4")
    blocks = "layout(binding = 0) uniform L { float k; } lantern; layout(binding = 1) buffer Out { float r; };"
    bindings = gpu.compute(glsl.compute(blocks, "r = lantern.k;")).bind(Out=out)

    def run(**second):
        with gpu.commands() as cmd:
            cmd.uniforms(lantern=1.0)
            cmd.dispatch(bindings, 1)
            cmd.uniforms(**second)
            cmd.dispatch(bindings, 1)

    with refused("'lantrn', which no pipeline declares.*'lantern'"):
        run(lantrn=2.0)
    assert out.read()[0] == 0
    run(lantern=2.0)
    assert out.read()[0] == 2


def test_a_pass_that_was_never_entered(gpu):
    image = gpu.image((2, 2))
    with refused("never entered.*with cmd.render"), gpu.commands() as cmd:
        cmd.render(image, clear=(1, 0, 0, 1))
    with gpu.commands() as cmd, cmd.render(image, clear=(1, 0, 0, 1)):
        pass
    assert image.read()[0, 0].tolist() == [255, 0, 0, 255]


def test_a_clear_that_could_mean_two_things(gpu):
    targets = [gpu.image((2, 2), "r32_sfloat") for _ in range(2)]
    with refused("could be one colour") as caught:
        gpu.commands().render(targets, clear=[3, 4])
    one, each = str(caught.value).rstrip(".").split("write clear=")[1].split(", and for the second, clear=")
    for advice, expected in ((one, [3, 3]), (each, [3, 4])):
        with gpu.commands() as cmd, cmd.render(targets, clear=eval(advice)):
            pass
        assert [target.read()[0, 0] for target in targets] == expected


def test_storing_to_srgb_says_that_the_shader_must_encode(gpu):
    image = gpu.image((1, 1), "r8g8b8a8_srgb")
    body = "imageStore(target, ivec2(0), vec4(1.055 * pow(0.5, 1 / 2.4) - 0.055));"
    pipeline = gpu.compute(glsl.compute("layout(binding = 0, rgba8) uniform image2D target;", body))
    with refused(r"view\(format='r8g8b8a8_unorm'\), and have the shader encode sRGB"):
        pipeline.bind(target=image)
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(target=image.view(format="r8g8b8a8_unorm")), 1)
    seen = evaluated(gpu, "layout(binding = 1) uniform sampler2D t;", "texelFetch(t, ivec2(0), 0)", t=image)
    assert seen[0, 0] == pytest.approx(0.5, abs=0.01)


def depth_and_stencil(gpu, image):
    declarations = "layout(binding = 1) uniform sampler2DMS d; layout(binding = 2) uniform usampler2DMS s;"
    fetch = "vec4(texelFetch(d, ivec2(i, 0), 1).r, texelFetch(s, ivec2(i, 0), 1).r, 0, 0)"
    return evaluated(gpu, declarations, fetch, 2, d=image.view(aspect="depth"), s=image.view(aspect="stencil"))[:, :2]


@pytest.mark.parametrize(("value", "expected"), [({"depth": 0.75}, [0.75, 5]), ({"stencil": 9}, [0.25, 9])])
def test_clearing_one_aspect_of_a_multisampled_region_keeps_the_other(gpu, value, expected):
    image = gpu.image((4, 4), "d32_sfloat_s8_uint", samples=4)
    with gpu.commands() as cmd:
        cmd.clear(image, depth=0.25, stencil=5)
        cmd.clear(image.region((1, 0), (2, 2)), **value)
    assert depth_and_stencil(gpu, image).tolist() == [[0.25, 5], expected]


def test_copying_one_aspect_of_a_multisampled_image_keeps_the_other_or_is_refused(gpu):
    source, target = (gpu.image((4, 4), "d32_sfloat_s8_uint", samples=4) for _ in range(2))
    with gpu.commands() as cmd:
        cmd.clear(source, depth=0.25, stencil=5)
        if "llvmpipe" in gpu.adapter.driver:
            with pytest.raises(pumice.UnsupportedError, match="Copy both"):
                cmd.copy(source.view(aspect="depth"), target.view(aspect="depth"))
            cmd.copy(source, target)
        else:
            cmd.copy(source.view(aspect="depth"), target.view(aspect="depth"))
    assert depth_and_stencil(gpu, target)[0].tolist() == [0.25, 5 if "llvmpipe" in gpu.adapter.driver else 0]


@pytest.mark.parametrize("format", ["r8g8b8a8_unorm", "r8g8b8a8_srgb"])
@pytest.mark.parametrize("brightest", [128, 256])
def test_mips_keep_the_mean(gpu, format, brightest):
    noise = np.random.default_rng(0).integers(0, brightest, (512, 512, 4), np.uint8)
    got = gpu.image(noise, format, mips=True).view(mip=6).read()[..., :3].mean()
    shade = noise[..., :3] / 255
    if format.endswith("srgb"):
        linear = np.where(shade <= 0.04045, shade / 12.92, ((shade + 0.055) / 1.055) ** 2.4)
        shade = 1.055 * linear.mean() ** (1 / 2.4) - 0.055
    assert got == pytest.approx(255 * shade.mean(), abs=1)
