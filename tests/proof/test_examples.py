"""Our barrier for each of the Synchronization Examples in the Khronos Vulkan Guide (CC BY 4.0).

A row gives the example's masks and layouts, corrected where it says so, and then exactly what Pumice must emit, which
may be no wider. The examples that Pumice has no way to express are left out:

- Depth and colour to an input attachment: dynamic rendering in Vulkan 1.3 has no subpasses.
- A swapchain on a second queue family (its acquire, release and present): Pumice presents on the graphics queue.
- A transition that only precedes a semaphore signal: Pumice transitions where the image is next used, or in a release.
"""

from typing import NamedTuple

import numpy as np
import pytest

import pumice
from proof.stream import HOST, Access, BarrierCall, Command, Layout, Signal, Stage, Wait, accesses, mask, names, stages

READERS = {
    "buffer": ("readonly buffer Data { uint word; } data", "data.word"),
    "uniform": ("uniform Data { uint word; } data", "data.word"),
    "image": ("layout(rgba8) readonly uniform image2D data", "imageLoad(data, ivec2(0)).x"),
    "sampled": ("uniform sampler2D data", "texelFetch(data, ivec2(0), 0).x"),
    None: ("", "0"),
}
WRITERS = {
    "buffer": ("writeonly buffer Data { uint word; } data", "data.word = 0"),
    "texels": ("layout(r32ui) writeonly uniform uimageBuffer data", "imageStore(data, 0, uvec4(0))"),
    "image": ("layout(rgba8) writeonly uniform image2D data", "imageStore(data, ivec2(0), vec4(0))"),
}


def shader(declaration, body, interface=""):
    binding = f"layout(binding = 0) {declaration};" if declaration else ""
    return f"#version 450\n{binding} {interface} void main() {{ {body}; }}"


class Bench:
    """Resources that hold data, and commands that each use one of them in one way."""

    def __init__(self, rig):
        self.rig, self.gpu = rig, rig.gpu
        self.buffer, self.other = (self.gpu.buffer(np.zeros(128, np.uint32)) for _ in range(2))
        self.image = self.gpu.image(np.zeros((4, 4, 4), np.uint8))
        self.depth = self.gpu.image((4, 4), "d32_sfloat")
        rig.check()

    def store(self, cmd, kind, data):
        cmd.dispatch(self.gpu.compute(shader(*WRITERS[kind])).bind(data=data), 1)

    def load(self, cmd, kind, *resources):
        declaration, value = READERS[kind]
        pipeline = self.gpu.compute(shader(declaration, f"sink = float({value})", "shared float sink;"))
        for data in resources:
            cmd.dispatch(pipeline.bind(data=data), 1)

    def draw(self, cmd, vertex=None, fragment=None, data=None, *, color=None, depth=None, arguments=None, **inputs):
        attribute = "layout(location = 0) in uint x;" if "vertices" in inputs else "const uint x = 0;"
        pipeline = self.gpu.graphics(
            shader(READERS[vertex][0], f"gl_Position = vec4({READERS[vertex][1]} + x)", attribute),
            shader(
                READERS[fragment][0], f"color = vec4({READERS[fragment][1]})", "layout(location = 0) out vec4 color;"
            ),
        )
        bindings = pipeline.bind(data=data) if data is not None else pipeline
        clears = {"clear": None if color else (0, 0, 0, 0), "clear_depth": 1.0 if depth else None}
        with cmd.render(color or self.gpu.image((4, 4), "r8g8b8a8_unorm"), depth, **clears) as p:
            if arguments:
                p.draw_indirect(bindings, arguments, **inputs)
            else:
                p.draw(bindings, 3, **inputs)


def store(kind):
    return lambda b, cmd: b.store(cmd, kind, b.buffer.view("r32_uint") if kind == "texels" else getattr(b, kind))


def load(kind, name):
    return lambda b, cmd: b.load(cmd, kind, getattr(b, name))


def sample(stage, name):
    return lambda b, cmd: b.draw(cmd, **{stage: "sampled"}, data=getattr(b, name))


def draw_color(b, cmd):
    b.draw(cmd, color=b.image)


def draw_depth(b, cmd):
    b.draw(cmd, depth=b.depth)


def draw_vertices(b, cmd):
    b.draw(cmd, vertices=b.buffer)


def upload_buffer(b, cmd):
    cmd.copy(b.other, b.buffer)


def upload_image(b, cmd):
    cmd.write(b.image, bytes(64))


class Row(NamedTuple):
    first: object
    then: object
    khronos: str
    ours: str


