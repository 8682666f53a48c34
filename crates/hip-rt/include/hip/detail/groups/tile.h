// The groups whose threads can shuffle and vote.
#pragma once

#include <hip/detail/groups/group.h>

namespace cooperative_groups {

namespace details {

// Shuffles and votes, by rank. `Group::exchange` gives the eight bytes that some rank offers.
template <class Group, class Mask> class Collectives : public thread_group {
 public:
  template <class T> T shfl(T value, unsigned rank, HIP_RT_SITE) const {
    static_assert(__is_trivially_copyable(T) || sizeof(T) <= 8, "a shuffle copies a value's bytes");
    char* const bytes = reinterpret_cast<char*>(__builtin_addressof(value));
    for (size_t at = 0; at < sizeof value; at += 8) {
      const size_t count = sizeof value - at < 8 ? sizeof value - at : 8;
      unsigned long long bits = 0;
      __builtin_memcpy(&bits, bytes + at, count);
      bits = static_cast<const Group*>(this)->exchange(bits, rank % unsigned(size_), site);
      __builtin_memcpy(bytes + at, &bits, count);
    }
    return value;
  }
  template <class T> T shfl_up(T value, unsigned delta, HIP_RT_SITE) const {
    return shfl(value, delta <= rank_ ? rank_ - delta : rank_, site);
  }
  template <class T> T shfl_down(T value, unsigned delta, HIP_RT_SITE) const {
    return shfl(value, rank_ + delta < size_ ? rank_ + delta : rank_, site);
  }
  template <class T> T shfl_xor(T value, unsigned bits, HIP_RT_SITE) const {
    return shfl(value, (rank_ ^ bits) < size_ ? rank_ ^ bits : rank_, site);
  }

  int any(int predicate, HIP_RT_SITE) const {
    return lanes_ ? __any_sync(lanes_, predicate, site) : joined(predicate != 0, site);
  }
  int all(int predicate, HIP_RT_SITE) const { return !any(!predicate, site); }

  // These give a bit for each rank.
  Mask ballot(int predicate, HIP_RT_SITE) const {
    static_assert(Group::max_size <= 64, "a mask has no room for a tile of more than 64 threads");
    if (!lanes_) return joined(Lanes(predicate != 0) << rank_, site);
    const Lanes votes = __ballot_sync(lanes_, predicate, site);
    Mask ranks = 0, rank = 1;
    for (Lanes left = lanes_; left; left &= left - 1, rank <<= 1) {
      if (votes & left & -left) ranks |= rank;
    }
    return ranks;
  }
  template <class T> Mask match_any(T value, HIP_RT_SITE) const {
    Mask same = 0;
    // Each round settles the ranks that have the value of the first one left.
    for (Mask left = ballot(1, site); left;) {
      const T other = shfl(value, __builtin_ctzll(left), site);
      const bool equal = __builtin_memcmp(&other, &value, sizeof value) == 0;
      const Mask ranks = ballot(equal, site);
      if (equal) same = ranks;
      left &= ~(ranks | (left & -left));
    }
    return same;
  }
  template <class T> Mask match_all(T value, int& predicate, HIP_RT_SITE) const {
    const Mask same = match_any(value, site);
    predicate = same == ballot(1, site);
    return predicate ? same : 0;
  }

  unsigned meta_group_rank() const { return meta_rank_; }
  unsigned meta_group_size() const { return meta_size_; }

 protected:
  template <class... A>
  Collectives(unsigned meta_rank, unsigned meta_size, A... group)
      : thread_group(group...), meta_rank_(meta_rank), meta_size_(meta_size) {}

 private:
  // The bits that any thread of a tile of several warps has set.
  Lanes joined(Lanes bits, Site site) const {
    return hip_emulated::stop(Reason::TileUnion, site, bits, size_);
  }

  unsigned meta_rank_, meta_size_;
};

template <bool Wide> struct MaskOf { using type = unsigned; };
template <> struct MaskOf<true> { using type = Lanes; };

}  // namespace details

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size>
class thread_block_tile<Size, void>
    : public details::Collectives<thread_block_tile<Size>, typename details::MaskOf<(Size > 32)>::type> {
  static_assert(Size > 0 && Size <= 1024 && (Size & (Size - 1)) == 0,
                "a tile's size is a power of two, up to 1024");
  using Base = details::Collectives<thread_block_tile, typename details::MaskOf<(Size > 32)>::type>;

 public:
  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  static unsigned thread_rank() { return hip_emulated::thread_rank() & (Size - 1); }
  static void sync(HIP_RT_SITE) { details::sync_tile(Size, site); }

 protected:
  friend details::Access;
  thread_block_tile(unsigned parent_rank, unsigned parent_size)
      : Base(parent_rank / Size, (parent_size + Size - 1) / Size, Size) {}

 private:
  friend Base;
  static constexpr unsigned max_size = Size;

  unsigned long long exchange(unsigned long long bits, unsigned rank, details::Site site) const {
    const details::Lanes lanes = this->lanes_;
    if (!lanes) return hip_emulated::stop(details::Reason::TileShuffle, site, bits, Size, rank);
    return hip_emulated::shuffle(lanes, bits, __builtin_ctzll(lanes) + rank, site);
  }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size> {
  friend details::Access;
  thread_block_tile(unsigned parent_rank, unsigned parent_size)
      : thread_block_tile<Size>(parent_rank, parent_size) {}
};

// Any lanes of one warp, ranked in their order.
class coalesced_group : public details::Collectives<coalesced_group, details::Lanes> {
 public:
  unsigned num_threads() const { return size_; }
  unsigned size() const { return size_; }
  unsigned thread_rank() const { return rank_; }

 private:
  friend details::Access;
  friend Collectives;
  static constexpr unsigned max_size = 64;

  coalesced_group(details::Lanes lanes, unsigned meta_rank, unsigned meta_size)
      : Collectives(meta_rank, meta_size, Kind::Coalesced, __popcll(lanes),
                    __popcll(lanes & details::first_lanes(__lane_id())), lanes) {}

  unsigned long long exchange(unsigned long long bits, unsigned rank, details::Site site) const {
    details::Lanes from = lanes_;
    while (rank--) from &= from - 1;
    return hip_emulated::shuffle(lanes_, bits, __builtin_ctzll(from), site);
  }
};

inline coalesced_group coalesced_threads(HIP_RT_SITE) {
  return details::Access::make<coalesced_group>(__activemask(site), 0u, 1u);
}

inline thread_block_tile<1> this_thread() { return details::Access::make<thread_block_tile<1>>(0u, 1u); }

}  // namespace cooperative_groups
