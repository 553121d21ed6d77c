"""Keeps Python code from making a blank instance of a compiled class, whose methods would follow null pointers."""

import cython
from cython.cimports.cpython.object import PyTypeObject
from cython.cimports.cpython.type import PyType_Modified


def seal(*kinds: type) -> None:
    """`Kind.__new__` becomes `object.__new__`, which refuses such a class. Compiled code never looks there."""
    for kind in kinds:
        cython.cast(dict, cython.cast(cython.pointer[PyTypeObject], kind).tp_dict).pop("__new__", None)
        PyType_Modified(kind)
