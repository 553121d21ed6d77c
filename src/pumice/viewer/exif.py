"""Hides a picture's EXIF data from the reader. A model's coordinates are made for the pixels as they are stored."""

import re
from pathlib import Path

TIFF = rb"(?:Exif\0\0)?(?:II\*\0|MM\0\*)"  # how the data starts


def without_exif(source: Path | bytes) -> Path | bytes:
    """The same source if it has none, so that an error can name the file."""
    if isinstance(source, Path) and not source.is_file():
        return source
    data = source.read_bytes() if isinstance(source, Path) else source
    if data.startswith(b"\xff\xd8"):
        plain = re.sub(rb"(?s)(\xff\xe1..)Exif", rb"\1Junk", data)
    elif data.startswith(b"RIFF"):
        plain = re.sub(rb"(?s)EXIF(?=....%s)" % TIFF, b"JUNK", data)
    elif data.startswith(b"\x89PNG") and (chunk := re.search(rb"eXIf%s" % TIFF, data)):
        start = chunk.start() - 4  # renaming the chunk would break its checksum
        plain = data[:start] + data[start + 12 + int.from_bytes(data[start : start + 4]) :]
    else:
        return source
    return source if plain == data else plain
