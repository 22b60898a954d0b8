// The phase rule: in each eigenvector, the first entry within 0.1% of the largest in magnitude is real and positive.
// Squares of the largest entries must be normal numbers.
#pragma once

#include "scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

constexpr double near_largest_square = 0.999 * 0.999;

// The rule for one vector, which can stop at its pivot.
template <class S>
BATCHEIG_INLINE void fix_phase_alone(int n, S* x) {
  using T = Real<S>;
  const T threshold = largest_magnitude<T>(n, [&](int i) { return abs2(x[i]); }) * T(near_largest_square);
  int row = 0;
  while (abs2(x[row]) < threshold) ++row;
  if constexpr (is_complex<S>) {
    const S phase = conj(x[row]) * (T(1) / sqrt(abs2(x[row])));
    for (int i = 0; i < n; ++i) x[i] = x[i] * phase;
    x[row].im = 0;
  } else if (x[row] < 0) {
    for (int i = 0; i < n; ++i) x[i] = -x[i];
  }
}

template <class S, class Size>
BATCHEIG_INLINE void fix_phase(Size n, S* x) {
  if constexpr (is_alone<S, Size>) return fix_phase_alone(n, x);
  using V = Real<S>;
  V largest(0);
  for (int i = 0; i < n; ++i) largest = max(largest, abs2(x[i]));
  const V threshold = largest * V(near_largest_square);
  S pivot = one<S>();
  V row(0);
  for (int i = n - 1; i >= 0; --i) {
    const Mask<V> near = abs2(x[i]) >= threshold;
    pivot = select(near, x[i], pivot);
    if constexpr (is_complex<S>) row = select(near, V(i), row);
  }
  if constexpr (is_complex<S>) {
    const S phase = conj(pivot) * (V(1) / sqrt(abs2(pivot)));
    for (int i = 0; i < n; ++i) {
      const S turned = x[i] * phase;
      x[i] = {turned.re, select(row == V(i), V(0), turned.im)};
    }
  } else {
    const V sign = signed_like(V(1), pivot);
    for (int i = 0; i < n; ++i) x[i] = x[i] * sign;
  }
}

// Scales x by a power of two so that its largest entry is about 1, and returns that power.
template <class S, class Size>
BATCHEIG_INLINE Real<S> scale_to_unit(Size n, S* x) {
  Real<S> largest(0);
  for (int i = 0; i < n; ++i) largest = max(largest, abs1(x[i]));
  const Real<S> factor = unit_scale(largest);
  for (int i = 0; i < n; ++i) x[i] = x[i] * factor;
  return factor;
}

}  // namespace batcheig::BATCHEIG_TARGET
