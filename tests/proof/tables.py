"""Random tables, and commands that reach resources through them or through pointers.

A shader here touches one slot of a table, but the checker takes it to touch them all. No Vulkan call shows where a
stored pointer leads, so the push constants say what each pointer reaches, in the form that capture.py reads.
"""

import functools

import numpy as np

from proof import kernels
from proof.capture import POINTER_MARK
from proof.model import Named, Range
from proof.scene import need

SLOTS = 4
_PRELUDE = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_buffer_reference : require
ivec3 locate(uint i, ivec3 size) { return ivec3(uvec3(i, i / size.x, i / (size.x * size.y)) % uvec3(size)); }
"""
_POINTER = "layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };"
_PUSH = """layout(push_constant) uniform Push {{
    uint mark, key; {0} source; {1} target;
    uint source_words, target_words, source_slot, target_slot, mask, width, height;
}} push;"""
_IMAGES = "layout(rgba8) uniform image2DArray"
# For each way to reach a resource: its declaration, its name in the shader, and how many words it has.
_WAYS = {
    "buffer": ("buffer Block_X { uint words[]; } Xs", "Xs", "Xs.words.length()"),
    "image": (f"{_IMAGES} Xs", "Xs", "imageSize(X).x * imageSize(X).y * imageSize(X).z"),
    "buffers": ("buffer Block_X { uint words[]; } Xs[]", "Xs[push.X_slot]", "X.words.length()"),
    "images": (f"{_IMAGES} Xs[]", "Xs[push.X_slot]", "imageSize(X).x * imageSize(X).y * imageSize(X).z"),
    "textures": ("uniform sampler2DArray Xs[]", "Xs[push.X_slot]", "textureQueryLevels(X)"),
    "pointer": (None, "push.X", "push.X_words"),
    "stored": ("readonly buffer Block_X { Words pointer; } Xs", "Xs.pointer", "push.X_words"),
}
SOURCES = ["textures", "images", "buffers", "pointer", "stored"]
DISPATCHES = [
    *[(source, "buffer") for source in SOURCES],
    *[("buffer", target) for target in ("images", "buffers", "pointer", "stored")],
    ("textures", "image"),
    ("textures", "images"),
    ("images", "images"),
    ("buffers", "buffers"),
    ("buffers", "stored"),
    ("stored", "buffers"),
    ("stored", "pointer"),
    ("pointer", "pointer"),
]


def _declare(way, role, binding):
    declaration, name, length = _WAYS[way]
    text = f"layout(binding = {binding}) {declaration};\n" if declaration else ""
    length = length.replace("(X)", f"({name})").replace("X.words", f"{name}.words")
    return f"{text}uint X_length() {{ return {length}; }}\n".replace("X", role), name.replace("X", role)


def _head(source, target=None):
    ways = source, target
    push = _PUSH.format(*("Words" if way == "pointer" else "uvec2" for way in ways))
    declaration, name = _declare(source, "source", 0)
    kind = {"textures": "sampled", "images": "image"}.get(source)
    word = kernels.SOURCES[kind][1].replace("source", name) if kind else f"{name}.words[i % source_length()]"
    pointers = _POINTER if {"pointer", "stored"} & set(ways) else ""
    return (
        f"{_PRELUDE}{pointers}{push}\n{declaration}uint fetch(uint i) {{ return source_length() > 0 ? {word} : 0; }}\n"
    )


class Pipelines:
    def __init__(self, gpu):
        self.gpu = gpu
        self.compute, self.graphics = functools.cache(self._compute), functools.cache(self._graphics)

    def _compute(self, source, target):
        declaration, name = _declare(target, "target", 1)
        statement = kernels.TARGETS["image" if "image" in target else "update"][1].replace("target", name)
        return self.gpu.compute(f"""{_head(source, target)}{declaration}
            layout(local_size_x = {kernels.GROUP}) in;
            void main() {{
                uint i = gl_GlobalInvocationID.x, value = push.key + fetch(i);
                if (i < target_length()) {{ {statement}; }}
            }}""")

    def _graphics(self, source, stage):
        """Draws one point, whose colour is a word of the source."""
        heads = {name: _PRELUDE + _PUSH.format("Words" if source == "pointer" else "uvec2", "uvec2") for name in "vf"}
        if source == "pointer":
            heads = {name: head.replace(_PRELUDE, _PRELUDE + _POINTER) for name, head in heads.items()}
        heads[stage[0]] = _head(source)
        fetches = {name: "fetch(push.key)" if name == stage[0] else "0" for name in "vf"}
        vertex = f"""{heads["v"]}
            layout(location = 0) flat out uint value;
            void main() {{
                ivec3 size = ivec3(push.width, push.height, 1);
                gl_Position = vec4((locate(push.key, size).xy + 0.5) / size.xy * 2 - 1, 0, 1);
                gl_PointSize = 1;
                value = {fetches["v"]};
            }}"""
        fragment = f"""{heads["f"]}
            layout(location = 0) flat in uint value;
            layout(location = 0) out vec4 color;
            void main() {{ color = unpackUnorm4x8(value + {fetches["f"]}); }}"""
        return self.gpu.graphics(vertex, fragment, topology="point_list")


def _pipelines(scene):
    scene.kernels.through = scene.kernels.through or Pipelines(scene.kernels.gpu)
    return scene.kernels.through


class Table:
    """Its `kind` is "buffers", "images" of one mip each, or "textures", which can only be sampled."""

    def __init__(self, scene, kind):
        self.kind, self.slots = kind, [None] * SLOTS
        self.rules = []  # functions that say whether the commands recorded so far still make sense
        self.named = scene.call(scene.gpu, "table", capacity=SLOTS, into="table")
        for _ in range(scene.random.randint(1, SLOTS)):
            self.change(scene)

    def change(self, scene):
        slot, old = scene.random.randrange(SLOTS), list(self.slots)
        if scene.chance(0.15):
            self.slots[slot] = None
        elif self.kind == "buffers":
            self.slots[slot] = scene.range(align=256, unit=4)
        else:
            self.slots[slot] = scene.view("color", mips=1 if self.kind == "images" else None)
        if not all(rule() for rule in self.rules):
            self.slots[:] = old
        elif self.slots[slot] is None:
            scene.call(self, "__delitem__", slot)
        else:
            scene.call(self, "__setitem__", slot, self.slots[slot])


def _table(scene, kinds):
    fitting = [table for table in scene.tables if table.kind in kinds]
    if not fitting or (len(scene.tables) < 4 and scene.chance(0.15)):
        scene.tables.append(Table(scene, scene.one_of(kinds)))
        return scene.tables[-1]
    return scene.one_of(fitting)


class _Reached:
    """What a shader reads or writes, and the way that it gets there."""

    def __init__(self, scene, way):
        self.way, self.table, self.slot, self.fixed = way, None, 0, None
        if way in ("buffers", "images", "textures"):
            self.table = _table(scene, [way, "images"] if way == "textures" else [way])
            self.slot = scene.random.randrange(SLOTS)
        elif way == "image":
            self.fixed = scene.view("color")
        else:
            self.fixed = scene.range(align=256 if way == "buffer" else 4, unit=4)

    @property
    def place(self):
        return self.table.slots[self.slot] if self.table else self.fixed

    @property
    def places(self):
        """What the command's other parts must lie apart from: any image in a table, but only a buffer that it uses."""
        every = self.table.slots if self.table and self.way != "buffers" else [self.place]
        return [place for place in every if place]

    def words(self):
        return self.place.words() if self.place else np.zeros(0, np.uint32)

    def binding(self, scene, role):
        if self.way == "stored":
            text = f"np.uint64({self.fixed.named.text}.address).tobytes()"
            pointer = Named(np.uint64(self.fixed.named.object.address).tobytes(), text)
            return {f"{role}s": scene.call(scene.gpu, "buffer", pointer, into="pointer")}
        return {} if self.way == "pointer" else {f"{role}s": self.table or self.fixed}

    def push(self, role, as_number):
        value = (0, 0)
        if self.way == "pointer":
            value = self.fixed.named.object.address if as_number else self.fixed.named.object
        elif self.way == "stored":
            value = divmod(self.fixed.named.object.address, 1 << 32)[::-1]
        words = len(self.words()) if self.way in ("pointer", "stored") else 0
        return {role: value, f"{role}_words": words, f"{role}_slot": self.slot}


