"""Choosing an adapter, and what a machine that lacks a part of Vulkan is told."""

import dataclasses

import pytest

import pumice
from pumice.vulkan.adapter import Family, choose_adapter, pick_families

REPORT = """
import pumice
{}
try:
    pumice.Device({})
except pumice.UnsupportedError as error:
    print(error)
"""


def installed(*described):
    """Adapters from (name, kind), or (name, kind, changes)."""
    plain = pumice.Adapter(0, "", "", (1, 3, 0), "", ("graphics",), (), {}, bytes(16))
    return [
        dataclasses.replace(plain, index=index, name=name, kind=kind, **dict(*changes))
        for index, (name, kind, *changes) in enumerate(described)
    ]


LAPTOP = installed(("llvmpipe", "cpu"), ("Intel Iris", "integrated"), ("GeForce RTX 4060", "discrete"))


@pytest.fixture(autouse=True)
def no_wish(monkeypatch):
    monkeypatch.delenv("PUMICE_ADAPTER", raising=False)


def test_discrete_comes_before_integrated_and_that_before_the_cpu():
    assert [choose_adapter(LAPTOP[:count], None).kind for count in (3, 2, 1)] == ["discrete", "integrated", "cpu"]


@pytest.mark.parametrize(("wish", "index"), [(0, 0), ("1", 1), ("IRIS", 1), ("4060", 2), (LAPTOP[1], 1)])
def test_a_wish_is_an_index_a_part_of_a_name_or_an_adapter(wish, index):
    assert choose_adapter(LAPTOP, wish).index == index


def test_the_argument_overrides_the_environment(monkeypatch):
    monkeypatch.setenv("PUMICE_ADAPTER", "llvm")
    assert [choose_adapter(LAPTOP, wish).index for wish in (None, "intel")] == [0, 1]


@pytest.mark.parametrize("wish", ["radeon", 3, -1])
def test_a_wish_that_nothing_matches_lists_what_there_is(wish):
    with pytest.raises(pumice.UsageError, match="0: llvmpipe; 1: Intel Iris; 2: GeForce"):
        choose_adapter(LAPTOP, wish)


def test_an_adapter_that_is_too_old_or_cannot_draw_is_passed_over():
    adapters = installed(
        ("Kepler", "discrete", {"vulkan": (1, 2, 175)}),
        ("Instinct", "discrete", {"queues": ("compute",)}),
        ("llvmpipe", "cpu"),
    )
    assert choose_adapter(adapters, None).name == "llvmpipe"
    with pytest.raises(pumice.UnsupportedError, match=r"needs Vulkan 1\.3.*Kepler has 1\.2\. Install"):
        choose_adapter(adapters, "kepler")


def test_queues_for_video_or_with_coarse_copies_are_left_alone():
    everything, transfer, compute, video = 0xF, 0xC, 0xE, 0x2C
    families = [Family(everything, 64, True), Family(video, 0, True), Family(transfer, 64, False)]
    assert pick_families(families) == {"graphics": 0}
    families += [Family(transfer, 64, True), Family(compute, 64, True)]
    assert pick_families(families) == {"graphics": 0, "compute": 4, "transfer": 3}


def test_the_device_is_the_adapter_that_was_chosen(simulated):
    found = {adapter.kind: adapter for adapter in reversed(pumice.adapters())}
    with pumice.Device(found["cpu"]) as gpu:
        assert gpu.adapter == found["cpu"]
    assert simulated.device().adapter.queues == ("graphics", "compute", "transfer")


def test_no_loader(run_script):
    script = REPORT.format("pumice.vulkan.loader._LIBRARY = 'libabsent.so.1'", "")
    assert "loader (libabsent.so.1) was not found. Install" in run_script(script).stdout


def test_no_driver(run_script, tmp_path):
    nothing = dict.fromkeys(["VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES"], str(tmp_path / "absent.json"))
    assert "no driver on this machine. Install" in run_script(REPORT.format("", ""), env=nothing).stdout


def test_no_layer(run_script, tmp_path):
    nothing = dict.fromkeys(["VK_LAYER_PATH", "VK_ADD_LAYER_PATH"], str(tmp_path))
    printed = run_script(REPORT.format("", "validate=True"), env=nothing).stdout
    assert "need the Khronos validation layer, which was not found. Install" in printed
