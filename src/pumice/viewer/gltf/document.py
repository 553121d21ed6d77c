"""A glTF file's JSON, and the bytes and arrays that it points to.

The JSON is not checked up front. Code reads it plainly inside `with document.entry(kind, index)`, and whatever goes
wrong in there becomes a FileFormatError that names the entry.
"""

import base64
import json
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from pumice import Error, FileFormatError, UnsupportedError
from pumice.viewer.scene import Array

Json: TypeAlias = dict[str, Any]

IMAGE_EXTENSIONS = ("KHR_texture_basisu", "EXT_texture_webp", "MSFT_texture_dds")
EXTENSIONS = {
    *IMAGE_EXTENSIONS,
    "EXT_mesh_gpu_instancing",
    "KHR_materials_emissive_strength",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
}
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
MAX_NUMBERS = 1 << 30  # in all accessors and vertices together; a few bytes of JSON can ask for any number


def need(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def natural(entry: Json, key: str, default: int | None = None) -> int:
    """A count, a size or an offset."""
    value = entry[key] if default is None else entry.get(key, default)
    need(isinstance(value, int | float) and value >= 0 and value == int(value), f"its {key} is {value!r}")
    return int(value)


def numbers(entry: Json, key: str, *default: float) -> tuple[float, ...]:
    """As many finite numbers as the default has."""
    values = np.array(entry.get(key, default), float).ravel()
    need(len(values) == len(default) and (abs(values) < 1e38).all(), f"its {key} is {entry.get(key)!r:.80}")
    return tuple(values.tolist())


def extension(entry: Json, name: str) -> Json:
    return {**entry.get("extensions", {}).get(name, {})}


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._buffers: dict[int, memoryview] = {}
        self._accessors: dict[int, Array] = {}
        self._numbers = 0
        if not path.is_file():
            raise FileFormatError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        data = memoryview(path.read_bytes())
        with self.blaming("the file"):
            need(data, "it is empty")
            head = bytes(data[:40])
            need(not head.startswith(b"version https://git-lfs"), "it is a Git LFS pointer. Run git lfs pull")
            text, self._binary = _chunks(data) if head.startswith(b"glTF") else (data, memoryview(b""))
            self.root: Json = json.loads(bytes(text))
            asset = self.root["asset"]
            version = str(asset.get("minVersion", asset["version"]))
            lacking = sorted(map(str, set(self.root.get("extensionsRequired", ())) - EXTENSIONS))
        if not version.startswith("2.0" if "minVersion" in asset else "2."):
            raise UnsupportedError(f"{path} is glTF {version}. Export it as glTF 2.0.")
        if lacking:
            raise UnsupportedError(f"{path} requires {', '.join(lacking)}, which the viewer lacks. Export it without.")

    @contextmanager
    def blaming(self, place: str) -> Iterator[None]:
        try:
            with np.errstate(divide="raise", over="raise", invalid="raise"):
                yield
        except Error:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as fault:
            raise FileFormatError(f"{self.path}: {place} is not valid glTF: {_cause(fault)}.") from fault

    @contextmanager
    def entry(self, kind: str, index: Any) -> Iterator[Json]:
        entries = self.root.get(kind, ())
        need(index in range(len(entries)), f"{kind}[{index!r}] does not exist")
        with self.blaming(f"{kind}[{index}]"):
            yield entries[int(index)]

    def resolve(self, uri: str) -> Path | bytes:
        """The bytes of a data URI, or a file that really lies in the model's folder."""
        if uri[:5].lower() == "data:":
            header, _, payload = uri.partition(",")
            data = unquote_to_bytes(payload)
            return base64.b64decode(data + b"==") if header.endswith(";base64") else data
        folder = self.path.parent.resolve()
        name = unquote(uri).replace("\\", "/")
        try:
            # An absolute name is refused unseen: on Windows, merely resolving //host/share calls that host.
            relative = not re.match(r"/|[A-Za-z][\w+.-]*:", name)
            inside = relative and (file := (folder / name).resolve()).is_relative_to(folder)
            if inside and file.is_file():
                return file
        except (OSError, RuntimeError) as fault:  # a name too long, or a loop of links
            raise FileFormatError(f"{self.path} refers to {uri!r:.200}, which cannot be followed.") from fault
        fault_and_fix = "is missing. Put it there" if inside else "is outside the model's folder. Copy it in"
        raise FileFormatError(f"{self.path} refers to {uri!r}, which {fault_and_fix}, or export as .glb.")

    def buffer(self, index: int) -> memoryview:
        with self.entry("buffers", index) as buffer:
            if index not in self._buffers:
                source = self.resolve(buffer["uri"]) if "uri" in buffer or index else self._binary
                data = memoryview(source.read_bytes() if isinstance(source, Path) else source)
                size = natural(buffer, "byteLength")
                need(size <= len(data), f"it is cut off at {len(data)} of {size} bytes")
                self._buffers[index] = data[:size]
            return self._buffers[index]

    def view(self, index: int) -> tuple[memoryview, int]:
        """A buffer view's bytes, and its stride or 0."""
        with self.entry("bufferViews", index) as view:
            data, start, size = self.buffer(view["buffer"]), natural(view, "byteOffset", 0), natural(view, "byteLength")
            need(start + size <= len(data), "it runs past the end of its buffer")
            return data[start : start + size], natural(view, "byteStride", 0)

    def spend(self, numbers: int) -> None:
        self._numbers += numbers
        need(self._numbers <= MAX_NUMBERS, f"it takes the model past the limit of {MAX_NUMBERS:,} numbers")

    def accessor(self, index: int) -> Array:
        """An accessor as (count, width), with sparse values in place and normalised integers as floats."""
        with self.entry("accessors", index) as accessor:
            if index in self._accessors:
                return self._accessors[index]
            dtype = np.dtype(COMPONENTS[accessor["componentType"]])
            shape = natural(accessor, "count"), WIDTHS[accessor["type"]]
            self.spend(shape[0] * shape[1])
            values = self._elements(accessor, shape, dtype) if "bufferView" in accessor else np.zeros(shape, dtype)
            if sparse := accessor.get("sparse"):
                count, where = natural(sparse, "count"), sparse["indices"]
                rows = self._elements(where, (count, 1), np.dtype(COMPONENTS[where["componentType"]]))
                values = values.copy()
                values[rows.ravel()] = self._elements(sparse["values"], (count, shape[1]), dtype)
            if dtype.kind == "f":
                need(np.isfinite(values).all(), "it holds NaN or infinity")
            elif accessor.get("normalized"):
                values = np.maximum(values / np.float32(np.iinfo(dtype).max), -1)
            self._accessors[index] = values
            return values

    def _elements(self, source: Json, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        data, stride = self.view(source["bufferView"])
        size, offset = shape[1] * dtype.itemsize, natural(source, "byteOffset", 0)
        stride = stride or size
        need(size <= stride <= 252, f"its stride of {stride} bytes does not suit elements of {size}")
        need(offset + stride * (shape[0] - 1) + size <= len(data), "it runs past the end of its buffer view")
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))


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
        case UnicodeDecodeError():
            return f"it is neither GLB nor text in UTF-8 (byte {fault.start})"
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
