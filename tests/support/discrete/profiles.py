"""What other people's GPUs say of themselves, where that is less than lavapipe does. See README.md for the keys."""

DEVICE_LOCAL, VISIBLE, COHERENT, CACHED = 0x1, 0x2, 0x4, 0x8  # VkMemoryPropertyFlagBits
BLEND, FILTER, EVERYTHING = 0x100, 0x1000, (1 << 64) - 1  # VkFormatFeatureFlagBits2
INTEGRATED = 1  # VkPhysicalDeviceType
TESS_CONTROL, FRAGMENT, COMPUTE = 0x2, 0x10, 0x20  # VkShaderStageFlagBits
MIB, GIB = 1 << 20, 1 << 30

# VkFormat
RGB8, RGB16, FLOAT32 = range(23, 37), range(84, 91), (100, 103, 106, 109)
X8_D24, D16_S8, D24_S8, D32_S8 = 125, 128, 129, 130


def each(names, value):
    return dict.fromkeys(names.split(), value)


def formats_without(features, *formats):
    return {f"format{format}": features for format in formats}


def memory(heaps, types):
    """Heaps are sizes, of which the first is device-local, and types are (flags, heap)."""
    counts = {"heaps": len(heaps), "types": len(types)}
    sizes = {f"heap{index}": size for index, size in enumerate(heaps)}
    return counts | sizes | {f"type{index}": flags | heap << 16 for index, (flags, heap) in enumerate(types)}


_NO_MATRICES = each("VK_KHR_cooperative_matrix VK_NV_cooperative_matrix2", 0)
_AMD_TYPES = [(DEVICE_LOCAL, 0), (VISIBLE | COHERENT, 1), (DEVICE_LOCAL | VISIBLE | COHERENT, 2)]
_AMD_TYPES += [(VISIBLE | COHERENT | CACHED, 1)]
_AMD = (
    _NO_MATRICES
    | each("shaderBufferFloat32AtomicAdd shaderImageFloat32AtomicAdd sparseImageFloat32AtomicAdd", 0)
    | formats_without(EVERYTHING, X8_D24, D24_S8, *RGB8, *RGB16)
    | {"transferGranularity": 16, "imagesAnywhere": 1}
)

PROFILES = {
    # A Radeon RX 6000 with Mesa's RADV, and no resizable BAR
    "rdna2": _AMD | memory([4 * GIB, 8 * GIB, 256 * MIB], _AMD_TYPES),
    # A Ryzen laptop on Windows, which calls only a small carve-out device-local
    "laptop": _AMD
    | memory([256 * MIB, 8 * GIB, 256 * MIB], _AMD_TYPES)
    | each("maxBufferSize maxMemoryAllocationSize", 2 * GIB)
    | each("VK_KHR_external_memory_fd VK_KHR_external_semaphore_fd VK_EXT_swapchain_maintenance1", 0)
    | {"deviceType": INTEGRATED},
    # Apple silicon
    "moltenvk": _NO_MATRICES
    | memory([8 * GIB], [(DEVICE_LOCAL, 0), (DEVICE_LOCAL | VISIBLE | COHERENT | CACHED, 0)])
    | each("geometryShader multiviewGeometryShader shaderFloat64 shaderCullDistance wideLines logicOp", 0)
    | each("pipelineStatisticsQuery drawIndirectCount shaderStorageImageMultisample robustBufferAccess2", 0)
    | each("shaderBufferInt64Atomics shaderSharedInt64Atomics VK_EXT_shader_image_atomic_int64", 0)
    | each("shaderImageFloat32AtomicAdd sparseImageFloat32AtomicAdd VK_EXT_shader_atomic_float2", 0)
    | each("VK_KHR_external_memory_fd VK_KHR_external_semaphore_fd VK_KHR_shader_clock", 0)
    | each("VK_KHR_portability_subset constantAlphaColorBlendFactors events imageViewFormatReinterpretation", 1)
    | each("imageViewFormatSwizzle multisampleArrayImage mutableComparisonSamplers separateStencilMaskRef", 1)
    | each("shaderSampleRateInterpolationFunctions triangleFans vertexAttributeAccessBeyondStride", 1)
    | formats_without(EVERYTHING, X8_D24, D16_S8, D24_S8, *RGB8, *RGB16)
    | {"deviceType": INTEGRATED, "families": 1, "minVertexInputBindingStrideAlignment": 4}
    | {"subgroupSupportedStages": TESS_CONTROL | FRAGMENT | COMPUTE, "maxPerStageDescriptorSamplers": 16}
    | {"maxPerStageDescriptorStorageImages": 8, "maxPerStageDescriptorStorageBuffers": 31},
    # A Raspberry Pi 4 with Mesa's V3DV
    "pi": _NO_MATRICES
    | memory([2 * GIB], [(DEVICE_LOCAL | VISIBLE | COHERENT, 0)])
    | each("tessellationShader multiviewTessellationShader multiDrawIndirect drawIndirectCount depthClamp", 0)
    | each("textureCompressionBC fullDrawIndexUint32 pipelineStatisticsQuery shaderStorageImageMultisample", 0)
    | each("shaderCullDistance shaderFloat16 shaderFloat64 shaderInt8 shaderInt16 shaderInt64 shaderDrawParameters", 0)
    | each("shaderBufferInt64Atomics shaderSharedInt64Atomics VK_EXT_shader_image_atomic_int64", 0)
    | each("VK_EXT_shader_atomic_float VK_EXT_shader_atomic_float2 VK_KHR_shader_clock", 0)
    | each("scalarBlockLayout robustBufferAccess2 storageInputOutput16 variablePointers runtimeDescriptorArray", 0)
    | each("descriptorIndexing VK_EXT_mesh_shader VK_KHR_acceleration_structure", 0)
    | each("shaderSampledImageArrayDynamicIndexing shaderStorageBufferArrayDynamicIndexing", 0)
    | each(
        "maxImageDimension1D maxImageDimension2D maxImageDimensionCube maxFramebufferWidth maxFramebufferHeight", 4096
    )
    | each("maxPerStageDescriptorSampledImages maxPerStageDescriptorSamplers maxPerStageDescriptorUniformBuffers", 16)
    | each("maxVertexInputAttributes maxVertexInputBindings", 16)
    | each("maxVertexOutputComponents maxFragmentInputComponents maxGeometryOutputComponents", 64)
    | each("maxPerStageDescriptorStorageBuffers maxDescriptorSetUniformBuffersDynamic", 8)
    | each("maxPerStageDescriptorStorageImages maxColorAttachments maxFragmentOutputAttachments", 4)
    | each("maxBufferSize maxMemoryAllocationSize", GIB)
    | each("framebufferColorSampleCounts framebufferDepthSampleCounts framebufferStencilSampleCounts", 1 | 4)
    | formats_without(FILTER | BLEND, *FLOAT32)
    | formats_without(EVERYTHING, D16_S8, D32_S8, *RGB8, *RGB16)
    | {"deviceType": INTEGRATED, "families": 1, "subgroupSupportedOperations": 1, "maxDrawIndirectCount": 1}
    | {"maxComputeWorkGroupInvocations": 256, "maxComputeSharedMemorySize": 16384},
}
