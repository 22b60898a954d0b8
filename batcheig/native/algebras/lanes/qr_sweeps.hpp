// One implicit QR step on a Hessenberg matrix: a single shift by rotations if it is complex, Francis's double shift by
// reflectors if it is real (Golub and Van Loan, 7.5). The bulge runs down the union of the lanes' windows; outside its
// own, a lane gets the identity.
#pragma once

#include "pipelines/steps/two_by_two.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The rows of each lane's unreduced block, both ends included. A finished lane has low = high = -1.
template <class V>
struct Window {
  V low, high;
  int first, last;  // of the union

  BATCHEIG_INLINE Mask<V> starts_at(int k) const { return low == V(k); }
  // Whether rows k and k+1 are both inside.
  BATCHEIG_INLINE Mask<V> spans(int k) const { return (low <= V(k)) & (V(k) < high); }
};

// With z the whole Schur form is kept up to date; without, only the windows.
template <class V, class Size>
BATCHEIG_INLINE void qr_sweep(Matrix<Complex<V>, Size>& h, Matrix<Complex<V>, Size>* z, const Window<V>& window,
                              const Complex<V>& shift) {
  using C = Complex<V>;
  const int top = z ? 0 : window.first, right = z ? int(h.n) : window.last + 1;
  for (int k = window.first; k < window.last; ++k) {
    const Mask<V> starts = window.starts_at(k), moves = window.spans(k);
    const int before = k > window.first ? k - 1 : k;
    const Givens<V> g(select(starts, h(k, k) - shift, h(k, before)), select(starts, h(k + 1, k), h(k + 1, before)),
                      moves);
    rotate_rows(g, h, k, before, right);
    if (k > window.first) h(k + 1, k - 1) = zero<C>();
    rotate_columns(g, h, k, top, (k + 2 < window.last ? k + 2 : window.last) + 1);
    if (z) rotate_columns(g, *z, k, 0, h.n);
  }
}

// I + tau (1, v1, v2)(1, v1, v2)ᵀ, which takes (x, y, z) to a multiple of (1, 0, 0); on two rows, z is zero. It is the
// identity where there is nothing to remove.
template <class V, int Rows>
struct SmallReflector {
  V v1, v2, tau;

  BATCHEIG_INLINE SmallReflector(V x, V y, V z) {
    const Mask<V> needed = (Rows == 3 ? abs(y) + abs(z) : y) != V(0);
    V square = sum_of_squares(x, y, z);
    // A branch, because it is rarely taken and each step of a sweep waits for this one.
    if (const Mask<V> underflows = needed & (square < V(Limits<V>::tiny / Limits<V>::eps)); any(underflows)) {
      const V scale = select(underflows, unit_scale(abs(x) + abs(y) + abs(z)), V(1));
      x = x * scale, y = y * scale, z = z * scale;
      square = sum_of_squares(x, y, z);
    }
    const V length = sqrt(max(square, V(Limits<V>::tiny))), gap = abs(x) + length;
    const V by_gap = signed_like(V(1), x) / gap;
    v1 = y * by_gap, v2 = z * by_gap, tau = select(needed, -gap, V(0)) / length;
  }

  // How much of (1, v1, v2) the reflection adds to (a, b, c).
  BATCHEIG_INLINE V weight(const V& a, const V& b, const V& c) const {
    return tau * (Rows == 3 ? mul_add(v2, c, mul_add(v1, b, a)) : mul_add(v1, b, a));
  }

  // Reflects `count` triples, or pairs, whose members are `gap` apart and which follow each other by `step`.
  BATCHEIG_INLINE void apply(V* x, long long gap, long long step, int count) const {
    for (long long i = 0; i != count * step; i += step) {
      V* const at = x + i;
      const V b = in_register(at[gap]), c = Rows == 3 ? in_register(at[2 * gap]) : b, added = weight(at[0], b, c);
      at[0] = at[0] + added;
      at[gap] = mul_add(added, v1, b);
      if constexpr (Rows == 3) at[2 * gap] = mul_add(added, v2, c);
    }
  }

 private:
  static BATCHEIG_INLINE V sum_of_squares(const V& x, const V& y, const V& z) {
    return mul_add(x, x, Rows == 3 ? mul_add(y, y, z * z) : y * y);
  }
};

// The first column of (H - shift)(H - conj shift), for the H that starts in row k. Deflation keeps subdiagonal² from
// underflowing.
template <class V>
struct FirstColumn {
  V x, y, w;

  template <class Size>
  BATCHEIG_INLINE FirstColumn(const Matrix<V, Size>& h, int k, const Complex<V>& shift) {
    const V gap = h(k, k) - shift.re, subdiagonal = h(k + 1, k);
    x = mul_add(gap, gap, mul_add(shift.im, shift.im, subdiagonal * h(k, k + 1)));
    y = subdiagonal * (gap + (h(k + 1, k + 1) - shift.re)), w = subdiagonal * h(k + 2, k + 1);
  }
};

// The shifts are `shift` and its conjugate. Outside a lane's window there is no bulge, and so nothing to remove.
template <class V, class Size>
BATCHEIG_INLINE void qr_sweep(Matrix<V, Size>& h, Matrix<V, Size>* z, const Window<V>& window,
                              const Complex<V>& shift) {
  const int first = window.first, last = window.last, top = z ? 0 : first, right = z ? int(h.n) : last + 1;
  const auto step = [&](int k, auto size) BATCHEIG_INLINE_LAMBDA {
    constexpr int rows = decltype(size)::value;
    V bulge[3] = {V(0), V(0), V(0)};
    for (int i = 0; k > first && i < rows; ++i) bulge[i] = h(k + i, k - 1);
    V x = bulge[0], y = bulge[1], w = bulge[2];
    if (const Mask<V> starts = window.starts_at(k); rows == 3 && (k == first || any(starts))) {
      const FirstColumn<V> column(h, k, shift);
      x = select(starts, column.x, x), y = select(starts, column.y, y), w = select(starts, column.w, w);
    }
    const SmallReflector<V, rows> reflector(x, y, w);
    if (k > first) {
      h(k, k - 1) = bulge[0] + reflector.weight(bulge[0], bulge[1], bulge[2]);
      for (int i = 1; i < rows; ++i) h(k + i, k - 1) = V(0);
    }
    reflector.apply(&h(k, k), 1, h.stride, right - k);
    reflector.apply(&h(top, k), h.stride, 1, (k + 3 < last ? k + 3 : last) + 1 - top);
    if (z) reflector.apply(&(*z)(0, k), h.stride, 1, h.n);
  };
  for (int k = first; k < last - 1; ++k) step(k, Fixed<3>{});
  step(last - 1, Fixed<2>{});
}

}  // namespace batcheig::BATCHEIG_TARGET
