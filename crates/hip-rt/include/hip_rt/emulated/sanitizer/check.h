// The check of one access. It is here, and not in the runtime, so that it is quick in a debug build too.
#pragma once

#include "hip_rt/emulated/sanitizer/shadow.h"

// For a function that is called for every access, whatever the options of its source are.
#define HIP_RT_QUICK HIP_RT_UNCHECKED __attribute__((optimize("O2", "optimize-sibling-calls")))

namespace hip_emulated::sanitizer {

// Of the running thread.
HIP_RT_UNCHECKED __forceinline__ Word who(Kind kind) {
  return current->watch->block | Word(current->thread) << thread_shift | kind << kind_shift;
}

// How far another thread is: in the warp, in the block, in the launch, or beyond.
HIP_RT_UNCHECKED __forceinline__ unsigned distance(const Watch& watch, Word a, Word b) {
  const Word apart = (a ^ b) >> thread_shift;
  if (apart < 1024) return apart >> watch.warp_shift ? 2 : 1;
  return apart >> 10 & (lanes - 1) ? 4 : 3;
}

// True only if `earlier` happened before. The runtime knows of some more orders than this does.
template <bool Shared>
HIP_RT_UNCHECKED __forceinline__ bool is_before(const Watch& watch, const Access& earlier, Word me) {
  const Word apart = (earlier.who ^ me) >> thread_shift;
  if (apart < 1024) {
    const unsigned warp = (me >> thread_shift & 1023) >> watch.warp_shift;
    return earlier.time < watch.block_met || apart == 0 ||
           (apart >> watch.warp_shift == 0 && earlier.time < watch.warp_met[warp]);
  }
  return Shared || earlier.who < watch.ordered[earlier.who >> lane_shift & (lanes - 1)] ||
         (earlier.time < watch.grid_met && (apart >> 10 & (lanes - 1)) == 0);
}

// Each block has shared memory of its own, so another's write counts for nothing there.
template <bool Shared> HIP_RT_UNCHECKED __forceinline__ bool is_fresh(const Cell& cell, Word me) {
  return Shared ? (cell.write.who ^ me) >> lane_shift != 0 : cell.write.who == 0;
}

// Whether two threads may do these in any order, when neither is a plain write.
__forceinline__ bool commute(Kind a, Kind b) { return a == b || a > Update || b > Update; }

// Keeps a read that is not ordered with the cell's, if no thread as far from that has read yet.
HIP_RT_UNCHECKED __forceinline__ void add_reader(const Watch& watch, Cell& cell, Access first, Access access) {
  if (const unsigned far = distance(watch, first.who, access.who); far > first.distance()) {
    cell.other() = access;
    cell.read.who = (first.who & ~Word(7)) | far;
  }
}

template <bool Shared>
HIP_RT_UNCHECKED __forceinline__ void visit(Watch& watch, Page page, Cell& cell, Word at, const Query& query) {
  const Word me = query.access.who, size = Word(1) << page.shift();
  const Kind kind = query.access.kind();
  const Access read = cell.read;
  const auto is_clear = [&](const Access& earlier) HIP_RT_UNCHECKED __attribute__((always_inline)) {
    if (is_before<Shared>(watch, earlier, me)) return true;
    if (kind != Write && earlier.kind() != Write && commute(kind, earlier.kind())) return false;
    watch.conflict(&watch, &query, at, size, &earlier);
    return false;
  };
  if (kind == Write) {
    // Threads may all write one value and read it back, so after another's write the reads are let be.
    if (is_clear(cell.write)) {
      is_clear(cell.read);
      if (read.distance()) is_clear(cell.other());
    }
    cell = {query.access, {}};
    return;
  }
  if (!is_fresh<Shared>(cell, me)) {
    is_clear(cell.write);
  } else if (kind != Post) {
    watch.unwritten(&watch, &query, at, size);
  }
  // An access from before all others says only that there is a value.
  if (is_fresh<Shared>(cell, me)) cell.write = {(Shared ? watch.block : 0) | Write << kind_shift, 0, 0};
  if (is_clear(cell.read)) {
    const bool keeps = read.distance() && !is_before<Shared>(watch, cell.other(), me);
    cell.read = {me | (keeps ? read.distance() : 0), query.access.place, query.access.time};
  } else {
    add_reader(watch, cell, read, query.access);
  }
}

// Checks any access of a kernel's.
HIP_RT_UNCHECKED __attribute__((noinline)) inline void check_slowly(Word address, Word size, Kind kind,
                                                                    const void* place) {
  Watch& watch = *current->watch;
  const Word below = Word(__builtin_dwarf_cfa());
  if (address - below < Word(current->stack_top) - below) return;
  watch.listens |= kind > Write;

  const Query query = {address, size, {who(kind), unsigned(Word(place)), watch.time}, place};

  for (Word at = address, left = size; left;) {
    const Word offset = at & 4095, part = left < 4096 - offset ? left : 4096 - offset;
    const Page page = at >> 48 ? Page{} : watch.pages[at >> 12];
    const Word step = Word(1) << page.shift();
    if (offset + part > page.size() || (offset | part) & (step - 1) || step > 16) {
      for (const Range& range : watch.known) {
        if (address - range.start < range.size && size <= range.size - (address - range.start)) return;
      }
      if (watch.miss(&watch, &query)) continue;
      return;
    }
    Cell* cell = page.cells() + (offset >> page.shift());
    for (left -= part; at != address + size - left; at += step, ++cell) {
      page.is_shared() ? visit<true>(watch, page, *cell, at, query) : visit<false>(watch, page, *cell, at, query);
    }
  }
}

// As `check_slowly`, for a plain access of just one cell. It does what `visit` would unless there is doubt.
template <bool Shared, Kind kind>
HIP_RT_QUICK __attribute__((noinline)) void check_cell(Word address, Word size, Cell& cell, const void* place) {
  const Watch& watch = *current->watch;
  const Word me = who(kind);
  const Access access = {me, unsigned(Word(place)), watch.time}, read = cell.read;
  if (is_before<Shared>(watch, cell.write, me) && (kind == Write || !is_fresh<Shared>(cell, me))) {
    if (!is_before<Shared>(watch, read, me)) {
      if (kind == Read && read.kind() == Read) return add_reader(watch, cell, read, access);
    } else if (!read.distance() || is_before<Shared>(watch, cell.other(), me)) {
      if (kind == Write) cell.write = access;
      cell.read = kind == Write ? Access{} : access;
      return;
    }
  }
  check_slowly(address, size, kind, place);
}

// Checks a plain read or write of a kernel's, of up to 16 bytes. It settles the commonest cases itself.
template <unsigned Size, Kind kind> HIP_RT_UNCHECKED __forceinline__ void check(Word address, const void* place) {
  const Watch& watch = *current->watch;
  if (__builtin_expect(address & (0xffffull << 48 | (Size - 1)), 0)) return check_slowly(address, Size, kind, place);
  const Page page = watch.pages[address >> 12];
  const unsigned offset = address & 4095;
  if (__builtin_expect(offset + Size > page.size() || page.shift() != __builtin_ctz(Size), 0)) {
    const Word below = Word(__builtin_dwarf_cfa());
    if (address - watch.known[0].start < watch.known[0].size) return;
    if (address - below < Word(current->stack_top) - below) return;
    return check_slowly(address, Size, kind, place);
  }
  Cell& cell = page.cells()[offset / Size];
  if (page.is_shared()) {
    // It was written before the last barrier, and several warps have read it since.
    const bool is_known = kind == Read && (cell.write.who ^ watch.block) >> lane_shift == 0 &&
                          cell.write.time < watch.block_met && cell.read.time >= watch.block_met &&
                          (cell.read.who & ~(Word(1023) << thread_shift)) == (watch.block | 2);
    if (__builtin_expect(is_known, kind == Read)) return;
    return check_cell<true, kind>(address, Size, cell, place);
  }
  // Only a write needs no write before it, whose `who` is then zero.
  if (__builtin_expect(cell.write.who - (kind == Read) < watch.settled - 1, 1)) {
    const Word read = cell.read.who;
    if (read < watch.settled && !(read & 7)) {
      (kind == Read ? cell.read : cell.write) = Access{who(kind), unsigned(Word(place)), watch.time};
      return;
    }
    // Several blocks of this launch have read it.
    constexpr Word tag = (lanes - 1) << lane_shift | 63;
    if (__builtin_expect(kind == Read && read >= watch.begun && (read & tag) == ((watch.block & tag) | 3), 1)) return;
  }
  check_cell<false, kind>(address, Size, cell, place);
}

}  // namespace hip_emulated::sanitizer
