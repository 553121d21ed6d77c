"""`real_torch` and `real_cupy` are those libraries. Their tests need `--adapter` to name an NVIDIA GPU."""

import importlib
import importlib.util

import pytest

LIBRARIES = {"real_torch": "torch", "real_cupy": "cupy"}


def pytest_collection_modifyitems(config, items):
    if wanting := [item for item in items if LIBRARIES.keys() & getattr(item, "fixturenames", ())]:
        nvidia = config.getoption("--adapter") and chosen_driver().startswith("NVIDIA")
        missing = {fixture for fixture, name in LIBRARIES.items() if not (nvidia and importlib.util.find_spec(name))}
        config.hook.pytest_deselected(items=(left := [item for item in wanting if missing & set(item.fixturenames)]))
        items[:] = [item for item in items if item not in left]


def chosen_driver():
    import pumice
    from pumice.vulkan.adapter import choose_adapter

    return choose_adapter(pumice.adapters(), None).driver


@pytest.fixture
def real_torch():
    torch = importlib.import_module("torch")
    assert torch.cuda.is_available(), f"torch {torch.__version__} has no CUDA"
    return torch


@pytest.fixture
def real_cupy():
    return importlib.import_module("cupy")
