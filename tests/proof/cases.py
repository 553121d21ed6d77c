"""Orders of events that random programs seldom hit, or in which other work's barriers hide a fault."""

import itertools

import numpy as np

from support import glsl

_HEAD = "#extension GL_EXT_nonuniform_qualifier : require\n"
_BUFFERS = f"{_HEAD}layout(binding = 0) buffer Item {{ uint word; }} items[];"
_RESULT = "layout(binding = 1) buffer Result { uint result; };"
READ = glsl.compute(_BUFFERS + _RESULT, "result = items[gl_WorkGroupID.x].word;")
WRITE = glsl.compute(_BUFFERS, "items[gl_WorkGroupID.x].word = 1;")
SAMPLE = glsl.compute(
    f"{_HEAD}layout(binding = 0) uniform sampler2D items[];{_RESULT}",
    "result = uint(texelFetch(items[gl_WorkGroupID.x], ivec2(0), 0).x);",
)
_IMAGES = f"{_HEAD}layout(binding = 0, r32ui) uniform uimage2D items[];"
LOAD = glsl.compute(_IMAGES + _RESULT, "result = imageLoad(items[gl_WorkGroupID.x], ivec2(0)).x;")
STORE = glsl.compute(_IMAGES, "imageStore(items[gl_WorkGroupID.x], ivec2(0), uvec4(1));")
EMPTY_MESH = """#version 460
#extension GL_EXT_mesh_shader : require
layout(triangles, max_vertices = 3, max_primitives = 1) out;
void main() { SetMeshOutputsEXT(0, 0); }"""


def _word(gpu, **options):
    return gpu.buffer(np.ones(1, np.uint32), **options)


def _read(gpu, cmd, table, shader=READ):
    cmd.dispatch(gpu.compute(shader).bind(items=table, Result=gpu.buffer(4, memory="readback")), 1)


def _write(gpu, cmd, table):
    cmd.dispatch(gpu.compute(WRITE).bind(items=table), 1)


def _resting(gpu, item, shader=READ):
    """A table in which the item rests, with nothing in flight."""
    table = gpu.table([item])
    gpu.wait()  # in one batch with its upload, it would count as lent
    with gpu.commands() as cmd:
        _read(gpu, cmd, table, shader)
    gpu.wait()
    return table


def another_queue_writes_a_shared_member(gpu):
    table = _resting(gpu, item := _word(gpu, shared=True))
    with gpu.commands("compute") as cmd:
        _read(gpu, cmd, table)
    with gpu.commands("transfer") as cmd:
        cmd.fill(item, 0)


def another_queue_borrows_a_member_to_read_it(gpu):
    table = _resting(gpu, item := _word(gpu))
    with gpu.commands("transfer") as cmd:
        cmd.copy(item, gpu.buffer(4))
    with gpu.commands() as cmd:
        _read(gpu, cmd, table)


def a_member_leaves_a_table_that_was_written(gpu):
    table, copy = _resting(gpu, item := _word(gpu)), gpu.buffer(4, memory="readback")
    with gpu.commands() as cmd:
        _write(gpu, cmd, table)
    del table[0]
    with gpu.commands() as cmd:
        cmd.copy(item, copy)


def a_table_is_written_after_a_direct_read(gpu):
    table, copy = _resting(gpu, item := _word(gpu)), gpu.buffer(4, memory="readback")
    with gpu.commands() as cmd:
        cmd.copy(item, copy)
        _write(gpu, cmd, table)


def a_direct_read_is_held_back_past_a_restore(gpu):
    item, copy = _word(gpu), _word(gpu)
    table = gpu.table([item])
    with gpu.commands() as cmd:
        for value in range(4):
            cmd.fill(copy, value)
        cmd.copy(item, copy)
        _read(gpu, cmd, table)
        _write(gpu, cmd, table)


def a_member_is_dropped_in_use(gpu):
    table = _resting(gpu, gpu.image((1, 1)), SAMPLE)
    with gpu.commands() as cmd:
        _read(gpu, cmd, table, SAMPLE)
    del table[0]
    gpu.stats()  # which frees all that it can


def _kept(gpu, record):
    """A list that is being replayed."""
    gpu._submitter.replays.least_weight = 0
    record(cmd := gpu.commands())
    for _ in range(3):
        gpu.submit(cmd)
    return cmd


def the_tables_of_a_replay_come_to_share_a_member(gpu):
    written, read = gpu.table([item := _word(gpu)]), gpu.table([_word(gpu)])
    cmd = _kept(gpu, lambda cmd: (_write(gpu, cmd, written), _read(gpu, cmd, read)))
    gpu.wait()
    read[0] = item
    gpu.submit(cmd)


def a_replay_outlasts_a_member(gpu):
    table = gpu.table([gpu.image((1, 1))])
    cmd = _kept(gpu, lambda cmd: _read(gpu, cmd, table, SAMPLE))
    table[0] = gpu.image((1, 1))
    gpu.submit(cmd).wait()
    gpu.stats()
    gpu.submit(cmd)


def a_replay_changes_the_layout_of_what_another_stage_reads(gpu):
    image, declared = gpu.image(np.ones((1, 1), np.float32)), "layout(binding = 0) uniform sampler2D image;"
    sample = gpu.compute(glsl.compute(declared + _RESULT, "result = uint(texelFetch(image, ivec2(0), 0).x);"))
    draw = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment(declared, "texelFetch(image, ivec2(0), 0)")).bind(image=image)

    def record(cmd):
        cmd.dispatch(sample.bind(image=image, Result=gpu.buffer(4)), 1)
        cmd.copy(image, gpu.buffer(4))

    kept = _kept(gpu, record)
    with gpu.commands() as cmd:  # or the draw would be where the layout changes, and so be waited for anyway
        cmd.dispatch(sample.bind(image=image, Result=gpu.buffer(4)), 1)
    with gpu.commands() as cmd, cmd.render(gpu.image((1, 1))) as p:
        p.draw(draw, 3)
    gpu.submit(kept)


