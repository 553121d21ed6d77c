import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice
from pumice import formats
from pumice.formats import info
from support.mips import each_mip

QUEUES = ["graphics", "compute", "transfer"]


def noise(view, seed=0):
    """Any bits that the view can hold, in the shape that `read` gives."""
    random = np.random.default_rng(seed)
    if info(view.format).has_depth and view.dtype == np.float32:
        codes = (1 << min(info(view.format).components[0][1], 24)) - 1
        return (random.integers(0, codes, view.shape, endpoint=True) / codes).astype(np.float32)
    return np.frombuffer(random.bytes(int(np.prod(view.shape)) * view.dtype.itemsize), view.dtype).reshape(view.shape)


def filled(gpu, size, format="r8g8b8a8_unorm", seed=0, **options):
    image = gpu.image(size, format, **options)
    image.write(data := noise(image, seed))
    return image, data.copy()


def copy(gpu, src, dst, queue="graphics", **options):
    with gpu.commands(queue) as cmd:
        cmd.copy(src, dst, **options)


def odd_sized_formats(gpu):
    """Texels of 3, 6 and 12 bytes are optional."""
    return ["r8g8_uint", *filter(gpu.supports, ["r8g8b8_uint", "r16g16b16_uint", "r32g32b32_uint"])]


def test_every_format_comes_back_exactly_from_every_mip(gpu):
    written = []
    for format in filter(gpu.supports, pumice.Format):
        image, facts = gpu.image((13, 7), format, mips=True, name=format), formats.info(format)
        aspects = ["depth", "stencil"] if facts.has_depth and facts.has_stencil else [None]
        for view in (image.view(mip=mip, aspect=aspect) for mip in range(image.mips) for aspect in aspects):
            view.write(data := noise(view, len(written)))
            written.append((view, data))
    assert len(written) > 4 * 60
    for view, data in written:
        assert view.read().tobytes() == data.tobytes(), view


def test_the_tail_of_a_compressed_chain_is_whole_blocks(gpu):
    mips = each_mip(gpu.image((16, 16), "bc7_unorm_block", mips=True))
    for seed, mip in enumerate(mips):
        mip.write(noise(mip, seed).tobytes())
    assert [mip.read().nbytes for mip in mips] == [256, 64, 16, 16, 16]
    assert all(np.array_equal(mip.read(), noise(mip, seed)) for seed, mip in enumerate(mips))


@pytest.mark.parametrize("format", ["r8_unorm", "r8g8b8a8_unorm", "r32g32b32a32_sfloat"])
def test_any_width_reads_tight_whole_and_as_a_rectangle(gpu, format):
    for width in (1, 3, 63, 65, 500):
        image, data = filled(gpu, (width, 5), format)
        left = width // 3
        rectangle = image.region((left, 1), (width - left, 3))
        assert image.read().tobytes() == data.tobytes()
        assert rectangle.read().tobytes() == data[1:4, left:].tobytes()
        rectangle.write(patch := noise(rectangle, 1))
        data[1:4, left:] = patch
        assert image.read().tobytes() == data.tobytes()


@pytest.mark.parametrize("queue", QUEUES)
def test_a_box_goes_in_all_four_directions(gpu, queue):
    for format in odd_sized_formats(gpu):
        source, data = filled(gpu, (7, 5), format, layers=3)
        middle, target = gpu.image((4, 2), format, layers=2), gpu.image((6, 6), format, layers=4)
        first, second = gpu.buffer(16 * data[0, 0, 0].nbytes), gpu.buffer(480)[48 : 48 + 16 * data[0, 0, 0].nbytes]
        with gpu.commands(queue) as cmd:
            cmd.copy(source.view(layer=slice(1, 3)).region((2, 1), (4, 2)), first)
            cmd.copy(first, second)
            cmd.copy(second, middle)
            cmd.copy(middle, target.view(layer=slice(2, 4)).region((1, 3), (4, 2)))
        expected = np.zeros(target.shape, target.dtype)
        expected[2:, 3:5, 1:5] = data[1:, 1:3, 2:6]
        assert_array_equal(target.read(), expected)


@pytest.mark.parametrize(("size", "layers"), [((3, 2), 2), ((3, 2, 2), 1)])
def test_a_buffer_has_a_row_pitch_and_a_layer_height(gpu, size, layers):
    image, data = filled(gpu, size, layers=layers)
    padded, again = gpu.buffer(np.full((2, 4, 5, 4), 9, np.uint8)), gpu.image(size, layers=layers)
    copy(gpu, image, padded, row_pitch=20, rows=4)
    copy(gpu, padded, again, row_pitch=20, rows=4)
    expected = np.full((2, 4, 5, 4), 9, np.uint8)
    expected[:, :2, :3] = data
    assert_array_equal(padded.read(), expected)
    assert_array_equal(again.read(), data)


def test_a_pitch_of_blocks(gpu):
    image, data = filled(gpu, (10, 6), "bc1_rgba_unorm_block", layers=2)
    padded = gpu.buffer((2, 3, 4, 8), dtype="u1")
    copy(gpu, image, padded, row_pitch=32, rows=12)
    assert_array_equal(padded.read()[:, :2, :3], data)


def test_the_host_writes_any_pitch(gpu):
    for format in odd_sized_formats(gpu):
        first, second = gpu.image((3, 2), format), gpu.image((3, 2), format)
        data = noise(first)
        pitched = data[0].tobytes().ljust(257, b"x") + data[1].tobytes()
        first.write(pitched, row_pitch=257)
        with gpu.commands("transfer") as cmd:
            cmd.write(second, pitched, row_pitch=257)
        assert_array_equal([first.read(), second.read()], [data, data])


