"""glTF primitives, as lists of points, lines or triangles in the viewer's one vertex layout."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pumice.viewer.camera import compose
from pumice.viewer.gltf.accessors import Accessors
from pumice.viewer.gltf.document import Document
from pumice.viewer.gltf.materials import Placement
from pumice.viewer.gltf.values import Json, need
from pumice.viewer.scene import VERTEX, Array, Material, Mesh, blank_vertices

POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)
CORNERS = {"point_list": 1, "line_list": 2, "triangle_list": 3}
LARGEST = 1e30  # some exporters write the largest float for no value


class Part(NamedTuple):
    mesh: Mesh
    material: Material
    transform: Array  # to its node, or if it is skinned, to the world
    skinned: bool


class Primitive:
    """One primitive, morphed by `weights`. Only its positions and indices must be sound for it to show."""

    def __init__(self, document: Document, accessors: Accessors, entry: Json, weights: Sequence[float]) -> None:
        self._document, self._accessors = document, accessors
        entry = accessors.decompressed(entry)
        self._attributes = entry["attributes"]
        self._targets = [pair for pair in zip(weights, entry.get("targets", ()), strict=False) if pair[0]]
        self._stored = len(accessors[self._attributes["POSITION"]].stored)
        indices = accessors[entry["indices"]].stored if "indices" in entry else None
        document.budget.spend(6 * (self._stored if indices is None else indices.size))
        need(indices is None or indices.dtype.kind != "f", "its indices are not integers")
        order = np.arange(self._stored, dtype="u4") if indices is None else indices.astype("u4").ravel()
        self._topology, elements = _as_list(entry.get("mode", TRIANGLES), order)
        self._elements = elements.reshape(-1, CORNERS[self._topology])
        self._keep(self._elements < self._stored, "indices past the last vertex")
        self._rows: Array | slice = slice(self._stored)
        self._count = self._stored
        if len(order) < self._stored:  # some exporters give every primitive all the vertices of the model
            used, renumbered = np.unique(self._elements, return_inverse=True)
            self._rows, self._count = used, len(used)
            self._elements = renumbered.astype("u4").reshape(self._elements.shape)
        document.budget.spend(self._count * VERTEX.itemsize // 4)

    def part(self, material: Material, placements: dict[str, Placement], joints: Array | None) -> Part | None:
        """The primitive at rest, moved by the matrices of its `joints`. None if nothing of it can be drawn."""
        positions, sound = self._attribute("POSITION", 3)
        self._keep(sound[self._elements], "positions that are not finite")
        if not len(self._elements):
            return None
        positions[~sound] = positions[self._elements[0, 0]]  # so that they don't count in the framing
        vertices = blank_vertices(self._count)
        self._shade(vertices, placements)
        skinned = False
        if joints is not None:
            with self._document.optional("skin"):
                blend = self._blend(joints)
                positions = np.einsum("nij,nj->ni", blend[:, :, :3], positions) + blend[:, :, 3]
                for vectors in vertices["normal"], vertices["tangent"][:, :3]:
                    vectors[:] = np.einsum("nij,nj->ni", blend[:, :, :3], vectors)
                skinned = True
        # The GPU has 32 bits, so a small mesh far from its origin would fall apart there.
        low, high = positions.min(0), positions.max(0)
        origin = low if abs(low).max() > 100 * (high - low).max() else np.zeros(3)
        vertices["position"] = positions - origin
        if self._topology != "triangle_list" and not vertices["normal"].any():
            material = replace(material, unlit=True)
        return Part(Mesh(vertices, self._elements.ravel(), self._topology), material, compose(origin), skinned)

    def _keep(self, sound: Array, fault: str) -> None:
        """Drops the points, lines or triangles with a corner that is not sound."""
        if not sound.all():
            self._elements = self._elements[sound.all(1)]
            self._document.ignore(fault)

    def _attribute(self, name: str, width: int) -> tuple[Array, Array]:
        """Its first columns, morphed, and which rows are finite. The other rows are zero."""
        stored = self._accessors[self._attributes[name]].stored
        need(len(stored) >= self._stored and stored.shape[1] >= width, f"its {name} has the wrong type or count")
        values = self._accessors.floats(self._attributes[name], self._rows)[:, :width]
        for weight, target in self._targets:
            self._document.budget.spend(100)
            if name in target:
                with self._document.optional("morph target"), np.errstate(all="ignore"):
                    shift = self._accessors.floats(target[name], self._rows)[:, :width]
                    values[:, : shift.shape[1]] += weight * np.where(abs(shift) < LARGEST, shift, 0)
        sound = (abs(values) < LARGEST).all(1)
        values[~sound] = 0
        return values, sound

    def _repaired(self, name: str, width: int, stand_in: float = 0) -> Array:
        values, sound = self._attribute(name, width)
        if not sound.all():
            values[~sound] = stand_in
            self._document.ignore(f"{name} values that are not finite")
        return values

    def _shade(self, vertices: Array, placements: dict[str, Placement]) -> None:
        """Fills in all but the positions. The shader derives normals and tangents that are left at zero."""
        attributes, optional = self._attributes, self._document.optional
        if "NORMAL" in attributes:
            with optional("NORMAL"):
                vertices["normal"] = self._repaired("NORMAL", 3)
        if "NORMAL" in attributes and "TANGENT" in attributes:
            with optional("TANGENT"):
                tangents, _ = self._attribute("TANGENT", 4)
                need(tangents[:, :3].any(1).all() and tangents[:, 3].all(), "one is zero, or not finite")
                vertices["tangent"] = tangents
        if "COLOR_0" in attributes:
            with optional("COLOR_0"):
                stored, normalized = self._accessors[attributes["COLOR_0"]]
                full = 1 if normalized or stored.dtype.kind == "f" else np.iinfo(stored.dtype).max  # a forgotten flag
                colors = self._repaired("COLOR_0", 4 if stored.shape[1] == 4 else 3, stand_in=full)
                vertices["tint"][:, : colors.shape[1]] = (colors / full).clip(0, 1)
        for name in dict.fromkeys(each.attribute for each in placements.values() if each.attribute in attributes):
            with optional(name):
                coordinates = self._repaired(name, 2)
                for slot, placement in placements.items():
                    if placement.attribute == name:
                        vertices[f"{slot}_uv"] = coordinates @ placement.matrix + placement.offset

    def _blend(self, joints: Array) -> Array:
        """Each vertex's matrix. Its weights are scaled to sum to 1, and with none it follows its first joint."""
        blend, total = np.zeros((self._count, 3, 4)), np.zeros(self._count)
        first = self._attribute("JOINTS_0", 4)[0][:, 0].clip(0, len(joints) - 1).astype(int)
        for n in itertools.takewhile(lambda n: f"JOINTS_{n}" in self._attributes, itertools.count()):
            self._document.budget.spend(1000 + 12 * self._count)
            (chosen, _), weights = self._attribute(f"JOINTS_{n}", 4), self._repaired(f"WEIGHTS_{n}", 4).clip(0)
            known = (chosen >= 0) & (chosen < len(joints))
            if weights[~known].any():
                self._document.ignore("weights of joints that the skin lacks")
            for joint, weight in zip(np.where(known, chosen, 0).astype(int).T, (weights * known).T, strict=True):
                blend += weight[:, None, None] * joints[joint, :3]
                total += weight
        loose = total == 0
        blend[loose], total[loose] = joints[first[loose], :3], 1
        blend /= total[:, None, None]
        return blend


def _as_list(mode: int, i: Array) -> tuple[str, Array]:
    """Vulkan has no line loops, and some devices no fans, so every mode becomes a plain list."""
    if mode == POINTS:
        return "point_list", i
    if mode == LINES:
        return "line_list", i[: len(i) // 2 * 2]
    if mode == LINE_LOOP:
        return "line_list", np.column_stack([i, np.roll(i, -1)])
    if mode == LINE_STRIP:
        return "line_list", np.column_stack([i[:-1], i[1:]])
    if mode == TRIANGLES:
        return "triangle_list", i[: len(i) // 3 * 3]
    if mode == TRIANGLE_STRIP:
        triangles = np.column_stack([i[:-2], i[1:-1], i[2:]])
        triangles[1::2] = triangles[1::2, ::-1]  # every other one is wound backwards
        return "triangle_list", triangles
    if mode == TRIANGLE_FAN:
        return "triangle_list", np.column_stack([i[1:-1], i[2:], i[:1].repeat(len(i[2:]))])
    raise ValueError(f"its mode is {mode!r}")
