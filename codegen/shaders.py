"""Compiles the library's own GLSL to NAME.EXT.spv beside it: `python -m codegen.shaders`.

Each .spv records the digest of its source and includes, so whether it is stale doesn't depend on the compiler.
"""

import hashlib
import re
import struct
from pathlib import Path

from pumice.shaders.compiler import load
from pumice.shaders.grammar import Op, opcodes
from pumice.stages import STAGES

PACKAGE = Path(__file__).resolve().parent.parent / "src/pumice"
SUFFIXES = {f".{row.suffix}": stage for stage, row in STAGES.items()}
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# The stamp is an OpSourceExtension, which carries any text and means nothing to a driver. These go before it.
PREAMBLE = opcodes("Capability Extension ExtInstImport MemoryModel EntryPoint ExecutionMode* String")


def sources(package: Path) -> list[Path]:
    return sorted(path for path in package.rglob("*") if path.suffix in SUFFIXES)


def stale(package: Path = PACKAGE) -> list[Path]:
    """The sources whose SPIR-V is missing or was made from other text."""
    return [
        source
        for source in sources(package)
        if not _output(source).exists() or _stamp(source) not in _output(source).read_bytes()
    ]


def build(source: Path) -> None:
    code = load(source, SUFFIXES[source.suffix]).code
    at = 20
    while (head := struct.unpack_from("<HH", code, at))[0] in PREAMBLE:
        at += 4 * head[1]
    _output(source).write_bytes(code[:at] + _stamp(source) + code[at:])


def _with_includes(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    return INCLUDE.sub(lambda include: f"\n{_with_includes(source.parent / include[1])}", text) + "\n"


def _output(source: Path) -> Path:
    return source.with_name(source.name + ".spv")


def _stamp(source: Path) -> bytes:
    text = f"sha256:{hashlib.sha256(_with_includes(source).encode()).hexdigest()}\0".encode()
    return struct.pack("<HH", Op.SOURCE_EXTENSION, 1 + len(text) // 4) + text


if __name__ == "__main__":
    for path in stale():
        print(f"Compiling {path.relative_to(PACKAGE)}")
        build(path)
