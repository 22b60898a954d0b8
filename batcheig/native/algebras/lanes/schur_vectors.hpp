// Eigenvectors from a Schur form A = Z T Zᴴ, by back-substitution (Golub and Van Loan, 7.6.4).
// The 2×2 blocks of a real T lie at different rows in different lanes, so complex rotations first make it triangular.
// `offsets` are those of `schur_eigenvalues`, and `rounding` has each eigenvalue's rounding error.
#pragma once

#include "algebras/lanes/flip.hpp"
#include "pipelines/steps/repeated_eigenvalues.hpp"
#include "pipelines/steps/two_by_two.hpp"
#include "simd/products.hpp"

namespace batcheig::BATCHEIG_TARGET {

// y[k] ← y[k] / pivot, in a solution with the entries 0 to j. As in LAPACK's xTREVC a pivot that vanishes is replaced
// by a rounding error, and y is scaled down before it can overflow.
template <class V>
BATCHEIG_INLINE void divide_by_pivot(Complex<V>* y, int k, int j, const Complex<V>& pivot, const V& rounding,
                                     const V& rows_rounding, TieBreaker<V>& ties) {
  using C = Complex<V>;
  const V size = abs1(pivot), least = max(rounding, V(4 * Limits<V>::sqrt_tiny));
  y[k] = select(ties.drops(abs1(y[k]), size, rows_rounding), zero<C>(), y[k]);
  y[k] = y[k] * reciprocal(select(size < least, C(least), pivot));
  ties.note_entry(abs1(y[k]));
  if (const Mask<V> large = abs1(y[k]) > V(1 / Limits<V>::eps); any(large)) {
    const V scale = select(large, unit_scale(abs1(y[k])), V(1));
    for (int i = 0; i <= j; ++i) y[i] = y[i] * scale;
    ties.note_scaling(scale);
  }
}

// Solves (T - w[j]) y = 0 with y[j] > 0 and zeros below, taking T's diagonal from w.
template <class V, class Size>
BATCHEIG_INLINE void back_substitute(const Matrix<Complex<V>, Size>& t, const Complex<V>* w, const V* rounding, int j,
                                     Complex<V>* y) {
  using C = Complex<V>;
  TieBreaker<V> ties(t.n, rounding[j]);
  for (int i = 0; i < j; ++i) y[i] = -t(i, j);
  y[j] = one<C>();
  for (int k = j - 1; k >= 0; --k) {
    divide_by_pivot(y, k, j, w[k] - w[j], rounding[j], rounding[k], ties);
    const C solved = y[k], *const column = &t(0, k);
    for (int i = 0; i < k; ++i) y[i] = mul_sub(column[i], solved, y[i]);
  }
}

template <class V, class Size>
BATCHEIG_STAGE void schur_vectors(const Matrix<Complex<V>, Size>& t, const Matrix<Complex<V>, Size>& z,
                                  const Complex<V>* w, const Complex<V>*, const V* rounding,
                                  Matrix<Complex<V>, Size>& x, Arena& arena) {
  Vector<Complex<V>, Size> y(t.n, arena);
  for (int j = 0; j < t.n; ++j) {
    back_substitute(t, w, rounding, j, y.data);
    combine_columns(z, y.data, j + 1, &x(0, j));
  }
}

// The unitary Q = [[p, -s], [s, conj(p)]] that makes a real 2×2 block triangular: its first column is an eigenvector.
template <class V>
struct BlockRotation {
  using C = Complex<V>;
  C p;
  V s;

  BlockRotation() = default;
  BATCHEIG_INLINE BlockRotation(const C& cosine, const V& sine) : p(cosine), s(sine) {}

