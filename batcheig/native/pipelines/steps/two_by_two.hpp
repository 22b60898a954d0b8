// The eigenvalues of a 2×2 block, and the complex plane rotation.
#pragma once

#include "simd/scaling.hpp"

namespace batcheig::BATCHEIG_TARGET {

template <class V>
BATCHEIG_INLINE Complex<V> complex_sqrt(const Complex<V>& x) {
  const V scale = unit_scale(abs1(x));
  const V large = sqrt((sqrt(abs2(x * scale)) / scale + abs(x.re)) * V(0.5));
  const V small = x.im / select(large > V(0), large + large, V(1));
  return select(x.re < V(0), Complex<V>(small, large), Complex<V>(large, small));
}

// [[a, b], [c, d]]. `first` = d + offset has the eigenvector (offset, c); `second` is the one nearer to d. A real
// block's are both exactly real, or exact conjugates with the positive imaginary part first.
template <class S>
struct BlockEigenvalues {
  using V = Real<S>;
  Complex<V> offset, first, second;
  Complex<V> shift;  // `second` without a division, and so accurate only beside the block's norm

  BATCHEIG_INLINE BlockEigenvalues(const S& a, const S& b, const S& c, const S& d) {
    const S half_gap = (a - d) * V(0.5), product = b * c, discriminant = mul_add(half_gap, half_gap, product);
    if constexpr (is_complex<S>) {
      const S root = complex_sqrt(discriminant);
      offset = half_gap + root * signed_like(V(1), real(conj(half_gap) * root));
      first = d + offset;
      second = d - divide(product, select(abs1(offset) > V(0), offset, one<S>()));
      shift = second;
    } else {
      const Mask<V> pair = discriminant < V(0);
      const V root = sqrt(abs(discriminant));
      offset = {half_gap + select(pair, V(0), signed_like(root, half_gap)), select(pair, root, V(0))};
      shift = {mul_sub(select(pair, V(0), signed_like(V(1), half_gap)), root, d + half_gap), offset.im};
      first = {d + offset.re, offset.im};
      second = {select(pair, first.re, d - product / select(offset.re != V(0), offset.re, V(1))), -offset.im};
    }
  }
};

// G = [[c, s], [-conj(s), c]] with c real, and G (x, y) = (r, 0). The identity where it is not `wanted`.
template <class V>
struct Givens {
  using C = Complex<V>;
  V c;
  C s;

  Givens() = default;
  BATCHEIG_INLINE Givens(const V& cosine, const C& sine) : c(cosine), s(sine) {}

  BATCHEIG_INLINE Givens(C x, C y, const Mask<V>& wanted) {
    constexpr Element<V> negligible = Limits<V>::eps * Limits<V>::eps;
    const V scale = unit_scale(abs1(x) + abs1(y));
    // x gives the rotation its phase, so it may not vanish.
    x = select(abs1(x) * scale < V(negligible), C(V(negligible)), x * scale);
    y = y * scale;
    const V x2 = abs2(x), inverse = V(1) / sqrt(x2 * (x2 + abs2(y)));
    const Mask<V> is_needed = wanted & (abs1(y) > V(0)) & (scale < V(1 / Limits<V>::tiny));
    c = select(is_needed, x2 * inverse, V(1));
    s = select(is_needed, (x * conj(y)) * inverse, zero<C>());
  }

  BATCHEIG_INLINE Givens conjugate() const { return {c, conj(s)}; }

  // (u, v) ← G (u, v). On a pair of columns, conjugate().rotate multiplies by Gᴴ from the right.
  BATCHEIG_INLINE void rotate(C& u, C& v) const {
    const C upper = u, lower = v;
    u = mul_add(s, lower, upper * c);
    v = conj_mul_sub(s, upper, lower * c);
  }
};

// Rows k and k+1 of a ← G times them, in columns [begin, end).
template <class V, class Size>
BATCHEIG_INLINE void rotate_rows(const Givens<V> g, Matrix<Complex<V>, Size>& a, int k, int begin, int end) {
  Complex<V>* const row = &a(k, 0);
  const auto stride = a.stride;
  for (int j = begin; j < end; ++j) g.rotate(row[j * stride], row[j * stride + 1]);
}

// Columns k and k+1 of a ← them times Gᴴ, in rows [begin, end).
template <class V, class Size>
BATCHEIG_INLINE void rotate_columns(const Givens<V>& g, Matrix<Complex<V>, Size>& a, int k, int begin, int end) {
  const Givens<V> conjugate = g.conjugate();
  Complex<V>*const left = &a(0, k), *const right = &a(0, k + 1);
  for (int i = begin; i < end; ++i) conjugate.rotate(left[i], right[i]);
}

}  // namespace batcheig::BATCHEIG_TARGET
