"""Reads single values of the JSON. A bad one raises ValueError, which `Document.entry` turns into a full message."""

from typing import Any, TypeAlias

import numpy as np

Json: TypeAlias = dict[str, Any]


def need(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def is_natural(value: object) -> bool:
    """Some exporters write whole numbers as 1.0."""
    return isinstance(value, int | float) and value >= 0 and value % 1 == 0


def natural(entry: Json, key: str, default: int | None = None) -> int:
    """A count, a size or an offset."""
    value = entry[key] if default is None else entry.get(key, default)
    need(is_natural(value), f"its {key} is {value!r:.80}")
    return int(value)


def numbers(entry: Json, key: str, *default: float) -> tuple[float, ...]:
    """As many finite numbers as the default has."""
    values = np.array(entry.get(key, default), float).ravel()
    need(len(values) == len(default) and (abs(values) < 1e38).all(), f"its {key} is {entry.get(key)!r:.80}")
    return tuple(values.tolist())


def color(entry: Json, key: str, *default: float) -> tuple[float, ...]:
    """Exporters add alpha where there is none, and leave it out where there is."""
    return numbers({key: [*entry.get(key, default), 1][: len(default)]}, key, *default)


def extension(entry: Json, name: str) -> Json:
    return {**entry.get("extensions", {}).get(name, {})}
