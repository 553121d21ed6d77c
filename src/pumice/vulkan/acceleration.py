"""Acceleration structures, and the steps that build and compact them.

Each lies in a range of a buffer that all queues share, and that range's state is the structure's. A trace uses the
TLAS alone, however many BLASes it has. So that a BLAS is still never built under a trace, its build also counts as a
write of one byte in each TLAS that holds it: another byte for each BLAS, so that their builds don't conflict.
"""

from __future__ import annotations

import weakref

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN
from cython.cimports.pumice.vulkan import ops, transfers, vk
from cython.cimports.pumice.vulkan.backing import scratch_buffer, structure_buffer
from cython.cimports.pumice.vulkan.box import Box
from cython.cimports.pumice.vulkan.context import Context

from pumice.arguments import Text
from pumice.sync import access
from pumice.sync.steps import Command
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.backing import Backing
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Handle

TRIANGLES, BOXES, INSTANCES = (
    vk.GEOMETRY_TYPE_TRIANGLES_KHR,
    vk.GEOMETRY_TYPE_AABBS_KHR,
    vk.GEOMETRY_TYPE_INSTANCES_KHR,
)
REFITTABLE = vk.BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR
COMPACTABLE = vk.BUILD_ACCELERATION_STRUCTURE_ALLOW_COMPACTION_BIT_KHR
INPUT_READ = cython.declare(uint64_t, access.BUILD_INPUT_READ)
READ = cython.declare(uint64_t, access.BUILD_READ)
WRITE = cython.declare(uint64_t, access.BUILD_WRITE)


@cython.no_gc
@cython.cclass
class Geometry:
    """`data` is the vertices, boxes or instances."""

    vertices: int
    indices: Box | None
    index_size: int

    def __init__(self, kind: cython.int, primitives: uint64_t, data: Box, stride: uint64_t = 0) -> None:
        self.kind, self.primitives, self.data, self.stride, self.opaque = kind, primitives, data, stride, True


class Structure:
    """What a `Backing` holds besides its bytes. It dies when the last list that uses the backing does."""

    owned: Handle
    address: int
    form: tuple[int, bool]  # how many geometries it has, and whether they are boxes
    info: vk.AccelerationStructureBuildGeometryInfoKHR
    sizes: vk.AccelerationStructureBuildSizesInfoKHR
    geometries: bytes  # what `info` points to
    ranges: bytes
    inputs: list[Box]  # what a build reads
    is_top: bool
    holders: dict[weakref.ref[Backing], int] | None  # of a BLAS that can be rebuilt: each TLAS, and its byte there
    # Of a TLAS
    members: list[Backing]  # the backing of each BLAS, once
    pins: list[object]  # keeps those from being destroyed, even if they are closed
    stale: bool  # one of them has been built since it was
    hit_groups: list[tuple[int, int, bool]]  # each that some instance has, with each form of BLAS that it has it for

    def place(self, allocator: Allocator, size: uint64_t, name: Text | None) -> Backing:
        """Makes the Vulkan object, in new memory."""
        context: Context = allocator.context
        backing: Backing = structure_buffer(allocator, size, True, name)
        info = vk.new_AccelerationStructureCreateInfoKHR()
        info.buffer, info.offset = backing.ledger.handle, backing.ledger.offset
        info.size, info.type = size, self.info.type
        made: uint64_t = 0
        context.ensure()
        result = context.api.CreateAccelerationStructureKHR(context.handle, address(info), NULL, address(made))
        context.check(result, "make an acceleration structure")
        self.owned = context.own(vk.OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR, made, name)
        self.owned.needs = backing.span.block.buffer
        query = vk.new_AccelerationStructureDeviceAddressInfoKHR()
        query.accelerationStructure = self.info.dstAccelerationStructure = made
        self.address = context.api.GetAccelerationStructureDeviceAddressKHR(context.handle, address(query))
        backing.structure = self
        backing.define()  # nothing sees it before its first build, so it needs no zeros
        return backing


