#include "algebras/lapack/hermitian.hpp"
#include "workers/factories.hpp"
#include "workers/hermitian_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* hermitian_lapack(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new HermitianWorker<S, int, HermitianLapack<S>>(task, task.n);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
