"""Times every public call that a frame can make, in each form, small and large, and prints them worst first.

A case is a line of code. Its figure is the host time of one call among many, with its share of the submit.
"""

import argparse
import re
from contextlib import nullcontext, suppress
from time import perf_counter

import numpy as np

import pumice

from .frame.scene import INDICES, VERTEX
from .rays import TRIANGLE, grid
from .report import table
from .scores import number
from .work import SHADERS

CLASSES = ["Device", "Buffer", "Image", "Pipeline", "Commands", "Pass", "Ticket", "Frame"]
NOT_IN_A_FRAME = {
    "close",
    "frames",
    "compute",
    "graphics",
    "ray_tracing",
    "load",
    "stream",
    "save",
    "save_async",
    "show",
    "trace",
    "cuda",
    "present",
}

EMPTY_MESH = """#version 460
#extension GL_EXT_mesh_shader : require
layout(triangles, max_vertices = 3, max_primitives = 1) out;
void main() { SetMeshOutputsEXT(0, 0); }"""

# `{}` stands for "small" (16×16 texels or 1 KiB) and for "large" (1024×1024 or 4 MiB). `i` counts the calls.
SIZED = """
gpu.buffer({}.bytes)
gpu.buffer({}.array)
gpu.buffer({}.buffer.size)
gpu.buffer({}.array.shape, dtype=np.uint8, memory="upload")
gpu.image({}.size, "r8g8b8a8_unorm")
gpu.image({}.array)
gpu.image({}.array, mips=True)
gpu.image({}.rgb)
gpu.image({}.floats)
gpu.image({}.strided)
{}.buffer.write({}.bytes)
{}.buffer.write({}.array)
{}.upload.write({}.array)
{}.image.write({}.array)
{}.image.write({}.bytes)
{}.image.write({}.strided)
{}.mipped.view(mip=0).write({}.array)
atlas.region((8, 8), {}.size).write({}.array)
{}.buffer.read()
{}.buffer.read(out={}.out)
{}.buffer.read_async()
{}.readback.read()
{}.image.read()
{}.image.read(out={}.out)
{}.image.read_async()
{}.image.read_async(out={}.out)
{}.image.read(channels="bgr")
{}.image.read_async(channels="bgr")
cmd.read({}.buffer)
cmd.read({}.image, out={}.out)
gpu.image({}.doubles)
gpu.image({}.mask)
atlas.region((8, 8), {}.size).read()
with {}.upload.map(): pass
cmd.copy({}.buffer, {}.other_buffer)
cmd.copy({}.buffer, {}.image)
cmd.copy({}.image, {}.buffer)
cmd.copy({}.image, {}.other_image)
cmd.copy({}.image, atlas.region((8, 8), {}.size))
cmd.copy({}.sources, {}.targets)
cmd.blit({}.image, {}.other_image, flip="y")
cmd.blit({}.image, atlas.region((0, 0), (32, 32)))
cmd.blit({}.mipped.view(mip=0), {}.mipped.view(mip=1), filter="nearest")
cmd.resolve({}.samples, {}.image)
cmd.clear({}.image)
cmd.clear({}.image, (1, 0.5, 0, 1))
cmd.clear({}.depth, depth=1)
cmd.clear(atlas.region((8, 8), {}.size), 0)
cmd.fill({}.buffer, 7)
cmd.write({}.buffer, {}.array)
cmd.write({}.image, {}.array)
cmd.generate_mips({}.mipped)
cmd.generate_mips({}.odd)
cmd.generate_mips({}.mipped, alpha=0.5)
with cmd.render({}.image): pass
with cmd.render([{}.image, {}.other_image], {}.depth, clear=0, clear_depth=1): pass
with cmd.render({}.samples, clear=(0, 0, 0, 1), resolve={}.image): pass
with cmd.render({}.mipped.view(mip=1), viewport=(0, 0, 4, 4)): pass
"""

