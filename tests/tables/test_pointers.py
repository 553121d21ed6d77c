import numpy as np
import pytest

import pumice
from pumice.shaders import compiler
from pumice.shaders.pointers import ESCAPES
from pumice.shaders.usage import READ, WRITE

HEAD = """#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value; };
"""
PUSH = "layout(push_constant) uniform Push { Word a, b; };"
COPY = f"{HEAD}{PUSH} void main() {{ b.value = a.value + 1; }}"
SUM = f"""{HEAD}layout(push_constant) uniform Push {{ Node head; Word total; }};
void main() {{ total.value += head.value + head.next.value + head.next.next.value + head.next.next.next.value; }}"""
BUMP = f"""{HEAD}layout(binding = 0) readonly buffer Targets {{ Word targets[]; }};
void main() {{ targets[gl_WorkGroupID.x].value += 10; }}"""
NODE = np.dtype([("next", "u8"), ("value", "u4")], align=True)


def word(gpu, value, **options):
    return gpu.buffer(np.array([value], np.uint32), **options)


def addresses(gpu, buffers):
    return gpu.buffer(np.array([buffer.address for buffer in buffers], np.uint64))


@pytest.mark.parametrize(
    ("body", "a", "b", "stored"),
    [
        ("void main() { b.value = a.value; }", READ, WRITE, 0),
        ("void main() { Word p = a, q = b; atomicAdd(q.value, p.value); }", READ, READ | WRITE, 0),
        ("void set(Word p, uint n) { p.value = n; } void main() { set(a, b.value); }", WRITE, READ, 0),
        ("void get(out Word p) { p = b; } void main() { Word p; get(p); p.value = 1; }", 0, WRITE, 0),
        ("Word g; Word get() { return g; } void main() { g = a; get().value = 1; }", WRITE, 0, 0),
        ("void main() { Word two[2] = {a, b}; two[gl_WorkGroupID.x].value = 1; }", WRITE, WRITE, 0),
        ("void main() { (gl_WorkGroupID.x > 0 ? a : b).value = 1; }", WRITE, WRITE, 0),
        ("void main() { b.value = a[3].value; }", ESCAPES, WRITE, READ),
        ("void main() { Node(a).next.value = 1; }", ESCAPES, 0, READ | WRITE),
        ("layout(binding = 0) buffer B { Word p; }; void main() { p = a; }", ESCAPES, 0, 0),
        ("layout(binding = 0) buffer B { Word p; }; void main() { a.value = p.value; }", WRITE, 0, READ),
        ("shared Word s; void main() { s = a; s.value = b.value; }", ESCAPES, READ, WRITE),
    ],
)
def test_reflection_finds_what_is_done_through_each_pointer(body, a, b, stored):
    assert compiler.load(HEAD + PUSH + body, "compute").pointers[:2] == (stored, {0: a, 8: b})


@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_a_buffer_in_push_constants_is_a_use_of_its_range(gpu, queue):
    copy, words = gpu.compute(COPY), gpu.buffer((4,), dtype="u4")
    with gpu.commands(queue) as cmd:
        cmd.dispatch(copy, 1, push=(word(gpu, 5), words[:4]))
        cmd.dispatch(copy, 1, push={"a": words[:4], "b": words[8:12]})
        cmd.fill(words[:4], 1)
    assert words.read().tolist() == [1, 0, 7, 0]


def test_dispatches_that_only_share_what_they_read_share_a_barrier(gpu):
    copy, source, targets = gpu.compute(COPY), word(gpu, 5), [word(gpu, 0) for _ in range(8)]
    gpu.wait()
    before = gpu.stats().barriers
    with gpu.commands() as cmd:
        for target in targets:
            cmd.dispatch(copy, 1, push=(source, target))
    assert gpu.stats().barriers - before == 1
    assert [target.read()[0] for target in targets] == [6] * 8


def test_a_pointer_can_be_given_in_every_form(gpu):
    pipeline = gpu.compute(f"""{HEAD}struct Pair {{ uint n; Word p; }};
        layout(binding = 0) uniform Block {{ Word from[2]; Pair pair; }} block;
        void main() {{ block.pair.p.value = block.from[0].value + block.from[1].value + block.pair.n; }}""")
    a, b, results = word(gpu, 1), word(gpu, 20), [word(gpu, 0) for _ in range(4)]
    packed = np.array([a.address, 0, b.address, 0, 300, results[2].address], np.uint64)
    with gpu.commands() as cmd:
        cmd.uniforms(block={"from": [a, b], "pair": {"n": 100, "p": results[0]}})
        cmd.dispatch(pipeline, 1)
        cmd.fill(a, 2)
        cmd.uniforms(block=((a.address, b), (200, results[1].address)))
        cmd.dispatch(pipeline, 1)
        cmd.fill(a, 3)
        cmd.uniforms(block=packed.tobytes())
        cmd.dispatch(pipeline, 1)
        cmd.fill(a, 4)
        packed[4:] = 400, results[3].address
        cmd.dispatch(pipeline.bind(block=gpu.buffer(packed.tobytes())), 1)
    assert [result.read()[0] for result in results] == [121, 222, 323, 424]


