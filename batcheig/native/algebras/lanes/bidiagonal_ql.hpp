// Singular values of a real lower bidiagonal matrix, each to relative accuracy, by the implicit QL algorithm (Golub and
// Kahan, 1965; Demmel and Kahan, 1990). It has the diagonal d, and e[i] below d[i].
//
// A lane's first unreduced block gets a shift if it is well conditioned. Every other block gets a sweep without one, in
// which nothing is subtracted. A zero in e gives identity rotations, so a finished lane stays exactly as it is.
#pragma once

#include "algebras/lanes/bidiagonal_blocks.hpp"
#include "algebras/lanes/tridiagonal_ql.hpp"

namespace batcheig::BATCHEIG_TARGET {

// c x + s y = r and c y = s x, with c ≥ 0, for x and y of any size.
template <class V>
struct RealGivens {
  V c, s, r;

  BATCHEIG_INLINE RealGivens(const V& x, const V& y) {
    const Mask<V> idle = y == V(0);
    const V pivot = select(idle, V(1), x), scale = inverse_binade(max(abs(pivot), abs(y)));
    const V a = pivot * scale, b = y * scale, square = mul_add(a, a, b * b);
    // 1/r as r/r², so that the division does not wait for the square root.
    const V sign = signed_like(V(1), pivot), root = sqrt(square), inverse = root * (sign / square);
    c = a * inverse;
    s = b * inverse;
    r = select(idle, x, root * sign * inverse_binade(scale));
  }
};

// Chases a bulge from the bottom up to row `first`.
template <class V, class Size, class Rotations>
BATCHEIG_INLINE void bidiagonal_sweep(Size n, int first, const SweepStart<V>& start, V* d, V* e, Rotations& left,
                                      Rotations& right) {
  V diagonal = d[n - 1], subdiagonal = e[n - 2], behind(0), bulge(0);  // row i + 1, and the row below it
  // Without a shift those two rows are multiples of this one. Either may underflow, and then has lost its direction.
  V next = diagonal, next_subdiagonal = subdiagonal;
  left.begin_sweep(first), right.begin_sweep(first);
  for (int i = n - 2; i >= first; --i) {
    const Mask<V> begins = start.row == V(i), chases = start.row > V(i);
    const RealGivens<V> columns(select(chases, behind, select(begins, start.x, next)),
                                select(chases, bulge, select(begins, start.y, next_subdiagonal)));
    e[i + 1] = mul_add(columns.c, behind, columns.s * bulge);
    const V rest = select(begins | chases, mul_sub(columns.s, diagonal, columns.c * subdiagonal), V(0));
    next = columns.c * d[i], next_subdiagonal = i > first ? e[i - 1] : V(0);
    const RealGivens<V> rows(mul_add(columns.c, diagonal, columns.s * subdiagonal), columns.s * d[i]);
    d[i + 1] = rows.r;
    behind = mul_add(rows.c, rest, rows.s * next), bulge = rows.s * next_subdiagonal;
    diagonal = mul_sub(rows.s, rest, rows.c * next), subdiagonal = rows.c * next_subdiagonal;
    right.add(i, columns.c, columns.s), left.add(i, rows.c, rows.s);
  }
  d[first] = diagonal;
  e[first] = behind;
}

// Diagonalises [[upper, 0], [subdiagonal, lower]] in the rows i and i + 1. The right vector of the larger singular
// value gives the left one without cancellation, and the determinant gives the smaller value.
template <class V, class Rotations>
BATCHEIG_INLINE void bidiagonal_pair(int i, V& upper, const V& subdiagonal, V& lower, Rotations& left,
                                     Rotations& right) {
  const Mask<V> coupled = subdiagonal != V(0), lower_leads = abs(lower) >= abs(upper);
  const V large = select(lower_leads, lower, upper), small = select(lower_leads, upper, lower);
  const V scale = inverse_binade(max(abs(large), abs(subdiagonal))), f = lower * scale, g = subdiagonal * scale,
          h = upper * scale;
  const V half_gap = mul_sub(g, g, (f - h) * (f + h)) * V(0.5), product = f * g;
  const V sum = abs(half_gap) + sqrt(mul_add(half_gap, half_gap, product * product));
  const Mask<V> stays = half_gap >= V(0);
  const RealGivens<V> columns(select(stays, sum, product), select(coupled, select(stays, product, sum), V(0)));
  const RealGivens<V> rows(mul_add(columns.c, lower, columns.s * subdiagonal), columns.s * upper);
  upper = select(coupled, large / rows.r * small, upper);
  lower = rows.r;
  left.begin_sweep(i), right.begin_sweep(i);
  right.add(i, columns.c, columns.s), left.add(i, rows.c, rows.s);
}

// Replaces d by the singular values, unordered and of either sign, and hands every rotation to `left` or `right`. e has
// n entries, the last one scratch. Returns the lanes that converged.
template <class V, class Size, class Rotations>
BATCHEIG_INLINE Mask<V> bidiagonal_ql(Size n, V* d, V* e, Rotations& left, Rotations& right, Prefetcher& prefetcher,
                                      Arena& arena) {
  if (n < 2) return Mask<V>(true);
  BidiagonalShifts<V, Size> shifts(n, arena);
  V last_subdiagonal(0);
  Mask<V> active(false);
  for (int sweep = 0, first = 0;; ++sweep) {
    const BidiagonalBlock<V> block(n, first, d, e);
    // A lane that is down to its last two rows sets them aside, to be solved directly.
    active = block.top < V(n - 2);
    last_subdiagonal = last_subdiagonal + select(active, V(0), e[n - 2]);
    e[n - 2] = select(active, e[n - 2], V(0));
    if (n == 2 || !any(active) || sweep == ql_sweep_limit(n)) break;
    while (!is_fixed<Size> && !any(e[first] != V(0))) ++first;
    SweepStart<V> start = shifts.start(n, first, sweep, block, d, e);
    start.row = select(active, start.row, V(-1));
    prefetcher.advance();
    bidiagonal_sweep(n, first, start, d, e, left, right);
  }
  bidiagonal_pair(n - 2, d[n - 2], last_subdiagonal, d[n - 1], left, right);
  return !active;
}

}  // namespace batcheig::BATCHEIG_TARGET
