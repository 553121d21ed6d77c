"""Every public call, with arguments that are likely to work. `World.call` then spoils some."""

import concurrent.futures
import re

import numpy as np

import pumice
from hardening.world import COMPUTE, GRAPHICS, POINT_MESH, Work

FORMATS = ["r8g8b8a8_unorm"] * 6 + ["r8g8b8a8_srgb", "r32_uint", "r16g16b16a16_sfloat", "r8_unorm", "r32g32b32_sfloat"]
FORMATS += ["bc1_rgb_unorm_block", "d32_sfloat", "d32_sfloat", "d24_unorm_s8_uint", "d32_sfloat_s8_uint", "s8_uint"]
KINDS = ["1d", "2d", "3d", "1d_array", "2d_array", "cube", "cube_array"]
QUEUES = ["graphics", "compute", "transfer"]
NAMES = ["thing", "图像"]
COLOR = np.ones(4, np.float32)
STAGES = [("COMPUTE_SHADER", "SHADER_WRITE"), ("ALL_TRANSFER", "TRANSFER_READ"), ("ALL_COMMANDS", "MEMORY_WRITE")]


class Interruption(Exception):
    """Raised by the user's own code."""


def _data(w, thing):
    if isinstance(thing, list):
        return None
    array = np.zeros(thing.shape, thing.dtype)
    return w.one(array, array, array[::-1], array.tobytes())


def _list(w):
    if not w.things["list"] or w.chance(0.5 if "closed" in repr(w.things["list"][-1]) else 0.04):
        begin_list(w)
    return w.things["list"][-1] if w.things["list"] and w.chance(0.85) else w.pick("list")


def _place(w, suits=None):
    return w.pick(w.one("buffer", "image", "image", "region"), suits)


def _is_color(image):
    return "_d" not in f"_{image.format}" and "s8" not in image.format


def _plain_image(w):
    """One that can be sampled, stored to and drawn to."""
    if w.chance(0.3):
        return w.keep("image", w.gpu.image((4, 4), mips=w.one(1, 1, 2)))
    return w.pick("image", lambda image: "4×4 2d r8g8b8a8_unorm" in repr(image) and image.samples == 1)


def _depths(w):
    """Many samples, and one."""
    format = w.one("d32_sfloat", "d32_sfloat_s8_uint")
    return [w.keep("image", w.gpu.image((4, 4), format, samples=samples)) for samples in (4, 1)]


# Resources


def make_buffer(w):
    source = w.one(64, 256, 1024, 13, (4, 4), np.zeros((6, 2), "f4"), np.arange(6, dtype="u2"), bytes(64))
    options = w.some(
        dtype=["f4", "u4", [("place", "f4", 2)]],
        memory=["upload", "readback"],
        usage=["storage", ("vertex", "index")],
        shared=[True],
        cuda=[False, True],
        name=NAMES,
    )
    w.keep("buffer", w.call(w.device(), "buffer", Work(source), **options))


def make_image(w):
    options = w.some(
        kind=KINDS,
        mips=[True, 2],
        layers=[Work(2), Work(6)],
        cube=[True],
        samples=[4],
        view_formats=[["r32_uint"], ["r32g32_uint"]],
        usage=["sampled", ("render", "storage")],
        shared=[True],
        name=NAMES,
    )
    size = w.one((4, 4), (4, 4), (4, 4), (8, 8), (5, 3), (4,), (4, 4, 2), np.zeros((4, 4, 4), "u1"))
    w.keep("image", w.call(w.device(), "image", Work(size), w.one(*FORMATS), **options))


def take_part(w):
    w.keep(
        "buffer", w.call(w.pick("buffer"), "__getitem__", w.one(slice(16), slice(4, 20), slice(1, 3), slice(256, None)))
    )
    w.keep("texels", w.call(w.pick("buffer"), "view", w.one("r32_sfloat", "r8g8b8a8_unorm", *FORMATS), name=None))
    options = w.some(
        mip=[0, 1, slice(1, None)],
        layer=[0, -1, slice(2)],
        z=[0, -1],
        aspect=["depth", "stencil"],
        kind=KINDS,
        format=["r8g8b8a8_srgb", "r32_uint", "r32g32_uint"],
        swizzle=["bgr1"],
        name=NAMES,
    )
    w.keep("image", w.call(w.pick("image"), "view", **options))
    w.keep("region", w.call(w.pick("image"), "region", w.one((0, 0), (2, 1), (0,)), w.one((2, 2), (4, 4), (1, 1, 1))))


