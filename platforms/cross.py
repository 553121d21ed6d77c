"""Installs another platform's Python, and builds the package for it from the C that Cython wrote for this one."""

import asyncio
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import rattler
from setuptools import Extension

import dev
import setup

PYTHON_VERSION = "3.12"


@dataclass(frozen=True)
class Target:
    name: str
    conda: str  # the platform, as conda-forge names it,
    wheels: str  # and as uv does
    compiler: str
    headers: str  # Python's, in its prefix
    site_packages: str
    module_suffix: str
    flags: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # of the Python packages

    @property
    def home(self) -> Path:
        """What is installed for the platform."""
        return dev.HOME / self.name

    @property
    def prefix(self) -> Path:
        return self.home / "python"

    @property
    def output(self) -> Path:
        """What is built for it. This folder takes the place of src/."""
        return dev.ROOT / "build" / self.name


def require(programs: list[str], packages: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(f"Can't find {' or '.join(missing)}. Run: apt install --no-install-recommends {packages}")


def install(target: Target) -> None:
    async def python() -> None:
        subdir = rattler.Subdir(target.conda)
        specs = [f"python={PYTHON_VERSION}"]
        windows = rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
        system = [rattler.GenericVirtualPackage(*windows)] if subdir.is_windows else rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, platforms=[subdir, "noarch"], virtual_packages=system)
        await rattler.install(records, target.prefix, platform=subdir, show_progress=False)

    dev.refresh(
        target.prefix / "stamp", PYTHON_VERSION, f"Installing Python for {target.name}", lambda: asyncio.run(python())
    )
    requirements = [each for each in dev.requirements("build", "run", "test") if not each.startswith(target.left_out)]
    # pip would judge each requirement's markers by the platform that it runs on.
    command = ["uv", "pip", "install", "--quiet", "--only-binary=:all:", f"--python-platform={target.wheels}"]
    command += [f"--python={dev.PYTHON}", f"--target={target.prefix / target.site_packages}", *requirements]
    dev.refresh(target.prefix / "packages.stamp", command, "Installing its packages", lambda: dev.call(*command))


def build(target: Target, shaderc: Path) -> None:
    package = target.output / "pumice"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(dev.ROOT / "src/pumice", package, ignore=shutil.ignore_patterns("*.so", "shaderc"))
    for folder in package / "shaders/shaderc", target.prefix / "bin":  # as the package's own, and as the system's
        folder.mkdir(exist_ok=True)
        shutil.copy(shaderc, folder)
    includes = [dev.ROOT / "src", target.prefix / target.headers]
    includes += [target.prefix / target.site_packages / "numpy/_core/include"]
    headers = [path.read_bytes() for path in sorted(dev.ROOT.glob("src/**/*.h"))]

    def compile_module(module: Extension) -> None:
        source = dev.ROOT / "build" / Path(module.sources[0]).with_suffix(".c")
        built = target.output / "modules" / f"{module.name}{target.module_suffix}"
        command = [target.compiler, "-shared", *module.extra_compile_args, *(f"-I{each}" for each in includes)]
        command += [f"-D{name}={value}" for name, value in module.define_macros]
        command += [str(source), "-o", str(built), *target.flags, *os.environ.get("CFLAGS", "").split()]
        inputs = command, headers, source.read_bytes()
        dev.refresh(built.with_suffix(".stamp"), inputs, f"Compiling {module.name}", lambda: dev.call(*command))
        shutil.copy(built, target.output / f"{module.name.replace('.', '/')}{target.module_suffix}")

    (target.output / "modules").mkdir(exist_ok=True)
    with ThreadPoolExecutor(setup.JOBS) as pool:
        list(pool.map(compile_module, setup.extensions()))
