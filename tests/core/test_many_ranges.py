"""Resources that are cut into more ranges than a page holds, and commands that take many parts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from support import glsl

SUM = glsl.compute(
    "layout(binding = 0) readonly buffer Source { uint words[]; };\n"
    "layout(binding = 1) writeonly buffer Target { uint total; };",
    "uint sum = 0; for (int i = 0; i < words.length(); i++) sum += words[i]; total = sum;",
)


@pytest.mark.parametrize("shared", [False, True])
def test_far_apart_ranges_of_a_fragmented_buffer_keep_their_order(gpu, shared):
    random, model = np.random.default_rng(1), np.zeros(4096, np.uint32)
    buffer = gpu.buffer(model, shared=shared)
    with gpu.commands() as cmd:
        for word in range(0, len(model), 2):
            cmd.fill(buffer[4 * word : 4 * word + 4], word)
            model[word] = word
    for _ in range(60):
        with gpu.commands(random.choice(["graphics", "compute", "transfer"])) as cmd:
            for _ in range(random.integers(1, 6)):
                length = random.choice([1, 3, 300])
                source, target = random.choice(len(model) // length, 2, replace=False) * length
                cmd.copy(buffer[4 * source : 4 * (source + length)], buffer[4 * target : 4 * (target + length)])
                model[target : target + length] = model[source : source + length]
    assert_array_equal(buffer.read(), model)


@pytest.mark.parametrize("submits", [1, 3])
def test_whole_reads_see_the_narrow_writes_between_them(gpu, submits):
    buffer, totals, add = gpu.buffer(np.zeros(400, np.uint32)), [gpu.buffer(4) for _ in range(4)], gpu.compute(SUM)
    cmd = gpu.commands()
    cmd.fill(buffer, 0)
    for part, total in enumerate(totals):
        for word in range(part, 400, 8):
            cmd.write(buffer[4 * word : 4 * word + 4], np.uint32([1]))
        cmd.dispatch(add.bind(Source=buffer, Target=total), 1)
    for _ in range(submits):
        gpu.submit(cmd)
    assert [total.read().view(np.uint32)[0] for total in totals] == [50, 100, 150, 200]


@pytest.mark.parametrize("seed", range(3))
def test_a_list_of_regions_is_refused_exactly_when_a_target_overlaps(gpu, seed):
    random, image = np.random.default_rng(seed), gpu.image((64, 64), "r8_unorm", layers=2)
    verdicts = set()
    for _ in range(100):
        size, step = random.integers(1, 4, 2), random.choice([1, 4])
        corners = np.column_stack([random.integers(0, 60 // step, (24, 2)) * step, random.integers(0, 2, 24)])
        meets = (abs(corners[:, None] - corners) < [*size, 1]).all(2) & ~np.eye(24, dtype=bool)
        parts = [image.view(layer=layer).region((x, y), tuple(size)) for x, y, layer in corners]
        try:
            gpu.commands().copy(parts[:12], parts[12:])
            refused = False
        except pumice.UsageError:
            refused = True
        assert refused == meets[12:].any()
        verdicts.add(refused)
    assert verdicts == {False, True}
