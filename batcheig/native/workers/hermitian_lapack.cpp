#include "algebras/lapack/hermitian.hpp"
#include "workers/factories.hpp"
#include "workers/handover.hpp"
#include "workers/hermitian_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* hermitian_lapack(const Task& task, BlockedEigenpairs* for_graded) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new HermitianWorker<S, int, WithHandover<S, HermitianLapack<S>>>(task, task.n,
                                                                            {HermitianLapack<S>(), for_graded});
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
