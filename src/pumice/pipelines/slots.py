"""Checks what a user binds against what the shaders declare, and turns it into descriptors and uses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from pumice.errors import UnsupportedError, UsageError, suggest
from pumice.pipelines.layout import Binding, Linked
from pumice.resources.buffer import Buffer
from pumice.resources.home import own
from pumice.resources.image import View
from pumice.resources.sampler import Sampler, Samplers
from pumice.resources.texel_view import TexelView
from pumice.shaders.blocks import Block, Member
from pumice.sync import access
from pumice.sync.resource_state import DEPTH, STENCIL
from pumice.vulkan.backing import Backing
from pumice.vulkan.descriptors import Descriptor
from pumice.vulkan.format_support import SAMPLED, STORAGE

_NUMBERS = {"f": "floats", "i": "signed integers", "u": "unsigned integers"}
_READS = {
    "uniform": access.UNIFORM_READ,
    "storage": access.STORAGE_READ,
    "storage_image": access.STORAGE_READ,
    "storage_texel": access.STORAGE_READ,
}


class BoundUse(NamedTuple):
    name: str
    backing: Backing
    begin: int
    end: int
    access: int
    layout: int


class Filled:
    """The slots of one pipeline, filled."""

    def __init__(self, linked: Linked, samplers: Samplers, given: Mapping[str, Any]) -> None:
        self.home, self.samplers = linked.home, samplers
        self.uses: list[BoundUse] = []
        self.keep: list[object] = []
        self.feeds: list[tuple[str, Block] | None] = []  # for each dynamic offset, the block that the ring feeds
        self._unfilterable: list[str] = []
        self._linear: list[bool] = []
        for name in given:
            if name not in linked.names:
                raise UsageError(f"{linked.label} has no binding {name!r}.{suggest(name, linked.names)}")
        if missing := [name for name, binding in linked.bindings.items() if not binding.dynamic and name not in given]:
            raise UsageError(
                f"{linked.label} needs {', '.join(f'`{name}`' for name in missing)}. "
                f"Use pipeline.bind({missing[0]}=...)."
            )
        # An image that is also bound for storage must be sampled in the layout that storage needs.
        self._stored = {
            item.backing
            for name, binding in linked.bindings.items()
            if binding.resource.kind == "storage_image"
            for item in _items(binding, given[name])
            if isinstance(item, View) and not any(stage.writes for stage in binding.stages.values())
        }
        self.contents = [self._fill(binding, given.get(name)) for name, binding in linked.bindings.items()]
        if self._unfilterable and self._linear and all(self._linear):
            raise UsageError(f"{self._unfilterable[0]}. Bind gpu.sampler(filter='nearest').")
        self._settle_overlaps()

    def _fill(self, binding: Binding, value: Any) -> list[Descriptor]:
        resource = binding.resource
        if binding.dynamic and resource.block:
            self.feeds.append((resource.name, resource.block) if value is None else None)
            if value is None:
                return [Descriptor(size=max(resource.block.size, 1))]
        items = _items(binding, value)
        if len(items) != resource.count:
            raise UsageError(f"`{resource.name}` is an array of {resource.count}, but was given {len(items)}.")
        describe = {
            "uniform": self._buffer,
            "storage": self._buffer,
            "uniform_texel": self._texels,
            "storage_texel": self._texels,
            "storage_image": self._storage_image,
            "sampler": self._sampler,
        }.get(resource.kind, self._sampled_image)
        names = [f"{resource.name}[{index}]" for index in range(len(items))] if resource.is_array else [resource.name]
        return [describe(binding, name, item) for name, item in zip(names, items, strict=True)]

    def _use(self, binding: Binding, name: str, backing: Backing, runs: list[tuple[int, int]], layout: int) -> None:
        reading = _READS.get(binding.resource.kind, access.SAMPLED_READ)
        pairs = 0
        for stage, resource in binding.stages.items():
            if resource.writes:
                pairs |= access.STORAGE_WRITE[stage]
            # Asking for a size touches no texel, but the image must still be there, and in its layout.
            if resource.reads or not resource.writes:
                pairs |= reading[stage]
        self.uses += [BoundUse(name, backing, begin, end, pairs, layout) for begin, end in runs]

    def _buffer(self, binding: Binding, name: str, value: Any) -> Descriptor:
        kind, block = binding.resource.kind, binding.resource.block
        hint = " (for values, leave it unbound and call uniforms)" if binding.dynamic else ""
        buffer: Buffer = own(self.home, f"`{name}`", value, Buffer, f"a buffer{hint}")
        buffer.need(kind)
        limits = self.home.context.limits
        alignment, largest = limits[f"min{kind.title()}BufferOffsetAlignment"], limits[f"max{kind.title()}BufferRange"]
        needed = block.size if block else 0
        size = buffer.size if kind == "storage" else min(buffer.size, largest, max(16, -(-needed // 16) * 16))
        if buffer.begin % alignment:
            raise UsageError(
                f"{buffer.label} can't be bound as `{name}`: on this device, a {kind} range starts at a multiple of "
                f"{alignment} bytes. 256 works everywhere."
            )
        if size < needed:
            raise UsageError(f"`{name}` takes at least {needed:,} bytes, but {buffer.label} has {buffer.size:,}.")
        if size > largest:
            raise UsageError(
                f"{buffer.label} has {size:,} bytes, and this device binds {largest:,} at most. Bind a range."
            )
        if block and block.runtime and not block.members:
            _check_elements(name, block.runtime, buffer)
        self._use(binding, name, buffer.backing, [(buffer.begin, buffer.begin + size)], access.UNDEFINED)
        return Descriptor(buffer.backing.handle, buffer.backing.offset + buffer.begin, size)

    def _texels(self, binding: Binding, name: str, value: Any) -> Descriptor:
        view: TexelView = own(self.home, f"`{name}`", value, TexelView, "a texel view, from buffer.view(format)")
        kind, buffer = binding.resource.kind, view.buffer
        buffer.need(kind)
        if kind not in view.kinds:
            raise UnsupportedError(f"This device has no {kind.replace('_', ' ')} buffers of {view.facts}.")
        self._check_texels(binding, name, view, view.facts.sample_kind, "STORAGE_TEXEL_BUFFER_ATOMIC")
        self._use(binding, name, buffer.backing, [(buffer.begin, buffer.begin + buffer.size)], access.UNDEFINED)
        self.keep.append(view.ensure())
        return Descriptor(view=view.ensure().value)

    def _storage_image(self, binding: Binding, name: str, value: Any) -> Descriptor:
        view: View = own(self.home, f"`{name}`", value, View, "an image or a view")
        view.need("storage")
        if view.mips > 1:
            raise UsageError(
                f"`{name}` is a storage image, which is one mip, but {view.label} has {view.mips}. Bind .view(mip=0)."
            )
        return self._image(binding, name, view, STORAGE, access.GENERAL)

    def _sampled_image(self, binding: Binding, name: str, value: Any) -> Descriptor:
        combined, sampler = binding.resource.kind == "combined", None
        if combined and _is_pair(value):
            value, sampler = value
        wanted = "an image, a view, or (view, sampler)" if combined else "an image, a view"
        view: View = own(self.home, f"`{name}`", value, View, wanted)
        view.need("sampled")
        support, stages = self.home.support, binding.stages.values()
        compares = any(stage.compare for stage in stages)
        if compares and not (view.aspect == DEPTH and support.has(view.facts, "SAMPLED_IMAGE_DEPTH_COMPARISON")):
            raise UsageError(f"`{name}` compares depths, but {view.label} is {view.plane}.")
        filterable = compares or (view.aspect != STENCIL and support.has(view.facts, "SAMPLED_IMAGE_FILTER_LINEAR"))
        problem = f"{view.label}, bound as `{name}`, is {view.plane}, which can't be filtered linearly here"
        layout = access.GENERAL if view.backing in self._stored else access.READ_ONLY
        descriptor = self._image(binding, name, view, SAMPLED, layout)
        filtered = any(stage.filtered for stage in stages)
        if not combined:
            if filtered and not filterable:
                self._unfilterable.append(problem)
            return descriptor
        if sampler is None:
            sampler = self.samplers.get(
                "linear" if filterable else "nearest", compare="less_or_equal" if compares else None
            )
        own(self.home, f"`{name}`", sampler, Sampler, "a sampler")
        if sampler.linear and not filterable and filtered:
            raise UsageError(f"{problem}. Use gpu.sampler(filter='nearest').")
        _check_compare(binding, name, sampler)
        sampler = self.samplers.for_integers(sampler) if view.plane.is_integer else sampler
        self.keep.append(sampler)
        return descriptor._replace(sampler=sampler.handle)

    def _sampler(self, binding: Binding, name: str, value: Any) -> Descriptor:
        sampler: Sampler = own(self.home, f"`{name}`", value, Sampler, "a sampler")
        _check_compare(binding, name, sampler)
        if sampler.state.compare is None:
            self._linear.append(sampler.linear)
        self.keep.append(sampler)
        return Descriptor(sampler=sampler.handle)

    def _image(self, binding: Binding, name: str, view: View, usage: int, layout: int) -> Descriptor:
        resource = binding.resource
        kind = resource.view_kind or view.kind
        if view.kind_given and view.kind != kind:
            raise UsageError(f"`{name}` is {kind!r} in the shader, but {view.label} is viewed as {view.kind!r}.")
        try:
            view.check_kind(kind)
        except UsageError as error:
            raise UsageError(f"`{name}` is {kind!r} in the shader, but {error}") from None
        if resource.multisampled != (view.samples > 1):
            raise UsageError(
                f"`{name}` is {'' if resource.multisampled else 'not '}multisampled, "
                f"but {view.label} has samples={view.samples}."
            )
        self._check_texels(binding, name, view, view.plane.sample_kind, "STORAGE_IMAGE_ATOMIC")
        handle = view.vulkan_view(usage, kind)
        self.keep.append(handle)
        self._use(binding, name, view.backing, view.ranges(view.aspect), layout)
        return Descriptor(view=handle.value, layout=layout)

    def _check_texels(self, binding: Binding, name: str, view: View | TexelView, held: str, atomic: str) -> None:
        wanted = binding.resource.sample_kind or "f"
        if held != wanted:
            raise UsageError(
                f"`{name}` holds {_NUMBERS[wanted]}, but {view.label} is {view.facts}, which gives {_NUMBERS[held]}."
            )
        if view.facts.components[0][1] == 64:
            raise UnsupportedError(f"`{name}` can't be {view.facts}, since shaders see texels of 32 bits at most.")
        if not binding.resource.kind.startswith("storage"):
            return
        for stage in binding.stages.values():
            if stage.format not in (None, view.format):
                raise UsageError(
                    f"`{name}` is declared as {stage.format}, but {view.label} is {view.facts}. Make the two agree."
                )
            needs = {
                atomic: stage.atomic,
                "STORAGE_READ_WITHOUT_FORMAT": stage.reads and stage.format is None,
                "STORAGE_WRITE_WITHOUT_FORMAT": stage.writes and stage.format is None,
            }
            for need, applies in needs.items():
                if applies and not self.home.support.has(view.facts, need, in_buffers=isinstance(view, TexelView)):
                    raise UnsupportedError(f"`{name}` needs {need}, which {view.facts} lacks on this device.")

    def _settle_overlaps(self) -> None:
        """One range may be bound twice for storage, to work in place. Anything else beside a write is a mistake."""
        by_resource: dict[Backing, list[int]] = {}
        for index, use in enumerate(self.uses):
            by_resource.setdefault(use.backing, []).append(index)
        for written in [use for use in self.uses if use.access & access.WRITES]:
            for index in by_resource[written.backing]:
                other = self.uses[index]
                begin, end = max(written.begin, other.begin), min(written.end, other.end)
                if begin < end and other.access & ~access.STORAGE:
                    fix = "another mip, layer or image" if other.backing.is_image else "another range or buffer"
                    raise UsageError(
                        f"{other.backing.describe(begin, end)} is {access.verb(other.access)} as `{other.name}` while "
                        f"it is written as `{written.name}`. Bind {fix} to one of them."
                    )
                if begin < end:
                    self.uses[index] = other._replace(access=other.access | (written.access & access.WRITES))


def _check_elements(name: str, array: Member, buffer: Buffer) -> None:
    """Refuses numpy's layouts that look like the shader's and aren't. Other types may be meant as plain bits."""
    dtype, stride = buffer.dtype, array.strides[0]
    halves = array.dtype != "float32" and array.shape[-1] == 2  # a uvec2 often stands for 64 bits
    if dtype in ("float64", "int64") and array.dtype in ("float32", "int32", "uint32") and not halves:
        raise UsageError(
            f"`{name}` holds {array.dtype}, but {buffer.label} holds {dtype}. Make the buffer from "
            f"array.astype(np.{array.dtype}), or from array.view(np.{array.dtype}) if you mean its bits."
        )
    rows_of_three = dtype == array.dtype and len(buffer.shape) > 1 and buffer.shape[-1] == 3
    if array.shape == (1, 3) and rows_of_three and stride != 3 * dtype.itemsize:
        raise UsageError(
            f"The vectors of `{name}` lie {stride} bytes apart, but {buffer.label} has rows of three numbers. "
            "Pad them to four, or declare the block with layout(scalar)."
        )
    offsets = {member.name: array.offset + member.offset for member in array.members}
    if array.shape == (1,) and dtype.fields and dtype.fields.keys() == offsets.keys():
        given = {field: place[1] for field, place in dtype.fields.items()}
        if (given, dtype.itemsize) != (offsets, stride):
            raise UsageError(
                f"The structs of `{name}` have {stride} bytes, with members at {offsets}, but those of {buffer.label} "
                f"have {dtype.itemsize}, with fields at {given}. Give the dtype those offsets and that itemsize."
            )


def _check_compare(binding: Binding, name: str, sampler: Sampler) -> None:
    compares = any(stage.compare for stage in binding.stages.values())
    if any(stage.filtered for stage in binding.stages.values()) and compares != (sampler.state.compare is not None):
        need = "a sampler made with compare=" if compares else "a sampler without compare="
        raise UsageError(f"`{name}` is {'a' if compares else 'no'} shadow sampler, so it takes {need}.")


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[1], Sampler)


def _items(binding: Binding, value: Any) -> list[Any]:
    several = isinstance(value, tuple | list) and not (binding.resource.kind == "combined" and _is_pair(value))
    return list(value) if binding.resource.is_array and several else [value]
