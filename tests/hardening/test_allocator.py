"""Which memory a resource gets, where in it, and when it goes back."""

import random
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import pumice
from pumice.resources.resource import backing_of
from pumice.vulkan.allocator import MIB, rank_types
from pumice.vulkan.tlsf import Tlsf

LOCAL, VISIBLE, COHERENT, CACHED, LAZY, AMD_COHERENT = 1, 2, 4, 8, 16, 64
HOST = VISIBLE | COHERENT


@pytest.mark.parametrize(
    ("types", "device", "upload", "readback"),
    [
        pytest.param([0, LOCAL, HOST, HOST | CACHED, LOCAL | HOST], 1, 3, 3, id="discrete"),
        pytest.param([LOCAL | HOST, LOCAL | AMD_COHERENT, LOCAL, HOST, HOST | CACHED], 2, 4, 4, id="special types"),
        pytest.param([LOCAL | LAZY, LOCAL | HOST, LOCAL | VISIBLE | CACHED], 1, 1, 2, id="mobile"),
        pytest.param([LOCAL | HOST | CACHED], 0, 0, 0, id="one type"),
    ],
)
def test_each_kind_of_memory_gets_the_type_that_suits_it(types, device, upload, readback):
    assert [rank_types(types, kind, -1)[0] for kind in ("device", "upload", "readback")] == [device, upload, readback]


def test_the_choice_keeps_to_the_types_that_the_resource_allows():
    assert rank_types([LOCAL, HOST, LOCAL | HOST], "device", 0b110) == [2, 1]
    with pytest.raises(pumice.UnsupportedError, match="no upload memory"):
        rank_types([LOCAL, HOST], "upload", 0b01)


