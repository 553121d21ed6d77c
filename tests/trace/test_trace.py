"""What a trace says, and that it costs and keeps nothing."""

import gc
import json
import sys
import threading

import numpy as np
import pytest

import pumice
from proof.capture import Capture
from proof.stream import Access, BarrierCall, Layout, Stage, mask
from pumice import State, UsageError
from support import glsl


def here():
    return sys._getframe(1).f_lineno


def words(gpu, *names):
    return [gpu.buffer((4,), dtype=np.uint32, name=name) for name in names]


def story(trace):
    return [(b.subject, b.hazard, b.before and b.before.name, b.after and b.after.name) for b in trace.barriers]


def test_a_barrier_has_its_resource_range_masks_layouts_and_lines(gpu):
    image = gpu.image((8, 8), "r8g8b8a8_unorm", mips=3, layers=2, name="bloom")
    with gpu.trace() as trace, gpu.commands(name="post") as cmd:
        line = here()
        with cmd.render(image.view(mip=1, layer=1), clear=1, name="scene"):
            pass
        cmd.blit(image.view(mip=1, layer=1), image.view(mip=2, layer=1))
    [barrier] = [one for one in trace.barriers if one.before]
    assert (barrier.resource, barrier.hazard, barrier.level) == ("bloom", "read after write", 1)
    assert (barrier.range.aspect, barrier.range.mips, barrier.range.layers) == ("color", range(1, 2), range(1, 2))
    assert (barrier.src_stage, barrier.src_access) == ({"COLOR_ATTACHMENT_OUTPUT"}, {"COLOR_ATTACHMENT_WRITE"})
    assert (barrier.dst_stage, barrier.dst_access) == ({"BLIT"}, {"TRANSFER_READ"})
    assert (barrier.old_layout, barrier.new_layout) == ("ATTACHMENT_OPTIMAL", "TRANSFER_SRC_OPTIMAL")
    before, after = barrier.before, barrier.after
    assert (before.name, before.file, before.line, before.list) == ('render "scene"', __file__, line + 1, "post")
    assert (after.name, after.file, after.line) == ("blit", __file__, line + 3)
    assert barrier.why == (
        f'`render "scene" at test_trace.py:{line + 1}` wrote "bloom" mip 1 layer 1. `blit at test_trace.py:{line + 3}` '
        "reads it, so the write must finish and become visible. "
        "Its layout goes from ATTACHMENT_OPTIMAL to TRANSFER_SRC_OPTIMAL."
    )


def test_each_hazard_finds_its_commands_across_submits(gpu):
    a, b, c = words(gpu, *"abc")
    add = gpu.compute(glsl.ADD, name="add").bind(source=a, target=c)
    with gpu.trace() as trace:
        with gpu.commands() as cmd:
            cmd.fill(a, 1)
            cmd.fill(c, 1)
        with gpu.commands() as cmd:
            cmd.copy(a, b)
        with gpu.commands() as cmd:
            cmd.dispatch(add, 4)
        a[4:8].write(bytes(4))
        b.read()
    assert story(trace) == [
        ('"a"', "read after write", "fill", "copy"),
        ('"a"', "read after write", "fill", 'dispatch "add"'),
        ('"c"', "write after write", "fill", 'dispatch "add"'),
        ('"a" bytes 4:8', "write after read", 'dispatch "add"', "write"),
        ('"b"', "read after write", "copy", "read"),
        ("staging memory", "read after write", "read", None),
    ]
    overwrite = trace.barriers[3]
    assert [command.name for command in overwrite.all_before] == ["copy", 'dispatch "add"']
    assert (overwrite.range.bytes, overwrite.old_layout, overwrite.src_access) == (range(4, 8), None, set())
    assert {command.file for command in trace.commands} == {__file__}
    assert all(barrier.why.endswith(".") for barrier in trace.barriers)


