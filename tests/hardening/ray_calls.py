"""The calls of calls.py that concern acceleration structures and rays."""

import numpy as np

import pumice
from hardening.calls import NAMES, _list, close, submit
from hardening.world import Work
from support import rays

BOXES = np.array([[[0, 0, 0], [1, 1, 1]]], "f4")


def make_blas(w):
    """Indices in a buffer are the user's to keep in range, so no other buffer is ever put in their place."""
    data = BOXES if w.chance(0.15) else rays.TRIANGLE
    given = w.keep("buffer", w.gpu.buffer(data, memory=w.one("device", "upload"))) if w.chance(0.7) else data
    options = w.some(opaque=[False, [True]], compact=[True], name=NAMES)
    if data is BOXES:
        options["boxes"] = given
    else:
        indices = w.one(None, None, [0, 1, 2], w.gpu.buffer(np.arange(3, dtype="u2")))
        options |= {"vertices": w.one(given, given, [given]), "indices": Work(indices)}
    w.keep("blas", w.call(w.device(), "blas", **options))


def _transforms(w):
    return w.one(rays.at(0, 1), rays.at(0, 1)[:, :3].tolist(), w.gpu.buffer(rays.at(2, 3)), None)


def make_tlas(w):
    options = w.some(ids=[[3, 4], 5], masks=[[1, 255]], hit_groups=[0, [0, 1]], name=NAMES)
    w.keep("tlas", w.call(w.device(), "tlas", [w.pick("blas"), w.pick("blas")], _transforms(w), **options))


def build(w):
    w.call(_list(w), "build", w.pick("blas"), **w.some(refit=[True]))
    w.call(_list(w), "build", w.pick("tlas"), transforms=_transforms(w), **w.some(refit=[True]))


def make_ray_pipeline(w):
    hit = w.one(rays.CLOSEST, [rays.CLOSEST] * 2, pumice.Hit(), pumice.Hit(any=rays.stage("", "")))
    options = {"miss": w.one(rays.MISS, ()), "hit": hit} | w.some(depth=[2], callable=[rays.stage("", "")], name=NAMES)
    w.keep("tracer", w.call(w.device(), "ray_tracing", rays.RAYGEN, **options))


def trace_rays(w):
    if "accelerationStructure" not in w.gpu.handles.features:
        return
    how = w.one(*[how for how, feature in rays.FEATURES.items() if feature in w.gpu.handles.features])
    probe = rays.probe_of(w.gpu, how)
    pipeline = (how == "pipeline" and w.chance(0.2) and w.pick("tracer")) or probe.pipeline
    resources = {"scene": w.pick("tlas"), "Points": Work(probe.points), "Hits": Work(w.gpu.buffer(64))}
    bindings = w.keep("ray bindings", w.call(pipeline, "bind", **resources)) or w.pick("ray bindings")
    w.call(_list(w), "dispatch" if how == "query" else "trace_rays", bindings, Work(4), push=(255,))


AREAS = {"rays": {make_blas: 4, make_tlas: 4, build: 4, trace_rays: 5, make_ray_pipeline: 0.1, submit: 3, close: 1}}
