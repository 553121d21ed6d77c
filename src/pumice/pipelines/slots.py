"""The plan that `bind` follows. A slot holds all that the shaders ask of one binding, worked out when they are linked.

Binding then only compares a resource with its slot, and copies it into a descriptor and some uses.
"""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.arguments import check_name
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.resources.table import Table, check_table, new_table
from cython.cimports.pumice.resources.texel_view import TexelView
from cython.cimports.pumice.sync.records import Run
from cython.cimports.pumice.sync.support import resize
from cython.cimports.pumice.sync.table_state import pin
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.box import Box
from cython.cimports.pumice.vulkan.context import Handle
from cython.cimports.pumice.vulkan.descriptors import new_set
from cython.cimports.pumice.vulkan.structs import Descriptor

from pumice._flag_table import FORMAT_FEATURES
from pumice.errors import UnsupportedError, UsageError, shown, suggest
from pumice.formats import FormatInfo
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.buffer_layout import check_buffer_layout
from pumice.pipelines.draft import Draft
from pumice.pipelines.program import Program
from pumice.resources.image import View
from pumice.resources.resource import Resource
from pumice.resources.sampler import Sampler, Samplers
from pumice.resources.table import Form
from pumice.resources.texels import KIND_NAMES, KINDS
from pumice.sync import access
from pumice.vulkan.backing import BUFFER_USAGES
from pumice.vulkan.context import Context
from pumice.vulkan.descriptors import TYPES
from pumice.vulkan.table_set import TableLayout, TableSet

if TYPE_CHECKING:
    from pumice.pipelines.interface import Binding

MISSING = cython.declare(object, object())
_NUMBERS = {"f": "floats", "i": "signed integers", "u": "unsigned integers"}
_LAYOUTS = {"storage_image": access.GENERAL, "combined": access.READ_ONLY, "sampled_image": access.READ_ONLY}
_IMAGE_USAGES = {"storage_image": vk.IMAGE_USAGE_STORAGE_BIT} | dict.fromkeys(
    ["combined", "sampled_image"], vk.IMAGE_USAGE_SAMPLED_BIT
)


def bind(program: Program, given: dict[str, Any]) -> Bindings:
    program.check_open()
    bindings: Bindings = Bindings.__new__(Bindings)
    bindings.program, bindings.descriptors, bindings.roles = program, new_set(program.set_layout), []
    resize(address(bindings.uses), program.set_layout.count)
    bindings.uses.count = 0
    draft: Draft = Draft.__new__(Draft)
    draft.bindings, draft.program, draft.samplers = bindings, program, program.samplers

    found: cython.Py_ssize_t = 0
    slot: Slot
    for slot in cast(tuple, program.slots):
        value = given.get(slot.name, MISSING)
        found += value is not MISSING
        if value is MISSING and slot.feed < 0:
            _check_names(program, given)
            missing = [cast(Slot, other).name for other in program.slots if cast(Slot, other).feed < 0]
            quoted = ", ".join([f"`{name}`" for name in missing if name not in given])
            call = f"{slot.name}=..." if slot.name.isidentifier() else f"{{{slot.name!r}: ...}}"
            raise UsageError(f"{program.label} needs {quoted}. Use pipeline.bind({call}).")
        slot.fill(draft, None if value is MISSING else value)
    if found < len(given):
        _check_names(program, given)
        bindings.name = None if "name" in program.names else check_name(given.get("name"))
    draft.finish()
    return bindings


@cython.cfunc
def _check_names(program: Program, given: dict[str, Any]) -> None:
    """What the shaders declare but never use may be given too."""
    for name in given:
        if name not in program.names and name != "name":
            raise UsageError(f"{program.label} has no binding {name!r}.{suggest(name, program.linked.names)}")


