"""A cache on disk that is never trusted and never needed.

An entry is one file: a checksum of the key and the data, then the data. It is written under another name and renamed,
so a reader sees all of it or none. Whatever goes wrong is a miss.
"""

import contextlib
import hashlib
import os
import sys
from pathlib import Path


def folder() -> Path:
    """PUMICE_CACHE, or the platform's folder for a user's caches."""
    if chosen := os.environ.get("PUMICE_CACHE"):
        return Path(chosen)
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    usual = {"win32": "AppData/Local", "darwin": "Library/Caches"}.get(sys.platform, ".cache")
    return Path(os.environ.get(variable) or Path.home() / usual) / "pumice"


def fetch(key: str) -> bytes | None:
    try:
        entry = _path(key).read_bytes()
    except (OSError, RuntimeError):  # the second is for a user without a home
        return None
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


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass") + b"\0" + data).digest()


def _path(key: str) -> Path:
    return folder() / _checksum(key, b"").hex()[:40]
