// One group of general problems, without and with b.
#pragma once

#include "pipelines/general.hpp"
#include "pipelines/pencil.hpp"
#include "workers/group_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

// `values` are the eigenvalues or, if the task is homogeneous, their numerators.
template <class V, class Size>
BATCHEIG_INLINE void store_eigensystem(const Task& task, const Batch& batch, const Group<V>& group,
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
}

struct GeneralStep {
  template <class S, class V, class Size, class Algebra>
  static BATCHEIG_INLINE LaneStatus<V> solve(const Task& task, Size n, Algebra& algebra, const Batch& batch,
                                             const Group<V>& group, Arena& arena) {
    Matrix<S, Size> a(n, n, arena);
    Eigensystem<V, Size> system(task, n, arena);
    Vector<Complex<V>, Size> ones(n, arena);
    for (int j = 0; task.homogeneous && j < n; ++j) ones[j] = one<Complex<V>>();
    group.template load<Part::whole>(batch.a, a);
    if constexpr (width<V> > 1) group.plan_prefetch(batch, 3 * n / 2, algebra.prefetcher);
    const LaneStatus<V> status = solve_general(task, algebra, a, system, arena);
    store_eigensystem(task, batch, group, status, system, system.w.data, ones.data);
    return status;
  }
};

struct PencilStep {
  template <class S, class V, class Size, class Algebra>
  static BATCHEIG_INLINE LaneStatus<V> solve(const Task& task, Size n, Algebra& algebra, const Batch& batch,
                                             const Group<V>& group, Arena& arena) {
    Matrix<S> a(n, n, arena), b(n, n, arena);
    Eigensystem<V, int> system(task, n, arena);
    Vector<Complex<V>> alpha(n, arena), beta(n, arena);
    group.template load<Part::whole>(batch.a, a);
    group.template load<Part::whole>(batch.b, b);
    if constexpr (width<V> > 1) group.plan_prefetch(batch, 3 * n / 2, algebra.prefetcher);
    const LaneStatus<V> status = solve_pencil(task, algebra, a, b, system, alpha.data, beta.data, arena);
    store_eigensystem(task, batch, group, status, system, task.homogeneous ? alpha.data : system.w.data, beta.data);
    return status;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
