// Copies a batch of matrices whose source is packed down the columns and whose output is packed
// along the rows. A block moves one square tile at a time.
#include "aten/common.h"

using namespace aten;

struct Shape {
  int64_t rows, columns;
  // The bytes between the output's rows, and between the source's columns.
  int64_t out_step, source_step;
  int64_t tiles;
};

// One matrix, from a tile's corner on.
struct Corner {
  char* out;
  const char* source;
  int64_t rows, columns, out_step, source_step;

  ATEN_INLINE T* to(int row, int column) const { return reinterpret_cast<T*>(out + row * out_step) + column; }
  ATEN_INLINE const T* from(int row, int column) const {
    return reinterpret_cast<const T*>(source + column * source_step) + row;
  }
  ATEN_INLINE bool has(int row, int column) const { return row < rows && column < columns; }
};

#if VECTORS

constexpr int V = lanes<T> < MOST_LANES ? lanes<T> : MOST_LANES, tile = TILE_VECTORS * V;
static_assert(TILE_VECTORS == 16 && THREADS == 256, "the threads take 16 x 16 squares");

// Each thread turns V x V elements over in its registers. 32 threads take 4 x 8 such squares, so
// that both their loads and their stores fill whole sectors.
ATEN_INLINE void copy_tile(const Corner& corner) {
  const int group = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = (group % 4 * 4 + lane / 8) * V, column = (group / 4 * 8 + lane % 8) * V;
  if (!corner.has(row, column)) return;
  Vector<T, V> columns[V];
#pragma unroll
  for (int j = 0; j < V; ++j) columns[j] = load_vector<V>(corner.from(row, column + j));
#pragma unroll
  for (int i = 0; i < V; ++i) {
    Vector<T, V> values;
#pragma unroll
    for (int j = 0; j < V; ++j) values[j] = columns[j][i];
    store_vector(corner.to(row + i, column), values);
  }
}

#else

constexpr int tile = TILE_ELEMENTS;
static_assert(THREADS == 4 * tile, "the threads take four lines at a time");

ATEN_INLINE void copy_tile(const Corner& corner) {
  // The padding puts the elements of a column in different banks.
  __shared__ T staged[tile][tile + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];
  const int x = threadIdx.x % tile, y = threadIdx.x / tile;
  T values[tile / 4] = {};
#pragma unroll
  for (int i = 0; i < tile / 4; ++i) {
    if (corner.has(x, y + 4 * i)) values[i] = *corner.from(x, y + 4 * i);
  }
#pragma unroll
  for (int i = 0; i < tile / 4; ++i) staged[x][y + 4 * i] = values[i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < tile / 4; ++i) {
    if (corner.has(y + 4 * i, x)) *corner.to(y + 4 * i, x) = staged[y + 4 * i][x];
  }
  __syncthreads();
}

#endif

// Tiles are numbered down a band of `height` tiles first, then along it. So the blocks that run
// together cover a patch, and both their reads and their writes come in long stretches.
extern "C" __global__ __launch_bounds__(THREADS) void transpose(char* out, const char* source, Shape shape,
                                                                Divider height, Divider along, Divider bands,
                                                                Offsets<OPERANDS> batch) {
  for (int64_t index = blockIdx.x; index < shape.tiles; index += gridDim.x) {
    const int64_t strip = height.div(index), band = along.div(strip), left = along.mod(strip) * tile;
    const int64_t top = (bands.mod(band) * height.divisor + height.mod(index)) * tile;
    const Array<int64_t, OPERANDS> at = batch.at(bands.div(band));
    copy_tile({out + at[0] + top * shape.out_step + left * sizeof(T),
               source + at[1] + left * shape.source_step + top * sizeof(T), shape.rows - top,
               shape.columns - left, shape.out_step, shape.source_step});
  }
}
