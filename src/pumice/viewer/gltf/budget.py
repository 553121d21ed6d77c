"""Keeps a model's time and memory in step with its data. A few bytes of JSON can ask for any amount of either."""

from pathlib import Path

from pumice import FileFormatError


class Budget:
    """How many numbers and shapes the bytes that have been read so far may grow into."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.bytes = 0  # of the JSON and of the files that it names
        self.compressed = 0  # of those, by Draco or meshopt
        self._numbers = self._shapes = 0

    def spend(self, numbers: int, shapes: int = 0) -> None:
        self._numbers += numbers
        self._shapes += shapes
        data = self.bytes + 32 * min(self.compressed, self.bytes)
        self._check(self._numbers, min((1 << 25) + 8 * data, 1 << 30), "numbers")
        self._check(self._shapes, min(50_000 + data // 8, 1_000_000), "shapes")

    def _check(self, spent: int, limit: int, unit: str) -> None:
        if spent > limit:
            raise FileFormatError(
                f"{self._path} unpacks to more than {limit:,} {unit}, the limit for a model of {self.bytes:,} bytes."
            )
