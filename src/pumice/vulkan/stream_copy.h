// A memcpy whose stores go past the cache, for bytes that this thread won't look at again.
#pragma once
#include <stdint.h>
#include <string.h>
#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>

static inline void pumice_stream_copy(char *target, const char *source, size_t size) {
  size_t done = -(uintptr_t)target & 63;
  if (done > size) done = size;
  memcpy(target, source, done);
  for (; done + 64 <= size; done += 64)
    for (size_t at = done; at < done + 64; at += 16)
      _mm_stream_si128((__m128i *)(target + at), _mm_loadu_si128((const __m128i *)(source + at)));
  _mm_sfence();
  memcpy(target + done, source + done, size - done);
}
#else
#define pumice_stream_copy memcpy
#endif
