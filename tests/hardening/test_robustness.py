"""A shader's stray index reaches no other resource, and ranges and sizes are checked against buffers and limits."""

import numpy as np
import pytest

import pumice
from pumice.resources.resource import backing_of
from support import glsl

WORDS = "layout(binding = 0) buffer Target { uint words[]; } target;"
STRAY = "int(gl_GlobalInvocationID.x) - 1024"
SECRET = np.full(4, 0x5EC2E7, np.uint32)
PLACED = glsl.stage("layout(location = 0) in vec2 place;", "gl_Position = vec4(place, 0, 1);")


@pytest.fixture(params=["pooled", "apart"])
def either(request, simulated):
    """Small buffers share a VkBuffer only where robustBufferAccess2 keeps them apart."""
    simulated.hide(*["robustBufferAccess2"] * (request.param == "apart"))
    return simulated.device()


def scribble(gpu):
    buffers = [gpu.buffer(SECRET) for _ in range(9)]
    target, seen = buffers.pop(4), gpu.buffer((2048,), dtype="u4")
    target.write(np.zeros(4, "u4"))
    declarations = WORDS + "layout(binding = 1) buffer Seen { uint words[]; } seen;"
    body = f"seen.words[gl_GlobalInvocationID.x] = target.words[{STRAY}]; target.words[{STRAY}] = 1;"
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(glsl.compute(declarations, body, 64)).bind(target=target, seen=seen), 32)
    assert all((buffer.read() == SECRET).all() for buffer in buffers)
    assert (target.read() == 1).all() and seen.read().max() <= 1
    return len({backing_of(buffer).handle for buffer in buffers})


def test_small_neighbours_stay_apart(gpu):
    scribble(gpu)


def test_small_buffers_share_a_handle_only_with_robust_access(either):
    assert scribble(either) == (1 if "robustBufferAccess2" in either.handles.features else 8)


def test_a_stray_store_stays_in_its_image_view(gpu):
    image, neighbour = gpu.image((4, 4), "r32_uint", mips=2, layers=3), gpu.image((4, 4), "r32_uint")
    declarations = "layout(binding = 0, r32ui) uniform uimage2DArray canvas;"
    pipeline = gpu.compute(glsl.compute(declarations, "imageStore(canvas, ivec3(gl_WorkGroupID) - 4, uvec4(1));"))
    with gpu.commands() as cmd:
        cmd.clear([image, neighbour])
        cmd.dispatch(pipeline.bind(canvas=image.view(mip=0, layer=slice(1, 2))), (16, 16, 8))
    assert image.read().sum(axis=(1, 2)).tolist() == [0, 16, 0]
    assert not image.view(mip=1).read().any() and not neighbour.read().any()


def test_a_stray_vertex_index_reads_no_neighbour(gpu):
    body = "gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; seen = word;"
    vertex = glsl.stage("layout(location = 0) in uint word; layout(location = 0) flat out uint seen;", body)
    fragment = glsl.stage(f"layout(location = 0) flat in uint seen; {WORDS}", "atomicMax(target.words[0], seen);")
    vertices, *neighbours = gpu.buffer(np.ones(4, "u4")), *(gpu.buffer(SECRET) for _ in range(4))
    most = gpu.buffer((1,), dtype="u4")
    bindings = gpu.graphics(vertex, fragment, topology="point_list").bind(target=most)
    with gpu.commands() as cmd, cmd.render(gpu.image((1, 1))) as p:
        p.draw(bindings, 512, vertices=vertices, indices=gpu.buffer(np.arange(512, dtype="u2")))
    assert most.read()[0] == 1 and neighbours


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (4, {}, "vertices 0 to 4, but there are only 3"),
        (3, {"first": 2**32 - 1}, "vertices 4294967295 to 4294967298"),
        (7, {"indices": np.zeros(6, "u2")}, "indices 0 to 7, but there are only 6"),
        (3, {"indices": np.zeros(6, "u4"), "first": 4}, "indices 4 to 7"),
        (3, {"indices": np.zeros(6, "u1")}, "uint16 or uint32"),
        (-1, {}, "count must be from 0"),
        (3, {"instances": 2, "first_instance": 2**32 - 1}, "instances 4294967295 to"),
    ],
)
def test_a_draw_stays_within_its_buffers(gpu, count, options, message):
    pipeline, corners = gpu.graphics(PLACED, glsl.fragment("", "vec4(1)")), gpu.buffer(np.zeros((3, 2), "f4"))
    options = {name: gpu.buffer(value) if name == "indices" else value for name, value in options.items()}
    with gpu.commands() as cmd, cmd.render(gpu.image((1, 1))) as p, pytest.raises(pumice.UsageError, match=message):
        p.draw(pipeline, count, vertices=corners, **options)


def test_a_dispatch_stays_within_the_limits(gpu):
    pipeline, most = gpu.compute(glsl.compute("", "", 2)), gpu.adapter.limits["maxComputeWorkGroupCount"]
    with gpu.commands() as cmd:
        for size in ({"groups": (1, most[1] + 1)}, {"threads": (1, 1, most[2] + 1)}, {"groups": 2**32}):
            with pytest.raises(pumice.UsageError, match=r"this device allows|must be from"):
                cmd.dispatch(pipeline, **size)
        with pytest.raises(pumice.UsageError, match="take 12 bytes"):
            cmd.dispatch(pipeline, gpu.buffer(8))


def test_a_block_is_checked_against_its_buffer(gpu):
    declarations = "layout(binding = 0) buffer A { vec4 a[4]; } a; layout(binding = 1) uniform B { vec4 b[2]; } b;"
    pipeline = gpu.compute(glsl.compute(declarations, "a.a[3] = b.b[1];"))
    for sizes, message in (((60, 32), "`a` takes at least 64 bytes"), ((64, 31), "`b` takes at least 32 bytes")):
        with pytest.raises(pumice.UsageError, match=message):
            pipeline.bind(a=gpu.buffer(sizes[0]), b=gpu.buffer(sizes[1]))


@pytest.mark.parametrize(
    ("declaration", "local_size", "message"),
    [
        ("layout(push_constant) uniform P { vec4 big[64]; };", 1, "1024 bytes of push constants"),
        ("layout(binding = 1) uniform U { vec4 big[65536]; };", 1, "Make it a storage buffer"),
        ("shared vec4 big[65536];", 1, "bytes of shared memory"),
        ("layout(local_size_y = 64) in; vec4 big[2];", 1024, "local size of"),
    ],
)
def test_a_shader_past_a_limit_is_refused(gpu, declaration, local_size, message):
    with pytest.raises(pumice.UnsupportedError, match=message):
        gpu.compute(glsl.compute(WORDS + declaration, "target.words[0] = uint(big[1].x);", local_size))
