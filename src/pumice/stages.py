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
    shaderc: int  # its shaderc_shader_kind
    feature: str | None  # that a device needs for it


def _stage(
    pipeline: str, vulkan: str, model: int, suffix: str, hlsl: str, shaderc: int, feature: str | None = None
) -> Stage:
    return Stage(pipeline, SHADER_STAGES[vulkan], f"{vulkan}_SHADER", model, suffix, hlsl, shaderc, feature)


# In the order that they run.
STAGES = {
    "vertex": _stage("graphics", "VERTEX", 0, "vert", "vertex", 0),
    "tess_control": _stage("graphics", "TESSELLATION_CONTROL", 1, "tesc", "hull", 4, "tessellationShader"),
    "tess_evaluation": _stage("graphics", "TESSELLATION_EVALUATION", 2, "tese", "domain", 5, "tessellationShader"),
    "geometry": _stage("graphics", "GEOMETRY", 3, "geom", "geometry", 3, "geometryShader"),
    "fragment": _stage("graphics", "FRAGMENT", 4, "frag", "fragment", 1),
    "compute": _stage("compute", "COMPUTE", 5, "comp", "compute", 2),
}
