"""A VkQueue with its timeline semaphore, its command buffers, and the small objects that submits use.

Each submit signals the next value of the timeline. So one number tells how far a queue has got, and needs no fence.

One thread at a time may call a VkQueue, which the submit lock sees to. But a present can block for as long as its
window is hidden, so it borrows the queue instead. Submits meanwhile join a backlog, which goes out when it returns.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager
from time import monotonic, sleep

import cython
from cython import NULL, address, pointer
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.time import perf_counter
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.sync.support import extend, free_all, resize
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.context import Context, Handle
from cython.cimports.pumice.vulkan.structs import MOST_IN_FLIGHT, CommandBufferInfos, SemaphoreInfos

from pumice.arguments import Number
from pumice.errors import DeviceLostError, Error
from pumice.sync.access import ON_QUEUE
from pumice.vulkan.query_pools import QueryPools

Signal = tuple[Handle, int, int]  # a semaphore, its value or 0 for a binary one, and the stages

ALL_COMMANDS = vk.PIPELINE_STAGE_2_ALL_COMMANDS_BIT
WATCH = 0.0001  # seconds of polling before a wait sleeps
BLOCKED_AFTER = 0.25  # seconds
WAIT_SLICE = 0.05  # seconds between looks for Ctrl-C


def semaphore(context: Context, timeline: cython.bint, export: cython.bint = False) -> Handle:
    exportable = vk.new_ExportSemaphoreCreateInfo()
    exportable.handleTypes = vk.EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
    kind = vk.new_SemaphoreTypeCreateInfo()
    kind.pNext = address(exportable) if export else NULL
    kind.semaphoreType = vk.SEMAPHORE_TYPE_TIMELINE if timeline else vk.SEMAPHORE_TYPE_BINARY
    info = vk.new_SemaphoreCreateInfo()
    info.pNext = address(kind)
    made: uint64_t = 0
    context.ensure()
    context.check(context.api.CreateSemaphore(context.handle, address(info), NULL, address(made)), "make a semaphore")
    return context.own(vk.OBJECT_TYPE_SEMAPHORE, made, None)


class CommandBuffer:
    """Has a pool to itself, since resetting a whole pool is what drivers do fastest."""

    pool: Handle
    handle: int
    reusable: bool  # it will be submitted many times, even at once

    def __init__(self, context: Context, family: uint32_t, reusable: cython.bint = False) -> None:
        self.reusable = reusable
        pool = vk.new_CommandPoolCreateInfo()
        pool.flags, pool.queueFamilyIndex = 0 if reusable else vk.COMMAND_POOL_CREATE_TRANSIENT_BIT, family
        buffer = vk.new_CommandBufferAllocateInfo()
        buffer.commandBufferCount = 1
        context.ensure()
        result = context.api.CreateCommandPool(context.handle, address(pool), NULL, address(buffer.commandPool))
        context.check(result, "make a command pool")
        self.pool = context.own(vk.OBJECT_TYPE_COMMAND_POOL, buffer.commandPool, None)
        result = context.api.AllocateCommandBuffers(context.handle, address(buffer), address(self.handle))
        context.check(result, "make a command buffer")

    def begin(self) -> cython.int:
        info = vk.new_CommandBufferBeginInfo()
        info.flags = vk.COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        if self.reusable:
            info.flags = vk.COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
        return self.pool.context.api.BeginCommandBuffer(self.handle, address(info))


class Queue:
    """Values on the timeline count its submits. Callers hold the submit lock, except to poll or wait."""

    context: Context
    idle: list[CommandBuffer]  # begun
    spent: list[CommandBuffer]
    buffers: CommandBufferInfos
    waits: SemaphoreInfos
    signals: SemaphoreInfos
    role: str
    handle: int
    submitted: int
    completed: int
    asking: bool
    lent: bool
    lent_at: float

    def __init__(self, context: Context, role: str) -> None:
        self.context, self.role, self.idle, self.spent = context, role, [], []
        self.index = list(context.families).index(role)
        self.family, self.allowed = context.families[role], ON_QUEUE[role]
        self.timestamp_bits = context.instance.families(context.physical_device)[self.family].timestamp_bits
        context.api.GetDeviceQueue(context.handle, self.family, 0, address(self.handle))
        self.backlog: list[tuple[list[CommandBuffer], list[Signal], list[Signal], int]] = []
        # A CPU driver needs the core itself, and polling misleads the validation layer.
        self.watching = 0 if context.adapter.kind == "cpu" or context.instance.messenger else WATCH
        self.query_pools = QueryPools(context)
        self.timeline = semaphore(context, True)
        self.needs: list[tuple[int, Queue, int]] = []  # under the layer: an own value, another queue, and its value

    def __dealloc__(self) -> None:
        free_all(self.buffers.at, self.waits.at, self.signals.at)

    def command_buffer(self) -> CommandBuffer:
        """One that has been begun."""
        if not self.idle:
            self._reset_spent()
        if self.idle:
            return self.idle.pop()
        commands: CommandBuffer = CommandBuffer(self.context, self.family)
        self.context.check(commands.begin(), "record a command buffer")
        return commands

    def recycle(self, commands: CommandBuffer) -> None:
        """Takes back a command buffer that the GPU has finished with. Resetting it is left for the next wait."""
        # All that can be in flight are kept, since a driver's memory fragments as pools come and go.
        if not commands.reusable and len(self.idle) + len(self.spent) < MOST_IN_FLIGHT:
            self.spent.append(commands)

    def _reset_spent(self) -> None:
        while self.spent and self.context.refusal is None:
            commands: CommandBuffer = self.spent[-1]
            result = self.context.api.ResetCommandPool(self.context.handle, commands.pool.value, 0)
            if result != vk.SUCCESS or commands.begin() != vk.SUCCESS:
                return  # it is tried again later
            self.idle.append(self.spent.pop())

    def submit(self, buffers: list[CommandBuffer], waits: Sequence[Signal], signals: Sequence[Signal]) -> uint64_t:
        """Returns the value that the timeline will reach."""
        if self.lent:
            self.backlog.append((buffers, list(waits), list(signals), self.submitted + 1))
        else:
            self._send(buffers, waits, signals, self.submitted + 1)
        self.submitted += 1
        return self.submitted

    def _send(
        self, buffers: list[CommandBuffer], waits: Sequence[Signal], signals: Sequence[Signal], value: uint64_t
    ) -> None:
        resize(address(self.buffers), len(buffers))
        for index in range(len(buffers)):
            self.buffers.at[index] = vk.new_CommandBufferSubmitInfo()
            self.buffers.at[index].commandBuffer = buffers[index].handle
        info = vk.new_SubmitInfo2()
        info.commandBufferInfoCount, info.pCommandBufferInfos = self.buffers.count, self.buffers.at
        _fill(address(self.waits), waits)
        _fill(address(self.signals), signals)
        _add(address(self.signals), self.timeline, value, vk.PIPELINE_STAGE_2_ALL_COMMANDS_BIT)
        info.waitSemaphoreInfoCount, info.pWaitSemaphoreInfos = self.waits.count, self.waits.at
        info.signalSemaphoreInfoCount, info.pSignalSemaphoreInfos = self.signals.count, self.signals.at
        with cython.nogil:
            result = self.context.api.QueueSubmit2(self.handle, 1, address(info), 0)
        self.context.check(result, "submit")

    def borrow(self, lock: AbstractContextManager[object]) -> None:
        """Lets the caller use the VkQueue without that submit lock. Give it back before leaving `with context:`."""
        while True:
            with lock:
                if not self.lent:
                    self.lent, self.lent_at = True, monotonic()
                    return
            self.wait_until_returned()

    @property
    def blocked(self) -> bool:
        """Whether it has been lent for so long that its window must be hidden."""
        return self.lent and monotonic() - self.lent_at > BLOCKED_AFTER

    def wait_until_returned(self) -> None:
        while self.lent:
            self.context.ensure()
            sleep(0.0005)
            PyErr_CheckSignals()

    def give_back(self) -> None:
        """It takes no lock: the GIL is held from the last look at the backlog until the queue is free."""
        try:
            while self.backlog:
                buffers, waits, signals, value = self.backlog.pop(0)
                self._send(buffers, waits, signals, value)
        except Error as error:  # those submits have returned, and later ones count on them
            self.context.refusal = self.context.refusal or (DeviceLostError, f"The device was lost. {error}")
            self.backlog.clear()
            self.context.ensure()
        finally:
            self.lent = False

    def follow(self, other: Queue, value: uint64_t) -> None:
        """Notes that the next submit waits for another queue."""
        if self.context.instance.messenger:
            pending = [need for need in self.needs if need[0] > self.completed]
            self.needs = [*pending, (self.submitted + 1, weakref.proxy(other), value)]

    def poll(self) -> uint64_t:
        """The value that the queue has reached."""
        context: Context = self.context
        context.ensure()
        if context.instance.messenger:
            with contextlib.suppress(TimeoutError):
                self.wait(self.submitted, 0)
        elif self.completed < self.submitted:
            value: uint64_t = 0
            result = context.api.GetSemaphoreCounterValue(context.handle, self.timeline.value, address(value))
            context.check(result, "read a semaphore")
            self.completed = max(self.completed, min(value, self.submitted))
        return self.completed

    def wait(self, value: uint64_t, deadline: Number | None = None) -> cython.bint:
        """Waits in slices and without the GIL, so that Ctrl-C and other threads work. Tells whether it slept.

        `deadline` is monotonic.
        """
        self.context.ensure()
        self._reset_spent()  # while the GPU works
        slept: cython.bint = False
        while self.completed < value:
            seconds: cython.double = WAIT_SLICE if deadline is None else min(WAIT_SLICE, max(deadline - monotonic(), 0))
            if self.context.instance.messenger:
                slept, progress = True, self._step(seconds, deadline)
            else:
                slept |= self._ask(value, seconds)
                progress = self.completed >= value
            if not progress and deadline is not None and monotonic() >= deadline:
                raise TimeoutError(f"The {self.role} queue has not finished that work yet.")
            PyErr_CheckSignals()
        return slept

    def _ask(self, value: uint64_t, seconds: cython.double) -> cython.bint:
        """Tells whether it slept."""
        context: Context = self.context
        info = vk.new_SemaphoreWaitInfo()
        info.semaphoreCount, info.pSemaphores, info.pValues = 1, address(self.timeline.value), address(value)
        context.enter()
        with cython.nogil:
            awake: cython.bint = self._watch(value, min(seconds, self.watching))
            result = context.api.WaitSemaphores(context.handle, address(info), cython.cast(uint64_t, seconds * 1e9))
        context.leave()
        if context.check(result, "wait for the GPU") == vk.SUCCESS:
            self.completed = max(self.completed, value)
        return not awake

    def _step(self, seconds: cython.double, deadline: Number | None) -> cython.bint:
        """Waits for the next value as the validation layer needs it: once, and after the values that it waited for.

        The layer forgets the work that it sees the host wait for. But it takes a value that it has seen before for the
        one after, and learns nothing of other queues from it. So it would miss hazards, and report some that aren't.
        """
        value: uint64_t = self.completed + 1
        for own, other, needed in self.needs:
            if own == value:
                other.wait(needed, deadline)
        if self.asking:  # on another thread
            sleep(min(seconds, 0.0002))
        elif self.completed < value:
            self.asking = True
            try:
                self._ask(value, seconds)
            finally:
                self.asking = False
        return bool(self.completed >= value)

    def _watch(self, value: uint64_t, seconds: cython.double) -> cython.bint:
        """Polls for a moment, since waking from a wait takes longer than a small job does. Tells if that was enough."""
        end: cython.double = perf_counter() + seconds
        reached: uint64_t = 0
        while reached < value and perf_counter() < end:
            if self.context.api.GetSemaphoreCounterValue(self.context.handle, self.timeline.value, address(reached)):
                break
        return bool(reached >= value)


@cython.cfunc
def _fill(infos: pointer[SemaphoreInfos], given: Sequence[Signal]) -> None:
    infos.count = 0
    for semaphore, value, stages in given:
        _add(infos, semaphore, value, stages)


@cython.cfunc
def _add(infos: pointer[SemaphoreInfos], semaphore: Handle, value: uint64_t, stages: uint64_t) -> None:
    slot = extend(infos, 1)
    infos.at[slot] = vk.new_SemaphoreSubmitInfo()
    infos.at[slot].semaphore, infos.at[slot].value, infos.at[slot].stageMask = semaphore.value, value, stages
