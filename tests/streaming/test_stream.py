"""What a stream gives, and how its future behaves."""

import asyncio
import concurrent.futures
import io
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import pumice


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def assert_same(image, expected):
    assert repr(image).partition(":")[2] == repr(expected).partition(":")[2]
    for mip in range(image.mips):
        assert_array_equal(image.view(mip=mip).read(), expected.view(mip=mip).read())


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (noise(16, 32, 4), {"mips": True}),
        (noise(9, 5, 3), {"mips": True, "format": "r8g8b8a8_srgb"}),
        (noise(16, 16, 4), {"mips": 2, "shared": True}),
        (noise(7, 3), {"usage": "storage"}),
        (noise(20, 20, 4)[::-2, 3:], {}),
        (noise(6, 8, 8, 4), {"kind": "cube", "mips": True}),
        (noise(3, 4, 5, 2).astype(np.float32), {"kind": "3d"}),
        (noise(4, 6).astype(np.float32) / 255, {"format": "d32_sfloat"}),
        (noise(2, 3, 8), {"format": "bc1_rgba_unorm_block"}),
    ],
)
def test_an_array_streams_as_it_would_be_made(gpu, array, options):
    future = gpu.stream(array, **options)
    assert isinstance(future, concurrent.futures.Future)
    assert_same(future.result(), gpu.image(array, **options))


@pytest.mark.parametrize("name", ["picture.png", "chain.ktx2"])
@pytest.mark.parametrize("options", [{}, {"mips": True}, {"mips": 1, "srgb": False}])
def test_a_file_streams_as_it_would_load(gpu, tmp_path, name, options):
    path = tmp_path / name
    gpu.image(noise(16, 32, 4), "r8g8b8a8_srgb", mips=3).save(path)
    sources = [path, str(path), path.read_bytes(), bytearray(path.read_bytes()), path.read_bytes]
    images = [future.result() for future in [gpu.stream(source, **options) for source in sources]]
    for image in images:
        assert_same(image, gpu.load(path, **options))
    assert images[0].name == name


def test_depth_and_stencil_stream_together(gpu, tmp_path):
    image = gpu.image((4, 4), "d32_sfloat_s8_uint")
    with gpu.commands() as cmd:
        cmd.clear(image, depth=0.25, stencil=7)
    image.save(tmp_path / "depth.ktx2")
    streamed = gpu.stream(tmp_path / "depth.ktx2").result()
    assert (streamed.view(aspect="depth").read() == 0.25).all()
    assert (streamed.view(aspect="stencil").read() == 7).all()


def test_a_function_runs_on_a_loader_and_may_stream_too(gpu):
    def make():
        assert threading.current_thread() is not threading.main_thread()
        return gpu.stream(noise(4, 4, 4)).result().read()

    image = gpu.stream(make, srgb=True, name="made").result()
    assert (image.name, image.format) == ("made", "r8g8b8a8_srgb")
    assert_array_equal(image.read(), noise(4, 4, 4))


