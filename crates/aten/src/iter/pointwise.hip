// Every element-wise op. OP names a function in function.h, which takes INPUTS operands and then
// PARAMETERS numbers. One of PACKED, ROWS, PLANES and STRIDED picks the kernel, as `gpu.rs` explains.
//
// A thread issues all its loads before it uses any, so that they overlap. That is why it holds
// what it has loaded as plain words, and why past the end it repeats a load and takes no branch.
#include "aten/common.h"
#include "c10/fault.h"
#include "function.h"

using namespace aten;

enum Signature { Arithmetic, Floating, Division, Predicate, Selection };

static_assert(OPERANDS == 4, "the kernels spell out an output and three inputs");

using Out = Conditional<SIGNATURE == Predicate, bool, T>;
template <int I> using In = Conditional<SIGNATURE == Selection && I == 0, bool, T>;

// They are one parameter, since each further one costs the driver about 40 ns a launch.
struct Arguments {
  char* out;
  c10::Fault* fault;
  int64_t count;
  const char* inputs[OPERANDS - 1];
  uint64_t constants[OPERANDS - 1], parameters[MOST_PARAMETERS];
  uint8_t dtypes[OPERANDS], widths[OPERANDS];
  uint64_t gathered;

  // An op's only input is always a tensor.
  ATEN_INLINE bool is_tensor(int i) const { return INPUTS == 1 || inputs[i] != nullptr; }
  template <int I> ATEN_INLINE const In<I>* input(int64_t bytes) const {
    return reinterpret_cast<const In<I>*>(inputs[I] + bytes);
  }
};

// Runs the statements with I as the number of each input that is a tensor.
#define FOR_TENSOR(number, ...) \
  if (constexpr int I = number; I < INPUTS && args.is_tensor(I)) { __VA_ARGS__ }
#define FOR_EACH_TENSOR(...) FOR_TENSOR(0, __VA_ARGS__) FOR_TENSOR(1, __VA_ARGS__) FOR_TENSOR(2, __VA_ARGS__)

// One element of each input.
struct Elements {
  In<0> first;
  T second, third;

  template <int I> ATEN_INLINE In<I>& get() {
    if constexpr (I == 0) return first;
    else return I == 1 ? second : third;
  }
};

// Reports, as the thread ends, that it has met an integer divisor of zero.
struct ZeroCheck {
  c10::Fault* fault;
  bool failed;

  ATEN_INLINE ~ZeroCheck() {
    if constexpr (SIGNATURE == Division && is_integral<T>) {
      if (failed) c10::report(fault, "an integer was divided by zero");
    }
  }
};

// Collects the operands, one in each recursion, and calls the op.
template <class... Operands>
ATEN_INLINE Out evaluate(const Arguments& args, ZeroCheck& check, Elements elements, Operands... operands) {
  constexpr int I = sizeof...(Operands);
  if constexpr (I < INPUTS) {
    using Math = OpMath<In<I>>;
    const Math loaded = convert<Math>(elements.get<I>()), constant = bit_cast<Math>(args.constants[I]);
    Math next = args.is_tensor(I) ? loaded : constant;
    if constexpr (SIGNATURE == Division && I == 1 && is_integral<Math>) {
      check.failed |= next == 0;
      next += next == 0;
    }
    return evaluate(args, check, elements, operands..., next);
  } else if constexpr (I < INPUTS + PARAMETERS) {
    return evaluate(args, check, elements, operands..., bit_cast<OpMath<T>>(args.parameters[I - INPUTS]));
  } else {
    return convert<Out>(scalar::OP(operands...));
  }
}

#ifndef STRIDED

constexpr int V = lanes<T>;

// A vector of each input.
struct Vectors {
  Words<Vector<In<0>, V>> first;
  Words<Vector<T, V>> second, third;

