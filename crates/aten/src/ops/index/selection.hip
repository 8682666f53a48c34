// Moves WORDs, or joins elements of T, between a plain tensor and what indices pick from another.

#include "selection.h"
#ifdef ADDS
#include "adding.h"
#endif

#ifdef WORD

// What an index out of range picks is zero.
extern "C" __global__ void __launch_bounds__(BLOCK, 4) gather(PARAMETERS) {
  for_each_word<WORD>(
      plain, indexed, count, fault, lookups, offsets, [](Ends<WORD> ends) { return *ends.indexed; },
      [](Ends<WORD> ends, WORD word, bool) { *ends.plain = word; });
}

// Small words keep the memory busy only if a thread has many in flight. It has the registers for that where
// there is one lookup, and every offset is below 2^31.
extern "C" __global__ void __launch_bounds__(BLOCK, 4) gather_near(PARAMETERS) {
  await_previous_kernel();
  const Lookups::Lookup& lookup = lookups.each[0];
  const uint32_t first = blockIdx.x * (BLOCK * NEAR_UNROLL) + threadIdx.x;
  if (first >= count) return;
  uint32_t to[NEAR_UNROLL], from[NEAR_UNROLL];
  int64_t found[NEAR_UNROLL], bad = 0;
#pragma unroll
  for (int u = 0; u < NEAR_UNROLL; ++u) {
    // Past the end, it moves its first word again.
    const Array<int64_t, 3> at = offsets.near(first + u * BLOCK < uint32_t(count) ? first + u * BLOCK : first);
    to[u] = at[0], from[u] = at[1], found[u] = *reinterpret_cast<const int64_t*>(lookup.indices + at[2]);
  }
  WORD words[NEAR_UNROLL] = {};
#pragma unroll
  for (int u = 0; u < NEAR_UNROLL; ++u) {
    const int64_t index = lookups.wraps && found[u] < 0 ? found[u] + lookup.size : found[u];
    if (uint64_t(index) >= uint64_t(lookup.size)) bad = found[u];
    else words[u] = *reinterpret_cast<const WORD*>(indexed + uint32_t(from[u] + uint32_t(index) * uint32_t(lookup.stride)));
  }
#pragma unroll
  for (int u = 0; u < NEAR_UNROLL; ++u) *reinterpret_cast<WORD*>(plain + to[u]) = words[u];
  if (bad != 0) c10::report(fault, "index {} is out of range for size {}", bad, lookup.size);
}

extern "C" __global__ void __launch_bounds__(BLOCK, 4) scatter(PARAMETERS) {
  for_each_word<WORD>(
      plain, indexed, count, fault, lookups, offsets, [](Ends<WORD> ends) { return *ends.plain; },
      [](Ends<WORD> ends, WORD word, bool valid) {
        if (!valid) return;
#ifdef __HIP_SANITIZE__
        // Indices may repeat, and then any of their writes may win.
        for (size_t i = 0; i < sizeof word; ++i) {
          reinterpret_cast<volatile char*>(ends.indexed)[i] = reinterpret_cast<const char*>(&word)[i];
        }
#else
        *ends.indexed = word;
#endif
      });
}

#elif defined(NARROW) || defined(EXACT) || defined(LAST)

#if defined(NARROW)
// Integers wrap, so the low bits of their sum are the narrow sum.
using Total = Conditional<is_floating<T>, float, uint32_t>;
#elif defined(EXACT)
// The high half of the greatest term as a double, and then the sum. See Note [Sums in any order].
using Total = Array<unsigned long long, sizeof(T) == 8 ? 3 : 2>;
#else
using Total = unsigned long long;
#endif

// The scratch memory, whose sizes are those of `Table` in sums.rs. See Note [Sums on the side].
struct Sums {
  unsigned long long* keys;
  Total* sums;
  int64_t slots, span;
  Divider width;

  // The slot of the chunk at `offset`, which takes one if it has none. The table is never full,
  // but see Note [Kernels trust no contents].
  ATEN_INLINE int64_t find(uint64_t offset) const {
    int64_t slot = __umul64hi(offset * uint64_t(SPREAD), slots);
    for (int64_t tries = 0; tries < slots; ++tries, slot = slot + 1 < slots ? slot + 1 : 0) {
      unsigned long long key = keys[slot];
      if (key == uint64_t(NO_KEY)) key = atomicCAS(keys + slot, key, (unsigned long long)offset);
      if (key == uint64_t(NO_KEY) || key == offset) break;
    }
    return slot;
  }

