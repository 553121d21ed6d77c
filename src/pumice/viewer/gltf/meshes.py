"""glTF primitives, as lists of points, lines or triangles in the viewer's one vertex layout."""

from collections.abc import Sequence

import numpy as np

from pumice.viewer.gltf.document import Document, Json, need
from pumice.viewer.gltf.materials import Placement
from pumice.viewer.scene import VERTEX, Array, Mesh, blank_vertices

POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)


def read_mesh(
    document: Document,
    primitive: Json,
    placements: dict[str, Placement],
    weights: Sequence[float],
    joints: Array | None,
) -> Mesh:
    """One primitive at rest: morphed by `weights`, then moved by the matrices of its `joints`."""
    attributes = primitive["attributes"]
    count = stored = len(document.accessor(attributes["POSITION"]))
    indices = document.accessor(primitive["indices"]).ravel() if "indices" in primitive else None
    used: Array | slice = slice(None)
    if indices is not None:
        need(indices.dtype.kind == "u", "its indices are not unsigned integers")
        need((indices < stored).all(), f"an index points past its {stored} vertices")
        if len(indices) < stored:  # some exporters give every primitive all the vertices of the model
            used, indices = np.unique(indices, return_inverse=True)
            count = len(used)
    document.spend(count * VERTEX.itemsize // 4 + (count if indices is None else len(indices)))

    def attribute(name: str, *widths: int) -> Array:
        values = document.accessor(attributes[name])
        need(len(values) == stored and values.shape[1] in widths, f"its {name} has the wrong type or count")
        values = values[used].astype(np.float32)
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            if weight and name in target:
                shift = document.accessor(target[name])[used]
                values[:, : shift.shape[1]] += weight * shift
        return values

    vertices = blank_vertices(count)
    vertices["position"] = attribute("POSITION", 3)
    if "NORMAL" in attributes:
        vertices["normal"] = attribute("NORMAL", 3)
        if "TANGENT" in attributes:
            vertices["tangent"] = attribute("TANGENT", 4)
    if "COLOR_0" in attributes:
        colors = attribute("COLOR_0", 3, 4)
        vertices["tint"][:, : colors.shape[1]] = colors.clip(0, 1)
    for slot, placement in placements.items():
        if placement.attribute in attributes:
            vertices[f"{slot}_uv"] = attribute(placement.attribute, 2) @ placement.matrix + placement.offset
    if joints is not None:
        need("JOINTS_0" in attributes, "it is skinned and has no JOINTS_0")
        blend = np.zeros((count, 3, 4), np.float32)
        for n in range(sum(name.startswith("JOINTS_") for name in attributes)):
            chosen, shares = attribute(f"JOINTS_{n}", 4).astype(int), attribute(f"WEIGHTS_{n}", 4)
            for joint, share in zip(chosen.T, shares.T, strict=True):
                blend += share[:, None, None] * joints[joint, :3]
        for vectors in vertices["position"], vertices["normal"], vertices["tangent"][:, :3]:
            vectors[:] = np.einsum("nij,nj->ni", blend[:, :, :3], vectors)
        vertices["position"] += blend[:, :, 3]

    order = np.arange(count, dtype="u4") if indices is None else indices.astype("u4")
    topology, elements = _as_list(primitive.get("mode", TRIANGLES), order)
    return Mesh(vertices, elements.ravel(), topology)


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
