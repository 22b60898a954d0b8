// Reduces a pencil to an upper Hessenberg h and an upper triangular t (Golub and Van Loan, 7.7.4): reflectors make t
// triangular, and rotations then clear h while they keep it so. Entries are about 1.
#pragma once

#include "algebras/lanes/householder.hpp"
#include "algebras/lanes/pencil_form.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Multiplies the rows from k on of x's columns from `begin` on by I - tau v vᴴ, where v[k] stands for 1.
template <class S>
BATCHEIG_STAGE void reflect_from_row(int k, const S* v, const S& tau, Matrix<S>& x, int begin) {
  const int n = x.n;
  for_blocks<2>(begin, n, [&](auto size, int j) BATCHEIG_INLINE_LAMBDA {
    constexpr int columns = decltype(size)::value;
    S *y[columns], weight[columns];
    for (int c = 0; c < columns; ++c) y[c] = &x(0, j + c), weight[c] = y[c][k];
    for (int i = k + 1; i < n; ++i)
      for (int c = 0; c < columns; ++c) weight[c] = conj_mul_add(v[i], y[c][i], weight[c]);
    for (int c = 0; c < columns; ++c) weight[c] = weight[c] * tau, y[c][k] = y[c][k] - weight[c];
    for (int i = k + 1; i < n; ++i) {
      const S vi = v[i];
      for (int c = 0; c < columns; ++c) y[c][i] = mul_sub(vi, weight[c], y[c][i]);
    }
  });
}

template <class S>
BATCHEIG_STAGE void triangularize(PencilForm<S>& form) {
  using V = Real<S>;
  const int n = form.h.n;
  for (int k = 0; k + 1 < n; ++k) {
    S* const v = &form.t(0, k);
    V squares(0);
    for (int i = k + 1; i < n; ++i) squares = add_abs2(v[i], squares);
    // A complex reflector would also round a row that has nothing to remove.
    const Mask<V> needed = squares > V(0);
    if (any(needed)) {
      const Reflector<S> reflector(v[k], squares);
      const S tau = select(needed, conj(reflector.tau), zero<S>());
      for (int i = k + 1; i < n; ++i) v[i] = v[i] * reflector.scale;
      reflect_from_row(k, v, tau, form.t, k + 1);
      reflect_from_row(k, v, tau, form.h, 0);
      if (form.q_adjoint) reflect_from_row(k, v, tau, *form.q_adjoint, 0);
      v[k] = select(needed, S(reflector.beta), v[k]);
    }
    for (int i = k + 1; i < n; ++i) v[i] = zero<S>();
  }
}

template <class S>
BATCHEIG_STAGE void reduce_to_hessenberg_triangular(PencilForm<S> form) {
  const int n = form.h.n;
  triangularize(form);
  for (int j = 0; j + 2 < n; ++j) {
    for (int k = n - 2; k > j; --k) {
      form.transform_rows(PlaneRotation<S>::onto_first(form.h(k, j), form.h(k + 1, j)), k, j, n);
      form.h(k + 1, j) = zero<S>();
      form.restore_triangle(k, 0, n);
    }
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
