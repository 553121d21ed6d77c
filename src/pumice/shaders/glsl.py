"""GLSL with its includes pasted in.

The compiler is handed one text and reads no file. So that text alone keys the cache, an included file may have a BOM
or any name, and every compiler finds the same files. An include inside `#if` is pasted inside it, and so obeys it.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from pumice.errors import ShaderError

MAX_INCLUDES = 4096
MAX_DEPTH = 64

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Line(NamedTuple):
    text: str  # as the compiler gets it
    file: str
    number: int
    original: str


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")  # only comments may hold more than ASCII
    except OSError as error:
        raise ShaderError(f"Cannot read the shader {path}: {error.strerror}.") from None


def expand(text: str, label: str, path: Path | None) -> list[Line]:
    """Includes are sought beside the file that names them, then beside the shader; for text, in the working folder."""
    root = path.parent if path else Path()
    lines: list[Line] = []
    pasted = 0

    def paste(text: str, label: str, folder: Path, parents: tuple[str, ...]) -> None:
        nonlocal pasted
        pasted += 1
        if pasted > MAX_INCLUDES or len(parents) > MAX_DEPTH:
            raise ShaderError(f"{label} is reached by over {MAX_INCLUDES} includes, or over {MAX_DEPTH} nested ones.")
        if "\0" in text:
            raise ShaderError(f"{label} is neither SPIR-V nor UTF-8 text. If it is UTF-16, save it as UTF-8.")
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        bare = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
        for number, (code, original) in enumerate(zip(bare.split("\n"), text.split("\n"), strict=True), 1):
            if include := _INCLUDE.match(code):
                name = include[1].replace("\\", "/")
                found = next((place / name for place in (folder, root) if os.path.isfile(place / name)), None)  # noqa: PTH113, which raises for a long name
                # A file that includes itself has a guard, which would leave nothing of it.
                if found and str(found.resolve()) not in parents:
                    paste(read(found), os.path.normpath(found), found.parent, (*parents, str(found.resolve())))
                code = "" if found else "#error cannot find the included file"
            lines.append(Line(code, label, number, original))

    paste(text, label, root, (str(path.resolve()),) if path else ())
    return lines


def join(lines: list[Line]) -> str:
    return "".join(line.text + "\n" for line in lines)
