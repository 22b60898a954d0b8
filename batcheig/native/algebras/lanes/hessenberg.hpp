// Householder reduction to upper Hessenberg form, A = Z H Zᴴ (Golub and Van Loan, 7.4.3). Entries are about 1.
#pragma once

#include "algebras/lanes/householder.hpp"

namespace batcheig::BATCHEIG_TARGET {

// a ← a (I - tau v vᴴ), with v from column k of a itself.
template <class S, class Size>
BATCHEIG_INLINE void reflect_rows(Matrix<S, Size>& a, int k, const S tau) {
  const Size n = a.n;
  const S* const v = &a(0, k);
  constexpr int block = reflector_block<S, Size>;
  // Rows are independent, so that a block of them can stay in registers.
  for_blocks<block>(0, n, [&](auto size, int i) {
    constexpr int rows = decltype(size)::value;
    S weight[rows];
    for (int r = 0; r < rows; ++r) weight[r] = a(i + r, k + 1);
    for (int j = k + 2; j < n; ++j)
      for (int r = 0; r < rows; ++r) weight[r] = mul_add(a(i + r, j), v[j], weight[r]);
    for (int r = 0; r < rows; ++r) {
      weight[r] = weight[r] * tau;
      a(i + r, k + 1) = a(i + r, k + 1) - weight[r];
    }
    for (int j = k + 2; j < n; ++j) {
      const S vj = v[j];
      for (int r = 0; r < rows; ++r) a(i + r, j) = conj_mul_sub(vj, weight[r], a(i + r, j));
    }
  });
}

// Replaces a by H, and fills z unless it is null.
template <class S, class Size>
BATCHEIG_STAGE void reduce_to_hessenberg(Matrix<S, Size>& a, Matrix<S, Size>* z, Arena& arena) {
  const Size n = a.n;
  constexpr int block = reflector_block<S, Size>;
  Vector<S, Size> tau(n, arena);
  Vector<Real<S>, Size> subdiagonal(n, arena);
  for (int k = 0; k + 2 < n; ++k) {
    subdiagonal[k] = make_reflector(a, k, tau[k]);
    reflect_rows(a, k, tau[k]);
    for_blocks<block>(k + 1, n,
                      [&](auto size, int j) { reflect_columns<decltype(size)::value>(a, k, conj(tau[k]), a, j); });
  }
  if (z) {
    set_identity(*z);
    for_blocks<block>(1, n, [&](auto size, int j) {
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
