"""Gives each array without a length a descriptor set of its own, and a share of the device's limits."""

from __future__ import annotations

from collections.abc import Sequence

from pumice.errors import UnsupportedError
from pumice.pipelines.interface import Binding
from pumice.resources.table import LARGEST_CAPACITY
from pumice.vulkan.context import Context
from pumice.vulkan.descriptors import TYPES
from pumice.vulkan.table_set import TableLayout

MOST_TABLES = 7  # what the encoder has room for
COUNTED_AS = {
    "sampler": ["Samplers"],
    "combined": ["Samplers", "SampledImages"],
    "sampled_image": ["SampledImages"],
    "uniform_texel": ["SampledImages"],
    "storage_image": ["StorageImages"],
    "storage_texel": ["StorageImages"],
    "uniform": ["UniformBuffers"],
    "storage": ["StorageBuffers"],
    "acceleration_structure": ["AccelerationStructures"],
}
_FEATURE_NAMES = {
    "sampler": "SampledImage",
    "combined": "SampledImage",
    "sampled_image": "SampledImage",
    "uniform_texel": "UniformTexelBuffer",
    "storage_image": "StorageImage",
    "storage_texel": "StorageTexelBuffer",
    "uniform": "UniformBuffer",
    "storage": "StorageBuffer",
}
_FEATURES = ("descriptorBindingPartiallyBound", "descriptorBindingVariableDescriptorCount", "nullDescriptor")


def table_layouts(context: Context, label: str, bindings: Sequence[Binding]) -> dict[str, TableLayout]:
    """By name, in the order of their sets."""
    tables = [binding for binding in bindings if not binding.resource.count]
    if len(tables) > (most := min(MOST_TABLES, context.limits["maxBoundDescriptorSets"] - 1)):
        raise UnsupportedError(f"{label} has {len(tables)} arrays without a length, and this device allows {most}.")
    # The rest is rounded up, with room for attachments, so that most pipelines have equal layouts and share sets.
    rest = (sum(binding.resource.count for binding in bindings) + 8) // 64 * 64 + 64
    layouts = {}
    for table in tables:
        kind = table.resource.kind
        if kind not in _FEATURE_NAMES:
            raise UnsupportedError(f"`{table.name}` in {label} is an array without a length. Give it one.")
        for feature in (f"descriptorBinding{_FEATURE_NAMES[kind]}UpdateAfterBind", *_FEATURES):
            if feature not in context.features:
                raise UnsupportedError(
                    f"`{table.name}` in {label} is an array without a length. That needs {feature}, which this device "
                    "lacks."
                )
        names = ["maxPerStageUpdateAfterBindResources", "maxPerSetDescriptors"]
        for counted in COUNTED_AS[kind]:
            names += [f"maxDescriptorSetUpdateAfterBind{counted}", f"maxPerStageDescriptorUpdateAfterBind{counted}"]
        limit = min(names, key=context.limits.__getitem__)
        if (share := (context.limits[limit] - rest) // len(tables)) < 1:
            raise UnsupportedError(f"This device's {limit} leaves no room for `{table.name}` in {label}.")
        layouts[table.name] = TableLayout(context, TYPES[kind], min(share, LARGEST_CAPACITY))
    return layouts
