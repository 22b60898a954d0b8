// Shifts for the QL algorithm on a tridiagonal matrix with diagonal d and off-diagonal e. Any shift keeps the algorithm
// stable, Wilkinson's makes it converge, and one that is nearly an eigenvalue makes it converge in a single sweep.
#pragma once

#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The smaller rotation that diagonalises [[upper, off_diagonal], [off_diagonal, lower]], whose eigenvalues are upper -
// tangent off_diagonal (Wilkinson's shift) and lower + tangent off_diagonal.
template <class V>
struct JacobiRotation {
  V half_gap, radius, tangent;

  BATCHEIG_INLINE JacobiRotation(const V& upper, const V& lower, const V& off_diagonal)
      : half_gap((lower - upper) * V(0.5)),
        radius(sqrt(mul_add(half_gap, half_gap, off_diagonal * off_diagonal))),
        tangent(signed_like(off_diagonal, half_gap) / (abs(half_gap) + radius)) {}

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

// A step of Halley's method, from a polynomial's value, its derivative and half its second one.
template <class V>
BATCHEIG_INLINE V halley_correction(const V* p) {
  return p[0] * p[1] / mul_sub(p[0], p[2], p[1] * p[1]);
}

// The characteristic polynomial of the rows from each lane's `top` down, by its three-term recurrence.
template <class V, class Size>
class CharacteristicPolynomial {
 public:
  BATCHEIG_INLINE CharacteristicPolynomial(Size n, Arena& arena) : rows_(n, arena) {}

  // Moves x toward a root. It may return anything, even NaN. `first` is at most every lane's `top`.
  BATCHEIG_INLINE V refine(V x, Size n, int first, const V& top, const V* d, const V* e) {
    corner_ = d[n - 1];
    count_ = n - 1 - first;
    for (int k = 0, i = n - 2; k < count_; ++k, --i) {
      const Mask<V> inside = top <= V(i);
      rows_[k] = {select(inside, V(1), V(0)), select(inside, d[i], V(-1)), e[i] * e[i]};
    }
    for (int step = 0; step < 3; ++step) x = halley_step(x);
    return x;
  }

 private:
  BATCHEIG_INLINE V halley_step(const V& x) const {
    // The polynomial of the rows so far, its derivative and half its second one; and the same a row earlier.
    V p[3] = {x - corner_, V(1), V(0)}, q[3] = {V(1), V(0), V(0)};
    int k = 0;
    for (; k + 1 < count_; k += 2) {
      rows_[k].extend(x, p, q);
      rows_[k + 1].extend(x, q, p);
      if (k % 8 == 6) {  // often enough to stay in range
        const V scale = select(rows_[k + 1].slope > V(0), unit_scale(abs(p[0]) + abs(q[0])), V(1));
        for (int m = 0; m < 3; ++m) p[m] = p[m] * scale, q[m] = q[m] * scale;
      }
    }
    if (k < count_) {
      rows_[k].extend(x, p, q);
      for (int m = 0; m < 3; ++m) p[m] = q[m];
    }
    return x - halley_correction(p);
  }

  // A row brings the factor slope·x - offset. Above `top` that is 1, and the square of the subdiagonal entry is 0.
  struct Row {
    V slope, offset, square;

    // Replaces the polynomial of two rows ago by this row's.
    BATCHEIG_INLINE void extend(const V& x, const V* previous, V* older) const {
      const V minus_factor = mul_sub(slope, x, offset);
      older[0] = mul_sub(minus_factor, previous[0], -(square * older[0]));
      for (int m = 1; m < 3; ++m)
        older[m] = mul_sub(minus_factor, previous[m], mul_sub(square, older[m], slope * previous[m - 1]));
    }
  };

  Vector<Row, Size> rows_;
  V corner_;
  int count_;
};

// For four rows it is quicker to find the coefficients once, in powers of the distance from d[top].
template <class V>
class CharacteristicPolynomial<V, Fixed<4>> {
 public:
  BATCHEIG_INLINE CharacteristicPolynomial(Fixed<4>, Arena&) {}

  BATCHEIG_INLINE V refine(const V& x, Fixed<4>, int, const V& top, const V* d, const V* e) const {
    const Mask<V> whole = top == V(0);
    const V origin = select(whole, d[0], d[1]), a1 = origin - d[1], a2 = origin - d[2], a3 = origin - d[3];
    const V s0 = e[0] * e[0], s1 = e[1] * e[1];
    const V quadratic[2] = {mul_sub(e[2], e[2], a2 * a3), a2 + a3};
    const V cubic[3] = {mul_sub(s1, a3, a1 * quadratic[0]), mul_add(a1, quadratic[1], quadratic[0] - s1),
                        a1 + quadratic[1]};
    const V c[5] = {select(whole, -(s0 * quadratic[0]), cubic[0]),
                    select(whole, mul_sub(s0, quadratic[1], cubic[0]), cubic[1]),
                    select(whole, cubic[1] - s0, cubic[2]), select(whole, cubic[2], V(1)), select(whole, V(1), V(0))};
    V distance = x - origin;
    for (int step = 0; step < 4; ++step) {
      // Horner's rule, with derivatives.
      V p[3] = {mul_add(c[4], distance, c[3]), c[4], c[4]};
      for (int k = 2; k >= 0; --k) {
        if (k < 2) p[2] = mul_add(p[2], distance, p[1]);
        p[1] = mul_add(p[1], distance, p[0]);
        p[0] = mul_add(p[0], distance, c[k]);
      }
      distance = distance - halley_correction(p);
    }
    return origin + distance;
  }
};

}  // namespace batcheig::BATCHEIG_TARGET
