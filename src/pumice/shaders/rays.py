"""Finds the entries of a binding table that a shader names, as far as it does so with constants."""

from collections.abc import Iterable
from typing import NamedTuple

from pumice.shaders.binary import Binary
from pumice.shaders.constants import Values
from pumice.shaders.grammar import opcodes

_TRACES, _CALLS = opcodes("TraceRayKHR"), opcodes("ExecuteCallableKHR")


class Trace(NamedTuple):
    """The arguments of a `traceRayEXT`. One that is worked out at run time is None."""

    offset: int | None
    stride: int | None
    miss: int | None


class RayCalls(NamedTuple):
    traces: frozenset[Trace] = frozenset()
    callables: frozenset[int] = frozenset()


def ray_calls(binary: Binary, functions: Iterable[int], values: Values) -> RayCalls:
    def constant(id: int, bits: int) -> int | None:
        value = values.get(id)
        return None if value is None else value % (1 << bits)  # Vulkan ignores the other bits

    traces, callables = set(), set()
    for function in functions:
        for op, operands in binary.functions[function].body:
            if op in _TRACES and len(operands) > 5:
                traces.add(Trace(*map(constant, operands[3:6], (4, 4, 16))))
            elif op in _CALLS and operands and (index := constant(operands[0], 32)) is not None:
                callables.add(index)
    return RayCalls(frozenset(traces), frozenset(callables))
