"""Arrays, samplers, constants and Slang, from the shader to the result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pumice
from support import glsl
from support.mips import each_mip
from support.sampling import evaluated

SEPARATE = "layout(binding = 1) uniform texture2D image; layout(binding = 2) uniform sampler how;"
SEPARATE_SHADOW = SEPARATE.replace("sampler", "samplerShadow")
COMPARED = "vec4(textureLod(SHADOW, vec3(0.5, 0.5, 0.25 + 0.5 * i), 0))"


def test_an_array_of_textures_takes_views_and_pairs(gpu):
    ramps = [gpu.image(np.float16([[0, top]])) for top in (4, 8, 12)]
    textures = [ramps[0], (ramps[1], gpu.sampler("nearest")), ramps[2]]
    lookups = ", ".join(f"textureLod(t[{index}], vec2(0.625), 0).r" for index in range(3))
    seen = evaluated(gpu, "layout(binding = 1) uniform sampler2D t[3];", f"vec4({lookups}, 0)", t=textures)
    assert seen.tolist() == [[3, 8, 9, 0]]


def test_arrays_of_buffers_and_of_storage_images(gpu):
    declarations = "layout(binding = 0) buffer B { float v; } b[2]; layout(binding = 1, r32f) uniform image2D t[2];"
    body = "for (int i = 0; i < 2; i++) imageStore(t[i], ivec2(0), vec4(b[1 - i].v));"
    chain, buffers = gpu.image((2, 1), "r32_sfloat", mips=True), [gpu.buffer(np.float32([v])) for v in (5, 6)]
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(glsl.compute(declarations, body)).bind(b=buffers, t=each_mip(chain)), 1)
    assert [mip.read()[0, 0] for mip in each_mip(chain)] == [6, 5]


@pytest.mark.parametrize(("filter", "value"), [("linear", 3), ("nearest", 4)])
def test_a_separate_sampler(gpu, filter, value):
    resources = {"image": gpu.image(np.float16([[0, 4]])), "how": gpu.sampler(filter)}
    assert evaluated(gpu, SEPARATE, "textureLod(sampler2D(image, how), vec2(0.625), 0)", **resources)[0, 0] == value


def test_shadow_samplers_compare(gpu):
    depth, greater = gpu.image(np.float32([[0.5]]), "d32_sfloat"), gpu.sampler(compare="greater")
    combined = "layout(binding = 1) uniform sampler2DShadow t;", COMPARED.replace("SHADOW", "t"), 2
    separate = SEPARATE_SHADOW, COMPARED.replace("SHADOW", "sampler2DShadow(image, how)"), 2
    assert evaluated(gpu, *combined, t=depth)[:, 0].tolist() == [1, 0]
    assert evaluated(gpu, *combined, t=(depth, greater))[:, 0].tolist() == [0, 1]
    assert evaluated(gpu, *separate, image=depth, how=greater)[:, 0].tolist() == [0, 1]
    with pytest.raises(pumice.UsageError, match="made with compare="):
        evaluated(gpu, *separate, image=depth, how=gpu.sampler("nearest"))
    with pytest.raises(pumice.UsageError, match="compares depths"):
        evaluated(gpu, *combined, t=gpu.image((1, 1)))


def test_a_separate_linear_sampler_is_refused_for_integers(gpu):
    declarations, lookup = SEPARATE.replace("texture2D", "utexture2D"), "textureLod(usampler2D(image, how), vec2(0), 0)"
    with pytest.raises(pumice.UsageError, match="filter='nearest'"):
        evaluated(gpu, declarations, lookup, prefix="u", image=gpu.image((1, 1), "r8_uint"), how=gpu.sampler())


def test_atomics_on_an_image_and_a_texel_buffer(gpu):
    declarations = "layout(binding = 0, r32ui) uniform uimage2D a; layout(binding = 1, r32i) uniform iimageBuffer b;"
    pipeline = gpu.compute(glsl.compute(declarations, "imageAtomicAdd(a, ivec2(0), 1); imageAtomicAdd(b, 0, -1);", 8))
    image, buffer = gpu.image((1, 1), "r32_uint"), gpu.buffer((1,), dtype="i4")
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(a=image, b=buffer.view("r32_sint")), 3)
    assert (image.read().item(), buffer.read().item()) == (24, -24)


def test_constants_by_name_and_id_set_values_and_sizes(gpu):
    shader = """#version 450
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const float SCALE = 1;
        layout(constant_id = 2) const bool NEGATE = false;
        layout(constant_id = 3) const int OFFSET = 7;
        layout(binding = 0) buffer Values { float values[]; };
        void main() { uint i = gl_GlobalInvocationID.x; values[i] = (NEGATE ? -SCALE : SCALE) * i + OFFSET; }"""
    pipeline, values = gpu.compute(shader, constants={0: 3, "SCALE": 0.5, "NEGATE": True}), gpu.buffer((4,), dtype="f4")
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(Values=values), 1)
    assert (pipeline.local_size, values.read().tolist()) == ((3, 1, 1), [7, 6.5, 6, 0])
    with pytest.raises(pumice.UsageError, match="SCALE"):
        gpu.compute(shader, constants={"SCALES": 1})


def test_stages_share_bindings_by_name_whatever_their_numbers(gpu):
    vertex = glsl.stage(
        "layout(set = 2, binding = 0) uniform Frame { float z; } frame; layout(binding = 0) uniform sampler2D a;"
        "layout(constant_id = 0) const float GAIN = 1; layout(location = 0) out float v;",
        "v = GAIN * texelFetch(a, ivec2(0), 0).r;"
        "gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, frame.z, 1);",
    )
    fragment = glsl.fragment(
        "layout(binding = 5) uniform Frame { float z; } frame; layout(binding = 0) uniform sampler2D b;"
        "layout(constant_id = 4) const float GAIN = 1; layout(location = 0) in float v;",
        "vec4(v, texelFetch(b, ivec2(0), 0).r, frame.z, GAIN)",
    )
    images = {name: gpu.image(np.float32([[value]])) for name, value in (("a", 2), ("b", 3))}
    target = gpu.image((1, 1), "r32g32b32a32_sfloat")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.uniforms(frame=0.5)
        p.draw(gpu.graphics(vertex, fragment, constants={"GAIN": 4}).bind(**images), 3)
    assert_allclose(target.read().ravel(), [8, 3, 0.5, 4], rtol=1e-6)


SLANG = """
struct Camera { float2x2 matrix; };
ConstantBuffer<Camera> camera;
Texture2D<float> albedo;
SamplerState how;
RWStructuredBuffer<float2> corners;

