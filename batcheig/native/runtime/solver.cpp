#include "runtime/solver.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "runtime/blas_threads.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/pool.hpp"
#include "runtime/team.hpp"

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

// One call of `Solver::solve`.
class Run {
 public:
  Run(const Solver& solver, const Batch& batch, Workers& workers)
      : solver_(solver),
        batch_(batch),
        workers_(workers),
        tuning_(solver.algorithm->tuning ? solver.algorithm->tuning() : Tuning{}) {}

  bool has_teams() const { return solver_.algorithm->tuning && square_size() >= tuning_.teams_from; }

  Index in_chunks(int group, int seats) {
    Chunks chunks(batch_.count, group, seats);
    on_pool(seats, [&](int seat) {
      for (Index begin, end; chunks.take(begin, end);) solve_range(seat, nullptr, begin, end);
    });
    return failures_;
  }

  // The leaders take one matrix at a time. Threads that find none left help with those that are in hand.
  Index in_teams(int leaders, Watch watch) {
    Interruption interruption(watch);
    // A work item's scratch is at most 48 rows, so that of all members stays under one matrix.
    const int most_members =
        std::clamp(std::min(square_size(), 2 * solver_.task.n) / tuning_.rows_per_member, 1, solver_.threads);
    Teams teams(leaders, most_members, interruption);
    std::atomic<Index> next{0};
    on_pool(std::min(solver_.threads, leaders * most_members), [&](int seat) {
      if (Team* const team = teams.arrive(seat)) {
        try {
          for (Index k; !interruption.poll() && (k = next++) < batch_.count;) solve_range(seat, team, k, k + 1);
        } catch (...) {
          interruption.request();
          team->dismiss();
          throw;
        }
        team->dismiss();
      }
      teams.help();
    });
    if (interruption.was_requested()) throw Interrupted{};
    return failures_;
  }

 private:
  // Of a square matrix that takes about as long.
  int square_size() const {
    const double n = solver_.task.n;
    return solver_.task.extra_rows ? int(std::cbrt(n * n * (n + std::abs(solver_.task.extra_rows)))) : solver_.task.n;
  }

  template <class Work>
  void on_pool(int seats, const Work& work) const {
    const bool calls_blas = solver_.algorithm->calls_blas;
    std::optional<SharedBlasLimit> shared_limit;
    if (calls_blas) shared_limit.emplace(solver_.blas_threads);
    const auto take_seat = [&](int seat) {
      const DefaultFloatMode float_mode;
      std::optional<LocalBlasLimit> local_limit;
      if (calls_blas) local_limit.emplace(solver_.blas_threads);
      work(seat);
    };
    run_on_pool(seats, std::cref(take_seat));
  }

  void solve_range(int seat, Team* team, Index begin, Index end) {
    const Crew crew{team, tuning_};
    std::unique_ptr<Worker>& worker = workers_[seat];
    if (!worker) worker.reset(solver_.algorithm->factories[solver_.task.operation](solver_.task));
    worker->crew = &crew;
    if (const Index failed = worker->solve(batch_, begin, end)) failures_ += failed;
  }

  const Solver& solver_;
  const Batch& batch_;
  Workers& workers_;
  const Tuning tuning_;
  std::atomic<Index> failures_{0};
};

}  // namespace

Index Solver::solve(const Batch& batch, Workers& workers, Watch watch) const {
  if (batch.count == 1 && algorithm->solve_lone) {
    const DefaultFloatMode float_mode;
    if (Index failures; algorithm->solve_lone(task, batch, failures)) return failures;
  }
  const int group = group_size(*algorithm, task.is_single);
  const int seats = int(std::min<Index>(threads, (batch.count + group - 1) / group));
  if (int(workers.size()) < seats) workers.resize(seats);
  Run run(*this, batch, workers);
  return run.has_teams() ? run.in_teams(seats, watch) : run.in_chunks(group, seats);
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