  // The number of the sum of the element that a move reaches, in a tensor that starts at `first`.
  ATEN_INLINE int64_t place(Ends<T> ends, const char* first) const {
    const int64_t at = ends.indexed - reinterpret_cast<const T*>(first);
    if (slots == 0) return at;
    const int64_t column = width.mod(ends.position);
    return find(at - column) * width.divisor + column;
  }

  // The element that has the sum of this number, if it is less than `span`.
  ATEN_INLINE uint64_t owner(int64_t at) const { return slots > 0 ? keys[width.div(at)] + width.mod(at) : at; }
};

// The walk is over the chunks.
extern "C" __global__ void __launch_bounds__(BLOCK, 4) claim_slots(PARAMETERS, Sums table) {
  for_each_word<T>(
      plain, indexed, count, fault, lookups, offsets, [](Ends<T>) { return T(); },
      [&](Ends<T> ends, T, bool valid) {
        if (valid) table.find(ends.indexed - reinterpret_cast<T*>(indexed));
      });
}

// Calls `use(ends, value, sum)` for each term whose indices are in range.
template <class Use> ATEN_INLINE void for_each_term(PARAMETERS, const Sums& table, Use use) {
  for_each_word<T>(
      plain, indexed, count, fault, lookups, offsets, [](Ends<T> ends) { return *ends.plain; },
      [&](Ends<T> ends, T value, bool valid) {
        if (valid) use(ends, value, table.sums + table.place(ends, indexed));
      });
}
#define ARGUMENTS plain, indexed, count, fault, lookups, offsets, table

#if defined(EXACT)

// A top from this on is that of an infinity or a NaN. The sum then has a bit for each sign.
constexpr unsigned long long not_finite = 0x7FF00000, positive = 1, negative = 1ull << 32;

ATEN_INLINE double term_of(T value, float factor) { return double(factor) * convert<double>(value); }

// What the terms are scaled by, as a power of two, to be less than 2 to the `bits`.
ATEN_INLINE int shift_for(unsigned long long top, int bits) { return bits - (int(top >> 20) - 1022); }

extern "C" __global__ void __launch_bounds__(BLOCK, 4) find_tops(PARAMETERS, Sums table, float factor, int) {
  for_each_term(ARGUMENTS, [&](Ends<T>, T value, Total* cell) {
    atomicMax(&(*cell)[0], bit_cast<unsigned long long>(fabs(term_of(value, factor))) >> 32);
  });
}

extern "C" __global__ void __launch_bounds__(BLOCK, 4) add_scaled(PARAMETERS, Sums table, float factor, int bits) {
  for_each_term(ARGUMENTS, [&](Ends<T>, T value, Total* cell) {
    const double term = term_of(value, factor);
    if ((*cell)[0] >= not_finite) {
      if (!(fabs(term) < INFINITY)) atomicOr(&(*cell)[1], (term < 0 ? 0 : positive) | (term > 0 ? 0 : negative));
      return;
    }
    const double scaled = ldexp(term, shift_for((*cell)[0], bits)), whole = rint(scaled);
    atomicAdd(&(*cell)[1], (unsigned long long)convert<int64_t>(whole));
    if constexpr (sizeof(T) == 8) {
      atomicAdd(&(*cell)[2], (unsigned long long)convert<int64_t>(ldexp(scaled - whole, bits)));
    }
  });
}

extern "C" __global__ void finish_cells(T* indexed, Sums table, int64_t count, int bits) {
  for (int64_t at = thread_index(); at < count; at += thread_count()) {
    const Total cell = table.sums[at];
    if (cell[0] == 0 && cell[1] == 0) continue;
    double sum = double(int64_t(cell[1]));
    if constexpr (sizeof(T) == 8) sum += ldexp(double(int64_t(cell[2])), -bits);
    if (cell[0] < not_finite) sum = ldexp(sum, -shift_for(cell[0], bits));
    else sum = cell[1] == positive ? INFINITY : cell[1] == negative ? -INFINITY : NAN;
    const uint64_t offset = table.owner(at);
    if (offset < uint64_t(table.span)) indexed[offset] = convert<T>(convert<double>(indexed[offset]) + sum);
  }
}

#elif defined(LAST)

extern "C" __global__ void __launch_bounds__(BLOCK, 4) find_last(PARAMETERS, Sums table) {
  for_each_term(ARGUMENTS, [](Ends<T> ends, T, Total* last) { atomicMax(last, Total(ends.position)); });
}