@pytest.mark.parametrize("queue", ["graphics", "compute"])
def test_stored_pointers_need_no_declaration(gpu, queue):
    nodes, total = [gpu.buffer((1,), dtype=NODE) for _ in range(4)], word(gpu, 0)
    for index in range(3):  # the last stays blank
        nodes[index].write(np.array([(nodes[index + 1].address, 1 << index)], NODE))
    with gpu.commands(queue) as cmd:
        cmd.dispatch(gpu.compute(SUM), 1, push=(nodes[0], total))
        cmd.write(nodes[2][8:12], np.uint32(100).tobytes())
        cmd.dispatch(gpu.compute(SUM), 1, push=(nodes[0], total))
    assert total.read() == 7 + 103


def test_a_pointer_that_a_shader_stores_can_be_followed_later(gpu):
    store = gpu.compute(f"{HEAD}{PUSH} layout(binding = 0) buffer B {{ Word p[2]; }}; void main() {{ p[0] = a; }}")
    target, pointers = word(gpu, 1), gpu.buffer(16)
    with gpu.commands() as cmd:
        cmd.dispatch(store.bind(B=pointers), 1, push=(target, 0))
        cmd.fill(target, 2)
        cmd.dispatch(gpu.compute(BUMP).bind(Targets=pointers), 1)
    assert target.read() == 12


@pytest.mark.parametrize("as_table", [False, True])
def test_uses_narrows_what_stored_pointers_are_ordered_against(gpu, as_table):
    bump, targets = gpu.compute(BUMP), [word(gpu, value) for value in range(4)]
    bindings = [bump.bind(Targets=addresses(gpu, [target])) for target in targets]
    gpu.wait()
    before = gpu.stats().barriers
    with gpu.commands() as cmd:
        for each, target in zip(bindings, targets, strict=True):
            cmd.dispatch(each, 1, uses=gpu.table([target]) if as_table else [target])
    assert gpu.stats().barriers - before == 1
    assert [target.read()[0] for target in targets] == [10, 11, 12, 13]


def test_draws_pull_vertices_through_pointers(gpu):
    pipeline = gpu.graphics(
        f"""{HEAD}layout(push_constant) uniform Push {{ Word x; }};
        void main() {{ gl_Position = vec4((x.value + 0.5) / 2 - 1, 0, 0, 1); gl_PointSize = 1; }}""",
        f"""{HEAD}layout(binding = 0) uniform Look {{ Word shade; }};
        layout(location = 0) out uint color;
        void main() {{ color = shade.value; }}""",
        topology="point_list",
    )
    target, shade = gpu.image((4, 1), "r32_uint"), word(gpu, 7)
    with gpu.commands() as cmd:
        cmd.uniforms(Look=shade)
        with cmd.render(target) as p:
            p.draw(pipeline, 1, push=word(gpu, 0))
        cmd.fill(shade, 8)
        with cmd.render(target) as p:
            p.draw_each(pipeline, 1, push=[word(gpu, 1)])
            p.draw_each(pipeline, 1, push=[word(gpu, 2), word(gpu, 3)], uniforms={"Look": [word(gpu, 9), shade]})
    assert target.read().ravel().tolist() == [7, 8, 9, 8]


def test_draws_of_one_pass_that_conflict_through_stored_pointers_raise(gpu):
    point = "void main() { gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }"
    fragment = f"{HEAD}layout(binding = 0) readonly buffer B {{ Word p; }}; void main() {{ p.value = 5; }}"
    plain = gpu.graphics(f"#version 460\nlayout(location = 0) in uint n;{point.replace('0, 0, 0', 'n, 0, 0')}")
    writer = gpu.graphics(f"#version 460\n{point}", fragment, topology="point_list")
    vertices, target = gpu.buffer(np.zeros(3, np.uint32), name="vertices"), word(gpu, 0)
    bindings = writer.bind(B=addresses(gpu, [target, vertices]))
    with gpu.commands() as cmd, cmd.render(depth=gpu.image((1, 1), "d32_sfloat")) as p:
        p.draw(plain, 3, vertices=vertices)
        with pytest.raises(pumice.UsageError, match=r'"vertices" is read .* written through stored pointers'):
            p.draw(bindings, 1)
        p.draw(bindings, 1, uses=target)
    assert target.read() == 5


