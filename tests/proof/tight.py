"""That a stream from one queue, without fences, has the fewest barrier calls possible."""

import itertools

from proof.checker import faults, longest_chain
from proof.stream import HOST, BarrierCall, Command, Stage, Submit, listing


def _hazards(events, boxes):
    # The stream may begin with resources in use, so their contents are not known.
    return [fault for fault in faults(events, boxes) if fault.kind != "contents"]


def assert_tight(events):
    """Checks each submit's count of barrier calls, removes each call between two levels, and returns how many."""
    assert _hazards(events, boxes=True) == []
    removed = 0
    starts = [position for position, event in enumerate(events) if type(event) is Submit]
    for start, stop in itertools.pairwise([*starts, len(events)]):
        steps = [at for at in range(start, stop) if type(events[at]) is Command and events[at].queue != HOST]
        calls = [at for at in range(start, stop) if type(events[at]) is BarrierCall]
        host_reads = any(barrier.dst_stage & Stage.HOST for at in calls for barrier in events[at].barriers)
        chain = longest_chain([events[at] for at in steps])
        shown = events[start:stop], start
        assert len(calls) <= chain + host_reads, f"{len(calls)} calls for a chain of {chain}:\n{listing(*shown)}"
        # Writes to different regions of a subresource may share a level, but needn't, so whole cells decide.
        sharing = len(_hazards(events[:stop], boxes=False))
        for at in calls:
            if steps and steps[0] < at < steps[-1]:
                assert len(_hazards(events[:at] + events[at + 1 : stop], boxes=False)) > sharing, (
                    f"The call at {at} is needless:\n{listing(*shown)}"
                )
                removed += 1
    return removed
