// A graph's copy of a generator's seed and offset. See Note [Generators in graphs].

extern "C" __global__ void set(uint64_t* cell, uint64_t seed, uint64_t offset) {
  cell[0] = seed;
  cell[1] = offset;
}

extern "C" __global__ void advance(uint64_t* cell, uint64_t increment) { cell[1] += increment; }
