import struct
import subprocess
from dataclasses import astuple

import numpy as np
import pytest

from pumice import formats
from pumice._feature_table import SPIRV
from pumice.errors import ShaderError, UnsupportedError, UsageError
from pumice.shaders import grammar
from pumice.shaders.compiler import load


def glsl(source, stage="compute", **options):
    return load("#version 460\n" + source, stage, **options)


def tool(*command, code):
    return subprocess.run([*command, "-", "-o", "-"], input=code, capture_output=True, check=True).stdout


def uses(module):
    flags = ("used", "reads", "writes", "atomic", "filtered", "compare")
    return {r.name: " ".join(flag for flag in flags if getattr(r, flag)) for r in module.resources}


USES = """
    buffer Idle { float idle; };
    buffer In { float source[]; };
    buffer Out { float sink[]; };
    buffer Both { float both; };
    buffer Counter { uint counter; };
    buffer Sized { float sized[]; };
    buffer Dead { float dead; };
    uniform sampler2D sampled, fetched, measured, passed;
    uniform sampler2DShadow shadow;
    uniform texture2D apart;
    uniform sampler how;
    layout(r32ui) uniform uimage2D loaded, stored, counted, queried;
    void never() { dead = 1; }
    float inner(sampler2D t) { return textureLod(t, vec2(0), 0).x; }
    float outer(sampler2D t) { return inner(t); }
    void main() {
        both += source[0];
        sink[0] = atomicAdd(counter, 1) + sized.length() + outer(passed) + textureLod(shadow, vec3(0), 0);
        sink[1] = textureGather(sampled, vec2(0)).x + texelFetch(fetched, textureSize(measured, 0), 0).x;
        sink[2] = textureLod(sampler2D(apart, how), vec2(0), 0).x + imageAtomicAdd(counted, ivec2(0), 1);
        imageStore(stored, imageSize(queried), imageLoad(loaded, ivec2(0)));
    }"""
EXPECTED = {
    "Idle": "",
    "Dead": "",
    "In": "used reads",
    "Out": "used writes",
    "Both": "used reads writes",
    "Counter": "used reads writes atomic",
    "Sized": "used",
    "sampled": "used reads filtered",
    "fetched": "used reads",
    "measured": "used",
    "passed": "used reads filtered",
    "shadow": "used reads filtered compare",
    "apart": "used reads filtered",
    "how": "used reads filtered",
    "loaded": "used reads",
    "stored": "used writes",
    "counted": "used reads writes atomic",
    "queried": "used",
}


def test_uses_come_from_the_instructions():
    assert uses(glsl(USES)) == EXPECTED


@pytest.mark.parametrize(
    "command",
    [
        ["glslc", "-fshader-stage=comp", "-fauto-bind-uniforms", "--target-env=vulkan1.0", "-"],
        ["glslc", "-fshader-stage=comp", "-fauto-bind-uniforms", "--target-env=vulkan1.2", "-O", "-g", "-"],
        ["glslangValidator", "--stdin", "-S", "comp", "--amb", "--target-env", "vulkan1.3", "-gVS"],
    ],
    ids=["SPIR-V 1.0", "optimized", "debug information"],
)
def test_other_compiler_settings_give_the_same_uses(command, tmp_path):
    subprocess.run([*command, "-o", tmp_path / "a.spv"], input=f"#version 460\n{USES}".encode(), check=True)
    module = load(tmp_path / "a.spv", "compute")
    assert {k: v for k, v in uses(module).items() if v} == {k: v for k, v in EXPECTED.items() if v}
    assert {resource.kind for resource in module.resources if resource.block} == {"storage"}


def assemble(body):
    names = "abc"
    text = f"""
        OpCapability Shader
        OpCapability VariablePointers
        %std = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        {" ".join(f'OpName %{n} "{n}"' for n in names)}
        {" ".join(f"OpDecorate %{n} DescriptorSet 0 OpDecorate %{n} Binding {i}" for i, n in enumerate(names))}
        OpDecorate %Block Block
        OpMemberDecorate %Block 0 Offset 0
        %void = OpTypeVoid  %bool = OpTypeBool  %int = OpTypeInt 32 1  %float = OpTypeFloat 32
        %true = OpConstantTrue %bool  %zero = OpConstant %int 0  %one = OpConstant %float 1
        %Block = OpTypeStruct %float
        %Pointer = OpTypePointer StorageBuffer %Block
        %pointer = OpTypePointer StorageBuffer %float
        %local = OpTypePointer Function %pointer
        %Main = OpTypeFunction %void
        %Pass = OpTypeFunction %pointer %pointer
        {" ".join(f"%{n} = OpVariable %Pointer StorageBuffer" for n in names)}
        %main = OpFunction %void None %Main
        %start = OpLabel
        %slot = OpVariable %local Function
        %pa = OpAccessChain %pointer %a %zero
        %pb = OpAccessChain %pointer %b %zero
        {body}
        OpReturn
        OpFunctionEnd
        %same = OpFunction %pointer None %Pass
        %argument = OpFunctionParameter %pointer
        %begin = OpLabel
        OpReturnValue %argument
        OpFunctionEnd"""
    return load(tool("spirv-as", "--target-env", "spv1.3", code=text.encode()), "compute")


