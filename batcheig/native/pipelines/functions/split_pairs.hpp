// Rounding splits a defective real eigenvalue in two, half of the time into a complex pair. On the negative axis the
// halves get roots of opposite signs, and the entry between them is divided by their sum. So a pair that rounding can
// have made is joined again, which changes the matrix by no more than that.
#pragma once

#include "pipelines/functions/jet.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The most that a relative change of eps in each of a's entries does to entry (i, j) of zᵀ a z.
template <class S>
BATCHEIG_STAGE Real<S> rounding_of_entry(const Matrix<S>& a, const Matrix<S>& z, int i, int j) {
  using V = Real<S>;
  V sum(0);
  for (int column = 0; column < a.n; ++column) {
    V size(0);
    for (int row = 0; row < a.n; ++row) size = mul_add(abs1(z(row, i)), abs1(a(row, column)), size);
    sum = mul_add(size, abs1(z(column, j)), sum);
  }
  return sum * V(Limits<V>::eps);
}

// In a's Schur form t, with the vectors z. No entry of t above its `noise` is a rounding error.
template <class S>
BATCHEIG_STAGE void join_split_pairs(const Matrix<S>& a, Matrix<S>& t, Matrix<S>& z, const Real<S>& noise) {
  using V = Real<S>;
  for (int k = 0; k + 1 < t.n; ++k) {
    const V above = abs1(t(k, k + 1)), below = abs1(t(k + 1, k)), faint = min(above, below);
    Mask<V> is_split = (below > V(0)) & (faint <= min(noise, max(above, below) * V(0.0625)));
    if (!any(is_split)) continue;
    is_split = is_split & (sqrt(above) * sqrt(below) < real(t(k, k)) * V(-0.0625));
    if (!any(is_split)) continue;
    const Mask<V> is_above = above < below;
    const V rounding = select(is_above, rounding_of_entry(a, z, k, k + 1), rounding_of_entry(a, z, k + 1, k));
    is_split = is_split & (faint <= rounding * V(32));

    const auto exchange_if_above = [&](S& x, S& y) {
      const S first = x;
      x = select(is_split & is_above, y, x), y = select(is_split & is_above, first, y);
    };
    for (int i = 0; i < t.n; ++i) exchange_if_above(t(k, i), t(k + 1, i));
    for (int i = 0; i < t.n; ++i) exchange_if_above(t(i, k), t(i, k + 1)), exchange_if_above(z(i, k), z(i, k + 1));
    t(k + 1, k) = select(is_split, zero<S>(), t(k + 1, k));
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
