"""Hands files to OpenImageIO, whose Python module takes only paths."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pumice.errors import FileFormatError
from pumice.files.texture import Array

TYPES = {"uint8": "uint8", "uint16": "uint16", "float16": "half", "float32": "float"}


@contextmanager
def opened(source: Path | bytes, suffix: str) -> Iterator[Any]:
    """An `ImageInput`, which unlike an `ImageBuf` keeps nothing in a cache. `suffix` picks the decoder."""
    import OpenImageIO

    with ExitStack() as stack:
        if isinstance(source, bytes):
            path = stack.enter_context(_scratch(suffix))
            path.write_bytes(source)
        else:
            path = source
        config = OpenImageIO.ImageSpec()
        config.attribute("oiio:UnassociatedAlpha", 1)
        file = OpenImageIO.ImageInput.open(str(path), config)
        if file is None:
            cause = last_error(OpenImageIO).replace(str(path), "the file")
            raise FileFormatError(f"it is cut off or damaged ({cause})")
        stack.callback(file.close)
        yield file


def last_error(owner: Any) -> str:
    """The first line of the pending message, which is then cleared."""
    try:
        return str(owner.geterror()).strip().partition("\n")[0]
    except UnicodeDecodeError:  # a message may quote the damaged bytes
        return "its bytes make no sense"


def encode(pixels: Array, suffix: str, attributes: dict[str, str | int]) -> bytes:
    """A file of `[height, width, channels]` pixels, which are grey, grey and alpha, RGB or RGBA."""
    import OpenImageIO

    height, width, channels = pixels.shape
    spec = OpenImageIO.ImageSpec(width, height, channels, OpenImageIO.TypeDesc(TYPES[pixels.dtype.name]))
    spec.channelnames = tuple(("Y", "YA", "RGB", "RGBA")[channels - 1])
    spec.alpha_channel = -1 if channels % 2 else channels - 1
    for name, value in {"oiio:UnassociatedAlpha": 1, **attributes}.items():
        spec.attribute(name, value)
    with _scratch(suffix) as path:
        file: Any = OpenImageIO.ImageOutput.create(str(path))
        written = file.open(str(path), spec) and file.write_image(pixels)
        if not (file.close() and written):
            raise FileFormatError(f"it could not be encoded ({last_error(file)})")
        return path.read_bytes()


@contextmanager
def _scratch(suffix: str) -> Iterator[Path]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="pumice-") as folder:
        yield Path(folder, "picture" + suffix)
