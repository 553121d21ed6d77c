"""Linux on 64-bit Arm: GCC builds it, and qemu runs it on Debian's lavapipe, loader and layer for Arm.

Debian 12's shaderc doesn't load, so the process that compiles shaders runs on the host, with the host's compilers.
"""

import os
import shlex
import subprocess

import dev
from platforms import cross

PACKAGES = "qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
TARGET = cross.Target(
    name="arm",
    conda="linux-aarch64",
    wheels="aarch64-manylinux_2_36",
    compiler="aarch64-linux-gnu-gcc",
    headers=f"include/python{cross.PYTHON_VERSION}",
    site_packages=f"lib/python{cross.PYTHON_VERSION}/site-packages",
    module_suffix=".so",
    flags=("-fPIC",),
    left_out=("opengl-basisu", "slangpy"),  # the first has no wheel
)
SYSTEM = TARGET.home / "debian"
SYSTEM_PACKAGES = ["libvulkan1", "mesa-vulkan-drivers", "vulkan-validationlayers", "libx11-6"]
LAUNCHER = """#!/bin/sh
case "$*" in
    */shaders/worker.py) exec {host} "$@" ;;
    *) exec {emulated} "$@" ;;
esac
"""


def run(arguments: list[str]) -> int:
    cross.require(["qemu-aarch64", TARGET.compiler], PACKAGES)
    cross.install(TARGET)
    dev.refresh(SYSTEM / "stamp", SYSTEM_PACKAGES, "Unpacking Debian's packages for arm", _unpack_system)
    cross.build(TARGET, shaderc=dev.PREFIX / "lib/libshaderc.so")
    (TARGET.output / "slangpy").unlink(missing_ok=True)
    (TARGET.output / "slangpy").symlink_to(dev.PREFIX / TARGET.site_packages / "slangpy")

    # Python takes this script for `sys.executable`, so its children are emulated too.
    python = TARGET.prefix / "bin/python-qemu"
    emulator = ["qemu-aarch64", "-L", SYSTEM, "-0", python, TARGET.prefix / "bin/python"]
    python.write_text(LAUNCHER.format(host=shlex.quote(str(dev.PYTHON)), emulated=shlex.join(map(str, emulator))))
    python.chmod(0o755)
    variables = {
        "PYTHONPATH": str(TARGET.output),
        "VK_DRIVER_FILES": str(next(SYSTEM.glob("usr/share/vulkan/icd.d/lvp_icd*.json"))),
        "VK_LAYER_PATH": str(SYSTEM / "usr/share/vulkan/explicit_layer.d"),
    }
    return subprocess.call([python, *arguments], env=os.environ | variables)


def _unpack_system() -> None:
    """apt keeps its lists and downloads in a folder of ours, so the machine's own packages stay as they are."""
    state = TARGET.home / "apt"
    for folder in "lists", "archives":
        (state / folder / "partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64"}
    settings |= {"Dir::State": str(state), "Dir::State::status": str(state / "status"), "Dir::Cache": str(state)}
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    dev.call(*apt, "update")
    dev.call(*apt, "install", "--download-only", "--no-install-recommends", *SYSTEM_PACKAGES)
    for package in sorted(state.glob("archives/*.deb")):
        dev.call("dpkg-deb", "--extract", package, SYSTEM)