def test_a_merged_barrier_names_a_pair_that_really_conflicts(gpu):
    [a, b] = words(gpu, *"ab")
    b.read()
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.fill(a, 0)
        cmd.fill(a[:8], 1)
        cmd.fill(a[8:], 2)
        cmd.copy(a[:8], b[:8])
        cmd.copy(a[8:], b[8:])
    [barrier] = [one for one in trace.barriers if one.hazard == "read after write"]
    _, *fills, first, second = trace.commands
    assert (barrier.all_before, barrier.all_after) == (tuple(fills), (first, second))
    assert (barrier.before, barrier.after) == (fills[0], first)


def test_a_layout_change_counts_as_a_write(gpu):
    depth = gpu.image((4, 4), "d32_sfloat", name="z")
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.clear(depth)
        cmd.transition(depth, State.DEPTH_READ)
        cmd.raw(lambda commands: None, {depth: State.SHADER_RESOURCE})
        cmd.transition(depth, State.COPY_SOURCE)
    *_, sampled, copied = trace.barriers
    assert sampled.before.name == "transition" and "counts as a write" in sampled.why
    assert (copied.hazard, copied.before.name) == ("write after read", "raw") and "another layout" in copied.why


def test_depth_and_stencil_are_named_together_or_apart(gpu):
    image = gpu.image((4, 4), "d32_sfloat_s8_uint", name="z")
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.clear(image)
        cmd.transition(image.view(aspect="stencil"), State.COPY_SOURCE)
    named = [(one.range.aspect, one.subject) for one in trace.barriers]
    assert named == [("depth and stencil", '"z"'), ("stencil", '"z" stencil')]


def test_it_holds_what_was_written_inside_and_only_that(gpu):
    a, b = words(gpu, *"ab")
    a.write(bytes(16))
    with gpu.trace() as trace:
        b.write(bytes(16))
    a.read()
    assert [(command.name, command.uses[0].resource) for command in trace.commands] == [("write", "b")]


def test_a_list_from_before_the_trace_keeps_its_names(gpu):
    a, b = words(gpu, *"ab")
    cmd = gpu.commands()
    cmd.fill(a, 1)
    with pytest.raises(UsageError):
        cmd.copy([a[:8], a], [b[:8], b[8:]])
    cmd.copy([a[:8], a[8:]], [b[8:], b[:8]])
    cmd.dispatch(gpu.compute(glsl.ADD).bind(source=b, target=a), 1)
    with gpu.trace() as trace:
        line = here()
        gpu.submit(cmd)
    listed = [(command.name, command.line) for command in trace.commands]
    assert listed == [("zero", line + 1), ("fill", None), ("copy", None), ("dispatch", None)]


def test_a_use_from_before_the_trace_is_called_so(gpu):
    a, b = words(gpu, *"ab")
    a.write(bytes(16))
    with gpu.trace() as trace, gpu.commands() as cmd:
        cmd.copy(a, b)
    assert story(trace) == [('"a"', "read after write", None, "copy")]
    assert "A command before this trace wrote" in trace.barriers[0].why and "(before the trace)" in str(trace)


def test_queues_show_their_waits_and_hand_overs(simulated):
    gpu = simulated.device()
    a, b = words(gpu, *"ab")
    with gpu.trace() as trace, simulated.paused("transfer"):
        with gpu.commands("transfer") as cmd:
            cmd.fill(a, 1)
        with gpu.commands("compute") as cmd:
            cmd.copy(a, b)
    assert [(one.queue, one.value) for one in trace.submits] == [("transfer", 1), ("transfer", 2), ("compute", 1)]
    moves = [("fill", "release"), ("release", "acquire")]
    assert story(trace) == [('"a"', "ownership transfer", *pair) for pair in moves]
    [wait] = trace.waits
    assert (wait.queue, wait.on, wait.value, wait.resource) == ("compute", "transfer", 2, "a")
    assert (wait.before.name, wait.after.name) == ("release", "acquire")
    assert "waits for transfer submit 2" in str(trace) and "transfer → compute" in str(trace)
    assert [barrier.why[-12:] for barrier in trace.barriers] == ["the release.", "the acquire."]


