"""Transforms and projections. In Vulkan's clip space y points down and depth runs from 0 to 1."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

CROSS = -np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)  # `v @ CROSS` is the matrix of the cross product with v


@dataclass
class Orbit:
    """A camera that circles a target. Angles are in radians, and at yaw 0 it looks along −z."""

    target: Floats
    yaw: float
    pitch: float
    distance: float
    spread: float = 0.25  # the tangent of half the vertical field of view

    @property
    def axes(self) -> Floats:
        level = math.cos(self.pitch)
        return axes_facing((level * math.sin(self.yaw), math.sin(self.pitch), level * math.cos(self.yaw)))

    @property
    def eye(self) -> Floats:
        return self.target + self.distance * self.axes[2:].ravel()

    def view_projection(self, aspect: float) -> Floats:
        """Depth is 1 at the near plane and 0 at infinity, which suits floats and needs no far plane."""
        view = np.eye(4)
        view[:3, :3], view[:3, 3] = self.axes, -self.axes @ self.eye
        x, y, near = 1 / (self.spread * aspect), -1 / self.spread, self.distance / 100
        return np.array([[x, 0, 0, 0], [0, y, 0, 0], [0, 0, 0, near], [0, 0, -1, 0]]) @ view

    def distance_to_fit(self, points: Floats, aspect: float) -> float:
        """From how far the points, given as columns, fill the picture but for a margin."""
        x, y, z = self.axes @ (points - self.target[:, None])
        return float(np.max(z + np.maximum(abs(x) / aspect, abs(y)) * 1.15 / self.spread))

    def turn(self, right: float, down: float) -> None:
        self.yaw -= right
        self.pitch = min(max(self.pitch + down, -1.5), 1.5)

    def pan(self, right: float, down: float) -> None:
        """Drags the scene by fractions of the picture's height."""
        self.target = self.target + np.array([-right, down, 0]) @ self.axes * (2 * self.spread * self.distance)

    def zoom(self, steps: float) -> None:
        self.distance = min(max(self.distance * 0.9**steps, 0.01), 500)


def compose(translation: Any = (0, 0, 0), rotation: Any = (0, 0, 0, 1), scale: Any = (1, 1, 1)) -> Floats:
    """The matrix that scales, then turns by the quaternion (x, y, z, w), then moves. Rows give a matrix each."""
    translation, rotation, scale = (np.atleast_1d(np.asarray(each, float)) for each in (translation, rotation, scale))
    rotation = rotation / np.linalg.norm(rotation, axis=-1, keepdims=True).clip(1e-30)  # all zeros is no turn
    cross, w = (rotation[..., :3] @ CROSS).reshape(*rotation.shape[:-1], 3, 3), rotation[..., 3:, None]
    linear = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * scale[..., None, :]
    matrix = np.zeros((*np.broadcast_shapes(linear.shape[:-2], translation.shape[:-1]), 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = linear, translation, 1
    return matrix


def axes_facing(back: ArrayLike) -> Floats:
    """The rows right, up and back of an upright viewer who stands in that direction."""
    back = np.asarray(back, float) / np.linalg.norm(np.asarray(back, float))
    right = np.array([back[2], 0, -back[0]]) / math.hypot(back[0], back[2])
    return np.array([right, np.cross(back, right), back])


def light_projection(direction: ArrayLike, radius: float) -> Floats:
    """The parallel projection of a ball around the origin, as a light in that direction sees it."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.diag([1, -1, -0.5]) @ axes_facing(direction) / radius
    matrix[2, 3] = 0.5
    return matrix


def cube_projections(position: ArrayLike) -> list[Floats]:
    """What each face of a cube map sees from there, with z negated: cube maps are left-handed, and the world is not.

    Depth is 1 − 1 / distance along the face's axis.
    """
    x, y, z = np.diag([1.0, 1.0, -1.0])
    faces = [(-z, -y, x), (z, -y, -x), (x, z, y), (x, -z, -y), (x, -y, z), (-x, -y, -z)]  # right, down and ahead
    rows = [np.array([right, down, ahead, ahead]) for right, down, ahead in faces]
    return [np.column_stack([turn, -turn @ np.asarray(position, float) - (0, 0, 1, 0)]) for turn in rows]
