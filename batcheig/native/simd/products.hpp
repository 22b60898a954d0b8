// Products of a real or complex matrix with a complex vector.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// x = the first `terms` columns of z, weighted by y.
template <class S, class Size>
BATCHEIG_INLINE void combine_columns(const Matrix<S, Size>& z, const Complex<Real<S>>* y, int terms,
                                     Complex<Real<S>>* x) {
  if constexpr (is_alone<S, Size>) {
    for (int i = 0; i < z.n; ++i) x[i] = z(i, 0) * y[0];
    for (int k = 1; k < terms; ++k) {
      const Complex<Real<S>> weight = y[k];
      for (int i = 0; i < z.n; ++i) x[i] = mul_add(z(i, k), weight, x[i]);
    }
    return;
  }
  for_blocks<is_fixed<Size> ? 1 : 2>(0, z.n, [&](auto block, int i) BATCHEIG_INLINE_LAMBDA {
    constexpr int rows = decltype(block)::value;
    Complex<Real<S>> sum[rows];
    for (int r = 0; r < rows; ++r) sum[r] = z(i + r, 0) * y[0];
    for (int k = 1; k < terms; ++k)
      for (int r = 0; r < rows; ++r) sum[r] = mul_add(z(i + r, k), y[k], sum[r]);
    for (int r = 0; r < rows; ++r) x[i + r] = sum[r];
  });
}

// Σ conj(a[i]) x[i], in several sums that do not wait for each other.
template <class S, class C>
BATCHEIG_INLINE C inner_product(int count, const S* a, const C* x) {
  C sum[2] = {zero<C>(), zero<C>()};
  for_blocks<2>(0, count, [&](auto block, int i) BATCHEIG_INLINE_LAMBDA {
    for (int k = 0; k < block; ++k) sum[k] = sum[k] + conj(a[i + k]) * x[i + k];
  });
  return sum[0] + sum[1];
}

}  // namespace batcheig::BATCHEIG_TARGET
