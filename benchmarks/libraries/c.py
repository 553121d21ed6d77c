"""The C baseline. Python does the set-up and the checks; each timed run is one call into C."""

import ctypes
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from ..timing import Way
from ..work import SHADERS, SIDE

SOURCES = Path(__file__).parents[1] / "baseline"
BINARY = Path(__file__).parents[2] / "build/baseline.so"
THREADS = sorted({min(threads, os.cpu_count()) for threads in (4, 8, 16)})
COPIED_FROM, COPIED_TO, SAMPLED, STORED = range(4)  # as in state_of
WAITS = "waiting for the fence", "polling the fence", "polling a timeline semaphore"  # as in submit_for_host


def build() -> ctypes.CDLL:
    if not BINARY.exists() or BINARY.stat().st_mtime < max(source.stat().st_mtime for source in SOURCES.iterdir()):
        BINARY.parent.mkdir(exist_ok=True)
        flags = ["-O2", "-Wall", "-shared", "-fPIC", "-pthread", "-idirafter", Path(sys.prefix, "include")]
        subprocess.run(["cc", *flags, SOURCES / "baseline.c", "-o", BINARY, "-ldl"], check=True)
    return ctypes.CDLL(str(BINARY))


BASELINE = build()


def prepared(name, *arguments):
    """A call into C with its arguments converted: each is an array, bytes, an address or a size."""
    function = BASELINE[name]
    function.restype = ctypes.c_void_p
    pointers = [
        each.ctypes if isinstance(each, np.ndarray) else ctypes.cast(each, ctypes.c_void_p) for each in arguments
    ]
    return partial(function, *pointers)


def call(name, *arguments):
    return prepared(name, *arguments)()


def sizes(numbers):
    return np.array(numbers, np.uintp)


def spirv(name):
    code = (SHADERS / f"{name}.spv").read_bytes()
    return code, len(code)


def host_buffer(size):
    """A mapped buffer, and its bytes."""
    buffer = call("make_buffer", size, 1)
    return buffer, np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(call("mapped", buffer)))


