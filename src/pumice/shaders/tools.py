"""Finds the compilers' libraries, and runs them in a process of their own, where a crash or a hang harms nothing.

A compiler takes 0.1 s to warm up and about 1 ms a shader after that, so workers are kept. A thread takes one out of
the pool while it compiles, and puts it back only after a whole exchange.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pumice.errors import ShaderError, UnsupportedError

if TYPE_CHECKING:
    from pumice.shaders.worker import Ask, Result

MAX_IDLE = min(os.cpu_count() or 1, 8)


class Compiler(NamedTuple):
    function: str  # in worker.py
    package: str  # the Python package that may hold the library,
    subfolder: str  # and where
    program: str  # that comes with the library
    patterns: tuple[str, ...]  # of the library's name
    seconds: float  # after which it is taken to hang
    missing: str


@functools.cache
def library(compiler: Compiler) -> str:
    for folder in _folders(compiler):
        for pattern in compiler.patterns:
            if found := sorted(folder.glob(pattern)):
                return str(found[0].absolute())
    raise UnsupportedError(compiler.missing)


def identity(compiler: Compiler) -> tuple[str, int, int]:
    """Changes when the compiler does."""
    path = library(compiler)
    status = Path(path).stat()
    return path, status.st_size, status.st_mtime_ns


def run(compiler: Compiler, label: str, *arguments: object, ask: Ask = lambda *_: ("", "")) -> Result:
    from pumice.shaders import worker

    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("python"):
        # Python is embedded, so sys.executable would start the whole application again.
        result: Result = getattr(worker, compiler.function)(ask, library(compiler), *arguments)
        return result
    process = _take()
    try:
        result = process.compile(compiler, label, arguments, ask)
    except BaseException:
        process.stop()
        raise
    if len(_idle) < MAX_IDLE:
        _idle.append(process)
    else:
        process.stop()
    return result


def _folders(compiler: Compiler) -> Iterator[Path]:
    import importlib.util

    spec = importlib.util.find_spec(compiler.package)
    yield from (Path(folder, compiler.subfolder) for folder in (spec and spec.submodule_search_locations) or ())

    import shutil
    import sysconfig

    program = shutil.which(compiler.program)
    prefixes = [sys.prefix, os.environ.get("VULKAN_SDK"), program and Path(program).resolve().parent.parent]
    subfolders = ["lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}", "bin", "Library/bin"]
    for prefix in filter(None, [*prefixes, "/usr/local", "/usr", "/opt/homebrew"]):
        yield from (Path(prefix, subfolder) for subfolder in subfolders)


class _Process:
    def __init__(self) -> None:
        import subprocess

        self.popen = subprocess.Popen(
            [sys.executable, "-S", "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor or None,  # Windows can't delete a process's working folder
            start_new_session=True,  # Ctrl-C is for the parent
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def compile(self, compiler: Compiler, label: str, arguments: tuple[object, ...], ask: Ask) -> Result:
        from pumice.shaders.worker import receive, send

        requests, replies = self.popen.stdin, self.popen.stdout
        assert requests and replies
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.popen.kill()

        timer = threading.Timer(compiler.seconds, give_up)
        timer.daemon = True
        try:
            timer.start()
            send(requests, compiler.function, compiler.seconds, library(compiler), *arguments)
            while (reply := receive(replies))[0] == "include":
                send(requests, *ask(*reply[1:]))
        except (EOFError, OSError):
            if late.is_set():
                raise ShaderError(f"The compiler did not finish {label} in {compiler.seconds:g} seconds.") from None
            raise ShaderError(f"The compiler crashed on {label}, with status {self.popen.wait()}.") from None
        finally:
            timer.cancel()
        if reply[0] == "unusable":
            raise UnsupportedError(f"The shader compiler {library(compiler)} does not load: {reply[1]}")
        return reply[1], reply[2], reply[3]

    def stop(self) -> None:
        with contextlib.suppress(OSError), self.popen:
            if self.popen.poll() is None:  # in a forked child, `poll` finds no process
                self.popen.kill()


_idle: list[_Process] = []


def _take() -> _Process:
    with contextlib.suppress(IndexError):
        while (process := _idle.pop()).popen.poll() is not None:
            process.stop()
        return process
    try:
        return _Process()
    except OSError as error:
        raise UnsupportedError(f"Can't start a process for the shader compiler: {error}.") from None


@atexit.register
def stop_workers() -> None:
    while _idle:
        _idle.pop().stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=stop_workers)
