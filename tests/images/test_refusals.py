"""What Vulkan forbids of images, views, copies, blits and clears is refused at its line. Numbers are its VUIDs."""

from types import SimpleNamespace

import numpy as np
import pytest

from pumice import UnsupportedError, UsageError
from support import glsl

BC1, RGBA, DEPTH = "bc1_rgba_unorm_block", "r8g8b8a8_unorm", "d32_sfloat_s8_uint"


def bind(s, declaration, value):
    """Binds `t`, whose size the shader asks for, or which it samples if it is a plain sampler."""
    size = "imageSize(t)" if "image" in declaration else "textureSize(t, 0)"
    use = "textureLod(t, vec2(0), 0)" if declaration.endswith("sampler2D") else size
    shader = glsl.compute(
        f"layout(binding = 0{declaration} t; layout(binding = 1) buffer B {{ float b; }};", f"b = {use}.x;"
    )
    s.gpu.compute(shader).bind(t=value, B=s.buffer)


SAMPLED, STORED = ") uniform sampler2D", ", rgba8) uniform image2D"

MISUSES = {
    # Images
    "3D arrays 00961": (lambda s: s.image((4, 4, 4), layers=2), "3D image has no layers"),
    "mips": (lambda s: s.image((4, 4), mips=4), "3 mips at most"),
    "empty": (lambda s: s.image((0, 4)), "size must be from 1"),
    "square faces 08865": (lambda s: s.image((4, 2), cube=True), "faces are square"),
    "six faces 08866": (lambda s: s.image((4, 4), cube=True, layers=5), "multiple of 6"),
    "multisampled mips": (lambda s: s.image((4, 4), samples=4, mips=2), "one mip"),
    "class 01761": (lambda s: s.image((4, 4), BC1, view_formats=["bc4_unorm_block"]), "same class"),
    "depth class": (lambda s: s.image((4, 4), "d32_sfloat", view_formats=["r32_sfloat"]), "same class"),
    "block size 01583": (lambda s: s.image((4, 4), BC1, view_formats=["r32_uint"]), "one texel for each block"),
    "sparse": (lambda s: s.image((4, 4), usage="sparse"), "sparse"),
    # Views
    "format list 01585": (lambda s: s.a.view(format="r32_uint"), r"view_formats=\['r32_uint'\]"),
    "no mips 01720": (lambda s: s.chain.view(mip=slice(1, 1)), "out of range"),
    "mip": (lambda s: s.chain.view(mip=4), "has 4 mips"),
    "layer": (lambda s: s.cubes.view(layer=slice(6, 13)), "has 12 layers"),
    "cube flag 01003": (lambda s: s.image((4, 4), layers=6).view(kind="cube"), "without cube=True"),
    "part of a cube 02960": (lambda s: s.cubes.view(layer=slice(0, 5), kind="cube"), "a cube has 6"),
    "part of cubes 02961": (lambda s: s.cubes.view(layer=slice(0, 7), kind="cube_array"), "a cube has 6"),
    "one layer 04973": (lambda s: s.cubes.view(kind="2d"), "Pick one with layer="),
    "dimensions": (lambda s: s.a.view(kind="3d"), "the image is 2D"),
    "aspect": (lambda s: s.a.view(aspect="depth"), "no depth aspect"),
    "swizzle": (lambda s: s.a.view(swizzle="xyzw"), "four of r, g, b, a"),
    "stored swizzle 00336": (lambda s: bind(s, STORED, s.a.view(swizzle="bgra")), "only sampling"),
    "attached swizzle 09479": (lambda s: s.cmd.render(s.a.view(swizzle="bgra")), "only sampling"),
    "stored mips": (lambda s: bind(s, STORED, s.chain), r"Bind .view\(mip=0\)"),
    "stored format": (lambda s: bind(s, ", r32f) uniform image2D", s.a), "declared as r32_sfloat"),
    "usage": (lambda s: bind(s, SAMPLED, s.image((4, 4), usage="storage")), "without 'sampled' usage"),
    "numeric type": (lambda s: bind(s, SAMPLED, s.uint), "gives unsigned integers"),
    "view type": (lambda s: bind(s, SAMPLED, s.cubes), "is '2d' in the shader"),
    "bound samples": (lambda s: bind(s, SAMPLED, s.many), "not multisampled"),
    "filter": (lambda s: bind(s, ") uniform usampler2D", (s.uint, s.gpu.sampler())), "filter='nearest'"),
    "compare": (lambda s: bind(s, SAMPLED, (s.a, s.gpu.sampler(compare="less"))), "no shadow sampler"),
    "block mips 07072": (lambda s: bind(s, ") uniform usampler2D", s.blocks), "one mip and one layer"),
    "saved block mips": (lambda s: s.blocks.save("never.ktx2"), "don't halve"),
    "texel range 00929": (lambda s: s.buffer[:6].view(RGBA), "no whole number"),
    "texel offset 02750": (lambda s: s.buffer[1:5].view(RGBA), "starts at a multiple"),
    "texel usage 00932": (lambda s: s.gpu.buffer(4, usage="vertex").view(RGBA), "without 'uniform_texel' usage"),
    # Regions
    "outside 07971": (lambda s: s.a.region((6, 0), (3, 1)), "lie outside"),
    "no texels 06659": (lambda s: s.a.region((0, 0), (0, 1)), "size must be from 1"),
    "z of 2D": (lambda s: s.a.region((0, 0, 1), (1, 1, 1)), "lie outside"),
    "block offset 07274": (lambda s: s.bc1.region((2, 0), (4, 4)), "must start at a block"),
    "block extent 00207": (lambda s: s.bc1.region((0, 0), (6, 4)), "end at one or at the edge"),
    # Copies
    "sizes": (lambda s: s.cmd.copy(s.buffer[:4], s.buffer[8:16]), "equal sizes"),
    "buffer overlap 00117": (lambda s: s.cmd.copy(s.buffer[:8], s.buffer[4:12]), "overlaps"),
    "image overlap 00124": (lambda s: s.cmd.copy(s.a.region((0, 0), (2, 2)), s.a.region((1, 1), (2, 2))), "overlaps"),
    "targets overlap 12482": (lambda s: s.cmd.copy([s.a, s.a], [s.b, s.b]), "overlaps"),
    "unequal lists": (lambda s: s.cmd.copy([s.a], [s.b, s.b]), "equal length"),
    "short buffer": (lambda s: s.cmd.copy(s.buffer[:252], s.a), "takes 256 bytes"),
    "texel offset 07975": (lambda s: s.cmd.copy(s.buffer[2:], s.a), "multiple of 4"),
    "depth offset 07978": (lambda s: s.cmd.copy(s.depth.view(aspect="stencil"), s.buffer[1:]), "multiple of 4"),
    "transfer offset 07737": (lambda s: s.on("transfer").copy(s.buffer[1:], s.image((4,), "r8_uint")), "multiple of 4"),
    "short rows 09101": (lambda s: s.cmd.copy(s.buffer, s.a, row_pitch=28), "too small"),
    "few rows 09102": (lambda s: s.cmd.copy(s.buffer, s.a, rows=7), "too few"),
    "pitch 09106": (lambda s: s.cmd.copy(s.buffer, s.a, row_pitch=34), "row_pitch=34 is no multiple of the 4 bytes"),
    "block rows 09107": (lambda s: s.cmd.copy(s.buffer, s.bc1, rows=10), "no multiple of the 4 rows"),
    "pitch of images": (lambda s: s.cmd.copy(s.a, s.b, row_pitch=32), "describe a buffer"),
    "buffer of samples 07973": (lambda s: s.cmd.copy(s.many, s.buffer), "Resolve it"),
    "depth queue 07739": (lambda s: s.on("compute").copy(s.buffer, s.depth), "compute queue can't copy depth"),
    "depth image queue": (lambda s: s.on("transfer").copy(s.depth, s.image((8, 8), DEPTH)), "can't copy depth"),
    "depth range 07931": (lambda s: s.depth.write(np.full((8, 8), 2, "f4")), "depths from 0 to 1"),
    "texel size 01548": (lambda s: s.cmd.copy(s.a, s.image((8, 8), "r8_unorm")), "To convert, blit"),
    "extent": (lambda s: s.cmd.copy(s.a, s.small), "blit to scale"),
    "samples 00136": (lambda s: s.cmd.copy(s.many, s.a), "equal sizes, layers and samples"),
    "aspects 01551": (lambda s: s.cmd.copy(s.depth, s.a), "same size and aspect"),
    "dtype": (lambda s: s.a.write(np.zeros((8, 8, 4))), "takes uint8, but the array is float64"),
    "shape": (lambda s: s.a.write(np.zeros((4, 16, 4), "u1")), r"shape \(8, 8, 4\)"),
    "byte count": (lambda s: s.cmd.write(s.a, bytes(255)), "takes 256 bytes"),
    # Fills and clears
    "fill offset 00025": (lambda s: s.cmd.fill(s.buffer[2:6], 0), "multiple of 4"),
    "fill size 00028": (lambda s: s.cmd.fill(s.buffer[:6], 0), "multiple of 4"),
    "clear queue": (lambda s: s.on("transfer").clear(s.a, 0), "transfer queue can't clear"),
    "depth clear queue": (lambda s: s.on("compute").clear(s.depth, depth=0), "compute queue can't clear depth"),
    "clear blocks 00007": (lambda s: s.cmd.clear(s.bc1, 0), "can't be cleared"),
    "colour of depth 00007": (lambda s: s.cmd.clear(s.depth, 0), "has no colour"),
    "depth of colour 02826": (lambda s: s.cmd.clear(s.a, depth=0), "no depth to clear"),
    "no stencil 02825": (lambda s: s.cmd.clear(s.depth.view(aspect="depth"), stencil=0), "no stencil to clear"),
    "far depth 00022": (lambda s: s.cmd.clear(s.depth, depth=1.5), "from 0 to 1"),
    "wide integer": (lambda s: s.cmd.clear(s.uint, 256), "from 0 to 255"),
    # Blits and resolves
    "blit queue": (lambda s: s.on("compute").blit(s.a, s.small), "compute queue can't blit"),
    "integers 00230": (lambda s: s.cmd.blit(s.uint, s.a), "same sign"),
    "signs 00229": (lambda s: s.cmd.blit(s.uint, s.image((8, 8), "r8_sint")), "same sign"),
    "linear integers 02001": (lambda s: s.cmd.blit(s.uint, s.image((4, 4), "r8_uint")), "filter='nearest'"),
    "depth format 00231": (lambda s: s.cmd.blit(s.depth, s.image((8, 8), "d16_unorm")), "same format"),
    "linear depth 00232": (lambda s: s.cmd.blit(s.image((2, 2), "d16_unorm"), s.image((1, 1), "d16_unorm")), "nearest"),
    "blit of samples 00233": (lambda s: s.cmd.blit(s.many, s.small), "Resolve it"),
    "blit to samples 00234": (lambda s: s.cmd.blit(s.small, s.many), "4 samples"),
    "blit layers": (lambda s: s.cmd.blit(s.cubes, s.a), "equal numbers of layers"),
    "blit overlap 00217": (lambda s: s.cmd.blit(s.a, s.a.region((0, 0), (2, 2))), "overlaps"),
    "flip": (lambda s: s.cmd.blit(s.a, s.b, flip="z"), "flip"),
    "resolve one 00257": (lambda s: s.cmd.resolve(s.a, s.b), "many samples to one"),
    "resolve to many 00259": (lambda s: s.cmd.resolve(s.many, s.image((8, 8), samples=4)), "many samples to one"),
    "resolve format 01386": (lambda s: s.cmd.resolve(s.many, s.uint), "keeps the format"),
    "resolve queue": (lambda s: s.on("compute").resolve(s.many, s.a), "compute queue can't resolve"),
    "a later pair": (lambda s: s.cmd.copy([s.a, s.a], [s.b, s.small]), "blit to scale"),
}

