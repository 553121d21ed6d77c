"""From what a user calls a shader to a reflected module, by way of a compiler and the cache."""

import contextlib
import functools
import hashlib
import io
import marshal
import os
import pickle
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders import cache, glsl, slang, tools
from pumice.shaders.binary import is_spirv
from pumice.shaders.module import Module
from pumice.shaders.source import LANGUAGES, NO_WGSL, Files, ShaderLike, Source, decode, describe
from pumice.shaders.spirv import reflect
from pumice.stages import STAGES

_PLAIN_DATA = ("pumice.shaders.blocks", "pumice.shaders.module", "pumice.shaders.needs", "pumice.shaders.rays")


def load(
    shader: ShaderLike | Source, stage: str, constants: Mapping[Any, Any] | None = None, files: Files | None = None
) -> Module:
    """`constants` go by name or id. `files` gains what was read, even if the shader does not compile."""
    source = describe(shader, stage)
    read = Files()
    try:
        code, entry = _spirv(source, read)
    finally:
        if files is not None:
            files.update(read)
    module = _reflect(code, stage, source.label, constants, entry)
    contents = [each.encode() if isinstance(each, str) else each or b"" for each in (source.content, *read.values())]
    numbered = any(is_spirv(each) or b"binding" in each or b"register" in each for each in contents)
    return module if numbered else replace(module, numbered=False)


def _spirv(source: Source, files: Files) -> tuple[bytes, str | None]:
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


def _reflect(code: bytes, stage: str, label: str, constants: Mapping[Any, Any] | None, entry: str | None) -> Module:
    """Reflecting takes longer than all the rest of making a pipeline, so its result is cached too."""
    key = repr((_reflector(), hashlib.sha256(code).hexdigest(), stage, label, constants, entry))
    if stored := cache.fetch(key):
        with contextlib.suppress(pickle.UnpicklingError):
            module: Module = _Unpickler(io.BytesIO(stored)).load()
            return module
    module = reflect(code, stage, label, constants, entry)
    cache.store(key, pickle.dumps(module, protocol=5))
    return module


@functools.cache
def _reflector() -> str:
    """Changes when the code of reflection does."""
    here = Path(__file__).parent
    statuses = [path.stat() for path in sorted([*here.glob("*.py"), *here.parent.glob("*.py")])]
    stamps = [(status.st_size, status.st_mtime_ns) for status in statuses]
    return hashlib.sha256(repr((sys.modules["pumice"].__version__, stamps)).encode()).hexdigest()


class _Unpickler(pickle.Unpickler):
    """Makes nothing but the parts of a module, so that an entry of the cache can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if module in _PLAIN_DATA or (module, name) == ("numpy", "dtype"):
            found = getattr(sys.modules[module], name, None)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(name)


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
