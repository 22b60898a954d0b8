// The eigenvalues alpha / beta of a generalized Schur form. The 2×2 blocks of a real one lie at different rows in
// different lanes, so complex rotations make it triangular; a block with real eigenvalues stays exactly real.
#pragma once

#include "algebras/lanes/pencil_form.hpp"

namespace batcheig::BATCHEIG_TARGET {

// From a triangular form, with beta real and not negative, as in LAPACK.
template <class V>
BATCHEIG_INLINE void read_eigenvalue(const PencilForm<Complex<V>>& form, int k, Complex<V>& alpha, Complex<V>& beta) {
  const Complex<V> h = form.h(k, k), t = form.t(k, k);
  const V length = sqrt(abs2(t));
  const Mask<V> is_real = t.im == V(0);
  alpha = select(is_real, h * signed_like(V(1), t.re), h * (conj(t) * (V(1) / length)));
  beta = Complex<V>(select(is_real, abs(t.re), length));
}

// The eigenvalues of the block at row k, as in LAPACK's xLAG2. Taking out the smaller ratio of the diagonals first
// keeps them accurate when t is ill-conditioned (Moler and Stewart, 1973), and the determinant when h is graded.
template <class V>
struct PencilBlockEigenvalues {
  Complex<V> first;  // the upper one of a pair
  V second;          // if they are real: the one nearer to the corner, which a sweep would leave there