  // From the eigenvector (offset, subdiagonal) of t's block at row k; the identity where there is none. Deflation keeps
  // the subdiagonal's square from underflowing.
  template <class Square>
  static BATCHEIG_INLINE BlockRotation of_block(const Square& t, int k, C offset, const V& rounding) {
    const V subdiagonal = t(k + 1, k);
    const Mask<V> is_scalar =
        is_scalar_block(t(k, k), t(k, k + 1), subdiagonal, t(k + 1, k + 1), tie_width(t.n, rounding));
    offset =
        select(subdiagonal != V(0), select(is_scalar & (offset.im != V(0)), C(V(0), subdiagonal), offset), one<C>());
    const V inverse = V(1) / sqrt(mul_add(subdiagonal, subdiagonal, abs2(offset)));
    return {offset * inverse, subdiagonal * inverse};
  }

  BATCHEIG_INLINE BlockRotation adjoint() const { return {conj(p), -s}; }
  BATCHEIG_INLINE BlockRotation transpose() const { return {p, -s}; }

  // (u, v) ← Q (u, v)
  BATCHEIG_INLINE void rotate(C& u, C& v) const {
    const C upper = u, lower = v;
    u = mul_add(p, upper, lower * -s);
    v = conj_mul_add(p, lower, upper * s);
  }
};

template <class V, class Size>
BATCHEIG_STAGE void schur_vectors(const Matrix<V, Size>& t, const Matrix<V, Size>& z, const Complex<V>* w,
                                  const Complex<V>* offsets, const V* rounding, Matrix<Complex<V>, Size>& x,
                                  Arena& arena) {
  using C = Complex<V>;
  const Size n = t.n;
  // The triangular form is built in x, whose columns are then replaced from the last, each needing only earlier ones.
  Vector<BlockRotation<V>, Size> rotation(n, arena);
  for (int k = 0; k + 1 < n; ++k) rotation[k] = BlockRotation<V>::of_block(t, k, offsets[k], rounding[k]);
  for (int j = 1; j < n; ++j)
    for (int i = 0; i < j; ++i) x(i, j) = C(t(i, j));
  for (int k = 0; k + 1 < n; ++k) {
    const BlockRotation<V> left = rotation[k].adjoint(), right = rotation[k].transpose();
    for (int j = k + 2; j < n; ++j) left.rotate(x(k, j), x(k + 1, j));
    for (int i = 0; i < k; ++i) right.rotate(x(i, k), x(i, k + 1));
    // The corner of Qᴴ B Q, for the block B itself.
    C corner = left.p * t(k, k + 1);
    corner.re = mul_add(t(k, k) - t(k + 1, k + 1), left.s, corner.re);
    corner = corner * left.p;
    corner.re = mul_sub(t(k + 1, k) * left.s, left.s, corner.re);
    x(k, k + 1) = select(t(k + 1, k) != V(0), corner, x(k, k + 1));
  }
  Vector<C, Size> y(n, arena);
  for_each_index(n, [&](int count) BATCHEIG_INLINE_LAMBDA {
    const int j = n - 1 - count;
    back_substitute(x, w, rounding, j, y.data);
    if (j + 1 < n) {
      y[j + 1] = C(rotation[j].s * y[j].re);
      y[j] = rotation[j].p * y[j].re;
    }
    for (int k = 0; k < j; ++k) rotation[k].rotate(y[k], y[k + 1]);
    combine_columns(z, y.data, j + 1 < n ? j + 2 : j + 1, &x(0, j));
  });
}

// Destroys t, z, the offsets and the rounding errors.
template <class S, class Size>
BATCHEIG_STAGE void left_schur_vectors(Matrix<S, Size>& t, Matrix<S, Size>& z, Complex<Real<S>>* w,
                                       Complex<Real<S>>* offsets, Real<S>* rounding, Matrix<Complex<Real<S>>, Size>& x,
                                       Arena& arena) {
  const Size n = t.n;
  flip(t), flip(n, w), flip(n, rounding), reverse_columns(z);
  if constexpr (!is_complex<S>) {
    // In a block [[a, b], [c, d]], second - a = d - first.
    flip(n - 1, offsets);
    for (int k = 0; k + 1 < n; ++k) offsets[k] = -offsets[k];
  }
  schur_vectors(t, z, w, offsets, rounding, x, arena);
  flip(n, w), reverse_columns(x);
}

}  // namespace batcheig::BATCHEIG_TARGET
