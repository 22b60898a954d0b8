// Right eigenvectors from a Schur form A = Z T Zᴴ, by back-substitution (Golub and Van Loan, 7.6.4).
// The 2×2 blocks of a real T lie at different rows in different lanes, so complex rotations first make it triangular.
#pragma once

#include "two_by_two.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Solves (T - w[j]) y = 0 with y[j] > 0 and zeros below, taking T's diagonal from w. As in LAPACK's xTREVC a pivot
// that vanishes is replaced by a rounding error, and y is scaled down before it can overflow.
template <class V, class Size>
BATCHEIG_INLINE void back_substitute(const Matrix<Complex<V>, Size>& t, const Complex<V>* w, int j, Complex<V>* y) {
  using C = Complex<V>;
  const V smallest_pivot = max(abs1(w[j]) * V(Limits<V>::eps), V(4 * Limits<V>::sqrt_tiny));
  for (int i = 0; i < j; ++i) y[i] = -t(i, j);
  y[j] = one<C>();
  for (int k = j - 1; k >= 0; --k) {
    const C pivot = w[k] - w[j];
    y[k] = y[k] * reciprocal(select(abs1(pivot) < smallest_pivot, C(smallest_pivot), pivot));
    if (const Mask<V> large = abs1(y[k]) > V(1 / Limits<V>::eps); any(large)) {
      const V scale = select(large, unit_scale(abs1(y[k])), V(1));
      for (int i = 0; i <= j; ++i) y[i] = y[i] * scale;
    }
    const C solved = y[k], *const column = &t(0, k);
    for (int i = 0; i < k; ++i) y[i] = mul_sub(column[i], solved, y[i]);
  }
}

// x = the first `terms` columns of z, weighted by y.
template <class S, class Size>
BATCHEIG_INLINE void combine_columns(const Matrix<S, Size>& z, const Complex<Real<S>>* y, int terms,
                                     Complex<Real<S>>* x) {
  const Size n = z.n;
  for (int i = 0; i < n; ++i) x[i] = z(i, 0) * y[0];
  for (int k = 1; k < terms; ++k) {
    const Complex<Real<S>> weight = y[k];
    const S* const column = &z(0, k);
    for (int i = 0; i < n; ++i) x[i] = mul_add(column[i], weight, x[i]);
  }
}

template <class V, class Size>
BATCHEIG_INLINE void schur_vectors(const Matrix<Complex<V>, Size>& t, const Matrix<Complex<V>, Size>& z,
                                   const Complex<V>* w, Matrix<Complex<V>, Size>& x, Arena& arena) {
  Vector<Complex<V>, Size> y(t.n, arena);
  for (int j = 0; j < t.n; ++j) {
    back_substitute(t, w, j, y.data);
    combine_columns(z, y.data, j + 1, &x(0, j));
  }
}

template <class V, class Size>
BATCHEIG_INLINE void schur_vectors(const Matrix<V, Size>& t, const Matrix<V, Size>& z, const Complex<V>* w,
                                   Matrix<Complex<V>, Size>& x, Arena& arena) {
  using C = Complex<V>;
  const Size n = t.n;
  // The triangular form is built in x, whose columns are then replaced from the last, each needing only earlier ones.
  for (int j = 0; j < n; ++j)
    for (int i = 0; i <= j + 1 && i < n; ++i) x(i, j) = C(t(i, j));
  Vector<Givens<V>, Size> rotation(n, arena);
  for (int k = 0; k + 1 < n; ++k) {
    const BlockEigenvalues<V> block(t(k, k), t(k, k + 1), t(k + 1, k), t(k + 1, k + 1));
    rotation[k] = Givens<V>(block.offset, C(t(k + 1, k)), t(k + 1, k) != V(0));
    turn_rows(rotation[k], x, k, k, n);
    turn_columns(rotation[k], x, k, 0, k + 1);
  }
  Vector<C, Size> y(n, arena);
  for (int j = n - 1; j >= 0; --j) {
    back_substitute(x, w, j, y.data);
    const int terms = j + 1 < n ? j + 2 : j + 1;
    if (j + 1 < n) y[j + 1] = zero<C>();
    for (int k = 0; k + 1 < terms; ++k) rotation[k].inverse().turn(y[k], y[k + 1]);
    combine_columns(z, y.data, terms, &x(0, j));
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
