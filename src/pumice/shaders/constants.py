"""Works out a module's integer constants, because arrays and workgroups may be sized by specialization."""

import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.errors import ShaderError, UnsupportedError, UsageError
from pumice.shaders.binary import Binary, MalformedError, Type, Words
from pumice.shaders.grammar import Decoration, Op

_SCALARS = (Op.TYPE_BOOL, Op.TYPE_INT, Op.TYPE_FLOAT)
_SPECIALIZABLE = (Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE, Op.SPEC_CONSTANT)


@dataclass(frozen=True)
class Constant:
    """A specialization constant."""

    id: int
    dtype: np.dtype[Any]  # a bool is uint32
    default: int | float


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# By opcode: whether the operands are read as signed, and the operation.
_OPERATIONS: dict[int, tuple[bool, Callable[..., int]]] = {
    Op.UCONVERT: (False, int), Op.SCONVERT: (True, int), Op.SNEGATE: (True, operator.neg),
    Op.IADD: (False, operator.add), Op.ISUB: (False, operator.sub), Op.IMUL: (False, operator.mul),
    Op.UDIV: (False, _divide), Op.SDIV: (True, _divide), Op.SREM: (True, lambda a, b: a - b * _divide(a, b)),
    Op.UMOD: (False, operator.mod), Op.SMOD: (True, operator.mod),
    Op.LOGICAL_EQUAL: (False, operator.eq), Op.LOGICAL_NOT_EQUAL: (False, operator.ne),
    Op.LOGICAL_OR: (False, operator.or_), Op.LOGICAL_AND: (False, operator.and_),
    Op.LOGICAL_NOT: (False, operator.not_), Op.SELECT: (False, lambda condition, a, b: a if condition else b),
    Op.IEQUAL: (False, operator.eq), Op.INOT_EQUAL: (False, operator.ne),
    Op.UGREATER_THAN: (False, operator.gt), Op.SGREATER_THAN: (True, operator.gt),
    Op.UGREATER_THAN_EQUAL: (False, operator.ge), Op.SGREATER_THAN_EQUAL: (True, operator.ge),
    Op.ULESS_THAN: (False, operator.lt), Op.SLESS_THAN: (True, operator.lt),
    Op.ULESS_THAN_EQUAL: (False, operator.le), Op.SLESS_THAN_EQUAL: (True, operator.le),
    Op.SHIFT_RIGHT_LOGICAL: (False, operator.rshift), Op.SHIFT_RIGHT_ARITHMETIC: (True, operator.rshift),
    Op.SHIFT_LEFT_LOGICAL: (False, lambda a, b: a << min(b, 64)), Op.NOT: (False, operator.invert),
    Op.BITWISE_OR: (False, operator.or_), Op.BITWISE_XOR: (False, operator.xor), Op.BITWISE_AND: (False, operator.and_),
}  # fmt: skip


def in_numpy(type: Type) -> bool:
    return type.operands[0] >= 8 and (type.op == Op.TYPE_INT or len(type.operands) == 1)  # a float may have an encoding


def scalar_dtype(type: Type) -> np.dtype[Any]:
    if type.op == Op.TYPE_BOOL:
        return np.dtype(np.uint32)
    if not in_numpy(type):
        raise UnsupportedError("bfloat16, float8 or a narrower type as a constant, a uniform, an input or an output")
    kind = "f" if type.op == Op.TYPE_FLOAT else "i" if type.operands[1] else "u"
    return np.dtype(f"{kind}{type.operands[0] // 8}")


def declared(binary: Binary) -> dict[str, Constant]:
    """The specialization constants, by name."""
    named: dict[str, Constant] = {}
    unnamed: dict[int, Constant] = {}
    for id, (op, operands) in binary.constants.items():
        number = binary.decorations[id].get(Decoration.SPEC_ID) if op in _SPECIALIZABLE else None
        if number is None:
            continue
        type = binary.type(operands[0])
        if type.op not in _SCALARS:
            raise MalformedError(f"specialization constant {number} is not a scalar")
        dtype = scalar_dtype(type)
        default = np.frombuffer(_literal(op, operands).to_bytes(8, "little"), dtype)[0].item()
        if name := binary.names.get(id):
            named[name] = Constant(number, dtype, default)
        else:
            unnamed[number] = Constant(number, dtype, default)
    taken = {constant.id for constant in named.values()}
    return named | {str(number): constant for number, constant in unnamed.items() if number not in taken}