  template <int I> ATEN_INLINE Words<Vector<In<I>, V>>& get() {
    if constexpr (I == 0) return first;
    else return I == 1 ? second : third;
  }
  template <int I> ATEN_INLINE void load(const In<I>* address) {
    get<I>() = *reinterpret_cast<const Words<Vector<In<I>, V>>*>(address);
  }
  template <int I> ATEN_INLINE In<I> lane(int k) { return bit_cast<Vector<In<I>, V>>(get<I>())[k]; }
};

#ifdef PACKED
#define OFFSETS
// A function of one 16-bit float computes for long on few bytes, and only more blocks hide that.
constexpr int blocks = INPUTS == 1 && is_reduced<T> ? 8 : 4;
#else
#define OFFSETS , Offsets<OPERANDS> offsets
constexpr int blocks = 4;
#endif

#ifdef PLANES
constexpr bool HAS_SHORT_ROWS = true;
#else
constexpr bool HAS_SHORT_ROWS = false;
#endif

extern "C" __global__ __launch_bounds__(THREADS, blocks) void pointwise(Arguments args OFFSETS) {
  await_previous_kernel();
  ZeroCheck check = {args.fault, false};
  const auto locate = [&](int64_t position) {
#ifdef PACKED
    const auto bytes = [=](int64_t width) { return position * width; };
    return Array<int64_t, OPERANDS>{{bytes(sizeof(Out)), bytes(sizeof(In<0>)), bytes(sizeof(T)), bytes(sizeof(T))}};
#else
    return offsets.at(position);
#endif
  };
  const int64_t whole = args.count & -int64_t(V);
  constexpr int64_t per_block = THREADS * VECTORS_PER_THREAD * V;

  for (int64_t first = blockIdx.x * per_block + threadIdx.x * V; first < whole; first += gridDim.x * per_block) {
    const auto position = [=](int u) { return first + u * THREADS * V < whole ? first + u * THREADS * V : first; };
    Vectors vectors[VECTORS_PER_THREAD] = {};
    Array<int64_t, OPERANDS> at[VECTORS_PER_THREAD];
#pragma unroll
    for (int u = 0; u < VECTORS_PER_THREAD; ++u) {
      at[u] = locate(position(u));
#ifdef PACKED
      FOR_EACH_TENSOR(vectors[u].load<I>(args.input<I>(at[u][I + 1]));)
#else
      FOR_EACH_TENSOR(if (!(args.gathered >> I & 1)) vectors[u].load<I>(args.input<I>(at[u][I + 1]));)
#endif
    }

#ifndef PACKED
    if (args.gathered != 0) {
#pragma unroll
      for (int u = 0; u < VECTORS_PER_THREAD; ++u) {
        // A row, or else a plane, is at least as long as a vector, so a vector reaches at most into the next.
        const int64_t width = offsets.axes[0].size.divisor, column = offsets.column(position(u));
#ifdef ROWS
        const int64_t left = width - column;
#else
        const int64_t left = (offsets.axes[1].size.divisor - offsets.row(position(u))) * width - column;
#endif
        const int split = left < V ? left : V;
        const Array<int64_t, OPERANDS> next = split < V ? locate(position(u) + split) : at[u];
        FOR_EACH_TENSOR(
          if (args.gathered >> I & 1) {
            Vector<In<I>, V> values;
            const char* address = args.inputs[I] + at[u][I + 1];
            const int64_t step = offsets.axes[0].steps[I + 1], to_next_row = offsets.axes[1].steps[I + 1] - width * step;
            int in_row = HAS_SHORT_ROWS ? width - column : V;
            _Pragma("unroll") for (int k = 0; k < V; ++k, address += step, --in_row) {
              if (HAS_SHORT_ROWS && in_row == 0) address += to_next_row, in_row = width;
              address = k > 0 && k == split ? args.inputs[I] + next[I + 1] : address;
              values[k] = *reinterpret_cast<const In<I>*>(address);
            }
            vectors[u].load<I>(values.values);
          }
        )
      }
    }
#endif

#pragma unroll
    for (int u = 0; u < VECTORS_PER_THREAD; ++u) {
      // A repeated vector is stored again, from inputs that were loaded before the first store.
      Vector<Out, V> results;
#pragma unroll
      for (int k = 0; k < V; ++k) {
        results[k] = evaluate(args, check, {vectors[u].lane<0>(k), vectors[u].lane<1>(k), vectors[u].lane<2>(k)});
      }
      store_vector(reinterpret_cast<Out*>(args.out + at[u][0]), results);
    }
  }

  if (blockIdx.x == 0 && whole + threadIdx.x < args.count) {
    const Array<int64_t, OPERANDS> at = locate(whole + threadIdx.x);
    Elements elements = {};
    FOR_EACH_TENSOR(elements.get<I>() = *args.input<I>(at[I + 1]);)
    *reinterpret_cast<Out*>(args.out + at[0]) = evaluate(args, check, elements);
  }
}

