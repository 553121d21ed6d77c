"""Builds of acceleration structures, and traces."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.arguments import check_bool
from cython.cimports.pumice.commands.compute import count_groups, dispatch, end_command
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.commands.transfer.builtins import Builtins
from cython.cimports.pumice.pipelines.bindings import Bindings
from cython.cimports.pumice.pipelines.pipeline import check_bindings
from cython.cimports.pumice.pipelines.program import Program
from cython.cimports.pumice.resources.acceleration import AccelerationStructure, new_tlas
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.instances import check_count, check_transforms, pack
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.submission.builds import build_now, builds_of
from cython.cimports.pumice.sync.records import PLAIN, Use
from cython.cimports.pumice.vulkan import ops
from cython.cimports.pumice.vulkan.acceleration import Structure, copy_instances, use_for_build
from cython.cimports.pumice.vulkan.command_stream import CommandStream
from cython.cimports.pumice.vulkan.context import Context

from pumice.errors import UsageError
from pumice.resources.acceleration import new_blas as new_blas
from pumice.sync import access

ANY_READ = cython.declare(uint64_t, access.ANY_READ)
TRACE_WEIGHT = cython.declare(uint32_t, 1500)
PER_GROUP = 512  # instances that a workgroup of transfer/shaders/instances.comp places


def tlas(
    builtins: Builtins, blases: Any, transforms: Any, ids: Any, masks: Any, hit_groups: Any, name: Any
) -> AccelerationStructure:
    builds_of(builtins.submitter)
    if transforms is not None:
        transforms = check_transforms(builtins.submitter, transforms)
    made: AccelerationStructure = new_tlas(builtins.submitter, blases, transforms, ids, masks, hit_groups, name)
    packed = pack(made.submitter, transforms if made.transforms is None else None, made.tails) if made.count else None
    if made.transforms is None:
        build_now(made.submitter, made.backing, packed, [], [])
    else:
        recorder = Recorder(builtins, "graphics")
        _place(recorder, made.instances, made.transforms)
        build_now(made.submitter, made.backing, packed, recorder.streams, [made.transforms.box()])
    return made


def build(recorder: Recorder, given: Any, transforms: Any, refit: Any) -> None:
    recorder.check_queue("compute", "build an acceleration structure")
    refits = check_bool("refit", refit)
    if transforms is not None:
        transforms = check_transforms(recorder.submitter, transforms)
    target = cast(
        AccelerationStructure,
        check_resource(recorder.submitter, "structure", given, AccelerationStructure, "a BLAS or a TLAS"),
    )
    if target.fixed is not None:
        raise UsageError(f"{target.label()} {target.fixed}.")
    if target.kind == "TLAS":
        transforms = target.transforms if transforms is None else transforms
        check_count(transforms, target.count)
        if type(transforms) is Buffer:
            _place(recorder, target.instances, transforms)
        elif transforms is not None and target.count:
            packed = pack(recorder.submitter, transforms, target.tails)
            copy_instances(recorder.stream, packed, cast(Structure, target.backing.structure))
    elif transforms is not None:
        raise UsageError(f"{target.label()} is a BLAS, which has no transforms. Give them to the TLAS that holds it.")

    # The submitter replaces this stream, and may put a TLAS's build in front of the next.
    recorder.next_stream()
    use_for_build(recorder.stream, target.backing, refits)
    recorder.stream.end_step(f"{'refit' if refits else 'build'} {target.label()}")
    recorder.stream.build = (target.backing, refits)
    recorder.next_stream()


def trace_rays(recorder: Recorder, bindings: Any, size: Any, push: Any, uses: Any) -> None:
    bound: Bindings = check_bindings(recorder.context, bindings)
    program: Program = bound.program
    if program.kind != "ray tracing":
        raise program.wrong_kind()
    recorder.check_queue("compute", "trace rays")
    counts = cython.declare(uint32_t[3])
    count_groups("size", size, NULL, counts)
    _check_size(recorder.context, counts)

    stream: CommandStream = recorder.stream
    first: cython.Py_ssize_t = stream.uses.count
    for index in range(bound.uses.count):
        use: pointer[Use] = bound.uses.at + index
        stream.add(use.ledger, use.begin, use.end, use.access, use.layout, PLAIN)
    table = program.compute.table
    # The table is written once, so its reads need no pair of their own.
    stream.use_box(cast(Buffer, table.buffer).box(), ANY_READ, 0, PLAIN)
    program.compute.bind(stream)
    recorder.bind(bound)
    recorder.push(program, push)
    regions: bytes = table.regions
    op = cast(pointer[ops.TraceRays], stream.op(ops.TRACE_RAYS, 0, sizeof(ops.TraceRays)))
    memcpy(op.regions, cast(cython.p_char, regions), sizeof(op.regions))
    op.size = counts
    end_command(recorder, bound, uses, first, table.command)
    stream.add_weight(TRACE_WEIGHT)


@cython.cfunc
def _check_size(context: Context, counts: pointer[uint32_t]) -> None:
    most = cython.declare(uint64_t[3])
    for axis in range(3):
        most[axis] = context.core_limits.maxComputeWorkGroupCount[axis]
        most[axis] *= context.core_limits.maxComputeWorkGroupSize[axis]
    total: uint64_t = context.limits["maxRayDispatchInvocationCount"]
    rays: cython.double = cast(cython.double, counts[0]) * counts[1] * counts[2]
    if counts[0] > most[0] or counts[1] > most[1] or counts[2] > most[2] or rays > total:
        raise UsageError(
            f"This trace has {counts[0], counts[1], counts[2]} rays. This device allows {most[0], most[1], most[2]}, "
            f"and {total:,} in all."
        )


@cython.cfunc
def _place(recorder: Recorder, instances: Buffer, transforms: Buffer) -> None:
    """Copies transforms from a buffer to the instances."""
    transforms.check_open()
    lead: uint64_t = transforms.offset % 256  # a bound range starts at a multiple of this
    if lead % 4:
        raise UsageError(f"{transforms.label()} can't be transforms, which start at a multiple of 4 bytes.")
    source = transforms.part(transforms.offset - lead, transforms.size + lead)
    bindings = recorder.builtins.compute("instances").bind(Source=source, Target=instances.part(0, instances.size))
    count = transforms.size // transforms.row_size
    dispatch(recorder, bindings, (count + PER_GROUP - 1) // PER_GROUP, None, (lead // 4, transforms.row_size // 4))
