"""bazalt, with validation off. Its graph is recorded anew for each run, but in the rows of kept lists."""

import bazalt as bz
import numpy as np

from ..timing import Way
from ..work import SHADERS, SIDE

VERTEX, FRAGMENT, COMPUTE = bz.ShaderStage.VERTEX, bz.ShaderStage.FRAGMENT, bz.ShaderStage.COMPUTE
STATIC, DYNAMIC = bz.MemoryUsage.STATIC, bz.MemoryUsage.DYNAMIC
STORAGE, READ, WRITE = bz.BufferUsage.STORAGE, bz.Access.SHADER_READ, bz.Access.SHADER_WRITE


class Library:
    def __init__(self, **options):
        # With barriers by hand it warns of hazards that the barrier of another buffer covers.
        self.context = bz.Context(
            bz.Logger(bz.Severity.ERROR), validation="off", optional=[bz.Feature.BINDLESS], **options
        )
        self.name, self.wait = self.context.device_name, self.context.wait

    def buffer(self, data, usage=STORAGE, memory=STATIC):
        return self.context.create_buffer(data, usage, memory)

    def shader(self, name, stage):
        return self.context.compile_shader(source=(SHADERS / name).read_text(), stage=stage)

    def graphics(self, vertex, fragment="flat.frag"):
        builder = self.context.graphics_pipeline().cull_mode(bz.CullMode.NONE)
        builder = builder.vertex_shader(self.shader(vertex, VERTEX)).fragment_shader(self.shader(fragment, FRAGMENT))
        return builder, self.context.create_render_target(SIDE, SIDE)

    def compute(self, shader, memory=STATIC):
        builder = self.context.compute_pipeline().shader(self.shader(shader, COMPUTE))
        pipeline, pool = builder.storage_buffer(0).storage_buffer(1).build(), self.context.create_descriptor_pool()

        def bind(source, target):
            bindings = pool.allocate_set(pipeline) if memory == STATIC else pool.allocate_frame_set(pipeline)
            bindings.set_buffer(0, source)
            bindings.set_buffer(1, target)
            return bindings

        return pipeline, bind

    def submitter(self, record, *target, kept=False, **options):
        """A function that submits one pass, and first records it unless it is `kept`."""
        graph = self.context.graph()
        record(graph.add_pass(*target, **options))

        def run():
            if not kept:
                graph.reset()
                record(graph.add_pass(*target, **options))
            self.context.submit(graph, wait=False)

        return run

    def in_pass(self, name, target, record, kept=False):
        run = self.submitter(record, target, kept=kept, clear_color=[0, 0, 0, 0])
        return Way(name, run, lambda _: target.color[0].read())

    def dict_draws(self, job):
        builder, target = self.graphics("object_push.vert")
        pipeline, pack = builder.push_constant(84, VERTEX).build(target), job.pack_rest

        def record(p):
            p.bind_pipeline(pipeline)
            for model, tint in job.objects:
                p.push_constants(pipeline, 0, model.T.tobytes() + pack(*tint, 1.0))
                p.draw(3)

        yield self.in_pass("packed by hand", target, record)

    def bind_dispatches(self, job):
        builder = self.context.compute_pipeline().shader(self.shader("step.comp", COMPUTE))
        pipeline = builder.storage_image(0).storage_image(1).push_constant(8).build()
        images, pool = [self.context.create_image(job.zeros) for _ in range(2)], self.context.create_descriptor_pool()
        sets = [pool.allocate_set(pipeline) for _ in images]
        for first, binding in np.ndindex(2, 2):
            sets[first].set_storage_image(binding, images[first ^ binding])

        def record(p):
            this, other = sets
            p.bind_pipeline(pipeline)
            for keep in job.keeps:
                p.bind_descriptor_set(this, pipeline)
                p.push_constants(pipeline, 0, job.pack(1.0, keep))
                p.dispatch(1)
                this, other = other, this

        yield Way("prebuilt sets", self.submitter(record), lambda _: images[0].read())

    def passes(self, job):
        context, (builder, model) = self.context, self.graphics("screen.vert", "brighten.frag")
        pipeline, pool = builder.texture(0, FRAGMENT).build(model), context.create_descriptor_pool()
        pairs, passes, graph = job.build(context.create_image), [], context.graph()
        for source, target in pairs:
            passes.append((pool.allocate_set(pipeline), context.create_render_target(color=target)))
            passes[-1][0].set_image(0, source)

        def run():
            graph.reset()
            for bindings, target in passes:
                p = graph.add_pass(target)
                p.bind_pipeline(pipeline)
                p.bind_descriptor_set(bindings, pipeline)
                p.draw(3)
            context.submit(graph, wait=False)

        yield Way("prebuilt sets and targets", run, lambda _: pairs[-1][1].read())

    def tile_writes(self, job):
        atlas = self.context.create_image(job.blank)
        tiles = [(tile, (*place, job.tile, job.tile)) for place, tile in zip(job.places, job.tiles, strict=True)]

        def run():
            for tile, area in tiles:
                atlas.update(tile, region=area)
            atlas.wait()  # a thread of its own does the work

        yield Way("update", run, lambda _: atlas.read())

    def small_images(self, job):
        make = self.context.create_image
        yield Way("create_image", lambda: [make(tile) for tile in job.arrays].pop(), lambda image: image.read())

    def rgb_image(self, job):
        yield Way("padded", lambda: self.context.create_image(job.padded()), lambda image: image.read())

    def kept_draws(self, job):
        return self.draws(job, kept=True)

    def kept_dispatches(self, job):
        return self.dispatches(job, kept=True)

    def draws(self, job, kept=False):
        builder, target = self.graphics("push.vert")
        pipeline, items = builder.push_constant(16, VERTEX).build(target), job.packed

        def record(p):
            p.bind_pipeline(pipeline)
            push, draw = p.push_constants, p.draw
            for item in items:
                push(pipeline, 0, item)
                draw(3)

        yield self.in_pass("push_constants", target, record, kept)

    def uniform_draws(self, job):
        builder, target = self.graphics("uniform.vert")
        pipeline, pool = builder.uniform_buffer(0, VERTEX).build(target), self.context.create_descriptor_pool()
        items = []
        for item in job.packed:
            buffer, bindings = self.buffer(16, bz.BufferUsage.UNIFORM, DYNAMIC), pool.allocate_frame_set(pipeline)
            bindings.set_buffer(0, buffer)
            items.append((buffer.update, item, bindings))

        def record(p):
            p.bind_pipeline(pipeline)
            bind, draw = p.bind_descriptor_set, p.draw
            for update, item, bindings in items:
                update(item)
                bind(bindings, pipeline)
                draw(3)

        yield self.in_pass("a buffer and a set for each draw, for want of dynamic offsets", target, record)

    def instances(self, job):
        builder, target = self.graphics("instance.vert")
        pipeline = builder.instance_format([bz.VertexFormat.UINT4]).build(target)
        buffer = self.buffer(job.items.nbytes, bz.BufferUsage.VERTEX, DYNAMIC)

        def record(p):
            buffer.update(job.items)
            p.bind_pipeline(pipeline)
            p.bind_vertex_buffer(buffer, 1)
            p.draw(3, job.count)

        yield self.in_pass("update, instances", target, record)

    def mesh_draws(self, job):
        builder, target = self.graphics("mesh.vert", "textured.frag")
        builder = builder.vertex_format([bz.VertexFormat.FLOAT2]).blend(True, bz.BlendMode.ADDITIVE)
        pipeline, pool = builder.texture(0, FRAGMENT).build(target), self.context.create_descriptor_pool()
        sets = [pool.allocate_set(pipeline) for _ in job.pictures]
        for bindings, picture in zip(sets, job.pictures, strict=True):
            bindings.set_image(0, self.context.create_image(picture))
        pairs = job.pairs([self.buffer(mesh, bz.BufferUsage.VERTEX) for mesh in job.meshes], sets)

        def record(p):
            p.bind_pipeline(pipeline)
            vertices, bind, draw = p.bind_vertex_buffer, p.bind_descriptor_set, p.draw
            for mesh, bindings in pairs:
                vertices(mesh)
                bind(bindings, pipeline)
                draw(3)

        yield self.in_pass("prebuilt sets", target, record)

    def table_draws(self, job):
        builder, target = self.graphics("push.vert", "table.frag")
        pipeline = builder.push_constant(16, VERTEX).texture(0, FRAGMENT, count=len(job.pictures)).build(target)
        bindings, items = self.context.create_descriptor_pool().allocate_set(pipeline), job.packed
        for index, picture in enumerate(job.pictures):
            bindings.set_image(0, self.context.create_image(picture), index=index)

        def record(p):
            p.bind_pipeline(pipeline)
            p.bind_descriptor_set(bindings, pipeline)
            push, draw = p.push_constants, p.draw
            for item in items:
                push(pipeline, 0, item)
                draw(3)

        yield self.in_pass("one set, bound once", target, record)

    def dispatches(self, job, kept=False):
        pipeline, bind = self.compute(job.shader)
        links, ends = job.build(self.buffer, bind)

        def record(p):
            p.bind_pipeline(pipeline)
            use, dispatch = p.bind_descriptor_set, p.dispatch
            for bindings in links:
                use(bindings, pipeline)
                dispatch(1)

        def result(_):
            return [end.read(np.uint32) for end in ends]

        yield Way("prebuilt sets, one pass", self.submitter(record, kept=kept), result)
        links, ends = job.build(self.buffer, lambda source, target: (bind(source, target), target))
        levels = [links[start : start + job.width] for start in range(0, job.count, job.width)]

        def record_by_hand(p):
            p.bind_pipeline(pipeline)
            use, dispatch, barrier = p.bind_descriptor_set, p.dispatch, p.barrier
            for level in levels:
                for bindings, _ in level:
                    use(bindings, pipeline)
                    dispatch(1)
                for _, target in level:  # it has no global barrier
                    barrier(target, WRITE, READ)

        yield Way("barriers by hand", self.submitter(record_by_hand, kept=kept, auto_barriers=False), result)

    def copies(self, job):
        source, target = self.buffer(job.data), self.buffer(job.data.nbytes)

        def record(p):
            copy = p.copy_buffer
            for start, to in job.offsets:
                copy(source, target, src_offset=start, dst_offset=to, size=64)

        yield Way("copy_buffer", self.submitter(record), lambda _: target.read(np.uint32))

    def textures(self, job):
        yield Way(
            "create_image(mipmaps=True)",
            lambda: [self.context.create_image(picture, mipmaps=True) for picture in job.pictures],
            lambda images: lambda index, mip: images[index].read(mip=mip),
        )

    def upload(self, job):
        yield Way("create_buffer(array)", lambda: self.buffer(job.data), lambda made: made.read(np.uint32))
        staging, buffer = self.buffer(job.count, memory=DYNAMIC), self.buffer(job.count)
        copy = self.submitter(lambda p: p.copy_buffer(staging, buffer))
        yield Way("own staging buffer", lambda: (staging.update(job.data), copy()), lambda _: buffer.read(np.uint32))

    def readback(self, job):
        buffer = self.buffer(job.data)
        yield Way("read, into a new array", lambda: buffer.read(np.uint32), np.asarray)

    def buffers(self, job):
        make, size = self.context.create_buffer, job.size

        def result(_):
            buffer = make(size, STORAGE, STATIC)
            self.submitter(lambda p: p.update_buffer(buffer, job.data))()
            self.wait()
            return buffer.read(np.uint32)

        yield Way("create_buffer", lambda: [make(size, STORAGE, STATIC) for _ in range(job.count)].clear(), result)

    def trips(self, job, name, memory, write):
        (pipeline, bind), graph = self.compute("add.comp", memory), self.context.graph()
        source, target = (self.buffer(job.size, memory=memory) for _ in range(2))
        bindings = bind(source, target)

        def trip(data):
            graph.reset()
            p = graph.add_pass()
            write(p, source, data)
            p.bind_pipeline(pipeline)
            p.bind_descriptor_set(bindings, pipeline)
            p.dispatch(job.groups)
            self.context.submit(graph)
            return target.read(np.uint32)

        return Way(name, lambda: list(map(trip, job.inputs)), list)

    def latency(self, job):
        yield self.trips(job, "device memory", STATIC, bz.Pass.update_buffer)
        # With more frames in flight, a submit moves on to another copy of a host buffer before it can be read.
        yield Library(frames_in_flight=1).trips(job, "host memory", DYNAMIC, lambda _, into, data: into.update(data))