@pytest.mark.parametrize("seed", range(4))
def test_the_suballocator_agrees_with_a_map_of_granules(seed):
    chance, tlsf, taken = random.Random(seed), Tlsf(), {}
    blocks = [SimpleNamespace(used=bytearray(granules)) for granules in (1, 37, 512, 4096)]
    for number, block in enumerate(blocks):
        block.first = tlsf.add(256 * len(block.used), number, False)

    def give_back(chunk):
        used, begin, end = taken.pop(chunk)
        used[begin:end] = bytes(end - begin)
        assert tlsf.give_back(chunk) == (1 not in used)

    for _ in range(4000):
        if taken and chance.random() < 0.47:
            give_back(chance.choice(list(taken)))
            continue
        size, alignment = int(2 ** chance.uniform(0, 18)), 1 << chance.randrange(15)
        granules = -(-size // 256)
        if not (chunk := tlsf.take(size, alignment)):  # it may pass over a run that is within a size class of fitting
            ample = bytes((granules + alignment // 256) * 17 // 16 + 1)
            assert not any(ample in block.used for block in blocks)
            continue
        number, offset, length = tlsf.place(chunk)
        used, begin = blocks[number].used, offset // 256
        assert (offset % max(alignment, 256), length) == (0, 256 * granules)
        assert used[begin : begin + granules] == bytes(granules)
        used[begin : begin + granules] = b"\1" * granules
        taken[chunk] = used, begin, begin + granules
    for chunk in list(taken):
        give_back(chunk)
    assert [tlsf.place(block.first) for block in blocks] == [(n, 0, 256 * len(b.used)) for n, b in enumerate(blocks)]


def allocated(gpu):
    return gpu.stats().heaps[0].allocated


def test_a_large_resource_has_memory_of_its_own_and_of_its_size(simulated):
    simulated.vram(64 * MIB)
    gpu = simulated.device()
    buffer, image = gpu.buffer(5 * MIB), gpu.image((2048, 1024))
    assert (allocated(gpu), simulated.objects()["DeviceMemory"]) == (13 * MIB, 2)
    buffer.close()
    image.close()
    assert "DeviceMemory" not in simulated.objects()


def test_images_and_buffers_keep_to_their_own_blocks(simulated):
    gpu = simulated.device()
    buffers, images = [gpu.buffer(4, name="b") for _ in range(50)], [gpu.image((4, 4)) for _ in range(50)]
    blocks = [{backing_of(thing).span.block for thing in things} for things in (buffers, images)]
    assert list(map(len, blocks)) == [1, 1] and blocks[0] != blocks[1]


def test_empty_blocks_go_back_to_the_driver_but_for_one_spare(simulated):
    gpu = simulated.device()
    buffers = [gpu.buffer(200_000) for _ in range(100)]
    assert allocated(gpu) >= 20_000_000
    buffers.clear()
    assert (allocated(gpu), simulated.objects()["DeviceMemory"]) == (MIB, 1)


def test_a_loop_of_many_large_reads_soon_stops_allocating(simulated):
    gpu = simulated.device()
    image, counts = gpu.image((1024, 1024), "r8g8b8a8_unorm"), []
    for _ in range(6):
        simulated.reset_counters()
        with gpu.commands() as cmd:
            futures = [cmd.read(image) for _ in range(16)]
        assert not any(future.result()[0, 0, 0] for future in futures)
        del futures
        gpu.wait()
        counts.append(simulated.counters()["allocations"])
    assert counts[0] > 1
    assert 0 in counts


def test_a_block_that_a_loop_keeps_needing_lingers_for_a_second(simulated):
    gpu = simulated.device()
    for turn in range(12):
        if turn == 2:
            simulated.reset_counters()
        gpu.buffer(20 * MIB)
        gpu.wait()
    assert (simulated.counters()["allocations"], simulated.objects()["DeviceMemory"]) == (0, 1)
    time.sleep(1.1)
    gpu.wait()
    assert "DeviceMemory" not in simulated.objects()


@pytest.mark.parametrize("end", ["close", "drop"])
def test_a_resource_is_destroyed_only_when_the_gpu_has_finished_with_it(simulated, end):
    gpu = simulated.device()
    image, result = gpu.image(np.full((4, 4, 4), 7, np.uint8)), gpu.buffer(64)
    with simulated.paused():
        with gpu.commands() as cmd:
            cmd.copy(image, result)
        if end == "close":
            image.close()
        else:
            del image
        assert gpu.stats().objects["image"] == simulated.objects()["Image"] == 1
    assert (result.read() == 7).all()
    assert "Image" not in simulated.objects()


def test_neighbours_in_memory_that_is_not_coherent_keep_their_bytes(simulated):
    gpu = simulated.device()
    ours, theirs = gpu.buffer(8, memory="readback"), gpu.buffer(8, memory="readback")
    assert not backing_of(ours).span.coherent
    with ours.map() as array:
        array[:] = 1
        with gpu.commands() as cmd:
            cmd.fill(theirs, 0x02020202)
        assert (theirs.read() == 2).all()
    result = gpu.buffer(16)
    with gpu.commands() as cmd:
        cmd.copy([ours, theirs], [result[:8], result[8:]])
    assert result.read().tolist() == [1] * 8 + [2] * 8


def test_threads_that_share_an_atom_lose_no_write(simulated):
    buffer, lost = simulated.device().buffer((4,), dtype="u4", memory="readback"), []

    def count(word):
        for value in np.arange(300, dtype="u4"):
            word.write(value)
            lost.extend(word.read()[word.read() != value])

    threads = [threading.Thread(target=count, args=[buffer[at : at + 4]]) for at in range(0, 16, 4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not lost and (buffer.read() == 299).all()


def test_a_full_heap_names_itself_the_request_and_its_largest_users(simulated):
    simulated.vram(32 * MIB)
    gpu = simulated.device()
    terrain, sky = gpu.buffer(20 * MIB, name="terrain"), gpu.image((1024, 1024), name="sky")
    message = r"10.0 MiB for 'trees' in heap 0 \(device memory, 32.0 MiB.*'terrain' \(20.0 MiB\), 'sky' \(4.0 MiB\)"
    with pytest.raises(pumice.OutOfMemoryError, match=message):
        gpu.buffer(10 * MIB, name="trees")
    terrain.close()
    assert gpu.buffer(10 * MIB, name="trees").size == 10 * MIB and not sky.read().any()


def test_a_full_heap_first_gives_up_what_is_finished_or_unreachable(simulated):
    simulated.vram(32 * MIB)
    simulated.lag(30)
    gpu = simulated.device()
    with gpu.commands() as cmd:
        cmd.fill(gpu.buffer(14 * MIB), 1)
    cycle = [gpu.buffer(14 * MIB)]
    cycle.append(cycle)
    del cycle
    assert gpu.buffer(30 * MIB).size == 30 * MIB


def test_a_block_that_does_not_fit_is_tried_smaller(simulated):
    simulated.vram(64 * MIB)
    gpu = simulated.device()
    large, small = gpu.buffer(61 * MIB), gpu.buffer(3 * MIB // 2)  # which would get a block of 8 MiB
    assert [backing_of(buffer).span.block.size for buffer in (large, small)] == [61 * MIB, 2 * MIB]


@pytest.mark.parametrize("make", [lambda gpu: gpu.buffer(1 << 50), lambda gpu: gpu.image((16384, 16384), layers=2048)])
def test_what_can_never_fit_is_refused_before_the_driver_sees_it(simulated, make):
    gpu = simulated.device()
    with pytest.raises(pumice.OutOfMemoryError, match="No room"):
        make(gpu)
    assert not any(simulated.calls()[name] for name in ("vkCreateBuffer", "vkCreateImage", "vkAllocateMemory"))
