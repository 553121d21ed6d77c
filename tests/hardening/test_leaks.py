"""Memory stays flat with the collector off, and a device leaves nothing behind."""

import gc
import sys
import weakref

import numpy as np
import pytest

import pumice
from hardening.workload import Workload
from support import glsl

SAMPLE = glsl.compute(
    "layout(binding = 0) uniform sampler2D photo; layout(binding = 1) uniform samplerBuffer table;"
    "layout(binding = 2) uniform Gain { float value; } gain; layout(binding = 3) buffer Out { float value; } result;",
    "result.value = (texelFetch(photo, ivec2(0), 0).x + texelFetch(table, 0).x) * gain.value;",
)


@pytest.fixture(autouse=True)
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_ten_thousand_rounds_of_create_use_and_drop_stay_flat(simulated):
    gpu = simulated.device(validate=False)
    pipeline, one = gpu.compute(SAMPLE), np.ones((1, 1), "f4")

    def rounds(count):
        for index in range(count):
            photo, table, result = gpu.image(one).view(), gpu.buffer(one).view("r32_sfloat"), gpu.buffer(one, name="r")
            sampler = gpu.sampler("nearest", max_lod=index / 16)
            with gpu.commands() as cmd:
                cmd.uniforms(gain=index)
                cmd.dispatch(pipeline.bind(photo=(photo, sampler), table=table, result=result), 1)
            if index % 50 == 49:
                assert result.read() == 2 * index
        del photo, table, result, sampler
        assert gc.collect() == 0  # it also empties Python's free lists
        return gpu.stats(), sys.getallocatedblocks()

    gc.collect()
    with simulated.paused():  # the most that is ever in flight, so that every pool reaches its full size
        rounds(49)
    gpu.wait()
    early, early_blocks = rounds(500)
    late, late_blocks = rounds(10_000)
    assert late.heaps == early.heaps
    assert late.objects | {"command_pool": 0} == early.objects | {"command_pool": 0}
    assert not {"image", "image_view", "buffer_view", "sampler"} & late.objects.keys()
    assert late_blocks - early_blocks < 500


def test_a_whole_frame_makes_no_cycle(simulated):
    gpu = simulated.device()
    Workload(gpu).check()
    gpu.wait()
    assert not {"image", "image_view", "sampler", "query_pool", "descriptor_pool"} & gpu.stats().objects.keys()


def test_closing_a_device_destroys_all_that_is_still_held(simulated):
    simulated.lag(5, 5, 5)
    gpu = simulated.device()
    workload = Workload(gpu)
    future, cmd = workload.run().read_async(), gpu.commands()
    cmd.render(workload.target).__enter__()
    gpu.close()
    assert simulated.objects() == {} and future.done()
    del workload, cmd
    assert simulated.objects() == {}


def test_a_device_that_is_dropped_with_work_in_flight_is_freed_at_once(simulated):
    simulated.lag(20, 20, 20)
    gpu = pumice.Device(validate=True)
    submitter, workload = weakref.ref(gpu._submitter), Workload(gpu)
    workload.run()
    del gpu
    assert simulated.objects()["Device"] == 1
    del workload
    assert submitter() is None and simulated.objects() == {}


def test_an_array_that_outlives_its_map_its_buffer_and_its_device_still_has_memory(simulated):
    gpu = simulated.device()
    with gpu.buffer(1024, memory="upload") as buffer, buffer.map() as array:
        part = array[:512]
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 1
    later = gpu.buffer(1024, memory="upload")
    part[:] = 9
    assert not later.read().any()
    gpu.close()
    part += 1
    assert (array[:512] == 10).all() and simulated.objects() == {"Device": 1, "DeviceMemory": 1}
    del array, part
    assert simulated.objects() == {}