#else

constexpr int N = ELEMENTS_PER_THREAD;

template <class Word> ATEN_INLINE void load_all(uint64_t (&bits)[N], const char* data, const int64_t (&at)[N]) {
#pragma unroll
  for (int k = 0; k < N; ++k) bits[k] = *reinterpret_cast<const Word*>(data + at[k]);
}

template <class To> ATEN_INLINE To from_bits(uint64_t bits, int dtype) {
  switch (dtype) {
#define CASE(number, Stored) \
  case number: return convert<To>(bit_cast<Stored>(bits));
    ATEN_FOR_EACH_DTYPE(CASE)
  }
  return To();
}

extern "C" __global__ __launch_bounds__(THREADS, 4) void pointwise(Arguments args, Offsets<OPERANDS> offsets) {
  await_previous_kernel();
  ZeroCheck check = {args.fault, false};
  constexpr int64_t per_block = THREADS * N;
  for (int64_t first = blockIdx.x * per_block + threadIdx.x; first < args.count; first += gridDim.x * per_block) {
    int64_t at[4][N];
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const Array<int64_t, OPERANDS> found = offsets.at(first + k * THREADS < args.count ? first + k * THREADS : first);
      at[0][k] = found[0], at[1][k] = found[1], at[2][k] = found[2], at[3][k] = found[3];
    }
    uint64_t bits[3][N] = {};
    FOR_EACH_TENSOR(
      switch (args.widths[I + 1]) {
        case 1: load_all<uint8_t>(bits[I], args.inputs[I], at[I + 1]); break;
        case 2: load_all<uint16_t>(bits[I], args.inputs[I], at[I + 1]); break;
        case 4: load_all<uint32_t>(bits[I], args.inputs[I], at[I + 1]); break;
        default: load_all<uint64_t>(bits[I], args.inputs[I], at[I + 1]);
      }
    )

#ifdef IS_COPY
    if (args.dtypes[0] == args.dtypes[1]) {
#pragma unroll
      for (int k = 0; k < N; ++k) *reinterpret_cast<T*>(args.out + at[0][k]) = bit_cast<T>(bits[0][k]);
      continue;
    }
#endif
    // Unrolling the casts would take far longer to compile, so the elements queue up in registers.
#pragma unroll 1
    for (int k = 0; k < N && first + k * THREADS < args.count; ++k) {
      Elements elements = {};
      FOR_EACH_TENSOR(elements.get<I>() = from_bits<In<I>>(bits[I][0], args.dtypes[I + 1]);)
      store_as(args.out + at[0][0], args.dtypes[0], evaluate(args, check, elements));
#pragma unroll
      for (int j = 1; j < N; ++j) {
        at[0][j - 1] = at[0][j], bits[0][j - 1] = bits[0][j], bits[1][j - 1] = bits[1][j], bits[2][j - 1] = bits[2][j];
      }
    }
  }
}

#endif
