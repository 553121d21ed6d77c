"""Stands a model on a floor, lights it and frames it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pumice.viewer.camera import Orbit, compose
from pumice.viewer.scene import Array, Lighting, Material, Scene, Shape, floor


def stage(shapes: list[Shape], aspect: float) -> Scene:
    """The model is scaled to fit the unit ball, so that one set of lights suits a screw and a city."""
    bounds = np.array([(points.min(1), points.max(1)) for points in _outlines(shapes)])
    low, high = bounds[:, 0].min(0), bounds[:, 1].max(0)
    centre, radius = (low + high) / 2, math.dist(low, high) / 2 or 1
    to_unit = compose(-centre / radius, scale=1 / radius)
    shapes = [replace(shape, transform=to_unit @ shape.transform) for shape in shapes]
    width, height, depth = (high - low) / radius

    lies_flat = height < 0.2 * min(width, depth)
    camera = Orbit(np.zeros(3), yaw=0.5 if depth < 2 * width else 1.0, pitch=0.8 if lies_flat else 0.28, distance=4)
    if (low < high).any():
        camera.distance = max(camera.distance_to_fit(points, aspect) for points in _outlines(shapes))
    ground = floor(Material(color=(0.16, 0.17, 0.19, 1)), height=-height / 2 - 0.004, reach=5)
    return Scene(
        shapes=[*shapes, ground],
        camera=camera,
        lighting=Lighting((-0.45, 0.75, 0.6), sun_color=(2.4, 2.3, 2.1), sky_color=(0.72, 0.74, 0.78), haze=(1, 3.2)),
        radius=1.02,
        backdrop=((0.03, 0.035, 0.048), (0.085, 0.09, 0.105)),
        bloom=0.03,
    )


def _outlines(shapes: list[Shape]) -> Iterator[Array]:
    """Each mesh's vertices in the world, as columns. For one used many times, the corners of its box will do."""
    transforms = defaultdict(list)
    for shape in shapes:
        transforms[shape.mesh].append(shape.transform)
    for mesh, each in transforms.items():
        points, matrices = mesh.vertices["position"], np.array(each)
        if len(matrices) <= 16:
            yield from (matrix[:3, :3] @ points.T + matrix[:3, 3:] for matrix in matrices)
        else:
            corners = itertools.product(*zip(points.min(0), points.max(0), strict=True))
            yield from ((matrices[:, :3] @ (*corner, 1)).T for corner in corners)
