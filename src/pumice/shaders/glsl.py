"""Compiles GLSL with shaderc, which reads no file itself: its preprocessor asks here for each include."""

import hashlib
import os
import re

from pumice.errors import ShaderError, UnsupportedError, UsageError
from pumice.shaders import tools
from pumice.shaders.source import NO_WGSL, Files, Source, decode
from pumice.stages import STAGES

MAX_INCLUDES = 4096
MAX_DEPTH = 64

COMPILER = tools.Compiler(
    function="shaderc",
    package="pumice.shaders",
    subfolder="shaderc",
    program="glslc",
    patterns=("libshaderc_shared.so*", "libshaderc.so*", "libshaderc*.dylib", "shaderc*.dll"),
    seconds=30,
    missing="""Compiling GLSL needs shaderc. This Pumice was built without it, and the system has none. Install it:
    Linux:    dnf install libshaderc, pacman -S shaderc, or apt install libshaderc1 (Debian 12's doesn't load)
    conda:    conda install -c conda-forge shaderc
    macOS:    brew install shaderc
    Windows:  winget install KhronosGroup.VulkanSDK
SPIR-V needs no compiler.""",
)

_VERSION = re.compile(r"#[ \t]*version\b.*")
_ONCE = re.compile(r"#[ \t]*pragma[ \t]+once\b")
_DIAGNOSTIC = re.compile(r"^(.*?):(\d+): error: (.*)", re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*.*?(?:\*/|$)")


def compile(source: Source, text: str, files: Files) -> bytes:
    name = source.path or source.label
    includes = _Includes(source, name, text, files)
    if not includes.versioned and "include" not in text:
        raise _without_version(name, text)
    defines = list(source.defines)
    if source.entry not in (None, "main"):  # GLSL's entry point is always called main
        if not re.fullmatch(r"\w+", source.entry or "", re.ASCII):
            raise UsageError(f"entry={source.entry!r} is not the name of a function.")
        defines.append(("main", "pumice_main"))
        text += f"\n\n#undef main\nvoid main() {{ {source.entry}(); }}\n"
    kind, version = STAGES[source.stage].shaderc, None if includes.versioned else 460
    code, messages, _ = tools.run(COMPILER, name, _once(text, name), name, kind, version, defines, ask=includes.find)
    if code is None:
        if not any(map(_VERSION.search, includes.texts.values())):
            raise _without_version(name, text)
        raise ShaderError(f"{name} does not compile.\n{_explain(messages, includes.texts)}")
    return code


class _Includes:
    def __init__(self, source: Source, name: str, text: str, files: Files) -> None:
        self.texts = {name: text}  # as the user wrote them, by the name that the compiler knows
        self.versioned = bool(_VERSION.search(text))  # if not, an included header may have the #version
        self._source, self._files, self._count = source, files, 0

    def find(self, wanted: str, includer: str, depth: int) -> tuple[str, str]:
        """Looks beside the file that names it, and then in the shader's folders."""
        self._count += 1
        if self._count > MAX_INCLUDES or depth > MAX_DEPTH:
            raise ShaderError(
                f"{includer} is reached by over {MAX_INCLUDES} includes, or over {MAX_DEPTH} nested ones."
            )
        folders = list(filter(None, dict.fromkeys([os.path.dirname(includer), *self._source.folders])))
        for folder in folders:
            path = os.path.join(folder, wanted.replace("\\", "/"))
            if (data := self._files.read(path)) is not None:
                self.texts[path] = text = decode(data, path)
                if not self.versioned:
                    text = _VERSION.sub("", text)
                if _ONCE.search(text):
                    text = f"#ifndef {_guard(path)}\n#line 1\n{_once(text, path)}\n\n#endif"
                return path, text + "\n"
        return "", f"no such file in {' or '.join(folders)}"


def _once(text: str, path: str) -> str:
    """glslang ignores `#pragma once`. A macro in its place obeys comments and `#if`, as the pragma would."""
    return _ONCE.sub(lambda _: f"#define {_guard(path)}", text)


def _guard(path: str) -> str:
    return f"PUMICE_ONCE_{hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]}"


def _without_version(name: str, text: str) -> Exception:
    if re.search(r"@(compute|vertex|fragment)\b", text):
        return UnsupportedError(f"{name} {NO_WGSL}")
    if re.search(r"\[\s*(numthreads|shader)\s*\(|\bSV_", text):
        return ShaderError(f'{name} is not GLSL. Pass pumice.Shader(source, language="slang"), or "hlsl".')
    return ShaderError(f"{name} has no version. Begin it with the line `#version 450`.")


def _explain(messages: str, texts: dict[str, str]) -> str:
    """The compiler's errors, each with the lines around it."""
    reasons: dict[tuple[str, int], list[str]] = {}
    for file, number, reason in _DIAGNOSTIC.findall(messages):
        if "compilation terminated" not in reason:
            reasons.setdefault((file, int(number)), []).append(reason.strip())
    report = []
    for (file, number), found in list(reasons.items())[:10]:
        report += [f"{file}:{number}: {reason}" for reason in dict.fromkeys(found)]
        lines = dict(enumerate(texts.get(file, "").split("\n"), 1))
        if stray := re.search(r"[^\t -~]", _COMMENT.sub("", lines.get(number, ""))):  # such as a no-break space
            report.append(f"The line holds U+{ord(stray[0]):04X}, and GLSL allows only plain ASCII outside comments.")
        nearby = [near for near in range(number - 2, number + 2) if near in lines]
        report += [f"{'>' if near == number else ' '}{near:5} | {lines[near]}".rstrip() for near in nearby]
    return "\n".join(report) or messages
