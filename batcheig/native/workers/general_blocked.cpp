#include "algebras/blocked/general/structured.hpp"
#include "workers/factories.hpp"
#include "workers/general_worker.hpp"
#include "workers/schur_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* general_blocked(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new GeneralWorker<S, int, GeneralStructured<S>>(task, task.n);
  });
}

Worker* schur_blocked(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new SchurWorker<S, GeneralStructured<S>>(task);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
