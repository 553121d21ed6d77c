"""What is measured of Pumice alone. Each public function takes the sizes and yields figures with their targets."""

import mmap
import shutil
import tempfile
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import numpy as np

from . import everyday, work
from .libraries.pumice import BLACK, Library, texture_reader
from .timing import Unavailable, Way, measure

NOISE = 1.05  # "no slower" allows for this much between two timings of equal work


def _figure(title, value, unit, *, at_most=None, at_least=None, **details):
    return {"title": title, "value": value, "unit": unit, "at_most": at_most, "at_least": at_least, **details}


def _best(library, method, job, clock="host"):
    return min(measure(job, next(getattr(library, method)(job)), library.wait)[clock])


def _ratio(title, above, below, **target):
    return _figure(title, above / below, "×", **target, seconds=[above, below])


class _Parts(work.Job):
    """The same part of a resource is asked for many times. The result is what the last one holds."""

    def __init__(self, count, wanted):
        self.count, self.wanted = count, wanted

    def check(self, result):
        work.expect(result, self.wanted.copy())


def views(sizes):
    gpu, data, calls = Library().gpu, everyday.noise(4, 8, 8, 4), range(sizes.buffers)
    image, buffer = gpu.image(data), gpu.buffer(data)
    parts = {
        "image.view(layer=2)": (lambda: [image.view(layer=2) for _ in calls].pop(), data[2]),
        "image.region((2, 2), (4, 4))": (
            lambda: [image.region((2, 2), (4, 4)) for _ in calls].pop(),
            data[:, 2:6, 2:6],
        ),
        "buffer[256:512]": (lambda: [buffer[256:512] for _ in calls].pop(), data[1]),
    }
    for code, (run, wanted) in parts.items():
        runs = measure(_Parts(len(calls), wanted), Way(code, run, lambda part: part.read()), gpu.wait)["host"]
        yield _figure(f"`{code}`", min(runs) * 1e6, "µs", at_most=0.25)
    held = gpu.sampler("nearest")
    way = Way("sampler", lambda: [gpu.sampler("nearest") for _ in calls].pop(), lambda made: np.uint64([made.handle]))
    runs = measure(_Parts(len(calls), np.uint64([held.handle])), way, gpu.wait)["host"]
    yield _figure('`gpu.sampler("nearest")`', min(runs) * 1e6, "µs", at_most=0.25)


def memory(sizes):
    statm = Path("/proc/self/statm")
    if not statm.exists():
        raise Unavailable("resident memory is read from /proc")
    library, job = Library(), work.Draws(sizes.draws)
    gpu, bindings, items = library.gpu, library.graphics("push.vert").bind(), job.packed * 100
    target = gpu.image((work.SIDE, work.SIDE), "r8g8b8a8_unorm")
    with gpu.commands() as cmd, cmd.render(target, clear=BLACK) as p:
        p.draw(bindings, 3, push=items[0])  # the driver compiles the pipeline
        before = int(statm.read_text().split()[1])
        for item in items:
            p.draw(bindings, 3, push=item)
        grown = (int(statm.read_text().split()[1]) - before) * mmap.PAGESIZE
    job.check(target.read())
    yield _figure("Host memory of a recorded draw, beyond its data", grown / len(items) - 16, "bytes", at_most=128)


def _longest_pause(run):
    """The longest that another thread is kept from running, as a percentage of the time of `run`."""
    ticks, stop = [], threading.Event()

    def tick():
        while not stop.is_set():
            ticks.append(perf_counter())
            time.sleep(1e-4)

    thread = threading.Thread(target=tick)
    thread.start()
    start = perf_counter()
    try:
        run()
    finally:
        end = perf_counter()
        stop.set()
        thread.join()
    return 100 * np.diff([start, *(moment for moment in ticks if start < moment < end), end]).max() / (end - start)


