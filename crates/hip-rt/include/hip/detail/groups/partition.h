// Splits a group into smaller ones.
#pragma once

#include <hip/detail/groups/tile.h>

namespace cooperative_groups {

namespace details {

// Fails the kernel, as an assertion at the caller's line would.
inline void require(bool holds, const char* condition, Site site) {
  if (!holds) hip_emulated::fail(Reason::Assert, site, uintptr_t(condition));
}

inline void check_tile_size(unsigned size, Site site) {
  require(size > 0 && size <= 1024 && (size & (size - 1)) == 0,
          "a tile's size is a power of two, up to 1024", site);
}

// The caller's run of `size` ranks, in a group within one warp.
inline coalesced_group run_of(const thread_group& parent, unsigned size) {
  const unsigned index = parent.thread_rank() / size, count = (parent.size() + size - 1) / size;
  Lanes lanes = 0, left = Access::lanes(parent);
  for (unsigned rank = 0; left; left &= left - 1, ++rank) {
    if (rank / size == index) lanes |= left & -left;
  }
  return Access::make<coalesced_group>(lanes, index, count);
}

inline Lanes lanes_to_split(const thread_group& parent, Site site) {
  require(Access::lanes(parent) != 0, "the group to split is within one warp", site);
  return Access::lanes(parent);
}

}  // namespace details

template <unsigned Size, class Parent = thread_block>
thread_block_tile<Size, Parent> tiled_partition(const thread_block& parent) {
  return details::Access::make<thread_block_tile<Size, Parent>>(parent.thread_rank(), parent.size());
}

template <unsigned Size, unsigned ParentSize, class Grandparent>
auto tiled_partition(const thread_block_tile<ParentSize, Grandparent>& parent) {
  static_assert(Size <= ParentSize, "a tile is no larger than its parent");
  using Tile = thread_block_tile<Size, thread_block_tile<ParentSize, Grandparent>>;
  return details::Access::make<Tile>(parent.thread_rank(), ParentSize);
}

inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size, HIP_RT_SITE) {
  details::check_tile_size(size, site);
  return details::run_of(parent, size);
}

inline thread_group tiled_partition(const thread_group& parent, unsigned size, HIP_RT_SITE) {
  details::check_tile_size(size, site);
  details::require(!details::Access::is_grid(parent), "the group to split is within one block", site);
  if (details::Access::is_coalesced(parent)) return details::run_of(parent, size);
  return size < parent.size() ? details::Access::make<thread_group>(size) : parent;
}

// The parts are ranked by their first lanes.
template <class Group, class Label>
coalesced_group labeled_partition(const Group& parent, Label label, HIP_RT_SITE) {
  const details::Lanes all = details::lanes_to_split(parent, site);
  details::Lanes lanes = 0;
  unsigned index = 0, count = 0;
  // Each round settles the lanes that have the label of the first one left.
  for (details::Lanes left = __ballot_sync(all, 1, site); left; ++count) {
    const Label other = hip_emulated::shuffle(all, label, __builtin_ctzll(left), site);
    const bool equal = __builtin_memcmp(&other, &label, sizeof label) == 0;
    const details::Lanes same = __ballot_sync(all, equal, site);
    if (equal) lanes = same, index = count;
    left &= ~(same | (left & -left));
  }
  return details::Access::make<coalesced_group>(lanes, index, count);
}

// If there are two parts, the one for `false` is the first.
template <class Group> coalesced_group binary_partition(const Group& parent, bool predicate, HIP_RT_SITE) {
  const details::Lanes all = details::lanes_to_split(parent, site);
  const details::Lanes yes = __ballot_sync(all, predicate, site);
  const details::Lanes no = __ballot_sync(all, !predicate, site);
  const bool split = yes && no;
  return details::Access::make<coalesced_group>(predicate ? yes : no, unsigned(split && predicate),
                                               1u + split);
}

}  // namespace cooperative_groups
