"""Each function records one random command and returns what it does to the model, or raises NoFit before recording."""

import functools
import struct

import numpy as np
import vulkan

import pumice
from proof import kernels
from proof.model import KINDS, Named, Range, View
from proof.scene import need

COPYABLE = ("color", "volume", "blocks", "depth", "depth_stencil")
DEPTHS = ("depth", "depth_stencil")


def assign(place, values):
    return functools.partial(np.copyto, place, values)


def in_turn(effects):
    def apply():
        for effect in effects:
            effect()

    return apply


def apart(written, read=()):
    need(not any(a.overlaps(b) for index, a in enumerate(written) for b in [*written[:index], *read]))


def _copyable(queue):
    return COPYABLE if queue == "graphics" else COPYABLE[:3]


def _color(scene):
    texel = np.frombuffer(scene.random.randbytes(4), np.uint8)
    return texel, tuple(byte / 255 for byte in texel.tolist())


def _depth(scene):
    depth = scene.random.randrange(8) / 8
    return np.array([depth], np.float32).view(np.uint8), depth


# ---- Transfers


def copy_buffer(scene, cmd, queue):
    first = scene.writable_range()
    arguments = first.buffer.is_arguments or None
    sources = [scene.range(len(first.bytes), arguments=arguments)]
    targets = [first]
    if scene.chance(0.3):
        targets.append(scene.range(16, buffer=first.buffer, arguments=arguments))
        sources.append(scene.range(16, buffer=sources[0].buffer, arguments=arguments))
    apart(targets, sources)
    scene.call(cmd, "copy", *((sources, targets) if len(targets) > 1 else (sources[0], first)))
    return in_turn([assign(target.bytes, source.bytes) for source, target in zip(sources, targets, strict=True)])


def _beside(scene, region, arguments):
    """A range that holds the region's blocks, the options that say how, and those blocks in the model."""
    slices, rows, columns, block = region.bytes.shape
    spare_columns, spare_rows = scene.one_of([(0, 0), (0, 0), (2, 0), (1, 1)])
    pitch = (columns + spare_columns) * block
    strides = (rows + spare_rows) * pitch, pitch, block, 1
    place = scene.range((slices - 1) * strides[0] + (rows - 1) * pitch + columns * block, align=8, arguments=arguments)
    options = {"row_pitch": pitch if spare_columns else None}
    options["rows"] = rows + spare_rows if spare_rows and region.image.block == 1 else None
    need(options["rows"] or not spare_rows)
    return place, options, np.lib.stride_tricks.as_strided(place.bytes, region.bytes.shape, strides)


def copy_to_image(scene, cmd, queue):
    region = scene.region(*_copyable(queue))
    need(region.aspects != ("depth",))  # a buffer's bytes are seldom depths
    place, options, blocks = _beside(scene, region, None)
    scene.call(cmd, "copy", place, region, **options)
    return assign(region.bytes, blocks)


def copy_from_image(scene, cmd, queue):
    region = scene.region(*_copyable(queue))
    place, options, blocks = _beside(scene, region, False)
    scene.call(cmd, "copy", region, place, **options)
    return assign(blocks, region.bytes)


def _share_a_texel(a, b):
    return a.overlaps(b) and np.shares_memory(a.bytes, b.bytes)


def copy_image(scene, cmd, queue):
    source = scene.region(*_copyable(queue))
    target = scene.region(source.image.kind, shape=source.bytes.shape[:3], aspect=source.aspects[0])
    need(not _share_a_texel(source, target))
    if source.image.block > 1:  # a block at an edge holds fewer texels
        need(all(length % 4 == 0 for view in (source, target) for length in view.image.mip_size(view.mips[0])))
    scene.call(cmd, "copy", source, target)
    return assign(target.bytes, source.bytes)


def copy_regions(scene, cmd, queue):
    """Two or three regions in one command, which is one step if they lie apart."""
    method, count = scene.one_of(["copy", "blit"][: 1 + (queue == "graphics")]), scene.random.randint(2, 3)
    images = [scene.view("color").image for _ in range(2)]
    scales = [scene.one_of([1, 2]) if method == "blit" else 1 for _ in range(count)]
    sources = [scene.region("color", image=images[0], shape=(1, 2, 1)) for _ in scales]
    targets = [scene.region("color", image=images[1], shape=(1, 2 * scale, scale)) for scale in scales]
    need(not any(_share_a_texel(a, b) for index, a in enumerate(targets) for b in targets[:index] + sources))
    scene.call(cmd, method, sources, targets, filter="nearest" if method == "blit" else None)

    def apply():
        for source, target, scale in zip(sources, targets, scales, strict=True):
            target.bytes[:] = source.bytes.repeat(scale, 1).repeat(scale, 2)

    return apply


