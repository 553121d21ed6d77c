"""cmd.barrier: global, buffer and image barriers keep untracked access synchronized."""

import itertools

import numpy as np
import pytest
import vulkan as vk

from pumice import UsageError, ValidationError
from pumice._flag_table import ACCESSES, STAGES
from support import glsl, plain

CLEARED, COPIED = ("CLEAR", "TRANSFER_WRITE"), ("COPY", "TRANSFER_READ")


def words(gpu):
    buffer = gpu.buffer(np.zeros(4, np.uint32))
    assert buffer.handle
    return buffer


def masks(barrier):
    sets = barrier.src_stage, barrier.src_access, barrier.dst_stage, barrier.dst_access
    return tuple(" ".join(sorted(names)) for names in sets)


def test_without_a_barrier_the_layer_sees_the_hazard(make_gpu):
    gpu = make_gpu()
    a, b = words(gpu), words(gpu)
    with pytest.raises(ValidationError, match=r"READ.AFTER.WRITE"), gpu.commands() as cmd:
        cmd.barrier(("COPY", "TRANSFER_WRITE"), CLEARED)
        cmd.raw(plain.fill(a, 5))
        cmd.copy(a, b)


@pytest.mark.parametrize("scoped", [False, True])
def test_an_untracked_write_reaches_a_tracked_read(gpu, scoped):
    a, b = words(gpu), words(gpu)
    only = {"resource": a} if scoped else {}
    with gpu.commands() as cmd:
        cmd.barrier(("COPY", "TRANSFER_WRITE"), CLEARED, **only)
        cmd.raw(plain.fill(a, 5))
        cmd.barrier(CLEARED, COPIED, **only)
        cmd.copy(a, b)
    assert b.read().tolist() == [5] * 4


def test_a_buffer_barrier_tells_the_tracker_of_the_write(gpu):
    """The shader is outside the barrier's destination, and still sees the write."""
    a, b = words(gpu), words(gpu)
    add = gpu.compute(glsl.ADD).bind(source=a, target=b)
    with gpu.commands() as cmd:
        cmd.barrier(("NONE", None), CLEARED, resource=a)
        cmd.raw(plain.fill(a[4:12], 5))
        cmd.barrier(CLEARED, COPIED, resource=a[4:12])
        cmd.dispatch(add, 4)
    assert b.read().tolist() == [1, 6, 6, 1]


def test_an_image_barrier_changes_the_layout_and_the_tracker_follows(gpu):
    image, out = gpu.image(np.ones((2, 2), np.uint32), name="it"), words(gpu)
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.barrier(("NONE", "NONE"), CLEARED, resource=image, layout="general")
        cmd.raw(plain.clear(image, 9, vk.VK_IMAGE_LAYOUT_GENERAL))
        cmd.barrier(CLEARED, COPIED, resource=image)
        cmd.barrier(COPIED, ("COPY", "TRANSFER_WRITE"), resource=out)
        cmd.raw(plain.download(image, out, vk.VK_IMAGE_LAYOUT_GENERAL))
    assert (image.read() == 9).all() and (out.read() == 9).all()
    assert [(*masks(one), one.old_layout, one.new_layout) for one in trace.barriers if one.resource == "it"] == [
        ("COPY", "TRANSFER_WRITE", *CLEARED, "TRANSFER_DST_OPTIMAL", "GENERAL"),
        (*CLEARED, *COPIED, "GENERAL", "GENERAL"),
    ]


def test_every_layout_can_be_reached_and_keeps_the_contents(gpu):
    common = ["GENERAL", "TRANSFER_SRC", "TRANSFER_DST_OPTIMAL", "VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL"]
    common += ["READ_ONLY", "ATTACHMENT", vk.VK_IMAGE_LAYOUT_GENERAL]
    own = {"r32_sfloat": ["COLOR_ATTACHMENT"], "d32_sfloat": ["DEPTH_STENCIL_ATTACHMENT", "DEPTH_STENCIL_READ_ONLY"]}
    for format, layouts in own.items():
        image = gpu.image(np.full((2, 2), 0.5, np.float32), format)
        with gpu.commands() as cmd:
            for layout in common + layouts:
                cmd.barrier((None, None), ("ALL_COMMANDS", "MEMORY_READ"), resource=image, layout=layout)
        assert (image.read() == 0.5).all()


def test_a_global_barrier_goes_out_as_given_and_is_not_repeated(gpu):
    a, b = words(gpu), words(gpu)
    bump = gpu.compute(glsl.compute("layout(binding = 0) buffer A { uint x; } a;", "a.x++;")).bind(a=a)
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.dispatch(bump, 1)
        cmd.barrier(("COMPUTE_SHADER", "SHADER_WRITE"), ("ALL_TRANSFER", "TRANSFER_READ"))
        cmd.copy(a, b)
    [explicit] = [barrier for barrier in trace.barriers if barrier.resource is None]
    assert (explicit.hazard, explicit.after.name) == ("explicit", "barrier")
    assert masks(explicit) == ("COMPUTE_SHADER", "SHADER_WRITE", "ALL_TRANSFER", "TRANSFER_READ")
    assert "read after write" not in [barrier.hazard for barrier in trace.barriers]
    assert b.read()[0] == 1


