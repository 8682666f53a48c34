// The walk over what indices pick from a tensor, beside a plain one.
#pragma once

#include "aten/common.h"
#include "c10/fault.h"

using namespace aten;

struct Lookups {
  int count;
  // Whether negative indices count from the end.
  int wraps;
  struct Lookup {
    const char* indices;
    int64_t size, stride;
  } each[ATEN_MAX_RANK];
};

// `offsets` leads to a word of the plain tensor, to one of the indexed, and to its indices.
#define PARAMETERS char* plain, char* indexed, int64_t count, c10::Fault* fault, Lookups lookups, Offsets<3> offsets

// The two ends of a move.
template <class Word> struct Ends {
  Word *plain, *indexed;
  // In the walk.
  int64_t position;
};

// Moves the offsets in the indexed tensor on by what the lookups find. Where an index is out of range,
// it reports that and clears `valid`.
ATEN_INLINE void look_up(Array<int64_t, 3> (&at)[UNROLL], bool (&valid)[UNROLL], const Lookups& lookups,
                         c10::Fault* fault) {
#pragma unroll 1
  for (int k = 0; k < lookups.count; ++k) {
    const Lookups::Lookup lookup = lookups.each[k];
    int64_t found[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) found[u] = *reinterpret_cast<const int64_t*>(lookup.indices + at[u][2]);
    int64_t bad = 0;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      const int64_t index = lookups.wraps && found[u] < 0 ? found[u] + lookup.size : found[u];
      if (uint64_t(index) < uint64_t(lookup.size)) at[u][1] += index * lookup.stride;
      else valid[u] = false, bad = found[u];
    }
    // The size is positive, so 0 is never out of range.
    if (bad != 0) c10::report(fault, "index {} is out of range for size {}", bad, lookup.size);
  }
}

// Calls `put(ends, get(ends), true)` for each word, or `put(ends, 0, false)` where an index is out of
// range. Several words are fetched before any is stored.
template <class Word, class Get, class Put>
ATEN_INLINE void for_each_word(char* plain, char* indexed, int64_t count, c10::Fault* fault,
                               const Lookups& lookups, const Offsets<3>& offsets, Get get, Put put) {
  await_previous_kernel();
  for (int64_t start = thread_index(); start < count; start += UNROLL * thread_count()) {
    Array<int64_t, 3> at[UNROLL] = {};
    bool live[UNROLL], valid[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      const int64_t position = start + u * thread_count();
      valid[u] = live[u] = position < count;
      if (live[u]) at[u] = offsets.at(position);
    }
    look_up(at, valid, lookups, fault);

    Ends<Word> ends[UNROLL];
    Word words[UNROLL] = {};
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      ends[u] = {reinterpret_cast<Word*>(plain + at[u][0]), reinterpret_cast<Word*>(indexed + at[u][1]),
                 start + u * thread_count()};
      if (valid[u]) words[u] = get(ends[u]);
    }
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (live[u]) put(ends[u], words[u], valid[u]);
    }
  }
}
