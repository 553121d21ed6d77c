"""Makes VkPipelines, VkSamplers and the pipeline cache from descriptions that are already checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.context import Context, Handle
from cython.cimports.pumice.vulkan.descriptors import PipelineLayout

from pumice.arguments import Text

MAX_ATTACHMENTS, MAX_VERTEX_INPUTS = 8, 32  # what the arrays here have room for


class Stage(NamedTuple):
    stage: int
    module: Handle
    entry: bytes
    constants: bytes  # VkSpecializationMapEntry records
    values: bytes


class Raster(NamedTuple):
    """The state of a graphics pipeline that doesn't depend on the pass or the vertices, as Vulkan's numbers."""

    topology: int
    restart: bool
    patch_points: int
    polygon: int
    line_width: float
    depth_clamp: bool
    alpha_to_coverage: bool
    sample_shading: float  # the least share of samples that are shaded
    conservative: bool
    blend_constant: tuple[float, ...]
    cull: int
    front_face: int
    depth_bias: tuple[float, float, float] | None  # constant, slope, clamp
    depth_compare: int | None
    depth_write: bool
    stencil: tuple[dict[str, int], dict[str, int]] | None  # VkStencilOpState, front and back


class Targets(NamedTuple):
    """The VkFormats of a pass's attachments, with 0 for one that it lacks."""

    colors: tuple[int, ...]
    depth: int
    stencil: int
    samples: int
    view_mask: int


def shader_module(context: Context, code: bytes, name: Text | None) -> Handle:
    info = vk.new_ShaderModuleCreateInfo()
    info.codeSize, info.pCode = len(code), cast(pointer[uint32_t], cast(cython.p_char, code))
    made: uint64_t = 0
    context.ensure()
    context.check(context.api.CreateShaderModule(context.handle, address(info), NULL, address(made)), "load a shader")
    return context.own(vk.OBJECT_TYPE_SHADER_MODULE, made, name)


def pipeline_cache(context: Context, data: bytes) -> Handle:
    info = vk.new_PipelineCacheCreateInfo()
    info.initialDataSize, info.pInitialData = len(data), cast(cython.p_char, data)
    made: uint64_t = 0
    context.ensure()
    result = context.api.CreatePipelineCache(context.handle, address(info), NULL, address(made))
    context.check(result, "make a pipeline cache")
    return context.own(vk.OBJECT_TYPE_PIPELINE_CACHE, made, None)


def pipeline_cache_data(cache: Handle) -> bytes:
    """What the cache holds, or nothing if the driver won't say."""
    context: Context = cache.context
    size: cython.size_t = 0
    with context:
        if context.api.GetPipelineCacheData(context.handle, cache.value, address(size), NULL):
            return b""
        data: bytearray = bytearray(size)
        result = context.api.GetPipelineCacheData(context.handle, cache.value, address(size), cast(cython.p_char, data))
        return b"" if result else bytes(data[:size])


@cython.cfunc
def _stage(stage: Stage, constants: pointer[vk.SpecializationInfo]) -> vk.PipelineShaderStageCreateInfo:
    entry: bytes = stage.entry
    entries: bytes = stage.constants
    values: bytes = stage.values
    constants.mapEntryCount = len(entries) // cython.sizeof(vk.SpecializationMapEntry)
    constants.pMapEntries = cast(pointer[vk.SpecializationMapEntry], cast(cython.p_char, entries))
    constants.dataSize, constants.pData = len(values), cast(cython.p_char, values)
    info = vk.new_PipelineShaderStageCreateInfo()
    info.stage, info.module, info.pName, info.pSpecializationInfo = stage.stage, stage.module.value, entry, constants
    return info


def compute_pipeline(
    cache: Handle,
    layout: PipelineLayout,
    stage: Stage,
    subgroup_size: uint32_t,
    full_subgroups: cython.bint,
    name: Text | None,
) -> Handle:
    """A `subgroup_size` of 0 leaves it to the driver."""
    context: Context = cache.context
    constants = vk.new_SpecializationInfo()
    info = vk.new_ComputePipelineCreateInfo()
    info.stage, info.layout = _stage(stage, address(constants)), layout.owned.value
    required = vk.new_PipelineShaderStageRequiredSubgroupSizeCreateInfo()
    if subgroup_size:
        required.requiredSubgroupSize, info.stage.pNext = subgroup_size, address(required)
    if full_subgroups:
        info.stage.flags = vk.PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
    made: uint64_t = 0
    with context:
        with cython.nogil:
            result = context.api.CreateComputePipelines(
                context.handle, cache.value, 1, address(info), NULL, address(made)
            )
        context.check(result, "compile a compute pipeline")
        return context.own(vk.OBJECT_TYPE_PIPELINE, made, name)


