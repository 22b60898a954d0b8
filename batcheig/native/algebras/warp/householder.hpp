// Householder reductions to tridiagonal and to Hessenberg form (Golub and Van Loan, 8.3.1 and 7.4.3), with the
// reflectors of algebras/lanes/householder.hpp. Entries are about 1.
#pragma once

#include "algebras/lanes/householder.hpp"
#include "algebras/warp/spread.hpp"

namespace batcheig::BATCHEIG_TARGET {

// Replaces column k below the diagonal by v. Each thread touches its own row alone, and then all wait.
template <class S>
BATCHEIG_INLINE Reflector<S> spread_reflector(SpreadMatrix<S>& a, int k) {
  const int i = group::rank();
  const bool is_below = k < i && i < a.n;
  const S x = is_below ? a(i, k) : zero<S>();
  const Reflector<S> reflector(group::read(x, k + 1), group::sum(i > k + 1 ? abs2(x) : Real<S>(0)));
  if (is_below) a(i, k) = i == k + 1 ? one<S>() : x * reflector.scale;
  group::sync();
  return reflector;
}

// Row i of x times the v in column k of a.
template <class S>
BATCHEIG_INLINE S row_times_reflector(const SpreadMatrix<S>& x, int i, const SpreadMatrix<S>& a, int k) {
  S product = zero<S>();
  for (int j = k + 1; j < a.n; ++j) product = mul_add(x(i, j), a(j, k), product);
  return product;
}

// A = Q T Qᴴ, from both triangles. Leaves T's diagonal and Q's reflectors in a, and returns the entry between this
// thread's row and the next.
template <class S>
BATCHEIG_INLINE Real<S> reduce_to_tridiagonal(SpreadMatrix<S>& a, SpreadVector<S>& tau, Arena& arena) {
  using V = Real<S>;
  const int n = a.n, i = group::rank();
  SpreadVector<S> p(n, arena);
  V subdiagonal(0);
  group::sync();
  for (int k = 0; k + 1 < n; ++k) {
    const Reflector<S> reflector = spread_reflector(a, k);
    if (i == k) subdiagonal = reflector.beta, tau[k] = reflector.tau;
    const bool is_below = k < i && i < n;
    const S own_v = is_below ? a(i, k) : zero<S>();
    S own_p = is_below ? row_times_reflector(a, i, a, k) * reflector.tau : zero<S>();
    own_p = mul_sub(group::sum(real(reflector.tau * conj(own_p) * own_v)) * V(0.5), own_v, own_p);
    if (is_below) p[i] = own_p;
    group::sync();
    if (is_below)
      for (int j = k + 1; j < n; ++j) a(i, j) = conj_mul_sub(a(j, k), own_p, conj_mul_sub(p[j], own_v, a(i, j)));
  }
  group::sync();
  return subdiagonal;
}

// A = Z H Zᴴ. Replaces a by H, and fills z if it is `wanted`.
template <class S>
BATCHEIG_INLINE void reduce_to_hessenberg(SpreadMatrix<S>& a, SpreadMatrix<S>& z, bool wanted) {
  const int n = a.n, own = group::rank();
  if (wanted) set_identity(z);
  group::sync();
  for (int k = 0; k + 2 < n; ++k) {
    const Reflector<S> reflector = spread_reflector(a, k);
    const auto reflect_row = [&](SpreadMatrix<S>& x) {
      const S weight = row_times_reflector(x, own, a, k) * reflector.tau;
      for (int j = k + 1; j < n; ++j) x(own, j) = conj_mul_sub(a(j, k), weight, x(own, j));
    };
    if (own < n) reflect_row(a);
    if (own < n && wanted) reflect_row(z);
    for_each_column(a.n, n, [&](int j) {
      if (j > k) reflect_columns<1>(a, k, conj(reflector.tau), a, j);
    });
    if (k < own && own < n) a(own, k) = own == k + 1 ? S(reflector.beta) : zero<S>();
  }
  group::sync();
}

}  // namespace batcheig::BATCHEIG_TARGET
