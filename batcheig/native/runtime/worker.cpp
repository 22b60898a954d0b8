#include "runtime/worker.hpp"

#include <vector>

#include "runtime/system.hpp"

namespace batcheig {

Worker::Worker() = default;
Worker::~Worker() = default;

namespace baseline {
extern const Algorithm algorithms[];
}
namespace avx2 {
extern const Algorithm algorithms[];
}
namespace avx512 {
extern const Algorithm algorithms[];
}
namespace wide {
extern const Algorithm algorithms[];
}

const Target* supported_targets() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> found{{"baseline", baseline::algorithms}};
#ifdef BATCHEIG_HAS_avx2
    if (can_run_avx2()) found.push_back({"avx2", avx2::algorithms});
#endif
#ifdef BATCHEIG_HAS_avx512
    if (can_run_avx512()) found.push_back({"avx512", avx512::algorithms});
#endif
#ifdef BATCHEIG_HAS_wide
    found.push_back({"wide", wide::algorithms});
#endif
    found.push_back({nullptr, nullptr});
    return found;
  }();
  return targets.data();
}

}  // namespace batcheig