PLAIN = """
gpu.sampler()
gpu.sampler("nearest", address="repeat", anisotropy=4)
gpu.supports("r8g8b8a8_unorm", "filter")
gpu.table()
table[i % 64] = table[63 - i % 64]
del table[table.add(table[0])]
instances.address
gpu.stats()
gpu.wait()
gpu.submit()
gpu.submit(kept)
gpu.submit(kept).wait()
with gpu.commands(): pass
with gpu.commands() as short: short.fill(small.buffer, 0)
with gpu.commands("compute") as short: short.dispatch(bound_add, 1)
next(frames).commands()
ticket.done
future.done()
future.result()
cmd.read(atlas.region((i % 64, 4), (1, 1)))
ticket.wait()
gpu.streaming.fraction
small.image.size
small.image.shape
small.image.format
small.buffer.size
small.buffer[256:512]
large.buffer[4 * i : 4 * i + 256]
large.buffer[4 * i : 4 * i + 4].write(word)
small.buffer.view("r32_uint")
small.buffer.reinterpret(np.float32)
blocked.dtype("Item")
blocked.pack("Item", item)
small.mipped.view(mip=2)
small.mipped.view(mip=slice(1, 3))
layers.view(layer=i % 64)
small.image.view(format="r8g8b8a8_srgb")
small.image.view(swizzle="bgra")
small.depth.view(aspect="depth")
atlas.region((i % 64, 4), (8, 8))
add.bind(source=small.buffer, target=small.other_buffer)
add.bind(source=large.buffer[256 * i : 256 * i + 256], target=small.buffer)
step.bind(source=fields[0], target=fields[1])
textured.bind(picture=small.image)
textured.bind(picture=(small.image, sampler))
textured.bind(picture=layers.view(layer=i % 64))
textured.bind(picture=gpu.image((4, 4), "r8g8b8a8_unorm"))
suns.bind(**surfaces)
blocked.bind(Item=small.buffer)
tabled.bind(textures=table)
tabled.bind(textures=[small.image, large.image])
cmd.dispatch(bound_add, 1)
cmd.dispatch(bound_add, (1, 1, 1))
cmd.dispatch(bound_add, threads=64)
cmd.dispatch(bound_add, groups)
cmd.dispatch(add.bind(source=small.buffer, target=small.other_buffer), 1)
cmd.dispatch(bound_step, 1, push=two_floats)
cmd.dispatch(bound_step, threads=(8, 8), push={"dt": 1.0, "keep": 0.5})
cmd.trace_rays(tracer, (1, 1), push=(1,))
cmd.build(triangle, refit=True)
cmd.build(scene)
cmd.build(scene, transforms=places)
gpu.blas(triangle_corners)
gpu.tlas(triangle, places)
cmd.uniforms(Item=item)
cmd.copy(large.buffer[64 * i : 64 * i + 64], large.other_buffer[64 * i : 64 * i + 64])
cmd.write(large.buffer[4 * i : 4 * i + 4], word)
cmd.clear(layers.view(layer=i % 64), 0)
with cmd.timer(): pass
cmd.transition(small.image, states[i % 2])
cmd.barrier(("compute_shader", "shader_write"), ("compute_shader", "shader_read"))
cmd.raw(id, {small.buffer: states[0]})
with cmd.render(small.other_image) as one: one.draw(textured.bind(picture=small.image), 3, vertices=corners)
p.viewport(0, 0, 8, 8)
p.scissor(0, 0, 8, 8)
p.draw(pushed, 3, push=packed)
p.draw(pushed, 3, push=item)
p.draw(pushed, 3, push=item_of_float64)
p.draw(pushed, 3, push=item_of_lists)
p.draw(pushed, 3, push={"model": matrix.T, "tint": matrix[0], "gain": matrix[0, 0]})
p.draw(one_member, 3, push=(1, 2, 3, 4))
p.draw(one_member, 3, push=rows[0])
p.draw((pushed, one_member)[i % 2], 3, push=(packed, packed[:16])[i % 2])
p.uniforms(Item=packed); p.draw(blocked, 3)
p.uniforms(Item=item); p.draw(blocked, 3)
p.uniforms(Item=item_of_lists); p.draw(blocked, 3)
p.draw(bound_textured, 3, vertices=corners)
p.draw(bound_textured, 3, vertices=[corners])
p.draw(bound_textured, 3, vertices=corners[8 * (i % 8) :])
p.draw(bound_textured, 3, vertices=corners, indices=indices, first=3, base_vertex=1)
p.draw(textured.bind(picture=layers.view(layer=i % 64)), 3, vertices=corners)
p.draw(shadow, 6, vertices=mesh, indices=indices, push=matrix)
p.draw(bound_tabled, 3, push=(0, 0, 1, 0))
p.draw(tabled.bind(textures=[small.image, table[i % 64]]), 3, push=(0, 0, 1, 0))
p.draw(instanced, 3, instances=4, per_instance=instances)
p.draw_each(one_member, 3, push=rows[:2])
p.draw_each(one_member, 3, push=rows)
p.draw_each(pushed, 3, push=two_items)
p.draw_each(blocked, 3, uniforms={"Item": two_items})
p.draw_indirect(pushed, arguments, 1, push=packed)
p.draw_indirect(pushed, arguments, push=packed)
p.draw_indirect(pushed, arguments, groups, push=packed)
p.draw_mesh(meshes, 1)
p.draw_mesh(meshes, groups)
p.query("occlusion").__enter__().close()
p.timer().__enter__().close()
"""

