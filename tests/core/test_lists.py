from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice
from support import glsl


def test_lists_run_in_the_order_submitted_and_again(gpu):
    a, b = gpu.buffer((1,), dtype="u4"), gpu.buffer((1,), dtype="u4")
    add = gpu.compute(glsl.ADD)

    def record(source, target):
        commands = gpu.commands()
        commands.dispatch(add.bind(source=source, target=target), 1)
        return commands

    with ThreadPoolExecutor(2) as pool:
        back, forth = pool.map(record, (b, a), (a, b))
    gpu.submit(forth, back, forth)
    ticket = gpu.submit(back)
    ticket.wait()
    assert ticket.done
    assert (a.read()[0], b.read()[0]) == (4, 3)


@pytest.mark.parametrize("shared", [False, True])
def test_work_follows_a_resource_from_queue_to_queue(gpu, shared):
    a, b = (gpu.buffer((1,), dtype="u4", shared=shared) for _ in range(2))
    image = gpu.image((1, 1), "r32_uint", shared=shared)
    bindings = gpu.compute(glsl.ADD).bind(source=a, target=b)
    for _ in range(3):
        with gpu.commands("compute") as cmd:
            cmd.dispatch(bindings, 1)
        with gpu.commands("transfer") as cmd:
            cmd.copy(b, image)
        with gpu.commands() as cmd:
            cmd.copy(image, a)
    assert a.read()[0] == 3


def test_an_exception_drops_the_block(gpu):
    buffer = gpu.buffer(4)
    with pytest.raises(KeyError), gpu.commands() as cmd:
        cmd.fill(buffer, 7)
        raise KeyError
    assert not buffer.read().any()


def test_a_list_still_runs_after_its_resources_are_closed(gpu):
    source, target = gpu.buffer(np.uint32([5])), gpu.buffer((1,), dtype="u4")
    pipeline, commands = gpu.compute(glsl.ADD), gpu.commands()
    commands.dispatch(pipeline.bind(source=source, target=target), 1)
    source.close()
    pipeline.close()
    del source, pipeline
    gpu.submit(commands)
    assert target.read()[0] == 6


@pytest.mark.parametrize("action", ["write", "read", "map", "submit"])
def test_nothing_overtakes_an_open_block(gpu, action):
    buffer = gpu.buffer(512, memory="readback", name="points")

    def act(part):
        if action == "submit":
            with gpu.commands() as nested:
                nested.fill(part, 1)
        elif action == "map":
            with part.map():
                pass
        else:
            part.write(bytes(256)) if action == "write" else part.read()

    with gpu.commands() as cmd:
        cmd.fill(buffer[:256], 7)
        act(buffer[256:])
        with pytest.raises(pumice.UsageError, match=rf'"points" bytes 0:256 is written .* this {action} .* cmd\.write'):
            act(buffer[:256])
    assert buffer.read(dtype="u4")[0] == 7


def test_a_read_may_pass_a_block_that_only_reads(gpu):
    buffer = gpu.buffer(b"abcd")
    with gpu.commands() as cmd:
        cmd.copy(buffer, gpu.buffer(4))
        assert buffer.read().tobytes() == b"abcd"


def test_a_device_and_its_buffers_may_die_in_one_cycle(adapter, run_script):
    run_script("""if True:
        import gc, pumice
        gc.disable()
        for close in (True, False):
            gpu = pumice.Device()
            cycle = [gpu.buffer(64), gpu.buffer(64, name="own"), gpu.image((4, 4), "r8_unorm")]
            cycle = [gpu, *cycle]
            cycle.append(cycle)
            if close:
                gpu.close()
            del gpu, cycle
            gc.collect()
    """)


def test_a_large_batch_is_encoded_in_parts_that_keep_its_order(gpu):
    add, count = gpu.compute(glsl.ADD), 301
    pairs = [[gpu.buffer((1,), dtype="u4") for _ in range(2)] for _ in range(3)]
    with gpu.commands() as cmd:
        for a, b in pairs:
            links = add.bind(source=a, target=b), add.bind(source=b, target=a)
            for index in range(count):
                cmd.dispatch(links[index % 2], 1)
    assert [b.read()[0] for _, b in pairs] == [count] * 3


def test_an_idle_queue_needs_no_barrier_at_the_start(simulated):
    gpu = simulated.device(validate=False)
    buffer = gpu.buffer((1,), dtype="u4")

    def barriers_to_fill(value):
        before = gpu.stats().barriers
        with gpu.commands() as cmd:
            cmd.fill(buffer, value)
        return gpu.stats().barriers - before

    with simulated.paused("graphics"):
        assert [barriers_to_fill(1), barriers_to_fill(2)] == [0, 1]
    gpu.wait()
    assert barriers_to_fill(3) == 0
    with gpu.commands() as cmd:  # the user's own submits may now use it, and no timeline tells when they end
        cmd.transition(buffer, pumice.State.COPY_SOURCE)
    gpu.wait()
    assert barriers_to_fill(4) == 1
    assert buffer.read()[0] == 4


def test_an_empty_list_submits_only_the_writes_before_it(gpu):
    buffer = gpu.buffer(np.uint32([7]))
    before = gpu.stats().submits
    for _ in range(3):
        with gpu.commands() as cmd:
            pass
    cmd.ticket.wait()
    assert gpu.stats().submits == before + 1
    assert buffer.read()[0] == 7