def _keep_apart(sources, written):
    """Also as the tables change, for as long as the list may be submitted."""

    def rule():
        read = [place for source in sources for place in source.places]
        return not any(a.overlaps(b) for a in written() for b in read)

    need(rule())
    return rule


def _options(scene, parts, **numbers):
    """`push` and `uses` for a command that reaches these parts, by their roles."""
    as_number = scene.chance(0.2)
    push = {"mark": POINTER_MARK, "mask": 0, "width": 1, "height": 1, **numbers}
    push |= {"target": (0, 0), "target_words": 0, "target_slot": 0}
    for role, part in parts.items():
        push |= part.push(role, as_number)
    loose = [part.fixed for part in parts.values() if part.way == "stored" or (part.way == "pointer" and as_number)]
    uses = loose if loose and scene.chance(0.3) else None
    if uses and scene.chance(0.5):
        uses = scene.call(scene.gpu, "table", uses, into="table")
    pointed = ", ".join(f"{role} {part.fixed.named.text}" for role, part in parts.items() if part.fixed)
    return {"push": Named(push, f"<{pointed}; slots {push['source_slot']}, {push['target_slot']}>"), "uses": uses}


def dispatch_through(scene, cmd, queue):
    ways = scene.one_of(DISPATCHES)
    source, target = (_Reached(scene, way) for way in ways)
    rule = _keep_apart([source], lambda: target.places)
    for table in filter(None, [source.table, target.table]):
        table.rules.append(rule)
    # Any buffer in a table may come to be the one of small words.
    is_small = target.way == "buffers" or (isinstance(target.fixed, Range) and target.fixed.buffer.is_arguments)
    key, mask, groups = scene.random.getrandbits(32), 3 if is_small else 0xFFFFFFFF, scene.random.randint(1, 8)
    pipeline = Named(_pipelines(scene).compute(*ways), f"pipelines.compute{ways}")
    resources = source.binding(scene, "source") | target.binding(scene, "target")
    bindings = scene.call(pipeline, "bind", **resources, into="bindings")
    options = _options(scene, {"source": source, "target": target}, key=key, mask=mask)
    scene.call(cmd, "dispatch", bindings, groups, **options)
    return lambda: kernels.dispatch("update", source.words(), target.words(), [groups], key, mask)


