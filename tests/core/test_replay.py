"""A list that is submitted again isn't encoded again, and gives what planning it anew would."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice
from support import glsl

STEP = glsl.compute(
    "layout(binding = 0) buffer State { uint n; }; layout(binding = 1) uniform Job { uint add; } job;",
    "n = 3 * n + job.add;",
)
STEPS = 20


def stepped(n, times=1):
    for add in list(range(STEPS)) * times:
        n = (3 * n + add) % 2**32
    return n


def record(gpu, state, queue="graphics"):
    cmd, bindings = gpu.commands(queue), gpu.compute(STEP).bind(State=state)
    for add in range(STEPS):
        cmd.uniforms(job=add)
        cmd.dispatch(bindings, 1)
    return cmd


def test_from_its_third_submit_a_list_is_not_encoded(simulated):
    gpu = simulated.device()
    state = gpu.buffer((1,), dtype="u4")
    cmd = record(gpu, state)
    gpu.submit(cmd)
    gpu.submit(cmd)
    simulated.record()
    for start in range(3):
        state.write(np.uint32([start]))
        with simulated.paused("graphics"):
            gpu.submit(cmd)
            gpu.submit(cmd)
        assert state.read()[0] == stepped(start, 2)
    calls = {name for name, *_ in simulated.take_log()}
    assert "QueueSubmit2" in calls
    assert "CmdDispatch" not in calls


@pytest.mark.parametrize("distinct", [False, True])
def test_a_list_of_very_many_bindings(simulated, distinct):
    """Equal descriptor sets count once towards what may be kept."""
    gpu, count = simulated.device(validate=False), 20_000
    words, cmd = gpu.buffer((count, 64), dtype="u4"), gpu.commands()
    add = gpu.compute(glsl.compute("layout(binding = 0) buffer State { uint n; };", "n++;"))
    for index in range(count):
        cmd.dispatch(add.bind(State=words[256 * index * distinct :][:4]), 1)
    for turn in range(3):
        simulated.record(turn == 2)
        gpu.submit(cmd)
    encoded = [name for name, *_ in simulated.take_log()].count("CmdDispatch")
    assert encoded < count / 4 if distinct else not encoded
    assert words.read().sum() == 3 * count


def test_lists_that_are_submitted_together_still_share_their_barriers(gpu):
    states = [gpu.buffer((1,), dtype="u4") for _ in range(8)]
    lists = [record(gpu, state) for state in states]
    counts = []
    for _ in range(4):
        before = gpu.stats().barriers
        gpu.submit(*lists)
        counts.append(gpu.stats().barriers - before)
    assert counts[1:] == [STEPS] * 3
    assert [state.read()[0] for state in states] == [stepped(0, 4)] * 8


def test_other_lists_and_queues_come_between(gpu):
    state = gpu.buffer((1,), dtype="u4")
    lists, expected = [record(gpu, state), record(gpu, state, "compute")], 0
    for turn in range(12):
        gpu.submit(lists[turn % 2])
        expected = stepped(expected)
        if turn % 3 == 2:
            with gpu.commands("transfer") as cmd:
                cmd.fill(state, expected := turn)
    gpu.submit(*lists)
    assert state.read()[0] == stepped(expected, 2)


def test_images_are_taken_and_left_in_any_layout(gpu):
    source, target = gpu.image((4, 4), "r8_unorm"), gpu.image((4, 4), "r8_unorm", mips=3)
    fragment = glsl.fragment("layout(binding = 0) uniform sampler2D t;", "texelFetch(t, ivec2(0), 0)")
    bindings, cmd = gpu.graphics(glsl.FULL_SCREEN, fragment).bind(t=source), gpu.commands()
    for _ in range(8):
        with cmd.render(target.view(mip=0)) as p:
            p.draw(bindings, 3)
        cmd.generate_mips(target)
    cmd.write(source, np.full((4, 4), 9, np.uint8))
    for value in range(10, 15):
        source.write(np.full((4, 4), value, np.uint8))
        gpu.submit(cmd)
        assert (target.view(mip=2).read(), source.read()[0, 0]) == (value, 9)


def test_a_list_that_grows_and_a_resource_that_is_closed(gpu):
    state, copy = gpu.buffer((1,), dtype="u4"), gpu.buffer((1,), dtype="u4")
    cmd = record(gpu, state)
    for _ in range(3):
        gpu.submit(cmd)
    cmd.copy(state, copy)
    state.close()
    for times in range(4, 8):
        gpu.submit(cmd)
        assert copy.read()[0] == stepped(0, times)


def test_a_trace_shows_the_commands_and_a_timer_runs(gpu):
    state = gpu.buffer((1,), dtype="u4")
    cmd = record(gpu, state)
    with cmd.timer() as timer:
        cmd.fill(gpu.buffer(1 << 20), 1)
    for _ in range(3):
        gpu.submit(cmd)
        assert timer.seconds > 0
    with gpu.trace() as trace:
        gpu.submit(cmd)
    assert [command.name for command in trace.commands].count("dispatch") == STEPS
    gpu.submit(cmd)
    assert state.read()[0] == stepped(0, 5)


def test_a_mapped_buffer_is_still_refused(gpu):
    state = gpu.buffer((1,), dtype="u4", memory="readback")
    cmd = record(gpu, state)
    for _ in range(3):
        gpu.submit(cmd)
    with state.map() as array:
        assert array[0] == stepped(0, 3)
        with pytest.raises(pumice.UsageError, match="is mapped"):
            gpu.submit(cmd)


GATHER = glsl.compute(
    "#extension GL_EXT_nonuniform_qualifier : require\n"
    "layout(binding = 0) readonly buffer Item { uint word; } items[]; layout(binding = 1) buffer State { uint n; };",
    "n += items[gl_WorkGroupID.x].word;",
)


def gather(gpu, table, state, cmd=None):
    cmd, bindings = cmd or gpu.commands(), gpu.compute(GATHER).bind(items=table, State=state)
    for _ in range(STEPS):
        cmd.dispatch(bindings, 1)
    return cmd


def test_a_table_changes_between_submits_that_are_in_flight(simulated):
    gpu = simulated.device()
    state, table = gpu.buffer((1,), dtype="u4"), gpu.table([gpu.buffer(np.uint32([0]))])
    cmd = gather(gpu, table, state)
    for frame in range(6):
        if frame == 3:
            simulated.record()
        members = [gpu.buffer(np.uint32([3 * frame + turn])) for turn in range(3)]
        with simulated.paused("graphics"):
            for table[0] in members:
                gpu.submit(cmd)
        assert state.read()[0] == STEPS * sum(range(3 * frame + 3))
    assert "CmdDispatch" not in {name for name, *_ in simulated.take_log()}


def test_a_resource_of_the_list_joins_its_table(gpu):
    state, written, other = (gpu.buffer(np.uint32([value])) for value in (0, 0, 1))
    table, cmd = gpu.table([other]), gpu.commands()
    for value in 10, 100:
        cmd.fill(written, value)
        gather(gpu, table, state, cmd)
    expected = 0
    for table[0], gain in [(other, 2)] * 3 + [(written, 110)] * 3 + [(other, 2)]:
        gpu.submit(cmd)
        expected += STEPS * gain
    assert state.read()[0] == expected


@pytest.mark.parametrize("capacity", [1, 2])
def test_a_list_draws_to_an_image_that_comes_and_goes_from_its_table(gpu, capacity):
    """The layer follows the descriptor of a table that has one slot."""
    drawn, other = gpu.image((1, 1), "r32_sfloat"), gpu.image(np.float32([[1]]))
    source = "#extension GL_EXT_nonuniform_qualifier : require\nuniform sampler2D items[]; buffer State { float n; };"
    sample = gpu.compute(glsl.compute(source, "n += texelFetch(items[gl_WorkGroupID.x], ivec2(0), 0).x;"))
    state, table, cmd = gpu.buffer(np.float32([0])), gpu.table([drawn], capacity=capacity), gpu.commands()
    for _ in range(STEPS):
        with cmd.render(drawn, clear=100):
            pass
        cmd.dispatch(sample.bind(items=table, State=state), 1)
    members = [drawn] * 3 + [other] * 3 + [gpu.image(np.float32([[1]]))] * 3 + [drawn]
    for table[0] in members:
        with gpu.commands() as before:
            before.clear(other, 1)
        gpu.submit(cmd).wait()
    assert state.read()[0] == STEPS * 406


def test_another_thread_changes_the_table(gpu):
    state, members = gpu.buffer((1,), dtype="u4"), [gpu.buffer(np.uint32([3])) for _ in range(2)]
    table, stop = gpu.table(members[:1]), threading.Event()
    cmd = gather(gpu, table, state)

    def change():
        while not stop.wait(0.0001):
            table[0] = members[0]
            table[0] = gpu.buffer(np.uint32([3]))

    with ThreadPoolExecutor() as pool:
        changing = pool.submit(change)
        try:
            for _ in range(40):
                gpu.submit(cmd).wait()
        finally:
            stop.set()
        changing.result()
    assert state.read()[0] == 40 * STEPS * 3


def test_a_replay_keeps_the_code_that_it_was_recorded_with(gpu, tmp_path):
    (path := tmp_path / "step.comp").write_text(STEP)
    state, other = gpu.buffer((1,), dtype="u4"), gpu.buffer((1,), dtype="u4")
    pipeline, cmd = gpu.compute(path, reload=True), gpu.commands()
    for add in range(STEPS):
        cmd.uniforms(job=add)
        cmd.dispatch(pipeline.bind(State=state), 1)
    for turn in range(5):
        gpu.submit(cmd)
        path.write_text(STEP.replace("3 * n", str(turn)))
        with gpu.commands() as fresh:
            fresh.uniforms(job=10)
            fresh.dispatch(pipeline.bind(State=other), 1)
        assert (state.read()[0], other.read()[0]) == (stepped(0, turn + 1), turn + 10)


def test_a_new_swapchain_comes_between(simulated):
    gpu = simulated.device()
    state, window, shown = gpu.buffer((1,), dtype="u4"), pumice.Window.headless(gpu, (8, 8)), gpu.commands()
    cmd = record(gpu, state)
    for frame in gpu.frames(window, count=6):
        if frame.index:
            with pytest.raises(pumice.UsageError, match="frame"):
                gpu.submit(cmd, shown)
        shown = gpu.commands()
        for level in range(STEPS):
            shown.clear(frame.image, level % 2)
        for _ in range(3):
            gpu.submit(cmd, shown)
        assert frame.size == (8 + frame.index, 8) and frame.image.read().min() == 255
        window.resize((9 + frame.index, 8))
    assert state.read()[0] == stepped(0, 18)


def test_what_is_kept_goes_with_the_list(simulated):
    gpu = simulated.device()
    state = gpu.buffer((1,), dtype="u4")
    lasting = record(gpu, state)

    def churn():
        passing = record(gpu, gpu.buffer(1 << 20))
        for _ in range(3):
            gpu.submit(lasting, passing).wait()
        del passing
        gpu.wait()
        gpu.stats()
        return simulated.objects()

    gc.disable()
    try:
        first, *later = [churn() for _ in range(12)][3:]
    finally:
        gc.enable()
    assert later == [first] * len(later)
    assert state.read()[0] == stepped(0, 36)
