"""Compiles GLSL, with its includes pasted in.

The compiler is handed one text and reads no file. So that text alone keys the cache, an included file may have a BOM
or any name, and every compiler finds the same files. An include inside `#if` is pasted inside it, and so obeys it.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders import cache, tools
from pumice.stages import STAGES

MAX_INCLUDES = 4096
MAX_DEPTH = 64

_GET_GLSLC = """Compiling GLSL needs glslc or glslangValidator, and neither is on the PATH. Install one:
    Linux:    apt install glslc, dnf install glslc, or pacman -S shaderc
    macOS:    brew install shaderc
    Windows:  winget install KhronosGroup.VulkanSDK
    conda:    conda install -c conda-forge shaderc
SPIR-V needs no compiler."""

# As glslc and glslangValidator write them.
_DIAGNOSTIC = re.compile(r"^(?:ERROR: )?(?:<stdin>|stdin|0):(\d+): (?!warning)(?:error: )?(.*)", re.MULTILINE)
_MISSING = "#error no such file beside this one or, for text, in the working folder"
_COMMENT = re.compile(r"//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_INCLUDE = re.compile(r'\s*(#\s*include\s*["<]([^">]+)[">])')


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

    def paste(text: str, label: str, folder: Path, parents: tuple[Path, ...]) -> None:
        nonlocal pasted
        pasted += 1
        if pasted > MAX_INCLUDES or len(parents) > MAX_DEPTH:
            raise ShaderError(f"{label} is reached by over {MAX_INCLUDES} includes, or over {MAX_DEPTH} nested ones.")
        if "\0" in text:
            raise ShaderError(f"{label} is neither SPIR-V nor UTF-8 text. If it is UTF-16, save it as UTF-8.")
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        bare = _COMMENT.sub(lambda comment: re.sub(".", " ", comment[0]), text)
        for number, (code, original) in enumerate(zip(bare.split("\n"), text.split("\n"), strict=True), 1):
            line = Line(original, label, number, original)
            include = _INCLUDE.match(code)
            if include is None:
                lines.append(line)
                continue
            places = [place / include[2].replace("\\", "/") for place in (folder, root)]
            found = next(filter(os.path.isfile, places), None)
            # A comment may end before the directive, or begin after it.
            lines.append(line._replace(text=original[: include.start(1)] + ("" if found else _MISSING)))
            if found and found.resolve() not in parents:  # a file that includes itself is guarded against that
                paste(read(found), os.path.normpath(found), found.parent, (*parents, found.resolve()))
            lines.append(line._replace(text=original[include.end(1) :]))

    paste(text, label, root, (path.resolve(),) if path else ())
    return lines


def join(lines: list[Line]) -> str:
    return "".join(line.text + "\n" for line in lines)


def compile(lines: list[Line], stage: str) -> bytes:
    if program := tools.find("glslc"):
        options = [f"-fshader-stage={STAGES[stage].suffix}", "--target-env=vulkan1.3", "-fauto-bind-uniforms", "-"]
    elif program := tools.find("glslangValidator") or tools.find("glslang"):
        options = ["--stdin", "-S", STAGES[stage].suffix, "--target-env", "vulkan1.3", "--auto-map-bindings"]
    else:
        raise UnsupportedError(_GET_GLSLC)
    source = join(lines)
    if not re.search(r"#\s*version", source):
        raise ShaderError(f"{lines[-1].file} has no version. Begin it with the line `#version 450`.")
    key = repr((tools.identity(program), options, source))
    code = cache.fetch(key)
    if code is None:
        code, messages = tools.run(program, options, source)
        if code is None:
            raise ShaderError(f"{lines[-1].file} does not compile.\n{_explain(messages, lines)}")
        cache.store(key, code)
    return code


def _explain(messages: str, lines: list[Line]) -> str:
    """The compiler's errors, each with the file and line that the user wrote, and the lines around it."""
    reasons: dict[int, list[str]] = {}
    for number, reason in _DIAGNOSTIC.findall(messages):
        if "compilation terminated" not in reason:
            reasons.setdefault(min(max(int(number), 1), len(lines)) - 1, []).append(reason.strip())
    report = []
    for index, found in list(reasons.items())[:10]:
        culprit = lines[index]
        report += [f"{culprit.file}:{culprit.number}: {reason}" for reason in dict.fromkeys(found)]
        if stray := re.search(r"[^\t -~]", _COMMENT.sub("", culprit.original)):  # such as a pasted no-break space
            report.append(f"The line holds U+{ord(stray[0]):04X}, and GLSL allows only plain ASCII outside comments.")
        nearby = {line.number: line for line in lines[max(index - 2, 0) : index + 2] if line.file == culprit.file}
        for number, line in nearby.items():
            report.append(f"{'>' if number == culprit.number else ' '}{number:5} | {line.original}".rstrip())
    return "\n".join(report) or messages
