// One thread's solver for one task, with its workspace, and the table of the instruction sets that can make one.
#pragma once

#include "include/batcheig.h"
#include "runtime/batch.hpp"
#include "runtime/tuning.hpp"

namespace batcheig {

struct Crew;

class Worker {
 public:
  Worker();
  virtual ~Worker();
  // Solves matrices [begin, end), and returns how many failed. Their outputs are NaN.
  virtual Index solve(const Batch& batch, Index begin, Index end) = 0;

  const Crew* crew = nullptr;  // the runtime's, during `solve`
};

template <class Algebra, class = Crew>
constexpr bool has_crew = false;
template <class Algebra>
constexpr bool has_crew<Algebra, decltype(Algebra::crew)> = true;

using WorkerFactory = Worker* (*)(const Task&);

struct Algorithm {
  const char* name;
  WorkerFactory factories[BATCHEIG_OPERATION_COUNT];  // by operation; null for one that it lacks
  int group_bytes;  // of the real numbers solved side by side; 0 for one matrix at a time
  bool calls_blas;
  Tuning (*tuning)() = nullptr;  // if it has a crew
  // A shortcut for a batch of one, with the same results as a worker. False, with nothing done, if the task has none.
  bool (*solve_lone)(const Task&, const Batch&, Index& failures) = nullptr;
};

struct Target {
  const char* name;
  const Algorithm* algorithms;  // ends with a null name
};

// The targets that this CPU can run, narrowest first. Ends with a null name.
const Target* supported_targets();

}  // namespace batcheig
