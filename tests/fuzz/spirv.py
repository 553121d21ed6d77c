"""Fuzzes the SPIR-V reader, which must either succeed or raise its own error.

python dev.py run python -m pip install atheris
python dev.py run python tests/fuzz/spirv.py -max_total_time=600 -rss_limit_mb=1024 -timeout=5
"""

import contextlib
import random
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np

SEEDS = {
    "compute": """#version 460
        layout(local_size_x_id = 0, local_size_y = 2) in;
        layout(constant_id = 1) const int N = 4;
        layout(constant_id = 2) const bool WIDE = true;
        shared vec3 tile[(WIDE ? N * 2 : N / 2) + gl_WorkGroupSize.x];
        struct Light { vec3 direction; float power[2]; };
        uniform Scene { mat3 basis; layout(row_major) mat2x4 other; Light lights[2]; } scene;
        buffer Sums { uint count; float sums[]; };
        uniform sampler2D layers[N];
        layout(r32ui) uniform uimage2D heat;
        layout(push_constant) uniform Push { ivec2 at; };
        float look(sampler2D t) { return textureLod(t, vec2(0), 0).x; }
        void main() {
            tile[0] = scene.basis * scene.lights[1].direction;
            sums[atomicAdd(count, 1)] = look(layers[1]) + tile[1].x + imageAtomicAdd(heat, at, 1);
        }""",
    "vertex": """#version 450
        layout(location = 0) in mat3 basis;
        layout(location = 0) out Data { vec2 uv; flat int ids[2]; } data;
        uniform samplerBuffer table;
        void main() { gl_Position = texelFetch(table, 0); gl_PointSize = basis[0].x; data.uv = vec2(0); }""",
    "geometry": """#version 450
        layout(triangles) in;
        layout(points, max_vertices = 1) out;
        layout(location = 1, component = 2) in vec2 uv[];
        uniform texture2DArray depths;
        uniform samplerShadow nearer;
        void main() { gl_Position = vec4(texture(sampler2DArrayShadow(depths, nearer), uv[0].xyxy)); EmitVertex(); }""",
}
EDGES = [0, 1, 2, 3, 0xFFFF, 0x10000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]


def seeds():
    from pumice.shaders.compiler import load

    return [load(source, stage).code for stage, source in SEEDS.items()]


def mutate(code, rng):
    """Changes whole words and instructions, which gets much deeper than changing bytes."""
    words = list(struct.unpack_from(f"<{len(code) // 4}I", code))
    for _ in range(rng.randint(1, 3)):
        if len(words) < 6:
            break
        at, choice = rng.randrange(1, len(words)), rng.random()
        if choice < 0.7:
            words[at] = rng.choice([rng.randrange(128), rng.choice(EDGES), rng.choice(words), words[at] ^ 1])
            continue
        starts = [5]
        while (after := starts[-1] + (words[starts[-1]] >> 16)) > starts[-1] and after < len(words):
            starts.append(after)
        start = rng.choice(starts)
        instruction = words[start : (end := start + (words[start] >> 16))]
        if choice < 0.8:
            words[start] = words[start] & ~0xFFFF | rng.randrange(100)
        elif choice < 0.87 and len(instruction) > 1:
            words[start:end] = [instruction[0] - 0x10000, *instruction[1:-1]]
        elif choice < 0.94:
            del words[start:end]
        else:
            other = rng.choice(starts)
            words[other:other] = instruction
    return struct.pack(f"<{len(words)}I", *words)


def zeros(members, rows=()):
    return {
        member.name: np.zeros(rows + member.shape, member.dtype)
        if member.dtype
        else zeros(member.members, rows + member.shape)
        for member in members
    }


def exercise(code):
    """Reads the code and uses all that comes of it. Returns whether any stage was accepted."""
    from pumice.errors import ShaderError, UnsupportedError, UsageError
    from pumice.shaders.packing import Packer
    from pumice.shaders.spirv import reflect

    for stage in SEEDS:
        try:
            module = reflect(code, stage, "fuzzed")
        except (ShaderError, UnsupportedError, UsageError) as error:
            if "entry point" in str(error):
                continue
            return False
        assert len(module.renumbered({resource.name: (0, 7) for resource in module.resources})) == len(code)
        with contextlib.suppress(ShaderError, UnsupportedError, UsageError):
            assert min(reflect(code, stage, "fuzzed", {0: 3}).local_size) >= 1
        for block in [module.push, *(resource.block for resource in module.resources)]:
            if block and block.members and block.size <= 1 << 16:
                assert Packer(block, False).pack(zeros(block.members)) == bytes(block.size)
                assert Packer(block, False).pack_rows(zeros(block.members, (2,))).shape == (
                    2,
                    block.size + -block.size % 4,
                )
        return True
    return False


def main():
    import atheris

    with atheris.instrument_imports(include=["pumice"]):
        import pumice.shaders.compiler  # noqa: F401

    def mutator(data, limit, seed):
        rng = random.Random(seed)
        return atheris.Mutate(data, limit) if rng.random() < 0.2 else mutate(data, rng)[:limit]

    with tempfile.TemporaryDirectory() as corpus:
        for i, code in enumerate(seeds()):
            Path(corpus, str(i)).write_bytes(code)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[1:]], exercise, custom_mutator=mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
