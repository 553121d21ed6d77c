"""Pumice's exceptions. A message names the resource, the range, the rule and the fix."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class Error(Exception):
    """The base of every error that Pumice raises."""


class UsageError(Error, ValueError):
    """The call breaks a rule. Nothing was changed, and the device goes on working."""


class UnsupportedError(Error):
    """The call is sound, but this machine lacks what it needs."""


class ShaderError(Error):
    """A shader does not compile, or is not valid SPIR-V."""


class FileFormatError(Error):
    """A file is damaged, cut off, past a limit or of an unknown kind."""


class OutOfMemoryError(Error, MemoryError):
    """A heap is full, even after reclaiming what the GPU has finished with."""


class DeviceLostError(Error):
    """The driver gave up on the device. Close it and make another."""


class ValidationError(Error):
    """The Khronos validation layer reported an error."""


def shown(value: object) -> str:
    """A value in a message, briefly."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    try:
        text = repr(value)
    except (ValueError, RecursionError):  # it holds a number too long to print, or is nested too deeply
        text = ""
    return text if 0 < len(text) <= 80 and "\n" not in text else f"this {type(value).__name__}"


def suggest(name: object, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name: the nearest match, and the real names if they are few."""
    import difflib

    from pumice.spellings import in_vulkan

    names, near = list(known), []
    if isinstance(name, str):
        near = [ours for ours in in_vulkan(name) if ours in names] or difflib.get_close_matches(name, names, n=1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    listing = f" The names are {', '.join(map(repr, names))}." if 0 < len(names) <= 32 else ""
    return guess + listing


def choose(parameter: str, name: object, options: Mapping[str, T]) -> T:
    """The option that a user named."""
    if isinstance(name, str) and name in options:
        return options[name]
    raise UsageError(f"{parameter}={shown(name)} is unknown.{suggest(name, options)}")
