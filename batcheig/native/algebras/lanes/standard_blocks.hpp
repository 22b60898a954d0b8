// LAPACK's standard form for the 2×2 blocks of a real Schur form, as by xLANV2: a block with real eigenvalues becomes
// triangular, and a pair's gets equal diagonal entries, with opposite signs on the other two. Entries are about 1.
#pragma once

#include "pipelines/steps/two_by_two.hpp"

namespace batcheig::BATCHEIG_TARGET {

// (x, y) at length 1. It must not be zero in a lane that is used.
template <class V>
BATCHEIG_INLINE Complex<V> direction_of(const V& x, const V& y) {
  const Complex<V> scaled = Complex<V>(x, y) * unit_scale(abs(x) + abs(y));
  return scaled * (V(1) / sqrt(max(abs2(scaled), V(Limits<V>::tiny))));
}

// In the `wanted` lanes, rotates the basis vectors k and k+1 so that the first points in `direction`.
template <class V>
void rotate_basis(Matrix<V>& t, Matrix<V>& z, int k, const Complex<V>& direction, const Mask<V>& wanted) {
  const V c = select(wanted, direction.re, V(1)), s = select(wanted, direction.im, V(0));
  const auto rotate = [&](V& x, V& y) BATCHEIG_INLINE_LAMBDA {
    const V first = mul_add(c, x, s * y);
    y = mul_sub(s, x, c * y), x = first;
  };
  for (int j = k; j < t.n; ++j) rotate(t(k, j), t(k + 1, j));
  for (int i = 0; i <= k + 1; ++i) rotate(t(i, k), t(i, k + 1));
  for (int i = 0; i < t.n; ++i) rotate(z(i, k), z(i, k + 1));
}

template <class V>
void standardize_blocks(Matrix<V>& t, Matrix<V>& z) {
  for (int k = 0; k + 1 < t.n; ++k) {
    V &a = t(k, k), &b = t(k, k + 1), &c = t(k + 1, k), &d = t(k + 1, k + 1);
    if (!any(c != V(0))) continue;
    const Mask<V> is_pair = (c != V(0)) & (BlockEigenvalues<V>(a, b, c, d).offset.im != V(0));
    const Mask<V> uneven = is_pair & (a != d);
    const Complex<V> doubled = direction_of(abs(b + c), (d - a) * signed_like(V(1), b + c));
    rotate_basis(t, z, k, direction_of(V(1) + doubled.re, doubled.im), uneven);
    a = select(uneven, (a + d) * V(0.5), a), d = select(uneven, a, d);

    // Rounding may have left a pair with real eigenvalues.
    const Mask<V> splits = (c != V(0)) & !(is_pair & (b * signed_like(V(1), c) < V(0)));
    if (!any(splits)) continue;
    const BlockEigenvalues<V> block(a, b, c, d);
    const V off_diagonal = b - c;
    rotate_basis(t, z, k, direction_of(block.offset.re, c), splits);
    a = select(splits, block.first.re, a), b = select(splits, off_diagonal, b);
    c = select(splits, V(0), c), d = select(splits, block.second.re, d);
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
