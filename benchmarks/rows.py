"""The rows of the comparison, and Pumice's target in each."""

from collections.abc import Callable
from dataclasses import dataclass

from . import work

PEERS = ["bazalt", "slangpy", "wgpu", "moderngl"]
LIBRARIES = ["pumice", *PEERS, "c"]


@dataclass(frozen=True)
class Row:
    title: str
    unit: str  # "µs", "ms", or "GB/s" where the job counts bytes
    clock: str  # "host" or "idle"
    job: Callable[[work.Sizes], work.Job] | None = None  # start-up has none
    method: str = ""  # of the libraries, if not the row's key
    lead: float | None = None  # at least so many times faster than the best peer
    of_c: float | None = None  # at most so many times C's time
    seconds: float | None = None  # at most
    peers_row: str = ""  # where the peers' and C's figures to beat are, if not in this row
    c_row: str = ""


ROWS = {
    "draws": Row("Draw with its own push constants", "µs", "host", lambda n: work.Draws(n.draws), lead=4),
    "uniform_draws": Row("Draw with its own uniform block", "µs", "host", lambda n: work.Draws(n.draws), lead=4),
    "draw_each": Row(
        "Draw through draw_each",
        "µs",
        "host",
        lambda n: work.Draws(n.draws),
        lead=8,
        of_c=1.5,
        peers_row="draws",
        c_row="draws",
    ),
    "mesh_draws": Row(
        "Draw with another texture and mesh", "µs", "host", lambda n: work.MeshDraws(n.draws, n.meshes), lead=3
    ),
    "dispatches": Row(
        "Dependent dispatch", "µs", "host", lambda n: work.Chains(1, n.dispatches, "add.comp"), lead=2, of_c=1.4
    ),
    "copies": Row("Scattered 64-byte copy", "µs", "host", lambda n: work.Copies(n.copies), lead=1),
    "chains": Row(
        "Dispatch in 64 chains, until idle",
        "µs",
        "idle",
        lambda n: work.Chains(n.chains, n.links, "hash.comp"),
        method="dispatches",
        lead=8,
        of_c=1.5,
        c_row="levels",
    ),
    "levels": Row(
        "The 64 chains, reordered by hand",
        "µs",
        "idle",
        lambda n: work.Chains(n.chains, n.links, "hash.comp", by_level=True),
        method="dispatches",
    ),
    "textures": Row(
        "200 textures with mips", "ms", "idle", lambda n: work.Textures(n.textures, n.texture_side), lead=3, of_c=1.25
    ),
    "upload": Row("Upload of 256 MiB", "GB/s", "idle", lambda n: work.Transfer(n.transfer), lead=2.5, of_c=1 / 0.7),
    "readback": Row("Readback of 256 MiB", "GB/s", "idle", lambda n: work.Transfer(n.transfer), lead=5, of_c=1 / 0.7),
    "buffers": Row("Create and drop a small buffer", "µs", "idle", lambda n: work.Buffers(n.buffers), lead=2),
    "latency": Row("Write 4 KiB, dispatch, read", "µs", "idle", lambda n: work.Trips(n.trips), lead=1, of_c=1.5),
    "import": Row("Import, after numpy", "ms", "host", seconds=0.05),
    "device": Row("Open the device", "ms", "host", of_c=1.3),
}

CLAIMS = ["memory", "gil", "flatness", "reorder", "planning", "streaming", "torch"]  # the functions of claims.py
