"""Vulkan's queries. They are made a pool at a time, and used again once nothing holds them."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.vulkan import vk

from pumice.arguments import Integer
from pumice.vulkan.context import Context, Handle

TIMESTAMP = vk.QUERY_TYPE_TIMESTAMP
# In the order of their VkQueryPipelineStatisticFlagBits.
COUNTERS = (
    "input_assembly_vertices",
    "input_assembly_primitives",
    "vertex_shader_invocations",
    "geometry_shader_invocations",
    "geometry_shader_primitives",
    "clipping_invocations",
    "clipping_primitives",
    "fragment_shader_invocations",
    "tessellation_control_shader_patches",
    "tessellation_evaluation_shader_invocations",
)
POOL_SIZE = cython.declare(uint32_t, 64)  # a pass has at most 32 views, and takes a query for each
MOST_IDLE = cython.declare(cython.Py_ssize_t, 1 << 14)


def query_pool(context: Context, kind: int32_t, count: uint32_t) -> Handle:
    info = vk.new_QueryPoolCreateInfo()
    info.queryType, info.queryCount = kind, count
    info.pipelineStatistics = (1 << len(COUNTERS)) - 1 if kind == vk.QUERY_TYPE_PIPELINE_STATISTICS else 0
    made: uint64_t = 0
    context.ensure()
    context.check(context.api.CreateQueryPool(context.handle, address(info), NULL, address(made)), "make a query pool")
    context.api.ResetQueryPool(context.handle, made, 0, count)
    return context.own(vk.OBJECT_TYPE_QUERY_POOL, made, None)


def read_queries(pool: Handle, first: uint32_t, count: uint32_t, width: uint32_t = 1) -> list[int] | None:
    """`width` numbers for each query, or None if any hasn't been written."""
    context: Context = pool.context
    room: bytearray = bytearray(8 * count * width)
    values = cast(pointer[uint64_t], cast(cython.p_char, room))
    context.ensure()
    result = context.api.GetQueryPoolResults(
        context.handle, pool.value, first, count, len(room), values, 8 * width, vk.QUERY_RESULT_64_BIT
    )
    return None if context.check(result, "read a query") else [values[index] for index in range(count * width)]


@cython.no_gc
@cython.cclass
class Queries:
    """Neighbours in a pool, one for each view. They go back to `idle` when this dies."""

    pool: Handle
    first: int
    count: int
    idle: list[tuple[Handle, int]]

    def __dealloc__(self) -> None:
        if self.idle is not None and len(self.idle) < MOST_IDLE:
            self.idle.append((self.pool, self.first))


class QueryPools:
    """Of one queue, since only there does Vulkan order one use of a query after another."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.idle: dict[int, list[tuple[Handle, int]]] = {}  # by kind and count

    def take(self, kind: int32_t, count: uint32_t) -> Queries:
        key: Integer = kind * POOL_SIZE + count
        idle: list[tuple[Handle, int]] = self.idle.get(key) or self.idle.setdefault(key, [])
        queries: Queries = Queries()
        try:
            queries.pool, queries.first = idle.pop()
        except IndexError:
            queries.pool = query_pool(self.context, kind, POOL_SIZE)
            idle += [(queries.pool, index * count) for index in range(1, POOL_SIZE // count)]
        queries.count, queries.idle = count, idle
        return queries

    def clear(self) -> None:
        self.idle.clear()