def new_structure(allocator: Allocator, geometries: list[Geometry], flags: uint32_t, name: Text | None) -> Backing:
    """One that has yet to be built."""
    context: Context = allocator.context
    count: uint32_t = len(geometries)
    structure: Structure = Structure.__new__(Structure)
    structure.form = count, geometries[0].kind == vk.GEOMETRY_TYPE_AABBS_KHR
    structure.is_top = geometries[0].kind == vk.GEOMETRY_TYPE_INSTANCES_KHR
    structure.inputs = [box for each in geometries for box in (each.data, each.indices) if box is not None]
    structure.members = []
    structure.geometries = PyBytes_FromStringAndSize(NULL, count * sizeof(vk.AccelerationStructureGeometryKHR))
    structure.ranges = PyBytes_FromStringAndSize(NULL, count * sizeof(vk.AccelerationStructureBuildRangeInfoKHR))
    storage: bytes = PyBytes_FromStringAndSize(NULL, 4 * count)
    primitives = cast(pointer[uint32_t], cast(cython.p_char, storage))

    info = vk.new_AccelerationStructureBuildGeometryInfoKHR()
    info.type = vk.ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR
    info.flags, info.geometryCount = flags | vk.BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR, count
    if structure.is_top:
        info.type = vk.ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR
    elif "rayTracingPositionFetch" in context.features:  # any shader may then ask for a hit's vertices
        info.flags |= vk.BUILD_ACCELERATION_STRUCTURE_ALLOW_DATA_ACCESS_BIT_KHR
    info.pGeometries = cast(pointer[vk.AccelerationStructureGeometryKHR], cast(cython.p_char, structure.geometries))
    for index in range(count):
        info.pGeometries[index] = _describe(geometries[index])
        primitives[index] = geometries[index].primitives
        _ranges(structure)[index] = vk.AccelerationStructureBuildRangeInfoKHR(primitives[index], 0, 0, 0)
    structure.info, structure.sizes = info, vk.new_AccelerationStructureBuildSizesInfoKHR()
    context.ensure()
    context.api.GetAccelerationStructureBuildSizesKHR(
        context.handle,
        vk.ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR,
        address(info),
        primitives,
        address(structure.sizes),
    )
    return structure.place(allocator, structure.sizes.accelerationStructureSize, name)


@cython.cfunc
def _describe(geometry: Geometry) -> vk.AccelerationStructureGeometryKHR:
    made = vk.new_AccelerationStructureGeometryKHR()
    made.geometryType = geometry.kind
    # Otherwise a driver may call an any-hit shader twice for one triangle.
    made.flags = vk.GEOMETRY_OPAQUE_BIT_KHR if geometry.opaque else vk.GEOMETRY_NO_DUPLICATE_ANY_HIT_INVOCATION_BIT_KHR
    if geometry.kind == vk.GEOMETRY_TYPE_INSTANCES_KHR:
        instances = vk.new_AccelerationStructureGeometryInstancesDataKHR()
        instances.data.deviceAddress = _address(geometry.data)
        made.geometry.instances = instances
    elif geometry.kind == vk.GEOMETRY_TYPE_AABBS_KHR:
        boxes = vk.new_AccelerationStructureGeometryAabbsDataKHR()
        boxes.data.deviceAddress, boxes.stride = _address(geometry.data), geometry.stride
        made.geometry.aabbs = boxes
    else:
        triangles = vk.new_AccelerationStructureGeometryTrianglesDataKHR()
        triangles.vertexFormat, triangles.vertexData.deviceAddress = vk.FORMAT_R32G32B32_SFLOAT, _address(geometry.data)
        triangles.vertexStride, triangles.maxVertex = geometry.stride, geometry.vertices - 1
        triangles.indexType = vk.INDEX_TYPE_NONE_KHR
        if geometry.indices is not None:
            triangles.indexType = vk.INDEX_TYPE_UINT16 if geometry.index_size == 2 else vk.INDEX_TYPE_UINT32
            triangles.indexData.deviceAddress = _address(geometry.indices)
        made.geometry.triangles = triangles
    return made


@cython.cfunc
def _address(box: Box) -> uint64_t:
    return box.backing.device_address() + box.offset[0]


@cython.cfunc
def _ranges(structure: Structure) -> pointer[vk.AccelerationStructureBuildRangeInfoKHR]:
    ranges: pointer[vk.AccelerationStructureBuildRangeInfoKHR] = cast(
        pointer[vk.AccelerationStructureBuildRangeInfoKHR], cast(cython.p_char, structure.ranges)
    )
    return ranges


@cython.cfunc
def _scratch_alignment(context: Context) -> uint64_t:
    return context.limits["minAccelerationStructureScratchOffsetAlignment"]


def new_scratch(allocator: Allocator, structure: Structure, refit: cython.bint) -> Backing:
    """It comes from the pool of device memory, and goes back there when the build has finished."""
    size: uint64_t = structure.sizes.updateScratchSize if refit else structure.sizes.buildScratchSize
    return scratch_buffer(allocator, size + _scratch_alignment(allocator.context), "device", "scratch")