def _pool(gpu):
    """An image whose two layers rest in a table of storage images."""
    image = gpu.image(np.ones((2, 1, 1), np.uint32), kind="2d_array")
    table = gpu.table([image.view(layer=0), image.view(layer=1)])
    gpu.wait()
    with gpu.commands() as cmd:
        _read(gpu, cmd, table, LOAD)
    gpu.wait()
    return image, table


def _store(gpu, cmd, table):
    cmd.dispatch(gpu.compute(STORE).bind(items=table), 1)


def _load_in_a_pass(gpu, cmd, view):
    load = glsl.fragment(
        "layout(binding = 0, r32ui) readonly uniform uimage2D image;", "vec4(imageLoad(image, ivec2(0)))"
    )
    with cmd.render(gpu.image((1, 1))) as p:
        p.draw(gpu.graphics(glsl.FULL_SCREEN, load).bind(image=view), 3)


def a_layer_is_read_while_another_is_awake(gpu):
    for restores in False, True:
        image, table = _pool(gpu)
        with gpu.commands() as cmd:
            cmd.clear(image.view(layer=0), 0)
        with gpu.commands() as cmd:
            _load_in_a_pass(gpu, cmd, image.view(layer=1))
        with gpu.commands() as cmd:
            if restores:
                _read(gpu, cmd, table, LOAD)
        with gpu.commands() as cmd:
            _store(gpu, cmd, table)


def one_layer_of_a_written_table_wakes(gpu):
    image, table = _pool(gpu)
    with gpu.commands() as cmd:
        _store(gpu, cmd, table)
        cmd.clear(image.view(layer=0), 0)
        _read(gpu, cmd, table, LOAD)
        _load_in_a_pass(gpu, cmd, image.view(layer=1))


def two_tables_of_one_dispatch_share_a_layer(gpu):
    image, table = _pool(gpu)
    others = "layout(binding = 1, r32ui) readonly uniform uimage2D others[];"
    move = "imageStore(items[gl_WorkGroupID.x + 1], ivec2(0), imageLoad(others[gl_WorkGroupID.x], ivec2(0)));"
    with gpu.commands() as cmd:
        cmd.dispatch(
            gpu.compute(glsl.compute(_IMAGES + others, move)).bind(items=table, others=[image.view(layer=0)]), 1
        )
        _load_in_a_pass(gpu, cmd, image.view(layer=1))


def a_table_with_shared_members_changes_its_queue(gpu):
    table = gpu.table([_word(gpu, shared=True), _word(gpu), _word(gpu, shared=True)])
    for queue in "graphics", "compute":
        with gpu.commands(queue) as cmd:
            _read(gpu, cmd, table)


def _merged(gpu, *, write=None, read=None):
    """A buffer whose runs a read has merged, of which the last had another write or read than the rest."""
    gpu._submitter.planner.set_many(1)
    buffer = gpu.buffer(np.ones(192, np.uint32), shared=True)
    last = buffer[512:]
    with gpu.commands() as cmd:
        cmd.copy(buffer[:256], gpu.buffer(256))
    for queue, record in filter(None, (write, read)):
        with gpu.commands(queue) as cmd:
            record(cmd, last)
    with gpu.commands() as cmd:
        _load(gpu, cmd, buffer)
    return last


def _load(gpu, cmd, buffer):
    shader = glsl.compute("layout(binding = 0) readonly buffer Item { uint word; };" + _RESULT, "result = word;")
    cmd.dispatch(gpu.compute(shader).bind(Item=buffer, Result=gpu.buffer(4)), 1)


def runs_with_other_writes_are_merged(gpu):
    for writer, reader in itertools.product(["graphics", "transfer"], ["graphics", "compute"]):
        last = _merged(gpu, write=(writer, lambda cmd, part: cmd.fill(part, 0)))
        with gpu.commands(reader) as cmd:
            cmd.copy(last, gpu.buffer(256))


def runs_with_other_reads_are_merged(gpu):
    for reader in "graphics", "compute":
        last = _merged(gpu, read=(reader, lambda cmd, part: cmd.dispatch(gpu.compute(glsl.compute("", "")), part)))
        with gpu.commands() as cmd:
            cmd.fill(last, 0)


def the_last_number_of_a_mesh_record_is_written(gpu):
    groups, pipeline = gpu.buffer(np.ones(3, np.uint32)), gpu.graphics(mesh=EMPTY_MESH)
    gpu.wait()
    with gpu.commands() as cmd:
        cmd.fill(groups[8:], 1)
        with cmd.render(gpu.image((1, 1))) as p:
            p.draw_mesh(pipeline, groups)


CASES = [
    the_last_number_of_a_mesh_record_is_written,
    a_layer_is_read_while_another_is_awake,
    one_layer_of_a_written_table_wakes,
    two_tables_of_one_dispatch_share_a_layer,
    a_table_with_shared_members_changes_its_queue,
    runs_with_other_writes_are_merged,
    runs_with_other_reads_are_merged,
    another_queue_writes_a_shared_member,
    another_queue_borrows_a_member_to_read_it,
    a_member_leaves_a_table_that_was_written,
    a_table_is_written_after_a_direct_read,
    a_direct_read_is_held_back_past_a_restore,
    a_member_is_dropped_in_use,
    the_tables_of_a_replay_come_to_share_a_member,
    a_replay_outlasts_a_member,
    a_replay_changes_the_layout_of_what_another_stage_reads,
]
