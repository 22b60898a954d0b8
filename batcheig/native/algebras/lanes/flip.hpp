// Left eigenvectors are the right ones of the adjoint. With its rows and columns in reverse order, the adjoint of a
// Schur form is a Schur form again, and so one back-substitution serves both sides.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The adjoint in reverse order, of a Hessenberg matrix.
template <class S, class Size>
BATCHEIG_INLINE void flip(Matrix<S, Size>& t) {
  const int last = t.n - 1;
  for (int j = 0; j <= last; ++j)
    for (int i = 0; i <= j + 1 && i <= last - j; ++i) swap_conjugated(t(i, j), t(last - j, last - i));
}

// Likewise of a diagonal.
template <class S>
BATCHEIG_INLINE void flip(int n, S* w) {
  for (int i = 0; 2 * i < n; ++i) swap_conjugated(w[i], w[n - 1 - i]);
}

template <class S, class Size>
BATCHEIG_INLINE void reverse_columns(Matrix<S, Size>& x) {
  for (int j = 0, k = x.n - 1; j < k; ++j, --k)
    for (int i = 0; i < x.n; ++i) exchange(x(i, j), x(i, k));
}

}  // namespace batcheig::BATCHEIG_TARGET
