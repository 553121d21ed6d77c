"""Reads and replaces whole files, and names the file in each error."""

# pathlib would take as long as decoding a small picture does.
# ruff: noqa: PTH101, PTH105, PTH108, PTH116, PTH118, PTH120, PTH123
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from types import TracebackType
from typing import Any

from pumice.errors import FileFormatError, UnsupportedError, UsageError, shown
from pumice.files.texture import MAX_BYTES

PathLike = str | os.PathLike[str]


class FileAccessError(FileFormatError, OSError):
    """The system refused to read or write a file."""


class MissingFileError(FileAccessError, FileNotFoundError):
    """A file, or the folder to write one in, does not exist."""


class Blaming:
    """The readers and writers give only a cause. This puts the file in front of it."""

    def __init__(self, subject: str) -> None:
        self.subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, FileNotFoundError):  # Windows has several ways to say it
            raise MissingFileError(f"{self.subject}: No such file or directory.") from error
        if isinstance(error, OSError):
            raise FileAccessError(f"{self.subject}: {error.strerror or error}.") from error
        if isinstance(error, FileFormatError | UnsupportedError | UsageError):
            raise type(error)(f"{self.subject}: {str(error).rstrip('.')}.") from None


def check_path(parameter: str, path: Any, takes: str = "a path") -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{parameter} takes {takes}, not {shown(path)}.")
    name = os.fsdecode(path)
    if "\0" in name:
        raise UsageError(f"{path!r} is not a path: it holds a null character.")
    return name


def read_bytes(path: str) -> bytes:
    facts = os.stat(path)
    if not stat.S_ISREG(facts.st_mode):  # opening a pipe could wait for ever
        raise FileFormatError("it is a folder or a device, not a file")
    if facts.st_size >= MAX_BYTES:
        raise FileFormatError(f"files must stay under {MAX_BYTES >> 20} MiB")
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def write_bytes(path: PathLike, data: bytes) -> None:
    """Saves any other file with the same care as a texture."""
    with Blaming(f"Can't write {path}"):
        replace_file(check_path("path", path), [data])


def write_all(file: Any, parts: Iterable[bytes | memoryview]) -> None:
    for part in parts:
        rest = memoryview(part).cast("B")
        while rest:  # an unbuffered file may take only some, and a plain object with `write` may not say
            rest = rest[file.write(rest) or len(rest) :]


def replace_file(path: str, parts: Iterable[bytes | memoryview]) -> None:
    """Writes beside the file and then renames, so that the name always leads to a whole file."""
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and stat.S_ISLNK(mode):  # a link stays a link
        with suppress(FileNotFoundError):
            os.stat(path)  # which raises for a loop of links
        return replace_file(os.path.realpath(path), parts)
    if mode is not None and not stat.S_ISREG(mode):
        raise FileFormatError("it is a folder or a device, not a file")
    if mode is not None and not os.access(path, os.W_OK):  # a rename would ignore that
        raise PermissionError("it is read-only")
    draft = os.path.join(os.path.dirname(path), f".pumice-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", buffering=0) as file:
            write_all(file, parts)
            if mode is not None:  # so that a power cut can't lose both the old file and the new
                os.fsync(file.fileno())
                os.chmod(draft, mode)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
