// The workers of workers/derivative_worker.hpp. Only a `Plan` runs them, since their batch must be `Operands`.
#pragma once

#include "runtime/worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* function_lanes(const Task& task);
Worker* function_lapack(const Task& task);
Worker* pullback_lanes(const Task& task);
Worker* pullback_lapack(const Task& task);

}  // namespace batcheig::BATCHEIG_TARGET
