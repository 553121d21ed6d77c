"""What the renderer draws, as plain data. Nothing here needs a GPU. The world is right-handed, with y up."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pumice.viewer.camera import Orbit

Array: TypeAlias = NDArray[Any]
Color: TypeAlias = tuple[float, float, float]

SLOTS = ("color", "surface", "normal", "occlusion", "emissive")  # a material's maps, in the order of material.glsl

# Each map has coordinates of its own, so UV sets and texture transforms are settled before the GPU sees them.
# A zero normal or tangent asks the shader to derive one.
VERTEX = np.dtype(
    [("position", "f4", 3), ("normal", "f4", 3), ("tangent", "f4", 4), ("tint", "f4", 4)]
    + [(f"{slot}_uv", "f4", 2) for slot in SLOTS]
)


@dataclass(eq=False)
class Mesh:
    vertices: Array  # of VERTEX
    indices: Array  # of uint32
    topology: str = "triangle_list"

    @cached_property
    def centre(self) -> Array:
        positions = self.vertices["position"]
        return np.array([*(positions.min(0) / 2 + positions.max(0) / 2), 1], float)


@dataclass(eq=False)
class Picture:
    """Something for `gpu.stream`: a file, a file's bytes, or a function that paints an array."""

    name: str
    source: Path | bytes | Callable[[], Array]
    srgb: bool = True
    upright: bool = True  # turned as its EXIF data says
    max_side: float = math.inf  # larger mips are let go


@dataclass(frozen=True)
class Map:
    picture: Picture
    sampler: dict[str, Any] = field(default_factory=dict)  # arguments of `gpu.sampler`


@dataclass(eq=False)
class Material:
    """glTF's metallic-roughness material, or its older specular-glossiness one."""

    color: tuple[float, ...] = (1, 1, 1, 1)
    emissive: tuple[float, ...] = (0, 0, 0)
    specular: tuple[float, ...] = (1, 1, 1)  # in place of `metallic`, with `specular_glossiness`
    metallic: float = 0
    roughness: float = 1
    normal_scale: float = 1
    occlusion_strength: float = 1
    cutoff: float = 0  # alpha below this makes a hole
    specular_glossiness: bool = False
    blend: bool = False
    double_sided: bool = False
    unlit: bool = False
    printed: bool = False  # its pictures are cropped square and laid over white
    maps: dict[str, Map] = field(default_factory=dict)  # by slot


@dataclass(eq=False)
class Shape:
    mesh: Mesh
    material: Material
    transform: Array  # 4×4, from the mesh to the world
    casts_shadow: bool = True


@dataclass
class Lighting:
    """The `lighting` block of the shaders. Colours are linear."""

    sun_direction: tuple[float, float, float]  # towards the sun
    sun_color: Color
    sky_color: Color
    lamp_position: tuple[float, float, float] = (0, 0, 0)
    lamp_color: Color = (0, 0, 0)
    haze: tuple[float, float] = (1e6, 2e6)  # shapes fade into the backdrop between these distances from the y axis


@dataclass
class Scene:
    shapes: list[Shape]
    camera: Orbit
    lighting: Lighting
    radius: float  # of a ball around the origin that holds all that casts a shadow
    backdrop: tuple[Color, Color]  # at the top and the bottom of the picture
    bloom: float

    @property
    def pictures(self) -> list[Picture]:
        return list(dict.fromkeys(map.picture for shape in self.shapes for map in shape.material.maps.values()))


def blank_vertices(count: int) -> Array:
    vertices = np.zeros(count, VERTEX)
    vertices["tint"] = 1
    return vertices


def floor(material: Material, height: float, reach: float) -> Shape:
    """A square that catches shadows, and can be seen through from below."""
    vertices = blank_vertices(4)
    vertices["position"] = [(x * reach, height, z * reach) for x in (-1, 1) for z in (-1, 1)]
    vertices["normal"] = (0, 1, 0)
    return Shape(Mesh(vertices, np.array([0, 1, 2, 2, 1, 3], np.uint32)), material, np.eye(4), casts_shadow=False)
