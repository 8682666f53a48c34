// a kernel uses a host pointer
#include "planted.h"

struct View {
  const int* data;
  int size;
};

__global__ void last(int* out, View view) {
  *out = view.data[view.size - 1];  // here
}

int on_the_host[4] = {0, 1, 2, 3};

int main(int argc, char**) {
  const bool bug = argc > 1;
  int* out = fresh(1);
  last<<<1, 1>>>(out, {bug ? on_the_host : counting(4), 4});
  return expect(out, 3);
}
