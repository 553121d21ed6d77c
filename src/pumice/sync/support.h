// What Cython can't say: a growable array of any struct, bit scans and prefetching.
#pragma once
#include <Python.h>
#include <stdint.h>

typedef struct { char *at; Py_ssize_t count, capacity; } PumiceArray;

static int pumice_grow(PumiceArray *array, Py_ssize_t needed, Py_ssize_t least, size_t item) {
  // Middling sizes grow faster. What doubling leaves behind makes malloc shrink the heap when a list dies.
  size_t bytes = array->capacity * item;
  Py_ssize_t capacity = (bytes >= 16 << 10 && bytes < 4 << 20 ? 4 : 2) * array->capacity;
  if (capacity < least) capacity = least;
  if (capacity < needed) capacity = needed;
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

static inline Py_ssize_t pumice_extend(PumiceArray *array, Py_ssize_t more, Py_ssize_t least, size_t item) {
  Py_ssize_t first = array->count;
  if (first + more > array->capacity && pumice_grow(array, first + more, least, item)) return -1;
  array->count = first + more;
  return first;
}

// An array that is extended starts with 256 bytes, so a short one is allocated once.
#define PUMICE_GROW(array, more, bytes) \
  pumice_extend((PumiceArray *)(array), (more), (bytes) / sizeof *(array)->at, sizeof *(array)->at)
#define PUMICE_EXTEND(array, more) PUMICE_GROW(array, more, 256)
#define PUMICE_RESIZE(array, size) ((array)->count = 0, PUMICE_GROW(array, size, 0))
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
// Without the volatile statement, GCC drops each call of a function that only prefetches.
#define pumice_prefetch(at) do { __builtin_prefetch((at), 1); __asm__ volatile(""); } while (0)
#define pumice_lowest_bit(x) __builtin_ctzll(x)
#define pumice_highest_bit(x) (63 - __builtin_clzll(x))
#endif
