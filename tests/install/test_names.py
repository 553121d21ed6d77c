"""`dir()` of a public object shows only what the reference names."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import pumice
from support import glsl

REFERENCE = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", REFERENCE, re.MULTILINE | re.DOTALL))


def unnamed(thing):
    kind = thing if inspect.isclass(thing) else type(thing)
    named = set(re.findall(r"\w+", " ".join(SECTIONS.get(base.__name__, "") for base in kind.__mro__))) | {"name"}
    inherited = {name for base in kind.__mro__ if not base.__module__.startswith("pumice") for name in dir(base)}
    return {name for name in dir(thing) if not name.startswith("_")} - named - inherited


@pytest.mark.parametrize("name", [name for name in pumice.__all__ if inspect.isclass(getattr(pumice, name))])
def test_a_class_shows_only_what_the_reference_names(name):
    assert name == "Format" or unnamed(getattr(pumice, name)) == set()


def test_an_object_shows_only_what_the_reference_names(gpu):
    buffer, image = gpu.buffer(np.zeros(4, "u4")), gpu.image((4, 4))
    pipeline = gpu.compute(glsl.ADD)
    things = [gpu, gpu.adapter, gpu.stats(), buffer, buffer.view("r32_uint"), image, image.view(mip=0), gpu.sampler()]
    things += [image.region((0, 0), (1, 1)), pipeline, pipeline.bind(source=buffer, target=gpu.buffer(16))]
    with gpu.trace() as trace:
        for frame in gpu.frames(count=1):
            with gpu.commands() as cmd, cmd.timer() as timer:
                cmd.clear(image)
                with cmd.render(image) as drawing:
                    things += [frame, cmd, timer, drawing]
    things += [cmd.ticket, trace, trace.barriers[0], trace.commands[0], trace.levels[0], trace.submits[0]]
    things += [next(use for command in trace.commands for use in command.uses)]
    things += [gpu.streaming]
    assert {type(thing).__name__: names for thing in things if (names := unnamed(thing))} == {}
