// What the sanitizer records of accesses. The layouts are shared with
// src/backend/emulated/sanitizer/abi.rs. See Note [The sanitizer].
#pragma once

#include "hip_rt/emulated/block.h"

namespace hip_emulated::sanitizer {

using Word = unsigned long long;

enum Kind : unsigned {
  Read,
  Write,
  // An atomic that adds to a value. Plain reads race with it.
  Update,
  // What threads signal with: a volatile access to global memory, a compare-and-swap or an exchange.
  // Only plain writes race with these.
  Poll,
  Post,
};

// From the top, `who` has the serial number of a block, its lane, a thread, a `Kind` and a distance.
constexpr unsigned serial_shift = 26, lane_shift = 16, thread_shift = 6, kind_shift = 3, lanes = 1024;

struct Access {
  Word who;
  // The low half of the instruction's address.
  unsigned place;
  // How many meetings the block had held.
  unsigned time;

  __forceinline__ Kind kind() const { return Kind(who >> kind_shift & 7); }
  __forceinline__ unsigned distance() const { return who & 7; }
};

// What has happened to some bytes. `read` stands for every kind but `Write`. If it has a distance, a
// thread that far from it has read too, and `other` is that access. Few cells have one, so it is in
// memory that costs nothing until it is touched.
struct Cell {
  Access write, read;

  __forceinline__ Access& other() { return *reinterpret_cast<Access*>(Word(this) + (Word(1) << 40)); }
};

// What a page of 4 KiB has in the table. It is all zeros if the page has no cells.
struct Page {
  Word bits;

  __forceinline__ unsigned shift() const { return bits & 15; }
  __forceinline__ bool is_shared() const { return bits & 16; }
  __forceinline__ Cell* cells() const { return reinterpret_cast<Cell*>(bits & 0xffff'ffff'ffe0); }
  __forceinline__ unsigned size() const { return bits >> 48; }

};

struct Range {
  Word start, size;
};

// An access, whole or in part, that the runtime has to look at.
struct Query {
  Word address, size;
  Access access;
  const void* place;
};

// One host thread's part of a launch.
struct Watch {
  const Page* pages;
  // For each lane, the accesses below this are ordered before the launch.
  const Word* ordered;
  // Below the first, that holds in every lane. From the second on, the launch's lane has only its own.
  Word settled, begun;
  // The running block's `who`.
  Word block;
  unsigned time;
  // The times of the last meetings of the whole grid, the whole block, and each whole warp.
  unsigned grid_met, block_met, warp_met[32];
  unsigned warp_shift;
  // Whether the block has done anything that could take a signal.
  bool listens;
  // Memory with no cells that the kernel may use. The first is the host thread's own variables.
  Range known[8];
  // Makes cells that fit the access and says so, or reports it, or else lets it pass.
  bool (*miss)(Watch*, const Query*);
  void (*unwritten)(Watch*, const Query*, Word cell_address, Word cell_size);
  void (*conflict)(Watch*, const Query*, Word cell_address, Word cell_size, const Access* earlier);
  void (*fence)(Watch*, bool beyond_block);
  void (*misaligned)(Watch*, const Query*);
  // Tells of memory from the heap, or with a size of zero that it is freed.
  void (*heap)(Word address, Word size);
  void* (*shared)(const char* name, Word size, Word limit, const char* file, unsigned line);
};

// In a program, the host's code is sanitized too.
#ifdef __HIP_EMULATED_HOSTED__
HIP_RT_UNCHECKED __forceinline__ bool on_device() { return in_kernel; }
#else
__forceinline__ bool on_device() { return true; }
#endif

}  // namespace hip_emulated::sanitizer
