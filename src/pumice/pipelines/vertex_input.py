"""Derives a vertex layout from the dtypes of the buffers and the inputs of the shader.

A field goes to the input of its name. What is left goes in location order, unless that could mean two things. A plain
array is one attribute, or, if it is the only one and inputs are left over, holds them all side by side. Bytes without a
dtype hold the inputs' own types. An input that the shader never reads needs no field, but keeps its place in the order.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice import formats
from pumice.errors import UnsupportedError, UsageError, shown, suggest
from pumice.shaders.layouts import Varying
from pumice.shaders.module import Module
from pumice.vulkan.context import Context
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.pipelines import MAX_VERTEX_INPUTS

Row = np.dtype[Any] | None
Formats = dict[int, formats.FormatInfo]  # of the inputs that were given one, by location
_KINDS = {"f": "float", "i": "int", "u": "uint"}


class Field(NamedTuple):
    source: int  # which buffer
    name: str
    offset: int
    dtype: np.dtype[Any]
    length: int

    @property
    def end(self) -> int:
        return self.offset + self.length * self.dtype.itemsize


class Stepping(NamedTuple):
    """How the pipeline steps through one buffer. An `extent` of 0 means that no input reads it."""

    stride: int
    extent: int
    alignment: int


class VertexLayout(NamedTuple):
    steps: list[Stepping]
    buffers: list[dict[str, int]]
    attributes: list[dict[str, int]]


def check_formats(shader: Module | None, given: Any) -> Formats:
    """The argument `vertex_formats`, by location."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise TypeError(f"vertex_formats takes a dict by name or location, not {shown(given)}.")
    inputs = shader.inputs if shader else ()
    locations = {key: varying.location for varying in inputs for key in (varying.name, varying.location)}
    for key in given:
        if key not in locations:
            names = [varying.name for varying in inputs]
            raise UsageError(f"vertex_formats has {shown(key)}, which is no vertex input.{suggest(key, names)}")
    return {locations[key]: formats.info(format) for key, format in given.items()}


def vertex_layout(
    context: Context,
    support: FormatSupport,
    shader: Module,
    chosen: Formats,
    per_vertex: Sequence[Row],
    per_instance: Sequence[Row],
) -> VertexLayout:
    elements = [*per_vertex, *per_instance]
    if len(elements) > (most := min(MAX_VERTEX_INPUTS, context.limits["maxVertexInputBindings"])):
        raise UsageError(f"A draw can have {most} vertex buffers, not {len(elements)}.")
    strides = [0 if element is None else element.itemsize for element in elements]
    fields = _match(shader, chosen, elements, strides)

    attributes = []
    extents, alignments = [0] * len(elements), [1] * len(elements)
    for varying in (varying for varying in shader.inputs if varying.used):
        field = fields[varying]
        if (format := chosen.get(varying.location)) is None:
            format = _format(support, varying, field)
        else:
            _check_format(support, varying, field, format)
        if field.offset % format.dtype.itemsize or strides[field.source] % format.dtype.itemsize:
            raise UsageError(
                f"The {format.dtype} values for `{varying.name}` are not aligned. Make the dtype with align=True."
            )
        for slot in range(varying.slots):
            place = {"location": varying.location + slot, "offset": field.offset + slot * format.block_bytes}
            attributes.append(place | {"binding": field.source, "format": format.value})
            extents[field.source] = max(extents[field.source], place["offset"] + format.block_bytes)
        alignments[field.source] = max(alignments[field.source], format.dtype.itemsize)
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


def _match(shader: Module, chosen: Formats, elements: list[Row], strides: list[int]) -> dict[Varying, Field]:
    """A field for each input that is used. It settles the strides of flat arrays, which only the shader can tell."""
    sources: list[Field | int] = []
    for index, element in enumerate(elements):
        fields = _fields(index, element)
        sources += fields if fields else [index]
    found = _by_name(shader, [source for source in sources if isinstance(source, Field)])
    inputs = [varying for varying in shader.inputs if varying not in found]
    if not any(varying.used for varying in inputs):
        return found
    left = [source for source in sources if source not in found.values()]
    named = {field.source for field in found.values()}
    if len(left) > len(inputs):  # a buffer that goes by name may well have fields to spare
        left = [source for source in left if isinstance(source, int) or source.source not in named] or left
    spare = any(isinstance(source, Field) for source in left[len(inputs) :])
    ordered = found | _in_order(shader, chosen, inputs, left, elements, strides)
    places = [
        (field.source, sources.index(field) if field.name else 0) for field in map(ordered.get, shader.inputs) if field
    ]
    if spare or (len(left) > 1 and places != sorted(places) and any(isinstance(source, Field) for source in left)):
        raise UsageError(
            f"No field has the name of {_listed(inputs)} in {shader.label}, and order can't tell which of "
            f"{_given(left)} is meant. Give the fields the inputs' names."
        )
    return ordered


