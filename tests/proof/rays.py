"""Random builds and traces, each with its numpy twin.

A mesh is a row of four triangles, each in a cell of its own at a whole depth, and the row lies in the left or the right
half of eight cells. Each instance of a TLAS has its own row. Rays run along z, so what they hit is exact on any device.
"""

import functools
import struct
from dataclasses import dataclass

import numpy as np

import pumice
from proof.commands import apart, assign, in_turn
from proof.model import Named
from proof.scene import need
from pumice.resources.resource import backing_of

CELLS, MISSED = 8, 0xFFFF
TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], "f4")
_SHARED = """
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(push_constant) uniform Push { uint key, rows; } push;
vec3 origin(uint i) { return vec3(i % 8 + 0.25, i / 8 % push.rows + 0.25, -1); }
uint word(float t, int id) { return uint(round(t)) - 1 + 256 * id; }
"""
_SOURCE = "layout(binding = 1) readonly buffer Source { uint words[]; } source;"
_TARGET = "layout(binding = 2) buffer Target { uint words[]; } target;"
_QUERY = f"""#version 460
#extension GL_EXT_ray_query : require
{_SHARED}
uint shoot(uint i) {{
    rayQueryEXT q;
    rayQueryInitializeEXT(q, scene, 0, 255, origin(i), 0, vec3(0, 0, 1), 1000);
    while (rayQueryProceedEXT(q)) {{}}
    if (rayQueryGetIntersectionTypeEXT(q, true) == gl_RayQueryCommittedIntersectionNoneEXT) return push.key + {MISSED};
    float t = rayQueryGetIntersectionTEXT(q, true);
    return push.key + word(t, rayQueryGetIntersectionInstanceCustomIndexEXT(q, true));
}}
"""
_STAGE = "#version 460\n#extension GL_EXT_ray_tracing : require\n"
_IN = f"{_STAGE}layout(location = 0) rayPayloadInEXT uint value;"
SHADERS = {
    "shape": [
        f"""#version 450
        layout(local_size_x = 12) in; {_SOURCE}
        layout(binding = 2) buffer Mesh {{ float numbers[]; }} mesh;
        void main() {{
            uint i = gl_LocalInvocationIndex;
            mesh.numbers[3 * i] = i / 3 + (source.words[0] & 4) + uint(i % 3 == 1);
            mesh.numbers[3 * i + 1] = uint(i % 3 == 2);
            mesh.numbers[3 * i + 2] = source.words[i / 3] % 16;
        }}"""
    ],
    "query": [
        f"""{_QUERY}{_TARGET} layout(local_size_x = 1) in;
        void main() {{ target.words[gl_WorkGroupID.x] = shoot(gl_WorkGroupID.x); }}"""
    ],
    "draw": [
        "#version 450\nvoid main() { gl_Position = vec4(4 * (gl_VertexIndex & ivec2(1, 2)) - 1, 0, 1); }",
        f"""{_QUERY} layout(location = 0) out vec4 color;
        void main() {{ color = unpackUnorm4x8(shoot(uint(gl_FragCoord.x) + 8 * uint(gl_FragCoord.y))); }}""",
    ],
    # The closest-hit shader reads the source, and the miss shader calls another that does.
    "trace": [
        f"""{_STAGE}{_SHARED}{_TARGET} layout(location = 0) rayPayloadEXT uint value;
        void main() {{
            traceRayEXT(scene, 0, 255, 0, 0, 0, origin(gl_LaunchIDEXT.x), 0, vec3(0, 0, 1), 1000, 0);
            target.words[gl_LaunchIDEXT.x] = push.key + value;
        }}""",
        f"""{_IN} layout(location = 1) callableDataEXT uint first;
        void main() {{ executeCallableEXT(0, 1); value = first + {MISSED}; }}""",
        f"""{_IN}{_SHARED}{_SOURCE}
        void main() {{ value = source.words[0] + word(gl_HitTEXT, gl_InstanceCustomIndexEXT); }}""",
        f"""{_STAGE}{_SOURCE} layout(location = 1) callableDataInEXT uint first;
        void main() {{ first = source.words[0]; }}""",
    ],
}


@functools.lru_cache(8)
def _pipeline(gpu, name):
    if name == "trace":
        raygen, miss, closest, called = SHADERS[name]
        return gpu.ray_tracing(raygen, miss=miss, hit=pumice.Hit(closest), callable=called)
    return (gpu.graphics if name == "draw" else gpu.compute)(*SHADERS[name])


def _shape(words):
    """The vertices that four words stand for."""
    return np.concatenate([TRIANGLE + np.array([k + (words[0] & 4), 0, words[k] % 16], "f4") for k in range(4)])


def _transforms(depths):
    transforms = np.tile(np.eye(4, dtype="f4"), (len(depths), 1, 1))
    transforms[:, 1, 3], transforms[:, 2, 3] = range(len(depths)), depths
    return transforms


@dataclass(eq=False)
class Blas:
    named: Named
    built: np.ndarray  # the vertices at its last build
    buffer: Named | None  # which it can be built again from
    vertices: np.ndarray  # in that buffer


@dataclass(eq=False)
class Tlas:
    named: Named
    members: list[Blas]
    depths: np.ndarray  # of its instances

    def shoot(self, count):
        words = np.full((len(self.members), CELLS), MISSED, np.uint32)
        for row, blas in enumerate(self.members):
            for x, _, z in blas.built[::3]:
                words[row, int(x)] = z + self.depths[row] + 256 * row
        return np.resize(words, count)


