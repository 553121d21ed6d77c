"""Each state's stages, accesses and layout, and handing a resource to another queue."""

import numpy as np
import pytest

import pumice
from pumice import State, UsageError
from support import plain

SHADERS = "VERTEX_SHADER FRAGMENT_SHADER COMPUTE_SHADER"
TESTS = "EARLY_FRAGMENT_TESTS LATE_FRAGMENT_TESTS"
STORAGE = "SHADER_STORAGE_READ SHADER_STORAGE_WRITE"
SAMPLED, COLOR, DEPTH = "SHADER_SAMPLED_READ", "COLOR_ATTACHMENT", "DEPTH_STENCIL_ATTACHMENT"
TRANSFERS, VERTEX = "COPY BLIT RESOLVE", "VERTEX_ATTRIBUTE"
MEANINGS = [
    (State.VERTEX_BUFFER, "buffer", f"{VERTEX}_INPUT", f"{VERTEX}_READ", None),
    (State.INDEX_BUFFER, "buffer", "INDEX_INPUT", "INDEX_READ", None),
    (State.UNIFORM_BUFFER, "buffer", SHADERS, "UNIFORM_READ", None),
    (State.INDIRECT_ARGUMENT, "buffer", "DRAW_INDIRECT", "INDIRECT_COMMAND_READ", None),
    (State.SHADER_RESOURCE, "buffer", SHADERS, f"{SAMPLED} SHADER_STORAGE_READ", None),
    (State.SHADER_RESOURCE, "color", SHADERS, SAMPLED, "READ_ONLY_OPTIMAL"),
    (State.UNORDERED_ACCESS, "buffer", SHADERS, STORAGE, None),
    (State.UNORDERED_ACCESS, "color", SHADERS, STORAGE, "GENERAL"),
    (State.RENDER_TARGET, "color", f"{COLOR}_OUTPUT", f"{COLOR}_READ {COLOR}_WRITE", "ATTACHMENT_OPTIMAL"),
    (State.DEPTH_READ, "depth", TESTS, f"{DEPTH}_READ", "READ_ONLY_OPTIMAL"),
    (State.DEPTH_WRITE, "depth", TESTS, f"{DEPTH}_READ {DEPTH}_WRITE", "ATTACHMENT_OPTIMAL"),
    (State.COPY_SOURCE, "buffer", "COPY", "TRANSFER_READ", None),
    (State.COPY_SOURCE, "color", TRANSFERS, "TRANSFER_READ", "TRANSFER_SRC_OPTIMAL"),
    (State.COPY_DEST, "buffer", "COPY CLEAR", "TRANSFER_WRITE", None),
    (State.COPY_DEST, "color", f"{TRANSFERS} CLEAR", "TRANSFER_WRITE", "TRANSFER_DST_OPTIMAL"),
    (State.HOST_READ, "readback", "HOST", "HOST_READ", None),
    (State.GENERAL, "buffer", "ALL_COMMANDS", "MEMORY_READ MEMORY_WRITE", None),
    (State.GENERAL, "color", "ALL_COMMANDS", "MEMORY_READ MEMORY_WRITE", "GENERAL"),
    (
        State.VERTEX_BUFFER | State.INDEX_BUFFER,
        "buffer",
        f"{VERTEX}_INPUT INDEX_INPUT",
        f"{VERTEX}_READ INDEX_READ",
        None,
    ),
    (
        State.DEPTH_READ | State.SHADER_RESOURCE,
        "depth",
        f"{TESTS} {SHADERS}",
        f"{DEPTH}_READ {SAMPLED}",
        "READ_ONLY_OPTIMAL",
    ),
    (
        State.COPY_SOURCE | State.SHADER_RESOURCE,
        "color",
        f"{TRANSFERS} {SHADERS}",
        f"TRANSFER_READ {SAMPLED}",
        "GENERAL",
    ),
]


def make(gpu, kind, **options):
    if kind in ("buffer", "readback"):
        return gpu.buffer(64, memory=kind.replace("buffer", "device"), name="it", **options)
    return gpu.image((4, 4), "r8g8b8a8_unorm" if kind == "color" else "d32_sfloat", name="it", **options)


