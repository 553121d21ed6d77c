// What Cython can't say: a growable array of any struct, bit scans and prefetching.
#pragma once
#include <Python.h>
#include <stdint.h>

typedef struct { char *at; Py_ssize_t count, capacity; } PumiceArray;

static int pumice_grow(PumiceArray *array, Py_ssize_t needed, size_t item) {
  Py_ssize_t capacity = needed > 2 * array->capacity ? needed : 2 * array->capacity;
  char *at = realloc(array->at, capacity * item);
  if (!at) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyErr_NoMemory();
    PyGILState_Release(gil);
    return -1;
  }
  array->at = at;
  array->capacity = capacity;
  return 0;
}

static inline Py_ssize_t pumice_extend(PumiceArray *array, Py_ssize_t more, size_t item) {
  Py_ssize_t first = array->count;
  if (first + more > array->capacity && pumice_grow(array, first + more, item)) return -1;
  array->count = first + more;
  return first;
}

#define PUMICE_EXTEND(array, more) pumice_extend((PumiceArray *)(array), (more), sizeof *(array)->at)
#define PUMICE_RESIZE(array, size) ((array)->count = 0, PUMICE_EXTEND(array, size))
#define PUMICE_FREE_ALL(...) do { \
    void *all[] = {__VA_ARGS__}; \
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) free(all[i]); \
  } while (0)

#ifdef _MSC_VER
#include <intrin.h>
static inline int pumice_lowest_bit(uint64_t x) { unsigned long i; _BitScanForward64(&i, x); return i; }
static inline int pumice_highest_bit(uint64_t x) { unsigned long i; _BitScanReverse64(&i, x); return i; }
#define pumice_prefetch(at) ((void)(at))
#else
#define pumice_prefetch(at) __builtin_prefetch((at), 1)
#define pumice_lowest_bit(x) __builtin_ctzll(x)
#define pumice_highest_bit(x) (63 - __builtin_clzll(x))
#endif
