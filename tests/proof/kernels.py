"""The shaders of the random programs, each beside what it computes in numpy.

A shader fetches words from a source of some kind, so that every sort of descriptor is read in every stage. Draws are
single-pixel points, whose coverage, depth and colour are exact on any device.
"""

import collections
import functools
from typing import NamedTuple

import numpy as np

import pumice
from pumice.vulkan.faults import Faults

GROUP = 16

_PRELUDE = """#version 450
ivec3 locate(uint i, ivec3 size) { return ivec3(uvec3(i, i / size.x, i / (size.x * size.y)) % uvec3(size)); }
"""
_LAST_MIP = "texelFetch(source, locate(i, textureSize(source, {0})), {0})".format("textureQueryLevels(source) - 1")
SOURCES = {
    None: ("", "0"),
    "storage": ("readonly buffer Source { uint words[]; } source", "source.words[i % source.words.length()]"),
    "uniform": ("uniform Source { uvec4 words[4]; } source", "source.words[i / 4 % 4][i % 4]"),
    "texels": ("uniform usamplerBuffer source", "texelFetch(source, int(i % textureSize(source))).x"),
    "sampled": ("uniform sampler2DArray source", f"packUnorm4x8({_LAST_MIP})"),
    "depth": ("uniform sampler2DArray source", f"floatBitsToUint({_LAST_MIP}.x)"),
    "stencil": ("uniform usampler2DArray source", f"{_LAST_MIP}.x"),
    "image": (
        "layout(rgba8) uniform image2DArray source",
        "packUnorm4x8(imageLoad(source, locate(i, imageSize(source))))",
    ),
}
_WORDS = "buffer Target { uint words[]; } target"
TARGETS = {  # "update" and "image" also read what they overwrite
    "update": (_WORDS, "target.words[i] = (value + 3 * target.words[i]) & push.mask"),
    "output": (_WORDS, "target.words[i] = value & push.mask"),
    "texels": ("layout(r32ui) uniform uimageBuffer target", "imageStore(target, int(i), uvec4(value & push.mask))"),
    "image": (
        "layout(rgba8) uniform image2DArray target",
        "ivec3 at = locate(i, imageSize(target));"
        "imageStore(target, at, unpackUnorm4x8(value + 3 * packUnorm4x8(imageLoad(target, at))))",
    ),
}
DISPATCHES = [
    ("storage", "update"),
    ("storage", "image"),
    ("uniform", "output"),
    ("texels", "texels"),
    ("sampled", "image"),
    ("sampled", "output"),
    ("image", "update"),
    ("depth", "output"),
    ("stencil", "image"),
]


class Style(NamedTuple):
    """A graphics pipeline."""

    colors: int = 1
    source: str | None = None
    fetches_in: str = "fragment"
    has_inputs: bool = False  # a vertex buffer and a per-instance one
    depth: str = "off"  # or "test", or "write"
    counts_in_stencil: bool = False
    blends: bool = False
    marks: bool = False  # ORs bits into a storage buffer

    @property
    def meshes(self):
        return self.fetches_in in ("task", "mesh")


STYLES = [
    Style(has_inputs=True, depth="write"),
    Style(source="sampled", depth="test", blends=True),
    Style(source="storage", fetches_in="vertex", has_inputs=True, counts_in_stencil=True),
    Style(source="depth", depth="test"),
    Style(source="uniform", marks=True),
    Style(colors=0, source="sampled", fetches_in="vertex", depth="write"),
    Style(colors=2, source="uniform", fetches_in="vertex", has_inputs=True),
    Style(source="storage", fetches_in="task", blends=True),
    Style(source="sampled", fetches_in="mesh", blends=True, depth="test"),
]


def _source(kind):
    declaration, expression = SOURCES[kind]
    return (
        f"layout(binding = 0) {declaration};\n" if kind else ""
    ) + f"uint fetch(uint i) {{ return {expression}; }}\n"


