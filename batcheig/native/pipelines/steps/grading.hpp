// Which Hermitian matrices have small eigenvalues that are well determined, but that a solver with errors of
// eps·max|A| would lose: those with separate blocks of unequal size, and graded ones, such as covariances in mixed
// units. Each test reads the lower triangle at any scale, and costs an ordinary matrix a look at its diagonal.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

constexpr int largest_jacobi_size = 32;

// How much smaller than the largest entry a row may be. The ordinary solvers then lose under 4096 eps.
BATCHEIG_INLINE constexpr int tolerated_ratio(int n) { return n < 16 ? 1024 / n : 64; }

// A definite matrix has a diagonal of one sign.
template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> may_be_definite(const Matrix<S, Size>& a) {
  Real<S> low = real(a(0, 0)), high = low;
  for (int i = 1; i < a.n; ++i) low = min(low, real(a(i, i))), high = max(high, real(a(i, i)));
  return (low >= Real<S>(0)) | (high <= Real<S>(0));
}

// A row that is not zero but below `small`. In a definite matrix its diagonal entry bounds the others less tightly.
template <class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> has_small_row(const Matrix<S, Size>& a, const Real<S>& small, const Real<S>& largest) {
  using V = Real<S>;
  const V small_off_diagonal = select(may_be_definite(a), sqrt(small) * sqrt(largest), small);
  Mask<V> found(false);
  for (int i = 0; i < a.n; ++i) {
    const V diagonal = abs(real(a(i, i)));
    if (!is_fixed<Size> && !any(diagonal < small)) continue;
    V off_diagonal(0);
    for (int k = 0; k < i; ++k) off_diagonal = max(off_diagonal, largest_part(a(i, k)));
    for (int k = i + 1; k < a.n; ++k) off_diagonal = max(off_diagonal, largest_part(a(k, i)));
    found = found | ((diagonal < small) & (off_diagonal <= small_off_diagonal) & (max(diagonal, off_diagonal) > V(0)));
  }
  return found;
}

// Calls visit(j, ends, size) for each column: whether a diagonal block ends with it, and that block's largest entry.
template <class S, class Size, class Visit>
BATCHEIG_INLINE void scan_blocks(const Matrix<S, Size>& a, Visit visit) {
  using V = Real<S>;
  V last_row(0), size(0);
  for (int j = 0; j < a.n; ++j) {
    for (int i = j; i < a.n; ++i) {
      size = max(size, largest_part(a(i, j)));
      last_row = max(last_row, select(largest_part(a(i, j)) > V(0), V(i), V(0)));
    }
    const Mask<V> ends = last_row <= V(j);
    visit(j, ends, size);
    size = select(ends, V(0), size);
  }
}

template <class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> has_small_block(const Matrix<S, Size>& a, const Real<S>& small) {
  using V = Real<S>;
  Mask<V> found(false);
  if (!any(largest_part(a(a.n - 1, 0)) == V(0))) return found;
  scan_blocks(
      a, [&](int, const Mask<V>& ends, const V& size) { found = found | (ends & (size > V(0)) & (size < small)); });
  return found;
}

// Whether the diagonal spans a wide range and, from one end, falls much further than it ever rises. Householder's
// reduction from that end keeps the small eigenvalues.
template <class S, class Size>
BATCHEIG_STAGE Mask<Real<S>> has_sloping_diagonal(const Matrix<S, Size>& a, const Real<S>& largest) {
  using V = Real<S>;
  V low = largest, high(0), rise(0), fall(0);  // the last two in binades
  for (int i = 0; i < a.n; ++i) {
    const V size = abs(real(a(i, i)));
    const Mask<V> counts = size > V(0);
    low = select(counts, min(low, size), low), high = max(high, size);
    rise = max(rise, select(counts, exponent_of(size) - exponent_of(low), V(0)));
    fall = max(fall, select(counts, exponent_of(high) - exponent_of(size), V(0)));
  }
  return may_be_definite(a) & (max(rise, fall) >= V(12)) & (abs(rise - fall) >= V(6));
}

template <class S, class Size>
BATCHEIG_INLINE Mask<Real<S>> is_graded(const Matrix<S, Size>& a, const Real<S>& largest) {
  using V = Real<S>;
  const V small = largest * V(Element<V>(1) / tolerated_ratio(a.n));
  V smallest = abs(real(a(0, 0)));
  for (int i = 1; i < a.n; ++i) smallest = min(smallest, abs(real(a(i, i))));
  if (!any(smallest < small)) return Mask<V>(false);
  if constexpr (!is_fixed<Size>)
    if (a.n > largest_jacobi_size) return has_small_block(a, small) | has_sloping_diagonal(a, largest);
  return has_small_row(a, small, largest);
}

}  // namespace batcheig::BATCHEIG_TARGET
