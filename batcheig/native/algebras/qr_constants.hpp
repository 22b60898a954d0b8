// What the balancers and the QR iterations of all algebras agree on. Most of it is LAPACK's choice too.
#pragma once

#include "simd/complex.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Given the squared lengths of a column and its row. Doubling one length and halving the other cuts their sum by 5%
// once they differ by a factor of 7/3.
template <class V>
BATCHEIG_INLINE Mask<V> is_worth_balancing(const V& column, const V& row) {
  return (min(column, row) > V(0)) & (max(column, row) > min(column, row) * V(49 / 9.0));
}

// Lanes and warps leave a matrix to LAPACK if balancing needs more passes than this, or a scale factor beyond
// `Limits::sqrt_tiny`; or if it leaves a row or column below `vanishing_line` times the largest entry. They drop
// entries whose squares underflow, and exchange rows inexactly, which would matter to that line.
constexpr int balancing_pass_limit = 100;
template <class V>
constexpr Element<V> vanishing_line = sizeof(Element<V>) == 4 ? 0x1p-28 : 0x1p-56;
// Or if two lines are below this. A long grading ends in subdiagonal entries far below their product.
template <class V>
BATCHEIG_INLINE constexpr Element<V> faint_line(int n) {
  return sizeof(Element<V>) == 4 && n > 8 ? 0x1p-24 : vanishing_line<V>;
}

BATCHEIG_INLINE constexpr int qr_sweep_limit(int n) { return 100 + 20 * n; }

// Counted in sweeps since the last eigenvalue: how often the shift is exceptional, and from when a subdiagonal entry is
// dropped if it is a rounding error beside its 2×2 block.
constexpr int exceptional_period = 10, impatient_from = 15;

// And from when it is dropped beside its whole unreduced block, which costs a graded matrix its small eigenvalues. That
// one's shifts are lost in its large rows, so it takes up to about n sweeps to split by itself.
BATCHEIG_INLINE constexpr int normwise_from(int n) { return 2 * n > impatient_from ? 2 * n : impatient_from; }

// Of the 2×2 block that starts in row k.
template <class Entries>
BATCHEIG_INLINE auto size_of_block(const Entries& h, int k) {
  return max(abs1(h(k, k)) + abs1(h(k + 1, k)), abs1(h(k, k + 1)) + abs1(h(k + 1, k + 1)));
}

// Whether row k - 1 of a Hessenberg matrix has a small eigenvalue, into which a double shift from above would mix the
// large row k. The sweep then starts at k, if what that leaves below the subdiagonal is within `rounding_near`.
template <class Entries>
BATCHEIG_INLINE auto follows_small_row(const Entries& h, int k) {
  using V = decltype(abs1(h(k, k)));
  return (abs1(h(k - 1, k - 1)) + abs1(h(k, k - 1))) * V(1024) < abs1(h(k, k)) + abs1(h(k + 1, k));
}
template <class Entries>
BATCHEIG_INLINE auto rounding_near(const Entries& h, int k) {
  using V = decltype(abs1(h(k, k)));
  return (abs1(h(k - 1, k - 1)) + abs1(h(k, k)) + abs1(h(k + 1, k + 1))) * V(Limits<V>::eps);
}

// An exceptional shift is this far from a diagonal entry, in units of the subdiagonal entries near it.
constexpr double exceptional_real = 0.75, exceptional_imaginary = 0.6614378277661477;

}  // namespace batcheig::BATCHEIG_TARGET
