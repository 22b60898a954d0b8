#include "algebras/lanes/pencil.hpp"

#include "workers/factories.hpp"
#include "workers/general_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* pencil_lanes(const Task& task) {
  return with_number_type<InLanes>(task, [&](auto tag) -> Worker* {
    using S = typename decltype(tag)::Type;
    return new PencilWorker<S, PencilLanes<S>>(task);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
