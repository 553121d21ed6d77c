"""What a shader needs of a device, beyond the capabilities that it declares.

A capability is coarse: `AtomicFloat32AddEXT` stands for three features, one for each storage class, and scalar layout
has no capability at all. These are the rules of "Runtime SPIR-V Validation" that differ between devices. The numbers
in comments end their VUIDs, which start with VUID-RuntimeSpirv.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from pumice.shaders.binary import Binary, EntryPoint, Instruction, MalformedError, Type, Words
from pumice.shaders.grammar import CAPABILITIES, OPERANDS, BuiltIn, Decoration, Mode, Op, Storage, of_class, opcodes
from pumice.shaders.offsets import scalar_only

if TYPE_CHECKING:
    from pumice.shaders.constants import Values
    from pumice.shaders.layouts import Varying


class Need(NamedTuple):
    what: str  # follows "uses" in a message
    name: str  # of a feature, property or limit
    rule: Literal["on", "stage", "at least", "at most", "divides", "one of"] = "on"  # what the device's value must be
    value: int | tuple[int, ...] = 0


class Matrix(NamedTuple):
    """A type of cooperative matrix."""

    use: str  # "A", "B" or "C"
    type: str  # named as in `cooperativeMatrixProperties`, and integers as unsigned unless a product says otherwise
    rows: int
    columns: int
    scope: str


class Product(NamedTuple):
    a: Matrix
    b: Matrix
    c: Matrix
    result: Matrix
    saturating: bool


Needs = tuple[Need | Matrix | Product, ...]

_WORKGROUP, _SUBGROUP = 2, 3  # scopes
_GRAD, _CONST_OFFSET, _OFFSET, _CONST_OFFSETS = 0x4, 0x8, 0x10, 0x20  # image operands
_ENCODINGS = {0: "bfloat16", 4214: "float8_e4m3", 4215: "float8_e5m2"}
_MEMORY = {Storage.WORKGROUP: ("Shared", "shared memory"), Storage.IMAGE: ("Image", "an image")}
_FLOAT_ATOMICS = {
    Op.ATOMIC_FADD_EXT: "AtomicAdd",
    Op.ATOMIC_FMIN_EXT: "AtomicMinMax",
    Op.ATOMIC_FMAX_EXT: "AtomicMinMax",
}
_TYPED = {op for op, (_, result, _) in OPERANDS.items() if result == 1}
_ATOMICS = opcodes("Atomic*")
_SUBGROUP_OPERATIONS = of_class("Non-Uniform") | opcodes("GroupNonUniform* Subgroup*")
_QUAD_OPERATIONS = opcodes("GroupNonUniformQuad*")
_BIT_OPERATIONS = opcodes("BitCount BitReverse BitField*")
_GATHERS = opcodes("ImageGather ImageDrefGather ImageSparseGather ImageSparseDrefGather")
_EXPLICIT_LOD = opcodes(
    "ImageSampleExplicitLod ImageSampleDrefExplicitLod ImageSampleProjExplicitLod ImageSampleProjDrefExplicitLod "
    "ImageSparseSampleExplicitLod ImageSparseSampleDrefExplicitLod"
)
_SAMPLING = (opcodes("ImageSample* ImageSparseSample* ImageFetch ImageSparseFetch") | _GATHERS) - {
    Op.IMAGE_SAMPLE_FOOTPRINT_NV,
    Op.IMAGE_SAMPLE_WEIGHTED_QCOM,
}
_WATCHED = _ATOMICS | _SUBGROUP_OPERATIONS | _BIT_OPERATIONS | _SAMPLING
_WATCHED |= {Op.READ_CLOCK_KHR, Op.FMA_KHR, Op.COOPERATIVE_MATRIX_MUL_ADD_KHR}

_FLOAT_CONTROLS = {
    Mode.DENORM_PRESERVE: ("DenormPreserve", "denormBehaviorIndependence"),
    Mode.DENORM_FLUSH_TO_ZERO: ("DenormFlushToZero", "denormBehaviorIndependence"),
    Mode.ROUNDING_MODE_RTE: ("RoundingModeRTE", "roundingModeIndependence"),
    Mode.ROUNDING_MODE_RTZ: ("RoundingModeRTZ", "roundingModeIndependence"),
    Mode.SIGNED_ZERO_INF_NAN_PRESERVE: ("SignedZeroInfNanPreserve", ""),
}
_ONLY_32_APART, _ALL_APART = 0, 1  # VkShaderFloatControlsIndependence

_INTERFACE_LIMITS = {  # of inputs and of outputs; attributes and attachments are checked with the pass
    "vertex": ("", "maxVertexOutputComponents"),
    "tess_control": tuple(f"maxTessellationControlPerVertex{side}Components" for side in ("Input", "Output")),
    "tess_evaluation": ("maxTessellationEvaluationInputComponents", "maxTessellationEvaluationOutputComponents"),
    "geometry": ("maxGeometryInputComponents", "maxGeometryOutputComponents"),
    "mesh": ("", "maxMeshOutputComponents"),
    "fragment": ("maxFragmentInputComponents", ""),
}


class Survey:
    """`functions` are those that the entry point reaches."""

    def __init__(self, binary: Binary, entry: EntryPoint, stage: str, values: Values, functions: Iterable[int]) -> None:
        self._binary, self._entry, self._stage, self._values = binary, entry, stage, values
        self._bodies = [binary.functions[function].body for function in functions]

    def needs(self, inputs: Sequence[Varying], outputs: Sequence[Varying], width: int) -> Needs:
        """`width` is the workgroup's size along x."""
        found = itertools.chain(
            *(self._instruction(op, operands) for body in self._bodies for op, operands in body if op in _WATCHED),
            self._float_controls(),
            self._layouts(),
            self._interface(inputs, outputs),
            self._matrices(width),
        )
        return tuple(dict.fromkeys(found))

    # Instructions

    def _instruction(self, op: int, operands: Words) -> Iterator[Need | Product]:
        if op in _SAMPLING:
            yield from self._texel_offsets(op, operands)
        elif op in _ATOMICS:
            yield from self._atomic(op, operands)
        elif op in _SUBGROUP_OPERATIONS:
            yield Need("subgroup operations", "subgroupSupportedStages", "stage")  # 06343
            if op in _QUAD_OPERATIONS and self._stage not in ("fragment", "compute"):
                yield Need(f"quad operations in a {self._stage} shader", "subgroupQuadOperationsInAllStages")  # 06342
            if op == Op.GROUP_NON_UNIFORM_ROTATE_KHR and len(operands) > 5:
                yield Need("a rotation in clusters", "shaderSubgroupRotateClustered")  # 09566
        elif op in _BIT_OPERATIONS:
            if (bits := _bits(self._type_of(operands[2]))) != 32:
                yield Need(f"bit counts or bit fields of {bits}-bit integers", "maintenance9")  # 10824
        elif op == Op.READ_CLOCK_KHR:  # 06267, 06268
            scope = "Subgroup" if self._values.get(operands[2]) == _SUBGROUP else "Device"
            yield Need(f"the {scope.lower()}'s clock", f"shader{scope}Clock")
        elif op == Op.FMA_KHR:
            bits = _bits(self._binary.type(operands[0]))
            yield Need(f"a fused multiply-add of {bits}-bit floats", f"shaderFmaFloat{bits}")
        else:
            yield from self._product(operands)

    def _atomic(self, op: int, operands: Words) -> Iterator[Need]:
        """06278 to 06288."""
        pointer = self._type_of(operands[0 if OPERANDS[op][1] is None else 2])
        if pointer.op != Op.TYPE_POINTER:
            return
        number = self._binary.type(pointer.operands[1])
        memory, place = _MEMORY.get(pointer.operands[0], ("Buffer", "a buffer"))
        if number.op == Op.TYPE_FLOAT:
            feature = f"shader{memory}Float{_bits(number)}{_FLOAT_ATOMICS.get(op, 'Atomics')}"
            yield Need(f"an atomic operation on a float in {place}", feature)
        elif number.op == Op.TYPE_INT and _bits(number) == 64:
            yield Need(f"an atomic operation on a 64-bit integer in {place}", f"shader{memory}Int64Atomics")

    def _texel_offsets(self, op: int, operands: Words) -> Iterator[Need]:
        mask, *extras = operands[OPERANDS[op][0] - (op in _EXPLICIT_LOD) :] or (0,)
        if mask & _OFFSET and op not in _GATHERS:
            yield Need("a texel offset that isn't constant", "maintenance8")  # 10213
        if mask & (_CONST_OFFSET | _CONST_OFFSETS):  # 06376, 06377, 06435, 06436
            limit = "TexelGatherOffset" if op in _GATHERS else "TexelOffset"
            ids = extras[(mask & 0x7).bit_count() + bool(mask & _GRAD) :][:1]
            for _ in range(2):  # an array of vectors, at most
                ids = [part for id in ids for part in self._values.parts(id)[:4] or [id]]
            for id in ids:
                offset = ((self._values.get(id) or 0) + (1 << 31)) % (1 << 32) - (1 << 31)
                what = f"a texel offset of {offset}"
                yield (
                    Need(what, f"min{limit}", "at most", offset) if offset < 0 else _count(what, f"max{limit}", offset)
                )

    # Cooperative matrices

    def _matrices(self, width: int) -> Iterator[Need | Matrix]:
        types = [type for type in self._binary.types.values() if type.op == Op.TYPE_COOPERATIVE_MATRIX_KHR]
        used = {operands[0] for body in self._bodies for _, operands in body if operands} if types else set()
        for matrix in (self._matrix(type) for type in types if type.id in used):
            yield Need("cooperative matrices", "cooperativeMatrixSupportedStages", "stage")  # 08985
            if matrix and matrix.scope == "subgroup" and self._stage == "compute":
                yield Need(f"cooperative matrices with a local_size_x of {width}", "minSubgroupSize", "divides", width)
            if matrix:
                yield matrix

    def _matrix(self, type: Type, signed: bool = False) -> Matrix | None:
        """None if its size can't be worked out."""
        if type.op != Op.TYPE_COOPERATIVE_MATRIX_KHR:
            raise MalformedError(f"%{type.id} is used as a cooperative matrix")
        scope, rows, columns, use = map(self._values.get, type.operands[1:5])
        if rows is None or columns is None or use not in (0, 1, 2):
            return None
        number = self._binary.type(type.operands[0])
        name = f"{'float' if number.op == Op.TYPE_FLOAT else 'int' if signed else 'uint'}{_bits(number)}"
        if number.op == Op.TYPE_FLOAT and len(number.operands) > 1:
            name = _ENCODINGS.get(number.operands[1], name)
        return Matrix("ABC"[use], name, rows, columns, "workgroup" if scope == _WORKGROUP else "subgroup")

    def _product(self, operands: Words) -> Iterator[Product]:
        flags = operands[5] if len(operands) > 5 else 0  # a bit for each matrix that is signed, then for saturating
        types = [*map(self._type_of, operands[2:5]), self._binary.type(operands[0])]
        a, b, c, result = (self._matrix(type, bool(flags >> bit & 1)) for bit, type in enumerate(types))
        if a and b and c and result:
            yield Product(a, b, c, result, bool(flags & 0x10))

    # Declarations

    def _float_controls(self) -> Iterator[Need]:
        """06289 to 06307. A mode can come once for each width, which `Binary.modes` has no room for."""
        if self._binary.modes[self._entry.function].keys().isdisjoint(_FLOAT_CONTROLS):
            return
        chosen: dict[str, dict[int, str]] = defaultdict(dict)
        for function, mode, *widths in (operands for op, operands in self._instructions() if op == Op.EXECUTION_MODE):
            if function == self._entry.function and mode in _FLOAT_CONTROLS and widths:
                name, independence = _FLOAT_CONTROLS[mode]
                chosen[independence][widths[0]] = name
                yield Need(f"a float control for {widths[0]} bits", f"shader{name}Float{widths[0]}")
        for independence, modes in chosen.items():
            if len(set(modes.values())) > 1:
                beside_32 = {name for bits, name in modes.items() if bits != 32}
                enough = (_ALL_APART,) if len(beside_32) > 1 else (_ALL_APART, _ONLY_32_APART)
                yield Need("different float controls for different widths", independence, "one of", enough)

    def _layouts(self) -> Iterator[Need]:
        for storage, member in scalar_only(self._binary, self._values):
            shared = storage == Storage.WORKGROUP
            feature = "workgroupMemoryExplicitLayoutScalarBlockLayout" if shared else "scalarBlockLayout"
            yield Need(f"a layout that is tighter than std430 at `{member}`", feature)

    def _interface(self, inputs: Sequence[Varying], outputs: Sequence[Varying]) -> Iterator[Need]:
        if "InterpolationFunction" in map(CAPABILITIES.get, self._binary.capabilities):
            yield Need("interpolation functions", "shaderSampleRateInterpolationFunctions")  # 06325
        if self._stage not in _INTERFACE_LIMITS:
            return
        sides = ("input", Storage.INPUT, inputs), ("output", Storage.OUTPUT, outputs)
        for (side, storage, varyings), limit in zip(sides, _INTERFACE_LIMITS[self._stage], strict=True):
            built_ins = dict(self._built_ins(storage))
            clip, cull = built_ins.get(BuiltIn.CLIP_DISTANCE, 0), built_ins.get(BuiltIn.CULL_DISTANCE, 0)
            if clip > 1 or cull > 1:  # compilers declare one of each, whether or not it is used
                yield _count(f"{clip} clip distances", "maxClipDistances", clip * (clip > 1))
                yield _count(f"{cull} cull distances", "maxCullDistances", cull * (cull > 1))
                if clip > 1 and cull > 1:
                    yield _count(f"{clip + cull} distances", "maxCombinedClipAndCullDistances", clip + cull)
            locations = max((varying.location + varying.slots for varying in varyings if varying.used), default=0)
            if limit and locations:  # 06272
                position = BuiltIn.POSITION in built_ins
                what = f"{locations} {side} locations{' and the position' * position}, of 4 components each"
                yield _count(what, limit, 4 * (locations + position))
        modes = self._binary.modes[self._entry.function]
        vertices, invocations = ((*modes.get(mode, ()), 1)[0] for mode in (Mode.OUTPUT_VERTICES, Mode.INVOCATIONS))
        if self._stage == "geometry":
            total = vertices * (4 + sum(varying.components * varying.slots for varying in outputs))
            yield _count(f"{vertices} output vertices", "maxGeometryOutputVertices", vertices)
            yield _count(f"{total} output components in all", "maxGeometryTotalOutputComponents", total)
            yield _count(f"{invocations} invocations", "maxGeometryShaderInvocations", invocations)
        elif self._stage == "mesh":
            primitives = (*modes.get(Mode.OUTPUT_PRIMITIVES_EXT, ()), 1)[0]
            yield _count(f"{vertices} output vertices", "maxMeshOutputVertices", vertices)
            yield _count(f"{primitives} output primitives", "maxMeshOutputPrimitives", primitives)
        elif self._stage.startswith("tess"):
            yield _count(f"patches of {vertices} vertices", "maxTessellationPatchSize", vertices)
            if Mode.POINT_MODE in modes:
                yield Need("tessellation into points", "tessellationPointMode")  # 06327
            if Mode.ISOLINES in modes:
                yield Need("tessellation into lines", "tessellationIsolines")  # 06326

    def _built_ins(self, storage: int) -> Iterator[tuple[int, int]]:
        """Each built-in input or output, with its length if it is an array."""
        binary = self._binary
        for id, kind, type in map(binary.variables.__getitem__, self._entry.interface):
            block = type.parts[0] if type.op == Op.TYPE_ARRAY else type
            members: list[tuple[int | tuple[int, int], Type]] = [(id, type)]
            members += [((block.id, i), part) for i, part in enumerate(block.parts) if block.op == Op.TYPE_STRUCT]
            for key, member in members if kind == storage else []:
                if (built_in := binary.decorations[key].get(Decoration.BUILT_IN)) is not None:
                    while member.op == Op.TYPE_ARRAY == member.parts[0].op:  # one for each vertex
                        member = member.parts[0]
                    yield built_in, (self._values.get(member.operands[1]) or 1) if member.op == Op.TYPE_ARRAY else 1

    # Most shaders need neither of these, so `Binary` doesn't keep them.

    def _instructions(self) -> Iterator[Instruction]:
        words, at = self._binary.words, 5
        while at < len(words):
            yield words[at] & 0xFFFF, words[at + 1 : (at := at + (words[at] >> 16))]

    @cached_property
    def _types(self) -> dict[int, int]:
        return {operands[1]: operands[0] for op, operands in self._instructions() if op in _TYPED}

    def _type_of(self, id: int) -> Type:
        return self._binary.type(self._types.get(id, 0))


def _count(what: str, limit: str, count: int) -> Need:
    return Need(what, limit, "at least", count)


def _bits(type: Type) -> int:
    number = type.parts[0] if type.op == Op.TYPE_VECTOR else type
    return number.operands[0] if number.op in (Op.TYPE_INT, Op.TYPE_FLOAT) else 32
