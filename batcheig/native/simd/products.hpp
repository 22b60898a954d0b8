// Products of the matrices and vectors in each lane.
#pragma once

#include "simd/scaling.hpp"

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

// Calls put(i, j, x) for each entry x in that `part` of aᴴ b.
template <class S, class Size, class Put>
BATCHEIG_INLINE void adjoint_product(const Matrix<S, Size>& a, const Matrix<S, Size>& b, Part part, Put put) {
  constexpr int rows = is_fixed<Size> ? 1 : is_complex<S> ? 2 : 4;
  const Size n = a.n;
  for (int j = 0; j < n; ++j) {
    for_blocks<rows>(part == Part::lower ? j : 0, n, [&](auto block, int i) BATCHEIG_INLINE_LAMBDA {
      S sum[decltype(block)::value];
      BATCHEIG_UNROLL for (S& each : sum) each = zero<S>();
      for (int k = 0; k < n; ++k) {
        const S factor = in_register(b(k, j));
        BATCHEIG_UNROLL for (int r = 0; r < block.value; ++r) sum[r] = conj_mul_add(a(k, i + r), factor, sum[r]);
      }
      BATCHEIG_UNROLL for (int r = 0; r < block.value; ++r) put(i + r, j, sum[r]);
    });
  }
}

}  // namespace batcheig::BATCHEIG_TARGET