class Rays:
    """The structures of one program. Its commands are like those of commands.py, and its actions are the host's."""

    def __init__(self, scene):
        self.scene, self.blases, self.tlases = scene, [], []
        features = scene.gpu.object.handles.features
        traces = [self.trace] * 3 * ("rayTracingPipeline" in features)
        queries = "rayQuery" in features
        computes = [self.write_mesh, self.shape_mesh, *[self.build_blas] * 4, self.build_tlas, self.build_tlas]
        computes += traces + [self.query] * 3 * queries
        self.by_queue = {"transfer": [self.write_mesh], "compute": computes, "graphics": computes * 2}
        self.by_queue["graphics"] += [self.query_in_pass] * 4 * queries
        self.actions = [self.new_blas, self.new_tlas, self.write_mesh_now, self.drop_blas]
        for action in (self.new_blas, self.new_blas, self.new_blas, self.new_tlas):
            action()

    def _vertices(self):
        return _shape([self.scene.random.randrange(16) for _ in range(4)])

    def _depths(self, count):
        return np.array([self.scene.random.randrange(16) for _ in range(count)])

    def _changing(self):
        return self.scene.one_of([blas for blas in self.blases if blas.buffer])

    def _bind(self, name, **resources):
        pipeline = Named(_pipeline(self.scene.gpu.object, name), f"pipeline({name!r})")
        return self.scene.call(pipeline, "bind", **resources, into="bindings")

    # ---- The host

    def new_blas(self):
        scene, vertices, buffer = self.scene, self._vertices(), None
        if scene.chance(0.7):
            memory = scene.one_of(["device", "device", "upload"])
            buffer = scene.call(scene.gpu, "buffer", vertices, memory=memory, shared=scene.chance(0.25), into="mesh")
        indices = np.arange(12) if scene.chance(0.3) else None
        compact = scene.chance(0.15)
        named = scene.call(scene.gpu, "blas", buffer or vertices, indices, compact=compact, into="blas")
        self.blases.append(Blas(named, vertices.copy(), None if compact else buffer, vertices))

    def new_tlas(self):
        scene = self.scene
        members = [scene.one_of(self.blases) for _ in range(scene.random.randint(1, 4))]
        depths = self._depths(len(members))
        named = scene.call(scene.gpu, "tlas", members, _transforms(depths), into="tlas")
        scene.kernels.holdings.append([backing_of(member.named.object).structure.address for member in members])
        self.tlases = [*self.tlases[-1:], Tlas(named, members, depths)]

    def drop_blas(self):
        need(len(self.blases) > 1)
        self.scene.call(self.blases.pop(self.scene.random.randrange(len(self.blases))), "close")

    def write_mesh_now(self):
        blas = self._changing()
        blas.vertices[:] = self._vertices()
        self.scene.call(blas.buffer, "write", blas.vertices)

    # ---- Commands

    def write_mesh(self, scene, cmd, queue):
        blas, vertices = self._changing(), self._vertices()
        scene.call(cmd, "write", blas.buffer, vertices)
        return assign(blas.vertices, vertices)

    def shape_mesh(self, scene, cmd, queue):
        blas, source = self._changing(), scene.range(16, align=256)
        scene.call(cmd, "dispatch", self._bind("shape", source=source, mesh=blas.buffer), 1)
        return lambda: np.copyto(blas.vertices, _shape(source.words()))

    def build_blas(self, scene, cmd, queue):
        blas = self._changing()
        scene.call(cmd, "build", blas, refit=scene.chance(0.5))
        return assign(blas.built, blas.vertices)

    def build_tlas(self, scene, cmd, queue):
        tlas = scene.one_of(self.tlases)
        depths = self._depths(len(tlas.members)) if scene.chance(0.6) else None
        transforms = None if depths is None else _transforms(depths)
        scene.call(cmd, "build", tlas, transforms=transforms, refit=scene.chance(0.5))
        return in_turn([] if depths is None else [assign(tlas.depths, depths)])

    def _aim(self):
        tlas, key = self.scene.one_of(self.tlases), self.scene.random.getrandbits(32)
        return tlas, np.uint32(key), struct.pack("2I", key, len(tlas.members))

    def query(self, scene, cmd, queue):
        (tlas, key, push), target = self._aim(), scene.range(128, align=256, arguments=False)
        scene.call(cmd, "dispatch", self._bind("query", scene=tlas, target=target), 32, push=push)
        return lambda: np.copyto(target.words(), tlas.shoot(32) + key)

    def trace(self, scene, cmd, queue):
        (tlas, key, push), target = self._aim(), scene.range(128, align=256, arguments=False)
        source = scene.range(4, align=256)
        apart([target], [source])
        scene.call(cmd, "trace_rays", self._bind("trace", scene=tlas, source=source, target=target), 32, push=push)
        return lambda: np.copyto(target.words(), tlas.shoot(32) + key + source.words())

    def query_in_pass(self, scene, cmd, queue):
        (tlas, key, push), target = self._aim(), scene.view("color", layers=1, size=(8, 8))
        bindings = self._bind("draw", scene=tlas)
        block = scene.call(cmd, "render", target, into="block")
        scene.call(scene.call(block, "__enter__", into="p"), "draw", bindings, 3, push=push)
        scene.call(block, "__exit__", None, None, None)
        return lambda: np.copyto(target.words(), tlas.shoot(64) + key)
