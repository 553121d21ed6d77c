"""Keeps Python code from making a blank instance of a compiled class, whose methods would follow null pointers."""

import cython
from cython.cimports.cpython.object import Py_TPFLAGS_BASETYPE, PyTypeObject
from cython.cimports.cpython.type import PyType_Modified


def seal(*kinds: type) -> None:
    """`Kind.__new__` becomes `object.__new__`, which refuses such a class. Compiled code never looks there."""
    for kind in kinds:
        slots = cython.cast(cython.pointer[PyTypeObject], kind)
        cython.cast(dict, slots.tp_dict).pop("__new__", None)
        slots.tp_flags &= ~Py_TPFLAGS_BASETYPE
        PyType_Modified(kind)
