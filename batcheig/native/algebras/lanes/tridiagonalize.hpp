// Householder reduction of a Hermitian matrix to real tridiagonal form, A = Q T Qᴴ (Golub and Van Loan, 8.3.1).
// Reads the lower triangle, and leaves Q's reflectors in it. T has the diagonal d, and e[i] between rows i and i+1.
#pragma once

#include "algebras/lanes/householder.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Adds to p the share of A v that comes from `Columns` columns of the lower triangle, from column j on.
template <int Columns, class S, class Size>
BATCHEIG_INLINE void multiply_columns(const Matrix<S, Size>& a, int j, const S* v, S* p) {
  const Size n = a.n;
  const S* column[Columns];
  S vj[Columns], sum[Columns];
  for (int c = 0; c < Columns; ++c) {
    column[c] = &a(0, j + c), vj[c] = v[j + c];
    sum[c] = mul_add(real(column[c][j + c]), vj[c], p[j + c]);
    for (int b = 0; b < c; ++b) {
      sum[b] = conj_mul_add(column[b][j + c], vj[c], sum[b]);
      sum[c] = mul_add(column[b][j + c], vj[b], sum[c]);
    }
  }
  for (int i = j + Columns; i < n; ++i) {
    const S vi = in_register(v[i]);
    S pi = p[i];
    for (int c = 0; c < Columns; ++c) {
      const S entry = in_register(column[c][i]);
      sum[c] = conj_mul_add(entry, vi, sum[c]);
      pi = mul_add(entry, vj[c], pi);
    }
    p[i] = pi;
  }
  for (int c = 0; c < Columns; ++c) p[j + c] = sum[c];
}

// A ← A - v pᴴ - p vᴴ in the same columns.
template <int Columns, class S, class Size>
BATCHEIG_INLINE void update_columns(Matrix<S, Size>& a, int j, const S* v, const S* p) {
  const Size n = a.n;
  S* column[Columns];
  S vj[Columns], pj[Columns];
  for (int c = 0; c < Columns; ++c) column[c] = &a(0, j + c), vj[c] = v[j + c], pj[c] = p[j + c];
  const auto update_row = [&](int i, int columns) {
    const S vi = v[i], pi = p[i];
    for (int c = 0; c < columns; ++c) column[c][i] = conj_mul_sub(vj[c], pi, conj_mul_sub(pj[c], vi, column[c][i]));
  };
  for (int c = 1; c < Columns; ++c) update_row(j + c - 1, c);
  for (int i = j + Columns - 1; i < n; ++i) update_row(i, Columns);
}

// A ← Hᴴ A H on the rows and columns after k.
template <class S, class Size>
BATCHEIG_INLINE void reflect_both_sides(Matrix<S, Size>& a, int k, const S tau, S* p) {
  using V = Real<S>;
  constexpr int block = is_fixed<Size> || is_complex<S> ? 1 : 2;
  const Size n = a.n;
  const S* const v = &a(0, k);
  for (int i = k + 1; i < n; ++i) p[i] = zero<S>();
  S overlap = zero<S>();
  for_blocks<block>(k + 1, n, [&](auto size, int j) {
    multiply_columns<decltype(size)::value>(a, j, v, p);
    for (int i = j; i < j + size; ++i) {
      p[i] = p[i] * tau;
      overlap = conj_mul_add(p[i], v[i], overlap);
    }
  });
  const V correction = real(tau * overlap) * V(0.5);
  for (int i = k + 1; i < n; ++i) p[i] = mul_sub(correction, v[i], p[i]);
  for_blocks<block>(k + 1, n, [&](auto size, int j) { update_columns<decltype(size)::value>(a, j, v, p); });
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
