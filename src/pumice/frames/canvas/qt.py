"""A canvas in Qt, with what rendercanvas leaves out: keys' places, repeats, drops, the clipboard and full screen."""

from __future__ import annotations

import contextlib
import sys
import weakref
from typing import Any

from rendercanvas.qt import KEY_MAP, QtCore, QtGui, QtWidgets

from pumice.frames.canvas import keys
from pumice.frames.canvas.pane import CanvasPane, Handles, handles_in

Type, Key = QtCore.QEvent.Type, QtCore.Qt.Key
NAMES = KEY_MAP | {
    int(Key.Key_Return): "Enter",
    int(Key.Key_Backtab): "Tab",
    int(Key.Key_Menu): "ContextMenu",
    int(Key.Key_Print): "PrintScreen",
}


class QtPane(CanvasPane):
    WHEEL_STEP = 120
    EVENTS = ()

    def __init__(self, canvas: Any) -> None:
        super().__init__(canvas)
        self._filter = _Filter(self)
        self._asked_to_close = False
        self._released: tuple[int, int] | None = None  # a key and a time, since a press at that time is a repeat
        canvas.installEventFilter(self._filter)
        canvas.setAcceptDrops(True)
        if self.loop and sys.platform != "win32":  # where Qt's own timers are too coarse
            # rendercanvas's timer thread can signal an object that Qt is deleting, which crashes Python's exit.
            self.loop._use_call_later_via_thread = False
        canvas.destroyed.connect(self._filter.on_destroyed)

    def handles(self) -> Handles | None:
        # On Wayland, a child widget's surface is resized and moved behind Vulkan's back.
        wanted = self.canvas._present_method == "screen"
        if QtGui.QGuiApplication.platformName() not in ("xcb", "windows", "wayland" * wanted):
            return None
        found = handles_in(self.canvas._get_surface_ids())
        self.canvas.windowHandle().installEventFilter(self._filter)
        return found

    def in_event_loop(self) -> bool:
        return bool(QtCore.QThread.currentThread().loopLevel())

    def take_events(self) -> None:
        top = self.canvas.window()
        top.installEventFilter(self._filter)  # a widget is not told when the window around it closes
        QtWidgets.QApplication.processEvents()
        if not self.canvas.get_closed() and self._asked_to_close and not top.isVisible():
            self.close()
        self._asked_to_close = False
        self.flush()

    def visible(self) -> bool:
        return self.canvas.isVisible() and not self.canvas.window().isMinimized()

    def clipboard(self) -> str:
        self.ensure_thread()
        return str(QtGui.QGuiApplication.clipboard().text())

    def set_clipboard(self, text: str) -> None:
        self.ensure_thread()
        QtGui.QGuiApplication.clipboard().setText(text)

    def fullscreen(self) -> bool:
        return bool(self.canvas.window().isFullScreen())

    def set_fullscreen(self, fullscreen: bool) -> None:
        self.ensure_thread()
        top = self.canvas.window()
        top.setWindowState(top.windowState() ^ QtCore.Qt.WindowState.WindowFullScreen)

    def capture(self, captured: bool) -> None:
        (self.canvas.grabMouse if captured else self.canvas.releaseMouse)()

    def warp(self, x: float, y: float) -> None:
        QtGui.QCursor.setPos(self.canvas.mapToGlobal(QtCore.QPoint(round(x), round(y))))

    def on_event(self, target: Any, event: Any) -> bool:
        """Returns whether that is the end of the event."""
        kind = event.type()
        if kind == Type.PlatformSurface:
            if event.surfaceEventType() == QtGui.QPlatformSurfaceEvent.SurfaceEventType.SurfaceAboutToBeDestroyed:
                self.losing_handles()
        elif kind == Type.Close:
            self._asked_to_close = True
        elif target is not self.canvas:
            pass
        elif kind in (Type.KeyPress, Type.KeyRelease):
            return self._on_key(event, kind == Type.KeyPress)
        elif kind == Type.InputMethod:
            self.flush()
            self.type(event.commitString())
        elif kind == Type.FocusOut:
            self.lose_focus()
        elif kind in (Type.DragEnter, Type.Drop):
            return self._on_drag(event, kind == Type.Drop)
        return False

    def _on_key(self, event: Any, down: bool) -> bool:
        self.flush()
        key, code = int(event.key()), event.nativeScanCode()
        if down:
            name = keys.by_place(code) or keys.by_name(NAMES.get(key, chr(key) if key < 0x110000 else None))
            self.press(code or key, name, event.isAutoRepeat() or self._released == (code, event.timestamp()))
            self.type(event.text())
        elif not event.isAutoRepeat():
            self.release(code or key)
            self._released = (code, event.timestamp()) if code else None
        return False

    def _on_drag(self, event: Any, dropped: bool) -> bool:
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            event.setDropAction(QtCore.Qt.DropAction.CopyAction)  # after a move, the source would delete the files
            event.accept()
        for path in paths if dropped else ():
            self.input.drop(path)
            self.request_frame()
        return bool(paths)


class _Filter(QtCore.QObject):  # type: ignore[misc]
    def __init__(self, pane: QtPane) -> None:
        super().__init__()
        self._pane = weakref.ref(pane)

    def eventFilter(self, target: Any, event: Any) -> bool:
        pane = self._pane()
        return pane is not None and pane.on_event(target, event)

    def on_destroyed(self) -> None:
        """With its parent, which rendercanvas doesn't notice."""
        if pane := self._pane():
            with contextlib.suppress(RuntimeError):  # from the Qt calls in it, which come too late
                pane.close()
