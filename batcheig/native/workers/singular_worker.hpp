// The loop over a range of singular value or polar decompositions: load a group, solve it, store it.
#pragma once

#include "pipelines/singular.hpp"
#include "runtime/worker.hpp"
#include "workers/group.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size, class Algebra>
class SingularWorker final : public Worker {
 public:
  // The longer side, and the shorter.
  SingularWorker(const Task& task, Size length, Size n) : task_(task), length_(length), n_(n) {}

  Index solve(const Batch& batch, Index begin, Index end) override {
    Index failures = 0;
    const Array* const out = batch.outputs;
    for (Group<V> group; group.gather(batch.status, begin, end);) {
      if constexpr (!is_fixed<Size>) arena_.rewind(0);
      SingularSystem<S, Size> system(task_, length_, n_, arena_);
      const Size rows = system.left().n, columns = system.right().n;
      const Size side = task_.polar == BATCHEIG_LEFT_POLAR ? rows : columns;
      Matrix<S, Size> a(length_, n_, arena_), unitary(rows, task_.polar ? int(columns) : 0, arena_),
          hermitian(side, task_.polar ? int(side) : 0, arena_);
      if constexpr (is_fixed<Size>)
        group.template load<Part::whole>(batch.a, a);
      else
        group.load_columns(system.transposed ? transposed(batch.a.parts[0]) : batch.a.parts[0], a, n_);
      if constexpr (width<V> > 1)
        if (n_ > 2)
          group.plan_prefetch(batch, n_ - 1, algebra_.prefetcher, task_.right_vectors && !task_.polar ? 2 : 1);

      const LaneStatus<V> status = solve_singular(task_, algebra_, a, system, unitary, hermitian, arena_);

      const auto store = [&](const Array& to, Matrix<S, Size>& x, Size count) {
        group.store(to, x.data, x.stride, x.n, count, status.ok());
      };
      if (!task_.polar) group.store(out[task_.right_vectors], system.s.data, 1, Fixed<1>{}, n_, status.ok());
      if (task_.polar) {
        store(out[0], unitary, columns), store(out[1], hermitian, side);
      } else if (task_.right_vectors) {
        store(out[0], system.left(), system.left_columns());
        if constexpr (is_fixed<Size>)
          transpose(system.w), store(out[2], system.w, n_);
        else
          store(transposed(out[2]), system.right(), system.right_columns());
      }
      failures += group.report(batch.status, status);
    }
    return failures;
  }

 private:
  using V = Real<S>;

  const Task task_;
  const Size length_, n_;
  Arena arena_;
  Algebra algebra_;
};

inline int longer_side(const Task& task) { return task.n + (task.extra_rows < 0 ? -task.extra_rows : task.extra_rows); }

}  // namespace batcheig::BATCHEIG_TARGET
