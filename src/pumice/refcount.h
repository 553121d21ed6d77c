// Python 3.12 and 3.13 add a reference by storing half of the count, and drop one by loading all of it. A processor
// stalls on such a load, and Cython's code is full of these pairs. This adds as their 32-bit builds do, to the whole.
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#if PY_VERSION_HEX >= 0x030C0000 && PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG)
static inline Py_ALWAYS_INLINE void pumice_incref(PyObject *object) {
  if (!_Py_IsImmortal(object)) object->ob_refcnt++;
}
#undef Py_INCREF
#define Py_INCREF(object) pumice_incref((PyObject *)(object))
#endif
