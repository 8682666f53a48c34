// Reports a message unless a condition holds.

#include "aten/common.h"
#include "c10/fault.h"

// Padded with zeros, if it is shorter.
struct Message {
  char text[MESSAGE_BYTES];
};

extern "C" __global__ void check(bool* out, const bool* holds, Message message, c10::Fault* fault) {
  *out = true;
  if (*holds) return;
  char text[MESSAGE_BYTES + 1] = {};
  memcpy(text, message.text, MESSAGE_BYTES);
  c10::report(fault, text);
}
