"""The checker, on hand-made streams whose hazards are known from the specification."""

import pytest

from proof.checker import faults, longest_chain
from proof.stream import (
    COMPUTE,
    GRAPHICS,
    HOST,
    TRANSFER,
    WRITES,
    Access,
    Barrier,
    BarrierCall,
    Command,
    Layout,
    Resource,
    Signal,
    Stage,
    Submit,
    Use,
    Wait,
    mask,
)

BUFFER = Resource("buffer", 100, host_visible=True)
SHARED = Resource("shared", 100, concurrent=True, host_visible=True)
FRESH = Resource("fresh", 100)
IMAGE = Resource("image", 4, is_image=True)

NOTHING = "NONE / NONE"
COPY_READ, COPY_WRITE = "COPY / TRANSFER_READ", "COPY / TRANSFER_WRITE"
BLIT_WRITE = "BLIT / TRANSFER_WRITE"
COMPUTE_READ, COMPUTE_WRITE = "COMPUTE_SHADER / SHADER_STORAGE_READ", "COMPUTE_SHADER / SHADER_STORAGE_WRITE"
VERTEX_READ, FRAGMENT_READ = "VERTEX_SHADER / SHADER_SAMPLED_READ", "FRAGMENT_SHADER / SHADER_SAMPLED_READ"
EARLY_READ, EARLY_WRITE, LATE_READ, LATE_WRITE = (
    f"{stage}_FRAGMENT_TESTS / DEPTH_STENCIL_ATTACHMENT_{access}"
    for stage in ("EARLY", "LATE")
    for access in ("READ", "WRITE")
)
HOST_READ = "HOST / HOST_READ"
UNDEFINED, SOURCE, TARGET = Layout.UNDEFINED, Layout.TRANSFER_SRC_OPTIMAL, Layout.TRANSFER_DST_OPTIMAL
READ_ONLY = Layout.READ_ONLY_OPTIMAL


def scope(text):
    stage, access = text.split("/")
    return mask(Stage, stage), mask(Access, access)


def do(how, resource=BUFFER, span=None, layout=None, *, on=GRAPHICS, fills=1):
    stage, access = scope(how)
    use = Use(resource, *span or (0, resource.cells), stage, access, layout, fills if access & WRITES else 0)
    return Command(on, how, [use])


def barrier(src, dst, resource=None, span=None, layouts=(None, None), families=(), *, on=GRAPHICS):
    spans = (span or (0, resource.cells),) if resource else ()
    return BarrierCall(on, [Barrier(*scope(src), *scope(dst), resource, spans, *layouts, *families)])


def transition(src, dst, old, new, span=None, families=(), *, on=GRAPHICS):
    return barrier(src, dst, IMAGE, span, (old, new), families, on=on)


def one_call(*calls):
    return BarrierCall(calls[0].queue, [call.barriers[0] for call in calls])


def one_command(*commands):
    return Command(commands[0].queue, "pass", [command.uses[0] for command in commands])


def semaphore(source, destination, signal="ALL_COMMANDS", wait="ALL_COMMANDS"):
    return [Signal(source, source, 1, mask(Stage, signal)), Wait(destination, source, 1, mask(Stage, wait))]


def kinds(events):
    return {fault.kind for fault in faults(events)}


def upload(on=GRAPHICS):
    return [transition(NOTHING, COPY_WRITE, UNDEFINED, TARGET, on=on), do(COPY_WRITE, IMAGE, layout=TARGET, on=on)]


def hand_over(src=COPY_WRITE, dst=FRAGMENT_READ, link=None, acquired_as=READ_ONLY, span=None):
    families = TRANSFER, GRAPHICS
    return [
        *upload(TRANSFER),
        transition(src, NOTHING, TARGET, READ_ONLY, families=families, on=TRANSFER),
        *(semaphore(*families) if link is None else link),
        transition(NOTHING, dst, TARGET, acquired_as, span, families),
        do(FRAGMENT_READ, IMAGE, span, READ_ONLY),
    ]


def write_columns(start, stop, how=COPY_WRITE):
    command = do(how, IMAGE, layout=TARGET)
    return command._replace(uses=[command.uses[0]._replace(box=(range(start, stop), range(4), range(1)))])


def depth_pass(clears, stores=True):
    """A pass that tests and writes depth in both test stages."""
    uses = [do(how).uses[0] for how in (EARLY_READ, EARLY_WRITE, LATE_READ, LATE_WRITE)]
    edges = [uses[1]._replace(edge="first")] * clears + [uses[3]._replace(edge="last")] * stores
    return Command(GRAPHICS, "pass", uses + edges)


