// Lanes and LAPACK hand each large graded Hermitian matrix to the blocked solver.
#pragma once

#include "algebras/blocked/entry.hpp"
#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Algebra>
struct WithHandover : Algebra {
  using V = Real<S>;
  using T = Element<V>;
  BlockedEigenpairs* solve;

  BATCHEIG_STAGE Mask<V> graded_eigenpairs(const Task& task, Matrix<S>& a, const Mask<V>& graded, Vector<V>& w,
                                           Matrix<S>& z, Arena& arena) const {
    const int n = a.n, columns = task.right_vectors ? task.count : 0;
    Matrix<OneLane<S>> one_a(n, n, arena), one_z(n, columns, arena);
    Vector<T> one_w(n, arena);
    Crew crew;
    crew.tuning.few_pairs_ratio = 0;  // lanes may run before LAPACK is loaded
    V solved = select(graded, V(1), V(0));
    for (int l = 0; l < width<V>; ++l) {
      if (!lane(solved, l)) continue;
      const ArenaScope scope(arena);
      for (int j = 0; j < n; ++j)
        for (int i = j; i < n; ++i) copy_lane(a(i, j), l, one_a(i, j), 0);
      if (!(lane(solved, l) = solve(task, one_a.data, one_w.data, one_z.data, crew, arena))) continue;
      for (int j = 0; j < task.count; ++j) lane(w[j], l) = one_w[j];
      for (int j = 0; j < columns; ++j)
        for (int i = 0; i < n; ++i) copy_lane(one_z(i, j), 0, z(i, j), l);
    }
    return solved != V(0);
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
