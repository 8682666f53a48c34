// Attention's backward pass on tensor cores, for rows that are aligned and at most WIDTH wide.
//
// A block keeps two tiles of its own side: queries and their results' gradients, or keys and values. Pairs of
// the other side's tiles arrive while it works on the pair before. Both kernels are that one loop, with the
// scores transposed in the second. There, each query's note arrives in the padding of its row.
//
// If the sums for both the keys and the values are too many for the registers, the two go APART, and the
// grid's y says which a block finds.

#include "backward.h"
#include "strips.h"

static_assert(NOTE * sizeof(float) == PIECE * sizeof(T), "a note fills the padding of a row");

enum Wanted { OF_QUERY, OF_KEY, OF_VALUE, OF_BOTH };

// One head's two matrices on one side. The first ones of the two sides give the scores, and the second the slopes.
struct Side {
  Matrix first, second;

  template <int Height> ATEN_INLINE void start(T* tiles, int top, int end) const {
    first.start<Height>(tiles, top, end), second.start<Height>(tiles + Height * STRIDE, top, end);
  }
};

// The product of a result with its gradient, for the four threads that share the row.
ATEN_INLINE float product(const T* result, const T* grad, int width) {
  float sum = 0;
#pragma unroll
  for (int right = 0; right < WIDTH; right += 4 * PIECE) {
    const int at = right + threadIdx.x % 4 * PIECE;
    Piece<> a, b;
    if (at < width) a.load(result + at), b.load(grad + at);
#pragma unroll
    for (int i = 0; i < PIECE; ++i) sum += a[i] * b[i];
  }
  return warp_reduce(sum, Sum{}, 4);
}

