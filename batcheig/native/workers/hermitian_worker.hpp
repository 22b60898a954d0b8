// The loop over a range of Hermitian problems: load a group, solve it, store it.
#pragma once

#include "pipelines/hermitian.hpp"
#include "runtime/worker.hpp"
#include "workers/group.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size, class Algebra>
class HermitianWorker final : public Worker {
 public:
  HermitianWorker(const Task& task, Size n, const Algebra& algebra = {})
      : task_(task), n_(n), algebra_(algebra), metric_(task.pencil ? n : Size{}, arena_), mark_(arena_.mark()) {}

  Index solve(const Batch& batch, Index begin, Index end) override {
    if constexpr (has_crew<Algebra>) algebra_.crew = *crew;
    Index failures = 0;
    for (Group<V> group(crew); group.gather(batch.status, begin, end);) {
      if constexpr (!is_fixed<Size>) arena_.rewind(mark_);
      Matrix<S, Size> a(n_, n_, arena_), z(n_, task_.right_vectors ? task_.count : 0, arena_);
      Vector<V, Size> w(n_, arena_);
      group.template load<Part::lower>(batch.a, a);
      if constexpr (width<V> > 1)
        if (n_ > 2) group.plan_prefetch(batch, n_ - 2, algebra_.prefetcher);
      if (task_.pencil) factor_metric(batch.b, group);

      const LaneStatus<V> status = solve_hermitian(task_, algebra_, a, task_.pencil ? &metric_ : nullptr, w, z, arena_);

      const auto store_pairs = [&](auto count) {
        group.store(batch.outputs[0], w.data, 1, Fixed<1>{}, count, status.ok());
        if (task_.right_vectors) group.store(batch.outputs[1], z.data, z.stride, n_, count, status.ok());
      };
      if (task_.function != BATCHEIG_NO_FUNCTION)
        group.store(batch.outputs[0], a.data, a.stride, n_, n_, status.ok());
      else if (is_fixed<Size> && task_.count == n_)
        store_pairs(n_);
      else
        store_pairs(task_.count);
      failures += group.report(batch.status, status);
    }
    return failures;
  }

 private:
  using V = Real<S>;

  // A b that the stack shares is factored once.
  BATCHEIG_STAGE void factor_metric(const Source& b, const Group<V>& group) {
    if (!group.moved(b, factored_)) return;
    group.template load<Part::lower>(b, metric_.l);
    metric_.factor(algebra_);
  }

  const Task task_;
  const Size n_;
  Arena arena_;
  Algebra algebra_;
  Metric<S, Size> metric_;
  const int mark_;
  const char* factored_[width<V>] = {};
};

}  // namespace batcheig::BATCHEIG_TARGET
