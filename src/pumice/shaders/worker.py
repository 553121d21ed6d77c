"""Calls the compilers' libraries. `tools.run` starts this file as a program, so it imports nothing of Pumice.

A request is a function's name and its arguments. While it runs, the worker may ask for an include, and waits for it.
"""

import ctypes
import faulthandler
import fnmatch
import functools
import marshal
import os
from collections.abc import Callable
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import IO, Any

Ask = Callable[[str, str, int], tuple[str, str]]  # (name, includer, depth) to (path, text), or to ("", reason)
Result = tuple[bytes | None, str, list[str]]  # the SPIR-V, the messages, and the files that were read without asking

_VULKAN_1_3 = 1 << 22 | 3 << 12


class _Include(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("name_length", c_size_t),
        ("content", c_char_p),
        ("content_length", c_size_t),
        ("user_data", c_void_p),
    )


_Resolve = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_int, c_char_p, c_size_t)
_Release = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)

# Each function's result, then its parameters.
_SHADERC: dict[str, tuple[Any, ...]] = {
    "compiler_initialize": (c_void_p,),
    "compile_options_initialize": (c_void_p,),
    "compile_options_set_target_env": (None, c_void_p, c_int, c_int),
    "compile_options_set_auto_bind_uniforms": (None, c_void_p, c_bool),
    "compile_options_set_forced_version_profile": (None, c_void_p, c_int, c_int),
    "compile_options_add_macro_definition": (None, c_void_p, c_char_p, c_size_t, c_char_p, c_size_t),
    "compile_options_set_include_callbacks": (None, c_void_p, _Resolve, _Release, c_void_p),
    "compile_options_release": (None, c_void_p),
    "compile_into_spv": (c_void_p, c_void_p, c_char_p, c_size_t, c_int, c_char_p, c_char_p, c_void_p),
    "result_get_compilation_status": (c_int, c_void_p),
    "result_get_bytes": (c_void_p, c_void_p),
    "result_get_length": (c_size_t, c_void_p),
    "result_get_error_message": (c_char_p, c_void_p),
    "result_release": (None, c_void_p),
}
_SLANG: dict[str, tuple[Any, ...]] = {
    "CreateSession": (c_void_p, c_char_p),
    "CreateCompileRequest": (c_void_p, c_void_p),
    "ProcessCommandLineArguments": (c_int, c_void_p, POINTER(c_char_p), c_int),
    "Compile": (c_int, c_void_p),
    "GetDiagnosticOutput": (c_char_p, c_void_p),
    "GetCompileRequestCode": (c_void_p, c_void_p, POINTER(c_size_t)),
    "GetDependencyFileCount": (c_int, c_void_p),
    "GetDependencyFilePath": (c_char_p, c_void_p, c_int),
    "DestroyCompileRequest": (None, c_void_p),
}


def _load(path: str, prefix: str, functions: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (result, *parameters) in functions.items():
        setattr(library, name, ctypes.CFUNCTYPE(result, *parameters)((prefix + name, library)))
    return library


@functools.cache
def _shaderc(path: str) -> tuple[ctypes.CDLL, int]:
    library = _load(path, "shaderc_", _SHADERC)
    return library, library.compiler_initialize()


@functools.cache
def _slang(path: str) -> tuple[ctypes.CDLL, int]:
    folder = os.path.dirname(path)
    for name in fnmatch.filter(os.listdir(folder), "slang-gl*.dll"):
        ctypes.CDLL(os.path.join(folder, name))  # Slang asks for these by name, and Windows doesn't look beside it
    library = _load(path, "sp", _SLANG)
    return library, library.CreateSession(None)


def shaderc(
    ask: Ask, path: str, text: str, name: str, kind: int, version: int | None, defines: list[tuple[str, str]]
) -> Result:
    library, compiler = _shaderc(path)
    included: list[_Include] = []  # shaderc reads these after `resolve` has returned

    def resolve(_user: int, wanted: bytes, _form: int, includer: bytes, depth: int) -> int:
        file, reply = ask(os.fsdecode(wanted), os.fsdecode(includer), depth)
        found, content = os.fsencode(file), reply.encode(errors="replace")
        included.append(_Include(found, len(found), content, len(content)))
        return ctypes.addressof(included[-1])

    callbacks = _Resolve(resolve), _Release(lambda _user, _include: None)
    options = library.compile_options_initialize()
    library.compile_options_set_target_env(options, 0, _VULKAN_1_3)
    library.compile_options_set_auto_bind_uniforms(options, True)
    library.compile_options_set_include_callbacks(options, *callbacks, None)
    if version:
        library.compile_options_set_forced_version_profile(options, version, 0)
    for macro, value in defines:
        body = value.encode()
        library.compile_options_add_macro_definition(options, macro.encode(), len(macro), body, len(body))
    source = text.encode()
    result = library.compile_into_spv(compiler, source, len(source), kind, os.fsencode(name), b"main", options)
    code = None
    if library.result_get_compilation_status(result) == 0:
        code = ctypes.string_at(library.result_get_bytes(result), library.result_get_length(result))
    messages = library.result_get_error_message(result).decode(errors="replace")
    library.result_release(result)
    library.compile_options_release(options)
    return code, messages, []


def slang(_ask: Ask, path: str, arguments: list[str]) -> Result:
    """Takes the arguments of slangc."""
    library, session = _slang(path)
    request = library.CreateCompileRequest(session)
    words = (c_char_p * len(arguments))(*map(os.fsencode, arguments))
    code, files = None, []
    if library.ProcessCommandLineArguments(request, words, len(words)) >= 0 and library.Compile(request) >= 0:
        size = c_size_t()
        code = ctypes.string_at(library.GetCompileRequestCode(request, byref(size)), size.value)
        count = library.GetDependencyFileCount(request)  # crashes after a failure
        files = [os.fsdecode(library.GetDependencyFilePath(request, index)) for index in range(count)]
    messages = library.GetDiagnosticOutput(request).decode(errors="replace")
    library.DestroyCompileRequest(request)
    return code, messages, files


def send(pipe: IO[bytes], *message: Any) -> None:
    data = marshal.dumps(message)
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """Raises EOFError once the other end has gone."""
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8))))


def serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a library prints is taken for a reply

    def ask(name: str, includer: str, depth: int) -> tuple[str, str]:
        send(replies, "include", name, includer, depth)
        path, text = receive(requests)
        return path, text

    while True:
        function, seconds, *arguments = receive(requests)
        faulthandler.dump_traceback_later(2 * seconds, file=2, exit=True)  # in case the parent is killed during a hang
        try:
            send(replies, "done", *globals()[function](ask, *arguments))
        except (OSError, AttributeError) as error:  # from loading the library
            send(replies, "unusable", str(error))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    serve()
