// One group of singular value or polar decompositions, whose shorter side is n.
#pragma once

#include "pipelines/singular.hpp"
#include "workers/group_worker.hpp"

namespace batcheig::BATCHEIG_TARGET {

struct SingularStep {
  template <class S, class V, class Size, class Algebra>
  static BATCHEIG_INLINE LaneStatus<V> solve(const Task& task, Size n, Algebra& algebra, const Batch& batch,
                                             const Group<V>& group, Arena& arena) {
    const Array* const out = batch.outputs;
    Size length = n;
    if constexpr (!is_fixed<Size>) length += task.extra_rows < 0 ? -task.extra_rows : task.extra_rows;
    SingularSystem<S, Size> system(task, length, n, arena);
    Matrix<S, Size> a(length, n, arena);
    if constexpr (is_fixed<Size>)
      group.template load<Part::whole>(batch.a, a);
    else
      group.load_columns(system.transposed ? transposed(batch.a.parts[0]) : batch.a.parts[0], a, n);
    if constexpr (width<V> > 1)
      if (n > 2) group.plan_prefetch(batch, n - 1, algebra.prefetcher, task.right_vectors && !task.polar ? 2 : 1);

    const LaneStatus<V> status = solve_singular(task, algebra, a, system, arena);

    const auto store = [&](const Array& to, Matrix<S, Size>& x, auto count) {
      group.store(to, x.data, x.stride, x.n, count, status.ok());
    };
    const auto store_triplets = [&](auto count) BATCHEIG_INLINE_LAMBDA {
      group.store(out[task.right_vectors], system.s.data, 1, Fixed<1>{}, count, status.ok());
      if (!task.right_vectors) return;
      if constexpr (is_fixed<Size>) {
        store(out[0], system.u, count);
        transpose(system.w), group.store(out[2], system.w.data, system.w.stride, count, n, status.ok());
      } else {
        store(out[0], system.left(), system.left_columns());
        store(transposed(out[2]), system.right(), system.right_columns());
      }
    };
    if (task.polar) {
      const Size rows = system.left().n, columns = system.right().n;
      const Size side = task.polar == BATCHEIG_LEFT_POLAR ? rows : columns;
      Matrix<S, Size> unitary = in_place_of<S>(a, n, rows, columns, arena), hermitian(side, side, arena);
      if (any(status.ok())) multiply_polar_factors(task, algebra, system, unitary, hermitian, arena);
      store(out[0], unitary, columns), store(out[1], hermitian, side);
    } else if (is_fixed<Size> && task.count && task.count < n) {
      store_triplets(task.count);
    } else {
      store_triplets(system.count);
    }
    return status;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