def blit(scene, cmd, queue):
    source, scale, flip = scene.region("color"), scene.one_of([1, 2]), scene.one_of(["", "x", "y", "xy"])
    layers, rows, columns, _ = source.bytes.shape
    target = scene.region("color", shape=(layers, rows * scale, columns * scale))
    apart([target], [source])
    scene.call(cmd, "blit", source, target, filter="nearest", flip=flip)
    flipped = source.bytes[:, :: -1 if "y" in flip else 1, :: -1 if "x" in flip else 1]
    return lambda: np.copyto(target.bytes, flipped.repeat(scale, 1).repeat(scale, 2))


def resolve(scene, cmd, queue):
    source = scene.view("multisampled", "depth_samples")
    target = scene.view(source.aspects[0], size=source.image.size, layers=len(source.layers))
    scene.call(cmd, "resolve", source, target)
    return assign(target.bytes, source.bytes)


def fill(scene, cmd, queue):
    place = scene.writable_range(align=4, unit=4)
    word = scene.random.getrandbits(2 if place.buffer.is_arguments else 32)
    scene.call(cmd, "fill", place, word)
    return assign(place.words(), np.uint32(word))


def writable_place(scene, queue="graphics"):
    if scene.chance(0.5):
        return scene.region(*_copyable(queue))
    unit = scene.one_of([1, 4])
    return scene.writable_range(align=unit, unit=unit)


def write(scene, cmd, queue):
    place = writable_place(scene, queue)
    data = scene.data(place)
    scene.call(cmd, "write", place, data.tobytes())
    return assign(place.bytes, data)


def clear(scene, cmd, queue):
    kinds = ("color", "volume", "multisampled", *(*DEPTHS, "depth_samples") * (queue == "graphics"))
    view = scene.view(*kinds, aspect=scene.one_of([None, "all"]), mips=None)
    if KINDS[view.image.kind].samples == 1 and scene.chance(0.2):
        view = scene.region(view.image.kind)
    stencil = scene.random.randrange(256)
    values = {"color": _color(scene), "depth": _depth(scene), "stencil": (np.uint8(stencil), stencil)}
    scene.call(cmd, "clear", view, **{aspect: values[aspect][1] for aspect in view.aspects})
    return in_turn([assign(view.plane(aspect, mip), values[aspect][0]) for aspect in view.aspects for mip in view.mips])


def generate_mips(scene, cmd, queue):
    """Each layer starts as one colour, since devices round averages differently."""
    image = scene.one_of([image for image in scene.images if image.kind in ("color", "volume") and image.mips > 1])
    top = View(image, ("color",), range(1), range(image.layers))
    colors = scene.data(top)[: image.layers, :1, :1]
    scene.call(cmd, "write", top, np.broadcast_to(colors, top.bytes.shape).tobytes())
    scene.call(cmd, "generate_mips", image)
    return in_turn([assign(plane, colors) for plane in image.planes["color"]])


# ---- Shaders


def _bindable(scene, kind, *, written=False):
    """A place of the kind that kernels.py names, and what to bind for it."""
    if kind in ("sampled", "image", "depth", "stencil"):
        kinds, aspect = (DEPTHS, kind) if kind in ("depth", "stencil") else (("color",), None)
        view = scene.view(*kinds, aspect=aspect, mips=1 if kind == "image" else None)
        view.options = {"kind": "2d_array"}
        return view, view
    pick = scene.writable_range if written else scene.range
    place = pick(size=64 if kind == "uniform" else None, align=256, unit=4)
    if kind == "texels":
        return place, Named(place.named.object.view("r32_uint"), f"{place.named.text}.view('r32_uint')")
    return place, place


class _Source:
    """What a shader fetches from: a resource or, for a uniform block, perhaps values for the ring."""

    def __init__(self, scene, kind):
        self.values = scene.random.randbytes(64) if kind == "uniform" and scene.chance(0.5) else None
        self.places, self.binding = [], {}
        if kind and not self.values:
            place, self.binding["source"] = _bindable(scene, kind)
            self.places = [place]

    def record(self, scene, cmd):
        if self.values:
            scene.call(cmd, "uniforms", source=self.values)

    def words(self):
        return self.places[0].words() if self.places else np.frombuffer(self.values or b"", np.uint32)


