// The QL algorithm with an explicit Wilkinson shift, as in algebras/lanes/tridiagonal_ql.hpp. Every thread follows the
// whole chain of rotations, keeps the entries that belong to its row, and rotates its own row of z. So a sweep needs
// no barrier inside.
#pragma once

#include "algebras/lanes/ql_shifts.hpp"
#include "algebras/warp/spread.hpp"

namespace batcheig::BATCHEIG_TARGET {

// A thread's row of a symmetric tridiagonal matrix. Its `subdiagonal` entry is zero from the last row on.
template <class V>
struct TridiagonalRow {
  V diagonal, subdiagonal;
};

// One step on the unreduced rows from `top` to `bottom`, whose entries before it are in d and e.
template <class V>
BATCHEIG_INLINE void spread_ql_sweep(const V* d, const V* e, int top, int bottom, TridiagonalRow<V>& own,
                                     SpreadMatrix<V>& z, bool rotates) {
  const int row = group::rank();
  const V shift = mul_sub(JacobiRotation<V>(d[top], d[top + 1], e[top]).tangent, e[top], d[top]);
  V p = d[bottom] - shift, c(1), s(0), right = rotates ? z(row, bottom) : V(0);
  for (int i = bottom - 1; i >= top; --i) {
    const V subdiagonal = e[i], diagonal = d[i], gamma = c * p, rotated_subdiagonal = c * subdiagonal;
    const V r = sqrt(mul_add(p, p, subdiagonal * subdiagonal)), inverse = V(1) / r, new_subdiagonal = s * r;
    c = p * inverse, s = subdiagonal * inverse;
    p = mul_sub(s, rotated_subdiagonal, c * (diagonal - shift));
    if (row == i + 1) own = {gamma + mul_sub(c, p, diagonal), new_subdiagonal};
    if (rotates) {
      const V left = z(row, i);
      z(row, i + 1) = mul_add(s, left, c * right);
      right = mul_sub(s, right, c * left);
    }
  }
  if (row == top) own = {mul_add(c, p, shift), s * p};
  if (rotates) z(row, top) = right;
}

// Leaves an eigenvalue in each thread's diagonal entry, and if `wanted` its vector in that column of z. Returns whether
// it converged.
template <class V>
BATCHEIG_INLINE bool spread_ql(TridiagonalRow<V>& own, SpreadMatrix<V>& z, bool wanted, Arena& arena) {
  const Spread n = z.n;
  SpreadVector<V> d(n, arena), e(n, arena);
  const V largest = group::largest(max(abs(own.diagonal), abs(own.subdiagonal)));
  const V tolerance = max(largest * V(Limits<V>::eps), V(Limits<V>::sqrt_tiny));
  if (wanted) set_identity(z);
  for (int sweeps_left = 5 * n + 24;; --sweeps_left) {
    if (abs(own.subdiagonal) <= tolerance) own.subdiagonal = V(0);
    for_each_column(n, n, [&](int i) { d[i] = own.diagonal, e[i] = own.subdiagonal; });
    const unsigned subdiagonals = group::vote(own.subdiagonal != V(0));
    if (!subdiagonals || !sweeps_left) return !subdiagonals;
    const int top = group::lowest(subdiagonals), bottom = top + group::lowest(~(subdiagonals >> top));
    spread_ql_sweep(d.data, e.data, top, bottom, own, z, wanted && group::rank() < n);
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
