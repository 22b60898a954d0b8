// Shifts for the QL algorithm on a tridiagonal matrix with diagonal d and off-diagonal e. Any shift keeps the algorithm
// stable, Wilkinson's makes it converge, and one that is nearly an eigenvalue makes it converge in a single sweep.
#pragma once

#include "scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The smaller rotation that diagonalises [[upper, link], [link, lower]], whose eigenvalues are upper - tangent link
// (Wilkinson's shift) and lower + tangent link.
template <class V>
struct JacobiRotation {
  V half_gap, radius, tangent;

  BATCHEIG_INLINE JacobiRotation(const V& upper, const V& lower, const V& link)
      : half_gap((lower - upper) * V(0.5)),
        radius(sqrt(mul_add(half_gap, half_gap, link * link))),
        tangent(signed_like(link, half_gap) / (abs(half_gap) + radius)) {}

  BATCHEIG_INLINE V cosine() const { return sqrt(mul_add(abs(half_gap) / radius, V(0.5), V(0.5))); }
};

// The best separated eigenvalue of an unreduced 3×3, to eight digits, from the characteristic cubic. That is too
// crude for an answer, but as the first shift it saves half the sweeps.
template <class V>
BATCHEIG_INLINE V cubic_shift(const V* d, const V* e) {
  const V mean = (d[0] + d[1] + d[2]) * V(1 / 3.0), a = d[0] - mean, b = d[1] - mean, c = d[2] - mean;
  const V upper = e[0] * e[0], lower = e[1] * e[1];
  const V variance = mul_add(mul_add(a, a, mul_add(b, b, c * c)), V(1 / 6.0), (upper + lower) * V(1 / 3.0));
  const V spread = sqrt(variance), inverse = V(1) / variance;
  const V determinant = mul_sub(c * inverse, upper, (a * inverse) * mul_add(b, c, -lower)) * inverse * spread;
  // The largest root of x³ - 3x = t for t in [0, 2]: a fitted parabola, then a step of Newton's method.
  const V t = abs(determinant), x = mul_add(mul_add(V(-0.0147), t, V(0.1632)), t, V(1.7324));
  const V root = mul_add(x + x, x * x, t) / mul_add(x * V(3), x, V(-3));
  return mul_add(signed_like(spread, determinant), root, mean);
}

// A step of Halley's method toward an eigenvalue of the rows from each lane's `top` down, on their characteristic
// polynomial. `first` is at most every lane's `top`. It may return anything, even NaN.
template <class V, class Size>
BATCHEIG_INLINE V halley_step(Size n, int first, const V& top, const V* d, const V* e, const V& x) {
  // The polynomial of the rows so far, its derivative and half its second one; and the same a row earlier.
  V p[3] = {x - d[n - 1], V(1), V(0)}, q[3] = {V(1), V(0), V(0)};
  for (int i = n - 2; i >= first; --i) {
    const Mask<V> inside = top <= V(i);
    const V factor = select(inside, x - d[i], V(1)), slope = select(inside, V(1), V(0)), square = e[i] * e[i];
    for (int k = 2; k >= 0; --k) {
      const V rest = k ? mul_sub(square, q[k], slope * p[k - 1]) : -(square * q[0]);
      q[k] = p[k];
      p[k] = mul_add(factor, p[k], rest);
    }
    if ((n - i) % 6 == 0) {
      const V scale = select(inside, unit_scale(abs(p[0]) + abs(q[0])), V(1));
      for (int k = 0; k < 3; ++k) p[k] = p[k] * scale, q[k] = q[k] * scale;
    }
  }
  return x - p[0] * p[1] / mul_sub(p[0], p[2], p[1] * p[1]);
}

}  // namespace batcheig::BATCHEIG_TARGET
