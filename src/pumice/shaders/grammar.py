"""The numbers of the SPIR-V specification that reflection needs."""

import re
from typing import Final

MAGIC = 0x07230203


class Op:
    """Plain ints, since an enum's members cost several times as much to compare."""

    SOURCE: Final = 3
    NAME: Final = 5
    MEMBER_NAME: Final = 6
    EXTENSION: Final = 10
    EXT_INST_IMPORT: Final = 11
    EXT_INST: Final = 12
    MEMORY_MODEL: Final = 14
    ENTRY_POINT: Final = 15
    EXECUTION_MODE: Final = 16
    CAPABILITY: Final = 17
    TYPE_BOOL: Final = 20
    TYPE_INT: Final = 21
    TYPE_FLOAT: Final = 22
    TYPE_VECTOR: Final = 23
    TYPE_MATRIX: Final = 24
    TYPE_IMAGE: Final = 25
    TYPE_SAMPLER: Final = 26
    TYPE_SAMPLED_IMAGE: Final = 27
    TYPE_ARRAY: Final = 28
    TYPE_RUNTIME_ARRAY: Final = 29
    TYPE_STRUCT: Final = 30
    TYPE_POINTER: Final = 32
    TYPE_FORWARD_POINTER: Final = 39
    CONSTANT_TRUE: Final = 41
    CONSTANT: Final = 43
    CONSTANT_COMPOSITE: Final = 44
    SPEC_CONSTANT_TRUE: Final = 48
    SPEC_CONSTANT_FALSE: Final = 49
    SPEC_CONSTANT: Final = 50
    SPEC_CONSTANT_COMPOSITE: Final = 51
    SPEC_CONSTANT_OP: Final = 52
    FUNCTION: Final = 54
    FUNCTION_PARAMETER: Final = 55
    FUNCTION_END: Final = 56
    FUNCTION_CALL: Final = 57
    VARIABLE: Final = 59
    LOAD: Final = 61
    STORE: Final = 62
    ACCESS_CHAIN: Final = 65
    IN_BOUNDS_ACCESS_CHAIN: Final = 66
    DECORATE: Final = 71
    MEMBER_DECORATE: Final = 72
    DECORATION_GROUP: Final = 73
    COMPOSITE_EXTRACT: Final = 81
    LABEL: Final = 248
    RETURN_VALUE: Final = 254
    EXECUTION_MODE_ID: Final = 331


class Decoration:
    SPEC_ID: Final = 1
    BLOCK: Final = 2
    BUFFER_BLOCK: Final = 3
    ROW_MAJOR: Final = 4
    ARRAY_STRIDE: Final = 6
    MATRIX_STRIDE: Final = 7
    BUILT_IN: Final = 11
    PATCH: Final = 15
    NON_WRITABLE: Final = 24
    LOCATION: Final = 30
    COMPONENT: Final = 31
    BINDING: Final = 33
    DESCRIPTOR_SET: Final = 34
    OFFSET: Final = 35
    PER_VERTEX: Final = 5285


class Storage:
    UNIFORM_CONSTANT: Final = 0
    INPUT: Final = 1
    UNIFORM: Final = 2
    OUTPUT: Final = 3
    WORKGROUP: Final = 4
    PRIVATE: Final = 6
    PUSH_CONSTANT: Final = 9
    STORAGE_BUFFER: Final = 12


STAGES = ("vertex", "tess_control", "tess_evaluation", "geometry", "fragment", "compute")  # by execution model

# The operands that an instruction must have, and its opcodes. T is the result's type, R the result, i an id,
# l a literal, and * any number of further ids.
_SHAPES = {
    "": "0 56 218 219 252 253 255 317 4416 5364 5365 5380",
    "l": "2 4 10 17 330",
    "ll": "3 14",
    "lil": "15",
    "i": "220 221 249 254",
    "il": "5 16 39 71 247 331 332 5632",
    "ill": "6 8 72 5633",
    "ii": "62 63 225 251",
    "iil": "246",
    "iii": "64 99 224 250",
    "iiii": "228",
    "R": "19 20 26 73 248",
    "Rl": "7 11 22",
    "Rll": "21",
    "Rli": "32",
    "Ri": "27 29",
    "Ril": "23 24",
    "Rii": "28",
    "Rillllll": "25",
    "R*": "30",
    "Ri*": "33",
    "TR": "1 41 42 46 48 49 55 5381",
    "TRl": "43 50 52",
    "TRl*": "59",
    "TRli": "54",
    "TR*": "44 51 80 245",
    "TRi": "61 83 84 100 104 106 107 109-117 120 124 126 127 154-157 168 200 204 205 207-215 316 333 400",
    "TRi*": "57 65-67 70",
    "TRil": "68 81",
    "TRil*": "12",
    "TRii": "77 79 82 86-88 91 92 95 98 103 105 128-152 164-167 170-191 194-199 305 306 313 320 334-336 401-403",
    "TRiii": "60 78 89 90 93 94 96 97 169 202 203 227 232 233 307 308 314 315",
    "TRiiii": "201 229 234-242 5614 5615 6035",
    "TRiiiiii": "230",
}


