// Where one batch has its queries and keys, and which of them see each other.
//
// Note [Sequences and pages]
//
// Plain batches are all of one size. Packed ones are runs of the rows of one matrix, between offsets that
// only the device knows, and their keys may instead lie in pages that a table names. Every kernel starts by
// making its block's `Sequence`, and goes on as if that were a plain batch. A block past the end of its
// sequence has nothing to do.
//
// A sequence whose offsets are wrong has no rows, and a wrong page stands for page 0. The forward pass reports
// both. The offsets must cover every row, so no result is left unwritten without a fault.
#pragma once

#include "problem.h"

template <class Int> ATEN_INLINE Int least(Int a, Int b) { return a < b ? a : b; }

// Row i of the scores, or of their transpose, has the columns from i + low to i + high, of `count`.
template <class Int> struct Band {
  Int low, high, count;

  ATEN_INLINE Int begin(Int row) const { return row + low > 0 ? row + low : 0; }
  // It can be less than `begin`, and negative.
  ATEN_INLINE Int end(Int row) const { return least(row + high + 1, count); }
};

// The rows of a packed sequence's queries and keys, as memory has them.
struct Runs {
  int64_t top, bottom, left, right;

  ATEN_INLINE Runs(const Problem& p, int64_t batch)
      : top(p.packing.of_queries[batch]), bottom(p.packing.of_queries[batch + 1]),
        left(p.is_paged() ? 0 : p.packing.of_keys[batch]), right(p.packing.of_keys[batch + !p.is_paged()]) {}

  // Whether they are right. If not, it gives `complain` a message and its two numbers.
  template <class Complain> ATEN_INLINE bool check(const Problem& p, int64_t batch, Complain complain) const {
    const auto is_run = [&](int64_t begin, int64_t end, int64_t rows) {
      return (batch == 0 ? begin == 0 : begin >= 0) && begin <= end &&
          (batch + 1 == p.packing.sequences ? end == rows : end <= rows);
    };
    const auto fail = [&](const char* text, int64_t a, int64_t b) { return complain(text, a, b), false; };
    if (!is_run(top, bottom, p.packing.queries)) {
      return fail("the queries' offsets must rise from 0 to the number of queries, and have {} and then {}", top, bottom);
    }
    if (bottom - top > p.queries.divisor) {
      return fail("a sequence has {} queries, and the longest was given as {}", bottom - top, p.queries.divisor);
    }
    if (p.is_paged()) {
      return (right >= 0 && right <= p.keys) || fail("a sequence cannot have {} keys in pages that hold {}", right, p.keys);
    }
    if (!is_run(left, right, p.packing.keys)) {
      return fail("the keys' offsets must rise from 0 to the number of keys, and have {} and then {}", left, right);
    }
    return right - left <= p.keys || fail("a sequence has {} keys, and the longest was given as {}", right - left, p.keys);
  }
};

// One block calls this as its last step. Any sooner, its branches would make the compiler doubt that a warp
// stays together, which costs registers.
ATEN_INLINE void report_wrong_runs(const Problem& p) {
  for (int64_t batch = thread_rank(); batch < p.packing.sequences; batch += blockDim.x * blockDim.y) {
    const char* fault = nullptr;
    int64_t first = 0, second = 0;
    Runs(p, batch).check(p, batch, [&](const char* text, int64_t a, int64_t b) { fault = text, first = a, second = b; });
    if (fault) c10::report(p.packing.fault, fault, first, second);
  }
}

template <class Int> struct Sequence {
  const Problem& p;
  Int batch, first_query = 0, first_key = 0, queries, keys, lower, diagonal;

  // It reads memory if the problem is packed.
  ATEN_INLINE Sequence(const Problem& p, Int batch)
      : p(p), batch(batch), queries(p.queries.divisor), keys(p.keys), lower(p.lower), diagonal(p.diagonal) {
    if (!p.is_packed()) return;
    const Runs runs(p, batch);
    const bool is_right = runs.check(p, batch, [](const char*, int64_t, int64_t) {});
    first_query = is_right ? runs.top : 0, queries = is_right ? runs.bottom - runs.top : 0;
    first_key = is_right ? runs.left : 0, keys = is_right ? runs.right - runs.left : 0;
    if (p.packing.is_lower_right) lower += keys - queries, diagonal += keys - queries;
  }

  ATEN_INLINE Band<Int> keys_seen() const { return {lower, diagonal, keys}; }
  ATEN_INLINE Band<Int> queries_seeing() const { return {-diagonal, -lower, queries}; }

  ATEN_INLINE int64_t query_at(const Layout& layout, Int head, Int query = 0) const {
    return layout.at(batch, head, first_query + query);
  }

  // With pages, the first key of page 0.
  ATEN_INLINE int64_t key_at(const Layout& layout, Int head, Int key = 0) const {
    return layout.at(p.is_paged() ? 0 : batch, head, first_key + key);
  }

  // The number of a weight, for dropout.
  ATEN_INLINE uint64_t weight_at(Int head, Int query, Int key) const {
    return ((uint64_t(batch) * p.heads.divisor + head) * p.queries.divisor + query) * p.keys + key;
  }
};

// A key's page, and its row there.
template <class Int> struct Place {
  Int page, row;

  ATEN_INLINE int64_t in(const Layout& layout) const { return page * layout.batch + row * layout.row; }
};

// A sequence's row of the table. Only the pages of keys that are seen need to be right.
template <class Int> struct Pages {
  const Packing& packing;
  // The last entry that had a wrong page.
  Int batch, stray = -1;

  ATEN_INLINE explicit Pages(const Sequence<Int>& s) : packing(s.p.packing), batch(s.batch) {}

  ATEN_INLINE int64_t operator[](Int entry) const { return packing.table[batch * packing.table_width + entry]; }

  // `key` is one of the sequence's.
  ATEN_INLINE Place<Int> find(Int key) {
    const Int entry = packing.page_size.div(key);
    const uint64_t page = (*this)[entry];
    if (page >= uint64_t(packing.keys)) stray = entry;
    return {page < uint64_t(packing.keys) ? Int(page) : 0, key - entry * Int(packing.page_size.divisor)};
  }

  // This comes after the loop over the keys, to keep that short.
  ATEN_INLINE void report() const {
    if (stray >= 0) c10::report(packing.fault, "page {} is out of range for {} pages", (*this)[stray], packing.keys);
  }
};
