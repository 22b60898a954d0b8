// Householder reduction to upper Hessenberg form, A = Z H Zᴴ (Golub and Van Loan, 7.4.3). Entries are about 1.
#pragma once

#include "householder.hpp"

namespace batcheig::BATCHEIG_TARGET {

// a ← a (I - tau v vᴴ), with v from column k of a itself.
template <class S, class Size>
BATCHEIG_INLINE void reflect_rows(Matrix<S, Size>& a, int k, const S tau, S* p) {
  const Size n = a.n;
  const S* const v = &a(0, k);
  for (int i = 0; i < n; ++i) p[i] = a(i, k + 1);
  for (int j = k + 2; j < n; ++j) {
    const S vj = v[j], *const column = &a(0, j);
    for (int i = 0; i < n; ++i) p[i] = mul_add(column[i], vj, p[i]);
  }
  for (int j = k + 1; j < n; ++j) {
    const S weight = tau * conj(v[j]);
    S* const column = &a(0, j);
    for (int i = 0; i < n; ++i) column[i] = mul_sub(p[i], weight, column[i]);
  }
}

// Replaces a by H, and fills z unless it is null.
template <class S, class Size>
BATCHEIG_INLINE void reduce_to_hessenberg(Matrix<S, Size>& a, Matrix<S, Size>* z, Arena& arena) {
  const Size n = a.n;
  constexpr int block = reflector_block<S, Size>;
  Vector<S, Size> tau(n, arena), p(n, arena);
  Vector<Real<S>, Size> subdiagonal(n, arena);
  for (int k = 0; k + 2 < n; ++k) {
    subdiagonal[k] = make_reflector(a, k, tau[k]);
    reflect_rows(a, k, tau[k], p.data);
    for_column_blocks<block>(
        k + 1, n, [&](auto size, int j) { reflect_columns<decltype(size)::value>(a, k, conj(tau[k]), a, j); });
  }
  if (z) {
    set_identity(*z);
    for_column_blocks<block>(1, n, [&](auto size, int j) {
      constexpr int columns = decltype(size)::value;
      // Later reflectors meet only zeros in these columns.
      for (int k = j + columns < n ? j + columns - 2 : n - 3; k >= 0; --k)
        reflect_columns<columns>(a, k, tau[k], *z, j);
    });
  }
  for (int k = 0; k + 2 < n; ++k) {
    a(k + 1, k) = S(subdiagonal[k]);
    for (int i = k + 2; i < n; ++i) a(i, k) = zero<S>();
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
