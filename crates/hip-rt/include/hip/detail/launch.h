// Launches kernels that are part of the program.
//
// Note [Naming a kernel]
//
// A launch reads like a call: the name may stand for templates and overloads, and arguments convert
// to the parameters. No function can take such a name, so a launch passes two lambdas that mention
// it. The first gives the kernel's address if the name stands for one function; then the arguments
// convert as in a call. The second makes the call, and serves where only the arguments can decide.
#pragma once

#include <hip/detail/cooperative.h>
#include <hip/detail/language.h>
#include <hip/hip_runtime_api.h>

#include <type_traits>
#include <utility>

// Tells the library how to run the kernel at an address.
extern "C" hipError_t hipRtRegisterKernel(const void* address, const hip_emulated::Kernel* entry);

namespace hip_rt::hosted {

template <class... P, size_t... I>
HIP_RT_UNCHECKED void run_at(hip_emulated::Block* block, void* const* arguments, std::index_sequence<I...>) {
  const auto kernel = *static_cast<void (**)(P...)>(arguments[sizeof...(P)]);
  hip_emulated::run_threads(block, [=]() __attribute__((always_inline)) {
    kernel(*static_cast<std::remove_reference_t<P>*>(arguments[I])...);
  });
}

// Runs any kernel of one signature, whose address follows its arguments.
template <class... P> void run(hip_emulated::Block* block, void* const* arguments) {
  run_at<P...>(block, arguments, std::index_sequence_for<P...>{});
}

// The numbers are those of `__launch_bounds__`.
template <class... P>
const void* enrol(void (*kernel)(P...), const char* name, unsigned max_threads = 1024, unsigned = 0,
                  unsigned = 0) {
  static constexpr unsigned layout[] = {sizeof(P)..., sizeof kernel, alignof(P)..., alignof(void*)};
  const hip_emulated::Kernel entry = {run<P...>, name, layout, sizeof...(P) + 1, max_threads};
  const void* address = reinterpret_cast<const void*>(kernel);
  hipRtRegisterKernel(address, &entry);
  return address;
}

// Mentioning this makes `Task::run` run before `main`.
template <class Task> inline const bool at_startup = (Task::run(), true);

// Shows the library, before it picks a back end, that the program has kernels of its own.
struct Announce {
  static void nothing() {}
  static void run() { enrol(nothing, "nothing"); }
};

// Gives the address of a name's only function, or of the one with the type `F`.
struct Only {
  template <class F> F* operator()(F* kernel) const { return kernel; }
};
template <class F> struct Exactly {
  F* operator()(F* kernel) const { return kernel; }
};

// hipcc puts this in each kernel, so that graphs and `hipLaunchKernel` can name it by its address.
template <class F, class Find, class... Bounds>
void enrol_as(const char* name, [[maybe_unused]] Find find, [[maybe_unused]] Bounds... bounds) {
  if constexpr (std::is_invocable_v<Find, Exactly<F>>) enrol(find(Exactly<F>{}), name, bounds...);
}

struct Configuration {
  const char* name;
  dim3 grid, block;
  size_t shared_bytes;
  hipStream_t stream;

  // As with HIP's launch syntax, a failure shows only in the last error.
  template <class... P> void launch(void (*kernel)(P...), Like<P>&... arguments) const {
    static_cast<void>(&at_startup<Announce>);
    void* pointers[] = {const_cast<void*>(static_cast<const void*>(__builtin_addressof(arguments)))...,
                        nullptr};
    hipLaunchKernel(enrol(kernel, name), grid, block, pointers, shared_bytes, stream);
  }
};

template <class Call> struct ByCall {
  Configuration configuration;
  Call call;

  template <class... A> void operator()(A... arguments) const {
    // The lambda only names functions, so its first copy is as good as any.
    static const Call kept = call;
    configuration.launch(+[](A... copies) { kept(copies...); }, arguments...);
  }
};

// Takes the parameters of the function type `Given`, and any leading part of `Rest`.
template <class Call, class Given, class... Rest> struct ByAddress;

template <class Call, class... P> struct ByAddress<Call, void(P...)> {
  ByCall<Call> general;
  void (*kernel)(P...);

  ByAddress(ByCall<Call> general, void (*kernel)(P...)) : general(general), kernel(kernel) {}
  void operator()(P... arguments) const { general.configuration.launch(kernel, arguments...); }
};

template <class Call, class... P, class Next, class... Rest>
struct ByAddress<Call, void(P...), Next, Rest...> : ByAddress<Call, void(P..., Next), Rest...> {
  using Longer = ByAddress<Call, void(P..., Next), Rest...>;
  using Longer::Longer;
  using Longer::operator();

  // Only a call knows the default arguments.
  void operator()(P... arguments) const { this->general(arguments...); }
};

template <class Call, class... P>
ByAddress<Call, void(), P...> by_address(ByCall<Call> general, void (*kernel)(P...)) {
  return {general, kernel};
}

// Gives what to call with the kernel's arguments. See Note [Naming a kernel].
template <class Find, class Call>
auto configure(const char* name, [[maybe_unused]] Find find, Call call, dim3 grid, dim3 block,
               size_t shared_bytes = 0, hipStream_t stream = nullptr) {
  const ByCall<Call> general = {{name, grid, block, shared_bytes, stream}, call};
  if constexpr (std::is_invocable_v<Find, Only>) {
    return by_address(general, find(Only{}));
  } else {
    return general;
  }
}

}  // namespace hip_rt::hosted

// Protects the commas in a template's arguments.
#define HIP_KERNEL_NAME(...) __VA_ARGS__

// `kernel<<<grid, block, shared_bytes, stream>>>(...)`, which hipcc rewrites to the same.
#define hipLaunchKernelGGL(kernel, grid, block, shared_bytes, stream, ...)                       \
  ::hip_rt::hosted::configure(                                                                   \
      #kernel, [&](auto __hip_find) -> decltype(__hip_find(kernel)) { return __hip_find(kernel); }, \
      [&](auto&... __hip_arguments) { kernel(__hip_arguments...); }, grid, block, shared_bytes,  \
      stream)(__VA_ARGS__)

template <class... P>
hipError_t hipLaunchKernel(void (*kernel)(P...), dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes = 0, hipStream_t stream = nullptr) {
  static_cast<void>(&hip_rt::hosted::at_startup<hip_rt::hosted::Announce>);
  const void* address = hip_rt::hosted::enrol(kernel, "given to hipLaunchKernel");
  return hipLaunchKernel(address, grid, block, arguments, shared_bytes, stream);
}

template <class... P>
hipError_t hipLaunchCooperativeKernel(void (*kernel)(P...), dim3 grid, dim3 block, void** arguments,
                                      unsigned shared_bytes = 0, hipStream_t stream = nullptr) {
  static_cast<void>(&hip_rt::hosted::at_startup<hip_rt::hosted::Announce>);
  const void* address = hip_rt::hosted::enrol(kernel, "given to hipLaunchCooperativeKernel");
  return hipLaunchCooperativeKernel(address, grid, block, arguments, shared_bytes, stream);
}

template <class... P>
hipError_t hipFuncSetAttribute(void (*kernel)(P...), hipFuncAttribute attribute, int value) {
  const void* address = hip_rt::hosted::enrol(kernel, "given to hipFuncSetAttribute");
  return hipFuncSetAttribute(address, attribute, value);
}
