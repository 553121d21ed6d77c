"""Finds fonts for the world's scripts. Dear ImGui takes each glyph, when it is needed, from the first that has it."""

from __future__ import annotations

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import imgui_bundle
from imgui_bundle import imgui

from pumice.errors import FileFormatError, shown

Font = tuple[Path, int]  # a file, and a face in it
MOST = 16  # Dear ImGui numbers a font's sources in four bits
# Latin, Greek and Cyrillic, which look the same on every machine.
BASE = Path(imgui_bundle.__file__).with_name("assets") / "fonts/DroidSans.ttf"
# A language for each other script, as fontconfig names them.
LANGUAGES = {"zh-cn", "zh-tw", "ja", "ko", "vi", "ar", "he", "hi", "bn", "ta", "te", "th", "ka", "hy", "am", "km", "my"}
WINDOWS = ("segoeui.ttf", "msyh.ttc", "YuGothR.ttc", "malgun.ttf", "Nirmala.ttf", "LeelawUI.ttf", "seguisym.ttf")
MACOS = "/System/Library/Fonts/Supplemental/Arial Unicode.ttf"
_SIGNATURES = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf")


def find(given: Any) -> list[Font]:
    if isinstance(given, (str, os.PathLike)):
        given = [given]
    if not isinstance(given, (list, tuple)) or not all(isinstance(path, (str, os.PathLike)) for path in given):
        raise TypeError(f"fonts takes a list of paths, not {shown(given)}.")
    for path in given:
        with Path(path).open("rb") as file:
            if file.read(4) not in _SIGNATURES:
                raise FileFormatError(f"{path} is not a TrueType or OpenType font.")
    own = [(Path(path), 0) for path in given]
    return own + [font for font in [(BASE, 0), *_of_the_system()] if font[0].is_file()][: max(MOST - len(own), 0)]


def load(fonts: list[Font], size: int) -> None:
    """Into the current context, as one font."""
    for index, (path, face) in enumerate(fonts):
        config = imgui.ImFontConfig()
        config.merge_mode, config.font_no = index > 0, face
        try:
            loaded = imgui.get_io().fonts.add_font_from_file_ttf(str(path), size, config)
        except RuntimeError as error:
            raise FileFormatError(f"Can't load the font {path}: {error}") from None
        if loaded is None and index == 0:  # a later one is only left out
            raise FileFormatError(f"Can't load the font {path}, which is damaged.")


@cache
def _of_the_system() -> list[Font]:
    if sys.platform == "win32":
        return [(Path(os.environ["WINDIR"], "Fonts", name), 0) for name in WINDOWS]
    if sys.platform == "darwin":
        return [(Path(MACOS), 0)]
    command = ["fc-match", "--sort", "--format=%{fontformat}\t%{color}\t%{index}\t%{lang}\t%{file}\n", "sans-serif"]
    try:
        listing = os.fsdecode(subprocess.run(command, capture_output=True).stdout)
    except FileNotFoundError:
        return []
    chosen, missing = [], set(LANGUAGES)
    for line in listing.splitlines():
        format, color, face, languages, path = line.split("\t", 4)
        if format in ("TrueType", "CFF") and color != "True" and (new := missing.intersection(languages.split("|"))):
            chosen.append((Path(path), int(face) & 0xFFFF))  # the rest picks an instance of a variable font
            missing -= new
    return chosen