@pytest.mark.parametrize(
    ("body", "a", "b"),
    [
        ("OpCopyMemory %pa %pb", "used writes", "used reads"),
        ("%p = OpSelect %pointer %true %pa %pb  OpStore %p %one", "used writes", "used writes"),
        ("%p = OpCopyObject %pointer %pa  %x = OpLoad %float %p", "used reads", "used"),
        ("%p = OpFunctionCall %pointer %same %pb  OpStore %p %one", "used", "used writes"),
        ("OpStore %slot %pa", "used reads writes", "used"),
        ("%x = OpExtInst %float %std Modf %one %pb", "used", "used reads writes"),
        (
            """OpBranch %loop  %loop = OpLabel  %p = OpPhi %pointer %pa %start %q %loop  OpStore %p %one
            %q = OpSelect %pointer %true %p %pb  OpLoopMerge %end %loop None  OpBranchConditional %true %loop %end
            %end = OpLabel""",
            "used writes",
            "used writes",
        ),
    ],
    ids=["copy memory", "select", "copy", "returned", "stored away", "extended instruction", "phi in a loop"],
)
def test_pointers_are_followed(body, a, b):
    assert uses(assemble(body)) == {"a": a, "b": b, "c": ""}


def test_kinds_of_resource():
    module = glsl("""
        #extension GL_EXT_nonuniform_qualifier : require
        layout(set = 2, binding = 5) uniform Camera { mat4 view; } camera;
        buffer Parts { uint count; vec4 parts[]; } many[3];
        uniform isamplerCubeArray cubes;
        uniform usampler2DMSArray samples;
        uniform texture1D lines[];
        uniform sampler how;
        layout(r11f_g11f_b10f) uniform image3D volume;
        uniform samplerBuffer table;
        uniform writeonly uimageBuffer cells;
        layout(push_constant) uniform Push { int i; };
        void main() { many[0].count = textureSize(sampler1D(lines[i], how), 0); }""")
    found = {r.name: r for r in module.resources}
    assert {r.name: (r.kind, r.count, r.view_kind, r.sample_kind, r.format) for r in module.resources} == {
        "camera": ("uniform", 1, None, None, None),
        "many": ("storage", 3, None, None, None),
        "cubes": ("combined", 1, "cube_array", "i", None),
        "samples": ("combined", 1, "2d_array", "u", None),
        "lines": ("sampled_image", 0, "1d", "f", None),
        "how": ("sampler", 1, None, None, None),
        "volume": ("storage_image", 1, "3d", "f", "b10g11r11_ufloat_pack32"),
        "table": ("uniform_texel", 1, None, "f", None),
        "cells": ("storage_texel", 1, None, "u", None),
    }
    assert (found["camera"].set, found["camera"].binding, found["camera"].block_name) == (2, 5, "Camera")
    assert [name for name, r in found.items() if r.multisampled] == ["samples"]
    assert {name for name, r in found.items() if r.is_array} == {"many", "lines"}
    assert (found["many"].block.size, module.push.size) == (16, 4)
    assert {"RuntimeDescriptorArray", "SampledCubeArray"} <= set(module.requirements) <= set(SPIRV)


def test_the_tables_use_vulkans_names():
    assert [grammar.CAPABILITIES[number] for number in (4433, 6022, 5430)] == [
        "StorageBuffer16BitAccess",
        "CooperativeMatrixKHR",
        "CooperativeMatrixReductionsEXT",
    ]
    assert all(formats.info(name).format == name for name in grammar.IMAGE_FORMATS[1:])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("layout(input_attachment_index = 0) uniform subpassInput last;", "subpass input, `last`"),
        ("layout(pixel_center_integer) in vec4 gl_FragCoord;", "layout on gl_FragCoord"),
        ("uniform sampler2D grid[2][2];", "array of arrays, `grid`"),
    ],
)
def test_what_pumice_lacks_is_refused_by_name(source, message):
    with pytest.raises(UnsupportedError, match=message):
        glsl(source + "\nvoid main() {}", "fragment")


