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


def _ray_stage(vulkan: str, model: int, suffix: str, hlsl: str, shaderc: int) -> Stage:
    stage = _stage("ray tracing", vulkan, model, suffix, hlsl, shaderc, "rayTracingPipeline")
    return stage._replace(pipeline_stage="RAY_TRACING_SHADER")


# In the order that they run.
STAGES = {
    "vertex": _stage("graphics", "VERTEX", 0, "vert", "vertex", 0),
    "tess_control": _stage("graphics", "TESSELLATION_CONTROL", 1, "tesc", "hull", 4, "tessellationShader"),
    "tess_evaluation": _stage("graphics", "TESSELLATION_EVALUATION", 2, "tese", "domain", 5, "tessellationShader"),
    "geometry": _stage("graphics", "GEOMETRY", 3, "geom", "geometry", 3, "geometryShader"),
    "task": _stage("graphics", "TASK", 5364, "task", "amplification", 26, "taskShader"),
    "mesh": _stage("graphics", "MESH", 5365, "mesh", "mesh", 27, "meshShader"),
    "fragment": _stage("graphics", "FRAGMENT", 4, "frag", "fragment", 1),
    "compute": _stage("compute", "COMPUTE", 5, "comp", "compute", 2),
    "raygen": _ray_stage("RAYGEN", 5313, "rgen", "raygeneration", 14),
    "intersection": _ray_stage("INTERSECTION", 5314, "rint", "intersection", 18),
    "any_hit": _ray_stage("ANY_HIT", 5315, "rahit", "anyhit", 15),
    "closest_hit": _ray_stage("CLOSEST_HIT", 5316, "rchit", "closesthit", 16),
    "miss": _ray_stage("MISS", 5317, "rmiss", "miss", 17),
    "callable": _ray_stage("CALLABLE", 5318, "rcall", "callable", 19),
}
