// The entry point of one kernel's host build. The build defines SOURCE, KERNEL and HAS_BARRIERS.
#include "host.hpp"
#include SOURCE

namespace batcheig::BATCHEIG_TARGET {}
using namespace batcheig::BATCHEIG_TARGET;

// Returns what went wrong, or null.
extern "C" __attribute__((visibility("default"))) const char* launch(unsigned blocks, int outputs_macro, int n,
                                                                     int count, const int* sizes, void** given) {
  if (!sizes_match(KERNEL, count, sizes)) return "the arguments do not match the kernel's parameters";
  static void** arguments;
  arguments = given;
  outputs = outputs_macro;
  hidden_size = n;
  const auto body = [] { call(KERNEL, arguments); };
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    if (HAS_BARRIERS && !run_block(body)) return "some threads of a block miss a barrier";
    for (threadIdx.x = 0; !HAS_BARRIERS && threadIdx.x < BATCHEIG_BLOCK; ++threadIdx.x) body();
  }
  return nullptr;
}
