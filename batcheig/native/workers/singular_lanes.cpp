#include "algebras/lanes/singular.hpp"
#include "workers/singular_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* singular_lanes(const Task& task) {
  return with_number_type<InLanes>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    if (task.extra_rows) return new GroupWorker<SingularStep, S, int, SingularLanes<S, int>>(task, task.n);
    return with_size<is_complex<S> ? 2 : 3>(task.n, [&](auto n) -> Worker* {
      return new GroupWorker<SingularStep, S, decltype(n), SingularLanes<S, decltype(n)>>(task, n);
    });
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
