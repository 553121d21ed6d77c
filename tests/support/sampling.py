"""What a shader sees in an image."""

import math

import numpy as np

from support import glsl

_OUT = "layout(binding = 0) writeonly buffer Seen { PREFIXvec4 seen[]; };"
_DTYPES = {"": "f4", "u": "u4", "i": "i4"}


def evaluated(gpu, declarations, expression, count=1, prefix="", push=None, **resources):
    """The vec4 that an expression gives for each `int i` below `count`."""
    body = f"int i = int(gl_GlobalInvocationID.x); if (i < seen.length()) seen[i] = {expression};"
    pipeline = gpu.compute(glsl.compute(_OUT.replace("PREFIX", prefix) + declarations, body, 64))
    seen = gpu.buffer((count, 4), dtype=_DTYPES[prefix])
    with gpu.commands() as cmd:
        cmd.dispatch(pipeline.bind(Seen=seen, **resources), threads=count, push=push)
    return seen.read()


def fetched(gpu, view, mip=0, prefix=""):
    """Every texel of a mip, as [layer or z, y, x, rgba]."""
    size = view.view(mip=mip).size
    width, height, depth = (*size, 1, 1)[:3]
    grid = (depth * view.layers, height, width)
    kind, axes = {1: ("1DArray", "xz"), 2: ("2DArray", "xyz"), 3: ("3D", "xyz")}[len(size)]
    declarations = (
        f"layout(binding = 1) uniform {prefix}sampler{kind} image; layout(push_constant) uniform P {{ ivec3 p; }};"
    )
    expression = f"texelFetch(image, ivec3(i % p.x, i / p.x % p.y, i / (p.x * p.y)).{axes}, p.z)"
    push = np.int32([width, height, mip])
    return evaluated(gpu, declarations, expression, math.prod(grid), prefix, push, image=view).reshape(*grid, 4)
