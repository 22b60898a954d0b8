// The entry point of one kernel's host build. The build defines SOURCE, KERNEL and HAS_BARRIERS.
#include "host.hpp"
#include SOURCE

namespace batcheig::BATCHEIG_TARGET {}
using namespace batcheig::BATCHEIG_TARGET;

struct Launch {
  int blocks, threads, shared_bytes, seed;
  Variables variables;
};

// Returns what went wrong, or null.
extern "C" __attribute__((visibility("default"))) const char* launch(const Launch* how, int count, const int* sizes,
                                                                     void** given) {
  if (!sizes_match(KERNEL, count, sizes)) return "the arguments do not match the kernel's parameters";
  static void** arguments;
  arguments = given, variables = how->variables, blockDim.x = how->threads, host::seed = how->seed;
  host::body = [] { call(KERNEL, arguments); };
  for (blockIdx.x = 0; blockIdx.x < unsigned(how->blocks); ++blockIdx.x) {
    if (const char* fault = HAS_BARRIERS ? host::run_block(how->shared_bytes) : nullptr) return fault;
    for (threadIdx.x = 0; !HAS_BARRIERS && threadIdx.x < blockDim.x; ++threadIdx.x) host::body();
  }
  return nullptr;
}
