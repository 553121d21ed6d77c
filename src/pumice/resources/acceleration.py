"""The BLAS and the TLAS that users hold, and how each is made."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import NULL, cast, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.pumice.arguments import check_bool, check_name
from cython.cimports.pumice.resources.buffer import wrap_buffer
from cython.cimports.pumice.resources.geometry import check_geometries, check_limit, count_primitives, numbers
from cython.cimports.pumice.resources.instances import check_count, count_of
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.submission.builds import build_now, builds_of
from cython.cimports.pumice.submission.implicit import implicit_stream
from cython.cimports.pumice.sync.table_state import pin
from cython.cimports.pumice.vulkan import acceleration, vk
from cython.cimports.pumice.vulkan.acceleration import Geometry, Structure
from cython.cimports.pumice.vulkan.backing import Backing, own_buffer, structure_buffer
from cython.cimports.pumice.vulkan.box import buffer_box

from pumice.arrays import Array
from pumice.errors import UsageError, shown
from pumice.resources.buffer import Buffer
from pumice.resources.instances import SIZE
from pumice.resources.resource import Resource
from pumice.sealing import seal
from pumice.submission.submitter import Submitter
from pumice.vulkan.acceleration import BOXES, COMPACTABLE, INSTANCES, REFITTABLE
from pumice.vulkan.allocator import amount
from pumice.vulkan.box import Box
from pumice.vulkan.context import Handle

cnp.import_array()


class AccelerationStructure(Resource):
    """What rays are traced through. Made by `Device.blas` and `Device.tlas`."""

    kind: str
    count: int  # with `noun`, for `repr`
    noun: str
    fixed: str | None  # why it can't be built again
    compacts: bool  # when the first TLAS takes it
    place: int  # among the members of the last TLAS that took it, which spares each instance a lookup
    # Of a TLAS
    instances: Buffer
    transforms: Buffer | None  # if it was made from a buffer of them
    tails: bytes  # of its instances, which no build changes

    def __init__(self) -> None:
        raise TypeError("Acceleration structures are made by gpu.blas() and gpu.tlas().")

    @property
    def name(self) -> str | None:
        return self.backing.name

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self.backing.ledger.length)

    def close(self) -> None:
        """Frees it once the GPU has finished with it, and no TLAS holds it."""
        self.instances, self.transforms = cast(Buffer, None), None
        self.backing.close()

    def __repr__(self) -> str:
        name = f"#{self.backing.serial}" if self.name is None else f'"{self.name}"'
        closed = ", closed" if self.backing.closed else ""
        return f"<{self.kind} {name}: {self.count:,} {self.noun}, {amount(self.size)}{closed}>"

    def box(self) -> Box:
        return buffer_box(self.backing, 0, self.backing.ledger.length)


seal(AccelerationStructure)


@cython.cfunc
def _wrap(submitter: Submitter, backing: Backing, kind: str, count: uint64_t, noun: str) -> AccelerationStructure:
    made: AccelerationStructure = AccelerationStructure.__new__(AccelerationStructure)
    made.submitter, made.backing, made.kind, made.count, made.noun = submitter, backing, kind, count, noun
    return made


def new_blas(
    submitter: Submitter, vertices: Any, indices: Any, boxes: Any, opaque: Any, compact: Any, name: Any
) -> AccelerationStructure:
    builds_of(submitter)
    label, compacts = check_name(name), check_bool("compact", compact)
    geometries, has_buffers = check_geometries(submitter, vertices, indices, boxes, opaque)
    flags = COMPACTABLE if compacts else REFITTABLE if has_buffers else 0
    backing: Backing = acceleration.new_structure(submitter.allocator, geometries, flags, label)
    noun = "boxes" if cast(Geometry, geometries[0]).kind == BOXES else "triangles"
    blas = _wrap(submitter, backing, "BLAS", count_primitives(geometries), noun)
    structure: Structure = cast(Structure, backing.structure)
    build_now(submitter, backing, None, [], structure.inputs)
    if flags == REFITTABLE:
        structure.holders = {}
    else:
        structure.inputs, blas.compacts = [], compacts
        blas.fixed = (
            "is compacted, which leaves no room to build it again. Leave compact= out"
            if compacts
            else "was made from arrays, so nothing in it can have changed. Make it from buffers, and write to those"
        )
    return blas


def new_tlas(
    submitter: Submitter, blases: Any, transforms: Any, ids: Any, masks: Any, hit_groups: Any, name: Any
) -> AccelerationStructure:
    """Its instances have yet to be filled in, and it has yet to be built. `transforms` have been checked."""
    label = check_name(name)
    several: cython.bint = type(blases) is not AccelerationStructure
    if several and not isinstance(blases, (tuple, list)):
        raise TypeError(f"blases takes a BLAS or a list of them, not {shown(blases)}.")
    given: list[Any] = list(blases) if several else [blases]
    count: cython.Py_ssize_t = len(given) if several or transforms is None else count_of(transforms)
    check_limit(submitter, count, "instances", "maxInstanceCount")
    check_count(transforms, count)
    which: bytes = PyBytes_FromStringAndSize(NULL, len(given) * sizeof(int64_t))
    members = _members(submitter, given, cast(pointer[int64_t], cast(cython.p_char, which)))
    ids, masks = _bits("ids", ids, count, 24), _bits("masks", masks, count, 8)
    groups = _bits("hit_groups", hit_groups, count, 24)

    _compact(submitter, members)
    backings: list[Backing] = [cast(Resource, member).backing for member in members]
    pins: list[object] = []
    for backing in backings:
        backing.ensure()  # converting an argument may have closed it
        pins.append(pin(backing))
    tails: bytes = _tails(backings, which, count, ids, masks, groups)
    room: Backing = structure_buffer(submitter.allocator, SIZE * max(count, 1), False, "instances")
    instances: Buffer = wrap_buffer(submitter, room)

    geometry = Geometry(INSTANCES, count, instances.box())
    made: Backing = acceleration.new_structure(submitter.allocator, [geometry], REFITTABLE, label)
    structure: Structure = cast(Structure, made.structure)
    structure.members, structure.pins, structure.hit_groups = backings, pins, _hit_groups(groups, backings, which)
    tlas = _wrap(submitter, made, "TLAS", count, "instances")
    tlas.instances, tlas.tails = instances, tails
    tlas.transforms = transforms if type(transforms) is Buffer else None
    return tlas


@cython.cfunc
def _members(submitter: Submitter, blases: list[Any], which: pointer[int64_t]) -> list[Any]:
    """Each BLAS once. It fills in which of those each of the given ones is."""
    members: list[Any] = []
    for index in range(len(blases)):
        given = blases[index]
        place: cython.Py_ssize_t = (
            cast(AccelerationStructure, given).place if type(given) is AccelerationStructure else 0
        )
        if place >= len(members) or members[place] is not given:
            check_resource(submitter, f"blases[{index}]", given, AccelerationStructure, "a BLAS")
            if cast(AccelerationStructure, given).kind != "BLAS":
                raise UsageError(f"blases[{index}] takes a BLAS, not {given!r}.")
            place = cast(AccelerationStructure, given).place = len(members)
            members.append(given)
        which[index] = place
    return members


@cython.cfunc
def _tails(
    members: list[Backing],
    which: bytes,
    count: cython.Py_ssize_t,
    ids: Array | None,
    masks: Array | None,
    groups: Array | None,
) -> bytes:
    """The last four words of each VkAccelerationStructureInstanceKHR."""
    tails: bytes = PyBytes_FromStringAndSize(NULL, 16 * count)
    places = cast(pointer[int64_t], cast(cython.p_char, which))
    for index in range(count):
        tail = cast(pointer[uint32_t], cast(cython.p_char, tails)) + 4 * index
        tail[0], tail[1] = _nth(ids, index, index) | _nth(masks, index, 255) << 24, _nth(groups, index, 0)
        member: Backing = members[places[index] if len(members) > 1 else 0]
        cast(pointer[uint64_t], tail)[1] = cast(Structure, member.structure).address
    return tails


@cython.cfunc
@cython.inline
def _nth(array: Array | None, index: cython.Py_ssize_t, default: uint32_t) -> uint32_t:
    if array is None:
        return default
    at = cnp.PyArray_GETPTR1(array, index) if cnp.PyArray_NDIM(array) else cnp.PyArray_DATA(array)
    return cast(pointer[uint32_t], at)[0]


@cython.cfunc
def _bits(parameter: str, given: Any, count: cython.Py_ssize_t, bits: cython.int) -> Array | None:
    """One number, or one for each instance."""
    if given is None:
        return None
    array = numbers(parameter, given)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{parameter} takes whole numbers, not {array.dtype}.")
    if array.shape not in ((), (count,)):
        raise UsageError(f"There are {count:,} instances, but {parameter} has the shape {array.shape}.")
    if array.size and (array.min() < 0 or array.max() > (1 << bits) - 1):
        wrong = array.min() if array.min() < 0 else array.max()
        raise UsageError(f"{parameter} must be from 0 to {(1 << bits) - 1:,}, not {wrong:,}.")
    return array.astype(np.uint32)


@cython.cfunc
def _hit_groups(groups: Array | None, members: list[Any], which: bytes) -> list[Any]:
    forms: dict[Any, Any] = {}
    numbered = [forms.setdefault(cast(Structure, member.structure).form, len(forms)) for member in members]
    if groups is None or not groups.ndim:
        return [(_nth(groups, 0, 0), geometries, boxes) for geometries, boxes in forms]
    listed, pairs = list(forms), np.unique(np.array(numbered, np.int64)[np.frombuffer(which, np.int64)] << 24 | groups)
    return [(pair & 0xFFFFFF, *listed[pair >> 24]) for pair in pairs.tolist()]


@cython.cfunc
def _compact(submitter: Submitter, members: list[Any]) -> None:
    """Waits for the sizes. No TLAS has the address of such a BLAS yet, so it can move."""
    if not _uncompacted(members):
        return
    with builds_of(submitter).compacting:
        if not (waiting := _uncompacted(members)):  # another thread was first
            return
        measures, copies = implicit_stream(submitter.queues[0]), implicit_stream(submitter.queues[0])
        old = [cast(Resource, member).backing for member in waiting]
        pool = acceleration.record_measures(measures, old)
        submitter.submit([measures]).wait()
        new = []
        for query, backing in enumerate(old):
            size: uint64_t = acceleration.read_measure(pool, query)
            new.append(acceleration.record_compaction(copies, submitter.allocator, backing, size))
        submitter.defer([copies])
        blas: AccelerationStructure
        for blas, backing in zip(waiting, new, strict=True):
            blas.check_open()  # another thread may have closed it meanwhile
            blas.backing, blas.compacts = backing, False


@cython.cfunc
def _uncompacted(members: list[Any]) -> list[Any]:
    return [member for member in members if cast(AccelerationStructure, member).compacts]


def check_tlas(submitter: Submitter, parameter: str, given: Any) -> AccelerationStructure:
    tlas: AccelerationStructure = check_resource(submitter, parameter, given, AccelerationStructure, "a TLAS")
    if tlas.kind != "TLAS":
        raise UsageError(f"{parameter} takes a TLAS, not {given!r}. Bind gpu.tlas([blas]).")
    return tlas


def descriptor_of(tlas: Resource) -> tuple[Handle, list[tuple[int, int, bool]]]:
    """Its VkAccelerationStructureKHR, and the hit groups that its instances need."""
    structure: Structure = cast(Structure, tlas.backing.structure)
    return structure.owned, structure.hit_groups


def binding_table_buffer(submitter: Submitter, size: uint64_t) -> Buffer:
    usage: uint32_t = vk.BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR | vk.BUFFER_USAGE_TRANSFER_DST_BIT
    return wrap_buffer(submitter, own_buffer(submitter.allocator, size, usage, "device", True, False, "binding table"))