def test_a_relative_path_is_taken_at_the_call(gpu, tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(png(noise(4, 4, 4)))
    monkeypatch.chdir(tmp_path)
    gate = threading.Event()
    busy = [gpu.stream(lambda: gate.wait() and noise(1, 1)) for _ in range(8)]
    future = gpu.stream("a.png")
    monkeypatch.chdir(tmp_path.parent)
    gate.set()
    assert_array_equal(future.result().read(), noise(4, 4, 4))
    concurrent.futures.wait(busy)


@pytest.mark.parametrize(("shape", "kind"), [((200, 300, 4), None), ((3, 70, 70, 4), None), ((20, 40, 40, 4), "3d")])
def test_an_item_larger_than_staging_goes_in_pieces(make_gpu, shape, kind):
    gpu = make_gpu(staging=1 << 16)
    assert_array_equal(gpu.stream(noise(*shape), kind=kind).result().read(), noise(*shape))
    assert gpu.stats().staging_bytes <= 1 << 16


def test_one_bad_item_fails_alone(gpu, tmp_path):
    good = png(noise(32, 32, 4))
    (tmp_path / "cut.png").write_bytes(good[: len(good) // 2])
    bad = [
        (tmp_path / "cut.png", pumice.FileFormatError, "cut.png: it is cut off"),
        (tmp_path / "missing.png", FileNotFoundError, "missing.png"),
        (b"", pumice.FileFormatError, "empty"),
        (np.zeros((0, 4, 4), np.uint8), pumice.UsageError, "make an image from an array"),
        (lambda: 1 / 0, ZeroDivisionError, "division"),
        (lambda: None, TypeError, "not None"),
    ]
    pairs = [(gpu.stream(source), gpu.stream(good)) for source, _, _ in bad]
    for (failing, fine), (_, error, words) in zip(pairs, bad, strict=True):
        with pytest.raises(error, match=words):
            failing.result()
        assert_array_equal(fine.result().read(), noise(32, 32, 4))
    assert gpu.streaming.done
    assert gpu.streaming.bytes == gpu.streaming.bytes_done


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        (3, {}, TypeError, "not 3"),
        (["a.png"], {}, TypeError, "one at a time"),
        ("a.png", {"mips": "all"}, TypeError, "mips"),
        ("a.png", {"srgb": "yes"}, TypeError, "srgb"),
        ("a.png", {"name": 3}, TypeError, "name"),
        ("a.png", {"shared": "no"}, TypeError, "shared"),
        ("a.png", {"usage": "sampling"}, pumice.UsageError, "'sampled'"),
        ("a.png", {"format": "r8_unorm"}, pumice.UsageError, "describe an array"),
        (noise(2, 2), {"format": "r8_unrom"}, pumice.UsageError, "r8_unorm"),
        (noise(2, 2), {"kind": "4d"}, pumice.UsageError, "'3d'"),
        (noise(2, 4), {"srgb": True}, pumice.UsageError, "RGB or RGBA"),
        (noise(2, 2, 4), {"srgb": True, "format": "r8g8b8a8_unorm"}, pumice.UsageError, "contradicts"),
    ],
)
def test_bad_arguments_raise_at_the_call(gpu, source, options, error, words):
    with pytest.raises(error, match=words):
        gpu.stream(source, **options)
    assert gpu.streaming.done


def test_cancelling_before_and_during_a_load(gpu):
    gate, begun = threading.Event(), []

    def slow():
        begun.append(1)
        gate.wait()
        return noise(4, 4, 4)

    futures, called = [gpu.stream(slow) for _ in range(20)], []
    futures[-1].add_done_callback(called.append)
    assert all(future.cancel() and future.cancel() for future in futures)
    assert not concurrent.futures.wait(futures, timeout=0).not_done
    assert called == futures[-1:]
    assert (gpu.streaming.items_done, gpu.streaming.fraction) == (20, 1)
    gate.set()
    with pytest.raises(concurrent.futures.CancelledError):
        futures[0].result()
    last = gpu.stream(slow)
    assert_array_equal(last.result().read(), noise(4, 4, 4))
    assert not last.cancel()
    assert len(begun) <= 9


def test_ctrl_c_during_the_call_leaves_no_item_open(gpu, monkeypatch):
    def interrupt(progress, item, begin=pumice.Streaming._begin):
        begin(progress, item)
        raise KeyboardInterrupt

    monkeypatch.setattr(pumice.Streaming, "_begin", interrupt)
    with pytest.raises(KeyboardInterrupt):
        gpu.stream(noise(2, 2))
    assert gpu.streaming.done


def test_futures_can_be_awaited_and_cancelled_in_asyncio(gpu):
    gate = threading.Event()

    async def main():
        stuck = gpu.stream(lambda: gate.wait() and noise(1, 1))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(stuck, 0.01)
        with pytest.raises(pumice.FileFormatError):
            await gpu.stream(b"junk")
        assert stuck.cancelled()
        return await asyncio.gather(*[gpu.stream(noise(4, 4, 4, seed=seed)) for seed in range(3)])

    try:
        images = asyncio.run(main())
    finally:
        gate.set()
    for seed, image in enumerate(images):
        assert_array_equal(image.read(), noise(4, 4, 4, seed=seed))


def test_a_callback_may_use_the_device_and_fail(gpu, caplog):
    gate, chained = threading.Event(), concurrent.futures.Future()
    future = gpu.stream(lambda: gate.wait() and noise(4, 4, 4))
    future.add_done_callback(lambda _: 1 / 0)
    future.add_done_callback(lambda done: chained.set_result(gpu.stream(done.result().read())))
    gate.set()
    assert_array_equal(chained.result().result().read(), noise(4, 4, 4))
    assert "ZeroDivisionError" in caplog.text


def test_a_callback_may_wait_for_another_stream(gpu):
    gate, chained = threading.Event(), concurrent.futures.Future()
    future = gpu.stream(lambda: gate.wait() and noise(1, 1))
    future.add_done_callback(lambda _: chained.set_result(gpu.stream(noise(4, 4, 4)).result(20)))
    gate.set()
    assert_array_equal(chained.result(20).read(), noise(4, 4, 4))


def test_progress_counts_items_and_bytes_and_starts_again(gpu):
    gate, progress = threading.Event(), gpu.streaming
    slow = gpu.stream(lambda: gate.wait() and noise(8, 8, 3))
    gpu.stream(noise(4, 4, 4)).result()
    assert (progress.items_done, progress.items, progress.bytes_done, progress.bytes) == (1, 2, 64, 64)
    assert (progress.fraction, progress.done) == (0.5, False)
    gate.set()
    slow.result()
    assert repr(progress) == "<Streaming 2 of 2 items, 320 of 320 bytes>"
    gpu.stream(noise(2, 2)).result()
    assert (progress.items, progress.bytes_done, progress.fraction, progress.done) == (1, 4, 1, True)