def ray_tracing_pipeline(
    cache: Handle,
    layout: PipelineLayout,
    stages: Sequence[Stage],
    groups: Sequence[Sequence[int | None]],
    depth: uint32_t,
    name: Text | None,
) -> Handle:
    """A group is the places in `stages` of its general, closest-hit, any-hit and intersection shaders, or None."""
    context: Context = cache.context
    memory: list[bytearray] = [
        bytearray(len(stages) * cython.sizeof(vk.PipelineShaderStageCreateInfo)),
        bytearray(len(stages) * cython.sizeof(vk.SpecializationInfo)),
        bytearray(len(groups) * cython.sizeof(vk.RayTracingShaderGroupCreateInfoKHR)),
    ]
    info = vk.new_RayTracingPipelineCreateInfoKHR()
    info.pStages = cast(pointer[vk.PipelineShaderStageCreateInfo], cast(cython.p_char, memory[0]))
    constants = cast(pointer[vk.SpecializationInfo], cast(cython.p_char, memory[1]))
    info.pGroups = cast(pointer[vk.RayTracingShaderGroupCreateInfoKHR], cast(cython.p_char, memory[2]))
    info.layout, info.maxPipelineRayRecursionDepth = layout.owned.value, depth
    for stage in stages:
        info.pStages[info.stageCount] = _stage(stage, constants + info.stageCount)
        info.stageCount += 1
    for places in groups:
        group = vk.new_RayTracingShaderGroupCreateInfoKHR()
        group.generalShader, group.closestHitShader, group.anyHitShader, group.intersectionShader = [
            0xFFFFFFFF if place is None else place for place in places
        ]
        group.type = vk.RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR
        if places[0] is not None:
            group.type = vk.RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR
        elif places[3] is not None:
            group.type = vk.RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR
        info.pGroups[info.groupCount] = group
        info.groupCount += 1
    made: uint64_t = 0
    with context:
        with cython.nogil:
            result = context.api.CreateRayTracingPipelinesKHR(
                context.handle, 0, cache.value, 1, address(info), NULL, address(made)
            )
        context.check(result, "compile a ray-tracing pipeline")
        return context.own(vk.OBJECT_TYPE_PIPELINE, made, name)


def group_handles(pipeline: Handle, count: uint32_t) -> bytes:
    """What stands for each shader group in a binding table."""
    context: Context = pipeline.context
    data: bytearray = bytearray(count * context.limits["shaderGroupHandleSize"])
    context.ensure()
    result = context.api.GetRayTracingShaderGroupHandlesKHR(
        context.handle, pipeline.value, 0, count, len(data), cast(cython.p_char, data)
    )
    context.check(result, "read a pipeline's shader groups")
    return bytes(data)


