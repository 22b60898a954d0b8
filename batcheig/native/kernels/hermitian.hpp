// A Hermitian problem from start to finish: screen, scale, reduce a pencil, solve, apply the phase rule or a function.
// The O(n³) steps come from an `Algebra`, so the same pipeline runs on lanes, on LAPACK and on the blocked solver:
//
//   Mask cholesky(b);                            lower factor in place; true where definite
//   void reduce(type, l, a);  void recover(type, l, z, columns);        see cholesky.hpp
//   Mask eigenpairs(task, a, w, z, arena);       from a's lower triangle, scaled to about 1 and destroyed: the task's
//                                                selection in w and, if it wants vectors, z; true where converged
//   void recompose(z, f, a, arena);              lower triangle of Z diag(f) Zᴴ
//
// A lane that fails carries a zero matrix through the iterations, and its outputs are meaningless.
#pragma once

#include "matrix_function.hpp"
#include "phase.hpp"
#include "scaling.hpp"
#include "status.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The b of a pencil. After `factor`, b = 4^half_exponent L Lᴴ.
template <class S, class Size>
struct Metric {
  using V = Real<S>;
  Matrix<S, Size> l;
  V half_exponent;
  Mask<V> finite, definite;

  BATCHEIG_INLINE Metric(Size n, Arena& arena) : l(n, n, arena) {}

  template <class Algebra>
  void factor(Algebra& algebra) {
    V largest;
    finite = screen<Part::lower>(l, largest);
    // Centre the diagonal's range on 1: scaling by the largest entry would lose the smallest.
    V smallest = largest;
    for (int i = 0; i < l.n; ++i) smallest = min(smallest, abs(real(l(i, i))));
    half_exponent = exponent_of(sqrt(sqrt(largest) * sqrt(smallest)));
    const WidePower<V> scale(half_exponent * V(-2));
    for_each_entry<Part::lower>(l, [&](S& x) { x = scale.times(x); });
    definite = algebra.cholesky(l);
  }
};

// a's diagonal must be real. The result is w and z, or with a function the whole of a. `b` is null or factored.
template <class S, class Size, class Algebra>
BATCHEIG_INLINE LaneStatus<Real<S>> solve_hermitian(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                                    const Metric<S, Size>* b, Vector<Real<S>, Size>& w,
                                                    Matrix<S, Size>& z, Arena& arena) {
  using V = Real<S>;
  LaneStatus<V> status;
  V exponent(0);
  status.require(normalize<Part::lower>(a, exponent), Status::not_finite);
  if (b) {
    status.require(b->finite, Status::not_finite);
    status.require(b->definite, Status::not_definite);
    algebra.reduce(task.pencil, b->l, a);
    // Only a b that is singular to working precision overflows here.
    status.require(normalize<Part::lower>(a, exponent), Status::not_definite);
    exponent = mul_add(b->half_exponent, V(task.pencil == 1 ? -2 : 2), exponent);
  }
  if (!any(status.ok())) return status;

  status.require(algebra.eigenpairs(task, a, w, z, arena), Status::not_converged);
  if (!any(status.ok())) return status;
  if (b) {
    const WidePower<V> scale(exponent);
    for (int j = 0; j < task.count; ++j) w[j] = scale.times(w[j]);
  } else {
    for (int j = 0; j < task.count; ++j) w[j] = w[j] * power_of_two(exponent);
  }

  if (task.function != Function::none) {
    status.require(apply_function(task, a.n, w.data), Status::out_of_domain);
    algebra.recompose(z, w.data, a, arena);
    mirror_lower(a);
  } else if (task.right_vectors && b) {
    algebra.recover(task.pencil, b->l, z, task.count);
    const V length = power_of_two(clamp_exponent(task.pencil == 3 ? b->half_exponent : -b->half_exponent));
    for (int j = 0; j < task.count; ++j) {
      const V restore = length / scale_to_unit(z.n, &z(0, j));
      fix_phase(z.n, &z(0, j));
      for (int i = 0; i < z.n; ++i) z(i, j) = z(i, j) * restore;
    }
  } else if (task.right_vectors) {
    for (int j = 0; j < task.count; ++j) fix_phase(z.n, &z(0, j));
  }
  return status;
}

}  // namespace batcheig::BATCHEIG_TARGET
