"""Finds which of many uses conflicts with a new one, while recording.

A resource's uses are grouped by key: the layout of a read, or the kind of write. Whether two uses conflict then depends
only on their keys and on whether their ranges meet. Each group is an interval tree, kept balanced as a treap.
Whoever adds a use keeps its resource alive until `clear`.
"""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync.records import EXCLUSIVE, STORAGE_WRITE, Interval, Intervals, Ledger, Tree, Trees, Use
from cython.cimports.pumice.sync.support import Words, extend, free_all, resize

from pumice.sync import access

WRITES = cython.declare(uint64_t, access.WRITES)
STORAGE = cython.declare(uint64_t, access.STORAGE)


@cython.no_gc
@cython.cclass
class Overlaps:
    buckets: Words  # by the hash of a resource, the first of a chain of trees
    trees: Trees
    nodes: Intervals

    def __cinit__(self) -> None:
        extend(address(self.trees), 8)
        extend(address(self.nodes), 8)
        memset(self.nodes.at, 0, sizeof(Interval))
        self.clear()

    def __dealloc__(self) -> None:
        free_all(self.buckets.at, self.trees.at, self.nodes.at)

    def clear(self) -> None:
        resize(address(self.trees), 1)  # index 0 stands for none
        resize(address(self.nodes), 1)
        self._rehash(8)

    def _rehash(self, count: cython.Py_ssize_t) -> None:
        resize(address(self.buckets), count)
        memset(self.buckets.at, 0, count * sizeof(uint64_t))
        for tree in range(1, self.trees.count):
            bucket: pointer[uint64_t] = self._bucket(self.trees.at[tree].ledger)
            self.trees.at[tree].next, bucket[0] = bucket[0], tree

    def _bucket(self, ledger: pointer[Ledger]) -> pointer[uint64_t]:
        index: uint32_t = _priority(cast(cython.size_t, ledger) >> 4) >> 8 & (self.buckets.count - 1)
        bucket: pointer[uint64_t] = self.buckets.at + index
        return bucket

    def add(self, use: pointer[Use], index: uint32_t) -> cython.bint:
        """Takes in the use that has this index. Returns False if it has an equal one already."""
        if use.begin == use.end:
            return True
        if self.trees.count > self.buckets.count:
            self._rehash(4 * self.buckets.count)
        key: int32_t = _key(use)
        bucket: pointer[uint64_t] = self._bucket(use.ledger)
        tree: uint32_t = bucket[0]
        while tree and (self.trees.at[tree].ledger != use.ledger or self.trees.at[tree].key != key):
            tree = self.trees.at[tree].next
        if not tree:
            tree = extend(address(self.trees), 1)
            self.trees.at[tree] = Tree(ledger=use.ledger, key=key, root=0, next=bucket[0])
            bucket[0] = tree

        new: uint32_t = extend(address(self.nodes), 1)
        node: pointer[Interval] = self.nodes.at + new
        node.begin, node.end, node.reach, node.access, node.use = use.begin, use.end, use.end, use.access, index
        node.children[0] = node.children[1] = 0
        if _holds(self.nodes.at, self.trees.at[tree].root, node):
            self.nodes.count -= 1
            return False
        self.trees.at[tree].root = _insert(self.nodes.at, self.trees.at[tree].root, new)
        return True

    def find(self, use: pointer[Use], same_step: cython.bint) -> cython.Py_ssize_t:
        """The index of a conflicting use, or -1. In one step layouts must agree, and storage writes may overlap."""
        key: int32_t = _key(use)
        tree: uint32_t = self._bucket(use.ledger)[0] if use.begin < use.end else 0
        while tree:
            other: int32_t = self.trees.at[tree].key
            clash: cython.bint = key != other or key == EXCLUSIVE if same_step else min(key, other) <= EXCLUSIVE
            clash &= self.trees.at[tree].ledger == use.ledger
            if clash and (found := _meeting(self.nodes.at, self.trees.at[tree].root, use.begin, use.end)):
                return self.nodes.at[found].use
            tree = self.trees.at[tree].next
        return -1


@cython.cfunc
@cython.exceptval(check=False)
def _key(use: pointer[Use]) -> int32_t:
    if use.access & WRITES:
        return EXCLUSIVE if use.access & ~STORAGE else STORAGE_WRITE
    return use.layout


@cython.cfunc
@cython.exceptval(check=False)
def _follows(a: pointer[Interval], b: pointer[Interval]) -> cython.bint:
    if a.begin != b.begin:
        return bool(a.begin > b.begin)
    return bool(a.end > b.end if a.end != b.end else a.access > b.access)


@cython.cfunc
@cython.exceptval(check=False)
def _holds(nodes: pointer[Interval], root: uint32_t, wanted: pointer[Interval]) -> cython.bint:
    while root and (_follows(wanted, nodes + root) or _follows(nodes + root, wanted)):
        root = nodes[root].children[_follows(wanted, nodes + root)]
    return bool(root)


@cython.cfunc
@cython.exceptval(check=False)
def _meeting(nodes: pointer[Interval], root: uint32_t, begin: uint64_t, end: uint64_t) -> uint32_t:
    """Any node that overlaps the range. If the left subtree reaches it and has none, all the rest begin too late."""
    while root and not (nodes[root].begin < end and begin < nodes[root].end):
        root = nodes[root].children[nodes[nodes[root].children[0]].reach <= begin]
    return root


@cython.cfunc
@cython.exceptval(check=False)
def _insert(nodes: pointer[Interval], root: uint32_t, new: uint32_t) -> uint32_t:
    """Returns the new root."""
    if not root:
        return new
    side: cython.int = _follows(nodes + new, nodes + root)
    child: uint32_t = _insert(nodes, nodes[root].children[side], new)
    nodes[root].children[side] = child
    if _priority(child) > _priority(root):
        nodes[root].children[side] = nodes[child].children[1 - side]
        nodes[child].children[1 - side] = root
        _update_reach(nodes, root)
        root = child
    _update_reach(nodes, root)
    return root


@cython.cfunc
@cython.exceptval(check=False)
def _priority(index: uint32_t) -> uint32_t:
    return index * cast(uint32_t, 2654435761)  # Fibonacci hashing


@cython.cfunc
@cython.exceptval(check=False)
def _update_reach(nodes: pointer[Interval], index: uint32_t) -> cython.void:
    node: pointer[Interval] = nodes + index
    node.reach = max(node.end, nodes[node.children[0]].reach, nodes[node.children[1]].reach)
