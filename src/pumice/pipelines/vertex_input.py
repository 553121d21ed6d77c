"""Derives a vertex layout from the dtypes of the buffers and the inputs of the shader.

Fields go to inputs by name if every input has one, and otherwise in location order. A plain array is one attribute,
or, if it is the only one and inputs are left over, holds them all side by side. Bytes without a dtype hold the inputs'
own types. An input that the shader never reads needs no field, but keeps its place in the order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice import formats
from pumice.errors import UnsupportedError, UsageError
from pumice.shaders.layouts import Varying
from pumice.shaders.module import Module
from pumice.vulkan.context import Context
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.pipelines import MAX_VERTEX_INPUTS

Row = np.dtype[Any] | None
_KINDS = {"f": "float", "i": "int", "u": "uint"}


class Field(NamedTuple):
    source: int  # which buffer
    name: str
    offset: int
    dtype: np.dtype[Any]
    length: int


class Stepping(NamedTuple):
    """How the pipeline steps through one buffer. An `extent` of 0 means that no input reads it."""

    stride: int
    extent: int
    alignment: int


class VertexLayout(NamedTuple):
    steps: list[Stepping]
    buffers: list[dict[str, int]]
    attributes: list[dict[str, int]]


def vertex_layout(
    context: Context, support: FormatSupport, shader: Module, per_vertex: Sequence[Row], per_instance: Sequence[Row]
) -> VertexLayout:
    elements = [*per_vertex, *per_instance]
    inputs = sorted(shader.inputs, key=lambda varying: varying.location)
    limits = context.limits
    if len(elements) > (most := min(MAX_VERTEX_INPUTS, limits["maxVertexInputBindings"])):
        raise UsageError(f"A draw can have {most} vertex buffers, not {len(elements)}.")
    strides = [0 if element is None else element.itemsize for element in elements]
    named = {field.name: field for index, element in enumerate(elements) for field in _fields(index, element)}
    if all(varying.name in named for varying in inputs if varying.used):
        inputs = [varying for varying in inputs if varying.used]
        fields = [named[varying.name] for varying in inputs]
    else:
        fields = _in_order(shader, inputs, elements, strides)

    attributes = []
    extents, alignments = [0] * len(elements), [1] * len(elements)
    for varying, field in zip(inputs, fields, strict=False):
        if not varying.used:
            continue
        format = _format(support, varying, field)
        if field.offset % field.dtype.itemsize or strides[field.source] % field.dtype.itemsize:
            raise UsageError(
                f"The {field.dtype} values for `{varying.name}` are not aligned. Make the dtype with align=True."
            )
        for slot in range(varying.slots):
            place = {"location": varying.location + slot, "offset": field.offset + slot * format.block_bytes}
            attributes.append(place | {"binding": field.source, "format": format.value})
            extents[field.source] = max(extents[field.source], place["offset"] + format.block_bytes)
        alignments[field.source] = max(alignments[field.source], field.dtype.itemsize)
    used = [index for index, extent in enumerate(extents) if extent]
    _check_limits(context, shader, attributes, [strides[index] for index in used])
    buffers = [
        {"binding": index, "stride": strides[index], "inputRate": int(index >= len(per_vertex))} for index in used
    ]
    return VertexLayout(list(map(Stepping, strides, extents, alignments)), buffers, attributes)


def _check_limits(context: Context, shader: Module, attributes: list[dict[str, int]], strides: list[int]) -> None:
    limits, locations = context.limits, [attribute["location"] for attribute in attributes]
    for limit, values in (
        (min(MAX_VERTEX_INPUTS, limits["maxVertexInputAttributes"]) - 1, locations),
        (limits["maxVertexInputAttributeOffset"], [attribute["offset"] for attribute in attributes]),
        (limits["maxVertexInputBindingStride"], strides),
    ):
        if max(values, default=0) > limit:
            raise UnsupportedError(
                f"The vertices of {shader.label} have a location, an offset or a size of {max(values)}, and this "
                f"device allows {limit}. Use several buffers, or read a storage buffer."
            )
    if "VK_KHR_portability_subset" in context.extensions and any(stride % 4 for stride in strides):
        raise UnsupportedError(f"On Metal, a vertex has a multiple of 4 bytes. Pad those of {shader.label}.")
    if len(set(locations)) < len(locations):
        raise UnsupportedError(f"Two inputs of {shader.label} share a location. Give each its own.")


def _fields(source: int, element: Row) -> list[Field]:
    if element is None or not element.names or not element.fields:
        return []
    parts = [(name, *element.fields[name][:2]) for name in element.names]
    return [Field(source, name, offset, dtype.base, math.prod(dtype.shape)) for name, dtype, offset in parts]


def _in_order(shader: Module, inputs: list[Varying], elements: list[Row], strides: list[int]) -> list[Field]:
    """A field for each input. It settles the strides of flat arrays, which only the shader can tell."""
    structured = [_fields(index, element) for index, element in enumerate(elements)]
    plain = structured.count([])
    surplus = len(inputs) - plain - sum(map(len, structured))
    if surplus > 0 and plain != 1 and any(varying.used for varying in inputs[-surplus:]):
        given = [field.name for fields in structured for field in fields] + ["an array"] * plain
        raise UsageError(
            f"{shader.label} has the inputs {', '.join(f'`{varying.name}`' for varying in inputs)}, but the vertex "
            f"buffers give {', '.join(given) or 'none'}. Pass them as vertices= or per_instance=."
        )
    fields: list[Field] = []
    for index, element in enumerate(elements):
        if structured[index]:
            fields += structured[index]
            continue
        share = 1 + max(surplus, 0) if plain == 1 else 1
        fed = inputs[len(fields) : len(fields) + share]
        if element is not None and element.shape:
            row = math.prod(element.shape)
            while len(fed) > 1 and not fed[-1].used and _numbers(fed) > row:
                fed.pop()
            if len(fed) == 1:
                fields.append(Field(index, "", 0, element.base, row))
                continue
        offset = 0
        for varying in fed:
            dtype = np.dtype(f"{varying.kind}{varying.bits // 8}") if element is None else element.base
            fields.append(Field(index, "", offset, dtype, varying.components * varying.slots))
            offset += dtype.itemsize * fields[-1].length
        if element is not None and element.shape and fed and offset != element.itemsize:
            raise UsageError(
                f"A vertex has {math.prod(element.shape)} numbers, but {', '.join(f'`{v.name}`' for v in fed)} take "
                f"{offset // element.base.itemsize}. Use a structured array to say where each is."
            )
        strides[index] = offset
    if unfed := [varying.name for varying in inputs[len(fields) :] if varying.used]:
        raise UsageError(f"The vertex buffers leave nothing for `{unfed[0]}` of {shader.label}.")
    return fields


def _numbers(inputs: list[Varying]) -> int:
    return sum(varying.components * varying.slots for varying in inputs)


def _format(support: FormatSupport, varying: Varying, field: Field) -> formats.FormatInfo:
    dtype = field.dtype
    feeds = f"`{varying.name}` is {_KINDS[varying.kind]}, but it is fed {field.length} of {dtype}"
    if field.name:
        feeds += f" ({field.name!r})"
    if dtype.itemsize > 4 or varying.bits == 64:
        raise UsageError(f"{feeds}. Vertex attributes have 32 bits at most; convert with astype.")
    if dtype.kind not in "fiu" or (dtype.kind != varying.kind and (varying.kind != "f" or dtype.itemsize == 4)):
        raise UsageError(f"{feeds}. Convert the array, or change the input's type.")
    channels, rest = divmod(field.length, varying.slots)
    if rest or not 1 <= channels <= 4:
        raise UsageError(f"{feeds}, and it takes {varying.components * varying.slots}.")
    format = formats.for_array(dtype, channels, {"i": "sint", "u": "uint"}.get(varying.kind))
    if not support.allows(format, "vertex"):
        raise UnsupportedError(f"{feeds}, and this device has no {format} vertices. Pad them to four.")
    return format
