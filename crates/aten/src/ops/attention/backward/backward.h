// What the kernels of the backward pass take besides the problem.
#pragma once

#include "problem.h"

struct Operand {
  T* first;
  Layout layout;
};

// As in gpu.rs.
struct Backward {
  Operand result, grad, of_query, of_key, of_value;
  const Acc* logsumexp;
  // NOTE numbers for each query: what to subtract from its scores, and then the product of its result with
  // that result's gradient.
  Acc* notes;
  // How many neighbouring heads add to one gradient of a key.
  int64_t heads;
};
