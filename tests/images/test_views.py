"""Each kind of view is sampled or stored by a shader."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pumice
from support import glsl
from support.sampling import evaluated, fetched

FACES = "const vec3 faces[] = {{1,0,0}, {-1,0,0}, {0,1,0}, {0,-1,0}, {0,0,1}, {0,0,-1}};"
RED_BLOCK, BLUE_BLOCK = 0xF800, 0x001F  # the first word of a BC1 block whose second is 0


def numbered(gpu, size, **options):
    """Each texel holds 100 × its mip + its layer."""
    image = gpu.image(size, "r32_sfloat", **options)
    with gpu.commands() as cmd:
        for mip, layer in np.ndindex(image.mips, image.layers):
            cmd.clear(image.view(mip=mip, layer=layer), 100 * mip + layer)
    return image


def red(gpu, kind, expression, image, count=1):
    return evaluated(gpu, f"{FACES} layout(binding = 1) uniform {kind} t;", expression, count, t=image)[:, 0].tolist()


def store(gpu, declaration, statement, target, threads=1):
    shader = glsl.compute(declaration, f"ivec3 at = ivec3(gl_GlobalInvocationID); {statement}")
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(shader).bind(t=target), threads)


@pytest.mark.parametrize(
    ("kind", "shape", "sampler", "at"),
    [
        ("1d", (5,), "1D", "i"),
        ("2d", (3, 5), "2D", "ivec2(i % 5, i / 5)"),
        ("1d_array", (3, 5), "1DArray", "ivec2(i % 5, i / 5)"),
        ("2d_array", (2, 3, 5), "2DArray", "ivec3(i % 5, i / 5 % 3, i / 15)"),
        ("3d", (2, 3, 5), "3D", "ivec3(i % 5, i / 5 % 3, i / 15)"),
    ],
)
def test_each_kind_is_stored_and_fetched(gpu, kind, shape, sampler, at):
    image, count = gpu.image(np.zeros(shape, np.float32), kind=kind), int(np.prod(shape))
    declaration = f"layout(binding = 0, r32f) uniform image{sampler} t;"
    store(gpu, declaration, f"int i = at.x; imageStore(t, {at}, vec4(i));", image, count)
    assert_array_equal(image.read(), np.arange(count).reshape(shape))
    assert red(gpu, f"sampler{sampler}", f"texelFetch(t, {at}, 0)", image, count) == list(range(count))


def test_cubes_from_any_base_layer(gpu):
    cubes = numbered(gpu, (2, 2), cube=True, layers=18)
    lookup = "textureLod(t, vec4(faces[i % 6], i / 6), 0)"
    assert red(gpu, "samplerCube", "textureLod(t, faces[i], 0)", cubes.view(layer=slice(5, 11)), 6) == [*range(5, 11)]
    assert red(gpu, "samplerCubeArray", lookup, cubes, 18) == [*range(18)]
    assert red(gpu, "samplerCubeArray", lookup, cubes.view(layer=slice(6, None)), 12) == [*range(6, 18)]
    assert red(gpu, "sampler2D", "texelFetch(t, ivec2(0), 0)", cubes.view(layer=-2)) == [16]


def test_a_cube_is_stored(gpu):
    cube = gpu.image((1, 1), "r32_sfloat", cube=True)
    store(gpu, "layout(binding = 0, r32f) uniform imageCube t;", "imageStore(t, at, vec4(at.z));", cube, (1, 1, 6))
    assert cube.read().ravel().tolist() == [*range(6)]


def test_ranges_of_mips_and_layers_count_from_their_parent(gpu):
    view = numbered(gpu, (8, 8), mips=True, layers=4).view(mip=slice(1, None), layer=slice(1, 4))
    inner = view.view(mip=slice(1, 3), layer=slice(1, 3))
    assert (inner.size, inner.mips, inner.layers) == ((2, 2), 2, 2)
    assert red(gpu, "sampler2DArray", "texelFetch(t, ivec3(0, 0, i % 2), i / 2)", inner, 4) == [202, 203, 302, 303]


def test_one_mip_is_sampled_while_another_is_stored(gpu):
    image = numbered(gpu, (4, 4), mips=True)
    declarations = "layout(binding = 0) uniform sampler2D above; layout(binding = 1, r32f) uniform image2D below;"
    pipeline = gpu.compute(
        glsl.compute(declarations, "imageStore(below, ivec2(0), texelFetch(above, ivec2(0), 0) + 7);")
    )
    with gpu.commands() as cmd:
        for mip in (0, 1):
            cmd.dispatch(pipeline.bind(above=image.view(mip=mip), below=image.view(mip=mip + 1)), 1)
    assert image.view(mip=2).read().item() == 14


@pytest.mark.parametrize(("layers", "kind", "at"), [(1, "2DMS", "ivec2(0)"), (2, "2DMSArray", "ivec3(0, 0, 1)")])
def test_each_sample_is_fetched(gpu, layers, kind, at):
    image = gpu.image((1, 1), "r32_sfloat", samples=4, layers=layers)
    with gpu.commands() as cmd, cmd.render(image.view(layer=-1)) as p:
        p.draw(gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(gl_SampleID)")), 3)
    assert red(gpu, f"sampler{kind}", f"texelFetch(t, {at}, i)", image, 4) == [0, 1, 2, 3]


def check_aspects(gpu):
    image = gpu.image((2, 1), "d32_sfloat_s8_uint")
    depth, stencil = image.view(aspect="depth"), image.view(aspect="stencil")
    stencil.write(np.uint8([3, 200]))
    assert fetched(gpu, depth)[..., 0].ravel().tolist() == [1, 1]
    depth.write(np.float32([0.25, 0.5]))
    assert fetched(gpu, stencil, prefix="u")[..., 0].ravel().tolist() == [3, 200]
    with gpu.commands() as cmd:
        cmd.clear(stencil, stencil=9)
    assert fetched(gpu, image)[..., 0].ravel().tolist() == [0.25, 0.5]
    assert stencil.read().tolist() == [[9, 9]]


def test_depth_and_stencil_are_viewed_apart(gpu):
    check_aspects(gpu)


def test_depth_and_stencil_that_share_a_layout_are_viewed_apart(simulated):
    simulated.hide("separateDepthStencilLayouts")
    check_aspects(simulated.device())


@pytest.mark.parametrize("format", ["r8g8b8a8_unorm", "r8g8b8a8_srgb"])
def test_what_is_stored_as_unorm_is_sampled_as_srgb(gpu, format):
    image = gpu.image((1, 1), format)
    statement = "imageStore(t, at.xy, vec4(188.0 / 255));"
    store(gpu, "layout(binding = 0, rgba8) uniform image2D t;", statement, image.view(format="r8g8b8a8_unorm"))
    assert_allclose(fetched(gpu, image.view(format="r8g8b8a8_srgb")).ravel(), [0.503] * 3 + [188 / 255], atol=0.003)


def test_another_format_of_the_class_sees_the_same_bits(gpu):
    words = gpu.image(np.uint8([[[1, 2, 3, 4]]]), view_formats=["r32_uint"]).view(format="r32_uint")
    assert fetched(gpu, words, prefix="u").ravel().tolist() == [0x04030201, 0, 0, 1]
    assert_array_equal(words.read(), np.uint32([[0x04030201]]), strict=True)


@pytest.mark.parametrize(("mip", "grid"), [(0, (3, 5)), (1, (2, 3)), (2, (1, 2)), (4, (1, 1))])
def test_a_shader_writes_and_reads_blocks(gpu, mip, grid):
    image = gpu.image((20, 12), "bc1_rgba_unorm_block", mips=True, layers=2, view_formats=["r32g32_uint"])
    blocks = image.view(format="r32g32_uint", mip=mip, layer=1)
    assert blocks.size == grid[::-1]
    statement = f"imageStore(t, at.xy, uvec4(at.x % 2 == 0 ? {RED_BLOCK} : {BLUE_BLOCK}, 0, 0, 0));"
    store(gpu, "layout(binding = 0, rg32ui) uniform uimage2D t;", statement, blocks, blocks.size)
    words = np.broadcast_to(np.where(np.arange(grid[1]) % 2, BLUE_BLOCK, RED_BLOCK), grid)
    assert_array_equal(blocks.read()[..., 0], words)
    assert_array_equal(fetched(gpu, blocks, prefix="u")[0, ..., 0], words)
    assert_array_equal(fetched(gpu, image, mip)[1, ::4, ::4, 0], words == RED_BLOCK)


def test_swizzles_apply_to_sampling_alone_and_compose(gpu):
    view = gpu.image(np.float32([[[2, 3, 4, 5]]])).view(swizzle="b0r1")
    assert fetched(gpu, view).ravel().tolist() == [4, 0, 2, 1]
    assert fetched(gpu, view.view(swizzle="abrr")).ravel().tolist() == [1, 2, 4, 4]
    assert view.read().ravel().tolist() == [2, 3, 4, 5]


def test_texel_buffers_are_fetched_and_stored(gpu):
    buffer = gpu.buffer(512)
    statement = "imageStore(t, at.x, uvec4(0xFF003300u + at.x * 255));"
    store(gpu, "layout(binding = 0, r32ui) uniform uimageBuffer t;", statement, buffer[256:264].view("r32_uint"), 2)
    declaration = "layout(binding = 1) uniform samplerBuffer t;"
    seen = evaluated(gpu, declaration, "texelFetch(t, 63 + i)", 3, t=buffer.view("r8g8b8a8_unorm"))
    assert_allclose(seen, [[0, 0, 0, 0], [0, 0.2, 0, 1], [1, 0.2, 0, 1]], atol=1e-6)


def test_a_texel_buffer_of_a_format_that_cannot_be_stored(gpu):
    texels = gpu.buffer(np.float32([[1, 2, 3], [4, 5, 6]])).view("r32g32b32_sfloat")
    seen = evaluated(gpu, "layout(binding = 1) uniform samplerBuffer t;", "texelFetch(t, 1)", t=texels)
    assert seen.tolist() == [[4, 5, 6, 1]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.25, 1]),
        ({"filter": "nearest"}, [0, 0, 1]),
        ({"address": "repeat"}, [1, 0.25, 0]),
        ({"address": "mirrored_repeat"}, [0, 0.25, 1]),
        ({"address": ("clamp_to_border", "repeat"), "border": "opaque_white"}, [1, 0.25, 1]),
        ({"min_lod": 1}, [0.5, 0.5, 0.5]),
    ],
)
def test_samplers_filter_and_wrap(gpu, options, expected):
    bound = gpu.image(np.float16([[0, 1]]), mips=True), gpu.sampler(**options)
    assert_allclose(
        red(gpu, "sampler2D", "textureLod(t, vec2(vec3(-0.25, 0.375, 1.25)[i], 0.5), 0)", bound, 3), expected
    )


def test_an_integer_image_has_a_border_of_integers(gpu):
    sampler = gpu.sampler("nearest", address="clamp_to_border", border="opaque_white")
    bound = gpu.image(np.full((1, 1, 4), 7, np.uint32)), sampler
    seen = evaluated(gpu, "layout(binding = 1) uniform usampler2D t;", "textureLod(t, vec2(2), 0)", prefix="u", t=bound)
    assert seen.tolist() == [[1, 1, 1, 1]]


def test_a_device_without_cube_arrays_says_so(simulated):
    simulated.hide("imageCubeArray")
    with pytest.raises(pumice.UnsupportedError, match="no cube arrays"):
        simulated.device().image((2, 2), cube=True, layers=18).view(layer=slice(0, 12))
