"""Makes images that start with contents: from an array, or from a file."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pumice.arguments import check_bool, check_int
from pumice.arrays import Array
from pumice.commands.recorder import Recorder
from pumice.commands.transfer.builtins import Shop
from pumice.commands.transfer.mips import generate_mips
from pumice.resources.image import Image
from pumice.resources.images import image_for_array, image_for_texture, mip_count
from pumice.sync.resource_state import STENCIL
from pumice.vulkan.transfers import Box

if TYPE_CHECKING:
    from pumice.files import Texture


class Load:
    """A new image, the texels that go into it, and the commands that then make the rest of its mips."""

    def __init__(self, shop: Shop, image: Image, parts: list[tuple[Box, Array]], given_mips: int) -> None:
        self.shop, self.image, self.parts = shop, image, parts
        recorder = Recorder(shop, "graphics")
        if image.mips > given_mips:
            generate_mips(recorder, image.view(mip=slice(given_mips - 1, None)) if given_mips > 1 else image, None)
        self.mips = [stream for stream in recorder.streams if len(stream)]

    def now(self) -> Image:
        """Counts it all as submitted."""
        for box, texels in self.parts:
            self.shop.home.write_box(box, texels)
        if self.mips:
            self.shop.home.submitter.defer(self.mips)
        return self.image


def from_array(shop: Shop, data: Any, format: Any, **options: Any) -> Load:
    image, texels = image_for_array(shop.home, data, format, **options)
    return Load(shop, image, [(image.box(), texels)], 1)


def from_file(shop: Shop, source: Any, mips: Any, srgb: Any, **options: Any) -> Load:
    from pathlib import Path

    from pumice import files

    support = shop.home.support
    shop.home.context.ensure()
    if options["name"] is None and isinstance(source, str | os.PathLike):
        options["name"] = Path(source).name
    srgb = None if srgb is None else check_bool("srgb", srgb)
    if mips is not None and not isinstance(mips, bool | np.bool_):
        mips = check_int("mips", mips, 1)
    texture = files.read(source, srgb=srgb, usable=lambda format: support.allows(format, "sampled"))
    count = _mip_count(texture, mips)
    if count > len(texture.levels) and texture.format.compression:  # no GPU can write mips in blocks
        texture = files.decode(texture)
    texture = files.make_usable(texture, partial(support.can_sample, dimensions=texture.dimensions))
    image = image_for_texture(shop.home, texture, count, **options)
    parts = []
    for mip, level in enumerate(texture.levels[:count]):
        view = image.view(mip=mip)
        parts.append((view.box(), level))
        if texture.stencil:
            parts.append((view.box(STENCIL), texture.stencil[mip]))
    return Load(shop, image, parts, len(texture.levels))


def _mip_count(texture: Texture, mips: Any) -> int:
    if mips is None:
        mips = texture.wants_mips or len(texture.levels)
    return mip_count(mips, texture.size)
