"""ASTC in both directions, through Arm's astcenc."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from pumice.files.texture import Array
from pumice.formats import FormatInfo

PROFILES = {"unorm": "LDR", "srgb": "LDR_SRGB", "sfloat": "HDR"}

# A context is 14 MiB of aligned memory, and glibc may never use that hole again once it is freed. So contexts are
# kept, by format and quality, and each serves one thread at a time.
_idle_contexts: dict[tuple[str, int | None], list[Any]] = {}


def decompress(format: FormatInfo, blocks: Array) -> Array:
    """The RGBA texels of `[n, 16]` blocks, block after block."""
    import astc_encoder as astc

    across, down = format.block
    kind, dtype = (astc.ASTCType.F16, "f2") if format.numeric == "sfloat" else (astc.ASTCType.U8, "u1")
    image = astc.ASTCImage(kind, across, down * len(blocks))
    with _context(format, None) as context:
        context.decompress(blocks.tobytes(), image, astc.ASTCSwizzle.from_str("RGBA"))
    return np.frombuffer(cast(bytes, image.data), dtype)


def compress(format: FormatInfo, quality: int, texels: Array) -> Array:
    """The blocks of `[rows, columns, 4]` bytes or halves."""
    import astc_encoder as astc

    kind = astc.ASTCType.F16 if format.numeric == "sfloat" else astc.ASTCType.U8
    image = astc.ASTCImage(kind, texels.shape[1], len(texels), data=texels.tobytes())
    with _context(format, quality) as context:
        return np.frombuffer(context.compress(image, astc.ASTCSwizzle.from_str("RGBA")), np.uint8)


@contextmanager
def _context(format: FormatInfo, quality: int | None) -> Iterator[Any]:
    """With no quality, one that only decodes."""
    import astc_encoder as astc

    idle = _idle_contexts.setdefault((format.format, quality), [])
    try:
        context = idle.pop()
    except IndexError:
        flags = 0 if quality else astc.ASTCConfigFlags.DECOMPRESS_ONLY
        effort = min(quality or 0, astc.ASTCQualityPreset.THOROUGH)  # past that, it takes ten times as long for nothing
        context = astc.ASTCContext(
            astc.ASTCConfig(astc.ASTCProfile[PROFILES[format.numeric]], *format.block, 1, effort, flags)
        )
    yield context
    idle.append(context)