// Each 32 threads own Height strips, and go through the other side's rows Step at a time.
template <Wanted What, int Height, int Step>
ATEN_INLINE void sweep(const T* query, const T* key, const T* value, const void* mask, const Problem& p, const Backward& b,
                       const Dropout& dropout, const Order& order) {
  constexpr bool OWNS_KEYS = What != OF_QUERY, HAS_SLOPES = What != OF_VALUE;
  constexpr bool HAS_VALUES = What == OF_VALUE || What == OF_BOTH;
  constexpr int ROWS = THREADS / 2 * Height;
  using Scores = Strips<Height, Step>;

  const int heads = OWNS_KEYS ? b.heads : 1;
  const Task task = order.task<OWNS_KEYS, ROWS>(p, heads);
  const int first_head = task.head, top = task.top;
  const Sequence<int> s(p, task.batch);
  const int rows = OWNS_KEYS ? s.keys : s.queries;
  if (top >= rows) return;
  const Band<int> band = OWNS_KEYS ? s.queries_seeing() : s.keys_seen();
  const int begin = band.begin(top), end = band.end(min(top + ROWS, rows) - 1);

  const auto queries = [&](int head) -> Side {
    return {{query + s.query_at(p.query, head), p.query, int(p.width)},
            {b.grad.first + s.query_at(b.grad.layout, head), b.grad.layout, int(p.value_width)}};
  };
  const Side keys = {{key + s.key_at(p.key, first_head), p.key, int(p.width)},
                     {value + s.key_at(p.value, first_head), p.value, int(p.value_width)}};
  extern __shared__ Vector<T> shared[];
  T* const tiles = reinterpret_cast<T*>(shared);
  const auto pair = [&](int turn) { return tiles + 2 * (ROWS + turn % 2u * Step) * STRIDE; };
  Side others = OWNS_KEYS ? queries(first_head) : keys;
  const float* notes = b.notes + NOTE * s.query_at(p.rows, first_head);
  const auto start_pair = [&](int turn, int first) {
    others.start<Step>(pair(turn), first, end);
    if (!OWNS_KEYS || threadIdx.x >= Step) return;
    const int at = first + threadIdx.x;
    const T* note = reinterpret_cast<const T*>(notes + NOTE * p.rows.row * at);
    start_copy(pair(turn) + threadIdx.x * STRIDE + WIDTH, note, at < end);
  };
  (OWNS_KEYS ? keys : queries(first_head)).template start<ROWS>(tiles, top, rows);
  if (begin < end) start_pair(0, begin);

  // A warp that sees none of a pair's rows only helps to copy them.
  const int strip = uniform(threadIdx.x / 32) * 16 * Height, warp_rows = warp_size() / 2 * Height;
  const int warp_top = top + strip / warp_rows * warp_rows;
  const auto row = [&](int r) { return min(top + strip + upper_row() + 8 * r, rows - 1); };
  T* const own = tiles + strip * STRIDE;

  float bases[2 * Height], along[2 * Height];
#pragma unroll
  for (int r = 0; r < 2 * Height && !OWNS_KEYS; ++r) {
    bases[r] = softmax_base(b.logsumexp[s.query_at(p.rows, first_head, row(r))]);
    const T* result = b.result.first + s.query_at(b.result.layout, first_head, row(r));
    along[r] = product(result, queries(first_head).second.row(row(r)), p.value_width);
  }

  // With no bias to add, a positive scale is left to the exponential, where it costs nothing.
  const bool biased = p.mask_kind != NO_MASK || !(float(p.scale) > 0);
  const float scale = biased ? 1 : float(p.scale), gain = dropout.gain();
  Strips<Height, WIDTH> sums = {}, value_sums = {};
  const auto add_pair = [&](const T* other, int head, int first) {
    const auto note = [&](int i, int which) {
      const T* padding = other + (left_column() + column(i)) * STRIDE + WIDTH;
      return load_vector<1>(reinterpret_cast<const float*>(padding) + which)[0];
    };
    uint64_t kept = 0;
    if (dropout.start) {
      kept = Scores::template kept<OWNS_KEYS>(dropout, [&](int at) {
        return OWNS_KEYS ? s.weight_at(head, first + at, top + strip) : s.weight_at(head, top + strip + at, first);
      });
    }
    Scores weights, slopes;
    weights.dot(own, other);
    const auto row_begin = [&](int r) { return band.begin(row(r)); };
    const auto row_end = [&](int r) { return band.end(row(r)); };
    if (biased) {
      const int64_t start = p.mask.at(s.batch, head), down = OWNS_KEYS ? p.mask.column : p.mask.row;
      const int64_t across = OWNS_KEYS ? p.mask.row : p.mask.column;
      weights.score(p, mask, [&](int r) { return start + row(r) * down; }, across, first, row_end);
    } else if (first + Step > band.end(top + strip)) {
      weights.template hide<false>(first, row_end);
    }
    if (first < band.begin(top + strip + 16 * Height - 1)) weights.template hide<true>(first, row_begin);
    if (HAS_SLOPES) slopes.dot(own + ROWS * STRIDE, other + Step * STRIDE);
    weights.each([&](float& x, int r, int i) {
      x = fast_exp2(fmaf(x, scale, OWNS_KEYS ? -note(i, 0) : -bases[r]) * float(M_LOG2E));
    });

    if constexpr (HAS_SLOPES) {
      if (dropout.start) slopes.drop(kept, gain);
      if (!OWNS_KEYS && first == begin) {
        float totals[2 * Height] = {}, products[2 * Height] = {};
        weights.each([&](float x, int r, int i) { totals[r] += x, products[r] += x * slopes(r, i); });
#pragma unroll
        for (int r = 0; r < 2 * Height; ++r) {
          const float total = warp_reduce(totals[r], Sum{}, 4), sum = warp_reduce(products[r], Sum{}, 4);
          if (row_end(r) <= first + Step) along[r] = total == 0 ? 0 : __fdividef(sum, total);
        }
      }
      slopes.each([&](float& x, int r, int i) { x = weights(r, i) * (x - (OWNS_KEYS ? note(i, 1) : along[r])); });
#pragma unroll
      for (int i = 0; i < Step / 16; ++i) sums.add_weighted(slopes, other, i);
    }
    if constexpr (HAS_VALUES) {
      if (dropout.start) weights.drop(kept);
#pragma unroll
      for (int i = 0; i < Step / 16; ++i) value_sums.add_weighted(weights, other + Step * STRIDE, i);
    }
  };
  for (int turn = 0, head = first_head, first = begin; begin < end && head < first_head + heads; ++turn) {
    const bool is_last = first + Step >= end;
    const int next_head = head + is_last, next = is_last ? begin : first + Step;
    if (OWNS_KEYS && is_last) others = queries(next_head), notes += NOTE * p.rows.head;
    await_copies();
    if (next_head < first_head + heads) start_pair(turn + 1, next);
    if (warp_top < rows && first < band.end(warp_top + warp_rows - 1) && first + Step > band.begin(warp_top)) {
      add_pair(pair(turn), OWNS_KEYS ? head : first_head, first);
    }
    head = next_head, first = next;
  }

  // The gradients take the place of the block's own rows.
  await_copies();
  const auto store = [&](Strips<Height, WIDTH>& found, T* through, const Operand& to, int width, float factor) {
    T* const matrix = to.first + (OWNS_KEYS ? s.key_at(to.layout, first_head) : s.query_at(to.layout, first_head));
    found.store(through, rows - top - strip, width, [&](int) { return factor; },
                [&](int at) { return matrix + (top + strip + at) * to.layout.row; });
  };
  if (HAS_SLOPES) store(sums, own, OWNS_KEYS ? b.of_key : b.of_query, p.width, float(p.scale));
  if (HAS_VALUES) store(value_sums, own + ROWS * STRIDE, b.of_value, p.value_width, gain);
#pragma unroll
  for (int r = 0; r < 2 * Height && !OWNS_KEYS; ++r) {
    if (left_column() > 0 || top + strip + upper_row() + 8 * r >= rows) continue;
    store_vector<NOTE>(b.notes + NOTE * s.query_at(p.rows, first_head, row(r)), {{bases[r], along[r]}});
  }
}

#define KERNEL(name) \
  extern "C" __global__ void __launch_bounds__(THREADS, 256 / THREADS) name(INPUTS, Backward b, Dropout dropout, Order order)

KERNEL(of_queries) { sweep<OF_QUERY, QUERY_STRIPS, KEY_STEP>(query, key, value, mask, p, b, dropout, order); }

KERNEL(of_keys) {
#if APART
  if (blockIdx.y == 0) sweep<OF_KEY, KEY_STRIPS, QUERY_STEP>(query, key, value, mask, p, b, dropout, order);
  else sweep<OF_VALUE, KEY_STRIPS, QUERY_STEP>(query, key, value, mask, p, b, dropout, order);
#else
  sweep<OF_BOTH, KEY_STRIPS, QUERY_STEP>(query, key, value, mask, p, b, dropout, order);
#endif
}
