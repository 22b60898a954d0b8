// The phase rule: in each eigenvector, the first entry within 0.1% of the largest in magnitude is real and positive.
// Squares of the largest entries must be normal numbers.
#pragma once

#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

constexpr double near_largest_square = 0.999 * 0.999;

// The rule for one vector, which can stop at its pivot.
template <class S>
BATCHEIG_INLINE S fix_phase_alone(int n, S* x) {
  using T = Real<S>;
  const T threshold = largest_magnitude<T>(n, [&](int i) { return abs2(x[i]); }) * T(near_largest_square);
  int row = 0;
  while (abs2(x[row]) < threshold) ++row;
  if constexpr (is_complex<S>) {
    const S phase = conj(x[row]) * (T(1) / sqrt(abs2(x[row])));
    for (int i = 0; i < n; ++i) x[i] = x[i] * phase;
    x[row].im = 0;
    return conj(phase);
  } else {
    if (x[row] >= 0) return 1;
    for (int i = 0; i < n; ++i) x[i] = -x[i];
    return -1;
  }
}

template <class S, class Size>
BATCHEIG_INLINE Real<S> largest_square(Size n, const S* x) {
  Real<S> largest = abs2(x[0]);
  for (int i = 1; i < n; ++i) largest = max(largest, abs2(x[i]));
  return largest;
}

// The entry that the rule makes real and positive, given the `largest_square`.
template <class S, class Size>
BATCHEIG_INLINE S phase_pivot(Size n, const S* x, const Real<S>& largest) {
  const Real<S> threshold = largest * Real<S>(near_largest_square);
  S pivot = x[n - 1];
  for (int i = n - 2; i >= 0; --i) pivot = select(abs2(x[i]) >= threshold, x[i], pivot);
  return pivot;
}

// x conj(pivot). The imaginary part is not fused, so that the pivot's own is exactly zero.
template <class V>
BATCHEIG_INLINE Complex<V> against_pivot(const Complex<V>& x, const Complex<V>& pivot) {
  return {mul_add(x.re, pivot.re, x.im * pivot.im), x.im * pivot.re - x.re * pivot.im};
}

// Returns the phase that x was divided by.
template <class S, class Size>
BATCHEIG_INLINE S fix_phase(Size n, S* x) {
  if constexpr (is_alone<S, Size>) return fix_phase_alone(n, x);
  using V = Real<S>;
  const S pivot = phase_pivot(n, x, largest_square(n, x));
  if constexpr (is_complex<S>) {
    const V inverse = V(1) / sqrt(abs2(pivot));
    for (int i = 0; i < n; ++i) x[i] = against_pivot(x[i], pivot) * inverse;
    return pivot * inverse;
  } else {
    const V sign = signed_like(V(1), pivot);
    for (int i = 0; i < n; ++i) x[i] = x[i] * sign;
    return sign;
  }
}

// Scales the `wanted` lanes of x by a power of two so that the largest entry is about 1, and returns that power.
template <class S, class Size>
BATCHEIG_INLINE Real<S> scale_to_unit(Size n, S* x, const Mask<Real<S>>& wanted = Mask<Real<S>>(true)) {
  Real<S> largest(0);
  for (int i = 0; i < n; ++i) largest = max(largest, abs1(x[i]));
  const Real<S> factor = select(wanted, unit_scale(largest), Real<S>(1));
  for (int i = 0; i < n; ++i) x[i] = x[i] * factor;
  return factor;
}

}  // namespace batcheig::BATCHEIG_TARGET
