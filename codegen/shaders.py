"""Compiles the library's own GLSL to NAME.EXT.spv beside it: `python -m codegen.shaders`.

Each .spv records the digest of its source and includes, so whether it is stale doesn't depend on the compiler.
"""

import hashlib
import struct
from pathlib import Path

from pumice.shaders import glsl
from pumice.stages import STAGES

PACKAGE = Path(__file__).resolve().parent.parent / "src/pumice"
SUFFIXES = {f".{row.suffix}": stage for stage, row in STAGES.items()}
SOURCE_EXTENSION = 4  # an instruction that carries any text and means nothing to a driver
PREAMBLE = {17, 10, 11, 14, 15, 16, 331, 7}  # the instructions that go before it


def sources(package: Path) -> list[Path]:
    return sorted(path for path in package.rglob("*") if path.suffix in SUFFIXES)


def stale(package: Path = PACKAGE) -> list[Path]:
    """The sources whose SPIR-V is missing or was made from other text."""
    return [
        source
        for source in sources(package)
        if not _output(source).exists() or _stamp(_lines(source)) not in _output(source).read_bytes()
    ]


def build(source: Path) -> None:
    lines = _lines(source)
    code = glsl.compile(lines, SUFFIXES[source.suffix])
    at = 20
    while (head := struct.unpack_from("<HH", code, at))[0] in PREAMBLE:
        at += 4 * head[1]
    _output(source).write_bytes(code[:at] + _stamp(lines) + code[at:])


def _lines(source: Path) -> list[glsl.Line]:
    return glsl.expand(glsl.read(source), str(source), source)


def _output(source: Path) -> Path:
    return source.with_name(source.name + ".spv")


def _stamp(lines: list[glsl.Line]) -> bytes:
    text = f"sha256:{hashlib.sha256(glsl.join(lines).encode()).hexdigest()}\0".encode()
    return struct.pack("<HH", SOURCE_EXTENSION, 1 + len(text) // 4) + text


if __name__ == "__main__":
    for path in stale():
        print(f"Compiling {path.relative_to(PACKAGE)}")
        build(path)
