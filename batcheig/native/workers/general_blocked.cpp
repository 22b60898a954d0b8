#include "algebras/blocked/general/algebra.hpp"
#include "workers/factories.hpp"
#include "workers/general_worker.hpp"
#include "workers/schur_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* general_blocked(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new GeneralWorker<S, int, GeneralBlocked<S>>(task, task.n);
  });
}

Worker* schur_blocked(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new SchurWorker<S, GeneralBlocked<S>>(task);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