def wipe(cmd, resource, kind):
    cmd.fill(resource, 0) if kind in ("buffer", "readback") else cmd.clear(resource)


def test_the_table_has_every_state():
    assert {row[0] for row in MEANINGS} | {State.PRESENT} >= set(State)


def test_each_state_has_its_stages_accesses_and_layout(gpu):
    optional = {"rayTracingPipeline": "RAY_TRACING_SHADER", "geometryShader": "GEOMETRY_SHADER"}
    optional["tessellationShader"] = "TESSELLATION_CONTROL_SHADER TESSELLATION_EVALUATION_SHADER"
    optional |= {"taskShader": "TASK_SHADER", "meshShader": "MESH_SHADER"}
    shaders = " ".join([SHADERS, *(stages for feature, stages in optional.items() if feature in gpu.handles.features)])
    for state, kind, stages, accesses, layout in MEANINGS:
        resource = make(gpu, kind)
        with gpu.trace() as trace, gpu.commands() as cmd:
            wipe(cmd, resource, kind)
            cmd.transition(resource, state)
            wipe(cmd, resource, kind)
        into, out = (trace.levels[level].barriers[0] for level in (1, 2))
        stages, accesses = set(stages.replace(SHADERS, shaders).split()), set(accesses.split())
        assert (into.src_stage, into.src_access) == ({"CLEAR"}, {"TRANSFER_WRITE"}), state
        assert (into.dst_stage, into.dst_access, into.new_layout) == (stages, accesses, layout), state
        if state is not State.HOST_READ:  # which happens between submits
            assert (out.src_stage, out.src_access) == (stages, {a for a in accesses if a.endswith("WRITE")}), state


def test_a_state_has_only_the_stages_of_its_queue_and_device(simulated):
    simulated.hide("rayTracingPipeline", "geometryShader", "tessellationShader", "VK_EXT_mesh_shader")
    gpu = simulated.device()
    for queue, stages in ("graphics", SHADERS), ("compute", "COMPUTE_SHADER"):
        image = make(gpu, "color")
        with gpu.trace() as trace, gpu.commands(queue) as cmd:
            cmd.transition(image, State.SHADER_RESOURCE)
        assert trace.barriers[-1].dst_stage == set(stages.split())


def test_the_same_reading_state_again_costs_nothing(gpu):
    image = make(gpu, "color")
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.clear(image)
        for _ in range(3):
            cmd.transition(image, State.SHADER_RESOURCE)
    assert [barrier.new_layout for barrier in trace.barriers] == ["TRANSFER_DST_OPTIMAL", "READ_ONLY_OPTIMAL"]


def test_a_view_moves_only_its_own_subresources(gpu):
    image = gpu.image((8, 8), "r32_uint", mips=3, layers=4)
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.clear(image)
        cmd.transition(image.view(mip=slice(1, 3), layer=2), State.COPY_SOURCE)
    assert [str(barrier.range) for barrier in trace.barriers] == ["", "mips 1:3 layer 2"]


def test_a_state_that_does_not_suit_is_refused(gpu):
    cmd = gpu.commands("compute")
    for kind, usage, state, message in [
        ("color", None, State.VERTEX_BUFFER, "is an image, and VERTEX_BUFFER is a state of buffers"),
        ("buffer", None, State.RENDER_TARGET, "is a buffer, and RENDER_TARGET is a state of images"),
        ("color", None, State.DEPTH_WRITE, "can't be in the state DEPTH_WRITE"),
        ("depth", None, State.RENDER_TARGET, "can't be in the state RENDER_TARGET"),
        ("color", None, State.PRESENT, "Only a frame's image can be presented"),
        ("buffer", None, State.HOST_READ, "is in device memory"),
        ("buffer", "index", State.VERTEX_BUFFER, "has no 'vertex' usage"),
        ("buffer", "index", State.SHADER_RESOURCE, "has no 'storage' usage"),
        ("color", "sampled", State.UNORDERED_ACCESS, "has no 'storage' usage"),
        ("buffer", None, State.COPY_DEST | State.COPY_SOURCE, "COPY_DEST combines with no other"),
        ("buffer", None, State.VERTEX_BUFFER, "A compute queue has no use for VERTEX_BUFFER"),
    ]:
        with pytest.raises(UsageError, match=message):
            cmd.transition(make(gpu, kind, usage=usage), state)
    for state in "COPY_DEST", State(0), None:
        with pytest.raises(TypeError, match=r"pumice\.State"):
            cmd.transition(make(gpu, "buffer"), state)
    assert "0 steps" in repr(cmd)


