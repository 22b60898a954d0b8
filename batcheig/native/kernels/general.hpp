// A general problem without b, from start to finish: screen, scale, solve, check, normalise, order.
// The solve comes from an `Algebra`, so the same pipeline runs on lanes and on LAPACK:
//
//   Outcome<V> eigenpairs(task, a, may_scale, system, arena);    destroys a; balances it by scaling where allowed
//   int headroom;    the exponent that a's largest entry gets, to leave room for the small ones that balancing raises
//
// Balancing helps the eigenvalues and can ruin the vectors (Watkins, 2006). Where it scaled by much, their residual is
// checked, and a matrix that fails is solved again without scaling.
#pragma once

#include "eigensystem.hpp"
#include "status.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
struct Outcome {
  Mask<V> converged;
  V spread;  // balancing's largest scale factor over its smallest
};

// Whether every pair has a residual of a few rounding errors of a.
template <bool left, class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> has_small_residual(const Matrix<S, Size>& a, const Complex<Real<S>>* w,
                                                const Matrix<Complex<Real<S>>, Size>& x) {
  using V = Real<S>;
  const Size n = a.n;
  const auto entry = [&](int i, int k) { return left ? conj(a(k, i)) : a(i, k); };
  V norm(0);
  for (int k = 0; k < n; ++k) {
    V sum(0);
    for (int i = 0; i < n; ++i) sum = sum + abs1(entry(i, k));
    norm = max(norm, sum);
  }
  const V limit = norm * V(3 * (n > 4 ? n : 4) * Limits<V>::eps);
  Mask<V> small(true);
  for (int j = 0; j < n; ++j) {
    V residual(0), length(0);
    for (int i = 0; i < n; ++i) {
      Complex<V> sum = -(left ? conj(w[j]) : w[j]) * x(i, j);
      for (int k = 0; k < n; ++k) sum = mul_add(entry(i, k), x(k, j), sum);
      residual = residual + abs1(sum);
      length = length + abs1(x(i, j));
    }
    small = small & (residual <= limit * length);
  }
  return small;
}

// A lane of a that is not finite becomes zero. The outputs of a lane that fails are meaningless.
template <class S, class Size, class Algebra>
BATCHEIG_INLINE LaneStatus<Real<S>> solve_general(const Task& task, Algebra& algebra, Matrix<S, Size>& a,
                                                  Eigensystem<Real<S>, Size>& system, Arena& arena) {
  using V = Real<S>;
  const Size n = a.n;
  LaneStatus<V> status;
  V largest;
  status.require(screen<Part::whole>(a, largest), Status::not_finite);
  if (!any(status.ok())) return status;
  const V exponent = exponent_of(largest) - V(Algebra::headroom);
  const WidePower<V> scale(-exponent), unscale(exponent);

  Matrix<S, Size> work(n, n, arena);
  const auto scale_into_work = [&] {
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i) work(i, j) = scale.times(a(i, j));
  };
  Mask<V> may_scale(true);
  Outcome<V> outcome;
  for (;;) {
    scale_into_work();
    outcome = algebra.eigenpairs(task, work, may_scale, system, arena);
    if (!any(outcome.converged) || !(task.left_vectors || task.right_vectors)) break;
    if (task.left_vectors) system.template normalize<!is_complex<S>>(system.left, arena);
    if (task.right_vectors) system.template normalize<!is_complex<S>>(system.right, arena);

    const Mask<V> suspect = outcome.converged & (outcome.spread > V(2));
    if (!any(suspect)) break;
    scale_into_work();
    Mask<V> sound(true);
    if (task.left_vectors) sound = has_small_residual<true>(work, system.w.data, system.left);
    if (task.right_vectors) sound = sound & has_small_residual<false>(work, system.w.data, system.right);
    if (!any(suspect & !sound)) break;
    may_scale = may_scale & (sound | !suspect);  // the other lanes repeat their result
  }
  status.require(outcome.converged, Status::not_converged);
  if (!any(status.ok())) return status;

  for (int j = 0; j < n; ++j) {
    const Complex<V> w = unscale.times(system.w[j]);
    system.w[j] = is_complex<S> ? w : keep_pair(task, w, system.w[j]);
  }
  if (task.order != Order::none) system.template sort<!is_complex<S>>(task, arena, [](int, int, int) {});
  return status;
}

}  // namespace batcheig::BATCHEIG_TARGET
