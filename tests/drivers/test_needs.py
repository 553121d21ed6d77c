"""A shader runs where the device has what it needs, and is refused by name where it doesn't."""

import numpy as np
import pytest

import pumice
from pumice.vulkan import features
from support import glsl


def using(extensions, shader):
    lines = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    return shader.replace("#version 450\n", f"#version 460\n{lines}")


def compute(extensions, declarations, body, local_size=1):
    return {"compute": using(extensions, glsl.compute(declarations, body, local_size))}


def fragment(extensions, declarations, color):
    return {"vertex": glsl.FULL_SCREEN, "fragment": using(extensions, glsl.fragment(declarations, color))}


def varyings(count):
    vertex = glsl.stage(f"layout(location = 0) out vec4 v[{count}];", f"v[{count - 1}] = gl_Position = vec4(0);")
    return {"vertex": vertex, "fragment": glsl.fragment(f"layout(location = 0) in vec4 v[{count}];", "v[0]")}


def geometry(layout):
    declarations = f"layout(triangles, invocations = 4) in; layout(triangle_strip, {layout}) out;"
    return {"vertex": glsl.FULL_SCREEN, "geometry": glsl.stage(declarations, "gl_Position = vec4(0); EmitVertex();")}


def scalar(members, use):
    block = f"struct P {{ float a; vec2 b; }}; layout(scalar) buffer B {{ {members} }};"
    return compute("EXT_scalar_block_layout", block, f"{use} = 1;")


def float_controls(*modes):
    declared = "".join(
        f'spirv_execution_mode(capabilities = [{mode + 5}], extensions = ["SPV_KHR_float_controls"], {mode}, {bits});'
        for mode, bits in modes
    )
    return compute("EXT_spirv_intrinsics", f"{declared} buffer B {{ float x; }};", "x += 1;")


def matrices(size=8, a="float16_t", c="float", local_size=8):
    types = [(a, "A"), (a, "B"), (c, "Accumulator")]
    a, b, c = (f"coopmat<{type}, gl_ScopeSubgroup, {size}, {size}, gl_MatrixUse{use}>" for type, use in types)
    body = f"""{a} a = {a}(2); {b} b = {b}(3); {c} c = coopMatMulAdd(a, b, {c}(1));
        coopMatStore(c, product, 0, {size}, gl_CooperativeMatrixLayoutRowMajor);"""
    extensions = "KHR_cooperative_matrix KHR_memory_scope_semantics EXT_shader_explicit_arithmetic_types"
    return compute(extensions, f"buffer Out {{ {types[2][0]} product[]; }};", body, local_size)


def build(gpu, shaders):
    """As far as the driver's compiler, so that the validation layer has seen it."""
    if "compute" in shaders:
        return gpu.compute(shaders["compute"])
    with gpu.commands() as cmd, cmd.render(gpu.image((1, 1))) as p:
        return p.draw(gpu.graphics(**shaders), 3)


FLOATS = "EXT_shader_atomic_float EXT_shader_atomic_float2 KHR_memory_scope_semantics"
LONGS = "EXT_shader_atomic_int64 EXT_shader_explicit_arithmetic_types_int64 EXT_shader_image_int64"
CLOCKS = "ARB_shader_clock EXT_shader_realtime_clock"
WORD, TEXTURE = "buffer B { uint word; };", "uniform sampler2D t; buffer B { vec4 texel; };"
PRESERVE, RTE, RTZ = 4461, 4462, 4463  # the execution modes SignedZeroInfNanPreserve and RoundingMode*

