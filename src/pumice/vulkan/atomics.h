// Sequentially consistent operations on a long, and the two ways to wait a moment.
#pragma once

#ifdef _WIN32
#include <windows.h>
#define pumice_load(at) InterlockedOr((at), 0)
#define pumice_swap(at, value) InterlockedExchange((at), (value))
#define pumice_add(at, value) InterlockedExchangeAdd((at), (value))
#define pumice_replace(at, old, value) (InterlockedCompareExchange((at), (value), (old)) == (old))
#define pumice_pause() YieldProcessor()
#define pumice_yield() SwitchToThread()
#else
#include <sched.h>
#define pumice_load(at) __atomic_load_n((at), __ATOMIC_SEQ_CST)
#define pumice_swap(at, value) __atomic_exchange_n((at), (value), __ATOMIC_SEQ_CST)
#define pumice_add(at, value) __atomic_fetch_add((at), (value), __ATOMIC_SEQ_CST)
#define pumice_replace(at, old, value) __sync_bool_compare_and_swap((at), (old), (value))
#define pumice_yield() sched_yield()
#ifdef __x86_64__
#define pumice_pause() __builtin_ia32_pause()
#else
#define pumice_pause() sched_yield()
#endif
#endif