def opcodes(text: str) -> frozenset[int]:
    """The numbers in a list like "1 4-7"."""
    spans = [span.split("-") for span in text.split()]
    return frozenset(opcode for span in spans for opcode in range(int(span[0]), int(span[-1]) + 1))


def _places(shape: str) -> tuple[int, int | None, list[slice]]:
    """The least number of operands, which of them is the result, and which name other ids."""
    runs = [slice(run.start(), None if "*" in run[0] else run.end()) for run in re.finditer(r"[TRi*]+", shape)]
    return len(shape.rstrip("*")), shape.index("R") if "R" in shape else None, runs


OPERANDS = {opcode: _places(shape) for shape, text in _SHAPES.items() for opcode in opcodes(text)}

IMAGE_FORMATS = (
    None, "r32g32b32a32_sfloat", "r16g16b16a16_sfloat", "r32_sfloat", "r8g8b8a8_unorm", "r8g8b8a8_snorm",
    "r32g32_sfloat", "r16g16_sfloat", "b10g11r11_ufloat_pack32", "r16_sfloat", "r16g16b16a16_unorm",
    "a2b10g10r10_unorm_pack32", "r16g16_unorm", "r8g8_unorm", "r16_unorm", "r8_unorm", "r16g16b16a16_snorm",
    "r16g16_snorm", "r8g8_snorm", "r16_snorm", "r8_snorm", "r32g32b32a32_sint", "r16g16b16a16_sint", "r8g8b8a8_sint",
    "r32_sint", "r32g32_sint", "r16g16_sint", "r8g8_sint", "r16_sint", "r8_sint", "r32g32b32a32_uint",
    "r16g16b16a16_uint", "r8g8b8a8_uint", "r32_uint", "a2b10g10r10_uint_pack32", "r32g32_uint", "r16g16_uint",
    "r8g8_uint", "r16_uint", "r8_uint", "r64_uint", "r64_sint",
)  # fmt: skip