def render_through(scene, cmd, queue):
    color = scene.view("color", layers=1)
    width, height = color.image.mip_size(color.mips[0])
    sources = [_Reached(scene, scene.one_of(SOURCES)) for _ in range(scene.random.randint(1, 2))]
    rule = _keep_apart(sources, lambda: [color])
    layouts = {source.way: source for source in sources if source.way in ("images", "textures")}
    need(len(layouts) < 2)  # one image can't be in both
    for table in filter(None, [source.table for source in sources]):
        table.rules.append(rule)
    keys = [scene.random.getrandbits(31) for _ in sources]

    block = scene.call(cmd, "render", color, into="block")
    drawing = scene.call(block, "__enter__", into="p")
    for source, key in zip(sources, keys, strict=True):
        style = source.way, scene.one_of(["vertex", "fragment"])
        pipeline = Named(_pipelines(scene).graphics(*style), f"pipelines.graphics{style}")
        bindings = scene.call(pipeline, "bind", **source.binding(scene, "source"), into="bindings")
        scene.call(
            drawing, "draw", bindings, 1, **_options(scene, {"source": source}, key=key, width=width, height=height)
        )
    scene.call(block, "__exit__", None, None, None)

    def apply():
        for source, key in zip(sources, keys, strict=True):
            words = source.words()
            color.words()[key % (width * height)] = words[key % len(words)] if len(words) else 0

    return apply


BY_QUEUE = {
    "transfer": [],
    "compute": [dispatch_through] * 8,
    "graphics": [dispatch_through] * 14 + [render_through] * 6,
}
