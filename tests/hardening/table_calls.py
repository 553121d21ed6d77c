"""The calls for tables and pointers. No shader follows its pointer, which may have been spoiled into any number."""

import numpy as np

from hardening import calls
from hardening.world import Work
from support import glsl

_HEAD = "#extension GL_EXT_nonuniform_qualifier : require\n#extension GL_EXT_buffer_reference : require\n"
_NEVER = "gl_NumWorkGroups.x == 0"
_FIRST = "items[gl_WorkGroupID.z / gl_NumWorkGroups.z]"  # no constant, and within the capacity for any count of groups
SHADERS = {
    "sample": (
        "layout(binding = 0) uniform sampler2D items[]; layout(binding = 1) buffer Target { vec4 color; } target;",
        f"target.color = textureLod({_FIRST}, vec2(0.5), 0);",
    ),
    "store": (
        "layout(binding = 0) writeonly uniform image2D items[];",
        f"imageStore({_FIRST}, ivec2(0), vec4(1));",
    ),
    "count": ("layout(binding = 0) buffer Item { uint word; } items[];", f"{_FIRST}.word++;"),
    "follow": (
        "layout(buffer_reference) buffer Node; layout(buffer_reference) buffer Node { Node next; uint word; };"
        "layout(push_constant) uniform Push { Node head; };",
        f"if ({_NEVER}) head.next.word++;",
    ),
}
SHOW = glsl.stage(
    f"{_HEAD}layout(binding = 0) uniform sampler2D items[]; layout(location = 0) out vec4 result;",
    "result = texture(items[int(gl_FragCoord.z)], vec2(0.5));",
)


def _pipeline(w, name):
    """None on a device that has no tables."""
    if name not in w.pipelines:
        if name == "show":
            w.pipelines[name] = w.call(w.gpu, "graphics", glsl.FULL_SCREEN, SHOW, spoil=False)
        else:
            source = glsl.compute(_HEAD + SHADERS[name][0], SHADERS[name][1])
            w.pipelines[name] = w.call(w.gpu, "compute", source, spoil=False)
        assert w.pipelines[name] or "runtimeDescriptorArray" not in w.gpu.handles.features
    return w.pipelines[name]


def _member(w, kind):
    if kind == "buffers":
        return w.one(w.pick("buffer"), w.keep("buffer", w.gpu.buffer(64)))
    image = calls._plain_image(w)
    return (image, w.pick("sampler")) if w.chance(0.1) else image


def _table(w, kind):
    if not w.things[kind] or w.chance(0.2):
        options = w.some(capacity=[1, 4], name=calls.NAMES)
        w.keep(kind, w.call(w.device(), "table", [_member(w, kind)], **options))
    return w.pick(kind)


def change_table(w):
    kind = w.one("images", "buffers")
    table = _table(w, kind)
    w.call(table, "add", _member(w, kind))
    w.call(table, "__setitem__", Work(w.one(0, 3, 2000)), _member(w, kind))
    w.call(table, w.one("__delitem__", "__getitem__"), w.one(0, 1, 3))
    w.call(table, w.one("__len__", "__iter__", "capacity"))


def dispatch_with_table(w):
    name = w.one("sample", "store", "count")
    kind = "buffers" if name == "count" else "images"
    resources = {"items": [_member(w, kind)] if w.chance(0.2) else _table(w, kind)}
    resources |= {"target": w.pick("buffer")} if name == "sample" else {}
    bindings = w.keep("compute bindings", w.call(_pipeline(w, name), "bind", **resources))
    w.call(calls._list(w), "dispatch", bindings, Work(1))


def draw_with_table(w):
    bindings = w.keep("graphics bindings", w.call(_pipeline(w, "show"), "bind", items=_table(w, "images")))
    p = w.keep("pass", w.call(calls._list(w), "render", calls._plain_image(w)))
    w.call(p, "__enter__")
    w.call(p, "draw", bindings, Work(3), uses=None)
    calls._leave(w, p)


def follow_pointers(w):
    buffer = _member(w, "buffers")
    address = w.call(buffer, "address")
    push = w.one(buffer, {"head": buffer}, address, np.zeros(8, np.uint8))
    uses = w.one(None, None, [buffer, w.pick("buffer")], _table(w, "buffers"))
    w.call(calls._list(w), "dispatch", _pipeline(w, "follow"), Work(1), push=push, uses=uses)


_OWN = {change_table: 5, dispatch_with_table: 5, draw_with_table: 2, follow_pointers: 3}
AREAS = {"tables": _OWN | {calls.submit: 4, calls.change: 1, calls.transfer: 1, calls.map_buffer: 0.5, calls.close: 1}}
