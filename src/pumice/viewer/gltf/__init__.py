"""Reads glTF 2.0 into the viewer's shapes."""

from pathlib import Path

from pumice.viewer.gltf.document import listed
from pumice.viewer.gltf.nodes import read

__all__ = ["describe", "is_model", "read"]


def is_model(path: Path) -> bool:
    return path.suffix.lower() in (".gltf", ".glb")


def describe(path: Path, root: Path | None = None) -> str:
    """A few lines about what the viewer would draw."""
    ignored: list[str] = []
    shapes = read(path, root, ignored.append)
    pictures = {map.picture.source for shape in shapes for map in shape.material.maps.values()}
    rows = {
        "shapes": len(shapes),
        "vertices": sum(len(shape.mesh.vertices) for shape in shapes),
        "triangles": sum(len(shape.mesh.indices) // 3 for shape in shapes if shape.mesh.topology == "triangle_list"),
        "materials": len({shape.material for shape in shapes}),
        "images": len(pictures),
    }
    lines = [str(path), *(f"  {name:<9} {count:,}" for name, count in rows.items())]
    if missing := sorted(each.name for each in pictures if isinstance(each, Path) and not each.is_file()):
        lines.append(f"  missing   {listed(missing)}")
    return "\n".join(lines + [f"  ignored   {parts}" for parts in ignored])
