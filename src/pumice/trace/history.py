"""Who last wrote and read each range of a resource, as its commands go by."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from pumice.trace.records import Command


class Runs:
    """A line cut into runs, each with some commands."""

    def __init__(self) -> None:
        self.edges = [0]
        self.commands: list[list[Command]] = [[]]

    def set(self, begin: int, end: int, commands: list[Command]) -> None:
        first, last = bisect_left(self.edges, begin), bisect_right(self.edges, end)
        self.commands[first:last] = commands, self.commands[last - 1]
        self.edges[first:last] = begin, end

    def runs(self, begin: int, end: int) -> Iterator[tuple[int, int, list[Command]]]:
        first, last = bisect_right(self.edges, begin), bisect_left(self.edges, end)
        edges = [begin, *self.edges[first:last], end]
        return zip(edges, edges[1:], self.commands[first - 1 : last], strict=False)

    def get(self, begin: int, end: int) -> list[Command]:
        return [command for _, _, commands in self.runs(begin, end) for command in commands]


class History:
    """Of readers it keeps the latest for each queue and access, which bounds the work and explains every stage."""

    def __init__(self) -> None:
        self._writers = Runs()
        self._readers: dict[tuple[str, int], Runs] = defaultdict(Runs)

    def write(self, begin: int, end: int, commands: list[Command]) -> None:
        """Commands of one level may write different regions of a subresource, and then all count."""
        for first, last, earlier in self._writers.runs(begin, end):
            self._writers.set(first, last, [one for one in earlier if one.level == commands[0].level] + commands)
        for runs in self._readers.values():
            runs.set(begin, end, [])

    def read(self, begin: int, end: int, access: int, commands: list[Command]) -> None:
        self._readers[commands[0].queue, access].set(begin, end, commands)

    def writers(self, begin: int, end: int) -> list[Command]:
        return self._writers.get(begin, end)

    def readers(self, begin: int, end: int) -> list[Command]:
        return [command for runs in self._readers.values() for command in runs.get(begin, end)]


class Touches:
    """What one level does to one resource: the commands for each (begin, end, access)."""

    def __init__(self, groups: dict[tuple[int, int, int], list[Command]]) -> None:
        self.groups = groups
        self._keys = sorted(groups)
        self._reach = list(accumulate((end for _, end, _ in self._keys), max))

    def within(self, begin: int, end: int) -> Iterator[tuple[int, int, list[Command]]]:
        """The groups that overlap a range, each cut to it."""
        for key in self._keys[bisect_right(self._reach, begin) : bisect_left(self._keys, (end,))]:
            if key[1] > begin:
                yield max(begin, key[0]), min(end, key[1]), self.groups[key]