def test_a_second_viewport_is_refused():
    source = "#extension GL_ARB_shader_viewport_layer_array : require\nvoid main() { gl_ViewportIndex = 1; }"
    with pytest.raises(UnsupportedError, match="one viewport"):
        glsl(source, "vertex")


def test_renumbering_moves_only_the_bindings():
    module = glsl("""
        layout(set = 1, binding = 4) buffer A { float a; };
        layout(set = 3, binding = 4) buffer B { float b; };
        void main() { a = b; }""")
    code = module.renumbered({"A": (0, 1), "B": (0, 0), "of another stage": (0, 2)})
    subprocess.run(["spirv-val", "--target-env", "vulkan1.3", "-"], input=code, check=True)
    assert {r.name: (r.set, r.binding) for r in load(code, "compute").resources} == {"A": (0, 1), "B": (0, 0)}
    assert np.count_nonzero(np.frombuffer(code, "u4") != np.frombuffer(module.code, "u4")) == 4


def test_stripped_code_gets_names_and_aliases_stay_together():
    code = glsl("""
        layout(binding = 1) buffer A { float a; };
        layout(binding = 1) buffer B { uvec2 b; };
        layout(location = 0) in float x;
        layout(constant_id = 7) const float K = 2;
        void main() { a = b.y + x * K; }""", "vertex").code  # fmt: skip
    module = load(tool("spirv-opt", "--strip-debug", code=code), "vertex")
    assert uses(module) == {"set0_binding1": "used reads writes"}
    assert (module.resources[0].block.size, module.inputs[0].name, list(module.constants)) == (8, "location0", ["7"])
    assert [r.name for r in load(module.renumbered({"set0_binding1": (0, 9)}), "vertex").resources] == ["set0_binding9"]


def test_inputs_and_outputs():
    module = glsl("""
        layout(location = 0) in mat3 basis;
        layout(location = 3, component = 1) in ivec2 cell;
        layout(location = 4) in dvec3 exact;
        struct Pair { float a; uint b[2]; };
        layout(location = 2) out Data { vec2 uv; layout(location = 8) flat Pair pairs[2]; };
        void main() { gl_Position = vec4(gl_VertexIndex); }""", "vertex")  # fmt: skip
    assert list(map(astuple, module.inputs)) == [
        ("basis", 0, 0, "f", 32, 3, 3, False, 0),
        ("cell", 3, 1, "i", 32, 2, 1, False, 0),
        ("exact", 4, 0, "f", 64, 3, 2, False, 0),
    ]
    assert [(v.name, v.location, v.slots) for v in module.outputs] == [
        ("uv", 2, 1),
        ("pairs[0].a", 8, 1),
        ("pairs[0].b", 9, 2),
        ("pairs[1].a", 11, 1),
        ("pairs[1].b", 12, 2),
    ]
    assert not module.writes_point_size
    assert glsl("void main() { gl_PointSize = 2; }", "vertex").writes_point_size


def test_the_level_of_vertices_is_stripped():
    control = glsl("""
        layout(vertices = 3) out;
        layout(location = 0) in vec2 a[];
        layout(location = 0) out Data { vec3 b[2]; } data[];
        layout(location = 2) patch out float c[4];
        void main() { gl_TessLevelOuter[0] = gl_in[0].gl_Position.x; }""", "tess_control")  # fmt: skip
    assert [(v.name, v.slots) for v in control.inputs + control.outputs] == [("a", 1), ("data.b", 2), ("c", 4)]
    assert control.input_primitive is None
    geometry = glsl("""
        layout(lines_adjacency) in;
        layout(points, max_vertices = 1) out;
        layout(location = 0) in vec2 a[];
        layout(location = 0) out float b[2];
        void main() { gl_PointSize = gl_in[0].gl_PointSize; EmitVertex(); }""", "geometry")  # fmt: skip
    assert [(v.name, v.slots) for v in geometry.inputs + geometry.outputs] == [("a", 1), ("b", 2)]
    assert (geometry.input_primitive, geometry.writes_point_size) == ("lines_adjacency", True)


SPECIALIZED = """
    layout(local_size_x = 8, local_size_x_id = 0, local_size_y = 2) in;
    layout(constant_id = 1) const int N = -3;
    layout(constant_id = 2) const bool WIDE = false;
    layout(constant_id = 3) const double SCALE = 0.25;
    shared vec3 tile[gl_WorkGroupSize.x];
    shared float unused[100];
    uniform sampler2D layers[WIDE ? 10 : -N / 2 + 1];
    buffer Out { double result; };
    void main() { tile[0].x = 1; result = SCALE; }"""


