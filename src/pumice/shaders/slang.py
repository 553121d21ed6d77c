"""Compiles Slang and HLSL with Slang's library, which reads files itself and lists them afterwards."""

import os
import re
import time
from pathlib import Path

from pumice.errors import ShaderError
from pumice.shaders import edits, tools
from pumice.shaders.source import Files, Source, decode
from pumice.stages import STAGES

COMPILER = tools.Compiler(
    function="slang",
    package="slangpy",
    subfolder="",
    program="slangc",
    patterns=("libslang-compiler.*", "slang-compiler.dll", "libslang.so", "libslang.dylib", "slang.dll"),
    seconds=120,
    missing="Compiling Slang or HLSL needs Slang. Run `pip install slangpy`, or put slangc on the PATH.",
)

# The driver optimizes anyway, and some builds of Slang come without their optimizer.
_OPTIONS = ["-target", "spirv", "-O0", "-fvk-use-entrypoint-name", "-matrix-layout-column-major"]
_OPTIONS += ["-warnings-disable", "39001,39029"]  # about overlapping registers, which are renumbered anyway
_CULPRIT = re.compile(r"^ *--> (.+):\d+:\d+$|^(.+)\(\d+\): error", re.MULTILINE)
_TICK_NS = 50_000_000  # file times come from a coarser clock


def compile(source: Source, text: str, files: Files, language: str) -> bytes:
    import tempfile

    started = time.time_ns()
    with tempfile.TemporaryDirectory() as folder:
        # A copy, so that the code is of the text that was read. Its imports are found through `-I`.
        copy = Path(folder, source.label)
        copy.write_bytes(text.encode())
        arguments = ["-lang", language, str(copy), *_OPTIONS]
        arguments += [f"-I{place}" for place in source.folders] + [
            f"-D{name}={value}" for name, value in source.defines
        ]
        code, messages, read = _compile(source, arguments)
    read += ["".join(groups) for groups in _CULPRIT.findall(messages)]
    _note([path for path in read if Path(path).parent != copy.parent], source, files, started)
    if code is None:
        name = source.path or source.label
        raise ShaderError(f"{name} does not compile.\n{messages.replace(str(copy), name)}")
    return code


def _compile(source: Source, arguments: list[str]) -> tuple[bytes | None, str, list[str]]:
    if source.entry is None:  # take each function that is marked [shader("...")]
        code, messages, read = tools.run(COMPILER, source.label, arguments)
        if edits.has_entry_point(code) if code else "no exported symbols" not in messages:
            return code, messages, read
    entry = ["-entry", source.entry or "main", "-stage", STAGES[source.stage].hlsl]
    code, messages, read = tools.run(COMPILER, source.label, arguments + entry)
    if source.entry is None and "'main'" in messages:
        messages += "If the entry point is not called main, pass pumice.Shader(source, entry=NAME)."
    return code, messages, read


def _note(read: list[str], source: Source, files: Files, started: int) -> None:
    """Records the files that were read, and the places where a new file would be found instead of them."""
    folders = dict.fromkeys([*source.folders, *map(os.path.dirname, read)])
    for path in map(Path, read):
        for name in {path.relative_to(folder) for folder in folders if path.is_relative_to(folder)}:
            for folder in folders:
                files.read(os.path.join(folder, name))
    for found in read:
        if (data := files.read(found)) is not None:
            decode(data, found)
            if started - _TICK_NS < Path(found).stat().st_mtime_ns <= time.time_ns():
                files[found] = b"\0"  # saved meanwhile, so it may not be what was compiled
