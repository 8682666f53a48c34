// The operands that the vendor's library wants for attention with a mask.
#include "aten/common.h"

// Turns bools into terms of the scores. The offsets are each term's bool and its column, which may be past the keys.
extern "C" __global__ void terms(T* out, const uint8_t* mask, int64_t count, int64_t keys, aten::Offsets<2> offsets) {
  for (int64_t at = aten::thread_index(); at < count; at += aten::thread_count()) {
    const auto place = offsets.at(at);
    out[at] = T(int64_t(place[1]) < keys && mask[place[0]] ? 0.0f : -INFINITY);
  }
}

// All scores of a query that sees no key are minus infinity, so any finite number gives it weights of zero.
extern "C" __global__ void make_finite(float* out, const float* logsumexp, int64_t count) {
  for (int64_t at = aten::thread_index(); at < count; at += aten::thread_count()) {
    out[at] = logsumexp[at] == -INFINITY ? 0.0f : logsumexp[at];
  }
}
