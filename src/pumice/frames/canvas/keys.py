"""Turns the toolkits' names for keys into ours, which are GLFW's."""

from __future__ import annotations

import re
import sys

_PUNCTUATION = {
    " ": "space",
    "'": "apostrophe",
    ",": "comma",
    "-": "minus",
    ".": "period",
    "/": "slash",
    ";": "semicolon",
    "=": "equal",
    "[": "left_bracket",
    "\\": "backslash",
    "]": "right_bracket",
    "`": "grave_accent",
}
_UNSHIFTED = dict(zip('~!@#$%^&*()_+{}|:"<>?', "`1234567890-=[]\\;',./", strict=True))
MODIFIERS = {"Shift": "left_shift", "Control": "left_control", "Alt": "left_alt", "Meta": "left_super"}
_NAMED = MODIFIERS | {"AltGraph": "right_alt", "ContextMenu": "menu"}

# Linux and Windows both number this part of the keyboard as the IBM PC did.
_ROWS = {2: "1234567890-=", 16: "qwertyuiop[]", 30: "asdfghjkl;'`", 43: "\\zxcvbnm,./"}
_PLACES = {first + at: _PUNCTUATION.get(key, key) for first, row in _ROWS.items() for at, key in enumerate(row)}
_PLACES |= {71 + at: f"kp_{key}" for at, key in enumerate([*"789", "subtract", *"456", "add", *"1230", "decimal"])}
_PLACES |= {29: "left_control", 42: "left_shift", 54: "right_shift", 55: "kp_multiply", 56: "left_alt"}
_EXTENDED = {28: "kp_enter", 29: "right_control", 53: "kp_divide", 56: "right_alt"}
_LINUX = {96: "kp_enter", 97: "right_control", 98: "kp_divide", 100: "right_alt", 126: "right_super"}


def by_name(key: str | None) -> str | None:
    """From a browser's `KeyboardEvent.key`, which rendercanvas follows. It tells what a key types, not where it is."""
    if not key or key in ("Dead", "Process", "Unidentified"):
        return None
    if len(key) == 1:
        key = _UNSHIFTED.get(key, key.lower())
        return _PUNCTUATION.get(key, key) if key.isprintable() else None
    return _NAMED.get(key) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.removeprefix("Arrow")).lower()


def by_place(scan_code: int) -> str | None:
    """From X11's or Wayland's key code, or Windows's scan code with its extended bit above it."""
    if sys.platform == "win32":
        return (_EXTENDED if scan_code & 0xFF00 else _PLACES).get(scan_code & 0xFF)
    return _PLACES.get(scan_code - 8) or _LINUX.get(scan_code - 8) if sys.platform == "linux" else None
