// cuDNN 9.MINOR, with one engine that takes any graph. A run prints each operation with its result's type, and
// what it finds in the tensors that are numbers on the host or lengths on the device.

#include <stdio.h>
#include <string.h>

#include <map>
#include <string>
#include <vector>

enum { Success };
enum { Operations = 801, Element = 901, Id = 906, IsVirtual = 907, IsByValue = 908, Ids = 1000, Addresses = 1001 };
enum { Graph = 15, Map = 13, Multiply = 19, Reduce = 22, Int32 = 4 };

struct Descriptor {
  int kind;
  std::map<int, std::vector<long>> values;
  long operator[](int name) { return values[name].empty() ? 0 : values[name][0]; }
  Descriptor& part(int name) { return *reinterpret_cast<Descriptor*>((*this)[name]); }
};

static Descriptor* graph;

static std::string input(Descriptor& tensor, std::map<long, long>& addresses) {
  if (tensor[IsVirtual]) return "";
  const void* const address = reinterpret_cast<void*>(addresses.at(tensor[Id]));
  char text[32] = "";
  if (tensor[Element] == Int32) sprintf(text, "(%d)", *static_cast<const int*>(address));
  else if (tensor[IsByValue]) sprintf(text, "(%g)", *static_cast<const float*>(address));
  return text;
}

extern "C" {

int cudnnGetProperty(int which, int* value) { return *value = which == 0 ? 9 : MINOR, Success; }
size_t cudnnGetCudartVersion() { return 13000; }
const char* cudnnGetErrorString() { return "an error"; }
int cudnnCreate(long* handle) { return *handle = 1, Success; }
int cudnnSetStream() { return Success; }
int cudnnBackendCreateDescriptor(int kind, Descriptor** out) { return *out = new Descriptor{kind}, Success; }
int cudnnBackendDestroyDescriptor(Descriptor* descriptor) { return delete descriptor, Success; }
int cudnnBackendFinalize(Descriptor* descriptor) { return descriptor->kind == Graph && (graph = descriptor), Success; }

int cudnnBackendSetAttribute(Descriptor* descriptor, int name, int type, long count, const char* values) {
  const int size = type == 2 ? 1 : type == 0 || type == 3 || type == 6 || type == 15 ? 8 : 4;
  for (long i = 0; i < count; ++i) memcpy(&descriptor->values[name].emplace_back(), values + i * size, size);
  return Success;
}

// There is one of each part, and there are no notes and no workspace.
int cudnnBackendGetAttribute(Descriptor*, int, int type, long, long* count) { return *count = type == 15, Success; }

int cudnnBackendExecute(long, Descriptor*, Descriptor* pack) {
  std::map<long, long> addresses;
  for (size_t i = 0; i < pack->values[Ids].size(); ++i) addresses[pack->values[Ids][i]] = pack->values[Addresses][i];
  std::map<long, std::string> maps = {{0, "add"}, {1, "mul"}, {6, "div"}, {9, "sub"}, {13, "exp"}, {15, "log"},
      {21, "copy"}, {302, "gt"}, {303, "ge"}, {304, "lt"}, {400, "and"}, {501, "index"}, {601, "select"}};
  std::map<long, std::string> types = {{0, ""}, {9, ":bf16"}, {Int32, ":int"}, {11, ":bool"}};
  std::string line;
  for (const long each : graph->values[Operations]) {
    Descriptor& operation = *reinterpret_cast<Descriptor*>(each);
    const int kind = operation.kind, result = kind == Map ? 753 : kind == Multiply ? 1522 : kind == Reduce ? 1611 : 2201;
    line += " " + (kind == Map ? maps[operation.part(750)[0]] : kind == Multiply ? "matmul" : kind == Reduce ? "reduce" : "t");
    if (kind == Map && operation[752]) line += input(operation.part(752), addresses);
    line += input(operation.part(result), addresses) + types[operation.part(result)[Element]];
  }
  return dprintf(1, "> cuDNN runs%s\n", line.c_str()), Success;
}
}