CASES = PLAIN.split("\n")[1:-1] + [
    line.replace("{}", size) for line in SIZED.split("\n")[1:-1] for size in ("small", "large")
]


class Sized:
    def __init__(self, gpu, side):
        self.size, self.array = (side, side), np.ones((side, side, 4), np.uint8)
        self.bytes, self.out, self.strided = self.array.tobytes(), self.array.copy(), self.array[::-1]
        self.rgb, self.floats = self.array[..., :3].copy(), self.array.astype(np.float32)
        self.doubles, self.mask = self.array.astype(np.float64), self.array[..., 0] > 0
        self.buffer, self.other_buffer = gpu.buffer(self.bytes), gpu.buffer(self.bytes)
        self.upload, self.readback = (gpu.buffer(self.array, memory=kind) for kind in ("upload", "readback"))
        self.image, self.other_image = gpu.image(self.array), gpu.image(self.array)
        self.mipped, self.depth = gpu.image(self.array, mips=True), gpu.image(self.size, "d32_sfloat")
        self.odd = gpu.image(self.array[1:, 1:], mips=True)
        self.samples = gpu.image(self.size, "r8g8b8a8_unorm", samples=4)
        cells = [slice(start, start + 64) for start in range(0, side * 16, 64)]
        self.sources, self.targets = ([each[cell] for cell in cells] for each in (self.buffer, self.other_buffer))


def names(gpu) -> dict:
    """What the cases use."""

    def graphics(vertex, fragment="flat.frag"):
        return gpu.graphics(SHADERS / f"{vertex}.spv", fragment and SHADERS / f"{fragment}.spv")

    small, matrix, rows = Sized(gpu, 16), np.eye(4, dtype=np.float32), np.zeros((100, 4), np.uint32)
    add, step = gpu.compute(SHADERS / "add.comp.spv"), gpu.compute(SHADERS / "step.comp.spv")
    textured, fields = graphics("mesh.vert", "textured.frag"), [gpu.image((8, 8), "r32_sfloat") for _ in range(2)]
    item, kept = {"model": matrix, "tint": (1.0, 0.5, 0.0, 1.0), "gain": 1.0}, gpu.commands()
    kept.fill(small.buffer, 0)
    optional = {"table": gpu.table([gpu.image(small.array) for _ in range(64)])}
    with suppress(pumice.UnsupportedError):  # then only their cases fail
        optional["tabled"] = graphics("push.vert", "table.frag")
        optional["bound_tabled"] = optional["tabled"].bind(textures=optional["table"])
    with suppress(pumice.UnsupportedError):
        optional["meshes"] = gpu.graphics(mesh=EMPTY_MESH)
    with suppress(pumice.UnsupportedError):
        triangle = gpu.blas(corners := gpu.buffer(TRIANGLE))
        scene = gpu.tlas(triangle, places := grid(4, 1))
        raygen, miss, hit = (SHADERS / f"probe.{stage}.spv" for stage in ("rgen", "rmiss", "rchit"))
        tracer = gpu.ray_tracing(raygen, miss=miss, hit=hit).bind(scene=scene, target=small.buffer)
        optional.update(triangle=triangle, triangle_corners=corners, scene=scene, places=places, tracer=tracer)
    return optional | {
        "np": np,
        "gpu": gpu,
        "small": small,
        "large": Sized(gpu, 1024),
        "atlas": gpu.image((1100, 1100), "r8g8b8a8_unorm"),
        "layers": gpu.image((16, 16), "r8g8b8a8_unorm", layers=64),
        "target": gpu.image((16, 16), "r8g8b8a8_unorm"),
        "fields": fields,
        "sampler": gpu.sampler("nearest"),
        "surfaces": dict.fromkeys(["albedo", "normals", "depth", "occlusion", "shadow0", "shadow1"], small.image),
        "corners": gpu.buffer(np.zeros((16, 2), np.float32)),
        "mesh": gpu.buffer(np.zeros(4, VERTEX)),
        "indices": gpu.buffer(INDICES),
        "instances": gpu.buffer(rows),
        "groups": gpu.buffer(np.ones(3, np.uint32)),
        "arguments": gpu.buffer(np.uint32([[3, 1, 0, 0]] * 10)),
        "add": add,
        "step": step,
        "textured": textured,
        "pushed": graphics("object_push.vert"),
        "blocked": graphics("object_uniform.vert"),
        "one_member": graphics("push.vert"),
        "instanced": graphics("instance.vert"),
        "shadow": graphics("frame/shadow.vert", None),
        "suns": graphics("screen.vert", "frame/suns.frag"),
        "bound_add": add.bind(source=small.buffer, target=small.other_buffer),
        "bound_step": step.bind(source=fields[0], target=fields[1]),
        "bound_textured": textured.bind(picture=small.image),
        "matrix": matrix,
        "rows": rows,
        "word": bytes(4),
        "two_floats": bytes(8),
        "packed": bytes(84),
        "item": item,
        "item_of_float64": item | {"model": np.eye(4), "tint": np.ones(4)},
        "item_of_lists": item | {"model": matrix.tolist(), "tint": [1, 0, 0, 1]},
        "two_items": {name: np.array([value, value]) for name, value in item.items()},
        "states": [pumice.State.COPY_SOURCE, pumice.State.SHADER_RESOURCE],
        "kept": kept,
        "ticket": gpu.submit(kept),
        "future": small.buffer.read_async(),
        "frames": gpu.frames(),
    }


