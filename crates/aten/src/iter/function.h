// The frame around the GPU's scalar functions, which `function.rs` fills in. M is the type that
// arithmetic is done in: bool, an integer, float or double.
#pragma once

#include "aten/common.h"

namespace aten::scalar {

// Integers wrap around, which C++ promises only of unsigned ones.
template <class M>
using Wrapping = Conditional<is_integral<M>, Conditional<sizeof(M) == 8, uint64_t, uint32_t>, M>;

#define FUNCTION template <class M> ATEN_INLINE
DEFINITIONS
#undef FUNCTION

}  // namespace aten::scalar
