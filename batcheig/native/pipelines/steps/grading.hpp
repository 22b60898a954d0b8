// Which Hermitian matrices have small eigenvalues that are well determined, but that a solver with errors of
// eps·max|A| would lose: those with separate blocks of unequal size, and graded ones, such as covariances in mixed
// units. Both have rows that are small beside the largest entry.
//
// The size of row i is the largest of |a(i, k)|·min(1, |a(i, k) / a(k, k)|). No entry exceeds the geometric mean of the
// sizes of its row and its column, and in a definite matrix the sizes are the diagonal.
#pragma once

#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Up to here every eigenvalue of a graded matrix is kept to 4096 eps, and above it to three digits or seven.
constexpr int largest_jacobi_size = 32;

// How much smaller than the largest entry a row may be, for the ordinary solvers to keep those promises.
BATCHEIG_INLINE constexpr int tolerated_ratio(int n) { return n < 16 ? 1024 / n : n <= largest_jacobi_size ? 64 : 256; }

// What an entry adds to its row's size, given the reciprocal of the diagonal entry in its column.
template <class V>
BATCHEIG_INLINE V share_of_size(const V& entry, const V& reciprocal) {
  return entry * min(entry * reciprocal, V(1));
}

template <class S, class Size>
BATCHEIG_STAGE void find_hermitian_row_sizes(const Matrix<S, Size>& a, Real<S>* size, Arena& arena) {
  using V = Real<S>;
  const int n = a.n;
  V *const reciprocal = take<V>(arena, n), *const root = take<V>(arena, n);
  for (int i = 0; i < n; ++i) {
    size[i] = abs(real(a(i, i)));
    root[i] = sqrt(reciprocal[i] = V(1) / max(size[i], V(Limits<V>::tiny)));
  }
  for (int j = 0; j < n; ++j) {
    const S* const column = &a(0, j);
    if constexpr (is_alone<S, Size>) {
      const auto scaled = [&](int i) { return largest_part(column[j + 1 + i]) * root[j + 1 + i]; };
      if (largest_magnitude<V>(n - 1 - j, scaled) * root[j] <= 1) continue;  // as in every definite matrix
    }
    for (int i = j + 1; i < n; ++i) {
      size[i] = max(size[i], share_of_size(largest_part(column[i]), reciprocal[j]));
      size[j] = max(size[j], share_of_size(largest_part(column[i]), reciprocal[i]));
    }
  }
}

// Rows of zeros count only where it pays to set them aside: above n = 32, if they are a quarter of all.
template <class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> has_small_row(const Matrix<S, Size>& a, const Real<S>& small) {
  using V = Real<S>;
  const V unit = unit_scale(max(small, V(Limits<V>::tiny)));
  Mask<V> found(false);
  V zero_rows(0);
  for (int i = 0; i < a.n && (is_fixed<Size> || any(!found)); ++i) {
    V largest = abs(real(a(i, i)));
    Mask<V> is_small = largest < small;
    for (int step = 1; step < a.n && (is_fixed<Size> || any(is_small)); ++step) {
      const int k = i + step < a.n ? i + step : a.n - 1 - step;  // the neighbours first
      const V entry = largest_part(k > i ? a(k, i) : a(i, k));
      is_small = is_small & ((entry < small) | ((entry * unit) * entry < (small * unit) * abs(real(a(k, k)))));
      largest = max(largest, entry);
    }
    found = found | (is_small & (largest > V(0)));
    zero_rows = zero_rows + select(is_small, V(1), V(0));
  }
  return found | (Mask<V>(a.n > largest_jacobi_size) & (zero_rows * V(4) >= V(int(a.n))));
}

// Reads the lower triangle at any scale, and costs an ordinary matrix a look at its diagonal.
template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> is_graded(const Matrix<S, Size>& a, const Real<S>& largest, int ratio) {
  using V = Real<S>;
  const V small = largest * V(Element<V>(1) / ratio);
  V smallest = abs(real(a(0, 0)));
  for (int i = 1; i < a.n; ++i) smallest = min(smallest, abs(real(a(i, i))));
  return any(smallest < small) ? has_small_row(a, small) : Mask<V>(false);
}
template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> is_graded(const Matrix<S, Size>& a, const Real<S>& largest) {
  return is_graded(a, largest, tolerated_ratio(a.n));
}

}  // namespace batcheig::BATCHEIG_TARGET
