"""The ordering promise where other libraries have broken it, and the barrier counts that scheduling must reach."""

import struct

import numpy as np
import pytest

ADD = """#version 450
layout(binding = 0) readonly buffer Source { uint word; } source;
layout(binding = 1) buffer Target { uint word; } target;
void main() { target.word += source.word; }
"""
COVER = """#version 450
layout(push_constant) uniform Push { float depth; } push;
void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, push.depth, 1); }
"""
SHOW = """#version 450
layout(binding = 0) uniform sampler2D source;
layout(location = 0) out vec4 color;
void main() { color = texelFetch(source, ivec2(gl_FragCoord.xy), 0); }
"""
PLACE = """#version 450
layout(location = 0) in vec2 position;
void main() { gl_Position = vec4(position, 0, 1); }
"""
WHITE = """#version 450
layout(location = 0) out vec4 color;
void main() { color = vec4(1); }
"""
COVERING = np.array([[-1, -1], [3, -1], [-1, 3]], np.float32)


def barrier_calls(gpu, record):
    """How many calls one list takes, once all that came before has been submitted."""
    gpu.wait()
    before = gpu.stats().barriers
    with gpu.commands() as cmd:
        record(cmd)
    return gpu.stats().barriers - before


@pytest.mark.parametrize("how", ["copy", "blit", "store"])
def test_the_last_of_overlapping_writes_wins(gpu, how):
    store = gpu.compute("""#version 450
        layout(binding = 0, rgba8) writeonly uniform image2D target;
        layout(push_constant) uniform Push { int corner; float value; } push;
        void main() { imageStore(target, push.corner + ivec2(gl_GlobalInvocationID), vec4(push.value / 255)); }""")
    target, expected = gpu.image((16, 16), "r8g8b8a8_unorm"), np.full((16, 16, 4), 255, np.uint8)
    with gpu.commands() as cmd:
        cmd.clear(target, (1, 1, 1, 1))
        for corner, value in [(2, 10), (6, 20)]:
            expected[corner : corner + 8, corner : corner + 8] = value
            if how == "store":
                cmd.dispatch(store.bind(target=target), (8, 8), push=struct.pack("if", corner, value))
            else:
                side = 8 if how == "copy" else 4
                source = gpu.image(np.full((side, side, 4), value, np.uint8))
                getattr(cmd, how)(source, target.region((corner, corner), (8, 8)))
    np.testing.assert_array_equal(target.read(), expected)


def test_depth_is_sampled_while_attached_read_only_between_two_writes(gpu):
    depth, seen = gpu.image((4, 4), "d32_sfloat"), gpu.image((4, 4), "r32_sfloat")
    write, show = gpu.graphics(COVER), gpu.graphics(COVER, SHOW, depth_write=False).bind(source=depth)
    with gpu.commands() as cmd:
        with cmd.render(depth=depth, clear_depth=1.0) as p:
            p.draw(write, 3, push={"depth": 0.5})
        with cmd.render(seen, depth) as p:
            p.draw(show, 3, push={"depth": 0.375})
        with cmd.render(depth=depth) as p:
            p.draw(write, 3, push={"depth": 0.25})
    assert (seen.read() == 0.5).all()
    assert (depth.read() == 0.25).all()


def test_the_third_draw_of_a_pass_sees_what_compute_wrote(gpu):
    produce = gpu.compute("""#version 450
        layout(binding = 0, rgba8) writeonly uniform image2D picture;
        layout(binding = 1) writeonly buffer Corners { vec2 corners[3]; };
        layout(binding = 2) writeonly buffer Arguments { uvec4 arguments; };
        void main() {
            imageStore(picture, ivec2(0), vec4(0, 1, 0, 1));
            corners = vec2[](vec2(-1, -1), vec2(3, -1), vec2(-1, 3));
            arguments = uvec4(3, 1, 0, 0);
        }""")
    picture, target = (gpu.image((1, 1), "r8g8b8a8_unorm") for _ in range(2))
    corners, arguments, ready = gpu.buffer((3, 2), dtype=np.float32), gpu.buffer(16), gpu.buffer(COVERING)
    with gpu.commands() as cmd:
        cmd.dispatch(produce.bind(picture=picture, Corners=corners, Arguments=arguments), 1)
        with cmd.render(target) as p:
            for _ in range(2):
                p.draw(gpu.graphics(PLACE, WHITE), 3, vertices=ready)
            p.draw_indirect(gpu.graphics(PLACE, SHOW).bind(source=picture), arguments, vertices=corners)
    assert target.read().tolist() == [[[0, 255, 0, 255]]]


def test_25_uploads_and_their_draws_take_two_barrier_calls(gpu):
    pipeline, target = gpu.graphics(PLACE, WHITE), gpu.image((25, 1), "r8_unorm")
    buffers = [gpu.buffer((3, 2), dtype=np.float32) for _ in range(25)]

    def upload_and_draw(cmd):
        for buffer in buffers:
            cmd.write(buffer, COVERING)
        with cmd.render(target, clear=(0, 0, 0, 0)) as p:
            for x, buffer in enumerate(buffers):
                p.scissor(x, 0, 1, 1)
                p.draw(pipeline, 3, vertices=buffer)

    assert barrier_calls(gpu, upload_and_draw) <= 2
    assert (target.read() == 255).all()


def test_reading_the_same_data_again_adds_no_barrier(gpu):
    look = gpu.compute("""#version 450
        layout(binding = 0) readonly buffer Words { uint word; } words;
        layout(binding = 1) uniform sampler2D picture;
        shared float sink;
        void main() { sink = words.word + texelFetch(picture, ivec2(0), 0).x; }""")
    bindings = look.bind(words=gpu.buffer(bytes(4)), picture=gpu.image(np.zeros((4, 4), np.uint8)))
    assert barrier_calls(gpu, lambda cmd: [cmd.dispatch(bindings, 1) for _ in range(10)]) == 1
    assert barrier_calls(gpu, lambda cmd: cmd.dispatch(bindings, 1)) == 0


@pytest.mark.parametrize(("reorder", "calls"), [(True, range(31, 34)), (False, range(64 * 31, 64 * 32 + 2))])
def test_64_chains_of_32_dispatches(make_gpu, reorder, calls):
    gpu = make_gpu(reorder=reorder)
    add, one = gpu.compute(ADD), gpu.buffer(np.ones(1, np.uint32))
    sums = [gpu.buffer(np.array([chain], np.uint32)) for chain in range(64)]
    chains = [add.bind(source=one, target=total) for total in sums]
    assert barrier_calls(gpu, lambda cmd: [cmd.dispatch(chain, 1) for chain in chains for _ in range(32)]) in calls
    assert [int(total.read()[0]) for total in sums] == list(range(32, 96))


def test_200_mip_chains_take_13_barrier_calls(simulated):
    gpu = simulated.device()
    images = [gpu.image((1024, 1024), "r8_unorm", mips=True) for _ in range(200)]
    with gpu.commands() as cmd:
        for index, image in enumerate(images):
            cmd.clear(image, (index / 255, 0, 0, 0))
    assert 10 <= barrier_calls(gpu, lambda cmd: [cmd.generate_mips(image) for image in images]) <= 13
    assert [image.view(mip=10).read().item() for image in images[::50]] == [0, 50, 100, 150]
