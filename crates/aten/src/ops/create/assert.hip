// Reports a message unless a flag is set.
#include "aten/common.h"
#include "c10/fault.h"

// The last byte is not used, so the text ends whatever the argument holds.
struct Message {
  char text[128];
};

extern "C" __global__ void require(const uint8_t* flag, Message message, c10::Fault* fault) {
  message.text[sizeof message.text - 1] = 0;
  if (*flag == 0) c10::report(fault, message.text);
}
