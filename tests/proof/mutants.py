"""Breaks the tracker and the scheduler in one way at a time, and shows that the checker notices each.

    python3 dev.py run env -C tests python -m proof.mutants

It builds one copy of Pumice in which a variable picks the mutant. Then random programs run on each until one fails.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pumice
from proof.cases import CASES
from proof.programs import Program, Rig
from proof.tight import assert_tight
from support import discrete

ROOT = Path(__file__).parents[2]
PROGRAMS = 600
# For each module: a name, then a line's text with the expression to replace in braces, and the fault.
MUTANTS = {
    "sync/tracker": [
        ("any read sees all", "cell.visible |= {unseen}", "~WRITES"),
        ("reads are forgotten", "cell.read |= {cell.wanted & ~HOST_READ}", "0"),
        ("readers are not waited for", "_masks({cell.read & plan.allowed}, 0", "0"),
        ("an update doesn't see the write", "unseen: uint64_t = {wanted & ~cell.visible if local else 0}", "0"),
        ("a write after a write is not flushed", "_masks(cell.written, {cell.written}, wanted, wanted)", "0"),
        ("a transition is shown to nothing", "wanted, {wanted if relayout else unseen})", "unseen"),
        ("a transition is no write", "cell.read = cell.visible = {wanted}", "~WRITES & plan.allowed"),
        ("a partial write discards", "relayout and {not cell.wanted_kept}", "not wanted & ~WRITES"),
        ("a fence counts as a read", "not ({fence} or lane", "False"),
        ("a read skips its semaphore", "[cell.writer], {cell.written_at})", "0"),
        ("a write skips its semaphore", "max(plan.waits[queue], {cell.used_at[queue]})", "0"),
        ("a release doesn't flush", "{0 if cell.read else own_write}", "0"),
        ("a user's barrier is overrated", "cell.writer == plan.queue and {not cell.written & ~step.flushes}", "True"),
        ("an untracked write is ignored", "({made} | cell.written", "0"),
        ("the host is not shown writes", "while {lane.ledger.host_visible} and", "False"),
        ("a busy queue is taken for idle", "if {plan.after_idle} and not barrier.level", "True"),
        ("an idle queue needs no barriers at all", "and {not barrier.level} and barrier.ledger", "True"),
        (
            "a wide claim skips another access",
            "first = min(first, {max(reached[bit], claim.first)})",
            "max(reached[0], claim.first + 1)",
        ),
        ("merged runs forget a write", "merged.written |= {cell.written}", "0"),
        ("merged runs forget a read", "merged.read |= {cell.read}", "0"),
        ("merged runs see too much", "merged.visible &= {cell.visible}", "merged.visible"),
        ("merged runs forget when they were written", "max(merged.written_at, {cell.written_at})", "0"),
        ("merged runs forget a queue", "max(merged.used_at[queue], {cell.used_at[queue]})", "0"),
        ("merged runs forget a writer", "if {cell.writer != merged.writer}:", "False"),
        ("merging drops an access", "old.dst_accesses |= {new.dst_accesses}", "0"),
    ],
    "sync/schedule": [
        ("writes don't conflict", "key == mark.key and {key != EXCLUSIVE}", "True"),
        ("a wide use misses narrow ones", "_meet_node(row + left, key, level, {True})", "False"),
    ],
    "sync/planner": [
        ("layouts don't conflict", "!= sync.PLAIN else {use.layout}", "0"),
        ("reads conflict", "EXCLUSIVE if {use.access & WRITES} or", "1"),
        ("lists share their groups of writes", "cast(int32_t, {groups} + use.group)", "0"),
        ("a blank image is not zeroed", "if not cell.defined and {use.kind != sync.OVERWRITE}", "False"),
        ("an owner is not asked", "if {use.kind == sync.OVERWRITE} and cell.owner", "use.kind <= sync.OVERWRITE"),
    ],
    "commands/render/attachments": [
        ("resolving depth doesn't read it", "resolving = {COLOR_READ}", "0"),
        ("resolved depth is not written", "(self.depth_resolve, {COLOR_WRITE},", "COLOR_READ"),
        ("clearing a slice discards the rest", "if {not view.whole}:", "False"),
    ],
    "commands/render/draw_state": [
        ("a count is not read", "if {counter is not None}:\n            self._use", "False"),
        (
            "mesh records are read in part",
            "buffer, {size * max(records, 1)}, access",
            "4 if meshes else size * records",
        ),
    ],
    "sync/members": [
        ("a member forgets its table's reads", "cell.read |= {table.read}", "0"),
        ("a member forgets its table's queues", "cell.used_at[queue], {table.used_at[queue]})", "0"),
        ("a member forgets its table's write", "bool({member.rested_after != member.table.writes})", "False"),
        (
            "a slot's change leaves its image resting",
            "elif {begin != member.begin or end != member.end or member.counts != NULL}:",
            "False",
        ),
        ("a written table wakes one layer", "member.counts and {not is_written(member)} and", "True"),
        ("shared members hide the others", "    if {member.ledger.shared}:", "False"),
        ("a member leaves without waking", "if {member.counts != NULL or member.slots == 1}:", "False"),
    ],
    "sync/table_plan": [
        ("a direct write wakes no member", "conflicts: cython.bint = {use.access & WRITES}", "0"),
        ("another layout wakes no member", "{use.layout != table.layout} or use.kind", "False"),
        ("a release wakes no member", " or {use.kind != sync.PLAIN}", "False"),
        ("a table is written under a direct read", "elif {member.state == sync.RESTING}:", "False"),
        ("a read before a restore is forgotten", "LENT if {read_beside} else", "False"),
        ("a read passes resting members", "and {not use.ledger.resting}:", "True"),
        ("a read passes tables of other layouts", "and {use.layout == use.ledger.table_layout >= 0} and", "True"),
        ("members stay on their queue", "moves: cython.bint = {table.queue != plan.queue}", "False"),
        (
            "a written table's member wakes in part",
            "if {table.step == plan.step_serial and table.access & WRITES}:",
            "False",
        ),
        ("a layer's read is forgotten at a restore", "read_beside |= {members.rests(member, layers)}", "False"),
        ("a table is written over resting layers", "WRITES and {state != sync.RESTING}", "state == sync.LENT"),
        ("a use passes a sleeping member", "cython.Py_ssize_t = {use.ledger.asleep}", "min(use.ledger.asleep, 1)"),
        ("tables don't disturb each other", "and {member.ledger.tables > 1}:", "False"),
        ("a contested member rests", "if {member.contested_in != plan.step_serial}:", "True"),
        ("a restore serves only its first user", "wanted |= {_table_cell(plan, entry).wanted}", "0"),
        ("a restore shows its members to all", "table.visible &= {cell.visible}", "table.visible"),
    ],
    "vulkan/table_set": [
        ("a set is rewritten in use", "queue.submitted) > {queue.completed}:", "queue.submitted"),
    ],
    "submission/retirement": [
        ("a member is freed as it leaves", "if flight and {table.ledger.cells.at.used_at[queue.index]} >", "0"),
    ],
    "vulkan/acceleration": [
        ("a BLAS is built under a trace", "byte, {byte + 1}, WRITE", "byte"),
        ("a TLAS doesn't read its BLASes", "0, {other.ledger.length}, READ", "0"),
        ("a TLAS never goes stale", "other.structure).stale = {True}", "False"),
        ("a refit doesn't read", "{READ | WRITE if refit else WRITE}", "WRITE"),
        ("a build reads its inputs as structures", "use_box(box, {INPUT_READ}", "READ"),
        ("scratch memory is only written", "scratch.ledger.length, {READ | WRITE}", "WRITE"),
    ],
    "submission/builds": [
        ("a TLAS is updated once in a batch", "elif {structure.holders}:", "False"),
        ("builds of BLASes conflict", "holders.pop)] = {byte}", "0"),
    ],
    "sync/table_checks": [
        ("a replay may write its table's member", "= {(use.access | access) & WRITES} or member.table", "0"),
        ("a replay's tables may share members", "if {table.elsewhere > 0}:", "False"),
    ],
    "submission/replay": [
        ("a replay keeps its table's old set", "newest(self.queues) for table in {replay.tables}]", "[]"),
    ],
    "sync/summary": [
        ("a replay's later accesses are left out", "cell.read |= {use.access}\n", "0 if cell.read else use.access"),
        ("a replay's change of layout is no write", "cell.read |= {ANY_WRITE}", "0"),
        ("a replay discards what it reads", "cell.written_at == step and {use.kind == PLAIN}", "False"),
        ("a replay's last layout is forgotten", "if {cell.layout != cell.wanted_layout}:", "False"),
    ],
    "vulkan/write_groups": [
        ("overlapping regions share a barrier", "if {meet(address(new), self.members.at + index)}:", "False"),
    ],
}
NAMES = [name for mutants in MUTANTS.values() for name, _, _ in mutants]


def mutated(module):
    source = (ROOT / f"src/pumice/{module}.py").read_text(encoding="utf-8")
    for name, line, fault in MUTANTS[module]:
        before, rest = line.split("{")
        sound, after = rest.split("}")
        assert source.count(before + sound + after) == 1, f"{module}.py has changed where {name!r} goes"
        either = f"(({fault}) if MUTANT == {NAMES.index(name) + 1} else ({sound}))"
        source = source.replace(before + sound + after, before + either + after)
    return source + '\nMUTANT = cython.declare(cython.int, int(__import__("os").environ["MUTANT"]))\n'


def hunt():
    """Says what the checker, or failing that the test of tightness, finds first. The model is given no say."""
    discrete.install()
    rig = Rig(discrete.Control(), lambda: pumice.Device(discrete.ADAPTER))
    for case in CASES:
        try:
            case(rig.gpu)
            rig.check()
        except AssertionError as error:
            return f"{case.__name__}: {str(error).splitlines()[0]}"
    for seed in range(PROGRAMS):
        plain = seed % 10 == 9 or seed % 6 == 3
        try:
            rig.checker.forget()
            Program(
                rig.kernels, seed, plain=plain, compares=False, rays=seed % 3 == 0, tabled=not plain and seed % 3 > 0
            ).run()
            events = rig.check()
            if plain:
                assert_tight(events)
        except (AssertionError, pumice.UsageError) as error:  # every program is legal
            return f"program {seed + 1}: {str(error).splitlines()[0]}"
    return None


def main():
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "pumice")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "docs", "benchmarks"))
        for module in MUTANTS:
            (copy / f"src/pumice/{module}.py").write_text(mutated(module), encoding="utf-8")
        subprocess.run([sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=copy, check=True)
        wrong = 0
        for number, name in enumerate(["no mutant", *NAMES]):
            env = os.environ | {"MUTANT": str(number), "PYTHONPATH": str(copy / "src"), "LP_NUM_THREADS": "0"}
            command = [sys.executable, "-c", "from proof.mutants import hunt; print(hunt() or '')"]
            found = subprocess.check_output(command, cwd=copy / "tests", env=env, text=True).strip()
            print(f"{name:40} {found[:140] or 'no fault found'}", flush=True)
            wrong += bool(found) != bool(number)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
