import gc
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice

HEAD = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_samplerless_texture_functions : require
"""
KINDS = {  # a declaration of `items`, and how to read item i
    "combined": ("uniform usampler2D items[]", "texelFetch(items[i], ivec2(0), 0).x"),
    "sampled": ("uniform utexture2D items[]", "texelFetch(items[i], ivec2(0), 0).x"),
    "storage image": ("layout(r32ui) uniform uimage2D items[]", "imageLoad(items[i], ivec2(0)).x"),
    "storage": ("buffer Item { uint word; } items[]", "items[i].word"),
    "texels": ("uniform usamplerBuffer items[]", "texelFetch(items[i], 0).x"),
}
WRITES = {
    "storage image": "imageStore(items[i], ivec2(0), imageLoad(items[i], ivec2(0)) + 100)",
    "storage": "items[i].word += 100",
}
SCREEN = (
    "#version 460\nvoid main() { gl_Position = vec4(gl_VertexIndex / 2 * 4 - 1, gl_VertexIndex % 2 * 4 - 1, 0, 1); }"
)
SHOW = f"""{HEAD}layout(binding = 0) uniform usampler2D items[];
layout(push_constant) uniform Push {{ uint i; }};
layout(location = 0) out uint color;
void main() {{ color = texelFetch(items[i], ivec2(0), 0).x; }}"""


def kernel(gpu, kind, statement):
    return gpu.compute(f"""{HEAD}layout(binding = 0) {KINDS[kind][0]};
        layout(binding = 1) buffer Out {{ uint words[]; }} result;
        void main() {{ uint i = gl_WorkGroupID.x; {statement}; }}""")


def reader(gpu, kind="combined"):
    return kernel(gpu, kind, f"result.words[i] = {KINDS[kind][1]}")


def member(gpu, value, kind="combined", **options):
    data = np.full((2, 2), value, np.uint32)
    if kind in ("storage", "texels"):
        buffer = gpu.buffer(data, **options)
        return buffer.view("r32_uint") if kind == "texels" else buffer
    return gpu.image(data, "r32_uint", **options)


def gather(gpu, table, count, kind="combined", queue="graphics"):
    """Submits a read of the first slots, and returns the buffer that gets them."""
    result = gpu.buffer(np.full(count, 0xDEAD, np.uint32), shared=True)
    with gpu.commands(queue) as cmd:
        cmd.dispatch(reader(gpu, kind).bind(items=table, result=result), count)
    return result


def values(*arguments, **options):
    return gather(*arguments, **options).read().tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_a_shader_reads_each_kind_of_member_and_an_empty_slot_is_zero(gpu, kind):
    table = gpu.table([member(gpu, value, kind) for value in (5, 6, 7)])
    del table[1]
    table[4] = member(gpu, 9, kind)
    assert values(gpu, table, 6, kind) == [5, 0, 7, 0, 9, 0]
    assert (len(table), table.add(member(gpu, 1, kind)), table.add(member(gpu, 2, kind))) == (3, 1, 3)
    del table[0]
    assert values(gpu, table, 6, kind) == [0, 1, 7, 2, 9, 0]


def test_a_list_serves_as_a_table(gpu):
    nearest = gpu.sampler("nearest")
    assert values(gpu, [member(gpu, 3), (member(gpu, 4), nearest)], 2) == [3, 4]
    assert values(gpu, [], 1) == [0]


def test_a_table_of_textures_and_one_of_samplers_meet_in_a_shader(gpu):
    pipeline = gpu.compute(f"""{HEAD}layout(binding = 0) uniform texture2D images[];
        layout(binding = 1) uniform sampler samplers[];
        layout(binding = 2) buffer Out {{ float result[]; }};
        void main() {{
            uint i = gl_WorkGroupID.x;
            result[i] = textureLod(sampler2D(images[i / 2], samplers[i]), vec2(0.625, 0.5), 0).x;
        }}""")
    result, ramp = gpu.buffer((2,), dtype="f4"), gpu.image(np.array([[0, 1]], np.float16))
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(images=[ramp], samplers=[gpu.sampler("nearest"), gpu.sampler()], Out=result), 2)
    np.testing.assert_allclose(result.read(), [1, 0.75], atol=0.01)


@pytest.mark.parametrize("kind", ["combined", "storage"])
def test_a_new_member_is_zeroed_before_it_is_seen(gpu, kind):
    member(gpu, 9, kind).read()
    gpu.wait()
    assert values(gpu, [gpu.buffer(16) if kind == "storage" else gpu.image((2, 2), "r32_uint")], 1, kind) == [0]


@pytest.mark.parametrize("kind", WRITES)
@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_writes_through_a_table_and_direct_ones_keep_their_order(gpu, kind, queue):
    items = [member(gpu, value, kind) for value in (1, 2, 3)]
    table, copy = gpu.table(items), member(gpu, 0, kind)
    add = kernel(gpu, kind, WRITES[kind]).bind(items=table)
    with gpu.commands(queue) as cmd:
        cmd.dispatch(add, 3)
        cmd.copy(items[0], copy)
        cmd.copy(items[2], items[1])
        cmd.dispatch(add, 3)
    items[2].write(np.full((2, 2), 50, np.uint32))
    assert [item.read()[0, 0].item() for item in (*items, copy)] == [201, 203, 50, 101]
    assert values(gpu, table, 3, kind) == [201, 203, 50]


def test_a_write_through_a_table_follows_a_direct_read_that_other_work_holds_back(gpu):
    item, result = member(gpu, 1, "storage"), gpu.buffer(4)
    table, copy = gpu.table([item]), member(gpu, 0, "storage")
    with gpu.commands() as cmd:
        for value in range(4):
            cmd.fill(copy, value)
        cmd.copy(item, copy)
        cmd.dispatch(reader(gpu, "storage").bind(items=table, result=result), 1)
        cmd.dispatch(kernel(gpu, "storage", WRITES["storage"]).bind(items=table), 1)
    assert (copy.read()[0, 0], item.read()[0, 0]) == (1, 101)


def test_a_table_that_one_shader_writes_can_be_sampled_by_another(gpu):
    table = gpu.table([member(gpu, 1), member(gpu, 2)])
    add = kernel(gpu, "storage image", WRITES["storage image"]).bind(items=table)
    for total in (100, 200):
        with gpu.commands() as cmd:
            cmd.dispatch(add, 2)
        assert values(gpu, table, 2) == [total + 1, total + 2]


@pytest.mark.parametrize("memory", ["upload", "readback"])
def test_the_host_waits_for_what_a_table_does_to_mappable_members(gpu, memory):
    buffer = member(gpu, 1, "storage", memory=memory)
    add = kernel(gpu, "storage", WRITES["storage"]).bind(items=gpu.table([buffer]))
    kept = gpu.commands()
    kept.dispatch(add, 1)
    gpu.submit(kept, kept)
    assert buffer.read()[0, 0] == 201
    gpu.submit(kept)
    with buffer.map() as array:
        assert array[0, 0] == 301
        with pytest.raises(pumice.UsageError, match="is mapped"):
            gpu.submit(kept)
    gpu.submit(kept)
    buffer.write(np.full((2, 2), 7, np.uint32))
    gpu.submit(kept)
    assert buffer.read()[0, 0] == 107


def test_a_kept_list_sees_the_table_as_it_is_at_each_submit(gpu):
    table, result = gpu.table(), gpu.buffer((1500,), dtype="u4")
    kept = gpu.commands()
    kept.dispatch(reader(gpu).bind(items=table, result=result), 2)
    readings = []
    for value in range(1, 30):
        table[value % 2] = member(gpu, value)
        if value == 20:
            table[1400] = table[0]  # it grows
        gpu.submit(kept)
        readings.append(result[:8].read_async())
    assert [sorted(future.result().tolist()) for future in readings] == [[n - 1, n] for n in range(1, 30)]
    assert values(gpu, table, table.capacity)[1399:1402] == [0, 20, 0]


def test_changes_wait_for_nothing_and_leave_earlier_work_as_it_was(simulated):
    gpu = simulated.device()
    table = gpu.table([member(gpu, 0)])
    values(gpu, table, 1)
    with simulated.paused("graphics"):
        results = []
        for value in range(1, 20):
            table[0] = image = member(gpu, value)
            results.append(gather(gpu, table, 2))
            image.close()
            del table[0]
    assert [result.read().tolist() for result in results] == [[value, 0] for value in range(1, 20)]


@pytest.mark.parametrize("shared", [False, True])
def test_members_follow_their_table_between_queues(gpu, shared):
    items = [member(gpu, value, shared=shared) for value in (1, 2)]
    table = gpu.table(items)
    first = gather(gpu, table, 2, queue="compute")
    with gpu.commands("transfer") as cmd:
        cmd.copy(items[0], items[1])
    assert [first.read().tolist(), values(gpu, table, 2), values(gpu, table, 2, queue="compute")] == [
        [1, 2],
        [1, 1],
        [1, 1],
    ]


def test_streamed_textures_join_a_table_while_frames_run(gpu):
    table, target = gpu.table(), gpu.image((2, 2), "r32_uint")
    show = gpu.graphics(SCREEN, SHOW).bind(items=table)
    arrived = threading.Semaphore(0)

    def place(index, future):
        table[index] = future.result()
        arrived.release()

    for index in range(20):
        future = gpu.stream(np.full((8, 8), index + 1, np.uint32), format="r32_uint")
        future.add_done_callback(lambda future, index=index: place(index, future))
    for frame in gpu.frames(count=20):
        with gpu.commands() as cmd, cmd.render(target) as p:
            p.draw(show, 3, push=frame.index)
        assert target.read()[0, 0] in (0, frame.index + 1)
        assert arrived.acquire(timeout=60)
    assert values(gpu, table, 20) == list(range(1, 21))


def test_one_mip_is_drawn_to_while_a_table_holds_another(gpu):
    image = gpu.image((4, 4), "r32_uint", mips=2)
    image.view(mip=0).write(np.full((4, 4), 8, np.uint32))
    table = gpu.table([image.view(mip=0)])
    with gpu.commands() as cmd, cmd.render(image.view(mip=1)) as p:
        p.draw(gpu.graphics(SCREEN, SHOW).bind(items=table), 3, push=0)
    table.add(image.view(mip=1))
    assert values(gpu, table, 2) == [8, 8]


def test_a_pass_that_draws_to_a_member_of_a_table_that_it_samples_raises(gpu):
    target = member(gpu, 1, name="mirror")
    table = gpu.table([member(gpu, 2), target], name="textures")
    show, kept = gpu.graphics(SCREEN, SHOW).bind(items=table), gpu.commands()
    with kept.render(target) as p:
        with pytest.raises(pumice.UsageError, match=r'"mirror" is drawn to .* sampled through "textures"'):
            p.draw(show, 3, push=0)
        del table[1]
        p.draw(show, 3, push=0)
    table.add(target)
    with pytest.raises(pumice.UsageError, match='"mirror" is drawn to'):
        gpu.submit(kept)
    assert values(gpu, table, 2) == [2, 1]
    del table[1]
    gpu.submit(kept)
    assert target.read()[0, 0] == 2


def test_a_pass_may_test_the_depth_that_it_samples_through_a_table_but_not_write_it(gpu):
    depth, target = gpu.image((2, 2), "d32_sfloat", name="depth"), gpu.image((2, 2), "r32_sfloat")
    fragment, table = SHOW.replace("usampler", "sampler").replace("out uint", "out float"), gpu.table([depth])
    with gpu.commands() as cmd, cmd.render(target, depth) as p:
        p.draw(gpu.graphics(SCREEN, fragment, depth_write=False).bind(items=table), 3, push=0)
        with pytest.raises(pumice.UsageError, match='"depth" is drawn to'):
            p.draw(gpu.graphics(SCREEN, fragment).bind(items=table), 3, push=0)
    assert target.read()[0, 0] == 1


def test_a_command_that_was_undone_leaves_nothing_of_its_table(gpu):
    with gpu.commands() as cmd:
        with pytest.raises(TypeError):
            cmd.dispatch(reader(gpu).bind(items=(table := gpu.table([member(gpu, 1)])), result=gpu.buffer(4)), "one")
        table.close()
        del table
        gpu.wait()
        cmd.fill(buffer := gpu.buffer((1,), dtype="u4"), 3)
    assert buffer.read() == 3


def test_nothing_overtakes_an_open_block_through_a_table(gpu):
    image, other = member(gpu, 1), gpu.commands()
    table, result = gpu.table([image]), gpu.buffer((1,), dtype="u4")
    other.dispatch(reader(gpu).bind(items=table, result=gpu.buffer(4)), 1)
    with gpu.commands() as cmd:
        cmd.dispatch(reader(gpu).bind(items=table, result=result), 1)
        for change in (lambda: table.add(image), lambda: table.__delitem__(0), lambda: image.write(image.read())):
            with pytest.raises(pumice.UsageError, match="still open"):
                change()
    with gpu.commands() as cmd:
        cmd.clear(image)
        table.add(member(gpu, 2))
        with pytest.raises(pumice.UsageError, match="still open"):
            gpu.submit(other)
    assert result.read() == 1


def test_bad_members_and_indices_raise_and_change_nothing(gpu, make_gpu):
    table, closed = gpu.table([member(gpu, 1)], capacity=2, name="textures"), member(gpu, 2)
    closed.close()
    assert values(gpu, table, 2) == [1, 0]
    for item, error, words in [
        (closed, pumice.UsageError, "is closed"),
        (member(make_gpu(), 1), pumice.UsageError, "another device"),
        (gpu.buffer(16), TypeError, "a member of `items` takes an image"),
        (gpu.image((2, 2), "r32_sfloat"), pumice.UsageError, "holds unsigned integers"),
        (gpu.image((2, 2, 2), "r32_uint"), pumice.UsageError, "is '2d' in the shader"),
        ((table[0], "nearest"), TypeError, "takes a sampler"),
        (None, TypeError, "A table takes an image"),
    ]:
        with pytest.raises(error, match=words):
            table[0] = item
    for index in (2, -1, 1 << 40):
        with pytest.raises(pumice.UsageError, match="has a capacity of 2"):
            table[index] = table[0]
    table.add(table[0])
    with pytest.raises(pumice.UsageError, match='"textures" is full'):
        table.add(table[0])
    with pytest.raises(TypeError, match="a member of `items` takes a buffer"):
        reader(gpu, "storage").bind(items=table, result=gpu.buffer(4))
    with pytest.raises(TypeError, match="takes a table or a list"):
        reader(gpu).bind(items=table[0], result=gpu.buffer(4))
    with pytest.raises(pumice.UsageError, match="another device"):
        reader(gpu).bind(items=make_gpu().table(), result=gpu.buffer(4))
    with pytest.raises(pumice.UsageError, match="index it with a variable"):
        kernel(gpu, "storage", "items[1].word = 1").bind(items=table)
    assert values(gpu, table, 2) == [1, 1]


def test_closing_stops_new_commands_but_not_those_that_were_recorded(gpu):
    image, result = member(gpu, 4, name="brick"), gpu.buffer((1,), dtype="u4")
    table, kept = gpu.table([image], name="textures"), gpu.commands()
    bindings = reader(gpu).bind(items=table, result=result)
    kept.dispatch(bindings, 1)
    image.close()
    with pytest.raises(pumice.UsageError, match='"brick" is closed, but "textures" still holds it'):
        gpu.commands().dispatch(bindings, 1)
    table.close()
    with pytest.raises(pumice.UsageError, match='"textures" is closed'):
        gpu.commands().dispatch(bindings, 1)
    gpu.submit(kept)
    assert result.read() == 4


def test_what_leaves_a_table_is_freed(make_gpu):
    gpu = make_gpu()

    def count(kind):
        gpu.wait()
        gc.collect()
        return gpu.stats().objects.get(kind, 0)

    table = gpu.table([member(gpu, value) for value in range(5)])
    for value in range(30):
        table[value % 5] = member(gpu, value)
        gather(gpu, table, 5)
    assert count("image") == 5
    del table[0]
    assert count("image") == 4
    del table
    assert count("image") == 0


def test_uploads_to_members_take_no_more_barrier_calls_than_outside_a_table(gpu):
    def barrier_calls(declaration):
        images, result = [member(gpu, 0) for _ in range(16)], gpu.buffer((16,), dtype="u4")
        pipeline = gpu.compute(f"""{HEAD}layout(binding = 0) uniform usampler2D {declaration};
            layout(binding = 1) buffer Out {{ uint words[]; }} result;
            void main() {{ uint i = gl_WorkGroupID.x; result.words[i] = {KINDS["combined"][1]}; }}""")
        bindings = pipeline.bind(items=images, result=result)
        for round in range(2):
            before = gpu.stats().barriers
            with gpu.commands() as cmd:
                for index, image in enumerate(images):
                    cmd.write(image, np.full((2, 2), index + round, np.uint32))
                cmd.dispatch(bindings, 16)
        calls = gpu.stats().barriers - before
        assert_array_equal(result.read(), np.arange(16) + 1)
        return calls

    assert barrier_calls("items[]") == barrier_calls("items[16]") == 2


def test_a_use_of_a_table_touches_only_the_members_that_have_changed(gpu):
    images = [member(gpu, value, name=f"image {value}") for value in range(50)]
    table = gpu.table(images, name="textures")
    gather(gpu, table, 50)
    gather(gpu, images, 50)  # another table that only reads them
    with gpu.trace() as trace:
        images[7].write(np.zeros((2, 2), np.uint32))
        gather(gpu, table, 50)
    assert "image 7" in str(trace)
    assert "textures" in str(trace)
    assert "image 8" not in str(trace)


@pytest.mark.parametrize("feature", ["nullDescriptor", "descriptorBindingSampledImageUpdateAfterBind"])
def test_a_device_without_a_feature_says_which(simulated, feature):
    simulated.hide(feature)
    with pytest.raises(pumice.UnsupportedError, match=feature):
        reader(simulated.device())


@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_many_tables_share_a_member_that_is_written_between_their_uses(gpu, queue):
    common, read = member(gpu, 1), reader(gpu)
    results = [gpu.buffer((2,), dtype="u4") for _ in range(6)]
    bound = [read.bind(items=[common, member(gpu, index)], result=result) for index, result in enumerate(results)]
    for start in 10, 20:
        with gpu.commands(queue) as cmd:
            for index, bindings in enumerate(bound):
                if index % 3 == 0:
                    cmd.clear(common, start + index)
                cmd.dispatch(bindings, 2)
        assert [result.read().tolist() for result in results] == [[start + i // 3 * 3, i] for i in range(6)]


def test_a_list_that_holds_the_target_raises_late_in_a_long_pass(gpu):
    show, target, other = gpu.graphics(SCREEN, SHOW), member(gpu, 0), member(gpu, 7)
    with gpu.commands() as cmd, cmd.render(target) as p:
        for _ in range(5):
            p.draw(show.bind(items=[other]), 3, push=0)
        with pytest.raises(pumice.UsageError, match="drawn to by the pass"):
            p.draw(show.bind(items=[other, target]), 3, push=0)
    assert target.read()[0, 0] == 7


def test_a_pool_of_layers_restores_only_the_layer_that_changed(gpu):
    pool = gpu.image(np.arange(200, dtype=np.uint32).repeat(4).reshape(200, 2, 2), kind="2d_array", mips=True)
    table, expected = gpu.table([pool.view(layer=layer) for layer in range(0, 200, 2)]), list(range(0, 200, 2))
    assert values(gpu, table, 100) == expected
    for layer in 0, 62, 64, 198:
        with gpu.trace() as trace:
            with gpu.commands() as cmd:
                cmd.clear(pool.view(layer=layer), 7)
            expected[layer // 2] = 7
            assert values(gpu, table, 100) == expected
        (restore,) = [command for command in trace.commands if command.name.startswith("restore")]
        assert [use.range.layers for use in restore.uses[1:]] == [range(layer, layer + 1)]
    table[1], expected[1] = pool.view(layer=133), 133
    assert values(gpu, table, 100, queue="compute") == expected


def test_a_submit_inside_a_long_block_is_refused_only_if_its_table_meets_that(gpu):
    items = [member(gpu, value, "storage") for value in range(3)]
    small, other, spare = gpu.table(items[:2]), gpu.table(items[1:]), gpu.buffer(4)
    for touch in (
        lambda cmd: cmd.fill(items[0], 9),
        lambda cmd: cmd.dispatch(kernel(gpu, "storage", WRITES["storage"]).bind(items=other), 2),
    ):
        with gpu.commands() as cmd:
            for value in range(10):
                cmd.fill(spare, value)
            gather(gpu, small, 2, "storage")
            touch(cmd)
            with pytest.raises(pumice.UsageError, match="still open"):
                gather(gpu, small, 2, "storage")
    assert values(gpu, small, 2, "storage") == [9, 101]