def transfer(w):
    place = _place(w)
    pitched = {} if isinstance(place, pumice.Buffer) or w.chance(0.8) else w.some(row_pitch=[16, 33], rows=[4, 8])
    w.call(place, "write", _data(w, place), **pitched)
    if w.chance(0.4):
        typed = w.some(dtype=["u1", "f4"]) if isinstance(place, pumice.Buffer) else {}
        w.call(place, "read", out=w.one(None, _data(w, place)), **typed)
    elif w.chance(0.2):
        ordered = {} if isinstance(place, pumice.Buffer) else w.some(channels=["bgr", "a"])
        w.keep("future", w.call(place, "read_async", out=w.one(None, None, _data(w, place)), **ordered))


def read_in_list(w):
    place = _place(w)
    if w.chance(0.5):
        w.call(w.keep("list", w.gpu.commands()), "__enter__")
    future = w.call(_list(w), "read", place, **w.some(out=[_data(w, place)], channels=["rgb"]))
    late = [TimeoutError, concurrent.futures.CancelledError]
    w.call(w.keep("read", future) or w.pick("read"), "result", 0, allowed=late, spoil=False)


def lay_out(w):
    name, values = w.one(("target", [1, 2]), ("tint", {"color": COLOR}), ("Push", COLOR))
    w.call(pipeline := w.pipeline("fed"), "dtype", name)
    if (packed := w.call(pipeline, "pack", name, values)) is not None and packed.size:
        w.keep("buffer", w.gpu.buffer(packed))
    w.keep("buffer", w.call(w.pick("buffer"), "reinterpret", w.one("u1", np.uint32, "f8", "3f4")))


def map_buffer(w):
    block = w.keep("block", w.call(w.pick("buffer", lambda buffer: "mappable" in repr(buffer)), "map"))
    if (array := w.call(block, "__enter__")) is not None:
        w.keep("array", array.reshape(-1).view("u1"))
    if w.chance(0.8):
        _leave(w, block)
    if len(array := w.pick("array")):
        array[:] = 0


def use_files(w):
    path = w.one("a.png", "图 像.ktx2", "a.exr", "a.jpg", "absent/a.png")
    w.call(w.pick(w.one("image", "image", "region")), "save", path)
    options = w.some(mips=[True, 1], srgb=[False], shared=[True], name=NAMES)
    w.keep("image", w.call(w.device(), "load", path, **options))


# Pipelines


def make_sampler(w):
    options = w.some(
        filter=["nearest", ("linear", "nearest")],
        mip_filter=["nearest"],
        address=["repeat", ("repeat", "clamp_to_border")],
        anisotropy=[4],
        compare=["less"],
        min_lod=[1],
        max_lod=[2.5],
        lod_bias=[-1],
        border=["opaque_white"],
        name=NAMES,
    )
    w.keep("sampler", w.call(w.device(), "sampler", **options))


def make_pipeline(w):
    if w.chance(0.4):
        options = w.some(constants=[{}, {0: 1}], name=NAMES)
        w.keep("compute", w.call(w.device(), "compute", w.one(*COMPUTE.values()), **options))
        return
    options = w.some(
        topology=["line_list", "triangle_strip", "point_list", "patch_list"],
        polygon=["line", "point"],
        line_width=[2],
        depth_clamp=[True],
        alpha_to_coverage=[True],
        sample_shading=[0.5],
        conservative=[True],
        vertex_formats=[{"place": "r16g16b16a16_snorm"}, {0: "a2b10g10r10_unorm_pack32"}],
        cull=["back"],
        front_face=["clockwise"],
        depth_bias=[1, (1, 2, 0)],
        blend=[
            "alpha",
            [None, "add"],
            pumice.Blend("one", "one", write="r"),
            pumice.Blend("constant_color", constant=COLOR),
        ],
        depth_test=[False, "greater"],
        depth_write=[False],
        stencil=[pumice.Stencil("equal", 1, "replace")],
        geometry=[None],
        patch_points=[3],
        name=NAMES,
    )
    if w.chance(0.2):
        w.keep("graphics", w.call(w.device(), "graphics", mesh=POINT_MESH, task=None, **options))
    else:
        w.keep("graphics", w.call(w.device(), "graphics", *w.one(*GRAPHICS.values()), **options))


