"""The scene, and its picture worked out in numpy. Every edge lies between pixels, so all drivers draw it alike."""

import math
from dataclasses import dataclass

import numpy as np

from ..work import SIDE, Job, WrongResult

BLOOM_MIPS, BLOOM_WEIGHT, OCCLUSION, GROUND = 4, 0.5, 0.8, (0.2, 0.2, 0.2, 1.0)
DIRECTION = (0.25, 0.125, 0.5)
SLANTS = [(32, 0), (0, -32)]  # how far each sun's rays move sideways from depth 0 to 1
VERTEX = np.dtype([("position", "f4", 3), ("normal", "f4", 3)])
INDICES = np.array([0, 1, 2, 2, 1, 3], np.uint16)


def translation(x: float, y: float, z: float) -> np.ndarray:
    return np.array([[1, 0, 0, x], [0, 1, 0, y], [0, 0, 1, z], [0, 0, 0, 1]], np.float32)


def rotation(angle: float) -> np.ndarray:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], np.float32)


def shear(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x, 0], [0, 1, y, 0], [0, 0, 1, 0], [0, 0, 0, 1]], np.float32)


VIEW, PROJECTION = translation(-SIDE / 2, -SIDE / 2, 0), np.diag(np.float32([2 / SIDE, 2 / SIDE, 1, 1]))
LAMP_SCALE = np.diag(np.float32([4, 4, 1, 1]))


@dataclass
class Thing:
    place: tuple[float, float, float]
    tint: tuple[float, ...]
    mesh: int = 0
    material: int = 0
    gloss: float = 0.0

    def model(self, tick: int) -> np.ndarray:
        return translation(*self.place) @ rotation(tick * math.pi / 2)


def square(x: float, y: float, radius: int) -> tuple[slice, slice]:
    return tuple(slice(max(int(middle) - radius, 0), max(int(middle) + radius, 0)) for middle in (y, x))


class Scene(Job):
    """Squares that turn in two suns' shadows, with lamps, sprites and bloom. The result is the last frame's picture."""

    def __init__(self):
        random = np.random.default_rng(0)

        def tint():
            return tuple(random.uniform(0.3, 1, 4).tolist())

        self.tick = 0
        self.normals = random.uniform(0.2, 0.7, (8, 3))
        self.meshes = [np.array([((x, y, 0), n) for y in (-4, 4) for x in (-4, 4)], VERTEX) for n in self.normals]
        self.pictures = np.tile(random.integers(100, 256, (24, 1, 1, 4), np.uint8), (1, 4, 4, 1))
        self.things = [
            Thing((cell % 16 * 8 + 4, cell // 16 * 8 + 4, (i % 3 + 1) / 4), tint(), i % 8, i % 24, i % 5 / 20 + 0.1)
            for i, cell in enumerate(random.permutation(256)[:160].tolist())
        ]
        self.lamps = [Thing((*random.integers(16, SIDE - 16, 2).tolist(), 0.5), tint()) for _ in range(24)]
        self.sprites = [tint() for _ in range(10)]

    def advance(self) -> list[np.ndarray]:
        """Moves on by a frame, and gives the things' matrices."""
        self.tick += 1
        return [thing.model(self.tick) for thing in self.things]

    def depths(self, slant: tuple[int, int]) -> np.ndarray:
        depths = np.ones((SIDE, SIDE))
        for x, y, z in (thing.place for thing in self.things):
            covered = depths[square(x + slant[0] * z, y + slant[1] * z, 4)]
            np.minimum(covered, z, out=covered)
        return depths

    def light(self) -> np.ndarray:
        albedo, facing = np.full((SIDE, SIDE, 4), GROUND), np.full((SIDE, SIDE), GROUND[3] + GROUND[0] * sum(DIRECTION))
        for thing in self.things:
            where = square(*thing.place[:2], 4)
            albedo[where] = np.round(self.pictures[thing.material, 0, 0] * thing.tint) / 255
            facing[where] = thing.model(self.tick)[:3, :3] @ self.normals[thing.mesh] @ DIRECTION + thing.gloss
        depth, (y, x) = self.depths((0, 0)), np.indices((SIDE, SIDE))

        def shifted(image, right, down):
            return image[np.clip(y + down, 0, SIDE - 1).astype(int), np.clip(x + right, 0, SIDE - 1).astype(int)]

        suns = sum(shifted(self.depths(slant), slant[0] * depth, slant[1] * depth) >= depth for slant in SLANTS)
        light = (1 - OCCLUSION * np.maximum(depth - shifted(depth, -1, -1), 0) + facing * suns)[..., None]
        for lamp in self.lamps:
            distance = np.hypot(x + 0.5 - lamp.place[0], y + 0.5 - lamp.place[1])
            light = light + np.maximum(1 - distance / 16, 0)[..., None] * lamp.tint
        light *= albedo
        for i, tint in enumerate(self.sprites):
            light[square(8 + 7 * i, 8 + (11 * i + self.tick) % 112, 2)] += tint
        return light[..., :3]

    def picture(self) -> np.ndarray:
        mips = [self.light()]
        for _ in range(BLOOM_MIPS):
            half = len(mips[-1]) // 2
            mips.append(mips[-1].reshape(half, 2, half, 2, 3).mean(axis=(1, 3)))
        light = mips[-1]
        for mip in mips[-2::-1]:
            light = mip + BLOOM_WEIGHT * light.repeat(2, 0).repeat(2, 1)
        return 255 * light / (light + 2 * mips[-1][..., 1].mean())

    def check(self, result) -> None:
        got = np.frombuffer(bytes(result), np.uint8).reshape(SIDE, SIDE, 4)[..., :3]
        if wrong := np.count_nonzero(abs(got - self.picture()) > 4):  # drivers round the 8-bit albedo apart
            raise WrongResult(f"{wrong} of {got.size} channels differ")


class Undrawn(Scene):
    def check(self, result) -> None:
        """Only the renderer's own Python runs, so there is no picture."""
