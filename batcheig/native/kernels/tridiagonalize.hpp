// Householder reduction of a Hermitian matrix to real tridiagonal form, A = Q T Qᴴ (Golub and Van Loan, 8.3.1).
// Reads the lower triangle, and leaves Q's reflectors in it. T has the diagonal d, and e[i] between rows i and i+1.
#pragma once

#include "householder.hpp"

namespace batcheig::BATCHEIG_TARGET {

// A ← Hᴴ A H on the rows and columns after k, as A - v pᴴ - p vᴴ.
template <class S, class Size>
BATCHEIG_INLINE void reflect_both_sides(Matrix<S, Size>& a, int k, const S tau, S* p) {
  using V = Real<S>;
  const Size n = a.n;
  const S* const v = &a(0, k);
  for (int i = k + 1; i < n; ++i) p[i] = zero<S>();
  S overlap = zero<S>();
  for (int j = k + 1; j < n; ++j) {
    const S* const column = &a(0, j);
    const S vj = v[j];
    S sum = mul_add(real(column[j]), vj, p[j]);
    for (int i = j + 1; i < n; ++i) {
      const S entry = column[i];
      sum = conj_mul_add(entry, v[i], sum);
      p[i] = mul_add(entry, vj, p[i]);
    }
    p[j] = sum * tau;
    overlap = conj_mul_add(p[j], vj, overlap);
  }
  const V correction = real(tau * overlap) * V(0.5);
  for (int i = k + 1; i < n; ++i) p[i] = mul_sub(correction, v[i], p[i]);
  for (int j = k + 1; j < n; ++j) {
    S* const column = &a(0, j);
    const S vj = v[j], pj = p[j];
    for (int i = j; i < n; ++i) column[i] = conj_mul_sub(vj, p[i], conj_mul_sub(pj, v[i], column[i]));
  }
}

template <class S, class Size>
BATCHEIG_INLINE void tridiagonalize(Matrix<S, Size>& a, Vector<Real<S>, Size>& d, Vector<Real<S>, Size>& e,
                                    Vector<S, Size>& tau, Arena& arena) {
  const Size n = a.n;
  Vector<S, Size> p(n, arena);
  for (int k = 0; k + 2 < n; ++k) {
    e[k] = make_reflector(a, k, tau[k]);
    reflect_both_sides(a, k, tau[k], p.data);
  }
  if (n > 1) {
    // The last reflector is a phase, which leaves the last diagonal entry as it is.
    if constexpr (is_complex<S>)
      e[n - 2] = make_reflector(a, n - 2, tau[n - 2]);
    else
      e[n - 2] = a(n - 1, n - 2);
  }
  for (int i = 0; i < n; ++i) d[i] = real(a(i, i));
}

}  // namespace batcheig::BATCHEIG_TARGET
