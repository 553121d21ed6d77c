"""Multiplies float16 matrices on the GPU's matrix units, with cooperative matrices, and compares with numpy.

The device says which tile sizes it can multiply. Each subgroup keeps 4×4 tiles of the result in its registers.
"""

import sys

import numpy as np

import pumice

MATMUL = """#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define EACH(i) [[unroll]] for (uint i = 0; i < TILES; i++)
#define ROWS gl_CooperativeMatrixLayoutRowMajor

layout(local_size_x = SUBGROUP) in;
buffer A { float16_t values[]; } a;
buffer B { float16_t values[]; } b;
buffer C { float values[]; } c;
layout(push_constant) uniform Sizes { uint columns, inner; };

void main() {
    uint row = gl_WorkGroupID.y * TILES * M, column = gl_WorkGroupID.x * TILES * N;
    coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left[TILES];
    coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right[TILES];
    coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[TILES][TILES];
    EACH(i) EACH(j) sums[i][j] = coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
    for (uint k = 0; k < inner; k += K) {
        EACH(i) coopMatLoad(left[i], a.values, (row + i * M) * inner + k, inner, ROWS);
        EACH(j) coopMatLoad(right[j], b.values, k * columns + column + j * N, columns, ROWS);
        EACH(i) EACH(j) sums[i][j] = coopMatMulAdd(left[i], right[j], sums[i][j]);
    }
    EACH(i) EACH(j) coopMatStore(sums[i][j], c.values, (row + i * M) * columns + column + j * N, columns, ROWS);
}
"""
TILES = 4
ROWS, INNER, COLUMNS = 256, 128, 384  # whole multiples of what a subgroup computes

rng = np.random.default_rng(0)
a, b = (rng.standard_normal(shape).astype(np.float16) for shape in [(ROWS, INNER), (INNER, COLUMNS)])

with pumice.Device() as gpu:
    limits = gpu.adapter.limits
    wanted = {"AType": "float16", "BType": "float16", "CType": "float32", "ResultType": "float32", "scope": "subgroup"}
    offers = [offer for offer in limits["cooperativeMatrixProperties"] if wanted.items() <= offer.items()]
    if not offers:
        sys.exit(f"{gpu.adapter.name} has no cooperative matrices of float16.")
    m, n, k = (offers[0][f"{axis}Size"] for axis in "MNK")
    subgroup = limits["subgroupSize"]
    defines = {"M": m, "N": n, "K": k, "TILES": TILES, "SUBGROUP": subgroup}
    matmul = gpu.compute(MATMUL, defines=defines, subgroup_size=subgroup)

    c = gpu.buffer((ROWS, COLUMNS), dtype=np.float32)
    with gpu.commands() as cmd:
        groups = COLUMNS // (TILES * n), ROWS // (TILES * m)
        cmd.dispatch(matmul.bind(a=gpu.buffer(a), b=gpu.buffer(b), c=c), groups, push=(COLUMNS, INNER))
    product = c.read()

print(f"Tiles of {m}×{n}×{k}. The largest difference from numpy is {abs(product - a.astype(float) @ b).max():.1e}.")
