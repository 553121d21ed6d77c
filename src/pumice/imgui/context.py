"""The object that users hold."""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from pumice.arguments import check_int, check_name, check_sequence
from pumice.commands.command_list import Commands
from pumice.device import Device
from pumice.errors import UnsupportedError, UsageError, shown
from pumice.frames.loop import Frame
from pumice.frames.window import Window
from pumice.resources.image import View

if TYPE_CHECKING:
    from imgui_bundle.imgui import ImTextureRef


class ImGui:
    """Dear ImGui, with its own context. Between `begin` and `draw`, call `imgui_bundle.imgui` as usual.

    Its input comes from `window`. `fonts` are font files, tried in order for each character before the system's.
    """

    def __init__(
        self,
        gpu: Device,
        window: Window | None = None,
        *,
        fonts: Sequence[str | os.PathLike[str]] = (),
        font_size: int = 15,
        name: str | None = None,
    ) -> None:
        if not isinstance(gpu, Device):
            raise TypeError(f"ImGui takes a Device first, not {shown(gpu)}.")
        if window is not None and not isinstance(window, Window):
            raise TypeError(f"ImGui takes a pumice.Window or None, not {shown(window)}.")
        try:
            from imgui_bundle import imgui
        except ImportError as error:
            raise UnsupportedError(
                f"ImGui needs imgui-bundle: pip install imgui-bundle. Importing it said: {error}"
            ) from None
        from pumice.imgui import fonts as font_files
        from pumice.imgui.platform import Platform
        from pumice.imgui.renderer import Renderer

        self.name = check_name(name)
        found, font_size = font_files.find(fonts), check_int("font_size", font_size, 1, 512)
        self._imgui, self._begun = imgui, False
        before, self._context = imgui.get_current_context(), imgui.create_context()
        self._destroy = weakref.finalize(self, imgui.destroy_context, self._context)
        imgui.set_current_context(self._context)
        try:
            imgui.get_io().set_ini_filename(None)  # or it would write to the working folder
            font_files.load(found, font_size)
            self._platform, self._renderer = Platform(window), Renderer(gpu, self.name or "ImGui")
        except BaseException:
            self._destroy()
            imgui.set_current_context(before)
            raise

    def begin(self, frame: Frame, size: Sequence[int] | None = None) -> None:
        """Makes this the current context, and begins its frame. `size` is in pixels, and by default `frame.size`."""
        self._make_current()
        if not isinstance(frame, Frame):
            raise TypeError(f"begin takes a frame from gpu.frames(), not {shown(frame)}.")
        if size is None and (size := frame.size) is None:
            raise UsageError("This frame has no window, so no size. Give begin the size of the target.")
        width, height = (check_int("size", side, 1, 1 << 16) for side in check_sequence("size", size, 2, 2))
        if self._begun:
            self._abandon_frame()
        self._platform.begin(frame, width, height)
        self._imgui.new_frame()
        self._begun = True

    def texture(self, view: View, *, filter: str = "linear", range: Sequence[float] | None = None) -> ImTextureRef:
        """What `imgui.image` takes, to show a view as it is at `draw`. It holds the view, and can be kept.

        Depths, integers and single channels go from black to white over `range`, which is by default their own.
        """
        self._make_current()
        return self._renderer.textures.reference(view, filter, range)

    def draw(self, cmd: Commands, target: View) -> None:
        """Ends the frame, and records commands that draw it over what `target` holds, scaled to fit."""
        self._make_current()
        if not self._begun:
            raise UsageError("There is nothing to draw. Call begin(frame) first, once for each draw.")
        self._renderer.check(cmd, target)
        self._imgui.render()
        self._begun = False
        self._platform.end()
        self._renderer.draw(cmd, target, self._imgui.get_draw_data())

    def close(self) -> None:
        """Destroys its context, and lets go of its images and its window."""
        if self._destroy.alive:
            self._destroy()
            del self._platform, self._renderer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        name = f' "{self.name}"' if self.name else ""
        return f"<ImGui{name}{'' if self._destroy.alive else ' (closed)'}>"

    def _make_current(self) -> None:
        if not self._destroy.alive:
            raise UsageError("This ImGui is closed.")
        self._imgui.set_current_context(self._context)

    def _abandon_frame(self) -> None:
        """Ends one that was never drawn, as after an exception, with whatever windows it left open."""
        io = self._imgui.get_io()
        before = io.config_error_recovery_enable_assert, io.config_error_recovery_enable_debug_log
        io.config_error_recovery_enable_assert = io.config_error_recovery_enable_debug_log = False
        try:
            self._imgui.end_frame()
        finally:
            io.config_error_recovery_enable_assert, io.config_error_recovery_enable_debug_log = before
