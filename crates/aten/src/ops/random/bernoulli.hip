// Bernoulli draws with a chance for each element. Four neighbours share a block.
#include "aten/common.h"
#include "c10/fault.h"
#include "philox/philox.h"

using Chance = aten::Conditional<aten::is_same<T, double>, double, float>;

// `packed` says that both tensors are aligned runs of `T`, so `offsets` can be passed over.
extern "C" __global__ void bernoulli(T* out, const void* p, int p_dtype, int64_t count, aten::Offsets<2> offsets,
                                     int packed, philox::Reservation reserved, c10::Fault* fault) {
  const philox::Start start = reserved.start();
  for (int64_t first = 4 * aten::thread_index(); first < count; first += 4 * aten::thread_count()) {
    const philox::Block words = start(first / 4);
    int64_t bad = -1;
    const auto draw = [&](int i, Chance chance) {
      if (!(chance >= 0 && chance <= 1)) bad = first + i;
      return aten::convert<T>(philox::unit(words.word[i]) <= chance);
    };
    if (packed && first + 4 <= count) {
      auto values = aten::load_vector<4>(static_cast<const T*>(p) + first);
#pragma unroll
      for (int i = 0; i < 4; ++i) values[i] = draw(i, aten::convert<Chance>(values[i]));
      aten::store_vector(out + first, values);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i >= count) break;
        const auto at = offsets.at(first + i);
        out[at[0]] = draw(i, aten::load_as<Chance>(p, p_dtype, at[1]));
      }
    }
    if (bad >= 0) c10::report(fault, "bernoulli: p must be from 0 to 1, and element {} is not", bad);
  }
}
