// First derivatives from a saved decomposition: the gradient by a, given those by the outputs. The formulas are those
// of batcheig/autodiff, which is their reference. Each function spoils v, and leaves its result in g.
// The O(n³) steps come from an `Algebra`:
//
//   void adjoint_times(a, b, c, part);        at least that part of c = aᴴ b
//   Mask solve(a, b, arena);                  b ← a⁻¹ b, spoiling a; true unless a is seen to be singular
#pragma once

#include "pipelines/steps/matrix_function.hpp"
#include "pipelines/steps/phase.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class S, class Size>
BATCHEIG_INLINE void take_adjoint(Matrix<S, Size>& a) {
  for (int j = 0; j < a.n; ++j) {
    for (int i = j; i < a.n; ++i) {
      const S below = a(i, j);
      a(i, j) = conj(a(j, i));
      a(j, i) = conj(below);
    }
  }
}

// The Hermitian a ← uᴴ a u.
template <class S, class Size, class Algebra>
BATCHEIG_STAGE void congruence(Algebra& algebra, const Matrix<S, Size>& u, Matrix<S, Size>& a, Matrix<S, Size>& work) {
  algebra.adjoint_times(a, u, work, Part::whole);
  algebra.adjoint_times(u, work, a, Part::lower);
  mirror_lower(a);
}

// g = V diag(d) Vᴴ
template <class S, class Size, class Algebra>
BATCHEIG_STAGE void from_eigenbasis(Algebra& algebra, Matrix<S, Size>& v, const Real<S>* d, Matrix<S, Size>& g,
                                    Matrix<S, Size>& work) {
  take_adjoint(v);
  for (int j = 0; j < v.n; ++j)
    for (int i = 0; i < v.n; ++i) work(i, j) = v(i, j) * d[i];
  algebra.adjoint_times(v, work, g, Part::lower);
  mirror_lower(g);
}

// A change that would make a vector's pivot complex turns the whole vector back instead.
template <class V>
BATCHEIG_INLINE void through_phase_rule(int n, const Complex<V>* v, Complex<V>* gv) {
  V largest(0), turn(0);
  for (int i = 0; i < n; ++i) {
    largest = max(largest, abs2(v[i]));
    turn = turn + (conj(gv[i]) * v[i]).im;
  }
  const V near = largest * V(Element<V>(near_largest_square));
  Mask<V> passed(false);
  for (int i = 0; i < n && any(!passed); ++i) {
    const Mask<V> is_pivot = (abs2(v[i]) >= near) & !passed;
    if (any(is_pivot)) gv[i].im = select(is_pivot, gv[i].im + turn / sqrt(abs2(v[i])), gv[i].im);
    passed = passed | is_pivot;
  }
}

// 1 / (w[j] - w[i]), but zero where that gap is rounding error: the vectors do not turn inside their eigenspace.
template <class W>
class ReciprocalGaps {
 public:
  BATCHEIG_INLINE ReciprocalGaps(int n, const W* w) : w_(w) {
    V largest(0);
    for (int i = 0; i < n; ++i) largest = max(largest, largest_part(w[i]));
    scale_ = unit_scale(max(largest, V(Limits<V>::tiny)));
    V size(0);
    for (int i = 0; i < n; ++i) size = max(size, abs2(w[i] * scale_));
    tie_ = size * V(64 * n * Limits<V>::eps * Limits<V>::eps);
  }

  BATCHEIG_INLINE W operator()(int i, int j) const {
    const W gap = w_[j] * scale_ - w_[i] * scale_;
    return select(abs2(gap) <= tie_, zero<W>(), reciprocal(gap) * scale_);
  }

 private:
  using V = Real<W>;
  const W* w_;
  V scale_, tie_;  // the latter is squared
};

// On entry g is the gradient by v.
template <class S, class Size, class Algebra>
BATCHEIG_STAGE void pull_eigh(Algebra& algebra, const Real<S>* w, Matrix<S, Size>& v, const Real<S>* gw,
                              Matrix<S, Size>& g, Matrix<S, Size>& work) {
  using V = Real<S>;
  const Size n = v.n;
  if constexpr (is_complex<S>)
    for (int j = 0; j < n; ++j) through_phase_rule(n, &v(0, j), &g(0, j));
  algebra.adjoint_times(v, g, work, Part::whole);
  const ReciprocalGaps<V> reciprocals(n, w);
  for (int j = 0; j < n; ++j) {
    g(j, j) = S(mul_add(real(work(j, j)), V(0), gw[j]));  // zero times it, so that a NaN shows
    for (int i = j + 1; i < n; ++i) g(i, j) = (work(i, j) * V(0.5) - conj(work(j, i)) * V(0.5)) * reciprocals(i, j);
  }
  mirror_lower(g);
  take_adjoint(v);
  congruence(algebra, v, g, work);
}

