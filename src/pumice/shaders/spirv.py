"""Reflection: describes one entry point of a SPIR-V module.

`binary` splits the code and checks its structure, `constants` works out sizes, `layouts` reads types, and `usage`
follows the instructions. They raise with a bare reason, and the shader's name is added here.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders.binary import Binary, EntryPoint, MalformedError, Type, Variable
from pumice.shaders.blocks import Block
from pumice.shaders.constants import Values, declared, scalar_dtype, unify_defaults
from pumice.shaders.grammar import CAPABILITIES, IMAGE_FORMATS, BuiltIn, Decoration, Mode, Op, Storage
from pumice.shaders.layouts import Layouts, Varying
from pumice.shaders.module import Module, Resource
from pumice.shaders.needs import Survey
from pumice.shaders.pointers import find_pointers
from pumice.shaders.rays import ray_calls
from pumice.shaders.usage import ATOMIC, COMPARE, FILTER, READ, WRITE, Usage
from pumice.stages import STAGES

_PRIMITIVES = {
    Mode.INPUT_POINTS: "points", Mode.INPUT_LINES: "lines", Mode.INPUT_LINES_ADJACENCY: "lines_adjacency",
    Mode.TRIANGLES: "triangles", Mode.INPUT_TRIANGLES_ADJACENCY: "triangles_adjacency",
}  # fmt: skip
# Of the execution modes that a shader has, the first here says what it makes.
_MADE = {
    Mode.POINT_MODE: "points", Mode.OUTPUT_POINTS: "points", Mode.ISOLINES: "lines", Mode.OUTPUT_LINE_STRIP: "lines",
    Mode.OUTPUT_TRIANGLE_STRIP: "triangles", Mode.TRIANGLES: "triangles", Mode.QUADS: "triangles",
    Mode.OUTPUT_LINES_EXT: "lines", Mode.OUTPUT_TRIANGLES_EXT: "triangles",
}  # fmt: skip
_BUFFER, _SUBPASS = 5, 6  # image dimensions
_VIEW_KINDS = {
    (0, 0): "1d", (1, 0): "2d", (2, 0): "3d", (3, 0): "cube", (0, 1): "1d_array", (1, 1): "2d_array",
    (3, 1): "cube_array", (_BUFFER, 0): None,
}  # fmt: skip
_DECORATED = re.compile(r"^(SLANG_ParameterGroup_|type\.)|_(std140|std430|natural|scalar)$")  # by Slang and DXC
_GROUPED = ("compute", "task", "mesh")  # the stages that run in workgroups
_ARRAYS = (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)


def reflect(
    code: bytes, stage: str, label: str, constants: Mapping[Any, Any] | None = None, entry: str | None = None
) -> Module:
    """`constants`, by name or id, settle the sizes of arrays. Those that the module lacks belong to other stages."""
    try:
        return _Reflection(Binary(code), stage, label, constants or {}, entry).module()
    except MalformedError as reason:
        raise ShaderError(f"{label} is not valid SPIR-V: {reason}.") from None
    except UnsupportedError as feature:
        raise UnsupportedError(f"Pumice cannot run {label}, which has {feature}.") from None


class _Reflection:
    def __init__(self, binary: Binary, stage: str, label: str, chosen: Mapping[Any, Any], entry: str | None) -> None:
        self.binary, self.stage, self.label = binary, stage, label
        self.entry = _entry_point(binary, stage, label, entry)
        self.constants = declared(binary)
        ids = {name: constant.id for name, constant in self.constants.items()}
        chosen = {ids.get(key, key): value for key, value in chosen.items()}
        unify_defaults(binary, chosen, label)
        self.values = Values(binary, chosen)
        self.layouts = Layouts(binary, self.values)
        self.usage = Usage(binary, self.entry.function)
        self.unused_inputs: set[int] = set()
        self.unwritten: set[int] = set()
        if not binary.variables.keys() >= set(self.entry.interface):
            raise MalformedError("the entry point lists something that is not a variable")

    def module(self) -> Module:
        binary, entry, label, stage = self.binary, self.entry, self.label, self.stage
        resources, sites = self._resources()
        push, inputs = self._push(), self._varyings(Storage.INPUT)
        capabilities = [CAPABILITIES.get(number, f"capability {number}") for number in binary.capabilities]
        has_pointers = "PhysicalStorageBufferAddresses" in capabilities
        modes = binary.modes[entry.function]
        primitive = next((name for mode, name in _PRIMITIVES.items() if mode in modes), None)
        if Mode.PIXEL_CENTER_INTEGER in modes or Mode.ORIGIN_LOWER_LEFT in modes:
            raise UnsupportedError("a layout on gl_FragCoord that Vulkan lacks. Use floor(gl_FragCoord.xy)")
        for variable in self._used(Storage.OUTPUT):
            if binary.decorations[variable.id].get(Decoration.BUILT_IN) == BuiltIn.VIEWPORT_INDEX:
                raise UnsupportedError("a write to gl_ViewportIndex. A pass has one viewport, which `p.viewport` moves")
        if self._used(Storage.SHADER_RECORD_BUFFER_KHR):
            raise UnsupportedError("a shaderRecordEXT block. Index a buffer by gl_InstanceCustomIndexEXT instead")
        if stage == "geometry" and primitive is None:
            raise MalformedError("the geometry shader has no input primitive")
        local_size = _local_size(binary, entry, self.values) if stage in _GROUPED else (1, 1, 1)
        outputs = self._varyings(Storage.OUTPUT)
        return Module(
            code=struct.pack(f"<{len(binary.words)}I", *binary.words),
            label=label,
            stage=stage,
            entry=entry.name,
            resources=resources,
            push=push,
            inputs=inputs,
            outputs=outputs,
            constants=self.constants,
            requirements=tuple(dict.fromkeys(capabilities + binary.extensions)),
            needs=Survey(binary, entry, stage, self.values, self.usage.functions).needs(inputs, outputs, local_size[0]),
            local_size=local_size,
            writes_point_size=self._touches(Storage.OUTPUT, BuiltIn.POINT_SIZE),
            writes_layer=self._touches(Storage.OUTPUT, BuiltIn.LAYER),
            reads_view_index=self._touches(Storage.INPUT, BuiltIn.VIEW_INDEX),
            shared_bytes=self.layouts.shared_bytes([variable.type for variable in self._used(Storage.WORKGROUP)]),
            payload_bytes=self.layouts.shared_bytes([v.type for v in self._used(Storage.TASK_PAYLOAD_WORKGROUP_EXT)]),
            input_primitive=primitive if stage == "geometry" else None,
            output_primitive=next((name for mode, name in _MADE.items() if mode in modes), None),
            has_empty_array=self.values.give_empty_array(),
            stripped=not binary.names,
            prints=self.usage.prints,
            ray_calls=ray_calls(binary, self.usage.functions, self.values),
            unused_inputs=frozenset(self.unused_inputs),
            unwritten=frozenset(self.unwritten),
            _sites=sites,
            pointers=find_pointers(binary, self.usage, self.values) if has_pointers else None,
        )

    def _used(self, *storages: int) -> list[Variable]:
        return [v for v in self.binary.variables.values() if v.storage in storages and self.usage.flags[v.id]]

    def _declared(self, *storages: int) -> list[Variable]:
        """An unused variable belongs to this entry point only if there is no other."""
        if len(self.binary.entry_points) > 1:
            return self._used(*storages)
        return [variable for variable in self.binary.variables.values() if variable.storage in storages]

    def _push(self) -> Block | None:
        variables = self._used(Storage.PUSH_CONSTANT) or self._declared(Storage.PUSH_CONSTANT)[:1]
        if not variables:
            return None
        id, _, type = variables[0]
        if len(variables) > 1 or type.op != Op.TYPE_STRUCT:
            raise MalformedError("its push constants are not one block")
        name = self.binary.names.get(id) or self.binary.names.get(type.id) or "push"
        return self.layouts.block(name, type, packed=True)

    def _resources(self) -> tuple[tuple[Resource, ...], dict[str, list[tuple[int, int]]]]:
        resources: dict[str, Resource] = {}
        sites: dict[str, list[tuple[int, int]]] = {}
        for variable in self._declared(Storage.UNIFORM_CONSTANT, Storage.UNIFORM, Storage.STORAGE_BUFFER):
            resource = self._resource(variable)
            twin = resources.get(resource.name)
            if twin and (twin.set, twin.binding) != (resource.set, resource.binding):
                resource = replace(resource, name=f"{resource.name}_set{resource.set}_binding{resource.binding}")
                twin = resources.get(resource.name)
            resources[resource.name] = _aliased(twin, resource) if twin else resource
            where = self.binary.sites
            site = where[variable.id, Decoration.DESCRIPTOR_SET], where[variable.id, Decoration.BINDING]
            sites.setdefault(resource.name, []).append(site)
        return _with_aliases(list(resources.values()), self.binary), sites

    def _resource(self, variable: Variable) -> Resource:
        names, decorations = self.binary.names, self.binary.decorations[variable.id]
        type, count, is_array = variable.type, 1, variable.type.op in _ARRAYS
        if is_array:
            type, count = type.parts[0], self.layouts.length(type) if type.op == Op.TYPE_ARRAY else 0
        set, binding = decorations.get(Decoration.DESCRIPTOR_SET), decorations.get(Decoration.BINDING)
        block_name = names.get(type.id, "") if type.op == Op.TYPE_STRUCT else ""
        if self.binary.is_hlsl_like:
            block_name = _DECORATED.sub("", block_name)
        name = names.get(variable.id) or block_name or f"set{set}_binding{binding}"
        if type.op in _ARRAYS:
            raise UnsupportedError(f"an array of arrays, `{name}`. Vulkan binds arrays of one dimension")
        opaque = variable.storage == Storage.UNIFORM_CONSTANT
        details = self._image(name, type) if opaque else self._buffer(name, variable, type)
        if set is None or binding is None:
            raise MalformedError(f"`{name}` has no set or no binding")
        flags = self.usage.flags[variable.id]
        if details["kind"].startswith("storage") and not flags & WRITE and Decoration.NON_WRITABLE not in decorations:
            self.unwritten.add(variable.id)
        return Resource(
            name=name,
            block_name=block_name,
            set=set,
            binding=binding,
            count=count,
            is_array=is_array,
            used=bool(flags),
            reads=bool(flags & READ),
            writes=bool(flags & WRITE) and details["kind"].startswith("storage"),
            atomic=bool(flags & ATOMIC),
            compare=bool(flags & COMPARE),
            filtered=bool(flags & FILTER),
            **details,
        )

    def _buffer(self, name: str, variable: Variable, type: Type) -> dict[str, Any]:
        decorations = self.binary.decorations[type.id]
        if type.op != Op.TYPE_STRUCT or not decorations.keys() & {Decoration.BLOCK, Decoration.BUFFER_BLOCK}:
            raise MalformedError(f"buffer `{name}` is not a block")
        storage = variable.storage == Storage.STORAGE_BUFFER or Decoration.BUFFER_BLOCK in decorations
        return {
            "kind": "storage" if storage else "uniform",
            "block": self.layouts.block(name, type, packed=not storage),
        }

    def _image(self, name: str, type: Type) -> dict[str, Any]:
        if type.op == Op.TYPE_SAMPLER:
            return {"kind": "sampler"}
        if type.op == Op.TYPE_ACCELERATION_STRUCTURE_KHR:
            return {"kind": "acceleration_structure"}
        image = type.parts[0] if type.op == Op.TYPE_SAMPLED_IMAGE else type
        if image.op != Op.TYPE_IMAGE:
            raise UnsupportedError(f"an unknown kind of resource, `{name}`")
        _, dimension, _, arrayed, multisampled, sampled, format = image.operands[:7]
        if dimension == _SUBPASS:
            raise UnsupportedError(f"a subpass input, `{name}`. Sample the image in a later pass")
        if (dimension, arrayed) not in _VIEW_KINDS or sampled not in (1, 2) or format >= len(IMAGE_FORMATS):
            raise UnsupportedError(f"a kind of image that Vulkan lacks, `{name}`")
        if dimension == _BUFFER:
            kind = "storage_texel" if sampled == 2 else "uniform_texel"
        else:
            kind = "storage_image" if sampled == 2 else "sampled_image" if image is type else "combined"
        return {
            "kind": kind,
            "view_kind": _VIEW_KINDS[dimension, arrayed],
            "multisampled": bool(multisampled),
            "sample_kind": scalar_dtype(image.parts[0]).kind,
            "format": IMAGE_FORMATS[format],
        }

    def _interface(self, storage: int) -> Iterator[tuple[Variable, Type]]:
        """The inputs or outputs, each with its type for one vertex."""
        others = ("tess_evaluation", "geometry") if storage == Storage.INPUT else ("mesh",)
        arrayed = self.stage in ("tess_control", *others)
        for id in dict.fromkeys(self.entry.interface):
            variable, decorations = self.binary.variables[id], self.binary.decorations[id]
            if variable.storage != storage:
                continue
            type = variable.type
            per_vertex = (arrayed and Decoration.PATCH not in decorations) or Decoration.PER_VERTEX_KHR in decorations
            yield variable, type.parts[0] if per_vertex and type.op in _ARRAYS else type

    def _varyings(self, storage: int) -> tuple[Varying, ...]:
        found = []
        for (id, _, _), type in self._interface(storage):
            name = self.binary.names.get(id, "")
            if self.binary.is_hlsl_like:  # a field comes as `parameter.field`
                name = name.rpartition(".")[2]
            varyings = self.layouts.varyings(name, type, self.binary.decorations[id])
            if self.binary.decorations[id].get(Decoration.INDEX):
                varyings = [replace(varying, index=1) for varying in varyings]
            if varyings and storage == Storage.INPUT and not self.usage.flags[id]:
                self.unused_inputs.add(id)
                varyings = [replace(varying, used=False) for varying in varyings]
            found += varyings
        return tuple(sorted(found, key=lambda varying: (varying.location, varying.component)))

    def _touches(self, storage: int, wanted: int) -> bool:
        """Whether it reads that built-in input, or writes that output."""
        decorations, flags = self.binary.decorations, self.usage.flags
        use = WRITE if storage == Storage.OUTPUT else READ
        members: dict[int, tuple[int, int]] = {}  # for each block, which index of a chain picks a member, and its own
        for variable, type in self._interface(storage):
            built_in = decorations[variable.id].get(Decoration.BUILT_IN)
            if built_in == wanted and flags[variable.id] & use:
                return True
            for i in range(len(type.parts) if built_in is None else 0):
                if decorations[type.id, i].get(Decoration.BUILT_IN) == wanted:
                    members[variable.id] = int(type is not variable.type), i
        return any(
            self.values.get(index) == members[base][1]
            for result, base, indices in self.usage.chains
            if base in members and flags[result] & use
            for index in indices[members[base][0] :][:1]
        )


def _entry_point(binary: Binary, stage: str, label: str, name: str | None) -> EntryPoint:
    matches = [entry for entry in binary.entry_points if entry.model == STAGES[stage].execution_model]
    matches = [entry for entry in matches if entry.name == (name or "main")] or ([] if name else matches)
    if len(matches) == 1:
        return matches[0]
    stages = {row.execution_model: name for name, row in STAGES.items()}
    listing = ", ".join(f"`{each.name}` ({stages.get(each.model, 'another stage')})" for each in binary.entry_points)
    problem = f"no {stage} entry point" + (f" called `{name}`" if name else "")
    if matches:
        problem = f"several {stage} entry points, so pass pumice.Shader(source, entry=NAME)"
    raise ShaderError(f"{label} has {problem}. It has {listing}.")


def _aliased(a: Resource, b: Resource) -> Resource:
    """Two declarations of one binding, which have no names to tell them apart."""
    if (a.kind, a.count, a.view_kind) != (b.kind, b.count, b.view_kind):
        raise UnsupportedError(f"resources of different kinds that are both called `{a.name}`")
    return a.aliased(b)


def _with_aliases(resources: list[Resource], binary: Binary) -> tuple[Resource, ...]:
    """Notes the blocks that declare one binding in several ways. In HLSL, `t0` and `u0` share only a number."""
    blocks = defaultdict(list)
    for resource in resources:
        if resource.block and not binary.is_hlsl_like:
            blocks[resource.set, resource.binding, resource.kind, resource.count].append(resource.name)
    names = {key: tuple(group) for key, group in blocks.items() if len(group) > 1}
    return tuple(replace(r, aliases=names.get((r.set, r.binding, r.kind, r.count), ())) for r in resources)


def _local_size(binary: Binary, entry: EntryPoint, values: Values) -> tuple[int, int, int]:
    modes = binary.modes[entry.function]
    ids = modes.get(Mode.LOCAL_SIZE_ID)
    for id in binary.constants:  # the built-in overrides both modes
        if binary.decorations[id].get(Decoration.BUILT_IN) == BuiltIn.WORKGROUP_SIZE:
            ids = values.parts(id)
    sizes = modes.get(Mode.LOCAL_SIZE, ()) if ids is None else tuple(values.size(id, "the local size") for id in ids)
    if len(sizes) != 3 or 0 in sizes:
        raise MalformedError("it has no local size")
    return sizes[0], sizes[1], sizes[2]