def test_the_next_submit_sees_what_a_fragment_wrote_through_a_pointer(gpu):
    point = "#version 460\nvoid main() { gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }"
    fragment = f"{HEAD}layout(push_constant) uniform P {{ Word p; uint n; }}; void main() {{ p.value = n; }}"
    writer, target = gpu.graphics(point, fragment, topology="point_list"), word(gpu, 0)
    for value in range(1, 100):
        with gpu.commands() as cmd, cmd.render(depth=gpu.image((1, 1), "d32_sfloat")) as p:
            p.draw(writer, 1, push=(target, value))
        assert target.read() == value


@pytest.mark.parametrize("closes", [False, True])
def test_a_buffer_with_an_address_lasts_for_the_lists_that_may_reach_it_and_no_longer(simulated, closes):
    gpu = simulated.device()

    def buffers():
        gpu.wait()
        return gpu.stats().objects["buffer"]

    copy = gpu.compute(f"{HEAD}layout(binding = 0) buffer B {{ Word p; uint n; }}; void main() {{ n += p.value; }}")
    source, kept = word(gpu, 3, name="source"), gpu.commands()
    holder = gpu.buffer(np.array([source.address, 0], np.uint64).tobytes())
    holder.read()
    before = buffers()
    kept.dispatch(copy.bind(B=holder), 1)
    if closes:
        source.close()
    else:
        del source
    assert buffers() == before
    gpu.submit(kept)
    with simulated.paused("graphics"):
        later = word(gpu, 40, name="later")
        holder[:8].write(np.uint64(later.address).tobytes())
        gpu.submit(kept)
        del later
        assert gpu.stats().objects["buffer"] == before + 1
    assert buffers() == before
    kept.close()
    assert buffers() == before - 1
    assert holder.read(dtype="u8")[1] == 43


def test_bad_pointers_raise_at_their_line(gpu, make_gpu):
    copy, good, closed = gpu.compute(COPY), word(gpu, 1), word(gpu, 2)
    closed.close()
    with gpu.commands() as cmd:
        for pointer, words in [
            (closed, "is closed"),
            (word(make_gpu(), 1), "another device"),
            (1.5, "holds uint64"),
            (-1, "does not fit"),
            ([good, good], "takes one pointer"),
        ]:
            with pytest.raises(pumice.UsageError, match=words):
                cmd.dispatch(copy, 1, push=(pointer, good))
        with pytest.raises(TypeError, match="uses takes buffers and tables"):
            cmd.dispatch(copy, 1, push=(good, good), uses=[3])
        with pytest.raises(TypeError, match="A table in uses= holds buffers"):
            cmd.dispatch(copy, 1, push=(good, good), uses=gpu.table([gpu.image((1, 1))]))
        with pytest.raises(pumice.UsageError, match="follows no pointers"):
            cmd.dispatch(gpu.compute("#version 460\nvoid main() {}"), 1, uses=[good])
    with pytest.raises(pumice.UsageError, match="is closed"):
        _ = closed.address
    assert good.read() == 1


def test_a_device_without_addresses_says_so_and_runs_the_rest(simulated):
    simulated.hide("bufferDeviceAddress")
    gpu = simulated.device()
    for attempt in (lambda: word(gpu, 1).address, lambda: gpu.compute(COPY)):
        with pytest.raises(pumice.UnsupportedError, match="bufferDeviceAddress"):
            attempt()
    assert word(gpu, 1).read() == 1


def test_one_list_keeps_each_buffer_that_had_an_address_at_one_of_its_commands(gpu):
    bump, results, cmd = gpu.compute(BUMP), gpu.buffer((5,), dtype="u4"), gpu.commands()
    copy = gpu.compute(f"""{HEAD}layout(binding = 0) readonly buffer Targets {{ Word from, to; }};
        void main() {{ to.value = from.value; }}""")
    for index in range(5):
        passing = word(gpu, index)
        cmd.dispatch(bump.bind(Targets=addresses(gpu, [passing])), 1)
        cmd.dispatch(copy.bind(Targets=addresses(gpu, [passing, results[4 * index :]])), 1)
        del passing
        gpu.wait()
    others = [word(gpu, 99) for _ in range(20)]  # these would take the memory of any that was freed
    gpu.submit(cmd)
    assert results.read().tolist() == [10, 11, 12, 13, 14]
    assert [other.read()[0] for other in others] == [99] * 20
