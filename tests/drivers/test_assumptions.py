"""What is optional in Vulkan, or small on some GPUs, gives the same results or a refusal that names it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pumice
from support import glsl
from support.discrete import profiles
from support.discrete.profiles import MIB

RENDERING = 0x80 | 0x100 | 0x800  # the format features COLOR_ATTACHMENT, its BLEND, and BLIT_DST


def small_laptop(simulated, **changes):
    simulated.report("laptop", heap0=8 * MIB, heap1=64 * MIB, heap2=4 * MIB, **changes)
    return simulated.device(staging=4 * MIB)


def test_an_integrated_gpu_goes_on_to_its_other_heaps(simulated):
    gpu = small_laptop(simulated)
    shapes = [(64, 64)] * 20 + [(512, 512)] * 8 + [(2048, 1280)]  # the last is larger than the first two heaps
    arrays = [np.full(shape, number, np.float32) for number, shape in enumerate(shapes)]
    made = [(make(array), array) for array in arrays for make in (gpu.buffer, gpu.image)]
    for resource, array in made:
        assert_array_equal(resource.read(), array)
    assert all(heap.allocated for heap in gpu.stats().heaps)

    with pytest.raises(pumice.OutOfMemoryError, match="in heap 1"):
        gpu.buffer(40 * MIB)
    del made, resource
    assert not gpu.buffer(40 * MIB)[-4:].read().any()


def test_a_discrete_gpu_does_not_spill_to_the_host(simulated):
    gpu = small_laptop(simulated, deviceType=2)
    with pytest.raises(pumice.OutOfMemoryError, match="in heap 0"):
        gpu.buffer(10 * MIB)


def test_staging_and_reads_fit_the_largest_buffer(simulated):
    simulated.report(maxBufferSize=2 * MIB)
    gpu = simulated.device(staging=1 << 30)
    pixels = np.random.default_rng(0).integers(0, 256, (1100, 1024, 4), np.uint8)
    image, largest = gpu.image(pixels), gpu.buffer(pixels[:512])
    small = [gpu.buffer(np.full(50_000, number, np.int32)) for number in range(30)]
    assert_array_equal(image.read(), pixels)
    assert_array_equal(image.read_async().result(), pixels)
    assert_array_equal(largest.read_async().result(), pixels[:512])
    assert_array_equal(gpu.stream(pixels).result().read(), pixels)
    assert [buffer.read()[-1] for buffer in small] == list(range(30))
    with pytest.raises(pumice.OutOfMemoryError):
        gpu.buffer(2 * MIB + 4)


@pytest.mark.parametrize(
    ("format", "value", "color"),
    [
        ("r8g8b8a8_srgb", 43, (0.2, 0.6, 1, 0.6)),
        ("r16g16_sint", 82, (-3, 30000)),
        ("r32_uint", 98, 0xFFFFFFFF),
        ("r16g16b16a16_sfloat", 97, (-2.5, np.inf, 0.125, 1)),
        ("a2b10g10r10_unorm_pack32", 64, (1, 0, 1 / 3, 1)),
    ],
)
def test_a_format_that_cannot_be_drawn_to_is_cleared_by_copies(simulated, format, value, color):
    def cleared():
        gpu = simulated.device()
        whole, part = (gpu.image((600, 500), format, mips=2, layers=2) for _ in range(2))
        with gpu.commands() as cmd:
            cmd.clear(whole, color)
            cmd.clear(part.view(mip=1, layer=1).region((3, 4), (5, 6)), color)
        return [image.view(mip=mip).read() for image in (whole, part) for mip in range(2)]

    expected = cleared()
    simulated.report(**profiles.formats_without(RENDERING, value))
    simulated.reset_counters()
    found = cleared()
    assert simulated.counters()["color_clears"] == 0
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)
    assert found[3].any() and not found[2].any()


@pytest.mark.parametrize(("format", "type", "value"), [("r32_uint", "uint", 4_000_000_001), ("r8_sint", "int", -7)])
def test_integers_are_resolved_in_a_pass(simulated, format, type, value):
    simulated.report("moltenvk")
    gpu = simulated.device()
    samples, plain = gpu.image((4, 4), format, samples=4), gpu.image((4, 4), format, usage="sampled")
    fill = glsl.stage(f"layout(location = 0) out {type} id;", f"id = {value}{'u' * (value > 0)};")
    with gpu.commands() as cmd:
        with cmd.render(samples, viewport=(0, 0, 2, 4)) as p:
            p.draw(gpu.graphics(glsl.FULL_SCREEN, fill), 3)
        cmd.resolve(samples.region((1, 0), (2, 1)), plain.region((2, 3), (2, 1)))
    assert plain.read().tolist() == [[0] * 4] * 3 + [[0, 0, value, 0]]
    assert simulated.counters()["resolves"] == 0


def test_floats_that_cannot_be_filtered_still_get_mips_and_are_sampled(simulated):
    simulated.report("pi")
    gpu = simulated.device()
    values = np.random.default_rng(0).random((8, 8, 4), np.float32)
    image, seen = gpu.image(values, mips=True), gpu.buffer((4,), dtype=np.float32)
    assert_allclose(image.view(mip=3).read()[0, 0], values.mean((0, 1)), rtol=1e-5)

    look = glsl.compute("uniform sampler2D t; buffer Seen { vec4 seen; };", "seen = textureLod(t, vec2(1.0 / 16), 0);")
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(look).bind(t=image, Seen=seen), 1)
        with pytest.raises(pumice.UnsupportedError, match="can't filter r32g32b32a32_sfloat"):
            cmd.blit(image, gpu.image((3, 3), image.format))
    assert_array_equal(seen.read(), values[0, 0])
    with pytest.raises(pumice.UsageError, match="filter='nearest'"):
        gpu.compute(look).bind(t=(image, gpu.sampler("linear")), Seen=seen)
