"""In random programs, the commands that a trace names account for each barrier's masks."""

from proof.kernels import Kernels
from proof.programs import Program
from pumice.trace import page


def overlapping(command, barrier):
    def meet(a, b):
        return a is None or max(a.start, b.start) < min(a.stop, b.stop)

    return [
        use
        for use in command.uses
        if use.lane == barrier.lane
        and {use.range.aspect, barrier.range.aspect} != {"depth", "stencil"}
        and all(meet(getattr(use.range, axis), getattr(barrier.range, axis)) for axis in ("bytes", "mips", "layers"))
    ]


def stages(commands, barrier):
    return {stage for command in commands for use in overlapping(command, barrier) for stage in use.stage}


def test_the_commands_on_either_side_account_for_the_masks(simulated):
    gpu = simulated.device(validate=False)
    with gpu.trace() as trace:
        kernels = Kernels(gpu)
        for seed in range(25):
            Program(kernels, f"trace {seed}", merges=False).run()
    hazards = set()
    for barrier in trace.barriers:
        hazards.add(barrier.hazard)
        if barrier.lane is None:
            continue
        assert barrier.dst_stage <= (stages(barrier.all_after, barrier) if barrier.after else {"HOST"}), barrier.why
        asked = any(command.name == "barrier" for command in barrier.all_before + barrier.all_after)
        if " after " in barrier.hazard and not asked:  # a user's barrier stands for untracked uses too
            assert barrier.before.level < barrier.level, barrier.why
            known = stages(barrier.all_before, barrier)
            known |= {"LATE_FRAGMENT_TESTS"} if "EARLY_FRAGMENT_TESTS" in known else set()  # a pass ends with its store
            if any(command.queue != barrier.src_queue for command in barrier.all_before):
                known |= barrier.dst_stage  # which chains a transition to the semaphore
            assert barrier.src_stage <= known, barrier.why
    assert len(hazards) == 6
    assert all(wait.before.queue == wait.on and wait.after.queue == wait.queue for wait in trace.waits)
    assert str(trace) and page.as_json(trace._report)
