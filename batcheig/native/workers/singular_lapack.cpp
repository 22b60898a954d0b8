#include "algebras/lapack/singular.hpp"
#include "workers/factories.hpp"
#include "workers/singular_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* singular_lapack(const Task& task) {
  return with_number_type<Alone>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new SingularWorker<S, int, SingularLapack<S>>(task, longer_side(task), task.n);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
