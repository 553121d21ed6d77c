"""Stands a model on a floor, lights it and frames it."""

import itertools
import math
from dataclasses import replace

import numpy as np

from pumice.viewer.camera import Orbit
from pumice.viewer.scene import Array, Lighting, Material, Scene, Shape, compose, floor


def stage(shapes: list[Shape], aspect: float) -> Scene:
    """The model is scaled to fit the unit ball, so that one set of lights suits a screw and a city."""
    corners = np.concatenate([_corners(shape) for shape in shapes])
    low, high = corners.min(0), corners.max(0)
    centre, radius = (low + high) / 2, math.dist(low, high) / 2 or 1
    to_unit = compose(-centre / radius, scale=1 / radius)
    width, height, depth = (high - low) / radius

    lies_flat = height < 0.2 * min(width, depth)
    camera = Orbit(np.zeros(3), yaw=0.5 if depth < 2 * width else 1.0, pitch=0.8 if lies_flat else 0.28, distance=4)
    if (low < high).any():
        camera.fit((corners - centre) / radius, aspect)
    ground = floor(Material(color=(0.16, 0.17, 0.19, 1)), height=-height / 2 - 0.004, reach=5)
    return Scene(
        shapes=[replace(shape, transform=to_unit @ shape.transform) for shape in shapes] + [ground],
        camera=camera,
        lighting=Lighting((-0.45, 0.75, 0.6), sun_color=(1.9, 1.8, 1.65), sky_color=(0.8, 0.82, 0.86), haze=(1, 3.2)),
        radius=1.02,
        backdrop=((0.03, 0.035, 0.048), (0.085, 0.09, 0.105)),
        bloom=0.03,
    )


def _corners(shape: Shape) -> Array:
    """The corners of the box around a shape, in the world."""
    points = shape.transform[:3, :3] @ shape.mesh.vertices["position"].T + shape.transform[:3, 3:]
    return np.array(list(itertools.product(*zip(points.min(1), points.max(1), strict=True))))
