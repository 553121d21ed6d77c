"""Finds and runs the shader compilers, which are programs of their own."""

import os
import sys
from pathlib import Path

from pumice.errors import UnsupportedError


def find(name: str) -> str | None:
    import shutil

    folders = [os.environ.get("PATH", ""), *(Path(sys.prefix, sub) for sub in ("bin", "Scripts", "Library/bin"))]
    if sdk := os.environ.get("VULKAN_SDK"):
        folders.append(Path(sdk, "bin"))
    return shutil.which(name, path=os.pathsep.join(map(str, filter(None, folders))))


def identity(program: str) -> tuple[str, int, int]:
    """Changes when the compiler does, and costs no process, unlike `--version`."""
    path = Path(program).resolve()
    return str(path), path.stat().st_size, path.stat().st_mtime_ns


def run(program: str, options: list[str], source: str = "") -> tuple[bytes | None, str]:
    """The SPIR-V, if it compiled, and the compiler's messages."""
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        try:
            done = subprocess.run(
                [program, *options, "-o", output],
                input=source.encode(errors="replace"),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise UnsupportedError(f"The shader compiler {program} does not start: {error.strerror}.") from None
        messages = done.stdout.decode(errors="replace").strip() or f"{program} ended with status {done.returncode}."
        return output.read_bytes() if done.returncode == 0 and output.exists() else None, messages
