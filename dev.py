#!/usr/bin/env python3
"""Works on Pumice with nothing installed but Python 3.11 and a C compiler.

    dev.py demo           render demo.png, on a real GPU if there is one
    dev.py test [ARGS]    run the tests in parallel; ARGS go to pytest
    dev.py test --platform windows|arm [ARGS]
                          cross-build, and run them under wine or qemu
    dev.py check          run ruff, mypy and import-linter
    dev.py bench [ARGS]   compare with other libraries and with C
    dev.py run COMMAND    run any command in the environment

The environment (Python, lavapipe, the Vulkan loader, the validation layer, glslc) lives in .dev/, or in
PUMICE_DEV_HOME. Delete that folder to start again.
"""

import hashlib
import os
import subprocess
import sys
import tomllib
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("PUMICE_DEV_HOME", ROOT / ".dev"))
PREFIX = HOME / "env"
WINDOWS = sys.platform == "win32"
PYTHON = PREFIX / ("python.exe" if WINDOWS else "bin/python")
PYTEST = ["-m", "pytest", "--numprocesses=auto", "--maxprocesses=4"]

# The layer and the loader come with their own Python: the layer fails to load beside the system's libstdc++.
PACKAGES = ["python=3.12", "pip", "libvulkan-loader", "libvulkan-headers", "shaderc"]
PACKAGES += ["vulkan-validation-layers>=1.4.341"]
if sys.platform == "linux":
    PACKAGES += ["mesa-lavapipe>=26"]

FOR_TESTS = ("slang", "imgui", "canvas", "qt", "notebook")  # extras that are large, and that the demo does without

INSTALL = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, *specs):
    await install(await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect()), prefix)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
"""


def environment() -> dict[str, str]:
    def first(name: str, *paths: Path) -> str:
        return os.pathsep.join([*map(str, paths), *filter(None, [os.environ.get(name)])])

    share = PREFIX / ("Library/share" if WINDOWS else "share") / "vulkan"
    programs = [PREFIX, PREFIX / "Scripts", PREFIX / "Library/bin"] if WINDOWS else [PREFIX / "bin"]
    return os.environ | {
        "PATH": first("PATH", *programs),
        "PYTHONPATH": first("PYTHONPATH", ROOT / "src"),
        "VK_ADD_DRIVER_FILES": first("VK_ADD_DRIVER_FILES", *sorted(share.glob("icd.d/*.json"))),
        "VK_ADD_LAYER_PATH": first("VK_ADD_LAYER_PATH", share / "explicit_layer.d"),
        "XDG_RUNTIME_DIR": os.environ.get("XDG_RUNTIME_DIR", str(HOME)),  # without one, Mesa prints an error
    }


def call(*command: str | Path, cwd: Path | None = ROOT) -> None:
    if status := subprocess.call(command, cwd=cwd, env=environment()):
        sys.exit(status)


def refresh(stamp: Path, inputs: object, doing: str, action: Callable[[], None]) -> None:
    """Runs `action` unless it has already succeeded with these inputs."""
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"==> {doing}", file=sys.stderr, flush=True)
        action()
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(digest)


def install_tools() -> None:
    venv.create(HOME / "bootstrap", with_pip=True, clear=True)
    python = HOME / "bootstrap" / ("Scripts/python.exe" if WINDOWS else "bin/python")
    call(python, "-m", "pip", "install", "--quiet", "py-rattler")
    call(python, "-c", INSTALL, PREFIX, *PACKAGES)
    if not WINDOWS:
        launcher = PREFIX / "bin/pumice"
        launcher.write_text('#!/bin/sh\nexec python -m pumice "$@"\n')
        launcher.chmod(0o755)


def requirements(*groups: str) -> list[str]:
    """Those of pyproject.toml's dependency groups, and of two more: "build" and "run"."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    lists = settings["dependency-groups"] | {
        "build": settings["build-system"]["requires"],
        "run": project["dependencies"],
    }
    for name, extra in project["optional-dependencies"].items():
        lists["test" if name in FOR_TESTS else "run"] += extra
    return [each for group in groups for each in lists[group]]


def install_python_packages(name: str, packages: list[str]) -> None:
    def install() -> None:
        call(PYTHON, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", *packages)

    refresh(PREFIX / f"{name}.stamp", packages, f"Installing the Python packages for {name}", install)


def prepare(*groups: str) -> None:
    """Brings the environment and the compiled modules up to date."""
    refresh(PREFIX / "tools.stamp", PACKAGES, "Installing Python, Vulkan and glslc (about 500 MB, once)", install_tools)
    install_python_packages("pumice", requirements("build", "run"))
    for group in groups:
        install_python_packages(group, requirements(group))

    sources = [ROOT / "setup.py", *ROOT.glob("codegen/*.py"), *ROOT.glob("src/**/*.pxd"), *ROOT.glob("src/**/*.h")]
    sources = [path for path in sources if path.stem != "vk"]
    sources += [path for path in ROOT.glob("src/**/*.py") if b"cython" in path.read_bytes()]
    refresh(
        ROOT / "build/compiled.stamp",
        [path.read_bytes() for path in sorted(sources)],
        "Compiling Pumice",
        lambda: call(PYTHON, "setup.py", "--quiet", "build_ext", "--inplace"),
    )


def main() -> None:
    match sys.argv[1:]:
        case ["demo"]:
            prepare()
            call(PYTHON, "-m", "pumice", "view", "-o", ROOT / "demo.png")
        case ["test", "--platform", platform, *arguments]:
            prepare("test", "platforms")
            call(PYTHON, "-m", "platforms", platform, *PYTEST, "--dist=loadgroup", *arguments)
        case ["test", *arguments]:
            prepare("test")
            call(PYTHON, *PYTEST, *arguments)
        case ["check"]:
            prepare("check")
            call("ruff", "check")
            call("ruff", "format", "--check")
            call("mypy")
            call("lint-imports")
        case ["bench", *arguments]:
            prepare("bench")
            call(PYTHON, "-m", "benchmarks", *arguments)
        case ["run", program, *arguments]:
            prepare()
            call(program, *arguments, cwd=None)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
