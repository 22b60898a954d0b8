#include "algebras/lapack/general.hpp"
#include "algebras/lapack/pencil.hpp"
#include "workers/factories.hpp"
#include "workers/general_worker.hpp"
#include "workers/schur_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* general_lapack(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    if (task.pencil) return new PencilWorker<S, PencilLapack<S>>(task);
    return new GeneralWorker<S, int, GeneralLapack<S>>(task, task.n);
  });
}

Worker* schur_lapack(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new SchurWorker<S, GeneralLapack<S>>(task);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
