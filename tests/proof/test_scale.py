"""Lists far longer than a random program's, which reach the planner's radix sort, tall trees and wide bitsets."""

import numpy as np
import pytest

from proof.stream import Command

SIZE = 1 << 16


def random_copies(gpu, count):
    """Submits copies within one buffer and checks its bytes. Returns the longest chain and the barrier calls."""
    random = np.random.default_rng(count)
    model = random.integers(0, 256, SIZE, np.uint8)
    buffer = gpu.buffer(model)
    gpu.wait()
    before = gpu.stats().barriers
    written, used = np.zeros((2, SIZE), int)  # for each byte, the level of its last write and of its last use
    with gpu.commands() as cmd:
        for _ in range(count):
            size = int(2 ** random.uniform(0, 13 if random.random() < 0.02 else 6))
            source, target = (slice(start, start + size) for start in random.integers(0, SIZE - size, 2).tolist())
            if abs(source.start - target.start) >= size:
                cmd.copy(buffer[source], buffer[target])
                model[target] = model[source]
                written[target] = used[target] = level = 1 + max(written[source].max(), used[target].max())
                used[source] = np.maximum(used[source], level)
    calls = gpu.stats().barriers - before
    np.testing.assert_array_equal(buffer.read(), model)
    return used.max(), calls


@pytest.mark.parametrize("count", [30, 600, 6000])
def test_there_is_one_barrier_call_for_each_link_of_the_longest_chain(gpu, count):
    chain, calls = random_copies(gpu, count)
    assert calls == chain


def test_a_long_list_has_no_hazard(rig):
    random_copies(rig.gpu, 2500)
    assert sum(len(event.uses) for event in rig.check() if type(event) is Command) > 4900