def test_slices_layers_and_rows_are_interchangeable(gpu):
    volume, data = filled(gpu, (4, 3, 5))
    array, other, line = gpu.image((4, 3), layers=3), gpu.image((4, 3, 4)), gpu.image((4,))
    with gpu.commands() as cmd:
        cmd.copy(volume.region((0, 0, 3), (4, 3, 2)), array.view(layer=slice(1, 3)))
        cmd.copy(array, other.region((0, 0, 1), (4, 3, 3)))
        cmd.copy(volume.region((0, 2, 4), (4, 1, 1)), line)
    assert_array_equal(other.read(), np.concatenate([np.zeros_like(data[:2]), data[3:]]))
    assert_array_equal(line.read(), data[4, 2])


def test_several_regions_need_no_barrier_between_them(gpu):
    source, data = filled(gpu, (8, 2))
    target, _ = filled(gpu, (8, 2), seed=1)
    gpu.wait()
    before = gpu.stats().barriers
    copy(gpu, [source.region((x,), (1,)) for x in range(8)], [target.region((7 - x,), (1,)) for x in range(8)])
    assert gpu.stats().barriers - before == 1
    assert_array_equal(target.read(), data[:, ::-1])


def test_parts_of_one_image_or_buffer_are_copied_within_it(gpu):
    image, data = filled(gpu, (4, 4), mips=2, layers=2)
    buffer = gpu.buffer(b"abcdef")
    with gpu.commands() as cmd:
        cmd.copy(image.region((0, 0), (2, 4)), image.region((2, 0), (2, 4)))
        cmd.copy(image.region((1, 1), (2, 2)), image.view(mip=1))
        cmd.copy(image.view(layer=0), image.view(layer=1))
        cmd.copy(buffer[:3], buffer[3:])
    expected = np.tile(data[0, :, :2], (2, 1, 2, 1))
    assert_array_equal(image.read(), expected)
    assert_array_equal(image.view(mip=1).read(), expected[:, 1:3, 1:3])
    assert buffer.read().tobytes() == b"abcabc"


def test_equal_chains_are_copied_whole_and_others_by_their_first_mip(gpu):
    source = gpu.image(np.full((4, 4), 7, np.uint8), mips=True)
    equal, shorter = gpu.image((4, 4), "r8_uint", mips=True), gpu.image((4, 4), "r8_uint", mips=2)
    copy(gpu, [source, source], [equal, shorter])
    assert [mip.read().max() for mip in each_mip(equal) + each_mip(shorter)] == [7, 7, 7, 7, 0]


@pytest.mark.parametrize("size", [(8, 8), (10, 5), (2, 1)])
@pytest.mark.parametrize("queue", QUEUES)
def test_blocks_are_copied_to_texels_and_back(gpu, size, queue):
    source, data = filled(gpu, size, "bc1_rgba_unorm_block")
    texels, target = gpu.image(data.shape[1::-1], "r32g32_uint"), gpu.image(size, "bc4_unorm_block")
    copy(gpu, source, texels, queue)
    copy(gpu, texels, target, queue)
    assert texels.read().tobytes() == target.read().tobytes() == data.tobytes()


@pytest.mark.parametrize(("offset", "size"), [((8, 0), (2, 4)), ((8, 4), (2, 2))])
def test_a_ragged_block_is_copied_inside_another_image(gpu, offset, size):
    source, data = filled(gpu, (10, 6), "bc7_unorm_block")
    gpu.image((16, 16))  # the layer takes the last block for part of the next image: see docs/proof.md
    target, expected = gpu.image((16, 8), "bc7_unorm_block"), np.zeros((2, 4, 16), np.uint8)
    copy(gpu, source.region(offset, size), target.region((4, 0), (4, 4)))
    expected[0, 1] = data[offset[1] // 4, offset[0] // 4]
    assert_array_equal(target.read(), expected)


@pytest.mark.parametrize("aspect", ["depth", "stencil"])
@pytest.mark.parametrize("through_buffer", [False, True])
def test_one_aspect_is_copied_and_the_other_kept(gpu, aspect, through_buffer):
    for format in filter(gpu.supports, ["d24_unorm_s8_uint", "d32_sfloat_s8_uint"]):
        source, target, buffer = gpu.image((3, 2), format), gpu.image((3, 2), format), gpu.buffer(24)
        with gpu.commands() as cmd:
            cmd.clear(source, depth=0, stencil=5)
            cmd.clear(target, depth=1, stencil=6)
            if through_buffer:
                cmd.copy(source.view(aspect=aspect), buffer)
            cmd.copy(buffer if through_buffer else source, target.view(aspect=aspect))
        held = [np.unique(target.view(aspect=name).read()).item() for name in ("depth", "stencil")]
        assert held == {"depth": [0, 6], "stencil": [1, 5]}[aspect]


@pytest.mark.parametrize("queue", QUEUES)
def test_fills_and_writes_of_any_size_land_in_order(gpu, queue):
    buffer, expected = gpu.buffer(70_003), np.zeros(70_003, np.uint8)
    with gpu.commands(queue) as cmd:
        cmd.fill(buffer, -1)
        cmd.fill(buffer[69_996:70_000], 1.0)
        expected[:], expected[69_996:70_000] = 255, np.float32([1]).view("u1")
        for value, (start, size) in enumerate([(4, 65_540), (8, 65_536), (13, 8), (32, 3), (40, 4)]):
            cmd.write(buffer[start : start + size], bytes([value]) * size)
            expected[start : start + size] = value
    assert_array_equal(buffer.read(), expected)