// V⁻ᴴ (diag(gw) + Vᴴ G ∘ conj(1 / gaps)) Vᴴ. On entry g is the gradient by v, if `has_gv`.
template <class S, class Size, class Algebra>
BATCHEIG_STAGE Mask<Real<S>> pull_eig(Algebra& algebra, const S* w, Matrix<S, Size>& v, const S* gw, bool has_gv,
                                      Matrix<S, Size>& g, Matrix<S, Size>& work, Arena& arena) {
  const Size n = v.n;
  if (has_gv) {
    for (int j = 0; j < n; ++j) {
      S along = zero<S>();  // the vectors' length is fixed
      for (int i = 0; i < n; ++i) along = conj_mul_add(v(i, j), g(i, j), along);
      for (int i = 0; i < n; ++i) g(i, j) = mul_sub(along.re, v(i, j), g(i, j));
      through_phase_rule(n, &v(0, j), &g(0, j));
    }
    algebra.adjoint_times(g, v, work, Part::whole);  // work is the adjoint of the middle factor
    const ReciprocalGaps<S> reciprocals(n, w);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < n; ++i) work(i, j) = work(i, j) * reciprocals(j, i);
      work(j, j) = work(j, j) + conj(gw[j]);
    }
  }
  take_adjoint(v);
  if (has_gv) algebra.adjoint_times(work, v, g, Part::whole);
  for (int j = 0; !has_gv && j < n; ++j)
    for (int i = 0; i < n; ++i) g(i, j) = gw[i] * v(i, j);
  return algebra.solve(v, g, arena);
}

// The slope of the task's function at w, where its value is f. Zero where a floor holds w, as a root's of zero does.
template <class V>
BATCHEIG_INLINE V slope_of(const Task& task, const V& w, const V& f) {
  using T = Element<V>;
  const T exponent = T(task.exponent);
  V slope = f;
  switch (task.function) {
    case BATCHEIG_SQRT: slope = V(0.5) / f; break;
    case BATCHEIG_INVSQRT: slope = V(-0.5) * f / w; break;
    case BATCHEIG_LOG: slope = V(1) / w; break;
    case BATCHEIG_POWER: slope = map_lanes(w, [=](T x) { return exponent ? exponent * pow(x, exponent - 1) : 0; });
  }
  const bool is_root =
      task.function == BATCHEIG_SQRT || (task.function == BATCHEIG_POWER && exponent != __builtin_floor(exponent));
  return select(w <= V(T(is_root ? max(task.floor, 0.0) : task.floor)), V(0), slope);
}

// V (D ∘ Vᴴ G V) Vᴴ, where D has the divided differences of the values f. Their quotient cancels near a tie, so its
// limit is taken wherever the two agree within that rounding error. On entry g is the gradient by f(a).
template <class S, class Size, class Algebra>
BATCHEIG_STAGE void pull_function(Algebra& algebra, const Real<S>* w, const Real<S>* f, const Real<S>* slopes,
                                  Matrix<S, Size>& v, Matrix<S, Size>& g, Matrix<S, Size>& work) {
  using V = Real<S>;
  const Size n = v.n;
  const V half(0.5), rounding(2 * Limits<V>::eps);
  for (int j = 0; j < n; ++j)
    for (int i = j; i < n; ++i) g(i, j) = g(i, j) * half + conj(g(j, i)) * half;
  mirror_lower(g);
  congruence(algebra, v, g, work);
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i) {
      const V gap = w[j] - w[i], rise = f[j] - f[i], limit = slopes[i] * half + slopes[j] * half;
      const Mask<V> agree = abs(mul_sub(limit, gap, rise)) <= abs(f[i]) * rounding + abs(f[j]) * rounding;
      g(i, j) = g(i, j) * select(agree | (gap == V(0)), limit, rise / gap);
    }
  }
  mirror_lower(g);
  take_adjoint(v);
  congruence(algebra, v, g, work);
}

}  // namespace batcheig::BATCHEIG_TARGET
