"""A short run of the state machine. tests/fuzz/misuse.py runs it for long."""

import contextlib
import itertools

import pytest

import pumice
from hardening.machine import misuse
from hardening.world import World

COMMANDS = "copy blit clear fill write generate_mips dispatch render transition barrier raw read"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_no_misuse_is_worse_than_an_exception(adapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.closing(World(adapter)) as world:
        has_rays = "rayTracingPipeline" in world.gpu.handles.features
        misuse(world, seed=1, rounds=6)
    wanted = [f"Commands.{name}" for name in COMMANDS.split()] + ["Pass.draw", "Pipeline.bind", "Device.submit"]
    wanted += ["Device.table", "Table.add", "Table.__setitem__"]
    wanted += ["Device.blas", "Device.tlas", "Commands.build", "Commands.trace_rays"] * has_rays
    assert [name for name in wanted if not all(world.tally[name])] == [], "each was both accepted and refused"


def test_an_endless_iterator_is_refused(gpu):
    for make, source in ((gpu.buffer, 4), (gpu.image, (1, 1)), (gpu.stream, "photo.jpg")):
        with pytest.raises(pumice.UsageError, match="up to 64"):
            make(source, usage=itertools.repeat("storage"))