def dispatch(scene, cmd, queue):
    source_kind, target_kind = pair = scene.one_of(kernels.DISPATCHES)
    source = _Source(scene, source_kind)
    target, bound = _bindable(scene, target_kind, written=True)
    arguments = [scene.range(12, arguments=True)] if scene.chance(0.25) else []
    apart([target], source.places + arguments)

    count, key = len(target.words()), scene.random.getrandbits(32)
    mask = 3 if isinstance(target, Range) and target.buffer.is_arguments else 0xFFFFFFFF
    groups = scene.random.randint(1, -(-count // kernels.GROUP))
    pipeline = Named(scene.kernels.compute(*pair), f"kernels.compute{pair}")
    bindings = scene.call(pipeline, "bind", **source.binding, target=bound, into="bindings")
    source.record(scene, cmd)
    scene.call(cmd, "dispatch", bindings, *arguments or [groups], push=struct.pack("3I", key, count, mask))

    def apply():
        counts = arguments[0].words().tolist() if arguments else [groups]
        kernels.dispatch(target_kind, source.words(), target.words(), counts, key, mask)

    return apply


class _Draw:
    def __init__(self, scene, style):
        self.style, self.source = style, _Source(scene, style.source)
        self.target = _bindable(scene, "update", written=True)[0] if style.marks else None
        self.inputs = [scene.range(32, align=4) for _ in range(2 * style.has_inputs)]
        indexed, indirect = scene.chance(0.3) and not style.meshes, scene.chance(0.3)
        # The checker can't tell which indices an indirect draw reads, so it would find barriers for them needless.
        need(not (indexed and indirect and scene.plain))
        self.count, self.instances = scene.random.randint(1, 6), scene.random.randint(1, 2)
        self.indices = scene.range(32 if indirect else 4 * self.count, arguments=True) if indexed else None
        need(not (indexed and indirect and scene.kernels.is_old and self.indices.start))
        counted = indirect and "drawIndirectCount" in scene.kernels.features and scene.chance(0.5)
        self.words = 3 if style.meshes else 5 if indexed else 4  # of a record
        self.arguments = scene.range(4 * self.words * (1 + counted), arguments=True) if indirect else None
        self.counter = scene.range(4, arguments=True) if counted else None
        self.queried, self.query = "occlusionQueryPrecise" in scene.kernels.features and scene.chance(0.2), None
        self.key, self.depth = scene.random.getrandbits(31), _depth(scene)[1]
        self.reads = [*self.source.places, *self.inputs, *filter(None, [self.indices, self.arguments, self.counter])]

    def record(self, scene, drawing, size):
        pipeline = Named(
            scene.kernels.graphics(self.style), f"kernels.graphics(STYLES[{kernels.STYLES.index(self.style)}])"
        )
        bindings = scene.call(pipeline, "bind", **self.source.binding, target=self.target, into="bindings")
        self.source.record(scene, drawing)
        options = dict(zip(("vertices", "per_instance"), self.inputs, strict=False), indices=self.indices)
        options["push"] = struct.pack("3If", self.key, *size, self.depth)
        if self.queried:
            self.query = scene.call(drawing, "query", "occlusion", into="query")
            scene.call(self.query, "__enter__")
        if self.style.meshes:
            groups = self.arguments or (self.count, self.instances)
            scene.call(drawing, "draw_mesh", bindings, groups, count=self.counter, **options)
        elif self.arguments:
            scene.call(drawing, "draw_indirect", bindings, self.arguments, count=self.counter, **options)
        else:
            scene.call(drawing, "draw", bindings, self.count, instances=self.instances, **options)
        if self.query:
            scene.call(self.query, "close")

    def _records(self):
        if not self.arguments:
            return [[self.count, self.instances, 0, 0, 0]]
        records = self.arguments.words().reshape(-1, self.words).tolist()[: self.counter and self.counter.words()[0]]
        return [[x * bool(z), y, 0, 0] for x, y, z in records] if self.style.meshes else records

    def apply(self, scene, layers, samples):
        passed = 0
        places = self.source.words(), self.target and self.target.words(), *(place.words() for place in self.inputs)
        for count, instances, first, *base, first_instance in self._records():
            vertices = range(first, first + count)
            if self.indices:
                vertices = [int(self.indices.words()[position]) + base[0] for position in vertices]
            instances = range(first_instance, first_instance + instances)
            for targets in layers:
                passed += kernels.draw(self.style, targets, vertices, instances, self.key, self.depth, *places)
        if self.query:
            scene.occlusion[self.query] = passed * samples


_SHAPES = ["color", "color and depth", "color and depth", "depth", "two colors", "multisampled", "depth samples"]


def _attachments(scene):
    """Colour views, and a depth view and a view to resolve into, or None. Several layers are for multiview."""
    shape = scene.one_of([*_SHAPES, "slice"])
    layers = 2 if shape != "slice" and scene.chance(0.2) and not scene.kernels.is_old else 1
    if shape == "slice":
        view = scene.slice()
        return [view], None, None, view.image.mip_size(view.mips[0])[:2]
    if shape == "depth samples":
        depth = scene.view("depth_samples", layers=layers)
        resolved = scene.view("depth", layers=layers, size=depth.image.size) if scene.chance(0.8) else None
        return [], depth, resolved, depth.image.size
    depth = None
    if "depth" in shape:
        depth = scene.view(*DEPTHS, aspect=scene.one_of(["all", "all", "depth"]), layers=layers)
    size = depth and depth.image.mip_size(depth.mips[0])
    colors = []
    for _ in range({"depth": 0, "two colors": 2}.get(shape, 1)):
        colors.append(scene.view("multisampled" if shape == "multisampled" else "color", layers=layers, size=size))
        size = colors[0].image.mip_size(colors[0].mips[0])
    resolved = scene.view("color", layers=layers, size=size) if shape == "multisampled" and scene.chance(0.6) else None
    return colors, depth, resolved, size


def render(scene, cmd, queue):
    colors, depth, resolved, size = _attachments(scene)
    first = colors[0] if colors else depth
    stencil = depth.plane("stencil", depth.mips[0]) if depth and "stencil" in depth.aspects else None
    styles = [s for s in kernels.STYLES if s.colors == len(colors) and (stencil is not None or not s.counts_in_stencil)]
    if len(first.layers) > 1 or "taskShader" not in scene.kernels.features:
        styles = [style for style in styles if not style.meshes]
    draws = [_Draw(scene, scene.one_of(styles)) for _ in range(scene.random.randint(0, 3))]

    options, clears = {}, []
    if colors and scene.chance(0.4):
        texel, options["clear"] = _color(scene)
        clears += [assign(view.bytes, texel) for view in colors]
    if depth and scene.chance(0.3):
        texel, options["clear_depth"] = _depth(scene)
        clears.append(assign(depth.bytes, texel))
    if stencil is not None and scene.chance(0.3):
        options["clear_stencil"] = scene.random.randrange(256)
        clears.append(assign(stencil, np.uint8(options["clear_stencil"])))
    writes_depth = options.keys() - {"clear"} or any(
        d.style.depth == "write" or d.style.counts_in_stencil for d in draws
    )
    reads = [place for draw in draws for place in draw.reads]
    apart([*colors, *filter(None, [resolved, writes_depth and depth])], reads)
    for draw in draws:
        apart([draw.target] if draw.target else [], reads)

    for place in filter(None, [draw.counter or draw.arguments for draw in draws]):
        if scene.chance(0.5):  # as a culling pass would, just before
            last, word = Range(place.buffer, place.stop - 4, place.stop), scene.random.randrange(4)
            scene.call(cmd, "fill", last, word)
            clears.append(assign(last.words(), np.uint32(word)))
    options |= {"resolve" if colors else "resolve_depth": resolved, "multiview": len(first.layers) > 1 or None}
    block = scene.call(cmd, "render", colors, depth=depth, **options, into="block")
    drawing = scene.call(block, "__enter__", into="p")
    for draw in draws:
        draw.record(scene, drawing, size)
    scene.call(block, "__exit__", None, None, None)

    def targets(layer):
        words = [view.bytes[layer].reshape(-1).view(np.uint32) for view in [*colors, *filter(None, [depth])]]
        stencils = None if stencil is None else stencil[layer].reshape(-1)
        return kernels.Targets(words[: len(colors)], depth and words[-1], stencils, size[0] * size[1])

    layers, samples = list(map(targets, range(len(first.layers)))), KINDS[first.image.kind].samples
    effects = clears + [functools.partial(draw.apply, scene, layers, samples) for draw in draws]
    return in_turn(effects + ([assign(resolved.bytes, first.bytes)] if resolved else []))


# ---- Fences, which change no data


def _states(place, queue):
    states = ["COPY_SOURCE", "COPY_DEST"]
    kind = place.image.kind if isinstance(place, View) else "buffer"
    if queue != "transfer":
        states += ["SHADER_RESOURCE"] + ["UNORDERED_ACCESS"] * (kind in ("buffer", "color", "volume"))
    if queue == "graphics":
        states += {"buffer": ["VERTEX_BUFFER", "INDEX_BUFFER", "UNIFORM_BUFFER", "INDIRECT_ARGUMENT"]}.get(kind, [])
        states += ["RENDER_TARGET"] * (kind == "color") + ["DEPTH_READ", "DEPTH_WRITE"] * (kind in DEPTHS)
    return states


def transition(scene, cmd, queue):
    place = scene.range() if scene.chance(0.4) else scene.view(*COPYABLE, aspect=scene.one_of([None, "all"]), mips=None)
    receiver = scene.one_of(scene.queues) if scene.chance(0.3) else None
    state = scene.one_of(_states(place, receiver or queue))
    scene.call(cmd, "transition", place, _state(state), queue=receiver)
    (place.buffer if isinstance(place, Range) else place.image).handed_over |= bool(receiver)
    return in_turn([])


def _state(name):
    return Named(pumice.State[name], f"State.{name}")


def raw(scene, cmd, queue):
    """A fill in plain Vulkan. The list either declares it, or puts its own transition and barriers around it."""
    place = scene.range(align=4, unit=4, arguments=False)
    need(place.buffer.has_own_handle)
    word, handle = scene.random.getrandbits(32), vulkan.ffi.cast("VkBuffer", place.buffer.named.object.handle)

    def record(commands):
        vulkan.vkCmdFillBuffer(
            vulkan.ffi.cast("VkCommandBuffer", commands), handle, place.start, len(place.bytes), word
        )

    callback = Named(record, f"<fill {place.named.text}>")
    if scene.chance(0.5):
        scene.call(cmd, "raw", callback, [[place, _state("COPY_DEST")]])
    else:
        # Where it can be, the state is one that doesn't tell the tracker of the fill.
        scene.call(cmd, "transition", place, _state("COPY_DEST" if queue == "transfer" else "UNORDERED_ACCESS"))
        scene.call(cmd, "barrier", ("ALL_COMMANDS", "MEMORY_WRITE"), ("CLEAR", "TRANSFER_WRITE"))
        scene.call(cmd, "raw", callback)
        scene.call(cmd, "barrier", ("CLEAR", "TRANSFER_WRITE"), scene.one_of(_scopes(queue)), resource=place)
    return assign(place.words(), np.uint32(word))


def _scopes(queue):
    scopes = [("COPY", "TRANSFER_READ"), ("COPY", "TRANSFER_WRITE"), ("ALL_TRANSFER", "TRANSFER_WRITE"), ("CLEAR", ())]
    scopes += [("ALL_COMMANDS", ("MEMORY_READ", "MEMORY_WRITE")), ("ALL_COMMANDS", "MEMORY_READ")]
    if queue != "transfer":
        scopes += [("COMPUTE_SHADER", "SHADER_WRITE"), ("COMPUTE_SHADER", "SHADER_READ")]
    if queue == "graphics":
        scopes += [("ALL_GRAPHICS", "MEMORY_WRITE"), ("FRAGMENT_SHADER", "SHADER_SAMPLED_READ")]
        scopes += [(f"{when}_FRAGMENT_TESTS", "DEPTH_STENCIL_ATTACHMENT_WRITE") for when in ("EARLY", "LATE")]
    return scopes


def barrier(scene, cmd, queue):
    """The program has no need of it, so it can only mislead the tracker."""
    place = scene.one_of([lambda: None, lambda: None, scene.range, lambda: scene.view(*COPYABLE, mips=None)])()
    layout = scene.one_of([None, "GENERAL", "TRANSFER_SRC"]) if isinstance(place, View) else None
    scopes = scene.one_of(_scopes(queue)), scene.one_of(_scopes(queue))
    scene.call(cmd, "barrier", *scopes, resource=place, layout=layout)
    return in_turn([])


def timer(scene, cmd, queue):
    block = scene.call(cmd, "timer", "timed", into="block")
    scene.call(block, "__enter__")
    effect = fill(scene, cmd, queue)
    scene.call(block, "__exit__", None, None, None)
    return effect


_TRANSFERS = [copy_buffer, copy_buffer, copy_to_image, copy_from_image, copy_image, copy_image, fill, write]
_COMPUTES = [*_TRANSFERS, clear, clear, *[dispatch] * 6]
BY_QUEUE = {
    "transfer": _TRANSFERS,
    "compute": _COMPUTES,
    "graphics": [*_COMPUTES, *[blit] * 3, *[resolve] * 3, generate_mips, *[render] * 12],
}
# A plain program has none of these: fences, and regions that share a subresource but no barrier.
_EXTRAS = [transition, barrier, raw, copy_regions]
EXTRAS = {"transfer": _EXTRAS, "compute": [*_EXTRAS, transition, timer], "graphics": [*_EXTRAS * 2, transition, timer]}
