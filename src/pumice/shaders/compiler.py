"""From what a user calls a shader to a reflected module, by way of a compiler and the cache."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pumice.errors import ShaderError, UnsupportedError, choose
from pumice.shaders import cache, glsl
from pumice.shaders.binary import is_spirv
from pumice.shaders.grammar import STAGES
from pumice.shaders.module import Module
from pumice.shaders.spirv import reflect

Shader = str | bytes | bytearray | memoryview | os.PathLike[str]

SUFFIXES = dict(zip(STAGES, ("vert", "tesc", "tese", "geom", "frag", "comp"), strict=True))

_GET_GLSLC = """Compiling GLSL needs glslc or glslangValidator, and neither is on the PATH. Install one:
    Linux:    apt install glslc, dnf install glslc, or pacman -S shaderc
    macOS:    brew install shaderc
    Windows:  winget install KhronosGroup.VulkanSDK
    conda:    conda install -c conda-forge shaderc
SPIR-V needs no compiler."""

# As glslc and glslangValidator write them.
_DIAGNOSTIC = re.compile(r"^(?:ERROR: )?(?:<stdin>|stdin|0):(\d+): (?!warning)(?:error: )?(.*)", re.MULTILINE)


def load(shader: Shader, stage: str, constants: Mapping[Any, Any] | None = None) -> Module:
    """`shader` is GLSL text, SPIR-V bytes, or the path of a GLSL, Slang or SPIR-V file.

    `constants`, by name or id, are needed only where they size an array.
    """
    choose("stage", stage, SUFFIXES)
    label = f"the {stage} shader"
    if isinstance(shader, (bytes, bytearray, memoryview)):
        code = bytes(shader)
    elif isinstance(shader, str) and re.search(r"[\r\n]|^\W*#\s*version|[;{].*}", shader):
        code = compile_glsl(glsl.expand(shader, label, None), stage)
    elif isinstance(shader, (str, os.PathLike)):
        label, code = Path(shader).name, _from_file(Path(shader), stage)
    else:
        raise TypeError(f"A shader is GLSL text, SPIR-V bytes or a path, not {type(shader).__name__}.")
    return reflect(code, stage, label, constants)


def _from_file(path: Path, stage: str) -> bytes:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise ShaderError(
            f"The {stage} shader {str(path)!r} was taken as a path, but {path.absolute()} does not exist."
        ) from None
    except (OSError, ValueError) as error:
        raise ShaderError(f"Cannot read the {stage} shader {str(path)!r}: {error}.") from None
    suffix = path.suffix.lower()[1:]
    if is_spirv(data) or suffix == "spv":
        return data
    if suffix in SUFFIXES.values() and suffix != SUFFIXES[stage]:
        raise ShaderError(f"{path} was given as the {stage} shader, but its name says that it is for another stage.")
    return compile_glsl(glsl.expand(glsl.read(path), str(path), path), stage)


def compile_glsl(lines: list[glsl.Line], stage: str) -> bytes:
    if program := find("glslc"):
        options = [f"-fshader-stage={SUFFIXES[stage]}", "--target-env=vulkan1.3", "-fauto-bind-uniforms", "-"]
    elif program := find("glslangValidator") or find("glslang"):
        options = ["--stdin", "-S", SUFFIXES[stage], "--target-env", "vulkan1.3", "--auto-map-bindings"]
    else:
        raise UnsupportedError(_GET_GLSLC)
    source = glsl.join(lines)
    key = repr((_identity(program), options, source))
    code = cache.fetch(key)
    if code is None:
        code, messages = _run(program, options, source)
        if code is None:
            raise ShaderError(f"{lines[-1].file} does not compile.\n{_explain(messages, lines)}")
        cache.store(key, code)
    return code


def find(program: str) -> str | None:
    import shutil

    folders = [os.environ.get("PATH", ""), *(Path(sys.prefix, sub) for sub in ("bin", "Scripts", "Library/bin"))]
    if sdk := os.environ.get("VULKAN_SDK"):
        folders.append(Path(sdk, "bin"))
    return shutil.which(program, path=os.pathsep.join(map(str, filter(None, folders))))


def _identity(program: str) -> tuple[str, int, int]:
    """Changes when the compiler does, and costs no process, unlike `--version`."""
    path = Path(program).resolve()
    return str(path), path.stat().st_size, path.stat().st_mtime_ns


def _run(program: str, options: list[str], source: str) -> tuple[bytes | None, str]:
    """The code, if it compiled, and the compiler's messages."""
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


def _explain(messages: str, lines: list[glsl.Line]) -> str:
    """The compiler's errors, each with the file and line that the user wrote, and the lines around it."""
    reasons: dict[int, list[str]] = {}
    for number, reason in _DIAGNOSTIC.findall(messages):
        if "compilation terminated" not in reason:
            reasons.setdefault(min(max(int(number), 1), len(lines)) - 1, []).append(reason.strip())
    report = []
    for index, found in list(reasons.items())[:10]:
        culprit = lines[index]
        report += [f"{culprit.file}:{culprit.number}: {reason}" for reason in found]
        for line in lines[max(index - 2, 0) : index + 2]:
            if line.file == culprit.file:
                report.append(f"{'>' if line is culprit else ' '}{line.number:5} | {line.original}".rstrip())
    return "\n".join(report) or messages
