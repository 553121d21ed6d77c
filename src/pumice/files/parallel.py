"""Shares host work among the cores. The work gives up the GIL, so threads will do."""

import os
import threading
from collections.abc import Callable

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# Several files may be in work at once. This keeps the bands in progress, and so their scratch memory, to one a core.
_free_cores = threading.Semaphore(CORES)


def in_parallel(work: Callable[[int, int], object], count: int, step: int) -> None:
    """Calls `work(start, stop)` for each band of `step` among `count` rows. No thread outlives the call."""
    if count <= step:
        work(0, count)
        return
    from concurrent.futures import ThreadPoolExecutor

    def band(start: int) -> None:
        with _free_cores:
            work(start, min(start + step, count))

    with ThreadPoolExecutor(CORES, "pumice-files") as pool:
        list(pool.map(band, range(0, count, step)))  # an error or Ctrl-C cancels the rest