WRITE, READ = do(COPY_WRITE), do(FRAGMENT_READ)
SAMPLE = do(FRAGMENT_READ, IMAGE, layout=READ_ONLY)
TO_SAMPLED = transition(COPY_WRITE, FRAGMENT_READ, TARGET, READ_ONLY)
SHARED_WRITE, SHARED_READ = do(COPY_WRITE, SHARED, on=TRANSFER), do(FRAGMENT_READ, SHARED)

SOUND = {
    "read after read": [READ, do(COPY_READ)],
    "writes to ranges that touch": [do(COPY_WRITE, span=(0, 50)), do(COPY_WRITE, span=(50, 100))],
    "read after write": [WRITE, barrier(COPY_WRITE, FRAGMENT_READ), READ, READ],
    "group masks": [WRITE, barrier("ALL_TRANSFER / MEMORY_WRITE", "ALL_GRAPHICS / SHADER_READ"), READ],
    "write after read, by stages": [READ, barrier("FRAGMENT_SHADER / NONE", "COPY / NONE"), WRITE],
    "logically earlier stage": [do(VERTEX_READ), barrier("FRAGMENT_SHADER / NONE", "COPY / NONE"), WRITE],
    "bottom and top of pipe": [READ, barrier("BOTTOM_OF_PIPE / NONE", "TOP_OF_PIPE / NONE"), WRITE],
    "write, read, write": [
        *[WRITE, barrier(COPY_WRITE, FRAGMENT_READ), READ],
        *[barrier("FRAGMENT_SHADER / NONE", "COPY / NONE"), WRITE],
    ],
    "available, then visible through a chain": [
        *[WRITE, barrier(COPY_WRITE, "COMPUTE_SHADER / NONE")],
        *[barrier("COMPUTE_SHADER / NONE", FRAGMENT_READ), READ],
    ],
    "a buffer barrier on the range": [WRITE, barrier(COPY_WRITE, FRAGMENT_READ, BUFFER), READ],
    "a transition": [*upload(), TO_SAMPLED, SAMPLE],
    "a second reader chained to a transition": [
        *[*upload(), TO_SAMPLED, barrier("FRAGMENT_SHADER / NONE", VERTEX_READ)],
        do(VERTEX_READ, IMAGE, layout=READ_ONLY),
    ],
    "transitions in submission order": [
        *[*upload(), transition(COPY_WRITE, NOTHING, TARGET, SOURCE)],
        *[transition(NOTHING, FRAGMENT_READ, SOURCE, READ_ONLY), SAMPLE],
    ],
    "two halves fill a cell": [
        *[upload()[0], do(COPY_WRITE, IMAGE, layout=TARGET, fills=0.5), barrier(COPY_WRITE, COPY_WRITE)],
        *[do(COPY_WRITE, IMAGE, layout=TARGET, fills=0.5), TO_SAMPLED, SAMPLE],
    ],
    "a semaphore": [SHARED_WRITE, *semaphore(TRANSFER, GRAPHICS), SHARED_READ],
    "semaphores in a row": [SHARED_WRITE, *semaphore(TRANSFER, COMPUTE), *semaphore(COMPUTE, GRAPHICS), SHARED_READ],
    "through the host": [SHARED_WRITE, *semaphore(TRANSFER, HOST), Submit(GRAPHICS), SHARED_READ],
    "an ownership transfer": hand_over(),
    "a discard on another family": [*upload(TRANSFER), *semaphore(TRANSFER, GRAPHICS), *upload(), TO_SAMPLED, SAMPLE],
    "a host read": [WRITE, barrier(COPY_WRITE, HOST_READ), *semaphore(GRAPHICS, HOST), do(HOST_READ, on=HOST)],
    "separate texels of a cell": [upload()[0], write_columns(0, 2), write_columns(2, 4), TO_SAMPLED, SAMPLE],
    "from a store to a clear": [depth_pass(True), barrier(LATE_WRITE, EARLY_WRITE), depth_pass(True)],
    "a shader that reads and writes": [one_command(do(COMPUTE_READ), do(COMPUTE_WRITE))],
}

