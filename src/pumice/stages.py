"""The one table of shader stages."""

from typing import NamedTuple

from pumice._flag_table import SHADER_STAGES


class Stage(NamedTuple):
    pipeline: str  # the kind of pipeline that it belongs to
    bit: int  # its VkShaderStageFlagBits
    pipeline_stage: str  # its VkPipelineStageFlagBits2, by name
    execution_model: int  # in SPIR-V
    suffix: str  # of a GLSL file
    hlsl: str  # its name in HLSL and Slang
    feature: str | None  # that a device needs for it


def _stage(pipeline: str, vulkan: str, model: int, suffix: str, hlsl: str, feature: str | None = None) -> Stage:
    return Stage(pipeline, SHADER_STAGES[vulkan], f"{vulkan}_SHADER", model, suffix, hlsl, feature)


# In the order that they run.
STAGES = {
    "vertex": _stage("graphics", "VERTEX", 0, "vert", "vertex"),
    "tess_control": _stage("graphics", "TESSELLATION_CONTROL", 1, "tesc", "hull", "tessellationShader"),
    "tess_evaluation": _stage("graphics", "TESSELLATION_EVALUATION", 2, "tese", "domain", "tessellationShader"),
    "geometry": _stage("graphics", "GEOMETRY", 3, "geom", "geometry", "geometryShader"),
    "fragment": _stage("graphics", "FRAGMENT", 4, "frag", "fragment"),
    "compute": _stage("compute", "COMPUTE", 5, "comp", "compute"),
}
