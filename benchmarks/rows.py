"""The rows of the comparison, and Pumice's target in each. A run prints the targets; the manual has none."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from . import everyday, rays, work
from .frame.scene import Scene, Undrawn

PEERS = ["moderngl", "zengl", "pyxpg", "bazalt", "slangpy", "wgpu"]
LIBRARIES = ["pumice", *PEERS, "c"]


@dataclass(frozen=True)
class Target:
    """At most so many times the time of another: a library, or else the best peer, in this row or another."""

    times: float
    library: str = ""
    row: str = ""


def lead(times: float) -> Target:
    return Target(1 / times)


@dataclass(frozen=True)
class Row:
    title: str
    job: Callable[[work.Sizes], work.Job] | None  # start-up has none
    targets: tuple[Target, ...] | list[Target] = ()
    _: KW_ONLY
    unit: str = "µs"  # or "ms", or "GB/s" where the job counts bytes
    clock: str = "host"  # or "idle"
    method: str = ""  # of the libraries, if not the row's key
    peers_row: str = ""  # where the others' figures are, if they do this work in the same way as that
    whole: bool = False  # the figure is for the whole job, not for each item
    threads: bool = False  # Pumice spreads the work over several threads
    processes: int = 1  # in which each library is timed


def round_trip(title: str, job: Callable[[work.Sizes], work.Job]) -> Row:
    """In some processes a round trip takes over twice as long, whatever the library, so several are timed."""
    return Row(title, job, [Target(1.1, "c")], clock="idle", processes=4)


def objects(n):
    return everyday.Objects(n.objects)


def draws(n):
    return work.Draws(n.draws)


def chain(n):
    return work.Chains(1, n.dispatches, "add.comp")


def transfer(n):
    return work.Transfer(n.transfer)


EVERYDAY = {
    "frame": Row(
        "A deferred frame of 520 draws", lambda n: Scene(), [Target(1.7, "pumice", "frame_python")], unit="ms"
    ),
    "frame_python": Row("That frame's own Python alone", lambda n: Undrawn(), unit="ms"),
    "dict_draws": Row("Draw with a matrix, a tuple and a float", objects, [Target(2.5, "zengl")]),
    "dict_uniforms": Row("The same through a uniform block", objects, [Target(2.5, "zengl")]),
    "bind_dispatches": Row(
        "Dispatch with other images and values",
        lambda n: everyday.Steps(n.steps),
        [Target(3, "moderngl")],
        threads=True,
    ),
    "passes": Row("Pass that samples the last", lambda n: everyday.Passes(n.passes), [Target(2, "moderngl")]),
    "blits": Row("Blit to a region", lambda n: everyday.Blits(n.tiles_across), [Target(1.6, "zengl")]),
    "image_copies": Row("Copy between regions", lambda n: everyday.TileCopies(n.tiles_across), [Target(1.6, "zengl")]),
    "tile_writes": Row("Write a 16×16 region", lambda n: everyday.Tiles(n.tiles_across), [Target(1, "moderngl")]),
    "small_images": Row(
        "16×16 image from an array", lambda n: everyday.SmallImages(n.images), [Target(1.5, "moderngl")]
    ),
    "rgb_image": Row(
        "Image from 1080p RGB, until idle",
        lambda n: everyday.Photo(n.photo),
        [Target(2.5, "moderngl")],
        threads=True,
        unit="ms",
        clock="idle",
    ),
    "texel_reads": round_trip("Read one texel", lambda n: everyday.Texels(n.texels)),
    "latency": round_trip("Write 4 KiB, dispatch, read", lambda n: work.Trips(n.trips)),
}

PREPARED = {
    "draws": Row("Draw with packed push constants", draws, [Target(2, "zengl")]),
    "uniform_draws": Row("Draw with a packed uniform block", draws, [lead(2)]),
    "draw_each": Row("Draw in draw_each, against instances", draws, [Target(1.5, "c", "draws")], peers_row="instances"),
    "instances": Row("Instance of one draw", draws),
    "mesh_draws": Row("Draw with another texture and mesh", lambda n: work.MeshDraws(n.draws, n.meshes), [lead(2)]),
    "table_draws": Row(
        "Draw with a table of 1,000 textures", lambda n: work.TableDraws(n.meshes, n.table), [Target(0.5, "bazalt")]
    ),
    "dispatches": Row("Dependent dispatch", chain, [lead(2), Target(1.4, "c")], threads=True),
    "copies": Row("Scattered 64-byte copy", lambda n: work.Copies(n.copies), [lead(1)], threads=True),
    "chains": Row(
        "Dispatch in 64 chains, unsorted, until idle",
        lambda n: work.Chains(n.chains, n.links, "hash.comp"),
        [lead(8), Target(1.5, "c", "levels")],
        clock="idle",
        method="dispatches",
        threads=True,
    ),
    "levels": Row(
        "Dispatch in 64 chains, sorted, until idle",
        lambda n: work.Chains(n.chains, n.links, "hash.comp", by_level=True),
        clock="idle",
        method="dispatches",
        threads=True,
    ),
    "kept_draws": Row("Submit 10,000 kept draws again", draws, [Target(3, "c")], whole=True, processes=4),
    "kept_dispatches": Row("Submit 2,000 kept dispatches again", chain, [Target(3, "c")], whole=True, processes=4),
}

RESOURCES = {
    "textures": Row(
        "200 textures with mips",
        lambda n: work.Textures(n.textures, n.texture_side),
        [lead(3), Target(1.25, "c")],
        unit="ms",
        clock="idle",
        threads=True,
    ),
    "upload": Row(
        "Upload of 256 MiB", transfer, [lead(2.5), Target(1.43, "c")], unit="GB/s", clock="idle", threads=True
    ),
    "readback": Row(
        "Readback of 256 MiB", transfer, [lead(5), Target(1.43, "c")], unit="GB/s", clock="idle", threads=True
    ),
    "buffers": Row("Create and drop a small buffer", lambda n: work.Buffers(n.buffers), [lead(2)], clock="idle"),
    "import": Row("Import, after numpy", None, unit="ms"),
    "device": Row("Open the device", None, [Target(1.3, "c")], unit="ms"),
}

MODERN = {
    "tlas": Row(
        "Build a TLAS from 100,000 transforms",
        lambda n: rays.Instances(n.instances),
        [lead(2)],
        unit="ms",
        threads=True,
    ),
    "traces": Row("Dependent trace", lambda n: rays.Traces(n.steps), [lead(2)], threads=True),
}

GROUPS = {
    "Everyday code": EVERYDAY,
    "With data prepared": PREPARED,
    "Tables and rays": MODERN,
    "Resources and start-up": RESOURCES,
}
ROWS = {key: row for group in GROUPS.values() for key, row in group.items()}
CLAIMS = ["views", "memory", "gil", "flatness", "reorder", "planning", "streaming", "torch"]  # functions of claims.py