def _bindings(w, kind, names):
    """New bindings or old ones, or a bare pipeline."""
    if w.chance(0.3) and (old := w.pick(f"{kind} bindings")):
        return old
    pipeline = (w.chance(0.1) and w.pick(kind)) or w.pipeline(w.one(*names))
    photo = _plain_image(w)
    offered = {
        "source": w.pick("buffer"),
        "target": w.pick("buffer"),
        "photo": (photo, w.pick("sampler")) if w.chance(0.3) else photo,
        "canvas": _plain_image(w),
        "table": w.pick("texels"),
    } | ({"tint": w.pick("buffer")} if w.chance(0.2) else {})
    wanted = {name: value for name, value in offered.items() if re.search(rf"\b{name}\b", repr(pipeline))}
    return w.keep(f"{kind} bindings", w.call(pipeline, "bind", **wanted)) or pipeline


def _push(w, bindings):
    return w.one(COLOR, bytes(16), {"offset": (0, 0, 0, 0)}) if re.search("fed|mesh", repr(bindings)) else None


# Lists


def begin_list(w):
    cmd = w.keep("list", w.call(w.device(), "commands", **w.some(queue=["graphics", "graphics", *QUEUES], name=NAMES)))
    if w.chance(0.3):
        w.call(cmd, "__enter__")
    w.call(cmd, "uniforms", tint=w.one(COLOR, bytes(16), {"color": [0, 0, 0, 1]}))


def submit(w):
    lists = [_list(w) for _ in range(w.one(1, 1, 1, 2, 0))]
    if lists and w.chance(0.3):
        _leave(w, lists[0], allowed=[Interruption])
        w.keep("ticket", w.call(lists[0], "ticket"))
    else:
        for _ in range(w.one(1, 1, 3)):
            w.keep("ticket", w.call(w.device(), "submit", *lists, allowed=[Interruption]))
    if w.chance(0.7):
        begin_list(w)


def copy(w):
    src = _place(w)
    dst = _place(w, lambda place: place is not src and place.size == getattr(src, "size", 0))
    if w.chance(0.1):
        src, dst = [src, _place(w)], [dst, _place(w)]
    w.call(_list(w), "copy", src, dst, **(w.some(row_pitch=[16, 64], rows=[4, 8]) if w.chance(0.2) else {}))


def change(w):
    cmd, image, place = _list(w), w.pick(w.one("image", "image", "region")), _place(w)
    w.call(cmd, "write", place, _data(w, place))
    w.call(cmd, "fill", w.pick("buffer"), w.one(0, 1, 0.5, -1))
    options = w.one({}, {"color": (1, 0, 1, 1)}, {"color": 0}, {"depth": 0.5}, {"depth": 1, "stencil": 3})
    w.call(cmd, "clear", w.one(image, image, [image, w.pick("image")]), **options)


def filter_image(w):
    cmd, image = _list(w), w.pick(w.one("image", "image", "region"))
    w.call(cmd, "blit", image, w.one(w.pick("image"), _plain_image(w)), **w.some(filter=["nearest"], flip=["x", "xy"]))
    w.call(cmd, "resolve", w.pick("image", lambda image: image.samples > 1), _plain_image(w))
    if w.chance(0.1):
        w.call(cmd, "resolve", *_depths(w))
    w.call(cmd, "generate_mips", w.pick("image", lambda image: image.mips > 1), **w.some(alpha=["weighted", 0.5]))


def dispatch(w):
    bindings = _bindings(w, "compute", COMPUTE)
    indirect = Work(w.gpu.buffer(np.array([2, 1, 1], "u4"))) if w.chance(0.1) else Work(1)
    size = w.one({"groups": indirect}, {"groups": Work((2, 2))}, {"threads": Work((3, 1, 1))})
    w.call(_list(w), "dispatch", bindings, **size, push=_push(w, bindings))


def render(w):
    color = _plain_image(w)
    depth = w.pick("image", lambda image: not _is_color(image) and image.size == color.size)
    options = w.some(
        depth=[depth],
        clear=[(0, 0, 0, 1), [(1, 1, 1, 1)]],
        clear_depth=[1],
        clear_stencil=[0],
        resolve=[w.pick("image")],
        resolve_depth=[depth],
        multiview=[True],
        viewport=[(0, 4, 4, -4)],
        name=NAMES,
    )
    colors = w.one(color, color, color, color, [color, w.pick("image")], (), w.pick("image"))
    options = options if w.chance(0.4) else {}
    if w.chance(0.05):
        colors, options = (), dict(zip(("depth", "resolve_depth"), _depths(w), strict=True))
    elif w.chance(0.05):
        colors = w.keep("image", w.gpu.image((4, 4, 2)).view(z=1))
    p = w.keep("pass", w.call(_list(w), "render", colors, **options))
    w.call(p, "__enter__")
    for _ in range(5 if p else 0):
        draw(w, p)
    if w.chance(0.93):
        _leave(w, p)


