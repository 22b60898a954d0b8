// A single tiny matrix, on the lanes' kernel at width 1. Lanes do not affect each other, so it gets the same bits as in
// a group, at a third of the cost and with nothing allocated.
#include "algebras/lanes/hermitian.hpp"
#include "workers/factories.hpp"
#include "workers/hermitian_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

namespace {

template <class T>
bool solve_lone(const Task& task, const Batch& batch, Index& failures) {
  return with_size<4>(task.n, [&](auto n) {
    using Size = decltype(n);
    if constexpr (is_fixed<Size>)
      failures = HermitianWorker<T, Size, HermitianLanes<T, Size>>(task, n).solve(batch, 0, 1);
    return is_fixed<Size>;
  });
}

}  // namespace

bool hermitian_lone(const Task& task, const Batch& batch, Index& failures) {
  if (task.operation != BATCHEIG_EIGH || task.is_complex) return false;
  return task.is_single ? solve_lone<float>(task, batch, failures) : solve_lone<double>(task, batch, failures);
}

}  // namespace batcheig::BATCHEIG_TARGET
