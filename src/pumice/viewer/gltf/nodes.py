"""The glTF node tree, flattened into shapes."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from pumice import FileFormatError, UsageError
from pumice.viewer.camera import compose
from pumice.viewer.gltf.accessors import Accessors
from pumice.viewer.gltf.document import Document, listed
from pumice.viewer.gltf.materials import Materials
from pumice.viewer.gltf.meshes import Part, Primitive
from pumice.viewer.gltf.values import Json, extension, need, numbers
from pumice.viewer.scene import Array, Shape

PRIMITIVE_COST = 2000  # reading one takes as long as so many numbers, however small it is


def read(path: Path, root: Path | None = None, report: Callable[[str], object] = lambda parts: None) -> list[Shape]:
    """The shapes of a .gltf or .glb file's default scene, at rest.

    Its URIs may lead into `root` as well as its own folder. If parts of it are ignored, `report` gets a line of them.
    """
    if root and not root.is_dir():
        raise UsageError(f"The root {root} is not a folder.")
    document = Document(path, root)
    with document.blaming("the scene"):
        shapes = _Tree(document).shapes()
    ignored = listed(list(document.ignored))
    if not shapes:
        raise FileFormatError(f"{path} has no geometry to show{f' without {ignored}' if ignored else ''}.")
    if ignored:
        report(ignored)
    return shapes


class _Tree:
    def __init__(self, document: Document) -> None:
        self._document, self._accessors = document, Accessors(document)
        self._materials = Materials(document, self._accessors)
        self._meshes: dict[object, list[Part]] = {}
        self._skins: dict[int, Array | None] = {}
        self._world: dict[int, Array] = {}  # each node's matrix

        nodes = range(len(document.json.get("nodes", ())))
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
            if index in self._world:
                self._document.ignore("a node's second parent")
                continue
            with self._document.entry("nodes", index) as node:
                self._world[index] = parent @ _local_matrix(node)
            pending += [(child, self._world[index]) for child in self._children(index)]

    def shapes(self) -> list[Shape]:
        json = self._document.json
        if not self._world:  # a library of meshes
            meshes = range(len(json.get("meshes", ())))
            return [shape for index in meshes for shape in self._node_shapes({"mesh": index}, np.eye(4))]
        pending, seen = self._roots, set()
        if json.get("scenes"):
            with self._document.entry("scenes", json.get("scene", 0)) as scene:
                pending = list(scene.get("nodes", ()))
        shapes: list[Shape] = []
        for index in pending:  # it grows as we go
            if index not in seen:  # some exporters list children in the scene too
                seen.add(index)
                with self._document.entry("nodes", index) as node:
                    if extension(node, "KHR_node_visibility").get("visible", True):
                        pending += node.get("children", ())
                        shapes += self._node_shapes(node, self._world[index])
        return shapes

    def _node_shapes(self, node: Json, world: Array) -> Iterator[Shape]:
        if "mesh" not in node:
            return
        parts = self._parts(node)
        instancing = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        columns = {name: instancing[name] for name in ("TRANSLATION", "ROTATION", "SCALE") if name in instancing}
        count = min((len(self._accessors[index].stored) for index in columns.values()), default=1)
        self._document.budget.spend(0, shapes=count * max(len(parts), 1))
        instances = np.eye(4)[None]
        if columns:
            rows = {name.lower(): self._accessors.floats(index, slice(count)) for name, index in columns.items()}
            sound = np.isfinite(np.hstack(list(rows.values()))).all(1)
            if not sound.all():
                self._document.ignore("instances that are not finite")
            instances = compose(**{name: values[sound] for name, values in rows.items()})
        placed = world @ instances
        for part in parts:
            transforms = (instances if part.skinned else placed) @ part.transform  # the joints alone place a skin
            need((abs(transforms) < 1e100).all(), "its transform is out of range")
            yield from (Shape(part.mesh, part.material, transform) for transform in transforms)

    def _parts(self, node: Json) -> list[Part]:
        """The primitives of a node's mesh, shared with the other nodes that pose it alike."""
        key = node["mesh"], node.get("skin"), tuple(node.get("weights", ()))
        if key not in self._meshes:
            joints = self._joints(node["skin"]) if "skin" in node else None
            parts = self._meshes[key] = []
            with self._document.entry("meshes", node["mesh"]) as mesh:
                weights = node.get("weights", mesh.get("weights", ()))
                for entry in mesh.get("primitives", ()):
                    self._document.budget.spend(PRIMITIVE_COST + len(entry.get("targets", ())))
                    if "POSITION" in entry.get("attributes", ()):
                        primitive = Primitive(self._document, self._accessors, entry, weights)
                        if part := primitive.part(*self._materials[entry.get("material")], joints):
                            parts.append(part)
        return self._meshes[key]

    def _joints(self, index: int) -> Array | None:
        if index not in self._skins:
            self._skins[index] = None
            with self._document.optional("skin"), self._document.entry("skins", index) as skin:
                joints = np.array([self._world[joint] for joint in skin["joints"]])
                if "inverseBindMatrices" in skin:
                    columns = self._accessors.floats(skin["inverseBindMatrices"], slice(len(joints)))
                    joints = joints @ columns.reshape(len(joints), 4, 4).transpose(0, 2, 1)
                need(len(joints) and (abs(joints) < 1e30).all(), "its matrices are missing or not finite")
                self._skins[index] = joints
        return self._skins[index]


def _local_matrix(node: Json) -> Array:
    if "matrix" in node:
        return np.reshape(numbers(node, "matrix", *[0] * 16), (4, 4)).T
    if node.keys().isdisjoint(["translation", "rotation", "scale"]):
        return np.eye(4)
    translation, scale = numbers(node, "translation", 0, 0, 0), numbers(node, "scale", 1, 1, 1)
    return compose(translation, numbers(node, "rotation", 0, 0, 0, 1), scale)
