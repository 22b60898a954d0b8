#include "algebras/lanes/pencil.hpp"

#include "workers/general_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* pencil_lanes(const Task& task) { return make_worker<PencilStep, InLanes, PencilLanes>(task); }

}  // namespace batcheig::BATCHEIG_TARGET
