"""The jobs with rays. A scene is one triangle in each cell of a grid, and rays along z find the depths of 8×8 cells."""

import numpy as np

from .work import Job, expect

TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)
PROBED = 8


def grid(count: int, depths: np.ndarray | int) -> np.ndarray:
    across = max(PROBED, int(count**0.5))
    transforms = np.tile(np.eye(4, dtype=np.float32)[:3], (count, 1, 1))
    transforms[:, 1, 3], transforms[:, 0, 3] = divmod(np.arange(count), across)
    transforms[:, 2, 3] = depths
    return transforms


def depths_of(transforms: np.ndarray) -> np.ndarray:
    return transforms[(transforms[:, :2, 3] < PROBED).all(axis=1), 2, 3].astype(np.uint32)


class Instances(Job):
    """Builds a TLAS again, from an array of new transforms. The result is the depths that one trace then finds."""

    def __init__(self, instances: int):
        self.first, self.transforms = grid(instances, 0), grid(instances, 1 + np.arange(instances) % 7)

    def check(self, result) -> None:
        expect(result, depths_of(self.transforms))


class Traces(Job):
    """Trace i adds i times the depths to the words of one buffer, which the first trace starts anew."""

    def __init__(self, count: int):
        self.count, self.first = count, grid(PROBED**2, 1 + np.arange(PROBED**2) % 7)

    def check(self, result) -> None:
        expect(result, depths_of(self.first) * np.uint32(self.count * (self.count + 1) // 2))
