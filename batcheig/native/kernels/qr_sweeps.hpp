// One implicit QR step on a Hessenberg matrix: a single shift by rotations if it is complex, Francis's double shift by
// reflectors if it is real (Golub and Van Loan, 7.5). The bulge runs down the union of the lanes' windows; outside its
// own, a lane gets the identity.
#pragma once

#include "two_by_two.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The rows of each lane's unreduced block, both ends included. A finished lane has low = high = -1.
template <class V>
struct Window {
  V low, high;
  int first, last;  // of the union

  BATCHEIG_INLINE Mask<V> starts_at(int k) const { return low == V(k); }
  // Whether rows k and k+1 are both inside.
  BATCHEIG_INLINE Mask<V> links(int k) const { return (low <= V(k)) & (V(k) < high); }
};

// With z the whole Schur form is kept up to date; without, only the windows.
template <class V, class Size>
BATCHEIG_INLINE void qr_sweep(Matrix<Complex<V>, Size>& h, Matrix<Complex<V>, Size>* z, const Window<V>& window,
                              const Complex<V>& shift) {
  using C = Complex<V>;
  const int top = z ? 0 : window.first, right = z ? int(h.n) : window.last + 1;
  for (int k = window.first; k < window.last; ++k) {
    const Mask<V> starts = window.starts_at(k), moves = window.links(k);
    const int before = k > window.first ? k - 1 : k;
    const Givens<V> g(select(starts, h(k, k) - shift, h(k, before)), select(starts, h(k + 1, k), h(k + 1, before)),
                      moves);
    turn_rows(g, h, k, before, right);
    if (k > window.first) h(k + 1, k - 1) = zero<C>();
    turn_columns(g, h, k, top, (k + 2 < window.last ? k + 2 : window.last) + 1);
    if (z) turn_columns(g, *z, k, 0, h.n);
  }
}

// I - t (1, v1, v2)(1, v1, v2)ᵀ, which takes (x, y, z) to a multiple of (1, 0, 0). The identity where not `wanted`.
template <class V>
struct SmallReflector {
  V v1, v2, t0, t1, t2;

  BATCHEIG_INLINE SmallReflector(V x, V y, V z, const Mask<V>& wanted) {
    const Mask<V> needed = wanted & (abs(y) + abs(z) > V(0));
    V square = mul_add(x, x, mul_add(y, y, z * z));
    // A branch, because it is rarely taken and each step of a sweep waits for this one.
    if (const Mask<V> underflows = needed & (square < V(Limits<V>::tiny / Limits<V>::eps)); any(underflows)) {
      const V scale = select(underflows, unit_scale(abs(x) + abs(y) + abs(z)), V(1));
      x = x * scale, y = y * scale, z = z * scale;
      square = mul_add(x, x, mul_add(y, y, z * z));
    }
    const V on = select(needed, V(1), V(0)), sign = signed_like(on, x);
    const V length = sqrt(max(square, V(Limits<V>::tiny))), gap = abs(x) + length;
    const V by_gap = sign / gap, by_length = sign / length;
    v1 = y * by_gap, v2 = z * by_gap;
    t0 = (gap * sign) * by_length, t1 = y * by_length, t2 = z * by_length;
  }

  // Reflects `count` triples, or pairs, whose members are `gap` apart and which follow each other by `step`.
  template <bool triples>
  BATCHEIG_INLINE void apply(V* x, long long gap, long long step, int count) const {
    const SmallReflector r = *this;
    for (int i = 0; i < count; ++i) {
      V* const at = x + i * step;
      const V a = at[0], b = at[gap];
      V sum = mul_add(r.v1, b, a);
      if constexpr (triples) {
        const V c = at[2 * gap];
        sum = mul_add(r.v2, c, sum);
        at[2 * gap] = mul_sub(sum, r.t2, c);
      }
      at[0] = mul_sub(sum, r.t0, a);
      at[gap] = mul_sub(sum, r.t1, b);
    }
  }
};

// The shifts are `shift` and its conjugate.
template <class V, class Size>
BATCHEIG_INLINE void qr_sweep(Matrix<V, Size>& h, Matrix<V, Size>* z, const Window<V>& window,
                              const Complex<V>& shift) {
  const int top = z ? 0 : window.first, right = z ? int(h.n) : window.last + 1;
  const auto step = [&](int k, auto rows) {
    constexpr bool triples = decltype(rows)::value == 3;
    const int before = k > window.first ? k - 1 : k;
    V x = h(k, before), y = h(k + 1, before), w(0);
    if constexpr (triples) {
      w = h(k + 2, before);
      if (const Mask<V> starts = window.starts_at(k); any(starts)) {
        // The first column of (H - shift)(H - conj shift). Deflation keeps link² from underflowing.
        const V gap = h(k, k) - shift.re, link = h(k + 1, k);
        x = select(starts, mul_add(gap, gap, mul_add(shift.im, shift.im, link * h(k, k + 1))), x);
        y = select(starts, link * (gap + (h(k + 1, k + 1) - shift.re)), y);
        w = select(starts, link * h(k + 2, k + 1), w);
      }
    }
    const SmallReflector<V> reflector(x, y, w, window.links(k));
    reflector.template apply<triples>(&h(k, before), 1, h.stride, right - before);
    if (k > window.first) {
      h(k + 1, k - 1) = V(0);
      if constexpr (triples) h(k + 2, k - 1) = V(0);
    }
    reflector.template apply<triples>(&h(top, k), h.stride, 1, (k + 3 < window.last ? k + 3 : window.last) + 1 - top);
    if (z) reflector.template apply<triples>(&(*z)(0, k), h.stride, 1, h.n);
  };
  for (int k = window.first; k < window.last - 1; ++k) step(k, Fixed<3>{});
  step(window.last - 1, Fixed<2>{});
}

}  // namespace batcheig::BATCHEIG_TARGET
