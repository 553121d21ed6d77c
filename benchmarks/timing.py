"""The one clock that times every library."""

import gc
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from .work import Job

# Work is repeated until it has had so many runs or so many seconds, for each pair: slow work is repeated less.
# Quick work fills its time too, or all its runs could fall in one slow spell of a shared machine.
REPEATS = [(2, 5.0), (3, 1.0), (math.inf, 0.4)]


class Unavailable(Exception):
    """This machine or library can't do the work, through no fault."""


@dataclass
class Way:
    """One library's way of doing a job. Only `run` is timed; `result` and `release` get what it returned."""

    name: str
    run: Callable[[], Any]
    result: Callable[[Any], Any]
    prepare: Callable[[], object] = lambda: None
    release: Callable[[Any], object] = lambda made: None


def repeats() -> Iterator[None]:
    start, done = perf_counter(), 0
    while any(done < runs and perf_counter() - start < seconds for runs, seconds in REPEATS):
        yield
        done += 1


def measure(job: Job, way: Way, wait: Callable[[], object]) -> dict[str, list[float]]:
    """Seconds for each of `job.count`, run by run: on the host, and until the GPU is idle. Checks the last result."""
    host, idle, made = [], [], None
    gc.collect()
    for _ in repeats():
        if host:
            way.release(made)
            made = None
        way.prepare()
        wait()
        start = perf_counter()
        made = way.run()
        submitted = perf_counter()
        wait()
        idle.append((perf_counter() - start) / job.count)
        host.append((submitted - start) / job.count)
    job.check(way.result(made))
    way.release(made)
    return {"host": host, "idle": idle}
