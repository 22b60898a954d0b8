// The eigenpairs of one Hermitian matrix at any scale, by the method that its grading calls for:
//
//   ordinary                        the algebra's solver, on the matrix scaled to about 1
//   graded, n ≤ 32                  Jacobi
//   larger, with separate blocks    each block as a problem of its own
//   larger, on a sloping diagonal   the algebra's `graded_eigenpairs`
//
// Lanes cannot do the last two, and report those matrices as unconverged, for the second try.
#pragma once

#include "pipelines/steps/columns.hpp"
#include "pipelines/steps/grading.hpp"
#include "pipelines/steps/jacobi.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size, class Algebra>
BATCHEIG_INLINE Mask<Real<S>> solve_standard(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                             const Real<S>& largest, Vector<Real<S>, Size>& w, Matrix<S, Size>& z,
                                             Arena& arena);

// `ends` holds the row after each block.
template <class S, class Algebra>
bool solve_blocks_apart(const Task& task, Algebra& algebra, const Matrix<S>& a, const int* ends, Vector<Real<S>>& w,
                        Matrix<S>& z, Arena& arena) {
  using T = Real<S>;
  const int n = a.n;
  Matrix<S> vectors(n, task.right_vectors ? n : 0, arena);
  if (task.right_vectors) set_identity(vectors);
  const int mark = arena.mark();
  for (int begin = 0; begin < n; begin = *ends++, arena.rewind(mark)) {
    Task whole = task;
    const int size = whole.n = whole.count = *ends - begin;
    whole.first = 0, whole.order = BATCHEIG_UNORDERED;
    Matrix<S> block(size, size, arena), block_z(size, task.right_vectors ? size : 0, arena);
    Vector<T> block_w(size, arena);
    for (int j = 0; j < size; ++j)
      for (int i = j; i < size; ++i) block(i, j) = a(begin + i, begin + j);
    T largest;
    screen<Part::lower>(block, largest);
    if (!solve_standard(whole, algebra, block, largest, block_w, block_z, arena)) return false;
    for (int j = 0; j < size; ++j) {
      w[begin + j] = block_w[j];
      for (int i = 0; task.right_vectors && i < size; ++i) vectors(begin + i, begin + j) = block_z(i, j);
    }
  }
  Vector<T> position(n, arena);
  sort_ascending(n, w.data, position.data);
  select_and_order(task.first, task.count, task.order, w.data, position.data);
  if (task.right_vectors) pick_columns(vectors, position.data, task.count, z);
  return true;
}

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

template <class S, class Size, class Algebra>
BATCHEIG_STAGE Mask<Real<S>> solve_graded(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                          const Real<S>& largest, Vector<Real<S>, Size>& w, Matrix<S, Size>& z,
                                          Arena& arena) {
  constexpr int bias = Limits<Real<S>>::bias;
  if (a.n <= largest_jacobi_size)
    return solve_at_scale(bias - 9, task, a, largest, w, [&] { return jacobi_eigenpairs(task, a, w, z, arena); });
  if constexpr (is_alone<S, Size>) {
    Vector<int> ends(a.n, arena);
    int blocks = 0;
    scan_blocks(a, [&](int j, bool is_last, Real<S>) { ends[blocks] = j + 1, blocks += is_last; });
    if (blocks > 1) return solve_blocks_apart(task, algebra, a, ends.data, w, z, arena);
    // As high as LAPACK's own drivers scale.
    return solve_at_scale(bias / 4, task, a, largest, w,
                          [&] { return algebra.graded_eigenpairs(task, a, w, z, arena); });
  }
  return Mask<Real<S>>(false);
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
  if (!any(!graded)) return solve_graded(task, algebra, a, largest, w, z, arena);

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
  const Mask<V> graded_converged = solve_graded(task, algebra, apart, largest, graded_w, a, arena);
  for (int j = 0; any(graded_converged) && j < task.count; ++j) {
    w[j] = select(graded, graded_w[j], w[j]);
    for (int i = 0; task.right_vectors && i < n; ++i) z(i, j) = select(graded, a(i, j), z(i, j));
  }
  return (graded & graded_converged) | (converged & !graded);
}

}  // namespace batcheig::BATCHEIG_TARGET
