// What a group computes or copies together.
#pragma once

#include <hip/detail/groups/tile.h>

namespace cooperative_groups {

// Unlike the standard library's, `less` and `greater` give one of their operands.
#define HIP_RT_OPERATOR(name, result)               \
  template <class T> struct name {                  \
    T operator()(T a, T b) const { return result; } \
  };
HIP_RT_OPERATOR(plus, a + b)
HIP_RT_OPERATOR(less, b < a ? b : a)
HIP_RT_OPERATOR(greater, a < b ? b : a)
HIP_RT_OPERATOR(bit_and, a & b)
HIP_RT_OPERATOR(bit_or, a | b)
HIP_RT_OPERATOR(bit_xor, a ^ b)
#undef HIP_RT_OPERATOR

template <class Group, class T, class Op = plus<T>>
auto inclusive_scan(const Group& group, T value, Op op = {}, HIP_RT_SITE) {
  auto total = static_cast<decltype(op(value, value))>(value);
  for (unsigned step = 1; step < group.size(); step *= 2) {
    auto before = group.shfl_up(total, step, site);
    if (group.thread_rank() >= step) total = op(before, total);
  }
  return total;
}

// The first thread gets zero, whatever the operator.
template <class Group, class T, class Op = plus<T>>
auto exclusive_scan(const Group& group, T value, Op op = {}, HIP_RT_SITE) {
  const auto before = group.shfl_up(cooperative_groups::inclusive_scan(group, value, op, site), 1, site);
  return group.thread_rank() == 0 ? decltype(before){} : before;
}

template <class T, class Op> auto reduce(const coalesced_group& group, T value, Op op, HIP_RT_SITE) {
  return group.shfl(cooperative_groups::inclusive_scan(group, value, op, site), group.size() - 1, site);
}

template <unsigned Size, class T, class Op>
auto reduce(const thread_block_tile<Size>& tile, T value, Op op, HIP_RT_SITE) {
  auto total = static_cast<decltype(op(value, value))>(value);
  for (unsigned step = Size / 2; step > 0; step /= 2) {
    auto other = tile.shfl_xor(total, step, site);
    // Both threads of a pair give the operands in one order, so that all get the same bits.
    total = tile.thread_rank() & step ? op(other, total) : op(total, other);
  }
  return total;
}

template <class Group, class Function, class... A>
void invoke_one(const Group& group, Function&& function, A&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<A&&>(arguments)...);
}

// Each thread copies its share at once, so the whole is there only after `wait`.
template <class Group, class T>
void memcpy_async(const Group& group, T* to, const T* from, size_t bytes) {
  const size_t share = (bytes + group.size() - 1) / group.size(), start = share * group.thread_rank();
  if (start >= bytes) return;
  memcpy(reinterpret_cast<char*>(to) + start, reinterpret_cast<const char*>(from) + start,
         share < bytes - start ? share : bytes - start);
}
template <class Group, class T>
void memcpy_async(const Group& group, T* to, size_t to_count, const T* from, size_t from_count) {
  const size_t count = to_count < from_count ? to_count : from_count;
  cooperative_groups::memcpy_async(group, to, from, count * sizeof(T));
}

template <class Group> void wait(const Group& group, HIP_RT_SITE) { group.sync(site); }
template <unsigned Stages, class Group> void wait_prior(const Group& group, HIP_RT_SITE) {
  group.sync(site);
}

}  // namespace cooperative_groups
