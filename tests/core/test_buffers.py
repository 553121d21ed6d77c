import array

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from support import glsl

MEMORIES = ["device", "upload", "readback"]
PARTICLE = np.dtype([("position", "f4", 3), ("age", "u2")], align=True)


@pytest.mark.parametrize("memory", MEMORIES)
def test_a_buffer_keeps_its_dtype_and_shape(gpu, memory):
    data = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert_array_equal(gpu.buffer(data, memory=memory).read(), data, strict=True)


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("size", [1, 7, 4096, 300_001])
def test_new_contents_are_zero_in_memory_that_was_used_before(gpu, memory, size):
    gpu.buffer(np.full(size, 9, np.uint8), memory=memory).read()
    gpu.wait()
    assert_array_equal(gpu.buffer(size, memory=memory).read(), np.zeros(size, np.uint8), strict=True)


def test_the_rest_of_a_new_buffer_is_zero_after_a_partial_write(gpu):
    buffer = gpu.buffer(11)
    buffer[3:5].write(b"ab")
    assert buffer.read().tobytes() == b"\0\0\0ab" + bytes(6)


def test_a_range_of_whole_elements_is_flat_and_typed_and_any_other_is_bytes(gpu):
    buffer = gpu.buffer(np.arange(8, dtype=np.uint32).reshape(2, 4))
    assert_array_equal(buffer[4:20].read(), np.arange(1, 5, dtype=np.uint32), strict=True)
    assert_array_equal(buffer[4:20][-4:].read(), np.array([4], np.uint32), strict=True)
    assert_array_equal(buffer[4:6].read(), np.array([1, 0], np.uint8), strict=True)
    assert_array_equal(buffer[:8].read(dtype="u2"), np.array([0, 0, 1, 0], np.uint16), strict=True)


def test_a_shape_and_a_structured_dtype_make_a_buffer(gpu):
    particles = np.zeros(5, PARTICLE)
    particles["age"] = range(5)
    buffer = gpu.buffer((5,), dtype=PARTICLE)
    buffer.write(particles)
    assert buffer.size == 80
    assert_array_equal(buffer.read(), particles)


@pytest.mark.parametrize("memory", MEMORIES)
def test_any_strides_go_in_and_come_out(gpu, memory):
    data = np.arange(200, dtype=np.int16).reshape(10, 20)[::-1, ::2]
    buffer = gpu.buffer((10, 10), dtype=np.int16, memory=memory)
    buffer.write(data)
    out = np.zeros((10, 10), np.int16).T
    assert buffer.read(out=out) is out
    assert_array_equal(out, data)


def test_host_data_comes_in_many_forms(gpu):
    class Dlpack:
        def __dlpack__(self, **options):
            return np.array([1, 2], np.float32).__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    class Arrayed:
        def __array__(self, dtype=None, copy=None):
            return np.array([1, 2], np.float32)

    for data in (array.array("f", [1, 2]), Dlpack(), Arrayed(), np.array([1, 2], ">f4")):
        assert_array_equal(gpu.buffer(data).read(), np.array([1, 2], np.float32), strict=True)


def test_a_write_takes_the_data_as_it_is_then(gpu):
    data = np.ones(4, np.uint32)
    buffer, other = gpu.buffer(data), gpu.buffer(data)
    commands = gpu.commands()
    commands.write(other, data[::-1])
    data[:] = 2
    gpu.submit(commands)
    assert buffer.read().tolist() == other.read().tolist() == [1] * 4


@pytest.mark.parametrize("memory", ["upload", "readback"])
def test_a_map_sees_the_gpu_and_the_gpu_sees_it(gpu, memory):
    source, target = (gpu.buffer((100,), dtype="u4", memory=memory) for _ in range(2))
    bindings = gpu.compute(glsl.ADD).bind(source=source, target=target)
    for turn in range(3):
        with source.map() as words:
            words[:] = np.arange(100) * turn
        with gpu.commands() as cmd:
            cmd.dispatch(bindings, 100)
        with target.map() as words:
            assert_array_equal(words, np.arange(100) * turn + 1)


@pytest.mark.parametrize("memory", ["upload", "readback"])
def test_a_host_write_keeps_what_the_gpu_wrote_beside_it(gpu, memory):
    buffer = gpu.buffer(16, memory=memory)
    with gpu.commands() as cmd:
        cmd.fill(buffer[:8], 0x01010101)
    buffer[8:12].write(b"abcd")
    gpu.wait()
    buffer[12:].write(b"efgh")
    assert buffer.read().tobytes() == b"\1" * 8 + b"abcdefgh"


def test_a_mapped_buffer_is_kept_from_the_gpu_until_the_block_ends(gpu):
    buffer = gpu.buffer(16, memory="upload", name="points")
    commands = gpu.commands()
    commands.fill(buffer, 7)
    with buffer.map(), pytest.raises(pumice.UsageError, match='"points" is mapped'):
        gpu.submit(commands)
    gpu.submit(commands)
    assert buffer.read(dtype="u4").tolist() == [7] * 4


def test_data_larger_than_the_budget_goes_in_pieces(make_gpu):
    gpu = make_gpu(staging=1 << 18)
    data = np.random.default_rng(0).integers(0, 256, 3_000_001, np.uint8)
    buffer, listed = gpu.buffer(data), gpu.buffer(data.size)
    with gpu.commands() as cmd:
        cmd.write(listed, data[::-1])
    assert_array_equal(buffer.read(), data)
    assert_array_equal(listed.read(), data[::-1])
    assert gpu.stats().staging_bytes <= 1 << 18


def test_read_async_gives_the_contents_at_the_time_of_the_call(gpu):
    buffer = gpu.buffer(np.array([[1, 2]], np.int32))
    future = buffer.read_async()
    buffer.write(np.array([[3, 4]], np.int32))
    assert_array_equal(future.result(), np.array([[1, 2]], np.int32), strict=True)


def test_fill_takes_ints_and_floats(gpu):
    buffer = gpu.buffer(12)
    with gpu.commands() as cmd:
        cmd.fill(buffer[:4], 1.5)
        cmd.fill(buffer[4:8], -1)
    assert buffer[:4].read(dtype="f4")[0] == 1.5
    assert buffer[4:].read(dtype="i4").tolist() == [-1, 0]


def test_usage_narrows_a_buffer(gpu):
    narrow = gpu.buffer(16, usage="vertex", name="corners")
    with pytest.raises(pumice.UsageError, match="\"corners\" was made without 'storage' usage"):
        gpu.compute(glsl.ADD).bind(source=narrow, target=gpu.buffer(16))
    narrow.write(bytes(range(16)))
    assert narrow.read().tolist() == list(range(16))


@pytest.mark.parametrize(("queue", "unit"), [("graphics", 4), ("compute", 4), ("transfer", 4), ("graphics", 1)])
def test_a_copy_of_many_ranges_touches_only_those(gpu, queue, unit):
    random = np.random.default_rng(0)
    data, expected = random.integers(0, 256, (2, 40_000), np.uint8)
    source, target = gpu.buffer(data), gpu.buffer(expected)
    sources, targets = [], []
    for place in 300 + 100 * random.permutation(301):
        start, size = 260 + unit * random.integers(9000), unit * random.integers(1, 26)
        sources.append(source[start : start + size])
        targets.append(target[place : place + size])
        expected[place : place + size] = data[start : start + size]
    with gpu.commands(queue) as cmd:
        with pytest.raises(pumice.UsageError, match="overlaps"):
            cmd.copy([*sources, sources[7]], [*targets, targets[7]])
        cmd.copy(sources, targets)
    assert_array_equal(target.read(), expected)
