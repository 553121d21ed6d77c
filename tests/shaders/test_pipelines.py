"""Shaders that were written for other programs, bound as they are."""

import logging
import subprocess

import numpy as np
import pytest

from pumice import ShaderError, UnsupportedError, UsageError
from pumice.shaders import compiler
from pumice.vulkan import pipelines
from support.glsl import FULL_SCREEN, compute, fragment, stage
from support.lacking import needs_layer_threads

OUT = "layout(binding = 0) buffer Out { uint words[]; } result;"


def optimized(source, *options, kind="compute"):
    command = ["spirv-opt", "--target-env=vulkan1.3", *options, "-", "-o", "-"]
    return subprocess.run(command, input=compiler.load(source, kind).code, capture_output=True, check=True).stdout


def first_word(gpu, pipeline):
    result = gpu.buffer((4,), dtype="u4")
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind({(0, 0): result}), 1)
    return result.read()[0]


def drawn(gpu, bindings, **uniforms):
    image = gpu.image((1, 1), "r32g32b32a32_sfloat")
    with gpu.commands() as cmd, cmd.render(image) as p:
        p.uniforms(**uniforms)
        p.draw(bindings, 3)
    return image.read().ravel().tolist()


def two_stages(gpu, vertex, vertex_value, pixel, pixel_value):
    """Draws the vertex stage's value as red, and the fragment stage's as green."""
    corner = "gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0.5, 1);"
    return gpu.graphics(
        stage(f"layout(location = 0) flat out float red; {vertex}", f"red = {vertex_value}; {corner}"),
        fragment(f"layout(location = 0) flat in float red; {pixel}", f"vec4(red, {pixel_value}, 0, 0)"),
    )


def test_defines_and_include_reach_every_stage(gpu, tmp_path):
    (tmp_path / "color.glsl").write_text("const vec4 COLOR = vec4(RED, 2, 3, 4);")
    shaders = FULL_SCREEN.replace("* 4", "* FOUR"), fragment('#include "color.glsl"', "COLOR")
    for red in 0.5, 7:
        assert drawn(gpu, gpu.graphics(*shaders, defines={"RED": red, "FOUR": 4}, include=tmp_path)) == [red, 2, 3, 4]
    with pytest.raises(UsageError, match="SPIR-V, which has no macros"):
        gpu.compute(optimized(compute("", "")), defines={"N": 1})


def test_resources(gpu):
    pipeline = gpu.compute(
        compute(
            "layout(set = 1, binding = 2) buffer A { float a; } sums; layout(binding = 0) uniform sampler2D layers[3];"
            "layout(binding = 1) uniform Idle { float idle; };",
            "sums.a = texelFetch(layers[1], ivec2(0), 0).x;",
        )
    )
    assert pipeline.resources == {
        "sums": ("storage", 1, 2, 1, ("compute",), False, True),
        "layers": ("combined", 0, 0, 3, ("compute",), True, False),
        "Idle": ("uniform", 0, 1, 1, (), False, False),
    }
    assert (pipeline.resources["sums"].set, pipeline.resources["layers"].count) == (1, 3)


def test_stripped_code_binds_by_number(gpu):
    source = compute(OUT + "layout(set = 2, binding = 5) buffer In { uint given; };", "result.words[0] = given + 1;")
    pipeline = gpu.compute(optimized(source, "-O", "--strip-debug"))
    given, result = gpu.buffer(np.uint32([6])), gpu.buffer((1,), dtype="u4")
    bindings = pipeline.bind({(2, 5): given}, set0_binding0=result, name="mine")
    with gpu.commands() as cmd:
        cmd.dispatch(bindings, 1)
    assert (result.read()[0], bindings.name) == (7, "mine")
    with pytest.raises(UsageError, match=r"no binding \(0, 5\).*\[\(0, 0\), \(2, 5\)\]"):
        pipeline.bind({(0, 5): given})
    with pytest.raises(TypeError, match="a dict such as"):
        pipeline.bind(given)


