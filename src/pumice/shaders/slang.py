"""Compiles Slang with slangc.

Every entry point of a file goes into one module, which its stages then share. Only slangc can tell which files an
`import` reads, so the cache has two steps: a file's key gives the list of them, and their contents give the code.
"""

import contextlib
import hashlib
import os
import re
import time
from pathlib import Path

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders import cache, tools
from pumice.stages import STAGES

# The driver optimizes anyway, and some builds of slangc come without their optimizer.
_OPTIONS = ["-target", "spirv", "-O0", "-fvk-use-entrypoint-name"]
_MARGIN_NS = 50_000_000  # file times come from a coarser clock


def compile(path: Path, stage: str) -> bytes:
    program = tools.find("slangc")
    if program is None:
        raise UnsupportedError(
            f"Compiling {path} needs slangc, which is not on the PATH. It comes with the Vulkan SDK, and with the "
            "releases at github.com/shader-slang/slang."
        )
    options = [str(path.absolute()), *_OPTIONS]
    code, messages = _cached(program, options)
    if code is None and "no exported symbols" in messages:  # nothing is marked [shader("...")]
        code, messages = _cached(program, [*options, "-entry", "main", "-stage", STAGES[stage].hlsl])
    if code is None:
        raise ShaderError(f"{path} does not compile.\n{messages}")
    return code


def _cached(program: str, options: list[str]) -> tuple[bytes | None, str]:
    import tempfile

    key = repr((tools.identity(program), options))
    with contextlib.suppress(OSError):
        if (rule := cache.fetch(key)) and (code := cache.fetch(key + _digest(_inputs(rule)))):
            return code, ""
    started = time.time_ns()
    with tempfile.TemporaryDirectory() as folder:
        depfile = Path(folder, "shader.d")
        code, messages = tools.run(program, [*options, "-depfile", str(depfile)])
        with contextlib.suppress(OSError):
            inputs = _inputs(rule := depfile.read_bytes())
            digest = _digest(inputs)
            # A file saved meanwhile may not be the one that was compiled.
            if code and inputs and all(path.stat().st_mtime_ns < started - _MARGIN_NS for path in inputs):
                cache.store(key, rule)
                cache.store(key + digest, code)
    return code, messages


def _inputs(rule: bytes) -> list[Path]:
    """The prerequisites of a rule for make."""
    words = re.findall(r"(?:\\.|\S)+", os.fsdecode(rule).partition(": ")[2])
    return [Path(re.sub(r"\\(.)|\$(\$)", r"\1\2", word)) for word in words]


def _digest(paths: list[Path]) -> str:
    return repr([(str(path), hashlib.sha256(path.read_bytes()).hexdigest()) for path in paths])