class Library:
    def __init__(self):
        loader = b"libvulkan.1.dylib" if sys.platform == "darwin" else b"libvulkan.so.1"
        self.name, self.wait = ctypes.string_at(call("open_device", loader)).decode(), prepared("wait_idle")
        self.staging, self.staged = None, np.empty(0, np.uint8)

    def room(self, size):
        """The first bytes of the buffer that set-up and checks go through."""
        if size > self.staged.size:
            if self.staging:
                call("drop_buffer", self.staging)
            self.staging, self.staged = host_buffer(size)
        return self.staged[:size]

    def stage(self, data):
        self.room(data.nbytes)[:] = data.reshape(-1).view(np.uint8)
        return self.staging

    def buffer(self, data):
        buffer = call("make_buffer", data.nbytes, 0)
        call("copy_buffer", self.stage(data), buffer, data.nbytes)
        return buffer

    def read(self, buffer, size):
        room = self.room(size)
        room.fill(0)
        call("copy_buffer", buffer, self.staging, size)
        return room.copy()

    def image(self, picture, state=SAMPLED):
        return call("make_image", len(picture), self.stage(picture), state)

    def read_image(self, images, side, index=0, mip=0, state=COPIED_FROM):
        room = self.room((side >> mip) ** 2 * 4)
        call("read_image", images, index, mip, side >> mip, state, self.staging)
        return room.copy()

    def in_pass(self, name, function, pipeline, *arguments):
        target = self.image(np.zeros((SIDE, SIDE, 4), np.uint8))
        return Way(name, prepared(function, pipeline, target, *arguments), lambda _: self.read_image(target, SIDE))

    def bind_dispatches(self, job):
        pipeline, (a, b) = call("make_compute", *spirv("step.comp"), 1), (self.image(job.zeros, STORED) for _ in "ab")
        sets = sizes([call("bind_images", pipeline, *pair) for pair in ((a, b), (b, a))])
        run = prepared("steps", pipeline, job.count, sets, np.float32(job.keeps))
        yield Way("prebuilt sets", run, lambda _: self.read_image(a, job.side, state=STORED))

    def passes(self, job):
        pipeline = call("make_graphics", *spirv("screen.vert"), *spirv("brighten.frag"), 0, 1, 0)
        passes = [(call("bind_texture", pipeline, source), target) for source, target in job.build(self.image)]
        run = prepared("passes", pipeline, job.count, sizes(passes))
        yield Way("prebuilt sets", run, lambda _: self.read_image(passes[-1][1], SIDE, state=SAMPLED))

    def into_atlas(self, name, job, function, *arguments):
        atlas = self.image(job.blank, COPIED_TO)
        run = prepared(function, atlas, job.count, job.tile, *arguments)
        return Way(name, run, lambda _: self.read_image(atlas, job.side, state=COPIED_TO))

    def blits(self, job):
        sources, places = zip(*job.build(partial(self.image, state=COPIED_FROM)), strict=True)
        yield self.into_atlas("vkCmdBlitImage", job, "blits", sizes(sources), sizes(places))

    def image_copies(self, job):
        source = self.image(job.source, COPIED_FROM)
        yield self.into_atlas("vkCmdCopyImage", job, "image_copies", source, sizes(job.moves))

    def tile_writes(self, job):
        staging, _ = host_buffer(job.tiles.nbytes)
        yield self.into_atlas("memcpy and a copy for each", job, "tile_writes", job.tiles, sizes(job.places), staging)

    def small_images(self, job):
        (staging, _), block = host_buffer(job.tiles.nbytes), call("make_buffer", job.count << 17, 0)
        side = job.tiles.shape[1]
        yield Way(
            "bound into one block",
            prepared("small_images", job.count, job.tiles, side, staging, block),
            lambda images: self.read_image(images, side, job.count - 1, state=COPIED_TO),
            release=lambda images: call("drop_textures", images, job.count),
        )

    def texel_reads(self, job):
        image, (staging, _) = self.image(job.picture, COPIED_FROM), host_buffer(4)
        for poll, name in enumerate(WAITS):
            texels = np.zeros((job.count, 4), np.uint8)
            run = prepared("texel_reads", image, job.count, sizes(job.places), staging, texels, poll)
            yield Way(name, run, lambda _, texels=texels: texels)

    def kept(self, ways):
        way = next(ways)
        call("keep", 1)
        way.run()
        call("keep", 0)
        yield Way("the same command buffer", prepared("resubmit"), way.result)

    def kept_draws(self, job):
        return self.kept(self.draws(job))

    def kept_dispatches(self, job):
        return self.kept(self.dispatches(job))

    def draws(self, job):
        pipeline = call("make_graphics", *spirv("push.vert"), *spirv("flat.frag"), 0, 0, 0)
        yield self.in_pass("vkCmdPushConstants", "draws", pipeline, job.count, job.items)

    def uniform_draws(self, job):
        pipeline = call("make_graphics", *spirv("uniform.vert"), *spirv("flat.frag"), 1, 0, 0)
        ring, _ = host_buffer(job.count * 256)
        bindings = call("bind_uniforms", pipeline, ring)
        yield self.in_pass("dynamic offsets", "uniform_draws", pipeline, job.count, job.items, ring, bindings)

    def mesh_draws(self, job):
        pipeline = call("make_graphics", *spirv("mesh.vert"), *spirv("textured.frag"), 0, 1, 1)
        images = list(map(self.image, job.pictures))
        pairs = job.pairs(list(map(self.buffer, job.meshes)), [call("bind_texture", pipeline, each) for each in images])
        yield self.in_pass("prebuilt sets", "mesh_draws", pipeline, job.count, sizes(pairs))

    def dispatches(self, job):
        pipeline = call("make_compute", *spirv(job.shader), 0)
        links, ends = job.build(self.buffer, partial(call, "bind_storage", pipeline))
        run = prepared("dispatches", pipeline, job.count, sizes(links), job.width)
        yield Way("barriers by hand", run, lambda _: [self.read(end, job.seeds[0].nbytes) for end in ends])

    def copies(self, job):
        source, regions = self.buffer(job.data), np.array([(*pair, 64) for pair in job.offsets], np.uint64)

        def way(name, per_call):
            target = self.buffer(0 * job.data)
            run = prepared("copies", source, target, job.count, regions, per_call)
            return Way(name, run, lambda _: self.read(target, job.data.nbytes))

        yield way("a call for each", 1)
        yield way("one call", job.count)

    def textures(self, job):
        count, (staging, _) = len(job.pictures), host_buffer(32 * job.pictures[0].nbytes)
        for threads in THREADS:
            yield Way(
                f"staging ring, blits by level, {threads} copy threads",
                prepared("textures", count, job.pictures, job.side, job.mips, staging, threads),
                lambda images: partial(self.read_image, images, job.side),
                release=lambda images: call("drop_textures", images, count),
            )

    def upload(self, job):
        room, buffer = self.room(job.count), call("make_buffer", job.count, 0)

        def result(_):
            call("copy_buffer", self.staging, buffer, job.count)
            return self.read(buffer, job.count)

        for threads in THREADS:
            room.fill(0)
            run = prepared("threaded_memcpy", room, job.data, job.count, threads)
            yield Way(f"only the memcpy into staging, {threads} threads", run, result)

    def readback(self, job):
        self.read(self.buffer(job.data), job.count)
        for threads in THREADS:
            job.out.fill(0)
            run = prepared("threaded_memcpy", job.out, self.room(job.count), job.count, threads)
            yield Way(f"only the memcpy out of staging, {threads} threads", run, lambda _: job.out)

    def buffers(self, job):
        block = call("make_buffer", job.count * 4096, 0)

        def result(_):
            call("buffers", 1, job.size, block, self.stage(job.data))
            return self.read(block, job.size)

        yield Way("bound into one block", prepared("buffers", job.count, job.size, block, None), result)

    def latency(self, job):
        pipeline = call("make_compute", *spirv("add.comp"), 0)
        (source, _), (target, _) = host_buffer(job.size), host_buffer(job.size)
        bindings = call("bind_storage", pipeline, source, target)

        def way(name, poll):
            outputs = np.zeros_like(job.data)
            run = prepared("trips", pipeline, bindings, source, target, job.count, job.data, outputs, poll)
            return Way(name, run, lambda _: outputs)

        for poll, name in enumerate(WAITS):
            yield way(f"host memory, {name}", poll)
