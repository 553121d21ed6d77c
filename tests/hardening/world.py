"""Two devices and a heap of their objects, in every state, with one way to call them: often wrongly."""

import collections
import contextlib
import functools
import reprlib

import numpy as np

import pumice
from hardening import junk
from support import glsl

KEPT = 8  # objects of each kind; the rest are dropped
SPOILED = 0.3  # the share of calls that get a wrong argument on purpose
WITNESS = np.arange(64, dtype=np.uint32)

_TARGET = "layout(binding = 0) buffer Target { uint words[]; } target;"
_TINT = "layout(binding = 1) uniform Tint { vec4 color; } tint;"
_PUSH = "layout(push_constant) uniform Push { vec4 offset; };"
_PHOTO = "layout(binding = 2) uniform sampler2D photo;"
COMPUTE = {
    "add": glsl.ADD,
    "fed": glsl.compute(_TARGET + _TINT + _PUSH, "target.words[uint(offset.x)] = uint(tint.color.x);"),
    "paint": glsl.compute(
        _PHOTO + "layout(binding = 3) writeonly uniform image2D canvas;",
        "imageStore(canvas, ivec2(gl_GlobalInvocationID), textureLod(photo, vec2(0.5), 1));",
    ),
    "look": glsl.compute(
        _TARGET + "layout(binding = 4) uniform samplerBuffer table;", "target.words[0] = uint(texelFetch(table, 9).x);"
    ),
}
GRAPHICS = {
    "plain": (glsl.FULL_SCREEN, glsl.fragment("", "vec4(1)")),
    "mesh": (
        glsl.stage("layout(location = 0) in vec2 place;" + _PUSH, "gl_Position = vec4(place, 0, 1) + offset;"),
        glsl.fragment(_TINT + _PHOTO, "tint.color * texture(photo, vec2(0.5))"),
    ),
}
POINT_MESH = glsl.stage(
    "#extension GL_EXT_mesh_shader : require\nlayout(points, max_vertices = 1, max_primitives = 1) out;",
    "SetMeshOutputsEXT(1, 1); gl_PrimitivePointIndicesEXT[0] = 0;"
    "gl_MeshVerticesEXT[0].gl_Position = vec4(0, 0, 0, 1); gl_MeshVerticesEXT[0].gl_PointSize = 1;",
)


class Work:
    """An argument that sizes the GPU's work. Pumice runs all that it is asked to, so this is never made huge."""

    def __init__(self, value):
        self.value = value