[shader("compute")] [numthreads(3, 1, 1)]
void make(uint id : SV_DispatchThreadID, uniform float scale) { corners[id] = float2(id & 1, id >> 1) * scale - 1; }
[shader("vertex")] float4 place(float2 corner) : SV_Position { return float4(corner, 0, 1); }
[shader("fragment")] float2 paint() : SV_Target { return mul(camera.matrix, float2(albedo.Sample(how, 0.5), 1)); }
"""


def test_one_slang_file_serves_every_stage(gpu, tmp_path):
    (path := tmp_path / "all.slang").write_text(SLANG)
    corners, target = gpu.buffer((3, 2), dtype="f4"), gpu.image((2, 2), "r32g32_sfloat")
    matrix = np.float32([[1, 2], [3, 4]])
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(path).bind(corners=corners), 1, push={"scale": 4})
        with cmd.render(target) as p:
            p.uniforms(camera={"matrix": matrix})
            bindings = gpu.graphics(path, path).bind(albedo=gpu.image(np.float16([[10]])), how=gpu.sampler())
            p.draw(bindings, 3, vertices=corners)
    assert (target.read() == matrix @ [10, 1]).all()


def test_storage_is_read_in_stages_that_the_device_forbids_to_write(simulated):
    simulated.hide("vertexPipelineStoresAndAtomics", "fragmentStoresAndAtomics")
    gpu = simulated.device()
    declarations = "layout(binding = 0) buffer B { vec2 at[]; }; layout(binding = 1, r32f) uniform image2D t;"
    pipeline = gpu.graphics(
        glsl.stage(declarations, "gl_Position = vec4(at[gl_VertexIndex], 0, 1);"),
        glsl.fragment(declarations, "imageLoad(t, ivec2(0))"),
    )
    bindings = pipeline.bind(B=gpu.buffer(np.float32([[-1, -1], [3, -1], [-1, 3]])), t=gpu.image(np.float32([[7]])))
    target = gpu.image((1, 1), "r32_sfloat")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(bindings, 3)
    assert target.read() == 7
