"""Random programs equal the model, have no hazard, and have no barrier call to spare."""

import re
from collections import Counter
from pathlib import Path

import pytest

import pumice
from proof import commands, mutants, tables
from proof.capture import CommandBuffer
from proof.cases import CASES
from proof.kernels import Kernels
from proof.programs import Program, Rig
from proof.stream import Command
from proof.tight import assert_tight


@pytest.mark.parametrize("reorder", [True, False])
def test_programs_equal_the_model(make_gpu, reorder):
    kernels = Kernels(make_gpu(reorder=reorder))
    for seed in range(30):
        Program(kernels, f"model {reorder} {seed}").run()


@pytest.mark.parametrize(
    ("reorder", "lags", "hidden"),
    [
        (True, (0, 1, 2), ()),
        (False, (2, 0, 1), ()),
        (True, (1, 2, 0), ("separateDepthStencilLayouts", "robustBufferAccess2")),
    ],
)
def test_programs_on_three_queues_are_safe(simulated, reorder, lags, hidden):
    simulated.lag(*lags)
    simulated.hide(*hidden)
    rig, recorded = Rig(simulated, lambda: simulated.device(reorder=reorder)), Counter()
    for seed in range(50):
        recorded += rig.run(f"safe {lags} {seed}")[0].recorded
    assert simulated.counters()["ownership_barriers"] > 100
    every_command = commands.BY_QUEUE["graphics"] + commands.EXTRAS["graphics"]
    assert {command.__name__ for command in every_command} <= set(recorded)


@pytest.mark.parametrize("reorder", [True, False])
def test_programs_with_tables_equal_the_model(make_gpu, reorder):
    kernels = Kernels(make_gpu(reorder=reorder))
    for seed in range(15):
        Program(kernels, f"tables {reorder} {seed}", tabled=True).run()


def test_programs_with_tables_are_safe(simulated):
    simulated.lag(0, 1, 2)
    rig, recorded = Rig(simulated, simulated.device), Counter()
    for seed in range(50):
        recorded += rig.run(f"safe tables {seed}", tabled=True)[0].recorded
    assert {command.__name__ for command in tables.BY_QUEUE["graphics"]} | {"change_table"} <= set(recorded)


@pytest.mark.parametrize("case", CASES)
def test_rare_orders_are_safe(rig, case):
    case(rig.gpu)
    assert any(event.name in ("dispatch", "pass") for event in rig.check() if type(event) is Command)


def test_programs_on_one_queue_are_tight(rig):
    removed = 0
    for seed in range(30):
        program, events = rig.run(f"tight {seed}", plain=True)
        with program.explained():
            removed += assert_tight(events)
    assert removed > 200


def test_the_capture_knows_every_command_that_pumice_encodes():
    touch_no_memory = re.compile(r"Set\w+|\w+DebugUtilsLabelEXT|WriteTimestamp2|\w+Query(Pool)?")
    sources = Path(pumice.__file__).parent.glob("vulkan/*.py")
    encoded = {name for path in sources for name in re.findall(r"\.Cmd(\w+)", path.read_text(encoding="utf-8"))}
    assert "PipelineBarrier2" in encoded
    assert {
        name for name in encoded if not hasattr(CommandBuffer, name) and not touch_no_memory.fullmatch(name)
    } == set()


def test_the_mutants_still_fit_the_source():
    for module, faults in mutants.MUTANTS.items():
        assert mutants.mutated(module).count("MUTANT ==") == len(faults)
