// The entry point under C, Numba and XLA: a checked task and its route, solved with no Python.
#pragma once

#include <atomic>
#include <string_view>

#include "entry/layout.hpp"
#include "runtime/solver.hpp"

namespace batcheig {

// What the planner chose, in terms that hold in another process. See engine/execution/compiled.py.
struct Route {
  std::string_view algorithm;
  std::string_view fallback;  // for a second try; may be empty
  int threads, blas_threads;
  bool follows_limit;  // whether the threads were the process's default, which may since have been lowered
};

// Kept up to date by Python.
struct Settings {
  std::atomic<const Target*> target{nullptr};
  std::atomic<int> thread_limit{1};
  std::atomic<unsigned> changes{0};  // of anything that a plan depends on
};
extern Settings settings;

// Turns the exception in flight into a `batcheig_error`, and into this thread's `last_message`.
int caught() noexcept;
const char* last_message() noexcept;

}  // namespace batcheig

struct batcheig_plan {
  // These two throw std::invalid_argument for whatever does not fit.
  batcheig_plan(const batcheig::Task& task, const batcheig::Route& route);
  // As `batcheig_api::solve`, but `where` may also be the int8 status of an earlier step.
  batcheig::Index solve(const batcheig_array* inputs, int input_count, const batcheig_array* outputs, int output_count,
                        const batcheig_array* where) const;

  batcheig::Layout layout;
  batcheig::Solver solver;
  const batcheig::Algorithm* fallback;
  bool follows_limit;
};

namespace batcheig {
using Plan = batcheig_plan;
}
