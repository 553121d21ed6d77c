"""A glTF file's JSON, and the files that it points to.

The JSON is not checked up front. Code reads it plainly inside `with document.entry(kind, index)`, and whatever goes
wrong in there becomes a FileFormatError that names the entry. Inside `with document.optional(part)`, it is noted in
`ignored` instead, and the model goes without that part.
"""

import base64
import json
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from pumice import Error, FileFormatError, UnsupportedError
from pumice.viewer.gltf import extensions
from pumice.viewer.gltf.budget import Budget
from pumice.viewer.gltf.values import Json, is_natural, need

FAULTS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


class InvalidEntry(FileFormatError):
    """Part of the JSON breaks the specification."""


class Document:
    def __init__(self, path: Path, root: Path | None = None) -> None:
        self.path, self.budget = path, Budget(path)
        if not path.is_file():
            raise FileFormatError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        self._folder = path.parent.resolve()
        self._root = root.resolve() if root else self._folder
        self._files: dict[Path, bytes] = {}
        data = memoryview(self.read(path))
        with self.blaming("the file"):
            need(data, "it is empty")
            head = bytes(data[:40])
            need(not head.startswith(b"version https://git-lfs"), "it is a Git LFS pointer. Run git lfs pull")
            text, self.binary = _chunks(data) if head.startswith(b"glTF") else (bytes(data), data[:0])
            self.json = _parse(text)
            asset = self.json["asset"]
            version = str(asset.get("minVersion", asset["version"]))
            self.required = set(map(str, self.json.get("extensionsRequired", ())))
            unknown = sorted({*map(str, self.json.get("extensionsUsed", ())), *self.required} - extensions.FOLLOWED)
        if not re.match(r"2(\.0|$)" if "minVersion" in asset else r"2(\.|$)", version):
            raise UnsupportedError(f"{path} is glTF {listed([version])}. Export it as glTF 2.0.")
        if lacking := [name for name in unknown if name in self.required and not extensions.is_dispensable(name)]:
            raise UnsupportedError(f"{path} requires {listed(lacking)}, which the viewer lacks. Export it without.")
        self.ignored = dict.fromkeys(unknown + ["animations"] * bool(self.json.get("animations")))  # an ordered set

    def ignore(self, part: str) -> None:
        self.ignored[part] = None

    @contextmanager
    def blaming(self, place: str) -> Iterator[None]:
        try:
            with np.errstate(divide="raise", over="raise", invalid="raise"):
                yield
        except Error:
            raise
        except FAULTS as fault:
            raise InvalidEntry(f"{self.path}: {place} is not valid glTF: {_cause(fault)}.") from fault

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        try:
            with self.blaming(part):
                yield
        except InvalidEntry:
            self.ignore(f"an invalid {part}")

    @contextmanager
    def entry(self, kind: str, index: Any) -> Iterator[Json]:
        entries = self.json.get(kind, ())
        need(is_natural(index) and index < len(entries), f"{kind}[{index!r:.40}] does not exist")
        with self.blaming(f"{kind}[{int(index)}]"):
            yield entries[int(index)]

    def resolve(self, uri: str) -> Path | bytes:
        """The bytes of a data URI, or a path that really lies in the model's folder or in the root."""
        if uri[:5].lower() == "data:":
            header, _, payload = uri.partition(",")
            data = unquote_to_bytes(payload)
            return base64.b64decode(data + b"==") if header.endswith(";base64") else data
        if re.match(r"[A-Za-z][\w+.-]+:", uri):
            raise self.refusal(uri, "is outside the model's folder. No URL is fetched, so copy the file in")
        try:
            file, literal = self._follow(unquote(uri)), self._follow(uri)  # some exporters encode nothing
            if literal and not (file and file.exists()) and literal.exists():
                return literal
        except (OSError, RuntimeError) as fault:  # a name too long, or a loop of links
            raise self.refusal(uri, "can't be followed") from fault
        if not file:
            place = "the model's folder" + f" and {self._root}" * (self._root != self._folder)
            raise self.refusal(uri, f"is outside {place}. Copy it in, or name a wider folder with --root")
        return file

    def _follow(self, name: str) -> Path | None:
        def allowed(path: Path) -> bool:
            return path.is_relative_to(self._folder) or path.is_relative_to(self._root)

        path = Path(name.replace("\\", "/"))
        # An absolute name is judged unseen first: on Windows, merely resolving //host/share calls that host.
        if path.anchor and not allowed(Path(os.path.normpath(path))):
            return None
        path = (self._folder / path).resolve()
        return path if allowed(path) else None

    def refusal(self, uri: str, fault: str) -> FileFormatError:
        return FileFormatError(f"{self.path} refers to {uri!r:.200}, which {fault}.")

    def read(self, file: Path) -> bytes:
        """Reads a file once, however many entries name it."""
        if file not in self._files:
            self._files[file] = file.read_bytes()
            self.budget.bytes += len(self._files[file])
        return self._files[file]


def listed(names: list[str], most: int = 12) -> str:
    """Names from the file, on one line and with nothing that a terminal would obey."""
    shown = [ascii(name)[1:-1][:80] for name in names[:most]]
    return ", ".join(shown) + f" and {len(names) - most} more" * (len(names) > most)


def _parse(text: bytes) -> Json:
    """As lenient as a browser: a name in another encoding does no harm, and a null is a value left out."""
    root: Json = json.loads(
        text.decode(json.detect_encoding(text), "replace"),
        object_pairs_hook=lambda pairs: {key: value for key, value in pairs if value is not None},
    )
    return root


def _cause(fault: Exception) -> str:
    match fault:
        case KeyError():
            return f"{fault} is missing or unknown"
        case TypeError() | AttributeError():
            return "a value in it has the wrong type"
        case ArithmeticError():
            return "a number in it is out of range"
        case json.JSONDecodeError():
            return f"its JSON breaks at line {fault.lineno}, column {fault.colno} ({fault.msg})"
    return str(fault)


def _chunks(data: memoryview) -> tuple[bytes, memoryview]:
    """The JSON and the binary chunk of a .glb. Some exporters pad the JSON with zeros."""
    need(len(data) >= 20, "it is cut off in its header")
    version, end = struct.unpack_from("<II", data, 4)
    need(version == 2, f"its container has version {version}, not 2")
    need(end <= len(data), f"it is cut off at {len(data)} of {end} bytes")
    chunks: dict[bytes, memoryview] = {}
    start = 12
    while start + 8 <= end and len(chunks) < 2:
        size, kind = struct.unpack_from("<I4s", data, start)
        need(start + 8 + size <= end, "a chunk runs past its end")
        chunks[kind] = data[start + 8 : start + 8 + size]
        start += 8 + size
    need(b"JSON" in chunks, "it has no JSON chunk")
    return bytes(chunks[b"JSON"]).rstrip(b"\0"), chunks.get(b"BIN\0", data[:0])
