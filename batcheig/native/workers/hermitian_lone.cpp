// A single tiny matrix, on the lanes' kernel at width 1. Lanes do not affect each other, so it gets the same bits as in
// a group, at a third of the cost and with nothing allocated.
#include "algebras/lanes/hermitian.hpp"
#include "workers/factories.hpp"
#include "workers/hermitian_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

bool hermitian_lone(const Task& task, const Batch& batch, Index& failures) {
  if (task.operation != BATCHEIG_EIGH) return false;
  return with_number_type<Alone>(task, [&](auto tag) {
    using S = typename decltype(tag)::Type;
    return with_size<is_complex<S> ? 0 : 4>(task.n, [&](auto n) {
      using Size = decltype(n);
      if constexpr (is_fixed<Size>)
        failures = HermitianWorker<S, Size, HermitianLanes<S, Size>>(task, n).solve(batch, 0, 1);
      return is_fixed<Size>;
    });
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
