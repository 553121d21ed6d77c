"""Seeded random programs. Each runs on a device and, one command after another as submitted, on the numpy model."""

import contextlib
import itertools
from collections import Counter

import numpy as np

from proof import commands, tables
from proof.capture import Capture
from proof.checker import Checker
from proof.kernels import Kernels
from proof.model import KINDS, Range, View
from proof.rays import Rays
from proof.scene import NoFit, Scene
from proof.stream import listing
from proof.structures import stale_traces

QUEUES = ("graphics", "graphics", "compute", "transfer")


class Program(Scene):
    """A `plain` program keeps to the graphics queue and has no fences. Only one that `compares` checks its bytes."""

    def __init__(
        self, kernels, seed, *, plain=False, ragged=False, compares=True, rays=False, tabled=False, merges=True
    ):
        super().__init__(kernels.gpu, seed, ragged)
        self.kernels, self.seed, self.plain, self.compares = kernels, seed, plain, compares
        self.queues = QUEUES[:1] if plain else QUEUES
        self.lists, self.unsubmitted, self.tickets, self.readings = [], [], [], []
        self.recorded, self.submitted = Counter(), []
        self.tables = [] if tabled else None
        self.occlusion = {}  # what each query that has run should count
        self.rays = Rays(self) if rays else None
        # These lists are too short to be worth a replay. A replay's first barrier is hoisted, so it isn't tight.
        kernels.gpu._submitter.replays.least_weight = 1 << 40 if plain else 0
        # Nor are their ranges enough to fill pages or to be merged. A merged state's barriers are wider than needed.
        kernels.gpu._submitter.planner.set_many(self.random.choice([1, 1, 2, 32]) if merges and not plain else 1 << 20)

    def run(self):
        actions = [*[self.record] * 4, *[self.submit] * 4, *[self.submit_again] * 2, *[self.block] * 3]
        actions += [self.write, self.write, self.read, self.read_later, self.map, self.wait, self.replace, self.forget]
        actions += self.rays.actions if self.rays else []
        actions += [] if self.tables is None else [*[self.change_table] * 4, self.drop_table]
        with self.explained():
            for _ in range(self.random.randint(4, 10)):
                self._attempt(actions)
            self._submit(self.random.sample(self.unsubmitted, len(self.unsubmitted)))
            self.read_everything()

    @contextlib.contextmanager
    def explained(self):
        try:
            yield
        except Exception as error:
            error.add_note(f"In the program of seed {self.seed}:\n" + "\n".join(self.lines))
            raise

    def _attempt(self, choices, *arguments):
        while True:
            choice = self.random.choice(choices)
            with contextlib.suppress(NoFit):
                result = choice(*arguments)
                self.recorded[choice.__name__] += 1
                return result

    # ---- Lists

    def _fill(self, cmd, queue):
        choices = commands.BY_QUEUE[queue] + ([] if self.plain else commands.EXTRAS[queue])
        choices += self.rays.by_queue[queue] * 2 if self.rays else []
        choices += [] if self.tables is None else tables.BY_QUEUE[queue]
        return commands.in_turn([self._attempt(choices, self, cmd, queue) for _ in range(self.random.randint(1, 7))])

    def record(self):
        queue = self.one_of(self.queues)
        cmd = self.call(self.gpu, "commands", queue, into="cmd")
        self.lists.append((cmd, self._fill(cmd, queue)))
        self.unsubmitted.append(self.lists[-1])

    def block(self):
        queue = self.one_of(self.queues)
        block = self.call(self.gpu, "commands", queue, into="block")
        cmd = self.call(block, "__enter__", into="cmd")
        effects = [self._fill(cmd, queue)]
        if not self.plain and self.chance(0.2):
            with contextlib.suppress(NoFit):
                effects += [self._read_in_list(cmd, queue), self._fill(cmd, queue)]
        self.call(block, "__exit__", None, None, None)
        commands.in_turn(effects)()

    def _read_in_list(self, cmd, queue):
        place = self._readable() if queue == "graphics" else self.range()
        future = self.call(cmd, "read", place).object
        return lambda: self.readings.append((place, future, place.bytes.copy()))

    def submit(self):
        self._submit([self.one_of(self.lists) for _ in range(self.random.randint(1, 3))])

    def submit_again(self):
        lists = self.one_of(self.submitted)
        for _ in range(self.random.randint(1, 2)):
            self._submit(lists)

    def _submit(self, lists):
        if lists:
            self.submitted.append(lists)
            self.tickets.append(self.call(self.gpu, "submit", *(cmd for cmd, _ in lists), into="ticket"))
        for _, effect in lists:
            effect()
        self.unsubmitted = [entry for entry in self.unsubmitted if not any(entry is other for other in lists)]

    def forget(self):
        """Drops the lists that have run, so that what only they hold is recycled while the GPU may still use it."""
        self.lists, self.submitted = list(self.unsubmitted), []
        self.lines.append("# the lists submitted so far are dropped")

    def wait(self):
        self.call(self.one_of(self.tickets), "wait")

    # ---- The host

    def replace(self):
        """What is handed over stays to the end, when reading it acquires it."""
        old = self.one_of([resource for resource in self.buffers + self.images if not resource.handed_over])
        if old in self.buffers:
            self.buffers.remove(old)
            self.buffers.append(self.new_buffer(old.is_arguments))
        else:
            self.images.remove(old)
            self.images.append(self.new_image(old.kind))
        self.lines.append(f"del {old.named.text}")

    def change_table(self):
        self.one_of(self.tables).change(self)

    def drop_table(self):
        self.tables.remove(table := self.one_of(self.tables))
        self.lines.append(f"del {table.named.text}")

    def write(self):
        place = commands.writable_place(self)
        place.bytes[:] = data = self.data(place)
        self.call(place, "write", data.tobytes())

    def _readable(self):
        return self.range() if self.chance(0.5) else self.region(*commands.COPYABLE)

    def read(self):
        place = self._readable()
        self._compare(place, self.call(place, "read").object, place.bytes)

    def read_later(self):
        place = self._readable()
        self.readings.append((place, self.call(place, "read_async").object, place.bytes.copy()))

    def map(self):
        buffer = self.one_of([buffer for buffer in self.buffers if buffer.memory != "device"])
        with self.call(buffer, "map").object as array:
            self._compare(buffer, array, buffer.bytes)
            if buffer.memory == "upload":
                place = self.range(buffer=buffer, arguments=buffer.is_arguments)
                array.view(np.uint8)[place.start : place.stop] = place.bytes[:] = self.data(place)

    def read_everything(self):
        gpu = self.gpu.object
        places = [Range(buffer, 0, len(buffer.bytes)) for buffer in self.buffers]
        places += [view for image in self.images for view in self.subresources(image)]
        starts = list(itertools.accumulate((-(-place.bytes.size // 8) * 8 for place in places), initial=0))
        landing = gpu.buffer(starts[-1], memory="readback")
        with gpu.commands() as cmd:
            for place, start in zip(places, starts, strict=False):
                source = place.named.object
                if isinstance(place, View) and KINDS[place.image.kind].samples > 1:
                    source = gpu.image(source.size, source.format, layers=source.layers)
                    cmd.resolve(place.named.object, source)
                cmd.copy(source, landing[start : start + place.bytes.size])
        everything = landing.read()
        for place, start in zip(places, starts, strict=False):
            self._compare(place, everything[start : start + place.bytes.size], place.bytes)
        for place, future, expected in self.readings:
            self._compare(place, future.result(), expected)
        for query, samples in self.occlusion.items():
            assert not self.compares or query.object.result == samples, query.text

    def _compare(self, place, actual, expected):
        if self.compares and actual.tobytes() != expected.tobytes():
            actual = np.frombuffer(actual.tobytes(), np.uint8).reshape(expected.shape)
            np.testing.assert_array_equal(actual, expected, place.named.text)


class Rig:
    """A device on the simulated GPU, all of whose work goes through the checker."""

    def __init__(self, control, make_device):
        self.capture, self.checker = Capture(control), Checker()
        self.gpu = make_device()
        self.kernels = Kernels(self.gpu)
        self.capture.holdings = self.kernels.holdings

    def check(self):
        """Waits for the device, and returns the events since the last call if they are sound."""
        self.gpu.wait()
        events, first = self.capture.take(), len(self.checker.events)
        if faults := self.checker.feed(events):
            found = "\n".join(f"{fault.kind} at {fault.position}: {fault.text}" for fault in faults[:10])
            raise AssertionError(f"{found}\n{listing(events[: faults[0].position - first + 1], first)}")
        assert not (stale := stale_traces(events)), f"stale TLAS at {first + stale[0]}\n{listing(events, first)}"
        return events

    def run(self, seed, **options):
        self.checker.forget()
        program = Program(self.kernels, seed, **options)
        program.run()
        with program.explained():
            events = self.check()
            assert self.checker.unmatched_releases() == []
        return program, events
