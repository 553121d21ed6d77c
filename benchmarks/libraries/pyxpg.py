"""pyxpg, a thin layer over Vulkan. As in C, barriers, staging and descriptor sets are the program's job."""

from functools import partial

import numpy as np
import pyxpg as xpg
from pyxpg import AllocType, DescriptorType, ImageLayout, MemoryUsage

from ..timing import Way
from ..work import SHADERS, SIDE

RGBA, AREA = xpg.Format.R8G8B8A8_UNORM, (0, 0, SIDE, SIDE)
B, U = xpg.BufferUsageFlags, xpg.ImageUsageFlags
BUFFER = B.TRANSFER_SRC | B.TRANSFER_DST | B.STORAGE | B.UNIFORM | B.VERTEX
TEXTURE = U.TRANSFER_SRC | U.TRANSFER_DST | U.SAMPLED
DRAWN_TO = ImageLayout.COLOR_ATTACHMENT_OPTIMAL, MemoryUsage.COLOR_ATTACHMENT
SAMPLED = ImageLayout.SHADER_READ_ONLY_OPTIMAL, MemoryUsage.SHADER_READ_ONLY
COPIED_FROM = ImageLayout.TRANSFER_SRC_OPTIMAL, MemoryUsage.TRANSFER_SRC
COPIED_TO = ImageLayout.TRANSFER_DST_OPTIMAL, MemoryUsage.TRANSFER_DST
STORED = ImageLayout.GENERAL, MemoryUsage.COMPUTE_SHADER
ONE_LAYER = {"src_array_layer_count": 1, "dst_array_layer_count": 1}


def transition(cmd, image, state, after=MemoryUsage.ALL):
    cmd.image_barrier(image, state[0], after, state[1])


def flat(array):
    return array.reshape(-1).view(np.uint8)


