// The groups that a launch makes, and the type that stands for any group.
#pragma once

#include <hip/hip_runtime.h>

namespace cooperative_groups {

namespace details {

using hip_emulated::Reason;
using hip_emulated::Site;
// One bit for each lane of a warp.
using Lanes = unsigned long long;

constexpr Lanes first_lanes(unsigned count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

// The lanes of the caller's tile of this size, or none if the tile spans several warps.
inline Lanes tile_lanes(unsigned size) {
  return size > unsigned(warpSize) ? 0 : first_lanes(size) << (__lane_id() & ~(size - 1));
}

inline void sync_tile(unsigned size, Site site) {
  if (const Lanes lanes = tile_lanes(size)) return __syncwarp(lanes, site);
  hip_emulated::stop(Reason::TileShuffle, site, 0, size);
}

// Reaches what the groups keep from their users.
struct Access {
  template <class Group, class... A> static Group make(A... arguments) { return Group(arguments...); }
  template <class Group> static Lanes lanes(const Group& group) { return group.lanes_; }
  template <class Group> static bool is_coalesced(const Group& group) {
    return group.kind_ == Group::Kind::Coalesced;
  }
  template <class Group> static bool is_grid(const Group& group) {
    return group.kind_ == Group::Kind::Grid;
  }
};

}  // namespace details

class thread_group {
 public:
  unsigned long long num_threads() const { return size_; }
  unsigned long long size() const { return size_; }
  unsigned long long thread_rank() const { return rank_; }
  bool is_valid() const { return kind_ != Kind::Grid || hip_emulated::current->cooperative; }

  void sync(HIP_RT_SITE) const {
    switch (kind_) {
      case Kind::Coalesced: return __syncwarp(lanes_, site);
      case Kind::Tile: return details::sync_tile(size_, site);
      case Kind::Block: return __syncthreads(site);
      case Kind::Grid: hip_emulated::stop(details::Reason::GridBarrier, site);
    }
  }

 protected:
  friend details::Access;
  enum class Kind { Coalesced, Tile, Block, Grid };

  thread_group(Kind kind, unsigned long long size, unsigned long long rank, details::Lanes lanes = 0)
      : kind_(kind), size_(size), rank_(rank), lanes_(lanes) {}
  // The caller's tile of this size.
  explicit thread_group(unsigned size)
      : thread_group(Kind::Tile, size, hip_emulated::thread_rank() & (size - 1),
                     details::tile_lanes(size)) {}

  Kind kind_;
  unsigned long long size_, rank_;
  // Set for a group within one warp.
  details::Lanes lanes_;
};

class thread_block : public thread_group {
 public:
  static dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  static dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
  static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned size() { return num_threads(); }
  static unsigned thread_rank() { return hip_emulated::thread_rank(); }
  static void sync(HIP_RT_SITE) { __syncthreads(site); }

 private:
  friend details::Access;
  thread_block() : thread_group(Kind::Block, size(), thread_rank()) {}
};

// Its `sync` needs a cooperative launch.
class grid_group : public thread_group {
 public:
  static dim3 block_index() { return thread_block::group_index(); }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_threads() {
    return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
  static dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
  }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }

 private:
  friend details::Access;
  grid_group() : thread_group(Kind::Grid, size(), thread_rank()) {}
};

// Where a GPU's tiles of several warps meet. Here they need no memory.
template <unsigned MaxBlockSize = 1024> struct block_tile_memory {};

inline thread_block this_thread_block() { return details::Access::make<thread_block>(); }
template <unsigned MaxBlockSize> thread_block this_thread_block(block_tile_memory<MaxBlockSize>&) {
  return this_thread_block();
}
inline grid_group this_grid() { return details::Access::make<grid_group>(); }

template <class Group> void sync(const Group& group, HIP_RT_SITE) { group.sync(site); }
template <class Group> void synchronize(const Group& group, HIP_RT_SITE) { group.sync(site); }
template <class Group> auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> auto group_size(const Group& group) { return group.size(); }

}  // namespace cooperative_groups