def _count(w):
    return w.one(None, 1, Work(w.gpu.buffer(np.ones(1, "u4"))))


def draw(w, p=None):
    p, bindings = p or w.pick("pass"), _bindings(w, "graphics", ["mesh", *GRAPHICS])
    options = {"push": _push(w, bindings)}
    if options["push"] is not None:
        options["vertices"] = w.one(*[w.gpu.buffer(np.zeros((6, 2), "f4"))] * 4, w.pick("buffer"), [w.pick("buffer")])
    if w.chance(0.3):
        options |= w.some(
            indices=[w.pick("buffer", lambda buffer: buffer.dtype == "u2")], per_instance=[w.pick("buffer")]
        )
    counts = w.some(instances=[Work(2)], first=[1], base_vertex=[0, -1], first_instance=[1]) if w.chance(0.3) else {}
    match w.one("draw", "draw", "draw", "each", "indirect", "state", "meshes", "measure"):
        case "draw":
            w.call(p, "draw", bindings, Work(3), **options, **counts)
        case "each":
            rows = np.zeros((w.one(0, 2), 4), "f4")
            options |= {"push": rows} | ({"uniforms": {"tint": rows}} if w.chance(0.5) else {})
            w.call(p, "draw_each", bindings, Work(3), **options, **counts)
        case "indirect":
            arguments = Work(w.gpu.buffer(np.array([3, 1, 0, 0, 0], "u4")))
            w.call(p, "draw_indirect", bindings, arguments, _count(w), **options)
        case "meshes":
            if "points" not in w.pipelines or "closed" in repr(w.pipelines["points"]):
                w.pipelines["points"] = w.call(w.gpu, "graphics", mesh=POINT_MESH, spoil=False)
            groups = Work(w.one(1, (2, 1), w.gpu.buffer(np.ones(3, "u4"))))
            w.call(p, "draw_mesh", w.pipelines["points"] or bindings, groups, w.one(None, _count(w)))
        case "measure":
            block = w.keep(
                "query", w.call(p, *w.one(("query", "occlusion"), ("query", "statistics"), ("timer", "timer")))
            )
            w.call(block, "__enter__")
            draw(w, p)
            if w.chance(0.9):
                _leave(w, block)
            older = w.pick("query")
            w.call(older, w.one("done", "result" if isinstance(older, pumice.Query) else "seconds"))
        case "state":
            w.call(p, "uniforms", tint=COLOR)
            w.call(p, "viewport", 0, 0, 4, 4, **w.some(min_depth=[0.5], max_depth=[0]))
            w.call(p, "scissor", 1, 1, 2, 2)


def time_commands(w):
    timer = w.keep("timer", w.call(_list(w), "timer", "timer"))
    w.call(timer, "__enter__")
    change(w)
    if w.chance(0.95):
        _leave(w, timer)
    if w.chance(0.3):
        submit(w)
    w.call(w.pick("timer"), "seconds")


def escape(w):
    cmd, resource, state = _list(w), w.pick(w.one("buffer", "image")), w.one(*pumice.State)
    state |= w.one(*pumice.State) if w.chance(0.2) else state
    w.call(cmd, "transition", resource, state, **w.some(queue=QUEUES))
    options = w.some(resource=[resource], layout=["GENERAL", "TRANSFER_SRC"], by_region=[True])
    w.call(cmd, "barrier", w.one(*STAGES), w.one(*STAGES), **options)
    callback = w.one(*[lambda handle: None] * 8, lambda handle: w.call(w.gpu, "wait"), _interrupt)
    w.call(cmd, "raw", callback, [(resource, state)])
    w.call(resource, "handle")


def _interrupt(handle):
    raise Interruption


# Frames, streams, traces and other libraries


def open_loop(w):
    options = w.some(vsync=[False], srgb=[False])
    if w.chance(0.3):
        w.keep("window", w.call(pumice.Window, "headless", w.device(), Work((4, 4)), **options))
    window = w.pick("window") or None
    w.call(window, "resize", Work((5, 3)))
    w.call(window, "resize", w.one((4, 4), (8, 8)), spoil=False)  # with a side of 0, the loop would rightly wait
    if window and "0" not in repr(window):
        w.keep("loop", w.call(w.device(), "frames", w.one(window, None), **w.some(count=[0, 3], in_flight=[1, 4])))