def copy_instances(stream: CommandStream, packed: Backing, structure: Structure) -> None:
    transfers.copy_buffer(stream, packed, 0, cast(Box, structure.inputs[0]).backing, 0, packed.ledger.length)


def use_for_build(stream: CommandStream, target: Backing, refit: cython.bint) -> None:
    """Adds those of a build's uses that are known before it is submitted."""
    stream.add(address(target.ledger), 0, target.ledger.length, READ | WRITE if refit else WRITE, 0, PLAIN)
    for box in cast(Structure, target.structure).inputs:
        stream.use_box(box, INPUT_READ, 0, PLAIN)


def record_build(
    stream: CommandStream, target: Backing, refit: cython.bint, scratch: Backing, command: Command
) -> cython.Py_ssize_t:
    """After the first, the stream is an implicit one, since a TLAS goes on using a BLAS that has been closed.

    It returns how many of its uses are real. The rest are of the TLASes that hold it, and only planning needs those.
    """
    use_for_build(stream, target, refit)
    structure: Structure = cast(Structure, target.structure)
    stream.add(address(scratch.ledger), 0, scratch.ledger.length, READ | WRITE, 0, OVERWRITE)
    other: Backing | None
    for other in structure.members:
        stream.add(address(other.ledger), 0, other.ledger.length, READ, 0, PLAIN)
    real: cython.Py_ssize_t = stream.uses.count
    for holder, byte in list(structure.holders.items()) if structure.holders else ():
        if (other := holder()) is not None and other.structure is not None:
            stream.add(address(other.ledger), byte, byte + 1, WRITE, 0, PLAIN)
            cast(Structure, other.structure).stale = True

    alignment: uint64_t = _scratch_alignment(stream.context)
    start: uint64_t = scratch.device_address()
    op = cast(pointer[ops.Build], stream.op(ops.BUILD, 0, sizeof(ops.Build)))
    op.info, op.ranges = structure.info, _ranges(structure)
    op.info.scratchData.deviceAddress = (start + alignment - 1) // alignment * alignment
    if refit:
        op.info.mode = vk.BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR
        op.info.srcAccelerationStructure = op.info.dstAccelerationStructure
    stream.end_step(command)
    return real


def record_measures(stream: CommandStream, targets: list[Backing]) -> Handle:
    """Returns a query pool that will have the size of each once it is compacted."""
    context: Context = stream.context
    info = vk.new_QueryPoolCreateInfo()
    info.queryType, info.queryCount = vk.QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR, len(targets)
    made: uint64_t = 0
    context.ensure()
    context.check(context.api.CreateQueryPool(context.handle, address(info), NULL, address(made)), "compact a BLAS")
    pool: Handle = context.own(vk.OBJECT_TYPE_QUERY_POOL, made, None)
    context.api.ResetQueryPool(context.handle, made, 0, info.queryCount)
    stream.keep.append(pool)
    target: Backing
    for query, target in enumerate(targets):
        stream.add(address(target.ledger), 0, target.ledger.length, READ, 0, PLAIN)
        op = cast(pointer[ops.Compact], stream.op(ops.MEASURE, 0, sizeof(ops.Compact)))
        op.src, op.dst, op.query = cast(Structure, target.structure).owned.value, made, query
    stream.end_step("measure")
    return pool


def read_measure(pool: Handle, query: uint32_t) -> uint64_t:
    context: Context = pool.context
    size: uint64_t = 0
    flags = vk.QUERY_RESULT_64_BIT | vk.QUERY_RESULT_WAIT_BIT
    context.ensure()
    result = context.api.GetQueryPoolResults(context.handle, pool.value, query, 1, 8, address(size), 8, flags)
    context.check(result, "compact a BLAS")
    return size


def record_compaction(stream: CommandStream, allocator: Allocator, source: Backing, size: uint64_t) -> Backing:
    """Returns the copy."""
    stream.add(address(source.ledger), 0, source.ledger.length, READ, 0, PLAIN)
    old: Structure = cast(Structure, source.structure)
    new: Structure = Structure()
    new.info.type, new.form = old.info.type, old.form
    target: Backing = new.place(allocator, size, source.name)
    stream.add(address(target.ledger), 0, target.ledger.length, WRITE, 0, PLAIN)
    op = cast(pointer[ops.Compact], stream.op(ops.COMPACT, 0, sizeof(ops.Compact)))
    op.src, op.dst = old.owned.value, new.owned.value
    stream.end_step("compact")
    return target
