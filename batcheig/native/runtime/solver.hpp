// One task on one algorithm, spread over threads.
#pragma once

#include <memory>
#include <vector>

#include "runtime/worker.hpp"

namespace batcheig {

// One worker a thread, made on first use. Keeping it from range to range keeps the workspaces and a shared b's factor.
using Crew = std::vector<std::unique_ptr<Worker>>;

struct Solver {
  const Algorithm* algorithm;
  Task task;
  int threads;       // over the matrices
  int blas_threads;  // within one

  // Returns how many matrices failed.
  Index solve(const Batch& batch, Crew& crew) const;
};

// Throws std::invalid_argument if this CPU or build lacks it.
const Algorithm& find_algorithm(const char* target, const char* name);

// How many matrices the algorithm solves side by side.
int group_size(const Algorithm& algorithm, bool single);

}  // namespace batcheig
