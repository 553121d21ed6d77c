"""The fixtures and options of every test.

gpu          A validating device. The test runs once on lavapipe and once on the simulated discrete GPU, with a little
             lag. The device is reused, so don't close it. A message from the validation layer fails the test.
make_gpu     `make_gpu(**options)` is a fresh device on the same adapter, validating by default, closed after the test.
multiview    Skips the test where Pumice refuses multiview.
adapter      That adapter's name. `PUMICE_ADAPTER` is set to it, so `Device()` and child processes pick it too.
simulated    The simulated GPU alone: `.device(**options)`, lag, injected results, counters, hidden features.
             See support/discrete/README.md.
run_script   `run_script(source_or_path, *arguments, env={}, status=0)` runs Python in the test's empty folder, checks
             the exit status unless that is None, and returns the CompletedProcess with text output.
display      A private X server of 480×360, set as DISPLAY. Without Xvfb and xdotool, the test is skipped.
corpus       The folder given as `--corpus=FOLDER`. Without it, the tests that need it are deselected.

`--adapter NAME` runs the `gpu` tests on that adapter only, and `-m gpu` selects just those. Tests that need the
simulated GPU are deselected where it can't be built, or where `VK_DRIVER_FILES` pins other drivers. `PUMICE_CACHE` is
private to the run. `--profile NAME` runs the `gpu` tests on the simulated GPU as it reports like another, and with
`--skip-unsupported` a test that is refused with an `UnsupportedError` counts as skipped. `--lacks=FEATURE` does that
only where the error names that feature.
"""

import contextlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import discrete

SIMULATES = pytest.StashKey[bool]()
LAYER_WARNING = "The validation layer warns"


def raise_layer_warnings(record):
    """Pumice only logs them. Here they fail a test, as errors do."""
    if record.getMessage().startswith(LAYER_WARNING):
        raise sys.modules["pumice"].ValidationError(record.getMessage())
    return True


def pytest_addoption(parser):
    parser.addoption("--adapter", metavar="NAME", help="run the GPU tests on this adapter only")
    parser.addoption("--profile", choices=discrete.PROFILES, help="run the GPU tests on the likeness of this GPU only")
    parser.addoption("--skip-unsupported", action="store_true", help="skip a test that asks for what the GPU lacks")
    parser.addoption("--lacks", action="append", default=[], metavar="FEATURE", help="skip a test that asks for this")
    parser.addoption("--corpus", metavar="FOLDER", type=Path, help="also test with the public files in this folder")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs on each adapter; set by the fixtures")
    logging.getLogger("pumice").addFilter(raise_layer_warnings)
    chosen = config.getoption("--adapter")
    config.stash[SIMULATES] = discrete.install(alone=not chosen)
    if profile := config.getoption("--profile"):
        chosen = config.option.adapter = discrete.ADAPTER
        os.environ["DISCRETE_REPORT"] = discrete.report(discrete.PROFILES[profile])
        config.stash[SIMULATES] = False  # those tests count on the usual report
    os.environ.pop("PUMICE_ADAPTER", None)
    if chosen:
        os.environ["PUMICE_ADAPTER"] = chosen
    if not hasattr(config, "workerinput"):  # the workers of pytest-xdist inherit the cache
        cache = tempfile.TemporaryDirectory(prefix="pumice-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["PUMICE_CACHE"] = cache.name
        os.environ.setdefault("XDG_RUNTIME_DIR", cache.name)  # without one, Mesa complains on stderr


def pytest_report_header(config):
    return f"adapters: {', '.join(adapter_names(config))}; simulated GPU: {'yes' if config.stash[SIMULATES] else 'no'}"


def adapter_names(config):
    if chosen := config.getoption("--adapter"):
        return [chosen]
    return ["llvmpipe", discrete.ADAPTER] if config.stash[SIMULATES] else ["default"]


def pytest_generate_tests(metafunc):
    if "adapter" in metafunc.fixturenames:
        names = [pytest.param(name, marks=pytest.mark.gpu) for name in adapter_names(metafunc.config)]
        metafunc.parametrize("adapter", names, indirect=True)


@pytest.hookimpl(tryfirst=True)  # before pytest-xdist reads the groups
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "display" in item.fixturenames:  # under wine the workers share one screen
            item.add_marker(pytest.mark.xdist_group("display"))
    present = {"simulated": config.stash[SIMULATES], "corpus": config.getoption("--corpus")}
    missing = {fixture for fixture, there in present.items() if not there}
    config.hook.pytest_deselected(items=[item for item in items if missing.intersection(item.fixturenames)])
    items[:] = [item for item in items if missing.isdisjoint(item.fixturenames)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """On a GPU that lacks what a test asks for, a refusal is right. Some tests must pass on every GPU all the same."""
    report = yield
    must_pass = item.path.parent.name in ("drivers", "viewer")
    lacks = [""] if item.config.getoption("--skip-unsupported") else item.config.getoption("--lacks")
    if report.failed and lacks and not must_pass:
        error = call.excinfo.value
        refusal = error.__context__ if isinstance(error, AssertionError) else error  # in place of the one expected
        if isinstance(refusal, sys.modules["pumice"].UnsupportedError) and any(name in str(refusal) for name in lacks):
            report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], str(refusal))
    return report


