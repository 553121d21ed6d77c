"""A canvas in wx, with what rendercanvas leaves out: real text, repeats, drops, the clipboard and full screen."""

from __future__ import annotations

import sys
from typing import Any

import wx
from rendercanvas.wx import KEY_MAP

from pumice.frames.canvas import keys
from pumice.frames.canvas.pane import CanvasPane, Handles


class WxPane(CanvasPane):
    WHEEL_STEP = 120
    EVENTS = ()

    def __init__(self, canvas: Any) -> None:
        super().__init__(canvas)
        canvas.add_event_handler(self._on_pointer, "double_click")  # wx sends this in place of the second press
        canvas.Unbind(wx.EVT_KEY_DOWN)  # rendercanvas's handler ends the event, and then no character follows
        canvas.Bind(wx.EVT_KEY_DOWN, self._on_key_down)
        canvas.Bind(wx.EVT_KEY_UP, self._on_key_up)
        canvas.Bind(wx.EVT_CHAR, self._on_char)
        canvas.Bind(wx.EVT_KILL_FOCUS, self._on_focus_lost)
        canvas.Bind(wx.EVT_ENTER_WINDOW, self._on_enter)
        canvas.Bind(wx.EVT_LEFT_DOWN, self._on_click)
        canvas.Bind(wx.EVT_WINDOW_DESTROY, self._on_destroy)
        canvas.Bind(wx.EVT_MOUSE_CAPTURE_LOST, lambda event: self.set_cursor("normal", self.cursor_shape))
        canvas.SetDropTarget(_DropTarget(self))

    def handles(self) -> Handles | None:
        # GTK paints over a child's native window, and on Wayland gives none.
        return super().handles() if sys.platform == "win32" or self.canvas._present_method == "screen" else None

    def in_event_loop(self) -> bool:
        return bool(wx.App.IsMainLoopRunning())

    def take_events(self) -> None:
        wx.GetApp().Yield(True)
        self.flush()

    def visible(self) -> bool:
        return self.canvas.IsShownOnScreen() and not self.canvas.GetTopLevelParent().IsIconized()

    def clipboard(self) -> str:
        self.ensure_thread()
        data = wx.TextDataObject()
        with wx.TheClipboard:
            return data.GetText() if wx.TheClipboard.GetData(data) else ""

    def set_clipboard(self, text: str) -> None:
        self.ensure_thread()
        with wx.TheClipboard:
            wx.TheClipboard.SetData(wx.TextDataObject(text))

    def fullscreen(self) -> bool:
        return bool(self.canvas.GetTopLevelParent().IsFullScreen())

    def set_fullscreen(self, fullscreen: bool) -> None:
        self.ensure_thread()
        self.canvas.GetTopLevelParent().ShowFullScreen(fullscreen)

    def capture(self, captured: bool) -> None:
        if captured != self.canvas.HasCapture():
            (self.canvas.CaptureMouse if captured else self.canvas.ReleaseMouse)()

    def warp(self, x: float, y: float) -> None:
        self.canvas.WarpPointer(round(x), round(y))

    def _on_key_down(self, event: Any) -> None:
        self.flush()
        key, code = event.GetKeyCode(), _scan_code(event)
        name = keys.by_place(code) or keys.by_name(KEY_MAP.get(key, chr(event.GetUnicodeKey())))
        self.press(code or key, name, (code or key) in self._held)  # on GTK, IsAutoRepeat is always false
        self.canvas._on_key_down(event)
        event.Skip()

    def _on_key_up(self, event: Any) -> None:
        self.flush()
        self.release(_scan_code(event) or event.GetKeyCode())
        event.Skip()

    def _on_char(self, event: Any) -> None:
        if event.ControlDown() == event.AltDown():  # both are AltGr
            self.type(chr(event.GetUnicodeKey()))

    def _on_focus_lost(self, event: Any) -> None:
        self.lose_focus()
        event.Skip()

    def _on_enter(self, event: Any) -> None:
        """No motion need follow."""
        self.flush()
        self._move(event.GetX() * self.scale(), event.GetY() * self.scale())
        event.Skip()

    def _on_click(self, event: Any) -> None:
        self.canvas.SetFocus()
        event.Skip()

    def _on_destroy(self, event: Any) -> None:
        self.losing_handles()
        event.Skip()


class _DropTarget(wx.FileDropTarget):  # type: ignore[misc]
    def __init__(self, pane: WxPane) -> None:
        super().__init__()
        self._pane = pane

    def OnDropFiles(self, x: int, y: int, paths: list[str]) -> bool:
        for path in paths:
            self._pane.input.drop(path)
        self._pane.request_frame()
        return True


def _scan_code(event: Any) -> int:
    flags: int = event.GetRawKeyFlags()
    return {"linux": flags, "win32": flags >> 16 & 0x1FF}.get(sys.platform, 0)