def gil(sizes):
    library, transfer, draws = Library(), work.Transfer(sizes.transfer), work.Draws(sizes.draws * 20)
    gpu, out = library.gpu, transfer.out
    buffer, target = gpu.buffer(out), gpu.image((work.SIDE, work.SIDE), "r8g8b8a8_unorm")
    cmd = gpu.commands()
    with cmd.render(target, clear=BLACK) as p:
        p.draw_each(library.graphics("push.vert").bind(), 3, push=draws.items)
    runs = {
        "a large write": lambda: buffer.write(transfer.data),
        "a large read": lambda: buffer.read(out=out),
        "a large submit": lambda: gpu.submit(cmd),
    }
    pauses = {name: min(_longest_pause(run) for _ in range(3)) for name, run in runs.items()}
    transfer.check(out)
    draws.check(target.read())
    for name, pause in pauses.items():
        yield _figure(f"Longest that {name} holds the GIL, of its time", pause, "%", at_most=50)


def flatness(sizes):
    library, few = Library(), sizes.draws
    jobs = {"draws": work.Draws, "dispatches": lambda count: work.Chains(1, count, "add.comp")}
    alone = {method: _best(library, method, job(few)) for method, job in jobs.items()}
    live = [library.gpu.buffer(256) if i % 100 else library.gpu.image((4, 4), "r8_unorm") for i in range(sizes.live)]
    for method, job in jobs.items():
        title = f"Cost of {method} with {len(live):,} live resources, against none"
        yield _ratio(title, _best(library, method, job(few)), alone[method], at_most=1.2)
    del live
    for method, job in jobs.items():
        title = f"Cost of each of {few * 100:,} {method}, against {few:,}"
        yield _ratio(title, _best(library, method, job(few * 100)), alone[method], at_most=1.5)


def reorder(sizes):
    on, off = Library(), Library(reorder=False)
    many, one = work.Chains(sizes.chains, sizes.links, "hash.comp"), work.Chains(1, sizes.dispatches, "add.comp")
    times = [_best(library, "dispatches", many, "idle") for library in (off, on)]
    yield _ratio(f"Speed-up of {sizes.chains} chains by reordering", *times, at_least=8)
    times = [_best(library, "dispatches", one, "idle") for library in (on, off)]
    yield _ratio("Time of one chain with reordering, against without", *times, at_most=NOISE)


class _Layers(work.Job):
    """Each layer of an image is cleared to its own number, in random order."""

    def __init__(self, count):
        self.count = count
        self.order = np.random.default_rng(0).permutation(count).tolist()

    def check(self, result):
        work.expect(result, np.arange(self.count, dtype=np.uint32).repeat(16))


def planning(sizes):
    library = Library()
    gpu = library.gpu

    def times(job, command, arguments, result):
        """The least seconds of planning, and of the whole submit."""
        lists, planned = [], []

        def record():
            lists[:] = [gpu.commands()]
            for each in arguments:
                getattr(lists[0], command)(*each)
            planned.append(gpu.stats().planning)

        way = Way(command, lambda: gpu.submit(*lists), lambda _: (record(), result())[1], prepare=record)
        whole = min(measure(job, way, gpu.wait)["host"]) * job.count
        return np.diff(planned).min(), whole

    def steps(scale):
        job = work.Chains(sizes.chains, sizes.links * scale, "add.comp")
        links, ends = library.chains_of(job)
        return times(job, "dispatch", [(link, 1) for link in links], lambda: [end.read() for end in ends])

    def ranges(scale):
        job = work.Copies(sizes.copies * scale)
        pairs, target = library.ranges_of(job)
        return times(job, "copy", pairs, target.read)

    def layers(scale):
        job = _Layers(sizes.layers * scale)
        image = gpu.image((4, 4), "r32_uint", layers=job.count)
        return times(job, "clear", [(image.view(layer=i), (i, 0, 0, 0)) for i in job.order], image.read)

    for each in steps, ranges, layers:
        many, few = each(10), each(1)
        yield _ratio(f"Planning time for ten times the {each.__name__}", many[0], few[0], at_most=12)
        yield _ratio(f"Submit time for ten times the {each.__name__}, with the driver's", many[1], few[1])


