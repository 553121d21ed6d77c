"""The mouse and the keyboard. Events gather as they come, and each frame sees one steady picture of them."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

BUTTONS = ("left", "right", "middle", "back", "forward")

Point = tuple[float, float]
Event = (
    tuple[Literal["move", "wheel"], Point]
    | tuple[Literal["key", "button"], str, bool]
    | tuple[Literal["text"], str]
    | tuple[Literal["leave"]]
)


class Switches:
    """Keys or buttons. One that goes down and up between two frames still counts as held for one."""

    def __init__(self) -> None:
        self.held: frozenset[str] = frozenset()
        self.pressed: frozenset[str] = frozenset()
        self.down: set[str] = set()
        self._fresh: set[str] = set()

    def change(self, name: str, down: bool) -> None:
        if down:
            self.down.add(name)
            self._fresh.add(name)
        else:
            self.down.discard(name)

    def latch(self) -> None:
        self.held, self.pressed = frozenset(self.down | self._fresh), frozenset(self._fresh)
        self._fresh.clear()


class Input:
    """The attributes describe the current frame, and the methods take events for the next."""

    def __init__(self) -> None:
        self.keys, self.buttons = Switches(), Switches()
        self.mouse = self.mouse_delta = self._pointer = self._moved = (0.0, 0.0)
        self.pixel = (0, 0)
        self.scroll = 0.0
        self.text = ""
        self.repeated: frozenset[str] = frozenset()
        self.dropped: tuple[Path, ...] = ()
        self.events: list[Event] = []  # in order, since a text field must tell "a", Enter from Enter, "a"
        self.frames = 0
        self._events: list[Event] = []
        self._repeated: set[str] = set()
        self._dropped: list[Path] = []

    def place(self, x: float, y: float) -> None:
        """The pointer is there without the user's having moved it, so `mouse_delta` doesn't jump."""
        self._pointer = x, y
        if self._events and self._events[-1][0] == "move":
            self._events.pop()
        self._events.append(("move", self._pointer))

    def move(self, x: float, y: float) -> None:
        self.move_by(x - self._pointer[0], y - self._pointer[1])
        self.place(x, y)

    def move_by(self, x: float, y: float) -> None:
        """A captured pointer moves, and stays where it is."""
        self._moved = self._moved[0] + x, self._moved[1] + y

    def leave(self) -> None:
        self._events.append(("leave",))

    def turn_wheel(self, left: float, up: float) -> None:
        self._events.append(("wheel", (left, up)))

    def button(self, name: str, down: bool) -> None:
        self.buttons.change(name, down)
        self._events.append(("button", name, down))

    def key(self, name: str, down: bool) -> None:
        self.keys.change(name, down)
        self._events.append(("key", name, down))

    def repeat(self, name: str) -> None:
        if name not in self.keys.down:  # X11 repeats by a release and a press, which a toolkit can miss
            self.keys.down.add(name)
            self._events.append(("key", name, True))
        self._repeated.add(name)

    def type(self, text: str) -> None:
        self._events.append(("text", text))

    def drop(self, path: str) -> None:
        self._dropped.append(Path(path))

    def latch(self, size: tuple[int, ...]) -> None:
        """A frame of that size begins."""
        self.frames += 1
        self.keys.latch()
        self.buttons.latch()
        self.mouse, self.mouse_delta, self._moved = self._pointer, self._moved, (0.0, 0.0)
        self.pixel = min(max(int(self.mouse[0]), 0), size[0] - 1), min(max(int(self.mouse[1]), 0), size[1] - 1)
        self.events, self._events = self._events, []
        self.scroll = sum([event[1][1] for event in self.events if event[0] == "wheel"], 0.0)
        self.text = "".join([event[1] for event in self.events if event[0] == "text"])
        self.repeated, self._repeated = frozenset(self._repeated), set()
        self.dropped, self._dropped = tuple(self._dropped), []
