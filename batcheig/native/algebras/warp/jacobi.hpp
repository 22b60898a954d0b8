// The cyclic Jacobi method of pipelines/steps/jacobi.hpp, for graded matrices. Each thread rotates its own row.
#pragma once

#include "algebras/warp/selection.hpp"
#include "pipelines/steps/jacobi.hpp"
#include "pipelines/steps/matrix_function.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S>
BATCHEIG_INLINE bool jacobi_eigenpairs(const Task& task, SpreadMatrix<S>& a, SpreadVector<Real<S>>& w,
                                       SpreadMatrix<S>& z, Arena&) {
  using V = Real<S>;
  const Spread n = a.n;
  fill_upper(a);
  if (task.right_vectors) set_identity(z);
  bool active = true;
  V threshold(1);
  for (int sweep = 0; sweep < jacobi_sweep_limit && active; ++sweep) {
    threshold = jacobi_threshold(a, sweep, threshold);
    active = false;
    for (int p = 0; p < n; ++p) {
      for (int q = p + 1; q < n; ++q) {
        const V upper = real(a(p, p)), lower = real(a(q, q)), entry = abs1(a(q, p));
        V scale;
        if (!exceeds_diagonal(upper, lower, entry, Limits<V>::eps, scale) || entry <= threshold) continue;
        active = true;
        const JacobiShears<S> shears(upper, lower, a(q, p), scale, true);
        for_each_column(n, n, [&](int i) {
          if (task.right_vectors) shears.rotate(z(i, p), z(i, q));
          if (i == p) {
            a(p, p) = S(upper - shears.transfer), a(q, q) = S(lower + shears.transfer);
            a(p, q) = a(q, p) = zero<S>();
          } else if (i != q) {
            shears.rotate(a(i, p), a(i, q));
            a(p, i) = conj(a(i, p)), a(q, i) = conj(a(i, q));
          }
        });
      }
    }
  }
  const int own = group::rank();
  select_eigenpairs(task, own < n ? real(a(own, own)) : V(0), z, w, z);
  return !active;
}

}  // namespace batcheig::BATCHEIG_TARGET