def streaming(sizes):
    library, scene = Library(), work.Draws(sizes.draws // 10)
    gpu, bindings, items = library.gpu, library.graphics("push.vert").bind(), scene.packed
    target, screen = gpu.image((work.SIDE, work.SIDE), "r8g8b8a8_unorm"), gpu.image((1280, 720), "r8g8b8a8_unorm")

    def play(finished):
        """Draws frames as fast as they go. Gives the moment before the first, then that of each submit."""
        moments = [perf_counter()]
        for frame in gpu.frames():
            with frame.commands() as cmd:
                with cmd.render(target, clear=BLACK) as p:
                    for item in items:
                        p.draw(bindings, 3, push=item)
                cmd.blit(target, screen)
            moments.append(perf_counter())
            if finished(len(moments)):
                break
        scene.check(target.read())
        return moments

    def load(kind, sources):
        start = perf_counter()
        futures = [gpu.stream(source, mips=True) for source in sources]
        moments = play(lambda _: all(future.done() for future in reversed(futures)))
        job.check(texture_reader([future.result() for future in futures]))
        times = np.diff(moments) * 1e3
        details = {"frames": len(times), "worst_ms": times.max(), "load_ms": (moments[-1] - start) * 1e3}
        rise = np.percentile(times, 99) - quiet
        yield _figure(f"Rise of p99 frame time, streaming {kind}", rise, "ms", at_most=2, quiet_ms=quiet, **details)
        yield _figure(f"First frame after streaming {kind} begins", (moments[1] - start) * 1e3, "ms", at_most=50)

    play(lambda frames: frames > 3)
    quiet = np.percentile(np.diff(play(lambda frames: frames > sizes.frames)), 99) * 1e3
    job = work.Textures(sizes.textures, sizes.texture_side)
    yield from load("arrays", list(job.pictures))

    # Encoding is slow, so the files are copies of four.
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.png") for i in range(sizes.textures)]
        for i, path in enumerate(paths):
            if i < 4:
                gpu.image(job.pictures[i], "r8g8b8a8_srgb").save(path)
            else:
                shutil.copy(paths[i % 4], path)
                job.pictures[i], job.means[i] = job.pictures[i % 4], job.means[i % 4]
        yield from load("PNG files", paths)


class _Frame(work.Job):
    size, color = (1920, 1080), (51, 102, 153, 255)

    def check(self, result):
        work.expect(result, np.full((*self.size[::-1], 4), self.color, np.uint8))


def torch(sizes):
    if not find_spec("torch"):
        raise Unavailable("torch is not installed")
    import torch

    if not torch.cuda.is_available():
        raise Unavailable("torch has no CUDA")
    gpu, job = Library().gpu, _Frame()
    target, host = gpu.image(job.size, "r8g8b8a8_unorm"), np.ones((*job.size[::-1], 4), np.uint8)
    shared = gpu.buffer(host.shape, dtype=np.uint8, cuda=True)

    def render(cmd):
        with cmd.render(target, clear=tuple(channel / 255 for channel in job.color)):
            pass

    def directly():
        with gpu.commands() as cmd:
            render(cmd)
            cmd.copy(target, shared)
        with shared.cuda() as memory:
            return torch.from_dlpack(memory)

    def through_host():
        with gpu.commands() as cmd:
            render(cmd)
        return torch.from_numpy(target.read(out=host)).cuda()

    def wait():
        torch.cuda.synchronize()
        gpu.wait()

    ways = [Way(run.__name__, run, lambda tensor: tensor.cpu().numpy()) for run in (through_host, directly)]
    times = [min(measure(job, way, wait)["idle"]) for way in ways]
    yield _ratio("Speed-up of a 1920×1080 frame to torch, against the host route", *times, at_least=10)
