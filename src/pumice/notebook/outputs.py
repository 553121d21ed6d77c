"""Keeps IPython's cache of results from holding a device that the user has dropped.

IPython keeps each cell's result in `Out`, `_7`, `_`, `__` and `___`. An image there would hold its device, with all its
memory, however often the cell that makes the device is run again. So after each cell, such results are forgotten.
"""

from __future__ import annotations

import gc
import weakref
from typing import Any

from pumice.vulkan.backing import Backing
from pumice.vulkan.context import Context, Handle

RECENT = ("_", "__", "___")
MOST_LOOKED_AT = 2000  # objects in one result

_devices = weakref.WeakKeyDictionary[Any, int]()  # and the id of each one's context
_holders: dict[int, set[int]] = {}  # for each cell's number, the ids of the contexts that its result holds


def watch(shell: Any, device: object, context: Context) -> None:
    _devices[device] = id(context)
    if _after_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _after_cell)


def _after_cell(result: Any) -> None:
    from IPython import get_ipython

    shell = get_ipython()
    cache: dict[int, object] = shell.user_ns.get("_oh", {})
    latest = result and result.execution_count
    for number in _holders.keys() - cache.keys():
        del _holders[number]
    if latest in cache and (contexts := _contexts_in(cache[latest])):
        _holders[latest] = contexts
    _forget_dropped_devices(shell, [number for number in _holders if number != latest and _is_device(cache[number])])
    for number, contexts in _holders.items():
        if number != latest and number in cache and not contexts <= set(_devices.values()):
            _forget(shell, number)


def _is_device(value: object) -> bool:
    return any(value is device for device in _devices)


def _forget_dropped_devices(shell: Any, numbers: list[int]) -> None:
    """A result may be the device itself. It is taken out, and put back if something else still holds it."""
    taken = [(weakref.ref(shell.user_ns["_oh"][number]), _forget(shell, number)) for number in numbers]
    for reference, places in taken:
        if (device := reference()) is not None:
            for names, key in places:
                names[key] = device


def _forget(shell: Any, number: int) -> list[tuple[dict[Any, object], object]]:
    """Returns where the result was."""
    cache = shell.user_ns["_oh"]
    value = cache.pop(number)
    places: list[tuple[dict[Any, object], object]] = [(cache, number)]
    for names in shell.user_ns, shell.user_ns_hidden, vars(shell.displayhook):
        for key in *RECENT, f"_{number}":
            if names.get(key) is value:
                names[key] = ""  # as they are before the first result
                places.append((names, key))
    return places


def _contexts_in(result: object) -> set[int]:
    """Looks through Pumice's objects, and the tuples, lists and dicts around them."""
    found, seen, waiting = set(), set[int](), [result]
    while waiting and len(seen) < MOST_LOOKED_AT:
        value = waiting.pop(0)
        if type(value) is Context:
            found.add(id(value))
        elif isinstance(value, (Handle, Backing)):  # which the collector doesn't look into
            found.add(id(value.context))
        elif id(value) not in seen:
            seen.add(id(value))
            if type(value) in (tuple, list, dict) or str(type(value).__module__).startswith("pumice."):
                waiting += gc.get_referents(value)[:MOST_LOOKED_AT]
    return found
