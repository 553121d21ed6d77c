import gc
import weakref

import numpy as np
import pytest

from pumice import ShaderError, UsageError
from support.glsl import FULL_SCREEN, compute, fragment

OUT = "buffer Out { uint word; } result;"
IN = "buffer In { uint word; } given;"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.comp").write_text(compute(OUT, "result.word = 1;"))
    return tmp_path / "a.comp"


@pytest.fixture
def result(gpu):
    return gpu.buffer((1,), dtype="u4")


@pytest.fixture
def run(gpu, result):
    def run(bindings, **options):
        with gpu.commands() as cmd:
            cmd.dispatch(bindings, 1, **options)
        return result.read()[0]

    return run


def test_the_next_list_uses_the_new_code(gpu, path, result, run):
    include = path.with_name("value.glsl")
    include.write_text("const uint VALUE = 1;")
    path.write_text(compute(f'#include "value.glsl"\n{OUT}', "result.word = VALUE;"))
    fixed, pipeline = gpu.compute(path).bind(result=result), gpu.compute(path, reload=True)
    bindings = pipeline.bind(result=result)
    for value in 2, 3, 4:  # of one size, and perhaps within one tick of the clock
        with gpu.commands() as cmd:
            include.write_text(f"const uint VALUE = {value};")
            cmd.dispatch(bindings, 1)
        assert (result.read()[0], run(bindings), run(fixed)) == (value - 1, value, 1)
    path.write_text(compute(OUT, "result.word = 9;", local_size=2))
    assert (run(bindings), pipeline.local_size, pipeline.error) == (9, (2, 1, 1), None)
    pipeline.close()
    with pytest.raises(UsageError, match="closed"):
        run(bindings)


def test_a_mistake_keeps_the_old_code_and_is_logged_once(gpu, path, result, run, caplog):
    pipeline = gpu.compute(path, reload=True)
    bindings = pipeline.bind(result=result)
    path.write_text(compute(f'#include "later.glsl"\n{OUT}', "result.word = oops;"))
    assert (run(bindings), run(bindings), len(caplog.records)) == (1, 1, 1)
    assert isinstance(pipeline.error, ShaderError) and "later.glsl" in caplog.text
    path.with_name("later.glsl").write_text("const uint oops = 5;")
    assert (run(bindings), pipeline.error) == (5, None)
    path.unlink()  # as some editors do while saving
    assert run(bindings) == 5 and "does not exist" in str(pipeline.error)
    path.write_text(compute(OUT, "result.word = 6;"))
    assert (run(bindings), pipeline.error) == (6, None)
    caplog.clear()


def test_names_come_and_go(gpu, path, result, run, caplog):
    push = "layout(push_constant) uniform P { uint a, b; }; layout(constant_id = 0) const uint K = 0;"
    path.write_text(compute(IN + OUT + push, "result.word = given.word + a + b + K;"))
    pipeline, given = gpu.compute(path, constants={"K": 1}, reload=True), gpu.buffer(np.uint32([10]))
    bindings, values = pipeline.bind(result=result, given=given), {"a": 100, "b": 1000}
    assert run(bindings, push=values) == 1111
    path.write_text(compute(OUT + "layout(push_constant) uniform P { uint b; };", "result.word = b;"))
    assert run(bindings, push=values) == run(pipeline.bind(result=result, given=given), push=values) == 1000
    with pytest.raises(UsageError, match="no binding 'giben'"):
        pipeline.bind(result=result, giben=given)
    with pytest.raises(UsageError, match="no member 'c'"):
        run(bindings, push=values | {"c": 1})
    path.write_text(compute(OUT + IN, "result.word = 2 * given.word;"))
    assert run(bindings, push=values) == 20

    path.write_text(compute(OUT + "buffer Extra { uint extra; };", "result.word = 3 * extra;"))
    assert run(pipeline.bind(result=result, Extra=given)) == 30
    assert (run(bindings), run(bindings), len(caplog.records)) == (20, 20, 1)  # these have nothing for it
    assert "needs `Extra`" in str(pipeline.error)
    caplog.clear()


def test_frames_reload_and_code_that_does_not_suit_the_pass_is_a_mistake(gpu, tmp_path, caplog):
    path, image = tmp_path / "a.frag", gpu.image((1, 1), "r32_sfloat")
    path.write_text(fragment("", "vec4(1)"))
    pipeline, seen = gpu.graphics(FULL_SCREEN, path, reload=True), []
    edits = [fragment("", "vec4(2)"), fragment("", "vec4(3)").replace("vec4", "ivec4"), fragment("", "vec4(4)"), ""]
    for frame in gpu.frames(count=4):
        with frame.commands() as cmd, cmd.render(image) as p:
            p.draw(pipeline, 3)
        seen.append(image.read().item())
        path.write_text(edits[frame.index])
    assert seen == [1, 2, 2, 4] and "doesn't suit an attachment" in caplog.text
    caplog.clear()


def test_reloading_keeps_nothing_alive(gpu, path, result, run):
    gc.disable()
    try:
        pipeline = gpu.compute(path, reload=True)
        bindings = pipeline.bind(result=result)
        path.write_text(compute(OUT, "result.word = 2;"))
        assert run(bindings) == 2
        references = weakref.ref(pipeline), weakref.ref(bindings), *gpu._pipelines.reloaders
        del pipeline, bindings
        gpu.wait()
        assert (
            not any(reference() for reference in references[:2]) and len(gpu._pipelines.reloaders) < len(references) - 2
        )
    finally:
        gc.enable()


def test_a_member_that_a_uniform_block_has_lost_is_ignored(gpu, path, result):
    path.write_text(compute(OUT + "uniform Job { uint a, b; } job;", "result.word = job.a + job.b;"))
    bindings = gpu.compute(path, reload=True).bind(result=result)
    path.write_text(compute(OUT + "uniform Job { uint b; } job;", "result.word = job.b;"))
    with gpu.commands() as cmd:
        cmd.uniforms(job={"a": 1, "b": 2})
        cmd.dispatch(bindings, 1)
    assert result.read()[0] == 2