def _by_name(shader: Module, fields: list[Field]) -> dict[Varying, Field]:
    found = {}
    for varying in shader.inputs:
        if namesakes := [field for field in fields if field.name == varying.name]:
            found[varying] = namesakes[0]
        if len(namesakes) > 1 and varying.used:
            raise UsageError(
                f"Several vertex buffers have a field for `{varying.name}` of {shader.label}. Rename all but one."
            )
    return found


def _in_order(
    shader: Module,
    chosen: Formats,
    inputs: list[Varying],
    sources: list[Field | int],
    elements: list[Row],
    strides: list[int],
) -> dict[Varying, Field]:
    """A source is a field, or the index of a buffer that has none."""
    plain, surplus = sum(isinstance(source, int) for source in sources), len(inputs) - len(sources)
    if surplus > 0 and plain != 1 and any(varying.used for varying in inputs[-surplus:]):
        raise UsageError(
            f"{shader.label} has the inputs {_listed(inputs)}, but the vertex buffers give {_given(sources)} for them. "
            "Pass them as vertices= or per_instance=."
        )
    fields: list[Field] = []
    for source in sources:
        if isinstance(source, Field):
            fields.append(source)
            continue
        element = elements[source]
        share = 1 + max(surplus, 0) if plain == 1 else 1
        fed = inputs[len(fields) : len(fields) + share]
        parts = _side_by_side(source, element, fed, chosen)
        if element is not None and element.shape:
            while len(parts) > 1 and not fed[len(parts) - 1].used and parts[-1].end > element.itemsize:
                parts.pop()
            if len(parts) == 1:
                parts = [Field(source, "", 0, element.base, math.prod(element.shape))]
            elif parts and parts[-1].end != element.itemsize:
                raise UsageError(
                    f"A vertex has {math.prod(element.shape)} numbers, but {_listed(fed[: len(parts)])} take "
                    f"{parts[-1].end // element.base.itemsize}. Use a structured array to say where each is."
                )
        fields += parts
        strides[source] = parts[-1].end if parts else 0
    if unfed := [varying.name for varying in inputs[len(fields) :] if varying.used]:
        raise UsageError(f"The vertex buffers leave nothing for `{unfed[0]}` of {shader.label}.")
    return dict(zip(inputs, fields, strict=False))


def _side_by_side(source: int, element: Row, inputs: list[Varying], chosen: Formats) -> list[Field]:
    fields: list[Field] = []
    for varying in inputs:
        dtype = np.dtype(f"{varying.kind}{varying.bits // 8}") if element is None else element.base
        length = varying.components * varying.slots
        if format := chosen.get(varying.location):
            dtype = format.dtype if element is None else dtype
            length = format.block_bytes * varying.slots // dtype.itemsize
        fields.append(Field(source, "", fields[-1].end if fields else 0, dtype, length))
    return fields


def _listed(inputs: list[Varying]) -> str:
    return ", ".join(f"`{varying.name}`" for varying in inputs)


def _given(sources: list[Field | int]) -> str:
    return ", ".join(source.name if isinstance(source, Field) else "an array" for source in sources) or "none"


def _check_format(support: FormatSupport, varying: Varying, field: Field, format: formats.FormatInfo) -> None:
    has = f"`{varying.name}` has the format {format}"
    if format.sample_kind != varying.kind or 64 in (varying.bits, 8 * format.dtype.itemsize):
        raise UsageError(f"{has}, which doesn't suit its type of {varying.bits}-bit {_KINDS[varying.kind]}.")
    if not support.allows(format, "vertex"):
        raise UnsupportedError(f"{has}, and this device has no such vertices.")
    # Integers may be the bits of anything, but floats are only themselves.
    floats = field.dtype.kind == "f" and field.dtype != format.dtype
    if floats or field.end - field.offset != format.block_bytes * varying.slots:
        raise UsageError(
            f"{has}, which is {format.channels * varying.slots} of {format.dtype}, but it is fed {field.length} of "
            f"{field.dtype}."
        )


def _format(support: FormatSupport, varying: Varying, field: Field) -> formats.FormatInfo:
    dtype = field.dtype
    feeds = f"`{varying.name}` is {_KINDS[varying.kind]}, but it is fed {field.length} of {dtype}"
    if field.name:
        feeds += f" ({field.name!r})"
    if dtype.itemsize > 4 or varying.bits == 64:
        raise UsageError(f"{feeds}. Vertex attributes have 32 bits at most; convert with astype.")
    if dtype.kind not in "fiu" or (dtype.kind != varying.kind and (varying.kind != "f" or dtype.itemsize == 4)):
        raise UsageError(
            f"{feeds}. Convert the array, change the input's type, or give it a packed format in vertex_formats=."
        )
    channels, rest = divmod(field.length, varying.slots)
    if rest or not 1 <= channels <= 4:
        raise UsageError(f"{feeds}, and it takes {varying.components * varying.slots}.")
    format = formats.for_array(dtype, channels, {"i": "sint", "u": "uint"}.get(varying.kind))
    if not support.allows(format, "vertex"):
        raise UnsupportedError(f"{feeds}, and this device has no {format} vertices. Pad them to four.")
    return format
