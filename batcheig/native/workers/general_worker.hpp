// The loops over a range of general problems, without and with b: load a group, solve it, store it.
#pragma once

#include "pipelines/general.hpp"
#include "pipelines/pencil.hpp"
#include "runtime/worker.hpp"
#include "workers/group.hpp"

namespace batcheig::BATCHEIG_TARGET {

// `values` are the eigenvalues or, if the task is homogeneous, their numerators. Returns how many matrices failed.
template <class V, class Size>
BATCHEIG_INLINE int store_eigensystem(const Task& task, const Batch& batch, const Group<V>& group,
                                      const LaneStatus<V>& status, Eigensystem<V, Size>& system, Complex<V>* values,
                                      Complex<V>* denominators) {
  const Size n = system.right.n;
  const Array* out = batch.outputs;
  Array row = *out;
  for (int k = 0; k <= int(task.homogeneous); ++k, row.data += row.row_stride)
    group.store(row, k ? denominators : values, 1, Fixed<1>{}, n, status.ok());
  for (int side = !task.left_vectors; side <= int(task.right_vectors); ++side) {
    Matrix<Complex<V>, Size>& vectors = side ? system.right : system.left;
    group.store(*++out, vectors.data, vectors.stride, n, n, status.ok());
  }
  return group.report(batch.status, status);
}

template <class S, class Size, class Algebra>
class GeneralWorker final : public Worker {
 public:
  GeneralWorker(const Task& task, Size n) : task_(task), n_(n) {}

  Index solve(const Batch& batch, Index begin, Index end) override {
    hand_crew_to(algebra_);
    Index failures = 0;
    for (Group<V> group(crew); group.gather(batch.status, begin, end);) {
      if constexpr (!is_fixed<Size>) arena_.rewind(0);
      Matrix<S, Size> a(n_, n_, arena_);
      Eigensystem<V, Size> system(task_, n_, arena_);
      Vector<Complex<V>, Size> ones(n_, arena_);
      for (int j = 0; task_.homogeneous && j < n_; ++j) ones[j] = one<Complex<V>>();
      group.template load<Part::whole>(batch.a, a);
      if constexpr (width<V> > 1) group.plan_prefetch(batch, 3 * n_ / 2, algebra_.prefetcher);
      const LaneStatus<V> status = solve_general(task_, algebra_, a, system, arena_);
      failures += store_eigensystem(task_, batch, group, status, system, system.w.data, ones.data);
    }
    return failures;
  }

 private:
  using V = Real<S>;
  const Task task_;
  const Size n_;
  Arena arena_;
  Algebra algebra_;
};

template <class S, class Algebra>
class PencilWorker final : public Worker {
 public:
  explicit PencilWorker(const Task& task) : task_(task) {}

  Index solve(const Batch& batch, Index begin, Index end) override {
    const int n = task_.n;
    hand_crew_to(algebra_);
    Index failures = 0;
    for (Group<V> group; group.gather(batch.status, begin, end);) {
      arena_.rewind(0);
      Matrix<S> a(n, n, arena_), b(n, n, arena_);
      Eigensystem<V, int> system(task_, n, arena_);
      Vector<Complex<V>> alpha(n, arena_), beta(n, arena_);
      group.template load<Part::whole>(batch.a, a);
      group.template load<Part::whole>(batch.b, b);
      if constexpr (width<V> > 1) group.plan_prefetch(batch, 3 * n / 2, algebra_.prefetcher);
      const LaneStatus<V> status = solve_pencil(task_, algebra_, a, b, system, alpha.data, beta.data, arena_);
      failures += store_eigensystem(task_, batch, group, status, system, task_.homogeneous ? alpha.data : system.w.data,
                                    beta.data);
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
