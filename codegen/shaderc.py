"""Puts conda-forge's build of shaderc into the package, with its licences.

With `PUMICE_SHADERC=system`, or if it can't be fetched or loaded here, nothing is put there and Pumice uses the
system's library.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = {"shaderc": "2026.3", "glslang": "16.6.0", "spirv-tools": "2026.4"}
# Each library once, under the name that the others link to.
LIBRARY = re.compile(
    r"lib(shaderc(_shared)?|glslang)(\.so\.\d+|\.\d+\.dylib)|libSPIRV-Tools(-opt)?\.(so|dylib)"
    r"|(shaderc(_shared)?|glslang|SPIRV|SPIRV-Tools(-opt|-shared)?)\.dll"
)


def bundle(folder: Path) -> None:
    wanted = os.environ.get("PUMICE_SHADERC") != "system"
    present = all((folder / "licenses" / f"{name}-{version}").is_dir() for name, version in PACKAGES.items())
    if wanted and present and not _fault(folder):
        return
    shutil.rmtree(folder, ignore_errors=True)
    if not wanted:
        return
    try:
        asyncio.run(_fetch(folder))
        fault = _fault(folder)
    except Exception as error:  # rattler's exceptions have no common base
        fault = repr(error)
    if fault:
        shutil.rmtree(folder, ignore_errors=True)
        print(f"warning: building without shaderc, so GLSL will need the system's library: {fault}", file=sys.stderr)


async def _fetch(folder: Path) -> None:
    from rattler import Client, VirtualPackage, solve
    from rattler.package_streaming import download_and_extract

    pins = [f"{name}=={version}" for name, version in PACKAGES.items()]
    for record in await solve(["conda-forge"], pins, virtual_packages=VirtualPackage.detect()):
        if (name := record.name.normalized) in PACKAGES:  # the C++ runtime is the system's
            with tempfile.TemporaryDirectory() as scratch:
                package = Path(scratch)
                await download_and_extract(Client(), record.url, package, record.sha256)
                shutil.copytree(package / "info/licenses", folder / "licenses" / f"{name}-{PACKAGES[name]}")
                for path in package.rglob("*"):
                    if LIBRARY.fullmatch(path.name):
                        shutil.copy(path, folder)


def _fault(folder: Path) -> str | None:
    """Why the library doesn't load, as where the C++ runtime is older than GCC 11's."""
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).shaderc_compile_into_spv"
    library = next(folder.absolute().glob("*shaderc*"), folder / "shaderc")
    done = subprocess.run([sys.executable, "-c", script, library], capture_output=True, text=True)
    return (done.stderr or f"status {done.returncode}") if done.returncode else None
