// A whole program, for hipcc to put in an archive that the host's compiler links.

#include <hip/hip_runtime.h>

__global__ void take_bits(unsigned long long* to) {
  to[0] = __bitextract_u32(0xabcd1234, 12, 8);
  to[1] = __bitextract_u64(0xabcdull << 40, 44, 12);
  to[2] = __bitextract_u32(~0u, 3, 0);
}

int main() {
  unsigned long long* bits;
  if (hipMallocManaged(&bits, 3 * sizeof *bits) != hipSuccess) return 1;
  take_bits<<<1, 1>>>(bits);
  return hipDeviceSynchronize() != hipSuccess || bits[0] != 0xd1 || bits[1] != 0xabc || bits[2] != 0;
}
