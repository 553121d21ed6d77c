import os
from pathlib import Path

import numpy as np
import pytest

from pumice import Shader
from pumice.errors import ShaderError, UnsupportedError
from pumice.shaders import slang, tools
from pumice.shaders.compiler import load
from pumice.shaders.packing import Packer
from pumice.shaders.source import describe

SOURCE = """
struct Light { float3 direction; float power; };
struct Camera { float2x3 a; row_major float2x3 b; int2x3 c; float2x3 d[2]; float weights[2]; Light lights[2]; };
ConstantBuffer<Camera> camera;
uniform float gain;
cbuffer Old { float bias; }
StructuredBuffer<float> source;
RWStructuredBuffer<float2> result;
Texture2D albedo;
SamplerState how;

[shader("compute")] [numthreads(4, 2, 1)]
void fill(uniform float3 v) {
    result[0] = mul(camera.a, v);
    result[1] = mul(camera.b, v);
    result[2] = mul(camera.c, int3(v));
    result[3] = mul(camera.d[1], v);
    result[4] = float2(camera.weights[1] * gain + bias, camera.lights[1].power + source[0]);
}

struct Corner { float3 position; float2 uv; };
struct Shaded { float4 position : SV_Position; float2 uv; };
[shader("vertex")] Shaded place(Corner corner) { return { float4(corner.position, gain), corner.uv }; }
[shader("fragment")] float4 paint(float2 uv) : SV_Target { return albedo.Sample(how, uv); }
"""
M = np.array([[1, 2, 3], [4, 5, 6]])
CAMERA = {
    "a": M,
    "b": M,
    "c": M,
    "d": [0 * M, M],
    "weights": (7, 8),
    "lights": [{"direction": (0, 0, 0), "power": power} for power in (9, 10)],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("my 着色器") / "all.slang"
    save(path, SOURCE)
    return path


def save(path, text):
    path.write_text(text, "utf-8-sig", newline="\r\n")
    os.utime(path, (0, 0))  # a file saved just now is not cached


def test_each_stage_gets_its_entry_point_and_the_users_names(path):
    compute, vertex, fragment = (load(path, stage) for stage in ("compute", "vertex", "fragment"))
    assert (compute.entry, vertex.entry, fragment.entry) == ("fill", "place", "paint")
    assert {r.name: (r.kind, r.writes) for r in compute.resources} == {
        "camera": ("uniform", False),
        "globalParams": ("uniform", False),
        "Old": ("uniform", False),
        "source": ("storage", False),
        "result": ("storage", True),
    }
    assert {"Camera", "Old"} <= {r.block_name for r in compute.resources}
    assert (compute.local_size, compute.push.size, vertex.push) == ((4, 2, 1), 12, None)
    assert [(v.name, v.components) for v in vertex.inputs] == [("position", 3), ("uv", 2)]
    assert [Packer(r.block, False).pack({"gain": 2}) for r in vertex.resources] == [np.float32(2).tobytes()]
    assert {r.name: r.kind for r in fragment.resources} == {"albedo": "sampled_image", "how": "sampler"}


def test_matrices_and_arrays_keep_the_shape_they_were_declared_with(path):
    [camera] = (r.block for r in load(path, "compute").resources if r.name == "camera")
    packed = Packer(camera, False).pack(CAMERA)
    rows = np.frombuffer(packed, "f4").reshape(-1, 4)
    assert rows[:3, :2].tolist() == rows[10:13, :2].tolist() == M.T.tolist()
    assert rows[3:5, :3].tolist() == rows.view("i4")[5:7, :3].tolist() == M.tolist()  # slangc keeps ints in rows
    assert (rows[13:15, 0].tolist(), rows[15:, 3].tolist()) == ([7, 8], [9, 10])


def test_a_matrix_wrapped_as_an_array_of_columns():
    wrapper = "_MatrixStorage_float2x3_ColMajorstd140"
    source = f"#version 450\nstruct {wrapper} {{ vec2 data[3]; }}; uniform U {{ {wrapper} m; }}; void main() {{}}"
    from_glsl, from_slang = (np.uint32([0x30003, language]).tobytes() for language in (2, 11))  # OpSource
    [resource] = load(load(source, "compute").code.replace(from_glsl, from_slang), "compute").resources
    assert np.frombuffer(Packer(resource.block, False).pack(M), "f4").tolist() == [1, 4, 0, 0, 2, 5, 0, 0, 3, 6]


def test_the_cache_follows_imports(path, monkeypatch):
    main, sizes = path.with_name("main.slang"), path.with_name("sizes.slang")
    save(main, "import sizes;\n[numthreads(SIZE, 1, 1)] void main() {}")
    for size in 4, 8:
        save(sizes, f"static const int SIZE = {size};")
        assert load(main, "compute").local_size == (size, 1, 1)
    monkeypatch.setattr(tools, "run", None)
    assert load(main, "compute").local_size == (8, 1, 1)


HLSL = """
#include "size.hlsli"
StructuredBuffer<float> source : register(t0);
RWStructuredBuffer<float> result : register(u0);
[numthreads(SIZE * SCALE, 1, 1)] void CSMain() { result[0] = source[0]; }
[numthreads(1, 1, 1)] void Clear() { result[0] = 0; }
"""


def test_hlsl_as_text_or_a_file_with_any_entry_point(tmp_path):
    (tmp_path / "lib").mkdir()
    save(tmp_path / "lib/size.hlsli", "#define SIZE 4")
    save(tmp_path / "a.hlsl", HLSL)

    def compiled(*source, **options):
        return load(describe(Shader(*source, **options), "compute", {"SCALE": 2}, tmp_path / "lib"), "compute")

    module = compiled(HLSL, language="hlsl", entry="CSMain")
    assert module.local_size == (8, 1, 1)
    assert {r.name: (r.writes, r.aliases) for r in module.resources} == {"source": (False, ()), "result": (True, ())}
    assert [r.name for r in compiled(tmp_path / "a.hlsl", entry="Clear").resources] == ["result"]
    assert compiled(tmp_path / "a.hlsl", entry="CSMain").local_size == (8, 1, 1)
    save(tmp_path / "size.hlsli", "#define SIZE 3")  # nearer than the one that was cached
    assert compiled(tmp_path / "a.hlsl", entry="CSMain").local_size == (6, 1, 1)
    with pytest.raises(ShaderError, match="entry=NAME"):
        compiled(tmp_path / "a.hlsl")
    (tmp_path / "size.hlsli").write_text("#define SIZE 3 // 成功\n", "big5")
    with pytest.raises(ShaderError, match=r"size\.hlsli is not UTF-8"):
        compiled(tmp_path / "a.hlsl", entry="CSMain")


def test_one_of_several_marked_entry_points():
    text = "".join(f'[shader("compute")] [numthreads({n}, 1, 1)] void run{n}() {{}}\n' for n in (2, 3))
    assert load(Shader(text, language="slang", entry="run3"), "compute").local_size == (3, 1, 1)
    with pytest.raises(ShaderError, match=r"several compute entry points.*entry=NAME.*`run2`"):
        load(Shader(text, language="slang"), "compute")


@pytest.mark.skipif(os.name != "posix", reason="makes symbolic links")
def test_the_library_beside_slangc_serves_without_slangpy(path, tmp_path, monkeypatch):
    library = Path(tools.library(slang.COMPILER))
    monkeypatch.setattr(slang, "COMPILER", slang.COMPILER._replace(package="absent", patterns=("libslang-own.*",)))
    with pytest.raises(UnsupportedError, match="pip install slangpy"):
        load(path, "compute")
    for name in "bin", "lib":
        (tmp_path / name).mkdir()
    (tmp_path / "bin/slangc").touch(0o755)
    (tmp_path / "lib/libslang-own.so").symlink_to(library)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert load(path, "compute").entry == "fill"


def test_an_unmarked_main_is_the_entry_point(tmp_path):
    save(tmp_path / "a.slang", "float4 main() : SV_Target { return 1; }")
    assert load(tmp_path / "a.slang", "fragment").outputs[0].components == 4


def test_an_error_shows_file_line_and_source(tmp_path):
    save(tmp_path / "a.slang", '[shader("compute")]\nvoid main() { oops = 1; }')
    with pytest.raises(ShaderError, match=r"a.slang[:(]2(.|\n)*oops = 1"):
        load(tmp_path / "a.slang", "compute")
