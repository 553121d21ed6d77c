"""What a user gives as a shader, and the files that it is read from."""

from __future__ import annotations

import contextlib
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pumice.errors import ShaderError, UnsupportedError, UsageError, choose, shown
from pumice.stages import STAGES

StrPath = str | os.PathLike[str]

LANGUAGES = {language: language for language in ("glsl", "slang", "hlsl")}
NO_WGSL = "is WGSL, which Pumice can't compile. Pass the SPIR-V from `naga shader.wgsl shader.spv`, or from Tint."

_TEXT = re.compile(r"[\r\n]|^\s*$|#\s*version|void\s+main|\)[^/\\(]*\{.*;")  # and not a path


@dataclass(frozen=True)
class Shader:
    """Text, SPIR-V bytes or a path, with its language or its entry point. Accepted wherever a shader is.

    `language` is "glsl", "slang" or "hlsl", by default from the file's suffix. `entry` picks one of several entry
    points.
    """

    source: StrPath | bytes | bytearray | memoryview
    _: KW_ONLY
    language: str | None = None
    entry: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.source, (str, os.PathLike, bytes, bytearray, memoryview)):
            raise TypeError(f"A shader is text, SPIR-V bytes or a path, not {type(self.source).__name__}.")
        if self.language == "wgsl":
            raise UnsupportedError(f"This shader {NO_WGSL}")
        if self.language is not None:
            choose("language", self.language, LANGUAGES)
        if not isinstance(self.entry, str | None):
            raise TypeError(f"entry takes the name of a function, not {shown(self.entry)}.")


ShaderLike = Shader | StrPath | bytes | bytearray | memoryview


class Source(NamedTuple):
    """Everything that decides a shader's code, except the contents of files. Paths are absolute."""

    stage: str
    content: str | bytes | None  # text or SPIR-V, unless there is a path
    path: str | None
    language: str | None
    entry: str | None
    defines: tuple[tuple[str, str], ...]
    folders: tuple[str, ...]  # where includes are sought, the shader's own first

    @property
    def label(self) -> str:
        return os.path.basename(self.path) if self.path else f"the {self.stage} shader"


def describe(shader: ShaderLike | Source, stage: str, defines: Any = None, include: Any = None) -> Source:
    """Checks a user's arguments, and makes them independent of the working folder."""
    if isinstance(shader, Source):
        return shader
    choose("stage", stage, STAGES)
    shader = shader if isinstance(shader, Shader) else Shader(shader)
    given, macros, folders = shader.source, _macros(defines), _folders(include)
    if isinstance(given, (bytes, bytearray, memoryview)):
        return Source(stage, bytes(given), None, None, shader.entry, macros, ())
    if isinstance(given, str) and _TEXT.search(given):
        with contextlib.suppress(FileNotFoundError):  # the working folder may have been deleted
            folders = (os.getcwd(), *folders)
        return Source(stage, given, None, shader.language, shader.entry, macros, folders)
    path = _absolute(given)
    return Source(stage, None, path, shader.language, shader.entry, macros, (os.path.dirname(path), *folders))


class Files(dict[str, bytes | None]):
    """The contents of each file that a compiler read, and None for each that it sought in vain."""

    def read(self, path: str) -> bytes | None:
        self[path] = data = _contents(path)
        return data

    def unchanged(self) -> bool:
        """Compares contents, since a file can be saved twice within one tick of its clock."""
        return all(_contents(path) == data for path, data in self.items())


def decode(data: bytes | str, name: str) -> str:
    """Strictly: in GBK, Big5 and Shift-JIS, a character can end in a backslash, which continues a comment."""
    try:
        text = (data.encode() if isinstance(data, str) else data).decode("utf-8-sig")
    except UnicodeError as error:
        raise ShaderError(f"{name} is not UTF-8 ({error}), so save it as UTF-8.") from None
    if "\0" in text:
        raise ShaderError(f"{name} is neither SPIR-V nor UTF-8 text. If it is UTF-16, save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _contents(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (OSError, ValueError):
        return None


def _absolute(path: StrPath) -> str:
    """Keeps `..`, which after a symbolic link is not the parent that the name suggests."""
    return os.fspath(path) if os.path.isabs(path) else str(Path(path).absolute())


def _folders(include: Any) -> tuple[str, ...]:
    if include is None:
        return ()
    folders = list(include) if isinstance(include, Iterable) and not isinstance(include, str) else [include]
    if not all(isinstance(folder, (str, os.PathLike)) for folder in folders):
        raise TypeError(f"include takes a folder or a list of them, not {shown(include)}.")
    return tuple(map(_absolute, folders))


def _macros(defines: Any) -> tuple[tuple[str, str], ...]:
    if defines is None:
        return ()
    if not isinstance(defines, Mapping):
        raise TypeError(f"defines takes a dict of macros, not {shown(defines)}.")
    for name in defines:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise UsageError(f"Can't define {shown(name)}, which is not the name of a macro.")
    return tuple((name, _macro(name, value)) for name, value in defines.items())


def _macro(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, (numbers.Integral, np.bool_)) and abs(int(value)) < 1 << 64:
        return str(int(value))
    if isinstance(value, (float, np.floating)) and math.isfinite(value):
        return repr(float(value))
    if isinstance(value, str) and value.isprintable() and not value.endswith("\\") and "/*" not in value:
        return value
    raise UsageError(f"Can't define {name} as {shown(value)}. A macro is a finite number, or code on one line.")
