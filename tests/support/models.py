"""Builds small glTF files."""

import base64
import io
import json
import struct

import numpy as np
from PIL import Image

COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
SQUARE = np.array([(-1, 1, 0), (-1, -1, 0), (1, 1, 0), (1, -1, 0)], "f4")  # a strip that faces +z
SQUARE_UV = np.array([(0, 0), (0, 1), (1, 0), (1, 1)], "f4")


def png(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(np.array(pixels, np.uint8)).save(file, kind, **options)
    return file.getvalue()


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


class Model:
    def __init__(self):
        self.json = {"asset": {"version": "2.0"}}
        self.binary = b""

    def add(self, kind, **entry):
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def view(self, data, **extra):
        start, self.binary = len(self.binary), self.binary + data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **extra)

    def accessor(self, array, **extra):
        if isinstance(array, int):
            return array
        array = array.reshape(len(array), -1)
        entry = {"componentType": COMPONENTS[array.dtype.str[1:]], "count": len(array), "type": TYPES[array.shape[1]]}
        return self.add("accessors", **{"bufferView": self.view(array.tobytes())} | entry | extra)

    def texture(self, pixels, **sampler):
        """From pixels, or from a file's bytes."""
        image = self.add("images", bufferView=self.view(pixels if isinstance(pixels, bytes) else png(pixels)))
        return {
            "index": self.add("textures", source=image, sampler=self.add("samplers", **{"magFilter": 9728} | sampler))
        }

    def mesh(self, material=None, indices=None, mode=5, targets=(), **attributes):
        """A square, unless the attributes say otherwise."""
        attributes = {"POSITION": SQUARE} | attributes
        primitive = {"attributes": {name: self.accessor(array) for name, array in attributes.items()}, "mode": mode}
        if material is not None:
            primitive["material"] = self.add("materials", **material)
        if indices is not None:
            primitive["indices"] = self.accessor(indices)
        if targets:
            primitive["targets"] = [{"POSITION": self.accessor(shift)} for shift in targets]
        return self.add("meshes", primitives=[primitive])

    def save(self, path, uri=None):
        buffer = {"byteLength": len(self.binary)}
        if path.suffix == ".gltf":
            buffer["uri"] = uri or data_uri(self.binary)
        text = json.dumps(self.json | {"buffers": [buffer, *self.json.get("buffers", ())]}, indent=1).encode()
        if path.suffix == ".glb":
            text += b" " * (-len(text) % 4)
            body = (
                struct.pack("<I4s", len(text), b"JSON")
                + text
                + struct.pack("<I4s", len(self.binary), b"BIN")
                + self.binary
            )
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body
        path.write_bytes(text)
        return path
