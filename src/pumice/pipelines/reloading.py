"""Builds a pipeline again when its files change.

A pipeline and its bindings hold the `Reloader`, which holds the newest program that works. Bindings remember what they
were given, and bind it to that program when they are next used.
"""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from pumice.errors import Error, ShaderError, UnsupportedError, UsageError
from pumice.pipelines.program import Program
from pumice.shaders.blocks import Member
from pumice.shaders.source import Files

_TICK_NS = 2_000_000_000  # of the coarsest file system's clock

log = logging.getLogger("pumice")


class Reloader:
    def __init__(self, program: Program, build: Callable[[Files], Program]) -> None:
        self.program, self._build = program, build
        self.error: Error | TypeError | None = None
        self.closed = False
        self.keys: set[object] = set()  # that `bind` has taken in any version
        self._members: set[str] = set()  # likewise, of blocks
        self._pushed = False
        self._files: Files = program.linked.files
        self._stamps: list[tuple[int, ...]] | None = None  # of the files, once they are old enough to rely on
        self._lock = threading.Lock()

    def poll(self) -> bool:
        """Returns whether there is new code."""
        stamps = [_stamp(path) for path in self._files]
        if stamps == self._stamps or self.closed or not self._lock.acquire(blocking=False):
            return False
        try:
            settled = time.time_ns() - _TICK_NS
            if self._files.unchanged():
                self._stamps = stamps if all(stamp[0] < settled for stamp in stamps) else None
                return False
            return self._reload()
        finally:
            self._lock.release()

    def report(self, error: Error | TypeError) -> None:
        if str(error) != str(self.error):
            log.error("%s keeps its old code. %s", self.program.label, str(error))
        self.error = type(error)(str(error))  # without the traceback, which holds the caller's variables

    def _reload(self) -> bool:
        old, files = self.program, Files()
        for path in self._files:  # a compile that fails may not get as far as these
            files.read(path)
        try:
            program = self._build(files)
            program.compile_variants_of(old)
        except (ShaderError, UnsupportedError, UsageError) as error:
            self._files, self._stamps = files, None
            self.report(error)
            return False
        linked = old.linked
        blocks = [linked.push, *(binding.resource.block for binding in linked.interface.bindings.values())]
        self.keys |= linked.interface.targets.keys()
        self._members |= {name for block in blocks if block for name in _names(block.members)}
        self._pushed |= linked.push is not None
        program.ignore(frozenset(self._members), self._pushed)
        self.program, self.error, self._files, self._stamps = program, None, program.linked.files, None
        return True


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib takes three times as long)
    except (OSError, ValueError):
        return (0,)
    return max(status.st_mtime_ns, status.st_ctime_ns), status.st_size, status.st_ino


def _names(members: Iterable[Member]) -> Iterator[str]:
    for member in members:
        yield member.name
        yield from _names(member.members)
