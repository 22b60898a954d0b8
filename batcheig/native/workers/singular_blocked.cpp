#include "algebras/blocked/singular/algebra.hpp"
#include "workers/singular_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* singular_blocked(const Task& task) { return make_worker<SingularStep, Alone, SingularBlocked>(task); }

}  // namespace batcheig::BATCHEIG_TARGET