def open_device(adapter, **options):
    import pumice

    return pumice.Device(adapter, **{"validate": True} | options)


@pytest.fixture
def adapter(request, monkeypatch):
    name = None if request.param == "default" else request.param
    if name:
        monkeypatch.setenv("PUMICE_ADAPTER", name)
    if name == discrete.ADAPTER:
        lags = (0.2, 0.5, 0.8)
        monkeypatch.setenv("DISCRETE_LAG_MS", ",".join(map(str, lags)))
        discrete.Control().lag(*lags)
    return name


@pytest.fixture(scope="session")
def reused_devices():
    devices = {}
    yield devices
    for device in devices.values():
        device.close()


@pytest.fixture
def gpu(adapter, reused_devices):
    device = reused_devices.pop(adapter, None) or open_device(adapter)
    yield device
    with contextlib.ExitStack() as on_failure:  # a device that fails the check is not passed on
        on_failure.callback(device.close)
        device.wait()
        on_failure.pop_all()
    reused_devices[adapter] = device


@pytest.fixture
def multiview(gpu):
    import pumice.vulkan.faults

    if pumice.vulkan.faults.Faults(gpu.adapter.driver).draws_one_view:
        with pytest.raises(pumice.UnsupportedError, match="first view alone"):
            gpu.commands().render(gpu.image((1, 1), layers=2), multiview=True)
        pytest.skip("this lavapipe has no working multiview")


@pytest.fixture
def make_gpu(adapter):
    with contextlib.ExitStack() as devices:
        yield lambda **options: devices.enter_context(open_device(adapter, **options))


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.setenv("PUMICE_ADAPTER", discrete.ADAPTER)
    control = discrete.Control()
    control.reset()
    with contextlib.ExitStack() as devices:
        control.device = lambda **options: devices.enter_context(open_device(discrete.ADAPTER, **options))
        yield control
        control.reset()


@pytest.fixture(scope="session")
def x_server():
    if sys.platform == "win32" and shutil.which("xdotool"):  # under wine, which has a server of that size already
        yield os.environ["DISPLAY"]
        return
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("a real window needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "480x360x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as xvfb:
        yield f":{int(xvfb.stdout.readline())}"
        xvfb.terminate()


@pytest.fixture
def display(x_server, monkeypatch):
    monkeypatch.setenv("DISPLAY", x_server)
    monkeypatch.setenv("XDG_SESSION_TYPE", "x11")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    return x_server


@pytest.fixture
def corpus(request):
    return request.config.invocation_params.dir / request.config.getoption("--corpus")


@pytest.fixture
def run_script(tmp_path):
    def run(script, *arguments, env=None, status=0, timeout=120):
        program = [script] if isinstance(script, Path) else ["-c", script]
        paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]))
        done = subprocess.run(
            [sys.executable, *program, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths} | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        assert LAYER_WARNING not in done.stderr, done.stderr
        return done

    return run
