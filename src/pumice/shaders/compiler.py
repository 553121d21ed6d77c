"""From what a user calls a shader to a reflected module, by way of a compiler and the cache."""

import marshal
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders import cache, glsl, slang, tools
from pumice.shaders.binary import is_spirv
from pumice.shaders.module import Module
from pumice.shaders.source import LANGUAGES, NO_WGSL, Files, ShaderLike, Source, decode, describe
from pumice.shaders.spirv import reflect
from pumice.stages import STAGES

Shader = ShaderLike


def load(
    shader: ShaderLike | Source, stage: str, constants: Mapping[Any, Any] | None = None, files: Files | None = None
) -> Module:
    """`constants` go by name or id. `files` gains what was read, even if the shader does not compile."""
    source = describe(shader, stage)
    code, entry = spirv(source, Files() if files is None else files)
    return reflect(code, stage, source.label, constants, entry)


def spirv(source: Source, files: Files) -> tuple[bytes, str | None]:
    """The code, and the name of its entry point if one was chosen."""
    content = _read(source, files) if source.content is None else source.content
    suffix = os.path.splitext(source.path or "")[1][1:].lower()
    if isinstance(content, bytes) and (not source.path or suffix == "spv" or is_spirv(content)):
        return content, source.entry
    if suffix == "wgsl" and not source.language:
        raise UnsupportedError(f"{source.path} {NO_WGSL}")
    language = source.language or LANGUAGES.get(suffix, "glsl")
    if language == "glsl" and any(row.suffix == suffix for name, row in STAGES.items() if name != source.stage):
        raise ShaderError(
            f"{source.path} was given as the {source.stage} shader, but its name says that it is for another stage."
        )
    code = _compile(source, decode(content, source.path or source.label), language, files)
    return code, None if language == "glsl" else source.entry


def _compile(source: Source, text: str, language: str, files: Files) -> bytes:
    """An entry of the cache holds the code, and the includes that it was made from."""
    compiler = glsl.COMPILER if language == "glsl" else slang.COMPILER
    key = f"{tools.identity(compiler)} {source._replace(content=None)} {text}"
    if entry := cache.fetch(key):
        code, included = marshal.loads(entry)
        if Files(included).unchanged():
            files.update(included)
            return bytes(code)
    included = Files()
    try:
        if language == "glsl":
            code = glsl.compile(source, text, included)
        else:
            code = slang.compile(source, text, included, language)
    finally:
        files.update(included)
    cache.store(key, marshal.dumps((code, dict(included))))
    return bytes(code)


def _read(source: Source, files: Files) -> bytes:
    assert source.path
    files[source.path] = None
    try:
        files[source.path] = data = Path(source.path).read_bytes()
    except FileNotFoundError:
        raise ShaderError(f"The {source.stage} shader was taken as a path, but {source.path} does not exist.") from None
    except (OSError, ValueError) as error:
        raise ShaderError(f"Cannot read the {source.stage} shader: {error}.") from None
    return data
