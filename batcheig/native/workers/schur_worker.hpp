// The loop over a range of Schur decompositions: load a group, solve it, store it.
#pragma once

#include "pipelines/schur.hpp"
#include "runtime/worker.hpp"
#include "workers/group.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Algebra>
class SchurWorker final : public Worker {
 public:
  explicit SchurWorker(const Task& task) : task_(task) {}

  Index solve(const Batch& batch, Index begin, Index end) override {
    const int n = task_.n;
    hand_crew_to(algebra_);
    Index failures = 0;
    for (Group<V> group(crew); group.gather(batch.status, begin, end);) {
      arena_.rewind(0);
      Matrix<S> a(n, n, arena_), t(n, n, arena_), z(n, n, arena_);
      V count(0);
      group.template load<Part::whole>(batch.a, a);
      if constexpr (width<V> > 1) group.plan_prefetch(batch, 3 * n / 2, algebra_.prefetcher);
      const LaneStatus<V> status = solve_schur(task_, algebra_, a, t, z, count, arena_);
      group.store(batch.outputs[0], t.data, t.stride, n, n, status.ok());
      group.store(batch.outputs[1], z.data, z.stride, n, n, status.ok());
      if (task_.region) group.store_count(batch.outputs[2], count, status.ok());
      failures += group.report(batch.status, status);
    }
    return failures;
  }

 private:
  using V = Real<S>;
  const Task task_;
  Arena arena_;
  Algebra algebra_;
};

}  // namespace batcheig::BATCHEIG_TARGET