STORED, THEIR_STORED = "COMPUTE_SHADER / SHADER_STORAGE_WRITE", "COMPUTE_SHADER / SHADER_WRITE"
LOADED, THEIR_LOADED = "COMPUTE_SHADER / SHADER_STORAGE_READ", "COMPUTE_SHADER / SHADER_READ"
DRAWN = "COLOR_ATTACHMENT_OUTPUT / COLOR_ATTACHMENT_WRITE"
BLENDED = "COLOR_ATTACHMENT_OUTPUT / COLOR_ATTACHMENT_READ COLOR_ATTACHMENT_WRITE"
TESTS = "EARLY_FRAGMENT_TESTS LATE_FRAGMENT_TESTS"
DEPTH_DRAWN = f"{TESTS} / DEPTH_STENCIL_ATTACHMENT_WRITE"
DEPTH_STORED = "LATE_FRAGMENT_TESTS / DEPTH_STENCIL_ATTACHMENT_WRITE"
DEPTH_CLEARED = "EARLY_FRAGMENT_TESTS / DEPTH_STENCIL_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_WRITE"
COPIED = "COPY / TRANSFER_WRITE"
NOTHING = "NONE / NONE"
ATTRIBUTES = "VERTEX_ATTRIBUTE_INPUT / VERTEX_ATTRIBUTE_READ"


def sampled(first, source, old_layout, stage, name, theirs=None):
    then = load("sampled", name) if stage == "compute" else sample(stage, name)
    text = f"{{}} -> {stage.upper()}_SHADER / {{}}, {old_layout} -> READ_ONLY_OPTIMAL"
    return Row(first, then, text.format(theirs or source, "SHADER_READ"), text.format(source, "SHADER_SAMPLED_READ"))


def stored_then_loaded(first, then):
    return Row(first, then, f"{THEIR_STORED} -> {THEIR_LOADED}", f"{STORED} -> {LOADED}")


ROWS = {
    "a storage buffer is written, then read": stored_then_loaded(store("buffer"), load("buffer", "buffer")),
    "a storage image is written, then read": stored_then_loaded(store("image"), load("image", "image")),
    "two ranges are written, then read": stored_then_loaded(
        lambda b, cmd: [b.store(cmd, "buffer", half) for half in (b.buffer[:256], b.buffer[256:])],
        load("buffer", "buffer"),
    ),
    "two buffers are written, then read": stored_then_loaded(
        lambda b, cmd: [b.store(cmd, "buffer", buffer) for buffer in (b.buffer, b.other)],
        lambda b, cmd: b.load(cmd, "buffer", b.buffer, b.other),
    ),
    "a storage buffer is read, then written": Row(
        load("buffer", "buffer"), store("buffer"), *["COMPUTE_SHADER / NONE -> COMPUTE_SHADER / NONE"] * 2
    ),
    "compute writes indices": Row(
        store("buffer"),
        lambda b, cmd: b.draw(cmd, indices=b.buffer),
        f"{THEIR_STORED} -> INDEX_INPUT / MEMORY_READ",
        f"{STORED} -> INDEX_INPUT / INDEX_READ",
    ),
    "compute writes indices and uniforms": Row(
        store("buffer"),
        lambda b, cmd: (b.draw(cmd, indices=b.buffer), b.load(cmd, "uniform", b.buffer)),
        f"{THEIR_STORED} -> INDEX_INPUT COMPUTE_SHADER / INDEX_READ UNIFORM_READ",
        f"{STORED} -> INDEX_INPUT COMPUTE_SHADER / INDEX_READ UNIFORM_READ",
    ),
    "compute writes indirect arguments": Row(
        store("buffer"),
        lambda b, cmd: b.draw(cmd, arguments=b.buffer[:16]),
        f"{THEIR_STORED} -> DRAW_INDIRECT / MEMORY_READ",
        f"{STORED} -> DRAW_INDIRECT / INDIRECT_COMMAND_READ",
    ),
    "a texel buffer becomes arguments and uniforms": Row(
        store("texels"),
        lambda b, cmd: b.draw(cmd, fragment="uniform", data=b.buffer, arguments=b.buffer[:16]),
        f"{THEIR_STORED} -> DRAW_INDIRECT FRAGMENT_SHADER / INDIRECT_COMMAND_READ UNIFORM_READ",
        f"{STORED} -> DRAW_INDIRECT FRAGMENT_SHADER / INDIRECT_COMMAND_READ UNIFORM_READ",
    ),
    "a fragment shader samples storage": sampled(store("image"), STORED, "GENERAL", "fragment", "image", THEIR_STORED),
    "compute samples colour": sampled(draw_color, DRAWN, "ATTACHMENT_OPTIMAL", "compute", "image"),
    "a fragment shader samples colour": sampled(draw_color, DRAWN, "ATTACHMENT_OPTIMAL", "fragment", "image"),
    "a vertex shader samples colour": sampled(draw_color, DRAWN, "ATTACHMENT_OPTIMAL", "vertex", "image"),
    "compute samples depth": sampled(draw_depth, DEPTH_STORED, "ATTACHMENT_OPTIMAL", "compute", "depth", DEPTH_DRAWN),
    "a shadow map": sampled(draw_depth, DEPTH_STORED, "ATTACHMENT_OPTIMAL", "fragment", "depth", DEPTH_DRAWN),
    # Corrected: loading the attachment reads it.
    "a sampled image is drawn to": Row(
        sample("fragment", "image"),
        draw_color,
        *[f"FRAGMENT_SHADER / NONE -> {BLENDED}, READ_ONLY_OPTIMAL -> ATTACHMENT_OPTIMAL"] * 2,
    ),
    "depth is cleared and drawn again": Row(
        draw_depth,
        draw_depth,
        f"{DEPTH_STORED} -> {DEPTH_CLEARED}, UNDEFINED -> ATTACHMENT_OPTIMAL",
        f"{DEPTH_STORED} -> {DEPTH_CLEARED}",
    ),
    "vertices are uploaded": Row(
        upload_buffer,
        draw_vertices,
        "ALL_TRANSFER / MEMORY_WRITE -> VERTEX_ATTRIBUTE_INPUT / MEMORY_READ",
        f"{COPIED} -> {ATTRIBUTES}",
    ),
    "a texture is uploaded": sampled(
        upload_image, COPIED, "TRANSFER_DST_OPTIMAL", "fragment", "image", "ALL_TRANSFER / TRANSFER_WRITE"
    ),
}


