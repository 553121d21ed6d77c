"""What a list and its passes record into: streams, the current uniforms, and bindings.

`with recorder:` makes a command of several steps all or nothing.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.stdint import int64_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.sync.records import PLAIN, Use
from cython.cimports.pumice.sync.steps import Overlaps
from cython.cimports.pumice.vulkan import ops, vk

from pumice.arguments import check_int, check_sequence
from pumice.commands.turn import Turn
from pumice.errors import UsageError, choose, shown
from pumice.pipelines.bindings import Bindings, Feed
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.home import own
from pumice.shaders.blocks import snapshot
from pumice.sync import access
from pumice.vulkan.command_stream import CommandStream

RANKS = {"transfer": 0, "compute": 1, "graphics": 2}  # each kind of queue can do all that those below it can
COMPUTE = cython.declare(uint16_t, vk.PIPELINE_BIND_POINT_COMPUTE)
GROUPS_SIZE = cython.declare(uint64_t, 12)  # of a VkDispatchIndirectCommand


def as_count(parameter: Any, value: Any) -> uint32_t:
    """`whole`, with no Python call for a plain int that fits."""
    overflow: cython.int = 0
    number: int64_t = PyLong_AsLongLongAndOverflow(value, address(overflow)) if type(value) is int else -1
    return number if 0 <= number <= 0xFFFFFFFF else check_int(parameter, value)


class Uniform:
    """The value of one block. It is packed at its first use, when its layout is known."""

    value: Any
    signature: Any  # of the layout that it was last packed for
    offset: int
    stream: int  # the serial of the stream that holds those bytes


class Recorder:
    refusal: str | None  # why nothing can be recorded now
    timers: int  # that are open

    def __init__(self, shop: Any, role: Any) -> None:
        self.shop, self.home, self.role = shop, shop.home, role
        self.submitter = self.home.submitter
        self.context = self.submitter.context
        self.context.ensure()
        roles = self.submitter.roles
        self.queue = roles[role] if type(role) is str and role in roles else choose("queue", role, roles)
        self.stream = CommandStream(self.context, self.queue)
        self.streams, self.turn = [self.stream], Turn()
        self.uniforms: dict[str, Uniform] = {}
        self.watchers: list[Overlaps] = []  # one for each stream, made when a write or a read is checked against them
        self.marks: list[tuple[int, int]] = []  # for each open `with recorder`, the streams and steps before it
        self.receipt: list[Any] = [None]  # the ticket of its last submit, which timers share

    def ready(self) -> None:
        if self.context.refusal is not None:
            self.context.ensure()
        if self.refusal is not None:
            raise UsageError(self.refusal)

    def need(self, role: str, command: str) -> None:
        """Goes by the queue that was asked for, so that a program is refused alike on every device."""
        if RANKS[self.role] < RANKS[role]:
            raise UsageError(f'A {self.role} queue can\'t {command}. Record that in gpu.commands("{role}").')

    def close(self, refusal: str) -> None:
        """Lets go of the streams, which any submission that is still running holds too."""
        self.refusal = refusal
        if self.turn.users >= 0:  # a call that is under way still writes to them
            self.streams, self.watchers, self.uniforms = [], [], {}
            self.stream = CommandStream(self.context, self.queue)

    def next_stream(self) -> None:
        """Goes on in a new stream, so that a submit can end a batch here."""
        self.stream = CommandStream(self.context, self.queue)
        if name := self.streams[0].name:
            self.stream.set_name(name)
        self.streams.append(self.stream)

    def overlaps(self) -> list[Overlaps]:
        self.watchers += [Overlaps(stream) for stream in self.streams[len(self.watchers) :]]
        return self.watchers

    def __enter__(self) -> Recorder:
        self.ready()
        self.marks.append((len(self.streams), self.stream.steps.count))
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        streams, steps = self.marks.pop()
        if kind is not None:
            self.undo(streams, steps)

    def undo(self, streams: cython.Py_ssize_t, steps: cython.Py_ssize_t) -> None:
        if self.streams:
            del self.streams[streams:]
            self.stream, self.watchers = self.streams[-1], []
            self.stream.truncate(steps)

    def set_uniforms(self, blocks: dict[str, Any]) -> None:
        for name, value in blocks.items():
            self.set_uniform(name, value if type(value) is bytes else snapshot(value))

    def set_uniform(self, name: Any, value: Any) -> None:
        uniform: Uniform | None = self.uniforms.get(name)
        if uniform is None:
            uniform = self.uniforms[name] = Uniform.__new__(Uniform)
        uniform.value, uniform.stream = value, 0

    def checked(self, bindings: Any) -> Bindings:
        if type(bindings) is not Bindings:
            if not isinstance(bindings, Pipeline):
                raise TypeError(f"A draw or a dispatch takes pipeline.bind(...), not {shown(bindings)}.")
            bindings = bindings.unbound()
        found: Bindings = cast(Bindings, bindings)
        if found.context is not self.context or found.checked != self.context.closes + 1:
            found.ensure(self.context)
        return found

    def hold(self, bindings: Bindings) -> None:
        """Keeps alive what the ops of these bindings point to."""
        stream: CommandStream = self.stream
        if bindings.shut:
            bindings.ensure(self.context)
        if bindings.kept_by != stream.serial:
            bindings.kept_by = stream.serial
            stream.keep.append(bindings.set)
            if bindings.compute is not None:
                stream.keep.append(bindings.compute)
            if bindings.fed:
                stream.ring_sets.append(bindings.set)

    def bind(self, bindings: Bindings, point: uint16_t) -> None:
        count: cython.Py_ssize_t = len(bindings.feeds)
        if not count and not bindings.set.handle:
            return
        offsets = cython.declare(uint32_t[16])
        for index in range(count):
            feed = bindings.feeds[index]
            offsets[index] = ops.UNMOVED if feed is None else self._feed(bindings, cast(Feed, feed))
        if bindings.shut:  # by code that ran while an argument was converted
            bindings.ensure(self.context)
        op = cast(pointer[ops.Bind], self.stream.op(ops.BIND, point, sizeof(ops.Bind) + 4 * count))
        op.layout, op.set, op.count = bindings.layout, address(bindings.set.handle), count
        for index in range(count):
            cast(pointer[uint32_t], op + 1)[index] = offsets[index]

    def _feed(self, bindings: Bindings, feed: Feed) -> uint32_t:
        uniform: Uniform | None = self.uniforms.get(feed.name)
        if uniform is None:
            given = f" The list has values for {', '.join(map(repr, self.uniforms))}." if self.uniforms else ""
            raise UsageError(
                f"{bindings.program.linked.label} needs the uniform block `{feed.name}`. Call "
                f"uniforms({feed.name}=...) first, or bind a buffer to it.{given}"
            )
        if uniform.stream != self.stream.serial or (
            uniform.signature is not feed.signature and uniform.signature != feed.signature
        ):
            data = uniform.value
            if type(data) is not bytes or len(cast(bytes, data)) != feed.size:
                data = feed.block.pack(data)
            uniform.offset = self.stream.add_uniform(cast(bytes, data), feed.size)
            uniform.stream, uniform.signature = self.stream.serial, feed.signature
        return uniform.offset

    def push(self, bindings: Bindings, value: Any) -> None:
        size: cython.Py_ssize_t = bindings.push_size
        if type(value) is not bytes or len(cast(bytes, value)) != size or not size:
            if value is None and size:
                raise UsageError(f"{bindings.program.linked.label} has push constants, so it takes push= each time.")
            if value is None:
                return
            if not size:
                raise UsageError(f"{bindings.program.linked.label} has no push constants for push=.")
            value = bindings.push.pack(value)
        words: uint32_t = (size + 3) // 4
        op = cast(pointer[ops.Push], self.stream.op(ops.PUSH, 0, sizeof(ops.Push) + 4 * words))
        op.layout, op.stages, op.count = bindings.layout, bindings.push_stages, 4 * words
        cast(pointer[uint32_t], op + 1)[words - 1] = 0
        memcpy(op + 1, cast(cython.p_char, cast(bytes, value)), size)

    def dispatch(self, bindings: Any, groups: Any, threads: Any, push: Any) -> None:
        self.ready()
        found: Bindings = self.checked(bindings)
        if found.compute is None:
            raise UsageError(f"{found.program.linked.label} is a graphics pipeline. Draw with it in a pass.")
        if self.role == "transfer":
            self.need("compute", "dispatch")
        counts = cython.declare(uint32_t[3], [1, 1, 1])
        indirect: cython.bint = type(groups) is Buffer
        if type(groups) is int and threads is None:
            counts[0] = as_count("groups", groups)
        elif not indirect or threads is not None:
            counts[0], counts[1], counts[2] = _groups(found.program.local_size, groups, threads)
        if counts[0] | counts[1] | counts[2] > 65535:  # which every device allows
            _check_groups(self.context.limits, [counts[0], counts[1], counts[2]])

        stream: CommandStream = self.stream
        uses_before: cython.Py_ssize_t = stream.uses.count
        ops_before: cython.Py_ssize_t = stream.ops.count
        stream.writable()
        try:
            for index in range(found.uses.count):
                use: pointer[Use] = found.uses.at + index
                stream.add(use.ledger, use.begin, use.end, use.access, use.layout, PLAIN)
            self.hold(found)
            pipeline = cast(pointer[ops.Pipeline], stream.op(ops.PIPELINE, COMPUTE, sizeof(ops.Pipeline)))
            pipeline.handle = found.compute.value
            self.bind(found, COMPUTE)
            if found.push_size or push is not None:
                self.push(found, push)
            if indirect:
                self._indirect(found, groups, uses_before)
            else:
                op = cast(pointer[ops.Dispatch], stream.op(ops.DISPATCH, 0, sizeof(ops.Dispatch)))
                op.x, op.y, op.z = counts[0], counts[1], counts[2]
            stream.end_step(found.command)
        except BaseException:
            stream.cut(uses_before, ops_before)
            raise

    def _indirect(self, bindings: Bindings, buffer: Any, first_use: cython.Py_ssize_t) -> None:
        arguments: Buffer = indirect_arguments(self.home, buffer, GROUPS_SIZE, 1)
        begin: uint64_t = arguments.begin
        end: uint64_t = begin + GROUPS_SIZE
        if Overlaps(self.stream, first_use).conflict(arguments.backing, begin, end, access.INDIRECT_READ):
            raise UsageError(
                f"{arguments.label} gives this dispatch its size while the dispatch writes it. Bind another range."
            )
        self.stream.use(arguments.backing, begin, end, access.INDIRECT_READ)
        self.stream.range(ops.DISPATCH_INDIRECT, 0, arguments.backing, begin, GROUPS_SIZE, 0)


def indirect_arguments(home: Any, buffer: Any, size: Any, count: Any) -> Any:
    own(home, "the indirect arguments", buffer, Buffer, "a buffer")
    buffer.need("indirect")
    if buffer.begin % 4:
        raise UsageError(f"{buffer.label} can't hold indirect arguments, which start at a multiple of 4 bytes.")
    if buffer.size < size * count:
        raise UsageError(f"The indirect arguments take {size * count:,} bytes, but {buffer.label} has {buffer.size:,}.")
    return buffer


def _groups(local_size: Any, groups: Any, threads: Any) -> Any:
    if (groups is None) == (threads is None):
        raise TypeError("A dispatch takes either groups or threads=.")
    parameter, given = ("groups", groups) if threads is None else ("threads", threads)
    many = isinstance(given, tuple | list) or getattr(given, "ndim", 0) > 0
    counts = check_sequence(parameter, given, 1, 3) if many else [given]
    counts = [check_int(parameter, count) for count in counts] + [1] * (3 - len(counts))
    return counts if threads is None else [-(-count // size) for count, size in zip(counts, local_size, strict=True)]


def _check_groups(limits: Any, counts: Any) -> None:
    most = tuple(limits["maxComputeWorkGroupCount"])
    if any(count > limit for count, limit in zip(counts, most, strict=True)):
        raise UsageError(f"This dispatch has {tuple(counts)} groups, and this device allows {most}.")