class World:
    def __init__(self, adapter):
        self.make_device = functools.partial(pumice.Device, adapter, validate=True, staging=1 << 20)
        self.gpu, self.stranger = self.make_device(), self.make_device()
        self.gpu._submitter.replays.least_weight = 0  # these lists are short
        self.things = collections.defaultdict(list)
        self.tally = collections.defaultdict(lambda: [0, 0])  # by call, how often it was refused and how often not
        self.log = collections.deque(maxlen=30)
        self.random = None
        self.pipelines = {}
        self.witness = self.gpu.buffer(WITNESS)
        self.add = self.gpu.compute(glsl.ADD)

    def close(self):
        with self.gpu, self.stranger:
            self.things.clear()

    # Choosing

    def chance(self, share):
        return self.random.random() < share

    def one(self, *options):
        return self.random.choice(options)

    def some(self, **options):
        """A few of these keywords, each with one of its values."""
        return {name: self.one(*values) for name, values in options.items() if self.chance(1 / (1 + len(options) / 2))}

    def device(self):
        return self.stranger if self.chance(0.04) else self.gpu

    def pick(self, kind, suits=None):
        """One of a kind, most often a recent one that suits."""
        things = self.things[kind]
        if suits and not self.chance(0.1):
            things = [thing for thing in things if suits(thing)] or things
        return things and things[-1 if self.chance(0.4) else self.random.randrange(len(things))]

    def keep(self, kind, thing):
        if thing is not None:
            self.things[kind].append(thing)
            if len(self.things[kind]) > KEPT:
                self._let_go(kind, self.things[kind].pop(self.random.randrange(KEPT)))
        return thing

    def _let_go(self, kind, thing):
        if kind in ("list", "block"):  # an open block would refuse ever more calls
            with contextlib.suppress(pumice.UsageError):
                thing.__exit__(KeyError, KeyError(), None)

    # Calling

    def call(self, owner, name, /, *arguments, allowed=(), spoil=True, **keywords):
        """The result of a method, or None if it was refused in the right way."""
        if owner is None or owner.__class__ is list:
            return None
        given = dict(enumerate(arguments)) | keywords
        if spoil and given and self.chance(SPOILED):
            key = self.one(*given)
            given[key] = self._spoil(given[key])
        given = {key: value.value if type(value) is Work else value for key, value in given.items()}
        arguments = [given.pop(index) for index in range(len(arguments))]
        self.log.append((owner, name, arguments, given))
        counts = self.tally[f"{getattr(owner, '__name__', type(owner).__name__)}.{name}"]
        try:
            found = getattr(owner, name)
            result = found(*arguments, **given) if callable(found) else found
        except (pumice.ValidationError, pumice.DeviceLostError) as error:
            raise self._failure(error) from error
        except (pumice.Error, TypeError, *allowed):
            counts[False] += 1
            return None
        except Exception as error:
            raise self._failure(error) from error
        counts[True] += 1
        return result

    def _spoil(self, value):
        if type(value) is Work:
            return self.one(*junk.ANYTHING)
        way = self.random.random()
        if way < 0.3 and isinstance(value, tuple | list) and value:
            items, index = list(value), self.random.randrange(len(value))
            items[index] = self._spoil(items[index])
            return type(value)(items)
        if way < 0.3 and isinstance(value, dict) and value:
            key = self.one(*value)
            return value | {key: self._spoil(value[key])}
        if way < 0.5 and self.things:
            return self.pick(self.one(*self.things))
        return self.one(*junk.EDGES, *junk.NUMBERS) if way < 0.6 else self.one(*junk.ANYTHING)

    def _failure(self, error):
        lines = []
        for owner, name, arguments, keywords in self.log:
            given = [*map(_brief, arguments), *(f"{key}={_brief(value)}" for key, value in keywords.items())]
            lines.append(f"{_brief(owner)}.{name}({', '.join(given)})")
        return AssertionError("\n".join([f"{type(error).__name__} from the last of these calls:", *lines]))

    # Between rounds

    def pipeline(self, name):
        """They are slow to make, so these serve many rounds."""
        if name not in self.pipelines or repr(self.pipelines[name]).endswith("closed>"):
            make, shaders = (
                (self.gpu.compute, [COMPUTE[name]]) if name in COMPUTE else (self.gpu.graphics, GRAPHICS[name])
            )
            self.pipelines[name] = make(*shaders, name=name)
        return self.pipelines[name]

    def settle(self):
        """Drops everything, and checks that the device still computes right and has touched nothing else."""
        for kind, things in self.things.items():
            for thing in things:
                self._let_go(kind, thing)
        self.things.clear()
        result = self.gpu.buffer(WITNESS.shape, dtype=WITNESS.dtype)
        try:
            with self.gpu.commands() as cmd:
                cmd.dispatch(self.add.bind(source=self.witness, target=result), len(WITNESS))
            assert (result.read() == WITNESS + 1).all()
            with contextlib.suppress(pumice.UsageError):  # it may be closed
                self.stranger.wait()
        except pumice.Error as error:
            raise self._failure(error) from error
        finally:
            self.log.clear()
        if "closed" in repr(self.stranger):
            self.stranger = self.make_device()


def _brief(value):
    shortener = reprlib.Repr()
    shortener.maxother = 90
    if isinstance(value, np.ndarray):
        return f"array({value.shape}, {value.dtype})"
    try:
        return shortener.repr(value)
    except ValueError:
        return "a huge number"