HAZARDS = {
    "read after write": [WRITE, READ],
    "write after read": [READ, WRITE],
    "copy after copy": [WRITE, WRITE],
    "one byte of overlap": [do(COPY_WRITE, span=(0, 51)), do(COPY_WRITE, span=(50, 100))],
    "write after write, by stages": [WRITE, barrier("COPY / NONE", "COPY / NONE"), WRITE],
    "a sibling stage": [WRITE, barrier("BLIT / TRANSFER_WRITE", FRAGMENT_READ), READ],
    "shader read is not uniform read": [
        *[WRITE, barrier(COPY_WRITE, "FRAGMENT_SHADER / SHADER_READ")],
        do("FRAGMENT_SHADER / UNIFORM_READ"),
    ],
    "access scopes have no later stages": [WRITE, barrier(COPY_WRITE, VERTEX_READ), READ],
    "top of pipe has no accesses": [WRITE, barrier(COPY_WRITE, "TOP_OF_PIPE / MEMORY_READ"), READ],
    "a vertex read after a fragment read": [WRITE, barrier(COPY_WRITE, FRAGMENT_READ), READ, do(VERTEX_READ)],
    "pairs of two barriers don't mix": [
        *[WRITE, one_call(barrier(COPY_WRITE, FRAGMENT_READ), barrier(COPY_WRITE, COMPUTE_READ))],
        do("COMPUTE_SHADER / SHADER_SAMPLED_READ"),
    ],
    "one of two readers is missed": [READ, do(COMPUTE_READ), barrier("COMPUTE_SHADER / NONE", "COPY / NONE"), WRITE],
    "an update after reads must still see the write": [
        *[WRITE, barrier(COPY_WRITE, FRAGMENT_READ), READ, barrier("FRAGMENT_SHADER / NONE", "COMPUTE_SHADER / NONE")],
        one_command(do(COMPUTE_READ), do(COMPUTE_WRITE)),
    ],
    "a barrier before the write": [barrier(COPY_WRITE, FRAGMENT_READ), WRITE, READ],
    "a broken chain": [
        *[WRITE, barrier(COPY_WRITE, "COMPUTE_SHADER / NONE")],
        *[barrier("VERTEX_SHADER / NONE", FRAGMENT_READ), READ],
    ],
    "no chain within a call": [
        WRITE,
        one_call(barrier(COPY_WRITE, "COMPUTE_SHADER / NONE"), barrier("COMPUTE_SHADER / NONE", FRAGMENT_READ)),
        READ,
    ],
    "a chain makes nothing available": [
        *[WRITE, barrier("COPY / NONE", "COMPUTE_SHADER / NONE")],
        *[barrier("COMPUTE_SHADER / MEMORY_WRITE", FRAGMENT_READ), READ],
    ],
    "a buffer barrier on part of the range": [WRITE, barrier(COPY_WRITE, FRAGMENT_READ, BUFFER, (0, 99)), READ],
    "a transition of unavailable writes": [*upload(), transition("COPY / NONE", FRAGMENT_READ, TARGET, READ_ONLY)],
    "a transition is a write": [*upload(), TO_SAMPLED, do(VERTEX_READ, IMAGE, layout=READ_ONLY)],
    "a discard that doesn't wait": [*upload(), TO_SAMPLED, SAMPLE, *upload()],
    "two transitions in one call": [
        *upload(),
        one_call(TO_SAMPLED, transition(FRAGMENT_READ, COPY_READ, READ_ONLY, SOURCE)),
    ],
    "no semaphore": [SHARED_WRITE, barrier("ALL_COMMANDS / MEMORY_WRITE", FRAGMENT_READ), SHARED_READ],
    "a signal before the write": [*semaphore(TRANSFER, GRAPHICS), SHARED_WRITE, SHARED_READ],
    "a wait for too low a value": [SHARED_WRITE, Signal(TRANSFER, "s", 2), Wait(GRAPHICS, "s", 1), SHARED_READ],
    "a wait at another stage": [SHARED_WRITE, *semaphore(TRANSFER, GRAPHICS, wait="COMPUTE_SHADER"), SHARED_READ],
    "a signal at another stage": [SHARED_WRITE, *semaphore(TRANSFER, GRAPHICS, signal="CLEAR"), SHARED_READ],
    "a submit before the host's wait": [SHARED_WRITE, Submit(GRAPHICS), *semaphore(TRANSFER, HOST), SHARED_READ],
    "a release of unavailable writes": hand_over(src="COPY / NONE"),
    "an acquire for another reader": hand_over(dst=COPY_READ),
    "an acquire without a semaphore": hand_over(link=[]),
    "a signal that leaves out the release": hand_over(link=semaphore(TRANSFER, GRAPHICS, signal="COPY")),
    "a wait that leaves out the acquire": hand_over(link=semaphore(TRANSFER, GRAPHICS, wait="FRAGMENT_SHADER")),
    "a host read without a barrier": [WRITE, *semaphore(GRAPHICS, HOST), do(HOST_READ, on=HOST)],
    "a host read without a wait": [WRITE, barrier(COPY_WRITE, HOST_READ), do(HOST_READ, on=HOST)],
    "all commands leaves out the host": [
        *[WRITE, barrier(COPY_WRITE, "ALL_COMMANDS / MEMORY_READ")],
        *[*semaphore(GRAPHICS, HOST), do(HOST_READ, on=HOST)],
    ],
    "a pass that loads tests late too": [depth_pass(True), barrier(LATE_WRITE, EARLY_WRITE), depth_pass(False)],
    "a pass with no store writes early too": [depth_pass(True, False), barrier(LATE_WRITE, FRAGMENT_READ), READ],
    "one column of overlap": [upload()[0], write_columns(0, 2), write_columns(3, 4), write_columns(1, 3)],
    "separate texels still follow a transition": [upload()[0], write_columns(0, 2), write_columns(2, 4, BLIT_WRITE)],
    "two regions of one copy overlap": [Command(GRAPHICS, "copy", do(COPY_WRITE).uses * 2)],
    "one of two boxes is missed": [
        transition(NOTHING, "COPY BLIT / TRANSFER_WRITE", UNDEFINED, TARGET),
        *[write_columns(0, 2, BLIT_WRITE), write_columns(2, 4), TO_SAMPLED],
    ],
    "a clear is early": [depth_pass(True), barrier(LATE_WRITE, LATE_WRITE), depth_pass(True)],
    "a store is late": [depth_pass(True), barrier(EARLY_WRITE, FRAGMENT_READ), READ],
    "a pass samples what it draws to": [one_command(READ, do("COLOR_ATTACHMENT_OUTPUT / COLOR_ATTACHMENT_WRITE"))],
}

