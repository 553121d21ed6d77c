"""The resources of one random program, the ways to pick parts of them, and its listing."""

import itertools
import random

import numpy as np

from proof.model import KINDS, Buffer, Image, Named, Range, View

# The validation layer counts these blocks in fractions of bytes, and sees a copy at an edge spill into the next image.
RAGGED = 14, 6
SIZES = {
    "color": [(8, 8), (8, 8), (8, 8), (4, 4), (8, 4), (6, 5)],
    "volume": [(4, 4, 4), (4, 2, 3)],
    "multisampled": [(8, 8), (4, 4)],
    "blocks": [(8, 8), (16, 8)],
    "depth": [(8, 8), (4, 4)],
    "depth_samples": [(8, 8), (4, 4)],
    "depth_stencil": [(8, 8), (8, 8), (4, 4)],
}


class NoFit(Exception):
    """The scene has no resource that suits. Try something else."""


def need(condition):
    if not condition:
        raise NoFit


def _object(value):
    if isinstance(value, list):
        return [_object(item) for item in value]
    return value.object if isinstance(value, Named) else value


def _text(value):
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, bytes | np.ndarray):
        return f"<{memoryview(value).nbytes} bytes>"
    return value.text if isinstance(value, Named) else repr(value)


def _named(value):
    return [_named(item) for item in value] if isinstance(value, list) else getattr(value, "named", value)


class Scene:
    def __init__(self, gpu, seed, ragged):
        self.ragged = ragged
        self.gpu = Named(gpu, "gpu")
        self.random = random.Random(seed)
        self.lines = []
        self.serials = itertools.count()
        self.buffers = [self.new_buffer(is_arguments=index == 0) for index in range(self.random.randint(3, 4))]
        kinds = ["color"] * self.random.randint(1, 3) + [kind for kind in KINDS if kind != "color" and self.chance(0.4)]
        self.images = [self.new_image(kind) for kind in kinds]

    def call(self, owner, method, *arguments, into=None, **options):
        """Calls a method of Pumice's and notes the line. With `into`, the result is named with that prefix."""
        owner, arguments = _named(owner), _named(list(arguments))
        options = {key: _named(value) for key, value in options.items() if value is not None}
        name = into and f"{into}{next(self.serials)}"
        spelt = [*map(_text, arguments), *(f"{key}={_text(value)}" for key, value in options.items())]
        self.lines.append(f"{f'{name} = ' if name else ''}{owner.text}.{method}({', '.join(spelt)})")
        result = getattr(owner.object, method)(*_object(arguments), **{k: _object(v) for k, v in options.items()})
        return Named(result, name)

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, items):
        need(items)
        return self.random.choice(items)

    def span(self, length, count=None):
        """A random part of range(length), often all of it."""
        count = count or (length if self.chance(0.4) else self.random.randint(1, length))
        need(count <= length)
        start = self.random.randint(0, length - count)
        return range(start, start + count)

    # ---- Resources

    def _options(self):
        # A name gives a buffer a VkBuffer of its own.
        return {"shared": self.chance(0.25) or None, "name": "named" if self.chance(0.3) else None}

    def new_buffer(self, is_arguments):
        size = self.one_of([64, 288] if is_arguments else [256, 260, 512, 800, 1024])
        memory = self.one_of(["device"] * 4 + ["upload", "readback"])
        buffer = Buffer(None, np.zeros(size, np.uint8), memory, is_arguments)
        if self.chance(0.7 if is_arguments else 0.5):
            buffer.bytes[:] = self.data(Range(buffer, 0, size))
            first = buffer.bytes.view(np.uint32).copy()
        else:
            first = (size // 4,)
        options = self._options()
        buffer.named = self.call(self.gpu, "buffer", first, dtype="u4", memory=memory, **options, into="buffer")
        buffer.has_own_handle = bool(options["name"])
        return buffer

    def new_image(self, kind):
        size, facts = self.one_of(SIZES[kind] + [RAGGED] * (kind == "blocks" and self.ragged)), KINDS[kind]
        mips = 1 if facts.samples > 1 else self.random.randint(1, 3)
        layers = 1 if kind == "volume" else self.random.randint(1, 3)
        options = {"mips": mips, "layers": layers, "samples": facts.samples, **self._options()}
        image = Image(
            self.call(self.gpu, "image", size, facts.format, **options, into="image"), kind, size, mips, layers
        )
        if facts.samples == 1 and self.chance(0.5):
            for view in self.subresources(image):
                view.bytes[:] = data = self.data(view)
                self.call(view, "write", data.tobytes())
        return image

    def subresources(self, image):
        mips = [range(mip, mip + 1) for mip in range(image.mips)]
        return [View(image, (aspect,), mip, range(image.layers)) for aspect in image.planes for mip in mips]

    def data(self, place):
        """Random bytes that may be put there."""
        shape = place.bytes.shape
        data = np.frombuffer(self.random.randbytes(place.bytes.size), np.uint8).reshape(shape)
        if isinstance(place, Range) and place.buffer.is_arguments:
            return ((data.view(np.uint32) % 7 + 1) // 2).view(np.uint8)
        if isinstance(place, View) and place.aspects == ("depth",):
            return (data[..., :1] / np.float32(256)).view(np.uint8)
        return data

    # ---- Parts

    def range(self, size=None, *, align=1, unit=1, arguments=None, buffer=None):
        """`arguments` says whether the buffer must be, or must not be, the one of small words."""
        fitting = [b for b in self.buffers if arguments in (None, b.is_arguments) and len(b.bytes) >= (size or 0)]
        buffer = buffer or self.one_of(fitting)
        length = len(buffer.bytes)
        if buffer.is_arguments and arguments is not None:
            align, unit = max(align, 4), 4
        size = size or len(self.span(length // unit)) * unit
        need(size <= length)
        start = self.random.randint(0, (length - size) // align) * align
        return Range(buffer, start, start + size)

    def writable_range(self, **options):
        return self.range(arguments=self.chance(0.25), **options)

    def view(self, *kinds, aspect=None, mips=1, layers=None, size=None, image=None):
        """One aspect, unless `aspect` is "all". `mips` and `layers` are counts, and None is any."""
        images = (
            [image] if image else [i for i in self.images if i.kind in kinds and aspect in (None, "all", *i.planes)]
        )
        if size:
            image, mip = self.one_of([(i, m) for i in images for m in range(i.mips) if i.mip_size(m) == size])
            levels = range(mip, mip + 1)
        else:
            image = self.one_of(images)
            levels = self.span(image.mips, mips)
        aspects = tuple(image.planes) if aspect == "all" else (aspect or self.one_of([*image.planes]),)
        return View(image, aspects, levels, self.span(image.layers, layers))

    def slice(self):
        """Of a volume, as a 2D view."""
        view = self.view("volume")
        depth, rows, columns, _ = view.bytes.shape
        view.box = self.span(depth, 1), range(rows), range(columns)
        view.options = {"z": view.box[0].start}
        return view

    def region(self, *kinds, shape=(None, None, None), **options):
        """A box of `shape`, in layers or slices, rows and columns of blocks."""
        view = self.view(*kinds, layers=None if kinds == ("volume",) else shape[0], **options)
        whole = view.bytes.shape[:3]
        if shape == whole or (shape[1] is None and self.chance(0.4)):
            return view
        depth = self.span(whole[0], shape[0]) if view.image.kind == "volume" else range(1)
        view.box = depth, self.span(whole[1], shape[1]), self.span(whole[2], shape[2])
        return view
