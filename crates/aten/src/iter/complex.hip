// Every element-wise op on complex numbers whose parts are T. OP names a function in function.h, which
// takes INPUTS operands and then PARAMETERS numbers.
#include "aten/complex.h"
#include "function.h"

using namespace aten;

enum Signature { Arithmetic, Floating, Division, Predicate, Selection };

using Number = Complex<T>;

struct Constant {
  uint64_t words[2];
};

struct Arguments {
  int64_t count;
  const char* inputs[OPERANDS - 1];
  Constant constants[OPERANDS - 1], parameters[MOST_PARAMETERS];
  uint8_t dtypes[OPERANDS], is_pair[OPERANDS];

  ATEN_INLINE bool holds_numbers(int operand) const {
    return is_pair[operand] && dtypes[operand] == (is_same<T, float> ? ATEN_FLOAT : ATEN_DOUBLE);
  }

  ATEN_INLINE Number load(int input, int64_t bytes) const {
    if (inputs[input] == nullptr) return bit_cast<Number>(constants[input]);
    const char* element = inputs[input] + bytes;
    if (holds_numbers(input + 1)) return *reinterpret_cast<const Number*>(element);
    const int dtype = dtypes[input + 1];
    return {load_as<T>(element, dtype), is_pair[input + 1] ? load_as<T>(element, dtype, 1) : T(0)};
  }
};

// Collects the operands, one in each recursion, and calls the op.
template <class... Operands>
ATEN_INLINE Number evaluate(const Arguments& args, Array<int64_t, OPERANDS> at, Operands... operands) {
  constexpr int I = sizeof...(Operands);
  if constexpr (I == 0 && SIGNATURE == Selection) {
    const bool condition = args.inputs[0] == nullptr ? args.constants[0].words[0] != 0 : args.inputs[0][at[1]] != 0;
    return evaluate(args, at, operands..., condition);
  } else if constexpr (I < INPUTS) {
    return evaluate(args, at, operands..., args.load(I, at[I + 1]));
  } else if constexpr (I < INPUTS + PARAMETERS) {
    return evaluate(args, at, operands..., bit_cast<Number>(args.parameters[I - INPUTS]));
  } else {
    return Number(scalar::OP(operands...));
  }
}

extern "C" __global__ __launch_bounds__(THREADS) void pointwise(char* out, Arguments args, Offsets<OPERANDS> offsets) {
  for (int64_t position = thread_index(); position < args.count; position += thread_count()) {
    const Array<int64_t, OPERANDS> at = offsets.at(position);
    const Number result = evaluate(args, at);
    if (args.holds_numbers(0)) {
      *reinterpret_cast<Number*>(out + at[0]) = result;
    } else {
      store_as(out + at[0], args.dtypes[0], result.re);
      if (args.is_pair[0]) store_as(out + at[0], args.dtypes[0], result.im, 1);
    }
  }
}
