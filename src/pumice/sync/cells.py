"""The cells of a resource, in order. They lie in pages, so a change moves few of them however many there are.

No page is empty. Nearly every resource has only the first, and most have only one cell, which lies in its ledger.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.pumice.sync.records import Cell, Cells, Ledger, Place, Stretch
from cython.cimports.pumice.sync.support import extend, resize


def find(ledger: pointer[Ledger], position: uint64_t) -> Place:
    """The place of the cell that holds it."""
    place: Place = Place(page=0, index=0)
    high: cython.Py_ssize_t = ledger.later_pages.count + 1
    while high - place.page > 1:
        middle: cython.Py_ssize_t = (place.page + high) // 2
        if _page(ledger, middle).at.begin <= position:
            place.page = middle
        else:
            high = middle
    page: pointer[Cells] = _page(ledger, place.page)
    high = page.count
    while high - place.index > 1:
        middle = (place.index + high) // 2
        if page.at[middle].begin <= position:
            place.index = middle
        else:
            high = middle
    return place


def take(ledger: pointer[Ledger], place: pointer[Place]) -> pointer[Cell]:
    """The cell at that place, which it moves on to the next. After the last, it gives NULL."""
    cell: pointer[Cell] = NULL
    if place.page <= ledger.later_pages.count:
        page: pointer[Cells] = _page(ledger, place.page)
        cell = page.at + place.index
        place.index += 1
        if place.index == page.count:
            place.page, place.index = place.page + 1, 0
    return cell


def begin_of(ledger: pointer[Ledger], place: Place) -> uint64_t:
    """Where the cell at that place begins, or after the last, where the resource ends."""
    return ledger.length if place.page > ledger.later_pages.count else _page(ledger, place.page).at[place.index].begin


def around(ledger: pointer[Ledger], begin: uint64_t, end: uint64_t) -> Stretch:
    """The cells that hold a range, and one more on each side, which lets a new state rejoin its neighbours."""
    first: Place = find(ledger, begin)
    if first.page and not first.index:
        first.page, first.index = first.page - 1, _page(ledger, first.page - 1).count
    first.index = max(first.index - 1, 0)
    after: Place = find(ledger, end - 1)
    take(ledger, address(after))
    take(ledger, address(after))
    count: cython.Py_ssize_t = after.index - first.index
    for number in range(first.page, after.page):
        count += _page(ledger, number).count
    return Stretch(first=first, count=count, end=begin_of(ledger, after))


def replace(
    ledger: pointer[Ledger], old: Stretch, new: pointer[Cell], count: cython.Py_ssize_t, page_size: cython.Py_ssize_t
) -> cython.int:
    """Puts `count` new cells in place of the old. Places in earlier pages stay good."""
    page: pointer[Cells] = _page(ledger, old.first.page)
    if count > 1 and page.at == address(ledger.only):
        moved: Cells = Cells(at=NULL, count=0, capacity=0)
        extend(address(moved), 1)
        moved.at[0] = ledger.only
        page[0] = moved
    kept_from: cython.Py_ssize_t = old.first.index + old.count
    if kept_from > page.count:
        _join_pages(ledger, old.first.page, kept_from)
    after: cython.Py_ssize_t = page.count - kept_from
    extend(page, count - old.count)
    memmove(page.at + old.first.index + count, page.at + kept_from, after * sizeof(Cell))
    memcpy(page.at + old.first.index, new, count * sizeof(Cell))
    return _split_page(ledger, old.first.page, page_size) if page.count >= 2 * page_size else 0


def split(ledger: pointer[Ledger], position: uint64_t, page_size: cython.Py_ssize_t) -> cython.int:
    """Makes a cell begin there."""
    place: Place = find(ledger, position)
    halves = cython.declare(Cell[2])
    halves[0] = halves[1] = _page(ledger, place.page).at[place.index]
    halves[1].begin = position
    if halves[0].begin < position < ledger.length:
        replace(ledger, Stretch(first=place, count=1, end=0), halves, 2, page_size)
    return 0


def free_pages(ledger: pointer[Ledger]) -> None:
    if ledger.cells.at != address(ledger.only):
        for number in range(ledger.later_pages.count + 1):
            free(_page(ledger, number).at)
        free(ledger.later_pages.at)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _page(ledger: pointer[Ledger], number: cython.Py_ssize_t) -> pointer[Cells]:
    page: pointer[Cells] = ledger.later_pages.at + number - 1 if number else address(ledger.cells)
    return page


@cython.cfunc
@cython.nogil
def _join_pages(ledger: pointer[Ledger], number: cython.Py_ssize_t, wanted: cython.Py_ssize_t) -> cython.int:
    """Moves the pages that follow into that one, until it has so many cells."""
    page: pointer[Cells] = _page(ledger, number)
    following: pointer[Cells] = ledger.later_pages.at + number
    joined: cython.Py_ssize_t = 0
    more: cython.Py_ssize_t = 0
    while page.count + more < wanted:
        more += following[joined].count
        joined += 1
    at: cython.Py_ssize_t = extend(page, more)
    for index in range(joined):
        memcpy(page.at + at, following[index].at, following[index].count * sizeof(Cell))
        at += following[index].count
        free(following[index].at)
    ledger.later_pages.count -= joined
    memmove(following, following + joined, (ledger.later_pages.count - number) * sizeof(Cells))
    return 0


@cython.cfunc
@cython.nogil
def _split_page(ledger: pointer[Ledger], number: cython.Py_ssize_t, size: cython.Py_ssize_t) -> cython.int:
    """Moves all but its first cells to new pages. Those are made in spare room first, since that may fail."""
    added: cython.Py_ssize_t = _page(ledger, number).count // size - 1
    count: cython.Py_ssize_t = extend(address(ledger.later_pages), 2 * added)
    ledger.later_pages.count = count
    page: pointer[Cells] = _page(ledger, number)
    kept: cython.Py_ssize_t = page.count - added * size
    made: pointer[Cells] = ledger.later_pages.at + count + added
    for index in range(added):
        made[index] = Cells(at=NULL, count=0, capacity=0)
        resize(made + index, size)
        memcpy(made[index].at, page.at + kept + index * size, size * sizeof(Cell))
    following: pointer[Cells] = ledger.later_pages.at + number
    memmove(following + added, following, (count - number) * sizeof(Cells))
    memcpy(following, made, added * sizeof(Cells))
    ledger.later_pages.count += added
    page.count = kept
    if smaller := cast(pointer[Cell], realloc(page.at, kept * sizeof(Cell))):
        page.at, page.capacity = smaller, kept
    return 0
