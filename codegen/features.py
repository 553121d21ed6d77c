"""What the registry says of extensions, features, properties and SPIR-V, for pumice/vulkan/features.py."""

import itertools
import re
from typing import Any

NOTICE = '"""Generated from the Vulkan registry by codegen/features.py."""\n\n'
CORE = {f"VK_VERSION_1_{minor}" for minor in range(4)}
HEADS = {"VkPhysicalDeviceFeatures2": "Features", "VkPhysicalDeviceProperties2": "Properties"}
FIELDS = {
    "VkBool32": "u4",
    "VkConformanceVersion": "V4",
    "VkDeviceSize": "u8",
    "VkExtent2D": "2u4",
    "float": "f4",
    "int32_t": "i4",
    "int64_t": "i8",
    "size_t": "uintp",
    "uint32_t": "u4",
    "uint64_t": "u8",
}
Ways = list[tuple[str, ...]]  # any one will do, and it needs all of its names


def render(registry: Any) -> str:
    extensions = {name: extension for name, extension in registry.extensions.items() if extension.device}
    spirv = {item.name: _enables(registry, item) for item in registry.spirv}
    types = {field.name: field.value for field in registry.enums["VkStructureType"].fields}

    structs: dict[str, Any] = {}
    owned: dict[str, dict[str, list[str]]] = {head: {} for head in HEADS.values()}
    for name, struct in registry.structs.items():
        head = HEADS.get(name) or next((HEADS[base] for base in struct.extends if base in HEADS), None)
        if head is None or name == "VkPhysicalDeviceProperties2" or any(m.pointer for m in struct.members[2:]):
            continue
        if name in HEADS or re.fullmatch(r"VkPhysicalDeviceVulkan1[123]\w+", name):
            owners = ["core"]
        else:  # Vulkan forbids the struct of a promoted extension beside that of its version
            owners = [] if struct.version and struct.version.name in CORE else struct.extensions
        members = registry.structs["VkPhysicalDeviceFeatures"].members if name in HEADS else struct.members[2:]
        for owner in owners:
            structs[name] = (types[struct.sType], " ".join(_field(registry, member) for member in members))
            owned[head].setdefault(owner, []).append(name)

    beyond_core = [ways for ways in spirv.values() if not any(extensions.keys().isdisjoint(way) for way in ways)]
    enabling = {name for ways in beyond_core for way in ways for name in way}
    components = registry.enums["VkComponentTypeKHR"].fields
    tables = {
        "DEPENDENCIES: dict[str, str]": {
            name: _text(_ways(registry, extension.depends)) for name, extension in extensions.items()
        },
        "SHADER_ONLY: list[str]": [
            name for name, extension in extensions.items() if name in enabling and _adds_no_api(extension)
        ],
        "STRUCTS: dict[str, tuple[int, str]]": structs,
        "FEATURE_STRUCTS: dict[str, str]": {owner: " ".join(names) for owner, names in owned["Features"].items()},
        "PROPERTY_STRUCTS: dict[str, str]": {owner: " ".join(names) for owner, names in owned["Properties"].items()},
        "SPIRV: dict[str, str]": {name: _text(ways) for name, ways in spirv.items()},
        "SUBGROUP_OPERATIONS: dict[str, int]": {
            name: flag.value
            for flag in registry.bitmasks["VkSubgroupFeatureFlagBits"].flags
            for name in (flag.name, *flag.aliases)
        },
        "COMPONENT_TYPES: dict[int, str]": {
            field.value: re.sub(r"^VK_COMPONENT_TYPE_(S(?=INT))?|_[A-Z]+$", "", field.name).lower()
            for field in components
        },
    }
    return NOTICE + "".join(f"{name} = {table!r}\n" for name, table in tables.items())


def _text(ways: Ways) -> str:
    return "".join(f"{' '.join(way)};" for way in ways)


def _field(registry: Any, member: Any) -> str:
    """A member as "name:dtype". Text loads many times faster than tuples do."""
    length = "".join(n if n.isdigit() else str(registry.constants[n].value) for n in member.fixedSizeArray)
    if member.type in ("char", "uint8_t"):
        return f"{member.name}:V{length or 1}"
    kind = registry.enums.get(member.type) or registry.flags.get(member.type) or registry.bitmasks.get(member.type)
    return f"{member.name}:{length}{f'u{kind.bitWidth // 8}' if kind else FIELDS[member.type]}"


def _adds_no_api(extension: Any) -> bool:
    """Whether it has no command, struct or flag for the host to use, beside those that describe the device."""
    extended = {base for struct in extension.structs for base in struct.extends}
    return not (
        extension.provisional
        or any(command.device for command in extension.commands)
        or any(not base.endswith(("Features2", "Properties2", "VkDeviceCreateInfo")) for base in extended)
        or any(re.search("Create|Usage|Stage|Access", flags) for flags in extension.flagBits)
    )


def _enables(registry: Any, item: Any) -> Ways:
    """The features, extensions, true properties and subgroup operations that allow a SPIR-V capability or extension."""
    found: Ways = []
    for way in item.enable:
        name = way.feature or (way.member if way.value == "VK_TRUE" else way.value)
        needs = _ways(registry, way.requires or way.extension or way.version, promote=bool(name))
        found += [(name, *need) if name else need for need in needs]
    return [()] if () in found else list(dict.fromkeys(found))


def _ways(registry: Any, expression: str | None, *, promote: bool = True) -> Ways:
    """Expands an expression such as "(A,B)+C", in which "," is or. What Vulkan 1.3 always has is left out."""
    tokens = iter(re.findall(r"[\w:]+|\S", expression or "VK_VERSION_1_0"))

    def term() -> Ways:
        if (name := next(tokens)) == "(":
            return terms()
        if name in CORE or (promote and name in registry.extensions and registry.extensions[name].promotedTo in CORE):
            return [()]
        return [] if name.startswith("VK_VERSION") else [(name,)]

    def terms() -> Ways:
        ways = term()
        while (operator := next(tokens, ")")) != ")":  # the two have one precedence, from left to right
            ways = ways + term() if operator == "," else [a + b for a, b in itertools.product(ways, term())]
        return [()] if () in ways else list(dict.fromkeys(ways))

    return terms()
