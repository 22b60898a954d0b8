// A Hermitian problem from start to finish: screen, scale, reduce a pencil, solve, apply the phase rule or a function.
// The O(n³) steps come from an `Algebra`, so the same pipeline runs on lanes, warps, blocks and LAPACK:
//
//   Mask cholesky(b);                            lower factor in place; true where definite
//   void reduce(type, l, a);  void recover(type, l, z, columns);        see cholesky.hpp
//   Mask eigenpairs(task, a, w, z, arena);       from a's lower triangle, scaled to about 1 and destroyed: the task's
//                                                selection in w and, if it wants vectors, z; true where converged
//   Mask graded_eigenpairs(task, a, lanes, w, z, arena);                the same at any scale, above n = 32
//   void recompose(z, f, a, arena);              lower triangle of Z diag(f) Zᴴ
//
// One that `finds_structure` has, in place of those two, `solve_standard(task, a, largest, w, z, arena)`.
//
// A lane that fails carries a zero matrix through the iterations, and its outputs are meaningless.
#pragma once

#include "pipelines/steps/hermitian_pair.hpp"
#include "pipelines/steps/matrix_function.hpp"
#include "pipelines/steps/metric.hpp"
#include "pipelines/steps/phase.hpp"
#include "pipelines/steps/standard_problem.hpp"
#include "pipelines/steps/status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class Algebra>
constexpr bool finds_structure = false;

// a's diagonal must be real. The result is w and z, or with a function the whole of a. `b` is null or factored.
template <class S, class Size, class Algebra>
BATCHEIG_INLINE LaneStatus<Real<S>> solve_hermitian(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                                    const Metric<S, Size>* b, Vector<Real<S>, Size>& w,
                                                    Matrix<S, Size>& z, Arena& arena) {
  using V = Real<S>;
  LaneStatus<V> status;
  V largest, exponent(0);
  status.require(screen<Part::lower>(a, largest), BATCHEIG_NOT_FINITE);
  if (b) {
    status.require(b->finite, BATCHEIG_NOT_FINITE);
    status.require(b->definite, BATCHEIG_NOT_DEFINITE);
    exponent = mul_add(b->half_exponent, V(task.pencil == 1 ? -2 : 2), b->scale_for_reduction(task.pencil, a));
    algebra.reduce(task.pencil, b->l, a);
    // Only a b that is singular to working precision overflows here.
    status.require(screen<Part::lower>(a, largest), BATCHEIG_NOT_DEFINITE);
  }
  if (!any(status.ok())) return status;

  if constexpr (fixed_value<Size> == 2) {
    solve_pair(task, a, largest, w, z);
  } else {
    if constexpr (finds_structure<Algebra>)
      status.require(algebra.solve_standard(task, a, largest, w, z, arena), BATCHEIG_NOT_CONVERGED);
    else
      status.require(solve_standard(task, algebra, a, largest, w, z, arena), BATCHEIG_NOT_CONVERGED);
    if (!any(status.ok())) return status;
  }
  if (b) {
    const WidePower<V> scale(exponent);
    for_each_column(a.n, task.count, [&](int j) BATCHEIG_INLINE_LAMBDA { w[j] = scale.times(w[j]); });
  }

  if (task.function != BATCHEIG_NO_FUNCTION) {
    status.require(apply_function(task, a.n, w.data), BATCHEIG_OUT_OF_DOMAIN);
    algebra.recompose(z, w.data, a, arena);
    fill_upper(a);
    return status;
  }
  if (b || any(!fits_output(task, largest * V(2 * a.n)))) {  // which bounds the eigenvalues
    Mask<V> fits(true);
    for_each_column(a.n, task.count, [&](int j) BATCHEIG_INLINE_LAMBDA { fits = fits & fits_output(task, w[j]); });
    status.require(in_all_columns(a.n, fits), BATCHEIG_OUT_OF_DOMAIN);
  }
  if (task.right_vectors && b) {
    algebra.recover(task.pencil, b->l, z, task.count);
    const V length = power_of_two(clamp_exponent(task.pencil == 3 ? b->half_exponent : -b->half_exponent));
    for_each_column(z.n, task.count, [&](int j) BATCHEIG_INLINE_LAMBDA {
      const V restore = length / scale_to_unit(z.n, &z(0, j));
      fix_phase(z.n, &z(0, j));
      for (int i = 0; i < z.n; ++i) z(i, j) = z(i, j) * restore;
    });
  } else if (task.right_vectors) {
    for_each_column(z.n, task.count, [&](int j) BATCHEIG_INLINE_LAMBDA { fix_phase(z.n, &z(0, j)); });
  }
  return status;
}

}  // namespace batcheig::BATCHEIG_TARGET
