"""Chooses what to make of the files, and draws it once or in a window."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from pathlib import Path

import pumice
from pumice.viewer import cubes, gltf, studio
from pumice.viewer.renderer import Renderer
from pumice.viewer.scene import Picture
from pumice.viewer.sheet import Sheet

MAX_SIDE = 8192


def render(gpu: pumice.Device, files: Sequence[Path], size: tuple[int, int]) -> pumice.Image:
    """One finished picture. Any file that fails to load raises."""
    subject = _open(gpu, files, size, supersample=1.5 if max(size) <= 2560 else 1)
    if isinstance(subject, Renderer):
        loading = Loading(gpu, subject)
        while loading.pending:
            wait(loading.pending, timeout=0.1)
            for failure in loading.collect():
                raise failure
    output = gpu.image(size, "r8g8b8a8_srgb", name="output")
    with gpu.commands() as cmd:
        subject.draw(cmd, output)
    return output


def is_model(file: Path) -> bool:
    return file.suffix.lower() in (".gltf", ".glb")


def describe_model(file: Path) -> str:
    shapes = gltf.read(file)
    rows = {
        "shapes": len(shapes),
        "vertices": sum(len(shape.mesh.vertices) for shape in shapes),
        "materials": len({shape.material for shape in shapes}),
        "images": len({map.picture.name for shape in shapes for map in shape.material.maps.values()}),
    }
    return "\n".join([str(file), *(f"  {name:<9} {count:,}" for name, count in rows.items())])


def _open(gpu: pumice.Device, files: Sequence[Path], size: tuple[int, int], supersample: float) -> Renderer | Sheet:
    if max(size) > MAX_SIDE:
        raise pumice.UsageError(f"{size[0]}×{size[1]} is too large. The viewer draws up to {MAX_SIDE} pixels a side.")
    for file in files:
        if not file.is_file():
            raise pumice.UsageError(f"{file} {'is not a file' if file.exists() else 'does not exist'}.")
        if is_model(file) and len(files) > 1:
            raise pumice.UsageError(f"{file} is a model, which is shown alone. Leave out the other files.")
    match files:
        case [file] if is_model(file):
            return Renderer(gpu, studio.stage(gltf.read(file), size[0] / size[1]), supersample)
        case [file] if file.suffix.lower() in (".ktx2", ".dds"):
            return Sheet(gpu, file)
    return Renderer(gpu, cubes.field(files), supersample)


class Loading:
    """Streams a scene's pictures to its renderer, and shows how far it has come."""

    def __init__(self, gpu: pumice.Device, renderer: Renderer) -> None:
        self.renderer = renderer
        self.pending = {_stream(gpu, picture): picture for picture in renderer.scene.pictures}
        self.total = len(self.pending)
        self.started = time.monotonic()

    @property
    def fraction(self) -> float:
        return 1 - len(self.pending) / self.total

    def collect(self) -> list[pumice.Error]:
        """Hands over the pictures that have arrived, and returns the failures."""
        failures = []
        for future in [future for future in self.pending if future.done()]:
            try:
                self.renderer.add_image(self.pending.pop(future), future.result())
            except pumice.Error as failure:
                failures.append(failure)
            self._print_bar(wipe=bool(failures) or not self.pending)
        return failures

    def _print_bar(self, wipe: bool) -> None:
        if sys.stderr.isatty() and time.monotonic() - self.started > 0.25:
            line = f"Loading [{'#' * round(30 * self.fraction):.<30}] {self.total - len(self.pending)}/{self.total}"
            print(" " * len(line) if wipe else line, end="\r", file=sys.stderr, flush=True)


def _stream(gpu: pumice.Device, picture: Picture) -> Future[pumice.Image]:
    future: Future[pumice.Image] = Future()
    try:
        if callable(picture.source):
            future.set_result(gpu.image(picture.source(), "r8g8b8a8_srgb", mips=True, name=picture.name))
        else:
            future.set_result(gpu.load(picture.source, mips=True, srgb=picture.srgb))
    except pumice.Error as error:
        future.set_exception(error)
    return future