class Library:
    def __init__(self):
        self.device = xpg.Device(xpg.Instance((1, 3), presentation=False), (1, 3), presentation=False)
        self.name, self.wait = self.device.device_properties.device_name, self.device.wait_idle
        self.cmd, self.queue, self.fence = (
            xpg.CommandBuffer(self.device),
            self.device.graphics_queue,
            xpg.Fence(self.device),
        )

    def submit(self, record, fence=None):
        with self.cmd as cmd:
            record(cmd)
        self.queue.submit(cmd, fence=fence)

    def finish(self, record):
        self.submit(record, self.fence)
        self.fence.wait_and_reset()

    def buffer(self, data):
        return xpg.Buffer.from_data(self.device, flat(data), BUFFER, AllocType.DEVICE)

    def host_buffer(self, size):
        """A mapped buffer, and its bytes."""
        buffer = xpg.Buffer(self.device, size, BUFFER, AllocType.HOST)
        return buffer, np.frombuffer(buffer.data, np.uint8)

    def image(self, picture, state=SAMPLED, format=RGBA, usage=TEXTURE | U.COLOR_ATTACHMENT):
        size = picture.shape[1::-1]
        return xpg.Image.from_data(self.device, flat(picture), state[0], *size, format, usage, AllocType.DEVICE)

    def read(self, resource):
        is_image = isinstance(resource, xpg.Image)
        staging, staged = self.host_buffer(resource.width * resource.height * 4 if is_image else resource.size)
        with self.device.sync_commands() as cmd:
            cmd.memory_barrier(MemoryUsage.ALL, MemoryUsage.TRANSFER_SRC)
            if is_image:
                transition(cmd, resource, COPIED_FROM)
            (cmd.copy_image_to_buffer if is_image else cmd.copy_buffer)(resource, staging)
            cmd.memory_barrier(MemoryUsage.TRANSFER_DST, MemoryUsage.HOST_READ)
        return staged.copy()

    def shader(self, name):
        return xpg.Shader(self.device, (SHADERS / f"{name}.spv").read_bytes())

    def layout(self, kind, bindings=1):
        """A set layout, and a function that makes a set of it."""
        layout = xpg.DescriptorSetLayout(self.device, [xpg.DescriptorSetBinding(1, kind)] * bindings)
        pool = xpg.DescriptorPool(self.device, [xpg.DescriptorPoolSize(4096, kind)], 2048)
        return layout, partial(pool.allocate_descriptor_set, layout)

    def samplers(self):
        layout, allocate = self.layout(DescriptorType.COMBINED_IMAGE_SAMPLER)
        self.sampler = xpg.Sampler(self.device)

        def bind(image):
            bindings = allocate()
            bindings.write_combined_image_sampler(image, SAMPLED[0], self.sampler, 0)
            return [bindings]

        return layout, bind

    def graphics(self, vertex, fragment="flat.frag", push=0, layouts=(), attachment=None, **options):
        stages = zip((vertex, fragment), (xpg.Stage.VERTEX, xpg.Stage.FRAGMENT), strict=True)
        return xpg.GraphicsPipeline(
            self.device,
            [xpg.PipelineStage(self.shader(name), stage) for name, stage in stages],
            push_constants_ranges=[xpg.PushConstantsRange(push)] if push else [],
            descriptor_set_layouts=layouts,
            attachments=[attachment or xpg.Attachment(RGBA)],
            **options,
        )

    def compute(self, shader):
        layout, allocate = self.layout(DescriptorType.STORAGE_BUFFER, 2)

        def bind(*buffers):
            bindings = allocate()
            for binding, buffer in enumerate(buffers):
                bindings.write_buffer(buffer, DescriptorType.STORAGE_BUFFER, binding)
            return [bindings]

        return xpg.ComputePipeline(self.device, self.shader(shader), descriptor_set_layouts=[layout]), bind

    def way(self, name, record, target):
        return Way(name, partial(self.submit, record), lambda _: self.read(target))

    def in_pass(self, name, pipeline, record):
        target = self.image(np.zeros((SIDE, SIDE, 4), np.uint8))
        attachments = [xpg.RenderingAttachment(target, xpg.LoadOp.CLEAR)]

        def record_pass(cmd):
            transition(cmd, target, DRAWN_TO)
            with cmd.rendering(AREA, attachments):
                cmd.set_viewport(AREA)
                cmd.set_scissors(AREA)
                cmd.bind_pipeline(pipeline)
                record(cmd)

        return self.way(name, record_pass, target)

    def dict_draws(self, job):
        pipeline, pack = self.graphics("object_push.vert", push=84), job.pack_rest

        def record(cmd):
            for model, tint in job.objects:
                cmd.push_constants(pipeline, model.T.tobytes() + pack(*tint, 1.0))
                cmd.draw(3)

        yield self.in_pass("packed by hand", pipeline, record)

    def bind_dispatches(self, job):
        layout, allocate = self.layout(DescriptorType.STORAGE_IMAGE, 2)
        pipeline = xpg.ComputePipeline(
            self.device, self.shader("step.comp"), "main", [xpg.PushConstantsRange(8)], [layout]
        )
        images = [self.image(job.zeros, STORED, xpg.Format.R32_SFLOAT, TEXTURE | U.STORAGE) for _ in range(2)]
        sets = [[allocate()], [allocate()]]
        for first, binding in np.ndindex(2, 2):
            sets[first][0].write_image(images[first ^ binding], STORED[0], DescriptorType.STORAGE_IMAGE, binding)

        def record(cmd):
            (this, other), shader = sets, MemoryUsage.COMPUTE_SHADER
            cmd.bind_pipeline(pipeline)
            for keep in job.keeps:
                cmd.bind_descriptor_sets(pipeline, this)
                cmd.push_constants(pipeline, job.pack(1.0, keep))
                cmd.dispatch(1)
                cmd.memory_barrier(shader, shader)
                this, other = other, this

        yield self.way("prebuilt sets", record, images[0])

    def passes(self, job):
        (layout, bind), pairs = self.samplers(), job.build(self.image)
        pipeline = self.graphics("screen.vert", "brighten.frag", layouts=[layout])
        passes = [(bind(source), target, [xpg.RenderingAttachment(target)]) for source, target in pairs]

        def record(cmd):
            cmd.set_viewport(AREA)
            cmd.set_scissors(AREA)
            cmd.bind_pipeline(pipeline)
            for bindings, target, attachments in passes:
                transition(cmd, target, DRAWN_TO, SAMPLED[1])
                cmd.begin_rendering(AREA, attachments)
                cmd.bind_descriptor_sets(pipeline, bindings)
                cmd.draw(3)
                cmd.end_rendering()
                transition(cmd, target, SAMPLED, DRAWN_TO[1])

        yield self.way("prebuilt sets", record, pairs[-1][1])

    def blits(self, job):
        atlas, blits = self.image(job.blank, COPIED_TO), job.build(partial(self.image, state=COPIED_FROM))
        side, half, linear = job.tile, job.tile // 2, xpg.Filter.LINEAR

        def record(cmd):
            for image, (x, y) in blits:
                cmd.blit_image_range(image, atlas, half, half, side, side, linear, **ONE_LAYER, dst_x=x, dst_y=y)

        yield self.way("blit_image_range", record, atlas)

    def image_copies(self, job):
        source, atlas, side = self.image(job.source, COPIED_FROM), self.image(job.blank, COPIED_TO), job.tile
        nearest = xpg.Filter.NEAREST

        def record(cmd):
            for (u, v), (x, y) in job.moves:
                cmd.blit_image_range(
                    source, atlas, side, side, side, side, nearest, u, v, **ONE_LAYER, dst_x=x, dst_y=y
                )

        yield self.way("blit_image_range", record, atlas)

    def tile_writes(self, job):
        atlas, (staging, _), side = self.image(job.blank, COPIED_TO), self.host_buffer(job.tiles.nbytes), job.tile
        staged, size = staging.data, job.tiles[0].nbytes
        tiles = list(zip(range(0, staging.size, size), job.places, map(flat, job.tiles), strict=True))

        def record(cmd):
            for offset, (x, y), tile in tiles:
                staged[offset : offset + size] = tile
                cmd.copy_buffer_to_image_range(staging, atlas, side, side, x, y, offset)

        yield self.way("own staging buffer", record, atlas)

    def small_images(self, job):
        (staging, _), size, side = self.host_buffer(job.tiles.nbytes), job.tiles[0].nbytes, job.tiles.shape[1]
        staged, tiles = staging.data, list(zip(range(0, staging.size, size), map(flat, job.tiles), strict=True))

        def run():
            images = [xpg.Image(self.device, side, side, RGBA, TEXTURE, AllocType.DEVICE) for _ in tiles]

            def record(cmd):
                for image, (offset, tile) in zip(images, tiles, strict=True):
                    staged[offset : offset + size] = tile
                    transition(cmd, image, COPIED_TO, MemoryUsage.NONE)
                    cmd.copy_buffer_to_image(staging, image, offset)

            self.finish(record)  # an image can't be dropped while it is in use
            return images[-1]

        yield Way("own staging buffer", run, self.read)

    def rgb_image(self, job):
        yield Way("padded", lambda: self.image(job.padded(), usage=TEXTURE), self.read)

    def texel_reads(self, job):
        image, (staging, staged) = self.image(job.picture, COPIED_FROM), self.host_buffer(4)

        def read(place):
            def record(cmd):
                cmd.copy_image_to_buffer_range(image, staging, 1, 1, *place)
                cmd.memory_barrier(MemoryUsage.TRANSFER_DST, MemoryUsage.HOST_READ)

            self.finish(record)
            return staged.tobytes()

        yield Way("own staging buffer", lambda: list(map(read, job.places)), list)

    def draws(self, job):
        pipeline, items = self.graphics("push.vert", push=16), job.packed

        def record(cmd):
            push, draw = cmd.push_constants, cmd.draw
            for item in items:
                push(pipeline, item)
                draw(3)

        yield self.in_pass("push_constants", pipeline, record)

    def uniform_draws(self, job):
        kind, (buffer, staged) = DescriptorType.UNIFORM_BUFFER_DYNAMIC, self.host_buffer(job.padded.nbytes)
        layout, allocate = self.layout(kind)
        pipeline, sets = self.graphics("uniform.vert", layouts=[layout]), [allocate()]
        sets[0].write_buffer(buffer, kind, 0, size=16)
        offsets = [[offset] for offset in range(0, buffer.size, 256)]

        def record(cmd):
            staged.view(np.uint32).reshape(job.count, -1)[:, :4] = job.items
            bind, draw = cmd.bind_descriptor_sets, cmd.draw
            for offset in offsets:
                bind(pipeline, sets, offset)
                draw(3)

        yield self.in_pass("one write, then dynamic offsets", pipeline, record)

    def instances(self, job):
        pipeline = self.graphics(
            "instance.vert",
            vertex_bindings=[xpg.VertexBinding(0, 16, xpg.VertexInputRate.INSTANCE)],
            vertex_attributes=[xpg.VertexAttribute(0, 0, xpg.Format.R32G32B32A32_UINT)],
        )
        buffer, staged = self.host_buffer(job.items.nbytes)

        def record(cmd):
            staged[:] = flat(job.items)
            cmd.bind_vertex_buffers([buffer])
            cmd.draw(3, job.count)

        yield self.in_pass("write, instances", pipeline, record)

    def mesh_draws(self, job):
        (layout, bind), one = self.samplers(), xpg.BlendFactor.ONE
        pipeline = self.graphics(
            "mesh.vert",
            "textured.frag",
            layouts=[layout],
            attachment=xpg.Attachment(RGBA, True, one, one),
            vertex_bindings=[xpg.VertexBinding(0, 8)],
            vertex_attributes=[xpg.VertexAttribute(0, 0, xpg.Format.R32G32_SFLOAT)],
        )
        images = list(map(self.image, job.pictures))
        pairs = job.pairs([[self.buffer(mesh)] for mesh in job.meshes], list(map(bind, images)))

        def record(cmd):
            vertices, use, draw = cmd.bind_vertex_buffers, cmd.bind_descriptor_sets, cmd.draw
            for mesh, bindings in pairs:
                vertices(mesh)
                use(pipeline, bindings)
                draw(3)

        yield self.in_pass("prebuilt sets", pipeline, record)

    def dispatches(self, job):
        pipeline, bind = self.compute(job.shader)
        links, ends = job.build(self.buffer, bind)
        links = [(link, (i + 1) % job.width == 0) for i, link in enumerate(links)]

        def record(cmd):
            use, dispatch, barrier, shader = cmd.bind_descriptor_sets, cmd.dispatch, cmd.memory_barrier, STORED[1]
            cmd.bind_pipeline(pipeline)
            for bindings, ends_level in links:
                use(pipeline, bindings)
                dispatch(1)
                if ends_level:
                    barrier(shader, shader)

        yield Way("barriers by hand", partial(self.submit, record), lambda _: map(self.read, ends))

    def copies(self, job):
        source, target = self.buffer(job.data), self.buffer(0 * job.data)

        def record(cmd):
            copy = cmd.copy_buffer_range
            for start, to in job.offsets:
                copy(source, target, 64, start, to)

        yield self.way("copy_buffer_range", record, target)

    def upload(self, job):
        buffer, (staging, staged) = self.buffer(0 * job.data), self.host_buffer(job.count)

        def record(cmd):
            staged[:] = flat(job.data)
            cmd.copy_buffer(staging, buffer)

        yield self.way("own staging buffer", record, buffer)

    def readback(self, job):
        buffer, (staging, staged), out = self.buffer(job.data), self.host_buffer(job.count), job.out

        def record(cmd):
            cmd.copy_buffer(buffer, staging)
            cmd.memory_barrier(MemoryUsage.TRANSFER_DST, MemoryUsage.HOST_READ)

        yield Way("own staging buffer", lambda: (self.finish(record), np.copyto(flat(out), staged)), lambda _: out)

    def buffers(self, job):
        make = partial(xpg.Buffer, self.device, job.size, BUFFER, AllocType.DEVICE)

        def result(_):
            buffer = make()
            self.finish(lambda cmd: cmd.update_buffer(buffer, job.data.tobytes()))
            return self.read(buffer)

        yield Way("Buffer", lambda: [make() for _ in range(job.count)].clear(), result)

    def latency(self, job):
        pipeline, bind = self.compute("add.comp")
        (source, inputs), (target, outputs) = self.host_buffer(job.size), self.host_buffer(job.size)
        bindings, inputs = bind(source, target), inputs.view(np.uint32)

        def record(cmd):
            cmd.bind_compute_pipeline(pipeline, bindings)
            cmd.dispatch(job.groups)
            cmd.memory_barrier(MemoryUsage.COMPUTE_SHADER, MemoryUsage.HOST_READ)

        def trip(data):
            inputs[:] = data
            self.finish(record)
            return outputs.copy()

        yield Way("host memory", lambda: list(map(trip, job.inputs)), list)
