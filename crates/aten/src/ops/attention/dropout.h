// Which weights are dropped. As in PyTorch's memory-efficient kernel, the weight with the row-major
// number n takes word n of the first subsequence.
#pragma once

#include "aten/group.h"
#include "philox/philox.h"

struct Dropout {
  // Null if none is.
  const philox::Start* start;
  double chance;

  // The factor of the weights that are kept.
  ATEN_INLINE Acc gain() const { return start == nullptr || chance == 1 ? 1 : 1 / Acc(1 - chance); }

  ATEN_INLINE Acc factor(uint64_t number) const {
    if (start == nullptr) return 1;
    return four_kept(*start, number / 4) >> number % 4 & 1 ? gain() : 0;
  }

  // A bit for each of Count weights from `number`, which is set if it is kept. Higher bits mean nothing.
  template <int Count> ATEN_INLINE uint32_t kept(uint64_t number) const {
    const philox::Start from = *start;
    uint64_t bits = number % 4 > 0 ? four_kept(from, (number + Count) / 4) : 0;
#pragma unroll 2
    for (int i = Count / 4 - 1; i >= 0; --i) bits = bits << 4 | four_kept(from, number / 4 + i);
    return bits >> number % 4;
  }

  ATEN_INLINE uint32_t four_kept(const philox::Start& from, uint64_t block) const {
    const philox::Block words = from(0, block);
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) bits |= philox::unit(words.word[i]) > float(chance) ? 1 << i : 0;
    return bits;
  }
};
