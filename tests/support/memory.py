import psutil


def resident():
    """The bytes of this process that are in memory, which counts holes in the C heap too."""
    return psutil.Process().memory_info().rss