extern "C" __global__ void __launch_bounds__(BLOCK, 4) write_last(PARAMETERS, Sums table) {
  for_each_term(ARGUMENTS, [](Ends<T> ends, T value, Total* last) {
    if (*last == Total(ends.position)) *ends.indexed = value;
  });
}

#else

extern "C" __global__ void ADDING_BOUNDS add_terms(PARAMETERS, Sums table, float factor) {
  Adding<Total>{table.sums, Total(factor)}.terms(plain, indexed, count, fault, lookups, offsets,
                                                 [&](Ends<T> ends) { return table.place(ends, indexed); });
}

extern "C" __global__ void ADDING_BOUNDS add_rows(PARAMETERS, int64_t width, int batch, Sums table, float factor) {
  Adding<Total>{table.sums, Total(factor)}.rows(plain, indexed, count, fault, lookups, offsets, width, batch,
                                                [&](Ends<T> ends) { return table.place(ends, indexed); });
}

extern "C" __global__ void finish_sums(T* indexed, Sums table, int64_t count) {
  await_previous_kernel();
  for (int64_t at = thread_index(); at < count; at += thread_count()) {
    const Total sum = table.sums[at];
    if (bit_cast<uint32_t>(sum) == NO_SUM) continue;
    const uint64_t offset = table.owner(at);
    if (offset < uint64_t(table.span)) indexed[offset] = convert<T>(convert<Total>(indexed[offset]) + sum);
  }
}

#endif

#elif defined(COMBINE)

// As `Combination` in selection.rs.
enum Combination : int { product, greatest, least };

using Bits = Conditional<sizeof(T) == 8, unsigned long long, unsigned int>;

// An extreme has the same bits in any order: there is one NaN, and minus zero is less than zero.
template <class V> ATEN_INLINE Bits combined(int how, Bits old, V value) {
  const V element = bit_cast<V>(old);
  const Bits given = bit_cast<Bits>(value);
  if constexpr (is_floating<V>) {
    if (how == product) return bit_cast<Bits>(element * value);
    if (element != element || value != value) return bit_cast<Bits>(V(NAN));
    if (element == value) return how == greatest ? old & given : old | given;
  } else if (how == product) {
    return old * given;
  }
  return (value > element) == (how == greatest) ? given : old;
}

extern "C" __global__ void __launch_bounds__(BLOCK, 4) combine(PARAMETERS, int how) {
  for_each_word<T>(
      plain, indexed, count, fault, lookups, offsets, [](Ends<T> ends) { return *ends.plain; },
      [&](Ends<T> ends, T value, bool valid) {
        if (!valid) return;
        Bits* element = reinterpret_cast<Bits*>(ends.indexed);
        // Most values change no extreme, and need no atomic. A product may not skip a factor that
        // leaves an outdated element as it is.
        for (Bits old = *element;;) {
          const Bits wanted = combined(how, old, value);
          if (wanted == old && how != product) return;
          const Bits found = atomicCAS(element, old, wanted);
          if (found == old) return;
          old = found;
        }
      });
}

#elif defined(ADDS)

// Integers wrap.
using Total = Conditional<is_floating<T>, T, Conditional<sizeof(T) == 8, unsigned long long, uint32_t>>;

extern "C" __global__ void ADDING_BOUNDS add_terms(PARAMETERS) {
  Adding<Total>{reinterpret_cast<Total*>(indexed), 1}.terms(
      plain, indexed, count, fault, lookups, offsets, [=](Ends<T> ends) { return ends.indexed - reinterpret_cast<T*>(indexed); });
}

extern "C" __global__ void ADDING_BOUNDS add_rows(PARAMETERS, int64_t width, int batch) {
  Adding<Total>{reinterpret_cast<Total*>(indexed), 1}.rows(
      plain, indexed, count, fault, lookups, offsets, width, batch,
      [=](Ends<T> ends) { return ends.indexed - reinterpret_cast<T*>(indexed); });
}

#else

extern "C" __global__ void __launch_bounds__(BLOCK, 4) add_bools(PARAMETERS) {
  for_each_word<bool>(
      plain, indexed, count, fault, lookups, offsets, [](Ends<bool> ends) { return *ends.plain; },
      [](Ends<bool> ends, bool value, bool valid) {
        if (valid && value) *ends.indexed = true;
      });
}

#endif
