import mmap
from pathlib import Path


def resident():
    """The bytes of this process that are in memory, which counts holes in the C heap too."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