BROKEN_RULES = {
    "layout, no transition": [*upload(), barrier(COPY_WRITE, FRAGMENT_READ), SAMPLE],
    "layout, a misstated old one": [*upload(), transition(COPY_WRITE, FRAGMENT_READ, SOURCE, READ_ONLY)],
    "layout, a mip left behind": [
        *[*upload(), barrier(COPY_WRITE, FRAGMENT_READ)],
        *[transition(COPY_WRITE, FRAGMENT_READ, TARGET, READ_ONLY, (0, 3)), SAMPLE],
    ],
    "contents, never written": [do(COPY_READ, FRESH)],
    "contents, discarded": [*upload(), transition(COPY_WRITE, FRAGMENT_READ, UNDEFINED, READ_ONLY), SAMPLE],
    "contents, half written": [upload()[0], do(COPY_WRITE, IMAGE, layout=TARGET, fills=0.5), TO_SAMPLED, SAMPLE],
    "contents, no transfer": [do(COPY_WRITE, on=TRANSFER), *semaphore(TRANSFER, GRAPHICS), READ],
    "ownership, no acquire": hand_over()[:3],
    "ownership, no release": [barrier(NOTHING, COPY_READ, BUFFER, families=(TRANSFER, GRAPHICS))],
    "ownership, two acquires": [
        *hand_over()[:-1],
        barrier("ALL_COMMANDS / NONE", "ALL_COMMANDS / NONE"),
        hand_over()[-2],
    ],
    "ownership, another layout": hand_over(acquired_as=SOURCE),
    "ownership, another range": hand_over(span=(0, 2)),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_stream_passes(name):
    assert faults(SOUND[name]) == []


@pytest.mark.parametrize("name", HAZARDS)
def test_a_hazard_is_found(name):
    assert kinds(HAZARDS[name]) == {"hazard"}


@pytest.mark.parametrize("name", BROKEN_RULES)
def test_a_broken_rule_is_found(name):
    assert kinds(BROKEN_RULES[name]) == {name.split(",")[0]}


def test_a_fault_names_the_cell_and_both_sides():
    (fault,) = faults([do(COPY_WRITE, span=(10, 20)), READ])
    assert fault.text == f"buffer[10]: {FRAGMENT_READ} at 1 does not see the write by {COPY_WRITE} at 0"


def test_the_longest_chain_follows_writes_and_layouts():
    assert longest_chain([READ, READ, do(COPY_WRITE, SHARED)]) == 1
    assert longest_chain([WRITE, READ, do(COPY_READ), WRITE, do(COPY_WRITE, SHARED)]) == 3
    assert longest_chain([SAMPLE, do(COPY_READ, IMAGE, layout=SOURCE), SAMPLE]) == 3