  BATCHEIG_INLINE PencilBlockEigenvalues(const Matrix<V>& h, const Matrix<V>& t, int k) {
    const V by_upper = V(1) / t(k, k), by_lower = V(1) / t(k + 1, k + 1);
    const V upper = h(k, k) * by_upper, lower = h(k + 1, k + 1) * by_lower,
            subdiagonal = h(k + 1, k) * by_upper * by_lower;
    const Mask<V> upper_is_smaller = abs(upper) <= abs(lower);
    const V origin = select(upper_is_smaller, upper, lower), other = select(upper_is_smaller, lower, upper);
    const BlockEigenvalues<V> shifted(mul_sub(subdiagonal, t(k, k + 1), other - origin),
                                      mul_sub(origin, t(k, k + 1), h(k, k + 1)), subdiagonal, V(0));
    const V x = origin + shifted.first.re, y = origin + shifted.second.re;
    const Mask<V> x_is_larger = abs(x) >= abs(y);
    const V large = select(x_is_larger, x, y), rough = select(x_is_larger, y, x);
    const V small =
        select(abs(rough + rough) < abs(large), mul_sub(subdiagonal, h(k, k + 1), upper * lower) / large, rough);
    const V corner = mul_sub(subdiagonal, t(k, k + 1), lower);
    const Mask<V> small_is_nearer = abs(small - corner) <= abs(large - corner);
    first = {select(small_is_nearer, large, small), shifted.first.im};
    second = select(small_is_nearer, small, large);
  }
};

// Whether w is the eigenvalue at row k of a triangular form, but for rounding.
template <class V>
BATCHEIG_INLINE Mask<V> fits_diagonal(const PencilForm<Complex<V>>& form, int k, const Complex<V>& w,
                                      const V& h_rounding, const V& t_rounding) {
  return abs1(mul_sub(w, form.t(k, k), form.h(k, k))) <= mul_add(abs1(w), t_rounding, h_rounding);
}

// Makes the block at row k triangular. Returns the lanes where that cost only rounding, and left these eigenvalues.
template <class V>
BATCHEIG_INLINE Mask<V> split_block(PencilForm<Complex<V>>& form, int k, const PencilBlockEigenvalues<V>& block,
                                    const Mask<V>& is_block) {
  using C = Complex<V>;
  const C w = select(is_block, block.first, zero<C>()), second = select(w.im > V(0), conj(w), C(block.second));
  Matrix<C>&h = form.h, &t = form.t;
  const auto norm = [k](const Matrix<C>& x) {
    return abs(x(k, k).re) + abs(x(k + 1, k).re) + abs(x(k, k + 1).re) + abs(x(k + 1, k + 1).re);
  };
  const V h_norm = norm(h), t_norm = norm(t), scale = unit_scale(max(abs1(w), V(1)));
  const auto shifted = [&](int i, int j) { return (C(h(k + i, k + j).re) - w * t(k + i, k + j).re) * scale; };

  // The first column becomes the null vector of h - w t, which its longer row determines.
  const C a = shifted(0, 0), b = shifted(0, 1), c = shifted(1, 0), d = shifted(1, 1);
  const Mask<V> upper = abs1(a) + abs1(b) > abs1(c) + abs1(d);
  const auto right =
      PlaneRotation<C>::onto_second(select(is_block, select(upper, a, c), zero<C>()), select(upper, b, d));
  form.transform_columns(right, k, form.keeps_all() ? 0 : k, k + 2, k + 2);

  // Now the first columns of h and t are parallel, and the one that is longer for its matrix has the better direction.
  const Mask<V> by_t = h_norm >= abs1(w) * t_norm;
  const auto left = PlaneRotation<C>::onto_first(select(by_t, t(k, k), h(k, k)),
                                                 select(is_block, select(by_t, t(k + 1, k), h(k + 1, k)), zero<C>()));
  form.transform_rows(left, k, k, form.keeps_all() ? h.n : k + 2);

  const V h_rounding = h_norm * V(8 * Limits<V>::eps), t_rounding = t_norm * V(8 * Limits<V>::eps);
  const Mask<V> is_split = (abs1(h(k + 1, k)) <= h_rounding) & (abs1(t(k + 1, k)) <= t_rounding);
  const Mask<V> fits =
      fits_diagonal(form, k, w, h_rounding, t_rounding) & fits_diagonal(form, k + 1, second, h_rounding, t_rounding);
  h(k + 1, k) = t(k + 1, k) = zero<C>();
  const Mask<V> stays_finite = min(abs1(t(k, k)), abs1(t(k + 1, k + 1))) > V(0);
  return (is_split & fits & stays_finite) | !is_block;
}

// Takes `triangular` from a copy of `real` to what its name says. Returns the lanes where that succeeded.
template <class V>
BATCHEIG_STAGE Mask<V> split_blocks(const PencilForm<V>& real, PencilForm<Complex<V>>& triangular, Complex<V>* alpha,
                                    Complex<V>* beta) {
  using C = Complex<V>;
  const int n = real.h.n;
  Mask<V> succeeded(true), is_second(false);
  C second_alpha = zero<C>();
  V second_beta(0);
  for (int k = 0; k < n; ++k) {
    const V h = real.h(k, k), t = real.t(k, k);
    alpha[k] = select(is_second, second_alpha, C(h * signed_like(V(1), t)));
    beta[k] = C(select(is_second, second_beta, abs(t)));
    const Mask<V> is_block = k + 1 < n ? real.h(k + 1, k) != V(0) : Mask<V>(false);
    is_second = is_block;
    if (!any(is_block)) continue;
    // The eigenvalues come from the formula: the rotations mix a graded block's large entries into its small ones.
    const PencilBlockEigenvalues<V> block(real.h, real.t, k);
    succeeded = succeeded & split_block(triangular, k, block, is_block);
    const Mask<V> is_pair = block.first.im > V(0);
    const V mean = sqrt(abs(t * real.t(k + 1, k + 1))), first_beta = select(is_pair, mean, abs(triangular.t(k, k).re));
    alpha[k] = select(is_block, block.first * first_beta, alpha[k]);
    beta[k] = select(is_block, C(first_beta), beta[k]);
    second_beta = select(is_pair, mean, abs(triangular.t(k + 1, k + 1).re));
    second_alpha = select(is_pair, conj(alpha[k]), C(block.second * second_beta));
  }
  return succeeded;
}

}  // namespace batcheig::BATCHEIG_TARGET