def next_frame(w):
    if not w.things["loop"]:
        w.keep("loop", w.call(w.device(), "frames"))
    frame = w.keep("frame", w.call(w.pick("loop"), "__next__", allowed=[StopIteration])) or w.pick("frame")
    w.keep("image", w.call(frame, "image"))
    w.keep("list", w.call(frame, "commands", **w.some(queue=QUEUES, name=NAMES)))
    w.one(render, change, filter_image, escape)(w)
    submit(w)
    if w.chance(0.2):
        w.call(w.pick("frame"), "present")


def stream(w):
    array = np.zeros((4, 4, 4), "u1")
    options = w.some(mips=[True], srgb=[True], format=FORMATS, kind=KINDS, usage=["sampled"], shared=[True], name=NAMES)
    future = w.keep("future", w.call(w.device(), "stream", w.one(array, array, "a.png", lambda: array), **options))
    if w.chance(0.7):
        w.keep("image", w.call(future, "result"))
    w.call(w.call(w.device(), "streaming"), "fraction")


def trace(w):
    block = w.keep("block", w.call(w.device(), "trace", **w.some(name=NAMES)))
    w.call(block, "__enter__")
    w.one(copy, change, render, dispatch, escape)(w)
    submit(w)
    if w.chance(0.9):
        _leave(w, block)
    w.call(block, w.one("barriers", "commands", "levels", "submits", "waits", "__str__"))
    if w.chance(0.1):
        w.call(block, "save", w.one("trace.html", "trace.json"))


def exchange(w):
    buffer = w.pick("buffer")
    options = w.some(max_version=[(1, 0)], dl_device=[(1, 0)], copy=[True])
    w.call(buffer, "__dlpack__", **options, allowed=[BufferError])  # which is how the protocol refuses
    w.call(buffer, "__dlpack_device__")
    w.call(buffer, "cuda")
    w.call(_place(w), "__array__")


# Anything


def wait(w):
    w.call(w.one(w.pick("ticket"), w.device()), "wait", w.one(None, 0, 10), allowed=[TimeoutError])
    w.call(w.pick("ticket"), "done")
    if future := w.pick("future"):
        w.call(future, "result", allowed=[concurrent.futures.CancelledError])
        future.cancel()


def ask(w):
    w.call(w.device(), "supports", w.one(*FORMATS), *w.one((), ("sampled",), ("render", "blit")))
    w.call(w.device(), w.one("stats", "handle", "__repr__"))
    thing = w.pick(w.one(*w.things or ["buffer"]))
    for name in ("__repr__", "name", "size", "format", "shape", "mips", "offset", "local_size"):
        if hasattr(type(thing), name) and not isinstance(thing, np.ndarray):
            w.call(thing, name)


def make_device(w):
    options = w.some(reorder=[False], staging=[1 << 16], name=NAMES)
    w.call(w.call(pumice, "Device", w.gpu.adapter, **options), "close")


def close(w):
    thing = w.stranger if w.chance(0.003) else w.pick(w.one(*w.things or ["buffer"]))
    name = w.one("close", "close", "__enter__", "__exit__")
    if hasattr(thing, name):
        _leave(w, thing, allowed=[Interruption]) if name == "__exit__" else w.call(thing, name)


def _leave(w, block, allowed=()):
    """Python itself makes these arguments, so they are not spoiled."""
    error = Interruption() if w.chance(0.1) else None
    w.call(block, "__exit__", error and Interruption, error, None, allowed=allowed, spoil=False)


AREAS = {
    "resources": {make_buffer: 6, make_image: 8, take_part: 3, make_sampler: 1, close: 1},
    "the host": {transfer: 12, read_in_list: 3, submit: 1, map_buffer: 4, wait: 2, ask: 2, use_files: 0.3},
    "transfers": {
        copy: 8,
        change: 4,
        read_in_list: 1,
        filter_image: 3,
        time_commands: 1,
        escape: 2,
        submit: 2,
        close: 1,
    },
    "shaders": {dispatch: 8, lay_out: 1, render: 4, draw: 1, make_pipeline: 0.2, submit: 2, close: 1},
    "frames": {next_frame: 2, open_loop: 1, stream: 1, trace: 1, exchange: 2, ask: 4, close: 1, make_device: 0.03},
}
"""The calls that go together, and how often each is made."""