def parse(text):
    """The four masks, and the two layouts or nothing."""
    scopes, _, layouts = text.partition(", ")
    sides = [side.split(" / ") for side in scopes.split(" -> ")]
    masks = [bits for stage, access in sides for bits in (mask(Stage, stage), mask(Access, access))]
    return masks, [Layout[name] for name in layouts.split(" -> ") if name]


def assert_exact(barriers, khronos, ours):
    """Global barriers are taken together, since the examples put several readers in one."""
    assert len(barriers) == 1 or {barrier.resource for barrier in barriers} == {None}, [*map(str, barriers)]
    masks = [int(np.bitwise_or.reduce([barrier[side] for barrier in barriers])) for side in range(4)]
    layouts = [barriers[0].old_layout, barriers[0].new_layout] * (barriers[0].old_layout != barriers[0].new_layout)
    assert (masks, layouts) == parse(ours), [*map(str, barriers)]
    their_masks, their_layouts = parse(khronos)
    for bits, theirs, spell in zip(masks, their_masks, (stages, accesses) * 2, strict=True):
        assert not spell(bits) & ~spell(theirs), names(Stage if spell is stages else Access, bits)
    assert layouts in ([], their_layouts)


def barriers_in(events):
    return [barrier for event in events if type(event) is BarrierCall for barrier in event.barriers]


def after_first_command(events):
    return events[next(at for at, event in enumerate(events) if type(event) is Command) :]


@pytest.fixture
def bench(rig):
    return Bench(rig)


def test_one_queue(rig, subtests):
    for name, row in ROWS.items():
        with subtests.test(name):
            bench = Bench(rig)
            with bench.gpu.commands() as cmd:
                row.first(bench, cmd)
                row.then(bench, cmd)
            events = after_first_command(rig.check())
            (call,) = (event for event in events if type(event) is BarrierCall)
            used = {use.resource for use in events[0].uses} | {None}  # not the second pass's new attachment
            assert_exact([barrier for barrier in call.barriers if barrier.resource in used], row.khronos, row.ours)


@pytest.mark.parametrize(
    ("upload", "use", "reader", "their_reader", "layouts"),
    [
        (upload_buffer, draw_vertices, ATTRIBUTES, "VERTEX_ATTRIBUTE_INPUT / MEMORY_READ", ""),
        (
            upload_image,
            sample("fragment", "image"),
            "FRAGMENT_SHADER / SHADER_SAMPLED_READ",
            "FRAGMENT_SHADER / SHADER_READ",
            ", TRANSFER_DST_OPTIMAL -> READ_ONLY_OPTIMAL",
        ),
    ],
    ids=["vertices", "texture"],
)
def test_an_upload_on_the_transfer_queue_is_released_and_acquired(bench, upload, use, reader, their_reader, layouts):
    with bench.gpu.commands("transfer") as cmd:
        upload(bench, cmd)
    with bench.gpu.commands() as cmd:
        use(bench, cmd)
    events = after_first_command(bench.rig.check())
    release, acquire = (barrier for barrier in barriers_in(events) if barrier.src_family != barrier.dst_family)
    assert_exact([release], f"ALL_TRANSFER / TRANSFER_WRITE -> {NOTHING}{layouts}", f"{COPIED} -> {NOTHING}{layouts}")
    assert_exact([acquire], f"{NOTHING} -> {their_reader}{layouts}", f"{NOTHING} -> {reader}{layouts}")
    assert {event.stage for event in events if type(event) in (Signal, Wait)} == {Stage.ALL_COMMANDS}


