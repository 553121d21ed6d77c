"""Streams a scene's pictures to its renderer, and shows how far it has come."""

import sys
import time
from concurrent.futures import wait
from functools import partial

import numpy as np

import pumice
from pumice.viewer.exif import without_exif
from pumice.viewer.renderer import HDR, Renderer
from pumice.viewer.scene import Picture


class Loading:
    def __init__(self, gpu: pumice.Device, renderer: Renderer) -> None:
        self.gpu, self.renderer = gpu, renderer
        self.bar_colors = gpu.image(np.array([[(24, 30, 44), (255, 170, 60)]], np.uint8), "r8g8b8a8_srgb", name="bar")
        self.pending = {
            gpu.stream(_source(picture), mips=True, srgb=picture.srgb, name=picture.name): picture
            for picture in renderer.scene.pictures
        }
        self.started = time.monotonic()
        self.printed = ""

    def collect(self) -> list[pumice.Error]:
        """Hands over the pictures that have arrived, and returns the failures."""
        failures: list[pumice.Error] = []
        for future in [future for future in self.pending if future.done()]:
            picture = self.pending.pop(future)
            try:
                self.renderer.add_image(picture, self._fitted(future.result(), picture))
            except (pumice.FileFormatError, pumice.UnsupportedError, pumice.UsageError) as failure:
                named = picture.name in str(failure)
                failures.append(failure if named else type(failure)(f"{picture.name}: {failure}"))
        self._print_bar(visible=bool(self.pending) and not failures)
        return failures

    def finish(self) -> None:
        """Waits for all the pictures. The first that fails raises."""
        while self.pending:
            wait(self.pending, timeout=0.1)
            for failure in self.collect():
                raise failure

    def draw_bar(self, cmd: pumice.Commands, output: pumice.Image) -> None:
        width, height = output.size[:2]
        for color, share in enumerate((1, self.gpu.streaming.fraction)):
            size = int(width * 0.6 * share), height // 60
            if min(size):
                bar = output.region((width // 5, height * 9 // 10), size)
                cmd.blit(self.bar_colors.region((color, 0), (1, 1)), bar, filter="nearest")

    def _print_bar(self, visible: bool) -> None:
        streaming, line = self.gpu.streaming, ""
        if visible and sys.stderr.isatty() and time.monotonic() - self.started > 0.25:
            line = f"Loading [{'#' * round(30 * streaming.fraction):.<30}] {streaming.items_done}/{streaming.items}"
        if line != self.printed:
            print(line.ljust(len(self.printed)), end="\r", file=sys.stderr, flush=True)
            self.printed = line

    def _fitted(self, image: pumice.Image, picture: Picture) -> pumice.View:
        """The first layer, in a format that filters, and without the mips of a photo that would fill the GPU."""
        format = pumice.formats.info(image.format)
        if len(image.size) != 2 or format.is_integer or not format.is_color:
            raise pumice.UnsupportedError("it is not a 2D colour picture. View it alone to see what it holds.")
        mips = [image.view(layer=0, mip=mip, kind="2d") for mip in range(image.mips)]
        kept = [mip for mip in mips if max(mip.size) <= picture.max_side]
        filters = self.gpu.supports(image.format, "filter")  # which is optional for channels of 16 and 32 bits
        if filters and len(kept) == len(mips):
            return image.view(layer=0, kind="2d")
        fitted = self.gpu.image(kept[0].size, image.format if filters else HDR, mips=len(kept), name=picture.name)
        targets = [fitted.view(mip=mip) for mip in range(fitted.mips)]
        with self.gpu.commands() as cmd:
            if filters:
                cmd.copy(kept, targets)
            else:
                cmd.blit(kept, targets, filter="nearest")  # this applies the swizzle
        return fitted.view(swizzle=image.swizzle) if filters else fitted


def _source(picture: Picture) -> object:
    return picture.source if picture.upright or callable(picture.source) else partial(without_exif, picture.source)
