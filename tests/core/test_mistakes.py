"""Each mistake raises at its line, names its cause, and leaves the device working."""

import numpy as np
import pytest

import pumice
from support import glsl


@pytest.fixture
def cmd(gpu):
    """A list that must still work after the test's mistake."""
    witness = gpu.buffer((1,), dtype="u4")
    with gpu.commands() as commands:
        yield commands
        commands.fill(witness, 7)
    assert witness.read()[0] == 7


def refused(message):
    return pytest.raises(pumice.UsageError, match=message)


def test_a_copy_out_of_range(gpu, cmd):
    small, large = gpu.buffer(16, name="small"), gpu.buffer(32, name="large")
    with refused('"large" has 32 bytes and "small" has 16'):
        cmd.copy(large, small)
    with refused('"small" has 16 bytes, and the range 8:24 lies outside it'):
        cmd.copy(large[:16], small[8:24])
    with refused('takes 64 bytes, but "large" has 32'):
        cmd.copy(large, gpu.image((4, 4)))
    with refused("bytes 0:16 overlaps .* bytes 8:24"):
        cmd.copy(large[:16], large[8:24])


def test_a_wrong_array(gpu, cmd):
    image = gpu.image((4, 2), name="tile")
    with refused(r'"tile" takes an array of shape \(2, 4, 4\), not \(4, 2, 4\)'):
        image.write(np.zeros((4, 2, 4), np.uint8))
    with refused("takes uint8, but the array is float32"):
        cmd.write(image, np.zeros((2, 4, 4), np.float32))
    with refused("holds float32, but the array is int32"):
        gpu.buffer((2,), dtype="f4").write(np.zeros(2, np.int32))


def test_a_missing_or_misspelt_binding(gpu, cmd):
    pipeline, buffer = gpu.compute(glsl.ADD), gpu.buffer(4)
    with refused("needs `target`"):
        pipeline.bind(source=buffer)
    with refused("no binding 'sorce'. Did you mean 'source'.*'source', 'target'"):
        pipeline.bind(sorce=buffer, target=buffer)
    with refused("needs `source`, `target`"):
        cmd.dispatch(pipeline, 1)


def test_missing_uniforms_or_push_constants(gpu):
    cmd = gpu.commands()
    declarations = (
        "layout(binding = 0) uniform Camera { float a, b; } camera;"
        "layout(push_constant) uniform Item { float c; }; shared float sink;"
    )
    pipeline = gpu.compute(glsl.compute(declarations, "sink = camera.a + c;"))
    cmd.uniforms(camra={"a": 1, "b": 2})
    with refused("needs the uniform block `camera`.* has values for 'camra'"):
        cmd.dispatch(pipeline, 1, push=1.0)
    cmd.uniforms(camera={"a": 1})
    with refused("needs a value for 'b'"):
        cmd.dispatch(pipeline, 1, push=1.0)
    cmd.uniforms(camera={"a": 1, "b": 2})
    with refused("takes push= each time"):
        cmd.dispatch(pipeline, 1)
    with refused("'camra', which no pipeline declares. Did you mean 'camera'"):
        gpu.submit(cmd)
    gpu.submit(cmd).wait()


def test_a_closed_resource(gpu, cmd):
    buffer, image = gpu.buffer(4, name="points"), gpu.image((1, 1), name="tile")
    bindings, view = gpu.compute(glsl.ADD).bind(source=gpu.buffer(4), target=buffer), image.view()
    buffer.close()
    image.close()
    for call in (buffer.read, lambda: cmd.fill(buffer, 0), lambda: cmd.dispatch(bindings, 1)):
        with refused('"points" is closed'):
            call()
    with refused('"tile" is closed'):
        cmd.clear(view)


def test_a_resource_of_another_device(gpu, make_gpu, cmd):
    other = make_gpu()
    stranger = other.buffer(4, name="stranger")
    with refused('"stranger", given as src, belongs to another device'):
        cmd.copy(stranger, gpu.buffer(4))
    with refused("another device"):
        cmd.dispatch(other.compute(glsl.compute("", "")), 1)
    with refused("another device"):
        gpu.submit(other.commands())


def test_sampling_the_attachment_being_drawn(gpu, cmd):
    bloom = gpu.image((8, 8), mips=True, name="bloom")
    shader = glsl.fragment("layout(binding = 0) uniform sampler2D source;", "texture(source, vec2(0))")
    pipeline = gpu.graphics(glsl.FULL_SCREEN, shader)
    with cmd.render(bloom.view(mip=2)) as p:
        with refused('"bloom" mip 2 is sampled as `source` while this pass draws to it'):
            p.draw(pipeline.bind(source=bloom), 3)
        p.draw(pipeline.bind(source=bloom.view(mip=1)), 3)


def test_calls_around_a_pass(gpu, cmd):
    pipeline, target = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(1)")), gpu.image((1, 1))
    with cmd.render(target) as p, refused("A pass is open"):
        cmd.clear(target)
    with refused("not open"):
        p.draw(pipeline, 3)


def test_a_command_that_its_queue_cannot_run(gpu):
    with gpu.commands("compute") as cmd, refused("A compute queue can't blit"):
        cmd.blit(gpu.image((1, 1)), gpu.image((2, 2)))
    with gpu.commands("transfer") as cmd, refused("A transfer queue can't dispatch"):
        cmd.dispatch(gpu.compute(glsl.compute("", "")), 1)
