#include "runtime/solver.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "runtime/blas_threads.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/pool.hpp"

namespace batcheig {
namespace {

// Hands out whole groups, in chunks that shrink as the work runs out. Early chunks are long, so that each thread
// first touches its own output pages; late ones are short, so that all finish together.
class alignas(128) Chunks {
 public:
  Chunks(Index count, int group, int threads) : count_(count), group_(group), shares_(threads == 1 ? 1 : 3 * threads) {}

  bool take(Index& begin, Index& end) {
    begin = next_.load(std::memory_order_relaxed);
    do {
      if (begin >= count_) return false;
      const Index groups_left = (count_ - begin + group_ - 1) / group_;
      end = std::min(count_, begin + std::max<Index>(1, groups_left / shares_) * group_);
    } while (!next_.compare_exchange_weak(begin, end, std::memory_order_relaxed));
    return true;
  }

 private:
  std::atomic<Index> next_{0};
  const Index count_, group_, shares_;
};

}  // namespace

Index Solver::solve(const Batch& batch, Crew& crew) const {
  const int group = group_size(*algorithm, task.is_single);
  const int seats = int(std::min<Index>(threads, (batch.count + group - 1) / group));
  if (int(crew.size()) < seats) crew.resize(seats);
  std::optional<SharedBlasLimit> shared_limit;
  if (algorithm->calls_blas) shared_limit.emplace(blas_threads);

  Chunks chunks(batch.count, group, seats);
  std::atomic<Index> failures{0};
  const auto work = [&](int seat) {
    const DefaultFloatMode float_mode;
    std::optional<LocalBlasLimit> local_limit;
    if (algorithm->calls_blas) local_limit.emplace(blas_threads);
    for (Index begin, end; chunks.take(begin, end);) {
      if (!crew[seat]) crew[seat].reset(algorithm->factories[task.operation](task));
      if (const Index failed = crew[seat]->solve(batch, begin, end)) failures += failed;
    }
  };
  run_on_pool(seats, std::cref(work));
  return failures;
}

const Algorithm& find_algorithm(const char* target_name, const char* name) {
  for (const Target* target = supported_targets(); target->name; ++target)
    for (const Algorithm* algorithm = target->algorithms; algorithm->name; ++algorithm)
      if (!std::strcmp(target->name, target_name) && !std::strcmp(algorithm->name, name)) return *algorithm;
  throw std::invalid_argument(std::string("no algorithm ") + name + " for " + target_name);
}

int group_size(const Algorithm& algorithm, bool single) {
  return std::max(1, algorithm.group_bytes / (single ? 4 : 8));
}

}  // namespace batcheig
