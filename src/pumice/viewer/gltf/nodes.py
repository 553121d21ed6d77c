"""The glTF node tree, flattened into shapes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pumice import FileFormatError
from pumice.viewer.camera import compose
from pumice.viewer.gltf.document import Document, Json, extension, need, numbers
from pumice.viewer.gltf.materials import Materials
from pumice.viewer.gltf.meshes import read_mesh
from pumice.viewer.scene import Array, Material, Mesh, Shape

MAX_SHAPES = 1_000_000


def read(path: Path) -> list[Shape]:
    """The shapes of a .gltf or .glb file's default scene, at rest."""
    document = Document(path)
    with document.blaming("the scene"):
        shapes = _Tree(document).shapes()
    if not shapes:
        raise FileFormatError(f"{path} has no geometry to show.")
    return shapes


class _Tree:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._materials = Materials(document)
        self._meshes: dict[object, list[tuple[Mesh, Material]]] = {}
        self._world: dict[int, Array] = {}  # each node's matrix
        self._shape_count = 0

        nodes = range(len(document.root.get("nodes", ())))
        children = {child for node in nodes for child in self._children(node)}
        self._roots = [node for node in nodes if node not in children]
        self._place(self._roots)
        need(len(self._world) == len(nodes), "its nodes form a cycle")

    def _children(self, index: int) -> list[int]:
        with self._document.entry("nodes", index) as node:
            return list(node.get("children", ()))

    def _place(self, roots: list[int]) -> None:
        pending = [(root, np.eye(4)) for root in roots]  # not recursion: real skeletons can be very deep
        while pending:
            index, parent = pending.pop()
            with self._document.entry("nodes", index) as node:
                need(index not in self._world, "it has two parents or is part of a cycle")
                self._world[index] = parent @ _local_matrix(node)
            pending += [(child, self._world[index]) for child in self._children(index)]

    def shapes(self) -> list[Shape]:
        root = self._document.root
        if not self._world:  # a library of meshes
            parts = [part for index in range(len(root.get("meshes", ()))) for part in self._parts({"mesh": index})]
            return [Shape(*part, np.eye(4)) for part in parts]
        visible = self._roots
        if root.get("scenes"):
            with self._document.entry("scenes", root.get("scene", 0)) as scene:
                visible = list(dict.fromkeys(scene.get("nodes", ())))
        shapes: list[Shape] = []
        for index in visible:  # it grows as we go
            with self._document.entry("nodes", index) as node:
                if extension(node, "KHR_node_visibility").get("visible", True):
                    visible += node.get("children", ())
                    shapes += self._node_shapes(node, self._world[index])
        return shapes

    def _node_shapes(self, node: Json, world: Array) -> Iterator[Shape]:
        if "mesh" not in node:
            return
        if "skin" in node:
            world = np.eye(4)  # the joints alone place a skinned mesh
        parts = self._parts(node)
        instancing = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        columns = {
            name.lower(): self._document.accessor(instancing[name])
            for name in ("TRANSLATION", "ROTATION", "SCALE")
            if name in instancing
        }
        count = min(map(len, columns.values()), default=1)
        self._shape_count += count * max(len(parts), 1)
        need(self._shape_count <= MAX_SHAPES, f"it takes the model past the limit of {MAX_SHAPES:,} shapes")
        for i in range(count):
            matrix = world @ compose(**{name: column[i] for name, column in columns.items()})
            yield from (Shape(*part, matrix) for part in parts)

    def _parts(self, node: Json) -> list[tuple[Mesh, Material]]:
        """The primitives of a node's mesh, shared with the other nodes that pose it alike."""
        key = node["mesh"], node.get("skin"), tuple(node.get("weights", ()))
        if key not in self._meshes:
            joints = self._joints(node["skin"]) if "skin" in node else None
            parts = self._meshes[key] = []
            with self._document.entry("meshes", node["mesh"]) as entry:
                weights = node.get("weights", entry.get("weights", ()))
                for primitive in entry["primitives"]:
                    if "POSITION" in primitive["attributes"]:
                        material, placements = self._materials[primitive.get("material")]
                        mesh = read_mesh(self._document, primitive, placements, weights, joints)
                        if mesh.topology != "triangle_list" and "NORMAL" not in primitive["attributes"]:
                            material = replace(material, unlit=True)
                        if len(mesh.indices):
                            parts.append((mesh, material))
        return self._meshes[key]

    def _joints(self, index: int) -> Array:
        with self._document.entry("skins", index) as skin:
            joints = np.array([self._world[joint] for joint in skin["joints"]])
            if "inverseBindMatrices" in skin:
                columns = self._document.accessor(skin["inverseBindMatrices"])[: len(joints)]
                joints = joints @ columns.reshape(len(joints), 4, 4).transpose(0, 2, 1)
            return joints


def _local_matrix(node: Json) -> Array:
    if "matrix" in node:
        return np.reshape(numbers(node, "matrix", *[0] * 16), (4, 4)).T
    translation, scale = numbers(node, "translation", 0, 0, 0), numbers(node, "scale", 1, 1, 1)
    return compose(translation, numbers(node, "rotation", 0, 0, 0, 1), scale)
