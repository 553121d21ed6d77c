"""glTF primitives, as lists of points, lines or triangles in the viewer's one vertex layout."""

from collections.abc import Sequence

import numpy as np

from pumice.viewer.gltf.document import Document, Json, need
from pumice.viewer.gltf.materials import Placement
from pumice.viewer.scene import Array, Mesh, blank_vertices


def read_mesh(
    document: Document,
    primitive: Json,
    placements: dict[str, Placement],
    weights: Sequence[float],
    joints: Array | None,
) -> Mesh:
    """One primitive at rest: morphed by `weights`, then moved by the matrices of its `joints`."""
    attributes = primitive["attributes"]
    count = len(document.accessor(attributes["POSITION"]))

    def attribute(name: str, *widths: int) -> Array:
        values = document.accessor(attributes[name]).astype(np.float32)
        need(len(values) == count and values.shape[1] in widths, f"its {name} has the wrong type or count")
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            if weight and name in target:
                shift = document.accessor(target[name])
                values[:, : shift.shape[1]] += weight * shift
        return values

    positions = attribute("POSITION", 3)
    vertices = blank_vertices(count)
    vertices["position"] = positions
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
        blend = np.zeros((count, 3, 4), np.float32)
        for n in range(sum(name.startswith("JOINTS_") for name in attributes)):
            chosen, shares = attribute(f"JOINTS_{n}", 4).astype(int), attribute(f"WEIGHTS_{n}", 4)
            for joint, share in zip(chosen.T, shares.T, strict=True):
                blend += share[:, None, None] * joints[joint, :3]
        for vectors in vertices["position"], vertices["normal"], vertices["tangent"][:, :3]:
            vectors[:] = np.einsum("nij,nj->ni", blend[:, :, :3], vectors)
        vertices["position"] += blend[:, :, 3]

    indices = (
        document.accessor(primitive["indices"]).ravel() if "indices" in primitive else np.arange(count, dtype="u4")
    )
    need(indices.dtype.kind == "u", "its indices are not unsigned integers")
    need((indices < count).all(), f"an index points past its {count} vertices")
    topology, elements = _as_list(primitive.get("mode", 4), indices.astype(np.uint32))
    return Mesh(vertices, elements.ravel(), topology)


def _as_list(mode: int, i: Array) -> tuple[str, Array]:
    """Vulkan has no line loops, and some devices no fans, so every mode becomes a plain list."""
    match mode:
        case 0:
            return "point_list", i
        case 1:
            return "line_list", i[: len(i) // 2 * 2]
        case 2:
            return "line_list", np.column_stack([i, np.roll(i, -1)])
        case 3:
            return "line_list", np.column_stack([i[:-1], i[1:]])
        case 4:
            return "triangle_list", i[: len(i) // 3 * 3]
        case 5:
            triangles = np.column_stack([i[:-2], i[1:-1], i[2:]])
            triangles[1::2] = triangles[1::2, ::-1]  # every other one is wound backwards
            return "triangle_list", triangles
        case 6:
            return "triangle_list", np.column_stack([i[1:-1], i[2:], i[:1].repeat(len(i[2:]))])
    raise ValueError(f"its mode is {mode!r}")