def test_a_global_barrier_that_falls_short_is_made_good(gpu):
    for src, dst, by_region in [
        (("CLEAR", None), COPIED, False),
        (("COPY", "TRANSFER_WRITE"), COPIED, False),
        (CLEARED, ("COPY", None), False),
        (CLEARED, COPIED, True),
    ]:
        a, b = words(gpu), words(gpu)
        with gpu.trace() as trace, gpu.commands() as cmd:
            cmd.fill(a, 3)
            cmd.barrier(src, dst, by_region=by_region)
            cmd.copy(a, b)
        assert (*CLEARED, *COPIED) in [masks(barrier) for barrier in trace.barriers if barrier.resource]


def test_a_stage_without_an_access_still_orders_execution(gpu):
    for src, dst, expected in [
        (("CLEAR", None), ("VERTEX_SHADER|COPY", "TRANSFER_READ"), ("CLEAR", "COPY VERTEX_SHADER")),
        (("BOTTOM_OF_PIPE", None), ("TOP_OF_PIPE", None), ("ALL_COMMANDS", "ALL_COMMANDS")),
        (("VERTEX_SHADER|COPY", "TRANSFER_WRITE"), COPIED, ("COPY VERTEX_SHADER", "COPY")),
        (("ALL_COMMANDS", "MEMORY_WRITE"), ("ALL_COMMANDS", "MEMORY_READ"), ("ALL_COMMANDS", "ALL_COMMANDS")),
    ]:
        with gpu.trace() as trace, gpu.commands() as cmd:
            cmd.barrier(src, dst, resource=gpu.buffer(16, memory="upload"))
        assert masks(trace.barriers[0])[::2] == expected


def test_names_may_be_spelled_as_people_do(gpu):
    spellings = [
        (vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT, vk.VK_ACCESS_SHADER_WRITE_BIT),
        ("compute_shader | transfer", "shader_write"),
        (
            ["VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT", "VK_PIPELINE_STAGE_TRANSFER_BIT"],
            {"VK_ACCESS_2_SHADER_WRITE_BIT"},
        ),
    ]
    with gpu.trace() as trace, gpu.commands() as cmd:
        for src in spellings:
            cmd.barrier(src, (0, ()))
    assert [masks(one) for one in trace.barriers] == [("ALL_TRANSFER COMPUTE_SHADER", "SHADER_WRITE", "", "")] * 3


@pytest.mark.parametrize("queue", ["graphics", "compute", "transfer"])
def test_vulkan_accepts_every_scope_that_pumice_does(simulated, queue):
    gpu = simulated.device()
    targets = [{}, {"resource": gpu.buffer(16)}, {"resource": gpu.image((1, 1), "r32_uint"), "layout": "GENERAL"}]
    accepted = set()
    with gpu.commands(queue) as cmd:
        for scope in itertools.product(["NONE", *STAGES], ["NONE", *ACCESSES]):
            try:
                for target in targets:
                    cmd.barrier(scope, scope, **target)
                accepted.add(scope)
            except UsageError:
                pass
    assert [target["resource"].read().any() for target in targets[1:]] == [False, False]
    assert {COPIED, CLEARED, ("HOST", "HOST_WRITE"), ("ALL_COMMANDS", "MEMORY_READ")} <= accepted
    assert (("COMPUTE_SHADER", "SHADER_READ") in accepted) == (queue != "transfer")
    assert (("FRAGMENT_SHADER", "INPUT_ATTACHMENT_READ") in accepted) == (queue == "graphics")


def test_mistakes_are_named(gpu):
    cmd, buffer, image = gpu.commands("compute"), words(gpu), gpu.image((1, 1), "r32_uint", usage="storage")
    for src, options, kind, message in [
        (("COMPUTE", None), {}, UsageError, "Did you mean 'COMPUTE_SHADER'"),
        (("COPY", "SHADER_READ"), {}, UsageError, "SHADER_READ is no access of COPY"),
        (("FRAGMENT_SHADER", None), {}, UsageError, "compute queue of this device has no FRAGMENT_SHADER"),
        ((1 << 60, 0), {}, UsageError, "is no stage mask"),
        ((-1, 0), {}, UsageError, "is no stage mask"),
        ("COPY", {}, TypeError, "src takes a tuple"),
        ((1.5, None), {}, TypeError, "Vulkan's names"),
        (COPIED, {"layout": "GENERAL"}, UsageError, "A layout belongs to an image"),
        (COPIED, {"resource": buffer, "layout": "GENERAL"}, UsageError, "has no layout"),
        (COPIED, {"resource": image, "layout": "UNDEFINED"}, UsageError, "layout='UNDEFINED' is unknown"),
        (COPIED, {"resource": image, "layout": "COLOR_ATTACHMENT"}, UsageError, "no usage that allows the layout"),
        (COPIED, {"resource": image.region((0, 0), (1, 1))}, TypeError, "a buffer, an image or a view"),
    ]:
        with pytest.raises(kind, match=message):
            cmd.barrier(src, COPIED, **options)
    assert "0 steps" in repr(cmd)


def test_global_barriers_between_very_many_resources_are_not_repeated(gpu):
    sources, target = [words(gpu) for _ in range(600)], gpu.buffer((600,), dtype="u4")
    gpu.wait()
    with gpu.trace() as trace, gpu.commands() as cmd:
        for index, source in enumerate(sources):
            cmd.fill(source, index)
            cmd.barrier(CLEARED, COPIED)
            cmd.copy(source[:4], target[4 * index : 4 * index + 4])
    assert "read after write" not in [barrier.hazard for barrier in trace.barriers]
    assert target.read().tolist() == list(range(600))
