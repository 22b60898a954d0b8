// The eigenpairs of one Hermitian matrix at any scale, by the method that its grading calls for:
//
//   ordinary          the algebra's solver, on the matrix scaled to about 1
//   graded, n ≤ 32    Jacobi
//   graded, larger    the algebra's `graded_eigenpairs`
#pragma once

#include "pipelines/steps/columns.hpp"
#include "pipelines/steps/head_start.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Calls solve(), with the largest entry of a at about 2^top, and scales w back.
template <class S, class Size, class Solve>
BATCHEIG_INLINE Mask<Real<S>> solve_at_scale(int top, const Task& task, Matrix<S, Size>& a, const Real<S>& largest,
                                             Vector<Real<S>, Size>& w, Solve solve) {
  using V = Real<S>;
  const V factor =
      top ? power_of_two(clamp_exponent(V(top) - exponent_of(largest))) : unit_scale(max(largest, V(Limits<V>::tiny)));
  for_each_entry<Part::lower>(a, [&](S& x) { x = x * factor; });
  const Mask<V> converged = solve();
  for_each_column(a.n, task.count, [&](int j) BATCHEIG_INLINE_LAMBDA { w[j] = w[j] * inverse_binade(factor); });
  return converged;
}

// The lanes that are not `graded` must be zero.
template <class S, class Size, class Algebra>
BATCHEIG_STAGE Mask<Real<S>> solve_graded(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                          const Real<S>& largest, const Mask<Real<S>>& graded, Vector<Real<S>, Size>& w,
                                          Matrix<S, Size>& z, Arena& arena) {
  constexpr bool has_any_size = is_alone<S, Size> || (width<Real<S>> > 1 && !is_fixed<Size>);
  if constexpr (has_any_size)
    if (a.n > largest_jacobi_size) return algebra.graded_eigenpairs(task, a, graded, w, z, arena);
  return solve_at_scale(Limits<Real<S>>::bias - 9, task, a, largest, w, [&] {
    if constexpr (has_any_size) {
      if (a.n >= least_size_for_head_start) {
        const HeadStart<S, int> head = find_head_start(task, algebra, a, arena);
        return jacobi_eigenpairs(task, a, w, z, arena, &head);
      }
    }
    return jacobi_eigenpairs(task, a, w, z, arena);
  });
}

// From a's lower triangle, which is destroyed, and its `largest` part: the task's selection in w and, if it wants
// vectors, z. Returns the lanes that converged.
template <class S, class Size, class Algebra>
BATCHEIG_INLINE Mask<Real<S>> solve_standard(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                             const Real<S>& largest, Vector<Real<S>, Size>& w, Matrix<S, Size>& z,
                                             Arena& arena) {
  using V = Real<S>;
  const Size n = a.n;
  const Mask<V> graded = is_graded(a, largest);
  if (!any(!graded)) return solve_graded(task, algebra, a, largest, graded, w, z, arena);

  // In a mixed group, each solver gets zero matrices in place of the other's.
  const bool mixed = width<V> > 1 && any(graded);
  Matrix<S, Size> apart(n, mixed ? int(n) : 0, arena);
  for (int j = 0; mixed && j < n; ++j) {
    for (int i = j; i < n; ++i) {
      apart(i, j) = select(graded, a(i, j), zero<S>());
      a(i, j) = select(graded, zero<S>(), a(i, j));
    }
  }
  const Mask<V> converged = solve_at_scale(
      0, task, a, largest, w, [&]() BATCHEIG_INLINE_LAMBDA { return algebra.eigenpairs(task, a, w, z, arena); });
  if (!mixed) return converged;

  Vector<V, Size> graded_w(n, arena);
  const Mask<V> graded_converged = solve_graded(task, algebra, apart, largest, graded, graded_w, a, arena);
  for (int j = 0; any(graded_converged) && j < task.count; ++j) {
    w[j] = select(graded, graded_w[j], w[j]);
    for (int i = 0; task.right_vectors && i < n; ++i) z(i, j) = select(graded, a(i, j), z(i, j));
  }
  return (graded & graded_converged) | (converged & !graded);
}

}  // namespace batcheig::BATCHEIG_TARGET