@pytest.mark.parametrize("key", ["Vectors", "Words", "Unused", (0, 1)])
def test_aliased_blocks_bind_once(gpu, key):
    aliases = """layout(binding = 1) buffer Vectors { uvec4 vectors[]; };
        layout(binding = 1) buffer Words { uint words[]; };
        layout(binding = 1) buffer Unused { float unused[]; };"""
    pipeline = gpu.compute(compute(aliases, "words[4] = vectors[0].y * 10;"))
    data = gpu.buffer(np.arange(8, dtype="u4"))
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind({key: data}) if key == (0, 1) else pipeline.bind(**{key: data}), 1)
    assert data.read()[4] == 10
    assert {(r.binding, r.reads, r.writes) for r in pipeline.resources.values()} == {(1, True, True)}
    pipeline.bind(Vectors=data, Words=data)
    with pytest.raises(UsageError, match="'Vectors' and 'Words' are one binding"):
        pipeline.bind(Vectors=data, Words=gpu.buffer(32))


def test_two_stages_give_one_name_to_different_blocks(gpu):
    pipeline = two_stages(
        gpu, "layout(binding = 0) uniform V { float a; } ubo;", "ubo.a",
        "layout(binding = 1) uniform F { int b; } ubo;", "ubo.b",
    )  # fmt: skip
    assert {name: r.stages for name, r in pipeline.resources.items()} == {
        "vertex.ubo": ("vertex",),
        "fragment.ubo": ("fragment",),
    }
    assert drawn(gpu, pipeline, **{"vertex.ubo": {"a": 1.5}, "fragment.ubo": {"b": 2}})[:2] == [1.5, 2]
    a, b = gpu.buffer(np.float32([3])), gpu.buffer(np.int32([4]))
    assert drawn(gpu, pipeline.bind({(0, 0): a, "fragment.ubo": b}))[:2] == [3, 4]
    with pytest.raises(UsageError, match=r"no binding 'ubo'.*'vertex\.ubo', 'fragment\.ubo'"):
        pipeline.bind(ubo=a)


def test_one_name_and_type_at_two_numbers_is_bound_together_or_apart(gpu):
    block = "layout(binding = {}) uniform U {{ float a; }} ubo;"
    pipeline = two_stages(gpu, block.format(0), "ubo.a", block.format(1), "ubo.a")
    a, b = gpu.buffer(np.float32([3])), gpu.buffer(np.float32([4]))
    assert drawn(gpu, pipeline, ubo=2)[:2] == [2, 2]
    assert drawn(gpu, pipeline, ubo=2, **{"fragment.ubo": 5})[:2] == [2, 5]
    image = gpu.image((1, 1), "r32g32b32a32_sfloat")
    with gpu.commands() as cmd, cmd.render(image) as p:
        p.draw_each(pipeline, 3, uniforms={"vertex.ubo": [{"a": 6}], "fragment.ubo": [{"a": 7}]})
    assert image.read().ravel().tolist()[:2] == [6, 7]
    assert drawn(gpu, pipeline.bind(ubo=a))[:2] == [3, 3]
    for bindings in pipeline.bind({(0, 0): a, (0, 1): b}), pipeline.bind({"fragment.ubo": b}, ubo=a):
        assert drawn(gpu, bindings)[:2] == [3, 4]


def test_numbers_that_the_compiler_chose_set_nothing_apart(gpu):
    shared = "uniform U { float a; } ubo;"
    pipeline = two_stages(gpu, "uniform W { float w; }; " + shared, "w + ubo.a", shared, "ubo.a")
    assert {name: r.stages for name, r in pipeline.resources.items()} == {
        "W": ("vertex",),
        "ubo": ("vertex", "fragment"),
    }


CONSTANTS = compute(
    OUT + "layout(constant_id = 1) const uint WIDTH = 1;\n"
    "#ifndef LESS\nlayout(constant_id = 2) const uint SPARE = 1;\n#endif",
    "result.words[0] = WIDTH;",
)


