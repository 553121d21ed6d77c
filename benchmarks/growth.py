"""Times calls among few and among a hundred times as many of something that should not matter to them.

A case prepares `count` of that thing, and returns a function and how many calls that makes.
"""

import argparse
from time import perf_counter

import numpy as np

import pumice

from .rays import TRIANGLE
from .report import table
from .scores import number
from .work import SHADERS

RGBA = "r8g8b8a8_unorm"
SAMPLE = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) uniform sampler2D textures[];
layout(binding = 1) writeonly buffer Result { vec4 color; };
void main() { color = texelFetch(textures[gl_WorkGroupID.x], ivec2(0), 0); }"""


def submitted(gpu, record):
    def run():
        with gpu.commands() as cmd:
            record(cmd)

    return run


def cells(buffer):
    """Every other 256 bytes."""
    return [buffer[start : start + 256] for start in range(0, buffer.size, 512)]


def fragmented_buffer(gpu, count):
    """A submit that copies between the ends of a buffer, among ranges in differing states"""
    parts = cells(gpu.buffer(bytes(512 * count)))
    submitted(gpu, lambda cmd: [cmd.fill(part, 0) for part in parts])()
    return submitted(gpu, lambda cmd: (cmd.copy(parts[0], parts[-1]), cmd.fill(parts[1][:4], 0))), 1


def whole_reads(gpu, count):
    """A narrow write and a read of the whole buffer, among such pairs in one list"""
    buffer, add = gpu.buffer(512 * count), gpu.compute(SHADERS / "add.comp.spv")
    parts, read = cells(buffer), add.bind(source=buffer, target=gpu.buffer(256))
    return submitted(gpu, lambda cmd: [(cmd.fill(part, 0), cmd.dispatch(read, 1)) for part in parts]), count


def overlapping_vertices(gpu, count):
    """A draw from `vertices[offset:]`, among such draws in one pass"""
    pipeline = gpu.graphics(SHADERS / "mesh.vert.spv", SHADERS / "textured.frag.spv")
    bindings, target = pipeline.bind(picture=gpu.image((4, 4), RGBA)), gpu.image((4, 4), RGBA)
    vertices = gpu.buffer(np.zeros((4 * count, 2), np.float32))

    def record(cmd):
        with cmd.render(target) as p:
            for mesh in reversed(range(count)):
                p.draw(bindings, 3, vertices=vertices[32 * mesh :])

    return submitted(gpu, record), count


def listed_regions(gpu, count):
    """A region of one `cmd.copy`, among its others"""
    side = int(count**0.5) + 1
    atlas, tile = gpu.image((side, side), RGBA), gpu.image((1, 1), RGBA)
    regions = [atlas.region((index % side, index // side), (1, 1)) for index in range(count)]
    return submitted(gpu, lambda cmd: cmd.copy([tile] * count, regions)), count


def pool_of_layers(gpu, count):
    """A submit that clears a layer and uses a table, among a tenth as many layers, of which it holds every other"""
    pool = gpu.image((4, 4), RGBA, layers=max(count // 10, 2), mips=True)
    layers = [pool.view(layer=layer) for layer in range(0, pool.layers, 2)]
    sample = gpu.compute(SAMPLE).bind(textures=gpu.table(layers), Result=gpu.buffer(16))
    return submitted(gpu, lambda cmd: (cmd.clear(layers[0], 0), cmd.dispatch(sample, 1))), 1


def member_of_many_tables(gpu, count):
    """A submit that clears an image, among tables that hold it"""
    image, pipeline = gpu.image((4, 4), RGBA), gpu.compute(SAMPLE)
    kept = [pipeline.bind(textures=[image], Result=gpu.buffer(16)) for _ in range(count)]
    return submitted(gpu, lambda cmd: (kept, cmd.clear(image, 0))), 1


def kept_bindings(gpu, count):
    """A dispatch, among others with bindings of their own"""
    add, source = gpu.compute(SHADERS / "add.comp.spv"), gpu.buffer(256)
    bindings = [add.bind(source=source, target=gpu.buffer(256)) for _ in range(count)]
    return submitted(gpu, lambda cmd: [cmd.dispatch(each, 1) for each in bindings]), count


def writes_between_builds(gpu, count):
    """A write from the host and a refit, among a tenth as many such pairs in one block"""
    pairs = [(vertices := gpu.buffer(TRIANGLE), gpu.blas(vertices)) for _ in range(max(count // 10, 1))]
    run = submitted(gpu, lambda cmd: [(each.write(TRIANGLE), cmd.build(blas, refit=True)) for each, blas in pairs])
    return run, len(pairs)


CASES = [
    fragmented_buffer,
    whole_reads,
    overlapping_vertices,
    listed_regions,
    pool_of_layers,
    member_of_many_tables,
    kept_bindings,
    writes_between_builds,
]


def measure(case, count: int, seconds: float) -> float:
    """The least host seconds of one call, with its share of the submit."""
    with pumice.Device() as gpu:
        run, calls = case(gpu, count)
        times, end = [], perf_counter() + seconds
        while len(times) < 3 or perf_counter() < end:
            gpu.wait()
            start = perf_counter()
            run()
            times.append(perf_counter() - start)
    return min(times) / calls


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--few", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    options = parser.parse_args()
    counts = options.few, 100 * options.few
    lines = [["Host time of", *(f"µs among {count:,}" for count in counts)]]
    for case in CASES:
        lines.append([case.__doc__, *(number(1e6 * measure(case, count, options.seconds)) for count in counts)])
    print(table(lines))


if __name__ == "__main__":
    main()
