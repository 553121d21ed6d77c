"""Chooses what to make of the files, and draws it once or in a window."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import pumice
from pumice.viewer import cubes, gltf, studio
from pumice.viewer.camera import Orbit
from pumice.viewer.loading import Loading
from pumice.viewer.renderer import Renderer
from pumice.viewer.sheet import Sheet

MAX_SIDE = 8192


def render(gpu: pumice.Device, files: Sequence[Path], size: tuple[int, int], root: Path | None = None) -> pumice.Image:
    """One finished picture. Any file that fails to load raises."""
    subject = _open(gpu, files, size, root, supersample=1.5 if max(size) <= 2560 else 1)
    if isinstance(subject, Renderer):
        Loading(gpu, subject).finish()
    output = gpu.image(size, "r8g8b8a8_srgb", name="output")
    with gpu.commands() as cmd:
        subject.draw(cmd, output)
    return output


def show(gpu: pumice.Device, files: Sequence[Path], size: tuple[int, int], root: Path | None = None) -> None:
    """Draws in a window until it is closed. Pictures appear as they load, and one that fails is only reported."""
    subject = _open(gpu, files, size, root, supersample=1)
    try:
        window = pumice.Window(gpu, size, f"Pumice: {files[0].name}" if len(files) == 1 else "Pumice")
    except pumice.UnsupportedError as error:
        raise pumice.UnsupportedError(f"No window can open, so give -o FILE to write a picture. {error}") from None
    with window:
        loading = Loading(gpu, subject) if isinstance(subject, Renderer) else None
        picture = gpu.image((1, 1), "r8g8b8a8_srgb", name="blank")
        for frame in gpu.frames(window):
            if "escape" in window.pressed:
                break
            changing = False
            if loading:
                changing = _steer(loading.renderer.scene.camera, window) or bool(loading.pending)
                for failure in loading.collect():
                    print(f"pumice: {failure}", file=sys.stderr)
            coarse = 2 if changing and gpu.adapter.kind == "cpu" else 1  # so that a software renderer keeps up
            wanted = tuple(-(-side // coarse) for side in frame.image.size)
            with frame.commands() as cmd:
                if frame.index and (changing or picture.size != wanted):  # the first frame waits for nothing
                    if picture.size != wanted:
                        picture = gpu.image(wanted, "r8g8b8a8_srgb", name="picture")
                    subject.draw(cmd, picture)
                cmd.blit(picture, frame.image)
                if loading and loading.pending:
                    loading.draw_bar(cmd, frame.image)


def why_no_window() -> str | None:
    if sys.platform not in ("win32", "darwin") and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no display"
    return None if find_spec("glfw") else "a window needs `pip install glfw`"


def _open(
    gpu: pumice.Device, files: Sequence[Path], size: tuple[int, int], root: Path | None, supersample: float
) -> Renderer | Sheet:
    if max(size) > MAX_SIDE:
        raise pumice.UsageError(f"{size[0]}×{size[1]} is too large. The viewer draws up to {MAX_SIDE} pixels a side.")
    for file in files:
        if not file.is_file():
            raise pumice.UsageError(f"{file} {'is not a file' if file.exists() else 'does not exist'}.")
        if gltf.is_model(file) and len(files) > 1:
            raise pumice.UsageError(f"{file} is a model, which is shown alone. Leave out the other files.")
    match files:
        case [file] if gltf.is_model(file):
            shapes = gltf.read(file, root, lambda parts: print(f"pumice: {file}: ignored {parts}.", file=sys.stderr))
            return Renderer(gpu, studio.stage(shapes, size[0] / size[1]), supersample)
        case [file] if file.suffix.lower() in (".ktx2", ".dds"):
            return Sheet(gpu, file)
    return Renderer(gpu, cubes.field(files), supersample)


def _steer(camera: Orbit, window: pumice.Window) -> bool:
    """Moves the camera with the mouse, and says whether the user is at it."""
    right, down = (pixels / max(window.size[1], 1) for pixels in window.mouse_delta)
    if "left" in window.buttons:
        camera.turn(3 * right, 3 * down)
    elif window.buttons:
        camera.pan(right, down)
    camera.zoom(window.scroll)
    return bool(window.buttons or window.scroll)
