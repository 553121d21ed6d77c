"""The numbers of SPIR-V, which are generated from Khronos's grammar, and ways to name sets of instructions."""

import re
from functools import cache

from pumice._spirv_table import CAPABILITIES, INSTRUCTIONS, BuiltIn, Decoration, Mode, Op, Storage

__all__ = ["CAPABILITIES", "BuiltIn", "Decoration", "Mode", "Op", "Storage"]

MAGIC = 0x07230203


def opcodes(names: str) -> frozenset[int]:
    """The instructions in a list like "Load ImageQuery*", spelt as in the specification."""
    prefixes = tuple(name[:-1] for name in names.split() if name.endswith("*"))
    exact = [name for name in names.split() if not name.endswith("*")]
    return frozenset(INSTRUCTIONS[name][0] for name in exact + [n for n in INSTRUCTIONS if n.startswith(prefixes)])


def of_class(*classes: str) -> frozenset[int]:
    """The instructions in those sections of the specification."""
    return frozenset(opcode for opcode, section, _ in INSTRUCTIONS.values() if section in classes)


@cache
def _places(shape: str) -> tuple[int, int | None, list[slice]]:
    """The least number of operands, which of them is the result, and which name other ids."""
    runs = [slice(run.start(), None if "*" in run[0] else run.end()) for run in re.finditer(r"[TRi*]+", shape)]
    return len(shape.rstrip("*")), shape.index("R") if "R" in shape else None, runs


OPERANDS = {opcode: _places(shape) for opcode, _, shape in INSTRUCTIONS.values()}
OPERANDS[Op.EXT_INST] = _places("TRil")  # some sets of extended instructions take literals

IMAGE_FORMATS = (
    None, "r32g32b32a32_sfloat", "r16g16b16a16_sfloat", "r32_sfloat", "r8g8b8a8_unorm", "r8g8b8a8_snorm",
    "r32g32_sfloat", "r16g16_sfloat", "b10g11r11_ufloat_pack32", "r16_sfloat", "r16g16b16a16_unorm",
    "a2b10g10r10_unorm_pack32", "r16g16_unorm", "r8g8_unorm", "r16_unorm", "r8_unorm", "r16g16b16a16_snorm",
    "r16g16_snorm", "r8g8_snorm", "r16_snorm", "r8_snorm", "r32g32b32a32_sint", "r16g16b16a16_sint", "r8g8b8a8_sint",
    "r32_sint", "r32g32_sint", "r16g16_sint", "r8g8_sint", "r16_sint", "r8_sint", "r32g32b32a32_uint",
    "r16g16b16a16_uint", "r8g8b8a8_uint", "r32_uint", "a2b10g10r10_uint_pack32", "r32g32_uint", "r16g16_uint",
    "r8g8_uint", "r16_uint", "r8_uint", "r64_uint", "r64_sint",
)  # fmt: skip
