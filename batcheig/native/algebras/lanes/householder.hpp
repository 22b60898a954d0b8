// Householder reflectors H = I - tau v vᴴ with v[0] = 1, in LAPACK's convention (xLARFG): Hᴴ x = beta e₁, beta real.
// Reflector k of a reduction acts on rows k+1 and below, and is kept there in column k. Entries must be scaled to
// about 1: a tail whose squares would underflow is dropped.
#pragma once

#include "simd/storage.hpp"

namespace batcheig::BATCHEIG_TARGET {

// The reflector of x = (alpha, tail), which has v = (1, scale·tail). A lane with nothing to remove gets H = I.
template <class S>
struct Reflector {
  using V = Real<S>;
  V beta;
  S tau, scale;

  BATCHEIG_INLINE Reflector(const S& alpha, const V& tail_squares) {
    const V rest = is_complex<S> ? mul_add(imag(alpha), imag(alpha), tail_squares) : tail_squares;
    const Mask<V> needed = rest > V(Limits<V>::tiny / Limits<V>::eps);
    const V length = sqrt(select(needed, mul_add(real(alpha), real(alpha), rest), V(1)));
    const V image = -signed_like(length, real(alpha));
    const S gap = alpha - S(image);
    beta = select(needed, image, real(alpha));
    tau = select(needed, gap * (V(-1) / image), zero<S>());
    scale = select(needed, reciprocal(gap), zero<S>());
  }
};

// Replaces column k below the diagonal by v, and returns beta.
template <class S, class Size>
BATCHEIG_INLINE Real<S> make_reflector(Matrix<S, Size>& a, int k, S& tau) {
  Real<S> squares(0);
  for (int i = k + 2; i < a.n; ++i) squares = squares + abs2(a(i, k));
  const Reflector<S> reflector(a(k + 1, k), squares);
  tau = reflector.tau;
  a(k + 1, k) = one<S>();
  for (int i = k + 2; i < a.n; ++i) a(i, k) = a(i, k) * reflector.scale;
  return reflector.beta;
}

// Multiplies `Columns` columns of z, from `column` on, by I - tau v vᴴ, with v from column k of `reflectors`.
template <int Columns, class S, class Size>
BATCHEIG_INLINE void reflect_columns(const Matrix<S, Size>& reflectors, int k, const S tau, Matrix<S, Size>& z,
                                     int column) {
  const Size n = z.n;
  const S* const v = &reflectors(0, k);
  S* x[Columns];
  S weight[Columns];
  for (int c = 0; c < Columns; ++c) {
    x[c] = &z(0, column + c);
    weight[c] = x[c][k + 1];
  }
  for (int i = k + 2; i < n; ++i)
    for (int c = 0; c < Columns; ++c) weight[c] = conj_mul_add(v[i], x[c][i], weight[c]);
  for (int c = 0; c < Columns; ++c) {
    weight[c] = weight[c] * tau;
    x[c][k + 1] = x[c][k + 1] - weight[c];
  }
  for (int i = k + 2; i < n; ++i) {
    const S vi = v[i];
    for (int c = 0; c < Columns; ++c) x[c][i] = mul_sub(vi, weight[c], x[c][i]);
  }
}

// A real column of one entry needs no reflector; a complex one is made real by it.
template <class S>
BATCHEIG_INLINE constexpr int reflector_count(int n) {
  return n - (is_complex<S> ? 1 : 2);
}

// How many rows or columns of S a reflector works on at once: enough sums in flight, and few enough to stay in
// registers.
template <class S, class Size>
constexpr int reflector_block = is_fixed<Size>  ? 1
                                : is_complex<S> ? 2
                                                : 4;

// Multiplies `Columns` columns of z by H₀ H₁ … H_last. One pass applies a reflector and takes the next one's products.
template <int Columns, class S, class Size>
BATCHEIG_INLINE void apply_reflectors_to_block(const Matrix<S, Size>& reflectors, const S* tau, int last,
                                               Matrix<S, Size>& z, int column) {
  const Size n = z.n;
  S* x[Columns];
  S weight[Columns], product[Columns];
  for (int c = 0; c < Columns; ++c) {
    x[c] = &z(0, column + c);
    product[c] = x[c][last + 1];
    for (int i = last + 2; i < n; ++i) product[c] = conj_mul_add(reflectors(i, last), x[c][i], product[c]);
  }
  for (int k = last; k >= 0; --k) {
    const S *const v = &reflectors(0, k), *const next = &reflectors(0, k > 0 ? k - 1 : 0);
    for (int c = 0; c < Columns; ++c) {
      weight[c] = product[c] * tau[k];
      product[c] = x[c][k];
    }
    for (int i = k + 1; i < n; ++i) {
      const S vi = v[i], next_i = next[i];
      for (int c = 0; c < Columns; ++c) {
        const S updated = mul_sub(vi, weight[c], x[c][i]);
        x[c][i] = updated;
        product[c] = conj_mul_add(next_i, updated, product[c]);
      }
    }
  }
}

// z ← H₀ H₁ … z, for the first `columns` columns.
template <class S, class Size>
BATCHEIG_INLINE void apply_reflectors(const Matrix<S, Size>& reflectors, const Vector<S, Size>& tau, Matrix<S, Size>& z,
                                      int columns) {
  const int last = reflector_count<S>(z.n) - 1;
  if (last < 0) return;
  for_blocks<is_fixed<Size> || is_complex<S> ? 1 : 2>(0, columns, [&](auto block, int j) {
    apply_reflectors_to_block<decltype(block)::value>(reflectors, tau.data, last, z, j);
  });
}

}  // namespace batcheig::BATCHEIG_TARGET