class SlotForm(Form):
    """How a table's members look to the shaders that declare them as this slot does."""

    slot: Slot
    draft: Draft

    def __init__(self, slot: Slot, samplers: Samplers) -> None:
        self.slot, self.draft, self.descriptors = (
            slot,
            Draft.__new__(Draft),
            TableSet(cast(TableLayout, slot.table_layout)),
        )
        self.draft.samplers, self.layout = samplers, _LAYOUTS.get(slot.kind, 0)
        if slot.kind in ("uniform", "storage"):
            self.descriptors.empty.buffer.range = vk.WHOLE_SIZE
        elif slot.kind in ("combined", "sampler"):  # there is no null sampler
            sampler: Sampler = samplers.default(False, slot.compares)
            self.descriptors.empty.image.sampler, self.descriptors.needs = sampler.owned.value, sampler

    def describe(self, item: Any) -> None:
        draft: Draft = self.draft
        descriptor = cython.declare(Descriptor)
        try:
            self.slot.describe(draft, self.slot.roles[0], item, address(descriptor))
            self.info, self.pin = descriptor.info, pin(None if draft.box is None else draft.box.backing)
            self.pin.part, self.pin.needs = draft.box, draft.kept
        finally:
            draft.box = draft.kept = None


class Slot:
    roles: tuple[str, ...]  # how messages name each element
    first: int  # of its descriptors in the set, or its place among the tables
    table_layout: TableLayout | None  # if it has no length
    form_key: object  # equal for slots that ask the same of a table
    feed: int  # its place among the dynamic offsets, or -1
    access: int
    features: int  # that the format needs
    fitting: set[object]  # the rows of typed buffers that are known to suit its block
    suited: FormatInfo | None  # the last format of an image that suited it

    def __init__(self, context: Context, binding: Binding, first: uint32_t, feed: int32_t) -> None:
        resource, stages = binding.resource, list(binding.stages.values())
        self.name, self.kind, self.block, self.is_array = (
            sys.intern(binding.name),
            resource.kind,
            resource.block,
            resource.is_array,
        )
        elements = [f"{self.name}[{index}]" for index in range(resource.count)] if self.is_array else [self.name]
        self.roles, self.first, self.feed = tuple([f"`{name}`" for name in elements]), first, feed
        self.descriptor_type = TYPES[self.kind]
        self.usage = BUFFER_USAGES.get(self.kind) or _IMAGE_USAGES.get(self.kind, 0)
        self.view_type = KINDS.get(resource.view_kind or "", -1)
        self.multisampled, self.sample_kind = resource.multisampled, resource.sample_kind or "f"
        self.compares = any([stage.compare for stage in stages])  # noqa: C419
        self.filtered = any([stage.filtered for stage in stages])  # noqa: C419
        self.writes = any([stage.writes for stage in stages])  # noqa: C419

        is_storage = self.kind.startswith("storage")
        reads = (
            access.STORAGE_READ
            if is_storage
            else access.UNIFORM_READ
            if self.kind == "uniform"
            else access.TRACE_READ
            if self.kind == "acceleration_structure"
            else access.SAMPLED_READ
        )
        self.formats = tuple({stage.format for stage in stages if is_storage and stage.format})
        for name, stage in binding.stages.items():
            self.access |= access.STORAGE_WRITE[name] if stage.writes else 0
            # Asking for a size touches no texel, but the image must still be there, and in its layout.
            self.access |= reads[name] if stage.reads or not stage.writes else 0
            atomic = "STORAGE_IMAGE_ATOMIC" if self.kind == "storage_image" else "STORAGE_TEXEL_BUFFER_ATOMIC"
            for feature, needed in (
                (atomic, stage.atomic),
                ("STORAGE_READ_WITHOUT_FORMAT", stage.reads and stage.format is None),
                ("STORAGE_WRITE_WITHOUT_FORMAT", stage.writes and stage.format is None),
            ):
                self.features |= FORMAT_FEATURES[feature] if is_storage and needed else 0

        if self.kind in ("uniform", "storage"):
            self.alignment = context.limits[f"min{self.kind.title()}BufferOffsetAlignment"]
            self.most = context.limits[f"max{self.kind.title()}BufferRange"]
            self.least, self.fitting, self.blocks = self.block.size if self.block else 0, set(), binding.blocks

    def take_tables(self, layouts: dict[str, TableLayout], binding: Binding) -> None:
        self.table_layout, self.first = layouts[self.name], list(layouts).index(self.name)
        self.table_role, self.roles = f"`{self.name}`", (f"a member of `{self.name}`",)
        blocks = tuple([(block.signature, block.runtime) for block in binding.blocks])
        texels = self.view_type, self.multisampled, self.sample_kind, sorted(self.formats), self.features
        key = self.kind, self.table_layout.most, blocks, texels, self.compares, self.filtered
        self.form_key = sys.intern(repr(key))  # text is hashed once

    def fill(self, draft: Draft, value: Any) -> cython.int:
        if self.table_layout is not None:
            return self._table(draft, value)
        descriptor: pointer[Descriptor] = draft.bindings.descriptors.descriptors() + self.first
        if value is None and self.feed >= 0:
            descriptor.info.buffer.range = max(self.least, 1)
            draft.bindings.fed |= 1 << self.feed
            draft.bindings.descriptors.in_ring = True
            return 0

        if type(value) is Table:
            raise UsageError(
                f"`{self.name}` has a length of {len(self.roles)}, so it takes no table. Declare it as "
                f"`{self.name}[]`, and index it with a variable, or GLSL gives it a length."
            )
        if not self.is_array:
            return self.describe(draft, self.roles[0], value, descriptor)
        is_pair: cython.bint = self.descriptor_type == vk.DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER and _is_pair(value)
        items = tuple(value) if isinstance(value, (tuple, list)) and not is_pair else (value,)
        if len(items) != len(self.roles):
            raise UsageError(f"`{self.name}` is an array of {len(self.roles)}, but was given {len(items)}.")
        for index in range(len(items)):
            self.describe(draft, self.roles[index], items[index], descriptor + index)
        return 0

    def describe(self, draft: Draft, role: str, value: Any, descriptor: pointer[Descriptor]) -> cython.int:
        """Checks one element, and fills in its descriptor."""
        kind: int32_t = self.descriptor_type
        if kind in (vk.DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, vk.DESCRIPTOR_TYPE_SAMPLED_IMAGE):
            self._sampled_image(draft, role, value, descriptor)
        elif kind in (vk.DESCRIPTOR_TYPE_UNIFORM_BUFFER, vk.DESCRIPTOR_TYPE_STORAGE_BUFFER):
            self._buffer(draft, role, value, descriptor)
        elif kind == vk.DESCRIPTOR_TYPE_STORAGE_IMAGE:
            self._storage_image(draft, role, value, descriptor)
        elif kind in (vk.DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, vk.DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER):
            self._texel_buffer(draft, role, value, descriptor)
        elif kind == vk.DESCRIPTOR_TYPE_SAMPLER:
            sampler: Sampler = draft.samplers.check(role, value)
            draft.has_linear |= sampler.linear and not sampler.compares
            draft.has_nearest |= not sampler.linear and not sampler.compares
            self._sampler(draft, role, sampler, descriptor)
        elif kind == vk.DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR:
            _structure(self, draft, role, value, descriptor)
        else:
            raise SystemError(f"Nothing binds a descriptor of type {kind}.")
        return 0

    def _table(self, draft: Draft, value: Any) -> cython.int:
        """One use stands for all the members, which are checked when they are added."""
        role: str = self.table_role
        if type(value) is not Table:
            if not isinstance(value, (list, tuple)) or (_is_pair(value) and isinstance(value[0], View)):
                raise TypeError(
                    f"{role} is an array without a length, so it takes a table or a list, not {shown(value)}."
                )
            value = new_table(draft.samplers, value, max(1, len(value)), self.name)
        table: Table = check_table(draft.samplers.submitter, role, value)
        form = cast(
            SlotForm, table.forms.get(self.form_key) or table.add_form(self.form_key, SlotForm(self, draft.samplers))
        )
        form.state.check_members()
        draft.unfilterable = draft.unfilterable or form.draft.unfilterable
        draft.has_linear |= form.draft.has_linear
        draft.has_nearest |= form.draft.has_nearest
        descriptors = draft.bindings.descriptors
        descriptors.tables = descriptors.tables or [form.descriptors] * (len(draft.program.layout.sets) - 1)
        descriptors.tables[self.first] = form.descriptors
        descriptors.resources.append(form.state)
        draft.add(self.access, role, address(form.state.ledger), Run(begin=0, end=1), 0)
        return 0

    def _buffer(self, draft: Draft, role: str, value: Any, descriptor: pointer[Descriptor]) -> cython.int:
        wanted = "a buffer" if self.feed < 0 else "a buffer (for values, leave it unbound and call uniforms)"
        buffer = cast(Buffer, check_resource(draft.samplers.submitter, role, value, Buffer, wanted))
        buffer.backing.check_buffer_usage(self.usage)
        box: Box = buffer.box()
        if self.descriptor_type == vk.DESCRIPTOR_TYPE_UNIFORM_BUFFER:
            box.size[0] = min(buffer.size, self.most, max(16, (self.least + 15) // 16 * 16))
        if buffer.offset & (self.alignment - 1):
            raise UsageError(
                f"{buffer.label()} can't be bound as {role}: on this device, a {self.kind} range starts at a "
                f"multiple of {self.alignment} bytes. 256 works everywhere."
            )
        if buffer.row is not None and self.block is not None and not (buffer.within_row or buffer.row in self.fitting):
            _check_layouts(role, self.blocks, buffer.row, buffer.label())
            if len(self.fitting) > 64:
                self.fitting.clear()
            self.fitting.add(buffer.row)
        if box.size[0] < self.least:
            raise UsageError(f"{role} takes at least {self.least:,} bytes, but {buffer.label()} has {buffer.size:,}.")
        if box.size[0] > self.most:
            raise UsageError(
                f"{buffer.label()} has {buffer.size:,} bytes, and this device binds {self.most:,} at most. "
                "Bind a range."
            )
        ledger = address(buffer.backing.ledger)
        descriptor.info.buffer = vk.DescriptorBufferInfo(ledger.handle, ledger.offset + buffer.offset, box.size[0])
        descriptor.serial = buffer.backing.serial
        return draft.use(self.access, role, box, 0)

    def _texel_buffer(self, draft: Draft, role: str, value: Any, descriptor: pointer[Descriptor]) -> cython.int:
        wanted = "a texel view, from buffer.view(format)"
        view = cast(TexelView, check_resource(draft.samplers.submitter, role, value, TexelView, wanted))
        view.backing.check_buffer_usage(self.usage)
        if not view.usage & self.usage:
            raise UnsupportedError(f"This device has no {self.kind.replace('_', ' ')} buffers of {view.format_info}.")
        self._check_texels(role, view, view.format_info, draft.samplers.submitter.support.of(view.format_info).buffer)
        descriptor.info.texels, descriptor.serial = view.owned.value, view.owned.serial
        draft.keep(view.owned)
        return draft.use(self.access, role, view.box(), 0)

    def _storage_image(self, draft: Draft, role: str, value: Any, descriptor: pointer[Descriptor]) -> cython.int:
        view = cast(View, check_resource(draft.samplers.submitter, role, value, View, "an image or a view"))
        view.check_usage(self.usage)
        if view.part.mips > 1:
            raise UsageError(
                f"{role} is a storage image, which is one mip, but {view.label()} has {view.mips}. Bind .view(mip=0)."
            )
        draft.reads_storage_images |= not self.writes and draft.bindings is not None
        return self._image(draft, role, view, vk.IMAGE_LAYOUT_GENERAL, descriptor)

    def _sampled_image(self, draft: Draft, role: str, value: Any, descriptor: pointer[Descriptor]) -> cython.int:
        combined: cython.bint = self.descriptor_type == vk.DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
        samplers, given = draft.samplers, None
        if combined and _is_pair(value):
            value, given = value
        wanted = "an image, a view, or (view, sampler)" if combined else "an image or a view"
        view = cast(View, check_resource(draft.samplers.submitter, role, value, View, wanted))
        view.check_usage(self.usage)
        format: FormatInfo = view.format_info.plane(view.part.aspects)
        features: uint64_t = draft.samplers.submitter.support.of(view.format_info).image
        if self.compares and not (
            format.has_depth and features & vk.FORMAT_FEATURE_2_SAMPLED_IMAGE_DEPTH_COMPARISON_BIT
        ):
            raise UsageError(f"{role} compares depths, but {view.label()} is {format}.")
        self._image(draft, role, view, draft.sampled_layout(view.backing), descriptor)

        linear: cython.bint = features & vk.FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT and not format.has_stencil
        linear |= self.compares
        if not combined:
            if self.filtered and not linear and draft.unfilterable is None:
                draft.unfilterable = _unfilterable(role, view, format)
            return 0
        sampler: Sampler = samplers.default(linear, self.compares) if given is None else samplers.check(role, given)
        if self.filtered and sampler.linear and not linear:
            raise UsageError(f"{_unfilterable(role, view, format)}. Use gpu.sampler(filter='nearest').")
        return self._sampler(
            draft, role, samplers.with_integer_border(sampler) if format.is_integer else sampler, descriptor
        )

    def _image(
        self, draft: Draft, role: str, view: View, layout: int32_t, descriptor: pointer[Descriptor]
    ) -> cython.int:
        kind: int32_t = view.view_type if self.view_type < 0 else self.view_type
        if kind != view.view_type:
            if view.kind_given:
                raise UsageError(
                    f"{role} is {KIND_NAMES[kind]!r} in the shader, but {view.label()} is viewed as {view.kind!r}."
                )
            try:
                view.check_kind(kind)
            except UsageError as error:
                raise UsageError(f"{role} is {KIND_NAMES[kind]!r} in the shader, but {error}") from None
        elif kind == vk.IMAGE_VIEW_TYPE_CUBE_ARRAY:
            view.check_kind(kind)
        if self.multisampled != (view.backing.shape.samples > 1):
            raise UsageError(
                f"{role} is {'' if self.multisampled else 'not '}multisampled, but {view.label()} has "
                f"samples={view.samples}."
            )
        box: Box = view.box()
        if box.format.has_depth:
            box.part.aspects = vk.IMAGE_ASPECT_DEPTH_BIT
        if box.format is not self.suited or box.format is not view.format_info:
            self._check_texels(role, view, box.format, draft.samplers.submitter.support.of(view.format_info).image)
            self.suited = box.format if box.format is view.format_info else None
        handle = view.image_view(self.usage, kind, view.part.mips)
        descriptor.info.image.imageView, descriptor.info.image.imageLayout = handle.value, layout
        descriptor.serial = handle.serial
        return draft.use(self.access, role, box, layout)

    def _sampler(self, draft: Draft, role: str, sampler: Sampler, descriptor: pointer[Descriptor]) -> cython.int:
        if self.filtered and self.compares != sampler.compares:
            need = "a sampler made with compare=" if self.compares else "a sampler without compare="
            raise UsageError(f"{role} is {'a' if self.compares else 'no'} shadow sampler, so it takes {need}.")
        descriptor.info.image.sampler, descriptor.sampler_serial = sampler.owned.value, sampler.owned.serial
        draft.keep(sampler)
        return 0

    def _check_texels(self, role: str, view: Resource, format: FormatInfo, features: uint64_t) -> cython.int:
        if format.sample_kind != self.sample_kind:
            raise UsageError(
                f"{role} holds {_NUMBERS[self.sample_kind]}, but {view.label()} is {format}, which gives "
                f"{_NUMBERS[format.sample_kind]}."
            )
        if format.bits[0] == 64:
            raise UnsupportedError(f"{role} can't be {format}, since shaders see texels of 32 bits at most.")
        for declared in self.formats:
            if declared != format.format:
                raise UsageError(
                    f"{role} is declared as {declared}, but {view.label()} is {format}. Make the two agree."
                )
        if self.features & ~features:
            lacking = " and ".join([name for name, bit in FORMAT_FEATURES.items() if bit & self.features & ~features])
            raise UnsupportedError(f"{role} needs {lacking}, which {format} lacks on this device.")
        return 0


@cython.cfunc
def _check_layouts(role: str, blocks: list[Any], row: Any, label: str) -> None:
    """A buffer suits an aliased binding if it suits one of its blocks."""
    for block in blocks[1:]:
        with contextlib.suppress(UsageError):
            return check_buffer_layout(role, block, row, label)
    check_buffer_layout(role, blocks[0], row, label)


@cython.cfunc
def _structure(slot: Slot, draft: Draft, role: str, value: Any, descriptor: pointer[Descriptor]) -> None:
    from pumice.resources.acceleration import check_tlas, descriptor_of  # here, since most programs never need it

    owned: Handle
    tlas: Resource = check_tlas(draft.program.submitter, role, value)
    owned, hit_groups = descriptor_of(tlas)
    if draft.program.kind == "ray tracing":
        draft.program.compute.table.check_instances(role, tlas.label(), hit_groups)
    descriptor.info.structure, descriptor.serial = owned.value, owned.serial
    draft.use(slot.access, role, tlas.box(), 0)


@cython.cfunc
def _is_pair(value: object) -> cython.bint:
    return isinstance(value, (tuple, list)) and len(value) == 2 and type(value[1]) is Sampler


@cython.cfunc
def _unfilterable(role: str, view: View, format: FormatInfo) -> str:
    return f"{view.label()}, bound as {role}, is {format}, which can't be filtered linearly here"