def test_a_constant_that_was_removed_is_ignored(gpu):
    named, stripped = optimized(CONSTANTS, "-O"), optimized(CONSTANTS, "-O", "--strip-debug")
    assert list(compiler.load(named, "compute").constants) == ["WIDTH"]
    for shader, options in (named, {}), (CONSTANTS, {"defines": {"LESS": 1}}):
        for constants in {"WIDTH": 5, "SPARE": 6}, {1: 5, 2: 6}:
            assert first_word(gpu, gpu.compute(shader, constants=constants, **options)) == 5
    assert first_word(gpu, gpu.compute(stripped, constants={1: 5, 2: 6})) == 5
    for shader, constants, message in [
        (CONSTANTS, {"HEIGHT": 1}, "no specialization constant 'HEIGHT'"),
        (CONSTANTS, {3: 1}, "no specialization constant 3"),
        (named, {"WIDHT": 1}, "Did you mean 'WIDTH'"),
        (stripped, {"WIDTH": 5}, "by its id"),
        (named, {"WIDTH": 5, 1: 6}, "two values"),
    ]:
        with pytest.raises(UsageError, match=message):
            gpu.compute(shader, constants=constants)


def test_an_empty_array_never_reaches_the_driver(gpu):
    source = CONSTANTS.replace("result.words[0] = WIDTH", "uint a[WIDTH / 4]; a[0] = 2; result.words[0] = a[0]")
    with_defaults = gpu.compute(source)
    assert list(with_defaults.resources) == ["result"]
    for use in lambda: first_word(gpu, with_defaults), lambda: gpu.compute(source, constants={"WIDTH": 3}):
        with pytest.raises(UsageError, match=r"length below 1.*constants=.*WIDTH"):
            use()
    assert first_word(gpu, gpu.compute(source, constants={"WIDTH": 8})) == 2


def test_subgroup_size(gpu):
    source = compute(
        "#extension GL_KHR_shader_subgroup_basic : require\n" + OUT, "result.words[0] = gl_SubgroupSize;", 64
    )
    least, most = gpu.adapter.limits["minSubgroupSize"], gpu.adapter.limits["maxSubgroupSize"]
    for size in {least, most}:
        assert first_word(gpu, gpu.compute(source, subgroup_size=size)) == size
    with pytest.raises(UnsupportedError, match=f"from {least} to {most}"):
        gpu.compute(source, subgroup_size=2 * most)
    with pytest.raises(UsageError, match="power of two"):
        gpu.compute(source, subgroup_size=12)


def test_making_a_pipeline_again_compiles_nothing_unless_something_changed(gpu, tmp_path, monkeypatch):
    path = tmp_path / "a.comp"
    path.write_text(CONSTANTS.replace("= WIDTH", '=\n#include "value.glsl"\n'))
    for value in 3, 4:
        (tmp_path / "value.glsl").write_text(f"WIDTH * {value}")
        assert [first_word(gpu, gpu.compute(path, constants={"WIDTH": n})) for n in (1, 2)] == [value, 2 * value]
    with monkeypatch.context() as patch:
        patch.delattr(compiler, "load")
        patch.delattr(pipelines, "compute_pipeline")
        closed, kept = (gpu.compute(path, constants={"WIDTH": 2}) for _ in range(2))
    closed.close()
    assert first_word(gpu, kept) == 8
    with pytest.raises((TypeError, UsageError), match="WIDTH"):
        gpu.compute(path, constants={"WIDTH": 2.0})
    path.unlink()
    with pytest.raises(ShaderError, match="does not exist"):
        gpu.compute(path, constants={"WIDTH": 2})


PRINTING = compute(
    "#extension GL_EXT_debug_printf : require\n" + OUT,
    'debugPrintfEXT("thread %u: 100%% of %.1f", gl_GlobalInvocationID.x, 2.5); result.words[0] = 1;',
)


@pytest.mark.parametrize("validate", [False, True])
@needs_layer_threads
def test_printf_goes_to_the_logger(make_gpu, validate, caplog):
    gpu = make_gpu(printf=True, validate=validate)
    result = gpu.buffer((1,), dtype="u4")
    with caplog.at_level(logging.WARNING, "pumice"):
        with gpu.commands() as cmd:
            cmd.dispatch(gpu.compute(PRINTING).bind(result=result), 200)
        assert result.read()[0] == 1
    assert sorted(caplog.messages) == sorted(f"thread {n}: 100% of 2.5" for n in range(200))
    caplog.clear()


def test_printf_is_refused_where_it_would_print_nothing(gpu):
    with pytest.raises(UsageError, match="printf=True"):
        gpu.compute(PRINTING)
