"""Fills each mip of an image from the one above it: by blits while they are exact, and then by a shader."""

from __future__ import annotations

from typing import Any

from pumice.arguments import check_float
from pumice.commands.recorder import Recorder
from pumice.commands.transfer.downsampler import Alpha, downsample, low_to_high
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.formats import mip_size, plane_format
from pumice.resources.home import own
from pumice.resources.image import View
from pumice.sync.resource_state import COLOR, DEPTH, STENCIL
from pumice.vulkan import transfers
from pumice.vulkan.transfers import Box


def generate_mips(recorder: Recorder, image: Any, alpha: Any) -> None:
    with recorder:
        view: View = own(recorder.home, "image", image, View, "an image or a view")
        recorder.need("compute" if view.aspects == COLOR else "graphics", "generate these mips")
        weights = None if alpha is None else _alpha(view, alpha)
        blits = _exact_blits(recorder, view) if weights is None else 0
        transfers.blit_chain(recorder.stream, view.backing, view.mip, blits, view.layer, view.layers)
        if blits + 1 < view.mips:
            _by_shader(recorder, view, view.mip + blits, weights)


def _exact_blits(recorder: Recorder, view: View) -> int:
    """How many mips blits get right. At an odd size, they would skip texels."""
    width, height, _ = view.extent
    if view.facts is not view.stored or view.kind == "3d" or recorder.role != "graphics":
        return 0  # in 3D, a driver may round once for each axis, and so drift by more than a code
    if not recorder.home.support.averages_by_blit(view.facts):
        return 0
    # A side halves evenly once for each trailing zero bit, and a power of two does so all the way down.
    odd_from = [(side & -side).bit_length() - 1 for side in (width, height) if side.bit_count() > 1]
    return min([view.mips - 1, *odd_from])


def _by_shader(recorder: Recorder, view: View, first: int, alpha: Alpha | None) -> None:
    if view.stored.compression:
        raise UnsupportedError(
            f"{view.label} is {view.stored}, and mips can't be generated in compressed blocks. Write each mip, or "
            "use gpu.load(..., mips=True), which decodes them."
        )
    if view.facts.components[0][1] > 32:
        raise UnsupportedError(f"{view.label} is {view.facts}, and mips can't be generated in 64-bit channels.")
    sizes = {mip: mip_size(view.backing.shape.size, mip) for mip in range(first, view.mip + view.mips)}
    for aspect in (COLOR, DEPTH, STENCIL):
        if view.aspects & aspect:
            boxes = [
                Box(view.backing, aspect, mip, view.layer, view.layers, (0, 0, 0), size, True)
                for mip, size in sizes.items()
            ]
            downsample(recorder, boxes, plane_format(view.facts, aspect), alpha)


def _alpha(view: View, alpha: Any) -> Alpha | None:
    """Where the alpha that a shader samples is stored, or None if the view is opaque."""
    cutoff = choose("alpha", alpha, {"weighted": None}) if isinstance(alpha, str) else check_float("alpha", alpha, 0, 1)
    if cutoff == 0 or isinstance(alpha, bool):
        raise UsageError(f"alpha takes 'weighted', or a cutoff above 0 and up to 1, not {alpha}.")
    letters = [letter.lower() for letter, _ in low_to_high(view.facts)]
    if view.swizzle[3] not in letters:
        return None
    if view.facts.is_integer:
        raise UsageError(f"{view.label} is {view.facts}, and integers are no opacity. Leave alpha= out.")
    return Alpha(letters.index(view.swizzle[3]), cutoff)
