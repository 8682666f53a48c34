// One sample from each row: the index of the highest weight / exponential. The draws are those of
// `exponential_` on the whole tensor, but only weights above zero compute theirs.
#include "aten/collective.h"
#include "philox/philox.h"
#include "random/weights.h"

struct Leader {
  Real score;
  int column;
};
static_assert(sizeof(Leader) <= 8 * LEADER_WORDS, "race.rs allocates the leaders");

// The leader of weights that are all zero.
#define NOBODY (Leader{-1, 0})

struct Ahead {
  ATEN_INLINE Leader operator()(Leader a, Leader b) const {
    return a.score > b.score || (a.score == b.score && a.column < b.column) ? a : b;
  }
};

ATEN_INLINE void declare(int64_t* out, uint32_t row, Leader winner, c10::Fault* fault) {
  if (winner.score < 0) report_zeros(fault, row);
  out[row] = winner.column;
}

// A block takes one heat: a stretch of `length` columns. With one heat to a row, it is the final.
extern "C" __global__ void __launch_bounds__(HEAT_THREADS)
    heats(int64_t* out, Leader* leaders, const T* weights, uint32_t rows, uint32_t columns, uint32_t per_row,
          uint32_t length, aten::Divider threads, philox::Reservation reserved, c10::Fault* fault) {
  using Exponential = philox::Exponential<T>;
  constexpr int at_once = 4;
  aten::await_previous_kernel();
  const philox::Start start = reserved.start();
  for (uint32_t heat = blockIdx.x; heat < rows * per_row; heat += gridDim.x) {
    const uint32_t row = heat / per_row, begin = heat % per_row * length, end = min(begin + length, columns);
    Leader leader = NOBODY;
    for (uint32_t first = begin + threadIdx.x; first < end; first += at_once * blockDim.x) {
      Real loaded[at_once];
#pragma unroll
      for (uint32_t i = 0, column = first; i < at_once; ++i, column += blockDim.x) {
        loaded[i] = column < end ? Real(weights[row * columns + column]) : 0;
      }
#pragma unroll
      for (uint32_t i = 0, column = first; i < at_once; ++i, column += blockDim.x) {
        if (loaded[i] == 0) continue;
        if (!is_weight(loaded[i])) report_weight(fault, row, column);
        const uint32_t at = row * columns + column, turn = threads.div(at);
        const philox::Block words = start(threads.mod(at), turn / Exponential::lanes);
        const T time = philox::lane_of(Exponential(-1, 0), words, turn % Exponential::lanes);
        leader = Ahead{}({Real(T(loaded[i] / Real(time))), int(column)}, leader);
      }
    }
    leader = aten::block_reduce(leader, Ahead{}, NOBODY);
    if (threadIdx.x > 0) continue;
    if (per_row == 1) declare(out, row, leader, fault);
    else leaders[heat] = leader;
  }
}

// A block to each row.
extern "C" __global__ void finals(int64_t* out, const Leader* leaders, uint32_t per_row, c10::Fault* fault) {
  aten::await_previous_kernel();
  Leader leader = NOBODY;
  for (uint32_t heat = threadIdx.x; heat < per_row; heat += blockDim.x) {
    leader = Ahead{}(leaders[blockIdx.x * per_row + heat], leader);
  }
  leader = aten::block_reduce(leader, Ahead{}, NOBODY);
  if (threadIdx.x == 0) declare(out, blockIdx.x, leader, fault);
}

// Only checks the weights, for a race that is run with other ops. A block to each row.
extern "C" __global__ void check(const T* weights, int64_t rows, int64_t columns, c10::Fault* fault) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    int any = 0;
#pragma unroll 4
    for (int64_t column = threadIdx.x; column < columns; column += blockDim.x) {
      const Real weight = weights[row * columns + column];
      if (!is_weight(weight)) report_weight(fault, row, column);
      any |= weight != 0;
    }
    if (!aten::block_reduce(any, aten::Max{}, 0) && threadIdx.x == 0) report_zeros(fault, row);
  }
}
