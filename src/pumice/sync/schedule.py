"""Sorts a batch's steps into levels, with one barrier call before each.

Two steps conflict when they touch one slot and either writes it, or they need it in different layouts. Writes
that are known to touch different texels of a slot don't. A step's level is one more than the highest level among the
earlier steps that it conflicts with. So the number of levels is the length of the longest chain of conflicts, and no
order that keeps the conflicts can do with fewer.

Each lane has a segment tree of the levels that used it. The tree is only as high as the lane's widest claim needs,
which in most programs is a single row.
"""

from __future__ import annotations

import cython
from cython import address, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync.records import EXCLUSIVE, RECORDED, Claim, Entry, Lane, Level, Mark, Node, Plan
from cython.cimports.pumice.sync.support import highest_bit, prefetch, resize


def schedule(plan: pointer[Plan]) -> cython.int:
    _plant_trees(plan)
    floor: uint32_t = 1
    top: uint32_t = 0
    for index in range(plan.entries.count):
        entry: pointer[Entry] = plan.entries.at + index
        _look_ahead(plan, entry.last_claim + 32)
        level: uint32_t = top + 1 if entry.step.fence else floor
        for claim in range(entry.first_claim, entry.last_claim):
            level = max(level, _visit(plan, plan.claims.at + claim, 0) + 1)
        marked: uint32_t = level if entry.kind == RECORDED else level - 1  # what follows that may share its level
        for claim in range(entry.first_claim, entry.last_claim):
            _visit(plan, plan.claims.at + claim, marked)
        entry.level = level - 1
        top = max(top, level)
        if entry.step.fence:
            floor = level + 1
        elif not plan.reorder:
            floor = level
    _sort(plan, top)
    return 0


def _look_ahead(plan: pointer[Plan], index: cython.Py_ssize_t) -> None:
    """Claims visit large trees in no order, so without this each would wait for memory."""
    if plan.nodes.count > 4096 and index < plan.claims.count - 1:
        for claim in range(index, index + 2):
            lane: pointer[Lane] = plan.lanes.at + plan.claims.at[claim].lane
            prefetch(plan.nodes.at + lane.tree + plan.claims.at[claim].first - lane.first)


def _plant_trees(plan: pointer[Plan]) -> cython.int:
    total: cython.Py_ssize_t = 0
    for index in range(plan.lanes.count):
        lane: pointer[Lane] = plan.lanes.at + index
        lane.tree = total
        for height in range(highest_bit(lane.widest) + 1):
            total += ((lane.last - lane.first) >> height) + 1
    resize(address(plan.nodes), total)
    memset(plan.nodes.at, 0, total * sizeof(Node))
    return 0


def _visit(plan: pointer[Plan], claim: pointer[Claim], level: uint32_t) -> uint32_t:
    """With level 0, finds the highest level that conflicts with the claim. Otherwise marks it with that level."""
    lane: pointer[Lane] = plan.lanes.at + claim.lane
    key: int32_t = claim.key
    row: pointer[Node] = plan.nodes.at + lane.tree
    first: uint32_t = claim.first - lane.first
    last: uint32_t = claim.last - lane.first
    if lane.widest == 1:
        return _meet(address(row[first].part), key, level)

    highest: uint32_t = 0
    left: uint32_t = first
    right: uint32_t = last
    for height in range(highest_bit(lane.widest) + 1):
        # The nodes above the two ends overlap the claim.
        highest = max(highest, _meet_node(row + (first >> height), key, level, False))
        highest = max(highest, _meet_node(row + ((last - 1) >> height), key, level, False))
        # Those that the two cursors pass lie within it.
        if left < right and left & 1:
            highest = max(highest, _meet_node(row + left, key, level, True))
            left += 1
        if left < right and right & 1:
            right -= 1
            highest = max(highest, _meet_node(row + right, key, level, True))
        left >>= 1
        right >>= 1
        row += ((lane.last - lane.first) >> height) + 1
    return highest


def _meet_node(node: pointer[Node], key: int32_t, level: uint32_t, covered: cython.bint) -> uint32_t:
    """`whole` holds the claims that cover the node, and `part` those that touch it."""
    if not level:
        return _meet(address(node.part) if covered else address(node.whole), key, 0)
    if covered:
        _meet(address(node.whole), key, level)
    return _meet(address(node.part), key, level)


def _meet(mark: pointer[Mark], key: int32_t, level: uint32_t) -> uint32_t:
    if not level:
        return mark.other if key == mark.key and key != EXCLUSIVE else mark.level
    if key == mark.key:
        mark.level = max(mark.level, level)
    elif level > mark.level:
        mark.other, mark.level, mark.key = mark.level, level, key
    else:
        mark.other = max(mark.other, level)
    return 0


def _sort(plan: pointer[Plan], levels: uint32_t) -> cython.int:
    """Orders the entries by level, keeping the recorded order within each. One more level holds the host's reads."""
    resize(address(plan.levels), levels + 1)
    resize(address(plan.order), plan.entries.count)
    memset(plan.levels.at, 0, plan.levels.count * sizeof(Level))
    for index in range(plan.entries.count):
        plan.levels.at[plan.entries.at[index].level + 1].order_end += 1
    for index in range(levels):
        plan.levels.at[index + 1].order_end += plan.levels.at[index].order_end
    for index in range(plan.entries.count):
        level: pointer[Level] = plan.levels.at + plan.entries.at[index].level
        plan.order.at[level.order_end] = index
        level.order_end += 1
    return 0
