"""The arrays in a glTF file's buffers, with Draco and meshopt decoded."""

import importlib
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pumice import FileFormatError, UnsupportedError
from pumice.viewer.gltf.document import Document
from pumice.viewer.gltf.extensions import DRACO, MESHOPT
from pumice.viewer.gltf.values import Json, extension, natural, need
from pumice.viewer.scene import Array

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Accessor(NamedTuple):
    stored: Array  # (count, width), which costs nothing where it is a view of a buffer
    normalized: bool = False


class Accessors:
    def __init__(self, document: Document) -> None:
        self._document, self._budget = document, document.budget
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, tuple[memoryview, int]] = {}
        self._accessors: dict[int, Accessor] = {}
        self._draco_meshes: dict[int, tuple[dict[int, Array], Array | None]] = {}

    def __getitem__(self, index: int | Accessor) -> Accessor:
        """An accessor with its sparse values in place. One from `decompressed` stands for itself."""
        if isinstance(index, Accessor):
            return index
        if index not in self._accessors:
            with self._document.entry("accessors", index) as entry:
                self._accessors[index] = Accessor(self._stored(entry), bool(entry.get("normalized")))
        return self._accessors[index]

    def floats(self, index: int | Accessor, rows: Array | slice = slice(None)) -> Array:
        """Some rows as float64, which may hold NaN or infinity."""
        stored, normalized = self[index]
        self._budget.spend(stored.shape[1] * len(stored[rows] if isinstance(rows, slice) else rows))
        with np.errstate(invalid="ignore"):
            values: Array = stored[rows].astype(float)
        if normalized and stored.dtype.kind != "f":
            values = np.maximum(values / np.iinfo(stored.dtype).max, -1)
        return values

    def view(self, index: int) -> tuple[memoryview, int]:
        """A buffer view's bytes, and its stride or 0."""
        if index not in self._views:
            with self._document.entry("bufferViews", index) as view:
                packed = next((name for name in MESHOPT if extension(view, name)), None)
                data = self._meshopt(view, packed) if packed and not self._falls_back(view) else self._range(view)
                self._views[index] = data, natural(view, "byteStride", 0)
        return self._views[index]

    def decompressed(self, primitive: Json) -> Json:
        """The primitive, with what Draco holds in place of its indices and attributes."""
        if not (draco := extension(primitive, DRACO)):
            return primitive
        attributes = dict(primitive["attributes"])
        with self._document.entry("accessors", attributes["POSITION"]) as positions:
            if "bufferView" in positions and DRACO not in self._document.required:
                return primitive
        arrays, faces = self._draco(draco["bufferView"])
        self._budget.spend(len(attributes) + 100 * len(draco["attributes"]))
        for name, unique_id in draco["attributes"].items():
            if name in attributes and (name == "POSITION" or unique_id in arrays):
                with self._document.entry("accessors", attributes[name]) as entry:
                    attributes[name] = Accessor(arrays[unique_id], bool(entry.get("normalized")))
        if faces is None:
            return {key: value for key, value in primitive.items() if key != "indices"} | {"attributes": attributes}
        return primitive | {"attributes": attributes, "indices": Accessor(faces.reshape(-1, 1)), "mode": 4}

    def _stored(self, entry: Json) -> Array:
        dtype = np.dtype(COMPONENTS[entry["componentType"]])
        shape = natural(entry, "count"), WIDTHS[entry["type"]]
        values = self._elements(entry, shape, dtype) if "bufferView" in entry else np.broadcast_to(dtype.type(), shape)
        if sparse := entry.get("sparse"):
            count, where = natural(sparse, "count"), sparse["indices"]
            rows = self._elements(where, (count, 1), np.dtype(COMPONENTS[where["componentType"]]))
            self._budget.spend(values.size + count * shape[1])
            values = values.copy()
            values[rows.ravel()] = self._elements(sparse["values"], (count, shape[1]), dtype)
        return values

    def _elements(self, source: Json, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        data, stride = self.view(source["bufferView"])
        size, offset = shape[1] * dtype.itemsize, natural(source, "byteOffset", 0)
        stride = stride or size
        need(size <= stride <= 1 << 16, f"its stride of {stride} bytes does not suit elements of {size}")
        need(offset + stride * (shape[0] - 1) + size <= len(data), "it runs past the end of its buffer view")
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))

    def _range(self, view: Json) -> memoryview:
        data, start, size = self._buffer(view["buffer"]), natural(view, "byteOffset", 0), natural(view, "byteLength")
        if start + size > len(data):  # most likely a download that broke off, so nothing is shown without it
            raise FileFormatError(
                f"{self._document.path}: a buffer view runs past the end of its buffer, "
                f"which is cut off at {len(data):,} of {start + size:,} bytes."
            )
        return data[start : start + size]

    def _buffer(self, index: int) -> memoryview:
        """All the bytes that there are. Exporters miscount a buffer's padding, so its own length isn't trusted."""
        document = self._document
        if index not in self._buffers:
            with document.entry("buffers", index) as buffer:
                source = document.resolve(buffer["uri"]) if "uri" in buffer or index else document.binary
                if not isinstance(source, bytes | memoryview):
                    if not source.is_file():
                        raise document.refusal(buffer["uri"], "is missing. Put it there, or export as .glb")
                    source = document.read(source)
                self._buffers[index] = memoryview(source)
        return self._buffers[index]

    def _falls_back(self, view: Json) -> bool:
        """Whether to read the plain copy of a compressed view, for want of the decoder."""
        with self._document.entry("buffers", view["buffer"]) as buffer:
            return "uri" in buffer and not find_spec("meshopt")

    def _meshopt(self, view: Json, name: str) -> memoryview:
        packed, meshopt = extension(view, name), self._decoder("meshopt", name)
        data, count, stride = self._range(packed), natural(packed, "count"), natural(packed, "byteStride")
        self._budget.compressed += len(data)
        self._budget.spend((len(data) + count * stride) // 4)
        filter = None if packed.get("filter", "NONE") == "NONE" else packed["filter"]
        try:
            return memoryview(meshopt.decode_gltf_buffer(bytes(data), count, stride, packed["mode"], filter).tobytes())
        except (ValueError, RuntimeError) as fault:
            raise FileFormatError(f"{self._document.path} has damaged meshopt data ({fault}).") from fault

    def _draco(self, index: int) -> tuple[dict[int, Array], Array | None]:
        """The attributes by their ids, and the triangles unless it is a point cloud."""
        if index not in self._draco_meshes:
            draco, (data, _) = self._decoder("DracoPy", DRACO), self.view(index)
            try:
                mesh = draco.decode(bytes(data))
            except Exception as fault:  # it raises plain Exceptions, and whatever numpy makes of its arrays
                raise FileFormatError(f"{self._document.path} has damaged Draco data ({fault}).") from fault
            arrays = {each["unique_id"]: each["data"] for each in mesh.attributes if each["data"] is not None}
            faces = np.asarray(mesh.faces) if isinstance(mesh, draco.DracoMesh) else None
            self._budget.compressed += len(data)
            self._budget.spend(len(data) + sum(each.size for each in (*arrays.values(), faces) if each is not None))
            self._draco_meshes[index] = arrays, faces
        return self._draco_meshes[index]

    def _decoder(self, package: str, name: str) -> ModuleType:
        try:
            return importlib.import_module(package)
        except ImportError:
            raise UnsupportedError(f"{self._document.path} uses {name}, which needs `pip install {package}`.") from None
