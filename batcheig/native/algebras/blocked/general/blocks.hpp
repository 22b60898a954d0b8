// The diagonal blocks of a Schur form. A 2×2 block is made triangular or, if it holds a real matrix's complex pair,
// standard as by LAPACK's xLANV2: equal on the diagonal, and of opposite signs off it.
#pragma once

#include "algebras/blocked/general/reflector.hpp"

namespace batcheig::BATCHEIG_TARGET::dense {

// The eigenvalues of [[a, b], [c, d]] are a + lift and d - lift, each with its own relative accuracy if the block is
// graded. The first has the eigenvector (offset, c).
template <class S>
struct BlockRoots {
  using T = Real<S>;
  using C = Complex<T>;
  C first, second;
  S offset;
  bool is_pair = false;  // of a real block; there is then no offset

  BATCHEIG_STAGE BlockRoots(Panel<S> block) {
    const S a = block(0, 0), b = block(0, 1), c = block(1, 0), d = block(1, 1), half_gap = (a - d) * T(0.5);
    const T scale = unit_scale(max(max(abs1(half_gap), sqrt(abs1(b)) * sqrt(abs1(c))), Limits<T>::tiny));
    const T unscale = inverse_binade(scale);
    const bool triangular = is_zero(b) || is_zero(c);  // the other may then overflow when scaled
    const S p = half_gap * scale, discriminant = mul_add(p, p, triangular ? zero<S>() : (b * scale) * (c * scale));
    S root;
    if constexpr (is_complex<S>) {
      const T size = hypot(discriminant.re, discriminant.im), major = sqrt((size + abs(discriminant.re)) * T(0.5));
      const T minor = major == 0 ? 0 : discriminant.im / (2 * major);
      root = discriminant.re < 0 ? S(minor, major) : S(major, minor);
    } else {
      root = sqrt(abs(discriminant));
      if ((is_pair = discriminant < 0)) {
        second = conj(first = {d + half_gap, root * unscale});
        return;
      }
    }
    const S sum = real(conj(p) * root) < 0 ? p - root : p + root;
    // b c / offset, in an order that does not underflow where the result would not.
    const bool b_leads = abs1(b) > abs1(c);
    const S lift = triangular || is_zero(sum) ? zero<S>() : divide((b_leads ? b : c) * scale, sum) * (b_leads ? c : b);
    first = C(a + lift), second = C(d - lift), offset = sum * unscale;
  }
};

template <class S>
BATCHEIG_INLINE bool starts_pair(Panel<S> t, int k) {
  return !is_complex<S> && !is_zero(t(k + 1, k));
}

// The size of the diagonal block that ends before row `end` > 0.
template <class S>
BATCHEIG_INLINE int size_of_block_before(Panel<S> t, int end) {
  return end > 1 && starts_pair(t, end - 2) ? 2 : 1;
}

// Of the standard block that starts at row k. Of a pair, the one with a positive imaginary part.
template <class S>
BATCHEIG_INLINE Complex<Real<S>> block_eigenvalue(Panel<S> t, int k) {
  if constexpr (!is_complex<S>)
    if (starts_pair(t, k)) return {t(k, k), sqrt(abs(t(k, k + 1))) * sqrt(abs(t(k + 1, k)))};
  return Complex<Real<S>>(t(k, k));
}

template <class S>
void read_eigenvalues(Panel<S> t, Range rows, Complex<Real<S>>* w) {
  for (int k = rows.begin; k < rows.end; ++k, ++w) {
    *w = block_eigenvalue(t, k);
    if (starts_pair(t, k)) w[1] = conj(*w), ++k, ++w;
  }
}

// For the 2×2 block at row k, which has zeros to its left and below.
template <class S>
BATCHEIG_STAGE void standardize_block(const Similarity<S>& form, int k) {
  using T = Real<S>;
  const Panel<S> block = form.h.from(k, k);
  const auto reflect_onto = [&](S x0, S x1) { form.reflect(make_small_reflector(x0, x1, zero<S>()), k, {k, k + 2}); };
  if (is_zero(block(1, 0))) return;
  BlockRoots<S> roots(block);
  if constexpr (!is_complex<S>) {
    if (roots.is_pair) {
      const T gap = block(0, 0) - block(1, 1), sum = block(0, 1) + block(1, 0);
      if (gap == 0) return;
      reflect_onto(sum + signed_like(hypot(sum, gap), sum), -gap);
      block.set(0, 0, roots.first.re), block.set(1, 1, roots.first.re);
      roots = BlockRoots<S>(block);  // rounding may have made them real
      if (roots.is_pair || block(1, 0) == 0) return;
    }
  }
  reflect_onto(roots.offset, block(1, 0));
  block.set(1, 0, zero<S>());
  if constexpr (is_complex<S>)
    block.set(0, 0, roots.first), block.set(1, 1, roots.second);
  else
    block.set(0, 0, roots.first.re), block.set(1, 1, roots.second.re);
}

}  // namespace batcheig::BATCHEIG_TARGET::dense
