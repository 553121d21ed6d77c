"""What a list and its passes record into: streams, and the current uniforms.

A command runs between `begin` and `end`, or in `with recorder:`, which makes it all or nothing. It also lets one call
at a time into the list. Python code can run in the middle of a command: an argument's `__index__` or `__array__`, a
finaliser, a signal handler, another thread. If that could record, end the pass or submit, the command would finish in a
state that it never checked.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.arguments import choose
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.shaders.packing import snapshot
from cython.cimports.pumice.vulkan import ops, vk

from pumice.arguments import Text
from pumice.commands.transfer.builtins import Builtins
from pumice.errors import UsageError, shown, suggest
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.program import Feed, Program
from pumice.resources.buffer import Buffer
from pumice.submission.retirement import Ticket
from pumice.vulkan.command_stream import CommandStream

RANKS = cython.declare(dict, {"transfer": 0, "compute": 1, "graphics": 2})  # each can do all that those below it can


@cython.freelist(16)
@cython.cclass
class Uniform:
    """The value of one block. It is packed at its first use, when its layout is known."""

    name: object
    value: object
    spare: object  # the value before, for `snapshot` to reuse
    signature: str  # of the layout that it was last packed for
    found: list[object] | None  # the pointers in it
    offset: int
    stream: int  # the serial of the stream that holds those bytes


@cython.freelist(4)
@cython.cclass
class Recorder:
    latest: Uniform | None  # of `uniforms`, which spares a loop its lookups
    refusal: str | None  # why nothing can be recorded now
    found: list[object] | None  # the pointers in the push constants or rows of the latest command that has any
    large_scratch: dict[object, Any]
    users: int  # -1 while a call records, or else how many submits are under way
    timers: int  # that are open
    unentered: int  # passes that have been made but not begun
    streams_before: int  # the command that is under way
    steps_before: int
    unfinished: bool  # the command's own last line clears this, or else `end` undoes it

    def __init__(self, builtins: Builtins, role: Any) -> None:
        self.builtins, self.submitter, self.context = builtins, builtins.submitter, builtins.submitter.context
        self.context.ensure()
        self.queue = choose("queue", role, self.submitter.roles)
        self.role, self.rank = role if type(role) is str else str.__str__(role), RANKS[role]
        self.stream = CommandStream(self.context, self.queue)
        self.streams = [self.stream]
        self.uniforms: dict[str, Uniform] = {}
        self.receipt: list[Ticket | None] = [None]  # the ticket of its last submit, which timers share

    def check_ready(self) -> cython.int:
        if self.context.refusal is not None:
            self.context.ensure()
        if self.refusal is not None:
            raise UsageError(self.refusal)
        return 0

    def check_queue(self, role: str, command: str) -> cython.int:
        """Goes by the queue that was asked for, so that a program is refused alike on every device."""
        if self.rank < 2 and self.rank < RANKS[role]:
            raise UsageError(f'A {self.role} queue can\'t {command}. Record that in gpu.commands("{role}").')
        return 0

    def check_complete(self) -> cython.int:
        """Raises, once, for each thing that was asked for and would otherwise be ignored."""
        if self.timers:
            raise UsageError("A timer is still open in this list. Leave its `with` block first.")
        if self.unentered > 0:
            self.unentered = 0
            raise UsageError("A pass in this list was never entered, so it did nothing. Write `with cmd.render(...):`.")
        for name in self.uniforms:
            if name not in self.builtins.uniform_names:
                del self.uniforms[name]
                self.latest = None
                raise UsageError(
                    f"This list sets the uniform block {shown(name)}, which no pipeline declares."
                    f"{suggest(name, sorted(self.builtins.uniform_names))}"
                )
        return 0

    def check_idle(self) -> cython.int:
        if self.users > 0:
            raise UsageError("This list is being submitted. Finish recording it first.")
        if self.users:
            raise UsageError(
                "This list is in the middle of another call, on this thread or another. Give each thread its own list."
            )
        return 0

    def begin(self) -> cython.int:
        self.check_idle()
        self.check_ready()
        if self.stream.is_full():
            self.next_stream()
        self.users, self.unfinished = -1, True
        self.streams_before, self.steps_before = len(self.streams), self.stream.steps.count
        return 0

    def end(self) -> cython.int:
        self.users = 0
        if self.unfinished:
            self.undo(self.streams_before, self.steps_before)
        return 0

    def __enter__(self) -> Recorder:
        self.begin()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.unfinished = kind is not None
        self.end()

    def undo(self, streams: cython.Py_ssize_t, steps: cython.Py_ssize_t) -> None:
        """Goes back to when there were so many streams, and so many steps in the last."""
        if self.streams:
            del self.streams[streams:]
            self.stream = self.streams[-1]
            self.stream.truncate(steps)

    def close(self, refusal: str) -> None:
        """Lets go of the streams, which any submission that is still running holds too."""
        self.refusal = refusal
        if self.users >= 0:  # a call that is under way still writes to them
            self.streams, self.stream = [], cast(CommandStream, None)
            self.uniforms.clear()
            self.found = self.latest = self.large_scratch = None  # type: ignore[assignment]

    def shared_scratch(self) -> dict[object, Any]:
        """Large scratch resources, by purpose. Commands take turns with them, since each keeps the GPU busy alone."""
        if self.large_scratch is None:
            self.large_scratch = {}
        return self.large_scratch

    def next_stream(self) -> None:
        """Goes on in a new stream, so that a submit can end a batch here."""
        self.stream = CommandStream(self.context, self.queue)
        if name := self.streams[0].name:
            self.stream.set_name(name)
        self.streams.append(self.stream)

    def set_uniforms(self, blocks: dict[str, Any]) -> cython.int:
        for name, value in blocks.items():
            uniform: Uniform = self.uniform(name)
            kept = value if type(value) is bytes else snapshot(value, uniform.spare)
            uniform.value, uniform.spare, uniform.stream = kept, uniform.value, 0
        return 0

    def uniform(self, name: Text) -> Uniform:
        found: Uniform | None = self._find(name)
        if found is None:
            found = self.uniforms[name] = Uniform.__new__(Uniform)
            found.name = name
        return found

    def swap_uniforms(self, uniforms: dict[str, Any]) -> dict[str, Any]:
        old, self.uniforms, self.latest = self.uniforms, uniforms, None
        return old

    def _find(self, name: Text) -> Uniform | None:
        if self.latest is None or self.latest.name is not name:
            self.latest = self.uniforms.get(name)
        return self.latest

    def bind(self, bindings: Bindings) -> cython.int:
        """Binds the descriptor set, with the current uniforms for the blocks that it leaves to them."""
        program: Program = bindings.program
        offsets = cython.declare(uint32_t[16])
        for index in range(len(program.feeds)):
            is_fed: cython.bint = bindings.fed >> index & 1 != 0
            offsets[index] = self._feed(program, cast(Feed, program.feeds[index])) if is_fed else ops.UNMOVED
        if bindings.descriptors is None:  # closed by code that ran while an argument was converted
            bindings.check_open()
        if program.set_layout.count:
            self.stream.bind(bindings.descriptors, 0, offsets, len(program.feeds))
        if bindings.descriptors.tables is not None:
            self.stream.bind_tables(bindings.descriptors.tables)
        return 0

    def _feed(self, program: Program, feed: Feed) -> uint32_t:
        if feed.overrides and (chosen := feed.chosen(self.uniforms)) is not feed:
            return self._feed(program, chosen)
        uniform: Uniform | None = self._find(feed.name)
        if uniform is None:
            given = f" The list has values for {', '.join(map(repr, self.uniforms))}." if self.uniforms else ""
            raise UsageError(
                f"{program.label} needs the uniform block `{feed.name}`. Call uniforms({feed.name}=...) first, or bind "
                f"a buffer to it.{given}"
            )
        if uniform.stream != self.stream.serial or uniform.signature is not feed.packer.signature:
            uniform.stream, uniform.offset = 0, self.stream.uniform_size
            uniform.found = [] if feed.packer.root.has_pointers else None
            feed.pack_into(uniform.value, self.stream.add_uniform(max(feed.packer.size, 1)), uniform.found)
            uniform.stream, uniform.signature = self.stream.serial, feed.packer.signature
        return uniform.offset

    def pointer_list(self, program: Program) -> list[object] | None:
        """An empty `found`, if the program follows pointers."""
        if program.pointers is None:
            return None
        self.found = []
        return self.found

    def push(self, program: Program, value: Any) -> cython.int:
        found = self.pointer_list(program)
        if not program.push_size:
            return program.check_push(value)
        op = cast(pointer[ops.Op], self.stream.op(ops.PUSH, program.push_size, sizeof(ops.Op) + program.push_size))
        return program.pack_push(value, cast(cython.p_char, op + 1), found)

    def check_indirect(self, value: Any, size: uint64_t) -> Buffer:
        """A buffer that holds at least so many bytes of indirect arguments."""
        buffer: Buffer = cast(
            Buffer, check_resource(self.submitter, "the indirect arguments", value, Buffer, "a buffer")
        )
        buffer.backing.check_buffer_usage(vk.BUFFER_USAGE_INDIRECT_BUFFER_BIT)
        if buffer.offset % 4:
            raise UsageError(f"{buffer.label()} can't hold indirect arguments, which start at a multiple of 4 bytes.")
        if buffer.size < size:
            raise UsageError(f"The indirect arguments take {size:,} bytes, but {buffer.label()} has {buffer.size:,}.")
        return buffer