def test_a_new_image_waits_for_nothing_and_its_staging_needs_no_barrier(rig):
    rig.gpu.image(np.zeros((4, 4, 4), np.uint8))
    layouts = "UNDEFINED -> TRANSFER_DST_OPTIMAL"
    theirs = f"{NOTHING} -> ALL_TRANSFER / MEMORY_WRITE, {layouts}"
    assert_exact(barriers_in(rig.check()), theirs, f"{NOTHING} -> {COPIED}, {layouts}")


def test_vertices_written_through_a_mapping_need_no_barrier(bench):
    bench.buffer = bench.gpu.buffer((3,), dtype=np.uint32, memory="upload")
    with bench.buffer.map() as words:
        words[:] = 1
    bench.rig.check()
    with bench.gpu.commands() as cmd:
        draw_vertices(bench, cmd)
    assert [barrier.new_layout for barrier in barriers_in(bench.rig.check())] == [Layout.ATTACHMENT_OPTIMAL]


def test_the_host_reads_what_compute_wrote(bench):
    bench.buffer = bench.gpu.buffer(256, memory="readback")
    with bench.gpu.commands() as cmd:
        store("buffer")(bench, cmd)
    with bench.buffer.map():
        events = bench.rig.check()
    dispatch = next(at for at, event in enumerate(events) if type(event) is Command and event.name == "dispatch")
    assert_exact(barriers_in(events[dispatch:]), f"{THEIR_STORED} -> HOST / HOST_READ", f"{STORED} -> HOST / HOST_READ")
    assert any(type(event) is Command and event.queue == HOST for event in events[dispatch:])


def test_a_semaphore_alone_orders_a_shared_buffer(bench):
    bench.buffer = bench.gpu.buffer(np.zeros(64, np.uint32), shared=True)
    with bench.gpu.commands("compute") as cmd:
        store("buffer")(bench, cmd)
    with bench.gpu.commands() as cmd:
        load("buffer", "buffer")(bench, cmd)
    events = bench.rig.check()
    dispatch = next(at for at, event in enumerate(events) if type(event) is Command and event.name == "dispatch")
    assert barriers_in(events[dispatch:]) == []


def test_a_transition_after_a_semaphore_wait_chains_to_it(bench):
    """Corrected: the example's source of NONE chains with nothing. It must be a stage that the wait blocks."""
    bench.image = bench.gpu.image((4, 4), "r8g8b8a8_unorm", shared=True)
    with bench.gpu.commands("transfer") as cmd:
        upload_image(bench, cmd)
    with bench.gpu.commands("compute") as cmd:
        load("sampled", "image")(bench, cmd)
    events = after_first_command(bench.rig.check())
    rest = "NONE -> COMPUTE_SHADER / SHADER_SAMPLED_READ, TRANSFER_DST_OPTIMAL -> READ_ONLY_OPTIMAL"
    assert_exact(barriers_in(events), f"ALL_COMMANDS / {rest}", f"COMPUTE_SHADER / {rest}")
    assert {event.stage for event in events if type(event) is Wait} == {Stage.ALL_COMMANDS}


def test_a_full_barrier_goes_out_as_asked(bench):
    everything = {"ALL_COMMANDS"}, {"MEMORY_READ", "MEMORY_WRITE"}
    with bench.gpu.commands() as cmd:
        cmd.barrier(src=everything, dst=everything)
    expected = "ALL_COMMANDS / MEMORY_READ MEMORY_WRITE -> ALL_COMMANDS / MEMORY_READ MEMORY_WRITE"
    assert_exact(barriers_in(bench.rig.check()), expected, expected)


def test_a_swapchain_image_is_acquired_drawn_to_and_presented(bench):
    with pumice.Window.headless(bench.gpu, (4, 4)) as window:
        for frame in bench.gpu.frames(window, count=1):
            with frame.commands() as cmd, cmd.render(frame.image, clear=(0, 0, 0, 1)):
                pass
        events = bench.rig.check()
    acquire, present = barriers_in(events)
    to_color = f"COLOR_ATTACHMENT_OUTPUT / NONE -> {DRAWN}, UNDEFINED -> ATTACHMENT_OPTIMAL"
    assert_exact([acquire], to_color, to_color)
    assert next(event for event in events if type(event) is Wait).stage == Stage.COLOR_ATTACHMENT_OUTPUT
    layouts = "ATTACHMENT_OPTIMAL -> PRESENT_SRC_KHR"
    assert_exact([present], f"{DRAWN} -> COLOR_ATTACHMENT_OUTPUT / NONE, {layouts}", f"{DRAWN} -> {NOTHING}, {layouts}")