# The core, KHR and EXT capabilities that Vulkan can allow, as its registry spells them.
CAPABILITIES = {
    0: "Matrix", 1: "Shader", 2: "Geometry", 3: "Tessellation", 9: "Float16", 10: "Float64", 11: "Int64",
    12: "Int64Atomics", 22: "Int16", 23: "TessellationPointSize", 24: "GeometryPointSize", 25: "ImageGatherExtended",
    27: "StorageImageMultisample", 28: "UniformBufferArrayDynamicIndexing", 29: "SampledImageArrayDynamicIndexing",
    30: "StorageBufferArrayDynamicIndexing", 31: "StorageImageArrayDynamicIndexing", 32: "ClipDistance",
    33: "CullDistance", 34: "ImageCubeArray", 35: "SampleRateShading", 39: "Int8", 40: "InputAttachment",
    41: "SparseResidency", 42: "MinLod", 43: "Sampled1D", 44: "Image1D", 45: "SampledCubeArray", 46: "SampledBuffer",
    47: "ImageBuffer", 48: "ImageMSArray", 49: "StorageImageExtendedFormats", 50: "ImageQuery", 51: "DerivativeControl",
    52: "InterpolationFunction", 53: "TransformFeedback", 54: "GeometryStreams", 55: "StorageImageReadWithoutFormat",
    56: "StorageImageWriteWithoutFormat", 57: "MultiViewport", 61: "GroupNonUniform", 62: "GroupNonUniformVote",
    63: "GroupNonUniformArithmetic", 64: "GroupNonUniformBallot", 65: "GroupNonUniformShuffle",
    66: "GroupNonUniformShuffleRelative", 67: "GroupNonUniformClustered", 68: "GroupNonUniformQuad", 69: "ShaderLayer",
    70: "ShaderViewportIndex", 4166: "TileImageColorReadAccessEXT", 4167: "TileImageDepthReadAccessEXT",
    4168: "TileImageStencilReadAccessEXT", 4212: "Float8EXT", 4213: "Float8CooperativeMatrixEXT",
    4422: "FragmentShadingRateKHR", 4423: "SubgroupBallotKHR", 4427: "DrawParameters",
    4428: "WorkgroupMemoryExplicitLayoutKHR", 4429: "WorkgroupMemoryExplicitLayout8BitAccessKHR",
    4430: "WorkgroupMemoryExplicitLayout16BitAccessKHR", 4431: "SubgroupVoteKHR", 4433: "StorageBuffer16BitAccess",
    4434: "UniformAndStorageBuffer16BitAccess", 4435: "StoragePushConstant16", 4436: "StorageInputOutput16",
    4437: "DeviceGroup", 4439: "MultiView", 4441: "VariablePointersStorageBuffer", 4442: "VariablePointers",
    4447: "SampleMaskPostDepthCoverage", 4448: "StorageBuffer8BitAccess", 4449: "UniformAndStorageBuffer8BitAccess",
    4450: "StoragePushConstant8", 4464: "DenormPreserve", 4465: "DenormFlushToZero", 4466: "SignedZeroInfNanPreserve",
    4467: "RoundingModeRTE", 4468: "RoundingModeRTZ", 4472: "RayQueryKHR", 4473: "UntypedPointersKHR",
    4478: "RayTraversalPrimitiveCullingKHR", 4479: "RayTracingKHR", 5013: "StencilExportEXT", 5016: "Int64ImageEXT",
    5055: "ShaderClockKHR", 5087: "QuadControlKHR", 5116: "BFloat16TypeKHR", 5117: "BFloat16DotProductKHR",
    5118: "BFloat16CooperativeMatrixKHR", 5120: "AbortKHR", 5128: "DescriptorHeapEXT", 5146: "ConstantDataKHR",
    5254: "ShaderViewportIndexLayerEXT", 5265: "FragmentFullyCoveredEXT", 5283: "MeshShadingEXT",
    5284: "FragmentBarycentricKHR", 5288: "ComputeDerivativeGroupQuadsKHR", 5291: "FragmentDensityEXT",
    5297: "GroupNonUniformPartitionedEXT", 5301: "ShaderNonUniform", 5302: "RuntimeDescriptorArray",
    5303: "InputAttachmentArrayDynamicIndexing", 5304: "UniformTexelBufferArrayDynamicIndexing",
    5305: "StorageTexelBufferArrayDynamicIndexing", 5306: "UniformBufferArrayNonUniformIndexing",
    5307: "SampledImageArrayNonUniformIndexing", 5308: "StorageBufferArrayNonUniformIndexing",
    5309: "StorageImageArrayNonUniformIndexing", 5310: "InputAttachmentArrayNonUniformIndexing",
    5311: "UniformTexelBufferArrayNonUniformIndexing", 5312: "StorageTexelBufferArrayNonUniformIndexing",
    5336: "RayTracingPositionFetchKHR", 5345: "VulkanMemoryModel", 5346: "VulkanMemoryModelDeviceScope",
    5347: "PhysicalStorageBufferAddresses", 5350: "ComputeDerivativeGroupLinearKHR",
    5363: "FragmentShaderSampleInterlockEXT", 5372: "FragmentShaderShadingRateInterlockEXT",
    5378: "FragmentShaderPixelInterlockEXT", 5379: "DemoteToHelperInvocation", 5388: "ShaderInvocationReorderEXT",
    5391: "RayQueryPositionFetchKHR", 5425: "LongVectorEXT", 5426: "Shader64BitIndexingEXT",
    5612: "AtomicFloat32MinMaxEXT", 5613: "AtomicFloat64MinMaxEXT", 5616: "AtomicFloat16MinMaxEXT",
    5629: "ExpectAssumeKHR", 6016: "DotProductInputAll", 6017: "DotProductInput4x8Bit",
    6018: "DotProductInput4x8BitPacked", 6019: "DotProduct", 6020: "RayCullMaskKHR", 6022: "CooperativeMatrixKHR",
    6024: "ReplicatedCompositesEXT", 6026: "GroupNonUniformRotateKHR", 6029: "FloatControls2", 6030: "FMAKHR",
    6033: "AtomicFloat32AddEXT", 6034: "AtomicFloat64AddEXT", 6095: "AtomicFloat16AddEXT",
}  # fmt: skip
