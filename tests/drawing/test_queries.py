"""Queries and timers inside a pass."""

import numpy as np
import pytest

from pumice import UnsupportedError, UsageError
from support import glsl

WHITE = glsl.fragment("", "vec4(1)")


@pytest.fixture
def white(gpu):
    return gpu.graphics(glsl.FULL_SCREEN, WHITE)


def test_occlusion_counts_samples_that_pass_at_each_submit(gpu, white):
    depth, cmd = gpu.image(np.float32([[1, 1, 0, 1]]), "d32_sfloat"), gpu.commands()
    with cmd.render(gpu.image((4, 1)), depth) as p:
        with p.query("occlusion") as first:
            p.draw(white, 3)
        with p.query("occlusion", name="behind") as second:
            p.draw(white, 3)
    assert not first.done
    gpu.submit(cmd)
    assert (first.result, second.result, first.done) == (3, 0, True)
    depth.write(np.float32([[0, 0, 0, 1]]))
    gpu.submit(cmd)
    assert first.result == 1
    gpu.submit(cmd, cmd)
    assert first.result == 0


def test_many_queries(gpu, white):
    queries = []
    with gpu.commands() as cmd, cmd.render(gpu.image((150, 1))) as p:
        for width in range(150):
            p.scissor(0, 0, width, 1)
            with p.query("occlusion") as query:
                p.draw(white, 3)
            queries.append(query)
    assert [query.result for query in queries] == list(range(150))


def test_statistics(gpu, white):
    with gpu.commands() as cmd, cmd.render(gpu.image((4, 4))) as p, p.query("occlusion") as occlusion:
        p.draw(white, 3)
        with p.query("statistics") as query:
            p.draw(white, 3, instances=2)
    counts = query.result
    assert (counts["input_assembly_vertices"], counts["input_assembly_primitives"]) == (6, 2)
    # A driver may shade the vertices once for both instances.
    assert counts["vertex_shader_invocations"] >= 3 and counts["fragment_shader_invocations"] >= 16
    assert occlusion.result == 48


def test_a_multiview_pass_counts_all_its_views(gpu, white, multiview):
    with gpu.commands() as cmd, cmd.render(gpu.image((4, 1), layers=3), multiview=True) as p:
        with p.timer() as timer, p.query("occlusion") as query:
            p.draw(white, 3)
        with p.query("occlusion") as empty:
            pass
    assert (query.result, empty.result) == (12, 0)
    assert 0 <= timer.seconds < 60


def test_timers_after_a_multiview_pass_keep_their_own_times(gpu, white, multiview):
    with gpu.trace(), gpu.commands() as cmd:
        with cmd.render(gpu.image((4, 1), layers=6), multiview=True) as p:
            p.draw(white, 3)
        with cmd.timer() as outer, cmd.timer() as inner:
            cmd.fill(gpu.buffer(1 << 16), 1)
    assert 0 < inner.seconds <= outer.seconds < 60


def test_a_pass_that_outgrows_its_batch_counts_every_part(gpu):
    pipeline = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("uniform Paint { vec4 color; };", "color"))
    with gpu.commands() as cmd, cmd.render(gpu.image((1, 1))) as p, p.timer() as timer, p.query("occlusion") as query:
        p.draw_each(pipeline, 3, uniforms={"Paint": np.zeros((16500, 4), "f4")})
    assert query.result == 16500
    assert 0 < timer.seconds < 600


def test_they_leave_passes_free_to_share_a_level_and_show_in_traces(gpu, white):
    with gpu.trace() as trace, gpu.commands() as cmd:
        for name in "ab":
            with cmd.render(gpu.image((4, 4)), clear=0) as p, p.timer(name) as timer, p.query("occlusion"):
                p.draw(white, 3)
    assert timer.seconds >= 0 and timer.done
    assert [command.name for command in trace.commands] == [f'render, timer "{n}", query "occlusion"' for n in "ab"]
    assert len({command.level for command in trace.commands}) == 1


def test_the_end_of_a_pass_ends_its_queries(gpu, white):
    with gpu.commands() as cmd, cmd.render(gpu.image((2, 1))) as p:
        query = p.query("occlusion").__enter__()
        p.draw(white, 3)
    query.close()
    assert query.result == 2


def test_a_query_that_never_ran_has_no_result(gpu, white):
    with gpu.commands() as cmd:
        with pytest.raises(KeyError), cmd.render(gpu.image((1, 1))) as p, p.query("occlusion") as dropped:
            raise KeyError
        with cmd.render(gpu.image((1, 1))) as p:
            unentered = p.query("occlusion")
    for query in (dropped, unentered):
        assert not query.done
        with pytest.raises(UsageError, match="has not run"):
            _ = query.result
    with pytest.raises(UsageError, match="not open"):
        unentered.__enter__()


def test_refusals(gpu):
    with gpu.commands() as cmd, cmd.render(gpu.image((1, 1))) as p:
        with pytest.raises(UsageError, match="'occlusion'"):
            p.query("oclusion")
        with p.query("occlusion") as query, pytest.raises(UsageError, match="already open"):
            p.query("occlusion").__enter__()
        with pytest.raises(UsageError, match="entered once"):
            query.__enter__()
    with pytest.raises(UsageError, match="not open"):
        p.timer()


@pytest.mark.parametrize(
    ("kind", "feature"), [("occlusion", "occlusionQueryPrecise"), ("statistics", "pipelineStatisticsQuery")]
)
def test_a_missing_feature_is_named(simulated, kind, feature):
    simulated.hide(feature)
    gpu = simulated.device()
    with gpu.commands().render(gpu.image((1, 1))) as p, pytest.raises(UnsupportedError, match=feature):
        p.query(kind)


def test_the_list_is_closed_in_the_middle_of_a_pass(gpu):
    cmd, volume = gpu.commands(), gpu.image((2, 2, 2))
    with cmd.render(gpu.image((2, 2), samples=4), resolve=volume.view(z=1)) as p:
        query = p.query("occlusion").__enter__()
        cmd.close()
    with pytest.raises(UsageError, match="has not run"):
        query.result  # noqa: B018
