"""The mouse and the keyboard. Events gather as they come, and each frame sees one steady picture of them."""

from __future__ import annotations


class Switches:
    """Keys or buttons. One that goes down and up between two frames still counts as held for one."""

    def __init__(self) -> None:
        self.held: frozenset[str] = frozenset()
        self.pressed: frozenset[str] = frozenset()
        self._down: set[str] = set()
        self._fresh: set[str] = set()

    def change(self, name: str, down: bool) -> None:
        if down:
            self._down.add(name)
            self._fresh.add(name)
        else:
            self._down.discard(name)

    def latch(self) -> None:
        self.held, self.pressed = frozenset(self._down | self._fresh), frozenset(self._fresh)
        self._fresh.clear()


class Input:
    def __init__(self) -> None:
        self.keys, self.buttons = Switches(), Switches()
        self.mouse = self.mouse_delta = (0.0, 0.0)
        self.scroll = self._wheel = 0.0
        self._pointer: tuple[float, float] | None = None

    def move(self, x: float, y: float) -> None:
        self._pointer = x, y

    def turn_wheel(self, steps: float) -> None:
        self._wheel += steps

    def latch(self) -> None:
        """A frame begins."""
        self.keys.latch()
        self.buttons.latch()
        x, y = self._pointer or self.mouse
        self.mouse, self.mouse_delta = (x, y), (x - self.mouse[0], y - self.mouse[1])
        self.scroll, self._wheel = self._wheel, 0.0
