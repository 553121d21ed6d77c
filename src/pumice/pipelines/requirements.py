"""Refuses a shader that needs what the device lacks, before it reaches the driver."""

from __future__ import annotations

from pumice._feature_table import SPIRV, SUBGROUP_OPERATIONS
from pumice.errors import UnsupportedError
from pumice.shaders.module import Module
from pumice.vulkan.context import Context
from pumice.vulkan.features import any_met


def stores_feature(module: Module) -> str:
    """The feature that lets a stage of a graphics pipeline write to memory."""
    return "fragmentStoresAndAtomics" if module.stage == "fragment" else "vertexPipelineStoresAndAtomics"


def check_requirements(context: Context, module: Module) -> None:
    limits = context.limits
    offered = context.features | context.extensions | {name for name, value in limits.items() if value}
    offered |= {name for name, bit in SUBGROUP_OPERATIONS.items() if limits["subgroupSupportedOperations"] & bit}
    needs = {name: SPIRV.get(name, []) for name in module.requirements}
    if module.stage != "compute" and any(resource.writes for resource in module.resources):
        needs["writing to memory"] = [(stores_feature(module),)]
    if module.stage.startswith("tess") and module.output_primitive in ("points", "lines"):
        feature = "tessellationPointMode" if module.output_primitive == "points" else "tessellationIsolines"
        needs[f"tessellation into {module.output_primitive}"] = [(feature,)]
    for name, ways in needs.items():
        if not any_met(ways, offered):
            lacking = " or ".join(way[0] for way in ways)
            lack = f"needs {lacking}, which is not enabled on this device" if ways else "Vulkan doesn't allow"
            raise UnsupportedError(f"{module.label} uses {name}, which {lack}.")