# By what the error must name: the shaders, and the value at which the device no longer has enough.
CASES = [
    ("shaderBufferFloat32AtomicAdd", compute(FLOATS, "buffer B { float x; };", "atomicAdd(x, 1.0);"), 0),
    ("shaderSharedFloat32AtomicAdd", compute(FLOATS, "shared float x;", "atomicAdd(x, 1.0);"), 0),
    (
        "shaderImageFloat32AtomicAdd",
        compute(FLOATS, "layout(r32f) uniform image2D i;", "imageAtomicAdd(i, ivec2(0), 1.0);"),
        0,
    ),
    ("shaderBufferFloat32AtomicMinMax", compute(FLOATS, "buffer B { float x; };", "atomicMax(x, 1.0);"), 0),
    ("shaderSharedFloat32Atomics", compute(FLOATS, "shared float x;", "atomicExchange(x, 1.0);"), 0),
    (
        "shaderBufferFloat32Atomics",
        compute(FLOATS, "buffer B { float x; };", "atomicStore(x, 1.0, gl_ScopeDevice, 0, 0);"),
        0,
    ),
    ("shaderBufferInt64Atomics", compute(LONGS, "buffer B { uint64_t x; };", "atomicAdd(x, 1ul);"), 0),
    ("shaderSharedInt64Atomics", compute(LONGS, "shared uint64_t x;", "atomicMin(x, 1ul);"), 0),
    ("shaderFloat64", compute("", "buffer B { double x; };", "x += 1;"), 0),
    ("shaderSubgroupClock", compute(CLOCKS, WORD, "word = clock2x32ARB().x;"), 0),
    ("shaderDeviceClock", compute(CLOCKS, WORD, "word = clockRealtime2x32EXT().x;"), 0),
    ("shaderSubgroupRotate", compute("KHR_shader_subgroup_rotate", WORD, "word = subgroupRotate(word, 1);"), 0),
    (
        "shaderSubgroupRotateClustered",
        compute("KHR_shader_subgroup_rotate", WORD, "word = subgroupClusteredRotate(word, 1, 4);"),
        0,
    ),
    ("subgroupSupportedStages", fragment("KHR_shader_subgroup_arithmetic", "", "subgroupAdd(gl_FragCoord)"), 0x20),
    ("shaderSignedZeroInfNanPreserveFloat32", float_controls((PRESERVE, 32)), 0),
    ("shaderRoundingModeRTEFloat16", float_controls((RTE, 16)), 0),
    ("scalarBlockLayout", scalar("vec3 v[];", "v[1].x"), 0),
    ("scalarBlockLayout", scalar("vec2 a; vec3 b;", "b.x"), 0),
    ("scalarBlockLayout", scalar("mat3 m;", "m[1].x"), 0),
    ("scalarBlockLayout", scalar("P p[2];", "p[1].a"), 0),
    ("maxVertexOutputComponents", varyings(20), 64),
    ("maxFragmentInputComponents", varyings(17), 64),
    ("maxGeometryOutputVertices", geometry("max_vertices = 100"), 99),
    ("maxGeometryShaderInvocations", geometry("max_vertices = 3"), 3),
    ("maxClipDistances", {"vertex": glsl.stage("", "gl_ClipDistance[5] = 1; gl_Position = vec4(0);")}, 5),
    ("maxTexelGatherOffset", compute("", TEXTURE, "texel = textureGatherOffset(t, vec2(0), ivec2(0, 8));"), 7),
    ("maxTexelOffset", compute("", TEXTURE, "texel = textureLodOffset(t, vec2(0), 0, ivec2(7, -8));"), 6),
    ("cooperativeMatrix", matrices(), 0),
    ("cooperativeMatrixSupportedStages", matrices(), 0x10),
]


@pytest.mark.parametrize(("name", "shaders", "lacking"), CASES, ids=[case[0] for case in CASES])
def test_only_the_one_thing_that_is_lacking_refuses_a_shader(simulated, name, shaders, lacking):
    build(simulated.device(), shaders)
    simulated.report(**{name: lacking})
    with pytest.raises(pumice.UnsupportedError) as refusal:
        build(simulated.device(), shaders)
    assert str(refusal.value).count(name) == 1