def test_it_says_what_the_driver_was_given(simulated):
    def numbers(one):
        sets = one.src_stage, one.src_access, one.dst_stage, one.dst_access
        masks = (mask(kind, " ".join(names)) for kind, names in zip((Stage, Access) * 2, sets, strict=True))
        return *masks, Layout[one.old_layout], Layout[one.new_layout]

    capture = Capture(simulated)
    gpu = simulated.device()
    with gpu.trace() as trace:
        image = gpu.image(np.zeros((3, 16, 16, 4), np.uint8), mips=True)
        with gpu.commands() as cmd:
            cmd.transition(image.view(layer=1), State.SHADER_RESOURCE)
        image.view(mip=2).read()
    calls = [event for event in capture.take() if isinstance(event, BarrierCall)]
    levels = [level for level in trace.levels if level.barriers]
    assert len(calls) == len(levels) == sum(submit.barrier_calls for submit in trace.submits) > 5
    for call, level in zip(calls, levels, strict=True):
        given = {(cell, *one[:4], *one[6:8]) for one in call.barriers for span in one.spans for cell in range(*span)}
        changes = [one for one in level.barriers if one.old_layout != one.new_layout]
        assert given == {
            (mip * 3 + z, *numbers(one)) for one in changes for mip in one.range.mips for z in one.range.layers
        }


def test_levels_have_their_time_and_commands_move_to_them(gpu):
    buffers = words(gpu, *"abc")
    with gpu.trace() as trace, gpu.commands() as cmd:
        for buffer in buffers:
            cmd.fill(buffer, 1)
            cmd.fill(buffer, 2)
    assert [[command.uses[0].resource for command in level.commands] for level in trace.levels] == [[*"abc"]] * 2
    assert all(0 <= level.seconds < 60 for level in trace.levels) and any(level.seconds for level in trace.levels)
    assert repr(trace).startswith("<Trace: 6 commands, 1 submit, 3 barriers in 1 call, ")


def test_the_table_lines_up_folds_and_keeps_names_harmless(gpu):
    odd, *many = words(gpu, "a\nb\x1b[2J", *"123456")
    with gpu.trace() as trace, gpu.commands() as cmd:
        for buffer in many * 2:
            cmd.fill(buffer, 1)
        cmd.fill(odd, 1)
        cmd.transition(odd, State.INDEX_BUFFER)
    lines = str(trace).splitlines()
    [heading] = [line for line in lines if line.startswith("level")]
    [row] = [line for line in lines if r'"a\nb\x1b[2J"' in line]
    assert row[heading.index("hazard") :].startswith("read after write")
    assert row[heading.index("stages") :] == "CLEAR / TRANSFER_WRITE"
    assert "and 5 more" in str(trace) and "runs 6 × fill at test_trace.py" in str(trace) and "\x1b" not in str(trace)


def test_json_has_the_same_data(gpu, tmp_path):
    a, b = words(gpu, *"ab")
    with gpu.trace(name="two") as trace, gpu.commands() as cmd:
        cmd.fill(a, 1)
        cmd.copy(a[4:], b[4:])  # the line that is kept
    trace.save(tmp_path / "trace.JSON")
    data = json.loads((tmp_path / "trace.JSON").read_text())
    [barrier] = [one for one in data["barriers"] if one["resource"] == "a"]
    after = data["commands"][barrier["after"]]
    assert barrier["range"]["bytes"] == [4, 16]
    assert (barrier["src_stage"], barrier["dst_access"]) == (["CLEAR"], ["TRANSFER_READ"])
    assert data["sources"][__file__][str(after["line"])].endswith("# the line that is kept")
    assert (data["name"], len(data["barriers"])) == ("two", len(trace.barriers))
    assert [level["seconds"] for level in data["levels"]] == [level.seconds for level in trace.levels]
    with pytest.raises(UsageError, match=r"\.html or \.json"):
        trace.save(tmp_path / "trace.png")
    with pytest.raises(FileNotFoundError, match="Can't write"):
        trace.save(tmp_path / "missing/trace.html")


