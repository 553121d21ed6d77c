"""Gives Dear ImGui a window's input, size and clipboard, and gives the window its cursor. The context is current."""

from __future__ import annotations

import weakref
from functools import cache, partial

from imgui_bundle import imgui

from pumice.frames.input import BUTTONS, Event
from pumice.frames.loop import Frame
from pumice.frames.panes import Pane
from pumice.frames.window import Window

Cursor, Key = imgui.MouseCursor_, imgui.Key
SHAPES: dict[int, str] = {
    Cursor.none: "none",
    Cursor.text_input: "text",
    Cursor.resize_all: "move",
    Cursor.resize_ns: "ns-resize",
    Cursor.resize_ew: "ew-resize",
    Cursor.resize_nesw: "nesw-resize",
    Cursor.resize_nwse: "nwse-resize",
    Cursor.hand: "pointer",
    Cursor.not_allowed: "not-allowed",
}
MODIFIERS = {"control": Key.mod_ctrl, "shift": Key.mod_shift, "alt": Key.mod_alt, "super": Key.mod_super}
NOWHERE = -imgui.FLT_MAX
SETTLING = 3  # frames that windows take to find their size and to appear


class Platform:
    def __init__(self, window: Window | None) -> None:
        self._window, self._io = window, imgui.get_io()
        self._seen = -1  # the last of the window's frames whose events it took
        self._down: set[str] = set()
        self._unsettled = SETTLING
        if window is not None:
            self._io.backend_flags |= imgui.BackendFlags_.has_mouse_cursors
            pane, system = weakref.proxy(window._pane()), imgui.get_platform_io()
            system.platform_get_clipboard_text_fn = partial(_clipboard, pane)
            system.platform_set_clipboard_text_fn = partial(_set_clipboard, pane)

    def _pane(self) -> Pane | None:
        """A frame that has begun can be finished after its window has closed."""
        return None if self._window is None or self._window.closed else self._window._pane()

    def begin(self, frame: Frame, width: int, height: int) -> None:
        io, pane = self._io, self._pane()
        scale = pane.scale() if pane else 1.0
        io.display_size = imgui.ImVec2(width / scale, height / scale)
        io.display_framebuffer_scale = imgui.ImVec2(scale, scale)
        io.delta_time = frame.delta or 1 / 60
        if pane is None or pane.input.frames == self._seen:
            return
        across, down = frame.size or (width, height)
        units = width / scale / across, height / scale / down  # ImGui's, for each of the window's pixels
        captured = pane.cursor == "captured"
        if pane.input.frames != self._seen + 1:  # it has missed some events
            io.clear_input_keys()
            io.clear_input_mouse()
            self._down.clear()
            self._take(("move", pane.input.mouse), units)
        self._seen = pane.input.frames
        for event in pane.input.events:
            self._take(event, units)
            self._unsettled = SETTLING
        if captured:
            self._take(("leave",), units)
        elif io.mouse_pos.x == NOWHERE and pane.input.buttons.pressed:
            self._take(("move", pane.input.mouse), units)

    def end(self) -> None:
        if (pane := self._pane()) is None:
            return
        if not self._io.config_flags & imgui.ConfigFlags_.no_mouse_cursor_change:
            shape = "none" if self._io.mouse_draw_cursor else SHAPES.get(imgui.get_mouse_cursor(), "default")
            if shape != pane.cursor_shape:
                pane.set_cursor(pane.cursor, shape)
        self._unsettled = max(self._unsettled - 1, 0)
        # It spreads quick events over several frames, and times tooltips and the text cursor by them.
        waiting = len(imgui.get_current_context().input_events_queue) or imgui.is_any_item_hovered()
        if self._unsettled or waiting or self._io.want_text_input:
            pane.request_frame()

    def _take(self, event: Event, units: tuple[float, float]) -> None:
        io = self._io
        match event:
            case "move", (x, y):
                io.add_mouse_pos_event(x * units[0], y * units[1])
            case ("leave",):
                io.add_mouse_pos_event(NOWHERE, NOWHERE)
            case "wheel", (left, up):
                io.add_mouse_wheel_event(left, up)
            case "button", name, down:
                io.add_mouse_button_event(BUTTONS.index(name), down)
            case "text", text:
                io.add_input_characters_utf8(text.encode(errors="replace").decode())
            case "key", name, down:
                (self._down.add if down else self._down.discard)(name)
                if modifier := MODIFIERS.get(kind := name.partition("_")[2]):
                    io.add_key_event(modifier, not self._down.isdisjoint((f"left_{kind}", f"right_{kind}")))
                if key := _key(name):
                    io.add_key_event(key, down)


@cache
def _key(name: str) -> imgui.Key | None:
    if name in ("left", "right", "up", "down"):
        name += "_arrow"
    elif name.startswith("kp_"):
        name = f"keypad{name[3:] if name[3:].isdigit() else name[2:]}"
    return getattr(Key, f"_{name}" if name.isdigit() else name.replace("control", "ctrl"), None)


def _clipboard(pane: Pane, context: object) -> str:
    return pane.clipboard()


def _set_clipboard(pane: Pane, context: object, text: str) -> None:
    pane.set_clipboard(text)
