// One implicit QZ step on a Hessenberg-triangular pencil (Moler and Stewart, 1973): a QR step on h t⁻¹, which is never
// formed. A single shift by rotations if it is complex, a double shift if it is real. As in qr_sweeps.hpp
// the bulge runs down the union of the windows, and outside its own a lane has nothing to remove.
#pragma once

#include "algebras/lanes/pencil_form.hpp"
#include "algebras/lanes/qr_sweeps.hpp"

namespace batcheig::BATCHEIG_TARGET {

// [[a, b], [c, d]] = [[h00, h01], [h10, h11]] [[t00, t01], [0, t11]]⁻¹. It only steers the iteration, so its errors
// cost no accuracy.
template <class S>
struct BlockQuotient {
  S by_t00, by_t11, a, c, b, d;

  BATCHEIG_INLINE BlockQuotient(const S& h00, const S& h01, const S& h10, const S& h11, const S& t00, const S& t01,
                                const S& t11)
      : by_t00(reciprocal(t00)),
        by_t11(reciprocal(t11)),
        a(h00 * by_t00),
        c(h10 * by_t00),
        b(mul_sub(a, t01, h01) * by_t11),
        d(mul_sub(c, t01, h11) * by_t11) {}
};

template <class V>
BATCHEIG_INLINE void qz_sweep(PencilForm<Complex<V>>& form, const Window<V>& window, const Complex<V>& shift) {
  using C = Complex<V>;
  Matrix<C>&h = form.h, &t = form.t;
  const int first = window.first, last = window.last;
  const int top = form.keeps_all() ? 0 : first, right = form.keeps_all() ? h.n : last + 1;
  const V scale = unit_scale(max(abs1(shift), V(1)));  // a rotation takes fourth powers
  for (int k = first; k < last; ++k) {
    const int before = k > first ? k - 1 : k;
    C x = h(k, before), y = k > first ? h(k + 1, before) : zero<C>();
    if (const Mask<V> starts = window.starts_at(k); any(starts)) {
      x = select(starts, mul_sub(shift, t(k, k), h(k, k)) * scale, x);
      y = select(starts, h(k + 1, k) * scale, y);
    }
    form.transform_rows(PlaneRotation<C>::onto_first(x, y), k, before, right);
    if (k > first) h(k + 1, k - 1) = zero<C>();
    form.restore_triangle(k, top, (k + 2 < last ? k + 2 : last) + 1);
  }
}

// Rotates three columns so that the first becomes their combination by (x, y, z). A reflector would be cheaper, but
// where it exchanges a small column of t with a large one, it leaves the large one's rounding errors in the small.
template <class V>
struct TwoRotations {
  PlaneRotation<V> inner, outer;

  BATCHEIG_INLINE TwoRotations(const V& x, const V& y, const V& z)
      : inner(PlaneRotation<V>::onto_first(y, z)),
        outer(PlaneRotation<V>::onto_first(x, mul_add(inner.s, z, y * inner.c))) {}

