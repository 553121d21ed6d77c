"""Python code that runs in the middle of a call can't pull anything from under it.

An argument's `__index__` or `__array__` stands for all such code: finalisers, signal handlers and other threads.
"""

import copy
import pickle

import numpy as np
import pytest

import pumice
from support import glsl

TINTED = glsl.fragment("layout(binding = 0) uniform Tint { vec4 color; } tint;", "tint.color")
STORE = glsl.compute(
    "layout(binding = 0) buffer Target { uint word; } target; layout(push_constant) uniform Push { uint value; };",
    "target.word = value;",
)
WHITE = np.ones(4, np.float32)


class Meddling:
    """A number or an array that does something else on being converted."""

    def __init__(self, value, action):
        self.value, self.action = value, action

    def __index__(self):
        self.action()
        return self.value

    def __array__(self, dtype=None, copy=None):
        self.action()
        return np.asarray(self.value)


def refused(message):
    return pytest.raises(pumice.UsageError, match=message)


def test_a_draw_keeps_its_pass_to_itself(gpu):
    target, pipeline = gpu.image((1, 1)), gpu.graphics(glsl.FULL_SCREEN, TINTED)
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.uniforms(tint=WHITE)
        for action in (p.close, lambda: p.draw(pipeline, 3), lambda: p.scissor(0, 0, 0, 0), p.uniforms):
            with refused("in the middle of another call"):
                p.draw(pipeline, Meddling(3, action))
            with refused("in the middle of another call"):
                p.scissor(Meddling(0, action), 0, 1, 1)
        p.draw(pipeline, 3)
    assert (target.read() == 255).all()


def test_a_command_keeps_its_list_to_itself(gpu):
    buffer, image = gpu.buffer((1,), dtype="u4"), gpu.image((1, 1))
    bindings, cmd = gpu.compute(STORE).bind(target=buffer), gpu.commands()
    actions = [cmd.render(image).__enter__, cmd.timer().__enter__, lambda: cmd.clear(image), lambda: gpu.submit(cmd)]
    for action in actions:
        with refused("in the middle of another call"):
            cmd.dispatch(bindings, 1, push=Meddling(1, action))
        with refused("in the middle of another call"):
            cmd.write(buffer, Meddling(np.ones(1, "u4"), action))
    cmd.dispatch(bindings, 1, push=7)
    gpu.submit(cmd)
    assert buffer.read()[0] == 7


def test_a_list_that_is_closed_during_a_draw(gpu):
    target, cmd = gpu.image((1, 1)), gpu.commands()
    with cmd.render(target) as p:
        p.uniforms(tint=WHITE)
        p.draw(gpu.graphics(glsl.FULL_SCREEN, TINTED), Meddling(3, cmd.close))
    with refused("closed"):
        gpu.submit(cmd)


def test_bindings_that_are_closed_during_their_use(gpu):
    stores, tints = gpu.compute(STORE).bind(target=gpu.buffer(4)), gpu.graphics(glsl.FULL_SCREEN, TINTED).bind()
    with gpu.commands() as cmd:
        with refused("closed"):
            cmd.dispatch(stores, Meddling(1, stores.close), push=1)
        with cmd.render(gpu.image((1, 1))) as p, refused("closed"):
            p.uniforms(tint=WHITE)
            p.draw(tints, Meddling(3, tints.close))


def test_a_failed_dispatch_is_forgotten_by_a_read_that_saw_it(gpu):
    buffer, other = gpu.buffer((1,), dtype="u4"), gpu.buffer(12)
    with gpu.commands() as cmd:
        with refused("takes shape|bytes"):
            cmd.dispatch(gpu.compute(STORE).bind(target=buffer), 1, push=Meddling(np.ones(3, "u4"), other.read))
        buffer.write(np.array([5], "u4"))
    assert buffer.read()[0] == 5


@pytest.mark.parametrize("memory", ["device", "upload", "readback"])
def test_a_buffer_that_is_closed_during_a_write(gpu, memory):
    buffer = gpu.buffer((4,), dtype="f4", memory=memory)
    with refused("closed"):
        buffer.write(Meddling(WHITE, buffer.close))


def test_a_buffer_that_is_closed_while_it_is_bound(gpu):
    buffer = gpu.buffer(4, name="own VkBuffer")

    class Closing(list):
        def __iter__(self):
            yield gpu.buffer(4)
            buffer.close()

    declarations = "layout(binding = 0) buffer A { uint x; } a; layout(binding = 1) buffer B { uint x; } b[1];"
    bindings = gpu.compute(glsl.compute(declarations, "a.x = b[0].x;")).bind(a=buffer, b=Closing())
    with refused("closed"):
        gpu.commands().dispatch(bindings, 1)


def test_a_resource_that_only_a_failed_dispatch_used_can_be_closed(gpu):
    declarations = "layout(binding = 0) buffer A { uint x; } a; layout(binding = 1) uniform B { uint x; } b;"
    pipeline = gpu.compute(glsl.compute(declarations, "a.x = b.x;"))
    unused, used = gpu.buffer(4, name="own VkBuffer"), gpu.buffer((1,), dtype="u4")
    with gpu.commands() as cmd:
        with refused("needs the uniform block"):
            cmd.dispatch(pipeline.bind(a=unused), 1)
        unused.close()
        cmd.uniforms(b=9)
        cmd.dispatch(pipeline.bind(a=used), 1)
    assert used.read()[0] == 9


@pytest.mark.parametrize(
    "kind",
    [
        "Bindings",
        "Buffer",
        "Commands",
        "Image",
        "Pass",
        "Pipeline",
        "Query",
        "Region",
        "Sampler",
        "TexelView",
        "Ticket",
        "Timer",
        "View",
    ],
)
def test_a_compiled_class_has_no_blank_instance(kind):
    kind = getattr(pumice, kind)
    for make in (kind, lambda: kind.__new__(kind), lambda: object.__new__(kind), lambda: type("Child", (kind,), {})):
        with pytest.raises(TypeError):
            make()


def test_a_read_into_another_buffer_is_refused_and_not_lost(gpu):
    with pytest.raises(TypeError, match="memory on the host"):
        gpu.buffer(4).read(out=gpu.buffer(4))


def test_copies_and_pickles_share_nothing_that_is_freed_twice(gpu):
    image, cmd = gpu.image(np.full((1, 1, 4), 3, np.uint8)), gpu.commands()
    pipeline = gpu.compute(STORE)
    compiled = [gpu.buffer(4), cmd, gpu.submit(cmd), cmd.render(image), pipeline.bind(target=gpu.buffer(4))]
    compiled += [image, image.view(), image.region((0,), (1,)), pipeline, gpu.sampler(), cmd.timer()]
    for thing in compiled:
        with pytest.raises(TypeError):
            copy.copy(thing)
    for thing in [*compiled, gpu]:
        for duplicate in (copy.deepcopy, pickle.dumps, lambda thing: pickle.dumps(thing, 0)):
            with pytest.raises(TypeError):
                duplicate(thing)
