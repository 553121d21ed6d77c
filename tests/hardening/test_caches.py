"""The disk cache of shaders and pipelines saves time, and nothing that happens to it costs more than time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hardening.workload import Workload
from pumice.shaders import tools
from pumice.vulkan import pipelines


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "缓存 with spaces"
    monkeypatch.setenv("PUMICE_CACHE", str(folder))
    return folder


def contents(cache):
    return {path: path.read_bytes() for path in cache.iterdir()}


def test_a_second_run_compiles_nothing_and_gives_the_driver_its_data_back(make_gpu, cache, monkeypatch):
    given, make = [], pipelines.pipeline_cache
    monkeypatch.setattr(pipelines, "pipeline_cache", lambda context, data: given.append(data) or make(context, data))
    Workload(make_gpu()).check()
    assert len(given) >= 2 and not any(given)
    before, count, given[:] = contents(cache), len(given), []
    monkeypatch.setattr(tools, "run", None)
    Workload(make_gpu()).check()
    assert len(given) == count and all(given) and contents(cache) == before


def test_damaged_entries_are_replaced(make_gpu, cache):
    Workload(make_gpu()).check()
    whole = contents(cache)
    other = next(iter(whole.values()))
    damages = [lambda data: data[:40], lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: other[::-1]]
    for index, (path, data) in enumerate(whole.items()):
        path.write_bytes(damages[index % 3](data))
    damaged = contents(cache)
    Workload(make_gpu()).check()
    assert contents(cache).keys() == whole.keys() and not contents(cache).items() & damaged.items()


def test_a_cache_that_cannot_be_made(make_gpu, cache):
    cache.write_text("a file in the folder's place")
    Workload(make_gpu()).check()
    assert cache.read_text() == "a file in the folder's place"


def test_writers_that_race_on_an_empty_cache(simulated, cache):
    gpu = simulated.device()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda grey: Workload(gpu).check(grey), range(3)))
    assert all(not path.suffix for path in cache.iterdir())
