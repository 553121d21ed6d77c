"""The demo: a crater of tiled cubes, with embers rising from it."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pumice.viewer import tiles
from pumice.viewer.camera import Orbit
from pumice.viewer.scene import (
    Array,
    Lighting,
    Map,
    Material,
    Mesh,
    Picture,
    Scene,
    Shape,
    blank_vertices,
    compose,
    floor,
)

TILES = 200
REACH = 15  # cubes from the middle to the edge
SAMPLER = {"mip_filter": "linear"}

# A tile's ground and its two inks, from the hot middle outwards.
GLAZES = [
    ("f2a03d", "fff0c9", "d8452b"),
    ("e2552f", "ffd9a0", "7e1f2b"),
    ("f4e4c8", "dd5a35", "e9a23b"),
    ("f0e6d2", "1f7a80", "e2683c"),
    ("2a9691", "e9ecd9", "f0b04a"),
    ("17657a", "7fcdc0", "f0e6d2"),
    ("153f63", "3590a5", "e8b65c"),
    ("152b4e", "2b6590", "7fb9c4"),
]


def field(files: Sequence[Path]) -> Scene:
    """The pictures in those files on cubes, or generated tiles if there are none."""
    chance = random.Random(7)  # its `random()` gives the same numbers in every Python
    pictures = [Picture(file.name, file) for file in files] or [_tile(n, chance) for n in range(TILES)]
    materials = [Material(roughness=0.35, printed=True, maps={"color": Map(picture, SAMPLER)}) for picture in pictures]
    cube = _rounded_cube()

    span = range(-REACH, REACH + 1)
    cells = sorted((math.hypot(x, z), x, z) for x in span for z in span if math.hypot(x, z) < REACH)
    shapes = []
    for n, (r, x, z) in enumerate(cells):
        rim = 2.0 * math.exp(-(((r - 4.6) / 2.6) ** 2)) * (1 - 0.55 * math.cos(math.atan2(x, z) - 0.75))
        height = rim + 0.35 * math.sin(0.55 * x + 1) * math.cos(0.5 * z) + 0.55 * chance.random()
        material = materials[n % len(files) if files else n * TILES // len(cells)]
        shapes += [Shape(cube, material, compose((x, y, z), scale=0.95)) for y in np.arange(height, -0.5, -0.97)]

    for n in range(18):
        rise, turn = n / 17, 2.4 * n
        radius = 0.3 + 2.6 * math.sqrt(rise) if n else 0
        place = radius * math.sin(turn), 3.4 + 2.8 * rise * chance.random(), radius * math.cos(turn)
        tilt = [chance.random() - 0.5 for _ in range(4)]
        material = materials[n % len(materials)]
        glowing = replace(material, emissive=(3.0, 1.7, 0.8), maps=material.maps | {"emissive": material.maps["color"]})
        shapes.append(Shape(cube, glowing, compose(place, tilt, 0.5 - 0.35 * rise if n else 1.3)))

    return Scene(
        shapes=[*shapes, floor(Material(color=(0.01, 0.015, 0.03, 1)), height=-0.6, reach=2 * REACH)],
        camera=Orbit(np.array([0, 2.2, 0]), yaw=0.62, pitch=0.45, distance=21),
        lighting=Lighting(
            sun_direction=(-0.75, 0.5, 0.45),
            sun_color=(2.6, 2.0, 1.4),
            sky_color=(0.28, 0.4, 0.6),
            lamp_position=(0, 3.4, 0),
            lamp_color=(40, 16, 4),
            haze=(7, REACH - 0.5),
        ),
        radius=REACH + 1,
        backdrop=((0.008, 0.016, 0.04), (0.006, 0.014, 0.03)),
        bloom=0.12,
    )


def _tile(n: int, chance: random.Random) -> Picture:
    glaze = GLAZES[min(max(int(math.sqrt(n / TILES) * len(GLAZES) + chance.random() - 0.5), 0), len(GLAZES) - 1)]
    shade = 0.9 + 0.1 * chance.random()
    colors = [np.array(list(bytes.fromhex(code))) * shade for code in glaze]
    return Picture(f"tile {n}", partial(tiles.paint, n, *colors))


def _rounded_cube(bevel: float = 0.045) -> Mesh:
    """A unit cube. Each face is a 4×4 grid whose outer ring bends halfway round the edge."""
    steps = np.array([-0.5, bevel - 0.5, 0.5 - bevel, 0.5])
    v, u = (axis.reshape(-1, 1) for axis in np.meshgrid(steps, steps, indexing="ij"))
    x, y, z = np.eye(3)
    faces = [(x, -y), (-x, -y), (z, -y), (-z, -y), (x, z), (x, -z)]  # where each picture's right and down point
    points: Array = np.concatenate([u * right + v * down + np.cross(down, right) / 2 for right, down in faces])
    core = points.clip(bevel - 0.5, 0.5 - bevel)

    vertices = blank_vertices(len(points))
    vertices["normal"] = (points - core) / np.linalg.norm(points - core, axis=1, keepdims=True)
    vertices["position"] = core + bevel * vertices["normal"]
    vertices["color_uv"] = vertices["emissive_uv"] = np.tile(np.hstack([u, v]) + 0.5, (6, 1))
    quads = np.arange(len(points)).reshape(6, 4, 4)[:, :3, :3].reshape(-1, 1)
    return Mesh(vertices, np.add(quads, [0, 4, 1, 1, 4, 5]).ravel().astype(np.uint32))