def test_specialization_constants():
    module = glsl(SPECIALIZED)
    assert {name: astuple(constant) for name, constant in module.constants.items()} == {
        "0": (0, np.uint32, 8),
        "N": (1, np.int32, -3),
        "WIDE": (2, np.uint32, 0),
        "SCALE": (3, np.float64, 0.25),
    }
    assert (module.local_size, glsl(SPECIALIZED, constants={0: 32, 3: 1.5}).local_size) == ((8, 2, 1), (32, 2, 1))


@pytest.mark.parametrize(
    ("constants", "count", "shared"),
    [({}, 2, 128), ({"N": -9, "elsewhere": 1}, 5, 128), ({"WIDE": True}, 10, 128), ({0: 2, 1: 0}, 1, 32)],
)
def test_constants_size_arrays(constants, count, shared):
    module = glsl(SPECIALIZED, constants=constants)
    assert ({r.name: r.count for r in module.resources}["layers"], module.shared_bytes) == (count, shared)


def test_constants_that_make_no_size_are_refused():
    with pytest.raises(UsageError, match="-1 as the length of an array"):
        glsl(SPECIALIZED, constants={"N": 4})
    with pytest.raises(UsageError, match="`N` takes a whole number"):
        glsl(SPECIALIZED, constants={"N": 1.5})
    with pytest.raises(UsageError, match="0 as the local size"):
        glsl(SPECIALIZED, constants={0: 0})


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_a_constant_has_one_default(target):
    def compiled(local_size, constants=None):
        source = f"""#version 450
            layout({local_size}local_size_x_id = 0) in;
            layout(constant_id = 0) const uint BLOCK = 32;
            layout(binding = 0) buffer Out {{ uint n; }};
            void main() {{ n = BLOCK + gl_WorkGroupSize.x; }}"""
        code = tool("glslc", "-fshader-stage=comp", f"--target-env={target}", code=source.encode())
        return load(code, "compute", constants)

    assert compiled("").local_size == (32, 1, 1)
    listing = tool("spirv-dis", code=compiled("").code).decode()
    assert {line.split()[-1] for line in listing.splitlines() if "OpSpecConstant " in line} == {"32"}
    with pytest.raises(ShaderError, match=r"'BLOCK' .* has the defaults 8 and 32.*constants=\{'BLOCK': "):
        compiled("local_size_x = 8, ")
    assert compiled("local_size_x = 8, ", {"BLOCK": 4}).local_size == (4, 1, 1)


def test_cooperative_matrices_and_bfloat16():
    module = glsl("""
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_bfloat16 : require
        buffer In { bfloat16_t source[]; };
        buffer Out { bfloat16_t sink[]; };
        void main() {
            coopmat<bfloat16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> tile;
            coopMatLoad(tile, source, 0, 16, 0);
            coopMatStore(tile, sink, 0, 16, 0);
        }""")
    assert uses(module) == {"In": "used reads", "Out": "used writes"}
    assert module.resources[0].block.runtime.dtype == "uint16"
    assert {"CooperativeMatrixKHR", "BFloat16TypeKHR"} <= set(module.requirements)


def test_shared_blocks_overlay_each_other():
    module = glsl("""
        #extension GL_EXT_shared_memory_block : require
        shared A { float a[100]; };
        shared B { uint b[60]; };
        void main() { a[0] = b[1]; }""")
    assert module.shared_bytes == 400


def test_the_workgroup_size_built_in_of_older_code():
    source = b"#version 450\nlayout(local_size_x_id = 4, local_size_z = 3) in; void main() {}"
    module = load(tool("glslc", "-fshader-stage=comp", code=source), "compute", {4: 16})
    assert module.local_size == (16, 1, 3)


def test_each_entry_point_has_only_what_it_uses(tmp_path):
    shared = "layout(binding = 0) uniform X { vec4 a; } A; layout(binding = 1) uniform Y { vec4 b; } B;"
    (tmp_path / "v").write_bytes(glsl(shared + "void main() { gl_Position = A.a; }", "vertex").code)
    fragment = glsl(shared + "layout(location = 0) out vec4 c; void main() { c = B.b; }", "fragment").code
    code = tool("spirv-link", "--target-env", "vulkan1.3", tmp_path / "v", code=fragment)
    assert (list(uses(load(code, "vertex"))), load(code, "vertex").outputs) == (["A"], ())
    assert list(uses(load(code, "fragment"))) == ["B"]
    with pytest.raises(ShaderError, match=r"no compute entry point. It has `main` \(vertex\), `main` \(fragment\)"):
        load(code, "compute")


def test_big_endian_code_is_swapped():
    code = glsl("void main() {}").code
    assert load(struct.pack(f">{len(code) // 4}I", *np.frombuffer(code, "<u4")), "compute").code == code
