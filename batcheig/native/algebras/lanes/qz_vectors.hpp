// Right eigenvectors from a triangular pencil (h, t) = Qᴴ (A, B) Z, by back-substitution. Entries are about 1, and as
// in LAPACK's xTGEVC rounding is measured against that.
#pragma once

#include "algebras/lanes/schur_vectors.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Solves (beta h - alpha t) y = 0 with y[j] > 0 and zeros below.
template <class V>
BATCHEIG_INLINE void back_substitute(const Matrix<Complex<V>>& h, const Matrix<Complex<V>>& t, Complex<V> alpha, V beta,
                                     int j, Complex<V>* y) {
  using C = Complex<V>;
  const V unit = unit_scale(abs1(alpha) + beta);
  alpha = alpha * unit, beta = beta * unit;
  const V rounding(Limits<V>::eps);
  TieBreaker<V> ties(h.n, rounding);
  for (int i = 0; i < j; ++i) y[i] = mul_sub(beta, h(i, j), alpha * t(i, j));
  y[j] = one<C>();
  for (int k = j - 1; k >= 0; --k) {
    divide_by_pivot(y, k, j, mul_sub(alpha, t(k, k), h(k, k) * beta), rounding, rounding, ties);
    const C of_h = y[k] * beta, of_t = y[k] * alpha, *const h_column = &h(0, k), *const t_column = &t(0, k);
    for (int i = 0; i < k; ++i) y[i] = mul_add(t_column[i], of_t, mul_sub(h_column[i], of_h, y[i]));
  }
}

// Replaces z by the vectors, from the last, each of which needs only the columns up to its own.
template <class V>
BATCHEIG_STAGE void pencil_vectors(const Matrix<Complex<V>>& h, const Matrix<Complex<V>>& t, const Complex<V>* alpha,
                                   const Complex<V>* beta, Matrix<Complex<V>>& z, Arena& arena) {
  Vector<Complex<V>> y(h.n, arena);
  for (int j = h.n - 1; j >= 0; --j) {
    back_substitute(h, t, alpha[j], beta[j].re, j, y.data);
    combine_columns(z, y.data, j + 1, &z(0, j));
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
