"""The demo: a crater of tiled cubes, with lanterns rising from it."""

import math
import random
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pumice.viewer import tiles
from pumice.viewer.camera import Orbit, compose
from pumice.viewer.scene import Array, Lighting, Map, Material, Mesh, Picture, Scene, Shape, blank_vertices, floor

TILES = 200
REACH = 17  # cubes from the middle to the edge
LAMP = (0, 5.1, 0)
YAW = 0.62

LANTERN = ("34180e", "ffd9a0", "e8803c")
# A tile's ground and its two inks, from the hot middle outwards.
GLAZES = [
    ("d8783c", "f0c8a0", "b8382b"),
    ("b83a30", "e88a5c", "701c2c"),
    ("f2e2c4", "e0683a", "1f7a80"),
    ("2aa198", "bfe3d0", "f0b04a"),
    ("178086", "4fbcb0", "f0e6d2"),
    ("125f7c", "2f97a8", "e8b65c"),
    ("14477a", "2a7aa8", "8fd0d0"),
    ("15346a", "24589a", "6fa9c9"),
    ("142858", "204680", "4f86b4"),
]


def field(files: Sequence[Path]) -> Scene:
    """The pictures in those files on cubes, or generated tiles if there are none."""
    chance = random.Random(7)  # its `random()` gives the same numbers in every Python
    if files:
        pictures = lit = [Picture(str(file), file, max_side=1024) for file in files]
    else:
        pictures = [_tile(n, chance) for n in range(TILES)]
        lit = [Picture(f"lantern {n}", partial(tiles.paint, n, LANTERN, framed=True)) for n in range(9)]
    glow = (1.5, 1.4, 1.25) if files else (11.0, 6.0, 2.6)
    glazed = [Material(roughness=0.5, printed=True, maps={"color": Map(picture)}) for picture in pictures]
    glowing = [Material((0.1, 0.07, 0.04, 1), glow, printed=True, maps={"emissive": Map(picture)}) for picture in lit]

    span = range(-REACH, REACH + 1)
    cells = sorted((math.hypot(x, z), x, z) for x in span for z in span if math.hypot(x, z) < REACH)
    if len(files) > len(cells):
        print(f"Showing the first {len(cells)} of {len(files)} pictures.")
    cube = _rounded_cube()
    shapes = [floor(Material(color=(0.01, 0.015, 0.03, 1)), height=-0.6, reach=2 * REACH)]
    for n, (r, x, z) in enumerate(cells):
        rim = 1.5 * math.exp(-(((r - 5.2) / 2.4) ** 2)) * (1 - 0.6 * math.cos(math.atan2(x, z) - 0.75))
        height = rim + 0.35 * math.sin(0.55 * x + 1) * math.cos(0.5 * z) + 0.75 * chance.random() ** 2
        if files:  # each once, and then at random
            material = glazed[n if n < len(files) else int(chance.random() * len(files))]
        else:
            material = glazed[n * TILES // len(cells)]
        shapes += [Shape(cube, material, compose((x, y, z), scale=0.94)) for y in np.arange(height, -0.5, -0.96)]
    for n, pose in enumerate(_lantern_poses(chance, upright=bool(files))):
        shapes.append(Shape(cube, glowing[n % len(glowing)], pose, casts_shadow=False))

    return Scene(
        shapes=shapes,
        camera=Orbit(np.array([0, 2.75, 0]), yaw=YAW, pitch=0.31, distance=22),
        lighting=Lighting(
            sun_direction=(-0.85, 0.45, 0.25),
            sun_color=(1.9, 2.6, 3.6),
            sky_color=(0.1, 0.18, 0.38),
            lamp_position=LAMP,
            lamp_color=(160, 86, 34),
            haze=(REACH / 2 + 0.5, REACH - 0.5),
        ),
        radius=REACH + 1,
        backdrop=((0.002, 0.005, 0.018), (0.008, 0.03, 0.07)),
        bloom=0.1,
    )


def _tile(n: int, chance: random.Random) -> Picture:
    ring = int(math.sqrt(n / TILES) * len(GLAZES) + chance.random() - 0.5)
    return Picture(f"tile {n}", partial(tiles.paint, n, GLAZES[min(ring, len(GLAZES) - 1)], framed=False))


def _lantern_poses(chance: random.Random, upright: bool) -> Iterator[Array]:
    """A large one around the lamp, and a swarm that leaves it in clear view."""
    yield compose(LAMP, (0.03, 0.08, 0.06, 1), 2.5) if upright else compose(LAMP, (0.3, 0.1, 0.22, 0.9), 1.8)
    for n in range(70):
        rise, turn = n / 70, 2.4 * n
        radius = 2.3 + 8 * rise * chance.random()
        tilt, size = [chance.random() - 0.5 for _ in range(4)], 0.05 + 0.6 * (1.1 - rise) * chance.random() ** 3
        if abs(radius * math.sin(turn - YAW)) > 2:
            yield compose((radius * math.sin(turn), 3.8 + 3.8 * rise, radius * math.cos(turn)), tilt, size)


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
