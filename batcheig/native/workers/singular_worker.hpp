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
    const Size rows = system.left().n, columns = system.right().n;
    const Size side = task.polar == BATCHEIG_LEFT_POLAR ? rows : columns;
    Matrix<S, Size> a(length, n, arena), unitary(rows, task.polar ? int(columns) : 0, arena),
        hermitian(side, task.polar ? int(side) : 0, arena);
    if constexpr (is_fixed<Size>)
      group.template load<Part::whole>(batch.a, a);
    else
      group.load_columns(system.transposed ? transposed(batch.a.parts[0]) : batch.a.parts[0], a, n);
    if constexpr (width<V> > 1)
      if (n > 2) group.plan_prefetch(batch, n - 1, algebra.prefetcher, task.right_vectors && !task.polar ? 2 : 1);

    const LaneStatus<V> status = solve_singular(task, algebra, a, system, unitary, hermitian, arena);

    const auto store = [&](const Array& to, Matrix<S, Size>& x, Size count) {
      group.store(to, x.data, x.stride, x.n, count, status.ok());
    };
    if (!task.polar) group.store(out[task.right_vectors], system.s.data, 1, Fixed<1>{}, n, status.ok());
    if (task.polar) {
      store(out[0], unitary, columns), store(out[1], hermitian, side);
    } else if (task.right_vectors) {
      store(out[0], system.left(), system.left_columns());
      if constexpr (is_fixed<Size>)
        transpose(system.w), store(out[2], system.w, n);
      else
        store(transposed(out[2]), system.right(), system.right_columns());
    }
    return status;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
