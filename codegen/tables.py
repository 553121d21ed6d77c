"""The format and flag tables, as plain Python."""

import re
from typing import Any

NOTICE = '"""Generated from the Vulkan registry by codegen/tables.py."""\n'
VENDOR = re.compile(r"_(ARM|NV|IMG|EXT)$")


def formats(registry: Any) -> str:
    values = {field.name: field.value for field in registry.enums["VkFormat"].fields}
    members, facts, video = [], [], []
    for full, format in registry.formats.items():
        name = full.removeprefix("VK_FORMAT_")
        if VENDOR.search(name):
            continue
        if format.chroma or format.planes or re.match(r"R1\dX", name):
            video.append(name)
            continue
        block = tuple(int(side) for side in format.blockExtent[:2]) or (1, 1)
        components = [(c.type, int(c.bits) if c.bits.isdigit() else 0) for c in format.components]
        if format.packed:  # the name is the authority on bit order, from the most significant down
            bit_names = name.removeprefix("X8_").split("_")[0]
            components = [(letter, int(bits)) for letter, bits in re.findall(r"([A-Z])(\d+)", bit_names)]
        numeric = "SRGB" if "_SRGB" in name else format.components[0].numericFormat
        row = (values[full], format.className, format.blockSize, block, format.packed or 0, format.compressed or "")
        members.append(f"    {name} = {name.lower()!r}\n")
        facts.append(f"    {name.lower()!r}: {(*row, numeric.lower(), tuple(components))!r},\n")
    return (
        f"{NOTICE}\nfrom enum import StrEnum\nfrom typing import Any\n\n\nclass Format(StrEnum):\n"
        '    """A Vulkan format. Each member equals its name in lower case."""\n\n'
        f"{''.join(members)}\n\nFACTS: dict[str, tuple[Any, ...]] = {{\n{''.join(facts)}}}\n"
        f"VIDEO: dict[int, str] = { {values['VK_FORMAT_' + name]: name.lower() for name in video}!r}\n"
    )


def flags(registry: Any) -> str:
    def bits(name: str, prefix: str, keep: str = "") -> dict[str, int]:
        """Those of the core, and of extensions those that `keep` matches."""
        return {
            flag.name.removeprefix(prefix).rpartition("_BIT")[0]: flag.value
            for flag in registry.bitmasks[name].flags
            if flag.name.endswith("_BIT") or re.search(f"_({keep or '^$'})_BIT_(KHR|EXT)$", flag.name)
        }

    def enum(name: str, prefix: str, keep: str = "") -> dict[str, int]:
        return {
            field.name.removeprefix(prefix): field.value
            for field in registry.enums[name].fields
            if not re.search(r"_(KHR|EXT|NV|AMD|ARM|QCOM|IMG)$", field.name) or re.search(keep or "^$", field.name)
        }

    tables = {
        "STAGES": bits(
            "VkPipelineStageFlagBits2",
            "VK_PIPELINE_STAGE_2_",
            "(TASK|MESH|RAY_TRACING)_SHADER|ACCELERATION_STRUCTURE_BUILD",
        ),
        "ACCESSES": bits("VkAccessFlagBits2", "VK_ACCESS_2_", "ACCELERATION_STRUCTURE_(READ|WRITE)"),
        "FORMAT_FEATURES": bits("VkFormatFeatureFlagBits2", "VK_FORMAT_FEATURE_2_"),
        "BUFFER_USAGE": bits("VkBufferUsageFlagBits", "VK_BUFFER_USAGE_"),
        "IMAGE_USAGE": bits("VkImageUsageFlagBits", "VK_IMAGE_USAGE_"),
        "IMAGE_CREATE": bits("VkImageCreateFlagBits", "VK_IMAGE_CREATE_"),
        "LAYOUTS": enum("VkImageLayout", "VK_IMAGE_LAYOUT_", "_PRESENT_SRC_KHR"),
        "OBJECT_TYPES": enum("VkObjectType", "VK_OBJECT_TYPE_", "_(SURFACE|SWAPCHAIN|ACCELERATION_STRUCTURE)_KHR"),
        "MEMORY_PROPERTIES": bits("VkMemoryPropertyFlagBits", "VK_MEMORY_PROPERTY_"),
        "RESULTS": enum("VkResult", "", "."),
        "ADDRESS_MODES": enum("VkSamplerAddressMode", "VK_SAMPLER_ADDRESS_MODE_"),
        "BLEND_FACTORS": enum("VkBlendFactor", "VK_BLEND_FACTOR_"),
        "BLEND_OPS": enum("VkBlendOp", "VK_BLEND_OP_"),
        "COMPARE_OPS": enum("VkCompareOp", "VK_COMPARE_OP_"),
        "STENCIL_OPS": enum("VkStencilOp", "VK_STENCIL_OP_"),
        "TOPOLOGIES": enum("VkPrimitiveTopology", "VK_PRIMITIVE_TOPOLOGY_"),
        "FRONT_FACES": enum("VkFrontFace", "VK_FRONT_FACE_"),
        "CULL_MODES": bits("VkCullModeFlagBits", "VK_CULL_MODE_"),
        "SHADER_STAGES": bits(
            "VkShaderStageFlagBits", "VK_SHADER_STAGE_", "TASK|MESH|RAYGEN|MISS|HIT|INTERSECTION|CALLABLE"
        ),
        "FILTER_MODES": enum("VkFilter", "VK_FILTER_"),
        "BORDER_COLORS": enum("VkBorderColor", "VK_BORDER_COLOR_"),
        "VIEW_TYPES": enum("VkImageViewType", "VK_IMAGE_VIEW_TYPE_"),
        "SWIZZLES": enum("VkComponentSwizzle", "VK_COMPONENT_SWIZZLE_"),
    }
    return NOTICE + "\n" + "".join(f"{name}: dict[str, int] = {table!r}\n" for name, table in tables.items())
