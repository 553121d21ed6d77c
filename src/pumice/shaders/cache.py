"""A cache on disk that is never trusted and never needed.

An entry is one file: a checksum of the key and the data, then the data. It is written under another name and renamed,
so a reader sees all of it or none. Whatever goes wrong is a miss. To stay under `MAX_BYTES`, the entries that were used
longest ago go.
"""

import contextlib
import hashlib
import os
import re
import sys
from pathlib import Path

MAX_BYTES = 256 << 20
_BLOCK = 4096  # the least that a file takes on disk
_NAME = re.compile(r"[0-9a-f]{40}(\.[0-9a-f]{16})?")  # the folder may hold other files


def folder() -> Path:
    """PUMICE_CACHE, or the platform's folder for a user's caches."""
    if chosen := os.environ.get("PUMICE_CACHE"):
        return Path(chosen)
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    usual = {"win32": "AppData/Local", "darwin": "Library/Caches"}.get(sys.platform, ".cache")
    return Path(os.environ.get(variable) or Path.home() / usual) / "pumice"


def fetch(key: str) -> bytes | None:
    try:
        entry = (path := _path(key)).read_bytes()
    except (OSError, RuntimeError):  # the second is for a user without a home
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    checksum, data = entry[:32], entry[32:]
    return data if checksum == _checksum(key, data) else None


def store(key: str, data: bytes) -> None:
    with contextlib.suppress(OSError, RuntimeError):
        path = _path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            draft.write_bytes(_checksum(key, data) + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        # By chance, once for each 16th of the limit that is written, so that processes need share no count.
        if int.from_bytes(os.urandom(4)) % (MAX_BYTES // 16) < len(data) + _BLOCK:
            _trim(path.parent)


def _trim(folder: Path) -> None:
    entries = []
    for path in folder.iterdir():
        if _NAME.fullmatch(path.name):
            with contextlib.suppress(OSError):  # another process may be trimming too
                entries.append(((status := path.stat()).st_mtime_ns, status.st_size + _BLOCK, path))
    room = MAX_BYTES // 2
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):
                path.unlink()


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass") + b"\0" + data).digest()


def _path(key: str) -> Path:
    return folder() / _checksum(key, b"").hex()[:40]