@pytest.mark.parametrize(("independence", "other_width"), [(2, 32), (0, 64)])  # none, and 32 bits only
def test_rounding_may_differ_between_widths_only_if_the_device_says_so(simulated, independence, other_width):
    simulated.report(shaderRoundingModeRTZFloat16=True, roundingModeIndependence=independence)
    with pytest.raises(pumice.UnsupportedError, match="roundingModeIndependence"):
        build(simulated.device(), float_controls((RTZ, 16), (RTE, other_width)))


def test_what_stays_within_a_small_device_is_accepted(simulated):
    simulated.report("pi")
    gpu = simulated.device()
    for shaders in varyings(14), scalar("float a; vec3 b; vec4 c[2]; mat4 m;", "a"), scalar("vec3 a; float b;", "b"):
        build(gpu, shaders)


def test_a_sibling_feature_does_not_stand_in(simulated):
    simulated.report("rdna2")
    gpu = simulated.device()
    total = gpu.buffer(np.zeros(1, np.float32))
    body = "x = 0; barrier(); atomicAdd(x, 0.5); barrier(); total = x;"
    pipeline = build(gpu, compute(FLOATS, "shared float x; buffer B { float total; };", body, 16))
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(B=total), 1)
    assert total.read().tolist() == [8]
    with pytest.raises(pumice.UnsupportedError, match=r"in a buffer\. That needs shaderBufferFloat32AtomicAdd"):
        build(gpu, CASES[0][1])


@pytest.mark.parametrize(("a", "c", "dtype"), [("float16_t", "float", "f4"), ("int8_t", "int", "i4")])
def test_cooperative_matrices_multiply(simulated, a, c, dtype):
    gpu = simulated.device()
    product = gpu.buffer((8, 8), dtype=dtype)
    with gpu.commands() as cmd:
        cmd.dispatch(build(gpu, matrices(a=a, c=c)).bind(Out=product), 1)
    assert (product.read() == 8 * 2 * 3 + 1).all()


@pytest.mark.parametrize(
    ("shaders", "words"),
    [
        (matrices(size=12), "12×12×12 product.* 8×8×8 of float16 → float32"),
        (matrices(a="float"), "product of float32 × float32"),
        (matrices(a="int8_t", c="float"), "product of int8 × int8 \\+ float32"),
        (matrices(local_size=12), "local_size_x of 12.*minSubgroupSize of 8"),
    ],
)
def test_matrices_must_be_of_a_kind_that_the_device_lists(simulated, shaders, words):
    with pytest.raises(pumice.UnsupportedError, match=words):
        build(simulated.device(), shaders)


def test_a_capability_that_pumice_leaves_off_is_not_blamed_on_the_device(gpu):
    vertex = glsl.stage("layout(xfb_buffer = 0, xfb_offset = 0, location = 0) out vec4 v;", "v = vec4(1);")
    with pytest.raises(pumice.UnsupportedError, match="uses TransformFeedback, which Pumice doesn't support"):
        gpu.graphics(vertex)


def test_the_limits_have_the_range_of_subgroup_sizes(gpu):
    limits = gpu.adapter.limits
    assert 1 <= limits["minSubgroupSize"] <= limits["subgroupSize"] <= limits["maxSubgroupSize"]


def test_an_extension_is_enabled_only_with_what_it_depends_on():
    offered = {"VK_KHR_swapchain", "VK_EXT_swapchain_maintenance1", "VK_EXT_shader_atomic_float2", "VK_KHR_video_queue"}
    assert features.device_extensions(offered, set()) == set()
    assert features.device_extensions(offered, {"VK_KHR_surface"}) == {"VK_KHR_swapchain"}
    offered.add("VK_EXT_shader_atomic_float")
    assert offered - features.device_extensions(offered, features.INSTANCE_EXTENSIONS) == {"VK_KHR_video_queue"}


def test_robustness_comes_before_updates_after_bind(simulated):
    simulated.report(robustBufferAccessUpdateAfterBind=False)
    enabled = simulated.device().handles.features
    assert "robustBufferAccess" in enabled and "descriptorBindingStorageBufferUpdateAfterBind" not in enabled
