"""Measures rows of one library, or Pumice's claims, appending each finding to a file as a line of JSON.

python -m benchmarks.worker FILE full|tiny SECONDS_FOR_A_ROW LIBRARY|claims ROW...
"""

import faulthandler
import importlib
import json
import subprocess
import sys
import tomllib
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

from . import timing, work
from .rows import ROWS

# Set-up, then what is timed in a new process.
START_UP = {
    "import": ("import numpy", "import {}"),
    "device": ("from benchmarks.libraries.{} import Library", "library = Library()"),
}
STOPWATCH = "import os, time; {}; start = time.perf_counter(); {}; print(time.perf_counter() - start); os._exit(0)"


def start_up(name: str, key: str) -> dict[str, list[float]]:
    command = [sys.executable, "-u", "-c", STOPWATCH.format(*(code.format(name) for code in START_UP[key]))]
    return {"host": [float(subprocess.check_output(command).split()[-1]) for _ in timing.repeats()]}


@contextmanager
def recording_failure(note: Callable[..., None], **about: str) -> Iterator[None]:
    try:
        yield
    except timing.Unavailable as reason:
        note(**about, unavailable=str(reason))
    except Exception as error:
        traceback.print_exc()
        note(**about, error=f"{type(error).__name__}: {error}")


def compare(name: str, library, key: str, sizes: work.Sizes, note: Callable[..., None]) -> None:
    row = ROWS[key]
    if not row.job:
        if (name, key) != ("c", "import"):
            note(way="in a new process", **start_up(name, key))
    elif ways := getattr(library, row.method or key, None):
        job = row.job(sizes)
        for way in ways(job):
            with recording_failure(note, way=way.name):
                clocks = timing.measure(job, way, library.wait)
                kept = {clock: np.array([first, *sorted(rest)[:9]]) for clock, (first, *rest) in clocks.items()}
                items = job.count if row.whole else 1
                note(way=way.name, **{clock: (runs * items).tolist() for clock, runs in kept.items()})


def main(path: str, size: str, timeout: str, name: str, *keys: str) -> None:
    def note(**finding: object) -> None:
        with Path(path).open("a", encoding="utf-8") as file:
            print(json.dumps(finding), file=file)

    sizes = work.Sizes()
    if size == "tiny":
        sizes, timing.REPEATS[:] = work.TINY, [(1, float(timeout))]
    faulthandler.enable()
    faulthandler.dump_traceback_later(float(timeout), exit=True)
    if name == "claims":
        from . import claims
    else:
        library = importlib.import_module(f".libraries.{name}", __package__).Library()
        note(device=library.name, version=version_of(name))
    for key in keys:
        faulthandler.dump_traceback_later(float(timeout), exit=True)  # ends a hang even in a driver
        note(row=key)
        with recording_failure(note):
            if name == "claims":
                for figure in getattr(claims, key)(sizes):
                    note(**figure)
            else:
                compare(name, library, key, sizes, note)


def version_of(name: str) -> str:
    if name == "c":
        return subprocess.check_output(["cc", "--version"], text=True).splitlines()[0]
    if name == "pumice":  # it may be run from its source, uninstalled
        return tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    return version(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