@pytest.mark.parametrize("shared", [False, True])
def test_handing_over_keeps_the_contents(gpu, shared):
    pixels = np.arange(16, dtype=np.uint32).reshape(4, 4)
    image, out = gpu.image((4, 4), "r32_uint", shared=shared), gpu.buffer(pixels * 0)
    upload = gpu.commands("transfer")
    upload.write(image, pixels)
    upload.transition(image, State.COPY_SOURCE, queue="compute")
    for _ in range(2):  # the second time, it has to fetch the image back
        gpu.submit(upload)
        with gpu.commands("compute") as cmd:
            cmd.fill(out, 0)
            cmd.raw(plain.download(image, out), {image: State.COPY_SOURCE, out: State.COPY_DEST})
        assert (out.read() == pixels).all()


def test_an_early_release_does_not_queue_behind_later_work(simulated):
    gpu = simulated.device()
    pixels = np.arange(16, dtype=np.uint32).reshape(4, 4)
    image, other = gpu.image((4, 4), "r32_uint", name="it"), gpu.buffer(64)
    with gpu.trace() as trace:
        with gpu.commands("transfer") as cmd:
            cmd.write(image, pixels)
            cmd.transition(image, State.COPY_SOURCE, queue="graphics")
        cmd.ticket.wait()
        with simulated.paused("transfer"):
            with gpu.commands("transfer") as cmd:
                cmd.fill(other, 1)
            assert (image.read_async().result(timeout=60) == pixels).all()
    release, acquire = (barrier for barrier in trace.barriers if barrier.hazard == "ownership transfer")
    assert (release.after.name, release.after.queue, acquire.after.name) == ("transition", "transfer", "acquire")
    assert acquire.before is release.after
    for half in release, acquire:
        assert (half.src_queue, half.dst_queue) == ("transfer", "graphics")
        assert (half.old_layout, half.new_layout) == ("TRANSFER_DST_OPTIMAL", "TRANSFER_SRC_OPTIMAL")


def test_a_resource_that_was_handed_over_can_still_be_used_anywhere(gpu):
    buffer, copied = gpu.buffer((4,), dtype=np.uint32), gpu.buffer((4,), dtype=np.uint32)
    with gpu.commands("compute") as cmd:
        cmd.transition(buffer, State.COPY_DEST, queue="transfer")  # while it is still blank
        cmd.fill(buffer[:8], 7)
        cmd.transition(buffer, State.VERTEX_BUFFER, queue="graphics")
        cmd.transition(buffer[4:], State.COPY_SOURCE, queue="transfer")
        cmd.copy(buffer, copied)
    assert buffer.read().tolist() == copied.read().tolist() == [7, 7, 0, 0]


def test_present_is_the_state_that_a_frame_ends_in(simulated):
    gpu = simulated.device()
    with pumice.Window.headless(gpu, (8, 8)) as window, gpu.trace() as trace:
        for frame in gpu.frames(window, count=1):
            with frame.commands() as cmd:
                cmd.clear(frame.image, 1)
                with pytest.raises(UsageError, match="PRESENT combines with no other"):
                    cmd.transition(frame.image, State.PRESENT | State.COPY_SOURCE)
                cmd.transition(frame.image, State.PRESENT)
    _, last = trace.barriers
    assert (last.after.name, last.new_layout) == ("transition", "PRESENT_SRC_KHR")
    assert (last.src_stage, last.dst_stage, last.dst_access) == ({"CLEAR"}, set(), set())
    assert [(wait.on, wait.resource, wait.after.name) for wait in trace.waits] == [
        ("swapchain", "frame.image", "clear")
    ]
