"""Python code that runs in the middle of a call can't pull anything from under it.

An argument's `__index__` or `__array__` stands for all such code: finalisers, signal handlers and other threads.
"""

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