class Kernels:
    """The pipelines of one device, made as they are needed."""

    def __init__(self, gpu):
        self.gpu, self.features = gpu, gpu.handles.features
        self.is_old = Faults(gpu.adapter.driver).draws_one_view  # so multiview and some ranges are refused
        self.holdings = collections.deque()  # the addresses of the BLASes in each TLAS that is made
        self.through = None  # those of tables.py
        self.compute, self.graphics = functools.cache(self._compute), functools.cache(self._graphics)

    def _compute(self, source, target):
        declaration, statement = TARGETS[target]
        return self.gpu.compute(f"""{_PRELUDE}{_source(source)}
            layout(local_size_x = {GROUP}) in;
            layout(binding = 1) {declaration};
            layout(push_constant) uniform Push {{ uint key, count, mask; }} push;
            void main() {{
                uint i = gl_GlobalInvocationID.x, value = push.key + fetch(i);
                if (i < push.count && gl_WorkGroupID.yz == uvec2(0)) {{ {statement}; }}
            }}""")

    def _graphics(self, style):
        sources = {
            stage: _source(style.source if stage == style.fetches_in else None)
            for stage in ("vertex", "task", "mesh", "fragment")
        }
        inputs = "layout(location = 0) in uint seed; layout(location = 1) in uint bias;"
        vertex = f"""{_PRELUDE}{sources["vertex"]}
            {inputs if style.has_inputs else "const uint seed = 0, bias = 0;"}
            layout(push_constant) uniform Push {{ uint key, width, height; float depth; }} push;
            {"layout(location = 0) flat out" if style.colors else ""} uint value;
            void main() {{
                ivec3 size = ivec3(push.width, push.height, 1);
                vec2 pixel = locate(push.key + 5 * gl_VertexIndex + 3 * gl_InstanceIndex, size).xy;
                value = push.key + seed + bias + fetch(gl_VertexIndex);
                float depth = push.depth + {"0" if style.colors else "(value & 7) / 64.0"};
                gl_Position = vec4((pixel + 0.5) / size.xy * 2 - 1, depth, 1);
                gl_PointSize = 1;
            }}"""
        fragment = f"""{_PRELUDE}{sources["fragment"]}
            {f"layout(binding = 1) {_WORDS};" if style.marks else ""}
            layout(location = 0) flat in uint value;
            layout(location = 0) out vec4 colors[{style.colors}];
            void main() {{
                for (int i = 0; i < {style.colors}; i++) colors[i] = unpackUnorm4x8(value + fetch(value) + i);
                {"atomicOr(target.words[value % target.words.length()], value & 3);" if style.marks else ""}
            }}"""
        return self.gpu.graphics(
            **_mesh_stages(sources) if style.meshes else {"vertex": vertex, "topology": "point_list"},
            fragment=fragment if style.colors else None,
            blend=pumice.Blend("one", "one") if style.blends else None,
            depth_test=style.depth != "off" and "less",
            depth_write=style.depth == "write",
            stencil=pumice.Stencil(passed="increment_and_wrap") if style.counts_in_stencil else None,
        )


def _mesh_stages(sources):
    """Each group makes the point of the vertex shader, with x for the vertex and y for the instance."""
    shared = _PRELUDE.replace("\n", "\n#extension GL_EXT_mesh_shader : require\n", 1)
    shared += """layout(local_size_x = 1) in;
        layout(push_constant) uniform Push { uint key, width, height; float depth; } push;
        taskPayloadSharedEXT struct { uint vertex, instance, fetched; } point;
    """
    task = f"""{shared}{sources["task"]}
        void main() {{
            point.vertex = gl_WorkGroupID.x, point.instance = gl_WorkGroupID.y, point.fetched = fetch(point.vertex);
            EmitMeshTasksEXT(uint(gl_WorkGroupID.z == 0), 1, 1);
        }}"""
    mesh = f"""{shared}{sources["mesh"]}
        layout(points, max_vertices = 1, max_primitives = 1) out;
        layout(location = 0) flat out uint value[];
        void main() {{
            ivec3 size = ivec3(push.width, push.height, 1);
            vec2 pixel = locate(push.key + 5 * point.vertex + 3 * point.instance, size).xy;
            SetMeshOutputsEXT(1, 1);
            value[0] = push.key + point.fetched + fetch(point.vertex);
            gl_MeshVerticesEXT[0].gl_Position = vec4((pixel + 0.5) / size.xy * 2 - 1, push.depth, 1);
            gl_MeshVerticesEXT[0].gl_PointSize = 1;
            gl_PrimitivePointIndicesEXT[0] = 0;
        }}"""
    return {"task": task, "mesh": mesh}


def dispatch(target_kind, source, target, groups, key, mask):
    count = min(len(target), groups[0] * GROUP) if all(groups) else 0
    values = np.resize(source, count) + np.uint32(key)
    if target_kind in ("update", "image"):
        values += 3 * target[:count]
    target[:count] = values & np.uint32(mask)


class Targets(NamedTuple):
    """The attachments of a pass as flat words, or bytes of stencil."""

    colors: list[np.ndarray]
    depth: np.ndarray | None
    stencil: np.ndarray | None
    pixels: int


def draw(style, targets, vertices, instances, key, depth, source=None, target=None, seeds=None, biases=None):
    """Returns how many points pass the depth test."""

    def fetch(stage, i):
        here = (style.fetches_in == "fragment") == (stage == "fragment")
        return int(source[i % len(source)]) if style.source and here else 0

    passed = 0
    for instance in instances:
        for vertex in vertices:
            pixel = (key + 5 * vertex + 3 * instance) % targets.pixels
            value = (
                key + fetch("vertex", vertex) + (int(seeds[vertex]) + int(biases[instance]) if style.has_inputs else 0)
            )
            value %= 1 << 32
            z = depth + (0 if style.colors else (value & 7) / 64)
            if style.marks:
                target[value % len(target)] |= value & 3
            if style.counts_in_stencil:
                targets.stencil[pixel : pixel + 1] += 1
            if style.depth != "off" and targets.depth is not None:
                if z >= targets.depth.view(np.float32)[pixel]:
                    continue
                if style.depth == "write":
                    targets.depth.view(np.float32)[pixel] = z
            passed += 1
            for index, words in enumerate(targets.colors):
                color = np.array([(value + fetch("fragment", value) + index) % (1 << 32)], np.uint32).view(np.uint8)
                texel = words[pixel : pixel + 1].view(np.uint8)
                texel[:] = np.minimum(texel.astype(int) + color, 255) if style.blends else color
    return passed
