"""Pumice, through its public API, with all checks and tracking on."""

import pumice

from ..frame.on_pumice import Renderer, idle_device
from ..rays import PROBED, TRIANGLE
from ..timing import Unavailable, Way
from ..work import SHADERS, SIDE

BLACK = (0, 0, 0, 0)


def texture_reader(images):
    return lambda index, mip: images[index].view(mip=mip).read()


class Library:
    def __init__(self, **options):
        self.gpu = pumice.Device(**options)
        self.name, self.wait = self.gpu.adapter.name, self.gpu.wait

    def graphics(self, vertex, fragment="flat.frag", **options):
        return self.gpu.graphics(SHADERS / f"{vertex}.spv", SHADERS / f"{fragment}.spv", **options)

    def compute(self, shader):
        return self.gpu.compute(SHADERS / f"{shader}.spv")

    def in_pass(self, name, record):
        target = self.gpu.image((SIDE, SIDE), "r8g8b8a8_unorm")

        def run():
            with self.gpu.commands() as cmd, cmd.render(target, clear=BLACK) as p:
                record(p)

        return Way(name, run, lambda _: target.read())

    def in_list(self, name, record, target):
        def run():
            with self.gpu.commands() as cmd:
                record(cmd)

        return Way(name, run, lambda _: target.read())

    def frame(self, job):
        renderer = Renderer(self.gpu, job)
        yield Way("dicts, bind and view", renderer.draw, lambda _: renderer.target.read())

    def frame_python(self, job):
        yield Way("calls that do nothing", Renderer(idle_device(), job).draw, lambda _: None)

    def dict_draws(self, job):
        pipeline = self.graphics("object_push.vert")

        def record(p):
            for model, tint in job.objects:
                p.draw(pipeline, 3, push={"model": model, "tint": tint, "gain": 1.0})

        yield self.in_pass("draw(push=dict)", record)

    def dict_uniforms(self, job):
        pipeline = self.graphics("object_uniform.vert")

        def record(p):
            for model, tint in job.objects:
                p.uniforms(Item={"model": model, "tint": tint, "gain": 1.0})
                p.draw(pipeline, 3)

        yield self.in_pass("uniforms(Item=dict), draw", record)

    def bind_dispatches(self, job):
        step, images = self.compute("step.comp"), [self.gpu.image(job.zeros) for _ in range(2)]

        def record(cmd):
            source, target = images
            for keep in job.keeps:
                cmd.dispatch(step.bind(source=source, target=target), threads=(8, 8), push={"dt": 1.0, "keep": keep})
                source, target = target, source

        yield self.in_list("dispatch(bind(), threads=, push=dict)", record, images[0])

    def passes(self, job):
        brighten, pairs = self.graphics("screen.vert", "brighten.frag"), job.build(self.gpu.image)

        def record(cmd):
            for source, target in pairs:
                with cmd.render(target) as p:
                    p.draw(brighten.bind(source=source), 3)

        yield self.in_list("render, draw(bind())", record, pairs[-1][1])

    def blits(self, job):
        atlas, blits, size = self.gpu.image(job.blank), job.build(self.gpu.image), (job.tile, job.tile)

        def record(cmd):
            for image, place in blits:
                cmd.blit(image, atlas.region(place, size))

        yield self.in_list("blit(image, region())", record, atlas)

    def image_copies(self, job):
        source, atlas, size = self.gpu.image(job.source), self.gpu.image(job.blank), (job.tile, job.tile)

        def record(cmd):
            for start, to in job.moves:
                cmd.copy(source.region(start, size), atlas.region(to, size))

        yield self.in_list("copy(region(), region())", record, atlas)

    def tile_writes(self, job):
        atlas, size = self.gpu.image(job.blank), (job.tile, job.tile)
        tiles = list(zip(job.places, job.tiles, strict=True))

        def run():
            for place, tile in tiles:
                atlas.region(place, size).write(tile)
            self.gpu.submit()

        yield Way("region().write", run, lambda _: atlas.read())

    def small_images(self, job):
        def run():
            images = [self.gpu.image(tile) for tile in job.arrays]
            self.gpu.submit()
            return images[-1]

        yield Way("image(array)", run, lambda image: image.read())

    def rgb_image(self, job):
        yield Way("image(array)", lambda: self.gpu.image(job.rgb), lambda image: image.read())

    def texel_reads(self, job):
        image = self.gpu.image(job.picture)
        yield Way("region().read", lambda: [image.region(place, (1, 1)).read() for place in job.places], list)

    def pushes(self, job):
        bindings, items = self.graphics("push.vert").bind(), job.packed

        def record(p):
            draw = p.draw
            for item in items:
                draw(bindings, 3, push=item)

        return record

    def draws(self, job):
        yield self.in_pass("draw(push=bytes)", self.pushes(job))

    def kept_draws(self, job):
        kept, target = self.gpu.commands(), self.gpu.image((SIDE, SIDE), "r8g8b8a8_unorm")
        with kept.render(target, clear=BLACK) as p:
            self.pushes(job)(p)
        yield Way("submit(list)", lambda: self.gpu.submit(kept), lambda _: target.read())

    def kept_dispatches(self, job):
        kept, (links, ends) = self.gpu.commands(), self.chains_of(job)
        for bindings in links:
            kept.dispatch(bindings, 1)
        yield Way("submit(list)", lambda: self.gpu.submit(kept), lambda _: [end.read() for end in ends])

    def uniform_draws(self, job):
        bindings, items = self.graphics("uniform.vert").bind(), job.packed

        def record(p):
            uniforms, draw = p.uniforms, p.draw
            for item in items:
                uniforms(item=item)
                draw(bindings, 3)

        yield self.in_pass("uniforms(item=bytes), draw", record)

    def draw_each(self, job):
        bindings = self.graphics("push.vert").bind()
        yield self.in_pass("draw_each(push=array)", lambda p: p.draw_each(bindings, 3, push=job.items))

    def instances(self, job):
        pipeline, buffer = self.graphics("instance.vert"), self.gpu.buffer(0 * job.items)

        def record(p):
            buffer.write(job.items)
            p.draw(pipeline, 3, instances=job.count, per_instance=buffer)

        yield self.in_pass("write, instances", record)

    def mesh_draws(self, job):
        pipeline = self.graphics("mesh.vert", "textured.frag", blend="add")
        pairs = job.pairs(
            [self.gpu.buffer(mesh) for mesh in job.meshes],
            [pipeline.bind(picture=self.gpu.image(picture)) for picture in job.pictures],
        )

        def record(p):
            draw = p.draw
            for mesh, bindings in pairs:
                draw(bindings, 3, vertices=mesh)

        yield self.in_pass("draw(bindings, vertices=)", record)

    def table_draws(self, job):
        table = self.gpu.table(self.gpu.image(picture) for picture in job.pictures)
        bindings, items = self.graphics("push.vert", "table.frag").bind(textures=table), job.packed

        def record(p):
            draw = p.draw
            for item in items:
                draw(bindings, 3, push=item)

        yield self.in_pass("draw(push=bytes)", record)

    def chains_of(self, job):
        pipeline = self.compute(job.shader)
        return job.build(self.gpu.buffer, lambda source, target: pipeline.bind(source=source, target=target))

    def dispatches(self, job):
        links, ends = self.chains_of(job)

        def run():
            with self.gpu.commands() as cmd:
                dispatch = cmd.dispatch
                for bindings in links:
                    dispatch(bindings, 1)

        yield Way("dispatch", run, lambda _: [end.read() for end in ends])

    def ranges_of(self, job):
        source, target = self.gpu.buffer(job.data), self.gpu.buffer(job.data.nbytes)
        return [(source[start : start + 64], target[to : to + 64]) for start, to in job.offsets], target

    def copies(self, job):
        pairs, target = self.ranges_of(job)

        def run():
            with self.gpu.commands() as cmd:
                copy = cmd.copy
                for source, destination in pairs:
                    copy(source, destination)

        yield Way("a copy for each", run, lambda _: target.read())
        pairs, target = self.ranges_of(job)
        sources, targets = map(list, zip(*pairs, strict=True))

        def run_once():
            with self.gpu.commands() as cmd:
                cmd.copy(sources, targets)

        yield Way("one copy of two lists", run_once, lambda _: target.read())

    def textures(self, job):
        gpu, pictures = self.gpu, list(job.pictures)

        def stream():
            return [future.result() for future in [gpu.stream(picture, mips=True) for picture in pictures]]

        yield Way("image(mips=True)", lambda: [gpu.image(picture, mips=True) for picture in pictures], texture_reader)
        yield Way("stream(mips=True)", stream, texture_reader)

    def upload(self, job):
        buffer = self.gpu.buffer(job.data.shape, dtype=job.data.dtype)
        yield Way("write", lambda: buffer.write(job.data), lambda _: buffer.read())

    def readback(self, job):
        buffer, out = self.gpu.buffer(job.data), job.out
        yield Way("read(out=)", lambda: buffer.read(out=out), lambda _: out)

    def buffers(self, job):
        make, size = self.gpu.buffer, job.size

        def result(_):
            buffer = make(size)
            buffer.write(job.data.tobytes())
            return buffer.read()

        yield Way("buffer(size)", lambda: [make(size) for _ in range(job.count)].clear(), result)

    def latency(self, job):
        gpu, pipeline = self.gpu, self.compute("add.comp")

        def way(*memories):
            source, target = (gpu.buffer((job.size // 4,), dtype="uint32", memory=memory) for memory in memories)
            bindings = pipeline.bind(source=source, target=target)

            def trip(data):
                source.write(data)
                with gpu.commands() as cmd:
                    cmd.dispatch(bindings, job.groups)
                return target.read()

            return Way("write, dispatch, read: " + " to ".join(memories), lambda: list(map(trip, job.inputs)), list)

        yield way("device", "device")
        yield way("device", "readback")
        yield way("upload", "readback")

    def tracer(self, job):
        """The job's scene, bindings that trace it, and the buffer that they write."""
        if "rayTracingPipeline" not in self.gpu.handles.features:
            raise Unavailable("the device has no ray tracing")
        raygen, miss, hit = (SHADERS / f"probe.{stage}.spv" for stage in ("rgen", "rmiss", "rchit"))
        scene, target = self.gpu.tlas(self.gpu.blas(TRIANGLE), job.first), self.gpu.buffer(4 * PROBED**2)
        return scene, self.gpu.ray_tracing(raygen, miss=miss, hit=hit).bind(scene=scene, target=target), target

    def tlas(self, job):
        scene, bindings, target = self.tracer(job)

        def run():
            with self.gpu.commands() as cmd:
                cmd.build(scene, transforms=job.transforms)

        def result(_):
            with self.gpu.commands() as cmd:
                cmd.trace_rays(bindings, (PROBED, PROBED), push=(1,))
            return target.read()

        yield Way("build(transforms=)", run, result)

    def traces(self, job):
        _, bindings, target = self.tracer(job)

        def record(cmd):
            for times in range(1, job.count + 1):
                cmd.trace_rays(bindings, (PROBED, PROBED), push=(times,))

        yield self.in_list("trace_rays", record, target)
