"""Random programs with builds and traces equal the model, are safe, and are tight."""

from collections import Counter

import pytest

from proof.checker import faults
from proof.kernels import Kernels
from proof.programs import Program, Rig
from proof.stream import COMPUTE, HOST, Access, Command, Resource, Signal, Stage, Use, Wait
from proof.structures import BUILD, WRITE, Structure, stale_traces
from proof.tight import assert_tight
from support.rays import require


@pytest.mark.parametrize("reorder", [True, False])
def test_programs_equal_the_model(make_gpu, reorder):
    kernels = Kernels(make_gpu(reorder=reorder))
    require(kernels.gpu, "accelerationStructure")
    for seed in range(8):
        Program(kernels, f"rays {reorder} {seed}", rays=True).run()


def test_programs_on_three_queues_are_safe(simulated):
    simulated.lag(0, 1, 2)
    rig, recorded = Rig(simulated, simulated.device), Counter()
    require(rig.gpu, "accelerationStructure")
    for seed in range(25):
        program, _ = rig.run(f"safe rays {seed}", rays=True)
        recorded += program.recorded
    assert {each.__name__ for each in program.rays.by_queue["graphics"] + program.rays.actions} <= set(recorded)


def test_programs_on_one_queue_are_tight(rig):
    require(rig.gpu, "accelerationStructure")
    removed = 0
    for seed in range(12):
        program, events = rig.run(f"tight rays {seed}", plain=True, rays=True)
        with program.explained():
            removed += assert_tight(events)
    assert removed > 50


def test_the_checker_sees_a_stale_tlas_and_a_blas_destroyed_in_use():
    blas = Structure((Resource("blas", 1), 0, 1), [])
    tlas = Structure((Resource("tlas", 1), 0, 1), [blas])
    low, top = (Command(COMPUTE, "build", [Use(*each.span, BUILD, WRITE, fills=1)]) for each in (blas, tlas))
    trace = Command(COMPUTE, "trace", tlas.reads(Stage.COMPUTE_SHADER))
    assert (stale_traces([low, top, trace]), stale_traces([top, low, trace])) == ([], [2])

    destroy = Command(HOST, "destroy", [Use(*blas.span, Stage.HOST, Access.NONE)])
    finish = [Signal(COMPUTE, "timeline", 1), Wait(HOST, "timeline", 1)]
    assert faults([low, *finish, destroy]) == []
    assert [fault.kind for fault in faults([low, destroy])] == ["hazard"]