def measure(case: str, scope: dict, seconds: float, most: int) -> tuple[float, float]:
    """The least seconds of one call, and of one call with its share of the submit."""
    gpu, loop = scope["gpu"], {}
    exec(f"def run(cmd, p, count):\n  for i in range(count):\n    {case}", scope, loop)

    def once(count):
        gpu.wait()
        start = perf_counter()
        with gpu.commands() as cmd, cmd.render(scope["target"]) if case.startswith("p.") else nullcontext() as p:
            began = perf_counter()
            loop["run"](cmd, p, count)
            called = perf_counter()
        submitted = perf_counter()
        gpu.wait()
        return (called - began) / count, (submitted - start) / count, perf_counter() - start

    once(1)  # the driver compiles pipelines
    count, end = 1, perf_counter() + seconds
    runs = [once(count)]
    while count < most and runs[0][2] < seconds / 8:
        count = min(4 * count, most)
        runs = [once(count)]
    while len(runs) < 2 or perf_counter() < end:  # the first makes the pools grow
        runs.append(once(count))
    call, whole, _ = np.min(runs, axis=0)
    return call, whole


def untimed() -> list[str]:
    """The public methods that no case calls, so that new ones aren't forgotten."""
    called = set(re.findall(r"\.(\w+)\(", SIZED + PLAIN)) | NOT_IN_A_FRAME
    return [
        f"{kind}.{name}"
        for kind in CLASSES
        for name in dir(getattr(pumice, kind))
        if name[0] != "_" and name not in called and callable(getattr(getattr(pumice, kind), name))
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calls", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that picks cases")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each case")
    parser.add_argument("--calls", type=int, default=500, help="the most in one list")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.pattern, case)]
    if not cases:
        parser.error(f"no case matches {options.pattern!r}")
    times, failures = {}, []
    with pumice.Device() as gpu:
        scope = names(gpu)
        for case in cases:
            try:
                times[case] = measure(case, scope, options.seconds, options.calls)
            except Exception as error:
                failures.append(f"{case}: {type(error).__name__}: {error}")
        print(f"On {gpu.adapter.name}. Small is 16×16 texels or 1 KiB, and large is 1024×1024 or 4 MiB.")
    groups = {"Small": [], "Reads and waits, which include the GPU's time": [], "Large": []}
    for case in sorted(times, key=lambda case: -times[case][1]):
        large = any(line.replace("{}", "large") == case for line in SIZED.splitlines())
        group = list(groups.values())[2 if large else bool(re.search(r"(?<!cmd)\.read\(|\)\.wait\(", case))]
        group.append([*(number(1e6 * each) for each in reversed(times[case])), case])
    for heading, lines in groups.items():
        if lines:
            print(f"\n{table([['µs with submit', 'µs alone', heading], *lines])}")
    if missing := untimed():
        print(f"\nNot timed: {', '.join(missing)}")
    if failures:
        raise SystemExit("\n".join(["Failed:", *failures]))


if __name__ == "__main__":
    main()
