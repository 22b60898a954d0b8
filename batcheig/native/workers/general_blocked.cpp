#include "algebras/blocked/general/structured.hpp"
#include "workers/general_worker.hpp"
#include "workers/schur_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

Worker* general_blocked(const Task& task) { return make_worker<GeneralStep, Alone, GeneralStructured>(task); }
Worker* schur_blocked(const Task& task) { return make_worker<SchurStep, Alone, GeneralStructured>(task); }

}  // namespace batcheig::BATCHEIG_TARGET
