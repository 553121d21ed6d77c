"""From what a user calls a shader to a reflected module, by way of a compiler and the cache."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pumice.errors import ShaderError, choose
from pumice.shaders import glsl, slang
from pumice.shaders.binary import is_spirv
from pumice.shaders.module import Module
from pumice.shaders.spirv import reflect
from pumice.stages import STAGES

Shader = str | bytes | bytearray | memoryview | os.PathLike[str]

_SOURCE = re.compile(r"[\r\n]|^\s*$|#\s*version|void\s+main")  # and not a path


def load(shader: Shader, stage: str, constants: Mapping[Any, Any] | None = None) -> Module:
    """`shader` is GLSL text, SPIR-V bytes, or the path of a GLSL, Slang or SPIR-V file.

    `constants`, by name or id, are needed only where they size an array.
    """
    choose("stage", stage, STAGES)
    label = f"the {stage} shader"
    if isinstance(shader, (bytes, bytearray, memoryview)):
        code = bytes(shader)
    elif isinstance(shader, str) and _SOURCE.search(shader):
        code = glsl.compile(glsl.expand(shader, label, None), stage)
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
    if suffix == "slang":
        return slang.compile(path, stage)
    if any(row.suffix == suffix for name, row in STAGES.items() if name != stage):
        raise ShaderError(f"{path} was given as the {stage} shader, but its name says that it is for another stage.")
    return glsl.compile(glsl.expand(glsl.read(path), str(path), path), stage)