def test_it_keeps_nothing_alive(make_gpu):
    gpu = make_gpu()
    gpu.image((4, 4), "r8_unorm").read()
    before = gpu.stats().objects
    with gpu.trace() as trace:
        for _ in range(20):
            gpu.image((4, 4), "r8_unorm").read()
        during = gpu.stats().objects
    assert "image" not in during and during["query_pool"] <= 2
    assert gpu.stats().objects == before and len(trace.commands) == 40


def test_off_it_notes_no_lines_and_takes_no_timestamps(make_gpu):
    gpu = make_gpu()
    [a] = words(gpu, "a")
    with pytest.raises(KeyError), gpu.trace():
        raise KeyError
    cmd = gpu.commands()
    cmd.fill(a, 1)
    gpu.submit(cmd)
    assert "query_pool" not in gpu.stats().objects
    with gpu.trace() as trace:
        gpu.submit(cmd)
    assert [command.file for command in trace.commands] == [None]


def test_traces_nest_and_can_be_read_while_open(gpu):
    [a] = words(gpu, "a")
    with gpu.trace() as outer:
        a.read()
        assert len(outer.commands) == 2 and repr(outer).endswith("open>")
        with gpu.trace() as inner:
            a.read()
        a.read()
    assert (len(outer.commands), len(inner.commands)) == (4, 1)
    assert outer.commands[-1].file == __file__
    with pytest.raises(UsageError, match="entered once"):
        outer.__enter__()
    with pytest.raises(UsageError, match="has not begun"):
        _ = gpu.trace().barriers


def test_threads_are_traced_with_their_own_lines(gpu):
    def work(buffer):
        for _ in range(5):
            with gpu.commands() as cmd:
                cmd.fill(buffer, 1)

    with gpu.trace() as trace:
        threads = [threading.Thread(target=work, args=[buffer]) for buffer in words(gpu, *"abcd")]
        for method in threading.Thread.start, threading.Thread.join:
            for thread in threads:
                method(thread)
        gpu.stream(np.zeros((4, 4, 4), np.uint8)).result()
    assert sum(command.line == work.__code__.co_firstlineno + 3 for command in trace.commands) == 20
    assert {command.file for command in trace.commands if command.name == "stream"} == {None}


def test_it_follows_devices_that_are_closed_or_dropped(simulated):
    with pumice.Trace() as trace:
        with pumice.Device(name="closed") as gpu:
            gpu.buffer(b"1234")
        pumice.Device(name="dropped").buffer(4).read()
        gc.collect()
        assert "Device" not in simulated.objects()
    assert [command.name for command in trace.commands] == ["write", "zero", "read"]
    assert all(level.seconds is not None for level in trace.levels if level.commands)
    assert "closed, dropped" in str(trace)


def test_it_survives_a_lost_device(simulated):
    gpu = simulated.device()
    [a] = words(gpu, "a")
    with pytest.raises(pumice.DeviceLostError), gpu.trace() as trace:
        with gpu.commands() as cmd:
            cmd.fill(a, 1)
        simulated.inject("vkQueueSubmit2", "device_lost")
        a.read()
    assert [command.name for command in trace.commands] == ["fill"]


def test_importing_pumice_leaves_the_reports_out(run_script):
    loaded = run_script("import pumice, sys; print(*(name for name in sys.modules if 'pumice.trace.' in name))").stdout
    assert sorted(loaded.split()) == ["pumice.trace.tap", "pumice.trace.tracing"]