UNSUPPORTED = {
    "video": (lambda s: s.image((4, 4), "g8_b8r8_2plane_420_unorm"), r"video \(YCbCr\)"),
    "size": (lambda s: s.image((1 << 20, 1)), "at most"),
    "sample count": (lambda s: s.image((4, 4), samples=64), "64 samples"),
    "blit to blocks 02000": (lambda s: s.cmd.blit(s.small, s.bc1), "can't blit to bc1"),
    "stored blocks 02275": (lambda s: bind(s, STORED, s.bc1), "no 'storage' use"),
    "attached blocks 02276": (lambda s: s.cmd.render(s.bc1), "no 'render' use"),
    "texel format 08778": (lambda s: s.buffer.view(BC1), "no texel buffers"),
}


@pytest.fixture
def scene(gpu):
    image = gpu.image
    return SimpleNamespace(
        gpu=gpu,
        image=image,
        on=gpu.commands,
        cmd=gpu.commands(),
        buffer=gpu.buffer(1024),
        a=image((8, 8)),
        b=image((8, 8)),
        small=image((4, 4)),
        chain=image((8, 8), mips=True),
        cubes=image((8, 8), cube=True, layers=12),
        uint=image((8, 8), "r8g8b8a8_uint"),
        many=image((8, 8), samples=4),
        depth=image((8, 8), DEPTH),
        bc1=image((8, 8), BC1),
        blocks=image((8, 8), BC1, mips=2, view_formats=["r32g32_uint"]).view(format="r32g32_uint"),
    )


@pytest.mark.parametrize("case", [*MISUSES, *UNSUPPORTED])
def test_it_is_refused_and_records_nothing(scene, case):
    mistake, words = (MISUSES | UNSUPPORTED)[case]
    with pytest.raises(UsageError if case in MISUSES else UnsupportedError, match=words):
        mistake(scene)
    assert repr(scene.cmd).endswith(": 0 steps>")


def test_a_texel_view_stays_within_the_devices_limit(gpu, monkeypatch):
    monkeypatch.setitem(gpu.adapter.limits, "maxTexelBufferElements", 4)
    assert gpu.buffer(16).view(RGBA).format == RGBA
    with pytest.raises(UsageError, match="maxTexelBufferElements is 4"):
        gpu.buffer(20).view(RGBA)