def graphics_pipeline(
    cache: Handle,
    layout: PipelineLayout,
    stages: Sequence[Stage],
    raster: Raster,
    targets: Targets,
    blends: Sequence[dict[str, int]],
    buffers: Sequence[dict[str, int]],
    attributes: Sequence[dict[str, int]],
    name: Text | None,
) -> Handle:
    """`blends`, `buffers` and `attributes` are dicts of the members of their Vulkan structs."""
    context: Context = cache.context
    info = vk.new_GraphicsPipelineCreateInfo()
    stage_infos = cython.declare(vk.PipelineShaderStageCreateInfo[5])
    constants = cython.declare(vk.SpecializationInfo[5])
    for stage in stages:
        stage_infos[info.stageCount] = _stage(stage, constants + info.stageCount)
        info.stageCount += 1

    buffer_infos = cython.declare(vk.VertexInputBindingDescription[32])
    attribute_infos = cython.declare(vk.VertexInputAttributeDescription[32])
    vertices = vk.new_PipelineVertexInputStateCreateInfo()
    for index in range(len(buffers)):
        buffer_infos[index] = buffers[index]
    for index in range(len(attributes)):
        attribute_infos[index] = attributes[index]
    vertices.vertexBindingDescriptionCount, vertices.pVertexBindingDescriptions = len(buffers), buffer_infos
    vertices.vertexAttributeDescriptionCount, vertices.pVertexAttributeDescriptions = len(attributes), attribute_infos
    assembly = vk.new_PipelineInputAssemblyStateCreateInfo()
    assembly.topology, assembly.primitiveRestartEnable = raster.topology, raster.restart
    patches = vk.new_PipelineTessellationStateCreateInfo()
    patches.patchControlPoints = raster.patch_points

    viewport = vk.new_PipelineViewportStateCreateInfo()
    viewport.viewportCount = viewport.scissorCount = 1
    changing = cython.declare(int32_t[2], [vk.DYNAMIC_STATE_VIEWPORT, vk.DYNAMIC_STATE_SCISSOR])
    dynamic = vk.new_PipelineDynamicStateCreateInfo()
    dynamic.dynamicStateCount, dynamic.pDynamicStates = 2, changing
    rasterization = _rasterization(raster)
    conservative = vk.new_PipelineRasterizationConservativeStateCreateInfoEXT()
    conservative.conservativeRasterizationMode = vk.CONSERVATIVE_RASTERIZATION_MODE_OVERESTIMATE_EXT
    rasterization.pNext = address(conservative) if raster.conservative else NULL
    multisample = vk.new_PipelineMultisampleStateCreateInfo()
    multisample.rasterizationSamples, multisample.alphaToCoverageEnable = targets.samples, raster.alpha_to_coverage
    multisample.sampleShadingEnable, multisample.minSampleShading = raster.sample_shading > 0, raster.sample_shading
    depth = _depth_stencil(raster)

    blend_infos = cython.declare(vk.PipelineColorBlendAttachmentState[8])
    formats = cython.declare(int32_t[8])
    for index in range(len(blends)):
        blend_infos[index], formats[index] = blends[index], targets.colors[index]
    blend = vk.new_PipelineColorBlendStateCreateInfo()
    blend.attachmentCount, blend.pAttachments, blend.blendConstants = len(blends), blend_infos, raster.blend_constant
    rendering = vk.new_PipelineRenderingCreateInfo()
    rendering.colorAttachmentCount, rendering.pColorAttachmentFormats = len(blends), formats
    rendering.depthAttachmentFormat, rendering.stencilAttachmentFormat = targets.depth, targets.stencil
    rendering.viewMask = targets.view_mask

    info.pNext, info.layout, info.pStages = address(rendering), layout.owned.value, stage_infos
    info.pVertexInputState, info.pInputAssemblyState = address(vertices), address(assembly)
    info.pTessellationState = address(patches) if patches.patchControlPoints else NULL
    info.pViewportState, info.pDynamicState = address(viewport), address(dynamic)
    info.pRasterizationState, info.pMultisampleState = address(rasterization), address(multisample)
    info.pDepthStencilState, info.pColorBlendState = address(depth), address(blend)
    made: uint64_t = 0
    with context:
        with cython.nogil:
            result = context.api.CreateGraphicsPipelines(
                context.handle, cache.value, 1, address(info), NULL, address(made)
            )
        context.check(result, "compile a graphics pipeline")
        return context.own(vk.OBJECT_TYPE_PIPELINE, made, name)


@cython.cfunc
def _rasterization(raster: Raster) -> vk.PipelineRasterizationStateCreateInfo:
    info = vk.new_PipelineRasterizationStateCreateInfo()
    info.cullMode, info.frontFace, info.lineWidth = raster.cull, raster.front_face, raster.line_width
    info.polygonMode, info.depthClampEnable = raster.polygon, raster.depth_clamp
    if raster.depth_bias is not None:
        info.depthBiasEnable = True
        info.depthBiasConstantFactor, info.depthBiasSlopeFactor, info.depthBiasClamp = raster.depth_bias
    return info


@cython.cfunc
def _depth_stencil(raster: Raster) -> vk.PipelineDepthStencilStateCreateInfo:
    info = vk.new_PipelineDepthStencilStateCreateInfo()
    if raster.depth_compare is not None:
        info.depthTestEnable = True
        info.depthWriteEnable, info.depthCompareOp = raster.depth_write, raster.depth_compare
    if raster.stencil is not None:
        info.stencilTestEnable = True
        info.front, info.back = raster.stencil
    return info


class SamplerState(NamedTuple):
    mag_filter: int
    min_filter: int
    mip_filter: int
    address: tuple[int, ...]
    anisotropy: float
    compare: int | None
    min_lod: float
    max_lod: float
    lod_bias: float
    border: int


def sampler(context: Context, state: SamplerState, name: Text | None) -> Handle:
    info = vk.new_SamplerCreateInfo()
    info.magFilter, info.minFilter, info.mipmapMode = state.mag_filter, state.min_filter, state.mip_filter
    info.addressModeU, info.addressModeV, info.addressModeW = state.address
    info.anisotropyEnable, info.maxAnisotropy = state.anisotropy > 1, state.anisotropy
    info.compareEnable, info.compareOp = state.compare is not None, state.compare or 0
    info.minLod, info.maxLod, info.mipLodBias = state.min_lod, state.max_lod, state.lod_bias
    info.borderColor = state.border
    made: uint64_t = 0
    context.ensure()
    context.check(context.api.CreateSampler(context.handle, address(info), NULL, address(made)), "make a sampler")
    return context.own(vk.OBJECT_TYPE_SAMPLER, made, name)