def unify_defaults(binary: Binary, chosen: Mapping[int, Any], label: str) -> None:
    """Makes constants with one id agree, as they do once it is given a value.

    `local_size_x_id = 0` declares a constant with no name and a default of 1, and shaders often declare that id again
    to give it a name and a default.
    """
    groups = defaultdict(list)
    for id, (op, _) in binary.constants.items():
        number = binary.decorations[id].get(Decoration.SPEC_ID)
        if op in _SPECIALIZABLE and number is not None and number not in chosen:
            groups[number].append(id)
    for number, ids in groups.items():
        defaults = {id: _literal(*binary.constants[id]) for id in ids}
        if len(set(defaults.values())) == 1:
            continue
        stated = [id for id in ids if binary.names.get(id) or defaults[id] != 1]
        if len({defaults[id] for id in stated}) > 1 or len({len(binary.constants[id][1]) for id in ids}) > 1:
            name = next(filter(None, map(binary.names.get, ids)), number)
            listing = " and ".join(map(str, sorted(set(defaults.values()))))
            raise ShaderError(
                f"The constant {name!r} of {label} has the defaults {listing}. "
                f"Make them equal, or pass constants={{{name!r}: ...}}."
            )
        for id in ids:
            if defaults[id] != defaults[stated[0]]:
                binary.copy_constant(stated[0], id)


class Values:
    """The constants of a module, once specialized. Each is held unsigned; a composite is the ids of its parts."""

    def __init__(self, binary: Binary, chosen: Mapping[int, Any]) -> None:
        self._binary = binary
        self._numbers: dict[int, int] = {}
        self._composites: dict[int, Words] = {}
        self._types = {id: binary.type(operands[0]) for id, (_, operands) in binary.constants.items()}
        for id, (op, operands) in binary.constants.items():  # each follows those that it is made from
            if op in (Op.CONSTANT_COMPOSITE, Op.SPEC_CONSTANT_COMPOSITE):
                self._composites[id] = operands[2:]
            elif op in (Op.CONSTANT_COMPOSITE_REPLICATE_EXT, Op.SPEC_CONSTANT_COMPOSITE_REPLICATE_EXT):
                self._composites[id] = operands[2:3] * 3  # only a workgroup's size is looked into
            elif self._types[id].op in (Op.TYPE_BOOL, Op.TYPE_INT):
                derived = op == Op.SPEC_CONSTANT_OP
                value = self._operate(operands[2], operands[3:]) if derived else _literal(op, operands)
                number = binary.decorations[id].get(Decoration.SPEC_ID)
                if op in _SPECIALIZABLE and number is not None and number in chosen:
                    value = self._choice(id, number, chosen[number])
                if value is not None:
                    self._numbers[id] = value % (1 << self._bits(id))

    def get(self, id: int) -> int | None:
        return self._numbers.get(id)

    def size(self, id: int, what: str) -> int:
        """A constant that counts something."""
        if id not in self._types or self._types[id].op != Op.TYPE_INT:
            raise MalformedError(f"{what} is not an integer constant")
        if id not in self._numbers:
            raise UnsupportedError(f"an expression for {what} that cannot be worked out")
        size = self._signed(id) if self._types[id].operands[1] else self._numbers[id]
        if size < 1 and self._binary.constants[id][0] == Op.CONSTANT:
            raise MalformedError(f"{what} is {size}")
        if size < 1:
            raise UsageError(f"The shader's specialization constants give {size} as {what}, which must be at least 1.")
        return size

    def give_empty_array(self) -> bool:
        lengths = {type.operands[1] for type in self._binary.types.values() if type.op == Op.TYPE_ARRAY}
        return any(self._signed(id) < 1 for id in lengths & self._numbers.keys())

    def parts(self, id: int) -> Words:
        return self._composites.get(id, ())

    def _choice(self, id: int, number: int, value: Any) -> int:
        if not isinstance(value, (int, np.integer, np.bool_)):
            raise UsageError(f"Constant `{self._binary.names.get(id, number)}` takes a whole number, not {value!r}.")
        return int(bool(value) if self._types[id].op == Op.TYPE_BOOL else value)

    def _bits(self, id: int) -> int:
        return self._types[id].operands[0] if self._types[id].op == Op.TYPE_INT else 1

    def _signed(self, id: int) -> int:
        half = 1 << (self._bits(id) - 1)
        return (self._numbers[id] ^ half) - half

    def _operate(self, op: int, operands: Words) -> int | None:
        try:
            if op == Op.COMPOSITE_EXTRACT:
                id = operands[0]
                for index in operands[1:]:
                    id = self._composites[id][index]
                return self._numbers[id]
            signed, operation = _OPERATIONS[op]
            return operation(*[self._signed(id) if signed else self._numbers[id] for id in operands])
        except (LookupError, TypeError, ValueError, ArithmeticError):
            return None  # it matters only if something is sized by it


def _literal(op: int, operands: Words) -> int:
    if op in (Op.CONSTANT, Op.SPEC_CONSTANT):
        return sum(word << (32 * i) for i, word in enumerate(operands[2:4]))
    return int(op in (Op.CONSTANT_TRUE, Op.SPEC_CONSTANT_TRUE))
