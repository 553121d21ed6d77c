"""Small scenes, and rays through them that give the same answers on any device."""

import functools

import numpy as np
import pytest

FEATURES = {"query": "rayQuery", "pipeline": "rayTracingPipeline"}
TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], "f4")
HIT = np.dtype([("depth", "f4"), ("id", "i4"), ("geometry", "i4"), ("primitive", "i4")])
MISSED = -1

_SHARED = """
struct Hit { float depth; int id, geometry, primitive; };
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Points { vec2 points[]; };
layout(binding = 2) buffer Hits { Hit hits[]; };
layout(push_constant) uniform Push { uint mask; };
"""
QUERY = f"""#version 460
#extension GL_EXT_ray_query : require
layout(local_size_x = 1) in; {_SHARED}
void main() {{
    uint i = gl_GlobalInvocationID.x;
    rayQueryEXT q;
    rayQueryInitializeEXT(q, scene, 0, mask, vec3(points[i], -1), 0, vec3(0, 0, 1), 1000);
    while (rayQueryProceedEXT(q)) {{}}
    hits[i] = Hit(-1, -1, -1, -1);
    if (rayQueryGetIntersectionTypeEXT(q, true) != gl_RayQueryCommittedIntersectionNoneEXT)
        hits[i] = Hit(round(rayQueryGetIntersectionTEXT(q, true)) - 1,
                      rayQueryGetIntersectionInstanceCustomIndexEXT(q, true),
                      rayQueryGetIntersectionGeometryIndexEXT(q, true),
                      rayQueryGetIntersectionPrimitiveIndexEXT(q, true));
}}"""


def stage(declarations, body):
    return f"#version 460\n#extension GL_EXT_ray_tracing : require\n{declarations}\nvoid main() {{ {body} }}"


PAYLOAD = "struct Hit { float depth; int id, geometry, primitive; }; layout(location = 0) rayPayloadInEXT Hit hit;"
RAYGEN = stage(
    f"{_SHARED} layout(location = 0) rayPayloadEXT Hit hit;",
    """uint i = gl_LaunchIDEXT.x;
    hit = Hit(-2, -2, -2, -2);
    traceRayEXT(scene, 0, mask, 0, 0, 0, vec3(points[i], -1), 0, vec3(0, 0, 1), 1000, 0);
    hits[i] = hit;""",
)
MISS = stage(PAYLOAD, "hit = Hit(-1, -1, -1, -1);")
CLOSEST = stage(
    PAYLOAD, "hit = Hit(round(gl_HitTEXT) - 1, gl_InstanceCustomIndexEXT, gl_GeometryIndexEXT, gl_PrimitiveID);"
)


def require(gpu, *features):
    if lacking := set(features) - gpu.handles.features:
        pytest.skip(f"this device lacks {' and '.join(sorted(lacking))}")


def triangle(x, depth):
    return TRIANGLE + np.array([x, 0, depth], "f4")


def at(*places):
    """Transforms that move to (x, y, z), or to fewer coordinates."""
    transforms = np.tile(np.eye(4, dtype="f4"), (len(places), 1, 1))
    for transform, place in zip(transforms, places, strict=True):
        transform[: np.size(place), 3] = place
    return transforms


class Probe:
    """Rays along z through a quarter of the way into the cells (x, 0), for each x below `count`."""

    def __init__(self, gpu, pipeline, count=4):
        self.gpu, self.pipeline, self.count = gpu, pipeline, count
        self.points = gpu.buffer(np.array([(x + 0.25, 0.25) for x in range(count)], "f4"))

    def record(self, cmd, scene, mask=255):
        hits = self.gpu.buffer((self.count,), dtype=HIT)
        run = cmd.dispatch if self.pipeline.local_size else cmd.trace_rays
        run(self.pipeline.bind(scene=scene, Points=self.points, Hits=hits), self.count, push=(mask,))
        return hits

    def hits(self, scene, mask=255):
        with self.gpu.commands() as cmd:
            hits = self.record(cmd, scene, mask)
        return hits.read()

    def depths(self, scene):
        return depths(self.hits(scene))


def depths(hits):
    return np.asarray(hits)["depth"].tolist()


@functools.lru_cache(4)  # they are slow to make
def _pipeline(gpu, how):
    return gpu.compute(QUERY) if how == "query" else gpu.ray_tracing(RAYGEN, miss=[MISS], hit=[CLOSEST])


def probe_of(gpu, how=None):
    """By default, in whichever way the device has."""
    how = how or ("query" if "rayQuery" in gpu.handles.features else "pipeline")
    require(gpu, "accelerationStructure", FEATURES[how])
    return Probe(gpu, _pipeline(gpu, how))
