// One task on one algorithm, spread over threads.
#pragma once

#include <memory>
#include <vector>

#include "runtime/interruption.hpp"
#include "runtime/worker.hpp"

namespace batcheig {

// One worker a thread, made on first use. Keeping it from range to range keeps the workspaces and a shared b's factor.
using Workers = std::vector<std::unique_ptr<Worker>>;

struct Solver {
  const Algorithm* algorithm;
  Task task;
  int threads;       // over the matrices, and inside them if the algorithm has teams
  int blas_threads;  // within one call of the BLAS

  // Returns how many matrices failed. Only an algorithm with teams asks `watch`, and may throw `Interrupted`.
  Index solve(const Batch& batch, Workers& workers, Watch watch = {}) const;
};

// Throws std::invalid_argument if this CPU or build lacks it.
const Algorithm& find_algorithm(const char* target, const char* name);

// How many matrices the algorithm solves side by side.
int group_size(const Algorithm& algorithm, bool single);

}  // namespace batcheig