  BATCHEIG_INLINE void apply(V* x, long long gap, long long step, int count) const {
    for (long long i = 0; i != count * step; i += step) {
      const V u = in_register(x[i]), v = in_register(x[i + gap]), w = in_register(x[i + 2 * gap]);
      const V middle = mul_add(inner.s, w, v * inner.c);
      x[i] = mul_add(outer.s, middle, u * outer.c);
      x[i + gap] = mul_sub(outer.s, u, middle * outer.c);
      x[i + 2 * gap] = mul_sub(inner.s, v, w * inner.c);
    }
  }
};

// The rotation of columns k to k + Rows - 1 that clears the first of them below t's diagonal. Its own first column is a
// null vector of the rows below k, by Gaussian elimination with pivoting (Watkins and Elsner, 1994). A third row with
// nothing to remove gives the same bits as none.
template <int Rows, class V>
BATCHEIG_INLINE auto opposite_rotation(const Matrix<V>& t, int k) {
  V x = t(k + 1, k + 1), y = -t(k + 1, k), z(0), below = abs(y);
  if constexpr (Rows == 3) {
    const Mask<V> exchange = abs(t(k + 2, k + 1)) > abs(x);
    V upper[3], lower[3];
    BATCHEIG_UNROLL for (int j = 0; j < 3; ++j) {
      upper[j] = select(exchange, t(k + 2, k + j), t(k + 1, k + j));
      lower[j] = select(exchange, t(k + 1, k + j), t(k + 2, k + j));
    }
    const V multiplier = lower[1] / select(upper[1] == V(0), V(1), upper[1]);
    const V first = mul_sub(multiplier, upper[0], lower[0]);
    const V third = select(abs(first) < V(Limits<V>::sqrt_tiny), V(1), mul_sub(multiplier, upper[2], lower[2]));
    x = third * upper[1], y = mul_sub(upper[0], third, upper[2] * first), z = -first * upper[1];
    below = below + abs(t(k + 2, k));
  }
  // If all three vanish then so does the second column, and it is the null vector.
  const Mask<V> vanishes = (abs(x) + abs(z) + abs(y) < V(Limits<V>::tiny / Limits<V>::eps)) & (below > V(0));
  y = select(vanishes, V(1), y);
  if constexpr (Rows == 3)
    return TwoRotations<V>(x, y, z);
  else
    return PlaneRotation<V>::onto_first(x, y);
}

// The shifts are `shift` and its conjugate.
template <class V>
BATCHEIG_INLINE void qz_sweep(PencilForm<V>& form, const Window<V>& window, const Complex<V>& shift) {
  Matrix<V>&h = form.h, &t = form.t;
  const int first = window.first, last = window.last;
  const int top = form.keeps_all() ? 0 : first, right = form.keeps_all() ? h.n : last + 1;
  const auto step = [&](int k, auto size) BATCHEIG_INLINE_LAMBDA {
    constexpr int rows = decltype(size)::value;
    V bulge[3] = {V(0), V(0), V(0)};
    for (int i = 0; k > first && i < rows; ++i) bulge[i] = h(k + i, k - 1);
    V x = bulge[0], y = bulge[1], w = bulge[2];
    if (const Mask<V> starts = window.starts_at(k); rows == 3 && any(starts)) {
      // The first column of (M - shift)(M - conj shift), for M = h t⁻¹.
      const BlockQuotient<V> m(h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1), t(k, k), t(k, k + 1),
                               t(k + 1, k + 1));
      const V gap = m.a - shift.re;
      const V column[3] = {mul_add(gap, gap, mul_add(shift.im, shift.im, m.c * m.b)), m.c * (gap + (m.d - shift.re)),
                           m.c * (h(k + 2, k + 1) * m.by_t11)};
      const V scale = unit_scale(abs(column[0]) + abs(column[1]) + abs(column[2]));
      x = select(starts, column[0] * scale, x);
      y = select(starts, column[1] * scale, y);
      w = select(starts, column[2] * scale, w);
    }
    const SmallReflector<V, rows> reflector(x, y, w);
    if (k > first) {
      h(k, k - 1) = bulge[0] + reflector.weight(bulge[0], bulge[1], bulge[2]);
      for (int i = 1; i < rows; ++i) h(k + i, k - 1) = V(0);
    }
    form.transform_rows(reflector, k, k, right);
    form.transform_columns(opposite_rotation<rows>(t, k), k, top, (k + 3 < last ? k + 3 : last) + 1, k + rows);
    for (int i = 1; i < rows; ++i) t(k + i, k) = V(0);
  };
  for (int k = first; k < last - 1; ++k) step(k, Fixed<3>{});
  step(last - 1, Fixed<2>{});
}

// Splits off the infinite eigenvalue of t(row, row) = 0, in the lanes with a `row` ≥ 0: rotations push the zero down to
// the end of its block, where one more clears the subdiagonal entry (Golub and Van Loan, 7.7.5).
template <class S>
BATCHEIG_STAGE void split_infinite(PencilForm<S> form, Real<S> row) {
  using V = Real<S>;
  Matrix<S>&h = form.h, &t = form.t;
  const int n = h.n;
  for (int k = 0; k < n; ++k) {
    const Mask<V> here = row == V(k);
    if (!any(here)) continue;
    const int next = k + 1 < n ? k + 1 : k;
    const Mask<V> moves = next > k ? here & (abs1(h(next, k)) > V(0)) : Mask<V>(false), ends = here & !moves;
    if (any(moves)) {
      const auto g = PlaneRotation<S>::onto_first(t(k, next), select(moves, t(next, next), zero<S>()));
      form.transform_rows(g, k, k > 0 ? k - 1 : 0, n);
      t(next, next) = select(moves, zero<S>(), t(next, next));
    }
    if (k > 0) {
      const S unwanted = select(moves, h(next, k - 1), select(ends, h(k, k - 1), zero<S>()));
      const auto g = PlaneRotation<S>::onto_second(unwanted, select(moves, h(next, k), h(k, k)));
      form.transform_columns(g, k - 1, 0, next + 1, k);
      if (next > k) h(next, k - 1) = zero<S>();
      h(k, k - 1) = select(ends, zero<S>(), h(k, k - 1));
    }
    row = select(moves, V(next), row);
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
