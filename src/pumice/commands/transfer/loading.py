"""Makes images that start with contents: from an array, or from a file."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.pumice.arrays import as_array, is_pillow, is_raw
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.commands.transfer.mips import blit_mips, count_exact_blits, generate_mips
from cython.cimports.pumice.resources.image_creation import count_mips, image_for_array, image_for_texture
from cython.cimports.pumice.resources.image_io import check_texels, host_box
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.submission.submitter import Submitter
from cython.cimports.pumice.vulkan.box import Box

from pumice.arrays import Array
from pumice.commands.transfer.builtins import Builtins
from pumice.errors import UsageError
from pumice.formats import STENCIL, info
from pumice.resources import conversions
from pumice.resources.image import Image, View
from pumice.resources.image_creation import ImageOptions
from pumice.vulkan.command_stream import CommandStream


class Load:
    """A new image, and the texels of its first mips."""

    builtins: Builtins
    image: Image
    parts: list[tuple[Box, Array]]
    last_given: View  # the mips from the last of those on

    def record_mips(self) -> list[CommandStream]:
        """The commands that make the rest."""
        if self.last_given.part.mips == 1:
            return []
        recorder = Recorder(self.builtins, "graphics")
        generate_mips(recorder, self.last_given, None)
        return recorder.streams

    def now(self) -> Image:
        """Counts it all as submitted."""
        submitter: Submitter = self.image.submitter
        blits: uint32_t = self.last_given.part.mips - 1
        streams = self.record_mips() if blits and count_exact_blits(self.last_given) < blits else None
        for box, texels in self.parts:
            host_access.write(submitter, box, texels, True)
        if streams is not None:
            submitter.defer(streams)
        elif blits:  # they allocate nothing, so they can go straight among the pending writes
            mips: Box = self.last_given.box()
            submitter.lock.acquire()
            try:
                blit_mips(submitter.pending.stream_for(mips), mips, blits)
            finally:
                submitter.lock.release()
        return self.image


@cython.cfunc
def _load(builtins: Builtins, image: Image, parts: list[tuple[Box, Array]], given_mips: uint32_t) -> Load:
    load: Load = Load.__new__(Load)
    load.builtins, load.image, load.parts = builtins, image, parts
    load.last_given = image.view(mip=slice(min(given_mips, image.part.mips) - 1, None)) if given_mips > 1 else image
    return load


def from_array(builtins: Builtins, data: Any, format: Any, options: ImageOptions) -> Load:
    if is_raw(data):
        raise UsageError("Plain bytes have no shape. Make the image from a size, then write them to it.")
    if is_pillow(data):
        format = conversions.default_format(data) if format is None else format
        data = conversions.from_pillow(data, None if format is None else info(format))
    array = as_array(data)
    image: Image = image_for_array(builtins.submitter, array, format, options)
    box: Box = host_box(image)
    return _load(builtins, image, [(box, check_texels(image, box, array, None, None))], 1)


def from_file(builtins: Builtins, source: Any, srgb: Any, channels: Any, options: ImageOptions) -> Load:
    from pathlib import Path

    from pumice import files

    support = builtins.submitter.support
    builtins.submitter.context.ensure()
    if options.name is None and isinstance(source, (str, os.PathLike)):
        options.name = Path(source).name
    texture = files.read(source, srgb=srgb, channels=channels, usable=lambda format: support.allows(format, "sampled"))
    wanted = (texture.wants_mips or len(texture.levels)) if options.mips is None else options.mips
    count: uint32_t = count_mips(wanted, max(texture.size))
    if count > len(texture.levels) and texture.format.compression:  # no GPU can write mips in blocks
        texture = files.decode(texture)
    texture = files.make_usable(texture, partial(support.can_sample, dimensions=texture.dimensions))

    image: Image = image_for_texture(builtins.submitter, texture, count, options)
    parts = []
    for mip, level in enumerate(texture.levels[:count]):
        parts.append((host_box(image).at_mip(mip), level))
        if texture.stencil:
            parts.append((image.box().at_mip(mip).of_aspect(STENCIL), texture.stencil[mip]))
    return _load(builtins, image, parts, len(texture.levels))
