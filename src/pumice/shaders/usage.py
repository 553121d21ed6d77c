"""Finds what an entry point does to each variable.

Decorations such as `readonly` are optional, so barriers rest on the instructions. An instruction either *uses* an id
(loads through it, samples it) or *derives* a new pointer or handle from it (an access chain, an argument, a phi).
Uses then flow back along derivations until they reach the variables. An id only ever gains flags, so this takes
linear time even with loops. Whatever is not understood counts as a read and a write, which costs at most a barrier.
"""

import graphlib
from collections import defaultdict
from collections.abc import Sequence

from pumice.shaders.binary import Binary, MalformedError, Type
from pumice.shaders.grammar import Op, of_class, opcodes

USED, READ, WRITE, ATOMIC, FILTER, COMPARE = (1 << bit for bit in range(6))
_UNKNOWN = READ | WRITE

# By opcode: which operands are used, and how.
USES: dict[int, dict[int, int]] = {
    opcode: uses
    for text, uses in {
        "CopyMemory*": {0: WRITE, 1: READ},
        "ImageWrite CooperativeMatrixStore* CooperativeVectorStoreNV": {0: WRITE},
        "ImageFetch ImageRead ImageSparseFetch ImageSparseRead": {2: READ},
        "CooperativeMatrixLoadKHR CooperativeMatrixLoadNV CooperativeVectorLoadNV": {2: READ},
        "ImageSampleImplicitLod ImageSampleExplicitLod ImageSampleProjImplicitLod ImageSampleProjExplicitLod "
        "ImageGather ImageSparseSampleImplicitLod ImageSparseSampleExplicitLod ImageSparseGather": {2: READ | FILTER},
        "ImageSampleDref* ImageSampleProjDref* ImageDrefGather ImageSparseSampleDref* ImageSparseDrefGather": {
            2: READ | FILTER | COMPARE
        },
        "ArrayLength ImageQuery*": {2: USED},
        "PtrEqual PtrNotEqual PtrDiff": {2: USED, 3: USED},
        "AtomicLoad": {2: READ | ATOMIC},
        "AtomicStore": {0: WRITE | ATOMIC},
        "AtomicExchange AtomicCompare* AtomicI* AtomicSM* AtomicUM* AtomicFM* AtomicFAddEXT AtomicAnd AtomicOr "
        "AtomicXor": {2: READ | WRITE | ATOMIC},
    }.items()
    for opcode in opcodes(text)
}

# By opcode: the operands from which the result may be derived.
DERIVATIONS: dict[int, slice] = {
    opcode: sources
    for text, sources in {
        "AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain ImageTexelPointer": slice(2, 3),
        "CompositeExtract CopyObject CopyLogical Image": slice(2, 3),
        "CompositeInsert SampledImage": slice(2, 4),
        "CompositeConstruct": slice(2, None),
        "Select": slice(3, 5),
        "Phi": slice(2, None, 2),
    }.items()
    for opcode in opcodes(text)
}

NUMBERS_ONLY = (
    of_class("Arithmetic", "Bit", "Relational_and_Logical", "Derivative", "Primitive", "Barrier", "Non-Uniform")
    | of_class("Control-Flow", "Debug")
    | opcodes("Nop Undef Vector* Transpose ConvertFTo* ConvertSToF ConvertUToF UConvert SConvert FConvert Quantize*")
) - {Op.SELECT, Op.PHI, Op.RETURN_VALUE, Op.COOPERATIVE_MATRIX_REDUCE_NV}
_EXTENDED = opcodes("ExtInst ExtInstWithForwardRefsKHR")
_WITHOUT_EFFECT = ("NonSemantic.", "OpenCL.DebugInfo.", "DebugInfo")
_CALLING_BACK = opcodes("CooperativeMatrixReduceNV CooperativeMatrixPerElementOpNV CooperativeMatrixLoadTensorNV")


class Usage:
    def __init__(self, binary: Binary, entry: int) -> None:
        self._binary = binary
        self.flags: dict[int, int] = defaultdict(int)
        self.chains: list[tuple[int, int, Sequence[int]]] = []  # the result, base and first indices of access chains
        self.prints = False
        self._sources: dict[int, list[int]] = defaultdict(list)
        self._handles = {id for id, type in binary.types.items() if _is_handle(type)}
        calls: dict[int, set[int]] = {}
        self._pending = [entry]
        while self._pending:
            function = self._pending.pop()
            if function not in calls:
                calls[function] = self._scan(function)
                self._pending += calls[function]
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError:
            raise MalformedError("a function calls itself") from None
        flow(self.flags, self._sources)
        self.functions = list(calls)  # those that the entry point reaches

    def _scan(self, function: int) -> set[int]:
        """Notes one function's uses and derivations, and returns the functions that it calls."""
        binary, flags, sources = self._binary, self.flags, self._sources
        if function not in binary.functions:
            raise MalformedError(f"%{function} is called, but is not a function")
        callees = set()
        for op, operands in binary.functions[function].body:
            if op in NUMBERS_ONLY:
                continue
            if op == Op.LOAD:
                if operands[0] in self._handles:
                    sources[operands[1]].append(operands[2])
                else:
                    flags[operands[2]] |= READ
            elif op == Op.STORE:
                flags[operands[0]] |= WRITE
                flags[operands[1]] |= _UNKNOWN  # matters only if it is a pointer, which we lose sight of here
            elif op in DERIVATIONS:
                sources[operands[1]] += operands[DERIVATIONS[op]]
                if op in (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN) and len(operands) > 3:
                    self.chains.append((operands[1], operands[2], operands[3:5]))
            elif op in USES:
                for index, use in USES[op].items():
                    flags[operands[index]] |= use
            elif op == Op.FUNCTION_CALL:
                callees.add(operands[2])
                sources[operands[1]].append(operands[2])  # a function stands for the values that it returns
                if callee := binary.functions.get(operands[2]):
                    if len(callee.parameters) != len(operands) - 3:
                        raise MalformedError(f"%{operands[2]} is called with the wrong number of arguments")
                    for parameter, argument in zip(callee.parameters, operands[3:], strict=True):
                        sources[parameter].append(argument)
            elif op == Op.RETURN_VALUE:
                sources[function].append(operands[0])
            elif op in _EXTENDED and (name := binary.imports.get(operands[2], "")).startswith(_WITHOUT_EFFECT):
                self.prints |= name == "NonSemantic.DebugPrintf"
            else:
                for id in operands[{Op.EXT_INST: 4, Op.VARIABLE: 3}.get(op, 0) :]:  # past their literals
                    flags[id] |= _UNKNOWN
                    if op in _CALLING_BACK and id in binary.functions:
                        self._pending.append(id)
        return callees


def flow(flags: dict[int, int], sources: dict[int, list[int]]) -> None:
    """Passes each id's flags on to its sources, and to theirs."""
    pending = list(sources)
    while pending:
        id = pending.pop()
        passed = flags[id] | USED
        for source in sources.get(id, ()):
            if passed & ~flags[source]:
                flags[source] |= passed
                pending.append(source)


def _is_handle(type: Type) -> bool:
    """Whether loading it gives images or samplers, and touches no memory."""
    while type.op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
        type = type.parts[0]
    return type.op in (Op.TYPE_IMAGE, Op.TYPE_SAMPLER, Op.TYPE_SAMPLED_IMAGE)
